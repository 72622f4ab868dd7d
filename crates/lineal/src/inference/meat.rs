//! The passes that sum the rows' scores: the meat of a sandwich.

use serde::{Deserialize, Serialize};

use crate::design::{Block, Design, Frame, Line};
use crate::moments::{MOST_COUNTED, Plan, Sums, has_more_levels};
use crate::numeric::{BLOCK_ROWS, scramble};
use crate::pass::{Pass, Recode};
use crate::solve::Whitening;
use crate::source::RowId;
use crate::{Error, Executor, Result};

/// The most numbers that sums by cluster, or rows waiting to be sorted, may hold: 4 GB.
const MAX_HELD: usize = 500_000_000;

/// A row's score is its design row times one number. Each kind of model says which.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Scores {
    /// The weight times the residual, which this line gives.
    Residual(Line),
    /// The derivative of its log-likelihood by the linear predictor.
    Generalized(crate::model::Curve),
}

impl Scores {
    /// Fills each row's multiplier, and the weight that the row has in the information matrix.
    pub fn fill(
        &self,
        design: &Design,
        block: &Block<'_>,
        multipliers: &mut [f64],
        information: &mut [f64],
    ) {
        match self {
            Self::Generalized(curve) => {
                let (at, rows) = (curve.evaluate(design, block), block.len());
                multipliers[..rows].copy_from_slice(&at.score[..rows]);
                information[..rows].copy_from_slice(&at.information[..rows]);
            }
            Self::Residual(line) => {
                line.evaluate(design, block, multipliers);
                information.fill(1.0);
                for ((multiplier, information), weight) in
                    multipliers.iter_mut().zip(information).zip(block.weights.unwrap_or_default())
                {
                    (*multiplier, *information) = (*multiplier * weight, *weight);
                }
            }
        }
    }
}

/// What all three passes need.
#[derive(Serialize, Deserialize)]
pub(super) struct Scoring {
    pub design: Design,
    pub scores: Scores,
    /// Scores are divided by this, so that their squares cannot overflow.
    pub scale: f64,
    /// The origin from which the design's first columns are measured.
    pub origin: Vec<f64>,
}

impl Scoring {
    fn fill(&self, block: &Block<'_>) -> [[f64; BLOCK_ROWS]; 2] {
        let [mut multipliers, mut information] = [[0.0; BLOCK_ROWS]; 2];
        self.scores.fill(&self.design, block, &mut multipliers, &mut information);
        let unit = self.scale.recip();
        [multipliers.map(|multiplier| multiplier * unit), information]
    }
}

/// Sums the outer product of each row's score with itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct RobustPass {
    pub(super) scoring: Scoring,
    pub(super) plan: Plan,
    /// For HC2 and HC3: what gives the leverage `h`, and whether to divide by `(1 - h)²`.
    pub(super) leverage: Option<(Whitening, bool)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Squares {
    pub sums: Sums,
    /// The rows of leverage 1, of which there can be no more than there are coefficients.
    pub alone: Vec<RowId>,
    /// Their design rows, mixed with irregular weights.
    pub mixture: Vec<f64>,
}

impl Pass for RobustPass {
    type State = Squares;

    fn start(&self) -> Squares {
        Squares {
            sums: self.plan.start(),
            alone: Vec::new(),
            mixture: vec![0.0; self.scoring.origin.len()],
        }
    }

    fn fold(&self, state: &mut Squares, block: &Block<'_>) -> Result<()> {
        let Scoring { design, origin, .. } = &self.scoring;
        let [mut multipliers, information] = self.scoring.fill(block);
        if let Some((whitening, is_squared)) = &self.leverage {
            let (mut squares, mut mixed) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
            let before = state.alone.len();
            whitening.squares(design, block, &mut squares);
            for row in 0..block.len() {
                let rest = 1.0 - information[row] * squares[row];
                multipliers[row] /= if *is_squared { rest } else { rest.sqrt() };
                if rest < crate::model::LEVERAGE_ONE {
                    let id = block.id(row);
                    state.alone.push(id);
                    multipliers[row] = 0.0;
                    let irregular = scramble(u64::from(id.part) << 32 | u64::from(id.row)) as f64
                        / u64::MAX as f64;
                    mixed[row] = (1.0 + irregular) * information[row].sqrt();
                }
            }
            if state.alone.len() > before {
                design.add_rows(block, origin, &mixed, &mut state.mixture);
            }
        }
        self.plan.add(
            &mut state.sums,
            &block.numbers,
            &block.factors,
            Some(&multipliers[..block.len()]),
        );
        Ok(())
    }

