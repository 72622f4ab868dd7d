//! Verdicts on the form, the mean, exogeneity and normality, and how verdicts bear on each other.

use super::probes::{Probe, Probed};
use super::result::{DOUBT, EVIDENCE};
use super::scan::{Direction, POINTS, Scanned, shape};
use super::{Assumption, Classic, Premise, Statistic, Verdict, replicates};
use crate::base::{Distribution, ROWS, Result, words};
use crate::design::{Expr, Role};
use crate::fit::Fit;
use crate::formula::Formula;
use crate::moments::Measured;
use crate::pass::Executor;

/// A missed pattern of this many noise deviations adds 2% to the RMSE.
const MISSED: f64 = 0.2;
/// Standard errors off by this factor make a 95% interval cover 90%.
pub(super) const WIDER_ERRORS: f64 = 1.2;
/// Least squares and instruments that differ by this share disagree.
const BIASED: f64 = 0.1;
/// A gap of this much between the share of errors below a point and the normal's.
const NOT_NORMAL: f64 = 0.03;

/// With fewer rows, an effect is too uncertain to outweigh a classic test of such a p-value.
pub(super) const FEW: u64 = 300;
pub(super) const CLASSIC: f64 = 0.001;
/// A pattern with this p-value of its own is named, though the number of tests explains it.
pub(super) const MENTIONED: f64 = 0.025;

pub(super) const HAS_INTERCEPT: &str =
    "The intercept absorbs any constant error, so this cannot be checked.";

/// The kinds of classic test, which count on different terms.
#[derive(Clone, Copy)]
enum Test {
    LackOfFit,
    Other,
}

pub(super) struct Evidence<'a> {
    /// The fit whose residuals were read, and the one whose options the verdicts speak to.
    pub fit: &'a Fit,
    pub asked: &'a Fit,
    pub measured: &'a Measured,
    pub probed: &'a Probed,
    pub scanned: &'a Scanned,
    /// Whether the rows have an order at all.
    pub has_order: bool,
    /// The rows, if figures are worth a refit.
    pub refits: Option<&'a Executor<'a>>,
}

pub(super) fn two_digits(value: f64) -> String {
    if value > 1e6 {
        return "over a million".to_owned();
    }
    words::number(value, if (1.0..1.1).contains(&value) { 3 } else { 2 })
}

