//! The way back from a transformed response to its column's own units.

use serde::{Deserialize, Serialize};

use super::{Expr, Function, Transform};
use crate::formula::Operator;

/// Undoes a one-to-one transform of one column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inverse {
    /// The input that was transformed.
    pub input: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    Affine {
        times: f64,
        plus: f64,
    },
    Exp,
    ExpMinusOne,
    Log,
    /// Undoes a root, whose values are never negative.
    Power(f64),
}

impl Inverse {
    /// `None` where there is no way back, as for `abs(y)` or `y / area`.
    pub fn of_response(design: &super::Design) -> Option<Self> {
        Self::of(
            &design.frame.numbers[design.responses[0].number].expr,
            &design.frame.learned,
            &Expr::constant,
        )
    }

    /// The same, but also `None` for a response that is just its column.
    pub fn of_transformed(design: &super::Design) -> Option<Self> {
        Self::of_response(design).filter(|inverse| !inverse.is_identity())
    }

    /// `known` gives the value of each part that does not vary with the input.
    pub fn of(
        mut expr: &Expr,
        learned: &[Transform],
        known: &dyn Fn(&Expr) -> Option<f64>,
    ) -> Option<Self> {
        let mut steps = Vec::new();
        let affine = |times, plus| Step::Affine { times, plus };
        loop {
            if let Expr::Input(input) = *expr {
                let is_one_to_one = |step: &Step| !matches!(*step, Step::Affine { times, .. } if !times.is_normal());
                return steps.iter().all(is_one_to_one).then_some(Self { input, steps });
            }
            let mut varying = expr.children().into_iter().filter(|child| known(child).is_none());
            let (Some(inner), None) = (varying.next(), varying.next()) else { return None };
            match expr {
                Expr::Apply(Function::Log, _) => steps.push(Step::Exp),
                Expr::Apply(Function::Log2, _) => steps.extend([affine(2f64.ln(), 0.0), Step::Exp]),
                Expr::Apply(Function::Log10, _) => {
                    steps.extend([affine(10f64.ln(), 0.0), Step::Exp])
                }
                Expr::Apply(Function::Log1p, _) => steps.push(Step::ExpMinusOne),
                Expr::Apply(Function::Exp, _) => steps.push(Step::Log),
                Expr::Apply(Function::Sqrt, _) => steps.push(Step::Power(2.0)),
                Expr::Learned { family, .. } => {
                    steps.push(learned[*family].inverse().map(|(times, plus)| affine(times, plus))?)
                }
                Expr::Sum(items) => {
                    let (mut times, mut added) = (1.0, 0.0);
                    for (minus, item) in items {
                        let sign = if *minus { -1.0 } else { 1.0 };
                        match known(item) {
                            Some(value) => added += sign * value,
                            None => times = sign,
                        }
                    }
                    steps.push(affine(times, -times * added));
                }
                Expr::Binary(operator, left, right) => {
                    match (operator, known(left), known(right)) {
                        (Operator::Times, Some(by), _) | (Operator::Times, _, Some(by)) => {
                            steps.push(affine(1.0 / by, 0.0))
                        }
                        (Operator::Divide, _, Some(by)) => steps.push(affine(by, 0.0)),
                        (Operator::Power, _, Some(root @ 0.0..1.0)) => {
                            steps.push(Step::Power(1.0 / root))
                        }
                        _ => return None,
                    }
                }
                _ => return None,
            }
            expr = inner;
        }
    }

    pub fn is_identity(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether a mean on the model's scale is still a mean afterwards.
    pub fn is_affine(&self) -> bool {
        self.steps.iter().all(|step| matches!(step, Step::Affine { .. }))
    }

    /// For the way back from a logarithm: `a` such that adding `e` first multiplies by `exp(a e)`.
    pub fn exponent(&self) -> Option<f64> {
        let mut curves = self.steps.iter().filter(|step| !matches!(step, Step::Affine { .. }));
        let is_exponential =
            matches!((curves.next(), curves.next()), (Some(Step::Exp | Step::ExpMinusOne), None));
        let times =
            |step: &Step| if let Step::Affine { times, .. } = *step { Some(times) } else { None };
        is_exponential.then(|| self.steps.iter().map_while(times).product())
    }

    /// The column's mean where the model gives this value.
    pub fn mean(&self, value: f64, Smearing { errors, .. }: &Smearing) -> f64 {
        errors.iter().map(|(error, share)| share * self.apply(value + error)).sum()
    }

    pub fn apply(&self, value: f64) -> f64 {
        self.steps.iter().fold(value, |value, step| match *step {
            Step::Affine { times, plus } => value * times + plus,
            Step::Exp => value.exp(),
            Step::ExpMinusOne => value.exp_m1(),
            Step::Log => value.ln(),
            Step::Power(_) if value < 0.0 => 0.0,
            Step::Power(exponent) => value.powf(exponent),
        })
    }
}

/// Duan's smearing averages the way back over all the residuals. These one or two errors, with their
/// probabilities, stand in for them: exactly after a logarithm, a square root or a cube root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Smearing {
    pub errors: Vec<(f64, f64)>,
    /// What estimating it adds to the standard error of a mean, on the model's scale.
    pub std_error: f64,
}

impl Smearing {
    /// From the mean, standard deviation and skewness of so many residuals, and the means of `exp(a e)` and its square.
    pub fn new(
        inverse: &Inverse,
        rows: u64,
        [mean, deviation, skewness]: [f64; 3],
        [factor, square]: [f64; 2],
    ) -> Self {
        if let Some(exponent) = inverse.exponent() {
            // The line's own error already has that of the residuals' mean.
            let excess =
                (square / factor / factor - 1.0) / (exponent * exponent) - deviation * deviation;
            return Self {
                errors: vec![(factor.ln() / exponent, 1.0)],
                std_error: (excess.max(0.0) / rows as f64).sqrt(),
            };
        }
        // Gauss's rule of two points matches three moments.
        let half = if deviation > 0.0 { skewness / 2.0 } else { 0.0 };
        let (low, high) = (half - half.hypot(1.0), half + half.hypot(1.0));
        let point = |at: f64, other: f64| (mean + deviation * at, other / (other - at));
        Self { errors: vec![point(low, high), point(high, low)], std_error: 0.0 }
    }

    /// For normal errors.
    pub fn normal(inverse: &Inverse, rows: u64, deviation: f64) -> Self {
        let spread = inverse.exponent().unwrap_or(0.0) * deviation;
        Self::new(
            inverse,
            rows,
            [0.0, deviation, 0.0],
            [0.5, 2.0].map(|of| (of * spread * spread).exp()),
        )
    }

    pub fn is_finite(&self) -> bool {
        self.errors.iter().all(|(error, share)| (error + share + self.std_error).is_finite())
    }
}
