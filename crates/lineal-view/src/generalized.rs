//! What the summary of a generalised linear model adds.

use lineal::check::Bin;
use lineal::results::Ratio;
use lineal::{Check, Family, Fit, Link};

use crate::document::{Block, Cell, Table, fact, percent};

/// The left side of the fitted equation, such as `logit P(sold = yes)`.
pub(crate) fn left_side(fit: &Fit) -> String {
    let (response, Some(model)) = (&fit.response, &fit.generalized) else {
        return match fit.quantile.as_ref().map(|of| of.share) {
            Some(0.5) => format!("median({})", fit.response),
            Some(share) => format!("quantile({}, {share})", fit.response),
            None => fit.response.clone(),
        };
    };
    let mean = match &model.outcome {
        Some(outcome) if outcome == "true" => format!("P({response})"),
        Some(outcome) => format!("P({response} = {outcome})"),
        None => format!("mean({response})"),
    };
    match model.link {
        Link::Inverse => format!("1 / {mean}"),
        link => format!("{link} {mean}"),
    }
}

/// The deviances and the dispersion.
pub(crate) fn facts(fit: &Fit) -> Vec<String> {
    let Some(model) = &fit.generalized else { return Vec::new() };
    let facts = [
        ("deviance", fit.deviance, 7),
        ("null deviance", model.null_deviance, 7),
        ("share of deviance explained", model.deviance_explained, 4),
        ("dispersion", model.dispersion.filter(|_| model.family.has_free_dispersion()), 4),
        ("theta", model.theta, 5),
        ("its std. error", model.theta_std_error, 3),
    ];
    facts.into_iter().filter_map(fact).collect()
}

/// The family and link, and which outcome is modelled.
pub(crate) fn sentence(fit: &Fit) -> Option<String> {
    let model = fit.generalized.as_ref()?;
    let (family, link) = (model.family, model.link);
    let outcome = model.outcome.as_ref().map_or(String::new(), |outcome| {
        format!(", for the probability that {} is {outcome}", fit.response)
    });
    Some(format!("The family is {family} and the link {link}{outcome}."))
}

/// The coefficients as odds ratios or rate ratios.
pub(crate) fn ratios(fit: &Fit) -> Option<Block> {
    let model = fit.generalized.as_ref().filter(|model| !model.ratios.is_empty())?;
    let name = match model.family {
        Family::Binomial => "odds ratio",
        Family::Poisson | Family::Negbin | Family::Quasipoisson => "rate ratio",
        Family::Gamma | Family::Gaussian => "ratio of means",
    };
    let percent = percent(fit);
    let header = ["term", name, &format!("{percent}% low"), &format!("{percent}% high")];
    let row = |ratio: &Ratio| {
        let numbers = [ratio.estimate, ratio.conf_low, ratio.conf_high];
        [Cell::text(&ratio.term)].into_iter().chain(numbers.map(|n| Cell::number(n, 5))).collect()
    };
    // A column of a curve cannot move alone, so its ratio is of nothing.
    let meanings = fit.meanings();
    let slopes = &meanings[meanings.len().saturating_sub(model.ratios.len())..];
    let ratios = model.ratios.iter().zip(slopes).filter(|(_, meaning)| meaning.curve_in.is_none());
    let table = Table::new(header, ratios.map(|(ratio, _)| row(ratio)));
    (!table.rows.is_empty()).then_some(Block::Table(table))
}

/// The table of binned residuals, if the check has any.
pub(crate) fn binned(check: &Check) -> Vec<Block> {
    if check.binned_residuals.len() < 2 {
        return Vec::new();
    }
    let row = |bin: &Bin| {
        let (observed, z) = (bin.fitted + bin.residual, bin.residual / bin.std_error);
        let numbers = [(bin.fitted, 4), (observed, 4), ((100.0 * z).round() / 100.0 + 0.0, 2)];
        let numbers = numbers.map(|(value, digits)| Cell::number(value, digits));
        [Cell::count(bin.rows)].into_iter().chain(numbers).collect()
    };
    let rows = check.binned_residuals.iter().map(row);
    vec![
        Block::Heading("Binned residuals: most z should lie within 2 of zero".to_owned()),
        Block::Table(Table::new(["rows", "mean fitted", "mean observed", "z"], rows)),
    ]
}
