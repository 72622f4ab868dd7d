//! The jackknife for models too large for the exact one: each coefficient's own column is left out
//! cluster by cluster, after the other columns and the effects are swept out of it.
//!
//! That overlooks what those others take from a cluster's residuals, `‖Hc‖² - (c·Hc)²`. Hutchinson's
//! estimator measures it by `(c·Hr)²` for a few fixed vectors `r` of random signs, and the scale
//! and the degrees of freedom allow for it. What one cluster alone determines is found exactly.

use std::array::from_fn;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::pass::{ClusterSums, Collected};
use super::rows::{Row, RowForm};
use super::{ALONE, Clustering, Jackknife, OneWay, effects};
use crate::base::{BLOCK_ROWS, Result, dot, irregular, parallel, product, scramble, scramble_text};
use crate::design::{Block, Design, LinearCombination};

use crate::infer::sandwich::{ByGroup, CHUNK};
use crate::moments::{Plan, Sums};

/// The approximation is close if the other columns leave this share of the usual variance...
const CLOSE: f64 = 0.8;
/// ...and tells nothing if they leave under this.
const CROWDED: f64 = 0.2;
/// How many coefficients are swept at once, in registers.
const LANES: usize = 16;
/// The most clusters that are left out by fitting again.
const MOST_REFITS: usize = 8;

/// A cluster's sums are its leverage on each coefficient, its score, and `Hr` for each probe.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sweeping {
    /// Unless it is raw, a row goes on with its value in each coefficient's swept column.
    pub form: RowForm,
    /// What gives those from a raw row: by position, for each run of coefficients.
    swept: Vec<[f64; LANES]>,
    /// How many coefficients and positions there are.
    count: usize,
    width: usize,
    probes: Vec<Probe>,
    /// For the moments under an irregular weight for each cluster.
    pub mixing: Option<Plan>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Probe {
    signs: Vec<f64>,
    /// Gives `r·x` for a row, but for its effects.
    line: LinearCombination,
    /// Each set of absorbed effects that is not nested, with what each level adds to that.
    effects: Vec<(usize, Vec<f64>)>,
}

/// One coefficient's sums over the clusters, with `h` for their leverages and `v = h / (1 - h)`.
#[derive(Clone, Copy, Default)]
struct Totals {
    moves: f64,
    /// Of `v`, `v²` and `v⁴`.
    powers: [f64; 3],
    overlooked: f64,
    /// The largest leverage, and whose it is.
    heaviest: (f64, usize),
}

impl Sweeping {
    pub fn scores_start(&self) -> usize {
        self.count
    }

    /// For so many clusters that the other columns can take little from any.
    pub fn without_probes(self) -> Self {
        Self { probes: Vec::new(), ..self }
    }

    pub fn width(&self) -> usize {
        self.count + (1 + self.probes.len()) * self.width
    }

    pub fn start_mixing(&self) -> Option<Sums> {
        self.mixing.as_ref().map(Plan::start)
    }

    pub fn write(
        &self,
        to: &mut ClusterSums,
        (design, block): (&Design, &Block<'_>),
        &[scores, information]: &[[f64; BLOCK_ROWS]; 2],
        factor: usize,
    ) {
        let (mut multipliers, mut values) = (vec![information, scores], [0.0; BLOCK_ROWS]);
        for probe in &self.probes {
            probe.line.evaluate(design, block, &mut values);
            for &(set, ref table) in &probe.effects {
                let rows = block.factors[design.absorbed.factor_of(set)]
                    .iter()
                    .zip(design.absorbed.orthogonal(set, block));
                values
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(value, (&code, by))| *value += table[code as usize] * by);
            }
            multipliers.push(from_fn(|row| values[row] * information[row]));
        }
        self.form.write(&mut to.waiting, (design, block), &multipliers, &[]);
        if let Some((plan, mixed)) = self.mixing.as_ref().zip(to.mixed.as_mut()) {
            for ((value, &code), weight) in
                values.iter_mut().zip(block.factors[factor]).zip(information)
            {
                *value =
                    irregular(scramble_text(0, block.levels(factor).name(code))) * weight.sqrt();
            }
            plan.add(mixed, &block.numbers, &block.factors, Some(&values[..block.len()]));
        }
    }

