//! Exact sums of a sparse table, from the products of each row's entries alone.

use std::ops::Range;

use super::{MomentsPass, RowSums};
use crate::base::{
    BLOCK_ROWS, Double, Doubles, Gram, Panel, Result, Shift, Span, all_finite, parallel, vectorized,
};
use crate::design::{CONSTANT, Design, Expr, ONE};
use crate::pass::{Executor, Folded};
use crate::source::{SparseRows, SparseTable};

/// With more than this share of its cells filled, a matrix is summed faster as a dense one.
const MOST_FILLED: f64 = 0.25;
/// Fewer entries than this are not worth another thread.
const ENTRIES_PER_THREAD: usize = 50_000;
/// About so many rows show how the work is spread over the columns.
const SAMPLED_ROWS: usize = 2_000;

/// The columns of a table by their jobs in a design. The numbers of the matrix's follow [`ONE`].
struct Rows<'a> {
    matrix: SparseRows<'a>,
    width: usize,
    responses: Vec<&'a [f64]>,
    /// The root of each row's weight, unless all are 1.
    roots: Option<Vec<f64>>,
}

/// The sums of some of the matrix's columns. One thread finds them all, in the order of the rows,
/// so how the columns are divided changes no bit.
struct Band {
    columns: Range<usize>,
    /// For each column, its products with the constant and with each column up to itself.
    products: Doubles,
    /// By column, by response.
    with_responses: Doubles,
    /// For each column, the range of its entries and how many there are.
    entries: Vec<(Span, u64)>,
}

impl MomentsPass {
    /// What the pass would give, if the data is a sparse table and the design is just its columns,
    /// with any weights. Whatever needs a shift or an error is left to the pass itself.
    pub(super) fn fold_sparse(
        &self,
        data: &Executor<'_>,
        design: &Design,
    ) -> Result<Option<Folded<RowSums>>> {
        let Some(table) = data.source().as_sparse() else { return Ok(None) };
        let requests = design.frame.requests(data.source())?;
        let column = |number: usize| match design.frame.numbers[number].expr {
            Expr::Input(input) => Some(requests[input].column),
            _ => None,
        };
        let dense = |number: usize| Some(table.dense[column(number)?.checked_sub(table.width())?]);
        let (slots, width) = (&self.plan.slots, table.width());
        let are_columns = slots.len() == 1 + width + design.responses.len()
            && slots.iter().enumerate().all(|(slot, &piece)| piece == (slot, Shift::NONE))
            && (0..width).all(|at| column(ONE + 1 + at) == Some(at));
        let responses = design.responses.iter().map(|response| dense(response.number)).collect();
        let weights = design.frame.weights.map_or(Some(None), |number| dense(number).map(Some));
        let (true, Some(responses), Some(weights)) = (are_columns, responses, weights) else {
            return Ok(None);
        };
        let Some(rows) = Rows::new(table, responses, weights) else { return Ok(None) };

        let mut folded = Folded::empty(&design.frame, self);
        let Folded { state, tally, .. } = &mut folded;
        tally.read = rows.matrix.len() as u64;
        tally.used = (0..rows.matrix.len()).filter(|&row| rows.root(row) > 0.0).count() as u64;
        (state.sums.rows, tally.zero_weight) = (tally.used, tally.read - tally.used);
        for (number, weights) in design.frame.weights.into_iter().zip(weights) {
            state.spans[number] = rows.span(weights);
            let logged = weights.iter().filter(|&&weight| weight > 0.0 && weight != 1.0);
            state.log_weights = logged.map(|weight| weight.ln()).sum();
        }
        rows.add_dense(state);
        let (bands, is_whole) = (rows.bands(data.threads()), rows.is_whole());
        let sum = |columns: &Range<usize>| match is_whole {
            true => vectorized!(rows.band::<true>(columns.clone())),
            false => vectorized!(rows.band::<false>(columns.clone())),
        };
        parallel::map(data.threads(), &bands, sum)
            .iter()
            .for_each(|band| rows.add_band(band, state));
        (folded.rows_by_part, folded.read_by_part) = (vec![tally.used], vec![tally.read]);
        data.allow_stop().map(|()| Some(folded))
    }
}

/// How many products the columns before this one have in all.
fn products_before(column: usize) -> usize {
    column * (column + 3) / 2
}

impl<'a> Rows<'a> {
    fn new(
        table: &SparseTable<'a>,
        responses: Vec<&'a [f64]>,
        weights: Option<&[f64]>,
    ) -> Option<Self> {
        let (matrix, width) = (table.matrix, table.width());
        let is_sparse =
            (matrix.values.len() as f64) < MOST_FILLED * matrix.len() as f64 * width as f64;
        let is_usable = is_sparse
            && responses.iter().copied().chain(weights).chain([matrix.values]).all(all_finite)
            && weights.is_none_or(|of| of.iter().all(|&w| w >= 0.0) && of.iter().any(|&w| w > 0.0));
        let roots = weights.filter(|weights| weights.iter().any(|&weight| weight != 1.0));
        let roots = roots.map(|weights| weights.iter().map(|weight| weight.sqrt()).collect());
        is_usable.then_some(Self { matrix, width, responses, roots })
    }

    #[inline(always)]
    fn root(&self, row: usize) -> f64 {
        self.roots.as_ref().map_or(1.0, |roots| roots[row])
    }

