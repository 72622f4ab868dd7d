//! What each variable does: a sentence for each, and then the figures.

use lineal::effects::Effect;
use lineal::source::Kind;
use lineal::{Effects, Family, Fit};

use crate::document::{Block, Cell, Document, Table, number, percent};

const MOST_SENTENCES: usize = 20;

/// How sizes are put into words.
struct Units<'a> {
    found: &'a Effects,
    subject: String,
    is_probability: bool,
}

impl<'a> Units<'a> {
    fn new(fit: &Fit, found: &'a Effects) -> Self {
        let name = found.logarithm.as_ref().map_or(&fit.response, |(column, _)| column);
        let binomial =
            fit.generalized.as_ref().filter(|figures| figures.family == Family::Binomial);
        let subject = match (binomial.map(|figures| &figures.outcome), &fit.quantile) {
            (Some(Some(outcome)), _) => format!("the probability that {name} is {outcome}"),
            (Some(None), _) if name.starts_with("cbind(") => "the share of successes".to_owned(),
            (Some(None), _) => format!("the probability of {name}"),
            (_, Some(quantile)) => format!("the {} quantile of {name}", number(quantile.share, 6)),
            _ => name.clone(),
        };
        Self { found, subject, is_probability: binomial.is_some() }
    }

    /// An effect over so many units of its variable, as the number that is said.
    fn size(&self, value: f64, units: f64) -> f64 {
        match (&self.found.logarithm, self.found.relative) {
            (Some((_, exponent)), _) => 100.0 * (units * exponent * value).exp_m1(),
            (None, is_relative) if is_relative || self.is_probability => 100.0 * units * value,
            (None, _) => units * value,
        }
    }

    fn unit(&self) -> &'static str {
        match self.found.logarithm.is_some() || self.found.relative {
            true => "%",
            false if self.is_probability => " points",
            false => "",
        }
    }

    /// Such as "7.9% higher (7.1 to 8.8)", to the digits that the interval allows.
    fn change(&self, effect: &Effect, units: f64) -> Option<String> {
        let [estimate, low, high] = effect.as_fitted;
        let size = self.size(estimate?, units);
        let ends = low.zip(high).map(|(low, high)| [low, high].map(|end| self.size(end, units)));
        let width = ends.map_or(size.abs() / 10.0, |[low, high]| high - low);
        let place =
            Some(10_f64.powf(width.log10().floor() - 1.0)).filter(|place| place.is_normal());
        let shown = |value: f64| {
            number(place.map_or(value, |place| (value / place).round() * place) + 0.0, 10)
        };
        let (unit, way) = (self.unit(), if size < 0.0 { "lower" } else { "higher" });
        Some(match ends {
            Some([low, high]) if low < 0.0 && 0.0 < high => {
                format!("between {}{unit} lower and {}{unit} higher", shown(-low), shown(high))
            }
            Some([low, high]) => {
                let [near, far] = if size < 0.0 { [-high, -low] } else { [low, high] }.map(shown);
                format!("{}{unit} {way} ({near} to {far})", shown(size.abs()))
            }
            None if size == 0.0 => "the same".to_owned(),
            None => format!("{}{unit} {way}", shown(size.abs())),
        })
    }

    /// For one variable's effects under one set of conditions. Of many levels, it tells the furthest.
    fn sentence(&self, effects: &[Effect]) -> Option<String> {
        let known =
            Vec::from_iter(effects.iter().filter_map(|of| Some((of.as_fitted[0]?.abs(), of))));
        let effect @ Effect { variable, step, .. } =
            known.iter().max_by(|a, b| a.0.total_cmp(&b.0))?.1;
        let counted = match effect.kind {
            Kind::Date => "days of ",
            Kind::DateTime => "seconds of ",
            _ => "",
        };
        let within = self
            .found
            .within
            .iter()
            .zip(&effect.within)
            .map(|(name, level)| format!("Where {name} = {level}: "));
        let conditions =
            String::from_iter(within.chain(effect.at.iter().map(|at| format!("Setting {at}: "))));
        let subject = &self.subject;
        Some(match effect.level.as_ref().zip(effect.versus.as_ref()) {
            None => format!(
                "{conditions}{subject} is {} for each {} more {counted}{variable}.",
                self.change(effect, *step)?,
                number(*step, 6)
            ),
            Some((level, versus)) => {
                let among = match (known.len(), effects.len()) {
                    (_, 1) => String::new(),
                    (known, all) if known == all => format!(", the largest of {all} differences"),
                    (known, all) => {
                        format!("; {} of the {all} differences cannot be known", all - known)
                    }
                };
                format!(
                    "{conditions}{subject} is {} with {variable} = {level} than with {versus}{among}.",
                    self.change(effect, 1.0)?
                )
            }
        })
    }
}

