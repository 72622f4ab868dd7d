//! A table's column, read as the model reads it.

use chrono::FixedOffset;
use unicode_normalization::UnicodeNormalization;

use super::Dialect;
use super::dialect::{chain, when};
use crate::base::Result;
use crate::design::Input;
use crate::source::dates::{Written, time_of_day};
use crate::source::{Form, Kind, Missing, SHEET_ERRORS, Unit};

pub(super) struct Column<'a> {
    pub dialect: Dialect,
    pub input: &'a Input,
    pub quoted: String,
}

/// What a column's labels are compared by.
pub(super) struct Key {
    pub sql: String,
    dialect: Dialect,
    spelling: Spelling,
}

/// How a label is written beside a key.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Text,
    Number,
    Single,
    /// As it stands, for whole numbers that a double does not tell apart.
    Digits,
    Truth,
    Days,
    /// The next two count microseconds.
    Time,
    TimeOfDay,
}

impl Spelling {
    fn value(self, label: &str) -> Option<f64> {
        let seconds = || Some(Written::parse(label)?.certain_instant()?.value());
        match self {
            Self::Text => None,
            Self::Number | Self::Digits => label.parse().ok(),
            Self::Single => label.parse::<f32>().ok().map(f64::from),
            Self::Truth => label.parse::<bool>().ok().map(f64::from),
            Self::Days => Some(seconds()? / 86_400.0).filter(|days| days.fract() == 0.0),
            Self::Time => Some((seconds()? * 1e6).round()),
            Self::TimeOfDay => Some((time_of_day(label)?.value() * 1e6).round()),
        }
    }
}

impl Key {
    pub fn of_number(dialect: Dialect, sql: String) -> Self {
        Self { sql, dialect, spelling: Spelling::Number }
    }

    pub fn of_truth(dialect: Dialect, sql: String) -> Self {
        Self { sql, dialect, spelling: Spelling::Truth }
    }

    /// The values that it has at a level: none if it can never have that level.
    pub fn literals(&self, level: &str) -> Vec<String> {
        let mut literals = match self.spelling {
            // Only some dialects can compose accents, so a level is listed in both forms.
            Spelling::Text => [level, &String::from_iter(level.nfd())]
                .map(|form| self.dialect.text(form))
                .to_vec(),
            Spelling::Digits if level.parse::<i128>().is_ok() => vec![level.to_owned()],
            spelling => Vec::from_iter(spelling.value(level).map(|of| self.dialect.number(of))),
        };
        literals.dedup();
        literals
    }
}

impl<'a> Column<'a> {
    pub fn new(dialect: Dialect, input: &'a Input) -> Result<Self> {
        Ok(Self { dialect, input, quoted: dialect.identifier(input.column())? })
    }

    fn is_text(&self) -> bool {
        let field = &self.input.field;
        self.input.form == Form::Labels && (field.kind == Kind::Text || field.notation.is_codes)
    }

    /// Its values as numbers, which mean something only where it [is present](Self::is_present).
    pub fn number(&self) -> Result<String> {
        let (Self { dialect, input, quoted }, field) = (self, &self.input.field);
        if input.form != Form::Clock {
            return Ok(self.read_as(field.kind));
        }
        let zone = field.notation.zone.as_deref();
        let offset = zone.and_then(|zone| match zone {
            "UTC" | "Etc/UTC" | "Z" => Some(0),
            _ => zone.parse().ok().map(|offset: FixedOffset| offset.utc_minus_local()),
        });
        let shifted = offset.map(|by| dialect.less(&self.read_as(field.kind), by.into()));
        shifted.or_else(|| dialect.read_clock(quoted, zone?)).ok_or_else(|| {
            let what = format!("the hours and days of `{}` in its own time zone", input.name);
            let help = "fit the model to local times that name no zone";
            dialect.cannot(&what).help(help).in_column(&input.name)
        })
    }

