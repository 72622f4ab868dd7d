//! Errors that are robust to uneven spread.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::lone_rows::LoneRows;
use super::scores::Scoring;
use super::{Inferred, Meat, Sandwich};
use crate::base::{Doubles, Result, Shift, parallel};
use crate::design::Block;
use crate::moments::{Moments, Plan, Sums, Whitening};
use crate::pass::{Executor, Pass, Recode};

impl Sandwich {
    /// HC0 to HC3, as in R's sandwich.
    /// Each squared residual is divided by `1 - leverage` to some power, and their sum is scaled.
    pub(super) fn robust(
        &self,
        executor: &Executor<'_>,
        (power, factor): (u8, f64),
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let name = format!("{:?}", inferred.used.kind).to_uppercase();
        inferred.used.description = format!("{name}, robust to uneven spread");
        let whitener = self.whitener();
        let centered = self.design.centered_on(&whitener.origin);
        let (plan, whitening) = (Plan::new(&centered), Whitening::new(whitener));
        let pass = RobustPass { scoring: self.scoring(), plan, whitening, power };
        let folded = executor.run(&self.design.frame, &pass)?;

        let (squares, rows) = (folded.state, whitener.matrix());
        let moments = pass.plan.moments(&squares.sums, &centered, &folded.levels);
        let matrix = whiten(&rows, &moments, executor.threads()) * factor;
        let unknown =
            self.lone_rows(&squares.lone, (executor, &folded.read_by_part), &name, inferred);
        Ok(Meat::new(matrix, unknown))
    }
}

/// Sums the outer product of each row's score with itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct RobustPass {
    scoring: Scoring,
    plan: Plan,
    whitening: Whitening,
    /// Of `1 - leverage`, by which each squared residual is divided.
    power: u8,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Squares {
    sums: Sums,
    lone: LoneRows,
}

impl Pass for RobustPass {
    type State = Squares;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Squares {
        Squares { sums: self.plan.start(), lone: LoneRows::new(&self.scoring) }
    }

    fn fold(&self, state: &mut Squares, block: &Block<'_>) -> Result<()> {
        let (mut filled, is_plain) = (self.scoring.fill(block), self.power == 0);
        // A row that stands for several gives the score and the leverage of one, so many times.
        let counts = block.counts.unwrap_or_default();
        filled
            .iter_mut()
            .for_each(|all| all.iter_mut().zip(counts).for_each(|(of, count)| *of /= count));
        let rests = state.lone.add((&self.scoring, &self.whitening), block, &filled, is_plain);
        let [mut multipliers, _] = filled;
        multipliers.iter_mut().zip(counts).for_each(|(of, count)| *of *= count.sqrt());
        for (multiplier, &rest) in
            multipliers.iter_mut().zip(rests.iter().filter(|_| !is_plain).flatten())
        {
            *multiplier /= if self.power == 2 { rest } else { rest.sqrt() };
        }
        let roots = Some(&multipliers[..block.len()]);
        self.plan.add(&mut state.sums, &block.numbers, &block.factors, roots);
        Ok(())
    }

    fn merge(&self, state: &mut Squares, later: Squares, recode: &Recode<'_>) -> Result<()> {
        self.plan.merge(&mut state.sums, &later.sums, recode);
        state.lone.merge(later.lone);
        Ok(())
    }
}

/// `R M Rᵀ` in double-double, since `M` may be as badly conditioned as the design's own moments.
pub(super) fn whiten(rows: &Mat<f64>, moments: &Moments, threads: usize) -> Mat<f64> {
    /// How many rows of the product share a reading of its right side.
    const TOGETHER: usize = 16;
    let (size, width) = (rows.nrows(), rows.ncols());
    let firsts: Vec<usize> = (0..size).step_by(TOGETHER).collect();
    let threads = if size < 8 * TOGETHER { 1 } else { threads };
    let times = |right: Vec<Doubles>| -> Vec<Doubles> {
        let some_rows = |&first: &usize| {
            let mut sums = vec![Doubles::zeros(right[0].len()); TOGETHER.min(size - first)];
            for (column, right) in right.iter().enumerate() {
                let Shift { scale, .. } = moments.shifts[column];
                let entries = sums.iter_mut().zip(&rows.col_as_slice(column)[first..]);
                for (sum, entry) in entries.filter(|(_, entry)| **entry != 0.0) {
                    sum.add_multiple(0, (entry / scale).into(), right);
                }
            }
            sums
        };
        parallel::map(threads, &firsts, some_rows).into_iter().flatten().collect()
    };
    let half = times((0..width).map(|a| (0..width).map(|b| moments.get(a, b)).collect()).collect());
    let whole =
        times((0..width).map(|column| half.iter().map(|row| row.get(column)).collect()).collect());
    Mat::from_fn(size, size, |a, b| whole[a].get(b).value())
}
