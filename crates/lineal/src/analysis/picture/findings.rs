//! Which variables a fit's findings are of, and in what order.

use serde::Serialize;

use super::Event;
use super::division::Rows;
use super::finding::{Evidence, Finder, Finding, Shape};
use super::response::Averager;
use crate::analysis::effects::{
    Contrasts, Effect, EffectOptions, Kept, Sampled, Sampler, Variable, Variables,
};
use crate::base::{Error, Result, WITHIN};
use crate::design::{Design, Frame, Input, LinearCombination, Names, Term};
use crate::fit::Fit;
use crate::loss::Link;
use crate::moments::Measured;
use crate::source::{Form, Kind, Source};

/// What a fit says of its variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// Those that clearly matter first, and among those the ones that move the prediction most.
    pub variables: Vec<Finding>,
    /// How many smaller ones are left out.
    pub more: usize,
    /// The effects by period, if the model is an event study.
    pub event: Option<Event>,
    /// If the effects are on a logarithm: what of, and what makes that a natural one.
    pub logarithm: Option<(String, f64)>,
    /// If they are on the scale of another link: its name.
    pub linked: Option<String>,
    /// If they are averaged over a sample: its size.
    pub sampled: Option<u64>,
}

/// What is settled before the rows are read.
pub(super) struct Inquiry {
    /// For new rows, with an input for each column of the sample but that of `within`.
    design: Design,
    kept: Vec<Kept>,
    variables: Variables,
    asked: Option<usize>,
    /// The input that divides the rows. It is the sample's last column.
    within: Option<usize>,
    most: usize,
}

impl Inquiry {
    /// Adds to the frame any column that only divides the rows.
    pub fn new(
        fit: &Fit,
        source: &dyn Source,
        frame: &mut Frame,
        [of, within]: [Option<&str>; 2],
        most: usize,
    ) -> Result<Self> {
        // A column that is asked for by name keeps all that is computed from it.
        let (mut design, factors) =
            match of.is_some_and(|name| Variables::new(&fit.design).find(name).is_ok()) {
                true => (fit.design.for_prediction(), Vec::new()),
                false => fit.design.with_factors_as_inputs(),
            };
        design.offset.take_if(|_| fit.rate().is_some());
        let inputs = (0..design.frame.inputs.len() - factors.len()).map(Kept::Input);
        let mut kept = Vec::from_iter(inputs.chain(factors.into_iter().map(Kept::Factor)));
        let variables = Variables::new(&design);
        let asked = of.map(|name| variables.find(name)).transpose()?;
        let within = within.map(|name| {
            let column = Names::new(source).find(name)?;
            let (name, field) = (&source.columns()[column], source.field(column)?);
            if asked.is_some_and(|at| variables.all[at].name == *name) {
                return Err(Error::usage(format!(
                    "{WITHIN} needs another column than the one that is drawn"
                )));
            }
            let form = if field.kind == Kind::Text { Form::Labels } else { Form::Numbers };
            Ok(frame.add_input(Input { is_optional: true, ..Input::new(name, field, form) }))
        });
        let within = within.transpose()?;
        kept.extend(within.map(Kept::Input));
        Ok(Self { design, kept, within, variables, asked, most })
    }

    pub fn sampler(&self, fit: &Fit) -> Sampler {
        Sampler::new(fit, &self.variables, self.kept.clone())
    }

    pub fn findings(
        mut self,
        fit: &Fit,
        (measured, frame): (&Measured, &Frame),
        sampled: Sampled,
    ) -> Result<Findings> {
        let sample = sampled.finish(&mut self.variables, frame);
        fit.with_inference(|inference| {
            let options = &EffectOptions::default();
            let averager = Averager::new(
                Contrasts { fit, inference, options, exponent: None },
                &self.design,
                &sample,
            );
            let subject = || fit.rate().or_else(|| Some(fit.meanings().into_iter().next()?.of));
            let (logarithm, linked) = match averager.links() {
                [Link::Identity, Link::Identity] => (fit.logarithm(), None),
                [_, Link::Identity] => (None, None),
                [_, link] if link.is_multiplicative() => (subject().zip(Some(1.0)), None),
                _ => (None, subject()),
            };
            let constant = (!fit.design.intercept).then(|| measured.basis().constant()).flatten();
            let finder = Finder { averager, variables: &self.variables, constant };
            let event = Event::of_study(fit).filter(|_| self.asked.is_none());
            let (mut variables, more) =
                self.describe(&finder, (measured, frame), event.as_ref())?;
            weigh(&finder, &mut variables, more);
            variables.sort_by(|a, b| {
                a.evidence.cmp(&b.evidence).then(b.importance.total_cmp(&a.importance))
            });
            let more = more + variables.drain(self.most.min(variables.len())..).count();
            let sampled = Some(sample.len() as u64).filter(|&rows| rows < fit.n);
            Ok(Findings { variables, more, event, logarithm, linked, sampled })
        })
    }

