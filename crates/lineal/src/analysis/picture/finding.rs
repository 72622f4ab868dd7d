//! What a model says of each variable: whether it matters, by how much, and in what shape.

use serde::Serialize;

use super::Response;
use super::division::{MOST_COLOURS, Rows};
use super::response::{Averager, Axis, Curve};
use crate::analysis::effects::{Average, Effect, Variable, Variables};
use crate::base::Result;
use crate::design::{Expr, Term};
use crate::infer::{FTest, Restriction};
use crate::loss::Link;
use crate::source::Column;

/// A variable that enters as its logarithm is described by so many times as much of it.
const RATIO: f64 = 1.1;

/// How far the data shows that a variable matters, from the most to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// It predicts some outcomes perfectly, so its effect has no finite estimate.
    Separates,
    /// Chance does not explain it, even after allowing for the number of variables (Holm).
    Clear,
    /// It has an effect in a fit that gives no errors, as a penalised one.
    Untested,
    /// It is significant only if the other variables tried are forgotten.
    Weak,
    /// Chance explains it, or a penalty has left it out.
    Absent,
    /// The data cannot tell its effect, or that effect's error.
    #[default]
    Unmeasured,
}

/// One variable's part in a model, through all its terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The column; or a term, where absorbed effects leave its columns no effect of their own.
    pub variable: String,
    /// Whether it matters.
    pub evidence: Evidence,
    /// The test that the model needs none of its terms.
    pub test: Option<FTest>,
    /// The standard deviation over the rows of what it adds to the prediction.
    pub importance: f64,
    /// Its slope; or the difference between its two levels, or its highest and lowest places.
    pub effect: Option<Effect>,
    /// For a number that has no one slope: the difference between its highest and lowest places
    /// among the central rows.
    pub span: Option<Effect>,
    /// How the prediction moves with it.
    pub shape: Shape,
    /// How its effect differs with another variable.
    pub interaction: Option<Interaction>,
    /// Whether it varies among the rows of one group of a mixed model.
    pub is_within_groups: bool,
    /// Its picture.
    pub response: Option<Response>,
}

/// How the prediction moves with a variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// With one slope for every row.
    #[default]
    Straight,
    /// With a slope that varies, of which the effect is the average.
    Curved,
    /// With its logarithm. The effect is that of a tenth more.
    Logarithmic,
    /// Up to this place, and down after it.
    Peak(String),
    /// Down to this place, and up after it.
    Trough(String),
    /// By jumps, or by seasons.
    Jumps,
    /// Between so many levels.
    Levels(usize),
}

/// A variable's effect among the rows of each level of another.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Interaction {
    /// The other variable.
    pub with: String,
    /// The test that it makes no difference.
    pub test: Option<FTest>,
    /// If the variable has one effect to give for each level.
    pub effects: Vec<Effect>,
}

/// Describes the variables of one fit.
pub(super) struct Finder<'a> {
    pub averager: Averager<'a>,
    pub variables: &'a Variables,
    /// The combination of the coefficients that is 1 in every row.
    pub constant: Option<Vec<(usize, f64)>>,
}

