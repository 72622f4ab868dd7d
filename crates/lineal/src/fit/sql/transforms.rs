//! Transforms that were learned from the rows, and the way back from a transformed response.

use faer::{Mat, Side};

use super::Dialect;
use super::dates;
use super::dialect::{chain, when};
use crate::base::{LINK, Result, SCALE};
use crate::design::{Inverse, Polynomials, Spline, Step, Transform};
use crate::loss::Link;

/// One of a transform's columns, counted from 1.
pub(super) fn apply(dialect: Dialect, transform: &Transform, column: usize, x: &str) -> String {
    match transform {
        Transform::Polynomials(family) => polynomial(dialect, family, column, x),
        Transform::Spline(spline) => self::spline(dialect, spline, column - 1, x),
        Transform::Steps(calendar) => dates::steps(dialect, calendar, x),
    }
}

/// A product over its roots, which are the eigenvalues of the recurrence's Jacobi matrix. With no
/// way to name a value, the recurrence itself would grow as Fibonacci's numbers do.
fn polynomial(dialect: Dialect, family: &Polynomials, degree: usize, x: &str) -> String {
    let u = format!("({} / {})", dialect.less(x, family.center), dialect.number(family.scale));
    let steps = &family.recurrence[..degree.min(family.recurrence.len())];
    if steps.is_empty() {
        return u;
    }
    let jacobi = Mat::from_fn(steps.len(), steps.len(), |row, column| match row.abs_diff(column) {
        0 => steps[row].0,
        1 => steps[row.min(column)].1,
        _ => 0.0,
    });
    let roots = jacobi.self_adjoint_eigenvalues(Side::Lower).unwrap_or_else(|_| vec![f64::NAN]);
    let leading = steps.iter().fold(family.constant, |leading, (_, b)| leading / b);
    let factors = roots.into_iter().map(|root| dialect.less(&u, root));
    chain(&Vec::from_iter([dialect.number(leading)].into_iter().chain(factors)), " * ")
}

fn spline(dialect: Dialect, spline: &Spline, column: usize, x: &str) -> String {
    let Some(pieces) = spline.pieces.get(column) else { return dialect.number(f64::NAN) };
    let (knots, last) = (&spline.knots, spline.knots.len() - 1);
    let unit = dialect.number((knots[last] - knots[0]).recip());
    let piece = |(reached, cubic): (usize, &[f64; 4])| {
        let t = format!("({} * {unit})", dialect.less(x, knots[reached.max(1) - 1]));
        let degree = cubic.iter().rposition(|&of| of != 0.0).unwrap_or(0);
        let horner = |inner, &next: &f64| format!("({} + {t} * {inner})", dialect.number(next));
        let value = cubic[..degree].iter().rev().fold(dialect.number(cubic[degree]), horner);
        let sign = if reached > last { ">=" } else { "<" };
        format!("WHEN {x} {sign} {} THEN {value}", dialect.number(knots[reached.min(last)]))
    };
    format!("CASE {} END", Vec::from_iter(pieces.iter().enumerate().map(piece)).join(" "))
}

/// The mean that goes with a linear predictor.
pub(super) fn mean(dialect: Dialect, link: Link, eta: &str) -> Result<String> {
    Ok(match link {
        Link::Identity => eta.to_owned(),
        Link::Logit => format!("(1 / (1 + {}))", dialect.exp(&format!("(- {eta})"), true)),
        Link::Probit if dialect == Dialect::Postgres => {
            format!("(ERFC({eta} / {}) / 2)", dialect.number(-std::f64::consts::SQRT_2))
        }
        Link::Probit => {
            let [logit, model] = [LINK.is("logit"), SCALE.is("model")];
            let help = format!("fit with {logit}, or take the linear predictor with {model}");
            return Err(dialect.cannot("the probit link, for want of `erf`").help(help));
        }
        Link::Log => dialect.exp(eta, false),
        Link::Inverse => format!("(1 / {})", when(&format!("{eta} > 0"), eta)),
    })
}

/// As [`Inverse::apply`].
pub(super) fn undo(dialect: Dialect, inverse: &Inverse, value: String) -> String {
    inverse.steps.iter().fold(value, |value, step| match *step {
        Step::Affine { times, plus } => {
            dialect.less(&format!("({value} * {})", dialect.number(times)), -plus)
        }
        Step::Exp => dialect.exp(&value, false),
        Step::ExpMinusOne => format!("({} - 1)", dialect.exp(&value, false)),
        Step::Log => format!("LN({})", when(&format!("{value} > 0"), &value)),
        Step::Power(exponent) => format!(
            "CASE WHEN {value} < 0 THEN 0e0 ELSE POWER({value}, {}) END",
            dialect.number(exponent)
        ),
    })
}
