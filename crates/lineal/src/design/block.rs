//! Batches of raw columns to blocks of complete, evaluated rows.

use std::ops::Range;
use std::sync::Arc;

use super::coder::Coder;
use super::counts::{Counting, drop_uncounted};
use super::expr::Expr;
use super::frame::Frame;
use super::tally::Tally;
use crate::base::{BLOCK_ROWS, Error, Result, all_finite, words};
use crate::source::{Batch, Column, Labels, Levels, MISSING, RowId, Source};

/// Up to [`BLOCK_ROWS`] rows, and at least one. Every value is finite.
pub(crate) struct Block<'a> {
    /// One column for each of the frame's numbers.
    pub numbers: Vec<&'a [f64]>,
    /// One column of codes for each of the frame's factors.
    pub factors: Vec<&'a [u32]>,
    /// The rows' weights, all positive.
    pub weights: Option<&'a [f64]>,
    /// How many rows each stands for, if its weight includes that.
    pub counts: Option<&'a [f64]>,
    /// The inputs as they were read, in which its rows have their [`places`](Self::places).
    pub raw: &'a [Column<'a>],
    first: RowId,
    /// Each row's distance from `first`.
    kept: &'a [u32],
    coders: &'a [Coder],
}

impl Block<'_> {
    pub fn weights_or_ones(&self) -> &[f64] {
        self.weights.unwrap_or(&[1.0; BLOCK_ROWS][..self.len()])
    }

    pub fn counts_or_ones(&self) -> &[f64] {
        self.counts.unwrap_or(&[1.0; BLOCK_ROWS][..self.len()])
    }

    /// The weight of one of the rows that each stands for.
    pub fn own_weights(&self) -> [f64; BLOCK_ROWS] {
        let mut weights = [1.0; BLOCK_ROWS];
        self.weights.iter().for_each(|given| weights[..given.len()].copy_from_slice(given));
        weights
            .iter_mut()
            .zip(self.counts.unwrap_or_default())
            .for_each(|(weight, count)| *weight /= count);
        weights
    }

    /// How many rows those stand for that pass a test.
    pub fn count(&self, test: impl Fn(usize) -> bool) -> u64 {
        let counts = self.counts_or_ones().iter().enumerate();
        counts.filter(|&(row, _)| test(row)).map(|(_, &count)| count as u64).sum()
    }

    pub(super) fn weighed<'b>(&'b self, weights: &'b [f64], counts: &'b [f64]) -> Block<'b> {
        let (numbers, factors) = (self.numbers.clone(), self.factors.clone());
        Block { numbers, factors, weights: Some(weights), counts: Some(counts), ..*self }
    }

    pub fn len(&self) -> usize {
        self.kept.len()
    }

    pub fn places(&self) -> &[u32] {
        self.kept
    }

    /// The same rows and levels, with other numbers.
    pub fn with_numbers<'b>(&'b self, numbers: Vec<&'b [f64]>) -> Block<'b> {
        Block { numbers, factors: self.factors.clone(), ..*self }
    }

    pub fn id(&self, row: usize) -> RowId {
        self.first.plus(self.kept[row] as usize)
    }

    /// The levels that a factor's codes refer to: those known, or those met so far in this part.
    pub fn levels(&self, factor: usize) -> &Levels {
        self.coders[factor].levels()
    }

    /// The square root of each weight, in `buffer`.
    pub fn root_weights<'b>(&self, buffer: &'b mut [f64; BLOCK_ROWS]) -> Option<&'b [f64]> {
        buffer.iter_mut().zip(self.weights?).for_each(|(root, weight)| *root = weight.sqrt());
        Some(&buffer[..self.len()])
    }

    /// Hands `take` the rows that are marked, if there are any.
    fn keeping(&self, keep: &[bool], take: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        match keep.iter().map(|&keep| u16::from(keep)).sum::<u16>() as usize {
            0 => Ok(()),
            kept if kept == keep.len() => take(self),
            _ => self.select(
                &(0..keep.len() as u32).filter(|&row| keep[row as usize]).collect::<Vec<_>>(),
                take,
            ),
        }
    }

    /// Hands `take` a block of just these rows.
    pub fn select<T>(&self, rows: &[u32], take: impl FnOnce(&Block<'_>) -> T) -> T {
        fn pick<V: Copy>(columns: &[&[V]], rows: &[u32]) -> Vec<V> {
            let mut picked = Vec::with_capacity(columns.len() * rows.len());
            columns
                .iter()
                .for_each(|column| picked.extend(rows.iter().map(|&row| column[row as usize])));
            picked
        }
        let (numbers, factors) = (pick(&self.numbers, rows), pick(&self.factors, rows));
        let [weights, counts] =
            [self.weights, self.counts].map(|of| of.map(|of| pick(&[of], rows)));
        take(&Block {
            numbers: numbers.chunks(rows.len()).collect(),
            factors: factors.chunks(rows.len()).collect(),
            weights: weights.as_deref(),
            counts: counts.as_deref(),
            kept: &pick(&[self.kept], rows),
            ..*self
        })
    }
}

