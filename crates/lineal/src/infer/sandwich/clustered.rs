//! The conventional clustered errors, CR1. They are too small with few or uneven clusters.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::scores::Scoring;
use super::{ByGroup, Inferred, Meat, Sandwich};
use crate::base::{Note, NoteKind, Result, words};
use crate::design::Block;
use crate::pass::{Executor, Pass, Recode};

impl Sandwich {
    /// One-way or two-way, with fixest's factor `(n - 1)/(n - k) · G/(G - 1)` for the smaller `G`.
    pub(super) fn clustered(
        &self,
        executor: &Executor<'_>,
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let (mut frame, clusters) = (self.design.frame.clone(), &self.design.clusters);
        let mut factors = clusters.clone();
        let mut cells = None;
        if let [first, second] = clusters[..] {
            let count = self.clusters[0].len().saturating_mul(self.clusters[1].len());
            cells =
                self.by_cell(executor, &frame, ([first, second], count.min(self.n as usize)))?;
            factors.extend(cells.is_none().then(|| frame.cross(clusters)).flatten());
        }
        let pass = ClusterPass { scoring: self.scoring(), factors };
        pass.start().iter().try_for_each(|sums| sums.check_size(executor, &frame, self.n))?;
        let folded = executor.run(&frame, &pass)?;
        let rows = self.whitener().matrix();
        let mut matrix =
            cells.map_or_else(|| Mat::zeros(rows.nrows(), rows.nrows()), |cells| -cells);
        // Rows that share both clusters are counted twice, so their sum is taken off once.
        for (groups, sign) in folded.state.iter().zip([1.0, 1.0, -1.0]) {
            matrix += groups.gram(0, &rows) * sign;
        }

        let counts: Vec<u64> =
            clusters.iter().map(|&factor| folded.levels[factor].len() as u64).collect();
        let fewest = counts.iter().min().map_or(0.0, |&count| count as f64);
        inferred.used.description = self.clustered_by(&counts);
        (inferred.used.df, inferred.used.clusters) =
            (self.classical.df.map(|_| fewest - 1.0), counts);
        let label = |factor: usize| &frame.factors[factor].label;
        let is_cluster =
            |factor: usize| clusters.iter().any(|&cluster| label(cluster) == label(factor));
        for term in self.design.predictor_terms().filter(|term| term.factor.is_some_and(is_cluster))
        {
            let message = format!(
                "Each level of `{}` is one cluster, so the standard errors of its coefficients, and of the intercept, are far too small. Absorb it instead.",
                term.name
            );
            inferred.notes.push(Note::new(NoteKind::LevelIsCluster, message));
        }
        if fewest < 10.0 {
            let message = format!(
                "With only {}, clustered errors are unreliable and tend to be too small.",
                words::counted(fewest as u64, "cluster")
            );
            inferred.notes.push(Note::new(NoteKind::FewClusters, message));
        }
        // As in fixest, absorbed levels are counted even if redundant, unless nested in clusters.
        let absorbed = &self.design.absorbed;
        let df = (self.df_residual + absorbed.nested).saturating_sub(absorbed.redundant);
        let factor = (self.n as f64 - 1.0) / df as f64 * fewest / (fewest - 1.0);
        matrix *= if fewest > 1.0 && df > 0 { factor } else { 0.0 };
        Ok(Meat::new(matrix, None))
    }

    pub(super) fn clustered_by(&self, counts: &[u64]) -> String {
        let named = self.design.clusters.iter().zip(counts).map(|(&factor, &count)| {
            let name = &self.design.frame.factors[factor].name;
            format!("{name} ({})", words::counted(count, "cluster"))
        });
        format!("clustered by {}", words::list(named))
    }
}

/// Sums the scores within each level of some factors.
#[derive(Serialize, Deserialize)]
pub(crate) struct ClusterPass {
    scoring: Scoring,
    factors: Vec<usize>,
}

impl Pass for ClusterPass {
    type State = Vec<ByGroup>;
    const JOINS_PARTS: bool = true;

    fn start(&self) -> Vec<ByGroup> {
        self.factors.iter().map(|&factor| ByGroup::new(factor, self.scoring.origin.len())).collect()
    }

    fn fold(&self, state: &mut Vec<ByGroup>, block: &Block<'_>) -> Result<()> {
        let Scoring { design, origin, .. } = &self.scoring;
        let [multipliers, _] = self.scoring.fill(block);
        for groups in state {
            let mut add = groups.adder(block)?;
            for (column, number) in design.dense_columns(origin.len()) {
                let values = block.numbers[number].iter().zip(multipliers);
                values.enumerate().for_each(|(row, (value, multiplier))| {
                    add(row, column, (value - origin[column]) * multiplier)
                });
            }
            design.for_each_level(block, origin.len(), |row, column, value| {
                add(row, column, value * multipliers[row])
            });
        }
        Ok(())
    }

    fn merge(
        &self,
        state: &mut Vec<ByGroup>,
        later: Vec<ByGroup>,
        recode: &Recode<'_>,
    ) -> Result<()> {
        state.iter_mut().zip(&later).try_for_each(|(groups, more)| groups.merge(more, recode))
    }
}
