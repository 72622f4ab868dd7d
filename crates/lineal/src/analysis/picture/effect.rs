//! Each predictor's own part in a fit.

use serde::{Deserialize, Serialize};

use super::grid::Extent;
use super::kind::is_estimated;
use super::{Estimate, Variable};
use crate::analysis::effects::Variables;
use crate::base::{BLOCK_ROWS, Result, norm, vectorized};
use crate::design::{Block, CONSTANT, Design, Expr, LinearCombination, ONE, Part, Term};
use crate::fit::Fit;
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::{Column, Form};

/// A factor with more levels than this cannot have them named along an axis.
pub(crate) const MOST_LEVELS: usize = 60;
/// A band costs the square of the columns at each point.
const MOST_COLUMNS_FOR_BANDS: usize = 500;

/// The terms that are functions of one column, such as `x` and `x^2`, or else a single term.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Group {
    pub name: String,
    pub along: Along,
    columns: Vec<Member>,
    /// The standard deviation of its part of the fitted values.
    pub spread: f64,
    /// The columns without a level: a number, its mean and its slope.
    dense: Vec<(usize, f64, f64)>,
    /// The others: a factor, a number, and the slope at each level.
    factor_columns: Vec<(usize, usize, Vec<f64>)>,
    /// The mean of what those add.
    level_mean: f64,
}

/// One design column of a group.
#[derive(Clone, Serialize, Deserialize)]
struct Member {
    column: usize,
    mean: f64,
    /// What makes up its slope: its own coefficient, and that of each interaction with it, times
    /// the mean of what it is multiplied by there.
    slope: Vec<(usize, f64)>,
}

impl Member {
    fn slope(&self, slopes: &[f64]) -> f64 {
        self.slope.iter().map(|&(column, weight)| weight * slopes[column]).sum()
    }
}

/// The column that is one part of an interaction on its own, if the model has it.
fn alone(design: &Design, (part, own): (&Part, usize)) -> Option<usize> {
    let is_it = |term: &&Term| {
        term.parts.len() == 1 && term.has_part(part) && term.parts[0].coding == part.coding
    };
    Some(design.predictor_terms().find(is_it)?.columns.start + own)
}

/// For each column, its [`Member::slope`].
fn averaged_slopes(Measured { design, moments, .. }: &Measured) -> Vec<Vec<(usize, f64)>> {
    let mut slopes: Vec<_> = (0..design.predictors().end).map(|own| vec![(own, 1.0)]).collect();
    let before = |column: usize| design.absorbed.before.get(column).map(|&(mean, _)| mean);
    let mean = |column| before(column).unwrap_or_else(|| moments.mean(column));
    let interactions = design.predictor_terms().filter(|term| term.parts.len() > 1);
    for column in interactions.flat_map(|term| term.columns.clone()) {
        let parts: Option<Vec<_>> =
            design.parts_of(column).map(|part| alone(design, part)).collect();
        for &own in parts.iter().flatten() {
            let others = parts.iter().flatten().filter(|&&other| other != own);
            slopes[own].push((column, others.map(|&other| mean(other)).product()));
        }
    }
    slopes
}

/// What a group is drawn against.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Along {
    /// The number that is a column of the source.
    Number(usize),
    Factor(usize),
    /// The number that is its one column, less the absorbed effects.
    Within(usize),
    /// Its own part of the fitted values.
    Itself,
}

impl Fit {
    /// For the term of this name, if it is an interaction or part of one, its columns. With no
    /// name, an empty list if the model has any interaction. Beside absorbed effects there is none.
    pub fn interaction(&self, name: Option<&str>) -> Option<Vec<String>> {
        let (design, variables) = (&self.design, Variables::new(&self.design).all);
        let columns = |term: &Term| {
            Vec::from_iter(
                variables
                    .iter()
                    .filter(|of| of.is_in(&design.frame, term))
                    .map(|of| of.name.clone()),
            )
        };
        let is_joint = |term: &&Term| term.parts.len() > 1 && !design.absorbs();
        let joined = Vec::from_iter(
            design.predictor_terms().filter(is_joint).map(columns).filter(|of| of.len() > 1),
        )
        .concat();
        let Some(name) = name else { return (!joined.is_empty()).then(Vec::new) };
        let own =
            columns(design.predictor_terms().find(|term| term.name == name.trim_matches('`'))?);
        own.iter().any(|column| joined.contains(column)).then_some(own)
    }

    /// For each coefficient, a typical change in its column, by which coefficients in different
    /// units can be compared: a standard deviation, or 1 for a level or a column of zeros and ones.
    /// The intercept has none. Only a loaded model reads `data` for this.
    pub fn term_scales<'a>(&self, data: impl Into<Executor<'a>>) -> Result<Vec<Option<f64>>> {
        let measured = self.measured(&self.options().executor(data))?;
        let Measured { design, moments, .. } = &*measured;
        let scale = |column| if measured.is_binary(column) { 1.0 } else { moments.spread(column) };
        Ok(design.predictors().map(|column| (column != CONSTANT).then(|| scale(column))).collect())
    }
}

