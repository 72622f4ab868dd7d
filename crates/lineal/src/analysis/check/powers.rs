//! Box and Cox's powers of the response: those that a reader can still interpret.

use super::probes::{BENT, log_range};
use crate::base::Distribution;
use crate::design::{Design, Expr, Function};
use crate::formula::{Formula, Operator};
use crate::moments::Measured;

/// A response that spans this factor is often one whose effects multiply.
pub(super) const WIDE: f64 = 5.0;
/// A root leaves zeros piled up, so it suits no more than this share of them.
const ZEROS: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Power {
    Log,
    Root,
    Reciprocal,
}

fn response(design: &Design) -> &Expr {
    &design.frame.numbers[design.responses[0].number].expr
}

/// How many steps further back the predictors read the response's columns than it does, if they do.
pub(super) fn own_lags(design: &Design) -> Option<i32> {
    let steps = |input: usize| design.frame.inputs[input].lag.as_ref().map_or(0, |lag| lag.steps);
    let own = response(design).inputs();
    let is_own = |&at: &usize| {
        own.iter().any(|&of| design.frame.inputs[of].column() == design.frame.inputs[at].column())
    };
    let furthest = (0..design.frame.inputs.len()).filter(is_own).map(steps).max()?;
    Some(furthest - own.iter().copied().map(steps).max()?).filter(|&more| more > 0)
}

/// The response's greatest value over its least, or 0 if it is not positive.
pub(super) fn range(measured: &Measured) -> f64 {
    log_range(measured, response(&measured.design))
}

/// The likelihood ratio test of one scale against another, given the share of the error that the
/// other leaves. The best power would do better still, so this errs on the safe side.
pub(super) fn p_value(share: f64, rows: u64) -> f64 {
    Distribution::ChiSquared(1.0).upper_tail(-2.0 * rows as f64 * share.min(1.0).ln())
}

impl Power {
    /// The one that a model's response has.
    pub fn of(design: &Design) -> Option<Self> {
        match response(design) {
            Expr::Apply(Function::Log, _) => Some(Self::Log),
            Expr::Apply(Function::Sqrt, _) => Some(Self::Root),
            Expr::Binary(Operator::Divide, one, _) if one.constant() == Some(1.0) => {
                Some(Self::Reciprocal)
            }
            _ => None,
        }
    }

    /// Those that a response could take, if it is a plain column with this share of zeros.
    pub fn open_to(measured: &Measured, zeros: f64) -> Vec<Self> {
        let design = &measured.design;
        let is_plain = matches!(response(design), Expr::Input(_))
            && design.offset.is_none()
            && own_lags(design).is_none()
            && !design.is_instrumented();
        // With groups no folds can check a power, so it needs a range over which it makes a difference.
        let least = if design.has_groups() { 3.0 } else { BENT };
        match () {
            _ if !is_plain => Vec::new(),
            _ if range(measured) >= least => vec![Self::Log, Self::Root, Self::Reciprocal],
            _ if zeros > 0.0 && zeros <= ZEROS => vec![Self::Root],
            _ => Vec::new(),
        }
    }

    pub fn applied(self, formula: &Formula) -> String {
        formula.with_response(|column| match self {
            Self::Log => format!("log({column})"),
            Self::Root => format!("sqrt({column})"),
            Self::Reciprocal => format!("I(1 / {column})"),
        })
    }

    /// In a few words, with what it is known for.
    pub fn described(self) -> [&'static str; 2] {
        match self {
            Self::Log => ["log", "effects multiply"],
            Self::Root => ["square root", "it counts things"],
            Self::Reciprocal => ["reciprocal", "effects add up in a rate"],
        }
    }

    /// Box and Cox's λ.
    pub fn exponent(self) -> f64 {
        match self {
            Self::Log => 0.0,
            Self::Root => 0.5,
            Self::Reciprocal => -1.0,
        }
    }

    /// How many of the column's units make one of the power's, at the column's geometric mean.
    pub fn unit(self, geometric_mean: f64) -> f64 {
        match self {
            Self::Log => geometric_mean,
            _ => geometric_mean.powf(1.0 - self.exponent()) / self.exponent().abs(),
        }
    }
}
