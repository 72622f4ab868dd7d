//! The result of fitting, and the steps by which any method fills it in.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::absorbed::AbsorbedEffects;
use super::{Coefficient, ErrorsUsed, Missing, ReferenceLevel, Summary, notes};
use crate::design::{Coding, Design, Line};
use crate::distribution::Distribution;
use crate::inference::{Blind, Covariance, Inferred};
use crate::moments::Measured;
use crate::numeric::{Double, Span, finite, product};
use crate::solve::Alias;
use crate::source::Levels;
use crate::{Formula, Note, Options};

/// A fitted model. It dereferences to its [`Summary`].
#[derive(Clone, Debug)]
pub struct Fit {
    pub(crate) summary: Summary,
    pub(crate) options: Options,
    pub(crate) design: Arc<Design>,
    pub(crate) model: Model,
    /// The moments that it was solved from. A model file does not keep them.
    pub(crate) measured: Option<Arc<Measured>>,
    /// Whether it was solved from them by least squares alone, with classical errors.
    pub(crate) is_ordinary: bool,
    pub(crate) trace: Option<Arc<super::Trace>>,
}

/// What prediction needs besides the design.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Model<L = Line> {
    /// The linear predictor, without the offset.
    pub line: L,
    pub covariance: Option<Covariance>,
    /// The rows that the estimates do not determine.
    pub unestimable: Option<Blind>,
    /// For a generalised model, what gives the rows' leverage under their fitted variances.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whitener: Option<crate::solve::Root>,
    /// The range that each numeric column among the predictors had.
    pub ranges: Vec<(String, Span)>,
    pub absorbed: Option<AbsorbedEffects>,
}

impl<L> Model<L> {
    pub fn with_line<M>(self, line: M) -> Model<M> {
        let Self { covariance, unestimable, whitener, ranges, absorbed, .. } = self;
        Model { line, covariance, unestimable, whitener, ranges, absorbed }
    }
}

impl Deref for Fit {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl Fit {
    /// Its numbers.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The options that it was fitted with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The offset as typed, if there is one.
    pub fn offset(&self) -> Option<&str> {
        self.design.offset.map(|offset| self.design.frame.numbers[offset].name.as_str())
    }

    /// The columns that a prediction reads, in the formula's order.
    pub fn inputs(&self) -> Vec<String> {
        let inputs = self.design.for_prediction().frame.inputs;
        inputs
            .iter()
            .map(|input| &input.name)
            .collect::<Levels>()
            .names()
            .map(str::to_owned)
            .collect()
    }

    /// The covariance of the estimates, with a row and a column for each coefficient. An entry is
    /// NaN where either has no standard error.
    pub fn covariance(&self) -> Vec<Vec<f64>> {
        let whole = self.model.covariance.as_ref().map(|Covariance { scale, root, .. }| {
            let root = root.matrix_through_zero() * *scale;
            product(root.transpose(), root.as_ref())
        });
        let columns = || {
            self.design
                .predictors()
                .zip(&self.coefficients)
                .map(|(column, own)| own.std_error.map(|_| column))
        };
        let entry = |a: Option<usize>, b: Option<usize>| Some(whole.as_ref()?[(a?, b?)]);
        columns().map(|a| columns().map(|b| entry(a, b).unwrap_or(f64::NAN)).collect()).collect()
    }

    /// A fit with estimates and nothing more. `estimates` is by design column.
    pub(crate) fn new(
        formula: &Formula,
        measured: &Arc<Measured>,
        options: &Options,
        (estimates, line): (&[f64], Line),
        aliases: &[Alias],
    ) -> Self {
        let Measured { design, moments, tally, spans, .. } = &**measured;
        let coefficient = |column: usize| Coefficient {
            term: design.columns[column].name.clone(),
            estimate: finite(estimates[column])
                .filter(|_| aliases.binary_search_by_key(&column, |alias| alias.column).is_err()),
            ..Coefficient::default()
        };
        let missing = |(column, rows): (&str, u64)| Missing { column: column.to_owned(), rows };
        let summary = Summary {
            formula: formula.text().to_owned(),
            response: design.responses[0].name.clone(),
            method: "exact".to_owned(),
            n: moments.n,
            n_dropped: tally.wanted() - tally.used,
            df_residual: moments
                .n
                .saturating_sub((design.predictors().len() - aliases.len()) as u64)
                .saturating_sub(design.absorbed.parameters),
            coefficients: design.predictors().map(coefficient).collect(),
            level: options.level(),
            reference_levels: reference_levels(design),
            missing: tally.gaps(&design.frame).into_iter().map(missing).collect(),
            notes: (notes::on_subset(options, tally).into_iter())
                .chain(notes::on_rows(design, tally))
                .chain(notes::on_spellings(measured))
                .chain(notes::on_totals(measured))
                .chain(notes::on_aliases(design, moments.n, aliases))
                .collect(),
            ..Summary::default()
        };
        let ranges = design
            .predictor_inputs()
            .map(|(number, name)| (name.to_owned(), spans[number]))
            .collect();
        let unestimable = Blind::of_aliases(design.predictors().end, aliases);
        let model =
            Model { line, covariance: None, unestimable, whitener: None, ranges, absorbed: None };
        Self {
            summary,
            options: options.clone(),
            design: design.clone(),
            model,
            measured: Some(measured.clone()),
            is_ordinary: false,
            trace: None,
        }
    }