impl RowId {
    fn plus(self, rows: usize) -> Self {
        Self { row: self.row.wrapping_add(rows as u32), ..self }
    }
}

const EVERY_ROW: [u32; BLOCK_ROWS] = {
    let (mut rows, mut row) = ([0; BLOCK_ROWS], 0);
    while row < BLOCK_ROWS {
        rows[row] = row as u32;
        row += 1;
    }
    rows
};

/// One thread's buffers for evaluating a frame.
pub(crate) struct Evaluator<'a> {
    frame: &'a Frame,
    source: &'a dyn Source,
    computed: Vec<Vec<f64>>,
    demeaned: Vec<[f64; BLOCK_ROWS]>,
    codes: Vec<[u32; BLOCK_ROWS]>,
    coders: Vec<Coder>,
    /// For each input, whether the current block is known to hold only finite values, or no gap.
    clean: Vec<bool>,
    tally: Tally,
    pub counting: Counting,
    /// The current part, and how many of its rows have been given a cell.
    assigned: (u32, u64),
}

impl<'a> Evaluator<'a> {
    pub fn new(frame: &'a Frame, source: &'a dyn Source) -> Self {
        let buffer = |expr: &Expr| {
            if matches!(expr, Expr::Input(_)) { Vec::new() } else { vec![1.0; BLOCK_ROWS] }
        };
        Self {
            frame,
            source,
            computed: frame.numbers.iter().map(|number| buffer(&number.expr)).collect(),
            demeaned: vec![[0.0; BLOCK_ROWS]; frame.within.numbers.len()],
            codes: vec![[0; BLOCK_ROWS]; frame.factors.len()],
            coders: frame.factors.iter().map(Coder::new).collect(),
            clean: vec![false; frame.inputs.len()],
            tally: Tally::new(frame),
            counting: Counting::Ignored,
            assigned: (0, 0),
        }
    }

    /// How many rows have been used and read since the last part was finished.
    pub fn counts(&self) -> [u64; 2] {
        [self.tally.used, self.tally.read]
    }

    /// The levels and counts since this was last called.
    pub fn finish_part(&mut self) -> (Vec<Arc<Levels>>, Tally) {
        let levels = self.coders.iter_mut().map(Coder::finish_part).collect();
        (levels, std::mem::replace(&mut self.tally, Tally::new(self.frame)))
    }

