//! Least squares in closed form.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::fit::r_squared;
use super::{ErrorsUsed, FTest, Fit, validate};
use crate::design::CONSTANT;
use crate::inference::Covariance;
use crate::moments::{Measured, Moments};
use crate::numeric::{Double, finite};
use crate::solve::Basis;
use crate::{Error, Executor, Formula, Options, Result};

pub(super) fn least_squares(
    executor: &Executor<'_>,
    formula: &Formula,
    measured: &Arc<Measured>,
    options: &Options,
) -> Result<Fit> {
    let Measured { design, moments, .. } = &**measured;
    if design.predictors().is_empty() {
        return Err(Error::model("the formula leaves nothing to estimate")
            .help("add a predictor, or keep the intercept"));
    }
    let response = design.response_column();
    let basis = Basis::new(moments, design.predictors());
    let regression = basis.regress(response);
    let mut fit = Fit::new(
        formula,
        measured,
        options,
        (&regression.estimates, regression.line),
        &basis.aliases,
    );
    let has_constant = design.intercept || basis.determines(CONSTANT).is_some();
    describe(&mut fit, measured, response, regression.residual, has_constant);
    if let Some(sigma) = fit.sigma {
        let df = Some(fit.df_residual as f64);
        let used = ErrorsUsed {
            kind: "classical".into(),
            description: "classical".into(),
            df,
            clusters: Vec::new(),
        };
        fit.set_covariance(Covariance::classical(&basis, sigma, df), used);
    }
    if options.cross_validates() {
        let train =
            |moments: &Moments| Ok(Basis::new(moments, design.predictors()).regress(response).line);
        fit.summary.cv =
            Some(validate::cross_validate(executor, measured, options, response, train)?);
    }
    Ok(fit)
}

/// Fills in what follows from the root of the residual sum of squares.
fn describe(
    fit: &mut Fit,
    measured: &Measured,
    response: usize,
    residual: Double,
    has_constant: bool,
) {
    let moments = &measured.moments;
    let about_mean = if moments.is_constant(response) {
        Double::ZERO
    } else {
        moments.centered_length(response)
    };
    let total = if has_constant { about_mean } else { moments.length(response).into() };

    let (n, df) = (fit.n as f64, fit.df_residual as f64);
    let rank = fit.n - fit.df_residual;
    let df_model = rank.saturating_sub(u64::from(has_constant));
    // With only a constant the two are one number, found in two ways.
    let residual = if df_model == 0 { total } else { residual };
    fit.set_error(residual, total);
    let unexplained = (residual / total).powi(2);
    let f_value = ((Double::ONE - unexplained) / unexplained).value() * df / df_model as f64;
    let summary = &mut fit.summary;
    summary.adj_r_squared =
        finite((Double::ONE - unexplained * (df + df_model as f64) / df).value());
    summary.sigma = finite((residual / Double::from(df).sqrt()).value());
    summary.f_statistic = FTest::new(f_value, df_model, Some(summary.df_residual));
    let log_variance = 2.0 * residual.value().ln() - n.ln();
    fit.set_likelihood(
        (measured.log_weights - n * (TAU.ln() + 1.0 + log_variance)) / 2.0,
        rank as usize + 1,
    );

    if !has_constant {
        fit.summary.r_squared_centered = r_squared(residual, about_mean);
        let message = "With no intercept, R² is measured about zero. It cannot be compared with the R² of a model that has one.";
        fit.note("uncentered_r_squared", message);
    }
    if total == Double::ZERO {
        fit.note(
            "constant_response",
            format!("`{}` does not vary, so there is nothing to explain or test.", fit.response),
        );
    } else if df == 0.0 {
        fit.note(
            "no_residual_df",
            "With as many coefficients as rows the fit is exact, and there are no standard errors.",
        );
    } else if residual == Double::ZERO {
        fit.note(
            "exact_fit",
            "The fit is exact: the residuals are only rounding, so nothing is tested.",
        );
    }
}
