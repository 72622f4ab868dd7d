//! Anderson and Rubin's confidence set: the values `b` at which the instruments do not explain `y - bx`.
//!
//! Their coefficients there are linear in `b` and their covariance is quadratic, so three
//! regressions give the test at every `b`.

use std::f64::consts::{FRAC_PI_2, PI};

use faer::Mat;

use super::strength::Auxiliary;
use crate::base::{Distribution, Result, Symmetric};
use crate::design::{LinearCombination, Role};
use crate::estimate::least_squares::Solved;
use crate::infer::{FTest, Inference};

/// At how many angles the test is tried, before its changes are narrowed down.
const ANGLES: usize = 720;

type Set = Vec<[Option<f64>; 2]>;

/// The instruments' coefficients in one regression, and their covariance.
struct Reduced {
    estimates: Vec<f64>,
    covariance: Mat<f64>,
    /// The test's result if Wald's statistic were 1.
    unit: FTest,
}

impl Auxiliary<'_> {
    /// The set, and the test of zero.
    pub(super) fn anderson_rubin(&self, solved: &Solved) -> Result<Option<(Set, FTest)>> {
        let (stages, size) = (self.stages, solved.residual.value());
        let (column, design) = (stages.endogenous[0], stages.design);
        let (estimate, residual) = (
            solved.solution.coefficients[column],
            solved.solution.line.subtracted_from(stages.response),
        );
        let sigma = size / (stages.moments.n as f64).sqrt();
        // With `x` as large as the residuals, neither is lost in their sum.
        let times = size / stages.first.regress(column).residual.value();
        if !(times > 0.0 && times.is_finite()) {
            return Ok(None);
        }
        let reduced = |of_residual: f64, of_column: f64| {
            let response = residual
                .zeroed()
                .plus(of_residual, &residual)
                .plus(of_column, &LinearCombination::of_column(column));
            self.regress(&response, design.exogenous(), |of: Inference<'_>| {
                let restrictions = of.dropping(design.columns_with(Role::Instrument), None);
                let spread = of.spread(&restrictions)?;
                let estimates = restrictions.iter().map(|each| of.gap(each) / sigma).collect();
                Some(Reduced {
                    estimates,
                    covariance: spread.matrix(sigma),
                    unit: of.f_test(1.0, restrictions.len(), spread.df)?,
                })
            })
        };
        let (Some(y), Some(x), Some(sum)) =
            (reduced(1.0, 0.0)?, reduced(0.0, times)?, reduced(1.0, times)?)
        else {
            return Ok(None);
        };
        let cross = &sum.covariance - &y.covariance - &x.covariance;
        // The test of `b = estimate + times · sin / cos`.
        let statistic = |sin: f64, cos: f64| {
            let (sin, cos) = (sin / sin.hypot(cos), cos / sin.hypot(cos));
            let gaps: Vec<f64> =
                y.estimates.iter().zip(&x.estimates).map(|(y, x)| cos * y - sin * x).collect();
            let entry = |a, b| {
                cos * cos * y.covariance[(a, b)] + sin * sin * x.covariance[(a, b)]
                    - sin * cos * cross[(a, b)]
            };
            Symmetric::from_fn(gaps.len(), entry)
                .inverse_form(&gaps)
                .map(|wald| wald * y.unit.value)
        };
        let FTest { df1, df2, .. } = y.unit;
        let distribution = Distribution::F(df1 as f64, df2.unwrap_or(f64::INFINITY));
        let critical = distribution.upper_quantile(1.0 - self.task.level);
        let error = sigma * solved.unit_errors[column];
        let set = accepted(|angle| {
            statistic(error * angle.sin(), times * angle.cos()).is_none_or(|f| f <= critical)
        });
        let value = |angle: f64| (angle.abs() < FRAC_PI_2).then(|| estimate + error * angle.tan());
        let zero = statistic(-estimate, times).and_then(|f| FTest::new(f, df1, df2));
        Ok(zero.map(|zero| (set.into_iter().map(|ends| ends.map(value)).collect(), zero)))
    }
}

/// The stretches of a half turn in which something holds, with their ends found by bisection.
fn accepted(holds: impl Fn(f64) -> bool) -> Vec<[f64; 2]> {
    let angle = |at: usize| PI * (at as f64 / ANGLES as f64 - 0.5);
    let mut ends = Vec::from_iter(holds(-FRAC_PI_2).then_some(-FRAC_PI_2));
    for at in 1..=ANGLES {
        let (mut low, mut high, before) = (angle(at - 1), angle(at), ends.len() % 2 == 1);
        if holds(high) != before {
            for _ in 0..50 {
                let middle = low.midpoint(high);
                *if holds(middle) == before { &mut low } else { &mut high } = middle;
            }
            ends.push(low);
        }
    }
    ends.push(FRAC_PI_2);
    ends.as_chunks().0.to_vec()
}
