//! Binds one variable of a formula: its columns and its arithmetic.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::frame::Names;
use super::lags::LAGS;
use super::{Design, Expr, Frame, Input, Label, Roles};
use crate::base::{Error, Result};
use crate::formula::{Formula, Node, Operator, Syntax};
use crate::source::{Dictionary, Field, Form, Kind, Place, Source};

/// Powers and polynomials past this degree exhaust even 30 digits.
pub(super) const MAX_DEGREE: f64 = 25.0;

#[derive(Clone)]
pub(super) enum Value {
    Numbers(Vec<Expr>),
    Factor(usize),
}

pub(super) struct Binder<'a> {
    pub formula: &'a Formula,
    pub source: &'a dyn Source,
    pub names: Names<'a>,
    pub roles: Roles<'a>,
    pub design: Design,
    /// Whether what is being bound has a value where its columns have gaps.
    pub allows_gaps: bool,
    /// How many steps of time it looks back.
    pub lag: i32,
    /// Every column named so far, with its field once that has been needed.
    mentioned: RefCell<BTreeMap<usize, Option<Field>>>,
    /// For each column, whether one of the frame's first `inputs_seen` inputs reads it.
    is_read: Vec<bool>,
    inputs_seen: usize,
}

impl<'a> Binder<'a> {
    pub fn new(formula: &'a Formula, source: &'a dyn Source, roles: Roles<'a>) -> Self {
        let (design, names) = (Design::new(Frame::default()), Names::new(source));
        Self {
            formula,
            source,
            names,
            roles,
            design,
            allows_gaps: false,
            lag: 0,
            mentioned: RefCell::default(),
            is_read: vec![false; source.columns().len()],
            inputs_seen: 0,
        }
    }

    pub fn finish(self) -> Design {
        let named = |(column, field): (usize, Option<Field>)| {
            let field = Field { order: Vec::new(), ..field.unwrap_or_default() };
            (self.source.columns()[column].clone(), field)
        };
        Design {
            schema: self.mentioned.into_inner().into_iter().map(named).collect(),
            ..self.design
        }
    }

    /// The column that a name node refers to.
    pub fn column(&self, node: &Node) -> Result<usize> {
        let Syntax::Name(name) = &node.bare().syntax else {
            return Err(self.formula.error(&node.span, "expected a column here"));
        };
        let pointing = |error: Error| error.pointing(self.formula.text(), &node.span);
        let column = self.names.find(name).map_err(pointing)?;
        self.mentioned.borrow_mut().entry(column).or_default();
        Ok(column)
    }

    pub fn field(&self, column: usize) -> Result<Field> {
        Ok(match self.mentioned.borrow_mut().entry(column).or_default() {
            Some(field) => field.clone(),
            unknown => unknown.insert(self.source.field(column)?).clone(),
        })
    }

    pub fn input(&mut self, column: usize, form: Form) -> Result<usize> {
        let (name, field) = (&self.source.columns()[column], self.field(column)?);
        if (field.kind, form) == (Kind::Text, Form::Numbers) {
            let error = Error::data(format!("`{name}` holds text, but numbers are needed here"));
            let typed = Formula::quote(name);
            let help = match self.roles.time == Some(name) {
                true => "times must be dates or numbers: convert the column".to_owned(),
                false => {
                    format!("to use one of its values as 0 or 1, compare: I({typed} == \"value\")")
                }
            };
            return Err(error.help(help).at(Place::whole(self.source.name())).in_column(name));
        }
        let input =
            self.at_lag(Input { is_optional: self.allows_gaps, ..Input::new(name, field, form) })?;
        let frame = &mut self.design.frame;
        for earlier in frame.inputs.iter().skip(self.inputs_seen) {
            self.is_read[self.names.find(earlier.column())?] = true;
        }
        self.inputs_seen = frame.inputs.len();
        Ok(if self.is_read[column] { frame.add_input(input) } else { frame.add_new_input(input) })
    }

    /// The number that is the column that an option names.
    pub fn named_number(&mut self, name: &str) -> Result<usize> {
        let input = self.input(self.names.find(name)?, Form::Numbers)?;
        Ok(self.design.frame.number(name, Expr::Input(input)))
    }

    /// The factor that is the column that an option names, or else the combinations of `a:b`.
    pub fn named_factor(&mut self, name: &str) -> Result<usize> {
        let mut parts = Vec::new();
        for name in self.names.parts(name) {
            let input = self.input(self.names.find(name)?, Form::Labels)?;
            parts.push(self.design.frame.factor(name, Label::Input(input), None));
        }
        Ok(self.design.frame.cross(&parts).expect("a name has at least one part"))
    }

