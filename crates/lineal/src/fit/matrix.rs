//! The design matrix of any rows, as a fit codes them.

use super::scorer::Scorer;
use super::{Fit, PredictOptions, Scale};
use crate::base::{BLOCK_ROWS, Note, Result};
use crate::design::{Block, Design, Evaluator, Supply};
use crate::moments::Alias;
use crate::source::{Batch, Mapper, Request, RowMap, Source, distinct_names};

struct DesignRows<'a> {
    design: Design,
    source: &'a dyn Source,
    supply: Supply,
}

impl Fit {
    /// Prepares to give the rows of `data` a column for each coefficient, with the levels, centres
    /// and knots of the fit. A row with a gap or a new level has NaN throughout.
    pub fn design_matrix<'a>(&self, data: &'a dyn Source) -> Result<Box<dyn RowMap + 'a>> {
        let options = PredictOptions { scale: Scale::Model, ..PredictOptions::default() };
        let mut design = Scorer::new(self, &options)?.design;
        design.frame.adapt_to(data)?;
        let supply = Supply::new(&design.frame, data, &[])?;
        Ok(Box::new(DesignRows { design, source: data, supply }))
    }

    /// The changes to the coefficients that leave every fitted value as it is: one for each column
    /// that others determine, as positions with amounts. A model file does not keep them.
    pub fn null_space(&self) -> Vec<Vec<(usize, f64)>> {
        null_space(&self.design, self.working.aliases.as_deref().unwrap_or_default())
    }
}

pub(super) fn null_space(design: &Design, aliases: &[Alias]) -> Vec<Vec<(usize, f64)>> {
    let first = design.predictors().start;
    let by_coefficient =
        |(column, amount): (usize, f64)| Some((column.checked_sub(first)?, amount));
    aliases
        .iter()
        .map(|of| of.direction().into_iter().filter_map(by_coefficient).collect())
        .collect()
}

impl DesignRows<'_> {
    fn fill(&self, block: &Block<'_>, outputs: &mut [[f64; BLOCK_ROWS]]) {
        let columns = self.design.predictors();
        outputs.fill([0.0; BLOCK_ROWS]);
        for (column, number) in self.design.dense_columns(columns.end).skip(columns.start) {
            outputs[column - columns.start][..block.len()].copy_from_slice(block.numbers[number]);
        }
        self.design.for_each_level(block, columns.end, |row, column, value| {
            outputs[column - columns.start][row] = value;
        });
    }
}

impl RowMap for DesignRows<'_> {
    fn requests(&self) -> &[Request] {
        &self.supply.streamed
    }

    fn outputs(&self) -> Vec<String> {
        distinct_names(self.design.columns[self.design.predictors()].iter().map(|of| &of.name))
    }

    fn mapper(&self) -> Mapper<'_> {
        let mut evaluator = Evaluator::new(&self.design.frame, self.source);
        Box::new(move |batch: &Batch<'_>, outputs| {
            self.supply.complete(batch, &mut |batch| {
                evaluator.map(batch, outputs, |block, values| self.fill(block, values))
            })
        })
    }

    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }
}
