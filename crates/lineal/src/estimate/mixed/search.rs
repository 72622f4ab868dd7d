//! The best of the likelihood's optima.
//!
//! There are often several: where slopes within and between groups differ, either may prevail, and
//! two variances may explain the same thing. So the deviance is scanned from no variance to a very
//! large one, for all effects together and then for each alone, and Newton's method descends into
//! each dip. While evaluations stay cheap it also starts from corners and from scattered points.

use faer::Mat;

use super::chart::{Chart, triangulate};
use super::likelihood::{Likelihood, Point, Roots};
use super::newton::{End, descend};
use super::surface::Care;
use crate::base::{Result, scramble};

/// The cost, in about nanoseconds, after which no more starts are tried.
const BUDGET: f64 = 5e7;
/// How many scattered starts there are for each parameter after the first.
const STARTS: usize = 6;
/// So many starts, and one for each parameter, are enough if all end at one optimum.
const UNANIMOUS: usize = 3;
/// Ends that are closer than this in deviance count as one, and the first is kept.
const SAME: f64 = 1e-5;
/// The ratio of the standard deviations at neighbouring points of a scan.
const STRIDE: f64 = 4.0;
/// A standard deviation, in units of the errors of a level's estimate, that is next to none.
const SLIGHT: f64 = 0.1;

pub(super) struct Search<'a> {
    likelihood: &'a Likelihood<'a>,
    /// The lowest end that the digits resolve.
    pub best: Option<Point>,
    /// The lowest deviance at which a descent ran out of digits.
    pub edge: Option<f64>,
    has_several: bool,
}

impl<'a> Search<'a> {
    pub fn new(likelihood: &'a Likelihood<'a>) -> Result<Self> {
        let mut search = Self { likelihood, best: None, edge: None, has_several: false };
        let together = |at: usize| search.diagonal(|_, usual| usual * STRIDE.powi(at as i32 - 3));
        let line = likelihood.at_each(11, together, |_, point| point.lightened())?;
        search.descend_dips(line, None)?;
        // With one variance, a scan about the best nearly repeats the first.
        if likelihood.model.parameters.len() > 1 || likelihood.spent() < 10.0 * BUDGET {
            search.scan_each()?;
        }
        let before = search.best.as_ref().map(|best| best.deviance);
        for (count, start) in search.further_starts().into_iter().enumerate() {
            // The first is the fit within groups, which is worth any cost.
            let is_agreed =
                !search.has_several && count >= UNANIMOUS + likelihood.model.parameters.len();
            if count > 0 && (is_agreed || likelihood.spent() > BUDGET) {
                break;
            }
            likelihood.at(start).map(|start| search.descend(start)).transpose()?;
        }
        if search.best.as_ref().map(|best| best.deviance) != before {
            search.scan_each()?;
        }
        Ok(search)
    }

    /// Uncorrelated effects. `size` is given each one's number, and the entry of `Λ` that would
    /// make its variance the errors'.
    fn diagonal(&self, mut size: impl FnMut(usize, f64) -> f64) -> Roots {
        let (mut roots, mut numbers) = (self.likelihood.model.zero_roots(), 0..);
        for (root, tier) in roots.iter_mut().zip(&self.likelihood.model.tiers) {
            let usual = (self.likelihood.df / tier.levels as f64).sqrt();
            (0..tier.size)
                .zip(&mut numbers)
                .for_each(|(at, number)| root[(at, at)] = size(number, usual));
        }
        roots
    }

