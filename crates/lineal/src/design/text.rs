//! Text that a formula makes, with `tolower`, `cut`, `ifelse` or the likes of `month`.
//!
//! Each such expression is a list of choices, and a number that picks one for each row.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::expr::lower_case;
use super::seasons::DatePart;
use super::values::{Binder, truth, unwrapped};
use super::{Expr, Label};
use crate::base::Result;
use crate::formula::{Argument, Node, Operator, Syntax};
use crate::source::{Column, Form, Kind, Labels};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Choice {
    Literal(String),
    Input(usize),
    LowerCase(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Made {
    /// The frame's number that picks a choice.
    pub index: usize,
    pub choices: Vec<Choice>,
    /// The levels' own order, if they have one.
    pub order: Vec<String>,
}

/// The same, before it has a place in a frame.
pub(super) struct Text {
    index: Expr,
    choices: Vec<Choice>,
    order: Vec<String>,
}

fn labels<'a>(inputs: &[Column<'a>], input: usize) -> Labels<'a> {
    let Column::Labels(labels) = inputs[input] else {
        unreachable!("this input is requested as labels")
    };
    labels
}

impl Choice {
    fn input(&self) -> Option<usize> {
        match *self {
            Self::Literal(_) => None,
            Self::Input(input) | Self::LowerCase(input) => Some(input),
        }
    }
}

/// 1 where the choice that `index` picks spells this level, else 0.
fn spells(index: Expr, choices: &[Choice], level: &str) -> Expr {
    let term = |(at, choice): (usize, &Choice)| {
        let is = match choice {
            Choice::Literal(text) => (text == level).then_some(Expr::Constant(1.0))?,
            Choice::Input(input) => Expr::Is(*input, level.to_owned()),
            Choice::LowerCase(input) => Expr::IsLower(*input, level.to_owned()),
        };
        let is_picked = Expr::binary(Operator::Equal, index.clone(), Expr::Constant(at as f64));
        Some(Expr::choose(is_picked, is, Expr::Constant(0.0)))
    };
    let zero_if_known = Expr::binary(Operator::Less, index.clone(), Expr::Constant(0.0));
    Expr::total(choices.iter().enumerate().filter_map(term).chain([zero_if_known]))
}

impl Made {
    pub(super) fn is(&self, index: Expr, level: &str) -> Expr {
        spells(index, &self.choices, level)
    }

    /// A number that changes when any of its inputs' dictionaries does.
    pub(super) fn dictionaries(&self, inputs: &[Column<'_>]) -> u64 {
        let ids = self
            .choices
            .iter()
            .filter_map(Choice::input)
            .map(|of| labels(inputs, of).dictionary.id());
        ids.fold(0, |all, id| crate::base::scramble(all ^ id))
    }

    /// A row's choice, and its code in that choice's input.
    pub(super) fn pick(&self, inputs: &[Column<'_>], numbers: &[&[f64]], row: usize) -> (u32, u32) {
        let choice = numbers[self.index][row] as u32;
        (
            choice,
            self.choices[choice as usize].input().map_or(0, |of| labels(inputs, of).codes[row]),
        )
    }

    pub(super) fn name<'a>(
        &'a self,
        inputs: &[Column<'a>],
        (choice, code): (u32, u32),
    ) -> Cow<'a, str> {
        let name = |input| labels(inputs, input).dictionary.levels().name(code);
        match self.choices[choice as usize] {
            Choice::Literal(ref text) => text.into(),
            Choice::Input(input) => name(input).into(),
            Choice::LowerCase(input) => lower_case(name(input)).collect::<String>().into(),
        }
    }
}

impl Text {
    pub fn literal(text: String) -> Self {
        Self { index: Expr::Constant(0.0), choices: vec![Choice::Literal(text)], order: Vec::new() }
    }

    /// The level at some position among these, which keep their order.
    pub fn one_of(index: Expr, order: Vec<String>) -> Self {
        Self { index, choices: order.iter().cloned().map(Choice::Literal).collect(), order }
    }

    /// This where a test holds, and another where it does not.
    pub fn unless(self, test: Expr, other: Self) -> Self {
        let later = Expr::total([other.index, Expr::Constant(self.choices.len() as f64)]);
        let choices = [self.choices, other.choices].concat();
        Self { index: Expr::choose(test, self.index, later), choices, order: other.order }
    }

    pub fn is(self, level: &str) -> Expr {
        spells(self.index, &self.choices, level)
    }

    pub fn index(self) -> Expr {
        self.index
    }
}

impl Binder<'_> {
    /// Whether it is a call that gives text.
    pub fn makes_text(&self, node: &Node) -> bool {
        let is_text = |Argument { value, .. }: &Argument| match unwrapped(value).syntax {
            Syntax::Text(_) => true,
            Syntax::Name(_) => self
                .column(unwrapped(value))
                .and_then(|of| self.field(of))
                .is_ok_and(|of| of.kind == Kind::Text),
            _ => self.makes_text(value),
        };
        match unwrapped(node).call() {
            Some(("tolower" | "cut", _)) => true,
            Some(("ifelse", arguments)) => arguments.iter().any(is_text),
            Some(("lag" | "lead", [of, ..])) => is_text(of),
            Some((name, _)) => DatePart::named(name).is_some_and(|part| part != DatePart::Year),
            None => false,
        }
    }

