//! How far ordinary standard errors are off: by a refit with better ones, if the rows are few enough.

use super::judge::{Evidence, two_digits};
use crate::estimate::Feature;
use crate::fit::{Fit, Variation};
use crate::formula::Formula;
use crate::pass::Executor;
use crate::spec::{Options, StandardErrors};

/// With more rows, the scan's own estimate is given, as each refit would read them all again.
pub(super) const MOST_REFITTED: u64 = 200_000;

/// The coefficient whose ordinary error is furthest from that under other options, and by what factor.
fn worst(fit: &Fit, executor: &Executor<'_>, better: Options) -> Option<(String, f64)> {
    let own = Variation::of(fit).ok()?;
    let refit = |options| Variation { options, ..own.clone() }.fit(executor).ok();
    let ordinary = match fit.has_robust_errors() {
        // Clusters are no part of `.`, so the formula must not gain them.
        true if fit.options().cluster.is_empty()
            || !fit.formula.parse::<Formula>().ok()?.has_dot() =>
        {
            &refit(Options { se: None, lags: None, cluster: Vec::new(), ..own.options.clone() })?
        }
        true => return None,
        false => fit,
    };
    let better = if better == own.options { fit } else { &refit(better)? };
    let ratios = ordinary.coefficients.iter().zip(&better.coefficients).filter_map(|(a, b)| {
        let ratio = b.std_error.filter(|_| a.term == b.term)? / a.std_error?;
        ratio.is_normal().then(|| (a.term.clone(), ratio.max(ratio.recip())))
    });
    ratios.max_by(|a, b| a.1.total_cmp(&b.1))
}

impl Evidence<'_> {
    /// A clause on the errors. `scanned` is the scan's worst column, or `None` for the mean, with its factor.
    fn off_by(&self, better: Options, against: &str, scanned: (Option<usize>, f64)) -> String {
        let executor = self.refits.filter(|_| self.asked.n <= MOST_REFITTED);
        if let Some((term, ratio)) = executor.and_then(|rows| worst(self.asked, rows, better)) {
            // Rounded up, so that it is a bound.
            let unit = 10f64.powf(ratio.log10().floor() - 1.0);
            let bound = two_digits((ratio / unit).ceil() * unit);
            return format!(
                "ordinary standard errors are off by up to {bound} times, for `{term}` against {against}"
            );
        }
        if scanned.1 < 1.05 {
            return "the ordinary standard errors are little affected".to_owned();
        }
        let name = |column: usize| format!("`{}`", self.measured.design.columns[column].name);
        let (name, ratio) =
            (scanned.0.map_or("the fitted mean".to_owned(), name), two_digits(scanned.1));
        format!("the ordinary standard error of {name} is off by about {ratio} times")
    }

    /// The errors that allow for uneven spread, if this kind of fit has any.
    pub fn robust_errors(&self) -> Option<(StandardErrors, &'static str)> {
        let kinds = [
            (Feature::LeverageCorrected, (StandardErrors::Hc3, "hc3")),
            (Feature::Robust, (StandardErrors::Hc1, "hc1")),
        ];
        let kinds = kinds.into_iter().filter(|(feature, _)| self.asked.spec.supports(*feature));
        kinds.map(|of| of.1).find(|of| of.0 != StandardErrors::Hc3 || !self.lacks_errors())
    }

    /// Whether a row of leverage 1 has left the chosen errors undefined for every coefficient,
    /// where HC1 might still serve.
    pub fn lacks_errors(&self) -> bool {
        self.asked.options().se.is_some_and(|se| se != StandardErrors::Hc1)
            && self.asked.coefficients.iter().all(|of| of.std_error.is_none())
    }

    pub fn off_by_spread(&self, scanned: (Option<usize>, f64)) -> String {
        let (se, name) = self.robust_errors().unwrap_or((StandardErrors::Hc3, "hc3"));
        let own = self.asked.options().clone();
        let better = Options { se: Some(se), lags: None, cluster: Vec::new(), ..own };
        self.off_by(better, &name.to_uppercase(), scanned)
    }

    pub fn off_by_clusters(&self, name: &str, scanned: (Option<usize>, f64)) -> String {
        let own = self.asked.options().clone();
        let se = own.se.filter(|_| !own.cluster.is_empty());
        let better = Options { se, lags: None, cluster: vec![name.to_owned()], ..own };
        self.off_by(better, "clustered errors", scanned)
    }
}