    fn merge(&self, state: &mut Squares, later: Squares, recode: &Recode<'_>) -> Result<()> {
        self.plan.merge(&mut state.sums, &later.sums, recode);
        state.alone.extend(later.alone);
        state.mixture.iter_mut().zip(later.mixture).for_each(|(total, more)| *total += more);
        Ok(())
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
            self.sums[start..].iter_mut().zip(more).for_each(|(total, more)| *total += more);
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
    pub(super) scoring: Scoring,
    pub(super) factors: Vec<usize>,
}

impl ClusterPass {
    /// Counts the clusters before their sums take memory, if there are rows enough to pass the limit.
    pub(super) fn check_size(
        &self,
        executor: &Executor<'_>,
        frame: &Frame,
        rows: u64,
    ) -> Result<()> {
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

/// A few numbers for each row, held so that they can be put in order of time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Series {
    times: Vec<f64>,
    /// One row after another.
    values: Vec<f64>,
}

impl Series {
    /// Adds a block's rows, given column by column.
    pub fn add(&mut self, times: &[f64], columns: &[&[f64]]) {
        self.times.extend(times);
        (0..times.len())
            .for_each(|row| self.values.extend(columns.iter().map(|column| column[row])));
    }

    /// Refuses to hold so many numbers.
    pub fn check_size(numbers: u64) -> Result<()> {
        if numbers > MAX_HELD as u64 {
            let error = Error::model(
                "sorting by time would hold more than the limit of 500 million numbers",
            );
            return Err(error.help("cluster by a period, such as the month, instead"));
        }
        Ok(())
    }

    pub fn merge(&mut self, later: Self) -> Result<()> {
        Self::check_size((self.values.len() + later.values.len()) as u64)?;
        self.times.extend(later.times);
        self.values.extend(later.values);
        Ok(())
    }

    /// The rows from the earliest on, and how many each time has. Those keep the data's order.
    pub fn sorted(&self) -> (Vec<&[f64]>, Vec<usize>) {
        // Adding zero turns -0 into 0.
        let mut order: Vec<(f64, usize)> = self.times.iter().map(|t| t + 0.0).zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let width = self.values.len() / self.times.len().max(1);
        let counts = order.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).collect();
        (order.iter().map(|(_, row)| &self.values[row * width..][..width]).collect(), counts)
    }
}

/// Keeps each row's whitened score with its time.
#[derive(Serialize, Deserialize)]
pub(crate) struct SeriesPass {
    pub(super) scoring: Scoring,
    pub(super) whitening: Whitening,
    pub(super) time: usize,
}

impl Pass for SeriesPass {
    type State = Series;

    fn start(&self) -> Series {
        Series::default()
    }

    fn fold(&self, state: &mut Series, block: &Block<'_>) -> Result<()> {
        let [multipliers, _] = self.scoring.fill(block);
        let mut scores = self.whitening.apply(&self.scoring.design, block);
        for coordinate in scores.chunks_exact_mut(block.len()) {
            coordinate
                .iter_mut()
                .zip(multipliers)
                .for_each(|(score, multiplier)| *score *= multiplier);
        }
        state.add(block.numbers[self.time], &scores.chunks_exact(block.len()).collect::<Vec<_>>());
        Ok(())
    }

    fn merge(&self, state: &mut Series, later: Series, _: &Recode<'_>) -> Result<()> {
        state.merge(later)
    }
}
