//! The columns that a model's predictors are made of, and the values that they take.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::EffectOptions;
use crate::base::{AT, Error, Result, Span, WITHIN, all_finite, words};
use crate::design::{Block, Coding, Design, Frame, Input, Label, Names, Term};
use crate::fit::Fit;
use crate::pass::{Executor, Pass, Recode};
use crate::source::dates::{iso_day, iso_seconds};
use crate::source::{Column, Form, Kind, Levels, MISSING};

/// The most levels that are looked for in a column that is not one of the model's factors.
const MOST_LEVELS: usize = 100;

/// One value of a variable, for inputs of either form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Value {
    pub label: String,
    pub number: f64,
}

pub(crate) struct Variable {
    pub name: String,
    /// The inputs that read it, in one form or several.
    pub inputs: Vec<usize>,
    pub kind: Kind,
    /// With the reference first. A number of more than two values has none.
    pub levels: Vec<Value>,
    /// The input along which it has a slope, and whether it also acts by jumps.
    pub slope: Option<usize>,
    pub has_jumps: bool,
    pub is_absorbed: bool,
    /// Whether it has only interactions beside absorbed effects, which may have taken its own effect.
    pub lacks_own_term: bool,
    pub is_only_offset: bool,
    pub span: Span,
    pub step: f64,
}

pub(crate) struct Variables {
    pub all: Vec<Variable>,
    pub within: Option<Variable>,
    /// The variables whose values must be looked at, each with the input to read.
    looks: Vec<(usize, usize)>,
}

impl Variable {
    fn new(frame: &Frame, inputs: Vec<usize>) -> Self {
        let (name, kind) =
            (frame.inputs[inputs[0]].name.clone(), frame.inputs[inputs[0]].field.kind);
        Self {
            name,
            inputs,
            kind,
            levels: Vec::new(),
            slope: None,
            has_jumps: false,
            is_absorbed: false,
            lacks_own_term: false,
            is_only_offset: false,
            span: Span::default(),
            step: 1.0,
        }
    }

    /// Whether a term is made of it.
    pub fn is_in(&self, frame: &Frame, term: &Term) -> bool {
        frame.inputs_of_term(term).iter().any(|input| self.inputs.contains(input))
    }

    pub fn value(&self, label: &str) -> Value {
        let number = match self.kind {
            Kind::Date => iso_day(label).map(f64::from),
            Kind::DateTime => iso_seconds(label.as_bytes()),
            Kind::Boolean => label.parse().ok().map(|truth: bool| f64::from(truth)),
            Kind::Number | Kind::Text => label.parse().ok(),
        };
        Value { label: label.to_owned(), number: number.unwrap_or(f64::NAN) }
    }

    /// A place along it, to the digits that a reader would give.
    pub fn place(&self, value: f64) -> String {
        let digits = (value.abs() / self.step).log10().clamp(1.0, 10.0) as usize + 1;
        if self.kind == Kind::Number {
            words::number(value, digits)
        } else {
            self.kind.label(value)
        }
    }

    /// A value as the user typed it.
    pub fn read(&self, typed: &str) -> Result<Value> {
        let own = self.value(typed.trim().trim_matches(['"', '\'']));
        let level =
            self.levels.iter().find(|level| level.label == own.label || level.number == own.number);
        match level {
            Some(level) => Ok(level.clone()),
            None if own.number.is_finite() && (self.slope.is_some() || self.has_jumps) => Ok(own),
            None => {
                let levels = words::names(self.levels.iter().map(|level| &level.label));
                let help = if self.levels.is_empty() {
                    format!("it holds {}", self.kind.plural())
                } else {
                    format!("its levels are {levels}")
                };
                Err(Error::usage(format!("{AT} cannot set `{}` to `{}`", self.name, own.label))
                    .help(help))
            }
        }
    }

    fn take(&mut self, frame: &Frame, input: usize, found: Found) {
        if frame.inputs[input].form == Form::Labels && found.labels.len() <= MOST_LEVELS {
            let order = Levels::from_iter(&found.labels);
            let order = order.in_order(&frame.inputs[input].field.order);
            self.levels = order.into_iter().map(|label| self.value(label.as_ref())).collect();
        } else if let [_, _] = found.numbers[..] {
            let value = |number| Value { label: self.kind.label(number), number };
            self.levels = [found.span.min, found.span.max].map(value).into();
        }
        let step = 10_f64.powf(((found.span.max - found.span.min) / 10.0).log10().floor());
        let is_whole = found.numbers.iter().all(|number| number.fract() == 0.0);
        self.span = found.span;
        let is_unit_plain = is_whole || found.span.max - found.span.min >= 3.0;
        self.step = if !step.is_normal() || is_unit_plain && step < 1.0 { 1.0 } else { step };
    }
}

