//! Data from a known line and, on request, with one assumption broken.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, StandardNormal, StandardUniform};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::base::{Error, INTERCEPT, NOISE, ROWS, Result, SLOPES, say, scramble, words};

/// About how many values a part holds.
const PART_VALUES: usize = 1 << 16;
/// The share of each error that the next inherits, when they are correlated.
const PERSISTENCE: f64 = 0.8;
/// After this many rows, nothing that `f64` can hold is left of an error.
const MEMORY: usize = 256;
/// Larger settings would overflow the squares that a fit takes.
const LARGEST: f64 = 1e150;

/// What to simulate: `y = intercept + Σ slope × x + error`, with each `x` uniform on 0 to 10.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct Simulation {
    /// How many rows
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = Self::default().rows))]
    pub rows: u64,

    /// The true slopes, one for each predictor: 30,-2,0
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            alias = "slope",
            value_name = "B,...",
            value_delimiter = ',',
            allow_hyphen_values = true,
            default_values_t = Self::default().slopes
        )
    )]
    pub slopes: Vec<f64>,

    /// The true intercept
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "A", allow_hyphen_values = true, default_value_t)
    )]
    pub intercept: f64,

    /// The standard deviation of the errors
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "SD",
            allow_negative_numbers = true,
            default_value_t = Self::default().noise
        )
    )]
    pub noise: f64,

    /// Break this assumption
    #[cfg_attr(feature = "clap", arg(long, value_name = "ASSUMPTION"))]
    pub violate: Option<Violation>,

    /// The same seed gives the same data
    #[cfg_attr(feature = "clap", arg(long, value_name = "S", default_value_t))]
    pub seed: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { rows: 100, slopes: vec![30.0], intercept: 0.0, noise: 20.0, violate: None, seed: 0 }
    }
}

/// The assumptions that a simulation can break, under the names that a check gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
pub enum Violation {
    /// y bends with x
    #[cfg_attr(feature = "clap", value(aliases = ["functional-form", "linearity"]))]
    FunctionalForm,
    /// The errors average twice their standard deviation
    #[cfg_attr(feature = "clap", value(aliases = ["zero-mean"]))]
    ZeroMean,
    /// Something unseen drives both x and y; adds the instrument z
    #[cfg_attr(feature = "clap", value(aliases = ["endogeneity"]))]
    Exogeneity,
    /// Each error inherits 0.8 of the one before; adds the column time
    #[cfg_attr(feature = "clap", value(aliases = ["autocorrelation"]))]
    Independence,
    /// The errors widen as x grows
    #[cfg_attr(feature = "clap", value(aliases = ["constant-variance", "heteroskedasticity"]))]
    ConstantVariance,
    /// Adds a column that is twice x
    #[cfg_attr(feature = "clap", value(aliases = ["no-collinearity", "collinearity"]))]
    NoCollinearity,
    /// The errors are skewed
    Normality,
}

/// Each has random numbers of its own, so that changing one setting leaves the others' alone.
#[derive(Clone, Copy)]
enum Stream {
    Errors,
    Instrument,
    Confounder,
    Predictor(usize),
}

/// Simulates columns in memory, each with its name.
///
/// ```
/// let columns = lineal::simulate(&lineal::Simulation { rows: 5000, ..Default::default() })?;
/// let data = columns.iter().fold(lineal::Table::new(), |data, (name, x)| data.numbers(name, x));
/// let fit = lineal::fit("y ~ x", &data, &Default::default())?;
/// assert_eq!(fit.estimate("x").map(f64::round), Some(30.0));
/// # Ok::<(), lineal::Error>(())
/// ```
pub fn simulate(simulation: &Simulation) -> Result<Vec<(String, Vec<f64>)>> {
    simulation.validate()?;
    let reserve = |name: String| {
        let (mut values, rows) = (Vec::new(), simulation.rows);
        values.try_reserve_exact(rows.try_into().unwrap_or(usize::MAX)).map_err(|_| {
            Error::usage(format!("{} do not fit in memory", words::counted(rows, "row")))
                .help("`lineal simulate -o FILE` streams any number of them")
        })?;
        Ok((name, values))
    };
    let mut columns: Vec<_> = simulation.names().into_iter().map(reserve).collect::<Result<_>>()?;
    for part in (0..).map_while(|index| simulation.part(index)) {
        columns.iter_mut().zip(part).for_each(|((_, values), more)| values.extend(more));
    }
    Ok(columns)
}

