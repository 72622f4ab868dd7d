//! Factors whose levels have effects that are not coefficients: absorbed ones and random ones.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::values::{Binder, Value};
use super::{Design, Expr, Label, LinearCombination, Role, TransformKind};
use crate::base::{BLOCK_ROWS, Result, vectorized};
use crate::formula::{Node, Operator, Syntax, Terms};

/// The most factors with effects. Every two of them have a table of the pairs that occur.
const MAX_GROUPINGS: usize = 64;
/// The most absorbed slopes. Those tables grow with the square of them.
const MAX_SLOPES: usize = 16;

/// `(1 + x | g)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RandomTerm {
    pub factor: usize,
    pub has_intercept: bool,
    /// The design's terms whose slopes vary.
    pub slopes: Range<usize>,
    /// False for `(1 + x || g)`.
    pub is_correlated: bool,
}

/// Numbers from which a block has the effects of each row's levels removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Within {
    pub numbers: Vec<usize>,
    pub tables: Vec<EffectTable>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EffectTable {
    pub factor: usize,
    /// The number that the effects are multiplied by.
    pub multiplier: usize,
    /// By level, then by the number that loses them.
    pub effects: Arc<Vec<f64>>,
}

impl Within {
    /// Points `numbers` at their demeaned values. Rows that were dropped get any value.
    pub(super) fn apply<'a>(
        &self,
        numbers: &mut [&'a [f64]],
        codes: &[[u32; BLOCK_ROWS]],
        buffers: &'a mut [[f64; BLOCK_ROWS]],
    ) {
        let (width, rows) = (self.numbers.len(), numbers[super::ONE].len());
        for (&number, buffer) in self.numbers.iter().zip(&mut *buffers) {
            buffer[..rows].copy_from_slice(numbers[number]);
        }
        // Eight effects share a cache line, and many more buffers would not stay in the cache.
        for (first, buffers) in (0..).step_by(8).zip(buffers.chunks_mut(8)) {
            let mut fetched = [[0.0; 8]; BLOCK_ROWS];
            for table in &self.tables {
                // Fetched in one tight loop, the rows wait for memory side by side.
                for (effects, &code) in fetched.iter_mut().zip(&codes[table.factor][..rows]) {
                    let own =
                        table.effects.get(code as usize * width + first..).unwrap_or_default();
                    *effects = own
                        .first_chunk()
                        .copied()
                        .unwrap_or_else(|| from_fn(|at| *own.get(at).unwrap_or(&0.0)));
                }
                vectorized!(for (at, buffer) in (0..8).zip(&mut *buffers) {
                    for ((value, effects), by) in
                        buffer.iter_mut().zip(&fetched).zip(numbers[table.multiplier])
                    {
                        *value -= by * effects[at];
                    }
                });
            }
        }
        self.numbers.iter().zip(buffers).for_each(|(&at, buffer)| numbers[at] = &buffer[..rows]);
    }
}

impl Design {
    pub fn absorbs(&self) -> bool {
        !self.absorbed.factors.is_empty()
    }

    /// By set and level, the effects that a combination of its demeaned columns has lost.
    pub fn effects_on(&self, line: &LinearCombination) -> Vec<Vec<f64>> {
        let within = &self.frame.within;
        within.tables.iter().map(|of| line.of_effects(&of.effects, within.numbers.len())).collect()
    }

    /// Whether it has absorbed or random effects.
    pub fn has_groups(&self) -> bool {
        self.absorbs() || !self.random.is_empty()
    }

    /// The columns whose coefficients a random term lets vary.
    pub fn random_columns(&self, term: &RandomTerm) -> impl Iterator<Item = usize> {
        let slopes = self.terms[term.slopes.clone()].iter().flat_map(|term| term.columns.clone());
        term.has_intercept.then_some(super::CONSTANT).into_iter().chain(slopes)
    }

    /// Makes the columns of those of some terms that have no levels lose these effects. Each gets a
    /// number of its own, so that the weights and the like stay as they are.
    pub fn remove_effects(&mut self, terms: Range<usize>, tables: Vec<EffectTable>) {
        let frame = &mut self.frame;
        let before = std::mem::take(&mut frame.within.numbers);
        for term in self.terms[terms].iter_mut().filter(|term| term.factor.is_none()) {
            for (number, column) in term.numbers.iter_mut().zip(term.columns.clone()) {
                if !before.contains(number) {
                    let copy = frame.numbers[*number].clone();
                    frame.numbers.push(copy);
                    *number = frame.numbers.len() - 1;
                }
                self.columns[column].number = *number;
                frame.within.numbers.push(*number);
            }
        }
        frame.within.tables = tables;
        self.shifts.clear();
    }
}

/// The names after the bar of each random term in a side of a formula.
pub(super) fn group_names(node: &Node) -> Vec<&str> {
    match &node.syntax {
        Syntax::Binary(Operator::Bar | Operator::DoubleBar, _, groups) => groups.names(),
        Syntax::Group(_) | Syntax::Sum(_) => {
            node.children().into_iter().flat_map(group_names).collect()
        }
        _ => Vec::new(),
    }
}

fn sides(random: &Node) -> (Operator, &Node, &Node) {
    match &random.syntax {
        Syntax::Binary(bar, varying, groups) => (*bar, varying, groups),
        _ => unreachable!("a random term has a bar"),
    }
}