impl<'a> Finder<'a> {
    pub fn terms_of(&self, variable: &Variable) -> Vec<&'a Term> {
        let design = self.averager.design;
        design.predictor_terms().filter(|term| variable.is_in(&design.frame, term)).collect()
    }

    /// The test that the model needs none of some terms.
    pub fn test_of(&self, terms: &[&Term]) -> Option<FTest> {
        let columns = terms.iter().flat_map(|term| term.columns.clone());
        let has_intercept = self.averager.fit().design.intercept;
        self.averager
            .contrasts
            .inference?
            .without(columns, self.constant.as_deref().filter(|_| !has_intercept))
    }

    /// The variables that share terms with one, each with those terms.
    fn partners(&self, variable: &Variable) -> Vec<(&'a Variable, Vec<&'a Term>)> {
        let (own, frame) = (self.terms_of(variable), &self.averager.design.frame);
        let shared = |other: &'a Variable| {
            (other, Vec::from_iter(own.iter().copied().filter(|term| other.is_in(frame, term))))
        };
        let others = self.variables.all.iter().filter(|other| other.name != variable.name);
        others.map(shared).filter(|(_, terms)| !terms.is_empty()).collect()
    }

    /// `within` is a column, and its division of the rows. By default it is that of the clearest interaction.
    pub fn describe(
        &self,
        variable: &'a Variable,
        within: Option<(String, Vec<Rows>)>,
    ) -> Result<Finding> {
        let Self { averager, .. } = self;
        let (terms, partners) = (self.terms_of(variable), self.partners(variable));
        let (axis, all) =
            (averager.axis(variable, partners.is_empty()), Rows::all(averager.sample));
        let curve = averager.curve(&axis, &all.rows)?;
        let shape = self.shape(&axis, &terms, &curve, partners.is_empty());
        let mut finding = Finding {
            variable: variable.name.clone(),
            test: self.test_of(&terms),
            importance: self.variance(&axis, &all.rows, &curve).sqrt(),
            effect: self.effect(&axis, &shape, &all.rows, &curve)?.map(|(effect, _)| effect),
            span: self
                .span(&axis, &curve)
                .filter(|_| matches!(shape, Shape::Curved | Shape::Peak(_) | Shape::Trough(_))),
            shape,
            is_within_groups: self.varies_within_groups(&axis),
            ..Finding::default()
        };
        let is_asked = within.is_some();
        let (within, test) = match within {
            Some(given) => (Some(given), None),
            None => self.clearest(&partners),
        };
        let Some((with, groups)) = within else {
            return Ok(Finding {
                response: Some(averager.response(&axis, None, &[(all, curve)])),
                ..finding
            });
        };
        let with_curve = |rows: Rows| averager.curve(&axis, &rows.rows).map(|curve| (rows, curve));
        let groups: Vec<_> = groups.into_iter().map(with_curve).collect::<Result<_>>()?;
        let share = |rows: &Rows| rows.rows.len() as f64 / all.rows.len() as f64;
        let variances = groups
            .iter()
            .map(|(rows, curve)| share(rows) * self.variance(&axis, &rows.rows, curve));
        finding.importance = finding.importance.max(variances.sum::<f64>().sqrt());
        finding.response = Some(match is_asked || groups.len() <= MOST_COLOURS {
            true => averager.response(&axis, Some(&with), &groups),
            false => averager.response(&axis, None, &[(all, curve)]),
        });
        finding.interaction = Some(self.interaction(
            &axis,
            &groups,
            Interaction { with, test, effects: Vec::new() },
        )?);
        Ok(finding)
    }

    /// The division by the partner whose shared terms are needed most clearly, and their test.
    fn clearest(
        &self,
        partners: &[(&Variable, Vec<&Term>)],
    ) -> (Option<(String, Vec<Rows>)>, Option<FTest>) {
        let (sample, frame) = (self.averager.sample, &self.averager.design.frame);
        let divided = partners.iter().filter_map(|(other, terms)| {
            let input = other.inputs[0];
            let groups = Rows::divided(sample, input, &frame.inputs[input]).ok()?;
            (groups.len() > 1).then(|| ((other.name.clone(), groups), self.test_of(terms)))
        });
        let p_value = |test: &Option<FTest>| test.map_or(1.0, |test| test.p_value);
        let best = divided.min_by(|a, b| p_value(&a.1).total_cmp(&p_value(&b.1)));
        best.map_or((None, None), |(within, test)| (Some(within), test))
    }

    fn interaction(
        &self,
        axis: &Axis<'_>,
        groups: &[(Rows, Curve)],
        mut found: Interaction,
    ) -> Result<Interaction> {
        let shape = match axis.levels.len() {
            0 if axis.variable.slope.is_some() && !axis.variable.has_jumps => Shape::Curved,
            2 => Shape::Levels(2),
            _ => return Ok(found),
        };
        let mut changes = Vec::new();
        for (Rows { name, rows }, curve) in groups {
            if let Some((effect, change)) = self.effect(axis, &shape, rows, curve)? {
                found.effects.push(Effect { within: name.clone(), ..effect });
                changes.push(change);
            }
        }
        // Terms such as `g / x` hold the slopes themselves, and not their differences.
        let contrasts = &self.averager.contrasts;
        let differences = changes.iter().skip(1).map(|change| {
            let combination = contrasts.combination(&change.minus(&changes[0]));
            Restriction { combination, value: 0.0 }
        });
        let equality = contrasts.inference.and_then(|of| of.test(&Vec::from_iter(differences)));
        let is_nested = self.terms_of(axis.variable).len() == 1;
        Ok(Interaction { test: if is_nested { equality } else { found.test }, ..found })
    }

    fn variance(&self, axis: &Axis<'_>, rows: &[u32], curve: &Curve) -> f64 {
        let (sample, at) = (self.averager.sample, |row: usize| curve.at(axis.places[row]));
        let rows = Vec::from_iter(rows.iter().copied().filter(|&row| at(row as usize).is_finite()));
        let mean = sample.mean(&rows, at);
        sample.mean(&rows, |row| (at(row) - mean).powi(2))
    }

    fn shape(&self, axis: &Axis<'_>, terms: &[&Term], curve: &Curve, is_alone: bool) -> Shape {
        let (Axis { variable, .. }, frame) = (axis, &self.averager.design.frame);
        let only = match terms {
            [Term { numbers, .. }]
                if is_alone && numbers.len() == 1 && self.averager.links()[0] == Link::Identity =>
            {
                Some(&frame.numbers[numbers[0]].expr)
            }
            _ => None,
        };
        match only {
            _ if !variable.levels.is_empty() => Shape::Levels(variable.levels.len()),
            _ if variable.slope.is_none() => Shape::Jumps,
            Some(Expr::Input(_)) => Shape::Straight,
            Some(Expr::Apply(function, of))
                if function.ln_base().is_some() && matches!(**of, Expr::Input(_)) =>
            {
                Shape::Logarithmic
            }
            _ if variable.has_jumps => Shape::Curved,
            _ => self.turn(axis, curve).unwrap_or(Shape::Curved),
        }
    }

    /// The positions in a curve between which all but the outermost rows lie.
    fn central(&self, axis: &Axis<'_>, curve: &Curve) -> Option<[usize; 2]> {
        let rows = axis.sorted(&Rows::all(self.averager.sample).rows);
        let position =
            |row: &u32| curve.places.partition_point(|&x| x < axis.places[*row as usize]);
        Some([rows.get(rows.len() / 50)?, &rows[rows.len() - 1 - rows.len() / 50]].map(position))
    }

    fn span(&self, axis: &Axis<'_>, curve: &Curve) -> Option<Effect> {
        let [first, last] = self.central(axis, curve)?;
        let [from, to] = extremes(first..=last, |at| curve.averages[*at].value)
            .filter(|[low, high]| low != high)?;
        let [versus, level] = [from, to].map(|at| Some(axis.variable.place(curve.places[at])));
        let named =
            Effect { variable: axis.variable.name.clone(), level, versus, ..Effect::default() };
        let effect =
            self.averager.contrasts.tested(named, &curve.averages[to].minus(&curve.averages[from]));
        // An interval would not allow for the choice of these two.
        Some(Effect { as_fitted: [Some(effect.estimate?), None, None], ..effect })
    }

    /// A peak or a trough among the central rows, from which both ends clearly differ.
    fn turn(&self, axis: &Axis<'_>, curve: &Curve) -> Option<Shape> {
        let [first, last] = self.central(axis, curve)?;
        let value = |at: &usize| curve.averages[*at].value;
        let [lowest, highest] = extremes(first..=last, value)?;
        let is_turn = |at: usize| {
            [first, last].iter().all(|&end| {
                let drop = self
                    .averager
                    .contrasts
                    .tested(Effect::default(), &curve.averages[at].minus(&curve.averages[end]));
                drop.estimate
                    .is_some_and(|drop| drop.abs() > 0.05 * (value(&highest) - value(&lowest)))
                    && drop.p_value.is_none_or(|p| p < 1.0 - self.averager.fit().level)
            })
        };
        let peak =
            is_turn(highest).then(|| Shape::Peak(axis.variable.place(curve.places[highest])));
        peak.or_else(|| {
            is_turn(lowest).then(|| Shape::Trough(axis.variable.place(curve.places[lowest])))
        })
    }

    /// The one figure that says most of a variable among some rows, if the data determines it.
    fn effect(
        &self,
        axis: &Axis<'_>,
        shape: &Shape,
        rows: &[u32],
        curve: &Curve,
    ) -> Result<Option<(Effect, Average)>> {
        let (Self { averager, .. }, Axis { variable, .. }) = (self, axis);
        let mut named = Effect {
            variable: variable.name.clone(),
            step: variable.step,
            kind: variable.kind,
            ..Effect::default()
        };
        let change = match shape {
            Shape::Straight | Shape::Curved | Shape::Peak(_) | Shape::Trough(_) => {
                averager.slope(axis, rows)?
            }
            Shape::Logarithmic => {
                let means = averager.means(axis, rows, &[1.0, RATIO])?;
                named.step = 1.0;
                means[1].minus(&means[0])
            }
            Shape::Jumps | Shape::Levels(_) => {
                let Some([from, to]) = self.compared(axis, rows, curve) else { return Ok(None) };
                let label = |at: usize| match axis.levels.get(curve.places[at] as usize) {
                    Some(level) => level.label.clone(),
                    None => variable.kind.label(curve.places[at]),
                };
                (named.versus, named.level) = (Some(label(from)), Some(label(to)));
                curve.averages[to].minus(&curve.averages[from])
            }
        };
        let mut effect = averager.contrasts.tested(named, &change);
        effect.keep_as_fitted();
        Ok(effect.estimate.is_some().then_some((effect, change)))
    }

    /// Positions in a curve: the reference and the other of two levels, or else the lowest and the highest.
    fn compared(&self, axis: &Axis<'_>, rows: &[u32], curve: &Curve) -> Option<[usize; 2]> {
        if let ([reference, _], [_, _]) = (&axis.variable.levels[..], &curve.places[..]) {
            return Some(if axis.levels[0].label == reference.label { [0, 1] } else { [1, 0] });
        }
        // A level of two rows is often the highest or the lowest, and tells a reader little.
        let count = |at: usize| {
            rows.iter().filter(|&&row| axis.places[row as usize] == curve.places[at]).count()
        };
        let least =
            if axis.levels.is_empty() { 0 } else { (rows.len() / (5 * axis.levels.len())).min(10) };
        let common = (0..curve.places.len()).filter(|&at| count(at) >= least);
        extremes(common, |at| curve.averages[*at].value).filter(|[low, high]| low != high)
    }

    fn varies_within_groups(&self, axis: &Axis<'_>) -> bool {
        let (design, sample) = (self.averager.design, self.averager.sample);
        design.random.iter().all(|term| {
            let columns = Vec::from_iter(
                design.frame.inputs_of(term.factor).into_iter().map(|at| sample.column(at)),
            );
            let key = |row: usize| {
                Vec::from_iter(columns.iter().map(|column| match column {
                    Column::Numbers(values) => values[row].to_bits(),
                    Column::Labels(labels) => labels.codes[row].into(),
                }))
            };
            let mut first = foldhash::HashMap::default();
            axis.places.iter().enumerate().any(|(row, place)| {
                *first.entry(key(row)).or_insert(place.to_bits()) != place.to_bits()
            })
        })
    }
}

/// The positions of the least and the greatest finite value.
fn extremes(
    positions: impl Iterator<Item = usize>,
    value: impl Fn(&usize) -> f64,
) -> Option<[usize; 2]> {
    let known = Vec::from_iter(positions.filter(|at| value(at).is_finite()));
    let order = |a: &&usize, b: &&usize| value(a).total_cmp(&value(b));
    Some([*known.iter().min_by(order)?, *known.iter().max_by(order)?])
}