/// Whether a term is of some inputs alone, or of them at every level of other factors.
fn is_own_term(frame: &Frame, term: &Term, inputs: &[usize]) -> bool {
    let of_numbers = term.numbers.iter().flat_map(|&number| frame.numbers[number].expr.inputs());
    let of_contrasts = term.parts.iter().flat_map(|part| match part.coding {
        Coding::Contrasts(factor) => frame.inputs_of(factor),
        Coding::Indicators(_) | Coding::Numbers(_) => Vec::new(),
    });
    let (others, is_own) =
        (Vec::from_iter(of_numbers.chain(of_contrasts)), |input: &usize| inputs.contains(input));
    let of_levels = term.factor.map(|factor| frame.inputs_of(factor)).unwrap_or_default();
    others.iter().all(is_own) && others.iter().chain(&of_levels).any(is_own)
}

impl Variables {
    /// All but their values, which [`Self::values_pass`] finds.
    pub fn new(design: &Design) -> Self {
        let own = &design.frame;
        let numbers = design.predictor_terms().flat_map(|term| term.numbers.iter().copied());
        let exprs =
            Vec::from_iter(numbers.chain(design.offset).map(|number| &own.numbers[number].expr));
        let by_levels = Vec::from_iter(
            design.predictor_terms().flat_map(|term| term.factor).flat_map(|of| own.inputs_of(of)),
        );
        let in_numbers = design
            .predictor_terms()
            .flat_map(|term| &term.numbers)
            .flat_map(|&of| own.numbers[of].expr.inputs());
        let in_terms = BTreeSet::from_iter(in_numbers.chain(by_levels.iter().copied()));
        let used = &in_terms | &BTreeSet::from_iter(exprs.iter().flat_map(|expr| expr.inputs()));
        let absorbed = design.absorbed.factors.iter().flat_map(|&factor| own.inputs_of(factor));
        let absorbed = absorbed.chain(
            design.absorbed.slopes.iter().flat_map(|&(_, of)| own.numbers[of].expr.inputs()),
        );
        let absorbed = Vec::from_iter(absorbed.map(|input| &own.inputs[input].name));
        let read = design.for_prediction().frame.inputs.len();

        let (mut all, mut looks) = (Vec::<Variable>::new(), Vec::new());
        for &input in &used {
            let name = &own.inputs[input].name;
            if all.iter().any(|other| other.name == *name) {
                continue;
            }
            let mut variable =
                Variable::new(own, (0..read).filter(|&at| own.inputs[at].name == *name).collect());
            let inputs = || variable.inputs.clone().into_iter().filter(|at| used.contains(at));
            let factor =
                own.factors.iter().find(|of| inputs().any(|at| of.label == Label::Input(at)));
            let slope =
                inputs().find(|&at| exprs.iter().any(|expr| expr.has_slope(at, &own.learned)));
            let jumps = |at: usize| {
                by_levels.contains(&at) || exprs.iter().any(|expr| expr.has_jumps(at, &own.learned))
            };
            let number = inputs().find(|&at| own.inputs[at].form != Form::Labels);
            let has_jumps = number.is_some()
                && inputs().any(|at| jumps(at) || own.inputs[at].form == Form::Labels);
            variable.is_absorbed = absorbed.contains(&name);
            variable.is_only_offset = !inputs().any(|at| in_terms.contains(&at));
            variable.lacks_own_term = design.absorbs()
                && !design.predictor_terms().any(|term| is_own_term(own, term, &variable.inputs));
            match factor.and_then(|factor| factor.levels.as_ref()) {
                Some(levels) => {
                    variable.levels = levels.names().map(|label| variable.value(label)).collect()
                }
                None => {
                    (variable.slope, variable.has_jumps) = (slope, has_jumps);
                    looks.push((all.len(), number.unwrap_or(input)));
                }
            }
            all.push(variable);
        }
        Self { all, within: None, looks }
    }