impl Evidence<'_> {
    /// A p-value that allows for the other assumptions' tests too, where the rows are so few that
    /// chance takes every effect past its threshold and their false alarms would add up.
    pub fn shared(&self, p_value: f64) -> f64 {
        if self.fit.n < FEW { 2.0 * p_value } else { p_value }
    }

    pub fn no_sign(&self, of: &str) -> String {
        let caution = ", but there are too few rows to tell a moderate breach from chance";
        let caution = if self.fit.n < 100 { caution } else { "" };
        format!("No sign {of}{caution}.")
    }

    /// Gives a failure the remedy of other standard errors, if the fit is of a kind that has any.
    pub fn with_errors(&self, found: Assumption, options: String) -> Assumption {
        if self.asked.standard_errors.is_some() { found.remedied(options) } else { found }
    }

    /// The largest of some ratio over the estimates that rest on ten rows or more.
    pub fn worst(&self, ratio: impl Fn(usize, &Direction) -> f64) -> f64 {
        self.worst_estimate(ratio).1
    }

    /// The same with that estimate's column, or `None` for the fitted mean.
    pub fn worst_estimate(&self, ratio: impl Fn(usize, &Direction) -> f64) -> (Option<usize>, f64) {
        let Scanned { sums, probes, watched, .. } = self.scanned;
        let estimates = sums.directions.iter().enumerate().skip(*probes);
        let solid = estimates
            .filter(|(_, direction)| direction.squares.powi(2) >= 10.0 * direction.fourths);
        let ratios =
            solid.map(|(index, direction)| (watched[index - probes], ratio(index, direction)));
        ratios.fold((None, 1.0), |worst, next| if next.1 > worst.1 { next } else { worst })
    }

    /// The p-value for the residuals having nothing in a direction.
    fn p_value(&self, direction: usize) -> f64 {
        let score =
            self.scanned.sums.directions[direction].score * self.scanned.sigma / self.probed.sigma;
        let clusters =
            self.scanned.sums.clusters.iter().map(|groups| groups.groups().len() as f64 - 1.0);
        let df = clusters.fold(self.fit.df_residual as f64 - 1.0, f64::min).max(1.0);
        Distribution::T(df).two_sided(score / self.cautious_variance(direction).sqrt())
    }

    /// The best probes in order of the classical t test, which takes errors to be independent and even.
    fn likeliest(&self) -> Vec<(&Probe, f64)> {
        let df = self.fit.df_residual as f64 - 1.0;
        let tested =
            self.probed.best.iter().zip(&self.scanned.sums.directions).map(|(of, sums)| {
                let gain = sums.score * sums.score / sums.squares;
                (
                    &of.0,
                    Distribution::F(1.0, df).upper_tail(df * gain / (df + 1.0 - gain).max(1e-12)),
                )
            });
        let mut tested = Vec::from_iter(tested);
        tested.sort_by(|a, b| a.1.total_cmp(&b.1));
        tested
    }

    pub fn formula(&self) -> Result<Formula> {
        self.fit.formula.parse()
    }

    /// The season in the residuals, as a verdict and a probe, if it is in doubt.
    fn season(&self) -> Option<(Assumption, Probe)> {
        let (design, season) =
            (&self.probed.design, self.scanned.ordered.as_ref()?.season.as_ref()?);
        let time = &design.frame.numbers[design.time?].name;
        let ((pattern, term), size) = (season.described(time, &Formula::quote(time)), season.size);
        // The curves have had most of this assumption's share of false alarms.
        let found = Premise::FunctionalForm.graded(
            self.shared(3.0 * season.p_value),
            size,
            size >= MISSED,
            |_| {
                format!(
                    "The model misses {pattern}, {} times the size of the noise.",
                    two_digits(size)
                )
            },
        );
        let probe = Probe::new(pattern, term, Expr::Constant(0.0));
        found.verdict.is_doubt().then_some((found, probe))
    }

    /// Whether the form fails for a season, which the residuals still hold.
    pub fn has_season(&self) -> bool {
        self.season().is_some_and(|(found, _)| found.verdict == Verdict::Fail)
    }

    /// The patterns that a remedy should try, the clearest first.
    pub fn leads(&self) -> Vec<Probe> {
        let (season, best) =
            (self.season().map(|of| of.1), self.probed.best.iter().map(|of| &of.0));
        season.into_iter().chain(self.probed.chosen.iter().chain(best).cloned()).collect()
    }

    pub fn functional_form(&self) -> Assumption {
        let found = self.season().map(|of| of.0).into_iter().chain([self.curves()]);
        let mut found = found.max_by_key(Assumption::gravity).unwrap_or_else(|| self.curves());
        if self.fit.quantile.is_some() && found.effect.is_some() {
            found.add("That is judged for the mean, and not for this quantile.");
        }
        found
    }

    fn curves(&self) -> Assumption {
        let Probed { best, chosen, missed, tried, .. } = self.probed;
        let tested =
            best.iter().enumerate().map(|(index, (probe, _))| (probe, self.p_value(index)));
        let Some((strongest, p_value)) = tested.min_by(|a, b| a.1.total_cmp(&b.1)) else {
            let why = match self.measured.design.is_instrumented() {
                true => {
                    "With instruments, a missed curve cannot be told from the correlation that they correct."
                }
                false if self.measured.design.predictor_terms().next().is_none() => {
                    "There is no predictor to have a curve."
                }
                false => {
                    "No curve is left to probe: each predictor takes few values, or comes as a power already."
                }
            };
            return Premise::FunctionalForm.untestable(why);
        };
        // With few rows, the largest gain may rest on one or two of them.
        let is_chosen = self.fit.n < FEW && chosen.iter().any(|of| of.pattern == strongest.pattern);
        let pattern = &chosen.first().filter(|_| !is_chosen).unwrap_or(strongest).pattern;
        let size = two_digits(*missed);
        let others =
            if chosen.iter().any(|other| other.pattern != *pattern) { " and more" } else { "" };
        let p_value = p_value.max(self.beyond_carryover().unwrap_or(0.0));
        let hinted = self.likeliest().into_iter().filter(|of| of.1 < MENTIONED && self.fit.n < FEW);
        let mut hints = (*missed >= MISSED)
            .then_some(pattern)
            .into_iter()
            .chain(hinted.map(|of| &of.0.pattern));
        let likeliest = hints.next().map(|first| match hints.find(|other| *other != first) {
            Some(second) => format!("{first}, or {second}"),
            None => first.clone(),
        });
        Premise::FunctionalForm.graded(self.shared(p_value * *tried as f64), *missed, *missed >= MISSED, |verdict| match verdict {
            Verdict::Ok if let Some(pattern) = &likeliest => format!("No clear sign of a missed curve or interaction. The likeliest is {pattern}, but there are too few rows to tell it from chance."),
            Verdict::Ok => self.no_sign("of a missed curve or interaction"),
            Verdict::Minor => format!("The model misses {pattern}{others}, but at {size} times the noise it is too small to matter."),
            _ => format!("The model misses {pattern}{others}, {size} times the size of the noise."),
        })
    }

    pub fn zero_mean(&self) -> Result<Assumption> {
        let design = &self.measured.design;
        let Some((_, missed)) = self.probed.constant else {
            let unknown = "Add an intercept to see whether the model needs one.";
            return Ok(match design.is_instrumented() && self.fit.r_squared_centered.is_some() {
                true => Premise::ZeroMean.untestable(unknown),
                false => Premise::ZeroMean.verdict(Verdict::ByConstruction, HAS_INTERCEPT),
            });
        };
        let size = two_digits(missed);
        let found = Premise::ZeroMean.graded(self.p_value(self.scanned.probes - 1), missed, missed >= MISSED, |verdict| match verdict {
            Verdict::Ok => self.no_sign("that the model needs an intercept"),
            Verdict::Minor => format!("Forcing the line through zero biases it, but at {size} times the noise too little to matter."),
            _ => format!("Forcing the line through zero biases it, by {size} times the size of the noise."),
        });
        Ok(found.remedied(self.formula()?.with_intercept()))
    }

    pub fn exogeneity(&self) -> Assumption {
        let untestable = |why| Premise::Exogeneity.untestable(why);
        let Some(instruments) = &self.fit.instruments else {
            return untestable(
                "Data alone cannot show this, so read the coefficients as associations, not causes. Instruments can test it.",
            );
        };
        let Some(test) = instruments.wu_hausman.filter(|_| !instruments.are_weak()) else {
            return untestable("The instruments are too weak to show this.");
        };
        if let Some(test) = instruments.overidentification.filter(|test| test.p_value < 0.01) {
            let message = "The instruments disagree about the coefficients, so at least one is not valid, or the effect differs between the rows that they move.";
            return Assumption {
                p_value: Some(test.p_value),
                ..Premise::Exogeneity.verdict(Verdict::Fail, message)
            };
        }
        let design = &self.measured.design;
        let plain = self.measured.basis().regress(design.response_column()).estimates;
        let gap = |column: usize| {
            let name = &design.columns[column].name;
            let (plain, instrumented) =
                (plain[column], self.fit.estimate(name).unwrap_or(f64::NAN));
            (name, (plain - instrumented).abs() / plain.abs().max(instrumented.abs()))
        };
        let gaps = design.columns_with(Role::Endogenous).into_iter().map(gap);
        let Some((name, gap)) = gaps.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return untestable("No column is instrumented.");
        };
        let percent = two_digits(100.0 * gap);
        let found = Premise::Exogeneity.graded(test.p_value, gap, gap >= BIASED, |verdict| match verdict {
            Verdict::Ok => self.no_sign("that the instruments were needed, if they are valid"),
            Verdict::Minor => format!("If the instruments are valid, least squares is off by {percent}% for `{name}`: too little to matter."),
            _ => format!("If the instruments are valid, least squares is off by {percent}% for `{name}`. Report this fit, which uses them."),
        });
        found.remedied(&*self.fit.formula)
    }

    pub fn normality(&self) -> Assumption {
        let sums = &self.scanned.sums;
        let (n, (skewness, kurtosis)) = (sums.powers[0], shape(sums.powers));
        if self.asked.resistance.is_some() || self.fit.quantile.is_some() {
            return Premise::Normality
                .verdict(Verdict::NotApplicable, "This kind of fit does not assume it.");
        } else if n < 20.0 {
            return Premise::Normality
                .untestable("It takes 20 rows or more to judge the errors' shape.");
        }
        let gaps = sums.below.iter().zip(POINTS).map(|(below, (_, share))| below / n - share);
        let gap = gaps.map(f64::abs).fold(0.0, f64::max);
        let what = match () {
            _ if skewness.abs() > 0.5 && skewness * skewness > (kurtosis - 3.0) / 4.0 => "skewed",
            // Of the two, skewness lies more standard errors from the normal's.
            _ if 2.0 * skewness.abs() > (kurtosis - 3.0).abs() => "skewed",
            _ if kurtosis > 3.0 => "heavy-tailed",
            _ => "flatter than normal",
        };
        let p_value = Distribution::ChiSquared(2.0)
            .upper_tail(dagostino(n, skewness, kurtosis) * self.free_share());
        // In small samples K² has a longer tail than the chi-square.
        let p_value = self.shared(if self.fit.n < FEW { 2.0 * p_value } else { p_value });
        let points = two_digits(100.0 * gap);
        let comfort = "; with this many rows, tests of the coefficients are little affected";
        let comfort = if n >= 200.0 { comfort } else { "" };
        Premise::Normality.graded(p_value, gap, gap >= NOT_NORMAL, |verdict| match verdict {
            Verdict::Ok => self.no_sign("of skew or heavy tails"),
            Verdict::Minor => format!("Errors are somewhat {what}, but their percentiles are within {points} points of the normal's."),
            _ => format!("Errors are {what}, with percentiles up to {points} points from the normal's, so prediction intervals are off{comfort}."),
        })
    }

    /// How the verdicts bear on each other, and what the classic tests add in a small sample.
    pub fn reconcile(&self, assumptions: &mut [Assumption], classic: Option<&Classic>) {
        if self.fit.n < FEW {
            self.heed_probe(assumptions);
        }
        if let Some(classic) = classic.filter(|_| self.fit.n < FEW) {
            self.heed(classic, assumptions);
        }
        if self.asked.is_shrunken() {
            for premise in [Premise::Independence, Premise::ConstantVariance, Premise::Normality] {
                let found = &mut assumptions[premise as usize];
                if found.verdict.is_doubt()
                    && !(premise == Premise::Independence && found.remedy.is_some())
                {
                    let message = format!(
                        "Least squares would have to allow for {}, but a shrunken fit has no standard errors or intervals for that to spoil.",
                        premise.noun()
                    );
                    (found.verdict, found.message, found.remedy) =
                        (Verdict::Minor, message.into(), None);
                }
            }
        }
        let variance = assumptions[Premise::ConstantVariance as usize].verdict;
        let normality = &mut assumptions[Premise::Normality as usize];
        if matches!(variance, Verdict::Fail | Verdict::Handled) {
            normality.recheck("Uneven spread alone can cause this.");
        } else if self.has_season() {
            normality.recheck("The missed season alone can cause this.");
        } else if shape(self.scanned.sums.powers).1 < 2.5 && normality.verdict == Verdict::Fail {
            normality.add("Groups that the model leaves out can cause this.");
        } else if normality.verdict == Verdict::Fail {
            // The command that lists every residual, so that the largest can be looked into.
            normality.remedy = Some(ROWS.is("residuals.csv").into());
            normality.add("Look into the rows with the largest residuals.");
        }
    }

    /// A robust test has little power with few rows, so the exact one counts where its premises stand.
    fn heed_probe(&self, assumptions: &mut [Assumption]) {
        let stands = |premise: Premise| {
            let verdict = assumptions[premise as usize].verdict;
            !matches!(verdict, Verdict::Fail | Verdict::Handled | Verdict::Recheck)
        };
        let Probed { tried, missed, .. } = *self.probed;
        if let Some(&(probe, own)) = self.likeliest().first()
            && let p_value = own * tried as f64
            && p_value < EVIDENCE
            && missed >= MISSED
            && stands(Premise::Independence)
            && stands(Premise::ConstantVariance)
            && let found = &mut assumptions[Premise::FunctionalForm as usize]
            && found.verdict == Verdict::Ok
        {
            (found.verdict, found.p_value) = (Verdict::Inconclusive, Some(p_value));
            found.message = format!(
                "A t test suggests that the model misses {}, {} times the size of the noise (p = {}), but there are too few rows for a test that allows for uneven spread to confirm it.",
                probe.pattern, two_digits(missed), words::number(p_value, 1)
            ).into();
        }
    }

    fn heed(&self, classic: &Classic, assumptions: &mut [Assumption]) {
        let slopes = Distribution::ChiSquared(self.scanned.whitener.rows.len() as f64 - 1.0);
        let p_value =
            classic.breusch_pagan.statistic.map(|of| slopes.upper_tail(of * self.free_share()));
        let breusch_pagan = Statistic { p_value, ..classic.breusch_pagan };
        let tests = [
            (Premise::FunctionalForm, "RESET", classic.reset, "a missed curve or interaction"),
            (Premise::ConstantVariance, "The Breusch-Pagan test", breusch_pagan, "uneven spread"),
            (
                Premise::Normality,
                "The Jarque-Bera test",
                classic.jarque_bera,
                "skew or heavy tails",
            ),
        ];
        let lack_of_fit = (
            Premise::FunctionalForm,
            "The lack-of-fit test",
            classic.lack_of_fit,
            "a missed pattern",
        );
        let mut tests = Vec::from(tests.map(|test| (Test::Other, test)));
        tests.insert(1, (Test::LackOfFit, lack_of_fit));
        for (test_of, (premise, name, test, what)) in tests {
            // The classic tests see any missed curve too, and would blame it on the errors.
            let is_in_doubt = |premise: Premise| assumptions[premise as usize].verdict.is_doubt();
            let is_curved = is_in_doubt(Premise::FunctionalForm);
            let is_plain =
                !is_in_doubt(Premise::Independence) && !is_in_doubt(Premise::ConstantVariance);
            let level = match test_of {
                _ if is_curved => 0.0,
                Test::Other => CLASSIC,
                // It needs no guess at the pattern, and is exact where its premises stand.
                Test::LackOfFit if is_plain && replicates::are_planned(&self.scanned.points) => {
                    EVIDENCE
                }
                Test::LackOfFit => 0.0,
            };
            let found = &mut assumptions[premise as usize];
            let Some(p_value) = test.p_value.filter(|&p| p < DOUBT && found.verdict == Verdict::Ok)
            else {
                continue;
            };
            if p_value >= level {
                let but =
                    if is_curved { ", but a missed pattern alone can cause that" } else { "" };
                let hint =
                    format!("{name} hints at {what} (p = {}){but}.", words::number(p_value, 1));
                found.message =
                    found.message.unspelled().replacen("No sign", "No clear sign", 1).into();
                found.add(&hint);
            } else {
                let why = match self.scanned.ordered.is_some()
                    || !self.scanned.sums.clusters.is_empty()
                {
                    true => "errors that move together or vary in spread",
                    false => "a few large errors",
                };
                let but = match test_of {
                    Test::LackOfFit => {
                        "no simple curve or interaction clearly catches it".to_owned()
                    }
                    Test::Other => format!(
                        "a test that allows for {why} does not confirm it, and there are too few rows to settle that"
                    ),
                };
                found.verdict = Verdict::Inconclusive;
                found.message = format!(
                    "{name} suggests {what} (p = {}), but {but}.",
                    words::number(p_value, 1)
                )
                .into();
            }
        }
    }
}

