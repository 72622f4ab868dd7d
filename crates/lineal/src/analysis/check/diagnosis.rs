//! All the verdicts on one fit: first on its outliers, then on the assumptions without them.

use std::sync::Arc;

use super::judge::{Evidence, FEW};
use super::outliers::{Searched, named};
use super::powers::{self, Power};
use super::probes::Probe;
use super::result::DOUBT;
use super::{
    Assumption, Check, Outliers, Premise, Verdict, classic, generalized, probes, scan, vif,
};
use crate::analysis::picture::{Drawn, PicturePass};
use crate::base::{NoteKind, Place, Result, note};

use crate::estimate::ModelKind;
use crate::fit::{Fit, Residuals, Variation};
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::RowId;

/// A pass for pictures to carry along, and where to leave its state.
pub(super) type Pictures<'a> = Option<(&'a PicturePass, &'a mut Option<Drawn>)>;

/// How much to do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Depth {
    /// The seven assumptions, on all the fit's rows.
    Assumptions,
    /// Outliers too.
    Outliers,
    /// With the figures that take a refit, as the verdicts will be shown.
    Figures,
}

/// A check without its advice, and what the search for a remedy starts from.
#[derive(Clone)]
pub(super) struct Diagnosis {
    pub check: Check,
    pub leads: Leads,
    /// The rows that the assumptions were judged without, and the verdicts that they had with them.
    pub set_aside: Option<(Vec<RowId>, Vec<Assumption>)>,
}

#[derive(Clone, Default)]
pub(super) struct Leads {
    /// The patterns that the model may miss, the clearest first.
    pub probes: Vec<Probe>,
    /// The powers of the response that could be modelled instead.
    pub powers: Vec<Power>,
    /// Whether those are worth a trial even if nothing is in doubt: the rows are too few for the
    /// other tests, and the response spans a wide range.
    pub suspects_power: bool,
    /// Whether another scale may explain the rows that stand out: one for the response, or the log
    /// of a predictor whose far end they are.
    pub scale_may_explain: bool,
    /// Whether so many responses lie at a cap or a floor that no formula can fit them.
    pub is_cut_off: bool,
    /// The rows with the largest Cook's distances.
    pub influential: Vec<RowId>,
    /// Values that seem to mean "missing".
    pub codes: Vec<f64>,
    /// The typical factor between two rows' spreads.
    spread: f64,
}

impl Diagnosis {
    /// `asked` is the fit whose options the verdicts speak to. `fit` has the same ones, or those of
    /// least squares.
    pub fn new(
        executor: &Executor<'_>,
        (fit, asked): (&Fit, &Fit),
        depth: Depth,
        pictures: Pictures<'_>,
    ) -> Result<Self> {
        let measured = fit.measured(executor)?;
        let residuals = Residuals::new(fit, &measured);
        match fit.kind() {
            ModelKind::Generalized(_) => {
                return generalized::judge(executor, (fit, asked), (&measured, residuals));
            }
            ModelKind::Linear | ModelKind::Mixed => {}
        }
        let (collinearity, vif) = vif::judge(fit, &measured, None)?;
        let check = Check::new(asked.summary().clone(), vif);
        let mut own = Self { check, leads: Leads::default(), set_aside: None };
        if residuals.sigma == 0.0 || residuals.df < 3.0 {
            own.without_noise(collinearity);
            return Ok(own);
        }
        // Shrinkage and discounting leave patterns in the residuals that are not the errors'.
        let is_altered =
            fit.is_shrunken() || fit.options().nonnegative.is_some() || fit.resistance.is_some();
        if is_altered && let Ok(plain) = fit.least_squares(&measured) {
            let line = fit.model.line.subtracted_from(measured.design.response_column());
            fit.check_residuals(executor, &measured, measured.moments.length_of(&line).value())?;
            let mut found = Self::new(executor, (&plain, asked), depth, None)?;
            found.check.assumptions[Premise::NoCollinearity as usize] = collinearity;
            return Ok(found);
        }
        let searched = own.scan(executor, (fit, asked), (&measured, residuals), depth, pictures)?;
        own.check.assumptions[Premise::NoCollinearity as usize] = collinearity;
        searched
            .map(|searched| own.judge_outliers(executor, (fit, asked), &searched, depth))
            .transpose()?;
        own.note_on_influence(asked);
        Ok(own)
    }