impl Binder<'_> {
    /// Binds the absorbed factors, and returns the factors of each random term. They come before
    /// all others, so that a row dropped for its group adds no level to another factor.
    pub fn groups(&mut self, predictors: &Terms) -> Result<Vec<Vec<usize>>> {
        if let Some(absorbed) = &self.formula.absorbed {
            for (factor, slopes) in self.groupings(absorbed)? {
                self.design.absorbed.factors.push(factor);
                slopes.iter().try_for_each(|slope| self.absorbed_slope(slope))?;
            }
        }
        let mut random = Vec::new();
        for node in &predictors.random {
            let (factors, slopes): (_, Vec<_>) = self.groupings(sides(node).2)?.into_iter().unzip();
            if let Some(slope) = slopes.iter().flatten().next() {
                let error = self.formula.error(&slope.span, "a random slope goes before the bar");
                return Err(error.help("write (1 + x | g)"));
            }
            random.push(factors);
        }
        self.design.frame.factors.iter_mut().for_each(|factor| factor.is_group = true);
        Ok(random)
    }

    /// Adds a slope to the last absorbed factor, or several for a polynomial or a spline.
    fn absorbed_slope(&mut self, node: &Node) -> Result<()> {
        let exprs = match (!self.is_categorical(node)?).then(|| self.variable(node)).transpose()? {
            Some(Value::Numbers(exprs)) => exprs,
            _ => vec![self.number(node)?],
        };
        let name = self.name_of(node);
        for of in exprs {
            // Centring changes no fit, and keeps the digits that a year or a date would spend on its origin.
            let family = self.family(node, &of, TransformKind::Center)?;
            let (expr, Design { frame, absorbed, .. }) =
                (Expr::Learned { family, of: of.into(), degree: 1 }, &mut self.design);
            let slope = (absorbed.factors.len() - 1, frame.number(&name, expr));
            absorbed.slopes.extend(Some(slope).filter(|new| !absorbed.slopes.contains(new)));
        }
        if self.design.absorbed.slopes.len() > MAX_SLOPES {
            return Err(self
                .formula
                .error(&node.span, format!("there are more absorbed slopes than {MAX_SLOPES}")));
        }
        Ok(())
    }

    /// Each factor once, with whatever stands in square brackets after it.
    fn groupings(&mut self, side: &Node) -> Result<Vec<(usize, Vec<Node>)>> {
        let terms = self.expand_plain(side)?;
        let mut factors: Vec<(usize, Vec<Node>)> = Vec::new();
        for term in &terms.terms {
            let (mut parts, mut slopes) = (Vec::new(), Vec::new());
            for &variable in term {
                self.grouping_parts(&terms.variables[variable].node, &mut parts, &mut slopes)?;
            }
            let factor = self.design.frame.cross(&parts).expect("a term has a variable");
            match factors.iter_mut().find(|(known, _)| *known == factor) {
                Some((_, earlier)) => earlier.extend(slopes),
                None => factors.push((factor, slopes)),
            }
            if self.design.frame.factors.len() > MAX_GROUPINGS {
                let problem = format!("there are more grouping factors than {MAX_GROUPINGS}");
                return Err(self.formula.error(&side.span, problem));
            }
        }
        Ok(factors)
    }

    /// Any column can name groups, and `a^b` is fixest's way to write `a:b`.
    fn grouping_parts(
        &mut self,
        node: &Node,
        parts: &mut Vec<usize>,
        slopes: &mut Vec<Node>,
    ) -> Result<()> {
        if let Syntax::Binary(Operator::Power | Operator::Colon, left, right) = &node.bare().syntax
        {
            return [left, right]
                .iter()
                .try_for_each(|side| self.grouping_parts(side, parts, slopes));
        } else if let Some(("[", [of, within @ ..])) = node.call() {
            if let Syntax::Sum(_) = of.value.bare().syntax {
                let error = self.formula.error(&of.value.span, "a slope belongs to one factor");
                return Err(error.help("give each its own: state[year] + firm[year]"));
            }
            for slope in within.iter().map(|slope| &slope.value) {
                if let Syntax::Sum(_) = slope.syntax {
                    let error =
                        self.formula.error(&slope.span, "this could be several slopes or one sum");
                    return Err(error.help(
                        "separate slopes by commas, state[a, b], or write a sum inside I()",
                    ));
                }
                slopes.push(slope.clone());
            }
            return self.grouping_parts(&of.value, parts, slopes);
        }
        let is_name = matches!(node.bare().syntax, Syntax::Name(_));
        parts.push(match (!is_name).then(|| self.variable(node)).transpose()? {
            Some(Value::Factor(factor)) => factor,
            _ => self.factor(node, None)?,
        });
        Ok(())
    }

    /// Binds what varies in a random term.
    pub fn random_term(&mut self, node: &Node, factors: &[usize]) -> Result<()> {
        let (bar, varying, _) = sides(node);
        let terms = self.expand(varying)?;
        let is_empty = !terms.intercept && terms.terms.is_empty();
        if is_empty || !terms.offsets.is_empty() || !terms.random.is_empty() {
            let error = self.formula.error(&varying.span, "expected what varies by group here");
            return Err(error.help("write (1 | g) for intercepts, or (1 + x | g) for slopes too"));
        }
        let first = self.design.terms.len();
        self.terms(&terms, Role::Extra)?;
        let slopes = first..self.design.terms.len();
        let (has_intercept, is_correlated) = (terms.intercept, bar == Operator::Bar);
        let term =
            |&factor| RandomTerm { factor, has_intercept, slopes: slopes.clone(), is_correlated };
        self.design.random.extend(factors.iter().map(term));
        Ok(())
    }
}

impl super::Frame {
    /// The factors that a factor is made of, itself included.
    pub fn ancestry(&self, factor: usize) -> Vec<usize> {
        match self.factors[factor].label {
            Label::Cross(left, right) => {
                [self.ancestry(left), self.ancestry(right), vec![factor]].concat()
            }
            _ => vec![factor],
        }
    }
}
