//! Absorbed fixed effects: `y ~ x | firm + year`.

use serde::{Deserialize, Serialize};

use super::{
    Answer, Estimates, Estimator, Extras, Feature, Goodness, ModelKind, Prepared, Profile, Reading,
    Task,
};
use crate::base::{BLOCK_ROWS, CLUSTER, Double, Note, NoteKind, Result, SE, finite, words};
use crate::design::{Block, CONSTANT, Design, LinearCombination};
use crate::moments::{Alias, Measured, NullSpaceProbe, r_squared};
use crate::prepare::{Demeaned, Effects, demean};

/// What a fit reports of its absorbed effects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Absorption {
    /// The absorbed factors.
    pub absorbed: Vec<AbsorbedFactor>,
    /// The share that the predictors explain of what the effects leave.
    pub r_squared_within: Option<f64>,
    /// How many rows were dropped for being alone in a level.
    pub singletons_dropped: u64,
    /// How many were dropped, in a model of counts, for being in a level that has only zeros.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub empty_dropped: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One absorbed factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AbsorbedFactor {
    /// Its name.
    pub factor: String,
    /// How many levels it has in the rows fitted.
    pub levels: u64,
    /// The variables on which each level has a slope of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slopes: Vec<String>,
}

/// A value for each level in each set of effects.
type ByLevel = Vec<Vec<f64>>;

/// What prediction needs of the effects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AbsorbedEffects {
    pub effects: ByLevel,
    /// See [`Effects::drift`].
    pub drift: Option<ByLevel>,
    /// A combination of the columns, with the effects that it equals in every fitted row.
    pub relation: Option<(NullSpaceProbe, ByLevel)>,
}

