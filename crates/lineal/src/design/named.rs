//! The terms that an option lists.

use super::{CONSTANT, Design};
use crate::base::{Error, OptionName, Result, words};

impl Design {
    /// For each column, whether the option names it or its term. `.` names all but the intercept.
    pub fn columns_named(&self, option: OptionName, list: Option<&str>) -> Result<Vec<bool>> {
        let plain = |name: &str| name.replace([' ', '`'], "").to_lowercase();
        let (mut is_named, mut depth) = (vec![false; self.columns.len()], 0);
        let is_joint = |letter: char| {
            depth +=
                i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
            letter == ',' && depth == 0
        };
        for name in list.map(|list| list.split(is_joint)).into_iter().flatten().map(str::trim) {
            let is_it = |&column: &usize| {
                let (own, term) =
                    (&self.columns[column].name, &self.terms[self.columns[column].term].name);
                column != CONSTANT
                    && (name == "." || [own, term].into_iter().any(|of| plain(of) == plain(name)))
            };
            if self.predictors().filter(is_it).map(|column| is_named[column] = true).count() == 0 {
                let terms = words::names(self.predictor_terms().map(|term| &term.name));
                let error = Error::usage(format!(
                    "{option} names `{name}`, which is not a term of the model"
                ));
                return Err(error.help(format!("the terms are {terms}")));
            }
        }
        Ok(is_named)
    }
}
