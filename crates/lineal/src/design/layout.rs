//! Orders the levels that a pass found, and lays the terms out as columns.

use std::sync::Arc;

use super::bind::times;
use super::{Coding, Column, Design, Expr, FactorColumns, Frame, Label, Term};
use crate::base::{Error, Result, words};
use crate::formula::Operator;
use crate::source::dates::canonical_label;
use crate::source::{Levels, MISSING, cross_level, uncross_level};

/// The most columns in a design.
pub(crate) const MAX_COLUMNS: usize = 20_000;
/// The most entries in a triangle of moments: those of 5,000 columns that all share rows.
const MAX_ENTRIES: usize = 5_002 * 5_003 / 2;
/// A factor with this many levels is worth storing and solving block by block.
pub(crate) const LARGE_FACTOR: usize = 48;

pub(crate) fn too_many_levels(name: &str) -> Error {
    let limit = words::count(MAX_COLUMNS as u64);
    Error::model(format!("`{name}` has more than {limit} levels, and each would need a coefficient"))
        .help(format!("if it is an ID, leave it out (`y ~ . - {name}`); to control for it, absorb it (`y ~ x | {name}`)"))
        .in_column(name)
}

/// One column of a term, while its parts are multiplied out.
#[derive(Clone, Default)]
struct Cell<'a> {
    name: String,
    joints: Vec<usize>,
    /// Its position among the term's numbers.
    number: usize,
    levels: Vec<&'a str>,
    is_reference: bool,
    block: Option<u32>,
}

impl Design {
    /// The factors that terms use, with their parts.
    fn term_factors(&self) -> Vec<usize> {
        let mut used = vec![false; self.frame.factors.len()];
        self.terms.iter().filter_map(|term| term.factor).for_each(|factor| used[factor] = true);
        for factor in (0..used.len()).rev() {
            if let (true, Label::Cross(left, right)) =
                (used[factor], &self.frame.factors[factor].label)
            {
                (used[*left], used[*right]) = (true, true);
            }
        }
        (0..used.len()).filter(|&factor| used[factor]).collect()
    }

    /// Fixes the levels of every factor that a term uses, then lays out the columns.
    pub fn settle(&mut self, found: &[Arc<Levels>]) -> Result<()> {
        for factor in self.term_factors() {
            self.frame.settle(factor, &found[factor])?;
        }
        self.lay_out()
    }

    /// Refuses a design that is too large whatever its levels, before any row is read.
    pub fn check_width(&self) -> Result<()> {
        check_size(self.dense_width(), self.entries(self.dense_width()))
    }

    /// How many columns have no level.
    pub fn dense_width(&self) -> usize {
        let dense = self.terms.iter().filter(|term| term.factor.is_none());
        dense.map(|term| term.numbers.len()).sum()
    }

    /// How many cross-products so many of its columns have, the responses among them.
    fn entries(&self, columns: usize) -> usize {
        let apart = self.responses_apart();
        (columns * (columns + 1) - apart * apart.saturating_sub(1)) / 2
    }

    /// Whether so many of its columns have levels, once laid out, that spelling them out would be slow.
    pub fn has_many_levels(&self) -> bool {
        self.columns.iter().filter(|column| !column.is_dense).count() >= 64
    }

    /// Whether any column has a level.
    pub fn has_levels(&self) -> bool {
        self.terms.iter().any(|term| term.factor.is_some())
    }

