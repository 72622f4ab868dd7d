//! A bounded number of rows, brought into memory: a random sample, or those nearest to a line.
//!
//! Rows are chosen by their contents, and equal ones are kept once with their count. So neither
//! their order, nor the parts, nor whether they came with counts makes any difference.

use std::sync::Arc;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::base::{
    BLOCK_ROWS, Result, Symmetric, add_all, add_scaled, dot, irregular, product, scramble,
};
use crate::design::{Block, Design, LinearCombination};
use crate::moments::{Measured, Root, Whitening};
use crate::pass::{Executor, Pass, Recode};

/// How many sums the rows that are not kept go into, by their residuals.
const POOLS: usize = 34;

#[derive(Clone, Serialize, Deserialize)]
enum Rule {
    Random {
        seed: u64,
    },
    /// By their residuals over their lengths, as a long row is the likelier to cross a line that moves.
    /// The others are pooled, finely within `width` of the line.
    Nearest {
        lengths: Whitening,
        unit: f64,
        width: f64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeptPass {
    design: Arc<Design>,
    origin: Vec<f64>,
    residual: LinearCombination,
    /// Gives different rows different values.
    fingerprint: LinearCombination,
    rule: Rule,
    /// No row with a greater key is kept.
    cutoff: f64,
    most: usize,
}

#[derive(Serialize, Deserialize)]
struct Row {
    key: f64,
    hash: u64,
    weight: f64,
    count: f64,
    /// Its columns from the origin, then its residual.
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Gathered {
    rows: Vec<Row>,
    /// Weighted sums of the values of the other rows.
    pools: Vec<Vec<f64>>,
    cutoff: f64,
}

/// Rows in coordinates in which all the data's columns are orthogonal, and of mean square 1.
pub(crate) struct Rows {
    /// A column for each row.
    pub x: Mat<f64>,
    pub residuals: Vec<f64>,
    pub weights: Vec<f64>,
    pub counts: Vec<f64>,
    /// Whether none of the data's rows is missing from them.
    pub are_all: bool,
}

/// Brings rows into memory, and takes steps in their coordinates back to lines.
pub(crate) struct Kept<'a> {
    executor: &'a Executor<'a>,
    measured: &'a Measured,
    root: Root,
    unit: f64,
}

impl<'a> Kept<'a> {
    pub fn new(executor: &'a Executor<'a>, measured: &'a Measured) -> Self {
        Self {
            executor,
            measured,
            root: measured.basis().whitener(),
            unit: measured.moments.weight().sqrt(),
        }
    }

    /// Up to so many distinct rows, in random order, with their residuals from a line.
    pub fn sample(&self, line: &LinearCombination, most: usize, seed: u64) -> Result<Rows> {
        let share = 1.5 * most as f64 / self.measured.tally.used as f64;
        match self.run(line, Rule::Random { seed }, share, most)? {
            // The rows must be repeats of a few.
            rows if rows.residuals.len() < most && share < 1.0 => {
                self.run(line, Rule::Random { seed }, 1.0, most)
            }
            rows => Ok(rows),
        }
    }

    /// Up to so many rows within `reach` of a line, and after them the sums of the others.
    pub fn near(
        &self,
        line: &LinearCombination,
        [width, reach]: [f64; 2],
        most: usize,
    ) -> Result<Rows> {
        let unit = self.measured.moments.weight() / self.root.rows.len() as f64;
        self.run(
            line,
            Rule::Nearest { lengths: Whitening::new(&self.root), unit, width },
            reach,
            most,
        )
    }

    /// A line, moved by coefficients of the rows' coordinates.
    pub fn moved(&self, line: &LinearCombination, step: &[f64]) -> LinearCombination {
        line.plus(self.unit, &self.root.weighted_sum(step))
    }

    fn run(&self, line: &LinearCombination, rule: Rule, cutoff: f64, most: usize) -> Result<Rows> {
        let (design, origin) = (self.measured.design.clone(), self.root.origin.clone());
        let size = |column| self.measured.moments.length(column).max(f64::MIN_POSITIVE);
        let fingerprint = (0..origin.len()).map(|column| irregular(column as u64) / size(column));
        let fingerprint = LinearCombination::through_zero(fingerprint.collect());
        let (residual, width) = (line.subtracted_from(design.response_column()), origin.len());
        let pass = KeptPass { design, origin, residual, fingerprint, rule, cutoff, most };
        let mut found = self.executor.run(&pass.design.frame, &pass)?.state;
        pass.compact(&mut found);
        let are_all =
            found.rows.iter().map(|row| row.count as u64).sum::<u64>() == self.measured.moments.n;
        let pools = found.pools.into_iter().filter(|sums| sums.iter().any(|sum| *sum != 0.0));
        found.rows.extend(pools.map(|values| Row {
            key: 0.0,
            hash: 0,
            weight: 1.0,
            count: 1.0,
            values,
        }));
        let values: Vec<f64> =
            found.rows.iter().flat_map(|row| &row.values[..width]).copied().collect();
        let values = MatRef::from_column_major_slice(&values, width, found.rows.len());
        let each = |of: &dyn Fn(&Row) -> f64| found.rows.iter().map(of).collect();
        Ok(Rows {
            x: product((self.root.matrix() * self.unit).as_ref(), values),
            residuals: each(&|row| row.values[width]),
            weights: each(&|row| row.weight),
            counts: each(&|row| row.count),
            are_all,
        })
    }
}

impl KeptPass {
    /// Merges equal rows, and keeps only those of the least keys.
    fn compact(&self, Gathered { rows, pools, cutoff }: &mut Gathered) {
        rows.sort_by(|a, b| a.key.total_cmp(&b.key).then(a.hash.cmp(&b.hash)));
        rows.dedup_by(|later, first| {
            let is_same = later.weight == first.weight && later.values == first.values;
            first.count += if is_same { later.count } else { 0.0 };
            is_same
        });
        for Row { key, weight, count, values, .. } in rows.split_off(self.most.min(rows.len())) {
            *cutoff = cutoff.min(key);
            if let Rule::Nearest { width, .. } = self.rule {
                let inner = (POOLS / 2 - 1) as f64;
                let pool = ((values[values.len() - 1] / width + 1.0) * inner + 1.0)
                    .clamp(0.0, POOLS as f64 - 1.0);
                add_scaled(&mut pools[pool as usize], weight * count, &values);
            }
        }
    }
}

impl Pass for KeptPass {
    type State = Gathered;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Gathered {
        Gathered {
            rows: Vec::new(),
            pools: vec![vec![0.0; self.origin.len() + 1]; POOLS],
            cutoff: self.cutoff,
        }
    }

    fn fold(&self, state: &mut Gathered, block: &Block<'_>) -> Result<()> {
        let (design, width, weights) = (&self.design, self.origin.len(), block.own_weights());
        let [mut residuals, mut prints, mut keys] = [[0.0; BLOCK_ROWS]; 3];
        self.residual.evaluate(design, block, &mut residuals);
        self.fingerprint.evaluate(design, block, &mut prints);
        let ys = block.numbers[design.columns[design.response_column()].number];
        let hash = |row: usize| {
            scramble(
                prints[row].to_bits()
                    ^ scramble(ys[row].to_bits() ^ scramble(weights[row].to_bits())),
            )
        };
        let wanted: Vec<u32> = match &self.rule {
            Rule::Random { seed } => {
                (0..block.len()).for_each(|row| {
                    keys[row] = scramble(hash(row) ^ scramble(*seed)) as f64 / u64::MAX as f64
                });
                (0..block.len() as u32).filter(|&row| keys[row as usize] <= state.cutoff).collect()
            }
            Rule::Nearest { lengths, unit, width: near } => {
                lengths.squares(design, block, &mut keys);
                keys.iter_mut().zip(&residuals).for_each(|(key, residual)| {
                    *key = residual.abs() / (*key * unit).sqrt().max(1e-3)
                });
                let is_wanted =
                    |row: usize| keys[row] <= state.cutoff || residuals[row].abs() < *near;
                for (pool, sign) in [(0, -1.0), (POOLS - 1, 1.0)] {
                    let pooled = block.weights_or_ones().iter().enumerate();
                    let pooled: Vec<f64> =
                        pooled
                            .map(|(row, &w)| {
                                if !is_wanted(row) && sign * residuals[row] > 0.0 { w } else { 0.0 }
                            })
                            .collect();
                    design.add_rows(block, &self.origin, &pooled, &mut state.pools[pool][..width]);
                    state.pools[pool][width] +=
                        dot(&pooled, &residuals, |weight, residual| weight * residual);
                }
                (0..block.len() as u32).filter(|&row| is_wanted(row as usize)).collect()
            }
        };
        if wanted.is_empty() {
            return Ok(());
        }
        let first = state.rows.len();
        state.rows.extend(wanted.iter().map(|&row| row as usize).map(|row| {
            let mut values = vec![0.0; width + 1];
            values[width] = residuals[row];
            Row {
                key: keys[row],
                hash: hash(row),
                weight: weights[row],
                count: block.counts_or_ones()[row],
                values,
            }
        }));
        block.select(&wanted, |block| {
            let rows = &mut state.rows[first..];
            for (column, number) in design.dense_columns(width) {
                rows.iter_mut()
                    .zip(block.numbers[number])
                    .for_each(|(row, value)| row.values[column] = value - self.origin[column]);
            }
            design.for_each_level(block, width, |row, column, value| {
                rows[row].values[column] = value
            });
        });
        if state.rows.len() > 2 * self.most {
            self.compact(state);
        }
        Ok(())
    }

    fn merge(&self, state: &mut Gathered, later: Gathered, _: &Recode<'_>) -> Result<()> {
        state.rows.extend(later.rows);
        state.pools.iter_mut().zip(&later.pools).for_each(|(sums, more)| add_all(sums, more));
        if state.rows.len() > 2 * self.most {
            self.compact(state);
        }
        Ok(())
    }
}

impl Rows {
    /// How far a step moves each row's fitted value.
    pub fn along(&self, step: &[f64]) -> Vec<f64> {
        product(self.x.transpose(), MatRef::from_column_major_slice(step, step.len(), 1))
            .col_as_slice(0)
            .to_vec()
    }

    /// What is left of each residual after it.
    pub fn after(&self, step: &[f64]) -> Vec<f64> {
        self.residuals
            .iter()
            .zip(self.along(step))
            .map(|(residual, moved)| residual - moved)
            .collect()
    }

    /// The solver of the normal equations under some weights, for any right side. It barely moves
    /// along a direction that these rows do not determine.
    pub fn normal_equations(&self, weights: &[f64]) -> Option<impl Fn(&[f64]) -> Vec<f64> + use<>> {
        let (width, rows) = self.x.shape();
        let mut weighted = Vec::with_capacity(width * rows);
        for (row, weight) in weights.iter().enumerate() {
            weighted.extend(self.x.col_as_slice(row).iter().map(|of| of * weight));
        }
        let weighted = MatRef::from_column_major_slice(&weighted, width, rows);
        let mut gram = product(weighted, self.x.transpose());
        let least = 1e-28 * gram.norm_max() + f64::MIN_POSITIVE;
        (0..gram.nrows()).for_each(|at| gram[(at, at)] += 1e-13 * gram[(at, at)] + least);
        let factor = gram.llt(faer::Side::Lower).ok()?;
        Some(move |sums: &[f64]| {
            faer::linalg::solvers::Solve::solve(&factor, faer::ColRef::from_slice(sums))
                .iter()
                .copied()
                .collect()
        })
    }

    /// How many directions the rows span that pass a test.
    pub fn rank_of(&self, test: impl Fn(usize) -> bool) -> usize {
        let rows: Vec<usize> = (0..self.x.ncols()).filter(|&row| test(row)).collect();
        let some =
            Mat::from_fn(self.x.nrows(), rows.len(), |column, at| self.x[(column, rows[at])]);
        let mut gram = Symmetric::from(&product(some.as_ref(), some.transpose()));
        gram.size - gram.sweep(0..gram.size, 1e-10).len()
    }

    /// The sum of the rows, each times its multiplier.
    pub fn sum(&self, multipliers: &[f64]) -> Vec<f64> {
        let multipliers = MatRef::from_column_major_slice(multipliers, multipliers.len(), 1);
        product(self.x.as_ref(), multipliers).col_as_slice(0).to_vec()
    }

    /// The values at some shares of these, one for each row, when each comes as often as it counts.
    pub fn quantiles<const N: usize>(&self, values: &[f64], shares: [f64; N]) -> [f64; N] {
        let mut sorted: Vec<(f64, f64)> = values
            .iter()
            .copied()
            .zip(self.counts.iter().copied())
            .filter(|of| !of.0.is_nan())
            .collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total = sorted.iter_mut().fold(0.0, |before, (_, count)| {
            *count += before;
            *count
        });
        shares.map(|share| {
            sorted.get(sorted.partition_point(|of| of.1 < share * total)).map_or(0.0, |of| of.0)
        })
    }
}