fn table(fit: &Fit, found: &Effects, rows: &[Effect], estimate: &str) -> Table {
    type Key = fn(&Effect) -> Option<&String>;
    let keys: [(&str, Key); 5] = [
        ("variable", |row| Some(&row.variable)),
        ("level", |row| row.level.as_ref()),
        ("versus", |row| row.versus.as_ref()),
        (found.within.as_deref().unwrap_or_default(), |row| row.within.as_ref()),
        ("at", |row| row.at.as_ref()),
    ];
    let keys = Vec::from_iter(
        keys.into_iter().filter(|(_, key)| rows.iter().any(|row| key(row).is_some())),
    );
    let has_tests = rows.iter().any(|row| row.p_value.is_some());
    let ends = ["low", "high"].map(|end| format!("{}% {end}", percent(fit)));
    let header = keys
        .iter()
        .map(|(name, _)| *name)
        .chain([estimate, "std. error"])
        .chain(has_tests.then_some("p"));
    let cells = |row: &Effect| {
        let keys = keys.iter().map(|(_, key)| Cell::text(key(row).cloned().unwrap_or_default()));
        let figures = [Cell::number(row.estimate, 6), Cell::number(row.std_error, 4)];
        let ends = [row.conf_low, row.conf_high].map(|end| Cell::number(end, 4));
        keys.chain(figures)
            .chain(has_tests.then(|| Cell::p_value(row.p_value)))
            .chain(ends)
            .collect()
    };
    Table::new(header.chain(ends.iter().map(String::as_str)), rows.iter().map(cells))
}

/// The effects with the keys of their JSON.
fn data(effects: &[Effect]) -> Table {
    let header = [
        "variable",
        "level",
        "versus",
        "within",
        "at",
        "estimate",
        "std_error",
        "p_value",
        "conf_low",
        "conf_high",
    ];
    let cells = |row: &Effect| {
        let keys = [&row.level, &row.versus, &row.within, &row.at]
            .map(|key| Cell::text(key.clone().unwrap_or_default()));
        let figures = [row.estimate, row.std_error, row.p_value, row.conf_low, row.conf_high]
            .map(|value| Cell::number(value, 6));
        [Cell::text(&row.variable)].into_iter().chain(keys).chain(figures).collect()
    };
    Table::new(header, effects.iter().map(cells))
}

/// The average effects of a fit's variables.
pub fn effects(fit: &Fit, found: &Effects) -> Document {
    let (mut document, units) = (Document::default(), Units::new(fit, found));
    document.heading(format!("{}: what each variable does", fit.formula));
    let questions = found
        .effects
        .chunk_by(|a, b| (&a.variable, &a.within, &a.at) == (&b.variable, &b.within, &b.at));
    let sentences = Vec::from_iter(questions.filter_map(|effects| units.sentence(effects)));
    if (1..=MOST_SENTENCES).contains(&sentences.len()) {
        let has_intervals = found.effects.iter().any(|effect| effect.conf_low.is_some());
        let intervals = if has_intervals {
            format!(", with {}% intervals", percent(fit))
        } else {
            String::new()
        };
        document.paragraph(format!(
            "On average over the rows, all else in the model being equal{intervals}:"
        ));
        document.push(Block::Bullets(sentences));
    }
    document.push(Block::Table(table(
        fit,
        found,
        &found.effects,
        if found.relative { "share" } else { "effect" },
    )));
    if !found.means.is_empty() {
        document.paragraph(format!(
            "The average prediction of {}, with every row set to a level:",
            fit.response
        ));
        document.push(Block::Table(table(fit, found, &found.means, "mean")));
    }
    document.notes(&found.notes);
    Document { data: Some(data(&found.effects)), ..document }
}
