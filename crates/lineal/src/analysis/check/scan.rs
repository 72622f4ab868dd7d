//! The one pass over the residuals that feeds every verdict.

use serde::{Deserialize, Serialize};

use super::InfluentialRow;
use super::classic::{ClassicSums, Lag};
use super::group_sums::GroupSums;
use super::groups::{Grouping, groupings};
use super::influential::Influential;
use super::ordered::{Neighbours, Ordered};
use super::piles::Piles;
use super::probes::Probed;
use super::spread::{SpreadPlan, SpreadSums};
use super::stretches::Stretches;
use super::suspects::{Point, SuspectPlan, Suspects};
use crate::analysis::picture::{Drawn, PicturePass};
use crate::base::{BLOCK_ROWS, Result, add_all, dot, norm};
use crate::design::{Block, CONSTANT, Design, Expr, LinearCombination};
use crate::fit::{Fit, Residuals};
use crate::infer::{ByGroup, LEVERAGE_ONE};
use crate::moments::{Basis, Measured, Root, Whitening};
use crate::pass::{Executor, Pass, Recode};

/// How many slopes' standard errors are watched.
const WATCHED: usize = 24;
/// The normal's 2.5, 10, 25, 50, 75, 90 and 97.5% points, each with the share below it.
pub(super) const POINTS: [(f64, f64); 7] = [
    (-1.959963984540054, 0.025),
    (-1.2815515655446004, 0.1),
    (-0.6744897501960817, 0.25),
    (0.0, 0.5),
    (0.6744897501960817, 0.75),
    (1.2815515655446004, 0.9),
    (1.959963984540054, 0.975),
];

/// A *direction* is a weight for each row, of unit length: a probe, or the weights by which one
/// estimate averages the responses. Its score in a row is that weight times the residual.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScanPass {
    /// The fit's own residuals, over the probed design.
    residuals: Residuals,
    /// The residuals with any missed curve taken out, over their standard deviation.
    cleaned: LinearCombination,
    directions: Whitening,
    count: usize,
    /// How many of the directions, from the first, are probes.
    probes: usize,
    /// The time, unless the rows are on a cluster.
    time: Option<usize>,
    stretch: f64,
    /// The origin of the model's columns, and the middle and the spread of the fitted values.
    origin: Vec<f64>,
    fitted: (f64, f64),
    spread: SpreadPlan,
    suspects: SuspectPlan,
    groupings: Vec<Grouping>,
    /// With no rows yet.
    piles: Piles,
    /// Pictures need the same residuals and leverages, which are most of the cost.
    pictures: Option<PicturePass>,
}

/// The sums for one direction `a`. `e` is the fit's residual and `r` the cleaned one, each over
/// its standard deviation.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Direction {
    /// `Σ a²` and `Σ a⁴`.
    pub squares: f64,
    pub fourths: f64,
    /// `Σ a e`.
    pub score: f64,
    /// `Σ (a r)²`, and the same corrected for leverage: as HC3 for a probe, else as HC2.
    pub variance: f64,
    pub corrected: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    pub(super) directions: Vec<Direction>,
    /// The powers 0 to 4 of the standardised cleaned residuals.
    pub(super) powers: [f64; 5],
    /// How many of those are below each of the [`POINTS`].
    pub(super) below: [f64; 7],
    /// For each cluster: `Σ r`, `Σ r²`, `Σ r⁴`, then each direction's score.
    pub(super) clusters: Vec<ByGroup>,
    pub(super) neighbours: Neighbours,
    pub(super) classic: ClassicSums,
    pub(super) spread: SpreadSums,
    /// For each of the pass's groupings.
    pub(super) groups: Vec<GroupSums>,
    pub(super) piles: Piles,
    /// For each row: `r`, `e`, the fitted value, then each direction's score.
    series: Stretches,
    suspects: Suspects,
    pub(super) influential: Influential,
    pub(super) pictures: Option<Drawn>,
}

pub(super) struct Scanned {
    pub n: f64,
    /// The standard deviation of the fit's own residuals.
    pub sigma: f64,
    pub sums: Sums,
    pub spread: SpreadPlan,
    /// How many of the directions are probes. The constant's, if there is one, is the last of them.
    pub probes: usize,
    /// The lag sums in order of time, if that is declared and the rows are here.
    pub ordered: Option<Ordered>,
    pub influential: Vec<InfluentialRow>,
    pub whitener: Root,
    /// The column of each direction after the probes, or `None` for the fitted mean.
    pub watched: Vec<Option<usize>>,
    pub groupings: Vec<Grouping>,
    pub points: Vec<Point>,
    pub read_by_part: Vec<u64>,
}

