//! A model's errors in units that other models share.

use serde::{Deserialize, Serialize};

use crate::design::{Block, Design, Expr, Inverse, Line};
use crate::model::{fold_count, fold_lines};
use crate::moments::Dealer;
use crate::numeric::{BLOCK_ROWS, finite, norm};
use crate::pass::{Pass, Recode};
use crate::{Executor, Fit, Result};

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
    if inverse.is_none() && given.is_some() || !fit.is_least_squares() || fit.n < 2 {
        return Ok(if inverse.is_none() { (fit.rmse, given) } else { (None, None) });
    }
    let measured = fit.measured(executor)?;
    let (folds, mut lines) = fold_lines(executor, &measured, &fit.options)?;
    let root_n = (fit.n as f64).sqrt();
    let Some(inverse) = inverse else {
        let error = |(fold, line): (&crate::moments::Moments, &Line)| {
            fold.length_of(&line.subtracted_from(fit.design.response_column())).value()
        };
        return Ok((
            fit.rmse,
            finite(norm(&folds.iter().zip(&lines).map(error).collect::<Vec<_>>()) / root_n),
        ));
    };
    let mut design = Design::clone(&fit.design);
    let dealer = Dealer::new(
        &measured,
        &mut design.frame,
        fold_count(&measured, &fit.options),
        fit.options.seed.unwrap_or(0),
    )?;
    let actual = design.frame.number("", Expr::Input(inverse.input));
    lines.push(fit.model.line.clone());
    let pass = UntransformPass { design, dealer, lines, inverse, actual };
    let [fitted, left_out] = executor
        .run(&pass.design.frame, &pass)?
        .state
        .squares
        .map(|sum| finite(sum.sqrt() / root_n));
    Ok((fitted, left_out))
}

/// Sums the squared errors of predictions taken back to the response's own units.
#[derive(Serialize, Deserialize)]
pub(crate) struct UntransformPass {
    design: Design,
    dealer: Dealer,
    /// The fit without each fold, then the fit to all the rows.
    lines: Vec<Line>,
    inverse: Inverse,
    actual: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// Under the fit to all the rows, and under the fit without each row's fold.
    squares: [f64; 2],
    seen: u64,
}

impl UntransformPass {
    fn squares(&self, line: &Line, block: &Block<'_>) -> f64 {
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
    type State = State;

    fn start(&self) -> State {
        State::default()
    }

    fn fold(&self, state: &mut State, block: &Block<'_>) -> Result<()> {
        state.squares[0] += self.squares(&self.lines[self.lines.len() - 1], block);
        self.dealer.deal(block, &mut state.seen, |fold, rows| {
            state.squares[1] += self.squares(&self.lines[fold], rows)
        });
        Ok(())
    }

    fn merge(&self, state: &mut State, later: State, _: &Recode<'_>) -> Result<()> {
        state.squares = [0, 1].map(|index| state.squares[index] + later.squares[index]);
        Ok(())
    }
}
