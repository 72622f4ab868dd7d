//! Exact derivatives of a formula's arithmetic, by the chain rule.

use super::{Expr, Function, Transform};
use crate::formula::Operator;
use crate::source::Column;

/// The rows at which to differentiate, and with respect to which input.
pub(crate) struct Along<'a> {
    pub inputs: &'a [Column<'a>],
    pub learned: &'a [Transform],
    pub rows: usize,
    pub input: usize,
}

impl Function {
    /// `None` for one that is flat between its jumps.
    fn slope(self) -> Option<fn(f64) -> f64> {
        use std::f64::consts::{LN_2, LN_10};
        Some(match self {
            Self::Log => f64::recip,
            Self::Log2 => |x| (LN_2 * x).recip(),
            Self::Log10 => |x| (LN_10 * x).recip(),
            Self::Log1p => |x| (1.0 + x).recip(),
            Self::Exp => f64::exp,
            Self::Sqrt => |x| 0.5 / x.sqrt(),
            Self::Abs => |x| f64::from(x > 0.0) - f64::from(x < 0.0),
            Self::Sin => f64::cos,
            Self::Cos => |x| -x.sin(),
            Self::Single => |_| 1.0,
            Self::Positive => |x| f64::from(x > 0.0),
            Self::IsMissing | Self::Floor | Self::Ceiling | Self::OfDate(_) => return None,
        })
    }
}

impl Expr {
    /// The parts that its value follows smoothly.
    fn smooth_parts(&self, learned: &[Transform]) -> Vec<&Expr> {
        match self {
            Self::If(parts) => vec![&parts[1], &parts[2]],
            Self::Binary(operator, ..) if operator.is_logical() => Vec::new(),
            Self::Apply(function, _) if function.slope().is_none() => Vec::new(),
            Self::Learned { family, .. } if matches!(learned[*family], Transform::Steps(_)) => {
                Vec::new()
            }
            Self::PowerError(..) => Vec::new(),
            _ => self.children(),
        }
    }

    pub fn has_slope(&self, input: usize, learned: &[Transform]) -> bool {
        *self == Self::Input(input)
            || self.smooth_parts(learned).iter().any(|part| part.has_slope(input, learned))
    }

    /// Whether it follows an input in some way that a slope does not show.
    pub fn has_jumps(&self, input: usize, learned: &[Transform]) -> bool {
        let smooth = self.smooth_parts(learned);
        let jumps = |part: &Expr| match smooth.iter().any(|other| std::ptr::eq(*other, part)) {
            true => part.has_jumps(input, learned),
            false => part.inputs().contains(&input),
        };
        !matches!(self, Self::PowerError(..) | Self::Apply(Function::IsMissing, _))
            && self.children().into_iter().any(jumps)
    }
}

impl Along<'_> {
    fn values(&self, expr: &Expr) -> Vec<f64> {
        let mut values = vec![0.0; self.rows];
        expr.evaluate(self.inputs, self.learned, &mut values);
        values
    }

    /// Adds to `total` the slope of `inner` times the slope of what is made of it.
    fn chain(&self, total: &mut [f64], inner: &Expr, outer: impl Fn(usize) -> f64) {
        for (row, (total, slope)) in
            total.iter_mut().zip(self.slope(inner).unwrap_or_default()).enumerate()
        {
            // A branch that is not taken, or an argument that stands still, may be undefined.
            let outer = if slope == 0.0 { 0.0 } else { outer(row) };
            *total += if outer == 0.0 { 0.0 } else { outer * slope };
        }
    }

    /// `None` if it is zero by the expression's form.
    pub fn slope(&self, expr: &Expr) -> Option<Vec<f64>> {
        let mut all = expr.has_slope(self.input, self.learned).then(|| vec![0.0; self.rows])?;
        let total = &mut all[..];
        match expr {
            Expr::Input(_) => total.fill(1.0),
            Expr::Sum(items) => items.iter().for_each(|(minus, item)| {
                self.chain(total, item, |_| if *minus { -1.0 } else { 1.0 })
            }),
            Expr::Apply(function, of) => {
                let (slope, x) = (function.slope()?, self.values(of));
                self.chain(total, of, |row| slope(x[row]));
            }
            Expr::Power(of, exponent) => {
                let x = self.values(of);
                self.chain(total, of, |row| {
                    f64::from(*exponent) * x[row].powi(*exponent as i32 - 1)
                });
            }
            Expr::Learned { of, family, degree } => {
                let x = self.values(of);
                self.chain(total, of, |row| self.learned[*family].slope(*degree, x[row]));
            }
            Expr::If(parts) => {
                let test = self.values(&parts[0]);
                self.chain(total, &parts[1], |row| f64::from(test[row] != 0.0));
                self.chain(total, &parts[2], |row| f64::from(test[row] == 0.0));
            }
            Expr::Greatest(items) => {
                let (most, each) =
                    (self.values(expr), Vec::from_iter(items.iter().map(|item| self.values(item))));
                // Tied items share the slope, as a central difference would have it.
                let is_most = |of: &Vec<f64>, row: usize| f64::from(of[row] == most[row]);
                for (item, own) in items.iter().zip(&each) {
                    self.chain(total, item, |row| {
                        is_most(own, row) / each.iter().map(|of| is_most(of, row)).sum::<f64>()
                    });
                }
            }
            Expr::Binary(operator, left, right) => {
                let (a, b) = (self.values(left), self.values(right));
                let [by_left, by_right]: [fn(f64, f64) -> f64; 2] = match operator {
                    Operator::Times => [|_, b| b, |a, _| a],
                    Operator::Divide => [|_, b| b.recip(), |a, b| -a / b / b],
                    _ => [|a, b| b * a.powf(b - 1.0), |a, b| a.powf(b) * a.ln()],
                };
                self.chain(total, left, |row| by_left(a[row], b[row]));
                self.chain(total, right, |row| by_right(a[row], b[row]));
            }
            _ => return None,
        }
        Some(all)
    }
}
