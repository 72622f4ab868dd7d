//! Arithmetic on columns.

use serde::{Deserialize, Serialize};

use super::Transform;
use super::seasons::DatePart;
use crate::base::{BLOCK_ROWS, Double, irregular, scramble_text, vectorized};
use crate::formula::Operator;
use crate::source::{Column, Labels, MISSING};

/// A number for each row. Positions refer to a frame's inputs and learned constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Expr {
    Input(usize),
    Constant(f64),
    /// 1 where an input's label is this level, else 0.
    Is(usize, String),
    /// The same for the label in lower case.
    IsLower(usize, String),
    /// -1, 0 or 1, as the number or time that an input's label spells is below, at or above this.
    Versus(usize, String),
    /// A number that some inputs' labels and a seed draw at random.
    Lot(Vec<usize>, u64),
    Apply(Function, Box<Expr>),
    /// Each item with whether it is subtracted.
    Sum(Vec<(bool, Expr)>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// The second where the first is true, and the third where it is false.
    If(Box<[Expr; 3]>),
    /// The greatest of some numbers.
    Greatest(Vec<Expr>),
    /// A whole power, correctly rounded.
    Power(Box<Expr>, u32),
    /// What that rounding lost.
    PowerError(Box<Expr>, u32),
    /// One of the columns of a learned transform, counted from 1.
    Learned {
        of: Box<Expr>,
        family: usize,
        degree: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Function {
    Log,
    Log2,
    Log10,
    Log1p,
    Exp,
    Sqrt,
    Abs,
    Sin,
    Cos,
    /// Rounds to single precision.
    Single,
    /// Makes zero of whatever is not a positive number.
    Positive,
    /// 1 for a missing or undefined value, else 0.
    IsMissing,
    Floor,
    Ceiling,
    /// Of seconds since 1970.
    OfDate(DatePart),
}

pub(super) fn map(values: &mut [f64], function: impl Fn(f64) -> f64) {
    vectorized!(for value in values {
        *value = function(*value);
    });
}

pub(super) fn lower_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

fn combine(left: &mut [f64], right: &[f64], function: impl Fn(f64, f64) -> f64) {
    vectorized!(for (left, &right) in left.iter_mut().zip(right) {
        *left = function(*left, right);
    });
}

/// An undefined operand makes the answer undefined too, not false.
fn compare(left: &mut [f64], right: &[f64], test: impl Fn(f64, f64) -> bool) {
    combine(left, right, |a, b| {
        if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(u8::from(test(a, b))) }
    });
}

impl Expr {
    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self::Binary(operator, left.into(), right.into())
    }

    pub fn choose(test: Self, yes: Self, no: Self) -> Self {
        Self::If([test, yes, no].into())
    }

    /// A constant NaN would not equal itself.
    pub fn missing() -> Self {
        Self::binary(Operator::Divide, Self::Constant(0.0), Self::Constant(0.0))
    }

    pub fn total(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Sum(items.into_iter().map(|item| (false, item)).collect())
    }

    pub fn negated(self) -> Self {
        Self::Sum(vec![(true, self)])
    }

    pub fn minus(self, other: Self) -> Self {
        Self::Sum(vec![(false, self), (true, other)])
    }

    /// Fills `out`, which is as long as the inputs and no longer than a block.
    pub fn evaluate(&self, inputs: &[Column<'_>], learned: &[Transform], out: &mut [f64]) {
        match self {
            Self::Constant(value) => out.fill(*value),
            Self::Input(input) | Self::Is(input, _) => match (self, inputs[*input]) {
                (Self::Is(_, level), Column::Labels(labels)) => {
                    let wanted = labels.dictionary.levels().find(level);
                    for (out, &code) in out.iter_mut().zip(labels.codes) {
                        let is = f64::from(u8::from(Some(code) == wanted));
                        *out = if code == MISSING { f64::NAN } else { is };
                    }
                }
                (_, Column::Numbers(values)) => out.copy_from_slice(values),
                (_, Column::Labels(_)) => unreachable!("this input is requested as numbers"),
            },
            Self::IsLower(input, level) => {
                let Column::Labels(labels) = inputs[*input] else {
                    unreachable!("this input is requested as labels")
                };
                let is = |code| {
                    f64::from(lower_case(labels.dictionary.levels().name(code)).eq(level.chars()))
                };
                for (out, &code) in out.iter_mut().zip(labels.codes) {
                    *out = if code == MISSING { f64::NAN } else { is(code) };
                }
            }
            Self::If(parts) => {
                let (mut buffers, rows) = ([[0.0; BLOCK_ROWS]; 3], out.len());
                parts
                    .iter()
                    .zip(&mut buffers)
                    .for_each(|(part, to)| part.evaluate(inputs, learned, &mut to[..rows]));
                let [tests, yes, no] = &buffers;
                for (row, out) in out.iter_mut().enumerate() {
                    let chosen = if tests[row] == 0.0 { no[row] } else { yes[row] };
                    *out = if tests[row].is_nan() { f64::NAN } else { chosen };
                }
            }
            Self::Greatest(items) => {
                let item_values = &mut [0.0; BLOCK_ROWS][..out.len()];
                out.fill(f64::NEG_INFINITY);
                for item in items {
                    item.evaluate(inputs, learned, item_values);
                    combine(out, item_values, |a, b| if a >= b || a.is_nan() { a } else { b });
                }
            }
            Self::Versus(input, other) => {
                let Column::Labels(labels) = inputs[*input] else {
                    unreachable!("this input is requested as labels")
                };
                let (levels, versus) = (labels.dictionary.levels(), super::literal::versus(other));
                for (out, &code) in out.iter_mut().zip(labels.codes) {
                    let order = (code != MISSING).then(|| versus(levels.name(code))).flatten();
                    *out = order.map_or(f64::NAN, |order| f64::from(order as i8));
                }
            }
            Self::Lot(labelled, seed) => {
                for (row, out) in out.iter_mut().enumerate() {
                    let drawn =
                        labelled.iter().try_fold(*seed, |bits, &input| match inputs[input] {
                            Column::Labels(Labels { codes, dictionary })
                                if codes[row] != MISSING =>
                            {
                                Some(scramble_text(bits, dictionary.levels().name(codes[row])))
                            }
                            _ => None,
                        });
                    *out = drawn.map_or(f64::NAN, irregular);
                }
            }
            Self::Apply(function, of) => {
                of.evaluate(inputs, learned, out);
                function.apply(out);
            }
            Self::Power(of, exponent) => {
                of.evaluate(inputs, learned, out);
                match exponent {
                    2 => map(out, |x| x * x),
                    _ => vectorized!(for x in out {
                        *x = Double::from(*x).powi(*exponent).0
                    }),
                }
            }
            Self::PowerError(of, exponent) => {
                of.evaluate(inputs, learned, out);
                match exponent {
                    2 => vectorized!(for x in out {
                        *x = Double::product(*x, *x).1
                    }),
                    _ => vectorized!(for x in out {
                        *x = Double::from(*x).powi(*exponent).1
                    }),
                }
            }
            Self::Learned { of, family, degree } => {
                of.evaluate(inputs, learned, out);
                learned[*family].apply(*degree, out);
            }
            Self::Sum(items) if let [(false, of), (true, Self::Constant(less))] = &items[..] => {
                of.evaluate(inputs, learned, out);
                map(out, |x| x - less);
            }
            Self::Sum(items) => {
                let item_values = &mut [0.0; BLOCK_ROWS][..out.len()];
                out.fill(0.0);
                for (minus, item) in items {
                    item.evaluate(inputs, learned, item_values);
                    let sign = if *minus { -1.0 } else { 1.0 };
                    combine(out, item_values, |sum, value| sum + sign * value);
                }
            }
            Self::Binary(Operator::Times, of, by) if let Self::Constant(by) = **by => {
                of.evaluate(inputs, learned, out);
                map(out, |x| x * by);
            }
            Self::Binary(operator, left, right) => {
                let other = &mut [0.0; BLOCK_ROWS][..out.len()];
                left.evaluate(inputs, learned, out);
                right.evaluate(inputs, learned, other);
                operate(*operator, out, other);
            }
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Input(_)
            | Self::Constant(_)
            | Self::Is(..)
            | Self::IsLower(..)
            | Self::Versus(..)
            | Self::Lot(..) => Vec::new(),
            Self::Apply(_, of)
            | Self::Power(of, _)
            | Self::PowerError(of, _)
            | Self::Learned { of, .. } => vec![of],
            Self::Sum(items) => items.iter().map(|(_, item)| item).collect(),
            Self::Binary(_, left, right) => vec![left, right],
            Self::If(parts) => parts.iter().collect(),
            Self::Greatest(items) => items.iter().collect(),
        }
    }

    /// How deeply transforms that learn from the rows are nested in it.
    pub fn learned_depth(&self) -> usize {
        let inner = self.children().into_iter().map(Self::learned_depth).max();
        usize::from(matches!(self, Self::Learned { .. })) + inner.unwrap_or(0)
    }

    /// The inputs that it reads.
    pub fn inputs(&self) -> Vec<usize> {
        match self {
            Self::Input(input)
            | Self::Is(input, _)
            | Self::IsLower(input, _)
            | Self::Versus(input, _) => vec![*input],
            Self::Lot(inputs, _) => inputs.clone(),
            _ => self.children().into_iter().flat_map(Self::inputs).collect(),
        }
    }

    /// The levels that it compares inputs with.
    pub fn levels(&self) -> Vec<(usize, &str)> {
        match self {
            Self::Is(input, level) if !level.is_empty() => vec![(*input, level)],
            _ => self.children().into_iter().flat_map(Self::levels).collect(),
        }
    }

    /// Renumbers its inputs, for use in another frame.
    pub fn move_inputs(&mut self, moved: &mut dyn FnMut(usize) -> usize) {
        match self {
            Self::Constant(_) => {}
            Self::Lot(inputs, _) => inputs.iter_mut().for_each(|input| *input = moved(*input)),
            Self::Input(input)
            | Self::Is(input, _)
            | Self::IsLower(input, _)
            | Self::Versus(input, _) => *input = moved(*input),
            Self::Apply(_, of)
            | Self::Power(of, _)
            | Self::PowerError(of, _)
            | Self::Learned { of, .. } => of.move_inputs(moved),
            Self::If(parts) => parts.iter_mut().for_each(|part| part.move_inputs(moved)),
            Self::Greatest(items) => items.iter_mut().for_each(|item| item.move_inputs(moved)),
            Self::Sum(items) => items.iter_mut().for_each(|(_, item)| item.move_inputs(moved)),
            Self::Binary(_, left, right) => {
                [left, right].into_iter().for_each(|side| side.move_inputs(moved))
            }
        }
    }

    /// Its value, if it reads no input.
    pub fn constant(&self) -> Option<f64> {
        let mut value = [0.0];
        self.inputs().is_empty().then(|| self.evaluate(&[], &[], &mut value)).map(|()| value[0])
    }
}

fn operate(operator: Operator, left: &mut [f64], right: &[f64]) {
    match operator {
        Operator::Times => combine(left, right, |a, b| a * b),
        Operator::Divide => combine(left, right, |a, b| a / b),
        Operator::Power => combine(left, right, f64::powf),
        Operator::Equal => compare(left, right, |a, b| a == b),
        Operator::NotEqual => compare(left, right, |a, b| a != b),
        Operator::Less => compare(left, right, |a, b| a < b),
        Operator::AtMost => compare(left, right, |a, b| a <= b),
        Operator::Greater => compare(left, right, |a, b| a > b),
        Operator::AtLeast => compare(left, right, |a, b| a >= b),
        // As in R, one side can settle these even if the other is undefined.
        Operator::And => {
            let both =
                |a: f64, b: f64| if a == 0.0 || b == 0.0 { 0.0 } else { (a * b).abs().signum() };
            combine(left, right, both)
        }
        Operator::Bar | Operator::DoubleBar => {
            let is_true = |value: f64| value.abs() > 0.0;
            combine(left, right, |a, b| if is_true(a) || is_true(b) { 1.0 } else { (a + b).abs() })
        }
        Operator::Tilde | Operator::Colon => unreachable!("the binder refuses these in arithmetic"),
    }
}

impl Function {
    pub const NAMED: [(&str, Self); 11] = [
        ("log", Self::Log),
        ("log2", Self::Log2),
        ("log10", Self::Log10),
        ("log1p", Self::Log1p),
        ("exp", Self::Exp),
        ("sqrt", Self::Sqrt),
        ("abs", Self::Abs),
        ("sin", Self::Sin),
        ("cos", Self::Cos),
        ("floor", Self::Floor),
        ("ceiling", Self::Ceiling),
    ];

    /// For a logarithm, the natural logarithm of its base.
    pub fn ln_base(self) -> Option<f64> {
        match self {
            Self::Log => Some(1.0),
            Self::Log2 => Some(std::f64::consts::LN_2),
            Self::Log10 => Some(std::f64::consts::LN_10),
            _ => None,
        }
    }

    fn apply(self, values: &mut [f64]) {
        match self {
            Self::Log => map(values, f64::ln),
            Self::Log2 => map(values, f64::log2),
            Self::Log10 => map(values, f64::log10),
            Self::Log1p => map(values, f64::ln_1p),
            Self::Exp => map(values, f64::exp),
            Self::Sqrt => map(values, f64::sqrt),
            Self::Abs => map(values, f64::abs),
            Self::Sin => map(values, f64::sin),
            Self::Cos => map(values, f64::cos),
            Self::OfDate(part) => map(values, |x| part.of(x)),
            Self::Floor => map(values, f64::floor),
            Self::Ceiling => map(values, f64::ceil),
            Self::IsMissing => map(values, |x| f64::from(x.is_nan())),
            Self::Single => map(values, |x| x as f32 as f64),
            Self::Positive => map(values, |x| if x > 0.0 && x < f64::INFINITY { x } else { 0.0 }),
        }
    }
}
