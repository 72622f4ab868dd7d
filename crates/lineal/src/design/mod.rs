//! A formula bound to a source's columns, with what it has learned from their rows.
//!
//! The [`Frame`] turns batches into blocks of numbers and codes. The [`Design`] arranges those
//! into terms and columns. Every column is one number, times the indicator of at most one level.

mod absorbed;
mod alike;
mod bind;
mod block;
mod cells;
mod coder;
mod combination;
mod counts;
mod expr;
mod frame;
mod functions;
mod groups;
mod indexed;
mod inverse;
mod lags;
mod layout;
mod literal;
mod named;
mod outcome;
mod sample;
mod saved;
mod seasons;
mod slope;
mod spline;
mod subset;
mod tally;
mod text;
mod transform;
mod values;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use absorbed::Absorbed;
pub(crate) use bind::Roles;
pub(crate) use block::{Block, Evaluator};
pub(crate) use cells::Cells;
pub(crate) use combination::LinearCombination;
pub(crate) use counts::Counting;
pub(crate) use expr::{Expr, Function};
pub(crate) use frame::{Frame, Input, Label, Names, ONE};
pub(crate) use groups::{EffectTable, RandomTerm};
pub(crate) use inverse::{Inverse, Smearing, Step};
pub(crate) use lags::{Lag, Supply};
pub(crate) use layout::{LARGE_FACTOR, MAX_COLUMNS, too_many_levels};
pub(crate) use sample::{Sample, starts};
pub(crate) use saved::SavedDesign;
pub(crate) use seasons::DatePart;
pub(crate) use slope::Along;
pub(crate) use spline::{Knots, Spline};
pub(crate) use subset::{Split, Subset};
pub(crate) use tally::{Tally, Unseen};
pub(crate) use text::Choice;
pub(crate) use transform::{PendingTransform, Polynomials, Transform, TransformKind};

use crate::base::{Shared, Shift};
use crate::formula::Formula;
use crate::source::{Field, Form, Kind, Notation};

/// The position in every design's terms and columns of the constant, in the model or not.
pub(crate) const CONSTANT: usize = 0;

/// The most responses whose products with each other are summed. Those grow with the square.
pub(crate) const MOST_JOINT: usize = 200;

/// A pickled running fit holds one, so the serialised names of its fields must stay.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Design {
    pub frame: Frame,
    /// The constant, then the predictors, then everything else.
    pub terms: Vec<Term>,
    /// Empty until the first pass has found the levels.
    pub columns: Vec<Column>,
    /// The columns that have a level, gathered so that a row's code finds its column.
    #[serde(rename = "strands")]
    pub factor_columns: Vec<FactorColumns>,
    pub intercept: bool,
    /// Their terms come last.
    pub responses: Vec<Response>,
    /// Whether nothing will ask how the responses vary together.
    #[serde(default)]
    pub needs_no_joint: bool,
    /// The number that is the sum of the offsets.
    pub offset: Option<usize>,
    /// The factors named by the `cluster` option.
    pub clusters: Vec<usize>,
    /// The number named by the `time` option.
    pub time: Option<usize>,
    /// The factor named by the `folds` option.
    pub folds: Option<usize>,
    pub absorbed: Absorbed,
    pub random: Vec<RandomTerm>,
    /// For each number, how it is moved before it is summed. Numbers past the end are not.
    pub shifts: Shared<Vec<Shift>>,
    /// What each of the frame's transforms has yet to learn.
    #[serde(rename = "lessons")]
    pub pending: Vec<PendingTransform>,
    /// The source's columns that were looked at, in its order.
    schema: Shared<Vec<(String, Field)>>,
    /// How many of the frame's inputs, numbers and factors prediction needs. They come first.
    predictor_extent: [usize; 3],
    /// The same of the values that it needs.
    #[serde(default)]
    predictors_need: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Term {
    pub name: String,
    pub role: Role,
    /// The variables that it multiplies, as typed.
    pub parts: Vec<Part>,
    /// The products of its numeric parts: just [`ONE`] if it has none, and several for `poly`.
    pub numbers: Vec<usize>,
    /// The factor whose levels are its cells.
    pub factor: Option<usize>,
    pub columns: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Constant,
    Predictor,
    /// A predictor that is instrumented.
    Endogenous,
    Instrument,
    /// Summed with the others but not in the model: a response, or a probe.
    Extra,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub name: String,
    pub coding: Coding,
    /// How a formula spells it, if not by its name: nothing, for the second part of one call.
    #[serde(default)]
    pub typed: Option<String>,
    /// The label of each of its columns of numbers, if they are not counted from 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<i32>,
}

