//! A model's errors in units that other models share.

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Result, finite};
use crate::design::{Block, Design, Expr, Inverse, LinearCombination};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::pass::{Executor, Pass, Recode};
use crate::prepare::FoldAssignment;

/// The RMSE on the fitted rows and the cross-validated one: on the model's scale, or with
/// `untransform` in the units of the response's column.
pub(super) fn errors(
    executor: &Executor<'_>,
    fit: &Fit,
    untransform: bool,
) -> Result<(Option<f64>, Option<f64>)> {
    let inverse =
        Inverse::of_response(&fit.design).filter(|inverse| untransform && !inverse.is_identity());
    let given = fit.cv.as_ref().map(|cv| cv.rmse);
    let is_exact = !fit.is_shrunken() && fit.sigma.is_some() && fit.n >= 2;
    let closed_form = fit.spec.profile.closed_form.filter(|_| is_exact);
    let Some(closed_form) = closed_form.filter(|_| inverse.is_some() || given.is_none()) else {
        return Ok(if inverse.is_none() { (fit.rmse, given) } else { (None, None) });
    };
    let (measured, task) = (fit.measured(executor)?, fit.spec.task(Some(executor)));
    let (folds, train) =
        (task.folds(&measured)?, |rest: &Moments| closed_form(&measured.design, rest));
    let Some(inverse) = inverse else { return Ok((fit.rmse, finite(folds.validate(train)?.rmse))) };
    let lines = folds.each.iter().map(|fold| train(&folds.without(fold)));
    let lines = lines.chain([Ok(fit.model.line.clone())]).collect::<Result<_>>()?;
    let mut design = Design::clone(&fit.design);
    let assignment = FoldAssignment::new(&measured, &mut design.frame, task.folds)?;
    let actual = design.frame.number("", Expr::Input(inverse.input));
    let pass = UntransformPass { design, assignment, lines, inverse, actual };
    let squares = executor.run(&pass.design.frame, &pass)?.state.squares;
    let [fitted, left_out] = squares.map(|sum| finite(sum.sqrt() / (fit.n as f64).sqrt()));
    Ok((fitted, left_out))
}

/// Sums the squared errors of predictions taken back to the response's own units.
#[derive(Serialize, Deserialize)]
pub(crate) struct UntransformPass {
    design: Design,
    assignment: FoldAssignment,
    /// The fit without each fold, then the fit to all the rows.
    lines: Vec<LinearCombination>,
    inverse: Inverse,
    actual: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SquaredErrors {
    /// Under the fit to all the rows, and under the fit without each row's fold.
    squares: [f64; 2],
    seen: u64,
}

impl UntransformPass {
    fn squares(&self, line: &LinearCombination, block: &Block<'_>) -> f64 {
        let mut fitted = [0.0; BLOCK_ROWS];
        line.predict(&self.design, block, &mut fitted);
        let square = |(row, actual): (usize, &f64)| {
            block.weights.map_or(1.0, |weights| weights[row])
                * (actual - self.inverse.apply(fitted[row])).powi(2)
        };
        block.numbers[self.actual].iter().enumerate().map(square).sum()
    }
}

impl Pass for UntransformPass {
    type State = SquaredErrors;

    fn start(&self) -> SquaredErrors {
        SquaredErrors::default()
    }

    fn fold(&self, state: &mut SquaredErrors, block: &Block<'_>) -> Result<()> {
        state.squares[0] += self.squares(&self.lines[self.lines.len() - 1], block);
        self.assignment.assign(block, &mut state.seen, |fold, rows| {
            state.squares[1] += self.squares(&self.lines[fold], rows)
        });
        Ok(())
    }

    fn merge(&self, state: &mut SquaredErrors, later: SquaredErrors, _: &Recode<'_>) -> Result<()> {
        state.squares = [0, 1].map(|index| state.squares[index] + later.squares[index]);
        Ok(())
    }
}
