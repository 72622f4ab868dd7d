//! One set of moments for each level of a column, from one pass.
//!
//! A block of rows may touch as many groups as it has rows, and sums over one row cost far more
//! than the row. So rows wait until the groups have enough each for the kernel to be worth calling.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::measure::{no_rows, safe_shifts};
use super::{Measured, MomentsPass, RowSums, SizesPass, Sums};
use crate::base::{BLOCK_ROWS, Error, Result, Shift, words};
use crate::design::{Block, Design, Frame, Tally};
use crate::pass::{Executor, Folded, Pass, Recode};
use crate::source::Levels;

/// Rows are summed once there are this many for each group, which bounds their memory.
const ROWS_PER_GROUP: usize = 64;
/// The most fits, each of which takes a few kilobytes.
const MOST_FITS: usize = 1_000_000;

/// Refuses a column with more groups than can be fitted, for so many responses.
pub(crate) fn check_groups(by: &str, groups: usize, responses: usize) -> Result<()> {
    if groups * responses <= MOST_FITS {
        return Ok(());
    }
    let [most, limit] = [MOST_FITS / responses, MOST_FITS].map(|of| words::count(of as u64));
    let problem = format!("`{by}` has more than {most} groups; the limit is {limit} fits");
    Err(Error::model(problem).help("divide the rows among several runs").in_column(by))
}

/// What the pass found, from which any thread can take any group's moments.
pub(crate) struct GroupMoments {
    pass: ByGroupPass,
    state: Groups,
    queues: Queues,
    levels: Vec<Arc<Levels>>,
    design: Arc<Design>,
    /// What became of all the rows.
    pub tally: Tally,
    /// Every group, with or without a usable row, and how many rows it has.
    pub sizes: (Arc<Levels>, Vec<u64>),
}

/// `frame` is the design's own with the factor `by` added.
pub(crate) fn measure_by_group(
    executor: &Executor<'_>,
    design: &Design,
    (frame, by): (&Frame, usize),
) -> Result<GroupMoments> {
    design.check_width()?;
    let pass = ByGroupPass {
        moments: MomentsPass::new(design, &[]),
        by,
        responses: design.responses.len(),
        weights: frame.weights,
        by_name: frame.factors[by].name.clone(),
        factors: frame.factors.len(),
    };
    let folded = executor.run(frame, &pass)?;
    if folded.tally.used == 0 {
        let shown = Design::new(frame.clone());
        return Err(no_rows(executor.source(), &shown, &folded.tally));
    }
    let (state, levels, tally) = (folded.state, folded.levels, folded.tally);
    let queues = pass.queues(&state.waiting, levels[by].len());
    let sizes = if tally.used == tally.read {
        let summed = |group| state.group(group).map_or(0, |group| group.state.sums.rows);
        let rows = |group| summed(group) + queues.of(group).len() as u64;
        (levels[by].clone(), (0..levels[by].len()).map(rows).collect())
    } else {
        count_rows(executor, frame, by)?
    };
    let mut design = design.clone();
    if !pass.has_factors() {
        design.settle(&levels)?;
    }
    Ok(GroupMoments { pass, state, queues, levels, design: design.into(), tally, sizes })
}

impl GroupMoments {
    /// A thread's buffers, for [`Self::measure`].
    pub fn scratch(&self) -> Scratch {
        self.pass.scratch()
    }

    /// Whether a group has a usable row.
    pub fn has_rows(&self, name: &str) -> bool {
        self.levels[self.pass.by].find(name).is_some()
    }