    pub fn name_of(&self, node: &Node) -> String {
        match &node.syntax {
            Syntax::Name(name) => name.clone(),
            _ => self.formula.typed(node).to_owned(),
        }
    }

    /// A variable as it takes part in a term.
    pub fn variable(&mut self, node: &Node) -> Result<Value> {
        match &node.syntax {
            Syntax::Call(name, arguments) if matches!(name.as_str(), "factor" | "C") => {
                let [of, reference] = self.arguments(node, arguments, ["x", "ref"])?;
                let reference = reference.map(|level| self.level(level)).transpose()?;
                self.factor(of.unwrap_or(node), reference).map(Value::Factor)
            }
            Syntax::Call(name, arguments) if name == "poly" => {
                self.polynomials(node, arguments).map(Value::Numbers)
            }
            Syntax::Call(name, arguments) if name == "fourier" => {
                self.fourier(node, arguments).map(Value::Numbers)
            }
            Syntax::Call(name, arguments)
                if LAGS.contains(&name.as_str()) && !self.makes_text(node) =>
            {
                self.lags(node, name, arguments).map(Value::Numbers)
            }
            Syntax::Call(name, arguments) if name == "ns" => {
                self.spline(node, arguments).map(Value::Numbers)
            }
            _ if self.makes_text(node) || self.is_categorical(node)? => {
                self.factor(node, None).map(Value::Factor)
            }
            _ => match self.number(node)? {
                expr if expr.inputs().is_empty() => {
                    Err(self.formula.error(&node.span, "this term uses no column"))
                }
                expr => Ok(Value::Numbers(vec![expr])),
            },
        }
    }

    pub fn is_categorical(&self, node: &Node) -> Result<bool> {
        let node = unwrapped(node);
        Ok(match &node.syntax {
            Syntax::Name(_) => {
                matches!(self.field(self.column(node)?)?.kind, Kind::Text | Kind::Boolean)
            }
            Syntax::Binary(operator, ..) => operator.is_logical(),
            Syntax::Call(name, _) => matches!(name.as_str(), "is.na" | "%in%"),
            other => matches!(other, Syntax::Not(_)),
        })
    }

    /// A column or an expression, taken as labels.
    pub fn factor(&mut self, node: &Node, reference: Option<String>) -> Result<usize> {
        let (name, node) = (self.name_of(node), unwrapped(node));
        let label = if let Syntax::Name(_) = node.syntax {
            Label::Input(self.input(self.column(node)?, Form::Labels)?)
        } else if let Some(("factor" | "C", [of])) = node.call() {
            return self.factor(&of.value, reference);
        } else if let Syntax::Binary(Operator::Colon, ..) = &node.syntax {
            return Err(self
                .formula
                .error(&node.span, "factor() takes one column or expression")
                .help("write factor(a):factor(b)"));
        } else if self.makes_text(node) {
            let text = self.text(node)?;
            self.label_of(&name, text)
        } else {
            let expr = self.number(node)?;
            let number = self.design.frame.number(&name, expr);
            if self.is_categorical(node)? { Label::Truth(number) } else { Label::Number(number) }
        };
        Ok(self.design.frame.factor(&name, label, reference))
    }

    /// An expression in which the operators are arithmetic.
    pub fn number(&mut self, node: &Node) -> Result<Expr> {
        let formula = self.formula;
        let refuse = |problem: &str| Err(formula.error(&node.span, problem));
        Ok(match &node.syntax {
            Syntax::Number(value) => Expr::Constant(*value),
            Syntax::Name(name) => match (self.column(node), named_constant(name)) {
                (Err(_), Some(constant)) => constant,
                (column, _) => {
                    let input = self.input(column?, Form::Numbers);
                    Expr::Input(input.map_err(|error| error.pointing(formula.text(), &node.span))?)
                }
            },
            Syntax::Group(inner) => self.number(inner)?,
            Syntax::Not(inner) => {
                Expr::binary(Operator::Equal, self.number(inner)?, Expr::Constant(0.0))
            }
            Syntax::Sum(items) => {
                let item = |(minus, item): &(bool, Node)| Ok((*minus, self.number(item)?));
                Expr::Sum(items.iter().map(item).collect::<Result<_>>()?)
            }
            Syntax::Binary(Operator::Tilde | Operator::Colon, ..) | Syntax::Dot => {
                return refuse("this is not arithmetic");
            }
            Syntax::Binary(operator, left, right) => self.binary(*operator, left, right)?,
            Syntax::Call(name, arguments) => self.call(node, name, arguments)?,
            Syntax::Text(_) => {
                let help = "compare it, as in I(group == \"a\"); a column's name goes in backticks";
                return refuse("quoted text is a level, not a column").map_err(|of| of.help(help));
            }
        })
    }

