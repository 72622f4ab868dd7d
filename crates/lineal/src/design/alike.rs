//! Reads new rows as the fitted ones were read, or refuses them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Frame, Input, Names};
use crate::base::{Error, PERCENT, Result};
use crate::source::dates::seconds_label;
use crate::source::{
    Column, Dictionary, Field, Form, Kind, Labels, MISSING, Missing, Percent, Place, Source, Unit,
};

/// What turns one input of new rows into the values that the fit would have been given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conversion {
    missing: Missing,
    /// Whether the markers are rounded to single precision, as the numbers were.
    is_single: bool,
    /// How 100% is written in the new rows, and in the fitted ones.
    wholes: [f64; 2],
    /// Whether times of day are labelled by their seconds.
    #[serde(default)]
    has_seconds: bool,
}

/// The buffers of one converted input.
#[derive(Default)]
pub(super) struct Converted {
    numbers: Vec<f64>,
    codes: Vec<u32>,
    dictionary: Dictionary,
}

impl Conversion {
    fn apply<'a>(&self, column: Column<'a>, out: &'a mut Converted) -> Column<'a> {
        match column {
            Column::Numbers(values) => {
                let rounded =
                    |&marker: &f64| if self.is_single { marker as f32 as f64 } else { marker };
                let [found, fitted] = self.wholes;
                out.numbers.clear();
                out.numbers.extend(values.iter().map(|&value| match value {
                    _ if self.missing.numbers().iter().any(|of| rounded(of) == value) => f64::NAN,
                    _ if found == fitted => value,
                    _ => value * fitted / found,
                }));
                Column::Numbers(&out.numbers)
            }
            Column::Labels(Labels { codes, dictionary }) if self.has_seconds => {
                let name = |code| (code != MISSING).then(|| dictionary.levels().name(code));
                let seconds = codes.iter().map(|&code| seconds_label(name(code)?));
                out.codes.clear();
                out.codes
                    .extend(seconds.map(|of| of.map_or(MISSING, |of| out.dictionary.text(&of))));
                Column::Labels(Labels { codes: &out.codes, dictionary: &out.dictionary })
            }
            Column::Labels(labels) => {
                let (levels, markers) = (labels.dictionary.levels(), self.missing.labels());
                let numbers = self.missing.numbers().iter().map(f64::to_string);
                let spellings = markers.iter().cloned().chain(numbers);
                let gaps: Vec<u32> = spellings.filter_map(|of| levels.find(&of)).collect();
                let code = |code: &u32| if gaps.contains(code) { MISSING } else { *code };
                out.codes.clear();
                out.codes.extend(labels.codes.iter().map(code));
                Column::Labels(Labels { codes: &out.codes, ..labels })
            }
        }
    }
}

impl Frame {
    /// Prepares to read `source`, whose rows are not those that the frame was bound to.
    pub fn adapt_to(&mut self, source: &dyn Source) -> Result<()> {
        let names = Names::new(source);
        let series = self.series().cloned();
        for key in series.iter().flat_map(|series| series.keys()) {
            key.check_times(&source.field_like(names.find(&key.name)?, &key.field)?)
                .map_err(|error| error.at(Place::whole(source.name())))?;
        }
        for input in self.inputs.iter_mut() {
            let found = source.field_like(names.find(input.column())?, &input.field)?;
            let place =
                |error: Error| error.at(Place::whole(source.name())).in_column(input.column());
            input.check_times(&found).map_err(place)?;
            let wholes = match input.form {
                Form::Numbers => input.wholes(&found).map_err(place)?,
                Form::Labels | Form::Clock => [1.0; 2],
            };
            let missing = Missing::new(&input.field.notation.missing);
            let has_seconds = (input.form, input.field.kind) == (Form::Labels, Kind::Number)
                && [&input.field.notation.unit, &found.notation.unit]
                    == [&Unit::Unknown, &Unit::Clock];
            let is_single = found.notation.is_single;
            input.conversion = (!missing.is_empty() || wholes[0] != wholes[1] || has_seconds)
                .then_some(Conversion { missing, is_single, wholes, has_seconds });
        }
        Ok(())
    }

    /// The inputs of a batch, each converted if it needs to be.
    pub(super) fn converted<'a>(
        &self,
        columns: &'a [Column<'a>],
        buffers: &'a mut Vec<Converted>,
    ) -> Cow<'a, [Column<'a>]> {
        if self.inputs.iter().all(|input| input.conversion.is_none()) {
            return columns.into();
        }
        buffers.resize_with(self.inputs.len(), Converted::default);
        let convert = |((&column, input), out): ((&Column<'a>, &Input), &'a mut Converted)| {
            input.conversion.as_ref().map_or(column, |of| of.apply(column, out))
        };
        columns.iter().zip(&self.inputs).zip(buffers).map(convert).collect()
    }
}

