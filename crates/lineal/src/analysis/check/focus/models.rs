//! The other models that a careful analyst might have fitted.

use super::super::unless_stopped;
use super::Alternative;
use super::alternatives::Subject;
use crate::base::{Result, words};
use crate::design::{Expr, Label, Role, Term};
use crate::estimate::{ResistantLoss, Varying};
use crate::fit::Variation;
use crate::formula::Formula;
use crate::pass::Executor;
use crate::source::Kind;
use crate::spec::Options;

/// The most controls that are left out in turn, or given splines.
const MOST_CONTROLS: usize = 20;

impl Subject<'_> {
    pub fn other_models(&self, rows: &Executor<'_>, own: &Variation) -> Result<Vec<Alternative>> {
        let (formula, design): (Formula, _) = (own.formula.parse()?, &*self.fit.design);
        let mut all = Vec::new();
        if self.fit.resistance.is_some() {
            all.extend(self.refit(rows, "by least squares", &own.clone().by_least_squares())?);
        } else if self.fit.quantile.is_none() {
            let options = Options { loss: Some(ResistantLoss::Bisquare), ..own.options.clone() };
            all.extend(self.refit(
                rows,
                "by an MM fit, which resists outliers",
                &Variation { options, ..own.clone() },
            )?);
        }
        let controls = self.controls();
        let less = |terms: &[&Term]| {
            String::from_iter(terms.iter().map(|term| format!(" - {}", design.typed(term))))
        };
        let straight = controls.iter().filter(|(_, terms)| self.is_straight(terms));
        let (mut names, mut curves) = (Vec::new(), String::new());
        for (name, terms) in straight.filter(|_| self.fit.df_residual > 10 * controls.len() as u64)
        {
            let spline = format!("ns({}, 3)", design.typed(terms[0]));
            // A number with few values has too few for the knots.
            let alone = Variation {
                formula: formula.with_only(&spline),
                options: Options {
                    ml: false,
                    loss: None,
                    quantile: None,
                    ..own.options.with_errors(None, &[])
                },
                ..own.clone()
            };
            if unless_stopped(alone.fit(rows))?.is_some() {
                names.push(name);
                curves += &format!("{} + {spline}", less(terms));
            }
        }
        if !names.is_empty() {
            let of = if names.len() > 2 {
                format!("{} other numbers", names.len())
            } else {
                words::list(names)
            };
            all.extend(self.refit(
                rows,
                &format!("with splines for {of}"),
                &own.with_formula(formula.extended(&curves)),
            )?);
        }
        for (name, terms) in controls.iter().filter(|_| !self.drops_from_moments()) {
            // The rows that only this control lacked must stay out.
            let has_gaps = self.fit.missing.iter().any(|of| of.column == *name);
            let options = if has_gaps {
                own.options.confined(&format!("!is.na({})", Formula::quote(name)))
            } else {
                own.options.clone()
            };
            let fewer = Variation { options, ..own.with_formula(formula.extended(&less(terms))) };
            all.extend(self.refit(rows, &format!("without {name}"), &fewer)?);
        }
        for (name, sloped) in self.random_slopes(rows, own, &formula)? {
            all.extend(self.refit(rows, &name, &own.with_formula(sloped))?);
        }
        if let Some([unit, time]) = self.panel() {
            let trends = formula.absorbing(&format!(
                " + {}[{}]",
                Formula::quote(&unit),
                Formula::quote(&time)
            ));
            all.extend(self.refit(
                rows,
                &format!("with a trend for each {unit}"),
                &own.with_formula(trends),
            )?);
        }
        Ok(all)
    }

    /// A named formula for each variable of the term that varies within a random factor's groups, and
    /// has the same slope in them all.
    fn random_slopes(
        &self,
        rows: &Executor<'_>,
        own: &Variation,
        formula: &Formula,
    ) -> Result<Vec<(String, String)>> {
        let (design, mut found) = (&*self.fit.design, Vec::new());
        let parts = &design.terms[design.columns[self.column].term].parts;
        let is_part =
            |term: &&Term| term.columns.len() == 1 && parts.iter().any(|of| of.name == term.name);
        for varying in Varying::of(design) {
            let groups = &design.frame.factors[varying.factor].name;
            let is_fixed =
                |term: &&Term| !varying.has(design, &design.columns[term.columns.start].name);
            for term in design.predictor_terms().filter(is_part).filter(is_fixed) {
                let (typed, response) = (design.typed(term), formula.with_only(""));
                let options = Options { ml: false, ..own.options.clone() };
                let formula_within = format!("{response}{typed} | {}", Formula::quote(groups));
                let within = Variation { options, ..own.with_formula(formula_within) }.fit(rows);
                let varies = unless_stopped(within)?
                    .is_some_and(|fit| fit.coefficients.iter().any(|of| of.estimate.is_some()));
                let sloped = formula.with_random_slope(groups, &typed).filter(|_| varies);
                let name = format!("with a slope of {} for each {groups}", term.name);
                found.extend(sloped.map(|sloped| (name, sloped)));
            }
        }
        Ok(found)
    }

    /// The columns that the coefficient's meaning does not rest on, each with its terms, the strongest first.
    pub fn controls(&self) -> Vec<(String, Vec<&Term>)> {
        let (design, frame) = (&*self.fit.design, &self.fit.design.frame);
        let columns = |term: &Term| {
            Vec::from_iter(frame.inputs_of_term(term).into_iter().map(|at| &frame.inputs[at].name))
        };
        let own = columns(&design.terms[design.columns[self.column].term]);
        let is_tied = |term: &Term| {
            term.role != Role::Predictor || columns(term).iter().any(|name| own.contains(name))
        };
        let mut controls: Vec<(String, Vec<&Term>)> = Vec::new();
        for term in design.predictor_terms() {
            for name in columns(term) {
                match controls.iter_mut().find(|(known, _)| known == name) {
                    Some((_, terms)) if terms.iter().any(|other| other.name == term.name) => {}
                    Some((_, terms)) => terms.push(term),
                    None => controls.push((name.clone(), vec![term])),
                }
            }
        }
        let coefficients = |terms: &[&Term]| {
            Vec::from_iter(
                terms
                    .iter()
                    .flat_map(|term| term.columns.clone())
                    .map(|at| &self.fit.coefficients[at - design.predictors().start]),
            )
        };
        controls.retain(|(_, terms)| {
            !terms.iter().any(|term| is_tied(term))
                && coefficients(terms).iter().any(|of| of.estimate.is_some())
        });
        if controls.len() > MOST_CONTROLS {
            let strength = |terms: &[&Term]| {
                coefficients(terms).iter().filter_map(|of| of.statistic).map(|t| t * t).sum::<f64>()
            };
            controls.sort_by(|a, b| strength(&b.1).total_cmp(&strength(&a.1)));
            controls.truncate(MOST_CONTROLS);
        }
        controls
    }

    /// Whether a control is one column of numbers, alone or under one function.
    fn is_straight(&self, terms: &[&Term]) -> bool {
        let [Term { parts, numbers, factor: None, .. }] = terms else { return false };
        let expr = &self.fit.design.frame.numbers[numbers[0]].expr;
        parts.len() == 1 && numbers.len() == 1 && matches!(expr, Expr::Input(_) | Expr::Apply(..))
    }

    /// The columns of a panel's absorbed units and of its time, unless the units have slopes already.
    fn panel(&self) -> Option<[String; 2]> {
        let (design, options) = (&self.measured.design, &self.own.options);
        let input = |factor: usize| {
            if let Label::Input(at) = design.frame.factors[factor].label {
                Some(&design.frame.inputs[at])
            } else {
                None
            }
        };
        let absorbed =
            Vec::from_iter(design.absorbed.factors.iter().filter_map(|&factor| input(factor)));
        let others = || absorbed.iter().filter(|of| Some(&of.name) != options.time.as_ref());
        let is_named = |name: &String| {
            options.unit.as_ref() == Some(name) || options.cluster.first() == Some(name)
        };
        let unit = others()
            .find(|of| is_named(&of.name))
            .or_else(|| others().find(|of| of.field.kind == Kind::Text))
            .or_else(|| others().next())?;
        let is_time = |kind: Kind| matches!(kind, Kind::Number | Kind::Date | Kind::DateTime);
        let time = options.time.as_ref().or_else(|| {
            others().find(|of| of.name != unit.name && is_time(of.field.kind)).map(|of| &of.name)
        })?;
        design.absorbed.slopes.is_empty().then(|| [unit.name.clone(), time.clone()])
    }
}
