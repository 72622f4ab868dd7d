//! Error on rows that were not fitted: a share that was held out, or other data.

use serde::{Deserialize, Serialize};

use super::scorer::Scorer;
use super::{Fit, Holdout, PredictOptions};
use crate::base::{BLOCK_ROWS, Double, Error, Place, Result, words};
use crate::design::{Block, Expr};
use crate::moments::r_squared;
use crate::pass::{Executor, Pass, Recode};

impl Fit {
    /// Measures the error on other data that has the response, and keeps it in
    /// [`Summary::holdout`](super::Summary::holdout). Every row counts once, whatever the weights.
    pub fn score<'a>(&mut self, data: impl Into<Executor<'a>>) -> Result<&Holdout> {
        let executor = self.options().executor(data);
        let holdout = executor.until_settled(|| {
            let mut scorer = Scorer::new(self, &PredictOptions::default())?;
            let actual = scorer.add_response(self);
            scorer.design.frame.adapt_to(executor.source())?;
            ScorePass { scorer, actual }.run(&executor)
        })?;
        Ok(self.summary.holdout.insert(holdout))
    }

    /// The same on the share of its own data that it was not fitted to.
    pub(super) fn score_held_out(&mut self, executor: &Executor<'_>) -> Result<&Holdout> {
        let mut scorer = Scorer::new(self, &PredictOptions::default())?;
        scorer.design.frame.use_held_out_of(&self.design.frame);
        let actual = scorer.add_response(self);
        Ok(self.summary.holdout.insert(ScorePass { scorer, actual }.run(executor)?))
    }
}

impl ScorePass {
    fn run(&self, executor: &Executor<'_>) -> Result<Holdout> {
        let frame = &self.scorer.design.frame;
        let folded = executor.run(frame, self)?;
        let ErrorSums { rows, squares, sizes, sum, sum_of_squares } = folded.state;
        if rows == 0 {
            let rows = words::counted(folded.tally.wanted(), "held-out row");
            let error = Error::data(format!("none of its {rows} can be scored"));
            return Err(error
                .at(Place::whole(executor.source().name()))
                .help("`lineal predict` gives the causes"));
        }
        let n = rows as f64;
        let total = (sum_of_squares - sum * sum / n).sqrt();
        Ok(Holdout {
            n: rows,
            n_dropped: folded.tally.wanted() - rows,
            units: frame.numbers[self.actual].name.clone(),
            rmse: (squares.value() / n).sqrt(),
            mae: sizes.value() / n,
            r_squared: r_squared(squares.sqrt(), total),
        })
    }
}

impl Scorer {
    /// Makes the frame read the response too, in the units of the predictions.
    pub(crate) fn add_response(&mut self, fit: &Fit) -> usize {
        let (frame, whole) = (&mut self.design.frame, &fit.design.frame);
        let response = &whole.numbers[fit.design.responses[0].number];
        let (name, expr) = match &self.inverse {
            Some(inverse) => (&whole.inputs[inverse.input].name, Expr::Input(inverse.input)),
            None => (&response.name, response.expr.clone()),
        };
        let expr = frame.adopt(expr, whole);
        frame.number(name, expr)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ScorePass {
    scorer: Scorer,
    /// The number that is predicted.
    actual: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ErrorSums {
    rows: u64,
    squares: Double,
    sizes: Double,
    sum: Double,
    sum_of_squares: Double,
}

impl Pass for ScorePass {
    type State = ErrorSums;

    fn start(&self) -> ErrorSums {
        ErrorSums::default()
    }

    fn fold(&self, state: &mut ErrorSums, block: &Block<'_>) -> Result<()> {
        let predicted = &mut [[0.0; BLOCK_ROWS]];
        self.scorer.score(block, predicted);
        for (&actual, predicted) in block.numbers[self.actual]
            .iter()
            .zip(predicted[0])
            .filter(|(_, predicted)| predicted.is_finite())
        {
            let error = actual - predicted;
            state.rows += 1;
            state.squares.accumulate((error * error).into());
            state.sizes.accumulate(error.abs().into());
            state.sum += actual;
            state.sum_of_squares += Double::product(actual, actual);
        }
        Ok(())
    }

    fn merge(&self, state: &mut ErrorSums, later: ErrorSums, _: &Recode<'_>) -> Result<()> {
        state.rows += later.rows;
        state.squares += later.squares;
        state.sizes += later.sizes;
        state.sum += later.sum;
        state.sum_of_squares += later.sum_of_squares;
        Ok(())
    }
}
