//! Groups that the model names but its errors do not: absorbed factors, units and random effects.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::excerpt::add_optional;
use super::group_sums::Tested;
use super::judge::{Evidence, FEW, WIDER_ERRORS, two_digits};
use super::ordered::widening;
use super::result::EVIDENCE;
use super::{Assumption, Premise, Verdict};
use crate::base::{CLUSTER, scramble, scramble_text, words};
use crate::design::{Block, Design, Names, Term};
use crate::estimate::{Hierarchy, Varying};
use crate::fit::Fit;
use crate::formula::Formula;
use crate::source::{Column, Form, MISSING, Source};

/// How many groupings are tried.
const TRIED: usize = 4;

/// A way to group the rows.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grouping {
    name: String,
    key: Key,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Key {
    Factor(usize),
    /// Labels that are read for this alone, so that a row may lack them.
    Inputs(Vec<usize>),
}

/// The groupings to try. A unit's columns are added to the design's inputs.
pub(super) fn groupings(fit: &Fit, design: &mut Design, source: &dyn Source) -> Vec<Grouping> {
    let clusters = design.clusters.iter().filter(|_| design.absorbs());
    let random = design.random.iter().map(|term| &term.factor);
    let mut all: Vec<Grouping> = Vec::new();
    for &factor in clusters.chain(&design.absorbed.factors).chain(random) {
        let name = design.frame.factors[factor].name.clone();
        if all.iter().all(|other| other.name != name) {
            all.push(Grouping { name, key: Key::Factor(factor) });
        }
    }
    let (options, names) = (fit.options(), Names::new(source));
    let is_new = |unit: &&String| {
        !options.cluster.contains(unit) && all.iter().all(|other| other.name != **unit)
    };
    if let Some(unit) = options.unit.as_ref().filter(is_new).filter(|_| design.random.is_empty()) {
        let mut input =
            |&column: &usize| add_optional(&mut design.frame, source, column, Form::Labels).ok();
        let inputs = names.find_parts(unit).ok().and_then(|of| of.iter().map(&mut input).collect());
        all.extend(inputs.map(|inputs| Grouping { name: unit.clone(), key: Key::Inputs(inputs) }));
    }
    all.truncate(TRIED);
    all
}

impl Grouping {
    /// A row's group, by a hash of its name.
    pub fn of(&self, block: &Block<'_>, row: usize) -> Option<u64> {
        let hash = match &self.key {
            Key::Factor(at) => scramble_text(0, block.levels(*at).name(block.factors[*at][row])),
            Key::Inputs(inputs) => inputs.iter().try_fold(0, |hash, &input| {
                let Column::Labels(labels) = block.raw[input] else { return None };
                let code = labels.codes[block.places()[row] as usize];
                (code != MISSING)
                    .then(|| scramble_text(hash, labels.dictionary.levels().name(code)))
            })?,
        };
        Some(scramble(hash))
    }
}

/// The term whose slope would vary, if a column's scores differ between groups.
fn slope_of<'a>(design: &'a Design, column: usize, test: &Tested) -> Option<&'a Term> {
    let term = &design.terms[design.columns[column].term];
    let is_in = |product: &Term, own: &Term| {
        product.parts.len() > 1 && product.parts.iter().any(|part| part.name == own.name)
    };
    let number_in = |product: &Term| {
        let mut numbers =
            design.predictor_terms().filter(|own| own.factor.is_none() && is_in(product, own));
        numbers.next().filter(|_| numbers.next().is_none())
    };
    // In an interaction, a trait of the groups gets weights that vary within them.
    let varying = match design.predictor_terms().find(|product| is_in(product, term)) {
        _ if term.parts.len() > 1 => number_in(term),
        None => return Some(term),
        Some(product) => number_in(product).or(Some(term)),
    };
    varying.filter(|_| test.is_within)
}

/// The column that a spline or a polynomial bends. One slope of it is enough to vary.
fn curved_input<'a>(design: &'a Design, term: &Term) -> Option<&'a String> {
    let inputs = design.frame.numbers[term.numbers[0]].expr.inputs();
    let is_curve = term.factor.is_none() && term.columns.len() > 1 && inputs.len() == 1;
    is_curve.then(|| &design.frame.inputs[inputs[0]].name)
}

