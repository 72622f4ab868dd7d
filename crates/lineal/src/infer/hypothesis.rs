//! Reads hypotheses such as `2*a - b = 1, g[x] = 0; a / b = 2`.
//!
//! Coefficients' names hold brackets, commas and operators, so they are matched whole, the longest
//! first, not tokenised. A ratio or a product is replaced by its tangent at the estimates, which is
//! the delta method.

use std::ops::Range;

use super::spread::{directions, triangle};
use super::{Confidence, Estimand, Hypothesis, Inference, Restriction};
use crate::base::{Error, Result, note, words};
use crate::design::{CONSTANT, Design};

const MOST_BRACKETS: usize = 50;
const UNDETERMINED: &str = "the data cannot determine this, as its columns depend on others";
const SEVERAL: &str = "a term of several coefficients can only be tested alone";

impl Inference<'_> {
    /// Tests hypotheses together where commas part them, and separately where semicolons do.
    pub fn hypotheses(
        &self,
        text: &str,
        design: &Design,
        confidence: &Confidence,
    ) -> Result<Vec<Hypothesis>> {
        let columns = design.predictors().map(|at| (design.columns[at].name.as_str(), at..at + 1));
        let terms = design.predictor_terms().map(|term| (term.name.as_str(), term.columns.clone()));
        let intercept = design.intercept.then_some(("Intercept", CONSTANT..CONSTANT + 1));
        let names = columns.chain(terms).chain(intercept).collect();
        let (rest, divisors) = (text.trim_start(), Vec::new());
        let mut reader = Reader { text, rest, names, inference: self, divisors };
        let mut found = Vec::new();
        while found.is_empty() || reader.eat(";") {
            let (start, mut restrictions) = (reader.position(), reader.hypothesis()?);
            while reader.eat(",") {
                restrictions.extend(reader.hypothesis()?);
            }
            if !reader.rest.is_empty() && !reader.rest.starts_with(';') {
                return Err(reader.error("expected `+`, `-`, `=` or `,` here"));
            }
            let (text, divisors) =
                (text[start..reader.position()].trim(), reader.divisors.split_off(0));
            found.push(self.judge(text, &restrictions, &divisors, confidence)?);
        }
        Ok(found)
    }

    fn judge(
        &self,
        text: &str,
        restrictions: &[Restriction],
        divisors: &[Restriction],
        confidence: &Confidence,
    ) -> Result<Hypothesis> {
        let test = self.test(restrictions);
        let root = self.covariance.design_root.as_ref();
        let is_hidden = restrictions.iter().any(|of| self.hides(&of.combination));
        let are_distinct =
            || root.is_some_and(|of| triangle(&directions(of, restrictions).0).is_some());
        if test.is_none() && !is_hidden && !are_distinct() {
            return Err(Error::model("these hypotheses cannot be tested together")
                .help("remove any that follows from the others; and there must be noise, and more clusters than hypotheses, of which the limit is 5,000"));
        }
        let row = |of| Some(self.contrast(Estimand::Gap(of))?.row(text.to_owned(), confidence));
        let may_be_zero = |of| row(of).is_some_and(|of| of.p_value > Some(1.0 - confidence.level));
        let coefficients = restrictions.iter().map(|of| of.combination.len()).sum::<usize>();
        let note = if is_hidden {
            Some(note!(
                NoTest,
                "There is no test of {text}: it rests on a coefficient that has no standard error."
            ))
        } else if test.is_none() {
            Some(note!(
                NoTest,
                "There is no test of {text}: the errors have too few degrees of freedom for so many hypotheses at once."
            ))
        } else if divisors.iter().any(may_be_zero) {
            Some(note!(
                UnboundedRatio,
                "The divisor in {text} may be zero, so the ratio may be of any size and its interval is too narrow. Multiply both sides by the divisor for a test that holds."
            ))
        } else if self.borrows() && coefficients > 1 {
            Some(note!(
                BorrowedDf,
                "The test of {text} takes the fewest degrees of freedom among its coefficients. That errs wide."
            ))
        } else {
            None
        };
        let difference = restrictions.first().filter(|_| restrictions.len() == 1).and_then(row);
        Ok(Hypothesis { hypothesis: text.to_owned(), test, difference, note })
    }
}

/// A sum of multiples of coefficients or whole terms, and a number.
#[derive(Clone, Default)]
struct Affine {
    terms: Vec<(f64, Range<usize>)>,
    constant: f64,
}

impl Affine {
    fn plus(mut self, other: Self) -> Self {
        self.terms.extend(other.terms);
        Self { constant: self.constant + other.constant, ..self }
    }

    fn map(mut self, function: impl Fn(f64) -> f64) -> Self {
        self.terms.iter_mut().for_each(|(weight, _)| *weight = function(*weight));
        Self { constant: function(self.constant), ..self }
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    names: Vec<(&'a str, Range<usize>)>,
    inference: &'a Inference<'a>,
    /// Each says that something which was divided by is zero.
    divisors: Vec<Restriction>,
}

impl<'a> Reader<'a> {
    fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol).then(|| self.advance(symbol.len())).is_some()
    }

