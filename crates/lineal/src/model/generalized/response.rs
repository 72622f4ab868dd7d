//! What the response alone says: which outcome is modelled, and whether it suits the family.

use serde::{Deserialize, Serialize};

use super::curve::{Curve, responses, weights};
use super::family::Family;
use crate::design::{Block, Design, Expr};
use crate::moments::{Measured, measure};
use crate::numeric::dot;
use crate::pass::{Pass, Recode};
use crate::source::{Kind, RowId};
use crate::{Error, Executor, Formula, Result, words};

/// Measures a design. If its response is two labels, the second becomes 1 and the first 0.
pub(super) fn measure_outcome(executor: &Executor<'_>, design: Design) -> Result<Measured> {
    let measured = measure(executor, design)?;
    let Some(factor) = measured.design.outcome_factor() else { return Ok(measured) };
    let (mut design, mut frame) = (Design::clone(&measured.design), measured.design.frame.clone());
    frame.settle(factor, &measured.levels[factor])?;
    let (name, levels) = (&frame.factors[factor].name, frame.levels(factor));
    let example = format!("I({} == {:?})", Formula::quote(name), levels.name(0));
    match levels.len() {
        1 => Err(never_varies(name, &format!("{:?}", levels.name(0)))),
        2 => {
            design.set_outcome(levels.name(1));
            measure(executor, design)
        }
        count => {
            let (count, names) = (words::count(count as u64), words::list(levels.names()));
            Err(Error::data(format!(
                "`{name}` has {count} levels ({names}), but binomial needs two"
            ))
            .help(format!("model one against the rest: {example}"))
            .in_column(name))
        }
    }
}

fn never_varies(name: &str, value: &str) -> Error {
    Error::model(format!("`{name}` is {value} in every row used, so no estimate is finite"))
}

/// The value of a response of two values whose probability is modelled.
pub(super) fn outcome(design: &Design) -> String {
    match &design.frame.numbers[design.responses[0].number].expr {
        Expr::Is(_, level) if design.outcome_factor().is_some() => level,
        Expr::Input(input) if design.frame.inputs[*input].field.kind != Kind::Boolean => "1",
        Expr::Binary(operator, ..) if !operator.is_logical() => "1",
        Expr::Sum(_) | Expr::Apply(..) => "1",
        _ => "true",
    }
    .to_owned()
}

/// Sums over the rows, with their weights.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    /// The deviance of the curve that the pass was given.
    pub deviance: f64,
    /// See [`Family::saturated`].
    pub saturated: f64,
    pub sum: f64,
    /// Whether any response lies between the family's bounds.
    pub has_interior: bool,
    /// The first response that the family does not allow.
    invalid: Option<(RowId, f64)>,
}

/// Reads the response, and refuses it unless the family can model it.
pub(super) fn survey(
    executor: &Executor<'_>,
    measured: &Measured,
    curve: &Curve,
) -> Result<Survey> {
    let (design, family) = (&*measured.design, curve.law.family);
    let pass = ResponsePass { design: design.before(1), curve: curve.clone() };
    let (survey, name) = (executor.run(&design.frame, &pass)?.state, &design.responses[0].name);
    if let Some((row, value)) = survey.invalid {
        let (needs, help) = match family {
            Family::Binomial => (
                "0 or 1",
                "for two other codes write factor(y); for counts, fit their share with the trials as --weights",
            ),
            Family::Poisson => ("0 or more", "a count cannot be negative"),
            _ => ("more than 0", "with zeros, try --family poisson --se hc1"),
        };
        let value = words::number(value, 15);
        let error =
            Error::data(format!("`{name}` is {value}, but --family {family} needs {needs}"));
        return Err(error.help(help).at(executor.source().locate(row)).in_column(name));
    }
    let span = measured.spans[design.responses[0].number];
    if span.min == span.max && !survey.has_interior {
        return Err(never_varies(name, &span.min.to_string()));
    }
    Ok(survey)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ResponsePass {
    design: Design,
    curve: Curve,
}

impl Pass for ResponsePass {
    type State = Survey;

    fn start(&self) -> Survey {
        Survey::default()
    }

    fn fold(&self, survey: &mut Survey, block: &Block<'_>) -> Result<()> {
        let (family, ys) = (self.curve.law.family, responses(&self.design, block));
        survey.sum += dot(ys, weights(block), |y, weight| y * weight);
        survey.deviance += dot(ys, &self.curve.evaluate(&self.design, block).deviance, |_, d| d);
        if family != Family::Gamma && dot(ys, ys, |y, _| 1.0 - family.side(y).abs()) == 0.0 {
            return Ok(());
        }
        for (row, (&y, &weight)) in ys.iter().zip(weights(block)).enumerate() {
            if !family.allows(y) {
                survey.invalid.get_or_insert((block.id(row), y));
            } else if family.side(y) == 0.0 {
                survey.has_interior = true;
                survey.saturated += family.saturated(y, weight);
            }
        }
        Ok(())
    }

    fn merge(&self, survey: &mut Survey, later: Survey, _: &Recode<'_>) -> Result<()> {
        survey.deviance += later.deviance;
        survey.saturated += later.saturated;
        survey.sum += later.sum;
        survey.has_interior |= later.has_interior;
        survey.invalid = survey.invalid.or(later.invalid);
        Ok(())
    }
}
