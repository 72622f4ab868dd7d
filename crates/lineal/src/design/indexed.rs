//! `i(period, treat, ref = 5)`: a column for each level but the base, as in event studies.

use super::text::Text;
use super::values::{Binder, Value};
use super::{Coding, Part};
use crate::base::Result;
use crate::formula::{Argument, Node};

impl Binder<'_> {
    /// The factor, and whatever multiplies its indicators. Without a base, every level has a
    /// column, unless they would only repeat an intercept.
    pub fn indexed(
        &mut self,
        node: &Node,
        arguments: &[Argument],
        has_intercept: bool,
    ) -> Result<Vec<(Part, Value)>> {
        let [levels, by, base] = self.arguments(node, arguments, ["factor_var", "var", "ref"])?;
        // fixest takes a second argument that is no column as the base.
        let (by, base) = if base.is_none() && by.is_some_and(|by| !by.uses_columns()) {
            (None, by)
        } else {
            (by, base)
        };
        let (levels, bases) =
            (levels.unwrap_or(node), base.map(|base| self.members(base)).transpose()?);
        let name = self.name_of(levels);
        let factor = match bases.as_deref() {
            None => self.factor(levels, None)?,
            Some([base]) => {
                let base = self.level(base)?;
                self.factor(levels, Some(base))?
            }
            Some(bases) => {
                let (first, is_base) = (self.level(&bases[0])?, self.equals_any(levels, bases)?);
                let merged = Text::literal(first.clone()).unless(is_base, self.text(levels)?);
                let label = self.label_of(&name, merged);
                self.design.frame.factor(&name, label, Some(first))
            }
        };
        let has_base = base.is_some() || by.is_none() && has_intercept;
        let coding = if has_base { Coding::Contrasts(factor) } else { Coding::Indicators(factor) };
        let typed = Some(self.formula.typed(node).to_owned());
        let mut parts = vec![(Part { typed, ..Part::new(name, coding) }, Value::Factor(factor))];
        if let Some(by) = by {
            let (coding, value) = if self.is_labelled(by)? {
                let factor = self.factor(by, None)?;
                (Coding::Indicators(factor), Value::Factor(factor))
            } else {
                (Coding::Numbers(1), Value::Numbers(vec![self.number(by)?]))
            };
            parts.push((
                Part { typed: Some(String::new()), ..Part::new(self.name_of(by), coding) },
                value,
            ));
        }
        Ok(parts)
    }
}
