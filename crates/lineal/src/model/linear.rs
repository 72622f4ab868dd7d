//! Least squares in closed form.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::instruments::TwoStage;
use super::{FTest, Fit, validate};
use crate::design::{Design, Line};
use crate::inference::{Covariance, Sandwich, Scores, Tester};
use crate::moments::{Measured, Moments};
use crate::numeric::{Double, finite};
use crate::solve::{Alias, Basis, Root};
use crate::{Error, Executor, Formula, Options, Result, words};

/// What a linear estimator finds in the moments. Vectors are by design column.
pub(super) struct Solved {
    pub estimates: Vec<f64>,
    pub line: Line,
    pub aliases: Vec<Alias>,
    /// The root of the residual sum of squares.
    pub residual: Double,
    /// The root of the covariance, and the standard errors, for errors of unit variance.
    pub root: Root,
    pub unit_errors: Vec<f64>,
    /// See [`Sandwich::whitener`].
    pub whitener: Option<Root>,
}

/// Just the line, for other moments than a fit's own.
pub(super) fn line(design: &Design, moments: &Moments, response: usize) -> Result<Line> {
    Ok(match design.is_instrumented() {
        true => TwoStage::new(design, moments, response).solve()?.line,
        false => Basis::new(moments, design.predictors()).regress(response).line,
    })
}

fn ordinary(basis: Basis<'_>, response: usize) -> Solved {
    let (regression, root, unit_errors) =
        (basis.regress(response), basis.whitener(), basis.unit_errors());
    let (estimates, line, residual) = (regression.estimates, regression.line, regression.residual);
    Solved { estimates, line, aliases: basis.aliases, residual, root, unit_errors, whitener: None }
}

pub(super) fn least_squares(
    executor: &Executor<'_>,
    formula: &Formula,
    measured: &Arc<Measured>,
    options: &Options,
) -> Result<Fit> {
    let Measured { design, moments, .. } = &**measured;
    if design.predictors().is_empty() && !design.absorbs() {
        return Err(Error::model("the formula leaves nothing to estimate")
            .help("add a predictor, or keep the intercept"));
    }
    let response = design.response_column();
    let two_stage = design.is_instrumented().then(|| TwoStage::new(design, moments, response));
    let Solved { estimates, line, aliases, residual, root, unit_errors, whitener } =
        match &two_stage {
            Some(two_stage) => two_stage.solve()?,
            None => ordinary(measured.basis(), response),
        };
    let scores = Scores::Residual(line.subtracted_from(response));
    let mut fit = Fit::new(formula, measured, options, (&estimates, line), &aliases);
    let constant = measured.basis().constant();
    describe(&mut fit, measured, response, residual, constant.is_some());
    if let Some(sigma) = fit.sigma {
        let classical =
            Covariance::of_root(root, &unit_errors, sigma, Some(fit.df_residual as f64));
        let sandwich = Sandwich {
            design,
            classical,
            whitener,
            scores,
            n: fit.n,
            df_residual: fit.df_residual,
        };
        fit.set_inferred(sandwich.infer(executor, options)?);
    }
    let is_robust = fit.standard_errors.as_ref().is_some_and(|errors| errors.is_robust());
    fit.is_ordinary = !design.is_instrumented() && !is_robust;
    if !fit.is_ordinary {
        let tester = fit
            .model
            .covariance
            .as_ref()
            .map(|covariance| Tester::new(covariance, &estimates, &aliases));
        let test = tester.map(|tester| tester.without(design.predictors(), constant.as_deref()));
        if test == Some(None) && fit.f_statistic.is_some() {
            let message = "There is no overall F: these standard errors cannot test every coefficient at once.";
            fit.note("no_overall_test", message);
        }
        fit.summary.f_statistic = test.flatten();
    }
    if let Some(two_stage) = two_stage {
        describe_instruments(&mut fit, two_stage.tests(executor, options)?);
    }
    fit.add_tests(&estimates, &aliases)?;
    if options.cross_validates() {
        let train = |moments: &Moments| self::line(design, moments, response);
        fit.summary.cv =
            Some(validate::cross_validate(executor, measured, options, response, train)?);
    }
    Ok(fit)
}

fn describe_instruments(fit: &mut Fit, instruments: super::Instruments) {
    let weak: Vec<_> = instruments
        .first_stage
        .iter()
        .filter(|stage| stage.is_weak())
        .map(|stage| &stage.term)
        .collect();
    if !weak.is_empty() {
        let message = format!(
            "The instruments for {} are weak (first-stage F under 10), so the estimates and intervals are unreliable.",
            words::names(weak)
        );
        fit.note("weak_instruments", message);
    }
    // Two-stage least squares maximises no likelihood.
    fit.set_likelihood(f64::NAN, 0);
    fit.summary.instruments = Some(instruments);
}

/// Fills in what follows from the root of the residual sum of squares.
fn describe(
    fit: &mut Fit,
    measured: &Measured,
    response: usize,
    residual: Double,
    has_constant: bool,
) {
    let total = measured.total(response);

    let (n, df) = (fit.n as f64, fit.df_residual as f64);
    let rank = fit.n - fit.df_residual;
    let df_model =
        rank.saturating_sub(u64::from(has_constant) + measured.design.absorbed.parameters);
    // With only a constant the two are one number, found in two ways.
    let residual = if df_model == 0 { total } else { residual };
    fit.set_error_on(measured, residual);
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

    if total == Double::ZERO {
        let apart = if measured.design.absorbs() { " apart from the absorbed effects" } else { "" };
        fit.note(
            "constant_response",
            format!(
                "`{}` does not vary{apart}, so there is nothing to explain or test.",
                fit.response
            ),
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
