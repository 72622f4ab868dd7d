//! Tells the totals and averages that a spreadsheet adds to a table from its rows.

use super::cell::Spelled;

/// Up to so many rows, exact sums are totals even without a label, and medians are exact.
pub const SHORT_TABLE: usize = 256;

/// What a row's label says that its numbers are.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Total,
    Average,
    Median,
    Least,
    Greatest,
    Count,
    Deviation,
}

pub const LABELS: &[(Claim, &[&str])] = &[
    (Claim::Total, &["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"]),
    (Claim::Total, &["subtotal", "sub-total"]),
    (Claim::Average, &["average", "mean", "avg", "mittelwert", "durchschnitt", "moyenne"]),
    (Claim::Median, &["median", "mediana", "médiane"]),
    (Claim::Least, &["min", "minimum"]),
    (Claim::Greatest, &["max", "maximum"]),
    (Claim::Count, &["count"]),
    (Claim::Deviation, &["stdev", "std dev", "standard deviation"]),
];

impl Claim {
    pub fn of(label: &[u8]) -> Option<Self> {
        let label = label.strip_suffix(b":").unwrap_or(label);
        let is_it = |word: &&str| word.as_bytes().eq_ignore_ascii_case(label);
        LABELS.iter().find(|(_, words)| words.iter().any(is_it)).map(|(claim, _)| *claim)
    }

    /// Whether it is enough by itself. Somebody may be called Max, and be the oldest.
    pub fn stands_alone(self) -> bool {
        matches!(self, Self::Total | Self::Average | Self::Median)
    }
}

/// Whether a label is like `East Total`, `Total (all)` or `All`, which may name data too.
pub fn may_be_subtotal(label: &[u8]) -> bool {
    let labels = ["total", "all", "overall", "world"].map(str::as_bytes);
    let is_it = |word: &[u8]| labels.iter().any(|label| label.eq_ignore_ascii_case(word));
    label.split(|&byte| byte == b' ').any(is_it)
}

/// The numbers of each column, summed with a decimal point and with a decimal comma.
pub struct Sums {
    columns: Vec<[Column; 2]>,
    rows: u64,
    scratch: String,
}

#[derive(Clone, Default)]
struct Column {
    count: f64,
    sum: f64,
    /// The sum of squares about the mean, by Welford's method.
    squares: f64,
    least: f64,
    greatest: f64,
    /// Those of a short table, in order.
    sorted: Vec<f64>,
}

impl Column {
    fn add(&mut self, value: f64) {
        let before = if self.count == 0.0 { value } else { self.sum / self.count };
        let (least, greatest) = (self.least.min(value), self.greatest.max(value));
        (self.least, self.greatest) =
            if self.count == 0.0 { (value, value) } else { (least, greatest) };
        (self.count, self.sum) = (self.count + 1.0, self.sum + value);
        self.squares += (value - before) * (value - self.sum / self.count);
        if self.sorted.len() < SHORT_TABLE {
            self.sorted.insert(self.sorted.partition_point(|&other| other < value), value);
        }
    }

    /// Whether `stated` is what it claims to be, to within a `share` of itself.
    fn bears_out(&self, claim: Claim, stated: f64, share: f64) -> bool {
        let (mean, deviation) = (self.sum / self.count, (self.squares / (self.count - 1.0)).sqrt());
        let is_near = |found: f64| (found - stated).abs() <= share * stated.abs();
        match claim {
            Claim::Total => stated != 0.0 && is_near(self.sum),
            Claim::Average => is_near(mean),
            Claim::Median if self.sorted.len() as f64 == self.count => {
                let count = self.sorted.len();
                is_near(self.sorted[(count - 1) / 2].midpoint(self.sorted[count / 2]))
            }
            // A median lies within a standard deviation of the mean.
            Claim::Median => is_near(mean) || (stated - mean).abs() <= deviation,
            Claim::Least => is_near(self.least),
            Claim::Greatest => is_near(self.greatest),
            Claim::Count => stated == self.count,
            Claim::Deviation => is_near(deviation),
        }
    }
}

impl Sums {
    pub fn new(width: usize) -> Self {
        Self { columns: vec![Default::default(); width], rows: 0, scratch: String::new() }
    }

    /// Adds the cells of one row, each with its column.
    pub fn add<T: AsRef<str>>(&mut self, cells: impl Iterator<Item = (usize, T)>) {
        self.rows += 1;
        for (column, text) in cells {
            let values = numbers(text.as_ref(), &mut self.scratch);
            for (sums, value) in self.columns[column].iter_mut().zip(values) {
                value.into_iter().for_each(|value| sums.add(value));
            }
        }
    }

    /// Whether a labelled row is what it claims, given the rounding of what a sheet shows. One
    /// column will do for a total, as rates and years are not summed.
    pub fn bear_out(&self, claim: Claim, cells: &[String]) -> bool {
        self.judge(cells, |verdicts| match claim {
            Claim::Total => verdicts.iter().any(|(of, stated)| of.bears_out(claim, *stated, 1e-2)),
            _ => verdicts.iter().all(|(of, stated)| of.bears_out(claim, *stated, 1e-2)),
        })
    }

    /// Whether a cell holds the exact sum of its column.
    pub fn is_exactly(&self, column: usize, text: &str) -> bool {
        let mut stated = self.columns[column].iter().zip(numbers(text, &mut String::new()));
        stated.any(|(of, value)| value.is_some_and(|value| of.bears_out(Claim::Total, value, 1e-9)))
    }

    /// Whether a row holds the exact sums of two columns or more, and no other number.
    pub fn are_exactly(&self, cells: &[String]) -> bool {
        self.judge(cells, |verdicts| {
            verdicts.len() > 1
                && verdicts.iter().all(|(of, stated)| of.bears_out(Claim::Total, *stated, 1e-9))
        })
    }

    /// Whether a column sums to so many `times` a row's cell: twice, if the row is among those summed.
    pub fn add_up_to(&self, cells: &[String], times: f64) -> bool {
        self.judge(cells, |verdicts| {
            verdicts.iter().any(|(of, stated)| of.bears_out(Claim::Total, times * stated, 1e-4))
        })
    }

    /// Whether a row dwarfs all the others, as the total of most of them would.
    pub fn are_dwarfed_by(&self, cells: &[String]) -> bool {
        self.judge(cells, |verdicts| {
            verdicts.iter().any(|(of, stated)| 3.0 * of.greatest.max(-of.least) < stated.abs())
        })
    }

    /// Whether `holds` of the row's numbers and their columns, under either decimal mark.
    fn judge(&self, cells: &[String], holds: impl Fn(&[(&Column, f64)]) -> bool) -> bool {
        (0..2).any(|mark| {
            let stated = |(column, text): (usize, &String)| {
                let of = &self.columns.get(column)?[mark];
                let value = numbers(text, &mut String::new())[mark]?;
                (self.rows > 1 && 2.0 * of.count > self.rows as f64).then_some((of, value))
            };
            let verdicts: Vec<_> = cells.iter().enumerate().filter_map(stated).collect();
            !verdicts.is_empty() && holds(&verdicts)
        })
    }
}

/// A cell's number with a decimal point, and with a decimal comma.
fn numbers(text: &str, scratch: &mut String) -> [Option<f64>; 2] {
    let spelled = Spelled::new(text);
    let by_point = fast_float2::parse(text).ok().or_else(|| spelled.value(b'.', scratch));
    let has_mark = spelled.has(b'.') || spelled.has(b',');
    [by_point, if has_mark { spelled.value(b',', scratch) } else { by_point }]
        .map(|value| value.filter(|value: &f64| value.is_finite()))
}