    /// What measuring just this group's rows would give. `None` if it has no usable row, or if its
    /// values are so extreme that they must be shifted before they are summed.
    pub fn measure(&self, name: &str, scratch: &mut Scratch) -> Result<Option<Measured>> {
        let Some(code) = self.levels[self.pass.by].find(name) else { return Ok(None) };
        let mut group =
            self.state.group(code as usize).cloned().unwrap_or_else(|| self.pass.empty_group());
        let rows = (&self.state.waiting[..], self.queues.of(code as usize));
        self.pass.add(&mut group, rows, &|factor| &self.levels[factor], scratch);
        let Group { state, levels } = group;
        if safe_shifts(&self.design, &state.spans).iter().any(|shift| *shift != Shift::NONE) {
            return Ok(None);
        }
        let mut design = self.design.clone();
        if self.pass.has_factors() {
            Arc::make_mut(&mut design).settle(&levels)?;
        }
        let used = state.sums.rows;
        let read = self.sizes.0.find(name).map_or(used, |code| self.sizes.1[code as usize]);
        let tally = Tally { read, used, ..Tally::default() };
        let folded = Folded { state, levels, tally, rows_by_part: vec![], read_by_part: vec![] };
        Ok(Some(self.pass.moments.finish(design, folded, 1).measured))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ByGroupPass {
    moments: MomentsPass,
    by: usize,
    by_name: String,
    responses: usize,
    weights: Option<usize>,
    factors: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Groups {
    /// By level, for those that have had rows summed.
    groups: Vec<Option<Box<Group>>>,
    waiting: Vec<Rows>,
    rows_waiting: usize,
}

impl Groups {
    fn group(&self, code: usize) -> Option<&Group> {
        self.groups.get(code)?.as_deref()
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Group {
    state: RowSums,
    /// A group numbers its own levels, so that its sums are no larger than it needs.
    levels: Vec<Arc<Levels>>,
}

/// A block, one row after another, without the constant.
#[derive(Serialize, Deserialize)]
struct Rows {
    numbers: Vec<f64>,
    codes: Vec<u32>,
}

/// The waiting rows of each group in order, each as a block and a row of it.
struct Queues {
    rows: Vec<(u32, u32)>,
    ends: Vec<usize>,
}

impl Queues {
    fn of(&self, group: usize) -> &[(u32, u32)] {
        &self.rows[group.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[group]]
    }
}

pub(crate) struct Scratch {
    /// Lends its buffers to each group's sums in turn.
    lender: Sums,
    numbers: Vec<[f64; BLOCK_ROWS]>,
    codes: Vec<[u32; BLOCK_ROWS]>,
}

type LevelsOf<'a> = dyn Fn(usize) -> &'a Levels + 'a;

impl ByGroupPass {
    fn has_factors(&self) -> bool {
        self.moments.plan.factors().next().is_some()
    }

    fn empty_group(&self) -> Group {
        let factors = if self.has_factors() { self.factors } else { 0 };
        let levels = (0..factors).map(|_| Arc::default()).collect();
        Group { state: self.moments.start(), levels }
    }

    fn scratch(&self) -> Scratch {
        Scratch {
            lender: self.moments.plan.start(),
            numbers: vec![[1.0; BLOCK_ROWS]; self.moments.numbers],
            codes: vec![[0; BLOCK_ROWS]; self.factors],
        }
    }

    /// A counting sort of the waiting rows by group.
    fn queues(&self, waiting: &[Rows], groups: usize) -> Queues {
        let codes = |block: usize| {
            let codes = waiting[block].codes[self.by..].iter().step_by(self.factors);
            codes.map(|&code| code as usize)
        };
        let mut ends = vec![0; groups];
        (0..waiting.len()).flat_map(codes).for_each(|group| ends[group] += 1);
        let total = ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut rows = vec![(0, 0); total];
        for block in 0..waiting.len() {
            for (group, row) in codes(block).zip(0..) {
                rows[ends[group]] = (block as u32, row);
                ends[group] += 1;
            }
        }
        Queues { rows, ends }
    }

    fn add(
        &self,
        group: &mut Group,
        (waiting, queue): (&[Rows], &[(u32, u32)]),
        levels: &LevelsOf<'_>,
        scratch: &mut Scratch,
    ) {
        let (width, factors) = (self.moments.numbers - 1, self.factors);
        group.state.sums.trade_buffers(&mut scratch.lender);
        for queue in queue.chunks(BLOCK_ROWS) {
            for (at, &(block, row)) in queue.iter().enumerate() {
                let (block, row) = (&waiting[block as usize], row as usize);
                let numbers = scratch.numbers[1..].iter_mut().zip(&block.numbers[row * width..]);
                numbers.for_each(|(column, &value)| column[at] = value);
                for (factor, own) in group.levels.iter_mut().enumerate() {
                    let name = levels(factor).name(block.codes[row * factors + factor]);
                    scratch.codes[factor][at] =
                        own.find(name).unwrap_or_else(|| Arc::make_mut(own).intern(name));
                }
            }
            let rows = queue.len();
            let numbers: Vec<_> = scratch.numbers.iter().map(|column| &column[..rows]).collect();
            let codes: Vec<_> = scratch.codes.iter().map(|column| &column[..rows]).collect();
            let weights = self.weights.map(|weights| numbers[weights]);
            group.state.observe(&numbers, weights);
            let roots: Option<Vec<_>> = weights.map(|all| all.iter().map(|w| w.sqrt()).collect());
            self.moments.add(&mut group.state, &numbers, &codes, [roots.as_deref(), None]);
        }
        group.state.sums.trade_buffers(&mut scratch.lender);
    }

    fn sum_if_due(&self, state: &mut Groups, levels: &LevelsOf<'_>) -> Result<()> {
        let groups = levels(self.by).len();
        check_groups(&self.by_name, groups, self.responses)?;
        if state.rows_waiting < (ROWS_PER_GROUP * groups).max(4 * BLOCK_ROWS) {
            return Ok(());
        }
        let (queues, mut scratch) = (self.queues(&state.waiting, groups), self.scratch());
        state.groups.resize(groups, None);
        for (code, group) in state.groups.iter_mut().enumerate() {
            if !queues.of(code).is_empty() {
                let group = group.get_or_insert_with(|| self.empty_group().into());
                self.add(group, (&state.waiting, queues.of(code)), levels, &mut scratch);
                self.moments.check_levels(|factor| group.levels[factor].len())?;
            }
        }
        (state.waiting, state.rows_waiting) = (Vec::new(), 0);
        Ok(())
    }
}

impl Pass for ByGroupPass {
    type State = Groups;

    fn start(&self) -> Groups {
        Groups::default()
    }

    fn fold(&self, state: &mut Groups, block: &Block<'_>) -> Result<()> {
        fn by_row<T: Copy + Default>(columns: &[&[T]], rows: usize) -> Vec<T> {
            let mut values = vec![T::default(); columns.len() * rows];
            for (index, column) in columns.iter().enumerate() {
                let places = values.chunks_exact_mut(columns.len()).zip(*column);
                places.for_each(|(row, &value)| row[index] = value);
            }
            values
        }
        let rows = block.len();
        let (numbers, codes) = (by_row(&block.numbers[1..], rows), by_row(&block.factors, rows));
        state.waiting.push(Rows { numbers, codes });
        state.rows_waiting += rows;
        self.sum_if_due(state, &|factor| block.levels(factor))
    }

    fn merge(&self, state: &mut Groups, later: Groups, recode: &Recode<'_>) -> Result<()> {
        for (code, more) in (0..).zip(later.groups).filter_map(|(code, more)| Some((code, more?))) {
            state.groups.resize(recode.levels(self.by).len(), None);
            let group = match &mut state.groups[recode.code(self.by, code) as usize] {
                Some(group) => group,
                empty => {
                    *empty = Some(more);
                    continue;
                }
            };
            let own = Recode::absorbing(&mut group.levels, &more.levels);
            self.moments.merge(&mut group.state, more.state, &own)?;
        }
        for mut rows in later.waiting {
            for (code, factor) in rows.codes.iter_mut().zip((0..self.factors).cycle()) {
                *code = recode.code(factor, *code);
            }
            state.waiting.push(rows);
        }
        state.rows_waiting += later.rows_waiting;
        self.sum_if_due(state, &|factor| recode.levels(factor))
    }
}

/// How many rows have each level of a column, whatever else they lack.
fn count_rows(data: &Executor<'_>, frame: &Frame, by: usize) -> Result<(Arc<Levels>, Vec<u64>)> {
    let mut alone = Frame::default();
    let factor = alone.named_factor(&frame.factors[by].name, data.source())?;
    let mut folded = data.run(&alone, &SizesPass { factor, most: usize::MAX })?;
    Ok((folded.levels.swap_remove(factor), folded.state))
}
