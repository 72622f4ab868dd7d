//! From averages to differences and ratios, with their errors, tests and intervals.

use super::averages::Average;
use super::plan::Plan;
use super::variables::Variables;
use super::{Effect, EffectOptions};
use crate::base::{finite, tukey_quantile, tukey_tail};
use crate::fit::Fit;
use crate::infer::{Coefficient, Confidence, Estimand, Inference, Restriction};

pub(crate) struct Contrasts<'a> {
    pub fit: &'a Fit,
    pub inference: Option<Inference<'a>>,
    pub options: &'a EffectOptions,
    /// If the response is a logarithm, what makes it a natural one.
    pub exponent: Option<f64>,
}

impl Average {
    pub fn minus(&self, other: &Self) -> Self {
        self.plus(-1.0, other)
    }

    pub fn plus(&self, times: f64, other: &Self) -> Self {
        let gradient =
            self.gradient.iter().zip(&other.gradient).map(|(a, b)| a + times * b).collect();
        Self { value: self.value + times * other.value, gradient }
    }

    fn over(&self, other: &Self) -> Self {
        let value = self.value / other.value;
        let gradient =
            self.gradient.iter().zip(&other.gradient).map(|(a, b)| (a - value * b) / other.value);
        Self { value, gradient: gradient.collect() }
    }
}

