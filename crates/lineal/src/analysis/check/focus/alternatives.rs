//! The other errors and rows that a careful analyst might have chosen.

use super::super::excerpt::Excerpt;
use super::super::unless_stopped;
use super::Alternative;
use super::pulls::Pulls;
use crate::base::Result;
use crate::design::{Label, Term};
use crate::fit::{Fit, Variation};
use crate::formula::Formula;
use crate::infer::{Coefficient, Contrast, ErrorsKind};
use crate::moments::{Basis, Measured};
use crate::pass::Executor;
use crate::source::{Kind, RowId, uncross_level};
use crate::spec::{Options, StandardErrors};

/// With more rows than this, other models are fitted on a sample.
pub(super) const MOST_REFITTED: u64 = 200_000;
/// Fewer clusters than this give errors that nobody would defend.
const LEAST_CLUSTERS: usize = 5;

/// The coefficient in focus, with its fit and its rows.
pub(super) struct Subject<'a> {
    pub fit: &'a Fit,
    pub executor: &'a Executor<'a>,
    pub measured: &'a Measured,
    pub column: usize,
    pub estimate: f64,
    pub own: Variation,
}

impl Options {
    pub(super) fn with_errors(&self, se: Option<StandardErrors>, cluster: &[String]) -> Self {
        Self { se, cluster: cluster.to_vec(), lags: None, ..self.clone() }
    }

    /// The same, on only the rows that also meet a condition.
    pub(super) fn confined(&self, condition: &str) -> Self {
        let r#where = self
            .r#where
            .as_ref()
            .map_or(condition.to_owned(), |own| format!("({own}) & ({condition})"));
        Self { r#where: Some(r#where), ..self.clone() }
    }
}

fn alternative(name: &str, own: &Coefficient) -> Option<Alternative> {
    let Coefficient { conf_low, conf_high, p_value, .. } = *own;
    Some(Alternative {
        name: name.to_owned(),
        estimate: own.estimate?,
        conf_low,
        conf_high,
        p_value,
        is_sampled: false,
    })
}

impl<'a> Subject<'a> {
    pub fn new(
        fit: &'a Fit,
        executor: &'a Executor<'a>,
        measured: &'a Measured,
        column: usize,
    ) -> Result<Self> {
        let estimate =
            fit.coefficients[column - fit.design.predictors().start].estimate.unwrap_or(0.0);
        Ok(Self { fit, executor, measured, column, estimate, own: Variation::of(fit)? })
    }

    fn coefficient(&self) -> &Coefficient {
        &self.fit.coefficients[self.column - self.fit.design.predictors().start]
    }

    /// `None` if that model cannot be fitted, or measures the coefficient from another level.
    pub fn refit(
        &self,
        rows: &Executor<'_>,
        name: &str,
        variation: &Variation,
    ) -> Result<Option<Alternative>> {
        let own = &self.fit.design.terms[self.fit.design.columns[self.column].term];
        let is_alike = |other: &Fit| {
            let references = self
                .fit
                .reference_levels
                .iter()
                .filter(|of| own.parts.iter().any(|part| part.name == of.factor));
            references.into_iter().all(|reference| other.reference_levels.contains(reference))
        };
        let other = unless_stopped(variation.fit(rows))?.filter(is_alike);
        Ok(other.and_then(|other| alternative(name, other.coefficient(&self.coefficient().term)?)))
    }

    pub fn without(&self, rows: impl IntoIterator<Item = RowId>) -> Variation {
        let mut without = Vec::from_iter(rows);
        without.sort_unstable();
        Variation { without, ..self.own.clone() }
    }

    fn with_options(&self, options: Options) -> Variation {
        Variation { options, ..self.own.clone() }
    }

    /// The factor of the clusters, or else the first with absorbed or random effects.
    pub fn units(&self) -> Option<usize> {
        let design = &self.measured.design;
        let random = design.random.iter().map(|term| &term.factor);
        design.clusters.iter().chain(&design.absorbed.factors).chain(random).next().copied()
    }

    pub fn alternatives(&self, pulls: Option<&Pulls>) -> Result<Vec<Alternative>> {
        let mut all = Vec::from_iter(alternative("as fitted", self.coefficient()));
        all.extend(self.other_errors()?);
        if let Some(pulls) = pulls.filter(|of| !of.strongest.is_empty()) {
            let name = match pulls.strongest.len() {
                1 => "without the most influential row".to_owned(),
                count => format!("without the {count} most influential rows"),
            };
            all.extend(self.refit(
                self.executor,
                &name,
                &self.without(pulls.strongest.iter().copied()),
            )?);
            all.extend(self.without_each_cluster(&pulls.clusters)?);
        }
        if self.drops_from_moments() {
            all.extend(
                self.controls().iter().filter_map(|(name, terms)| self.without_terms(name, terms)),
            );
        }
        if self.fit.n <= MOST_REFITTED {
            all.extend(self.other_models(self.executor, &self.own)?);
        } else if let Some(excerpt) =
            unless_stopped(Excerpt::new(self.executor, self.measured, &[]))?
        {
            let rows = Executor::new(&excerpt).on_threads(Some(self.executor.threads()));
            let own = self.with_options(Options {
                r#where: None,
                holdout: None,
                ..self.own.options.clone()
            });
            let sampled = self
                .refit(&rows, "as fitted", &own)?
                .into_iter()
                .chain(self.other_models(&rows, &own)?);
            all.extend(sampled.map(|of| Alternative {
                name: format!("{}, in a sample", of.name),
                is_sampled: true,
                ..of
            }));
        }
        Ok(all)
    }

