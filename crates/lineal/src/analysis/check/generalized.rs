//! What applies to a generalised model: its link, its curves, its dispersion, and separation.

use super::binned::{Bin, Binned};
use super::diagnosis::Diagnosis;
use super::forward::bonferroni;
use super::judge::{FEW, HAS_INTERCEPT, MENTIONED, WIDER_ERRORS, two_digits};
use super::ordered::{Ordered, lag_p_value, widening};
use super::outliers::named;
use super::result::EVIDENCE;
use super::score_tests::{Gap, Noise, Probed, Together, allows_for_dependence, probe};
use super::{
    Assumption, Check, InfluentialRow, Outliers, OutlyingRow, Premise, Verdict, binned, vif,
};
use crate::base::{CLUSTER, Distribution, FAMILY, LINK, NoteKind, Result, SE, TIME};
use crate::design::Design;
use crate::estimate::{Generalized, HARMFUL};
use crate::fit::{Fit, Residuals};
use crate::loss::{Family, Link};
use crate::moments::Measured;
use crate::pass::Executor;

/// A missed pattern of this many noise deviations matters. A yes or a no is mostly noise, so for
/// those half of it does.
const MISSED: f64 = 0.2;
/// A row with this Cook's distance is worth a mention.
const NOTABLE: f64 = 0.25;

pub(super) fn judge(
    executor: &Executor<'_>,
    (fit, asked): (&Fit, &Fit),
    (measured, residuals): (&Measured, Residuals),
) -> Result<Diagnosis> {
    let (mut check, mut information) = (Check::new(asked.summary().clone(), Vec::new()), None);
    let model = fit.generalized.as_deref().expect("a generalised fit has these figures");
    // Noise beyond the family's is not evidence about the shape.
    let dispersion = match (model.pearson_dispersion, &model.outcome) {
        (Some(pearson), _) if model.family.has_free_dispersion() => pearson,
        (Some(pearson), None) => pearson.max(1.0),
        _ => 1.0,
    };
    let has_noise = residuals.sigma > 0.0 && residuals.df >= 3.0;
    let (mut gaps, mut influential, mut ordered): (Vec<Gap>, _, _) = Default::default();
    let form = match residuals.predictor.clone().filter(|_| has_noise) {
        Some(predictor) => {
            let Probed { gaps: all, together, range, design_effect, moments } =
                probe(executor, (fit, measured), predictor, (model, dispersion))?;
            gaps = all;
            // Effects are not swept from those moments, and separation takes their weights to zero.
            information =
                (!measured.design.absorbs() && model.separation.is_none()).then_some(moments);
            Binned {
                bins: check.binned_residuals,
                influential: (check.influential, influential),
                ordered,
            } = binned::scan(executor, (fit, measured), residuals, range, (model, dispersion))?;
            check.outliers = outliers(fit, model, &check.influential, dispersion);
            let noise = Noise { dispersion, design_effect, df: fit.df_residual as f64 };
            functional_form(fit, model, (&gaps, together, &check.binned_residuals), noise)
        }
        None => Premise::FunctionalForm.untestable("The fit leaves too little error to judge by."),
    };
    let collinearity;
    (collinearity, check.vif) = vif::judge(fit, measured, information.as_ref())?;
    let exogeneity = "Data cannot show this, so read the coefficients as associations.";
    let normality = "A generalised model does not assume it.";
    let independence = independence(fit, ordered.as_ref(), &form);
    check.assumptions = vec![
        form,
        zero_mean(&measured.design),
        Premise::Exogeneity.untestable(exogeneity),
        independence,
        variance(fit, model, gaps.iter().find(|gap| gap.probe.is_some())),
        separation(fit, model, collinearity),
        Premise::Normality.verdict(Verdict::NotApplicable, normality),
    ];
    let leads = gaps.into_iter().filter_map(|gap| gap.probe).collect();
    Ok(Diagnosis::of_generalized(check, leads, influential))
}

