//! Score tests of a generalised model's link, and of the columns that it may lack.

use serde::{Deserialize, Serialize};

use super::probes::{self, Probe};
use crate::base::{BLOCK_ROWS, Distribution, LARGE_MATRIX, Result, add_all, finite};
use crate::design::{Block, Design, Sample};
use crate::estimate::Generalized;
use crate::fit::Fit;
use crate::loss::{Family, GlmPredictor};
use crate::moments::{Basis, Measured, Moments, Plan, Sums};
use crate::pass::{Executor, Pass, Recode};

/// How many variables are multiplied in pairs.
const PAIRED: usize = 10;

/// What one more column would add to the model.
pub(super) struct Gap {
    /// `None` for the square of the linear predictor, which tests the link.
    pub probe: Option<Probe>,
    /// The score statistic: chi-square on one degree of freedom.
    pub statistic: f64,
    /// The size of the pattern, in deviations of the noise.
    pub size: f64,
}

impl Gap {
    /// With one predictor the link's test is its square's, and the square is the plainer remedy.
    fn strength(&self) -> f64 {
        self.statistic * if self.probe.is_some() { 1.001 } else { 1.0 }
    }
}

/// The score test of all the probes at once.
#[derive(Clone, Copy)]
pub(super) struct Together {
    pub statistic: f64,
    pub df: f64,
    pub rows: f64,
}

pub(super) struct Probed {
    /// The strongest first.
    pub gaps: Vec<Gap>,
    pub together: Option<Together>,
    /// The range that holds most linear predictors.
    pub range: (f64, f64),
    /// The largest factor by which rows that move together multiply an estimate's variance.
    pub design_effect: f64,
    /// Weighted by the information.
    pub moments: Moments,
}

/// What a score statistic is judged against.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub dispersion: f64,
    pub design_effect: f64,
    pub df: f64,
}

impl Noise {
    /// An estimated dispersion holds the pattern too, so that is taken out of it, as in an F test.
    /// Dividing by the design effect is Rao and Scott's correction.
    pub fn p_value(self, statistic: f64, family: Family) -> f64 {
        let Self { dispersion, design_effect, df } = self;
        if dispersion == 1.0 {
            return Distribution::ChiSquared(1.0).upper_tail(statistic / design_effect);
        }
        let least = if family.has_free_dispersion() { 1e-12 } else { dispersion.recip() };
        let left = ((df - statistic) / (df - 1.0)).max(least);
        Distribution::F(1.0, df - 1.0).upper_tail(statistic / left / design_effect)
    }
}

/// Score tests of the link and of each probe.
pub(super) fn probe(
    executor: &Executor<'_>,
    (fit, measured): (&Fit, &Measured),
    predictor: GlmPredictor,
    (model, dispersion): (&Generalized, f64),
) -> Result<Probed> {
    let (probes, mut design) =
        (probes::candidates(measured, PAIRED), measured.design.only_predictors());
    // A row that was sampled to stand for many is still one row of evidence.
    design.frame.weights =
        design.frame.unit_weights().filter(|_| model.has_sampling_weights).or(design.frame.weights);
    let first = design.columns.len();
    probes.iter().for_each(|probe| _ = design.add_extra(&probe.term, probe.expr.clone()));
    let mut frame = design.frame.clone();
    frame.sample = Sample::of(&measured.read_by_part, measured.moments.n);
    let [square, residual] = ["square", "residual"].map(|name| design.add_supplied(name));
    design.lay_out()?;
    let (square, residual) = (design.column_of(square), design.column_of(residual));
    let pass = ProbePass { plan: Plan::new(&design), design, predictor };
    let folded = executor.run(&frame, &pass)?;
    let (sums, [rows, sum, squares]) = folded.state;
    let moments =
        pass.plan.moments(&sums, &pass.design, &folded.levels).on_threads(executor.threads());

    let basis = Basis::new(&moments, measured.design.predictors());
    let columns: Vec<usize> = (first..first + probes.len()).chain([square, residual]).collect();
    let partialled = basis.partialled(&columns);
    let gap = |(at, probe): (usize, Option<Probe>)| {
        let [left, score] = [at, columns.len() - 1].map(|with| partialled(at, with).value());
        let statistic = score * score / left / dispersion;
        let gap = Gap { probe, statistic, size: (statistic / rows).sqrt() };
        (left > 1e-18 * moments.get(columns[at], columns[at]).value()).then_some(gap)
    };
    let mut gaps =
        Vec::from_iter(probes.into_iter().map(Some).chain([None]).enumerate().filter_map(gap));
    gaps.sort_by(|a, b| b.strength().total_cmp(&a.strength()));
    // Several small patterns may show only together. That test needs many rows for each.
    let is_tested =
        gaps.len() > 2 && rows >= 100.0 * gaps.len() as f64 && basis.rank() < LARGE_MATRIX;
    let together = is_tested.then(|| {
        let larger = Basis::new(&moments, measured.design.predictors().chain(first..square));
        let [before, after] =
            [&basis, &larger].map(|of| of.regress(residual).residual.value().powi(2));
        Together {
            statistic: (before - after) / dispersion,
            df: (larger.rank() - basis.rank()) as f64,
            rows,
        }
    });
    let (mean, spread) = (sum / rows, (squares / rows - (sum / rows).powi(2)).max(0.0).sqrt());
    let unit_errors = allows_for_dependence(fit).then(|| basis.unit_errors());
    let ratios = measured.design.predictors().filter_map(|column| {
        let name = &measured.design.columns[column].name;
        let error = fit.coefficients.iter().find(|of| of.term == *name)?.std_error?;
        let independent = unit_errors.as_ref()?[column].powi(2) * dispersion * rows / fit.n as f64;
        finite(error * error / independent).filter(|_| !measured.design.absorbs())
    });
    let (range, design_effect) =
        ((mean - 4.0 * spread, mean + 4.0 * spread), ratios.fold(1.0, f64::max));
    drop(partialled);
    Ok(Probed { gaps, together, range, design_effect, moments })
}

pub(super) fn allows_for_dependence(fit: &Fit) -> bool {
    !fit.options().cluster.is_empty() || fit.has_serial_errors()
}

/// The moments of the predictors, the probes, the squared linear predictor and the working
/// residual, weighted by the information.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProbePass {
    design: Design,
    plan: Plan,
    predictor: GlmPredictor,
}

impl Pass for ProbePass {
    /// With the sums of the linear predictor's powers from 0 to 2.
    type State = (Sums, [f64; 3]);

    fn start(&self) -> Self::State {
        (self.plan.start(), [0.0; 3])
    }

    fn fold(&self, (sums, powers): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let (at, rows) = (self.predictor.evaluate(&self.design, block), block.len());
        for eta in at.eta[..rows].iter().filter(|eta| !eta.is_nan()) {
            *powers = [powers[0] + 1.0, powers[1] + eta, powers[2] + eta * eta];
        }
        // The link bends the offset too, but a square of the predictors alone is the usual test.
        let mut squares = [0.0; BLOCK_ROWS];
        self.predictor.coefficients.line.evaluate(&self.design, block, &mut squares);
        let (squares, residuals) = (squares.map(|eta| eta * eta), at.working_residuals());
        let numbers = [&block.numbers[..], &[&squares[..rows], &residuals[..rows]]].concat();
        self.plan.add(sums, &numbers, &block.factors, Some(&at.information.map(f64::sqrt)[..rows]));
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, more: Self::State, recode: &Recode<'_>) -> Result<()> {
        self.plan.merge(&mut state.0, &more.0, recode);
        add_all(&mut state.1, &more.1);
        Ok(())
    }
}
