//! An event study: a treatment's effect in each period, against a base period.

use serde::Serialize;

use super::Estimate;
use crate::analysis::effects::Effect;
use crate::base::{Error, Result, words};
use crate::design::{Coding, Design, Part, Term};
use crate::fit::Fit;
use crate::infer::{Estimand, FTest, Restriction};
use crate::source::{Kind, Levels};

/// The effects by period.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The term that holds them.
    pub term: String,
    /// The column of periods.
    pub period: String,
    /// Its levels, in order.
    pub periods: Vec<String>,
    /// The position of the one that the effects are measured from.
    pub base: Option<usize>,
    /// For each treatment, its name and its estimates, at positions among the periods.
    pub series: Vec<(String, Vec<Estimate>)>,
    /// The test that there is no effect in any period before the base.
    pub before: Option<FTest>,
    /// The same for the periods after it.
    pub later: Option<FTest>,
    /// Whether the treatment is an amount, so that the effects are those of one unit of it.
    pub is_dose: bool,
    /// The mean of the effects after the base, if there is one treatment.
    pub after: Option<Effect>,
    /// If the effects are on a logarithm: what of, and what makes that a natural one.
    pub logarithm: Option<(String, f64)>,
}

/// The part of a term that holds periods: a factor of numbers or times, or that of `i()`.
fn period_of<'a>(design: &Design, term: &'a Term) -> Option<(&'a Part, usize)> {
    let factors = term.parts.iter().filter_map(|part| Some((part, part.coding.factor()?)));
    let is_timelike = |&(part, factor): &(&Part, usize)| {
        let kind = |input: usize| design.frame.inputs[input].field.kind;
        let is_ordered = design
            .frame
            .inputs_of(factor)
            .into_iter()
            .all(|input| !matches!(kind(input), Kind::Text | Kind::Boolean));
        is_ordered || part.typed.as_ref().is_some_and(|typed| !typed.is_empty())
    };
    factors.filter(is_timelike).rev().max_by_key(|&(_, factor)| design.frame.levels(factor).len())
}

fn is_indexed(term: &Term) -> bool {
    term.parts.iter().all(|part| part.typed.is_some())
}

/// The terms that could be drawn, the likeliest first.
pub(super) fn candidates(fit: &Fit) -> Vec<&Term> {
    let is_possible = |term: &&Term| {
        super::kind::is_estimated(fit, term) && period_of(&fit.design, term).is_some()
    };
    let mut terms = Vec::from_iter(fit.design.predictor_terms().filter(is_possible));
    terms.sort_by_key(|term| (!is_indexed(term), term.parts.len() == 1));
    terms
}

impl Fit {
    /// The effects by period of the term that has a variable of this name, or of the likeliest term.
    pub fn event(&self, of: Option<&str>) -> Result<Event> {
        super::Picture::Event.require(self)?;
        let (terms, of) = (candidates(self), of.map(|name| name.trim_matches('`')));
        let is_it = |term: &&&Term| {
            of.is_none_or(|name| {
                term.name == name || term.parts.iter().any(|part| part.name == name)
            })
        };
        terms.iter().find(is_it).and_then(|term| Event::new(self, term)).ok_or_else(|| {
            Error::usage(format!("no term with effects by period has `{}`", of.unwrap_or_default()))
                .help(format!(
                    "those terms are {}",
                    words::names(terms.iter().map(|term| &term.name))
                ))
        })
    }
}

impl Event {
    /// If the model was plainly meant as an event study: a base, and `i()` or absorbed periods.
    pub(super) fn of_study(fit: &Fit) -> Option<Self> {
        let (design, term) = (&fit.design, *candidates(fit).first()?);
        let inputs = design.frame.inputs_of(period_of(design, term)?.1);
        let names = |inputs: Vec<usize>| {
            Vec::from_iter(inputs.into_iter().map(|at| &design.frame.inputs[at].name))
        };
        let is_absorbed = design
            .absorbed
            .factors
            .iter()
            .any(|&factor| names(design.frame.inputs_of(factor)) == names(inputs.clone()));
        let is_text = inputs.iter().any(|&at| design.frame.inputs[at].field.kind == Kind::Text);
        let is_meant = is_absorbed
            || is_indexed(term) && !is_text && (term.parts.len() > 1 || design.absorbs());
        // Slopes by group look like a dose by period, but for the absorbed units.
        Self::new(fit, term).filter(|event| {
            is_meant
                && (!event.is_dose || design.absorbed.factors.len() > 1)
                && event.base.is_some()
                && event.periods.len() > 2
        })
    }

