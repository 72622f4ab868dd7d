//! The formula language, as syntax: nothing here knows what the columns hold.

mod edit;
mod lex;
mod parse;
mod terms;

use std::ops::Range;
use std::str::FromStr;

pub(crate) use parse::{Argument, Node, Operator, Syntax, parse};
pub(crate) use terms::{Terms, Variable, expand};

use crate::base::{Error, Message, Result};

/// A parsed formula, such as `log(price) ~ area * district`.
#[derive(Clone, Debug)]
pub struct Formula {
    text: String,
    pub(crate) responses: Vec<Node>,
    pub(crate) predictors: Node,
    /// `firm + year` in `y ~ x | firm + year`.
    pub(crate) absorbed: Option<Node>,
    /// `p` and `z` in `y ~ x | p ~ z`.
    pub(crate) instrumented: Option<(Node, Node)>,
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let fail = |span, problem| Err(Error::formula(text, span, problem));
        let mut sides = parse(text)?.split(Operator::Tilde).into_iter();
        let (Some(left), Some(right)) = (sides.next(), sides.next()) else {
            let error = Error::formula(text, 0..text.len(), "a formula needs a `~`");
            return Err(
                error.help("write the response, `~`, then the predictors: `price ~ area + rooms`")
            );
        };
        let instruments = sides.next();
        if let Some(extra) = sides.next() {
            return fail(extra.span, "this formula has one `~` too many");
        }
        let mut parts = right.split(Operator::Bar);
        let instrumented = match instruments {
            Some(instruments) if parts.len() == 1 => {
                let error =
                    Error::formula(text, instruments.span, "a second `~` needs a `|` before it");
                return Err(error.help("instruments are written `y ~ x | endogenous ~ instrument`"));
            }
            Some(instruments) => parts.pop().map(|endogenous| (endogenous, instruments)),
            None => None,
        };
        if let Some(extra) = parts.get(2) {
            return fail(extra.span.clone(), "this formula has one `|` too many");
        }
        let predictors = parts.remove(0);
        let is_added = |(minus, item): &(bool, Node)| !minus && item.uses_columns();
        let responses = match left.syntax {
            Syntax::Sum(items) if items.iter().all(is_added) => {
                items.into_iter().map(|of| of.1).collect()
            }
            _ => vec![left],
        };
        let absorbed = parts.pop();
        Ok(Self { text: text.to_owned(), responses, predictors, absorbed, instrumented })
    }
}

impl Formula {
    /// The formula as it was typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A condition on rows, held as the predictors of no response.
    pub(crate) fn of_condition(text: &str) -> Result<Self> {
        let (text, predictors) = (text.trim().to_owned(), parse(text.trim())?);
        Ok(Self { text, responses: Vec::new(), predictors, absorbed: None, instrumented: None })
    }

    /// A column's name as a formula must spell it: in backticks, if it needs them.
    pub fn quote(name: &str) -> String {
        if lex::is_plain_name(name) {
            name.to_owned()
        } else {
            format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
        }
    }

    /// The formula with more typed after its predictors, such as ` + I(x^2)`.
    pub(crate) fn extended(&self, more: &str) -> String {
        let (before, after) = self.text.split_at(self.predictors.span.end);
        [before, more, after].concat()
    }

    /// All of it but the predictors, in a form that ignores spaces and letter case.
    pub(crate) fn apart_from_predictors(&self) -> String {
        let span = &self.predictors.span;
        let rest = [&self.text[..span.start], &self.text[span.end..]].concat();
        rest.to_lowercase().split_whitespace().collect()
    }

    /// The formula with its response rewritten.
    pub(crate) fn with_response(&self, rewrite: impl Fn(&str) -> String) -> String {
        let span = &self.responses[0].span;
        [&self.text[..span.start], &rewrite(&self.text[span.clone()]), &self.text[span.end..]]
            .concat()
    }

    /// The formula without its `0 +` or `- 1`.
    pub(crate) fn with_intercept(&self) -> String {
        let Syntax::Sum(items) = &self.predictors.syntax else { return self.extended(" + 1") };
        let terms = items.iter().filter(|(_, item)| !matches!(item.syntax, Syntax::Number(_)));
        let sign = |minus: bool| if minus { '-' } else { '+' };
        let right: String =
            terms.map(|(minus, item)| format!(" {} {}", sign(*minus), self.typed(item))).collect();
        let span = &self.predictors.span;
        [&self.text[..span.start], right.trim_start_matches([' ', '+']), &self.text[span.end..]]
            .concat()
    }

    pub(crate) fn error(&self, span: &Range<usize>, problem: impl Into<Message>) -> Error {
        Error::formula(&self.text, span.clone(), problem)
    }

    /// A piece of the formula as typed.
    pub(crate) fn typed(&self, node: &Node) -> &str {
        &self.text[node.span.clone()]
    }
}
