//! Scores of a model with a large factor. Few entries of each are not zero until it is whitened, so
//! they are multiplied first.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::lone_rows::LoneRows;
use super::scores::Scoring;
use super::{MAX_HELD, Sandwich};
use crate::base::{LARGE_MATRIX, Result, congruent, norm};
use crate::design::{Block, Frame};
use crate::moments::Whitening;
use crate::pass::{Executor, Pass, Recode};

/// The most that rounding may change a whitened meat by, as a share of its usual entry.
const WORST_ERROR: f64 = 1e-10;

#[derive(Serialize, Deserialize)]
pub(crate) struct SparseScores {
    /// See [`Design::sparse_rows`](crate::design::Design::sparse_rows).
    entries: Vec<(u32, f64)>,
    /// See [`Scoring::fill`].
    pub(super) multipliers: Vec<[f64; 2]>,
    /// Each row's cell, or else its time.
    cells: Vec<[u32; 2]>,
    pub(super) times: Vec<f64>,
    pub(super) lone: LoneRows,
}

impl SparseScores {
    #[inline(always)]
    pub(super) fn row(&self, row: usize, stride: usize) -> &[(u32, f64)] {
        &self.entries[row * stride..][..stride]
    }
}

/// What the rows will be sorted by.
#[derive(Serialize, Deserialize)]
pub(super) enum Key {
    Cell([usize; 2]),
    /// With what gives their leverages.
    Time(usize, Whitening),
}

/// Keeps every row's score.
#[derive(Serialize, Deserialize)]
pub(crate) struct SparsePass {
    pub(super) scoring: Scoring,
    pub(super) key: Key,
}

impl Pass for SparsePass {
    type State = SparseScores;

    fn start(&self) -> SparseScores {
        let (entries, multipliers, cells, times) = Default::default();
        SparseScores { entries, multipliers, cells, times, lone: LoneRows::new(&self.scoring) }
    }

    fn fold(&self, state: &mut SparseScores, block: &Block<'_>) -> Result<()> {
        let filled = self.scoring.fill(block);
        state.entries.extend(self.scoring.design.sparse_rows(block, &self.scoring.origin));
        state.multipliers.extend((0..block.len()).map(|row| [filled[0][row], filled[1][row]]));
        match &self.key {
            Key::Cell(factors) => state
                .cells
                .extend((0..block.len()).map(|row| factors.map(|of| block.factors[of][row]))),
            Key::Time(time, whitening) => {
                state.times.extend(block.numbers[*time]);
                state.lone.add((&self.scoring, whitening), block, &filled, true);
            }
        }
        Ok(())
    }

    fn merge(
        &self,
        state: &mut SparseScores,
        later: SparseScores,
        recode: &Recode<'_>,
    ) -> Result<()> {
        if let Key::Cell(factors) = self.key {
            state.cells.extend(
                later.cells.iter().map(|cell| [0, 1].map(|at| recode.code(factors[at], cell[at]))),
            );
        }
        state.entries.extend(later.entries);
        state.multipliers.extend(later.multipliers);
        state.times.extend(later.times);
        state.lone.merge(later.lone);
        Ok(())
    }
}

impl Sandwich {
    /// How many entries a row has, if the rows are here and take less memory so than `count` whole scores.
    pub(super) fn sparse_stride(&self, executor: &Executor<'_>, count: usize) -> Option<usize> {
        let width = self.whitener().origin.len();
        let stride = self.design.entries_per_row(width);
        let held = self.n as usize * (2 * stride + 3);
        let is_smaller = held < (count.saturating_mul(width) / 4).min(MAX_HELD);
        (width >= LARGE_MATRIX && is_smaller && !executor.is_remote()).then_some(stride)
    }

    /// Products of scores in whitened coordinates, unless the columns are so alike that it loses digits.
    pub(super) fn whitened(&self, products: &Mat<f64>) -> Option<Mat<f64>> {
        let rows = self.whitener().matrix();
        let whitened = congruent(products.as_ref(), rows.transpose());
        let size = |at: usize| products[(at, at)] * norm(rows.col_as_slice(at)).powi(2);
        let error = f64::EPSILON * (0..rows.ncols()).map(size).sum::<f64>();
        let usual = whitened.diagonal().column_vector().sum() / rows.nrows() as f64;
        (error <= WORST_ERROR * usual).then_some(whitened)
    }

    /// The sum of the outer products of the scores of at most so many cells, if this way suits them.
    pub(super) fn by_cell(
        &self,
        executor: &Executor<'_>,
        frame: &Frame,
        (factors, count): ([usize; 2], usize),
    ) -> Result<Option<Mat<f64>>> {
        let Some(stride) = self.sparse_stride(executor, count) else { return Ok(None) };
        let pass = SparsePass { scoring: self.scoring(), key: Key::Cell(factors) };
        let (scores, width) = (executor.run(frame, &pass)?.state, pass.scoring.origin.len());
        let mut order = Vec::from_iter(0..scores.cells.len());
        order.sort_by_key(|&row| scores.cells[row]);
        let (mut products, mut sums, mut met) =
            (Mat::zeros(width, width), vec![0.0; width], Vec::new());
        for cell in order.chunk_by(|&a, &b| scores.cells[a] == scores.cells[b]) {
            for &row in cell {
                for &(column, value) in scores.row(row, stride) {
                    sums[column as usize] += value * scores.multipliers[row][0];
                    met.push(column as usize);
                }
            }
            met.sort_unstable();
            met.dedup();
            for &b in &met {
                let column = products.col_as_slice_mut(b);
                met.iter().for_each(|&a| column[a] += sums[a] * sums[b]);
            }
            met.drain(..).for_each(|column| sums[column] = 0.0);
        }
        Ok(self.whitened(&products))
    }
}
