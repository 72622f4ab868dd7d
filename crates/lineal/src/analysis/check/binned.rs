//! Binned residuals: where single residuals say little, the means of rows with similar fits do.

use serde::{Deserialize, Serialize};

use super::InfluentialRow;
use super::classic::Lag;
use super::influential::Influential;
use super::ordered::Ordered;
use super::stretches::Stretches;
use crate::base::{Distribution, Result, add_all, dot, finite};
use crate::design::Block;
use crate::estimate::Generalized;
use crate::fit::{Fit, Residuals};
use crate::moments::Measured;
use crate::pass::{Executor, Pass, Recode};
use crate::source::RowId;

/// Rows fall in cells of equal width, and cells are joined into bins of about equal counts.
const CELLS: usize = 512;
const MOST_BINS: f64 = 20.0;
const LEAST_ROWS: f64 = 10.0;
/// A count with less variance than this is too far from normal to judge.
const LEAST_VARIANCE: f64 = 4.0;

/// Rows with similar fitted values. Under a good model about 95% of the residuals lie within two
/// standard errors of zero.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bin {
    /// How many rows.
    pub rows: u64,
    /// Their mean fitted value.
    pub fitted: f64,
    /// Their mean response, less that.
    pub residual: f64,
    /// The standard error of the residual.
    pub std_error: f64,
}

/// Rows, then the weight, and weighted sums of fitted values, residuals and variances.
type Cell = [f64; 5];

pub(super) struct Binned {
    /// In order of the linear predictor.
    pub bins: Vec<Bin>,
    pub influential: (Vec<InfluentialRow>, Vec<RowId>),
    /// Of Pearson's residuals, if there is a time and the rows are here.
    pub ordered: Option<Ordered>,
}

/// `range` holds most linear predictors.
pub(super) fn scan(
    executor: &Executor<'_>,
    (fit, measured): (&Fit, &Measured),
    residuals: Residuals,
    range: (f64, f64),
    (&Generalized { family, has_sampling_weights, .. }, dispersion): (&Generalized, f64),
) -> Result<Binned> {
    let time = residuals.design.time.filter(|_| !executor.is_remote());
    let time = time.map(|time| (time, Stretches::length(measured, time)));
    let pass = BinPass { residuals, range, time, has_sampling_weights };
    let folded = executor.run(&pass.residuals.design.frame, &pass)?;
    fit.check_rows(executor, folded.tally.used)?;
    let (cells, influential, squares, series) = folded.state;
    fit.check_residuals(executor, measured, squares.sqrt())?;
    let least_rows = (cells.iter().map(|cell| cell[0]).sum::<f64>() / MOST_BINS).max(LEAST_ROWS);
    let is_count = !family.has_free_dispersion() && !has_sampling_weights;
    let is_full = |bin: &Cell| bin[0] >= least_rows && (!is_count || bin[4] >= LEAST_VARIANCE);
    let mut bins: Vec<Cell> = Vec::new();
    for cell in &cells {
        match bins.last_mut().filter(|bin| !is_full(bin)) {
            Some(bin) => add_all(bin, cell),
            None => bins.push(*cell),
        }
    }
    if let [.., before, last] = &mut bins[..]
        && !is_full(last)
    {
        add_all(before, last);
        bins.pop();
    }
    let bin = |[rows, weight, fitted, residual, variance]: Cell| Bin {
        rows: rows as u64,
        fitted: fitted / weight,
        residual: residual / weight,
        std_error: (dispersion * variance).sqrt() / weight,
    };
    let rows = influential.located(executor, &folded.read_by_part);
    let in_order = |(time, _)| {
        Ordered::new(
            series,
            pass.residuals.design.frame.kind_of(time),
            (fit.n as f64, Lag::default()),
        )
    };
    let (bins, influential) = (bins.into_iter().map(bin).collect(), (rows, influential.ids()));
    Ok(Binned { bins, influential, ordered: time.map(in_order) })
}

/// Hosmer and Lemeshow's test of the bins, and the size of their pattern in deviations of the noise.
pub(super) fn misfit(bins: &[Bin], design_effect: f64) -> (f64, f64) {
    let statistic: f64 = bins.iter().map(|bin| (bin.residual / bin.std_error).powi(2)).sum();
    let statistic = statistic / design_effect;
    let (df, rows) = (bins.len() as f64 - 2.0, bins.iter().map(|bin| bin.rows as f64).sum::<f64>());
    let p_value = if df > 0.0 { Distribution::ChiSquared(df).upper_tail(statistic) } else { 1.0 };
    (p_value, ((statistic - df).max(0.0) / rows).sqrt())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BinPass {
    residuals: Residuals,
    range: (f64, f64),
    /// With the length of its stretches.
    time: Option<(usize, f64)>,
    has_sampling_weights: bool,
}

impl Pass for BinPass {
    /// The third is the weighted sum of squared residuals.
    type State = (Vec<Cell>, Influential, f64, Stretches);

    fn start(&self) -> Self::State {
        (
            vec![Cell::default(); CELLS],
            Influential::default(),
            0.0,
            Stretches::new(self.time.map_or(0.0, |of| of.1)),
        )
    }

    fn fold(
        &self,
        (cells, influential, squares, series): &mut Self::State,
        block: &Block<'_>,
    ) -> Result<()> {
        let (values, (low, high)) = (self.residuals.evaluate(block), self.range);
        influential.add(&self.residuals, block, &values);
        *squares += dot(block.weights_or_ones(), &values.residual, |weight, e| weight * e * e);
        let Some(predictor) = &self.residuals.predictor else { return Ok(()) };
        let mut etas = predictor.eta(&self.residuals.design, block);
        if let Some(rows) = &predictor.separated {
            rows.blank(&self.residuals.design, block, &mut etas);
        }
        let mut pearson = vec![0.0; block.len()];
        for (row, weight) in
            block.weights_or_ones().iter().enumerate().filter(|(row, _)| !etas[*row].is_nan())
        {
            let cell = ((etas[row] - low) / (high - low) * CELLS as f64) as usize;
            let (mean, residual) = (values.fitted[row], values.residual[row]);
            let variance =
                self.residuals.predictor.as_ref().map_or(1.0, |of| of.loss.variance(mean))
                    * if self.has_sampling_weights { *weight } else { 1.0 };
            let sums = [1.0, *weight, weight * mean, weight * residual, weight * variance];
            add_all(&mut cells[cell.min(CELLS - 1)], &sums);
            pearson[row] = finite(residual * (weight / variance).sqrt()).unwrap_or(0.0);
        }
        if let Some((time, _)) = self.time {
            series.add(block.numbers[time], &[&pearson, &pearson, &values.fitted[..block.len()]]);
        }
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        add_all(state.0.as_flattened_mut(), later.0.as_flattened());
        state.1.merge(later.1);
        state.2 += later.2;
        state.3.merge(later.3)
    }
}
