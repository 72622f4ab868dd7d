//! How the values of a column are read, and the rules that decide it.

use lineal::message::option::{CENTURY, DATES, DECIMAL, TEXT};
use lineal::source::dates::{DateOrder, Instant, USUAL_CENTURY, Written};
use lineal::source::{Field, Kind, Missing, Notation, Unit, dates};

use super::cell::{self, Spelled};
use super::declared::Declared;
use super::evidence::{Entry, Evidence};
use super::spelling::{CLOCK, Clock, DISPUTED_YEARS, Dated, GAPS, ORDERS, Spelling};
use crate::ReadOptions;

/// It reads only such values as its evidence has shown. Any other calls for a new decision.
#[derive(Clone, Default, PartialEq)]
pub struct Style {
    pub kind: Kind,
    /// The decimal mark. In a column of integers it stays open until a value needs it.
    pub point: Option<u8>,
    pub unit: &'static str,
    /// For each of [`GAPS`], the order of the dates that have it.
    pub orders: [Option<DateOrder>; 3],
    pub has_short_years: bool,
    /// The first year that two digits stand for, if it is not just the usual one.
    pub century: Option<i32>,
    pub has_zone: bool,
    pub is_codes: bool,
    /// Whether its times are like `1:02:03` or like `19:05`, once one has shown it.
    pub has_long_clock: Option<bool>,
    /// Whether its labels are for a model of format 1, to which `#N/A` is one and `"NA"` is not.
    pub is_for_format_1: bool,
    pub missing: Missing,
    /// Whether `NA` and the like are labels among text.
    pub keeps_labels: bool,
    /// The numbers that the file may have declared missing.
    pub doubted: Vec<Declared>,
}

impl Style {
    /// The number that `text` stands for. A number's digits are left in `plain`.
    pub fn value(&self, text: &str, plain: &mut String) -> Option<f64> {
        match self.kind {
            Kind::Boolean => cell::truth(text),
            Kind::Date => Some(self.instant(&Written::parse(text)?)?.value() / 86_400.0),
            Kind::DateTime => Some(self.instant(&Written::parse(text)?)?.value()),
            Kind::Number if self.unit == CLOCK => {
                let is_known = |clock| self.has_long_clock == Some(clock == Clock::Long);
                let time = dates::time_of_day(text)?.value();
                Clock::of(text).is_none_or(is_known).then_some(time)
            }
            Kind::Number | Kind::Text => {
                let point = self.point.or((!text.contains(['.', ','])).then_some(b'.'))?;
                let spelled = Spelled::new(text);
                let value = spelled.value(point, plain)?;
                (spelled.unit == self.unit || (value == 0.0 && spelled.unit.is_empty()))
                    .then_some(value)
            }
        }
    }

    pub fn instant(&self, date: &Written) -> Option<Instant> {
        let own = GAPS.iter().position(|&gap| gap == date.gap).and_then(|gap| self.orders[gap]);
        let order = match own {
            _ if date.is_plain() => DateOrder::Ymd,
            Some(order) => order,
            None => {
                // Only a date such as 01/01/2024 neither shows an order nor needs one.
                let dated = Dated::of(date).filter(|dated| !dated.is_doubtful)?;
                ORDERS.into_iter().filter(|&order| dated.fits[order as usize]).nth(1)?
            }
        };
        let has_known_year = date.short_year(order).is_none_or(|year| {
            self.has_short_years && (self.century.is_some() || !DISPUTED_YEARS.contains(&year))
        });
        let has_known_time = date.time.is_none() || self.kind == Kind::DateTime;
        date.instant(order, self.century.unwrap_or(USUAL_CENTURY))
            .filter(|_| has_known_year && has_known_time && (self.has_zone || !date.has_zone))
    }