/// Residuals of counts are skewed, so a row must also have a Cook's distance of 1.
fn outliers(
    fit: &Fit,
    model: &Generalized,
    influential: &[InfluentialRow],
    dispersion: f64,
) -> Outliers {
    let excess = if model.family.has_free_dispersion() { 1.0 } else { dispersion };
    let with_caution = |verdict, message| {
        let mut found = Outliers::new(verdict, message);
        let rows = described(influential, |row| row.cooks_distance >= NOTABLE * excess);
        if !rows.is_empty() && fit.has_leverage() {
            let which = named(&rows, rows.len() as u64);
            found.add(&format!("Still, the estimates owe much to {which}, by Cook's distance."));
        }
        found
    };
    if model.outcome.is_some() {
        return with_caution(Verdict::NotApplicable, "A yes or a no cannot lie far out.");
    } else if !fit.has_leverage() {
        return Outliers::new(
            Verdict::NotTestable,
            "This kind of fit leaves the rows' leverages unknown.",
        );
    }
    let cutoff = 1.5 * bonferroni(fit.n as f64, f64::INFINITY) * excess.sqrt();
    let rows = described(influential, |row| {
        row.cooks_distance >= excess && row.studentized_residual.is_some_and(|t| t.abs() > cutoff)
    });
    let count = rows.len() as u64;
    if rows.is_empty() {
        let clear = match excess >= HARMFUL {
            true => "Given the overdispersion, no single row both lies far out and moves the fit.",
            false => "No single row both lies clearly far out and moves the fit.",
        };
        return doubtful_row(fit, model, influential, excess)
            .unwrap_or_else(|| with_caution(Verdict::Ok, clear));
    }
    let message = format!(
        "The fit is pulled far out of its way by {}, which may also cause any other failure here.",
        named(&rows, count)
    );
    Outliers { rows, count, ..Outliers::new(Verdict::Fail, message) }
}

/// The most influential row, if it lies far out once its own part is taken from the dispersion.
fn doubtful_row(
    fit: &Fit,
    model: &Generalized,
    influential: &[InfluentialRow],
    excess: f64,
) -> Option<Outliers> {
    let (df, first) = (fit.df_residual as f64, influential.get(..1)?);
    let t = first[0].studentized_residual?;
    let rest = ((excess * df - t * t) / (df - 1.0)).max(1.0);
    let scale_df = if model.family.has_free_dispersion() { df - 1.0 } else { f64::INFINITY };
    let is_far = t.abs() > bonferroni(fit.n as f64, scale_df) * rest.sqrt();
    let rows = described(first, |row| is_far && row.cooks_distance >= 2.0 * NOTABLE * rest);
    let message = format!(
        "The fit may be pulled out of its way by {}, {} standard deviations off, which could also cause any other failure here.",
        named(rows.get(..1)?, 1),
        two_digits(t.abs())
    );
    Some(Outliers { rows, count: 1, ..Outliers::new(Verdict::Inconclusive, message) })
}

fn described(
    rows: &[InfluentialRow],
    is_kept: impl Fn(&InfluentialRow) -> bool,
) -> Vec<OutlyingRow> {
    let row = |own: InfluentialRow| {
        let InfluentialRow { source, line, row, leverage, studentized_residual, .. } = own;
        OutlyingRow { source, line, row, name: None, leverage, studentized_residual }
    };
    rows.iter().filter(|of| is_kept(of)).cloned().map(row).collect()
}