/// D'Agostino's K²: skewness and kurtosis, each transformed to a standard normal, squared.
fn dagostino(n: f64, skewness: f64, kurtosis: f64) -> f64 {
    let scaled = skewness * ((n + 1.0) * (n + 3.0) / (6.0 * (n - 2.0))).sqrt();
    let its_kurtosis = 3.0 * (n * n + 27.0 * n - 70.0) * (n + 1.0) * (n + 3.0)
        / ((n - 2.0) * (n + 5.0) * (n + 7.0) * (n + 9.0));
    let w_squared = (2.0 * (its_kurtosis - 1.0)).sqrt() - 1.0;
    let for_skewness =
        (scaled * ((w_squared - 1.0) / 2.0).sqrt()).asinh() / (w_squared.ln() / 2.0).sqrt();

    let variance = 24.0 * n * (n - 2.0) * (n - 3.0) / ((n + 1.0).powi(2) * (n + 3.0) * (n + 5.0));
    let scaled = (kurtosis - 3.0 * (n - 1.0) / (n + 1.0)) / variance.sqrt();
    let its_skewness = 6.0 * (n * n - 5.0 * n + 2.0) / ((n + 7.0) * (n + 9.0))
        * (6.0 * (n + 3.0) * (n + 5.0) / (n * (n - 2.0) * (n - 3.0))).sqrt();
    let a =
        6.0 + 8.0 / its_skewness * (2.0 / its_skewness + (1.0 + 4.0 / its_skewness.powi(2)).sqrt());
    let root = ((1.0 - 2.0 / a) / (1.0 + scaled * (2.0 / (a - 4.0)).sqrt())).cbrt();
    let for_kurtosis = (1.0 - 2.0 / (9.0 * a) - root) / (2.0 / (9.0 * a)).sqrt();
    for_skewness.powi(2) + for_kurtosis.powi(2)
}