    pub fn values_pass(&self) -> ValuesPass {
        ValuesPass(self.looks.iter().map(|&(_, input)| input).collect())
    }

    pub fn take(&mut self, frame: &Frame, found: Vec<Found>) {
        for (&(at, input), found) in self.looks.iter().zip(found) {
            self.all[at].take(frame, input, found);
        }
    }

    /// Adds the column of `within` to the frame, and reads the rows once.
    pub fn survey(
        fit: &Fit,
        executor: &Executor<'_>,
        frame: &mut Frame,
        options: &EffectOptions,
    ) -> Result<Self> {
        let (mut variables, source) = (Self::new(&fit.design), executor.source());
        if let Some(name) = &options.within {
            let column = Names::new(source).find(name)?;
            let input = Input::new(&source.columns()[column], source.field(column)?, Form::Labels);
            let input = frame.add_input(Input { is_optional: true, ..input });
            variables.looks.push((variables.all.len(), input));
            variables.all.push(Variable::new(frame, vec![input]));
        }
        if !variables.looks.is_empty() {
            variables.take(frame, executor.run(frame, &variables.values_pass())?.state);
        }
        match variables.all.pop_if(|_| options.within.is_some()) {
            Some(within) if within.levels.is_empty() => Err(Error::usage(format!(
                "{WITHIN} needs from 1 to {MOST_LEVELS} levels, which `{}` does not have",
                within.name
            ))
            .help(format!(
                "divide it into a few, or for a variable of the model choose values with {}",
                AT.quoted(format!("{} = 1, 2", within.name))
            ))),
            within => Ok(Self { within, ..variables }),
        }
    }

    /// The position of the one with this name.
    pub fn find(&self, name: &str) -> Result<usize> {
        let (name, names) =
            (name.trim().trim_matches('`'), || self.all.iter().map(|of| of.name.as_str()));
        names()
            .position(|own| own == name)
            .or_else(|| names().position(|own| own.eq_ignore_ascii_case(name)))
            .ok_or_else(|| {
                Error::usage(format!("the model has no variable `{name}`"))
                    .help(format!("its variables are {}", words::names(names())))
            })
    }
}

/// Finds whether some inputs have few values, and which.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ValuesPass(Vec<usize>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Found {
    /// The first three.
    numbers: Vec<f64>,
    span: Span,
    labels: BTreeSet<String>,
}

impl Found {
    pub fn merge_all(state: &mut [Self], later: Vec<Self>) {
        for (found, more) in state.iter_mut().zip(later) {
            more.numbers.into_iter().for_each(|number| found.add(number));
            found.span.merge(more.span);
            if found.labels.len() <= MOST_LEVELS {
                found.labels.extend(more.labels);
            }
        }
    }

    fn add(&mut self, number: f64) {
        if self.numbers.len() < 3 && !self.numbers.contains(&number) {
            self.numbers.push(number);
        }
    }
}

impl ValuesPass {
    pub fn add(&self, state: &mut [Found], block: &Block<'_>) {
        let rows = || block.places().iter().map(|&row| row as usize);
        for (found, &input) in state.iter_mut().zip(&self.0) {
            match block.raw[input] {
                Column::Numbers(values) => {
                    let picked: Vec<f64>;
                    let values = if values.len() == block.len() && all_finite(values) {
                        values
                    } else {
                        picked = rows()
                            .map(|row| values[row])
                            .filter(|value| value.is_finite())
                            .collect();
                        &picked
                    };
                    found.span.include(values);
                    for &value in values {
                        if found.numbers.len() == 3 {
                            break;
                        }
                        found.add(value);
                    }
                }
                Column::Labels(labels) if found.labels.len() <= MOST_LEVELS => {
                    let codes = BTreeSet::from_iter(
                        rows().map(|row| labels.codes[row]).filter(|&code| code != MISSING),
                    );
                    found.labels.extend(
                        codes
                            .into_iter()
                            .map(|code| labels.dictionary.levels().name(code).to_owned()),
                    );
                }
                Column::Labels(_) => {}
            }
        }
    }
}

impl Pass for ValuesPass {
    type State = Vec<Found>;

    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Self::State {
        vec![Found::default(); self.0.len()]
    }

    fn fold(&self, state: &mut Self::State, block: &Block<'_>) -> Result<()> {
        self.add(state, block);
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        Found::merge_all(state, later);
        Ok(())
    }
}