pub(super) fn scan(
    executor: &Executor<'_>,
    (fit, measured): (&Fit, &Measured),
    mut residuals: Residuals,
    probed: &Probed,
    pictures: Option<&PicturePass>,
) -> Result<Scanned> {
    let (design, moments) = (&probed.design, &measured.moments);
    let root = measured.exogenous_basis().whitener();
    let mut origin = root.origin.clone();
    origin.resize(design.columns.len(), 0.0);
    let probes = probed.best.iter().map(|(_, line)| line);
    let probes = probes.chain(probed.constant.iter().map(|(line, _)| line));
    let mut lines: Vec<LinearCombination> = probes.cloned().collect();
    let probes = lines.len();
    let (watched, estimates) = estimates(measured, &root);
    let estimates = estimates.iter().map(|line| line.replacing(0..0, &[], &root.origin));
    let estimates: Vec<LinearCombination> = estimates.collect();
    let suspects =
        SuspectPlan::new(measured, &root, &Root::of_lines(&estimates, root.origin.clone()));
    lines.extend(estimates);
    lines.iter_mut().for_each(|line| *line = line.replacing(0..0, &[], &origin));

    let mut cleaned = probed.residual.clone();
    cleaned.slopes.iter_mut().for_each(|slope| *slope /= probed.sigma);
    residuals.design = design.clone();
    let groupings = groupings(fit, &mut residuals.design, executor.source());
    let response = design.response_column();
    let fitted = match probed.constant {
        None => (moments.mean(response), moments.spread(response)),
        Some(_) => (0.0, moments.length(response) / moments.length(CONSTANT)),
    };
    let pass = ScanPass {
        cleaned,
        directions: Whitening::new(&Root::of_lines(&lines, origin)),
        count: lines.len(),
        probes,
        time: design.time.filter(|_| !executor.is_remote()),
        stretch: design.time.map_or(0.0, |time| Stretches::length(measured, time)),
        origin: root.origin.clone(),
        fitted,
        spread: SpreadPlan::new(measured, &residuals),
        suspects,
        groupings,
        piles: Piles::new(measured),
        residuals,
        pictures: pictures.cloned(),
    };
    let folded = executor.run(&pass.design().frame, &pass)?;
    let influential = folded.state.influential.located(executor, &folded.read_by_part);
    let mut sums = folded.state;
    let series = std::mem::replace(&mut sums.series, Stretches::new(0.0));
    let (n, sigma) = (folded.tally.used as f64, pass.residuals.sigma);
    let ordered = pass
        .time
        .map(|time| Ordered::new(series, design.frame.kind_of(time), (n, sums.classic.lag)));
    let (points, read_by_part) =
        (std::mem::take(&mut sums.suspects).into_points(), folded.read_by_part);
    let (whitener, groupings) = (root, pass.groupings);
    Ok(Scanned {
        n,
        sigma,
        sums,
        spread: pass.spread,
        probes,
        ordered,
        influential,
        whitener,
        watched,
        groupings,
        points,
        read_by_part,
    })
}

/// The directions of the first slopes and of the fitted mean, with the slopes' columns.
fn estimates(measured: &Measured, root: &Root) -> (Vec<Option<usize>>, Vec<LinearCombination>) {
    let moments = &measured.moments;
    let mut slopes: Vec<usize> =
        root.columns.iter().copied().filter(|&column| column != CONSTANT).collect();
    slopes.sort_by_key(|&column| (!measured.design.columns[column].is_dense, column));
    slopes.truncate(WATCHED);
    let columns = slopes.iter().copied().map(Some).chain([None]).collect();
    let slopes = slopes.iter().map(|&slope| {
        let along = moving_with(measured, slope);
        root.times_columns(|of| {
            along.iter().find(|(column, _)| *column == of).map_or(0.0, |of| of.1)
        })
    });
    let mean = root.times_columns(|column| moments.mean(column) - root.origin[column]);
    let direction = |mut whitened: Vec<f64>| {
        let length = norm(&whitened).max(f64::MIN_POSITIVE);
        whitened.iter_mut().for_each(|entry| *entry /= length);
        root.weighted_sum(&whitened)
    };
    (columns, slopes.chain([mean]).map(direction).collect())
}