    fn without_noise(&mut self, collinearity: Assumption) {
        let why = "The fit leaves too little error to judge by.";
        self.check.assumptions = Premise::ALL.map(|name| name.untestable(why)).into();
        self.check.assumptions[Premise::NoCollinearity as usize] = collinearity;
        self.check.outliers = Outliers::new(Verdict::NotTestable, why);
    }

    /// Reads the residuals, and judges all but collinearity.
    fn scan(
        &mut self,
        executor: &Executor<'_>,
        (fit, asked): (&Fit, &Fit),
        (measured, residuals): (&Arc<Measured>, Residuals),
        depth: Depth,
        pictures: Pictures<'_>,
    ) -> Result<Option<Searched>> {
        let probed = probes::probe(executor, fit, measured, &residuals)?;
        let (pass, drawn) = pictures.unzip();
        let mut scanned = scan::scan(executor, (fit, measured), residuals, &probed, pass)?;
        fit.check_rows(executor, scanned.n as u64)?;
        let length = scanned.sigma * scanned.sums.classic.lag.squares.sqrt();
        fit.check_residuals(executor, measured, length)?;
        if let Some(drawn) = drawn {
            *drawn = scanned.sums.pictures.take();
        }
        let (refits, has_order) =
            ((depth == Depth::Figures).then_some(executor), !executor.is_remote());
        let (probed, scanned) = (&probed, &scanned);
        let evidence = Evidence { fit, asked, measured, probed, scanned, has_order, refits };
        let check = &mut self.check;
        check.classic = (!measured.design.has_groups()).then(|| classic::statistics(&evidence));
        let (form, (variance, spread)) = (evidence.functional_form(), evidence.constant_variance());
        check.assumptions = vec![
            form.clone(),
            evidence.zero_mean()?,
            evidence.exogeneity(),
            evidence.independence(&form),
            variance,
            Premise::NoCollinearity.untestable(""),
            evidence.normality(),
        ];
        evidence.reconcile(&mut check.assumptions, check.classic.as_ref());
        let is_cut_off = scanned.sums.piles.is_cut_off(scanned.n);
        if is_cut_off && form.verdict.is_doubt() {
            let why = "A response that is cut off at a limit bends like that, and added terms would only chase the limit: see the note on it.";
            check.assumptions[Premise::FunctionalForm as usize].add(why);
        }
        check.influential.clone_from(&scanned.influential);
        check.summary.notes.extend(scanned.sums.piles.notes(scanned.n));
        let powers = Power::open_to(measured, scanned.sums.piles.zeros(scanned.n));
        self.leads = Leads {
            probes: evidence.leads(),
            suspects_power: fit.n < FEW
                && !powers.is_empty()
                && powers::range(measured) >= powers::WIDE,
            powers,
            is_cut_off,
            scale_may_explain: false,
            influential: scanned.sums.influential.ids(),
            codes: scanned.sums.piles.codes(),
            spread,
        };
        Ok((depth >= Depth::Outliers).then(|| evidence.search()))
    }

