//! What the coefficients' names are made of, for tables that choose and rename them.

use super::Fit;
use crate::design::Coding;
use crate::formula::Formula;
use crate::infer::CoefficientId;

/// Where one coefficient comes from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CoefficientName<'a> {
    /// Its term, such as `log(area):district`.
    pub term: &'a str,
    /// Each variable that it multiplies, as typed, with any level in brackets: `district`, `[east]`.
    pub parts: Vec<(&'a str, &'a str)>,
    /// For each part, the level that it is measured from, unless it is measured from zero.
    pub references: Vec<Option<&'a str>>,
    /// The data's columns that its term reads.
    pub columns: Vec<&'a str>,
}

impl CoefficientName<'_> {
    /// Whether this is its term's name, with the variables in any order.
    pub fn is_of_term(&self, name: &str) -> bool {
        CoefficientId(self.parts.iter().map(|(variable, _)| *variable).collect()).is_spelled(name)
            || self.term == name
    }
}

impl Fit {
    /// One for each coefficient, in order.
    pub fn coefficient_names(&self) -> Vec<CoefficientName<'_>> {
        let (design, frame) = (&*self.design, &self.design.frame);
        let name = |column: usize| {
            let column = &design.columns[column];
            let (term, name) = (&design.terms[column.term], column.name.as_str());
            let starts = [0].into_iter().chain(column.joints.iter().map(|joint| joint + 1));
            let ends = column.joints.iter().copied().chain([name.len()]);
            let parts = (term.parts.iter().zip(starts.zip(ends)))
                .map(|(part, (start, end))| name[start..end].split_at(part.name.len()));
            let inputs = (term.numbers.iter().flat_map(|&of| frame.numbers[of].expr.inputs()))
                .chain(term.factor.into_iter().flat_map(|factor| frame.inputs_of(factor)));
            let columns = inputs.map(|input| frame.inputs[input].column()).collect();
            let references = Vec::from_iter(term.parts.iter().map(|part| match part.coding {
                Coding::Contrasts(factor) => Some(frame.levels(factor).name(0)),
                _ => None,
            }));
            CoefficientName { term: &term.name, parts: parts.collect(), references, columns }
        };
        design.predictors().map(name).collect()
    }

    /// What is instrumented and its instruments, as typed.
    pub fn instrumentation(&self) -> Option<[String; 2]> {
        let formula: Formula = self.formula.parse().ok()?;
        let (instrumented, instruments) = formula.instrumented.as_ref()?;
        Some([instrumented, instruments].map(|side| formula.text()[side.span.clone()].to_owned()))
    }

    /// Whether its formula or its options name this column of the data.
    pub fn reads(&self, column: &str) -> bool {
        self.design.field(column).is_some()
    }
}