    fn new(fit: &Fit, term: &Term) -> Option<Self> {
        let design = &*fit.design;
        let (period, factor) = period_of(design, term)?;
        let (levels, order) = (
            design.frame.levels(factor),
            &design.frame.inputs[*design.frame.inputs_of(factor).first()?].field.order,
        );
        let periods: Levels = levels.in_order(order).into_iter().collect();
        let code = |part: &Part, own: usize| {
            (own + usize::from(matches!(part.coding, Coding::Contrasts(_)))) as u32
        };
        let coefficient = |column: usize| &fit.coefficients[column - design.predictors().start];

        // By treatment, each column with the position of its period.
        let (mut names, mut all) = (Levels::default(), Vec::<Vec<(usize, usize)>>::new());
        for column in term.columns.clone() {
            let (own, others): (Vec<_>, Vec<_>) =
                design.parts_of(column).partition(|(part, _)| std::ptr::eq(*part, period));
            let name = |&(part, own): &(&Part, usize)| match part.coding.factor() {
                Some(factor) => {
                    format!("{} = {}", part.name, design.frame.levels(factor).name(code(part, own)))
                }
                None if part.coding == Coding::Numbers(1) => part.name.clone(),
                None => format!("{}[{}]", part.name, own + 1),
            };
            let series = names.intern(&Vec::from_iter(others.iter().map(name)).join(", ")) as usize;
            all.resize(names.len(), Vec::new());
            all[series].push((periods.find(levels.name(code(period, own[0].1)))? as usize, column));
        }
        let is_known = |&(_, column): &(usize, usize)| coefficient(column).estimate.is_some();
        let mut all = Vec::from_iter(
            names.names().zip(all).filter(|(_, columns)| columns.iter().any(is_known)),
        );
        all.iter_mut().for_each(|(_, columns)| columns.sort_unstable());
        // Among indicators, the base is the period that had to go.
        let gone = Vec::from_iter(all.first()?.1.iter().filter(|of| !is_known(of)));
        let base = match (&period.coding, &gone[..]) {
            (Coding::Contrasts(_), _) => periods.find(levels.name(0)).map(|at| at as usize),
            (_, [(only, _)]) => Some(*only),
            _ => {
                gone.iter().find(|(_, column)| design.columns[*column].is_reference).map(|of| of.0)
            }
        };
        let estimate = |&(at, column): &(usize, usize)| {
            let own = coefficient(column);
            let confidence = own.conf_low.zip(own.conf_high).map(<[f64; 2]>::from);
            Some(Estimate { x: at as f64, value: own.estimate?, confidence, prediction: None })
        };
        let side = |wanted: std::cmp::Ordering| {
            let columns = all.iter().flat_map(|(_, columns)| columns).filter(|of| is_known(of));
            Vec::from_iter(
                columns
                    .filter(|(at, _)| base.is_some_and(|base| at.cmp(&base) == wanted))
                    .map(|of| of.1),
            )
        };
        let [before, after] = [std::cmp::Ordering::Less, std::cmp::Ordering::Greater].map(side);
        let ([before, later], after) = fit.with_inference(|inference| {
            let zero =
                |&column: &usize| Restriction { combination: vec![(column, 1.0)], value: 0.0 };
            let mean = Restriction {
                combination: after.iter().map(|&at| (at, (after.len() as f64).recip())).collect(),
                value: 0.0,
            };
            let mean = inference
                .filter(|_| all.len() == 1 && !after.is_empty())
                .and_then(|of| of.contrast(Estimand::Gap(&mean)));
            (
                [&before, &after]
                    .map(|columns| inference?.test(&Vec::from_iter(columns.iter().map(zero)))),
                mean,
            )
        });
        let after =
            after.map(|mean| Effect::from(&mean.row(all[0].0.to_owned(), &fit.spec.confidence)));
        let logarithm = match &fit.generalized {
            Some(figures) => fit
                .meanings()
                .into_iter()
                .next()
                .filter(|_| figures.link.is_multiplicative())
                .map(|of| (of.of, 1.0)),
            None => fit.logarithm(),
        };
        let series = all
            .iter()
            .map(|(name, columns)| {
                ((*name).to_owned(), columns.iter().filter_map(estimate).collect())
            })
            .collect();
        let is_dose = term.parts.iter().filter(|part| part.coding.factor().is_none()).any(|part| {
            fit.model
                .ranges
                .iter()
                .all(|(name, span)| *name != part.name || [span.min, span.max] != [0.0, 1.0])
        });
        let periods = periods.names().map(str::to_owned).collect();
        Some(Self {
            term: term.name.clone(),
            period: period.name.clone(),
            periods,
            base,
            series,
            before,
            later,
            is_dose,
            after,
            logarithm,
        })
    }
}
