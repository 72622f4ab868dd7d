//! Least squares from one window's sums.
//!
//! Nearly every window is well conditioned, and is swept, several side by side. The rest go to
//! [`Basis`], which takes many times as long, and alone decides what is aliased and what is exact.

use super::result::{Entry, Windows};
use crate::base::{Double, Note, Shift, note, packed, vectorized, words};
use crate::design::{CONSTANT, Design};
use crate::moments::{Basis, Moments, r_squared};
use crate::spec::Window;

/// A sweep is trusted if the other columns leave each this share of its squares: 16 of 32 digits.
const LEAST_SHARE: f64 = 1e-16;

const LANES: usize = 8;

/// One number of each of several windows, with the high words apart so that their work vectorises.
#[derive(Clone, Copy, Default)]
struct Lanes([f64; LANES], [f64; LANES]);

impl Lanes {
    #[inline(always)]
    fn of(value: impl Fn(usize) -> Double) -> Self {
        let mut all = Self::default();
        for lane in 0..LANES {
            all.set(lane, value(lane));
        }
        all
    }

    #[inline(always)]
    fn at(&self, lane: usize) -> Double {
        Double(self.0[lane], self.1[lane])
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: Double) {
        Double(self.0[lane], self.1[lane]) = value;
    }
}

pub(super) struct Solver<'a> {
    design: &'a Design,
    /// The column of each response.
    responses: Vec<usize>,
    /// Whether each column stands for a level.
    is_level: Vec<bool>,
    can_sweep: bool,
    /// The windows that wait to be solved, and their sums.
    waiting: Vec<Entry>,
    sums: Vec<Lanes>,
    swept: Vec<Lanes>,
    pivots: Vec<Lanes>,
    /// How many fits lack some estimate, and how many lack their errors.
    aliased: u64,
    exact: u64,
}

impl<'a> Solver<'a> {
    pub fn new(design: &'a Design) -> Self {
        let has_level = |term: usize| {
            design.terms[term].parts.iter().any(|part| part.coding.factor().is_some())
        };
        let is_level: Vec<bool> =
            design.columns.iter().map(|column| has_level(column.term)).collect();
        // Levels may stand in for an intercept, which changes what R² means.
        let can_sweep = design.shifts.iter().all(|shift| *shift == Shift::NONE)
            && (design.intercept || !is_level.contains(&true));
        let responses = design.responses.iter().map(|of| design.column_of(of.term)).collect();
        let pivots = vec![Lanes::default(); design.columns.len()];
        Self {
            design,
            responses,
            is_level,
            can_sweep,
            waiting: Vec::new(),
            sums: vec![Lanes::default(); packed(design.columns.len(), 0)],
            swept: Vec::new(),
            pivots,
            aliased: 0,
            exact: 0,
        }
    }

    /// Takes a window, and says whether it will have a fit. An expanding one needs a row to spare.
    pub fn add(&mut self, (group, end): (u32, f64), sums: &[Double], to: &mut Windows) -> bool {
        let n = sums[sums.len() - 1].0 as u64;
        let df = n.saturating_sub(self.design.predictors().len() as u64);
        if df == 0 && to.window == Window::Expanding {
            return false;
        }
        let lane = self.waiting.len();
        self.sums.iter_mut().zip(sums).for_each(|(own, sum)| own.set(lane, sum.normalized()));
        self.waiting.push(Entry {
            group,
            response: 0,
            end,
            n,
            df,
            sigma: f64::NAN,
            r_squared: f64::NAN,
        });
        if self.waiting.len() == LANES {
            self.solve(to);
        }
        true
    }

    /// Adds a fit for each waiting window and response.
    pub fn solve(&mut self, to: &mut Windows) {
        if self.can_sweep {
            self.sweep();
        }
        for lane in 0..self.waiting.len() {
            match self.can_sweep && self.waiting[lane].df > 0 && self.has_digits(lane) {
                true => vectorized!(self.read_off(lane, to)),
                false => self.by_basis(lane, to),
            }
        }
        self.waiting.clear();
    }