    pub fn label_of(&mut self, name: &str, Text { index, choices, order }: Text) -> Label {
        Label::Made(Made { index: self.design.frame.number(name, index), choices, order })
    }

    pub fn text(&mut self, node: &Node) -> Result<Text> {
        let node = unwrapped(node);
        match node.call() {
            Some(("tolower", arguments)) => {
                let [of] = self.arguments(node, arguments, ["x"])?;
                let Text { index, choices, .. } = self.text(of.unwrap_or(node))?;
                let lower = |choice| match choice {
                    Choice::Literal(text) => Choice::Literal(lower_case(&text).collect()),
                    Choice::Input(input) | Choice::LowerCase(input) => Choice::LowerCase(input),
                };
                Ok(Text {
                    index,
                    choices: choices.into_iter().map(lower).collect(),
                    order: Vec::new(),
                })
            }
            Some(("cut", arguments)) => self.cut(node, arguments),
            Some((name @ ("lag" | "lead"), arguments)) if self.makes_text(node) => {
                self.lagged_text(node, name, arguments)
            }
            Some((name, arguments))
                if let Some(part) = DatePart::named(name)
                    && self.makes_text(node) =>
            {
                self.season(node, part, arguments)
            }
            Some(("ifelse", arguments)) => {
                let [test, yes, no] = self.branches(node, arguments)?;
                let text = self.across_gaps(|binder| {
                    let test = binder.number(test)?;
                    Ok(binder.text(yes)?.unless(test, binder.text(no)?))
                })?;
                self.need(node, &text.index);
                Ok(text)
            }
            _ if let Ok(column) = self.column(node) => {
                let (input, order) = (self.input(column, Form::Labels)?, self.field(column)?.order);
                // No label is empty, so this is 0, or missing where the input is.
                Ok(Text {
                    index: Expr::Is(input, String::new()),
                    choices: vec![Choice::Input(input)],
                    order,
                })
            }
            _ => match &node.syntax {
                Syntax::Name(name) if name == "NA" => {
                    Ok(Text { index: Expr::missing(), choices: Vec::new(), order: Vec::new() })
                }
                Syntax::Name(name) if truth(name).is_none() => {
                    Err(self.column(node).expect_err("it is no column"))
                }
                _ => self.level(node).map(Text::literal),
            },
        }
    }

    /// Intervals that hold their upper ends, unless `right` is false. Values in none are missing.
    fn cut(&mut self, node: &Node, arguments: &[Argument]) -> Result<Text> {
        let [of, breaks, names, lowest, right] =
            self.arguments(node, arguments, ["x", "breaks", "labels", "include.lowest", "right"])?;
        let mut ends = breaks.map(|breaks| self.constants(breaks)).transpose()?.unwrap_or_default();
        ends.sort_by(f64::total_cmp);
        if ends.len() < 2 || !ends.is_sorted_by(|a, b| a < b) {
            let error = self
                .formula
                .error(&breaks.unwrap_or(node).span, "cut() needs two or more different breaks");
            return Err(error.help("list them, as in cut(age, c(0, 18, 65, Inf))"));
        }
        let (is_right, is_closed) = (self.flag(right, true)?, self.flag(lowest, false)?);
        let (of, last) = (self.number(of.unwrap_or(node))?, ends.len() - 1);
        // Whether a break belongs to the interval below it.
        let is_below =
            |at: usize| if is_closed && at.is_multiple_of(last) { at == last } else { is_right };
        let is_past = |at: usize| {
            let operator = if is_below(at) { Operator::Greater } else { Operator::AtLeast };
            Expr::binary(operator, of.clone(), Expr::Constant(ends[at]))
        };
        let index = Expr::choose(
            is_past(0).minus(is_past(last)),
            Expr::total((1..last).map(is_past)),
            Expr::missing(),
        );
        let interval = |at: usize| {
            let [low, high] = [at, at + 1].map(|at| ends[at].to_string().replace("inf", "Inf"));
            let (open, close) =
                (if is_below(at) { '(' } else { '[' }, if is_below(at + 1) { ']' } else { ')' });
            format!("{open}{low},{high}{close}")
        };
        let order: Vec<String> = match names {
            None => (0..last).map(interval).collect(),
            Some(names) => {
                self.members(names)?.iter().map(|name| self.level(name)).collect::<Result<_>>()?
            }
        };
        if order.len() != last {
            let problem = format!("expected a label for each of the {last} intervals");
            return Err(self.formula.error(&names.unwrap_or(node).span, problem));
        }
        self.need(node, &index);
        Ok(Text::one_of(index, order))
    }
}