    /// The label of `text`, which was read as `value` and left its digits in `plain`.
    pub fn label(&self, text: &str, value: f64, plain: &str) -> String {
        let exact = match self.kind {
            Kind::Number if self.unit == CLOCK => dates::time_of_day(text).map(dates::time_label),
            Kind::Number => cell::all_digits(plain).map(str::to_owned),
            Kind::Date => Written::parse(text).and_then(|date| date.period_label()),
            Kind::DateTime => Written::parse(text).and_then(|date| self.instant(&date)?.label()),
            Kind::Text | Kind::Boolean => None,
        };
        // Adding zero turns -0 into 0.
        exact.unwrap_or_else(|| self.kind.label(value + 0.0))
    }

    /// Whether a label marks a gap. `is_quoted` says that quotes set it apart as text.
    pub fn is_gap_among_text(&self, label: &str, is_quoted: bool) -> bool {
        let always = match self.is_for_format_1 {
            true => label == "NA",
            false => (label == "NA" && !is_quoted) || cell::is_sheet_error(label),
        };
        self.missing.is_spelled(label) || (always && !self.keeps_labels)
    }

    /// Whether rows that were read in the `earlier` style would be read the same in this one.
    pub fn extends(&self, earlier: &Self) -> bool {
        let point = earlier.point.or(self.point.filter(|&point| point == b'.'));
        let has_long_clock = earlier.has_long_clock.or(self.has_long_clock);
        *self == Self { point, has_long_clock, ..earlier.clone() }
    }

    /// What a model keeps of it.
    pub fn notation(&self) -> Notation {
        let blank = self.keeps_labels.then(String::new);
        Notation {
            unit: match self.unit {
                "" => Unit::Bare,
                "%" => Unit::Percent,
                CLOCK => Unit::Clock,
                sign => Unit::Currency(sign.to_owned()),
            },
            decimal: self.point.filter(|_| self.kind == Kind::Number).map(char::from),
            dates: self.orders.into_iter().flatten().next(),
            century: self.century,
            has_zone: (self.kind == Kind::DateTime).then_some(self.has_zone),
            missing: self.missing.labels().iter().cloned().chain(blank).collect(),
            is_codes: self.is_codes,
            ..Notation::default()
        }
    }
}

/// What the other columns show.
#[derive(Default)]
pub struct Neighbours {
    /// Whether any column of numbers has decimal points, and decimal commas.
    pub has_points: bool,
    pub has_commas: bool,
    /// What marks gaps in the columns that are not text.
    pub markers: Vec<String>,
}

/// Everything that bears on one column's style.
pub struct Case<'a> {
    pub name: &'a str,
    pub evidence: &'a Evidence,
    /// Whether the evidence is that of every row.
    pub is_complete: bool,
    pub neighbours: &'a Neighbours,
    pub separator: u8,
    pub options: &'a ReadOptions,
    pub declared: &'a [Declared],
    /// The column as a model was fitted on it, if these are new rows for that model.
    pub fitted: Option<&'a Field>,
}

/// Why there is no style.
pub enum Open<'a> {
    /// More rows may settle it.
    Unseen,
    /// No row does: the value at fault, what follows it in the message, and the way on.
    Refused(&'a Entry, String, String),
}

type Decided<'a, T> = Result<T, Open<'a>>;