    #[inline(always)]
    pub fn add(&self, sums: &mut [f64], row: &Row<'_>) {
        let (leverages, rest) = sums.split_at_mut(self.count);
        for (sums, &multiple) in rest.chunks_exact_mut(self.width).zip(&row.multipliers[1..]) {
            row.add_to(sums, multiple);
        }
        let add = |leverages: &mut [f64], swept: &[f64]| {
            leverages
                .iter_mut()
                .zip(swept)
                .for_each(|(sum, value)| *sum += row.multipliers[0] * value * value);
        };
        if self.form.raw.is_none() {
            let ((leverages, rest), (swept, left)) =
                (leverages.as_chunks_mut::<4>(), row.dense[self.width..].as_chunks::<4>());
            leverages.iter_mut().zip(swept).for_each(|(sums, &swept)| add(sums, &swept));
            return add(rest, left);
        }
        let runs = self.count.div_ceil(LANES);
        for (run, leverages) in leverages.chunks_mut(LANES).enumerate() {
            let mut swept = [0.0; LANES];
            for (at, &value) in row.dense.iter().enumerate() {
                let weights = &self.swept[at * runs + run];
                swept = from_fn(|lane| swept[lane] + value * weights[lane]);
            }
            for &(at, value) in row.entries {
                let weights = &self.swept[at as usize * runs + run];
                swept = from_fn(|lane| swept[lane] + value * weights[lane]);
            }
            add(leverages, &swept);
        }
    }
}

