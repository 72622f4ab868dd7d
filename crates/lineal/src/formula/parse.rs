//! Tokens to a tree, with R's precedence.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lex::{Token, tokens};
use crate::base::{Error, ErrorKind, Result, words};

const MAX_BYTES: usize = 1 << 20;
/// Bounds every recursion over a tree. A sum is one level, however long.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub syntax: Syntax,
    pub span: Range<usize>,
    depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Syntax {
    Number(f64),
    Name(String),
    Text(String),
    Dot,
    Group(Box<Node>),
    Not(Box<Node>),
    /// Each item with whether it is subtracted.
    Sum(Vec<(bool, Node)>),
    Binary(Operator, Box<Node>, Box<Node>),
    /// As in R, `a %in% b` and `a[b]` are calls too.
    Call(String, Vec<Argument>),
}

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub name: Option<String>,
    pub value: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Tilde,
    Bar,
    DoubleBar,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Times,
    Divide,
    Colon,
    Power,
}

const NOT: u8 = 4;
const COMPARISON: u8 = 5;
const SUM: u8 = 6;
const SIGN: u8 = 9;

impl Operator {
    fn precedence(self) -> u8 {
        match self {
            Self::Tilde => 1,
            Self::Bar | Self::DoubleBar => 2,
            Self::And => 3,
            Self::Times | Self::Divide => 7,
            Self::Colon => 8,
            Self::Power => 10,
            _ => COMPARISON,
        }
    }

    /// Whether its result is true or false.
    pub fn is_logical(self) -> bool {
        (2..=COMPARISON).contains(&self.precedence())
    }

    pub fn is_comparison(self) -> bool {
        self.precedence() == COMPARISON
    }
}

impl Node {
    pub fn leaf(syntax: Syntax, span: Range<usize>) -> Self {
        Self { syntax, span, depth: 0 }
    }