    pub fn binary(&mut self, operator: Operator, left: &Node, right: &Node) -> Result<Expr> {
        if let Some([column, literal]) = self.beside(operator, left, right)? {
            return Ok(Expr::binary(operator, column, literal));
        } else if let Some([column, literal]) = self.beside(operator, right, left)? {
            return Ok(Expr::binary(operator, literal, column));
        }
        let is_text = |node: &Node| matches!(node.bare().syntax, Syntax::Text(_));
        if matches!(operator, Operator::Equal | Operator::NotEqual)
            && (is_text(left) || is_text(right))
        {
            let (column, level) = if is_text(right) { (left, right) } else { (right, left) };
            let is_negated = operator == Operator::NotEqual;
            let signed = |is| if is_negated { Expr::Constant(1.0).minus(is) } else { is };
            if self.makes_text(column) {
                return Ok(signed(self.text(column)?.is(&self.level(level)?)));
            }
            let (column, mut level) = (self.column(column)?, self.level(level)?);
            if self.field(column)?.kind == Kind::Boolean {
                level.make_ascii_lowercase();
            }
            return Ok(signed(Expr::Is(self.input(column, Form::Labels)?, level)));
        }
        self.check_logic(operator, left, right)?;
        self.check_logic(operator, right, left)?;
        let (left, right) = (self.number(left)?, self.number(right)?);
        Ok(match (operator, &right) {
            (Operator::Power, &Expr::Constant(exponent @ 2.0..=MAX_DEGREE))
                if exponent.fract() == 0.0 =>
            {
                Expr::Power(left.into(), exponent as u32)
            }
            _ => Expr::binary(operator, left, right),
        })
    }

    /// Refuses slips that have a meaning, but never the one intended.
    fn check_logic(&self, operator: Operator, side: &Node, other: &Node) -> Result<()> {
        let compares = Operator::is_comparison;
        let is_date = |column| {
            self.field(column).is_ok_and(|of| matches!(of.kind, Kind::Date | Kind::DateTime))
        };
        let (problem, help) = match side.syntax {
            Syntax::Binary(inner, ..) if compares(operator) && compares(inner) => {
                ("comparisons cannot be chained", "join them: 20 < age & age < 30")
            }
            _ if side.uses_columns() => return Ok(()),
            _ if operator.is_logical() && !compares(operator) => {
                ("this is no comparison", "compare on each side: year == 2001 | year == 2002")
            }
            _ if compares(operator) && self.column(other).is_ok_and(is_date) => {
                ("a date is compared with a number here", "put a date in quotes: \"2024-03-15\"")
            }
            _ => return Ok(()),
        };
        Err(self.formula.error(&side.span, problem).help(help))
    }

    /// A level, written as text, a number, or TRUE or FALSE.
    pub fn level(&mut self, node: &Node) -> Result<String> {
        match &node.bare().syntax {
            Syntax::Text(text) => Some(Dictionary::canonical(text).into_owned()),
            Syntax::Name(name) => truth(name).map(|truth| truth.to_string()),
            // An id may have more digits than a double.
            Syntax::Number(_) if let Ok(id) = self.formula.typed(node.bare()).parse::<u128>() => {
                Some(id.to_string())
            }
            _ => self.number(node)?.constant().map(|value| value.to_string()),
        }
        .ok_or_else(|| self.formula.error(&node.span, "expected a level in quotes here"))
    }
}

/// What a name means if no column has it.
fn named_constant(name: &str) -> Option<Expr> {
    Some(Expr::Constant(match name {
        "NA" => return Some(Expr::missing()),
        "pi" => std::f64::consts::PI,
        "Inf" => f64::INFINITY,
        _ => truth(name)?.into(),
    }))
}

pub(super) fn truth(name: &str) -> Option<bool> {
    name.to_ascii_lowercase().parse().ok()
}

/// A node without brackets or `I()` round it.
pub(super) fn unwrapped(node: &Node) -> &Node {
    match &node.bare().syntax {
        Syntax::Call(name, arguments) if name == "I" && arguments.len() == 1 => {
            unwrapped(&arguments[0].value)
        }
        _ => node.bare(),
    }
}
