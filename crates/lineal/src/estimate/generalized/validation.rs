//! Cross-validation of a generalised model, by the error of its means.

use serde::{Deserialize, Serialize};

use super::Glm;
use crate::base::Result;
use crate::design::{Block, Design};
use crate::estimate::{Estimates, Task};
use crate::loss::GlmPredictor;
use crate::moments::{Measured, NullSpaceProbe};
use crate::pass::{Pass, Recode};
use crate::prepare::{CrossValidation, Folds, Misses};

impl Glm {
    pub(super) fn cross_validate(
        &self,
        measured: &Measured,
        task: Task<'_>,
    ) -> Result<CrossValidation> {
        let folds = Folds::new(task.rows()?, measured, task.folds)?;
        let misses = |(fold, Estimates { solution, extras, .. }): (usize, Estimates)| {
            let [_, design] = folds.designs(fold);
            let unknown = extras
                .separated
                .or_else(|| NullSpaceProbe::of_aliases(design.predictors().end, &solution.aliases));
            let pass = MeansPass {
                design,
                predictor: GlmPredictor::new(self.of.loss, solution.line),
                unknown,
            };
            Ok(task.rows()?.run(&pass.design.frame, &pass)?.state)
        };
        let misses = task.refits(self, &folds)?.into_iter().enumerate().map(misses);
        folds.of_misses(misses.collect::<Result<_>>()?, &measured.design.responses[0].name)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MeansPass {
    design: Design,
    predictor: GlmPredictor,
    /// The rows that the training rows do not determine.
    unknown: Option<NullSpaceProbe>,
}

impl Pass for MeansPass {
    type State = Misses;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Misses {
        Misses::default()
    }

    fn fold(&self, misses: &mut Misses, block: &Block<'_>) -> Result<()> {
        let mut means = self.predictor.evaluate(&self.design, block).mean;
        self.unknown.iter().for_each(|rows| _ = rows.blank(&self.design, block, &mut means));
        misses.add(self.design.responses_in(block), &means, block.weights_or_ones());
        Ok(())
    }

    fn merge(&self, misses: &mut Misses, later: Misses, _: &Recode<'_>) -> Result<()> {
        misses.merge(later);
        Ok(())
    }
}