impl Part {
    pub fn new(name: String, coding: Coding) -> Self {
        Self { name, coding, typed: None, labels: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Coding {
    /// This many columns of numbers.
    Numbers(usize),
    /// A column for each level of this factor but the first.
    Contrasts(usize),
    /// A column for each level.
    Indicators(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// Where in its name the colons of an interaction stand. A level may hold colons too.
    #[serde(default)]
    pub joints: Vec<usize>,
    pub term: usize,
    pub number: usize,
    /// Whether it is just its number, with no level.
    pub is_dense: bool,
    /// Whether it has a level that the formula names as the reference.
    #[serde(default)]
    pub is_reference: bool,
    /// Its level of the design's one large factor. Columns of different blocks share no row.
    pub block: Option<u32>,
}

/// The columns that are one number times each level of one factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FactorColumns {
    pub factor: usize,
    pub number: usize,
    /// For each level, its column or [`crate::source::MISSING`].
    pub columns: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Response {
    pub name: String,
    /// The response itself, among the frame's numbers.
    pub number: usize,
    /// The term that holds the response less the offset.
    pub term: usize,
    /// Whether it is two labels, of which one counts as 1.
    pub is_labels: bool,
}

impl Role {
    pub fn is_predictor(self) -> bool {
        matches!(self, Self::Predictor | Self::Endogenous)
    }
}

impl Term {
    pub fn has_part(&self, part: &Part) -> bool {
        self.parts.iter().any(|own| own.name == part.name)
    }

    /// Whether it is an interaction of all the other's variables with more.
    pub fn contains(&self, other: &Self) -> bool {
        self.parts.len() > other.parts.len() && other.parts.iter().all(|part| self.has_part(part))
    }
}

impl Coding {
    pub fn factor(&self) -> Option<usize> {
        match *self {
            Self::Numbers(_) => None,
            Self::Contrasts(factor) | Self::Indicators(factor) => Some(factor),
        }
    }
}

impl Design {
    /// A design that holds only the constant.
    pub fn new(frame: Frame) -> Self {
        let mut design = Self { frame, intercept: true, ..Self::default() };
        design.add_extra("(Intercept)", Expr::Constant(1.0));
        design.terms[CONSTANT].role = Role::Constant;
        design
    }

    /// Adds a term of one column that is summed but not fitted, and returns its position.
    pub fn add_extra(&mut self, name: &str, expr: Expr) -> usize {
        let number = self.number_with_error(name, expr);
        self.add_term(name, number)
    }

    /// The same for a column that a pass computes, and appends to each block's numbers.
    pub fn add_supplied(&mut self, name: &str) -> usize {
        self.frame.numbers.push(frame::Number { name: name.to_owned(), expr: Expr::Constant(0.0) });
        self.add_term(name, self.frame.numbers.len() - 1)
    }

    fn add_term(&mut self, name: &str, number: usize) -> usize {
        let parts = vec![Part::new(name.to_owned(), Coding::Numbers(1))];
        let (name, numbers) = (name.to_owned(), vec![number]);
        let term = Term { name, role: Role::Extra, parts, numbers, factor: None, columns: 0..0 };
        self.terms.push(term);
        self.terms.len() - 1
    }

    /// Adds a number. A power brings its rounding error along, which the moments add back.
    fn number_with_error(&mut self, name: &str, expr: Expr) -> usize {
        let number = self.frame.number(name, expr.clone());
        if let Expr::Power(of, exponent) = expr {
            self.frame.number(name, Expr::PowerError(of, exponent));
        }
        number
    }

    /// The number that holds the rounding error of another.
    pub fn rounding_error(&self, number: usize) -> Option<usize> {
        let Expr::Power(of, exponent) = &self.frame.numbers[number].expr else { return None };
        let error = Expr::PowerError(of.clone(), *exponent);
        self.frame.numbers.iter().position(|number| number.expr == error)
    }

    /// What a column that it looked at held.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.schema.iter().find(|(own, _)| own == name).map(|(_, field)| field)
    }

    /// The column that an option names, or the several of `a:b`, each as the source spelled it and
    /// with what it held, if it was looked at.
    pub fn fields_named<'a>(&'a self, name: &'a str) -> Vec<(&'a str, Option<&'a Field>)> {
        let saved = SavedDesign::new(self);
        let names = Names::new(&saved);
        let column = |part| match names.find(part) {
            Ok(at) => (self.schema[at].0.as_str(), Some(&self.schema[at].1)),
            Err(_) => (part, None),
        };
        names.parts(name).into_iter().map(column).collect()
    }

    /// The columns that have a named zone or single precision.
    pub fn notations(&self) -> Vec<(String, Notation)> {
        let all = self.schema.iter().map(|(name, field)| (name, &field.notation));
        let marked = all.filter(|(_, notation)| notation.zone.is_some() || notation.is_single);
        marked.map(|(name, notation)| (name.clone(), notation.clone())).collect()
    }

    pub fn shift(&self, number: usize) -> Shift {
        self.shifts.get(number).copied().unwrap_or(Shift::NONE)
    }

    pub fn predictor_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.role.is_predictor())
    }