    /// Whether its estimates are the closed form's on its own design, with or without instruments.
    pub(crate) fn is_least_squares(&self) -> bool {
        (self.method == "exact" || self.iterations.is_some())
            && self.sigma.is_some()
            && !self.design.absorbs()
    }

    pub(crate) fn note(&mut self, kind: &str, message: impl Into<String>) {
        self.summary.notes.push(Note::new(kind, message));
    }

    /// Fills in MSE, RMSE and R² from the roots of the residual and the total sums of squares.
    pub(crate) fn set_error(&mut self, residual: Double, total: Double) {
        let summary = &mut self.summary;
        let rmse = residual / Double::from(summary.n as f64).sqrt();
        (summary.rmse, summary.mse) = (finite(rmse.value()), finite((rmse * rmse).value()));
        summary.r_squared = r_squared(residual, total);
    }

    /// The same for a linear fit to these moments, saying so if R² is about zero.
    pub(crate) fn set_error_on(&mut self, measured: &Measured, residual: Double) {
        let response = measured.design.response_column();
        self.set_error(residual, measured.total(response));
        if !measured.has_constant() && !measured.design.absorbs() {
            self.summary.r_squared_centered =
                r_squared(residual, measured.moments.variation(response));
            let message = "With no intercept, R² is measured about zero. It cannot be compared with the R² of a model that has one.";
            self.note("uncentered_r_squared", message);
        }
    }

    /// Fills in the log-likelihood and the criteria, for this many estimated parameters.
    pub(crate) fn set_likelihood(&mut self, log_likelihood: f64, parameters: usize) {
        let summary = &mut self.summary;
        let criterion = |penalty: f64| finite(penalty * parameters as f64 - 2.0 * log_likelihood);
        (summary.aic, summary.bic) = (criterion(2.0), criterion((summary.n as f64).ln()));
        summary.log_likelihood = finite(log_likelihood);
    }

    /// Takes whichever standard errors the options asked for.
    pub(crate) fn set_inferred(&mut self, inferred: Inferred) {
        self.summary.notes.extend(inferred.notes);
        match inferred.covariance {
            Some(covariance) => self.set_covariance(covariance, inferred.used),
            None => self.summary.standard_errors = Some(inferred.used),
        }
    }

    /// Fills in standard errors, tests and intervals.
    pub(crate) fn set_covariance(&mut self, covariance: Covariance, used: ErrorsUsed) {
        let (distribution, reach) = (covariance.distribution(), covariance.reach(self.level));
        let std_errors = &covariance.std_errors[self.design.predictors()];
        for (coefficient, std_error) in self.summary.coefficients.iter_mut().zip(std_errors) {
            let (distribution, reach) = match coefficient.df.map(Distribution::T) {
                Some(own) => (own, own.upper_quantile((1.0 - self.summary.level) / 2.0)),
                None => (distribution, reach),
            };
            coefficient.infer(std_error.unwrap_or(f64::NAN), distribution, reach);
        }
        self.summary.standard_errors = Some(used);
        self.model.covariance = Some(covariance);
    }
}

/// From the roots of the residual and the total sums of squares.
pub(crate) fn r_squared(residual: Double, total: Double) -> Option<f64> {
    finite((Double::ONE - (residual / total).powi(2)).value())
}

fn reference_levels(design: &Design) -> Vec<ReferenceLevel> {
    let mut references: Vec<ReferenceLevel> = Vec::new();
    for part in design.predictor_terms().flat_map(|term| &term.parts) {
        if let Coding::Contrasts(factor) = part.coding
            && references.iter().all(|reference| reference.factor != part.name)
        {
            let level = design.frame.levels(factor).name(0).to_owned();
            references.push(ReferenceLevel { factor: part.name.clone(), level });
        }
    }
    references
}