impl Jackknife<'_> {
    pub(super) fn centered(&self) -> Design {
        self.sandwich.design.centered_on(&self.sandwich.whitener().origin)
    }

    /// `mixes` adds what [`Self::lone_in_columns`] would otherwise read the rows again for.
    pub(super) fn sweeping(&self, of: &Clustering, mixes: bool) -> Sweeping {
        let (design, whitener) = (&self.sandwich.design, self.sandwich.whitener());
        let sign = |bits: u64| if bits & 1 == 0 { 1.0 } else { -1.0 };
        let probe = |seed: u64| {
            let signs: Vec<f64> =
                (0..self.rank() as u64).map(|at| sign(scramble(seed << 32 | at))).collect();
            let table = |index: usize| {
                let factor = design.absorbed.factor_of(index);
                let levels =
                    design.frame.levels(factor).names().zip(&design.absorbed.leverages[index]);
                let entry = |(name, leverage): (&str, &f64)| {
                    sign(scramble_text(seed << 8 | index as u64, name)) * leverage.max(0.0).sqrt()
                };
                (index, levels.map(entry).collect())
            };
            let crossed = design
                .absorbed
                .sets()
                .enumerate()
                .filter(|&(_, (position, _))| !of.nested[position]);
            let effects = crossed.map(|(set, _)| table(set)).collect();
            Probe { line: whitener.weighted_sum(&signs), signs, effects }
        };
        // Many clusters average a probe's noise out by themselves.
        let probes = (0..(4_000 / of.count).clamp(1, 16) as u64).map(probe).collect();
        let whitened = || {
            RowForm::whitened(
                self,
                Some(&product(self.contrasts.transpose(), whitener.matrix().as_ref())),
            )
        };
        let form = RowForm::raw(self).unwrap_or_else(whitened);
        let rows = product(self.contrasts.transpose(), form.whitener(self).as_ref());
        let runs = |at: usize| {
            let run = |weights: &[f64]| from_fn(|lane| *weights.get(lane).unwrap_or(&0.0));
            rows.col_as_slice(at).chunks(LANES).map(run)
        };
        let swept = (0..rows.ncols()).filter(|_| form.raw.is_some()).flat_map(runs).collect();
        let mixing = mixes.then(|| Plan::new(&self.centered()));
        Sweeping { form, swept, count: rows.nrows(), width: rows.ncols().max(1), probes, mixing }
    }

    /// Also returns whether the approximation is close. `None` if it lacks probes and needs them.
    pub(super) fn swept(
        &self,
        of: &Clustering,
        sweeping: &Sweeping,
        collected: &Collected,
    ) -> Result<Option<(OneWay, bool)>> {
        let (groups, whitener) = (&collected.sums.groups, sweeping.form.whitener(self));
        let mut meat = groups.gram(sweeping.scores_start(), &whitener);
        let totals = self.totals(sweeping, groups, &whitener);
        let is_heavy = |of: &Totals| of.heaviest.0 * self.rank() as f64 > 0.05;
        if sweeping.probes.is_empty() && totals.iter().any(is_heavy) {
            return Ok(None);
        }
        let unknowns = self.rank().saturating_sub(1) + effects::unknowns(&self.sandwich.design, of);
        let expected = sweeping.probes.is_empty().then(|| unknowns as f64 / self.sandwich.n as f64);
        let mut lone = self.lone_in_columns(of, collected, &meat)?;
        let open = |lone: &[Vec<f64>]| {
            let moved =
                self.mixture(lone.iter()).map_or(Vec::new(), |of| self.sandwich.moved_by(&of));
            let is_open = |at: &usize| self.is_estimated(*at) && moved.binary_search(at).is_err();
            (0..totals.len()).filter(is_open).collect::<Vec<_>>()
        };
        let mut refitted = Vec::new();
        for column in open(&lone) {
            let (leverage, cluster) = totals[column].heaviest;
            let is_doubtful =
                leverage > 0.5 && of.nested.contains(&false) && !refitted.contains(&cluster);
            if leverage > 1.0 - ALONE || is_doubtful && refitted.len() == MOST_REFITS {
                lone.push(self.contrasts.col_as_slice(column).to_vec());
            } else if is_doubtful {
                refitted.push(cluster);
                lone.extend(self.lone_in(
                    of.factors[0],
                    &collected.levels[of.factors[0]],
                    cluster,
                )?);
            }
        }
        let (mut own, mut shares) = (vec![(f64::NAN, f64::NAN); totals.len()], Vec::new());
        for column in open(&lone) {
            let Totals { moves, powers: [scale, squares, fourths], overlooked, .. } =
                totals[column];
            let share = 1.0 - expected.unwrap_or(overlooked / scale);
            let df = scale * scale / (squares + (squares * squares - fourths).max(0.0));
            if share > CROWDED {
                // Dividing once would do for independent errors, and twice does for any.
                own[column] = (moves / (scale * share * share), (df * share).max(1.0));
            }
            shares.push(share);
        }
        let usual = shares.iter().sum::<f64>() / shares.len() as f64;
        let (clusters, is_crowded) =
            (groups.groups().len() as f64, shares.iter().any(|&share| share <= CROWDED));
        meat *= clusters / (clusters - 1.0).max(1.0) / usual.max(CROWDED).powi(2);
        Ok(Some((OneWay { meat, own, lone, exact: None }, !(usual < CLOSE || is_crowded))))
    }

    fn totals(&self, sweeping: &Sweeping, groups: &ByGroup, whitener: &Mat<f64>) -> Vec<Totals> {
        let Sweeping { count, width, ref probes, .. } = *sweeping;
        let (rows, all) = (product(self.contrasts.transpose(), whitener.as_ref()), groups.matrix());
        let along = |probe: &Probe| -> Vec<f64> {
            (0..count)
                .map(|at| dot(self.contrasts.col_as_slice(at), &probe.signs, |a, b| a * b))
                .collect()
        };
        let along: Vec<Vec<f64>> = probes.iter().map(along).collect();
        let some = |&first: &usize| {
            let sums = all.subcols(first, CHUNK.min(all.ncols() - first));
            let swept =
                |index: usize| product(rows.as_ref(), sums.subrows(count + index * width, width));
            let swept: Vec<Mat<f64>> = (0..=probes.len()).map(swept).collect();
            let mut totals = vec![Totals::default(); count];
            for cluster in 0..sums.ncols() {
                for (column, totals) in totals.iter_mut().enumerate() {
                    let leverage = sums[(column, cluster)];
                    let widening = (1.0 - leverage).max(ALONE).recip();
                    let others = |(swept, along): (&Mat<f64>, &Vec<f64>)| {
                        ((swept[(column, cluster)] - leverage * along[column]) * widening).powi(2)
                    };
                    let overlooked = swept[1..].iter().zip(&along).map(others).sum::<f64>()
                        / probes.len() as f64;
                    let (moves, v) =
                        ((swept[0][(column, cluster)] * widening).powi(2), leverage * widening);
                    let (powers, heaviest) =
                        ([v, v * v, v * v * v * v], (leverage, first + cluster));
                    totals.merge(Totals { moves, powers, overlooked, heaviest });
                }
            }
            totals
        };
        let firsts: Vec<usize> = (0..all.ncols()).step_by(CHUNK).collect();
        let mut totals = vec![Totals::default(); count];
        for more in parallel::map(self.threads(groups.sums.len()), &firsts, some) {
            totals.iter_mut().zip(more).for_each(|(totals, more)| totals.merge(more));
        }
        totals
    }
}

impl Totals {
    #[inline(always)]
    fn merge(&mut self, more: Self) {
        self.moves += more.moves;
        self.powers.iter_mut().zip(more.powers).for_each(|(sum, more)| *sum += more);
        self.overlooked += more.overlooked;
        self.heaviest =
            if more.heaviest.0 > self.heaviest.0 { more.heaviest } else { self.heaviest };
    }
}