impl Evidence<'_> {
    /// Each grouping with its most telling test, among the estimates that `applies` to, and a
    /// p-value that allows for all the tests made.
    fn tested_groupings(
        &self,
        applies: impl Fn(&Grouping, Option<usize>, &Tested) -> bool,
    ) -> Vec<(&Grouping, Option<usize>, Tested)> {
        let (scanned, are_centered) = (self.scanned, self.fit.hierarchy.is_some());
        let design = &self.measured.design;
        let term = |column: &Option<usize>| {
            Some(design.columns[(*column)?].term)
                .filter(|&term| design.terms[term].factor.is_some())
        };
        let terms = Vec::from_iter(scanned.watched.iter().map(term));
        let each = scanned.groupings.iter().zip(&scanned.sums.groups).filter_map(|(by, sums)| {
            let mut tests = sums.tests(&terms);
            tests.retain(|test| applies(by, scanned.watched[test.estimate], test));

            // The rows' order often follows time, and errors that carry over are the usual cause.
            // A response that rises throughout was sorted, unless a time says that it grew.
            let is_sorted = scanned.sums.neighbours.are_sorted_by_response();
            let has_order = self.has_order && (!is_sorted || scanned.ordered.is_some());
            let serial = sums.serial_p_value().filter(|_| has_order && !are_centered);
            let (count, ways) =
                (tests.len() as f64, scanned.groupings.len() * (1 + serial.iter().len()));
            let p_value =
                |test: &Tested| (test.p_value * count).min(serial.unwrap_or(1.0)) * ways as f64;
            // Of slopes that could vary, the first that is measured within groups is the plainest.
            let rank = |test: &&Tested| {
                let has_evidence = p_value(test) < 0.05 || are_centered && test.classic < EVIDENCE;
                let is_clear = has_evidence && test.ratio >= WIDER_ERRORS;
                let place =
                    (are_centered && is_clear && test.is_within).then_some(Reverse(test.estimate));
                (is_clear, place, test.ratio.to_bits())
            };
            let worst = tests.iter().max_by_key(rank)?;
            let classic = worst.classic * count * ways as f64;
            let adjusted = Tested { p_value: p_value(worst), classic, ..*worst };
            Some((by, scanned.watched[worst.estimate], adjusted))
        });
        each.collect()
    }

    /// The first grouping whose rows clearly move together, however little.
    pub fn clear_cluster(&self) -> Option<String> {
        if !self.asked.options().cluster.is_empty() || self.asked.hierarchy.is_some() {
            return None;
        }
        let tested = self.tested_groupings(|_, column, _| column.is_some());
        let (by, ..) = tested.into_iter().find(|of| of.2.p_value < EVIDENCE)?;
        Some(CLUSTER.is(words::shell(&by.name)))
    }

    /// A verdict for each absorbed factor and for the unit, as if it were a cluster.
    pub fn as_clusters(&self) -> Vec<Assumption> {
        let (design, absorbs) = (&self.probed.design, self.probed.design.absorbs());
        let judge = |(by, column, test): (&Grouping, Option<usize>, Tested)| {
            let Tested { p_value, ratio, .. } = test;
            let (name, chosen) = (&by.name, &self.asked.options().cluster);
            let position = design.absorbed.factors.iter().position(|&at| by.key == Key::Factor(at));
            let is_nested =
                |nested: &Vec<bool>| position.is_some_and(|at| nested.get(at) == Some(&true));
            let is_allowed_for =
                chosen.iter().any(|of| of.replace('^', ":").eq_ignore_ascii_case(name))
                    || design.absorbed.nested_in.iter().any(is_nested);
            let found =
                Premise::Independence.graded(p_value, ratio, ratio >= WIDER_ERRORS, |verdict| {
                    match verdict {
                        Verdict::Ok => {
                            self.no_sign(&format!("that rows of one `{name}` move together"))
                        }
                        Verdict::Minor => {
                            format!("Rows of one `{name}` move together, but too little to matter.")
                        }
                        _ => format!(
                            "Rows of one `{name}` move together{}, so {}.",
                            if position.is_some() { " beyond what its effects absorb" } else { "" },
                            self.off_by_clusters(name, (column, ratio))
                        ),
                    }
                });
            match () {
                _ if is_allowed_for => found.handled("The clustered errors allow for that."),
                _ if self.asked.has_serial_errors() && (absorbs || ratio < 2.0) => {
                    found.handled("The chosen errors allow for what carries over a few times.")
                }
                _ if chosen.len() > 1 => found,
                _ => self.with_errors(found, CLUSTER.is(words::shell(name))),
            }
        };
        self.tested_groupings(|_, column, _| column.is_some() || !absorbs)
            .into_iter()
            .map(judge)
            .collect()
    }

    /// For a hierarchical model with a time: errors that carry over in a group, if they are in doubt.
    fn carried_within_groups(&self) -> Option<Assumption> {
        let (design, scanned) = (&self.probed.design, self.scanned);
        let time = &design.frame.numbers[design.time.filter(|_| self.has_order)?].name;
        let each = scanned.groupings.iter().zip(&scanned.sums.groups).filter_map(|(by, sums)| {
            let p_value = self.shared(sums.serial_p_value()? * scanned.groupings.len() as f64);
            let correlation = sums.serial_correlation();
            let ratio = widening(correlation);
            Some(Premise::Independence.graded(p_value, ratio, ratio >= WIDER_ERRORS, |_| format!(
                "Within each `{}`, errors carry over from one `{time}` to the next (correlation {}), which random effects do not allow for. To allow for it, drop the random terms and use {}.",
                by.name, two_digits(correlation), CLUSTER.is(words::shell(&by.name))
            )))
        });
        each.filter(|found| found.verdict.is_doubt()).max_by_key(Assumption::gravity)
    }

    /// For a hierarchical model: whether a slope varies between the groups though the model's does not.
    pub fn random_slopes(&self) -> Option<Assumption> {
        let Hierarchy { random_effects, icc, .. } = self.fit.hierarchy.as_ref()?;
        let (design, varying) = (&self.measured.design, Varying::of(&self.measured.design));
        let own = |by: &Grouping| {
            Vec::from_iter(varying.iter().filter(|of| by.key == Key::Factor(of.factor)))
        };
        let is_fixed = |by: &Grouping, column: Option<usize>, test: &Tested| {
            let Some(term) = column.and_then(|column| slope_of(design, column, test)) else {
                return false;
            };
            let name =
                curved_input(design, term).unwrap_or(&design.columns[term.columns.start].name);
            !own(by).iter().any(|varying| varying.has(design, name))
        };
        let judge = |(by, column, test): (&Grouping, Option<usize>, Tested)| {
            let (term, ratio) = (slope_of(design, column?, &test)?, test.ratio);
            let is_harmful = ratio >= WIDER_ERRORS;
            let mut found = Premise::Independence.graded(test.p_value, ratio, is_harmful, |_| format!(
                "The effect of `{}` differs from one `{}` to the next, and the model gives them all the same, so its standard error is about {} times too small.",
                term.name, by.name, two_digits(ratio)
            ));
            if found.verdict == Verdict::Ok
                && is_harmful
                && self.fit.n < FEW
                && test.classic < EVIDENCE
            {
                found.verdict = Verdict::Inconclusive;
                found.message = format!(
                    "An F test suggests that the effect of `{}` differs from one `{}` to the next (p = {}), but there are too few of them for a test that allows for uneven spread to confirm it.",
                    term.name, by.name, words::number(test.classic, 1)
                ).into();
            }
            if !found.verdict.is_doubt() {
                let message = format!(
                    "The effect of `{}` seems to differ from one `{}` to the next (p = {}), and a random slope would widen its standard error about {} times.",
                    term.name,
                    by.name,
                    words::number(test.classic.min(test.p_value), 1),
                    two_digits(ratio)
                );
                let is_real =
                    test.classic.min(test.p_value) < EVIDENCE && ratio > 1.05 && test.is_within;
                return is_real.then(|| Assumption {
                    verdict: Verdict::Minor,
                    message: message.into(),
                    ..found
                });
            }
            let formula = self.fit.formula.parse::<Formula>().ok()?;
            // Each effect that varies needs a few groups to tell its variance from.
            let effects = 1 + own(by).iter().map(|of| of.columns.len()).sum::<usize>();
            let groups = self.measured.levels[own(by).first()?.factor].len();
            let slope = curved_input(design, term).map(|name| Formula::quote(name));
            let remedy = match slope.or((term.columns.len() == 1).then(|| design.typed(term))) {
                Some(slope) => {
                    formula.with_random_slope(&by.name, &slope).filter(|_| 2 * effects < groups)
                }
                // One variance for all of a factor's levels.
                None => term.factor.map(|factor| {
                    let names =
                        [&by.name, &design.frame.factors[factor].name].map(|of| Formula::quote(of));
                    formula.extended(&format!(" + (1 | {})", names.join(":")))
                }),
            };
            Some(remedy.into_iter().fold(found, Assumption::remedied))
        };
        let slopes = self.tested_groupings(is_fixed).into_iter().filter_map(judge);
        let carried = self.carried_within_groups();
        let also = if carried.is_some() {
            "Errors also carry over from one time to the next."
        } else {
            ""
        };
        slopes.filter(|of| of.verdict.is_doubt() || also.is_empty()).max_by_key(Assumption::gravity).map(|found| found.adding(also)).or(carried).or_else(|| {
            let message = format!(
                "The model lets rows move together by {}, with an intraclass correlation of {}.",
                words::names(random_effects.iter().map(|of| &of.group)),
                two_digits(*icc)
            );
            let found = Premise::Independence.verdict(Verdict::NotApplicable, message);
            Some(Assumption { effect: Some(*icc), ..found })
        })
    }
}