impl Simulation {
    /// Refuses settings that are out of range.
    pub fn validate(&self) -> Result<()> {
        let is_usable = |value: &f64| value.abs() <= LARGEST;
        let needs_noise = self.violate.is_some_and(|which| which != Violation::NoCollinearity);
        let (count, noise) = (self.slopes.len(), self.noise);
        let is_wild = !self.slopes.iter().chain([&self.intercept]).all(is_usable);
        let (is_silent, is_loud) = (needs_noise && noise == 0.0, !(0.0..=LARGEST).contains(&noise));
        Error::first_of([
            (self.rows == 0, say!("{ROWS} must be 1 or more")),
            (!(1..=5000).contains(&count), say!("{SLOPES} takes from 1 to 5,000 numbers")),
            (is_wild, say!("{SLOPES} and {INTERCEPT} must be numbers from -1e150 to 1e150")),
            (is_loud, say!("{NOISE} must be a number from 0 to 1e150")),
            (is_silent, say!("this violation is sized by the noise, so {NOISE} must be above 0")),
        ])
    }

    fn predictors(&self) -> Vec<String> {
        match self.slopes.len() {
            1 => vec!["x".to_owned()],
            count => (1..=count).map(|index| format!("x{index}")).collect(),
        }
    }

    /// The columns: the predictors, any that the violation adds, and `y`.
    pub fn names(&self) -> Vec<String> {
        let mut names = self.predictors();
        names.extend(match self.violate {
            Some(Violation::Exogeneity) => Some("z".to_owned()),
            Some(Violation::Independence) => Some("time".to_owned()),
            Some(Violation::NoCollinearity) => names.first().map(|first| format!("twice_{first}")),
            _ => None,
        });
        names.push("y".to_owned());
        names
    }

    /// The formula that shows the violation, and the column that orders the rows if that is needed.
    pub fn revealing_model(&self) -> (String, Option<&'static str>) {
        let names = self.predictors();
        match (self.violate, names.split_first()) {
            (Some(Violation::ZeroMean), _) => ("y ~ 0 + .".to_owned(), None),
            (Some(Violation::Independence), _) => ("y ~ .".to_owned(), Some("time")),
            (Some(Violation::Exogeneity), Some((first, rest))) => {
                let rest = if rest.is_empty() { "1".to_owned() } else { rest.join(" + ") };
                (format!("y ~ {rest} | {first} ~ z"), None)
            }
            _ => ("y ~ .".to_owned(), None),
        }
    }

    fn rows_per_part(&self) -> usize {
        (PART_VALUES / self.slopes.len().max(1)).max(MEMORY)
    }

    /// One run of rows, by column, or `None` past the end. Parts can be made in any order.
    pub fn part(&self, index: usize) -> Option<Vec<Vec<f64>>> {
        let first = (index as u64).checked_mul(self.rows_per_part() as u64)?;
        let left = self.rows.checked_sub(first).filter(|&left| left > 0)?;
        let rows = left.min(self.rows_per_part() as u64) as usize;
        // Part zero of each stream is the past that correlated errors start from.
        let part = index as u64 + 1;
        let predictor = |at| {
            let draws = self.draws(Stream::Predictor(at), part, StandardUniform).take(rows);
            draws.map(|share| rounded(10.0 * share, 4)).collect::<Vec<f64>>()
        };
        let mut columns: Vec<Vec<f64>> = (0..self.slopes.len()).map(predictor).collect();
        let mut y = self.errors(part, columns.first()?);
        match self.violate {
            Some(Violation::Exogeneity) => {
                let instrument = self.confound(part, &mut columns[0], &mut y);
                columns.push(instrument);
            }
            Some(Violation::Independence) => {
                columns.push((first + 1..).take(rows).map(|time| time as f64).collect());
            }
            Some(Violation::NoCollinearity) => {
                columns.push(columns[0].iter().map(|x| 2.0 * x).collect());
            }
            _ => {}
        }
        for (column, slope) in columns.iter().zip(&self.slopes) {
            y.iter_mut().zip(column).for_each(|(y, x)| *y += slope * x);
        }
        // Digits far below the noise say nothing, and are slow to write and to read.
        let decimals = (5.0 - self.noise.log10().floor()).max(0.0) as i32;
        columns.push(y.iter().map(|y| rounded(self.intercept + y, decimals)).collect());
        Some(columns)
    }