    /// The findings, and how many variables were too small to be worth one.
    fn describe<'a>(
        &'a self,
        finder: &Finder<'a>,
        (measured, frame): (&Measured, &Frame),
        event: Option<&Event>,
    ) -> Result<(Vec<Finding>, usize)> {
        let (fit, sample) = (finder.averager.fit(), finder.averager.sample);
        let division = |variable: &Variable| {
            let input = self
                .within
                .map(|input| &frame.inputs[input])
                .filter(|input| input.name != variable.name);
            let last = sample.columns().len() - 1;
            input
                .map(|input| {
                    Rows::divided(sample, last, input).map(|rows| (input.name.clone(), rows))
                })
                .transpose()
        };
        if let Some(variable) = self.asked.map(|at| &self.variables.all[at]) {
            if variable.is_absorbed || variable.lacks_own_term {
                let problem = format!(
                    "the absorbed effects leave `{}` no effect of its own to draw",
                    variable.name
                );
                return Err(Error::usage(problem)
                    .help("draw the coefficients, or for an event study its own picture"));
            }
            return Ok((vec![finder.describe(variable, division(variable)?)?], 0));
        }
        let is_event = |term: &Term| event.is_some_and(|event| event.term == term.name);
        let has_effect = |of: &&Variable| {
            !(of.is_absorbed
                || of.lacks_own_term
                || of.is_only_offset
                || finder.terms_of(of).into_iter().any(is_event))
        };
        let mut chosen = Vec::from_iter(self.variables.all.iter().filter(has_effect));
        let mut told: Vec<&Term> =
            fit.design.predictor_terms().filter(|term| is_event(term)).collect();
        let more = chosen.len().saturating_sub(2 * self.most);
        if more > 0 {
            let mut sized = Vec::from_iter(
                chosen.iter().map(|&of| (spread(fit, measured, &finder.terms_of(of)), of)),
            );
            sized.sort_by(|a, b| b.0.total_cmp(&a.0));
            chosen = sized.into_iter().map(|(_, variable)| variable).collect();
            told.extend(
                chosen.split_off(2 * self.most).into_iter().flat_map(|of| finder.terms_of(of)),
            );
        }
        let mut findings = Vec::new();
        for variable in chosen {
            let finding = finder.describe(variable, division(variable)?)?;
            if finding.effect.is_some() || !fit.design.absorbs() {
                told.extend(finder.terms_of(variable));
                findings.push(finding);
            }
        }
        let is_left = |term: &&Term| {
            super::kind::is_estimated(fit, term) && told.iter().all(|other| other.name != term.name)
        };
        let left = fit.design.predictor_terms().filter(|_| fit.design.absorbs()).filter(is_left);
        findings.extend(left.map(|term| of_term(finder, measured, term)));
        Ok((findings, more))
    }
}

/// The standard deviation of some terms' part of the fitted values.
fn spread(fit: &Fit, Measured { moments, .. }: &Measured, terms: &[&Term]) -> f64 {
    let mut part = LinearCombination::through_zero(vec![0.0; fit.model.line.slopes.len()]);
    for column in terms.iter().flat_map(|term| term.columns.clone()) {
        (part.origin[column], part.slopes[column]) =
            (moments.mean(column), fit.model.line.slopes[column]);
    }
    moments.length_of(&part).value() / moments.weight().sqrt()
}

