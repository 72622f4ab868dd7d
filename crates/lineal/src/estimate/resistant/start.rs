//! A start that nearly half the rows cannot spoil: the line of least resistant scale (Rousseeuw and
//! Yohai), by Salibian-Barrera and Yohai's search from exact fits to random rows.

use faer::Mat;

use super::ResistantLoss::Bisquare;
use crate::base::{Result, add_scaled, dot, norm, parallel, scramble};
use crate::estimate::Task;
use crate::prepare::Rows;

/// The corner at which half the rows may be outliers, and normal errors have their own scale.
pub(super) const CORNER: f64 = 1.547_645;
const STARTS: u64 = 500;
/// How many of the best starts are refined to the end.
const REFINED: usize = 6;
/// The starts are compared on this many rows at least.
const SCREENED: usize = 400;

/// The scale at which the rows' mean loss is a half. `mean_loss` also gives its slope in the logarithm.
pub(super) fn solve_scale(
    mut scale: f64,
    least: f64,
    mut mean_loss: impl FnMut(f64) -> Result<[f64; 2]>,
) -> Result<f64> {
    let (mut low, mut high) = (0.0_f64, f64::INFINITY);
    for _ in 0..200 {
        if scale <= least {
            return Ok(least);
        }
        let [loss, slope] = mean_loss(scale)?;
        (low, high) = if loss > 0.5 { (scale, high) } else { (low, scale) };
        let step = ((loss - 0.5) / slope.max(1e-9)).clamp(-3.0, 3.0);
        // Newton's method leaves about the square of its step.
        if step.abs() < 1e-5 {
            return Ok(scale * step.exp());
        }
        scale = Some(scale * step.exp())
            .filter(|next| (low..high).contains(next) && *next > low)
            .unwrap_or((low * high).sqrt());
    }
    Ok(scale)
}

struct Search<'a> {
    rows: &'a Rows,
    roots: Vec<f64>,
    df: f64,
    least: f64,
}

impl<'a> Search<'a> {
    fn new(rows: &'a Rows, least: f64) -> Self {
        let df = (rows.counts.iter().sum::<f64>() - rows.x.nrows() as f64).max(1.0);
        Self { rows, roots: rows.weights.iter().map(|weight| weight.sqrt()).collect(), df, least }
    }

    fn distances(&self, step: &[f64]) -> Vec<f64> {
        self.rows
            .after(step)
            .iter()
            .zip(&self.roots)
            .map(|(residual, root)| residual * root)
            .collect()
    }

    fn scale(&self, distances: &[f64], from: Option<f64>) -> Result<f64> {
        let from = from.unwrap_or_else(|| {
            let mut sizes: Vec<f64> = distances.iter().map(|of| of.abs()).collect();
            sizes
                .select_nth_unstable_by(distances.len() / 2, f64::total_cmp)
                .1
                .max(2.0 * self.least)
                / 0.6745
        });
        solve_scale(from, self.least, |scale| {
            let unit = (CORNER * scale).recip();
            // A term that is chosen at run time would keep the sums from vectorising.
            let terms = |distance: f64| Bisquare.terms(distance * unit);
            let loss = dot(distances, &self.rows.counts, |of, count| count * terms(of)[4]);
            let slope = dot(distances, &self.rows.counts, |of, count| count * terms(of)[3]);
            Ok([loss / self.df, 6.0 * (slope / self.df)])
        })
    }

    /// Reweighted least squares, each step of which lowers the scale. Returns that too.
    fn refine(&self, mut step: Vec<f64>, most: usize) -> Result<(Vec<f64>, f64)> {
        let mut distances = self.distances(&step);
        let mut scale = self.scale(&distances, None)?;
        let (mut solve, mut uses) = (None, 0);
        for _ in 0..most {
            let kept = distances
                .iter()
                .zip(&self.rows.counts)
                .map(|(of, count)| count * Bisquare.weight(of / (CORNER * scale)));
            let (weights, pulls): (Vec<f64>, Vec<f64>) = kept
                .zip(&self.roots)
                .zip(&distances)
                .map(|((kept, root), of)| (kept * root * root, kept * root * of))
                .unzip();
            let is_fresh = uses == 0;
            if is_fresh {
                // Many columns make the equations costly, and they change little from step to step.
                (solve, uses) = (self.rows.normal_equations(&weights), 1 + step.len() / 16);
            }
            let Some(solve) = solve.as_ref().filter(|_| scale > self.least) else { break };
            let mut next = solve(&self.rows.sum(&pulls));
            add_scaled(&mut next, 1.0, &step);
            let further = self.distances(&next);
            let smaller = self.scale(&further, Some(scale))?;
            let has_gained = scale >= smaller * (1.0 + 1e-9);
            if is_fresh || has_gained {
                (step, distances, scale) = (next, further, smaller);
            }
            if is_fresh && !has_gained {
                break;
            }
            uses = if has_gained { uses - 1 } else { 0 };
        }
        Ok((step, scale))
    }