/// How far each column moves for a step in one. In a hierarchical model a number takes its powers
/// along: beside a square, its own coefficient is the slope at zero, whose wide error would hide how
/// the groups' slopes differ.
fn moving_with(measured: &Measured, column: usize) -> Vec<(usize, f64)> {
    let Measured { design, moments, .. } = measured;
    let expr = |column: usize| &design.frame.numbers[design.columns[column].number].expr;
    let is_power = |&other: &usize| {
        design.columns[other].is_dense
            && matches!(expr(other), Expr::Power(base, ..) if **base == *expr(column))
    };
    let applies = !design.random.is_empty() && design.columns[column].is_dense;
    let powers = design.predictors().filter(|_| applies).filter(is_power);
    let slope = |power| Basis::new(moments, [CONSTANT, column]).regress(power).estimates[column];
    powers.map(|power| (power, slope(power))).chain([(column, 1.0)]).collect()
}

fn times(values: &mut [f64], factors: &[f64]) {
    values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

impl ScanPass {
    fn design(&self) -> &Design {
        &self.residuals.design
    }

    /// Each direction's weights for a block's rows.
    fn weights(&self, block: &Block<'_>, roots: &[f64]) -> Vec<f64> {
        let mut weights = self.directions.apply(self.design(), block);
        if block.weights.is_some() {
            weights.chunks_exact_mut(block.len()).for_each(|own| times(own, roots));
        }
        weights
    }

    /// Adds each direction's sums, and turns its weights into its scores.
    fn add_directions(
        &self,
        sums: &mut [Direction],
        mut scores: Vec<f64>,
        [e, r, leverage]: [&[f64]; 3],
    ) -> Vec<f64> {
        let inflation: [f64; BLOCK_ROWS] =
            std::array::from_fn(|row| leverage.get(row).map_or(0.0, |h| 1.0 / (1.0 - h).max(1e-9)));
        for (index, (sums, a)) in sums.iter_mut().zip(scores.chunks_exact_mut(e.len())).enumerate()
        {
            sums.squares += dot(a, a, |a, _| a * a);
            sums.fourths += dot(a, a, |a, _| (a * a) * (a * a));
            sums.score += dot(a, e, |a, e| a * e);
            if index < self.probes {
                let rows = a.iter().zip(r).zip(leverage);
                let left_out = rows.map(|((a, r), h)| a * r / (1.0 - h - a * a).max(1e-9));
                sums.corrected += left_out.map(|score| score * score).sum::<f64>();
            }
            times(a, r);
            sums.variance += dot(a, a, |score, _| score * score);
            if index >= self.probes {
                sums.corrected += dot(a, &inflation, |score, inflation| score * score * inflation);
            }
        }
        scores
    }
}

impl Pass for ScanPass {
    type State = Sums;

    fn start(&self) -> Sums {
        let by_cluster = |&factor: &usize| ByGroup::new(factor, 3 + self.count);
        Sums {
            directions: vec![Direction::default(); self.count],
            powers: [0.0; 5],
            below: [0.0; 7],
            clusters: self.design().clusters.iter().map(by_cluster).collect(),
            neighbours: Neighbours::default(),
            classic: ClassicSums::new(self.origin.len()),
            spread: self.spread.start(),
            groups: self
                .groupings
                .iter()
                .map(|_| GroupSums::new(!self.design().random.is_empty()))
                .collect(),
            piles: self.piles.clone(),
            suspects: Suspects::default(),
            series: Stretches::new(self.stretch),
            influential: Influential::default(),
            pictures: self.pictures.as_ref().map(Pass::start),
        }
    }

    fn fold(&self, sums: &mut Sums, block: &Block<'_>) -> Result<()> {
        let (design, rows) = (self.design(), block.len());
        let values = self.residuals.evaluate(block);
        let mut roots = [1.0; BLOCK_ROWS];
        block.root_weights(&mut roots);
        let unit = self.residuals.sigma.recip();
        let (mut e, mut r) = (values.residual.map(|residual| residual * unit), [0.0; BLOCK_ROWS]);
        self.cleaned.evaluate(design, block, &mut r);
        let (e, r, leverage) = (&mut e[..rows], &mut r[..rows], &values.leverage[..rows]);
        times(e, &roots);
        times(r, &roots);
        let weights = self.weights(block, &roots);
        for (groups, by) in sums.groups.iter_mut().zip(&self.groupings) {
            let hashes = (0..rows).map(|row| by.of(block, row));
            groups.add(hashes, [r, &weights[self.probes * rows..], leverage]);
        }
        let scores = self.add_directions(&mut sums.directions, weights, [e, r, leverage]);

        // A row of leverage 1 has no residual to speak of.
        let informative = || r.iter().zip(leverage).filter(|(_, h)| 1.0 - **h >= LEVERAGE_ONE);
        let standardized: Vec<f64> = informative().map(|(r, h)| r / (1.0 - h).sqrt()).collect();
        add_powers(&mut sums.powers, &standardized);
        for (below, (point, _)) in sums.below.iter_mut().zip(POINTS) {
            *below +=
                dot(&standardized, &standardized, |value, _| if value < point { 1.0 } else { 0.0 });
        }
        for groups in &mut sums.clusters {
            let mut add = groups.adder(block)?;
            for (row, r) in r.iter().enumerate() {
                let own = [*r, r * r, r.powi(4)].into_iter();
                own.chain(scores[row..].iter().step_by(rows).copied())
                    .enumerate()
                    .for_each(|(index, value)| add(row, index, value));
            }
        }

        self.suspects.add(&mut sums.suspects, (design, block), &values, [e, &roots]);
        sums.piles.add(block);
        sums.neighbours.merge(Neighbours::new(r, design.responses_in(block)));

        let (middle, spread) = self.fitted;
        let offset = design.offset.map(|offset| block.numbers[offset]);
        // Groups' effects are no part of the columns that `middle` and `spread` describe.
        let within = design
            .has_groups()
            .then(|| block.numbers[design.columns[design.response_column()].number]);
        let fitted = |row: usize| match within {
            Some(response) => response[row] - values.residual[row],
            None => values.fitted[row] - offset.map_or(0.0, |offset| offset[row]),
        };
        let fitted: Vec<f64> = (0..rows).map(|row| (fitted(row) - middle) / spread).collect();
        if let Some(time) = self.time {
            let columns = [&*r, &*e, &fitted].into_iter().chain(scores.chunks_exact(rows));
            sums.series.add(block.numbers[time], &columns.collect::<Vec<_>>());
        }
        sums.classic.add(design, block, &self.origin, [&fitted, e, &roots]);
        sums.classic.lag.merge(Lag::new(e));
        self.spread.add(&mut sums.spread, design, block, [&fitted, r, leverage]);
        sums.influential.add(&self.residuals, block, &values);
        if let Some((pass, state)) = self.pictures.as_ref().zip(sums.pictures.as_mut()) {
            pass.add(state, block, values);
        }
        Ok(())
    }

    fn merge(&self, sums: &mut Sums, later: Sums, recode: &Recode<'_>) -> Result<()> {
        for (total, more) in sums.directions.iter_mut().zip(later.directions) {
            total.squares += more.squares;
            total.fourths += more.fourths;
            total.score += more.score;
            total.variance += more.variance;
            total.corrected += more.corrected;
        }
        add_all(&mut sums.powers, &later.powers);
        add_all(&mut sums.below, &later.below);
        let mut clusters = sums.clusters.iter_mut().zip(&later.clusters);
        clusters.try_for_each(|(groups, more)| groups.merge(more, recode))?;
        sums.groups.iter_mut().zip(later.groups).for_each(|(groups, more)| groups.merge(more));
        sums.piles.merge(later.piles);
        sums.suspects.merge(later.suspects);
        sums.neighbours.merge(later.neighbours);
        sums.classic.merge(later.classic);
        sums.spread.merge(later.spread);
        sums.influential.merge(later.influential);
        if let (Some(pass), Some(state), Some(more)) =
            (&self.pictures, &mut sums.pictures, later.pictures)
        {
            pass.merge(state, more, recode)?;
        }
        sums.series.merge(later.series)
    }
}

/// Adds the powers 0 to 4 of some values.
pub(super) fn add_powers(powers: &mut [f64; 5], values: &[f64]) {
    powers[0] += values.len() as f64;
    powers[1] += dot(values, values, |x, _| x);
    powers[2] += dot(values, values, |x, _| x * x);
    powers[3] += dot(values, values, |x, _| x * x * x);
    powers[4] += dot(values, values, |x, _| (x * x) * (x * x));
}

/// The skewness and the kurtosis, from the sums of the powers 0 to 4.
pub(super) fn shape(powers: [f64; 5]) -> (f64, f64) {
    let [_, mean, second, third, fourth] = powers.map(|sum| sum / powers[0]);
    let variance = second - mean * mean;
    let third_central = third - 3.0 * mean * second + 2.0 * mean.powi(3);
    let fourth_central =
        fourth - 4.0 * mean * third + 6.0 * mean * mean * second - 3.0 * mean.powi(4);
    (third_central / variance.powf(1.5), fourth_central / (variance * variance))
}
