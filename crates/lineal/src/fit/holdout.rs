//! Error on rows that were not fitted: a share that was held out, or other data.

use serde::{Deserialize, Serialize};

use super::scorer::Scorer;
use super::{Fit, Holdout, PredictOptions, Scale};
use crate::base::{BLOCK_ROWS, Error, Place, Result, words};
use crate::design::{Block, Expr};
use crate::pass::{Executor, Pass, Recode};
use crate::prepare::{Misses, Scheme};

impl Fit {
    /// Measures the error on other data that has the response, and keeps it in
    /// [`Summary::holdout`](super::Summary::holdout). Every row counts once, whatever the weights.
    pub fn score<'a>(&mut self, data: impl Into<Executor<'a>>) -> Result<&Holdout> {
        let executor = self.options().executor(data);
        let holdout = executor.until_settled(|| {
            let mut scorer = self.scorer_of_means()?;
            let actual = scorer.add_response(self);
            scorer.design.frame.adapt_to(executor.source())?;
            ScorePass { scorer, actual }.run(&executor, Scheme::Data)
        })?;
        Ok(self.summary.holdout.insert(holdout))
    }

    /// The same on the share of its own data that it was not fitted to.
    pub(super) fn score_held_out(&mut self, executor: &Executor<'_>) -> Result<&Holdout> {
        let mut scorer = self.scorer_of_means()?;
        let (frame, fitted) = (&mut scorer.design.frame, &self.design.frame);
        frame.counts = fitted.counts.map(|at| {
            let expr = frame.adopt(fitted.numbers[at].expr.clone(), fitted);
            frame.number(&fitted.numbers[at].name, expr)
        });
        frame.use_held_out_of(fitted);
        let actual = scorer.add_response(self);
        Ok(self
            .summary
            .holdout
            .insert(ScorePass { scorer, actual }.run(executor, Scheme::of(&self.design))?))
    }

    fn scorer_of_means(&self) -> Result<Scorer> {
        let scale = if self.smeared().is_some() { Scale::Mean } else { Scale::Response };
        Scorer::new(self, &PredictOptions { scale, ..PredictOptions::default() })
    }
}

impl ScorePass {
    fn run(&self, executor: &Executor<'_>, scheme: Scheme) -> Result<Holdout> {
        let frame = &self.scorer.design.frame;
        let folded = executor.run(frame, self)?;
        let (misses, rows) = (folded.state, folded.state.rows);
        if rows == 0 {
            let rows = words::counted(folded.tally.wanted(), "held-out row");
            let error = Error::data(format!("none of its {rows} can be scored"));
            let help = match scheme {
                Scheme::Time | Scheme::Cluster => {
                    "the times or the clusters that are held out are new to the fit, so the formula can have no effect for each"
                }
                _ => "`predict` gives the causes",
            };
            return Err(error.at(Place::whole(executor.source().name())).help(help));
        }
        Ok(Holdout {
            scheme: Some(scheme),
            n: rows,
            n_dropped: folded.tally.wanted() - rows,
            units: frame.numbers[self.actual].name.clone(),
            rmse: misses.rmse(),
            mae: misses.size / misses.root_weight.powi(2).round(),
            r_squared: misses.r_squared(),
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

impl Pass for ScorePass {
    type State = Misses;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Misses {
        Misses::default()
    }

    fn fold(&self, state: &mut Misses, block: &Block<'_>) -> Result<()> {
        let predicted = &mut [[0.0; BLOCK_ROWS]];
        self.scorer.score(block, predicted);
        state.add(block.numbers[self.actual], &predicted[0], block.weights_or_ones());
        Ok(())
    }

    fn merge(&self, state: &mut Misses, later: Misses, _: &Recode<'_>) -> Result<()> {
        state.merge(later);
        Ok(())
    }
}
