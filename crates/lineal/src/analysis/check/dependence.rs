//! Whether errors move together: over a declared time, or within declared clusters.

use super::classic::Lag;
use super::durbin_watson::DurbinWatson;
use super::judge::{Evidence, FEW, WIDER_ERRORS, two_digits};
use super::ordered::{Neighbours, Ordered, bartlett_widening, carried_over, lag_p_value, widening};
use super::powers::own_lags;
use super::scan::Direction;
use super::seasons::Echo;
use super::{Assumption, Premise, Verdict};
use crate::base::{CLUSTER, Distribution, LAGS, SE, TIME, UNIT, words};
use crate::design::{Expr, Term};
use crate::formula::Formula;
use crate::infer::{ByGroup, bandwidth};

/// A series wanders if its rows times one less its lag-1 correlation is under this. That is Dickey
/// and Fuller's coefficient statistic, near its 5% point for a fitted line.
const WANDERS: f64 = 25.0;
/// Shocks that all of a panel's units share matter from this share of the errors' variance.
const SHARED: f64 = 0.1;

/// The variance of a direction's summed scores, if clusters are what is independent.
fn between(groups: &ByGroup, direction: usize) -> f64 {
    groups.groups().map(|sums| sums[3 + direction].powi(2)).sum()
}

/// The p-value for the rows of a group being unrelated, if there are pairs of them to compare.
fn togetherness(groups: &ByGroup) -> Option<f64> {
    let total = |term: &dyn Fn(&[f64]) -> f64| groups.groups().map(term).sum::<f64>();
    let (squares, pairs) = (total(&|sums| sums[1]), total(&|sums| sums[1] * sums[1] - sums[2]));
    let df = (pairs > 1e-9 * squares && groups.groups().len() > 1)
        .then_some(squares * squares / pairs)?;
    Some(Distribution::ChiSquared(df).upper_tail(df * total(&|sums| sums[0] * sums[0]) / squares))
}

