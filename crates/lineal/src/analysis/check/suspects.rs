//! The bounded set of rows that a scan holds in memory, among which outliers are looked for.

use serde::{Deserialize, Serialize};

use crate::design::{Block, Design, starts};
use crate::fit::RowValues;
use crate::moments::{Measured, Root, Whitening};
use crate::source::RowId;

/// Up to this many rows are all held. Of more, an even sample of this size is.
pub(super) const HELD: u64 = 4_000;
/// How many unusual rows are held besides.
const UNUSUAL: usize = 1_000;
/// With more columns, each row's leverage is taken to be shared with no other row.
const WIDEST: usize = 100;

/// One row. Everything but its time is multiplied by the root of its weight.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Point {
    pub id: RowId,
    /// Its residual, in standard deviations.
    pub residual: f64,
    pub leverage: f64,
    /// Its columns, in coordinates in which those of all the rows are orthonormal.
    pub coordinates: Vec<f64>,
    /// Its weight in each of the watched estimates.
    pub pulls: Vec<f64>,
    /// Its level of each factor whose effects the coordinates leave out.
    pub levels: Vec<u32>,
    pub time: f64,
    pub is_sampled: bool,
}

impl Point {
    pub fn strongest_pull(&self) -> f64 {
        self.pulls.iter().fold(0.0, |most, pull| pull.abs().max(most))
    }

    /// Its squared residual under a fit without it.
    fn unusualness(&self) -> f64 {
        if self.leverage > 0.99 {
            f64::MAX
        } else {
            (self.residual / (1.0 - self.leverage)).powi(2)
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SuspectPlan {
    coordinates: Option<Whitening>,
    pulls: Whitening,
    estimates: usize,
    factors: Vec<usize>,
    starts: Vec<u64>,
    /// One row in so many is sampled.
    period: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Suspects {
    sampled: Vec<Point>,
    unusual: Vec<Point>,
}

impl SuspectPlan {
    /// `estimates` has a row for each watched estimate.
    pub fn new(measured: &Measured, root: &Root, estimates: &Root) -> Self {
        let design = &measured.design;
        // With instruments the residuals are not orthogonal to these columns.
        let has_coordinates = (1..=WIDEST).contains(&root.rows.len()) && !design.is_instrumented();
        let large = design.columns.iter().find(|column| column.block.is_some());
        let large = large.filter(|_| !has_coordinates).and_then(|of| design.terms[of.term].factor);
        let random = design.random.iter().map(|term| term.factor);
        let dense = || Whitening::new(&Root::dense(root.matrix().as_ref(), root.origin.clone()));
        Self {
            coordinates: has_coordinates.then(dense),
            pulls: Whitening::new(estimates),
            estimates: estimates.rows.len(),
            factors: design.absorbed.factors.iter().copied().chain(random).chain(large).collect(),
            starts: starts(&measured.read_by_part),
            // An odd period is unlikely to keep step with a cycle in the data.
            period: measured.moments.n.div_ceil(HELD) | 1,
        }
    }

    /// `residuals` are in standard deviations, and `roots` are those of the weights.
    pub fn add(
        &self,
        held: &mut Suspects,
        (design, block): (&Design, &Block<'_>),
        values: &RowValues,
        [residuals, roots]: [&[f64]; 2],
    ) {
        let start = self.starts.get(block.id(0).part as usize).copied().unwrap_or(0);
        let phase = (start + u64::from(block.id(0).row)) % self.period;
        let (due, places) = ((self.period - phase) % self.period, block.places());
        let is_sampled = |row: usize| {
            let ahead = u64::from(places[row] - places[0]);
            ahead >= due && (ahead - due) % self.period == 0
        };
        let is_unusual = |row: usize| residuals[row].abs() > 3.5 * (1.0 - values.leverage[row]);
        let is_held = |&row: &u32| is_unusual(row as usize) || is_sampled(row as usize);
        let rows: Vec<u32> = (0..block.len() as u32).filter(is_held).collect();
        if rows.is_empty() {
            return;
        }
        let (coordinates, pulls) = block.select(&rows, |some| {
            let coordinates = self.coordinates.as_ref().map(|of| of.apply(design, some));
            (coordinates.unwrap_or_default(), self.pulls.apply(design, some))
        });
        for (at, row) in rows.iter().map(|&row| row as usize).enumerate() {
            let own = |all: &[f64]| -> Vec<f64> {
                all.iter().skip(at).step_by(rows.len()).map(|value| value * roots[row]).collect()
            };
            let point = Point {
                id: block.id(row),
                residual: residuals[row],
                leverage: values.leverage[row],
                coordinates: own(&coordinates),
                pulls: own(&pulls[..self.estimates * rows.len()]),
                levels: self.factors.iter().map(|&factor| block.factors[factor][row]).collect(),
                time: design.time.map_or(0.0, |time| block.numbers[time][row]),
                is_sampled: is_sampled(row),
            };
            // A row alone in its level has leverage 1, and moves nothing else.
            let is_alone =
                point.leverage > 0.99 && point.pulls.iter().all(|pull| pull * pull < 0.5);
            if point.is_sampled {
                held.sampled.push(point);
            } else if !is_alone {
                held.unusual.push(point);
            }
        }
        held.bound(2 * UNUSUAL);
    }
}

impl Suspects {
    fn bound(&mut self, slack: usize) {
        // Only rows with counts can come so often.
        self.sampled.truncate(2 * HELD as usize);
        if self.unusual.len() > slack {
            self.unusual.sort_by(|a, b| b.unusualness().total_cmp(&a.unusualness()));
            self.unusual.truncate(UNUSUAL);
        }
    }

    pub fn merge(&mut self, later: Self) {
        self.sampled.extend(later.sampled);
        self.unusual.extend(later.unusual);
        self.bound(2 * UNUSUAL);
    }

    /// All of them, in the data's order.
    pub fn into_points(mut self) -> Vec<Point> {
        self.bound(UNUSUAL);
        self.sampled.append(&mut self.unusual);
        self.sampled.sort_by_key(|point| point.id);
        self.sampled
    }
}