    /// Each column of a term as arithmetic on the inputs.
    pub fn formulas_of(&self, term: &Term) -> Vec<Expr> {
        let expr = |number: usize| self.frame.numbers[number].expr.clone();
        if term.factor.is_none() {
            return term.numbers.iter().copied().map(expr).collect();
        }
        let formula = |cell: Cell<'_>| {
            let factors = term.parts.iter().filter_map(|part| part.coding.factor());
            let indicators = factors.zip(cell.levels).map(|(of, at)| self.frame.indicator(of, at));
            indicators.fold(expr(term.numbers[cell.number]), |product, of| times(&product, &of))
        };
        cells(&self.frame, term, None).into_iter().map(formula).collect()
    }

    /// Gives every column a number of its own, in place of its level.
    pub fn spell_out(&mut self) -> Result<()> {
        let columns = self.columns.len();
        check_size(columns, columns * (columns + 1) / 2)?;
        for index in 0..self.terms.len() {
            if self.terms[index].factor.is_some() {
                let formulas = self.formulas_of(&self.terms[index]);
                let term = &mut self.terms[index];
                let numbers = formulas.into_iter().map(|expr| self.frame.number(&term.name, expr));
                (term.numbers, term.factor) = (numbers.collect(), None);
            }
        }
        self.lay_out()
    }

    pub fn lay_out(&mut self) -> Result<()> {
        let frame = &self.frame;
        let parts = self.terms.iter().filter(|term| term.factor.is_some());
        let parts = parts.flat_map(|term| &term.parts).filter_map(|part| part.coding.factor());
        let large = parts.max_by_key(|&factor| frame.levels(factor).len());
        let large = large.filter(|&factor| frame.levels(factor).len() >= LARGE_FACTOR);
        let (mut columns, mut factor_columns) = (Vec::new(), Vec::new());
        for (index, term) in self.terms.iter_mut().enumerate() {
            let widths = term.parts.iter().map(|part| width(frame, &part.coding));
            let width = widths.fold(1, usize::saturating_mul);
            check_size(width.saturating_add(columns.len()), 0)?;
            term.columns = columns.len()..columns.len() + width;
            let first_set = factor_columns.len();
            if let Some(factor) = term.factor {
                let unused = vec![MISSING; frame.levels(factor).len()];
                let set =
                    |&number: &usize| FactorColumns { factor, number, columns: unused.clone() };
                factor_columns.extend(term.numbers.iter().map(set));
            }
            for (position, cell) in cells(frame, term, large).into_iter().enumerate() {
                let level = term.factor.and_then(|of| match cell.levels[..] {
                    [level] => frame.levels(of).find(level),
                    _ => frame.levels(of).find(&cross_level(cell.levels.iter().copied())),
                });
                if let Some(level) = level {
                    factor_columns[first_set + cell.number].columns[level as usize] =
                        columns.len() as u32;
                }
                let is_dense = term.factor.is_none();
                let number = term.numbers[if is_dense { position } else { cell.number }];
                let (name, joints, block) =
                    (cell.name, cell.joints, cell.block.filter(|_| !is_dense));
                let is_reference = cell.is_reference;
                columns.push(Column {
                    name,
                    joints,
                    term: index,
                    number,
                    is_dense,
                    is_reference,
                    block,
                });
            }
        }
        let blocked = columns.iter().filter(|column| column.block.is_some()).count();
        let (border, blocks) =
            (columns.len() - blocked, large.map_or(1, |factor| frame.levels(factor).len()));
        let entries = self.entries(border) + blocked * (border + blocked / blocks);
        check_size(columns.len(), entries)?;
        (self.columns, self.factor_columns) = (columns, factor_columns);
        Ok(())
    }
}

fn check_size(columns: usize, entries: usize) -> Result<()> {
    if columns <= MAX_COLUMNS && entries <= MAX_ENTRIES {
        return Ok(());
    }
    let problem = format!(
        "the model has {} columns or more; the limit is 5,000, or {} if most belong to one factor",
        words::count(columns as u64),
        words::count(MAX_COLUMNS as u64),
    );
    Err(Error::model(problem)
        .help("use fewer terms, or absorb the factors with many levels: `y ~ x | firm + year`"))
}

pub(super) fn width(frame: &Frame, coding: &Coding) -> usize {
    match *coding {
        Coding::Numbers(count) => count,
        Coding::Contrasts(factor) => frame.levels(factor).len().saturating_sub(1),
        Coding::Indicators(factor) => frame.levels(factor).len(),
    }
}

