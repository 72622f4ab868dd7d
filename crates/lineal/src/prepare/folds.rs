//! One set of moments for each fold of a cross-validation.

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, CV, Double, Error, Result, Shuffle, norm, words};
use crate::design::{Block, Frame, LinearCombination, starts};
use crate::moments::{Measured, Moments, Plan, Sums, r_squared};
use crate::pass::{Executor, Folded, Pass, Recode};

/// The most entries in the moments of all folds together.
const MAX_ENTRIES: usize = 40_000_000;
const MAX_FOLDS: usize = 10_000;

/// The error of each fold's rows under a fit to the other folds, on the model's scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// How many folds.
    pub folds: usize,
    /// Over all the rows.
    pub rmse: f64,
    /// The standard deviation of the folds' own RMSEs.
    pub rmse_sd: f64,
    /// R² from the same errors.
    pub r_squared: Option<f64>,
    /// Each fold's RMSE.
    pub fold_rmse: Vec<f64>,
}

/// How rows are put into folds, unless the design has a column of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FoldPlan {
    /// Ten by default, of equal size.
    pub count: Option<usize>,
    pub seed: u64,
}

pub(crate) struct Folds {
    pub each: Vec<Moments>,
    /// Their own sum. Another pass may have rounded short decimals differently, and would not cancel.
    total: Moments,
    response: usize,
    /// The root of the response's sum of squares about its mean.
    variation: Double,
}

impl Folds {
    pub fn new(executor: &Executor<'_>, measured: &Measured, plan: FoldPlan) -> Result<Self> {
        let Measured { design, moments, .. } = measured;
        let mut frame = design.frame.clone();
        let assignment = FoldAssignment::new(measured, &mut frame, plan)?;
        let most = (MAX_ENTRIES / moments.entries()).clamp(2, MAX_FOLDS).min(moments.n as usize);
        if !(2..=most).contains(&assignment.count) {
            let folds = words::counted(assignment.count as u64, "fold");
            let (rows, most) = (words::counted(moments.n, "row"), words::count(most.max(2) as u64));
            let problem = format!("cannot cross-validate {rows} of this model in {folds}");
            return Err(
                Error::model(problem).help(format!("use from 2 to {most} folds, with {CV}"))
            );
        }
        let pass = FoldsPass { plan: Plan::new(design), assignment };
        let Folded { state, levels, .. } = executor.run(&frame, &pass)?;
        let sums = state.folds.into_iter().flatten();
        let each: Vec<_> = sums.map(|sums| pass.plan.moments(&sums, design, &levels)).collect();
        let (response, total) = (design.response_column(), moments.summed_from(&each));
        Ok(Self { each, total, response, variation: moments.centered_length(response) })
    }

    /// The moments of the rows outside a fold.
    pub fn without(&self, fold: &Moments) -> Moments {
        self.total.without(fold)
    }

    /// The root of a fold's sum of squared errors.
    pub fn error(&self, fold: &Moments, line: &LinearCombination) -> f64 {
        fold.length_of(&line.subtracted_from(self.response)).value()
    }

    /// From each fold's [`error`](Self::error).
    pub fn score(&self, errors: &[f64]) -> CrossValidation {
        let rmse = |(error, fold): (&f64, &Moments)| error / (fold.n as f64).sqrt();
        let fold_rmse: Vec<f64> = errors.iter().zip(&self.each).map(rmse).collect();
        let mean = fold_rmse.iter().sum::<f64>() / errors.len() as f64;
        let deviations: Vec<f64> = fold_rmse.iter().map(|rmse| rmse - mean).collect();
        CrossValidation {
            folds: errors.len(),
            rmse: norm(errors) / (self.total.n as f64).sqrt(),
            rmse_sd: norm(&deviations) / (errors.len() as f64 - 1.0).sqrt(),
            r_squared: r_squared(norm(errors).into(), self.variation),
            fold_rmse,
        }
    }

    /// Trains on all folds but one, and scores on that one, for each in turn.
    pub fn validate(
        &self,
        train: impl Fn(&Moments) -> Result<LinearCombination>,
    ) -> Result<CrossValidation> {
        let error = |fold| Ok(self.error(fold, &train(&self.without(fold))?));
        Ok(self.score(&self.each.iter().map(error).collect::<Result<Vec<_>>>()?))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FoldsPass {
    plan: Plan,
    assignment: FoldAssignment,
}

/// Says which fold each row is in.
#[derive(Serialize, Deserialize)]
pub(crate) struct FoldAssignment {
    count: usize,
    rule: Rule,
}

impl FoldAssignment {
    /// For the blocks of `frame`, a copy of the measured design's.
    pub fn new(measured: &Measured, frame: &mut Frame, plan: FoldPlan) -> Result<Self> {
        let Some(factor) = measured.design.folds else {
            let shuffle = Shuffle::new(measured.moments.n, plan.seed);
            let rule = Rule::Shuffle { starts: starts(&measured.rows_by_part), shuffle };
            let count = plan.count.unwrap_or(measured.moments.n.min(10) as usize);
            return Ok(Self { count, rule });
        };
        frame.settle(factor, &measured.levels[factor])?;
        Ok(Self { count: frame.levels(factor).len(), rule: Rule::Column(factor) })
    }

    /// Hands `take` each fold's rows of a block. `seen` counts the rows assigned in this part.
    pub fn assign(
        &self,
        block: &Block<'_>,
        seen: &mut u64,
        mut take: impl FnMut(usize, &Block<'_>),
    ) {
        let mut assigned: Vec<(u32, u32)> = match self.rule {
            Rule::Column(factor) => block.factors[factor].iter().copied().zip(0..).collect(),
            Rule::Shuffle { ref starts, ref shuffle } => {
                let first = starts.get(block.id(0).part as usize).unwrap_or(&0) + *seen;
                let fold = |rank: u64| (shuffle.of(rank) % self.count as u64) as u32;
                (first..).take(block.len()).map(fold).zip(0..).collect()
            }
        };
        *seen += block.len() as u64;
        assigned.sort_unstable();
        for fold_rows in assigned.chunk_by(|a, b| a.0 == b.0) {
            let rows: Vec<u32> = fold_rows.iter().map(|&(_, row)| row).collect();
            block.select(&rows, |block| take(fold_rows[0].0 as usize, block));
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Rule {
    Column(usize),
    /// A row's fold depends on its rank among the rows used, so not on the file's format.
    Shuffle {
        starts: Vec<u64>,
        shuffle: Shuffle,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FoldSums {
    folds: Vec<Option<Sums>>,
    seen: u64,
}

impl Pass for FoldsPass {
    type State = FoldSums;

    fn start(&self) -> FoldSums {
        FoldSums { folds: vec![None; self.assignment.count], seen: 0 }
    }

    fn fold(&self, state: &mut FoldSums, block: &Block<'_>) -> Result<()> {
        let roots = &mut [0.0; BLOCK_ROWS];
        self.assignment.assign(block, &mut state.seen, |fold, block| {
            let sums = state.folds[fold].get_or_insert_with(|| self.plan.start());
            self.plan.add(sums, &block.numbers, &block.factors, block.root_weights(roots));
        });
        Ok(())
    }

    fn merge(&self, state: &mut FoldSums, later: FoldSums, recode: &Recode<'_>) -> Result<()> {
        for (sums, more) in state.folds.iter_mut().zip(later.folds) {
            match (sums, more) {
                (Some(sums), Some(more)) => self.plan.merge(sums, &more, recode),
                (sums @ None, more) => *sums = more,
                (_, None) => {}
            }
        }
        Ok(())
    }
}
