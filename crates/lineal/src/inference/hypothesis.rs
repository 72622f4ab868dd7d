//! Reads hypotheses such as `2*a - b = 1, g[x] = 0`.
//!
//! Coefficients' names hold brackets, commas and operators, so they are matched whole, the longest
//! first, not tokenised.

use std::ops::Range;

use super::wald::{MOST_RESTRICTIONS, Restriction};
use super::{Covariance, Tester};
use crate::design::{CONSTANT, Design};
use crate::distribution::Distribution;
use crate::solve::Alias;
use crate::{Coefficient, Error, Fit, Result, words};

impl Fit {
    /// Runs the tests that the options ask for. `estimates` is by design column.
    pub(crate) fn add_tests(&mut self, estimates: &[f64], aliases: &[Alias]) -> Result<()> {
        if self.options.test.is_none() && !self.options.anova {
            return Ok(());
        }
        let covariance: &Covariance = self.model.covariance.as_ref().ok_or_else(|| {
            Error::model("this fit has no standard errors, so nothing can be tested")
                .help("leave out --test and --anova to see why")
        })?;
        let mut tester = Tester::new(covariance, estimates, aliases).refitting(self);
        let (mut test, mut difference, mut anova) = (None, None, None);
        tester.own_dfs.resize(self.design.predictors().start, None);
        tester.own_dfs.extend(self.coefficients.iter().map(|coefficient| coefficient.df));
        if let Some(text) = &self.options.test {
            let restrictions = read(text, &self.design, &tester)?;
            test = Some(tester.test(&restrictions).ok_or_else(|| {
                Error::model("these hypotheses cannot be tested together")
                    .help("remove any that follows from the others; and there must be noise, and more clusters than hypotheses, of which the limit is 5,000")
            })?);
            let df = test.and_then(|test| test.df2);
            let distribution = df.map_or(Distribution::Normal, |df| Distribution::T(df as f64));
            let reach = distribution.upper_quantile((1.0 - self.level) / 2.0);
            let only = restrictions.first().filter(|_| restrictions.len() == 1);
            difference = only.and_then(|only| tester.difference(only)).map(|(gap, std_error)| {
                let mut difference = Coefficient {
                    term: text.clone(),
                    estimate: Some(gap),
                    ..Coefficient::default()
                };
                difference.infer(std_error, distribution, reach);
                difference
            });
        }
        if self.options.anova {
            if !self.is_ordinary && self.design.predictors().len() > MOST_RESTRICTIONS {
                return Err(Error::model("--anova takes up to 5,000 coefficients for this model")
                    .help("name the ones that matter in --test"));
            }
            let variance = self.sigma.filter(|_| self.is_ordinary).map(|sigma| sigma * sigma);
            anova = Some(tester.anova(&self.design, variance));
        }
        (self.summary.test, self.summary.difference, self.summary.anova) =
            (test, difference, anova);
        Ok(())
    }
}

fn read(text: &str, design: &Design, tester: &Tester<'_>) -> Result<Vec<Restriction>> {
    let columns = design
        .predictors()
        .map(|column| (design.columns[column].name.as_str(), column..column + 1));
    let terms = design.predictor_terms().map(|term| (term.name.as_str(), term.columns.clone()));
    let intercept = design.intercept.then_some(("Intercept", CONSTANT..CONSTANT + 1));
    let mut reader = Reader {
        text,
        rest: text.trim_start(),
        names: columns.chain(terms).chain(intercept).collect(),
        tester,
    };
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
    tester: &'a Tester<'a>,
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
            let items = || {
                pair[0]
                    .iter()
                    .cloned()
                    .chain(pair[1].iter().map(|(weight, columns)| (-weight, columns.clone())))
            };
            let value = -items()
                .filter(|(_, columns)| columns.is_none())
                .map(|(weight, _)| weight)
                .sum::<f64>();
            let named: Vec<_> =
                items().filter_map(|(weight, columns)| Some((weight, columns?))).collect();
            match &named[..] {
                [] => return refuse("this names no coefficient"),
                [(weight, columns)] if columns.len() > 1 => {
                    let estimable = self.tester.dropping(columns.clone(), None);
                    if estimable.is_empty() || (value != 0.0 && estimable.len() < columns.len()) {
                        return refuse(
                            "the other terms determine this one, so it cannot be tested",
                        );
                    }
                    restrictions.extend(
                        estimable
                            .into_iter()
                            .map(|each| Restriction { value: value / weight, ..each }),
                    );
                }
                _ if named.iter().any(|(_, columns)| columns.len() != 1) => {
                    return refuse("a term of several coefficients can only be tested alone");
                }
                _ => {
                    let combination: Vec<_> =
                        named.iter().map(|(weight, columns)| (columns.start, *weight)).collect();
                    if !self.tester.is_estimable(&combination) {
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
        let matches = |(name, _): &&(&str, Range<usize>)| {
            rest.split_at_checked(name.len()).is_some_and(|(start, after)| {
                let ends = if quote == 1 {
                    after.starts_with('`')
                } else {
                    !after.starts_with(|c: char| c.is_alphanumeric() || "_.[:".contains(c))
                };
                ends && start.eq_ignore_ascii_case(name)
                    && (quote == 1 || name.parse::<f64>().is_err())
            })
        };
        let (name, columns) = self
            .names
            .iter()
            .filter(matches)
            .max_by_key(|(name, _)| (name.len(), rest.starts_with(name)))
            .cloned()?;
        is_wanted.then(|| self.advance(name.len() + 2 * quote)).map(|()| columns)
    }

    fn number(&mut self) -> Result<f64> {
        let longest = self
            .rest
            .find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c))
            .unwrap_or(self.rest.len());
        let Some((length, number)) = (1..=longest.min(40))
            .rev()
            .find_map(|length| Some((length, self.rest[..length].parse().ok()?)))
        else {
            let names = || self.names.iter().map(|(name, _)| *name);
            return Err(self.error("expected a coefficient or a number here").help(
                match words::nearest(self.word(), names()) {
                    Some(nearest) => format!(
                        "did you mean `{nearest}`? A reference level has no coefficient: it is 0"
                    ),
                    None => format!("the coefficients are {}", words::names(names())),
                },
            ));
        };
        self.advance(length);
        Ok(number)
    }
}
