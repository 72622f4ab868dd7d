//! Where rows come from.
//!
//! A [`Source`] divides its rows into *parts*, whose edges depend on the data alone. Threads read
//! parts side by side, each as a series of [`Batch`]es that hold only the columns asked for.

mod arrow;
mod cache;
pub(crate) mod calendar;
mod combinations;
pub mod dates;
mod decoder;
mod fingerprint;
mod labels;
mod lagged;
mod map;
mod missing;
mod notation;
mod sparse;
mod split;
mod table;
mod zone;

use arrow_array::temporal_conversions::timestamp_us_to_datetime;
use serde::{Deserialize, Serialize};

pub use crate::base::Place;
pub use arrow::Arrow;
pub(crate) use cache::{BUDGET, Cache, Loading};
pub(crate) use calendar::{Calendar, TimeGrid};
pub(crate) use combinations::{Combinations, cross_level, uncross_level};
pub use decoder::Decoder;
pub(crate) use fingerprint::{Figure, Fingerprint, Fingerprinter};
pub use labels::{Dictionary, Labels, Levels, MISSING, distinct_names};
pub(crate) use lagged::{LagMemory, LagTable, Lagged, Timeline};
pub use map::map_rows;
pub use missing::{Missing, SHEET_ERRORS};
pub use notation::{Notation, Percent, Unit};
pub use sparse::{SparseRows, SparseTable};
pub(crate) use split::{Gathered, Split, group_name};
pub use table::Table;
pub(crate) use zone::{from_clock, on_clock, to_clock};

use crate::base::{ErrorKind, Note, Result};

/// What a [`Reader`] hands its batches to.
pub type Take<'a> = &'a mut dyn FnMut(&Batch<'_>) -> Result<()>;

/// A table that can be read any number of times, in parallel.
pub trait Source: Send + Sync {
    /// What messages call it: a path, or `the data`.
    fn name(&self) -> &str {
        "the data"
    }

    /// The names of its columns, all different.
    fn columns(&self) -> &[String];

    /// What one column holds. Only columns that a model uses are asked about, so a source may
    /// look further ahead here, and may refuse a column that it cannot read.
    fn field(&self, column: usize) -> Result<Field>;

    /// The same for new rows of a model whose column was `fitted`. What the column's own values
    /// leave open is read as it was there, until [`field`](Self::field) is asked again.
    fn field_like(&self, column: usize, _fitted: &Field) -> Result<Field> {
        self.field(column)
    }

    /// How often later rows have overturned what it inferred from earlier ones. Work that spans a
    /// revision must be done again: see [`until_settled`].
    fn revisions(&self) -> usize {
        0
    }

    /// Starts one reading of all the rows.
    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>>;

    /// Where a user would find a row that a scan has reached. This is called for a few rows only.
    fn locate(&self, row: RowId) -> Place;

    /// Whether its numbers are in memory already, so that a second copy would save no time.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// Whether another scan could give other values without its knowing, as a query may. A scan
    /// that does is then refused. Such a source must make no [`revisions`](Self::revisions).
    fn can_vary(&self) -> bool {
        false
    }

    /// Itself, if it is a sparse table.
    fn as_sparse(&self) -> Option<&SparseTable<'_>> {
        None
    }

    /// What was inferred or counted while reading.
    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }
}

/// Does `work`, and does it again if the count of `revisions` has changed meanwhile.
///
/// A source can so start on the word of its first rows, and still give what all of them show.
pub fn until_settled<T>(
    revisions: impl Fn() -> usize,
    mut work: impl FnMut() -> Result<T>,
) -> Result<T> {
    loop {
        let (before, outcome) = (revisions(), work());
        let is_stopped = outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Interrupted);
        if is_stopped || revisions() == before {
            return outcome;
        }
    }
}

/// How many rows each part of a table in memory should have, to keep the threads evenly busy.
pub fn rows_per_part(rows: usize) -> usize {
    (rows / 32).next_multiple_of(1 << 12).clamp(1 << 12, 1 << 16)
}

/// One reading of a [`Source`].
pub trait Scan: Sync {
    /// Roughly how many parts there are, for progress and to avoid starting idle threads.
    fn parts(&self) -> usize;

    /// A reader for one thread.
    fn reader(&self) -> Box<dyn Reader + '_>;
}

