//! The few rows that move a fit most.

use serde::{Deserialize, Serialize};

use super::InfluentialRow;
use super::excerpt::row_names;
use super::outliers::says_more;
use crate::base::{Place, finite};
use crate::design::Block;
use crate::fit::{Residuals, RowValues};
use crate::pass::Executor;
use crate::source::RowId;

const KEPT: usize = 5;

/// For each, Cook's distance, the row, its leverage and its studentised residual.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Influential(Vec<(f64, RowId, f64, f64)>);

impl Influential {
    pub fn add(&mut self, residuals: &Residuals, block: &Block<'_>, values: &RowValues) {
        let least = self.0.get(KEPT - 1).map_or(-1.0, |last| last.0);
        let rows = values.standardized.iter().zip(&values.leverage).take(block.len()).enumerate();
        let larger = rows.filter_map(|(row, (&standardized, &leverage))| {
            let distance = residuals.cooks_distance(standardized, leverage);
            (distance > least)
                .then(|| (distance, block.id(row), leverage, residuals.studentized(values, row)))
        });
        self.merge(Self(larger.collect()));
    }

    pub fn merge(&mut self, later: Self) {
        self.0.extend(later.0);
        self.0.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.0.truncate(KEPT);
    }

    pub fn ids(&self) -> Vec<RowId> {
        self.0.iter().map(|row| row.1).collect()
    }

    pub fn located(&self, executor: &Executor<'_>, read_by_part: &[u64]) -> Vec<InfluentialRow> {
        let row = |&(cooks_distance, id, leverage, studentized): &(f64, RowId, f64, f64)| {
            let place = executor.locate(id, read_by_part);
            InfluentialRow::new(id, place, [leverage, studentized, cooks_distance])
        };
        self.0.iter().map(row).collect()
    }
}

impl InfluentialRow {
    pub(super) fn new(id: RowId, place: Place, figures: [f64; 3]) -> Self {
        let (Place { source, line, row }, [leverage, studentized, cooks_distance]) =
            (place, figures);
        let studentized_residual = finite(studentized);
        Self { id, source, line, row, name: None, leverage, studentized_residual, cooks_distance }
    }

    /// Gives rows the names that the data has for them, which may take a reading.
    pub(super) fn name_all(rows: &mut [Self], executor: &Executor<'_>) {
        let names = row_names(executor, &Vec::from_iter(rows.iter().map(|row| row.id)));
        for (own, name) in rows.iter_mut().zip(names) {
            own.name = name.filter(|name| says_more(name, own.row));
        }
    }
}
