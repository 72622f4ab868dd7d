//! The variables that a pass sees, and the source columns that they are made from.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::alike::Conversion;
use super::groups::Within;
use super::{Expr, Lag, Transform};
use crate::base::{Error, Result, Shared, words};
use crate::formula::Operator;
use crate::source::{Dictionary, Field, Form, Kind, Levels, Place, Request, Source};

/// The position in every frame's numbers of the constant 1.
pub(crate) const ONE: usize = 0;

/// A recipe for blocks of rows. A row that lacks any input is dropped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub inputs: Shared<Vec<Input>>,
    pub numbers: Shared<Vec<Number>>,
    pub factors: Vec<Factor>,
    pub learned: Vec<Transform>,
    /// Values that may be missing although their inputs are not, or the reverse. A row that lacks
    /// one is dropped.
    #[serde(default)]
    pub needed: Vec<Number>,
    /// The number that weights the rows. Rows of weight zero are dropped.
    pub weights: Option<usize>,
    /// The number that says how many rows each one stands for.
    #[serde(default)]
    pub counts: Option<usize>,
    /// A division of the usable rows, and whether each of its cells is to be used.
    #[serde(default)]
    pub cells: Option<(super::Cells, Vec<bool>)>,
    /// Drop and count the rows with an undefined value or an unseen level, as suits new data.
    /// Otherwise they are errors.
    pub lenient: bool,
    pub subset: super::Subset,
    /// The only rows of the subset to use, if not all.
    pub sample: Option<super::Sample>,
    pub within: Within,
    /// Hand over every row as it was read, in [`Block::raw`](super::Block::raw), and nothing else.
    pub keeps_gaps: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    pub name: String,
    pub field: Field,
    pub form: Form,
    /// Whether only the subset's condition, or the likes of `is.na`, read it, so that a gap need not drop a row.
    pub is_optional: bool,
    /// For new rows, what makes its values like the fitted ones.
    #[serde(default)]
    pub conversion: Option<Conversion>,
    /// If it is a column at another time, which its name then says.
    #[serde(default)]
    pub lag: Option<Lag>,
}

impl Input {
    pub fn new(name: &str, field: Field, form: Form) -> Self {
        Self { name: name.to_owned(), field, form, is_optional: false, conversion: None, lag: None }
    }

    /// The source's column that it reads.
    pub fn column(&self) -> &str {
        self.lag.as_ref().map_or(&self.name, |lag| &lag.column)
    }

    /// Whether its times can be read on the clocks of their own zone.
    pub fn has_clock(&self) -> bool {
        self.field.notation.has_zone == Some(true) && !self.field.notation.is_zone_lost
    }

    /// How many steps of time it looks back.
    pub fn steps(&self) -> i32 {
        self.lag.as_ref().map_or(0, |lag| lag.steps)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Number {
    pub name: String,
    pub expr: Expr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Factor {
    pub name: String,
    pub label: Label,
    /// The level that the formula names as the reference.
    pub reference: Option<String>,
    /// Once these are known, codes refer to them. Until then each pass finds its own.
    pub levels: Option<Arc<Levels>>,
    /// Whether it serves absorbed or random effects, and nothing else. In a fit, a row whose
    /// group is not among the known levels is a singleton, and is dropped.
    pub is_group: bool,
}

/// A label for each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Label {
    Input(usize),
    /// The value of one of the frame's numbers.
    Number(usize),
    /// `true` or `false`, from one of the frame's numbers.
    Truth(usize),
    /// The combination of two earlier factors.
    Cross(usize, usize),
    /// Text that a formula makes.
    Made(super::text::Made),
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            inputs: Shared::default(),
            numbers: vec![Number { name: "1".into(), expr: Expr::Constant(1.0) }].into(),
            factors: Vec::new(),
            learned: Vec::new(),
            needed: Vec::new(),
            weights: None,
            counts: None,
            cells: None,
            lenient: false,
            subset: Default::default(),
            sample: None,
            within: Within::default(),
            keeps_gaps: false,
        }
    }
}

fn find_or_push<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, make: impl Fn() -> T) -> usize {
    items.iter().position(is_it).unwrap_or_else(|| {
        items.push(make());
        items.len() - 1
    })
}