/// Fits what the effects leave of the columns, by least squares in one stage or two.
#[derive(Debug)]
pub(crate) struct Absorbing(pub &'static dyn Estimator);

impl Estimator for Absorbing {
    fn profile(&self) -> Profile {
        let (name, kind) = ("absorbed effects".to_owned(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::Repeated, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Absorbed => Answer::Yes,
            Responses | Offset | Instruments | Groups | Subset | Weights | Counts | Time
            | Holdout | Classical | Robust | Hac | Cluster | Test | Anova | Check | Leverage
            | Explain => self.0.supports(feature),
            LeverageCorrected => Answer::Instead(format!("use {} or {CLUSTER}", SE.is("hc1"))),
            MeanInterval | PredictionInterval => Answer::as_predictor(),
            Random | Folds | Family | Penalty | Descent | Boost | Surface | Resistant
            | Quantile | Nonnegative => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let Demeaned { plain, whole, within, drift, is_rank_exact } =
            demean(task.rows()?, data.into_design())?;
        let inner = self.0.estimate(Prepared::Measured(within.into()), task)?;
        let design = &inner.measured.design;

        let effects =
            design.effects_on(&inner.solution.line.subtracted_from(design.response_column()));
        let (absorption, goodness) = describe(&inner, &whole);
        let notes = inner.extras.notes.into_iter().chain(absorption.notes(is_rank_exact)).collect();
        let absorbed = Some((
            absorption,
            AbsorbedEffects::new(design, &inner.solution.aliases, effects, drift),
            plain,
        ));
        Ok(Estimates { goodness, extras: Extras { absorbed, notes, ..inner.extras }, ..inner })
    }
}

/// Turns the measures of the demeaned fit into those of the whole model.
fn describe(within: &Estimates, whole: &Measured) -> (Absorption, Goodness) {
    let Measured { design, moments, .. } = &*within.measured;
    let (n, response) = (moments.n as f64, design.response_column());
    let varies = moments.length(response) > 1e-15 * moments.size(response);
    let r_squared_within = within.goodness.r_squared.filter(|_| varies);
    let absorption = Absorption { r_squared_within, ..Absorption::new(&within.measured) };
    let residual =
        Double::from(within.goodness.rmse.unwrap_or(f64::NAN) * moments.length(CONSTANT));
    let r_squared = r_squared(residual, whole.moments.centered_length(response))
        .filter(|_| !whole.moments.is_constant(response));
    let df = within.measured.df_residual(within.solution.aliases.len()) as f64;
    let adj_r_squared = r_squared.and_then(|share| finite(1.0 - (1.0 - share) * (n - 1.0) / df));
    (absorption, Goodness { r_squared, adj_r_squared, ..within.goodness })
}

impl Absorption {
    pub(super) fn new(Measured { design, tally, .. }: &Measured) -> Self {
        let factor = |(position, &factor): (usize, &usize)| {
            let slopes = design.absorbed.sets_of(position).skip(1);
            let mut slopes: Vec<_> =
                slopes.map(|(_, number)| design.frame.numbers[number].name.clone()).collect();
            slopes.dedup();
            let (name, levels) = (
                design.frame.factors[factor].name.clone(),
                design.frame.levels(factor).len() as u64,
            );
            AbsorbedFactor { factor: name, levels, slopes }
        };
        let absorbed = design.absorbed.factors.iter().enumerate().map(factor).collect();
        Self {
            absorbed,
            r_squared_within: None,
            singletons_dropped: tally.ungrouped(),
            empty_dropped: 0,
        }
    }

    pub(super) fn notes(&self, is_rank_exact: bool) -> impl Iterator<Item = Note> + use<> {
        let dropped = (self.singletons_dropped > 0).then(|| {
        let message = format!(
            "Dropped {}: a row that is alone in an absorbed level says nothing about the slopes.",
            words::counted(self.singletons_dropped, "singleton")
        );
        Note::new(NoteKind::SingletonsDropped, message)
    });
        let message = "Many absorbed levels repeat others, in more ways than can all be counted. The degrees of freedom may be a little low.";
        dropped
            .into_iter()
            .chain((!is_rank_exact).then(|| Note::new(NoteKind::RedundantLevels, message)))
    }
}

impl AbsorbedEffects {
    /// A relation has a size of about 1, of which the effects' own error is a small share.
    pub const SLACK: f64 = 1e-12;

    /// For a design whose columns are demeaned.
    pub(super) fn new(
        design: &Design,
        aliases: &[Alias],
        effects: ByLevel,
        drift: Option<ByLevel>,
    ) -> Self {
        let relation = NullSpaceProbe::of_aliases(design.predictors().end, aliases);
        Self {
            effects,
            drift,
            relation: relation.map(|probe| (probe.clone(), design.effects_on(&probe.0))),
        }
    }

    /// The effects that go with a line on the demeaned columns of a design.
    pub fn beside(&self, design: &Design, line: &LinearCombination) -> ByLevel {
        let both = |(own, moved): (&Vec<f64>, Vec<f64>)| {
            own.iter().zip(moved).map(|(a, b)| a + b).collect()
        };
        self.effects.iter().zip(design.effects_on(line)).map(both).collect()
    }

    /// Whether it suits a design, as one from a damaged file might not.
    pub fn fits(&self, design: &Design) -> bool {
        let levels = || {
            design
                .absorbed
                .sets()
                .map(|(of, _)| design.frame.levels(design.absorbed.factors[of]).len())
        };
        let (relation, width) = (self.relation.as_ref(), design.predictors().end);
        let tables = [Some(&self.effects), self.drift.as_ref(), relation.map(|(_, of)| of)];
        tables.into_iter().flatten().all(|tables| tables.iter().map(Vec::len).eq(levels()))
            && relation.is_none_or(|(NullSpaceProbe(line), _)| {
                [&line.origin, &line.slopes].map(Vec::len) == [width; 2]
            })
    }

    /// Adds each row's effects to `values`. Puts NaN where the fit does not determine the sum, and
    /// returns how many such rows there are.
    pub fn add(&self, design: &Design, block: &Block<'_>, values: &mut [f64]) -> u64 {
        let add = |tables: &ByLevel, totals: &mut [f64], each: fn(f64) -> f64| {
            design.absorbed.add(tables, block, totals, each);
        };
        add(&self.effects, values, |effect| effect);
        let [mut drifts, mut gaps, mut sizes] = [[0.0; BLOCK_ROWS]; 3];
        self.drift.iter().for_each(|drift| add(drift, &mut drifts, |effect| effect));
        if let Some((NullSpaceProbe(line), effects)) = &self.relation {
            line.evaluate(design, block, &mut gaps);
            line.size(design, block, &mut sizes);
            add(effects, &mut gaps, |effect| -effect);
            add(effects, &mut sizes, f64::abs);
        }
        let is_hidden = |&row: &usize| {
            drifts[row].abs() > Effects::NO_DRIFT
                || gaps[row].abs() > NullSpaceProbe::CANCELLED * sizes[row] + Self::SLACK
        };
        (0..block.len()).filter(is_hidden).map(|row| values[row] = f64::NAN).count() as u64
    }
}