/// A term's columns. The first part varies fastest, as in R.
fn cells<'a>(frame: &'a Frame, term: &Term, large: Option<usize>) -> Vec<Cell<'a>> {
    if term.parts.iter().any(|part| width(frame, &part.coding) == 0) {
        return Vec::new();
    }
    let (mut cells, mut stride) = (vec![Cell::default()], 1);
    for part in &term.parts {
        let count = width(frame, &part.coding);
        let extend = |mut cell: Cell<'a>, index: usize| {
            if !cell.name.is_empty() {
                cell.joints.push(cell.name.len());
                cell.name += ":";
            }
            cell.name += &part.name;
            if let Some(factor) = part.coding.factor() {
                let level = (frame.levels(factor).len() - count + index) as u32;
                cell.levels.push(frame.levels(factor).name(level));
                cell.is_reference |= level == 0 && frame.factors[factor].reference.is_some();
                cell.name += &format!("[{}]", frame.levels(factor).name(level));
                cell.block = cell.block.or((large == Some(factor)).then_some(level));
            } else if count > 1 {
                cell.name +=
                    &format!("[{}]", part.labels.get(index).copied().unwrap_or(index as i32 + 1));
                cell.number += stride * index;
            }
            cell
        };
        cells = (0..count)
            .flat_map(|index| cells.iter().map(move |cell| extend(cell.clone(), index)))
            .collect();
        stride *= if part.coding.factor().is_none() { count } else { 1 };
    }
    cells
}

impl Frame {
    /// 1 where a factor that is not a combination has this level, else 0.
    fn indicator(&self, factor: usize, level: &str) -> Expr {
        let compare = |operator, number: usize, value| {
            Expr::binary(operator, self.numbers[number].expr.clone(), Expr::Constant(value))
        };
        match self.factors[factor].label {
            Label::Input(input) => Expr::Is(input, level.to_owned()),
            Label::Number(number) => {
                compare(Operator::Equal, number, level.parse().unwrap_or(f64::NAN))
            }
            Label::Truth(number) if level == "true" => compare(Operator::NotEqual, number, 0.0),
            Label::Truth(number) => compare(Operator::Equal, number, 0.0),
            Label::Made(ref made) => made.is(self.numbers[made.index].expr.clone(), level),
            Label::Cross(..) => unreachable!("a part of a term is one variable"),
        }
    }

    /// The levels found of a factor, in order. Combinations go by each of their parts in turn.
    pub fn in_order(&self, factor: usize, found: &Levels) -> Result<Arc<Levels>> {
        let (mut frame, mut parts) = (self.clone(), self.ancestry(factor));
        parts.retain(|&part| !matches!(self.factors[part].label, Label::Cross(..)));
        if parts.len() == 1 {
            frame.settle(factor, found)?;
            return Ok(frame.factors.swap_remove(factor).levels.unwrap_or_default());
        }
        let mut names: Vec<_> = found.names().map(|name| (uncross_level(name), name)).collect();
        for (at, &part) in parts.iter().enumerate() {
            frame.settle(part, &names.iter().map(|(levels, _)| &levels[at]).collect())?;
        }
        let ranks = |levels: &[String]| {
            Vec::from_iter(
                parts.iter().zip(levels).map(|(&part, level)| frame.levels(part).find(level)),
            )
        };
        names.sort_by_cached_key(|(levels, _)| ranks(levels));
        Ok(Arc::new(names.into_iter().map(|(_, name)| name).collect()))
    }

    /// Fixes a factor's levels, unless they are known: the reference first, then the rest in order.
    pub fn settle(&mut self, factor: usize, found: &Levels) -> Result<()> {
        let factor = &mut self.factors[factor];
        if factor.levels.is_some() {
            return Ok(());
        }
        let own = match &factor.label {
            &Label::Input(at) => &self.inputs[at].field.order[..],
            Label::Made(made) => &made.order,
            _ => &[],
        };
        let mut names = found.in_order(own);
        if let Some(reference) = &factor.reference {
            let find = |wanted: &String| names.iter().position(|name| name == wanted);
            let Some(at) = find(reference).or_else(|| find(&canonical_label(reference)?)) else {
                let name = &factor.name;
                let error =
                    Error::model(format!("`{name}` has no level {reference:?} in the rows used"));
                return Err(error
                    .help(format!("its levels are {}", words::names(names)))
                    .in_column(&factor.name));
            };
            names[..=at].rotate_right(1);
        }
        factor.levels = Some(Arc::new(names.into_iter().collect()));
        Ok(())
    }
}