    fn judge_outliers(
        &mut self,
        executor: &Executor<'_>,
        (fit, asked): (&Fit, &Fit),
        searched: &Searched,
        depth: Depth,
    ) -> Result<()> {
        let could_follow = [Premise::FunctionalForm, Premise::ConstantVariance, Premise::Normality];
        // A doubt about some rows does not outweigh a failure that would explain them.
        let is_outweighed = searched.verdict() == Verdict::Inconclusive
            && could_follow.iter().any(|&premise| self.of(premise).verdict == Verdict::Fail);
        let carries_over = fit.options().time.is_some()
            && matches!(self.of(Premise::Independence).verdict, Verdict::Fail | Verdict::Handled)
            && searched.is_within_spread(2.0);
        let without =
            if is_outweighed || carries_over { Vec::new() } else { searched.to_set_aside() };
        let variation = Variation { without, ..Variation::of(asked)?.by_least_squares() };
        let refit = (!variation.without.is_empty()).then(|| variation.fit(executor));
        let rank = |fit: &Fit| fit.coefficients.iter().filter(|of| of.estimate.is_some()).count();
        let refit = super::unless_stopped(refit.transpose())?.flatten();
        let refit =
            refit.filter(|refit| rank(refit) >= rank(fit) || searched.sole_row(executor).is_none());
        let mut outliers = searched.judge(executor, asked, (fit, refit.as_ref()));
        // The ends of a missed curve always pull at the line.
        if matches!(outliers.verdict, Verdict::Ok | Verdict::Minor) && outliers.rows.is_empty() {
            outliers.add(&searched.caution(executor, !self.misses_pattern()));
            self.leads.scale_may_explain = searched.has_remote_row() && !self.may_miss_pattern();
        }
        self.check.influential.splice(0..0, searched.sole_row(executor));
        self.check.influential.dedup_by_key(|row| (row.source.clone(), row.line, row.row));

        let rest = refit.map(|refit| Self::rest(executor, (&refit, asked), depth)).transpose()?;
        let variance =
            &rest.as_ref().unwrap_or(self).check.assumptions[Premise::ConstantVariance as usize];
        let with_them = self.of(Premise::ConstantVariance).verdict;
        let is_uneven = match variance.verdict {
            // The furthest rows are much of the evidence for an uneven spread.
            Verdict::Inconclusive => with_them == Verdict::Fail,
            Verdict::Fail | Verdict::Handled | Verdict::Minor => with_them != Verdict::Ok,
            _ => false,
        };
        if outliers.verdict.is_doubt()
            && is_uneven
            && !searched.is_one_overriding_row()
            && searched.is_within_spread(rest.as_ref().unwrap_or(self).leads.spread)
        {
            outliers.recheck("The uneven spread alone could put rows so far out.");
        } else if outliers.verdict.is_doubt() && carries_over {
            outliers.recheck("Errors that carry over could put a run of rows so far out.");
        } else if outliers.count >= (fit.n / 20).max(5)
            && [rest.as_ref(), Some(self)]
                .iter()
                .all(|of| of.is_some_and(|of| of.misses_pattern() && of.is_far_off()))
        {
            outliers.recheck("The missed curve alone could put so many rows so far out.");
        } else if let Some(rest) = rest {
            let mut verdicts = rest.check.assumptions;
            let collinearity = Premise::NoCollinearity as usize;
            verdicts[collinearity] = self.check.assumptions[collinearity].clone();
            let with_them = std::mem::replace(&mut self.check.assumptions, verdicts);
            let is_curved = with_them[Premise::FunctionalForm as usize].verdict == Verdict::Fail;
            let powers = std::mem::take(&mut self.leads.powers);
            self.leads = Leads {
                codes: std::mem::take(&mut self.leads.codes),
                scale_may_explain: !powers.is_empty() || is_curved && searched.have_leverage(fit),
                powers,
                ..rest.leads
            };
            self.set_aside = Some((variation.without, with_them));
            outliers.are_set_aside = true;
        } else if searched.is_too_many()
            && matches!(outliers.verdict, Verdict::Fail | Verdict::Handled)
        {
            for premise in could_follow {
                self.check.assumptions[premise as usize].recheck("The outliers may be the cause.");
            }
        }
        self.check.outliers = outliers;
        Ok(())
    }