impl Evidence<'_> {
    /// The largest variance that any view of the errors gives to a probe's summed scores.
    pub fn cautious_variance(&self, direction: usize) -> f64 {
        let (scanned, sums) = (self.scanned, self.scanned.sums.directions[direction]);
        let clustered = scanned.sums.clusters.iter().map(|groups| between(groups, direction));
        let correlation = scanned.ordered.as_ref().map(|of| of.scores[direction].correlation());
        // A fit to few rows takes up some of what carries over.
        let unbiased =
            |correlation: f64| (correlation * (1.0 + 12.0 / scanned.n)).min(correlation.max(0.9));
        let over_time =
            correlation.map_or(1.0, |correlation| widening(unbiased(correlation)).powi(2));
        clustered.fold(sums.squares.max(sums.corrected), f64::max) * over_time.max(1.0)
    }

    /// In a short series, errors that carry over look like a curve. This is the p-value for the
    /// chosen probes catching more than the last residual does.
    pub fn beyond_carryover(&self) -> Option<f64> {
        let ordered = self.scanned.ordered.as_ref().filter(|of| of.by_time.is_none())?;
        let left =
            |lag: &Lag, sigma: f64| sigma * sigma * lag.squares * (1.0 - lag.correlation().powi(2));
        let without = left(&ordered.residuals, self.scanned.sigma);
        let (with, count) =
            (left(&ordered.cleaned, self.probed.sigma), self.probed.chosen.len() as f64);
        let df = self.fit.df_residual as f64 - count - 1.0;
        let applies = self.fit.n < FEW && count > 0.0 && ordered.residuals.correlation() > 0.3;
        applies.then(|| {
            Distribution::F(count, df).upper_tail((without / with - 1.0).max(0.0) * df / count)
        })
    }

    pub fn independence(&self, form: &Assumption) -> Assumption {
        if let Some(found) = self.random_slopes() {
            return found;
        }
        let (shocks, mut found) = (self.shared_shocks(), self.as_clusters());
        if let Some(shocks) = shocks.clone().filter(|found| found.verdict == Verdict::Fail) {
            let also = found.iter().find(|of| of.verdict == Verdict::Fail);
            return shocks.adding(also.map_or("", |of| of.message.unspelled()));
        }
        found.extend(shocks);
        if !self.probed.design.absorbs() {
            found.extend(self.as_declared(form));
        }
        let gravity = |of: &Assumption| (of.gravity(), of.verdict == Verdict::Ok);
        let found = found.into_iter().max_by_key(gravity);
        let mut found =
            found.unwrap_or_else(|| Premise::Independence.untestable(self.undeclared()));
        if self.season_could_carry_over() {
            found.recheck("The missed season alone can cause this.");
        }
        found
    }

    /// For a panel that absorbs its units but not its times: what a time's rows share, if that is in doubt.
    fn shared_shocks(&self) -> Option<Assumption> {
        let design = &self.measured.design;
        let (totals, _) =
            self.scanned.ordered.as_ref().filter(|_| design.absorbs())?.by_time.as_ref()?;
        let time = &design.frame.numbers[design.time?];
        let total = |term: fn(&[f64]) -> f64| totals.groups().map(term).sum::<f64>();
        let times = totals.groups().len() as f64;
        // The intraclass correlation, from the design effect.
        let share = (total(|sums| sums[0] * sums[0]) / total(|sums| sums[1]) - 1.0)
            / (self.scanned.n / times - 1.0);
        let p_value = self.shared(2.0 * togetherness(totals)?);
        let found = Premise::Independence.graded(p_value, widening(share), share >= SHARED, |_| format!(
            "Rows of one `{}` share shocks that make up {}% of the errors' variance. Predictors that move over time can take credit for those.",
            time.name, two_digits(100.0 * share)
        ));
        let uses_time =
            |term: &Term| design.frame.numbers[term.numbers[0]].expr.inputs() == time.expr.inputs();
        let is_allowed_for =
            self.asked.has_serial_errors() || self.asked.options().cluster.contains(&time.name);
        found.verdict.is_doubt().then(|| match self.formula() {
            _ if is_allowed_for => found.handled("The chosen errors allow for that."),
            // Effects of the times would take the place of a trend.
            Ok(formula) if !design.predictor_terms().any(uses_time) => {
                found.remedied(formula.absorbing(&format!(" + {}", Formula::quote(&time.name))))
            }
            _ => self.with_errors(found, SE.is("driscoll-kraay")),
        })
    }

    /// A season adds at most its share of the variance to the correlation of neighbours.
    fn season_could_carry_over(&self) -> bool {
        let Some(Ordered { season: Some(season), residuals, .. }) = &self.scanned.ordered else {
            return false;
        };
        let share = 1.0 - season.size.hypot(1.0).powi(-2);
        self.has_season() && (residuals.correlation() - share) / (1.0 - share) < 0.3
    }

    /// A verdict for each cluster and for the time that the options name.
    fn as_declared(&self, form: &Assumption) -> Vec<Assumption> {
        let (design, scanned) = (&self.probed.design, self.scanned);
        let tests = (design.clusters.len() + usize::from(scanned.ordered.is_some())) as f64;
        let clusters = design.clusters.iter().zip(&scanned.sums.clusters);
        let within = clusters.filter_map(|(&factor, groups)| {
            self.within(&design.frame.factors[factor].name, groups, tests)
        });
        let over_time = design.time.zip(scanned.ordered.as_ref());
        let over_time = over_time.map(|(time, ordered)| {
            self.over_time(&design.frame.numbers[time].name, ordered, (form, tests))
        });
        within.chain(over_time).collect()
    }

    fn within(&self, name: &str, groups: &ByGroup, tests: f64) -> Option<Assumption> {
        let p_value = togetherness(groups)?;
        let (column, ratio) = self.worst_estimate(|index, direction| {
            (between(groups, index) / direction.variance).sqrt()
        });
        let found = Premise::Independence.graded(
            p_value * tests,
            ratio,
            ratio >= WIDER_ERRORS,
            |verdict| match verdict {
                Verdict::Ok => self.no_sign(&format!("that rows of one `{name}` move together")),
                Verdict::Minor => {
                    format!("Rows of one `{name}` move together, but too little to matter.")
                }
                _ => format!(
                    "Rows of one `{name}` move together, so {}.",
                    self.off_by_clusters(name, (column, ratio))
                ),
            },
        );
        Some(found.handled("The clustered errors allow for that."))
    }

    fn over_time(
        &self,
        name: &str,
        ordered: &Ordered,
        (form, tests): (&Assumption, f64),
    ) -> Assumption {
        let ratio =
            self.worst(|index, own| (ordered.variance(index, own.variance) / own.variance).sqrt());
        if let Some(by_time) = &ordered.by_time {
            return self.in_panel(name, ordered, by_time, (ratio, tests));
        }
        let (own, is_short) = (&ordered.residuals, self.fit.n < FEW);
        let exact = is_short.then(|| DurbinWatson::new(&self.scanned.points)).flatten();
        let test = |lag: &Lag| {
            // In a short series this test shares the false alarms with the others. Errors that
            // alternate are rarer, and leave the usual standard errors on the safe side.
            let share = if lag.correlation() < 0.0 { 4.0 } else { 1.5 };
            let tests = if is_short { share * tests } else { tests };
            tests
                * exact
                    .as_ref()
                    .map_or_else(|| lag_p_value(lag), |of| of.p_value(lag.durbin_watson()))
        };
        // A curve that is not proven may only have been fitted to what carries over.
        let both_wander =
            self.has_wandering_series(ordered) && self.wanders(&ordered.residuals, 0.6);
        let differenced = self.differenced().filter(|_| both_wander);
        // Series that wander bend by chance, and a curve then leaves some of what carries over.
        let is_chance = differenced.is_some()
            && ordered.cleaned.correlation() > 0.0
            && test(&ordered.cleaned) < 0.1;
        let is_curved = form.verdict == Verdict::Fail && !self.has_season() && !is_chance;
        let judged = if is_short && !is_curved { own } else { &ordered.cleaned };
        let correlation = two_digits(own.correlation());
        if is_curved
            && test(judged) >= 0.01
            && test(own) < 0.01
            && widening(own.correlation()) >= WIDER_ERRORS
        {
            let verdict = if is_short { Verdict::Inconclusive } else { Verdict::Recheck };
            let message = format!(
                "Errors carry over from one `{name}` to the next (correlation {correlation}), but the missed curve alone could cause that."
            );
            let (effect, p_value) = (Some(widening(own.correlation())), Some(test(own)));
            return Assumption {
                effect,
                p_value,
                ..Premise::Independence.verdict(verdict, message)
            };
        }
        // The mean's error is off by this much, whatever curve the scores were cleaned of.
        let for_mean = is_short.then(|| widening(judged.correlation().abs()));
        let ratio = ratio.max(for_mean.filter(|_| self.measured.has_constant()).unwrap_or(1.0));
        let found = Premise::Independence.graded(test(judged), ratio, ratio >= WIDER_ERRORS, |verdict| match verdict {
            Verdict::Ok => self.no_sign(&format!("that errors carry over from one `{name}` to the next")),
            Verdict::Minor => format!("Errors carry over from one `{name}` to the next (correlation {correlation}), but too little to matter."),
            _ => format!(
                "Errors carry over from one `{name}` to the next (correlation {correlation}), so ordinary standard errors are off by about {} times.",
                two_digits(ratio),
            ),
        });
        match differenced {
            _ if !found.verdict.is_doubt() => self.echo(name, ordered, tests).unwrap_or(found),
            _ if let Some(formula) = self.with_next_lag() => found.adding("Beside a lag of the response, that biases the coefficients, and no standard errors mend it: add a lag.").remedied(formula),
            Some(formula) => found.adding("Both sides wander over time, and such series look related even when they are not. No standard errors mend that: model the changes.").remedied(formula),
            None if self.has_wandering_series(ordered) => self.allowing_for_time(found.adding("Both sides wander, but they seem to keep together. For how one's changes follow the other's, take `diff()` of each."), ordered),
            None => self.allowing_for_time(found, ordered),
        }
    }

    /// A verdict on errors that repeat after a season's length, if they are in doubt.
    fn echo(&self, name: &str, ordered: &Ordered, tests: f64) -> Option<Assumption> {
        let Echo { steps, correlation, p_value } = *ordered.echo.as_ref()?;
        // The test of neighbours has had most of this assumption's share of false alarms.
        let (p_value, ratio) = (self.shared(3.0 * tests * p_value), widening(correlation));
        let found = Premise::Independence.graded(p_value, ratio, ratio >= WIDER_ERRORS, |_| format!(
            "Errors resemble those {steps} steps of `{name}` before (correlation {}), as when a season changes over time, so ordinary standard errors can be off by about {} times.",
            two_digits(correlation),
            two_digits(ratio),
        ));
        let lags = (3 * steps).max(bandwidth(self.fit.n) as usize);
        let is_allowed_for = self.asked.has_serial_errors()
            && self.asked.options().lags.unwrap_or(bandwidth(self.fit.n) as usize) >= lags;
        found.verdict.is_doubt().then(|| match is_allowed_for {
            true => found.handled("The chosen errors allow for that."),
            false => {
                self.with_errors(found, format!("{} {}", ordered.serial_errors(), LAGS.is(lags)))
            }
        })
    }

    fn wanders(&self, lag: &Lag, least: f64) -> bool {
        let correlation = 1.0 - lag.durbin_watson() / 2.0;
        correlation >= least && self.scanned.n * (1.0 - correlation) < WANDERS
    }

    /// Whether a term is one number that is no function of the time.
    fn is_series(&self, term: &Term) -> bool {
        let design = &self.measured.design;
        let inputs = |number: usize| design.frame.numbers[number].expr.inputs();
        term.factor.is_none()
            && matches!(term.numbers[..], [own] if design.time.map(inputs) != Some(inputs(own)))
    }

    fn has_wandering_series(&self, ordered: &Ordered) -> bool {
        let design = &self.measured.design;
        // The change of a step is a single row.
        let drifts =
            |term: &Term| self.is_series(term) && !self.measured.is_binary(term.columns.start);
        design.frame.series().is_none()
            && design.predictor_terms().any(drifts)
            && self.wanders(&ordered.fitted, 0.85)
    }

    /// If the response's own past is among the predictors: the formula with one more step of it.
    fn with_next_lag(&self) -> Option<String> {
        let (steps, formula) = (own_lags(&self.measured.design)?, self.formula().ok()?);
        let response = &self.measured.design.responses[0].name;
        Some(formula.extended(&format!(" + lag({response}, {})", steps + 1)))
    }

    /// The formula for the changes from one time to the next.
    fn differenced(&self) -> Option<String> {
        let (design, formula) = (&self.measured.design, self.formula().ok()?);

        let time = design.frame.numbers[design.time?].expr.inputs();

        // The change of a straight trend is the intercept.
        let is_trend = |term: &Term| {
            term.factor.is_none()
                && matches!(design.frame.numbers[term.numbers[0]].expr, Expr::Input(at) if time == [at])
        };
        let terms = design.predictor_terms().filter(|term| !is_trend(term)).map(|term| match self
            .is_series(term)
        {
            true if term.parts.len() > 1 => {
                format!("diff(I({}))", design.typed(term).replace(':', " * "))
            }
            true => format!("diff({})", design.typed(term)),
            false => design.typed(term),
        });
        let is_plain = formula.responses.len() == 1
            && design.frame.series().is_none()
            && design.offset.is_none()
            && !design.is_instrumented();
        let right = terms.reduce(|all, term| format!("{all} + {term}")).unwrap_or("1".to_owned());
        is_plain.then(|| formula.with_sides(|response| format!("diff({response})"), &right))
    }

    fn clusters_suffice(&self, ordered: &Ordered) -> bool {
        let needed = |index: usize, own: &Direction| ordered.variance(index, own.variance);
        let ratio = |groups| self.worst(|at, own| (needed(at, own) / between(groups, at)).sqrt());
        self.scanned.sums.clusters.iter().any(|groups| ratio(groups) < WIDER_ERRORS)
    }

    /// The order of a time's rows means nothing, so only their sums are judged.
    fn in_panel(
        &self,
        name: &str,
        ordered: &Ordered,
        (totals, lags): &(ByGroup, Vec<Lag>),
        (ratio, tests): (f64, f64),
    ) -> Assumption {
        let message = format!(
            "Rows of one `{name}` move together, so ordinary standard errors would be about {} times too small.",
            two_digits(ratio)
        );
        let p_value = togetherness(totals).unwrap_or(1.0) * tests;
        let found = Premise::Independence
            .graded(p_value, ratio, ratio >= WIDER_ERRORS, |_| message.clone());
        let persists = self.worst(|index, _| carried_over(lags, index)) >= WIDER_ERRORS;
        match found.verdict {
            Verdict::Fail if self.clusters_suffice(ordered) => found.handled("The clustered errors allow for that."),
            Verdict::Fail if self.asked.has_serial_errors() => found.handled("The Driscoll-Kraay errors allow for that."),
            Verdict::Fail if persists => self.with_errors(found.adding(&format!("That carries over from one `{name}` to the next.")), SE.is("driscoll-kraay")),
            Verdict::Fail => found.adding("If the same units recur, cluster by those too.").remedied(CLUSTER.is(words::shell(name))),
            _ if self.asked.has_serial_errors() => Premise::Independence.untestable("The Driscoll-Kraay errors allow for shocks that units share, and for what carries over a few times."),
            _ => Premise::Independence.untestable(format!("Most rows share their `{name}` with others, as in a panel: name the unit that repeats with {UNIT} or {CLUSTER}."),
            ),
        }
    }

    /// Settles whether the chosen errors are wide enough for what carries over, and if not, which are.
    fn allowing_for_time(&self, found: Assumption, ordered: &Ordered) -> Assumption {
        let (options, clusters) = (self.asked.options(), &self.scanned.sums.clusters);
        let correlation = |index: usize| ordered.scores[index].correlation().abs();
        let ratio = |at, lags| widening(correlation(at)) / bartlett_widening(correlation(at), lags);
        let is_enough = |lags: usize| self.worst(|index, _| ratio(index, lags)) < WIDER_ERRORS;
        let (usual, is_hac) = (bandwidth(self.fit.n) as usize, self.asked.has_serial_errors());
        if is_hac && is_enough(options.lags.unwrap_or(usual)) {
            return found.handled("The chosen errors allow for that.");
        } else if self.clusters_suffice(ordered) {
            return found.handled("The clustered errors allow for that.");
        }
        let doubling = std::iter::successors(Some(usual.max(1)), |lags| Some(2 * lags));
        let lags = doubling
            .take_while(|&lags| 4 * lags as u64 <= self.fit.n)
            .find(|&lags| is_enough(lags));
        let serial = ordered.serial_errors();
        let (remedy, more) = match lags {
            None => {
                let found = found.adding("No standard errors can allow for so much: model the changes from one time to the next.");
                return self.differenced().into_iter().fold(found, Assumption::remedied);
            }
            Some(lags) if is_hac => (LAGS.is(lags), "The chosen errors need more lags."),
            Some(lags) if lags == usual => (serial, ""),
            Some(lags) => (format!("{serial} {}", LAGS.is(lags)), ""),
        };
        let other =
            format!("These clusters do not allow for that: use this in place of {CLUSTER}.");
        let more = if clusters.is_empty() { more } else { &other };
        self.with_errors(found.adding(more), remedy)
    }

    fn undeclared(&self) -> String {
        let neighbours @ Neighbours { lag, .. } = self.scanned.sums.neighbours;
        let are_alike = lag_p_value(&lag) < 0.01
            && widening(lag.correlation()) >= WIDER_ERRORS
            && !neighbours.are_sorted_by_response();
        let design = &self.probed.design;
        match () {
            _ if design.absorbs() => "The effects absorb what a level's rows share, and there are too few levels to test what is left.".to_owned(),
            _ if design.time.is_some() => format!(
                "This needs the rows in order of time, which a cluster does not keep; use {CLUSTER} on a period."
            ),
            _ if !design.clusters.is_empty() => {
                "The clusters give no pairs of rows to compare.".to_owned()
            }
            _ if are_alike => format!(
                "Neighbouring rows have similar errors. If a column gives their time or group, name it with {TIME} or {CLUSTER}."
            ),
            _ => format!(
                "This needs to know which rows belong together: name a column with {TIME} or {CLUSTER}."
            ),
        }
    }
}
