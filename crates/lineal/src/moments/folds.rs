//! One set of moments for each fold of a cross-validation.

use serde::{Deserialize, Serialize};

use super::{Measured, Moments, Plan, Sums};
use crate::design::{Block, Frame, starts};
use crate::numeric::{BLOCK_ROWS, Shuffle};
use crate::pass::{Pass, Recode};
use crate::{Error, Executor, Result, words};

/// The most entries in the moments of all folds together.
const MAX_ENTRIES: usize = 40_000_000;
const MAX_FOLDS: usize = 10_000;

pub(crate) struct Folds {
    pub each: Vec<Moments>,
    /// Their own sum. Another pass may have rounded short decimals differently, and would not cancel.
    total: Moments,
}

impl Folds {
    /// The moments of the rows outside a fold.
    pub fn without(&self, fold: &Moments) -> Moments {
        self.total.without(fold)
    }
}

/// The moments of each fold: the levels of the design's `folds` column if it has one, or else
/// `count` folds of equal size, shuffled by `seed`.
pub(crate) fn measure_folds(
    executor: &Executor<'_>,
    measured: &Measured,
    count: usize,
    seed: u64,
) -> Result<Folds> {
    let Measured { design, moments, .. } = measured;
    let mut frame = design.frame.clone();
    let dealer = Dealer::new(measured, &mut frame, count, seed)?;
    let count = dealer.count;
    let entries: usize = moments.rows.iter().map(|row| row.entries.len()).sum();
    let most = (MAX_ENTRIES / entries).clamp(2, MAX_FOLDS).min(moments.n as usize);
    if !(2..=most).contains(&count) {
        let (folds, rows) =
            (words::counted(count as u64, "fold"), words::counted(moments.n, "row"));
        return Err(Error::model(format!("cannot cross-validate {rows} of this model in {folds}"))
            .help(format!("use from 2 to {} folds, with --cv", words::count(most.max(2) as u64))));
    }
    let pass = FoldsPass { plan: Plan::new(design), dealer };
    let folded = executor.run(&frame, &pass)?;
    let sums = folded.state.folds.into_iter().flatten();
    let each: Vec<_> = sums.map(|sums| pass.plan.moments(&sums, design, &folded.levels)).collect();
    Ok(Folds { total: moments.summed_from(&each), each })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FoldsPass {
    plan: Plan,
    dealer: Dealer,
}

/// Says which fold each row is in.
#[derive(Serialize, Deserialize)]
pub(crate) struct Dealer {
    count: usize,
    rule: Rule,
}

impl Dealer {
    /// A dealer for the blocks of `frame`, a copy of the measured design's.
    pub fn new(measured: &Measured, frame: &mut Frame, count: usize, seed: u64) -> Result<Self> {
        let Some(factor) = measured.design.folds else {
            let shuffle = Shuffle::new(measured.moments.n, seed);
            let rule = Rule::Shuffle { starts: starts(&measured.rows_by_part), shuffle };
            return Ok(Self { count, rule });
        };
        frame.settle(factor, &measured.levels[factor])?;
        Ok(Self { count: frame.levels(factor).len(), rule: Rule::Column(factor) })
    }

    /// Hands `take` each fold's rows of a block. `seen` counts the rows dealt in this part.
    pub fn deal(&self, block: &Block<'_>, seen: &mut u64, mut take: impl FnMut(usize, &Block<'_>)) {
        let mut dealt: Vec<(u32, u32)> = match self.rule {
            Rule::Column(factor) => block.factors[factor].iter().copied().zip(0..).collect(),
            Rule::Shuffle { ref starts, ref shuffle } => {
                let first = starts.get(block.id(0).part as usize).unwrap_or(&0) + *seen;
                let fold = |rank: u64| (shuffle.of(rank) % self.count as u64) as u32;
                (first..).take(block.len()).map(fold).zip(0..).collect()
            }
        };
        *seen += block.len() as u64;
        dealt.sort_unstable();
        for hand in dealt.chunk_by(|a, b| a.0 == b.0) {
            let rows: Vec<u32> = hand.iter().map(|&(_, row)| row).collect();
            block.select(&rows, |block| take(hand[0].0 as usize, block));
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
pub(crate) struct State {
    folds: Vec<Option<Sums>>,
    seen: u64,
}

impl Pass for FoldsPass {
    type State = State;

    fn start(&self) -> State {
        State { folds: vec![None; self.dealer.count], seen: 0 }
    }

    fn fold(&self, state: &mut State, block: &Block<'_>) -> Result<()> {
        let roots = &mut [0.0; BLOCK_ROWS];
        self.dealer.deal(block, &mut state.seen, |fold, block| {
            let sums = state.folds[fold].get_or_insert_with(|| self.plan.start());
            self.plan.add(sums, &block.numbers, &block.factors, block.root_weights(roots));
        });
        Ok(())
    }

    fn merge(&self, state: &mut State, later: State, recode: &Recode<'_>) -> Result<()> {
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
