//! Whether the errors' spread depends on the fitted value or on the predictors.

use serde::{Deserialize, Serialize};

use super::judge::{Evidence, FEW, MENTIONED, WIDER_ERRORS, two_digits};
use super::ordered::widening;
use super::powers::Power;
use super::result::EVIDENCE;
use super::scan::{Direction, shape};
use super::{Assumption, Premise, Verdict};
use crate::base::{CLUSTER, Distribution, FAMILY, Gram, Panel, SE, Shift, words};
use crate::design::{Block, CONSTANT, Design, ONE, Sample};
use crate::fit::Residuals;
use crate::infer::LEVERAGE_ONE;
use crate::moments::{Basis, Measured, Moments};

/// How many columns without a level, and how many with one, the spread is regressed on.
const COLUMNS: usize = 24;
/// Clipping the inputs at this many deviations, and `r²` at its square, keeps skewed predictors
/// and heavy tails from passing for uneven spread.
const CLIP: f64 = 2.0;
/// Spread that varies by this factor makes prediction intervals mislead.
const UNEVEN: f64 = 1.5;

// The columns that are summed. The predictors and their squares follow.
const CLIPPED: usize = 1;
const UNCLIPPED: usize = 2;
const FITTED: usize = 3;
const TIME: usize = 5;
const WEIGHT: usize = 7;
const PREDICTORS: usize = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct SpreadPlan {
    /// Numbers of the frame, each with its mean and standard deviation.
    dense: Vec<(usize, f64, f64)>,
    /// Design columns that are a level's indicator.
    levels: Vec<usize>,
    /// The standard deviation of the fitted values, in the units in which they arrive. With
    /// instruments they are tied to the error, and are left out.
    fitted: Option<f64>,
    /// The time with its middle and about its standard deviation, unless it is a predictor.
    time: Option<(usize, f64, f64)>,
    /// The weights, and the logarithm of their least.
    weights: Option<(usize, f64)>,
    sample: Option<Sample>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SpreadSums {
    rows: u64,
    gram: Gram,
    #[serde(skip)]
    panel: Panel,
}

impl SpreadSums {
    pub fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.gram.merge(&later.gram);
    }
}

impl SpreadPlan {
    pub fn new(measured: &Measured, residuals: &Residuals) -> Self {
        let Measured { design, moments, .. } = measured;
        let varies = |&column: &usize| column != CONSTANT && !moments.is_constant(column);
        let varying = || design.exogenous().into_iter().filter(varies);
        let dense = varying().filter(|&column| design.columns[column].is_dense);
        let dense = dense.map(|column| {
            (design.columns[column].number, moments.mean(column), moments.spread(column))
        });
        let levels = varying().filter(|&column| design.columns[column].number == ONE);
        let unexplained = residuals.df
            * (residuals.sigma / moments.centered_length(design.response_column()).value()).powi(2);
        let dense = Vec::from_iter(dense.take(COLUMNS));
        let expr = |number: usize| &design.frame.numbers[number].expr;
        let is_new = |&time: &usize| {
            measured.spans[time].radius() > 0.0 && dense.iter().all(|of| expr(of.0) != expr(time))
        };
        let time = |time: usize| {
            (time, measured.spans[time].middle(), measured.spans[time].radius() / 3f64.sqrt())
        };
        Self {
            time: design.time.filter(is_new).map(time),
            weights: design.frame.weights.map(|of| (of, measured.spans[of].min.ln())),
            dense,
            levels: levels.take(COLUMNS).collect(),
            fitted: Some((1.0 - unexplained).sqrt())
                .filter(|spread| *spread > 1e-6 && !design.is_instrumented()),
            sample: Sample::of(&measured.read_by_part, moments.n),
        }
    }

    fn width(&self) -> usize {
        PREDICTORS + 2 * self.dense.len() + self.levels.len()
    }

    pub fn start(&self) -> SpreadSums {
        SpreadSums { rows: 0, gram: Gram::new(self.width()), panel: Panel::default() }
    }

