//! Rows that pile up at the end of a column's range: a cap on the response, or a code for "missing".

use serde::{Deserialize, Serialize};

use crate::base::{FAMILY, NA, Note, QUANTILE, dot, note, words};
use crate::design::{Block, Expr};
use crate::moments::Measured;

/// One end of a column's range.
#[derive(Clone, Serialize, Deserialize)]
struct End {
    name: String,
    number: usize,
    value: f64,
    /// The other end.
    far: f64,
    is_response: bool,
    rows: f64,
    /// The distance to the next value, and how many rows have that.
    next: (f64, f64),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piles(Vec<End>);

/// Such as -99, -99.99 or 9999. Plain 9 and 99 are too often real.
fn looks_like_code(value: f64) -> bool {
    let digits: Vec<char> = value.to_string().chars().filter(char::is_ascii_digit).collect();
    digits.iter().all(|&digit| digit == '9') && digits.len() >= if value < 0.0 { 2 } else { 3 }
}

impl End {
    fn meet(&mut self, (distance, rows): (f64, f64)) {
        if distance < self.next.0 {
            self.next = (distance, rows);
        } else if distance == self.next.0 {
            self.next.1 += rows;
        }
    }

    /// It lies as far from the other values as a third of their range, or alone below zero.
    fn is_code(&self) -> bool {
        let (gap, rest) = (self.next.0, (self.far - self.value).abs() - self.next.0);
        let is_alone_negative =
            self.value < 0.0 && self.value < self.far && self.value + gap >= 0.0;
        looks_like_code(self.value) && rest > 0.0 && (3.0 * gap >= rest || is_alone_negative)
    }

    fn is_cap(&self, n: f64) -> bool {
        // Surveys often put the mean of the top few in their place, well beyond the rest.
        let gap = if self.rows >= 20.0 && self.rows < 0.1 * n { 0.8 } else { 0.2 };
        let has_inner_values = self.next.0 < gap * (self.far - self.value).abs();
        let least = (8.0 * self.next.1).max(0.01 * n);
        self.is_response && has_inner_values && self.rows >= least && !self.is_code()
    }
}

impl Piles {
    /// Watches both ends of the response, and any end of a numeric column that could be a code.
    pub fn new(measured: &Measured) -> Self {
        let (design, mut ends) = (&measured.design, Vec::new());
        let response = &design.frame.numbers[design.responses[0].number].expr;
        let numbers = &design.frame.numbers;
        for (number, (own, span)) in numbers.iter().zip(&measured.spans).enumerate() {
            let Expr::Input(input) = own.expr else { continue };
            // A later copy has lost the absorbed effects.
            let is_first = numbers[..number].iter().all(|earlier| earlier.expr != own.expr);
            let is_response = response.inputs() == [input];
            for (value, far) in [(span.min, span.max), (span.max, span.min)] {
                if is_first && (is_response || looks_like_code(value)) {
                    let (name, next) = (design.frame.inputs[input].name.clone(), (f64::MAX, 0.0));
                    ends.push(End { name, number, value, far, is_response, rows: 0.0, next });
                }
            }
        }
        Self(ends)
    }

    pub fn add(&mut self, block: &Block<'_>) {
        for end in &mut self.0 {
            let (values, own, reach) = (block.numbers[end.number], end.value, end.next.0);
            let count = |distance: f64| {
                dot(values, values, |value, _| f64::from((value - own).abs() == distance))
            };
            if dot(values, values, |value, _| f64::from((value - own).abs() <= reach)) > 0.0 {
                let distances = values.iter().map(|value| (value - own).abs());
                let nearest = distances.filter(|&distance| distance > 0.0).fold(reach, f64::min);
                end.rows += count(0.0);
                end.meet((nearest, count(nearest)));
            }
        }
    }

    pub fn merge(&mut self, later: Self) {
        for (end, more) in self.0.iter_mut().zip(later.0) {
            end.rows += more.rows;
            end.meet(more.next);
        }
    }

    /// Whether half of `n` rows have the response at one of its ends.
    pub fn is_mostly_tied(&self, n: f64) -> bool {
        self.0.iter().any(|end| end.is_response && 2.0 * end.rows >= n)
    }

    /// The share of `n` rows whose response is zero, if none is less.
    pub fn zeros(&self, n: f64) -> f64 {
        let end = self.0.iter().find(|end| end.is_response && end.value == 0.0 && end.far > 0.0);
        end.map_or(0.0, |end| end.rows / n)
    }

    /// Whether a tenth of `n` rows have the response at a cap or a floor.
    pub fn is_cut_off(&self, n: f64) -> bool {
        self.0.iter().any(|end| end.is_cap(n) && 10.0 * end.rows >= n)
    }

    /// The values that seem to mean "missing".
    pub fn codes(&self) -> Vec<f64> {
        let mut codes: Vec<f64> =
            self.0.iter().filter(|end| end.is_code()).map(|end| end.value).collect();
        codes.sort_by(f64::total_cmp);
        codes.dedup();
        codes
    }

    pub fn notes(&self, n: f64) -> Vec<Note> {
        let note = |end: &End| {
            let (name, value) = (&end.name, words::number(end.value, 15));
            let rows = words::counted(end.rows as u64, "row");
            if end.is_code() {
                return Some(note!(
                    MissingCode,
                    "`{name}` is {value} in {rows}, far from its other values. If that is a code for a missing value, add {}.",
                    NA.is(&value)
                ));
            }
            let (side, limit) =
                if end.value > end.far { ("greatest", "cap") } else { ("least", "floor") };
            let advice = match end.rows < 0.3 * n {
                true => format!("The median suffers less: compare {}.", QUANTILE.is(0.5)),
                false => format!(
                    "With so many, model which rows are at the {limit} with {}, and the other rows apart.",
                    FAMILY.is("binomial")
                ),
            };
            end.is_cap(n).then(|| note!(
                Capped,
                "`{name}` has {rows} at its {side} value, {value}, which looks like a {limit}. Values cut off there flatten the slopes. {advice}"
            ))
        };
        self.0.iter().filter_map(note).collect()
    }
}