    /// The assumptions on a refit, which has no outliers left to look for.
    fn rest(executor: &Executor<'_>, (refit, asked): (&Fit, &Fit), depth: Depth) -> Result<Self> {
        let measured = refit.measured(executor)?;
        let (residuals, check) =
            (Residuals::new(refit, &measured), Check::new(asked.summary().clone(), Vec::new()));
        let mut own = Self { check, leads: Leads::default(), set_aside: None };
        match residuals.sigma == 0.0 || residuals.df < 3.0 {
            true => own.without_noise(Premise::NoCollinearity.untestable("")),
            false => {
                let depth = if depth == Depth::Figures { depth } else { Depth::Assumptions };
                own.scan(executor, (refit, asked), (&measured, residuals), depth, None)?;
            }
        }
        Ok(own)
    }

    fn note_on_influence(&mut self, asked: &Fit) {
        let Check { summary, influential, outliers, .. } = &mut self.check;
        if !asked.has_leverage() {
            influential.clear();
            summary.notes.push(note!(NoLeverage, "No influential rows are listed, as this kind of fit leaves the rows' leverages unknown."));
        }
        let is_dominant = |row: &&super::InfluentialRow| row.cooks_distance > 1.0 && asked.n >= 20;
        if let Some(row) =
            influential.first().filter(is_dominant).filter(|_| outliers.rows.is_empty())
        {
            let place = Place { source: row.source.clone(), line: row.line, row: row.row };
            summary.notes.push(note!(DominantRow, "One row dominates the fit and may cause any failure here. Look at it first: {place}."));
        }
        if outliers.are_set_aside {
            let rows = named(&outliers.rows, outliers.count);
            summary.notes.push(note!(SetAside, "The seven assumptions are judged without {rows}."));
        }
    }

    /// Goes back to the verdicts on all the rows, as something else explains the outliers.
    pub fn restore_rows(&mut self, why: &str) {
        self.check.outliers.recheck(why);
        self.check.outliers.are_set_aside = false;
        self.check.summary.notes.retain(|note| note.kind != NoteKind::SetAside);
        if let Some((_, with_them)) = self.set_aside.take() {
            self.check.assumptions = with_them;
        }
    }

    pub fn of_generalized(check: Check, probes: Vec<Probe>, influential: Vec<RowId>) -> Self {
        Self { check, leads: Leads { probes, influential, ..Leads::default() }, set_aside: None }
    }

    /// Whether the form fails.
    pub fn misses_pattern(&self) -> bool {
        self.of(Premise::FunctionalForm).verdict == Verdict::Fail
    }

    /// Whether the form misses a pattern of half the noise, which is worth a tenth of the error.
    pub fn is_far_off(&self) -> bool {
        self.of(Premise::FunctionalForm).effect >= Some(0.5)
    }

    /// Whether the form fails, or is in doubt for a pattern that a probe can name.
    pub fn may_miss_pattern(&self) -> bool {
        let form = self.of(Premise::FunctionalForm);
        self.misses_pattern() || form.verdict.is_doubt() && form.p_value.is_some_and(|p| p < DOUBT)
    }

    /// A formula that gives one more slope to each group of a hierarchical model, if one needs it.
    pub fn with_random_slope(&self) -> Option<&str> {
        let is_hierarchical = self.check.summary.hierarchy.is_some();
        self.of(Premise::Independence).remedy.as_deref().filter(|_| is_hierarchical)
    }

    /// Whether a power of the response could mend something.
    pub fn calls_for_power(&self) -> bool {
        let [form, variance, normality] =
            [Premise::FunctionalForm, Premise::ConstantVariance, Premise::Normality]
                .map(|of| self.of(of).verdict);
        let could_help = form.is_doubt()
            || variance.is_doubt()
            || variance == Verdict::Handled
            || normality == Verdict::Fail;
        !self.leads.powers.is_empty() && could_help
    }

    pub fn of(&self, premise: Premise) -> &Assumption {
        &self.check.assumptions[premise as usize]
    }
}