/// A term that speaks for itself, such as `treated:after` beside the effects of units and times.
fn of_term(finder: &Finder<'_>, measured: &Measured, term: &Term) -> Finding {
    let fit = finder.averager.fit();
    let coefficient = |column: usize| &fit.coefficients[column - fit.design.predictors().start];
    let estimated =
        Vec::from_iter(term.columns.clone().filter(|&at| coefficient(at).estimate.is_some()));
    let (mut finding, mut shape) = (Finding::default(), Shape::Levels(estimated.len() + 1));
    let mut name = term.name.clone();
    if let [column] = estimated[..] {
        let (mut effect, is_binary) =
            (Effect::from(coefficient(column)), measured.is_binary(column));
        // Of `treated:after[no]` and `treated:after[yes]` the second is dropped, but it is what a reader means.
        if term.columns == (column..column + 2)
            && measured.moments.correlation(column, column + 1) < 1e-9 - 1.0
        {
            let [estimate, high, low] = effect.as_fitted.map(|value| Some(-value?));
            (effect.estimate, effect.conf_low, effect.conf_high) = (estimate, low, high);
            effect.variable.clone_from(&coefficient(column + 1).term);
            effect.keep_as_fitted();
        }
        [effect.versus, effect.level] = ["0", "1"].map(|label| is_binary.then(|| label.to_owned()));
        name.clone_from(&effect.variable);
        finding.effect = Some(effect);
        shape = if is_binary { shape } else { Shape::Straight };
    }
    let (test, importance) = (finder.test_of(&[term]), spread(fit, measured, &[term]));
    Finding { variable: name, test, importance, shape, is_within_groups: true, ..finding }
}

/// Gives each finding its evidence, by Holm's steps among these and so many `more`.
fn weigh(finder: &Finder<'_>, findings: &mut [Finding], more: usize) {
    let fit = finder.averager.fit();
    let p_value = |finding: &Finding| {
        // The highest level was not chosen beforehand, so its own test says nothing.
        let own = finding
            .effect
            .as_ref()
            .filter(|_| !matches!(finding.shape, Shape::Levels(3..) | Shape::Jumps));
        finding.test.map(|test| test.p_value).or(own.and_then(|effect| effect.p_value))
    };
    findings.sort_by(|a, b| p_value(a).unwrap_or(1.0).total_cmp(&p_value(b).unwrap_or(1.0)));
    let separated = fit.generalized.iter().flat_map(|of| &of.separation).flat_map(|of| &of.terms);
    let separated =
        Vec::from_iter(separated.filter(|of| of.direction.is_some()).map(|of| &of.term));
    let (count, chance, mut holm) = (findings.len() + more, 1.0 - fit.level, 0.0_f64);
    for (rank, finding) in findings.iter_mut().enumerate() {
        let variable = finder.variables.all.iter().find(|of| of.name == finding.variable);
        let terms = variable.into_iter().flat_map(|of| finder.terms_of(of));
        let columns = Vec::from_iter(terms.flat_map(|term| term.columns.clone()));
        let own = p_value(finding);
        holm = holm.max((count - rank) as f64 * own.unwrap_or(0.0));
        let is_zero = !columns.is_empty()
            && columns.iter().all(|&column| fit.model.line.slopes[column] == 0.0);
        let size =
            finder.averager.sample.responses.iter().fold(0.0, |most: f64, y| most.max(y.abs()));
        finding.evidence = match own {
            _ if columns
                .iter()
                .any(|&column| separated.contains(&&fit.design.columns[column].name)) =>
            {
                Evidence::Separates
            }
            Some(_) if holm < chance => Evidence::Clear,
            Some(p_value) if p_value < chance => Evidence::Weak,
            Some(_) => Evidence::Absent,
            None if is_zero && (finding.effect.is_some() || fit.is_shrunken()) => Evidence::Absent,
            None if finding.effect.is_none() => Evidence::Unmeasured,
            None if fit.rmse == Some(0.0) && fit.df_residual > 0 => {
                if finding.importance <= 1e-12 * size { Evidence::Absent } else { Evidence::Clear }
            }
            None if fit.standard_errors.is_none() && (fit.df_residual > 0 || fit.is_shrunken()) => {
                Evidence::Untested
            }
            None => Evidence::Unmeasured,
        };
    }
}