impl<'a> Case<'a> {
    pub fn style(&self) -> Decided<'a, Style> {
        let kind = self.kind()?;
        let is_fitted_codes = self.fitted.map(|field| field.notation.is_codes);
        let mut style = Style { kind, point: Some(b'.'), ..self.gaps(kind)? };
        match kind {
            Kind::Number => {
                self.require(self.evidence.numbers_agree())?;
                (style.point, style.unit) = (self.point()?, self.evidence.unit());
                style.has_long_clock = self.has_long_clock()?;
                style.is_codes = is_fitted_codes
                    .unwrap_or_else(|| self.evidence.numbers().any(|(digits, _)| digits.is_code));
            }
            Kind::Date | Kind::DateTime => {
                let dates = || self.evidence.dates().map(|(dated, _)| dated);
                style.orders = [self.order(0)?, self.order(1)?, self.order(2)?];
                style.has_short_years = dates().any(|dated| dated.has_short_year);
                style.has_zone = dates().any(|dated| dated.has_zone);
                style.century = self.century(style.orders)?;
            }
            Kind::Text => {
                style.is_for_format_1 =
                    self.fitted.is_some_and(|of| of.notation.unit == Unit::Unknown);
            }
            Kind::Boolean => {}
        }
        Ok(style)
    }

    /// Whether the decimal mark is taken to be a point only because no comma has been met.
    pub fn is_provisional(&self) -> bool {
        !self.is_complete
            && self.options.decimal.is_none()
            && self.evidence.point().is_none()
            && self.evidence.numbers().any(|(digits, _)| digits.is_doubtful())
    }

    /// Goes on only if the rows so far are `enough`, or are all that there are.
    fn require(&self, enough: bool) -> Decided<'a, ()> {
        if enough || self.is_complete { Ok(()) } else { Err(Open::Unseen) }
    }

    fn refuse(&self, entry: &'a Entry, problem: &str, help: &str) -> Open<'a> {
        match self.is_complete {
            true => Open::Refused(entry, problem.to_owned(), help.to_owned()),
            false => Open::Unseen,
        }
    }

    fn kind(&self) -> Decided<'a, Kind> {
        let (evidence, fitted) = (self.evidence, self.fitted.map(|field| field.kind));
        if fitted == Some(Kind::Text) || self.options.text.iter().any(|name| name == self.name) {
            return Ok(Kind::Text);
        }
        self.require(evidence.shows_kind())?;
        match (evidence.kind(), fitted, evidence.measure_unit()) {
            (None | Some(Kind::Text), Some(fitted), _) => Ok(fitted),
            (Some(Kind::Text), None, Some(unit)) if evidence.has_many_words() => {
                let help = format!(
                    "remove the `{unit}` to use them as numbers, or pass {} to use them as categories",
                    TEXT.quoted(self.name)
                );
                let first = evidence.first(Spelling::Word { is_measure: true });
                Err(first.map_or(Open::Unseen, |first| {
                    self.refuse(first, "one of many numbers with a unit", &help)
                }))
            }
            (kind, ..) => Ok(kind.unwrap_or_default()),
        }
    }

    /// A style that knows only what marks a gap.
    fn gaps(&self, kind: Kind) -> Decided<'a, Style> {
        let mut markers = self.options.na.clone();
        markers.extend(self.fitted.iter().flat_map(|field| field.notation.missing.clone()));
        let keeps_labels = markers.iter().any(|marker| marker.trim().is_empty());
        let mut doubted = Vec::new();
        for declared in self.declared.iter().filter(|_| !keeps_labels) {
            match declared.is_certain {
                true => markers.push(declared.marker.clone()),
                false => doubted.push(declared.clone()),
            }
        }
        if kind == Kind::Text && !keeps_labels && self.fitted.is_none() {
            for marker in self.evidence.markers().filter(|marker| !cell::is_sheet_error(marker)) {
                let is_gap = self.neighbours.markers.iter().any(|other| other == marker);
                self.require(is_gap || markers.iter().any(|other| other == marker))?;
                markers.extend(is_gap.then(|| marker.to_owned()));
            }
        }
        Ok(Style { missing: Missing::new(&markers), keeps_labels, doubted, ..Style::default() })
    }

    /// The decimal mark: the user's, the column's own, the model's, or that of the other columns.
    fn point(&self) -> Decided<'a, Option<u8>> {
        let doubt = |is_comma: bool| {
            let mut numbers = self.evidence.numbers();
            numbers.find(|(of, _)| of.is_doubtful() && of.has_comma == is_comma).map(|of| of.1)
        };
        let shown = self.options.decimal.map(|point| point as u8).or(self.evidence.point());
        let Some(first) = doubt(true).or(doubt(false)).filter(|_| shown.is_none()) else {
            return Ok(shown);
        };
        let Neighbours { has_points, has_commas, .. } = *self.neighbours;
        let fitted = self.fitted.and_then(|field| field.notation.decimal).map(|point| point as u8);
        // `1.234` is in doubt only where something hints at decimal commas.
        let hints = self.separator == b';' || has_commas || fitted == Some(b',');
        if doubt(true).is_none() && !hints {
            return Ok(Some(b'.'));
        }
        self.require(false)?;
        let by_neighbours = match (self.separator, has_points, has_commas) {
            (_, true, false) => Some(b'.'),
            (b';', false, true) => Some(b','),
            (b',', ..) => None,
            (_, false, true) => doubt(true).map(|_| b','),
            _ => None,
        };
        let by_separator = (self.separator == b',' && !has_commas).then_some(b'.');
        let is_contested = fitted == Some(b',') && doubt(true).is_none() && by_separator.is_some();
        match by_neighbours.or(fitted).or(by_separator) {
            Some(point) if by_neighbours.is_some() || !is_contested => Ok(Some(point)),
            _ => Err(self.refuse(
                first,
                "which is ambiguous: no value shows whether its mark is for decimals or for thousands",
                &format!("pass {} or {}", DECIMAL.is("."), DECIMAL.is(",")),
            )),
        }
    }

    fn has_long_clock(&self) -> Decided<'a, Option<bool>> {
        let first = |is_long| {
            let is_such = |clock| (clock == Clock::Long) == is_long;
            self.evidence.numbers().find(|(digits, _)| digits.clock.is_some_and(is_such))
        };
        match (first(true), first(false)) {
            (Some(_), Some((_, short))) => Err(self.refuse(
                short,
                "which is ambiguous: among times with three parts, it may lack its hours or its seconds",
                &format!("write them all alike, or pass {}", TEXT.quoted(self.name)),
            )),
            (long, short) => Ok(long.or(short).map(|_| long.is_some())),
        }
    }

    /// The order of the dates that have one of the [`GAPS`]: the user's, their own, or the model's.
    fn order(&self, gap: usize) -> Decided<'a, Option<DateOrder>> {
        let mut dates = self.evidence.dates().filter(|(dated, _)| dated.gap == Some(gap));
        let best = self.evidence.best_orders(gap);
        let (None, Some(&first)) = (self.options.dates, best.first()) else {
            return Ok(self.options.dates);
        };
        if let Some((_, misfit)) = dates.clone().find(|(dated, _)| !dated.fits[first as usize]) {
            let problem = "whose day and month are not in the order of the other dates";
            return Err(self.refuse(misfit, problem, "write them all alike"));
        }
        let Some((_, doubt)) = dates.find(|(dated, _)| dated.is_doubtful && best.len() > 1) else {
            return Ok((best.len() == 1).then_some(first));
        };
        self.require(false)?;
        match self.fitted.and_then(|field| field.notation.dates) {
            Some(fitted) if best.contains(&fitted) => Ok(Some(fitted)),
            _ => Err(self.refuse(
                doubt,
                "which is ambiguous: no date that is written like it shows which number is the day",
                &format!(
                    "pass {} if the day comes first, or {} if the month does",
                    DATES.is("dmy"),
                    DATES.is("mdy")
                ),
            )),
        }
    }

    /// The century of two-digit years: the user's, the model's, or the one that their run shows.
    fn century(&self, orders: [Option<DateOrder>; 3]) -> Decided<'a, Option<i32>> {
        let given = self.options.century.or(self.fitted.and_then(|field| field.notation.century));
        let order = |dated: Dated| dated.gap.and_then(|gap| orders[gap]).unwrap_or(DateOrder::Dmy);
        let mut dates = self.evidence.dates();
        let disputed = dates.find(|&(dated, _)| dated.is_disputed[order(dated) as usize]);
        let (None, Some((dated, entry))) = (given, disputed) else { return Ok(given) };
        self.require(false)?;
        let [early, late] = [1930, 2000].map(|year| CENTURY.is(year));
        let problem = "which is ambiguous: no date in the column shows its century";
        let help = || {
            format!("pass {early} for the years from 1930 to 2029, or {late} for those from 2000")
        };
        let year = self.evidence.first_year(order(dated));
        year.map(Some).ok_or_else(|| self.refuse(entry, problem, &help()))
    }
}