    fn word(&self) -> &'a str {
        self.rest.split([' ', ',', ';', '=', '+', '*', '/']).next().unwrap_or_default()
    }

    fn error(&self, problem: &str) -> Error {
        Error::formula(self.text, self.position()..self.position() + self.word().len(), problem)
    }

    fn error_since(&self, start: usize, problem: &str) -> Error {
        Error::formula(self.text, start..self.position(), problem)
    }

    /// `a`, which means `a = 0`, or `a = b = c`. A term of several columns stands for each of them.
    fn hypothesis(&mut self) -> Result<Vec<Restriction>> {
        let (start, mut sides) = (self.position(), vec![self.sum(0)?]);
        while self.eat("==") || self.eat("=") {
            sides.push(self.sum(0)?);
        }
        sides.resize(sides.len().max(2), Affine::default());
        let mut restrictions = Vec::new();
        for pair in sides.windows(2) {
            let gap = pair[0].clone().plus(pair[1].clone().map(|of| -of));
            match &gap.terms[..] {
                [] => return Err(self.error_since(start, "this names no coefficient")),
                [(weight, columns)] if columns.len() > 1 => {
                    let estimable = self.inference.dropping(columns.clone(), None);
                    let value = -gap.constant / weight;
                    if estimable.is_empty() || (value != 0.0 && estimable.len() < columns.len()) {
                        let problem = "the other terms determine this one, so it cannot be tested";
                        return Err(self.error_since(start, problem));
                    }
                    restrictions
                        .extend(estimable.into_iter().map(|of| Restriction { value, ..of }));
                }
                _ => restrictions.push(self.is_zero(&gap, start)?),
            }
        }
        Ok(restrictions)
    }

    /// The restriction that something, which was read from `start`, is zero.
    fn is_zero(&self, of: &Affine, start: usize) -> Result<Restriction> {
        let combination: Vec<_> =
            of.terms.iter().map(|(by, columns)| (columns.start, *by)).collect();
        let problem = if of.terms.iter().any(|(_, columns)| columns.len() != 1) {
            SEVERAL
        } else if !of.terms.iter().map(|of| of.0).chain([of.constant]).all(f64::is_finite) {
            "this divides by zero, or is too large"
        } else if !self.inference.is_estimable(&combination) {
            UNDETERMINED
        } else {
            return Ok(Restriction { combination, value: -of.constant });
        };
        Err(self.error_since(start, problem))
    }

    fn sum(&mut self, depth: usize) -> Result<Affine> {
        let mut sum: Option<Affine> = None;
        loop {
            let sign = if self.eat("-") { -1.0 } else { 1.0 };
            if sign == 1.0
                && !self.eat("+")
                && let Some(sum) = sum
            {
                return Ok(sum);
            }
            sum = Some(sum.unwrap_or_default().plus(self.product(depth)?.map(|of| sign * of)));
        }
    }

    fn product(&mut self, depth: usize) -> Result<Affine> {
        let (start, mut left) = (self.position(), self.factor(depth)?);
        loop {
            let divides = self.eat("/");
            if !divides && !self.eat("*") {
                return Ok(left);
            }
            let right = self.factor(depth)?;
            left = match (divides, left.terms.is_empty(), right.terms.is_empty()) {
                (true, _, true) => left.map(|of| of / right.constant),
                (false, _, true) => left.map(|of| of * right.constant),
                (false, true, false) => right.map(|of| left.constant * of),
                _ => {
                    let [first, second] =
                        [self.is_zero(&left, start)?, self.is_zero(&right, start)?];
                    let (a, b) = (self.inference.gap(&first), self.inference.gap(&second));
                    let (by_a, by_b, constant) =
                        if divides { (b.recip(), -a / b / b, a / b) } else { (b, a, -a * b) };
                    self.divisors.extend(divides.then_some(second));
                    let tangent = left.map(|of| by_a * of).plus(right.map(|of| by_b * of));
                    tangent.plus(Affine { terms: Vec::new(), constant })
                }
            };
        }
    }

    fn factor(&mut self, depth: usize) -> Result<Affine> {
        if let Some(columns) = self.name() {
            return Ok(Affine { terms: vec![(1.0, columns)], constant: 0.0 });
        }
        if depth == MOST_BRACKETS || !self.eat("(") {
            return Ok(Affine { terms: Vec::new(), constant: self.number()? });
        }
        let inner = self.sum(depth + 1)?;
        if self.eat(")") { Ok(inner) } else { Err(self.error("expected `)` here")) }
    }

    fn name(&mut self) -> Option<Range<usize>> {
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
        self.advance(name.len() + 2 * quote);
        Some(columns)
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
