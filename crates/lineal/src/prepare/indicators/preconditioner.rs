//! Rough inverses of the equations of absorbed factors.
//!
//! Those of any two factors are a graph's Laplacian, but for signs, and a randomised approximate
//! Cholesky factor (Kyng and Sachdeva) inverts that well however badly its levels are linked. The
//! inverses for all pairs of factors are added, which is Schwarz's method.

use std::ops::Range;

use approx_chol::input::{BipartiteFactorWidth2, FactorWidth1};
use approx_chol::{Config, Factor, ScalingPolicy, Side, factorize_complement, factorize_with};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Indicators;
use super::descent::{LANES, Lanes};
use crate::base::{Entry, Error, ErrorKind, Real, Result};

pub(super) enum Preconditioner<'a> {
    Diagonal(Vec<f64>),
    Laplacians(&'a Laplacians),
}

pub(super) struct Laplacians {
    /// Each factor, with the places among the rest of the levels that it solves for.
    factors: Vec<(Factor, Vec<usize>)>,
    /// The diagonal serves the slopes, which form no graph. It is zero for the levels.
    slopes: Vec<f64>,
    /// The library would otherwise start a global pool, which ignores the limit on threads and
    /// does not survive a fork.
    pool: ThreadPool,
}

impl<'a> Preconditioner<'a> {
    pub fn diagonal(of: &Indicators) -> Self {
        Self::Diagonal(inverse_diagonal(of))
    }

    pub fn laplacians(of: &'a Indicators, threads: usize) -> Result<Self> {
        let made = of.laplacians.get_or_init(|| Laplacians::new(of, threads));
        made.as_ref().map(Self::Laplacians).map_err(Error::clone)
    }

    pub fn is_diagonal(&self) -> bool {
        matches!(self, Self::Diagonal(_))
    }

    /// Lanes that are not wanted get any finite value.
    pub fn apply<T: Real>(
        &self,
        sums: &[Lanes<T>],
        effects: &mut [Lanes<T>],
        is_wanted: [bool; LANES],
    ) {
        let scale = |effects: &mut [Lanes<T>], inverses: &[f64]| {
            for ((effect, sum), &inverse) in effects.iter_mut().zip(sums).zip(inverses) {
                *effect = sum.map(|sum| sum * inverse);
            }
        };
        match self {
            Self::Diagonal(inverses) => scale(effects, inverses),
            Self::Laplacians(Laplacians { factors, slopes, pool }) => pool.install(|| {
                scale(effects, slopes);
                let (mut values, mut scratch) = (Vec::new(), Vec::new());
                for (factor, places) in factors {
                    scratch.resize(factor.scratch_len(), 0.0);
                    for lane in (0..LANES).filter(|&lane| is_wanted[lane]) {
                        values.clear();
                        values.extend(places.iter().map(|&place| sums[place][lane].value()));
                        factor
                            .solve_in_place(&mut values, &mut scratch)
                            .expect("the lengths agree");
                        for (&place, &value) in places.iter().zip(&values) {
                            effects[place][lane] = effects[place][lane] + T::from(value);
                        }
                    }
                }
            }),
        }
    }
}

fn inverse_diagonal(of: &Indicators) -> Vec<f64> {
    let mut diagonal = of.rest_weights.clone();
    for entry in &of.across {
        diagonal[entry.column as usize] -=
            entry.value * (entry.value / of.largest_weights[entry.row as usize]);
    }
    // The floor keeps a level that the largest factor determines from magnifying rounding.
    let inverse = |(left, all): (&f64, &f64)| left.max(1e-4 * all).recip();
    diagonal.iter().zip(&of.rest_weights).map(inverse).collect()
}

impl Laplacians {
    fn new(of: &Indicators, threads: usize) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(failure)?;
        let factors = pool.install(|| {
            let mut factors = Vec::new();
            for columns in of.rest_levels() {
                let factor = factor(&of.across, [&(0..of.levels[of.largest]), &columns], true)?;
                factors.push((factor, columns.clone().collect()));
                for rows in of.rest_levels().filter(|rows| rows.start < columns.start) {
                    let factor = self::factor(&of.among, [&rows, &columns], false)?;
                    factors.push((factor, rows.chain(columns.clone()).collect()));
                }
            }
            Result::<_>::Ok(factors)
        })?;
        let mut slopes = inverse_diagonal(of);
        of.rest_levels().for_each(|levels| slopes[levels].fill(0.0));
        Ok(Self { factors, slopes, pool })
    }
}

/// For the links between some rows and columns. It solves for both, unless the rows are eliminated.
fn factor(
    links: &[Entry],
    [rows, columns]: [&Range<usize>; 2],
    eliminates: bool,
) -> Result<Factor> {
    let (mut lefts, mut rights, mut roots) = (Vec::new(), Vec::new(), Vec::new());
    for &Entry { row, column, value } in links {
        if rows.contains(&(row as usize)) && columns.contains(&(column as usize)) && value > 0.0 {
            lefts.push(row - rows.start as u32);
            rights.push(column - columns.start as u32);
            roots.push(value.sqrt());
        }
    }
    let left = FactorWidth1::new(rows.len(), &lefts, None).map_err(failure)?;
    let right = FactorWidth1::new(columns.len(), &rights, None).map_err(failure)?;
    let graph = BipartiteFactorWidth2::scaled(left, right, &roots).map_err(failure)?;
    // Dense elimination subtracts, and would lose light links beside heavy ones.
    let (config, scaling) =
        (Config { exact_max_dim: 0, ..Config::default() }, ScalingPolicy::default());
    match eliminates {
        true => factorize_complement(graph, Side::Right, config, scaling).map_err(failure),
        false => factorize_with(graph, config, scaling).map_err(failure),
    }
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Convergence,
        format!("the absorbed effects could not be solved for: {cause}"),
    )
}
