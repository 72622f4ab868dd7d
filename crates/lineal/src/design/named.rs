//! The terms that an option lists.

use super::{CONSTANT, Design};
use crate::base::{Error, OptionName, Result, words};

impl Design {
    /// For each column, whether the option names it or its term. `.` names all but the intercept.
    pub fn columns_named(&self, option: OptionName, list: Option<&str>) -> Result<Vec<bool>> {
        let plain = |name: &str| name.replace([' ', '`'], "").to_lowercase();
        let mut is_named = vec![false; self.columns.len()];
        for name in list.into_iter().flat_map(words::items) {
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
