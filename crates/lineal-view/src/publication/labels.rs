//! The names that a table shows in place of the formula's.

use std::cell::RefCell;
use std::collections::BTreeSet;

use lineal::message::option::{KEEP, LABEL};
use lineal::results::CoefficientName;
use lineal::{Coefficient, Error, Fit, Result, words};

use super::squeezed;

pub(super) struct Labels<'a> {
    /// Each as typed: `name=Text`.
    given: &'a [String],
    fits: &'a [&'a Fit],
    /// The names that have been asked about, and the positions of the labels that answered.
    met: RefCell<(BTreeSet<String>, BTreeSet<usize>)>,
}

impl<'a> Labels<'a> {
    pub fn new(given: &'a [String], fits: &'a [&'a Fit]) -> Result<Self> {
        if let Some(empty) = given.iter().find(|label| label.trim_end().ends_with('=')) {
            let problem = format!("{LABEL} has no text after the `=` in {}", words::names([empty]));
            return Err(Error::usage(problem).help(format!("to leave rows out, use {KEEP}")));
        }
        Ok(Self { given, fits, met: RefCell::default() })
    }

    /// A name may hold `=`, as `I(x == 1)` does, and so may a text: each place is tried.
    fn find_by(&self, is_it: impl Fn(&str) -> bool) -> Option<String> {
        let text = |label: &'a String| {
            let mut sides =
                label.match_indices('=').map(|(at, _)| (&label[..at], &label[at + 1..]));
            sides.find(|(name, _)| is_it(super::bare(name))).map(|(_, text)| text.trim().to_owned())
        };
        let found = self.given.iter().enumerate().filter_map(|(at, of)| Some((at, text(of)?)));
        found
            .inspect(|(at, _)| _ = self.met.borrow_mut().1.insert(*at))
            .fold(None, |_, last| Some(last.1))
    }

    fn find(&self, name: &str) -> Option<String> {
        self.met.borrow_mut().0.insert(name.to_owned());
        let is_call = name.contains('(') && !self.fits.iter().any(|fit| fit.reads(name));
        self.find_by(|own| own == name || (is_call && squeezed(own) == squeezed(name)))
    }

    /// A variable, or an expression such as `log(area)`, with each column in it renamed.
    pub fn variable(&self, typed: &str) -> String {
        let is_column = |name: &str| self.fits.iter().any(|fit| fit.reads(name));
        if is_column(typed) {
            return self.find(typed).unwrap_or_else(|| typed.to_owned());
        }
        let (mut renamed, mut rest) = (String::new(), typed);
        let is_in_name = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.');
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '`' | '"' | '\'' => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
                _ => rest.find(|of| !is_in_name(of)).unwrap_or(rest.len()).max(first.len_utf8()),
            };
            let (token, after) = rest.split_at(length);
            let name =
                Some(token.trim_matches('`')).filter(|of| is_column(of) && !after.starts_with('('));
            renamed += name.and_then(|name| self.find(name)).as_deref().unwrap_or(token);
            rest = after;
        }
        self.find(typed).unwrap_or(renamed)
    }

    /// The narrowest label wins: the coefficient's, its term's, a level's, and then a variable's.
    pub fn coefficient(&self, coefficient: &Coefficient, name: &CoefficientName<'_>) -> String {
        let part = |&(variable, level): &(&str, &str)| {
            let renamed = self.variable(variable) + level;
            self.find(&format!("{variable}{level}")).unwrap_or(renamed)
        };
        let parts = Vec::from_iter(name.parts.iter().map(part));
        let levels = || String::from_iter(name.parts.iter().map(|(_, level)| *level));
        let term = self.find(name.term).filter(|_| parts.len() > 1).map(|text| text + &levels());
        let whole = self.find_by(|own| coefficient.id().is_spelled(own));
        whole.or(term).unwrap_or_else(|| match parts.join(":") {
            same if same == coefficient.term => same,
            _ => parts.join(" × "),
        })
    }

    /// Refuses a label that nothing in the table has used.
    pub fn check_used(self) -> Result<()> {
        let (names, used) = self.met.into_inner();
        let Some(unused) = (0..self.given.len()).find(|at| !used.contains(at)) else {
            return Ok(());
        };
        Err(match self.given[unused].rsplit_once('=') {
            Some((name, _)) => super::unknown(LABEL, super::bare(name), &names),
            None => Error::usage(format!(
                "{LABEL} has no `=` in {}",
                words::names([&self.given[unused]])
            ))
            .help(format!("write {}", LABEL.quoted("area=Floor area"))),
        })
    }
}
