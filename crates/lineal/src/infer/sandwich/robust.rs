//! Errors that are robust to uneven spread.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::scores::Scoring;
use super::{Inferred, Meat, Sandwich};
use crate::base::{
    BLOCK_ROWS, Doubles, Note, NoteKind, Result, Shift, add_all, parallel, scramble, words,
};
use crate::design::Block;
use crate::moments::{Moments, Plan, Sums, Whitening};
use crate::pass::{Executor, Pass, Recode};
use crate::source::RowId;

/// A leverage within this of 1 is 1: the fit passes through the row whatever its response.
pub(crate) const LEVERAGE_ONE: f64 = 1e-9;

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
        let leverage = (power > 0).then(|| (Whitening::new(whitener), power == 2));
        let pass = RobustPass { scoring: self.scoring(), plan: Plan::new(&centered), leverage };
        let folded = executor.run(&self.design.frame, &pass)?;

        let (squares, rows) = (folded.state, whitener.matrix());
        let moments = pass.plan.moments(&squares.sums, &centered, &folded.levels);
        let matrix = whiten(&rows, &moments, executor.threads()) * factor;
        let unknown = (!squares.alone.is_empty()).then(|| {
            let first = squares.alone.iter().take(3).map(|&row| executor.locate(row, &folded.read_by_part).within());
            let more = squares.alone.len().checked_sub(3).filter(|&more| more > 0).map(|more| format!("{more} more"));
            let message = format!(
                "Leverage is 1 at {}: the fit passes through such a row whatever its error, so {name} is undefined for the coefficients that rest on it.",
                words::list(first.chain(more)),
            );
            inferred.notes.push(Note::new(NoteKind::LeverageOne, message));
            rows.row_iter().map(|row| row.iter().zip(&squares.mixture).map(|(a, b)| a * b).sum()).collect()
        });
        Ok(Meat { matrix, unknown })
    }
}

/// Sums the outer product of each row's score with itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct RobustPass {
    scoring: Scoring,
    plan: Plan,
    /// For HC2 and HC3: what gives the leverage `h`, and whether to divide by `(1 - h)²`.
    leverage: Option<(Whitening, bool)>,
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
        let mixture = vec![0.0; self.scoring.origin.len()];
        Squares { sums: self.plan.start(), alone: Vec::new(), mixture }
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
                if rest < LEVERAGE_ONE {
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
        let roots = Some(&multipliers[..block.len()]);
        self.plan.add(&mut state.sums, &block.numbers, &block.factors, roots);
        Ok(())
    }

    fn merge(&self, state: &mut Squares, later: Squares, recode: &Recode<'_>) -> Result<()> {
        self.plan.merge(&mut state.sums, &later.sums, recode);
        state.alone.extend(later.alone);
        add_all(&mut state.mixture, &later.mixture);
        Ok(())
    }
}

/// `R M Rᵀ` in double-double, since `M` may be as badly conditioned as the design's own moments.
fn whiten(rows: &Mat<f64>, moments: &Moments, threads: usize) -> Mat<f64> {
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