impl Frame {
    /// The position of an input, which is added if it is new. So for the methods below.
    pub fn input(&mut self, name: &str, field: &Field, form: Form) -> usize {
        self.add_input(Input::new(name, field.clone(), form))
    }

    /// An input stays optional only while it has no other use.
    pub fn add_input(&mut self, new: Input) -> usize {
        let is_it =
            |of: &Input| (of.form, &of.name, of.steps()) == (new.form, &new.name, new.steps());
        let input =
            find_or_push(&mut self.inputs, is_it, || Input { conversion: None, ..new.clone() });
        self.inputs[input].is_optional &= new.is_optional;
        if new.form == Form::Numbers && !new.is_optional {
            self.number(&new.name, Expr::Input(input));
        }
        input
    }

    /// The same without a search, for an input whose column no other reads.
    pub(super) fn add_new_input(&mut self, new: Input) -> usize {
        let input = self.inputs.len();
        if new.form == Form::Numbers && !new.is_optional {
            self.numbers.push(Number { name: new.name.clone(), expr: Expr::Input(input) });
        }
        self.inputs.push(Input { conversion: None, ..new });
        input
    }

    pub fn need(&mut self, name: &str, expr: Expr) {
        let make = || Number { name: name.to_owned(), expr: expr.clone() };
        find_or_push(&mut self.needed, |number| number.expr == expr, make);
    }

    /// Makes it drop the rows that another frame drops for their gaps.
    pub fn need_all_of(&mut self, other: &Self) {
        for input in other.inputs.iter().filter(|input| !input.is_optional) {
            self.add_input(input.clone());
        }
        for Number { name, expr } in other.needed.iter().filter(|of| of.expr.learned_depth() == 0) {
            let expr = self.adopt(expr.clone(), other);
            self.need(name, expr);
        }
    }

    pub fn number(&mut self, name: &str, expr: Expr) -> usize {
        // Most often it is the input that was just added, and there may be thousands before it.
        if matches!(expr, Expr::Input(_)) && self.numbers.last().is_some_and(|of| of.expr == expr) {
            return self.numbers.len() - 1;
        }
        let make = || Number { name: name.to_owned(), expr: expr.clone() };
        find_or_push(&mut self.numbers, |number| number.expr == expr, make)
    }

    /// An expression of another frame's inputs, as one of this frame's.
    pub fn adopt(&mut self, mut expr: Expr, from: &Self) -> Expr {
        expr.move_inputs(&mut |input| self.add_input(from.inputs[input].clone()));
        expr
    }

    pub fn factor(&mut self, name: &str, label: Label, reference: Option<String>) -> usize {
        let new = Factor { name: name.to_owned(), label, reference, levels: None, is_group: false };
        let is_it =
            |of: &Factor| of.label == new.label && of.reference == new.reference && !of.is_group;
        find_or_push(&mut self.factors, is_it, || new.clone())
    }

    /// The factor whose levels are the combinations of these that occur.
    pub fn cross(&mut self, factors: &[usize]) -> Option<usize> {
        factors.iter().copied().reduce(|left, right| {
            let name = format!("{}:{}", self.factors[left].name, self.factors[right].name);
            self.factor(&name, Label::Cross(left, right), None)
        })
    }

    /// The factor that is the column that an option names, or else the combinations of `a:b`.
    pub fn named_factor(&mut self, name: &str, source: &dyn Source) -> Result<usize> {
        let mut parts = Vec::new();
        for column in Names::new(source).find_parts(name)? {
            let name = &source.columns()[column];
            let label = Label::Input(self.input(name, &source.field(column)?, Form::Labels));
            parts.push(self.factor(name, label, None));
        }
        Ok(self.cross(&parts).expect("a name has at least one part"))
    }

    /// Every input that a factor's level depends on.
    pub fn inputs_of(&self, factor: usize) -> Vec<usize> {
        match &self.factors[factor].label {
            Label::Input(input) => vec![*input],
            Label::Number(number) | Label::Truth(number) => self.numbers[*number].expr.inputs(),
            Label::Made(made) => self.numbers[made.index].expr.inputs(),
            Label::Cross(left, right) => [self.inputs_of(*left), self.inputs_of(*right)].concat(),
        }
    }

