//! The formulas that could catch a missed pattern.

use super::probes::{Probe, log_of};
use crate::design::{Expr, Term};
use crate::fit::Fit;
use crate::formula::Formula;
use crate::moments::Measured;

/// A formula, with its place in the order of preference.
pub(super) type Change = (String, i32);

/// A spline of more columns than this is not doubled again.
const MOST_DOUBLED: usize = 6;

/// A model to change.
pub(super) struct Changes<'a> {
    pub fit: &'a Fit,
    pub formula: &'a Formula,
    /// The terms that are positive in every row of the data, as a formula spells them.
    pub positive: &'a [String],
    /// Whether a square may be followed by a cube.
    pub takes_cubes: bool,
}

/// The predictors that are one column as it stands, and in no other term.
pub(super) fn plain_terms(fit: &Fit) -> Vec<String> {
    let design = &fit.design;
    let inputs = |term: &Term| design.frame.numbers[term.numbers[0]].expr.inputs();
    let plain = design.predictor_terms().filter(|term| {
        let expr = &design.frame.numbers[term.numbers[0]].expr;
        let is_simple = matches!(expr, Expr::Input(_))
            || term.parts.len() == 1
                && term.name.starts_with("I(")
                && !matches!(expr, Expr::Power(..));
        let own = expr.inputs();
        let uses = design
            .predictor_terms()
            .filter(|other| inputs(other).iter().any(|at| own.contains(at)));
        is_simple && term.factor.is_none() && uses.count() == 1
    });
    plain.map(|term| design.typed(term)).collect()
}

/// Whether a fit's parabola turns back within the far tail of its predictor, where few rows could
/// show that, and so predicts absurdly beyond.
pub(super) fn turns_in_tail(fit: &Fit, measured: &Measured) -> bool {
    let (design, slopes) = (&measured.design, &fit.model.line.slopes);
    let numbers = || design.predictors().filter(|&column| design.columns[column].is_dense);
    let expr = |column: usize| &design.frame.numbers[design.columns[column].number].expr;
    let turns = |column: usize| {
        let is_power = |&other: &usize| matches!(expr(other), Expr::Power(base, ..) if **base == *expr(column));
        let [square] = Vec::from_iter(numbers().filter(is_power))[..] else { return false };
        let (vertex, span) = (
            -slopes[column] / (2.0 * slopes[square]),
            measured.spans[design.columns[column].number],
        );
        let distance =
            (vertex - measured.moments.mean(column)).abs() / measured.moments.spread(column);
        (span.min..span.max).contains(&vertex) && distance > 3.0
    };
    !design.absorbs() && numbers().any(turns)
}

impl Changes<'_> {
    fn lacks(&self, term: &str) -> bool {
        self.fit.coefficients.iter().all(|of| of.term.replace(' ', "") != term)
    }

    fn adding(&self, term: &str) -> String {
        self.formula.extended(&format!(" + {term}"))
    }

    /// A log comes first, then a square, then a reciprocal or a spline, then an interaction.
    pub fn catching(&self, probe: &Probe) -> Vec<Change> {
        let Some(curve) = &probe.curve else { return vec![(self.adding(&probe.term), 3)] };
        let (typed, mut changes) = (&curve.typed, Vec::new());
        let is_plain = plain_terms(self.fit).contains(typed);
        // A term that others are built on must stay.
        let is_free = is_plain || curve.term != *typed;
        let replacing = |new: String, place| {
            Some((self.formula.replacing(&curve.term, &new).filter(|_| is_free)?, place))
        };
        let spline = |columns: usize, place| replacing(format!("ns({typed}, {columns})"), place);
        if is_plain && self.positive.contains(typed) {
            changes.extend(replacing(log_of(typed), 0));
            if !typed.starts_with("I(") {
                changes.extend(replacing(format!("I(1 / {typed})"), 2));
            }
        }
        if is_plain && curve.is_amount {
            changes.extend(replacing(format!("log1p({typed})"), 1));
        }
        match curve.columns {
            1 if self.lacks(&curve.square) => {
                changes.push((self.adding(&curve.square), 1));
                changes.extend([spline(3, 2), spline(5, 4)].into_iter().flatten());
            }
            1 if self.takes_cubes && self.lacks(&curve.cube) => {
                changes.push((self.adding(&curve.cube), 2))
            }
            // Each piece of a spline should have a few rows.
            columns
                if !(2..=MOST_DOUBLED).contains(&columns) || 10 * columns as u64 > self.fit.n => {}
            columns => changes.extend(spline(2 * columns, 2)),
        }
        changes
    }
}
