//! Errors that let the rows of a cluster move together.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::scores::Scoring;
use super::{CHUNK, Inferred, MAX_HELD, Meat, Sandwich};
use crate::base::{Error, Note, NoteKind, Result, add_all, add_gram, product, words};
use crate::design::{Block, Frame};
use crate::moments::{MOST_COUNTED, has_more_levels};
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
        if clusters.len() == 2 {
            factors.extend(frame.cross(clusters));
        }
        let pass = ClusterPass { scoring: self.scoring(), factors };
        pass.check_size(executor, &frame, self.n)?;
        let folded = executor.run(&frame, &pass)?;
        let rows = self.whitener().matrix();
        let mut matrix = Mat::zeros(rows.nrows(), rows.nrows());
        // Rows that share both clusters are counted twice, so their sum is taken off once.
        for (groups, sign) in folded.state.iter().zip([1.0, 1.0, -1.0]) {
            for chunk in groups.sums.chunks(CHUNK * groups.width) {
                let count = chunk.len() / groups.width;
                let sums = MatRef::from_column_major_slice(chunk, groups.width, count);
                add_gram(&mut matrix, product(rows.as_ref(), sums).as_ref(), sign);
            }
        }

        let counts: Vec<u64> =
            clusters.iter().map(|&factor| folded.levels[factor].len() as u64).collect();
        let named = clusters.iter().zip(&counts).map(|(&factor, &count)| {
            format!("{} ({})", frame.factors[factor].name, words::counted(count, "cluster"))
        });
        let fewest = counts.iter().min().map_or(0.0, |&count| count as f64);
        inferred.used.description = format!("clustered by {}", words::list(named));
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
        // Absorbed effects that are nested in clusters are not counted.
        let df = self.df_residual + self.design.absorbed.nested;
        let factor = (self.n as f64 - 1.0) / df as f64 * fewest / (fewest - 1.0);
        matrix *= if fewest > 1.0 { factor } else { 0.0 };
        Ok(Meat { matrix, unknown: None })
    }
}

/// A few sums for each level of a factor.
#[derive(Serialize, Deserialize)]
pub(crate) struct ByGroup {
    factor: usize,
    pub width: usize,
    /// One level after another.
    pub sums: Vec<f64>,
}

impl ByGroup {
    pub fn new(factor: usize, width: usize) -> Self {
        Self { factor, width, sums: Vec::new() }
    }

    pub fn groups(&self) -> std::slice::ChunksExact<'_, f64> {
        self.sums.chunks_exact(self.width)
    }

    fn grow(&mut self, levels: usize) -> Result<()> {
        if levels * self.width > MAX_HELD {
            return Err(too_many_clusters());
        }
        self.sums.resize(self.sums.len().max(levels * self.width), 0.0);
        Ok(())
    }

    /// Makes room for a block's levels, and returns a function that adds to a row's level's sum.
    pub fn adder(&mut self, block: &Block<'_>) -> Result<impl FnMut(usize, usize, f64)> {
        self.grow(block.levels(self.factor).len())?;
        let (codes, width, sums) = (block.factors[self.factor], self.width, &mut self.sums);
        Ok(move |row: usize, index: usize, value: f64| {
            sums[codes[row] as usize * width + index] += value
        })
    }

    pub fn merge(&mut self, later: &Self, recode: &Recode<'_>) -> Result<()> {
        self.grow(recode.levels(self.factor).len())?;
        for (more, code) in later.groups().zip(0..) {
            let start = recode.code(self.factor, code) as usize * self.width;
            add_all(&mut self.sums[start..], more);
        }
        Ok(())
    }
}

fn too_many_clusters() -> Error {
    Error::model("the clusters times the coefficients are more than the limit of 500 million")
        .help("absorb the factors with many levels: `y ~ x | firm`")
}

/// Sums the scores within each level of some factors.
#[derive(Serialize, Deserialize)]
pub(crate) struct ClusterPass {
    scoring: Scoring,
    factors: Vec<usize>,
}

impl ClusterPass {
    /// Counts the clusters before their sums take memory, if there are rows enough to pass the limit.
    fn check_size(&self, executor: &Executor<'_>, frame: &Frame, rows: u64) -> Result<()> {
        let most = MAX_HELD / self.scoring.origin.len().max(1);
        if rows <= most as u64 || most > MOST_COUNTED {
            return Ok(());
        }
        for &factor in &self.factors {
            if has_more_levels(executor, frame, factor, most)? {
                return Err(too_many_clusters());
            }
        }
        Ok(())
    }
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