    fn read_as(&self, kind: Kind) -> String {
        let (Self { dialect, quoted, .. }, notation) = (self, &self.input.field.notation);
        match kind {
            Kind::Number if notation.unit == Unit::Clock => {
                dialect.read_seconds(&format!("('1970-01-01 ' || {})", self.text()), false)
            }
            Kind::Number | Kind::Text => dialect.read_number(quoted),
            Kind::Boolean => dialect.double(&format!(
                "CASE LOWER({}) WHEN 'true' THEN 1 WHEN '1' THEN 1 WHEN '1.0' THEN 1 \
                 WHEN 'false' THEN 0 WHEN '0' THEN 0 WHEN '0.0' THEN 0 END",
                self.text()
            )),
            Kind::Date => dialect.read_days(quoted),
            Kind::DateTime => dialect.read_seconds(quoted, notation.has_zone == Some(true)),
        }
    }

    fn text(&self) -> String {
        self.dialect.read_text(&self.quoted)
    }

    /// True unless it has a gap, or is infinite where that is not allowed. It may be NULL for false.
    pub fn is_present(&self, allows_infinity: bool) -> Result<String> {
        let (Self { dialect, quoted, .. }, field) = (self, &self.input.field);
        let markers = Missing::new(&field.notation.missing);
        // Dates that serve as labels may be quarters, which no cast reads.
        if self.is_text() || (self.input.form, field.kind) == (Form::Labels, Kind::Date) {
            let numbers = markers.numbers().iter().map(f64::to_string);
            let gaps = [String::new()].into_iter().chain(markers.labels().to_vec()).chain(numbers);
            let gaps = Vec::from_iter(gaps.map(|gap| dialect.text(&gap)));
            return Ok(format!("{} NOT IN ({})", self.text(), gaps.join(", ")));
        }
        let (number, mut tests) = (self.number()?, Vec::new());
        // SQLite's cast makes zero of any text.
        if (*dialect, field.kind) == (Dialect::Sqlite, Kind::Number)
            && field.notation.unit != Unit::Clock
        {
            tests.push(format!("{quoted} = CAST({quoted} AS NUMERIC)"));
        }
        tests.push(match allows_infinity {
            true => format!("{} IS NOT NULL", dialect.unless_nan(&number)),
            false => dialect.is_finite(&number),
        });
        for &marker in markers.numbers() {
            let rounded = field.notation.is_single.then_some(f64::from(marker as f32));
            let forms = rounded.into_iter().filter(|&of| of != marker).chain([marker]);
            tests.extend(forms.map(|gap| format!("{number} <> {}", dialect.number(gap))));
        }
        Ok(chain(&tests, " AND "))
    }

    /// Tests that it is none of the words that a text file has for a gap, but for those in `levels`.
    pub fn is_no_marker(&self, levels: &[String]) -> Vec<String> {
        let keeps_labels = self.input.field.notation.missing.iter().any(|of| of.trim().is_empty());
        if !self.is_text() || keeps_labels {
            return Vec::new();
        }
        let is_none_of = |text: String, markers: &[&str], same: fn(&str, &str) -> bool| {
            let gaps = markers.iter().filter(|gap| !levels.iter().any(|level| same(level, gap)));
            let gaps = Vec::from_iter(gaps.map(|gap| self.dialect.text(gap)));
            (!gaps.is_empty()).then(|| format!("{text} NOT IN ({})", gaps.join(", ")))
        };
        let tests = [
            is_none_of(self.text(), &["NA"], str::eq),
            is_none_of(format!("LOWER({})", self.text()), SHEET_ERRORS, str::eq_ignore_ascii_case),
        ];
        tests.into_iter().flatten().collect()
    }

    /// A value that is NULL at its gaps. Those of a required column are tested once, before all else.
    pub fn where_present(&self, value: String, allows_infinity: bool) -> Result<String> {
        match self.input.is_optional {
            true => Ok(when(&self.is_present(allows_infinity)?, &value)),
            false => Ok(value),
        }
    }