    fn draws(
        &self,
        stream: Stream,
        part: u64,
        distribution: impl Distribution<f64>,
    ) -> impl Iterator<Item = f64> {
        let stream = match stream {
            Stream::Errors => 0,
            Stream::Instrument => 1,
            Stream::Confounder => 2,
            Stream::Predictor(at) => 3 + at as u64,
        };
        let key = scramble(scramble(scramble(self.seed) ^ stream) ^ part);
        Xoshiro256PlusPlus::seed_from_u64(key).sample_iter(distribution)
    }

    /// What the line leaves of `y`, for rows with these values of the first predictor.
    fn errors(&self, part: u64, x: &[f64]) -> Vec<f64> {
        let normals = |part| self.draws(Stream::Errors, part, StandardNormal);
        let shaped = |shape: fn(f64, f64) -> f64| -> Vec<f64> {
            x.iter().zip(normals(part)).map(|(x, error)| shape(x - 5.0, error)).collect()
        };
        let errors = match self.violate {
            Some(Violation::FunctionalForm) => {
                shaped(|x, error| error + 0.2 * (x * x - 25.0 / 3.0))
            }
            Some(Violation::ZeroMean) => shaped(|_, error| error + 2.0),
            // The factor's mean square is 1.
            Some(Violation::ConstantVariance) => {
                shaped(|x, error| error * (6.0 + x) / (36.0f64 + 25.0 / 3.0).sqrt())
            }
            Some(Violation::Normality) => {
                self.draws(Stream::Errors, part, Exp1).take(x.len()).map(|e| e - 1.0).collect()
            }
            Some(Violation::Independence) => {
                let fresh = (1.0 - PERSISTENCE * PERSISTENCE).sqrt();
                let past = normals(part - 1).take(self.rows_per_part());
                let shocks = past.skip(self.rows_per_part() - MEMORY).chain(normals(part));
                let inherit = |error: &mut f64, shock: f64| {
                    *error = PERSISTENCE * *error + fresh * shock;
                    Some(*error)
                };
                shocks.scan(0.0, inherit).skip(MEMORY).take(x.len()).collect()
            }
            _ => shaped(|_, error| error),
        };
        errors.iter().map(|error| self.noise * error).collect()
    }

    /// Remakes `x` from an instrument, which it returns, and a confounder that also moves `y`. All
    /// are normal, so that no other assumption breaks.
    fn confound(&self, part: u64, x: &mut [f64], y: &mut [f64]) -> Vec<f64> {
        let normals = |stream| self.draws(stream, part, StandardNormal);
        let instrument: Vec<f64> =
            normals(Stream::Instrument).take(x.len()).map(|z| rounded(z, 4)).collect();
        // Least squares then finds 0.4 of this on top of the slope: half of it, or more.
        let effect = (1.25 * self.slopes[0].abs()).max(self.noise).copysign(self.slopes[0]);
        let causes = instrument.iter().zip(normals(Stream::Confounder));
        for ((x, y), (z, unseen)) in x.iter_mut().zip(y).zip(causes) {
            *x = rounded(5.0 + 1.2 * z + 1.6 * unseen, 4);
            *y += effect * unseen;
        }
        instrument
    }
}

/// To this many decimals, if they can be had exactly.
#[inline]
fn rounded(value: f64, decimals: i32) -> f64 {
    // Adding this leaves no room for a fraction, and needs no call as `round` does.
    const WHOLE: f64 = 1.5 * (1_u64 << 52) as f64;
    let unit = 10f64.powi(decimals.min(22));
    if decimals <= 22 && (value * unit).abs() < 1e15 {
        (value * unit + WHOLE - WHOLE) / unit
    } else {
        value
    }
}
