//! Values that are looked up by level. A level that is not listed gives NULL.

use super::Dialect;
use super::arithmetic::Writer;
use super::column::Key;
use crate::base::{Error, Result, words};
use crate::design::{Choice, Label};
use crate::source::{Levels, uncross_level};

/// A database tries the levels one by one, for every row.
const MOST_LEVELS: usize = 10_000;

/// A level, with its value.
type Arm<'a> = (&'a str, String);

pub(super) fn check_count(name: &str, levels: usize) -> Result<()> {
    if levels <= MOST_LEVELS {
        return Ok(());
    }
    let [levels, most] = [levels, MOST_LEVELS].map(|count| words::count(count as u64));
    let problem = format!("`{name}` has {levels} levels, and SQL is written for at most {most}");
    Err(Error::model(problem).help("use `predict`, which takes any number").in_column(name))
}

pub(super) fn names<'a>(arms: &[Arm<'a>]) -> Vec<&'a str> {
    arms.iter().map(|(level, _)| *level).collect()
}

pub(super) fn case(dialect: Dialect, key: &Key, arms: &[Arm<'_>]) -> String {
    let arm = |(level, value): &Arm<'_>| {
        String::from_iter(key.literals(level).iter().map(|of| format!(" WHEN {of} THEN {value}")))
    };
    match String::from_iter(arms.iter().map(arm)) {
        none if none.is_empty() => dialect.number(f64::NAN),
        arms => format!("CASE {}{arms} END", key.sql),
    }
}

/// Chooses by each of so many parts in turn. With several, the arms' levels are combinations.
pub(super) fn nested(
    parts: usize,
    arms: Vec<Arm<'_>>,
    choose: &dyn Fn(usize, &[Arm<'_>]) -> Result<String>,
) -> Result<String> {
    type Cell = (Vec<String>, String);
    fn from(
        depth: usize,
        cells: &[Cell],
        choose: &dyn Fn(usize, &[Arm<'_>]) -> Result<String>,
    ) -> Result<String> {
        let mut arms = Vec::new();
        for run in cells.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
            let (levels, value) = &run[0];
            let is_last = depth + 1 == levels.len();
            let value = if is_last { value.clone() } else { from(depth + 1, run, choose)? };
            arms.push((levels[depth].as_str(), value));
        }
        choose(depth, &arms)
    }
    if parts == 1 {
        return choose(0, &arms);
    }
    let cells = arms.into_iter().map(|(level, value)| (uncross_level(level), value));
    let mut cells: Vec<Cell> = cells.filter(|(levels, _)| levels.len() == parts).collect();
    cells.sort_by(|a, b| a.0.cmp(&b.0));
    from(0, &cells, choose)
}

impl Writer<'_> {
    /// The value, among one for each of some levels, that a row's level of a factor has.
    pub fn look_up(
        &self,
        factor: usize,
        levels: &Levels,
        values: impl Iterator<Item = f64>,
    ) -> Result<String> {
        check_count(&self.frame.factors[factor].name, levels.len())?;
        let label = |factor: usize| &self.frame.factors[factor].label;
        let mut parts = self.frame.ancestry(factor);
        parts.retain(|&part| !matches!(label(part), Label::Cross(..)));
        let arms = levels.names().zip(values.map(|value| self.dialect.number(value))).collect();
        nested(parts.len(), arms, &|part, arms| self.choose(label(parts[part]), arms))
    }

    fn choose(&self, label: &Label, arms: &[Arm<'_>]) -> Result<String> {
        let (dialect, levels) = (self.dialect, names(arms));
        let key = match label {
            Label::Input(input) => self.column(*input)?.key(&levels)?,
            Label::Number(number) => Key::of_number(dialect, self.number(*number)?),
            Label::Truth(number) => {
                Key::of_truth(dialect, self.indicator(&self.frame.numbers[*number].expr)?)
            }
            Label::Made(made) => {
                let mut picked = Vec::new();
                for (index, choice) in made.choices.iter().enumerate() {
                    let value = match choice {
                        Choice::Literal(text) => {
                            arms.iter().find(|arm| arm.0 == text).map(|arm| arm.1.clone())
                        }
                        Choice::Input(input) => Some(self.choose(&Label::Input(*input), arms)?),
                        Choice::LowerCase(input) => {
                            Some(case(dialect, &self.column(*input)?.lower_key(&levels)?, arms))
                        }
                    };
                    picked.extend(value.map(|value| (index.to_string(), value)));
                }
                let arms = Vec::from_iter(picked.iter().map(|(at, of)| (at.as_str(), of.clone())));
                return Ok(case(
                    dialect,
                    &Key::of_number(dialect, self.number(made.index)?),
                    &arms,
                ));
            }
            Label::Cross(..) => unreachable!("a combination is chosen by its parts"),
        };
        Ok(case(dialect, &key, arms))
    }
}