    /// The range of a dense column, over the rows that have weight.
    fn span(&self, values: &[f64]) -> Span {
        let mut span = Span::default();
        match &self.roots {
            None => span.include(values),
            Some(roots) => {
                let used = values.iter().zip(roots).filter(|(_, root)| **root > 0.0);
                used.for_each(|(&value, _)| span.merge(Span { min: value, max: value }));
            }
        }
        span
    }

    /// Whether the entries are whole numbers whose sums of products `f64` holds exactly.
    fn is_whole(&self) -> bool {
        let largest = (2f64.powi(53) / self.matrix.len() as f64).sqrt();
        let is_small = |value: f64| (value == value.round_ties_even()) & (value.abs() < largest);
        self.roots.is_none()
            && vectorized!(self.matrix.values.iter().fold(true, |all, &of| all & is_small(of)))
    }

    /// Divides the columns so that each thread has about as much to do.
    fn bands(&self, threads: usize) -> Vec<Range<usize>> {
        // What an entry costs beyond its products with earlier ones, counted in those.
        const OVERHEAD: usize = 6;
        let count = threads.min(self.matrix.values.len() / ENTRIES_PER_THREAD).max(1);
        let mut work = vec![0; self.width];
        for row in (0..self.matrix.len()).step_by(self.matrix.len().div_ceil(SAMPLED_ROWS)) {
            let columns = self.matrix.row(row).0.iter().enumerate();
            columns.for_each(|(earlier, &column)| work[column as usize] += earlier + OVERHEAD);
        }
        (1..self.width).for_each(|column| work[column] += work[column - 1]);
        let edge = |band: usize| match band == count {
            true => self.width,
            false => work.partition_point(|&done| done * count < work[self.width - 1] * band),
        };
        (0..count).map(|band| edge(band)..edge(band + 1)).collect()
    }

    #[inline(always)]
    fn band<const IS_WHOLE: bool>(&self, columns: Range<usize>) -> Band {
        let (before, count) = (products_before(columns.start), self.responses.len());
        let mut products = Doubles::zeros(products_before(columns.end) - before);
        let mut with_responses = Doubles::zeros(columns.len() * count);
        let mut entries = vec![(Span::default(), 0); columns.len()];
        for row in (0..self.matrix.len()).filter(|&row| self.root(row) > 0.0) {
            let ((others, values), root) = (self.matrix.row(row), self.root(row));
            let first =
                others.iter().take_while(|&&column| (column as usize) < columns.start).count();
            for at in (first..others.len()).take_while(|&at| (others[at] as usize) < columns.end) {
                let (column, value) = (others[at] as usize, values[at]);
                let (own, start) = (column - columns.start, products_before(column) - before);
                let (span, filled) = &mut entries[own];
                if value < span.min || value > span.max {
                    span.merge(Span { min: value, max: value });
                }
                *filled += 1;
                let (earlier, value) = (others[..=at].iter().zip(values), value * root);
                if IS_WHOLE {
                    let (sum, sums) = products.highs_mut()[start..].split_at_mut(1);
                    sum[0] += value;
                    earlier.for_each(|(&other, times)| sums[other as usize] += value * times);
                } else {
                    products.accumulate(start, Double::product(value, root));
                    for (&other, times) in earlier {
                        let product = Double::product(value, times * root);
                        products.accumulate(start + 1 + other as usize, product);
                    }
                }
                for (index, response) in self.responses.iter().enumerate() {
                    let product = Double::product(value, response[row] * root);
                    with_responses.accumulate(own * count + index, product);
                }
            }
        }
        Band { columns, products, with_responses, entries }
    }

    fn add_band(&self, band: &Band, state: &mut RowSums) {
        let (gram, count) = (&mut *state.sums.dense, self.responses.len());
        for (own, column) in band.columns.clone().enumerate() {
            let start = products_before(column) - products_before(band.columns.start);
            gram.add_to_row(1 + column, &band.products, start, column + 2);
            for index in 0..count {
                let sum = band.with_responses.get(own * count + index);
                gram.accumulate(1 + self.width + index, 1 + column, sum);
            }
            let (mut span, filled) = band.entries[own];
            if filled < state.sums.rows {
                span.merge(Span { min: 0.0, max: 0.0 });
            }
            state.spans[1 + column] = span;
        }
    }

    /// Adds the sums of the constant and the responses.
    fn add_dense(&self, state: &mut RowSums) {
        let count = self.responses.len();
        let (mut gram, mut panel) = (Gram::with_apart(1 + count, count), Panel::default());
        for start in (0..self.matrix.len()).step_by(BLOCK_ROWS) {
            let rows = start..self.matrix.len().min(start + BLOCK_ROWS);
            let roots = self.roots.as_ref().map(|roots| &roots[rows.clone()]);
            panel.reset(1 + count, rows.len());
            panel.load(CONSTANT, &[1.0; BLOCK_ROWS], Shift::NONE, roots);
            for (column, response) in (1..).zip(&self.responses) {
                panel.load(column, &response[rows.clone()], Shift::NONE, roots);
            }
            gram.add(&panel);
        }
        state.sums.dense.accumulate(CONSTANT, CONSTANT, gram.get(CONSTANT, CONSTANT));
        for (column, response) in (1..).zip(&self.responses) {
            let slot = self.width + column;
            state.sums.dense.accumulate(slot, CONSTANT, gram.get(column, CONSTANT));
            state.sums.dense.accumulate(slot, slot, gram.get(column, column));
            state.spans[slot] = self.span(response);
        }
    }
}