/// `gaps` has the strongest first.
fn functional_form(
    fit: &Fit,
    glm: &Generalized,
    (gaps, together, bins): (&[Gap], Option<Together>, &[Bin]),
    noise: Noise,
) -> Assumption {
    let Some(worst) = gaps.first() else {
        let why = "No predictor takes enough values to show a curve or a wrong link.";
        return Premise::FunctionalForm.untestable(why);
    };
    let tests = gaps.len() as f64 + 1.0;
    let p_value = noise.p_value(worst.statistic, glm.family);
    let limit = if glm.outcome.is_some() { MISSED / 2.0 } else { MISSED };
    // A pattern that the family's own variance would show is named, as it may be why that is too small.
    let is_masked = !glm.family.has_free_dispersion()
        && Distribution::ChiSquared(1.0)
            .upper_tail(worst.statistic * noise.dispersion / noise.design_effect)
            < MENTIONED
        && 2.0 * worst.statistic > noise.df * (1.0 - noise.dispersion.recip());
    let graded = |p_value: f64, size: f64, pattern: &str| {
        Premise::FunctionalForm.graded(p_value * tests, size, size >= limit, |verdict| {
            let (size_matters, size) = (size >= limit, two_digits(size));
match verdict {
                Verdict::Ok if p_value * tests < 0.2 || (p_value < MENTIONED || is_masked || fit.n >= 100) && size_matters => format!("No clear sign of a wrong link or a missed curve. The likeliest is {pattern}, {size} times the size of the noise, but {}.", if size_matters { "there are too few rows to tell it from chance" } else { "chance could explain it" }),
                Verdict::Ok if fit.n < 100 => "No sign of a wrong link or a missed curve, but there are too few rows to tell a moderate breach from chance.".to_owned(),
                Verdict::Ok => "No sign of a wrong link or a missed curve, and the binned residuals show no pattern.".to_owned(),
                Verdict::Minor => format!("The model misses {pattern}, but at {size} times the noise it is too small to matter."),
                _ => format!("The model misses {pattern}, {size} times the size of the noise."),
            }
        })
    };
    let found = match &worst.probe {
        Some(probe) => graded(p_value, worst.size, &probe.pattern),
        None => {
            let found =
                graded(p_value, worst.size, &format!("a bend that the {} link leaves", glm.link));
            match (glm.family, glm.link) {
                (Family::Gamma, Link::Inverse) => found.remedied(LINK.is("log")),
                _ => found,
            }
        }
    };
    let (p_value, size) = binned::misfit(bins, noise.design_effect);
    let by_bins = graded(p_value, size, "a pattern that the binned residuals show");
    let found = if by_bins.gravity().0 > found.gravity().0 { by_bins } else { found };
    let jointly = together
        .filter(|of| of.df > 0.0)
        .zip(gaps.iter().find_map(|gap| gap.probe.as_ref()))
        .map(|(Together { statistic, df, rows }, probe)| {
            let p_value = Distribution::ChiSquared(df).upper_tail(statistic / noise.design_effect);
            // It is one test beside the others together.
            graded(
                2.0 * p_value / tests,
                ((statistic - df).max(0.0) / rows).sqrt(),
                &format!("{} and more", probe.pattern),
            )
        });
    jointly
        .filter(|of| found.verdict == Verdict::Ok && of.p_value < Some(EVIDENCE))
        .unwrap_or(found)
}

fn zero_mean(design: &Design) -> Assumption {
    let shows = "A missing intercept would show in the binned residuals.";
    let (verdict, message) = match design.intercept || design.absorbs() {
        true => (Verdict::ByConstruction, HAS_INTERCEPT),
        false => (Verdict::NotApplicable, shows),
    };
    Premise::ZeroMean.verdict(verdict, message)
}