    pub fn add(
        &self,
        sums: &mut SpreadSums,
        design: &Design,
        block: &Block<'_>,
        [fitted, r, leverage]: [&[f64]; 3],
    ) {
        let is_sampled =
            |row: usize| self.sample.as_ref().is_none_or(|sample| sample.contains(block.id(row)));
        let rows: Vec<usize> = (0..block.len())
            .filter(|&row| is_sampled(row) && 1.0 - leverage[row] >= LEVERAGE_ONE)
            .collect();
        if rows.is_empty() {
            return;
        }
        sums.rows += rows.len() as u64;
        sums.panel.reset(self.width(), rows.len());
        let (mut next, mut values) = (0, Vec::new());
        let mut load = |value: &dyn Fn(usize) -> f64| {
            values.clear();
            values.extend(rows.iter().map(|&row| value(row)));
            sums.panel.load(next, &values, Shift::NONE, None);
            next += 1;
        };
        let squared = |row: usize| r[row] * r[row] / (1.0 - leverage[row]);
        load(&|_| 1.0);
        load(&|row| squared(row).min(CLIP * CLIP));
        load(&squared);
        let fitted = (fitted, 0.0, self.fitted.unwrap_or(f64::INFINITY));
        let time = self.time.unwrap_or((ONE, 0.0, f64::INFINITY));
        let numbers = [&time]
            .into_iter()
            .chain(&self.dense)
            .map(|&(number, mean, spread)| (block.numbers[number], mean, spread));
        for (at, (values, mean, spread)) in [fitted].into_iter().chain(numbers).enumerate() {
            let standard = |row: usize| ((values[row] - mean) / spread).clamp(-CLIP, CLIP);
            load(&standard);
            load(&|row| standard(row).powi(2));
            if FITTED + 2 * at == TIME {
                load(&|row| {
                    self.weights.map_or(0.0, |(of, least)| block.numbers[of][row].ln() - least)
                });
            }
        }
        let mut indicators = vec![0.0; self.levels.len() * block.len()];
        let end = self.levels.last().map_or(0, |last| last + 1);
        design.for_each_level(block, end, |row, column, value| {
            if let Ok(index) = self.levels.binary_search(&column) {
                indicators[index * block.len() + row] = value;
            }
        });
        indicators.chunks_exact(block.len()).for_each(|indicator| load(&|row| indicator[row]));
        sums.gram.add(&sums.panel);
    }
}

