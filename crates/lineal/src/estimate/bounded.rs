//! Least squares with some coefficients kept from falling below zero, by Lawson and Hanson's method.

use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Goodness, LeastSquares, ModelKind,
    OverallTest, Prepared, Profile, Reading, Solution, Task, Uncertainty,
};
use crate::base::{Double, Error, ErrorKind, NONNEGATIVE, Result, note, words};
use crate::design::Design;
use crate::moments::{Basis, Moments, Regression};

/// A column's correlation with the residuals must pass this for it to leave its bound.
const LEAST_PULL: f64 = 1e-13;

/// With the terms that are bounded, as the option lists them.
#[derive(Debug)]
pub(crate) struct Bounded(pub String);

impl Estimator for Bounded {
    fn profile(&self) -> Profile {
        let (name, kind) = (NONNEGATIVE.to_string(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::SharedMoments, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Time | Holdout | Folds
            | Nonnegative | Classical | Robust | LeverageCorrected | Hac | Cluster | Test
            | Anova | Check | Explain | Surface => Answer::Yes,
            Instruments | Absorbed | Random | Family | Resistant | Quantile | Penalty | Descent
            | Boost | Leverage | MeanInterval | PredictionInterval => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let measured = data.measure(task)?;
        let (design, moments) = (&measured.design, &measured.moments);
        let is_bounded = design.columns_named(NONNEGATIVE, Some(&self.0))?;
        let cv = task
            .validation(&measured, |design, moments| Ok(solve(design, moments, &is_bounded)?.0))?;
        let (solution, residual, held) = solve(design, moments, &is_bounded)?;
        // Errors that took the bounds that are met as known would be too small, so they are those
        // of the model without bounds.
        let free = LeastSquares.estimate(
            Prepared::Measured(measured.clone()),
            Task { cross_validates: false, ..task },
        )?;
        let (method, extras) = (FitMethod::Nonnegative, Extras { cv, ..Extras::default() });
        if held.is_empty() {
            return Ok(Estimates { method, extras, ..free });
        }
        let (goodness, mut notes) = Goodness::of_line(&measured, residual);
        let names = words::names(held.iter().map(|&column| &design.columns[column].name));
        notes.push(note!(
            AtBound,
            "Held at 0 by {NONNEGATIVE}, and so without a standard error or p-value: {names}."
        ));
        let aliased =
            |of: &Solution| of.aliases.iter().map(|alias| alias.column).collect::<Vec<_>>();
        let uncertainty = match free.uncertainty {
            Uncertainty::Sandwich(sandwich, _) if aliased(&solution) == aliased(&free.solution) => {
                Uncertainty::Sandwich(sandwich, OverallTest::Wald(None))
            }
            _ => {
                notes.push(note!(
                    NoInference,
                    "Only the bounds tell some columns apart, so there are no standard errors."
                ));
                Uncertainty::Unknown
            }
        };
        let (goodness, extras) =
            (Goodness { sigma: free.goodness.sigma, ..goodness }, Extras { weak: held, ..extras });
        Ok(Estimates { method, measured, solution, goodness, uncertainty, extras, notes })
    }
}

/// The fit, the root of its residual sum of squares, and the columns that their bounds hold at zero.
fn solve(
    design: &Design,
    moments: &Moments,
    is_bounded: &[bool],
) -> Result<(Solution, Double, Vec<usize>)> {
    let (response, width) = (design.response_column(), design.predictors().end);
    let regress = |is_held: &[bool]| {
        let basis = Basis::new(moments, design.predictors().filter(|&column| !is_held[column]));
        let mut fit = basis.regress(response);
        [&mut fit.estimates, &mut fit.line.slopes, &mut fit.line.origin]
            .into_iter()
            .for_each(|of| of.resize(width, 0.0));
        (basis, fit)
    };
    let negative = |fit: &Regression| -> Vec<usize> {
        design
            .predictors()
            .filter(|&column| is_bounded[column] && fit.estimates[column] < 0.0)
            .collect()
    };
    // Holding every negative coefficient at once gives a start that is seldom far off.
    let mut is_held = vec![false; width];
    let (mut basis, mut fit) = regress(&is_held);
    while let all @ [_, ..] = &negative(&fit)[..] {
        all.iter().for_each(|&column| is_held[column] = true);
        (basis, fit) = regress(&is_held);
    }
    let most_steps = 10 * width + 10;
    for _ in 0..most_steps {
        let held: Vec<usize> = (0..width).filter(|&column| is_held[column]).collect();
        let columns = [&[response], &held[..]].concat();
        let pulls: Vec<f64> = {
            let left = basis.partialled(&columns);
            let pull = |at: usize| (left(0, at) / (left(0, 0) * left(at, at)).sqrt()).value();
            (1..columns.len())
                .map(|at| {
                    if fit.is_exact || basis.determines(columns[at]).is_some() {
                        0.0
                    } else {
                        pull(at)
                    }
                })
                .collect()
        };
        let strongest = held
            .iter()
            .zip(pulls)
            .filter(|(_, pull)| *pull > LEAST_PULL)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((&freed, _)) = strongest else {
            let solution =
                Solution { coefficients: fit.estimates, line: fit.line, aliases: basis.aliases };
            return Ok((solution, fit.residual, held));
        };
        is_held[freed] = false;
        let mut feasible = fit.estimates;
        loop {
            (basis, fit) = regress(&is_held);
            let reach =
                |column: usize| feasible[column] / (feasible[column] - fit.estimates[column]);
            let Some(first) =
                negative(&fit).into_iter().min_by(|&a, &b| reach(a).total_cmp(&reach(b)))
            else {
                break;
            };
            let share = reach(first);
            feasible
                .iter_mut()
                .zip(&fit.estimates)
                .for_each(|(from, to)| *from += share * (to - *from));
            (feasible[first], is_held[first]) = (0.0, true);
        }
    }
    let problem = format!("the bounds did not settle in {most_steps} steps");
    Err(Error::new(ErrorKind::Convergence, problem)
        .help("remove columns that nearly repeat others"))
}