    /// Whether controls are left out from the moments, which spares a sample but gives only classical errors.
    pub fn drops_from_moments(&self) -> bool {
        self.fit.is_least_squares() && (self.fit.n > MOST_REFITTED || !self.fit.has_robust_errors())
    }

    fn without_terms(&self, name: &str, terms: &[&Term]) -> Option<Alternative> {
        let Measured { design, moments, .. } = self.measured;
        let is_kept = |column: &usize| terms.iter().all(|term| !term.columns.contains(column));
        let basis = Basis::new(moments, design.predictors().filter(is_kept));
        let fitted = basis.regress(design.response_column());
        let df =
            (self.fit.df_residual + (self.measured.basis().rank() - basis.rank()) as u64) as f64;
        let std_error = basis.unit_errors()[self.column] * fitted.residual.value() / df.sqrt();
        let std_error = if self.fit.has_robust_errors() { f64::NAN } else { std_error };
        let contrast =
            Contrast { estimate: fitted.estimates[self.column], std_error, df: Some(df) };
        alternative(
            &format!("without {name}"),
            &contrast.row(String::new(), &self.fit.spec.confidence),
        )
    }

    fn other_errors(&self) -> Result<Vec<Alternative>> {
        use StandardErrors::*;
        let (options, design) = (&self.own.options, &self.measured.design);
        let Some(used) = self.fit.standard_errors.as_ref().map(|errors| errors.kind) else {
            return Ok(Vec::new());
        };
        // Each entry has the ways to try, of which a model takes the first that it can.
        let mut tried: Vec<(String, Vec<Options>)> = Vec::new();
        let of = |kinds: &[StandardErrors]| {
            kinds.iter().map(|&se| options.with_errors(Some(se), &[])).collect()
        };
        if used.is_robust() {
            tried.push(("with classical errors".to_owned(), of(&[Classical])));
        }
        if !matches!(used, ErrorsKind::Hc0 | ErrorsKind::Hc1 | ErrorsKind::Hc2 | ErrorsKind::Hc3) {
            tried.push(("with robust errors".to_owned(), of(&[Hc3, Hc1])));
        }
        let has_enough = |&&factor: &&usize| self.measured.levels[factor].len() >= LEAST_CLUSTERS;
        let absorbed = design
            .absorbed
            .factors
            .iter()
            .filter(has_enough)
            .take(2)
            .map(|&at| &design.frame.factors[at].name);
        for name in
            absorbed.chain(&options.unit).filter(|name| options.cluster != [(*name).clone()])
        {
            let label = format!("with errors clustered by {name}");
            if tried.iter().all(|(other, _)| *other != label) {
                tried.push((label, vec![options.with_errors(None, std::slice::from_ref(name))]));
            }
        }
        if options.time.is_some() && !used.is_serial() {
            tried.push((
                "with errors that allow for autocorrelation".to_owned(),
                of(&[Hac, DriscollKraay]),
            ));
        }
        let first = |(name, ways): (String, Vec<Options>)| {
            let mut found = ways
                .into_iter()
                .map(|way| self.refit(self.executor, &name, &self.with_options(way)));
            found.find_map(Result::transpose)
        };
        tried.into_iter().filter_map(first).collect()
    }

    /// The lowest and the highest estimate without one of some clusters.
    fn without_each_cluster(&self, levels: &[String]) -> Result<Vec<Alternative>> {
        let (frame, Some(factor)) = (&self.measured.design.frame, self.units()) else {
            return Ok(Vec::new());
        };
        let parts = frame
            .ancestry(factor)
            .into_iter()
            .filter(|&at| !matches!(frame.factors[at].label, Label::Cross(..)));
        let (parts, mut found) = (Vec::from_iter(parts.map(|at| &frame.factors[at])), Vec::new());
        for level in levels {
            let labels = if parts.len() > 1 { uncross_level(level) } else { vec![level.clone()] };
            let differs = parts.iter().zip(labels).map(|(part, label)| {
                let Label::Input(input) = part.label else {
                    return format!("{} != {}", part.name, Formula::text_of(&label));
                };
                let is_bare =
                    matches!(frame.inputs[input].field.kind, Kind::Number | Kind::Boolean);
                format!(
                    "{} != {}",
                    Formula::quote(&part.name),
                    if is_bare { label } else { Formula::text_of(&label) }
                )
            });
            let options = self.own.options.confined(&Vec::from_iter(differs).join(" | "));
            found.extend(self.refit(
                self.executor,
                &format!("without {} = {level}", frame.factors[factor].name),
                &self.with_options(options),
            )?);
        }
        found.sort_by(|a, b| a.estimate.total_cmp(&b.estimate));
        found.drain(1.min(found.len())..found.len().saturating_sub(1).max(1.min(found.len())));
        Ok(found)
    }
}
