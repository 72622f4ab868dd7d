//! A design as a model file holds it.
//!
//! Only what was learned from the rows is saved. The rest is bound again from the formula, so a
//! file holds no positions that could be wrong, and does not depend on the types in this module.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Design;
use super::expr::Polynomials;
use crate::source::{Field, Kind, Levels, Place, Request, RowId, Scan, Source};
use crate::{Error, Formula, Options, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedDesign {
    columns: Vec<String>,
    kinds: Vec<Kind>,
    /// For each `center`, `scale` and `poly`, in order of appearance.
    transforms: Vec<Polynomials>,
    /// For each factor, in order of appearance; `None` for one that has no coefficients.
    levels: Vec<Option<Arc<Levels>>>,
}

impl SavedDesign {
    pub fn new(design: &Design) -> Self {
        let (columns, kinds) =
            design.schema.iter().map(|(name, field)| (name.clone(), field.kind)).unzip();
        let levels = design.frame.factors.iter().map(|factor| factor.levels.clone()).collect();
        Self { columns, kinds, transforms: design.frame.learned.clone(), levels }
    }

    pub fn restore(self, formula: &Formula, options: &Options) -> Result<Design> {
        let mut design = Design::bind(formula, &self, options)?;
        let frame = &mut design.frame;
        if self.transforms.len() != frame.learned.len() || self.levels.len() != frame.factors.len()
        {
            return Err(mismatch());
        }
        frame.learned = self.transforms;
        frame
            .factors
            .iter_mut()
            .zip(self.levels)
            .for_each(|(factor, levels)| factor.levels = levels);
        let needed = design.terms.iter().flat_map(|term| {
            term.parts.iter().filter_map(|part| part.coding.factor()).chain(term.factor)
        });
        let absorbed = design.absorbed.factors.iter().flat_map(|&of| design.frame.ancestry(of));
        if needed.chain(absorbed).any(|factor| design.frame.factors[factor].levels.is_none()) {
            return Err(mismatch());
        }
        design.lessons.clear();
        design.lay_out()?;
        Ok(design)
    }
}

fn mismatch() -> Error {
    Error::model("its design does not match its formula")
}

/// The columns of the fitted data, without its rows.
impl Source for SavedDesign {
    fn name(&self) -> &str {
        "the saved design"
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.kinds.get(column).map(|&kind| kind.into()).ok_or_else(mismatch)
    }

    fn scan<'a>(&'a self, _: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        Err(Error::model("a saved model holds no rows"))
    }

    fn locate(&self, _: RowId) -> Place {
        Place::whole(self.name())
    }
}
