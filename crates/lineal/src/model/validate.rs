//! Error on rows that were not fitted: by cross-validation, or on other data.

use serde::{Deserialize, Serialize};

use super::fit::r_squared;
use super::scorer::Scorer;
use super::{CrossValidation, Fit, Holdout};
use crate::design::{Block, Expr, Line};
use crate::moments::{Folds, Measured, Moments, measure_folds};
use crate::numeric::{BLOCK_ROWS, Double, norm};
use crate::pass::{Pass, Recode};
use crate::source::Place;
use crate::{Error, Executor, Options, PredictOptions, Result, words};

/// How many folds there are when the options do not say.
const FOLDS: usize = 10;

/// The moments of the folds that the options ask for.
pub(crate) fn folds(
    executor: &Executor<'_>,
    measured: &Measured,
    options: &Options,
) -> Result<Folds> {
    measure_folds(executor, measured, fold_count(measured, options), options.seed.unwrap_or(0))
}

pub(crate) fn fold_count(measured: &Measured, options: &Options) -> usize {
    options.cv.unwrap_or(FOLDS.min(measured.moments.n as usize))
}

/// The folds, and the least-squares fit without each.
pub(crate) fn fold_lines(
    executor: &Executor<'_>,
    measured: &Measured,
    options: &Options,
) -> Result<(Vec<Moments>, Vec<Line>)> {
    let (design, folds) = (&measured.design, folds(executor, measured, options)?);
    let line = |fold| super::linear::line(design, &folds.without(fold), design.response_column());
    let lines = folds.each.iter().map(line).collect::<Result<_>>()?;
    Ok((folds.each, lines))
}

/// Trains on all folds but one, by subtracting its moments, and scores on that one.
pub(crate) fn cross_validate(
    executor: &Executor<'_>,
    measured: &Measured,
    options: &Options,
    response: usize,
    train: impl Fn(&Moments) -> Result<Line>,
) -> Result<CrossValidation> {
    let folds = folds(executor, measured, options)?;
    let error = |fold: &Moments| {
        Ok(fold.length_of(&train(&folds.without(fold))?.subtracted_from(response)).value())
    };
    let errors: Vec<f64> = folds.each.iter().map(error).collect::<Result<_>>()?;
    Ok(CrossValidation::new(
        &errors,
        folds.each.iter().map(|fold| fold.n),
        measured.moments.centered_length(response),
    ))
}

impl CrossValidation {
    /// From the root of each fold's sum of squared errors, its rows, and the root of the
    /// response's sum of squares about its mean.
    pub(crate) fn new(
        errors: &[f64],
        rows: impl Iterator<Item = u64> + Clone,
        total: Double,
    ) -> Self {
        let fold_rmse: Vec<f64> = errors
            .iter()
            .zip(rows.clone())
            .map(|(error, rows)| error / (rows as f64).sqrt())
            .collect();
        let count = errors.len() as f64;
        let mean = fold_rmse.iter().sum::<f64>() / count;
        Self {
            folds: errors.len(),
            rmse: norm(errors) / (rows.sum::<u64>() as f64).sqrt(),
            rmse_sd: norm(&fold_rmse.iter().map(|rmse| rmse - mean).collect::<Vec<_>>())
                / (count - 1.0).sqrt(),
            r_squared: r_squared(norm(errors).into(), total),
            fold_rmse,
        }
    }
}

impl Fit {
    /// Measures the error on other data that has the response, and keeps it in
    /// [`Summary::holdout`](super::Summary::holdout). Every row counts once, whatever the weights.
    pub fn score<'a>(&mut self, data: impl Into<Executor<'a>>) -> Result<&Holdout> {
        let executor = data.into().with_options(&self.options);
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
        let Errors { rows, squares, sizes, sum, sum_of_squares } = folded.state;
        if rows == 0 {
            let error = Error::data(format!(
                "none of its {} can be scored",
                words::counted(folded.tally.wanted(), "held-out row")
            ));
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
pub(crate) struct Errors {
    rows: u64,
    squares: Double,
    sizes: Double,
    sum: Double,
    sum_of_squares: Double,
}

impl Pass for ScorePass {
    type State = Errors;

    fn start(&self) -> Errors {
        Errors::default()
    }

    fn fold(&self, state: &mut Errors, block: &Block<'_>) -> Result<()> {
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

    fn merge(&self, state: &mut Errors, later: Errors, _: &Recode<'_>) -> Result<()> {
        state.rows += later.rows;
        state.squares += later.squares;
        state.sizes += later.sizes;
        state.sum += later.sum;
        state.sum_of_squares += later.sum_of_squares;
        Ok(())
    }
}
