//! Effects in a reader's units, to the digits that their errors allow.

use lineal::effects::Effect;
use lineal::picture::Event;
use lineal::source::Kind;
use lineal::{Family, Fit, words};

use crate::document::number;

/// How sizes are put into words.
pub(crate) struct Units {
    /// What the effects are on.
    pub subject: String,
    /// If the effects are on a logarithm, what makes that a natural one.
    exponent: Option<f64>,
    is_relative: bool,
    is_probability: bool,
}

/// The response's mean or quantile, in words.
pub(crate) fn subject(fit: &Fit, name: &str) -> String {
    let binomial = fit.generalized.as_ref().filter(|figures| figures.family == Family::Binomial);
    match (binomial.map(|figures| &figures.outcome), fit.quantile.as_ref().map(|of| of.share)) {
        (Some(Some(outcome)), _) => format!("the probability that {name} is {outcome}"),
        (Some(None), _) if name.starts_with("cbind(") => "the share of successes".to_owned(),
        (Some(None), _) => format!("the probability of {name}"),
        (_, Some(0.5)) => format!("the median of {name}"),
        (_, Some(share)) => format!("the {} quantile of {name}", number(share, 6)),
        _ => name.to_owned(),
    }
}

/// A number rounded at a power of ten, with its thousands marked.
pub(crate) fn rounded(value: f64, power: i32) -> String {
    let place = 10_f64.powi(power);
    let value =
        Some((value / place).round() * place).filter(|of| of.is_finite()).unwrap_or(value) + 0.0;
    match power {
        _ if value.abs() >= 1e15 => number(value, 4),
        0.. if value.abs() >= 1e4 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, words::count(value.abs() as u64))
        }
        -6.. => format!("{value:.*}", (-power).max(0) as usize),
        _ => number(value, 4),
    }
}

/// The power of ten of a number's first digit.
fn magnitude(value: f64) -> i32 {
    if value.is_normal() { value.abs().log10().floor() as i32 } else { 0 }
}

/// A number to so many significant digits, for a sentence.
pub(crate) fn about(value: f64, digits: i32) -> String {
    rounded(value, magnitude(value) + 1 - digits)
}

impl Units {
    /// For effects on the response's mean, or on `logarithm`.
    pub fn new(fit: &Fit, logarithm: Option<&(String, f64)>, is_relative: bool) -> Self {
        let is_binomial = fit.generalized.iter().any(|figures| figures.family == Family::Binomial);
        let subject = match logarithm {
            Some((name, _)) if fit.generalized.is_some() => name.clone(),
            _ => subject(fit, logarithm.map_or(&fit.response, |(name, _)| name)),
        };
        let exponent = logarithm.map(|(_, exponent)| *exponent);
        Self { subject, exponent, is_relative, is_probability: is_binomial && exponent.is_none() }
    }

    /// For effects on something that has no units of its own.
    pub fn plain(subject: &str) -> Self {
        Self {
            subject: subject.to_owned(),
            exponent: None,
            is_relative: false,
            is_probability: false,
        }
    }

    /// For an event study, whose effects are coefficients.
    pub fn of_event(fit: &Fit, event: &Event) -> Self {
        match &event.logarithm {
            Some(logarithm) => Self::new(fit, Some(logarithm), false),
            None => Self::plain(&crate::generalized::left_side(fit)),
        }
    }

    /// A difference on the fitted scale, as the number that is said.
    pub fn size(&self, value: f64) -> f64 {
        match self.exponent {
            Some(exponent) => 100.0 * (exponent * value).exp_m1(),
            None if self.is_relative || self.is_probability => 100.0 * value,
            None => value,
        }
    }

    pub fn unit(&self) -> &'static str {
        match self.exponent.is_some() || self.is_relative {
            true => "%",
            false if self.is_probability => " points",
            false => "",
        }
    }

    /// Such as "7.9% higher (7.1 to 8.8)". A slope's is that of its step.
    pub fn change(&self, effect: &Effect) -> Option<String> {
        let units = if effect.level.is_some() { 1.0 } else { effect.step };
        let [size, low, high] = effect.as_fitted.map(|value| Some(self.size(units * value?)));
        let (size, ends) = (size?, low.zip(high));
        // The margin gets one digit, or two if the first is a 1. The size gets from one to four.
        let power = ends.map_or(magnitude(size) - 1, |(low, high)| {
            magnitude((high - low) / 4.0).max(magnitude(size) - 3)
        });
        let shown = |value: f64| {
            rounded(
                value,
                if value == 0.0 { power } else { power.min(magnitude(value)).max(power - 2) },
            )
        };
        let (unit, way) = (self.unit(), if size < 0.0 { "lower" } else { "higher" });
        Some(match ends {
            Some((low, high)) if low < 0.0 && 0.0 < high => {
                format!("between {}{unit} lower and {}{unit} higher", shown(-low), shown(high))
            }
            Some((low, high)) => {
                let [near, far] = if size < 0.0 { [-high, -low] } else { [low, high] }.map(shown);
                let ends = if near == far { String::new() } else { format!(" ({near} to {far})") };
                format!("{}{unit} {way}{ends}", shown(size.abs()))
            }
            None if size == 0.0 => "the same".to_owned(),
            None => format!("{}{unit} {way}", shown(size.abs())),
        })
    }

    /// The change that has an effect: "for each 100 more area", or "with sex = male than with female".
    pub fn cause(Effect { variable, step, kind, level, versus, .. }: &Effect) -> String {
        match level.as_ref().zip(versus.as_ref()) {
            Some((level, versus)) => format!("with {variable} = {level} than with {versus}"),
            None => match (kind, about(*step, 1)) {
                (Kind::Date, days) => format!(
                    "for each {days} day{} later in {variable}",
                    if *step == 1.0 { "" } else { "s" }
                ),
                (Kind::DateTime, seconds) => format!("for each {seconds} s later in {variable}"),
                _ if *step == 1.0 => format!("for each extra unit of {variable}"),
                (_, step) => format!("for each {step} more {variable}"),
            },
        }
    }

    /// The subject with its verb.
    pub fn is(&self) -> String {
        format!(
            "{} {}",
            self.subject,
            if self.subject.starts_with("the odds of ") { "are" } else { "is" }
        )
    }
}