    /// Every input that a term is made of.
    pub fn inputs_of_term(&self, term: &super::Term) -> Vec<usize> {
        let of_numbers = term.numbers.iter().flat_map(|&number| self.numbers[number].expr.inputs());
        of_numbers
            .chain(term.factor.into_iter().flat_map(|factor| self.inputs_of(factor)))
            .collect()
    }

    /// The same rows, each of weight 1, with no other number and no factor.
    pub fn bare(&self) -> Self {
        let Self { inputs, learned, needed, subset, .. } = self.clone();
        let mut rows = Self { inputs, learned, needed, subset, ..Self::default() };
        [rows.weights, rows.counts] = [self.weights, self.counts].map(|at| {
            at.map(|at| rows.number(&self.numbers[at].name, self.numbers[at].expr.clone()))
        });
        rows.weights = rows.unit_weights();
        rows
    }

    /// What kind of column a number is.
    pub fn kind_of(&self, number: usize) -> Kind {
        match self.numbers[number].expr {
            Expr::Input(input) => self.inputs[input].field.kind,
            _ => Kind::Number,
        }
    }

    /// Whether a pass may meet weights.
    pub fn is_weighted(&self) -> bool {
        self.weights.is_some() || self.counts.is_some()
    }

    /// Multiplies the rows' weights by one of its numbers.
    pub fn weigh_by(&mut self, number: usize) {
        self.weights = Some(
            match self.weights.map(|before| [before, number].map(|of| self.numbers[of].clone())) {
                None => number,
                Some([a, b]) => self.number(
                    &format!("({}) * {}", a.name, b.name),
                    Expr::binary(Operator::Times, a.expr, b.expr),
                ),
            },
        );
    }

    /// Adds a number that is 1 for each row that has any weight.
    pub fn unit_weights(&mut self) -> Option<usize> {
        let Number { name, expr } = self.numbers[self.weights?].clone();
        Some(self.number(&name, Expr::binary(Operator::NotEqual, expr, Expr::Constant(0.0))))
    }

    /// The known levels of a factor.
    pub fn levels(&self, factor: usize) -> &Levels {
        self.factors[factor].levels.as_deref().expect("the first pass found this factor's levels")
    }

    /// Finds the inputs in a source, by name.
    pub fn requests(&self, source: &dyn Source) -> Result<Vec<Request>> {
        let names = Names::new(source);
        let request = |input: &Input| {
            let own = Request { column: names.find(input.column())?, form: input.form };
            Ok(own.lagged(input.steps(), source.columns().len()))
        };
        self.inputs.iter().map(request).collect()
    }
}

/// Looks up a source's columns.
pub(crate) struct Names<'a> {
    source: &'a dyn Source,
    exact: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, exact: source.columns().iter().map(String::as_str).zip(0..).collect() }
    }

    /// An option's column, or if there is none of that name, the two or more of `a:b`.
    pub fn parts<'n>(&self, name: &'n str) -> Vec<&'n str> {
        if self.find(name).is_ok() { vec![name] } else { name.split([':', '^']).collect() }
    }

    /// The columns of those parts.
    pub fn find_parts(&self, name: &str) -> Result<Vec<usize>> {
        self.parts(name).into_iter().map(|part| self.find(part)).collect()
    }

    /// The column of exactly this name, or else the only one that differs just in letter case,
    /// outer spaces or Unicode normalisation.
    pub fn find(&self, name: &str) -> Result<usize> {
        if let Some(&column) = self.exact.get(name) {
            return Ok(column);
        }
        let columns = self.source.columns();
        let loose = |name: &str| Dictionary::canonical(name).to_lowercase();
        let wanted = loose(name);
        let alike: Vec<usize> =
            (0..columns.len()).filter(|&column| loose(&columns[column]) == wanted).collect();
        let error = match alike[..] {
            [column] => return Ok(column),
            [] => {
                let nearest = words::nearest(name, columns.iter().map(String::as_str));
                let all = || format!("the columns are {}", words::names(columns));
                let help = nearest.map_or_else(all, |nearest| format!("did you mean `{nearest}`?"));
                Error::data(format!("there is no column `{name}`")).help(help)
            }
            _ => {
                let names = words::names(alike.iter().map(|&column| &columns[column]));
                Error::data(format!("`{name}` could be any of {names}")).help("spell it exactly")
            }
        };
        Err(error.at(Place::whole(self.source.name())).in_column(name))
    }
}
