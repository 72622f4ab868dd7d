//! The parts of a date, and cycles of sines and cosines.

use std::f64::consts::TAU;

use chrono::{DateTime, Datelike, Timelike};
use serde::{Deserialize, Serialize};

use super::text::Text;
use super::values::{Binder, unwrapped};
use super::{Expr, Function, Input, TransformKind};
use crate::base::Result;
use crate::formula::{Argument, Node, Operator};
use crate::source::{Form, Kind, Unit};

const DAY: f64 = 86_400.0;
const MAX_HARMONICS: f64 = 500.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum DatePart {
    Year,
    Quarter,
    Month,
    Weekday,
    Hour,
}

impl DatePart {
    pub(super) const NAMED: [(&str, Self); 5] = [
        ("year", Self::Year),
        ("quarter", Self::Quarter),
        ("month", Self::Month),
        ("weekday", Self::Weekday),
        ("hour", Self::Hour),
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, part)| part)
    }

    /// Of seconds since 1970. Quarters, months and weekdays count from 1, which is Monday.
    pub(crate) fn of(self, seconds: f64) -> f64 {
        let Some(time) =
            DateTime::from_timestamp(seconds.floor() as i64, 0).filter(|_| seconds.is_finite())
        else {
            return f64::NAN;
        };
        match self {
            Self::Year => time.year().into(),
            Self::Quarter => time.quarter().into(),
            Self::Month => time.month().into(),
            Self::Weekday => time.weekday().number_from_monday().into(),
            Self::Hour => time.hour().into(),
        }
    }

    /// Its categories in calendar order. A year has none.
    pub(super) fn levels(self) -> Vec<String> {
        let listed = |names: &str| names.split_whitespace().map(str::to_owned).collect();
        match self {
            Self::Year => Vec::new(),
            Self::Quarter => listed("Q1 Q2 Q3 Q4"),
            Self::Month => listed("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"),
            Self::Weekday => listed("Mon Tue Wed Thu Fri Sat Sun"),
            Self::Hour => (0..24).map(|hour| hour.to_string()).collect(),
        }
    }
}

impl Binder<'_> {
    /// As a number, in the column's own zone.
    pub fn date_part(
        &mut self,
        call: &Node,
        part: DatePart,
        arguments: &[Argument],
    ) -> Result<Expr> {
        let [of] = self.arguments(call, arguments, ["x"])?;
        let of = unwrapped(of.unwrap_or(call));
        let (column, is_hour) = (self.column(of)?, part == DatePart::Hour);
        let field = self.field(column)?;
        let unit = match field.kind {
            Kind::Date if !is_hour => DAY,
            Kind::DateTime => 1.0,
            Kind::Number if is_hour && field.notation.unit == Unit::Clock => 1.0,
            kind => {
                let (name, needed) =
                    (self.name_of(of), if is_hour { "times of day" } else { "dates" });
                let error = self.formula.error(
                    &of.span,
                    format!("`{name}` holds {}, but {needed} are needed here", kind.plural()),
                );
                return Err(error.help(format!("write them as 2024-03-15 14:30; if `{name}` is the season already, use factor()")));
            }
        };
        Input::check_clock(&self.source.columns()[column], &field)?;
        let form = if field.notation.has_zone == Some(true) { Form::Clock } else { Form::Numbers };
        let seconds = Expr::binary(
            Operator::Times,
            Expr::Input(self.input(column, form)?),
            Expr::Constant(unit),
        );
        Ok(Expr::Apply(Function::OfDate(part), seconds.into()))
    }

    /// As categories.
    pub fn season(&mut self, call: &Node, part: DatePart, arguments: &[Argument]) -> Result<Text> {
        let first = Expr::Constant(f64::from(part != DatePart::Hour));
        Ok(Text::one_of(self.date_part(call, part, arguments)?.minus(first), part.levels()))
    }

    /// A sine and a cosine for each harmonic of a period, which is counted in the column's own steps.
    pub fn fourier(&mut self, call: &Node, arguments: &[Argument]) -> Result<Vec<Expr>> {
        let [of, period, harmonics] = self.arguments(call, arguments, ["x", "period", "k"])?;
        let [period, harmonics] =
            [period, harmonics].map(|given| given.map(|of| self.constant(of)).transpose());
        let Some((period, harmonics)) = period?.zip(harmonics?).filter(|&(period, harmonics)| {
            period.is_finite()
                && harmonics.fract() == 0.0
                && (1.0..=MAX_HARMONICS.min(period / 2.0)).contains(&harmonics)
        }) else {
            let error = self.formula.error(&call.span, "fourier() needs a period in steps of time, and from 1 pair of waves to half that many");
            return Err(error.help("for a year of weekly rows, write fourier(date, 52.18, 3)"));
        };
        let of = match self.learned_from(of.unwrap_or(call))? {
            Expr::Input(at)
                if let input = &self.design.frame.inputs[at]
                    && input.has_clock() =>
            {
                let on_clock = Input { form: Form::Clock, ..input.clone() };
                Expr::Input(self.design.frame.add_input(on_clock))
            }
            other => other,
        };
        let family = self.family(call, &of, TransformKind::Steps)?;
        let wave = |(harmonic, function): (u32, Function)| {
            let steps = Expr::Learned { of: of.clone().into(), family, degree: 1 };
            let angle = Expr::binary(
                Operator::Times,
                steps,
                Expr::Constant(TAU * f64::from(harmonic) / period),
            );
            // A sine that takes two steps is zero at each, but for its rounding.
            (function == Function::Cos || 2.0 * f64::from(harmonic) < period)
                .then(|| Expr::Apply(function, angle.into()))
        };
        let waves = (1..=harmonics as u32).flat_map(|harmonic| {
            [Function::Sin, Function::Cos].map(|function| (harmonic, function))
        });
        Ok(waves.filter_map(wave).collect())
    }
}