    /// A start may miss every row of a rare level, whose coefficient nothing then holds. A step in
    /// which the ignored rows keep a trace of weight fits such rows, and barely moves the rest.
    fn rescue(&self, (mut step, scale): (Vec<f64>, f64)) -> Result<(Vec<f64>, f64)> {
        let (before, distances) = ((step.clone(), scale), self.distances(&step));
        let kept = |row: usize| {
            self.rows.counts[row] * Bisquare.weight(distances[row] / (CORNER * scale)).max(1e-9)
        };
        let rows = 0..distances.len();
        let weights: Vec<f64> =
            rows.clone().map(|row| kept(row) * self.roots[row].powi(2)).collect();
        let is_held = self.rows.rank_of(|row| distances[row].abs() < CORNER * scale) == step.len();
        let solve = self.rows.normal_equations(&weights).filter(|_| !is_held && scale > self.least);
        let Some(solve) = solve else { return Ok(before) };
        // The solver's own damping leaves a little of a very large miss each time.
        for _ in 0..3 {
            let residuals = self.rows.after(&step);
            let pulls: Vec<f64> = rows.clone().map(|row| weights[row] * residuals[row]).collect();
            add_scaled(&mut step, 1.0, &solve(&self.rows.sum(&pulls)));
        }
        let after = self.refine(step, 200)?;
        Ok(if after.1 <= scale * (1.0 + 1e-6) { after } else { before })
    }

    /// The exact fit to rows taken at random, passing over any that the earlier ones determine, as
    /// most would be with a factor (Koller and Stahel).
    fn through_random_rows(&self, seed: u64) -> Vec<f64> {
        let Rows { x, residuals, .. } = self.rows;
        let (mut step, mut axes) = (vec![0.0; x.nrows()], Vec::<Vec<f64>>::new());
        let (mut order, product): (Vec<usize>, _) =
            ((0..x.ncols()).collect(), |a: f64, b: f64| a * b);
        for at in 0..order.len() {
            if axes.len() == x.nrows() {
                break;
            }
            order.swap(at, at + scramble(scramble(seed) ^ at as u64) as usize % (x.ncols() - at));
            let row = x.col_as_slice(order[at]);
            let mut new = row.to_vec();
            for axis in &axes {
                let along = dot(&new, axis, product);
                add_scaled(&mut new, -along, axis);
            }
            let length = norm(&new);
            if length > 1e-6 * norm(row) {
                new.iter_mut().for_each(|of| *of /= length);
                let missed = residuals[order[at]] - dot(row, &step, product);
                add_scaled(&mut step, missed / length, &new);
                axes.push(new);
            }
        }
        step
    }
}

/// The same as [`search`] at a twentieth of its cost, for finding outliers: it may miss the least
/// scale where they are nearly half the rows, or the columns are many.
pub(crate) fn resistant_step(rows: &Rows, least: f64) -> Result<(Vec<f64>, f64)> {
    let search = Search::new(rows, least);
    let mut best = search.refine(vec![0.0; rows.x.nrows()], 1)?;
    for seed in 0..STARTS / 20 {
        let found = search.refine(search.through_random_rows(seed), 1)?;
        best = if found.1 < best.1 { found } else { best };
    }
    search.refine(best.0, 10)
}

/// The step to the S-estimate of some rows in random order, and its scale, which is at least `least`.
pub(super) fn search(
    rows: &Rows,
    least: f64,
    seed: u64,
    task: Task<'_>,
) -> Result<(Vec<f64>, f64)> {
    let count = SCREENED.max(8 * rows.x.nrows()).min(rows.residuals.len());
    let [residuals, weights, counts] =
        [&rows.residuals, &rows.weights, &rows.counts].map(|all| all[..count].to_vec());
    let x: Mat<f64> = rows.x.subcols(0, count).to_owned();
    let first = Rows { x, residuals, weights, counts, are_all: false };
    let (screen, all) = (Search::new(&first, least), Search::new(rows, least));
    let start = |&index: &u64| {
        task.report(index, STARTS)?;
        screen.refine(screen.through_random_rows(scramble(seed) ^ index), 1)
    };
    let threads = task.executor.map_or(1, |rows| rows.threads());
    let found = parallel::map(threads, &Vec::from_iter(0..STARTS), start);
    let mut found = found.into_iter().collect::<Result<Vec<_>>>()?;
    found.sort_by(|a, b| a.1.total_cmp(&b.1));
    let refined =
        parallel::map(threads, &found[..REFINED], |(step, _)| all.refine(step.clone(), 200))
            .into_iter();
    let best = refined.collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
    all.rescue(best.expect("some starts were refined"))
}