fn along(design: &Design, term: &Term) -> Along {
    let frame = &design.frame;
    // With its groups' means taken out, a term is no longer a function of its column.
    if design.absorbs() {
        return if let [only] = term.numbers[..] { Along::Within(only) } else { Along::Itself };
    }
    if let Some(factor) = term.factor {
        let is_plain = term.numbers == [ONE] && frame.levels(factor).len() <= MOST_LEVELS;
        return if is_plain { Along::Factor(factor) } else { Along::Itself };
    }
    let mut inputs = term.numbers.iter().flat_map(|&number| frame.numbers[number].expr.inputs());
    let only = inputs.next().filter(|&first| inputs.all(|input| input == first));
    let numeric = only.filter(|&input| frame.inputs[input].form == Form::Numbers);
    numeric.and_then(|input| number_of(design, input)).map_or(Along::Itself, Along::Number)
}

pub(super) fn number_of(design: &Design, input: usize) -> Option<usize> {
    design.frame.numbers.iter().position(|number| number.expr == Expr::Input(input))
}

/// A number's name and kind, and a guess at where its values lie.
pub(super) fn describe(measured: &Measured, number: usize) -> (Variable, Extent) {
    let Measured { design, moments, spans, .. } = measured;
    let (frame, span) = (&design.frame, spans[number]);
    let mut variable = Variable::named(&frame.numbers[number].name);
    if let Expr::Input(input) = frame.numbers[number].expr {
        variable.kind = frame.inputs[input].field.kind;
    }
    let extent = match design.dense_columns(usize::MAX).find(|&(_, other)| other == number) {
        Some((column, _)) => Extent::around(moments.mean(column), moments.spread(column)),
        None => Extent::between(span.min, span.max),
    };
    (variable, extent.within(span))
}

impl Group {
    /// In the formula's order.
    pub fn all(fit: &Fit, measured: &Measured) -> Vec<Self> {
        let design = &*measured.design;
        let mut groups: Vec<(Along, Vec<&Term>)> = Vec::new();
        for term in design.predictor_terms().filter(|term| is_estimated(fit, term)) {
            let along = along(design, term);
            match groups.iter_mut().find(|(other, _)| *other == along && along != Along::Itself) {
                Some((_, terms)) => terms.push(term),
                None => groups.push((along, vec![term])),
            }
        }
        let slopes = averaged_slopes(measured);
        let group =
            |(along, terms): (_, Vec<_>)| Self::new((fit, measured), &slopes, along, &terms);
        groups.into_iter().map(group).collect()
    }

    fn new(
        (fit, measured): (&Fit, &Measured),
        slopes: &[Vec<(usize, f64)>],
        along: Along,
        terms: &[&Term],
    ) -> Self {
        let Measured { design, moments, .. } = measured;
        let member =
            |column| Member { column, mean: moments.mean(column), slope: slopes[column].clone() };
        let columns: Vec<_> =
            terms.iter().flat_map(|term| term.columns.clone()).map(member).collect();
        let mut part = LinearCombination::through_zero(vec![0.0; slopes.len()]);
        let (mut dense, mut level_mean) = (Vec::new(), 0.0);
        for member in &columns {
            let (&Member { column, mean, .. }, slope) =
                (member, member.slope(&fit.model.line.slopes));
            (part.origin[column], part.slopes[column]) = (mean, slope);
            match design.columns[column].is_dense {
                true => dense.push((design.columns[column].number, mean, slope)),
                false => level_mean += mean * slope,
            }
        }
        let is_own =
            |column: &u32| terms.iter().any(|term| term.columns.contains(&(*column as usize)));
        let slope = |&column: &u32| part.slopes.get(column as usize).copied().unwrap_or(0.0);
        let factor_columns =
            design.factor_columns.iter().filter(|set| set.columns.iter().any(is_own));
        let factor_columns = factor_columns
            .map(|s| (s.factor, s.number, s.columns.iter().map(slope).collect()))
            .collect();
        let name = terms.iter().map(|term| term.name.as_str()).collect::<Vec<_>>().join(" + ");
        let spread = moments.length_of(&part).value() / moments.weight().sqrt();
        Self { name, along, columns, spread, dense, factor_columns, level_mean }
    }

