//! How far each row, and each cluster, pulls one coefficient: its change if they were left out.

use serde::{Deserialize, Serialize};

use super::alternatives::{MOST_REFITTED, Subject};
use crate::base::{BLOCK_ROWS, Result};
use crate::design::{Block, LinearCombination};
use crate::fit::{Residuals, Variation};
use crate::pass::{Pass, Recode};
use crate::source::RowId;

/// The most rows that are kept as candidates for changing the sign.
const MOST_SEARCHED: u64 = 100_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct PullsPass {
    residuals: Residuals,
    /// A row's pull for a score of 1, with the sign that makes a pull away from zero positive.
    lever: LinearCombination,
    /// The factor whose levels' pulls are summed.
    clusters: Option<usize>,
    /// How many rows to keep of those that pull furthest from zero, and of those that pull hardest.
    kept: [usize; 2],
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Pulled {
    rows: [Vec<(f64, RowId)>; 2],
    /// No pull up to these can still be among those kept.
    floors: [f64; 2],
    by_cluster: Vec<f64>,
}

pub(super) struct Pulls {
    /// The rows that hold the estimate furthest from zero, in order.
    away: Vec<(f64, RowId)>,
    pub strongest: Vec<RowId>,
    /// The clusters' names, from the one that pulls most toward zero to the one that pulls most away.
    pub clusters: Vec<String>,
    pub searched: u64,
}

impl Pulled {
    fn trim(&mut self, kept: [usize; 2], slack: usize) {
        for ((rows, floor), kept) in self.rows.iter_mut().zip(&mut self.floors).zip(kept) {
            if rows.len() > slack * kept {
                *floor = rows.select_nth_unstable_by(kept, greater_first).1.0;
                rows.truncate(kept);
            }
        }
    }
}

fn greater_first(a: &(f64, RowId), b: &(f64, RowId)) -> std::cmp::Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

impl Pass for PullsPass {
    type State = Pulled;

    const JOINS_PARTS: bool = true;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Pulled {
        Pulled::default()
    }

    fn fold(&self, state: &mut Pulled, block: &Block<'_>) -> Result<()> {
        let Residuals { design, predictor, .. } = &self.residuals;
        let (values, mut levers) = (self.residuals.evaluate(block), [0.0; BLOCK_ROWS]);
        let scores = predictor.as_ref().map(|predictor| predictor.evaluate(design, block).score);
        self.lever.evaluate(design, block, &mut levers);
        for (row, weight) in block.weights_or_ones().iter().enumerate() {
            let first_order =
                levers[row] * scores.as_ref().map_or(weight * values.residual[row], |of| of[row]);
            if let Some(factor) = self.clusters {
                let code = block.factors[factor][row] as usize;
                state.by_cluster.resize(state.by_cluster.len().max(code + 1), 0.0);
                state.by_cluster[code] += first_order;
            }
            let pull = first_order / (1.0 - values.leverage[row]).max(1e-8);
            for (kind, size) in [pull, pull.abs()].into_iter().enumerate() {
                if size > state.floors[kind] {
                    state.rows[kind].push((size, block.id(row)));
                }
            }
        }
        state.trim(self.kept, 2);
        Ok(())
    }

    fn merge(&self, state: &mut Pulled, later: Pulled, recode: &Recode<'_>) -> Result<()> {
        for ((rows, &floor), more) in state.rows.iter_mut().zip(&state.floors).zip(later.rows) {
            rows.extend(more.into_iter().filter(|(size, _)| *size > floor));
        }
        state.trim(self.kept, 2);
        if let Some(factor) = self.clusters {
            state.by_cluster.resize(recode.levels(factor).len(), 0.0);
            (0..).zip(later.by_cluster).for_each(|(code, pull)| {
                state.by_cluster[recode.code(factor, code) as usize] += pull
            });
        }
        Ok(())
    }
}

impl Subject<'_> {
    /// `None` for a model whose rows do not pull as those of least squares do.
    pub fn pulls(&self) -> Result<Option<Pulls>> {
        let Self { fit, measured, column, .. } = *self;
        if fit.instruments.is_some() || fit.quantile.is_some() || fit.resistance.is_some() {
            return Ok(None);
        }
        let root =
            fit.model.whitener.clone().unwrap_or_else(|| measured.exogenous_basis().whitener());
        let mut direction = vec![0.0; root.rows.len()];
        root.add_column(column, self.estimate.signum(), &mut direction);
        let rows = measured.tally.used;
        let (searched, clusters) = ((rows / 10).min(MOST_SEARCHED), self.units());
        let kept = [searched as usize, (rows as usize / 50).clamp(1, 10)];
        let pass = PullsPass {
            residuals: Residuals::new(fit, measured),
            lever: root.weighted_sum(&direction),
            clusters,
            kept,
        };
        let folded = self.executor.run(&measured.design.frame, &pass)?;
        let mut state = folded.state;
        state.trim(kept, 1);
        let [mut away, strongest] = state.rows;
        away.sort_by(greater_first);
        let mut order = Vec::from_iter((0..).zip(state.by_cluster));
        order.sort_by(|a, b| a.1.total_cmp(&b.1));
        let name = |&(code, _): &(u32, f64)| Some(folded.levels[clusters?].name(code).to_owned());
        // These sums leave out the clusters' leverage, so a few at each end are worth a fit.
        let ends = if fit.n <= MOST_REFITTED { 3 } else { 1 };
        order.drain(
            ends.min(order.len())..order.len().saturating_sub(ends).max(ends.min(order.len())),
        );
        let strongest = strongest.into_iter().map(|(_, id)| id).collect();
        Ok(Some(Pulls {
            away,
            strongest,
            clusters: order.iter().filter_map(name).collect(),
            searched,
        }))
    }

    /// The shortest run of the ranked rows that a refit shows to change the sign. The pulls
    /// predict each length to try, scaled by how the last refit bore them out.
    pub fn rows_to_flip(&self, Pulls { away, .. }: &Pulls) -> Result<Option<u64>> {
        let size = self.estimate.abs();
        let totals = Vec::from_iter(away.iter().scan(0.0, |total, (pull, _)| {
            *total += pull;
            Some(*total)
        }));
        let is_large = self.fit.n > MOST_REFITTED;
        // Among many rows, leaving out a few is nearly linear.
        if is_large && totals.last().is_none_or(|total| *total < 0.7 * size) {
            return Ok(None);
        }
        let (mut too_few, mut enough, mut scale) = (0, away.len() + 1, 1.0);
        for attempt in 0..if is_large { 3 } else { 24 } {
            if too_few + 1 >= enough {
                break;
            }
            // Halving makes sure of an end, and the last try on many rows errs toward success.
            let margin = if is_large && attempt == 2 && enough > away.len() { 1.1 } else { 1.0 };
            let predicted = 1 + totals.partition_point(|total| scale * total <= margin * size);
            let count = if attempt < 6 { predicted } else { too_few.midpoint(enough) }
                .clamp(too_few + 1, enough - 1);
            let without = self.without(away[..count].iter().map(|(_, id)| *id));
            let plain = Variation { options: without.options.with_errors(None, &[]), ..without };
            match self
                .refit(self.executor, "", &plain)?
                .map(|found| found.estimate * self.estimate.signum())
            {
                Some(left) => {
                    scale = ((size - left) / totals[count - 1]).max(0.1);
                    *if left < 0.0 { &mut enough } else { &mut too_few } = count;
                }
                None => too_few = count,
            }
        }
        Ok((enough <= away.len()).then_some(enough as u64))
    }
}
