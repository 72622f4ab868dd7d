//! A design as a model file holds it.
//!
//! Only what was learned from the rows is saved. The rest is bound again from the formula, so a
//! file holds no positions that could be wrong, and does not depend on the types in this module.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Design, Names, Roles, Transform};
use crate::base::{Error, Result};
use crate::formula::Formula;
use crate::source::{
    Calendar, Field, Kind, Levels, Notation, Place, Request, RowId, Scan, Source, Unit, dates,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedDesign {
    columns: Vec<String>,
    kinds: Vec<Kind>,
    #[serde(default)]
    notations: Vec<Notation>,
    /// For each `center`, `scale`, `poly`, `ns` and `fourier`, in order of appearance.
    transforms: Vec<Transform>,
    /// For each factor, in order of appearance; `None` for one that has no coefficients.
    levels: Vec<Option<Arc<Levels>>>,
    /// The steps that any lags count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    calendar: Option<Calendar>,
}

impl SavedDesign {
    pub fn new(design: &Design) -> Self {
        let (columns, kinds) =
            design.schema.iter().map(|(name, field)| (name.clone(), field.kind)).unzip();
        let levels = design.frame.factors.iter().map(|factor| factor.levels.clone()).collect();
        let notations = design.schema.iter().map(|(_, field)| field.notation.clone()).collect();
        let calendar = design.frame.series().and_then(|series| series.calendar.clone());
        Self {
            columns,
            kinds,
            notations,
            transforms: design.frame.learned.clone(),
            levels,
            calendar,
        }
    }

    /// Brings designs from format 1, which kept neither notations nor the column `by` of the `groups`.
    pub fn migrate<'a>(
        all: &mut [Self],
        by: Option<&str>,
        mut groups: impl Iterator<Item = &'a str>,
    ) {
        // Only text has labels that no number, truth value or date would be given.
        let is_typed = |group: &str| {
            let is_number = group.parse::<f64>().is_ok_and(|value| value.to_string() == group);
            let is_date = dates::iso_seconds(&group.as_bytes()[..group.len().min(19)]).is_some();
            let is_plain = group.parse::<i128>().is_ok() || group.parse::<bool>().is_ok();
            is_number || is_plain || (is_date && !group.contains([' ', 'Z', '+']))
        };
        let kind = if groups.all(is_typed) { Kind::Number } else { Kind::Text };
        for design in all {
            if let Some(by) = by.filter(|&by| Names::new(design).find(by).is_err()) {
                design.columns.push(by.to_owned());
                design.kinds.push(kind);
            }
            let unknown = Notation { unit: Unit::Unknown, ..Notation::default() };
            design.notations = vec![unknown; design.kinds.len()];
        }
    }

    pub fn restore(self, formula: &Formula, roles: Roles<'_>) -> Result<Design> {
        let mut design = Design::bind(formula, &self, roles)?;
        let frame = &mut design.frame;
        if self.transforms.len() != frame.learned.len() || self.levels.len() != frame.factors.len()
        {
            return Err(mismatch());
        }
        frame.learned = self.transforms;
        frame.set_calendar(self.calendar);
        frame.factors.iter_mut().zip(self.levels).for_each(|(of, levels)| of.levels = levels);
        let needed = design.terms.iter().flat_map(|term| {
            term.parts.iter().filter_map(|part| part.coding.factor()).chain(term.factor)
        });
        let absorbed = design.absorbed.factors.iter().flat_map(|&of| design.frame.ancestry(of));
        if needed.chain(absorbed).any(|factor| design.frame.factors[factor].levels.is_none()) {
            return Err(mismatch());
        }
        design.pending.clear();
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
        let (&kind, notation) =
            self.kinds.get(column).zip(self.notations.get(column)).ok_or_else(mismatch)?;
        Ok(Field { notation: notation.clone(), ..kind.into() })
    }

    fn scan<'a>(&'a self, _: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        Err(Error::model("a saved model holds no rows"))
    }

    fn locate(&self, _: RowId) -> Place {
        Place::whole(self.name())
    }
}