    /// The key that tells these levels apart.
    pub fn key(&self, levels: &[&str]) -> Result<Key> {
        let (dialect, field) = (self.dialect, &self.input.field);
        let is_long =
            |level: &&str| level.parse().is_ok_and(|id: i128| id.unsigned_abs() >= 1 << 53);
        // Labels such as `1990Q1` and `007` are not those of a date or a number.
        let is_period =
            |level: &&str| Written::parse(level).is_some_and(|of| of.period_label().is_some());
        let is_padded = |level: &&str| matches!(level.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let spells_all = |of: &Spelling| levels.iter().all(|level| of.value(level).is_some());
        let spelling = match (field.kind, &field.notation.unit) {
            _ if self.is_text() => Spelling::Text,
            (Kind::Boolean, _) => Spelling::Truth,
            (Kind::Date, _) if levels.iter().any(is_period) => Spelling::Text,
            (Kind::Date, _) => Spelling::Days,
            (Kind::DateTime, _) => Spelling::Time,
            (_, Unit::Clock) => Spelling::TimeOfDay,
            _ if levels.iter().any(is_padded) => Spelling::Text,
            _ if levels.iter().any(is_long) => Spelling::Digits,
            _ if field.notation.is_single => Spelling::Single,
            // A model file of format 1 does not say what its column of groups held.
            (_, Unit::Unknown) => {
                [Spelling::Number, Spelling::Truth, Spelling::Days, Spelling::Time]
                    .into_iter()
                    .find(spells_all)
                    .unwrap_or(Spelling::Text)
            }
            _ => Spelling::Number,
        };
        let is_finer = |level: &&str| level.split_once('.').is_some_and(|(_, part)| part.len() > 6);
        if matches!(spelling, Spelling::Time | Spelling::TimeOfDay) && levels.iter().any(is_finer) {
            return Err(self.too_fine());
        }
        let microseconds = |kind| dialect.floor(&format!("{} * 1e6 + 0.5e0", self.read_as(kind)));
        let sql = match spelling {
            Spelling::Text => self.text(),
            Spelling::Number => self.read_as(Kind::Number),
            Spelling::Single => dialect.single(&self.read_as(Kind::Number)),
            Spelling::Digits => self.quoted.clone(),
            Spelling::Truth => self.read_as(Kind::Boolean),
            Spelling::Days => self.read_as(Kind::Date),
            Spelling::Time => microseconds(Kind::DateTime),
            Spelling::TimeOfDay => microseconds(Kind::Number),
        };
        Ok(Key { sql: self.where_present(sql, true)?, dialect, spelling })
    }

    /// The same for its labels in lower case.
    pub fn lower_key(&self, levels: &[&str]) -> Result<Key> {
        let (dialect, key) = (self.dialect, self.key(levels)?);
        if key.spelling != Spelling::Text {
            return Ok(key);
        }
        // These two may know the cases of ASCII alone, so they are told the others.
        let is_told = matches!(dialect, Dialect::Sqlite | Dialect::Postgres);
        let letters = levels.iter().flat_map(|level| level.chars());
        let letters =
            letters.filter(|letter| is_told && letter.is_lowercase() && !letter.is_ascii());
        let lowered = |text: String, letter: char| {
            let [upper, lower] = [letter.to_uppercase().to_string(), letter.to_string()];
            match upper.to_lowercase() == lower {
                true => {
                    format!("REPLACE({text}, {}, {})", dialect.text(&upper), dialect.text(&lower))
                }
                false => text,
            }
        };
        let text =
            std::collections::BTreeSet::from_iter(letters).into_iter().fold(key.sql, lowered);
        Ok(Key { sql: format!("LOWER({text})"), ..key })
    }

    pub fn too_fine(&self) -> crate::base::Error {
        let what = format!("times of `{}` that differ by under a microsecond", self.input.name);
        self.dialect.cannot(&what).help("round them, and fit again").in_column(&self.input.name)
    }
}