impl Input {
    fn differs(&self, found: &str, fitted: &str) -> Error {
        Error::data(format!("`{}` holds {found}, but the model was fitted on {fitted}", self.name))
    }

    /// Refuses a column that cannot be read as its own clocks show it.
    pub(super) fn check_clock(name: &str, field: &Field) -> Result<()> {
        let problem = format!(
            "the times in `{name}` are moved to UTC in this format, which loses their own hours and days"
        );
        let error = Error::data(problem)
            .help("write them without their offsets, or save the data as CSV or Parquet");
        if field.notation.is_zone_lost { Err(error.in_column(name)) } else { Ok(()) }
    }

    /// Days read as seconds, or hours out, would give predictions that look fine and are not.
    fn check_times(&self, found: &Field) -> Result<()> {
        let (fitted, is_dated) = (&self.field, |kind| matches!(kind, Kind::Date | Kind::DateTime));
        if self.form != Form::Labels
            && fitted.kind != found.kind
            && (is_dated(fitted.kind) || is_dated(found.kind))
        {
            let error = self.differs(found.kind.plural(), fitted.kind.plural());
            let example = match fitted.kind {
                Kind::Date => ", such as 2024-03-15",
                Kind::DateTime => ", such as 2024-03-15 14:30:00",
                _ => "",
            };
            return Err(error.help(format!("give it as {}{example}", fitted.kind.plural())));
        }
        if self.form == Form::Clock {
            Self::check_clock(self.column(), found)?;
        }
        if let (Form::Clock, Some(own), Some(other)) =
            (self.form, &fitted.notation.zone, &found.notation.zone)
            && own != other
        {
            let error = self.differs(&format!("times in {other}"), &format!("times in {own}"));
            return Err(error
                .help(format!("convert it to {own}, so that its hours and days mean the same")));
        }
        let times =
            |has_zone| if has_zone { "times with a time zone" } else { "times with no time zone" };
        match (found.notation.has_zone, fitted.notation.has_zone) {
            (Some(has_zone), Some(had_zone)) if has_zone != had_zone => {
                let help = match had_zone {
                    true => "give them their zone, as in 2024-03-15 14:30:00+01:00",
                    false => "give them as the fitted rows' clocks would show them, with no zone",
                };
                Err(self.differs(times(has_zone), times(had_zone)).help(help))
            }
            _ => Ok(()),
        }
    }

    /// How 100% is written in the new rows and in the fitted ones, if either has per cent.
    fn wholes(&self, found: &Field) -> Result<[f64; 2]> {
        let units = [&found.notation.unit, &self.field.notation.unit];
        let name = |unit: &Unit| match unit {
            Unit::Percent | Unit::Fraction => "per cent".to_owned(),
            Unit::Currency(sign) => format!("amounts in {sign}"),
            Unit::Clock => "times of day".to_owned(),
            Unit::Bare | Unit::Unknown => "bare numbers".to_owned(),
        };
        let differs = || self.differs(&name(units[0]), &name(units[1]));
        let percent = found.notation.percent.or(self.field.notation.percent);
        let whole = |unit: &Unit| match (unit, percent) {
            (Unit::Percent, _) | (Unit::Bare, Some(Percent::Points)) => Some(100.0),
            (Unit::Fraction, _) | (Unit::Bare, Some(Percent::Fraction)) => Some(1.0),
            _ => None,
        };
        let has_percent = units.iter().any(|unit| matches!(unit, Unit::Percent | Unit::Fraction));
        match (units, units.map(whole)) {
            _ if units[0] == units[1] || *units[1] == Unit::Unknown => Ok([1.0; 2]),
            (_, [Some(found), Some(fitted)]) if has_percent => Ok([found, fitted]),
            ([Unit::Bare, Unit::Percent] | [Unit::Percent, Unit::Bare], _) => {
                let [points, fraction] = ["points", "fraction"].map(|of| PERCENT.is(of));
                let help =
                    format!("pass {points} if a bare 5 means 5%, and {fraction} if 0.05 does");
                Err(differs().help(format!("write both alike, or {help}")))
            }
            ([Unit::Bare, _] | [_, Unit::Bare], _) => Ok([1.0; 2]),
            _ => Err(differs().help(format!("give it as {}", name(units[1])))),
        }
    }
}