    /// Goodnight's sweep on the predictors, which leaves the estimates, the residual squares and minus
    /// the inverse.
    fn sweep(&mut self) {
        self.sums.clone_into(&mut self.swept);
        let (swept, pivots, size) =
            (&mut self.swept[..], &mut self.pivots[..], self.design.columns.len());
        vectorized!(for pivot in self.design.predictors() {
            let place = |at: usize| packed(at.max(pivot), at.min(pivot));
            (0..size).for_each(|at| pivots[at] = swept[place(at)]);
            let divisor = pivots[pivot];
            let inverse = Lanes::of(
                #[inline(always)]
                |lane| Double::ONE / divisor.at(lane),
            );
            for a in (0..size).filter(|&a| a != pivot) {
                let own = pivots[a];
                let multiple = Lanes::of(
                    #[inline(always)]
                    |lane| own.at(lane) * inverse.at(lane),
                );
                for b in (0..=a).filter(|&b| b != pivot) {
                    let (entry, other) = (swept[packed(a, b)], pivots[b]);
                    swept[packed(a, b)] = Lanes::of(
                        #[inline(always)]
                        |lane| entry.at(lane) - multiple.at(lane) * other.at(lane),
                    );
                }
                swept[place(a)] = multiple;
            }
            swept[place(pivot)] = Lanes::of(
                #[inline(always)]
                |lane| -inverse.at(lane),
            );
        });
    }

    fn has_digits(&self, lane: usize) -> bool {
        let [own, left] =
            [&self.sums, &self.swept].map(|of| move |at: usize| of[packed(at, at)].0[lane]);
        self.design.predictors().all(|at| (0.5..1.0 / LEAST_SHARE).contains(&(-left(at) * own(at))))
            && self.responses.iter().all(|&at| left(at) > LEAST_SHARE * own(at))
    }

    #[inline(always)]
    fn read_off(&self, lane: usize, to: &mut Windows) {
        let (entry, predictors) = (self.waiting[lane], self.design.predictors());
        let swept = |a, b| self.swept[packed(a, b)].0[lane];
        for (&column, response) in self.responses.iter().zip(0..) {
            let [squares, sum, weight] = [packed(column, column), packed(column, CONSTANT), 0]
                .map(|at| self.sums[at].at(lane));
            let total = if self.design.intercept { squares - sum * sum / weight } else { squares };
            let residual = self.swept[packed(column, column)].at(lane);
            let variance = residual.0 / entry.df as f64;
            let coefficient = |at| [swept(column, at), (-variance * swept(at, at)).sqrt()];
            let r_squared = if predictors == (0..1) { 0.0 } else { (total - residual).0 / total.0 };
            to.push(
                Entry { response, sigma: variance.sqrt(), r_squared, ..entry },
                predictors.clone().map(coefficient),
            );
        }
    }

    fn by_basis(&mut self, lane: usize, to: &mut Windows) {
        let entry = self.waiting[lane];
        let moments =
            Moments::from_fn(self.design, entry.n, |a, b| self.sums[packed(a, b)].at(lane));
        let basis = Basis::new(&moments, self.design.predictors());
        let (df, mut errors) = (entry.n.saturating_sub(basis.rank() as u64), basis.unit_errors());
        let mut is_known = vec![true; errors.len()];
        for alias in &basis.aliases {
            is_known[alias.column] = false;
            // Without the reference level, the others' coefficients would be measured from another.
            alias
                .relation
                .iter()
                .for_each(|&(column, _)| is_known[column] &= !self.is_level[alias.column]);
        }
        errors
            .iter_mut()
            .zip(&is_known)
            .filter(|(_, is_known)| !**is_known)
            .for_each(|(error, _)| *error = f64::NAN);
        for (&column, response) in self.responses.iter().zip(0..) {
            let fit = basis.regress(column);
            let total = if basis.constant().is_some() {
                moments.variation(column)
            } else {
                moments.length(column).into()
            };
            let (sigma, r_squared) = (
                fit.residual.value() / (df as f64).sqrt(),
                r_squared(fit.residual, total).unwrap_or(f64::NAN),
            );
            let unit = if fit.is_exact { f64::NAN } else { sigma };
            let coefficient = |at: usize| {
                [if is_known[at] { fit.estimates[at] } else { f64::NAN }, errors[at] * unit]
            };
            to.push(
                Entry { response, df, sigma, r_squared, ..entry },
                self.design.predictors().map(coefficient),
            );
            self.aliased += u64::from(!basis.aliases.is_empty());
            self.exact += u64::from(fit.is_exact);
        }
    }

    /// On what some of so many fits lack.
    pub fn notes(&self, fits: u64) -> impl Iterator<Item = Note> {
        let share = |count| {
            (count > 0)
                .then(|| format!("{} of {}", words::count(count), words::counted(fits, "fit")))
        };
        let aliased = share(self.aliased).map(|fits| note!(Aliased, "In {fits}, the window's rows cannot tell some coefficients apart, and those have no estimate."));
        aliased.into_iter().chain(share(self.exact).map(|fits| {
            note!(
                ExactFit,
                "In {fits}, the line passes through every row, so there are no standard errors."
            )
        }))
    }
}
