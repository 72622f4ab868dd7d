//! The way back from a transformed response to its column's own units.

use serde::{Deserialize, Serialize};

use super::{Expr, Function, Transform};
use crate::formula::Operator;

/// Undoes a one-to-one transform of one column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inverse {
    /// The input that was transformed.
    pub input: usize,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Step {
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
        Self::of(&design.frame.numbers[design.responses[0].number].expr, &design.frame.learned)
    }

    fn of(mut expr: &Expr, learned: &[Transform]) -> Option<Self> {
        let mut steps = Vec::new();
        let affine = |times, plus| Step::Affine { times, plus };
        loop {
            if let Expr::Input(input) = *expr {
                return Some(Self { input, steps });
            }
            let mut varying =
                expr.children().into_iter().filter(|child| child.constant().is_none());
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
                        match item.constant() {
                            Some(value) => added += sign * value,
                            None => times = sign,
                        }
                    }
                    steps.push(affine(times, -times * added));
                }
                Expr::Binary(operator, left, right) => {
                    match (operator, left.constant(), right.constant()) {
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
