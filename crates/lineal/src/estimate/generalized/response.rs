//! What the response alone says: which outcome is modelled, and whether it suits the family.

use serde::{Deserialize, Serialize};

use crate::base::{Error, FAMILY, Result, SE, dot, words};
use crate::design::{Block, Design, Expr};
use crate::formula::Formula;
use crate::loss::{Family, GlmPredictor, stirling_gap};
use crate::moments::Measured;
use crate::pass::{Executor, Pass, Recode};
use crate::source::{Kind, RowId};

/// Measures a design. If its response is two labels, the second becomes 1 and the first 0.
pub(super) fn measure_outcome(executor: &Executor<'_>, design: Design) -> Result<Measured> {
    let measured = Measured::new(executor, design)?;
    let Some(factor) = measured.design.outcome_factor() else { return Ok(measured) };
    let (mut design, mut frame) = (Design::clone(&measured.design), measured.design.frame.clone());
    frame.settle(factor, &measured.levels[factor])?;
    let (name, levels) = (&frame.factors[factor].name, frame.levels(factor));
    let example = format!("I({} == {:?})", Formula::quote(name), levels.name(0));
    match levels.len() {
        1 => Err(never_varies(name, &format!("{:?}", levels.name(0)))),
        2 => {
            design.set_outcome(levels.name(1));
            Measured::new(executor, design)
        }
        count => {
            let (count, names) = (words::count(count as u64), words::list(levels.names()));
            let problem = format!("`{name}` has {count} levels ({names}), but binomial needs two");
            let help = format!("model one against the rest: {example}");
            Err(Error::data(problem).help(help).in_column(name))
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
pub(crate) struct ResponseSums {
    /// The deviance of the predictor that the pass was given.
    pub deviance: f64,
    /// See [`Family::saturated`].
    pub saturated: f64,
    pub sum: f64,
    /// Whether any response lies between the family's bounds.
    pub has_interior: bool,
    /// Whether any weight is not a whole number.
    pub has_fractions: bool,
    /// The first response that the family does not allow.
    invalid: Option<(RowId, f64)>,
}

impl ResponseSums {
    /// Whether the weights cannot be trials, and so must say how the rows were sampled.
    pub fn are_sampled(&self, family: Family) -> bool {
        family == Family::Binomial && !self.has_interior && self.has_fractions
    }

    /// Reads the response, and refuses it unless the family can model it.
    pub fn new(
        executor: &Executor<'_>,
        measured: &Measured,
        family: Family,
        predictor: GlmPredictor,
    ) -> Result<Self> {
        let design = &*measured.design;
        let pass = ResponsePass { design: design.before(1), family, predictor };
        let (sums, name) = (executor.run(&design.frame, &pass)?.state, &design.responses[0].name);
        if let Some((row, value)) = sums.invalid {
            let (poisson, hc1) = (FAMILY.is("poisson"), SE.is("hc1"));

            let (needs, help) = match family {
                Family::Binomial => (
                    "0 or 1",
                    "for two other codes write factor(y), and for counts cbind(won, lost)"
                        .to_owned(),
                ),
                Family::Poisson | Family::Negbin | Family::Quasipoisson => {
                    ("0 or more", "a count cannot be negative".to_owned())
                }
                Family::Gamma | Family::Gaussian => {
                    ("more than 0", format!("with zeros, try {poisson} {hc1}"))
                }
            };
            let value = words::number(value, 15);
            let family = FAMILY.is(family);
            let error = Error::data(format!("`{name}` is {value}, but {family} needs {needs}"));
            return Err(error.help(help).at(executor.source().locate(row)).in_column(name));
        }
        let span = measured.spans[design.responses[0].number];
        if span.min == span.max && !sums.has_interior {
            return Err(never_varies(name, &span.min.to_string()));
        }
        Ok(sums)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ResponsePass {
    design: Design,
    family: Family,
    predictor: GlmPredictor,
}

impl Pass for ResponsePass {
    type State = ResponseSums;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> ResponseSums {
        ResponseSums::default()
    }

    fn fold(&self, sums: &mut ResponseSums, block: &Block<'_>) -> Result<()> {
        let (family, shape) = (self.family, self.predictor.loss.shape());
        let ys = self.design.responses_in(block);
        sums.sum += dot(ys, block.weights_or_ones(), |y, weight| y * weight);
        sums.deviance += dot(ys, &self.predictor.evaluate(&self.design, block).deviance, |_, d| d);
        let (own, counts) = (block.own_weights(), block.counts_or_ones());
        sums.has_fractions |=
            block.weights.is_some() && own.iter().any(|w| (w - w.round()).abs() > 1e-7 || *w < 0.5);
        if dot(ys, ys, |y, _| 1.0 - shape.side(y).abs()) == 0.0 {
            return Ok(());
        }
        for (row, (&y, &weight)) in ys.iter().zip(&own).enumerate() {
            if !family.allows(y) {
                sums.invalid.get_or_insert((block.id(row), y));
            } else if shape.side(y) == 0.0 {
                sums.has_interior = true;
                sums.saturated += counts[row] * family.saturated(y, weight);
            }
        }
        Ok(())
    }

    fn merge(&self, sums: &mut ResponseSums, later: ResponseSums, _: &Recode<'_>) -> Result<()> {
        sums.deviance += later.deviance;
        sums.saturated += later.saturated;
        sums.sum += later.sum;
        sums.has_interior |= later.has_interior;
        sums.has_fractions |= later.has_fractions;
        sums.invalid = sums.invalid.or(later.invalid);
        Ok(())
    }
}

/// Sums the part of a gamma likelihood that depends on each row's shape: this one times its weight.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShapePass(pub f64);

impl Pass for ShapePass {
    type State = f64;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> f64 {
        0.0
    }

    fn fold(&self, sum: &mut f64, block: &Block<'_>) -> Result<()> {
        *sum += dot(block.counts_or_ones(), &block.own_weights(), |count, weight| {
            count * stirling_gap(weight * self.0)
        });
        Ok(())
    }

    fn merge(&self, sum: &mut f64, later: f64, _: &Recode<'_>) -> Result<()> {
        *sum += later;
        Ok(())
    }
}
