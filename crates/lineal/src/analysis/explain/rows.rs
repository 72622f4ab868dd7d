//! The first few rows, with their fitted values and residuals.

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Result};
use crate::design::{Block, Design, LinearCombination};
use crate::fit::Fit;
use crate::loss::GlmPredictor;
use crate::pass::{Executor, Pass, Recode};

const ROWS: usize = 4;

/// One fitted row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExampleRow {
    /// Its values of [`Explanation::columns`](super::Explanation::columns).
    pub values: Vec<f64>,
    /// The response.
    pub observed: f64,
    /// The line's value.
    pub fitted: f64,
    /// The first less the second.
    pub residual: f64,
    /// Its weight, if there are weights.
    pub weight: Option<f64>,
    /// Its loss and its pull, in a [`Balance`](super::Balance). The response and its fitted mean then include any offset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss_and_pull: Option<[f64; 2]>,
}

pub(super) fn examples(
    fit: &Fit,
    executor: &Executor<'_>,
    (design, predictor): (&Design, Option<GlmPredictor>),
    columns: &[usize],
) -> Result<Vec<ExampleRow>> {
    if executor.is_remote() {
        return Ok(Vec::new());
    }
    let (design, line) = (design.clone(), fit.model.line.clone());
    let pass = ExamplesPass { design, line, predictor, columns: columns.to_vec() };
    let mut rows = executor.run(&pass.design.frame, &pass)?.state;
    let is_met = |row: &&mut ExampleRow| {
        fit.rmse == Some(0.0)
            || row.loss_and_pull.is_some() && row.residual.abs() < 1e-11 * row.observed.abs()
    };
    for row in rows.iter_mut().filter(is_met) {
        (row.fitted, row.residual, row.loss_and_pull) =
            (row.observed, 0.0, row.loss_and_pull.and(Some([0.0; 2])));
    }
    Ok(rows)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExamplesPass {
    design: Design,
    line: LinearCombination,
    predictor: Option<GlmPredictor>,
    columns: Vec<usize>,
}

impl Pass for ExamplesPass {
    type State = Vec<ExampleRow>;

    fn start(&self) -> Self::State {
        Vec::new()
    }

    fn fold(&self, rows: &mut Self::State, block: &Block<'_>) -> Result<()> {
        if rows.len() == ROWS {
            return Ok(());
        }
        let evaluate = |line: &LinearCombination| {
            let mut values = [0.0; BLOCK_ROWS];
            line.evaluate(&self.design, block, &mut values);
            values
        };
        let column =
            |&column: &usize| evaluate(&LinearCombination::default().subtracted_from(column));
        let columns: Vec<_> = self.columns.iter().map(column).collect();
        let (less_offset, line) = (column(&self.design.response_column()), evaluate(&self.line));
        let pulled =
            self.predictor.as_ref().map(|of| super::balance::of_rows(of, &self.design, block));
        let (observed, fitted) = match &pulled {
            Some([means, ..]) => (self.design.responses_in(block), means),
            None => (&less_offset[..], &line),
        };
        let example = |row: usize| ExampleRow {
            values: columns.iter().map(|column| column[row]).collect(),
            observed: observed[row],
            fitted: fitted[row],
            residual: observed[row] - fitted[row],
            weight: block.weights.map(|weights| weights[row]),
            loss_and_pull: pulled.as_ref().map(|[_, losses, pulls]| [losses[row], pulls[row]]),
        };
        rows.extend((0..block.len().min(ROWS - rows.len())).map(example));
        Ok(())
    }

    fn merge(&self, rows: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        rows.extend(later);
        rows.truncate(ROWS);
        Ok(())
    }

    fn is_complete(&self, rows: &Self::State) -> bool {
        rows.len() == ROWS
    }
}
