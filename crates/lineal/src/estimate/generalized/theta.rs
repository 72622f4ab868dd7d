//! The negative binomial's theta, by maximum likelihood. It and the coefficients are nearly
//! independent, so fitting each in turn takes few rounds.

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Result, add_all, dot, exp, ln_ratio, vectorized};
use crate::design::{Block, Design};
use crate::estimate::reweight::{Minimum, Reweighting, stalled};
use crate::loss::{GlmPredictor, Loss, stirling_gap};
use crate::pass::{Executor, Pass, Recode};

const MOST_ROUNDS: usize = 100;
/// A step in the logarithm of theta that changes no reported digit.
const SETTLED: f64 = 1e-8;
/// What depends on the response alone is looked up for counts under this.
const TABULATED: usize = 256;

pub(super) struct Theta {
    pub estimate: f64,
    pub std_error: f64,
    /// The log-likelihood where each mean is its own response.
    pub saturated: f64,
}

/// From Poisson's fit. There is no finite theta if the counts vary no more than that allows.
pub(super) fn maximize(
    (executor, design): (&Executor<'_>, &Design),
    reweighting: &Reweighting<'_>,
    mut best: Minimum,
) -> Result<(Minimum, Option<Theta>)> {
    let sums = |at: &Minimum, theta: f64| {
        let (design, predictor) = (design.only_predictors(), at.predictor.clone());
        let pass = ThetaPass {
            table: (0..TABULATED).map(|y| of_response(y as f64, theta)).collect(),
            design,
            predictor,
            theta,
        };
        executor.run(&pass.design.frame, &pass).map(|folded| folded.state)
    };
    let [.., excess, squares] = sums(&best, 1.0)?;
    if excess <= 1e-12 * squares {
        return Ok((best, None));
    }
    let (mut theta, mut fitted_at, mut steps) =
        ((squares / excess).max(1e-3), f64::NAN, best.steps);
    for _ in 0..MOST_ROUNDS {
        let [slope, bend, saturated, ..] = sums(&best, theta)?;
        let step = match theta * bend + slope {
            curvature if curvature < 0.0 => (-slope / curvature).clamp(-2.0, 2.0),
            _ => slope.signum(),
        };
        // Near Poisson's limit the likelihood is too flat to give theta so many digits.
        if theta == fitted_at && (step.abs() < SETTLED || step * slope * theta < 1e-14) {
            let found = Theta { estimate: theta, std_error: (-bend).sqrt().recip(), saturated };
            return Ok((Minimum { steps, ..best }, Some(found)));
        }
        theta *= step.exp();
        if step.abs() < 0.03 {
            best =
                reweighting.resume(Loss::NegativeBinomial(theta), &best.predictor.coefficients)?;
            (fitted_at, steps) = (theta, steps + best.steps);
        }
    }
    Err(stalled(best.predictor.loss, &format!("theta was still moving after {MOST_ROUNDS} steps")))
}

/// `ln x - ψ(x)` for the digamma function, and its derivative, by their asymptotic series.
fn digamma_gap(mut x: f64) -> [f64; 2] {
    let [mut value, mut slope] = [0.0; 2];
    while x < 16.0 {
        value += x.recip() - x.recip().ln_1p();
        slope -= (x * x * (x + 1.0)).recip();
        x += 1.0;
    }
    let (r, s) = (x.recip(), (x * x).recip());
    [
        value
            + r / 2.0
            + s * (1.0 / 12.0
                - s * (1.0 / 120.0 - s * (1.0 / 252.0 - s * (1.0 / 240.0 - s / 132.0)))),
        slope
            - s / 2.0
            - r * s
                * (1.0 / 6.0
                    - s * (1.0 / 30.0 - s * (1.0 / 42.0 - s * (1.0 / 30.0 - s * 5.0 / 66.0)))),
    ]
}

/// The two derivatives by theta of a row's saturated log-likelihood, and that itself.
fn of_response(y: f64, theta: f64) -> [f64; 3] {
    if y == 0.0 {
        return [0.0; 3];
    }
    let ([a, b], [c, d]) = (digamma_gap(theta), digamma_gap(y + theta));
    [a - c, b - d, stirling_gap(theta) + stirling_gap(y) - stirling_gap(y + theta) - y.ln()]
}

/// Sums the log-likelihood's two derivatives by theta, its saturated value, and the two sums whose
/// ratio estimates theta by moments.
#[derive(Serialize, Deserialize)]
pub(crate) struct ThetaPass {
    design: Design,
    predictor: GlmPredictor,
    theta: f64,
    table: Vec<[f64; 3]>,
}

impl Pass for ThetaPass {
    type State = [f64; 5];
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> [f64; 5] {
        [0.0; 5]
    }

    fn fold(&self, sums: &mut [f64; 5], block: &Block<'_>) -> Result<()> {
        let (ys, theta, eta) =
            (self.design.responses_in(block), self.theta, self.predictor.eta(&self.design, block));
        let mut terms = [[0.0; BLOCK_ROWS]; 5];
        vectorized!(for row in 0..ys.len().min(BLOCK_ROWS) {
            let (y, mean) = (ys[row], exp(eta[row].min(300.0)));
            let excess = (y - mean) / (mean + theta);
            terms[0][row] = ln_ratio(y + theta, mean + theta, y - mean) - excess;
            terms[1][row] = excess * excess / (y + theta);
            (terms[3][row], terms[4][row]) = ((y - mean) * (y - mean) - y, mean * mean);
        });
        for (row, &y) in ys.iter().enumerate() {
            let known = self.table.get(y as usize).filter(|_| y as usize as f64 == y).copied();
            let own = known.unwrap_or_else(|| of_response(y, theta));
            terms.iter_mut().zip(own).for_each(|(terms, own)| terms[row] += own);
        }
        add_all(
            sums,
            &terms
                .each_ref()
                .map(|of| dot(block.weights_or_ones(), of, |weight, term| weight * term)),
        );
        Ok(())
    }

    fn merge(&self, sums: &mut [f64; 5], later: [f64; 5], _: &Recode<'_>) -> Result<()> {
        add_all(sums, &later);
        Ok(())
    }
}