impl Evidence<'_> {
    /// What each squared residual is worth, as evidence. The rows of one cell share what its mean
    /// leaves, so that two of them only mirror each other.
    pub fn free_share(&self) -> f64 {
        let design = &self.measured.design;
        let makes_cells = |&&column: &&usize| {
            let parts = &design.terms[design.columns[column].term].parts;
            // As in a factorial that is coded as -1 and 1.
            let radius = self.measured.spans[design.columns[column].number].radius();
            let is_two_valued = self.measured.is_binary(column)
                || (self.measured.moments.spread(column) / radius - 1.0).abs() < 1e-9;
            column != CONSTANT
                && (parts.iter().any(|part| part.coding.factor().is_some()) || is_two_valued)
        };
        let cells = self.scanned.whitener.columns.iter().filter(makes_cells).count() as u64
            + design.absorbed.parameters;
        ((self.scanned.n - cells as f64) / self.scanned.sums.powers[0]).min(1.0)
    }

    /// An estimate's standard error under uneven spread, over its ordinary one.
    fn for_spread(&self, direction: &Direction) -> f64 {
        let mean_square = self.scanned.sums.powers[2] / self.scanned.sums.powers[0];
        (direction.corrected / direction.squares / mean_square).sqrt()
    }

    /// Engle's test for large errors following large ones in a long series, and the typical factor
    /// between spreads that it implies.
    fn volatility(&self) -> Option<(f64, f64)> {
        let ordered = self.scanned.ordered.as_ref().filter(|of| of.by_time.is_none())?;
        let (lag, rows) = (ordered.cleaned, ordered.share * self.scanned.n);
        let excess = shape(self.scanned.sums.powers).1 - 1.0;
        // Errors that carry over pass the square of their correlation on to their squares.
        let correlation = (rows * lag.squared_products / lag.squares.powi(2) - 1.0) / excess
            - lag.correlation().powi(2);
        let p_value = Distribution::ChiSquared(1.0).upper_tail(rows * correlation.max(0.0).powi(2));
        let applies = self.fit.n >= FEW && lag.correlation().abs() < 0.3 && p_value.is_finite();
        applies.then(|| (p_value, (correlation.max(0.0).powi(2) * excess).ln_1p().sqrt().exp()))
    }

    /// The one input that the spread follows most, in words, with Cook and Weisberg's p-value for it.
    fn likeliest_spread(&self, moments: &Moments) -> Option<(String, f64)> {
        let (plan, design) = (&self.scanned.spread, &self.measured.design);
        let numbers = plan.time.iter().map(|of| (TIME, of.0));
        let numbers = numbers
            .chain(plan.dense.iter().enumerate().map(|(at, of)| (PREDICTORS + 2 * at, of.0)));
        let numbers =
            numbers.map(|(at, number)| (at, format!("`{}`", design.frame.numbers[number].name)));
        let levels = (PREDICTORS + 2 * plan.dense.len()..).zip(&plan.levels);
        let levels = levels.map(|(at, &column)| (at, format!("`{}`", design.columns[column].name)));
        let correlation = |input: usize, with: usize| moments.correlation(input, with);
        // Of inputs that say the same, a named one says more than the fitted value.
        let inputs = [(FITTED, "the fitted value"), (WEIGHT, "the weights, once they are applied")]
            .map(|(at, name)| (at, name.to_owned()))
            .into_iter()
            .chain(numbers)
            .chain(levels);
        let inputs = Vec::from_iter(inputs.filter(|of| {
            !moments.is_constant_but_for_rounding(of.0) && correlation(of.0, CLIPPED).is_finite()
        }));
        let strength =
            |at: usize| correlation(at, CLIPPED).abs() * if at == FITTED { 0.99 } else { 1.0 };
        let (at, name) = inputs.iter().max_by(|a, b| strength(a.0).total_cmp(&strength(b.0)))?;
        let explained = correlation(*at, UNCLIPPED) * moments.centered_length(UNCLIPPED).value()
            / moments.mean(UNCLIPPED);
        let p_value = Distribution::ChiSquared(1.0)
            .upper_tail(self.free_share() * explained * explained / 2.0);
        // A spread that is widest in the middle, or at both ends, follows no one input.
        let is_clear = moments.n as f64 * correlation(*at, CLIPPED).powi(2) > 4.0;
        let is_indicator = design.predictors().any(|of| {
            format!("`{}`", design.columns[of].name) == *name && self.measured.is_binary(of)
        });
        let verb = match (correlation(*at, CLIPPED) > 0.0, !is_indicator) {
            (true, true) => "grows with",
            (false, true) => "falls with",
            (true, false) => "is wider for",
            (false, false) => "is narrower for",
        };
        is_clear.then(|| (format!("{verb} {name}"), p_value))
    }

    /// With the typical factor between two rows' spreads.
    pub fn constant_variance(&self) -> (Assumption, f64) {
        let SpreadSums { rows, gram, .. } = &self.scanned.sums.spread;
        let (moments, n) = (Moments::of_gram(gram, *rows), *rows as f64);
        // Koenker's test, and how widely the variance that these columns predict varies.
        let test = |(columns, share): (std::ops::Range<usize>, f64)| {
            let rows_worth = n * share * self.free_share();
            let columns = [CONSTANT].into_iter().chain(columns.take(*rows as usize / 5));
            let basis = Basis::new(&moments, columns);
            let df = basis.rank() as f64 - 1.0;
            let [(clipped, _), (share, variance)] = [CLIPPED, UNCLIPPED].map(|column| {
                let total = moments.centered_length(column).value();
                (1.0 - (basis.regress(column).residual.value() / total).powi(2), total * total / n)
            });
            let predicted = (share - df * (1.0 - share) / (n - df - 1.0)).max(0.0) * variance
                / moments.mean(UNCLIPPED).powi(2);
            let p_value = || Distribution::ChiSquared(df).upper_tail(rows_worth * clipped);
            (df > 0.0 && clipped.is_finite()).then(|| (p_value(), predicted.ln_1p().sqrt().exp()))
        };
        // Squares of errors that carry over do so too, and so drift over time by chance.
        let ordered = self.scanned.ordered.as_ref().filter(|of| of.by_time.is_none());
        let drift = ordered.map_or(1.0, |of| widening(of.cleaned.correlation().powi(2)).powi(2));
        let tests = [
            (FITTED..TIME, 1.0),
            (TIME..WEIGHT, drift.recip()),
            (WEIGHT..PREDICTORS, 1.0),
            (PREDICTORS..gram.size(), 1.0),
        ];
        let clustering = self.volatility();
        let tests: Vec<_> = tests.into_iter().filter_map(test).chain(clustering).collect();
        let Some(p_value) = tests.iter().map(|test| test.0).reduce(f64::min) else {
            let why = "There is nothing here for the spread to depend on.";
            return (Premise::ConstantVariance.untestable(why), 1.0);
        };
        let spread = tests.iter().map(|test| test.1).fold(1.0, f64::max);
        let (column, ratio) =
            self.worst_estimate(|_, direction| self.for_spread(direction).ln().abs().exp());

        let likeliest = match clustering.filter(|of| of.0 == p_value && p_value < EVIDENCE) {
            Some(_) => Some(("comes in calm and stormy spells".to_owned(), p_value)),
            None => self.likeliest_spread(&moments),
        };
        let (size, misleads) = (two_digits(spread), spread >= UNEVEN);
        let found = Premise::ConstantVariance.graded(self.shared(p_value * tests.len() as f64), spread.max(ratio), misleads || ratio >= WIDER_ERRORS, |verdict| match verdict {
            Verdict::Ok if let Some((follows, own)) = &likeliest && *own < MENTIONED && self.fit.n < FEW => format!("No clear sign of uneven spread. Cook and Weisberg's test hints that it {follows} (p = {}), but there are too few rows for a test that allows for heavy tails to confirm it.", words::number(*own, 1)),
            Verdict::Ok => self.no_sign("of uneven spread"),
            Verdict::Minor if spread >= 1.3 => format!("The errors' spread varies by about {size} times between rows: too little to move the standard errors, but prediction intervals are somewhat off."),
            Verdict::Minor => format!("The errors' spread varies by about {size} times between rows: real, but too little to matter."),
            _ => {
                let intervals = if misleads { "prediction intervals mislead, and " } else { "" };
                let errors = self.off_by_spread((column, ratio));
                let is = if verdict == Verdict::Fail { "is" } else { "looks" };
                let follows = likeliest.as_ref().map_or_else(String::new, |of| format!(", and {}", of.0));
                format!("The spread {is} uneven{follows}: errors are about {size} times wider for some rows than for others, so {intervals}{errors}.")
            }
        });
        let found = match self.robust_errors() {
_ if self.asked.has_robust_errors() && !self.lacks_errors() => found
                .handled("The chosen standard errors allow for that; prediction intervals do not."),
            // Clusters allow for uneven spread too.
Some((_, errors)) => self.with_errors(found, self.clear_cluster().unwrap_or(SE.is(errors))),
            None if self.asked.hierarchy.is_some() => found.adding(&format!(
                "A hierarchical model has no errors that allow for that. {} the random terms and use {CLUSTER}.",
if Power::of(&self.measured.design).is_some() { "Drop" } else { "Transform the response, or drop" })),
            None => found,
        };
        let design = &self.measured.design;
        if self.measured.is_binary(design.response_column())
            && !design.has_groups()
            && !design.is_instrumented()
        {
            let why = format!(
                "The spread of a yes or a no follows from its probability, which a line may put below 0 or above 1: {} models both.",
                FAMILY.is("binomial")
            );
            return (found.adding(&why), spread);
        }
        (found, spread)
    }
}