/// Only a single series is tested.
fn independence(fit: &Fit, ordered: Option<&Ordered>, form: &Assumption) -> Assumption {
    if let Some(ordered @ Ordered { by_time: None, residuals, .. }) = ordered
        && let Some(time) = &fit.options().time
        && residuals.squared_products > 0.0
    {
        let (ratio, correlation) =
            (widening(residuals.correlation()), two_digits(residuals.correlation()));
        // Counts are skewed, which leaves a robust test of few of them no power.
        let classic = 2.0
            * Distribution::ChiSquared(1.0)
                .upper_tail(fit.n as f64 * residuals.correlation().max(0.0).powi(2));
        let p_value = if fit.n < FEW { classic } else { lag_p_value(residuals) };
        let found = Premise::Independence.graded(p_value, ratio, ratio >= WIDER_ERRORS, |verdict| match verdict {
            Verdict::Ok => format!("No sign that errors carry over from one `{time}` to the next."),
            Verdict::Minor => format!("Errors carry over from one `{time}` to the next (correlation {correlation}), but that does the standard errors little harm."),
            _ => format!("Errors carry over from one `{time}` to the next (correlation {correlation}), so standard errors that ignore it can be about {} times too small.", two_digits(ratio)),
        });
        let mut found = match allows_for_dependence(fit) {
            true => found.handled("The chosen errors allow for that."),
            false => found.remedied(ordered.serial_errors()),
        };
        if form.verdict == Verdict::Fail && found.verdict.is_doubt() {
            found.add("The missed pattern may be part of that.");
        }
        return found;
    }
    let advice = match allows_for_dependence(fit) {
        true => "The chosen standard errors allow for it.".to_owned(),
        false => format!("If rows come in groups or in time, use {CLUSTER} or {}.", SE.is("hac")),
    };
    Premise::Independence.untestable(format!(
        "For a generalised model this is tested only in one series, with {TIME}. {advice}"
    ))
}

fn variance(fit: &Fit, model: &Generalized, strongest: Option<&Gap>) -> Assumption {
    if let Some(note) = fit.notes.iter().find(|note| note.kind == NoteKind::AmbiguousWeights) {
        return Premise::ConstantVariance.untestable(note.message.clone());
    }
    let Some((ratio, p_value)) = model.overdispersion() else {
        let why = match model.outcome {
            Some(_) => "The variance of a yes or a no follows from its probability.",
            None => "The spread is taken to grow with the mean, and its size is estimated.",
        };
        return Premise::ConstantVariance.verdict(Verdict::NotApplicable, why);
    };
    let (family, times) = (FAMILY.is(model.family), two_digits(ratio));
    let found = Premise::ConstantVariance.graded(p_value, ratio, ratio >= HARMFUL, |verdict| match verdict {
        Verdict::Ok => format!("No sign of overdispersion: the variance is {times} times what {family} allows."),
        Verdict::Minor => format!("Overdispersion: the variance is {times} times what {family} allows, which is too little to matter."),
        _ if ratio.is_infinite() => format!("Overdispersion: some responses are all but impossible under {family}, so classical standard errors are far too small."),
        _ => format!(
            "Overdispersion: the variance is {times} times what {family} allows, so classical standard errors are {} times too small.",
            two_digits(ratio.sqrt()),
        ),
    });
    // Pearson's statistic is the degrees of freedom, in the units of a gap's.
    let excess = fit.df_residual as f64 * (1.0 - ratio.recip());
    let found = match strongest.filter(|gap| 2.0 * gap.statistic > excess) {
        Some(Gap { probe: Some(probe), .. }) => found
            .adding(&format!("Most of that could be {}, which the model lacks.", probe.pattern)),
        _ => found,
    };
    let model_it =
        format!("Robust errors allow for that; to model it, use {}.", FAMILY.is("negbin"));
    match model.for_overdispersion(&fit.design, fit.n) {
        _ if fit.has_robust_errors() => found.handled("The chosen errors allow for that."),
        remedy if model.family == Family::Poisson && remedy == SE.is("hc1") => {
            found.adding(&model_it).remedied(remedy)
        }
        remedy => found.remedied(remedy),
    }
}

fn separation(fit: &Fit, model: &Generalized, mut collinearity: Assumption) -> Assumption {
    match fit
        .notes
        .iter()
        .find(|note| matches!(note.kind, NoteKind::Separation | NoteKind::FlatLikelihood))
    {
        // Effects that run off alone leave every coefficient finite.
        Some(_) if model.separation.is_none() => {
            collinearity.add(
                "The absorbed effects predict some rows perfectly, which harms no coefficient.",
            );
            collinearity
        }
        Some(note) => Premise::NoCollinearity.verdict(Verdict::Fail, note.message.clone()),
        None if model.family == Family::Gamma => collinearity,
        None => {
            collinearity.add("There is no separation.");
            collinearity
        }
    }
}