    /// The columns that get a coefficient.
    pub fn predictors(&self) -> Range<usize> {
        usize::from(!self.intercept)
            ..self.predictor_terms().last().map_or(1, |term| term.columns.end)
    }

    /// The numeric columns that the predictors are made from, each as a number with its name.
    pub fn predictor_inputs(&self) -> impl Iterator<Item = (usize, &str)> {
        let numbers = self.frame.numbers[..self.predictor_extent[1]].iter().enumerate();
        numbers.filter_map(|(index, number)| match number.expr {
            Expr::Input(input) => Some((index, self.frame.inputs[input].name.as_str())),
            _ => None,
        })
    }

    pub fn columns_with(&self, role: Role) -> Vec<usize> {
        let terms = self.terms.iter().filter(|term| term.role == role);
        terms.flat_map(|term| term.columns.clone()).collect()
    }

    /// The columns of the terms that contain this one.
    pub fn columns_above(&self, term: &Term) -> Vec<usize> {
        let higher = self.predictor_terms().filter(|other| other.contains(term));
        higher.flat_map(|other| other.columns.clone()).collect()
    }

    pub fn is_instrumented(&self) -> bool {
        self.terms.iter().any(|term| term.role == Role::Endogenous)
    }

    /// The columns that are taken to be unrelated to the errors.
    pub fn exogenous(&self) -> Vec<usize> {
        let constant = self.columns_with(Role::Constant).into_iter().filter(|_| self.intercept);
        let others = [Role::Predictor, Role::Instrument].map(|role| self.columns_with(role));
        constant.chain(others.concat()).collect()
    }

    /// A term as a formula must spell it.
    pub fn typed(&self, term: &Term) -> String {
        let is_column =
            |part: &Part| self.schema.iter().any(|(name, _)| name.eq_ignore_ascii_case(&part.name));
        let typed = |part: &Part| match is_column(part) {
            _ if let Some(typed) = &part.typed => typed.clone(),
            true => Formula::quote(&part.name),
            false if part.name.ends_with(')') => part.name.clone(),
            false => format!("({})", part.name),
        };
        term.parts.iter().map(typed).filter(|of| !of.is_empty()).collect::<Vec<_>>().join(":")
    }

    /// For each part of a column's term, which of the part's own columns it multiplies. The first
    /// part varies fastest.
    pub fn parts_of(&self, column: usize) -> impl Iterator<Item = (&Part, usize)> {
        let term = &self.terms[self.columns[column].term];
        term.parts.iter().scan(column - term.columns.start, |rest, part| {
            let width = layout::width(&self.frame, &part.coding);
            Some((part, std::mem::replace(rest, *rest / width) % width))
        })
    }

    /// The first column of a term.
    pub fn column_of(&self, term: usize) -> usize {
        self.terms[term].columns.start
    }