    /// Says whether it found a better optimum.
    fn descend(&mut self, start: Point) -> Result<bool> {
        if !self.likelihood.resolves(&start) {
            return Ok(false);
        }
        match descend(self.likelihood, start, Care::Rough)? {
            End::Edge(end) => self.edge = Some(end.deviance.min(self.edge.unwrap_or(f64::MAX))),
            End::Settled(end, _) | End::Moving(end) => {
                self.has_several |= self.best.iter().any(|best| {
                    (best.deviance - end.deviance).abs() > 100.0 * SAME + 10.0 * end.noise
                });
                if self.best.as_ref().is_none_or(|best| end.bound() < best.bound() - SAME) {
                    self.best = Some(end.lightened());
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Descends from each point of a scan that is lower than its neighbours, but for a `known` one.
    fn descend_dips(&mut self, line: Vec<Option<Point>>, known: Option<usize>) -> Result<bool> {
        let height = |of: &Option<Point>| {
            of.as_ref().filter(|of| self.likelihood.resolves(of)).map(Point::bound)
        };
        let heights: Vec<_> = line.iter().map(|of| height(of).unwrap_or(f64::INFINITY)).collect();
        let beside = |at: usize| heights.get(at).copied().unwrap_or(f64::INFINITY);
        let mut has_improved = false;
        for (at, point) in line.into_iter().enumerate().filter(|&(at, _)| Some(at) != known) {
            if let Some(point) = point
                && heights[at] < beside(at.wrapping_sub(1)) - SAME
                && heights[at] < beside(at + 1) + SAME
            {
                has_improved |= self.descend(point)?;
            }
        }
        Ok(has_improved)
    }

    /// Scans each variance with the others held at their best, until that finds nothing better.
    fn scan_each(&mut self) -> Result<()> {
        let likelihood = self.likelihood;
        let diagonal =
            || likelihood.model.parameters.iter().enumerate().filter(|(_, at)| at.1 == at.2);
        'again: while let Some(best) = self.best.clone()
            && let Some(chart) = Chart::new(likelihood.model, &best)
        {
            for (index, &(set, row, _)) in diagonal() {
                let own = chart.share(set, row);
                let errors = (1.0 - own * own).max(1e-16).sqrt();
                let sizes = (-1..).map(|power| errors * STRIDE.powi(power));
                let sizes = sizes.take_while(|&size| size < (2e3 * errors).max(100.0 * own));
                let mut sizes: Vec<f64> = sizes.chain([0.0]).collect();
                sizes.retain(|size| (size - own).abs() > 0.1 * errors.max(own));
                sizes.sort_by(f64::total_cmp);
                let roots = |at: usize| {
                    chart.with_shares(|of, share| if of == index { sizes[at] } else { share })
                };
                let mut line =
                    likelihood.at_each(sizes.len(), roots, |_, point| point.lightened())?;
                let known = sizes.partition_point(|&size| size < own);
                line.insert(known, Some(best.clone()));
                if self.descend_dips(line, Some(known))? {
                    continue 'again;
                }
            }
            break;
        }
        Ok(())
    }

    /// All variances large, then all slight; each unlike the rest; then scattered in size and direction.
    fn further_starts(&self) -> Vec<Roots> {
        let Some(best) = self.best.as_ref().filter(|_| self.likelihood.model.parameters.len() > 1)
        else {
            return Vec::new();
        };
        let largest = best.roots.iter().map(|root| root.norm_max()).fold(0.0, f64::max);
        let large = |usual: f64| (100.0 * usual).max(10.0 * largest);
        let corner = |odd: Option<usize>, is_large: bool| {
            self.diagonal(
                |at, usual| if is_large != (Some(at) == odd) { large(usual) } else { SLIGHT },
            )
        };
        let effects = self.likelihood.model.tiers.iter().map(|tier| tier.size).sum();
        let odd = [None].into_iter().chain((0..if effects > 2 { effects } else { 1 }).map(Some));
        let corners = odd.flat_map(|odd| [true, false].map(|is_large| corner(odd, is_large)));
        let mut draws = (1..).map(|draw| scramble(draw) as f64 / u64::MAX as f64);
        let mut uniform = move || draws.next().unwrap_or_default();
        let scattered = (0..STARTS * (self.likelihood.model.parameters.len() - 1)).map(|_| {
            let mut roots =
                self.diagonal(|_, usual| SLIGHT * (large(usual) / SLIGHT).powf(uniform()));
            for set in self.likelihood.model.correlated.iter().filter(|set| set.rows.len() > 1) {
                let (start, size) = (set.rows.start, set.rows.len());
                let mut block = roots[set.tier].submatrix_mut(start, start, size, size);
                let turned =
                    Mat::from_fn(size, size, |_, at| (2.0 * uniform() - 1.0) * block[(at, at)]);
                block.copy_from(turned);
            }
            roots.iter_mut().for_each(triangulate);
            roots
        });
        corners.chain(scattered).collect()
    }
}