/// One thread's share of a [`Scan`]. It owns the buffers that its batches borrow.
pub trait Reader {
    /// Hands the rows of `part` to `take`, in order, or returns `false` if it lies past the end.
    ///
    /// Across the readers of a scan every part is read once and they are handed out in increasing
    /// order, so a reader may wait for the part before its own.
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool>;

    /// The same, but a batch may come without its columns unless `is_wanted` says otherwise of its
    /// first row and its length.
    fn read_some(
        &mut self,
        part: usize,
        _is_wanted: &dyn Fn(RowId, usize) -> bool,
        take: Take<'_>,
    ) -> Result<bool> {
        self.read(part, take)
    }
}

/// What a column holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The type of its values.
    pub kind: Kind,
    /// A data frame's own order of categories, or empty.
    pub order: Vec<String>,
    /// Whether it only names the rows, as R's row names and pandas' index do. `.` leaves it out.
    pub is_row_name: bool,
    /// How its values are written.
    #[serde(default)]
    pub notation: Notation,
}

impl From<Kind> for Field {
    fn from(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}

/// The type of a column's values. A column with no values at all holds numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Numbers.
    #[default]
    Number,
    /// Text. It can be read as numbers only where every value is one.
    Text,
    /// 0 and 1 as numbers; `false` and `true` as labels.
    Boolean,
    /// Days since 1970 as numbers; `2024-03-01` as labels.
    Date,
    /// Seconds since 1970 as numbers; `2024-03-01T12:00:00` as labels.
    DateTime,
}

impl Kind {
    /// What values of this kind are called.
    pub fn plural(self) -> &'static str {
        match self {
            Kind::Number => "numbers",
            Kind::Text => "text",
            Kind::Boolean => "true and false",
            Kind::Date => "dates",
            Kind::DateTime => "dates with times",
        }
    }

    /// The label of a value of this kind, given as a number.
    pub fn label(self, value: f64) -> String {
        let seconds = if self == Kind::Date { value * 86_400.0 } else { value };
        let time = || timestamp_us_to_datetime((seconds * 1e6).round() as i64);
        let label = match self {
            Kind::Number | Kind::Text => None,
            Kind::Boolean => Some((value != 0.0).to_string()),
            Kind::Date if value.fract() == 0.0 => time().map(|time| time.date().to_string()),
            Kind::Date | Kind::DateTime => time().map(|time| format!("{time:?}")),
        };
        label.unwrap_or_else(|| value.to_string())
    }
}

/// A column to read, and the form to read it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    /// Its position in [`Source::columns`]. One column may be asked for in both forms.
    pub column: usize,
    /// The form.
    pub form: Form,
}

/// The forms in which values reach a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Form {
    /// See [`Column::Numbers`].
    Numbers,
    /// See [`Column::Labels`]. A number's label is its shortest decimal form, so that `1.0` and
    /// `1` are one level; integers keep all their digits.
    Labels,
    /// Numbers too, but a time that has a zone is as the clocks there show it. Only such a column is asked for so.
    Clock,
}

impl Form {
    /// What one value takes in memory.
    fn bytes(self) -> usize {
        if self == Self::Labels { size_of::<u32>() } else { size_of::<f64>() }
    }
}

/// Some consecutive rows of one part.
pub struct Batch<'a> {
    /// The first row.
    pub first: RowId,
    /// How many rows.
    pub rows: usize,
    /// One column for each [`Request`], in the form requested.
    pub columns: &'a [Column<'a>],
}

/// The values of one column in a [`Batch`].
#[derive(Clone, Copy)]
pub enum Column<'a> {
    /// Numbers, with NaN for a missing value.
    Numbers(&'a [f64]),
    /// Labels.
    Labels(Labels<'a>),
}

/// Identifies a row, and sorts in the source's order. [`Source::locate`] makes it readable.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct RowId {
    /// The part that holds it.
    pub part: u32,
    /// Its position in the part, from 0.
    pub row: u32,
}

/// Computes new columns with one value for every row of a source, as prediction does.
pub trait RowMap: Sync {
    /// The columns that it reads.
    fn requests(&self) -> &[Request];

    /// The names of the columns that it adds.
    fn outputs(&self) -> Vec<String>;

    /// A mapper for one thread.
    fn mapper(&self) -> Mapper<'_>;

    /// What it met in the rows mapped so far.
    fn notes(&self) -> Vec<Note>;
}

/// Appends to each output one value for every row of the batch: NaN where there is none.
pub type Mapper<'a> = Box<dyn FnMut(&Batch<'_>, &mut [Vec<f64>]) -> Result<()> + 'a>;