    /// Hands `take` the usable rows of a batch, block by block, numbered from `first`.
    pub fn blocks(
        &mut self,
        batch: &Batch<'_>,
        first: RowId,
        take: &mut dyn FnMut(&Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut inputs = Vec::with_capacity(batch.columns.len());
        let mut buffers = Vec::new();
        let columns = self.frame.converted(batch.columns, &mut buffers);
        // Equal blocks spare the kernel a short last one.
        let length =
            batch.rows.div_ceil(batch.rows.div_ceil(BLOCK_ROWS).max(1)).next_multiple_of(16);
        let block = |start: usize| start..batch.rows.min(start + length);
        let blocks = match &self.frame.sample {
            Some(sample) => sample.runs(first, batch.rows),
            None => (0..batch.rows).step_by(length.max(1)).map(block).collect(),
        };
        self.tally.read += batch.rows as u64;
        for rows in blocks {
            inputs.clear();
            inputs.extend(columns.iter().map(|column| slice(column, rows.clone())));
            let firsts = [first, batch.first].map(|id| id.plus(rows.start));
            self.block(&inputs, firsts, rows.len(), take)?;
        }
        Ok(())
    }

    /// Appends to each output a value for every row of the batch: what `fill` gives for a usable
    /// row, if that is finite, and otherwise NaN.
    pub fn map(
        &mut self,
        batch: &Batch<'_>,
        outputs: &mut [Vec<f64>],
        mut fill: impl FnMut(&Block<'_>, &mut [[f64; BLOCK_ROWS]]),
    ) -> Result<()> {
        let mut values = vec![[0.0; BLOCK_ROWS]; outputs.len()];
        outputs.iter_mut().for_each(|output| output.resize(output.len() + batch.rows, f64::NAN));
        self.blocks(batch, batch.first, &mut |block| {
            fill(block, &mut values);
            let before = (block.first.row - batch.first.row) as usize;
            for (output, values) in outputs.iter_mut().zip(&values) {
                let start = output.len() - batch.rows + before;
                for (&row, &value) in block.kept.iter().zip(values).filter(|of| of.1.is_finite()) {
                    output[start + row as usize] = value;
                }
            }
            Ok(())
        })
    }

    fn block(
        &mut self,
        inputs: &[Column<'_>],
        [first, first_in_source]: [RowId; 2],
        rows: usize,
        take: &mut dyn FnMut(&Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let (frame, source) = (self.frame, self.source);
        let at = |row: usize, error: Error| error.at(source.locate(first_in_source.plus(row)));
        let keep = &mut [true; BLOCK_ROWS][..rows];
        frame.subset.apply(inputs, first, keep, &mut self.tally);
        self.drop_incomplete(inputs, keep);
        if frame.keeps_gaps {
            let (numbers, factors, kept) = (Vec::new(), Vec::new(), &EVERY_ROW[..rows]);
            let (weights, raw, coders) = (None, inputs, &[]);
            return take(&Block {
                numbers,
                factors,
                weights,
                counts: None,
                raw,
                first,
                kept,
                coders,
            });
        }

        let mut numbers = Vec::with_capacity(frame.numbers.len());
        for (index, (number, buffer)) in frame.numbers.iter().zip(&mut self.computed).enumerate() {
            numbers.push(match number.expr {
                Expr::Input(input) if let Column::Numbers(values) = inputs[input] => values,
                _ if index == super::ONE => &buffer[..rows],
                _ => {
                    number.expr.evaluate(inputs, &frame.learned, &mut buffer[..rows]);
                    &buffer[..rows]
                }
            });
        }
        if let Some(weights) = frame.weights {
            self.tally.zero_weight +=
                drop_weightless(frame, numbers[weights], keep).map_err(|(row, e)| at(row, e))?;
        }
        if let Some(counts) = frame.counts {
            let dropped = drop_uncounted(&frame.numbers[counts].name, numbers[counts], keep);
            self.tally.zero_weight += dropped.map_err(|(row, error)| at(row, error))?;
        }
        for (index, values) in numbers.iter().enumerate().skip(1) {
            if matches!(frame.numbers[index].expr, Expr::Input(input) if self.clean[input])
                || all_finite(values)
            {
                continue;
            }
            for (row, keep) in keep.iter_mut().enumerate() {
                if *keep & !values[row].is_finite() {
                    if !frame.lenient {
                        return Err(at(row, undefined(frame, index, inputs, row)));
                    }
                    *keep = false;
                    self.tally.undefined += 1;
                }
            }
        }
        for factor in 0..frame.factors.len() {
            let unseen = &mut self.tally.unseen[factor];
            let coders = (&mut self.coders[..], &mut self.codes[..]);
            Coder::code(frame, coders, factor, (inputs, &numbers), keep, unseen);
        }
        frame.within.apply(&mut numbers, &self.codes, &mut self.demeaned);

        let (weights, kept) = (frame.weights.map(|weights| numbers[weights]), &EVERY_ROW[..rows]);
        let factors = self.codes.iter().map(|codes| &codes[..rows]).collect();
        let coders = &self.coders;
        let block =
            Block { weights, counts: None, numbers, factors, raw: inputs, first, kept, coders };
        if self.assigned.0 != first.part {
            self.assigned = (first.part, 0);
        }
        block.keeping(keep, &mut |block| {
            let Some((cells, is_used)) = &frame.cells else {
                return self.counting.deliver((block, frame.counts), &mut self.tally, take);
            };
            let cells = cells.of(block, &mut self.assigned.1);
            let keep: Vec<bool> = cells.iter().map(|&cell| is_used[cell as usize]).collect();
            self.tally.outside += keep.iter().filter(|keep| !**keep).count() as u64;
            block.keeping(&keep, &mut |block| {
                self.counting.deliver((block, frame.counts), &mut self.tally, take)
            })
        })
    }

    fn drop_incomplete(&mut self, inputs: &[Column<'_>], keep: &mut [bool]) {
        fn mark<T: Copy>(
            values: &[T],
            (wanted, keep): (&[bool], &mut [bool]),
            is_missing: impl Fn(T) -> bool,
        ) -> u64 {
            let mut missing = 0;
            for ((keep, &wanted), &value) in keep.iter_mut().zip(wanted).zip(values) {
                *keep &= !is_missing(value);
                missing += u16::from(wanted & is_missing(value));
            }
            missing.into()
        }
        let (wanted, mut any) = (&mut [false; BLOCK_ROWS][..keep.len()], 0);
        wanted.copy_from_slice(keep);
        for (index, input) in inputs.iter().enumerate() {
            self.clean[index] = match input {
                Column::Numbers(values) => all_finite(values),
                Column::Labels(labels) => {
                    labels.codes.iter().fold(true, |all, &code| all & (code != MISSING))
                }
            };
            let missing = match input {
                _ if self.clean[index] || self.frame.inputs[index].is_optional => 0,
                Column::Numbers(values) => mark(values, (wanted, keep), f64::is_nan),
                Column::Labels(labels) => {
                    mark(labels.codes, (wanted, keep), |code| code == MISSING)
                }
            };
            self.tally.missing[index] += missing;
            any += missing;
        }
        for (needed, total) in self.frame.needed.iter().zip(&mut self.tally.missing[inputs.len()..])
        {
            let (values, left) = (&mut [0.0; BLOCK_ROWS][..keep.len()], keep.to_vec());
            needed.expr.evaluate(inputs, &self.frame.learned, values);
            let missing = mark(values, (&left, keep), f64::is_nan);
            (*total, any) = (*total + missing, any + missing);
        }
        if any > 0 {
            self.tally.incomplete +=
                wanted.iter().zip(keep).filter(|(was, is)| **was != **is).count() as u64;
        }
    }
}

fn slice<'a>(column: &Column<'a>, rows: Range<usize>) -> Column<'a> {
    match *column {
        Column::Numbers(values) => Column::Numbers(&values[rows]),
        Column::Labels(labels) => Column::Labels(Labels { codes: &labels.codes[rows], ..labels }),
    }
}

/// Returns how many rows had weight zero, or the first row with a negative weight.
fn drop_weightless(
    frame: &Frame,
    weights: &[f64],
    keep: &mut [bool],
) -> Result<u64, (usize, Error)> {
    let mut dropped = 0;
    for (row, (keep, &weight)) in keep.iter_mut().zip(weights).enumerate() {
        if *keep && weight < 0.0 {
            let name = frame.weights.map_or("", |weights| &frame.numbers[weights].name);
            let error = Error::data(format!("the weight `{name}` is {weight}")).in_column(name);
            return Err((row, error.help("weights must be zero or more")));
        }
        dropped += u64::from(*keep && weight == 0.0);
        *keep &= weight != 0.0;
    }
    Ok(dropped)
}

fn undefined(frame: &Frame, number: usize, inputs: &[Column<'_>], row: usize) -> Error {
    let number = &frame.numbers[number];
    let mut used = number.expr.inputs();
    used.dedup();
    let column = used.first().map_or("", |&input| &frame.inputs[input].name);
    let values = words::list(used.iter().filter_map(|&input| match inputs[input] {
        Column::Numbers(values) => {
            Some(format!("`{}` is {}", frame.inputs[input].name, words::number(values[row], 15)))
        }
        Column::Labels(_) => None,
    }));
    let error = match number.expr {
        Expr::Input(_) => Error::data(format!("`{column}` is infinite"))
            .help("correct the value, or leave it blank to drop the row"),
        _ if values.is_empty() => Error::data(format!("`{}` is undefined", number.name)),
        _ => Error::data(format!("`{}` is undefined where {values}", number.name)).help(
            "use a transform that suits such values (log1p takes zeros), or remove these rows",
        ),
    };
    error.in_column(column)
}