impl Contrasts<'_> {
    /// The effects, and the means.
    pub fn all(
        &self,
        variables: &Variables,
        plan: &Plan,
        averages: &[Average],
    ) -> [Vec<Effect>; 2] {
        let (mut effects, mut means) = (Vec::new(), Vec::new());
        let groups = plan.questions.iter().flat_map(|of| {
            averages.chunks(plan.averages).enumerate().map(move |group| (of, group))
        });
        for (question, (group, averages)) in groups {
            let variable = &variables.all[question.variable];
            let within = variables.within.as_ref().map(|within| within.levels[group].label.clone());
            let blank = Effect {
                variable: variable.name.clone(),
                within,
                at: question.at.clone(),
                step: variable.step,
                kind: variable.kind,
                ..Effect::default()
            };
            let (own, count) =
                (|at: usize| &averages[question.averages[at]], variable.levels.len());
            let label = |at: usize| Some(variable.levels[at].label.clone());
            let first = effects.len();
            if count == 0 {
                effects.push(self.effect(blank.clone(), own(0), own(question.averages.len() - 1)));
            }
            for base in 0..if self.options.pairs { count } else { count.min(1) } {
                effects.extend((base + 1..count).map(|at| {
                    let named = Effect { level: label(at), versus: label(base), ..blank.clone() };
                    self.effect(named, &own(at).minus(own(base)), own(base))
                }));
            }
            if self.options.pairs && count > 2 {
                self.adjust(&mut effects[first..], count);
            }
            // Absorbed effects have taken the constant with them.
            let levels = (0..count).filter(|_| !self.fit.design.absorbs());
            means.extend(levels.map(|at| Effect {
                p_value: None,
                ..self.tested(Effect { level: label(at), ..blank.clone() }, own(at))
            }));
        }
        effects.iter_mut().for_each(Effect::keep_as_fitted);
        if let Some(exponent) = self.exponent.filter(|_| self.options.relative) {
            effects.iter_mut().for_each(|effect| effect.undo_logarithm(exponent));
        }
        [effects, means]
    }

    fn effect(&self, named: Effect, change: &Average, base: &Average) -> Effect {
        match self.options.relative && self.exponent.is_none() {
            // A share of a mean that is not clearly positive has no meaning.
            true => match self.tested(named.clone(), base) {
                mean if mean.conf_low.or(mean.estimate).is_some_and(|low| low > 0.0) => {
                    self.tested(named, &change.over(base))
                }
                _ => named,
            },
            false => self.tested(named, change),
        }
    }

    /// An average's gradient, as a combination of the coefficients.
    pub fn combination(&self, average: &Average) -> Vec<(usize, f64)> {
        let all = self.fit.design.predictors().map(|column| (column, average.gradient[column]));
        all.filter(|&(_, weight)| weight != 0.0).collect()
    }

    pub fn tested(&self, named: Effect, average @ Average { value, gradient }: &Average) -> Effect {
        let combination = self.combination(average);
        let is_known = gradient.iter().all(|weight| weight.is_finite())
            && match self.inference {
                Some(inference) => inference.is_estimable(&combination),
                None => self
                    .fit
                    .model
                    .unestimable
                    .as_ref()
                    .is_none_or(|probe| !probe.hides(&combination)),
            };
        let Some(estimate) = finite(*value).filter(|_| is_known) else { return named };
        let restriction = Restriction { combination, value: 0.0 };
        let contrast = self
            .inference
            .filter(|_| !restriction.combination.is_empty())
            .and_then(|of| of.contrast(Estimand::Gap(&restriction)));
        let Some(mut contrast) = contrast else {
            return Effect { estimate: Some(estimate), ..named };
        };
        contrast.estimate = estimate;
        let row = contrast.row(String::new(), &self.fit.spec.confidence);
        let (std_error, p_value, conf_low, conf_high) =
            (row.std_error, row.p_value, row.conf_low, row.conf_high);
        Effect {
            estimate: Some(estimate),
            std_error,
            df: row.df,
            p_value,
            conf_low,
            conf_high,
            ..named
        }
    }

    /// Allows for comparing all the pairs of so many levels.
    fn adjust(&self, pairs: &mut [Effect], levels: usize) {
        let mut tested = Vec::from_iter(
            pairs
                .iter_mut()
                .filter_map(|pair| Some((pair.p_value?, pair.estimate?, pair.std_error?, pair))),
        );
        tested.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (count, chance) = (tested.len(), 1.0 - self.fit.level);
        let bonferroni = Confidence::new(1.0 - chance / count as f64);
        let (mut holm, mut tukey) = (0.0, None);
        for (rank, (p_value, estimate, std_error, pair)) in tested.into_iter().enumerate() {
            holm = ((count - rank) as f64 * p_value).clamp(holm, 1.0);
            let (p_value, reach) = if self.fit.has_robust_errors() {
                (holm, bonferroni.critical_value(pair.df))
            } else {
                tukey.take_if(|(df, _)| *df != pair.df);
                let (_, reach) = *tukey
                    .get_or_insert_with(|| (pair.df, tukey_quantile(levels, pair.df, chance)));
                (tukey_tail(levels, pair.df, estimate / std_error), reach)
            };
            [pair.p_value, pair.conf_low, pair.conf_high] =
                [p_value, estimate - reach * std_error, estimate + reach * std_error].map(finite);
        }
    }
}

impl From<&Coefficient> for Effect {
    fn from(own: &Coefficient) -> Self {
        let Coefficient { estimate, std_error, df, p_value, conf_low, conf_high, .. } = *own;
        let (variable, as_fitted) = (own.term.clone(), [estimate, conf_low, conf_high]);
        Self {
            variable,
            estimate,
            std_error,
            df,
            p_value,
            conf_low,
            conf_high,
            as_fitted,
            step: 1.0,
            ..Self::default()
        }
    }
}

impl Effect {
    pub(crate) fn keep_as_fitted(&mut self) {
        self.as_fitted = [self.estimate, self.conf_low, self.conf_high];
    }

    /// A difference of logarithms becomes a share. Its test stays.
    fn undo_logarithm(&mut self, exponent: f64) {
        let share = |value: Option<f64>| finite((exponent * value?).exp_m1());
        [self.estimate, self.conf_low, self.conf_high] = self.as_fitted.map(share);
        self.std_error = self
            .std_error
            .zip(self.estimate)
            .map(|(error, share)| error * exponent * (1.0 + share));
    }
}