    /// The column of the first response, less the offset.
    pub fn response_column(&self) -> usize {
        self.column_of(self.responses[0].term)
    }

    /// Each row's first response, with any offset still in it.
    pub fn responses_in<'a>(&self, block: &Block<'a>) -> &'a [f64] {
        block.numbers[self.responses[0].number]
    }

    /// Whether any number is a power, which is summed with its rounding error.
    pub fn has_powers(&self) -> bool {
        self.frame.numbers.iter().any(|number| matches!(number.expr, Expr::Power(..)))
    }

    /// How many responses are *apart*, or not multiplied with each other: all of them or none.
    pub fn responses_apart(&self) -> usize {
        let count = self.responses.len();
        let is_spared = count > MOST_JOINT || count > 1 && self.needs_no_joint;
        if is_spared && !self.has_powers() { count } else { 0 }
    }

    /// The same rows, as a model of just one of the responses. The others lose their columns.
    pub fn of_response(&self, response: usize) -> Self {
        let (first, own) = (self.responses[0].term, &self.responses[response]);
        debug_assert_eq!(first + self.responses.len(), self.terms.len());
        let places = self.terms[first].columns.clone();
        let term = Term { columns: places.clone(), ..self.terms[own.term].clone() };
        let column = self.columns[self.terms[own.term].columns.clone()].iter();
        let column = column.map(|column| Column { term: first, ..column.clone() });
        Self {
            terms: self.terms[..first].iter().cloned().chain([term]).collect(),
            columns: self.columns[..places.start].iter().cloned().chain(column).collect(),
            responses: vec![Response { term: first, ..own.clone() }],
            frame: self.frame.clone(),
            factor_columns: self.factor_columns.clone(),
            clusters: self.clusters.clone(),
            absorbed: self.absorbed.clone(),
            random: self.random.clone(),
            shifts: self.shifts.clone(),
            pending: self.pending.clone(),
            schema: self.schema.clone(),
            ..*self
        }
    }

    /// The same rows, with only the constant and the predictors as columns.
    pub fn only_predictors(&self) -> Self {
        self.before(self.predictors().end)
    }

    /// The same rows, with only the terms whose columns lie before `end`.
    pub fn before(&self, end: usize) -> Self {
        let mut design = self.clone();
        design.terms.retain(|term| term.columns.end <= end);
        design.columns.truncate(end);
        design
            .factor_columns
            .retain(|set| set.columns.iter().any(|&column| (column as usize) < end));
        design
    }

    /// The design for new rows in which each factor that the predictors compute, such as `month(date)`,
    /// is read from an input of its own, after the others. Also gives those factors.
    pub fn with_factors_as_inputs(&self) -> (Self, Vec<usize>) {
        let mut design = self.for_prediction();
        let used = self
            .predictor_terms()
            .flat_map(|term| term.factor)
            .flat_map(|of| self.frame.ancestry(of));
        let is_computed = |&factor: &usize| {
            !matches!(self.frame.factors[factor].label, Label::Input(_) | Label::Cross(..))
        };
        let computed =
            Vec::from_iter(std::collections::BTreeSet::from_iter(used.filter(is_computed)));
        let Frame { inputs, factors, .. } = &mut design.frame;
        for &factor in &computed {
            let own = &mut factors[factor];
            let order =
                if let Label::Made(made) = &own.label { made.order.clone() } else { Vec::new() };
            own.label = Label::Input(inputs.len());
            inputs.push(Input::new(&own.name, Field { order, ..Kind::Text.into() }, Form::Labels));
        }
        design.predictor_extent[0] = inputs.len();
        (design, computed)
    }

    /// The design as new rows need it: without the response, the weights or the clusters.
    pub fn for_prediction(&self) -> Self {
        let mut design = self.only_predictors();
        let ([inputs, numbers, factors], frame) = (self.predictor_extent, &mut design.frame);
        frame.inputs.truncate(inputs);
        frame.numbers.truncate(numbers);
        frame.factors.truncate(factors);
        frame.needed.truncate(self.predictors_need);
        (frame.weights, frame.counts) = (None, None);
        frame.subset = Subset::default();
        frame.lenient = true;
        design
    }
}
