//! Reads hypotheses such as `2*a - b = 1, g[x] = 0`.
//!
//! Coefficients' names hold brackets, commas and operators, so they are matched whole, the longest
//! first, not tokenised.

use std::ops::Range;

use super::{Confidence, Estimand, Hypothesis, Inference, Restriction};
use crate::base::{Error, Result, words};
use crate::design::{CONSTANT, Design};

impl Inference<'_> {
    /// Tests the hypotheses in some text together.
    pub fn hypothesis(
        &self,
        text: &str,
        design: &Design,
        confidence: &Confidence,
    ) -> Result<Hypothesis> {
        let restrictions = read(text, design, self)?;
        let test = self.test(&restrictions).ok_or_else(|| {
            Error::model("these hypotheses cannot be tested together")
                .help("remove any that follows from the others; and there must be noise, and more clusters than hypotheses, of which the limit is 5,000")
        })?;
        let only = restrictions.first().filter(|_| restrictions.len() == 1);
        let gap = only.and_then(|only| self.contrast(Estimand::Gap(only)));
        Ok(Hypothesis { test, difference: gap.map(|gap| gap.row(text.to_owned(), confidence)) })
    }
}

fn read(text: &str, design: &Design, inference: &Inference<'_>) -> Result<Vec<Restriction>> {
    let columns = design
        .predictors()
        .map(|column| (design.columns[column].name.as_str(), column..column + 1));
    let terms = design.predictor_terms().map(|term| (term.name.as_str(), term.columns.clone()));
    let intercept = design.intercept.then_some(("Intercept", CONSTANT..CONSTANT + 1));
    let names = columns.chain(terms).chain(intercept).collect();
    let mut reader = Reader { text, rest: text.trim_start(), names, inference };
    let mut restrictions = reader.hypothesis()?;
    while reader.eat(",") {
        restrictions.extend(reader.hypothesis()?);
    }
    if reader.rest.is_empty() {
        Ok(restrictions)
    } else {
        Err(reader.error("expected `+`, `-`, `=` or `,` here"))
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    names: Vec<(&'a str, Range<usize>)>,
    inference: &'a Inference<'a>,
}

/// A sum of multiples of coefficients or whole terms, and of plain numbers.
type Sum = Vec<(f64, Option<Range<usize>>)>;

impl<'a> Reader<'a> {
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol).then(|| self.advance(symbol.len())).is_some()
    }

    fn word(&self) -> &'a str {
        self.rest.split([' ', ',', '=', '+', '*']).next().unwrap_or_default()
    }

    fn error(&self, problem: &str) -> Error {
        let start = self.text.len() - self.rest.len();
        Error::formula(self.text, start..start + self.word().len(), problem)
    }

    /// `a`, which means `a = 0`, or `a = b = c`. A term of several columns stands for each of them.
    fn hypothesis(&mut self) -> Result<Vec<Restriction>> {
        let start = self.text.len() - self.rest.len();
        let mut sides = vec![self.sum()?];
        while self.eat("==") || self.eat("=") {
            sides.push(self.sum()?);
        }
        sides.resize(sides.len().max(2), Sum::new());
        let refuse = |problem: &str| {
            Err(Error::formula(self.text, start..self.text.len() - self.rest.len(), problem))
        };
        let mut restrictions = Vec::new();
        for pair in sides.windows(2) {
            let right = pair[1].iter().map(|(weight, columns)| (-weight, columns.clone()));
            let items = pair[0].iter().cloned().chain(right);
            let value = -items.clone().filter(|of| of.1.is_none()).map(|of| of.0).sum::<f64>();
            let named: Vec<_> = items.filter_map(|(weight, of)| Some((weight, of?))).collect();
            match &named[..] {
                [] => return refuse("this names no coefficient"),
                [(weight, columns)] if columns.len() > 1 => {
                    let estimable = self.inference.dropping(columns.clone(), None);
                    if estimable.is_empty() || (value != 0.0 && estimable.len() < columns.len()) {
                        return refuse(
                            "the other terms determine this one, so it cannot be tested",
                        );
                    }
                    let at_value = |each| Restriction { value: value / weight, ..each };
                    restrictions.extend(estimable.into_iter().map(at_value));
                }
                _ if named.iter().any(|(_, columns)| columns.len() != 1) => {
                    return refuse("a term of several coefficients can only be tested alone");
                }
                _ => {
                    let combination: Vec<_> =
                        named.iter().map(|(weight, columns)| (columns.start, *weight)).collect();
                    if !self.inference.is_estimable(&combination) {
                        return refuse(
                            "the data cannot determine this, as its columns depend on others",
                        );
                    }
                    restrictions.push(Restriction { combination, value });
                }
            }
        }
        Ok(restrictions)
    }

    fn sum(&mut self) -> Result<Sum> {
        let mut sum = Sum::new();
        loop {
            let mut weight = if self.eat("-") { -1.0 } else { 1.0 };
            if weight == 1.0 && !self.eat("+") && !sum.is_empty() {
                return Ok(sum);
            }
            let mut columns = None;
            loop {
                match self.name(columns.is_none()) {
                    Some(found) => columns = Some(found),
                    None => weight *= self.number()?,
                }
                while self.eat("/") {
                    weight /= self.number()?;
                }
                if !self.eat("*") {
                    break;
                }
            }
            sum.push((weight, columns));
        }
    }

    fn name(&mut self, is_wanted: bool) -> Option<Range<usize>> {
        let quote = usize::from(self.rest.starts_with('`'));
        let rest = &self.rest[quote..];
        let goes_on = |c: char| c.is_alphanumeric() || "_.[:".contains(c);
        let matches = |(name, _): &&(&str, Range<usize>)| {
            rest.split_at_checked(name.len()).is_some_and(|(start, after)| {
                let is_bare = !after.starts_with(goes_on) && name.parse::<f64>().is_err();
                start.eq_ignore_ascii_case(name)
                    && if quote == 1 { after.starts_with('`') } else { is_bare }
            })
        };
        let closeness = |(name, _): &&(&str, Range<usize>)| (name.len(), rest.starts_with(name));
        let (name, columns) = self.names.iter().filter(matches).max_by_key(closeness).cloned()?;
        is_wanted.then(|| self.advance(name.len() + 2 * quote)).map(|()| columns)
    }

    fn number(&mut self) -> Result<f64> {
        let is_other = |c: char| !c.is_ascii_digit() && !".eE+-".contains(c);
        let longest = self.rest.find(is_other).unwrap_or(self.rest.len());
        let Some((length, number)) = (1..=longest.min(40))
            .rev()
            .find_map(|length| Some((length, self.rest[..length].parse().ok()?)))
        else {
            let names = || self.names.iter().map(|(name, _)| *name);
            let help = match words::nearest(self.word(), names()) {
                Some(name) => {
                    format!("did you mean `{name}`? A reference level has no coefficient: it is 0")
                }
                None => format!("the coefficients are {}", words::names(names())),
            };
            return Err(self.error("expected a coefficient or a number here").help(help));
        };
        self.advance(length);
        Ok(number)
    }
}