    pub fn children(&self) -> Vec<&Node> {
        match &self.syntax {
            Syntax::Group(inner) | Syntax::Not(inner) => vec![inner],
            Syntax::Sum(items) => items.iter().map(|(_, item)| item).collect(),
            Syntax::Binary(_, left, right) => vec![left, right],
            Syntax::Call(_, arguments) => {
                arguments.iter().map(|argument| &argument.value).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Every name within it.
    pub fn names(&self) -> Vec<&str> {
        match &self.syntax {
            Syntax::Name(name) => vec![name],
            _ => self.children().into_iter().flat_map(Node::names).collect(),
        }
    }

    /// The function that it calls, with the arguments.
    pub fn call(&self) -> Option<(&str, &[Argument])> {
        match &self.bare().syntax {
            Syntax::Call(name, arguments) => Some((name, arguments)),
            _ => None,
        }
    }

    pub fn uses_columns(&self) -> bool {
        !self.names().is_empty()
    }

    /// Itself without any brackets round it.
    pub fn bare(&self) -> &Node {
        match &self.syntax {
            Syntax::Group(inner) => inner.bare(),
            _ => self,
        }
    }

    /// The operands of `a op b op c`.
    pub fn split(self, operator: Operator) -> Vec<Node> {
        match self.syntax {
            Syntax::Binary(found, left, right) if found == operator => {
                let mut operands = left.split(operator);
                operands.push(*right);
                operands
            }
            _ => vec![self],
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Node> {
    if text.len() > MAX_BYTES {
        let limit = words::count(MAX_BYTES as u64);
        let problem = format!("the formula is longer than the limit of {limit} bytes");
        return Err(
            Error::new(ErrorKind::Formula, problem).help("`.` stands for all the other columns")
        );
    }
    let mut parser = Parser { text, tokens: tokens(text)?, next: 0, nesting: 0 };
    let node = parser.expression(0)?;
    match parser.peek() {
        Token::End => Ok(node),
        Token::Close => Err(parser.error("this `)` closes nothing")),
        _ => Err(parser.expected_operator()),
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    nesting: usize,
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn eat(&mut self, token: &Token) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn error(&self, problem: &str) -> Error {
        Error::formula(self.text, self.tokens[self.next].1.clone(), problem)
    }

    fn expected_operator(&self) -> Error {
        self.error("expected an operator here").help(match self.peek() {
            Token::Assign => "`~` separates the response from the predictors, and `==` compares",
            Token::Name(word) if ["and", "or"].contains(&&*word.to_lowercase()) => {
                "write `&` for and, and `|` for or"
            }
            _ => "join terms with `+`, and put backticks round a name with spaces: `sale price`",
        })
    }

    fn too_deep(&self) -> Error {
        self.error(&format!("the formula nests deeper than the limit of {MAX_DEPTH}"))
    }

    /// A node that spans from `start` to the last token read.
    fn node(&self, start: usize, syntax: Syntax) -> Result<Node> {
        let mut node = Node::leaf(syntax, start..self.tokens[self.next - 1].1.end);
        node.depth = 1 + node.children().iter().map(|child| child.depth).max().unwrap_or(0);
        if node.depth > MAX_DEPTH { Err(self.too_deep()) } else { Ok(node) }
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Node> {
        self.nesting += 1;
        if self.nesting > MAX_DEPTH {
            return Err(self.too_deep());
        }
        let mut left = self.operand(floor)?;
        loop {
            let start = left.span.start;
            let syntax = match *self.peek() {
                Token::Plus | Token::Minus if SUM > floor => self.sum(vec![(false, left)])?,
                Token::Operator(operator) if operator.precedence() > floor => {
                    self.next += 1;
                    let from_right = u8::from(operator == Operator::Power);
                    let right = self.expression(operator.precedence() - from_right)?;
                    Syntax::Binary(operator, left.into(), right.into())
                }
                Token::In if Operator::Colon.precedence() > floor => {
                    self.next += 1;
                    let right = self.expression(Operator::Times.precedence())?;
                    let sides = [left, right].map(|value| Argument { name: None, value });
                    Syntax::Call("%in%".into(), sides.into())
                }
                _ => break,
            };
            left = self.node(start, syntax)?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn sum(&mut self, mut items: Vec<(bool, Node)>) -> Result<Syntax> {
        while let sign @ (Token::Plus | Token::Minus) = self.peek() {
            let minus = *sign == Token::Minus;
            self.next += 1;
            items.push((minus, self.expression(SUM)?));
        }
        Ok(Syntax::Sum(items))
    }

    fn operand(&mut self, floor: u8) -> Result<Node> {
        let (token, span) = self.tokens[self.next].clone();
        if matches!(token, Token::Plus | Token::Minus) && SUM > floor {
            let sum = self.sum(Vec::new())?;
            return self.node(span.start, sum);
        }
        self.next += 1;
        let syntax = match token {
            Token::Number(number) => Syntax::Number(number),
            Token::Text(text) => Syntax::Text(text),
            Token::Dot => Syntax::Dot,
            Token::Name(name) if self.eat(&Token::Open) => {
                Syntax::Call(name, self.arguments(Token::Close)?)
            }
            Token::Name(name) => Syntax::Name(name),
            Token::Not => Syntax::Not(self.expression(NOT)?.into()),
            Token::Plus | Token::Minus => {
                Syntax::Sum(vec![(token == Token::Minus, self.expression(SIGN)?)])
            }
            Token::Open => {
                let inner = self.expression(0)?;
                self.close(span.clone(), Token::Close)?;
                Syntax::Group(inner.into())
            }
            _ => return Err(Error::formula(self.text, span, "expected a column or a number here")),
        };
        let node = self.node(span.start, syntax)?;
        if !self.eat(&Token::OpenSquare) {
            return Ok(node);
        }
        if *self.peek() == Token::OpenSquare {
            return Err(self
                .error("an absorbed slope always comes with an effect for each level")
                .help("write state[year]; for slopes alone, make them predictors: C(state):year"));
        }
        let mut arguments = vec![Argument { name: None, value: node }];
        arguments.extend(self.arguments(Token::CloseSquare)?);
        self.node(span.start, Syntax::Call("[".into(), arguments))
    }

    fn arguments(&mut self, closer: Token) -> Result<Vec<Argument>> {
        let open = self.tokens[self.next - 1].1.clone();
        let mut arguments = Vec::new();
        while arguments.is_empty() || self.eat(&Token::Comma) {
            let name = match &self.tokens[self.next..] {
                [(Token::Name(name), _), (Token::Assign, _), ..] => Some(name.clone()),
                _ => None,
            };
            self.next += 2 * usize::from(name.is_some());
            arguments.push(Argument { name, value: self.expression(0)? });
        }
        self.close(open, closer)?;
        Ok(arguments)
    }

    fn close(&mut self, open: Range<usize>, closer: Token) -> Result<()> {
        match self.eat(&closer) {
            true => Ok(()),
            false if *self.peek() == Token::End => {
                let problem = format!("this `{}` is never closed", &self.text[open.clone()]);
                Err(Error::formula(self.text, open, problem))
            }
            false => Err(self.expected_operator()),
        }
    }
}
