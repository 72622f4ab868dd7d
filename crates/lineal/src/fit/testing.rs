//! Tests that are asked of a finished fit, whatever its model and its errors.

use super::Fit;
use crate::base::{ANOVA, Error, Result, TEST};
use crate::infer::{Hypothesis, Inference};

/// The means to test, or why there are none.
pub(super) fn testable(known: Option<Inference<'_>>, is_separated: bool) -> Result<Inference<'_>> {
    let infinite = "separation leaves some estimates infinite, so they cannot be tested";
    let (problem, more) = match known {
        _ if is_separated => (infinite, "which"),
        None => ("this fit has no standard errors, so nothing can be tested", "why"),
        Some(known) => return Ok(known),
    };
    Err(Error::model(problem).help(format!("leave out {TEST} and {ANOVA} to see {more}")))
}

impl Fit {
    /// Tests hypotheses jointly, as [`Options::test`](crate::Options::test) does while fitting.
    ///
    /// ```
    /// let houses = lineal_io::open("sample:houses", &Default::default())?;
    /// let fit = lineal::fit("price ~ area", &houses, &Default::default())?;
    /// assert!(fit.hypothesis("area = 100")?.test.is_some_and(|test| test.p_value < 0.001));
    /// # Ok::<(), lineal::Error>(())
    /// ```
    pub fn hypothesis(&self, text: &str) -> Result<Hypothesis> {
        let (design, confidence) = (&self.design, &self.spec.confidence);
        let mut found = self.with_inference(|of| {
            testable(of, self.is_separated())?.hypotheses(text, design, confidence)
        })?;
        let several = || Error::usage("these are several tests").help("ask for one at a time");
        found.pop().filter(|_| found.is_empty()).ok_or_else(several)
    }

    /// Hands `work` the estimates with their covariance, if they have one.
    pub(crate) fn with_inference<T>(&self, work: impl FnOnce(Option<Inference<'_>>) -> T) -> T {
        let own = self.coefficients.iter().map(|each| each.estimate.unwrap_or(0.0));
        let estimates: Vec<f64> =
            std::iter::repeat_n(0.0, self.design.predictors().start).chain(own).collect();
        let aliases = self.working.aliases.as_deref();
        work(self.model.covariance.as_ref().map(|covariance| Inference {
            unestimable: self.model.unestimable.as_ref().filter(|_| aliases.is_none()),
            ordinary:
                self.moments().filter(|of| self.working.is_ordinary && !of.moments.is_rounded()),
            ..Inference::new(covariance, &estimates, aliases.unwrap_or_default())
        }))
    }
}
