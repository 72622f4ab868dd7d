//! Binds one variable of a formula: its columns, functions and arguments.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::frame::Names;
use super::{
    Design, Expr, Frame, Function, Label, PendingTransform, Polynomials, Roles, Transform,
    TransformKind,
};
use crate::base::{Error, Result, words};
use crate::formula::{Argument, Formula, Node, Operator, Syntax};
use crate::source::{Dictionary, Field, Form, Kind, Place, Source};

/// Powers and polynomials past this degree exhaust even 30 digits.
const MAX_DEGREE: f64 = 25.0;
const OTHER_FUNCTIONS: [&str; 7] = ["I", "factor", "C", "center", "scale", "poly", "offset"];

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
    /// Every column named so far, with its field once that has been needed.
    mentioned: RefCell<BTreeMap<usize, Option<Field>>>,
}

impl<'a> Binder<'a> {
    pub fn new(formula: &'a Formula, source: &'a dyn Source, roles: Roles<'a>) -> Self {
        let (design, names) = (Design::new(Frame::default()), Names::new(source));
        Self { formula, source, names, roles, design, mentioned: RefCell::default() }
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
            let help =
                format!("to use one of its values as 0 or 1, compare: I({typed} == \"value\")");
            return Err(error.help(help).at(Place::whole(self.source.name())).in_column(name));
        }
        Ok(self.design.frame.input(name, &field, form))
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
            _ if self.is_categorical(node)? => self.factor(node, None).map(Value::Factor),
            _ if !node.uses_columns() => {
                Err(self.formula.error(&node.span, "this term uses no column"))
            }
            _ => Ok(Value::Numbers(vec![self.number(node)?])),
        }
    }

    pub fn is_categorical(&self, node: &Node) -> Result<bool> {
        let node = unwrapped(node);
        Ok(match &node.syntax {
            Syntax::Name(_) => {
                matches!(self.field(self.column(node)?)?.kind, Kind::Text | Kind::Boolean)
            }
            Syntax::Binary(operator, ..) => operator.is_logical(),
            other => matches!(other, Syntax::Not(_)),
        })
    }

    /// A column or an expression, taken as labels.
    pub fn factor(&mut self, node: &Node, reference: Option<String>) -> Result<usize> {
        let (name, node) = (self.name_of(node), unwrapped(node));
        let label = if let Syntax::Name(_) = node.syntax {
            Label::Input(self.input(self.column(node)?, Form::Labels)?)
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
            Syntax::Name(name) => match (self.column(node), truth(name)) {
                (Err(_), Some(truth)) => Expr::Constant(f64::from(u8::from(truth))),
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

    fn binary(&mut self, operator: Operator, left: &Node, right: &Node) -> Result<Expr> {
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
            let (column, mut level) = (self.column(column)?, self.level(level)?);
            if self.field(column)?.kind == Kind::Boolean {
                level.make_ascii_lowercase();
            }
            let is = Expr::Is(self.input(column, Form::Labels)?, level);
            let is_negated = operator == Operator::NotEqual;
            return Ok(if is_negated { Expr::Constant(1.0).minus(is) } else { is });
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

    fn call(&mut self, node: &Node, name: &str, arguments: &[Argument]) -> Result<Expr> {
        if name == "log"
            && let [Some(of), Some(base)] = self.arguments(node, arguments, ["x", "base"])?
        {
            let mut log = |of| Ok(Expr::Apply(Function::Log, self.number(of)?.into()));
            return Ok(Expr::binary(Operator::Divide, log(of)?, log(base)?));
        }
        if let Some(&(_, function)) = Function::NAMED.iter().find(|(known, _)| *known == name) {
            return Ok(Expr::Apply(function, self.only_argument(node, arguments)?.into()));
        }
        match name {
            "I" => self.only_argument(node, arguments),
            "center" | "scale" => {
                let of = self.only_argument(node, arguments)?;
                let kind =
                    if name == "scale" { TransformKind::Scale } else { TransformKind::Center };
                let family = self.family(node, &of, kind)?;
                Ok(Expr::Learned { family, of: of.into(), degree: 1 })
            }
            _ if OTHER_FUNCTIONS.contains(&name) => Err(self
                .formula
                .error(&node.span, format!("{name}() cannot be used here"))
                .help("make it a term of its own")),
            _ => {
                let known =
                    Function::NAMED.map(|(name, _)| name).into_iter().chain(OTHER_FUNCTIONS);
                let nearest =
                    words::nearest(name.rsplit('.').next().unwrap_or(name), known.clone());
                let all = || format!("the functions are {}", known.collect::<Vec<_>>().join(", "));
                let help = nearest.map_or_else(all, |nearest| format!("did you mean {nearest}()?"));
                let problem = format!("there is no function `{name}`");
                Err(self.formula.error(&node.span, problem).help(help))
            }
        }
    }

    pub fn offset_value(&mut self, call: &Node) -> Result<Expr> {
        let Syntax::Call(_, arguments) = &call.syntax else { unreachable!("an offset is a call") };
        self.only_argument(call, arguments)
    }

    fn polynomials(&mut self, node: &Node, arguments: &[Argument]) -> Result<Vec<Expr>> {
        let [of, degree, raw] = self.arguments(node, arguments, ["x", "degree", "raw"])?;
        let degree = match degree.map(|degree| &degree.syntax) {
            Some(&Syntax::Number(degree @ 1.0..=MAX_DEGREE)) if degree.fract() == 0.0 => {
                degree as usize
            }
            _ => {
                let problem =
                    format!("poly() needs a whole degree from 1 to {MAX_DEGREE}, as in poly(x, 2)");
                return Err(self.formula.error(&degree.unwrap_or(node).span, problem));
            }
        };
        let is_raw = match raw.map(|raw| (raw, truth(self.formula.typed(raw)))) {
            Some((raw, None)) => {
                return Err(self.formula.error(&raw.span, "expected TRUE or FALSE here"));
            }
            given => given.is_some_and(|(_, truth)| truth == Some(true)),
        };
        let of = self.number(of.unwrap_or(node))?;
        if is_raw {
            let powers =
                (2..=degree as u32).map(|exponent| Expr::Power(of.clone().into(), exponent));
            return Ok(std::iter::once(of.clone()).chain(powers).collect());
        }
        let family = self.family(node, &of, TransformKind::Orthogonal(degree))?;
        Ok((1..=degree)
            .map(|degree| Expr::Learned { of: of.clone().into(), family, degree })
            .collect())
    }

    /// The position of a transform that learns from the rows. It is added if it is new.
    fn family(&mut self, node: &Node, of: &Expr, kind: TransformKind) -> Result<usize> {
        if of.inputs().is_empty() {
            return Err(self.formula.error(&node.span, "this uses no column"));
        }
        let Design { pending, frame, .. } = &mut self.design;
        let known = pending.iter().position(|other| other.of == *of && other.kind == kind);
        Ok(known.unwrap_or_else(|| {
            let name = self.formula.typed(node).to_owned();
            pending.push(PendingTransform { name, of: of.clone(), kind });
            frame.learned.push(Transform::Polynomials(Polynomials::IDENTITY));
            pending.len() - 1
        }))
    }

    /// A level, written as text, a number, or TRUE or FALSE.
    fn level(&mut self, node: &Node) -> Result<String> {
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

    fn only_argument(&mut self, call: &Node, arguments: &[Argument]) -> Result<Expr> {
        let [of] = self.arguments(call, arguments, ["x"])?;
        self.number(of.unwrap_or(call))
    }

    /// Matches arguments to parameters, by name or by position. The first is always there.
    fn arguments<'n, const N: usize>(
        &self,
        call: &Node,
        arguments: &'n [Argument],
        parameters: [&str; N],
    ) -> Result<[Option<&'n Node>; N]> {
        let mut matched = [None; N];
        let help = || format!("its arguments are {}", words::names(parameters));
        for (position, Argument { name, value }) in arguments.iter().enumerate() {
            let index = name
                .as_ref()
                .map_or(Some(position), |name| parameters.iter().position(|known| known == name));
            match index.and_then(|index| matched.get_mut(index)) {
                Some(free @ None) => *free = Some(value),
                _ => {
                    let problem = "the function takes no such argument";
                    return Err(self.formula.error(&value.span, problem).help(help()));
                }
            }
        }
        match matched[0] {
            Some(_) => Ok(matched),
            None => Err(self
                .formula
                .error(&call.span, "the function lacks its first argument")
                .help(help())),
        }
    }
}

fn truth(name: &str) -> Option<bool> {
    name.to_ascii_lowercase().parse().ok()
}

/// A node without brackets or `I()` round it.
fn unwrapped(node: &Node) -> &Node {
    match &node.bare().syntax {
        Syntax::Call(name, arguments) if name == "I" && arguments.len() == 1 => {
            unwrapped(&arguments[0].value)
        }
        _ => node.bare(),
    }
}