    /// Its horizontal axis.
    pub fn axis(&self, measured: &Measured) -> (Variable, Extent) {
        match self.along {
            Along::Number(number) => describe(measured, number),
            Along::Within(number) => {
                let name = format!("{}, less the absorbed effects", self.name);
                (Variable::named(name), describe(measured, number).1)
            }
            Along::Factor(factor) => {
                let levels = measured.design.frame.levels(factor);
                let names = levels.names().map(str::to_owned).collect();
                let variable = Variable { levels: names, ..Variable::named(&self.name) };
                (variable, Extent::levels(levels.len()))
            }
            Along::Itself => {
                (Variable::named("its part of the fitted value"), Extent::around(0.0, self.spread))
            }
        }
    }

    /// Fills each row's place along its axis, and its part of the fitted value, about the mean.
    pub fn evaluate(&self, block: &Block<'_>, x: &mut [f64], part: &mut [f64]) {
        part.fill(-self.level_mean);
        vectorized!(for &(number, mean, slope) in &self.dense {
            for (part, value) in part.iter_mut().zip(block.numbers[number]) {
                *part += slope * (value - mean);
            }
        });
        for (factor, number, slopes) in &self.factor_columns {
            for ((part, &code), value) in
                part.iter_mut().zip(block.factors[*factor]).zip(block.numbers[*number])
            {
                *part += slopes[code as usize] * value;
            }
        }
        match self.along {
            Along::Number(number) | Along::Within(number) => {
                x.copy_from_slice(block.numbers[number])
            }
            Along::Factor(factor) => {
                x.iter_mut().zip(block.factors[factor]).for_each(|(x, &code)| *x = f64::from(code))
            }
            Along::Itself => x.copy_from_slice(part),
        }
    }

    /// For each place along its axis, the coefficients that bear on it, each with its multiplier
    /// there and on average.
    fn rows(&self, design: &Design, places: &[f64]) -> Vec<Vec<(usize, f64, f64)>> {
        let mut rows = vec![Vec::new(); places.len()];
        let inputs = vec![Column::Numbers(places); design.frame.inputs.len()];
        for &Member { column, mean, ref slope } in &self.columns {
            let values = &mut [0.0; BLOCK_ROWS][..places.len()];
            if let Along::Factor(factor) = self.along {
                for set in design.factor_columns.iter().filter(|set| set.factor == factor) {
                    let level = set.columns.iter().position(|&other| other as usize == column);
                    level.into_iter().for_each(|level| values[level] = 1.0);
                }
            } else if let Along::Within(_) = self.along {
                values.copy_from_slice(places);
            } else {
                let expr = &design.frame.numbers[design.columns[column].number].expr;
                expr.evaluate(&inputs, &design.frame.learned, values);
            }
            for (row, value) in rows.iter_mut().zip(values) {
                row.extend(slope.iter().map(|&(of, weight)| (of, weight * *value, weight * mean)));
            }
        }
        rows
    }

    /// Its part at each place under other slopes, given by design column: about the mean, or not.
    pub fn heights(&self, design: &Design, at: &[f64], slopes: &[f64], centered: bool) -> Vec<f64> {
        let term = |&(column, value, mean): &(usize, f64, f64)| {
            slopes[column] * if centered { value - mean } else { value }
        };
        self.rows(design, at).iter().map(|row| row.iter().map(term).sum()).collect()
    }

    /// Its part at each place, with a confidence interval.
    pub fn curve(&self, fit: &Fit, places: &[f64]) -> Vec<Estimate> {
        if self.along == Along::Itself {
            let itself = |&x: &f64| Estimate { x, value: x, ..Estimate::default() };
            return places.iter().map(itself).collect();
        }
        let slopes = &fit.model.line.slopes;
        let covariance =
            fit.model.covariance.as_ref().filter(|_| slopes.len() <= MOST_COLUMNS_FOR_BANDS);
        let errors = covariance.map(|known| {
            (
                known,
                known.root.matrix(),
                fit.spec.confidence.critical_value(known.least_df(fit.design.predictors()))
                    * known.scale,
            )
        });
        let estimate = |(&x, row): (&f64, Vec<(usize, f64, f64)>)| {
            let row: Vec<_> =
                row.into_iter().map(|(column, value, mean)| (column, value - mean)).collect();
            let times = |by: &dyn Fn(usize) -> f64| {
                row.iter().map(|&(column, x)| x * by(column)).sum::<f64>()
            };
            let value = times(&|column| slopes[column]);
            let confidence = errors.as_ref().and_then(|(known, root, margin)| {
                let along = (0..root.nrows()).map(|index| times(&|column| root[(index, column)]));
                let half = margin * norm(&along.collect::<Vec<_>>());
                let mut unknown = known.unknown.iter().chain(&fit.model.unestimable);
                (!unknown.any(|unknown| unknown.hides(&row)))
                    .then_some([value - half, value + half])
            });
            Estimate { x, value, confidence, prediction: None }
        };
        places.iter().zip(self.rows(&fit.design, places)).map(estimate).collect()
    }
}
