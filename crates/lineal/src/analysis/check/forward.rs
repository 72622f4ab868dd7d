//! Finds rows that stand apart from the rest, even where they mask each other.
//!
//! This is Hadi and Simonoff's forward search. Whatever a resistant line or the largest residuals
//! make suspect is deleted, and then restored, the nearest row first. The outliers are the largest
//! set on the way that passes Bonferroni's test and is more than the end of a long tail.

use faer::Mat;
use foldhash::HashSet;

use super::deletion::Deletion;
use super::suspects::Point;
use crate::base::{Distribution, scramble};
use crate::estimate::resistant_step;
use crate::prepare::Rows;

/// Outliers lie this many times further out than any other row.
const GAP: f64 = 1.4;
/// The resistant line is fitted to this many rows at most, in this many columns.
const FITTED: usize = 400;
const WIDEST: usize = 40;
/// The search reports a set whose p-value is under the first of these that any set's is. The last
/// is no evidence, and only earns a mention.
pub(super) const LEVELS: [f64; 4] = [0.004, 0.01, 0.05, 1.0];

/// Some rows that stand apart.
#[derive(Clone)]
pub(super) struct Apart {
    /// Each with its residual under a fit without them all, studentised. The furthest is first.
    pub rows: Vec<(Point, f64)>,
    /// Bonferroni's p-value for the nearest of them.
    pub p_value: f64,
    /// The residuals' standard deviation with them, over that without them.
    pub inflation: f64,
    /// How far they move each watched estimate, in standard errors without them.
    pub shifts: Vec<f64>,
    /// How many of the data's rows each stands for.
    pub stands_for: f64,
    /// Whether there is a gap between them and the rest. If not, they are the most influential
    /// rows of a tail.
    pub has_gap: bool,
}

/// The studentised residual that one of `n` rows exceeds in a twentieth of clean data sets.
pub(super) fn bonferroni(n: f64, df: f64) -> f64 {
    Distribution::T(df).upper_quantile(0.025 / n)
}

/// The rows that pass Bonferroni's test at 1% one by one, with their studentised residuals.
pub(super) fn far_rows(points: &[Point], (n, df): (f64, f64)) -> Vec<(Point, f64)> {
    let cutoff = bonferroni(5.0 * n, df - 1.0);
    let studentized = points.iter().map(|point| {
        let own = point.residual / (1.0 - point.leverage).max(1e-9).sqrt();
        (point, own * ((df - 1.0) / (df - own * own)).sqrt())
    });
    let far = studentized.filter(|of| of.1.abs() > cutoff).map(|(point, t)| (point.clone(), t));
    let mut far = Vec::from_iter(far);
    far.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    far
}

/// Searches the held rows of a fit to `n`. A row that moves an estimate by `harmful` standard
/// errors needs no gap.
pub(super) fn search(points: &[Point], (n, df): (f64, f64), harmful: f64) -> Option<Apart> {
    let points = one_for_each_level(points);
    let sample: Vec<&Point> = points.iter().copied().filter(|point| point.is_sampled).collect();
    let suspect = (0.8 * bonferroni(n, df)).clamp(2.5, 4.0);
    let is_off_line = off_resistant_line(&sample, suspect);
    let test = Test::new(&points, (n, df), harmful);
    let run = |points: &[&Point], mut deletion: Deletion, stands_for: f64| {
        let test = Test { sigma_with_all: deletion.sigma(), stands_for, ..test };
        delete_suspects(&mut deletion, points, &is_off_line, (suspect, n - df));
        test.restore(deletion, points)
    };
    let found = run(&points, Deletion::of_fit(&points, df), 1.0);
    // Without the other suspects, a row of great leverage may be too uncertain to stand out.
    let alone = test.most_telling_row(Deletion::of_fit(&points, df), &points);
    let rank = |apart: &Apart| {
        let is_harmless = apart.shifts.iter().all(|shift| shift.abs() < harmful);
        let level = LEVELS.partition_point(|&level| level <= apart.p_value).min(3);
        (level, level == 3 && is_harmless)
    };
    let exact = found.into_iter().chain(alone).min_by_key(rank);
    if sample.len() == points.len() && n <= super::suspects::HELD as f64 || sample.len() < 500 {
        return exact;
    }
    // A group may have too many rows to be held whole, and then shows only in the sample.
    let sampled = run(&sample, Deletion::of_sample(&sample), n / sample.len() as f64);
    let count = |apart: &Apart| apart.rows.len() as f64 * apart.stands_for;
    let is_group = |apart: &&Apart| apart.has_gap && apart.p_value < LEVELS[2];
    let least = 2.0 * exact.as_ref().filter(is_group).map_or(0.0, count);
    sampled.filter(|of| is_group(&of) && of.rows.len() >= 5 && count(of) > least).or(exact)
}

/// An outlier drags its level's effect, which gives the level's other rows large residuals too.
fn one_for_each_level(points: &[Point]) -> Vec<&Point> {
    let mut order: Vec<&Point> = points.iter().collect();
    if points.first().is_some_and(|point| !point.levels.is_empty()) {
        let size = |point: &Point| point.residual.abs() / (1.0 - point.leverage).max(1e-9).sqrt();
        order.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let mut taken = HashSet::default();
        order.retain(|point| {
            let mut levels = point.levels.iter().copied().enumerate();
            let is_free = !levels.any(|level| taken.contains(&level));
            taken.extend(point.levels.iter().copied().enumerate().filter(|_| is_free));
            is_free
        });
    }
    order
}

/// The test for lying over `cutoff` scales from the S-estimate's line, with which an MM fit starts.
fn off_resistant_line(sample: &[&Point], cutoff: f64) -> impl Fn(&Point) -> bool + use<> {
    let width = sample.first().map_or(0, |point| point.coordinates.len());
    let can_fit =
        (1..=WIDEST).contains(&width) && sample.len() >= 3 * width && sample[0].levels.is_empty();
    let line = can_fit.then(|| {
        let mut order: Vec<usize> = (0..sample.len()).collect();
        order.sort_by_key(|&row| scramble(row as u64));
        order.truncate(FITTED);
        let rows = Rows {
            x: Mat::from_fn(width, order.len(), |at, row| sample[order[row]].coordinates[at]),
            residuals: order.iter().map(|&row| sample[row].residual).collect(),
            weights: vec![1.0; order.len()],
            counts: vec![1.0; order.len()],
            are_all: false,
        };
        resistant_step(&rows, 1e-7).ok()
    });
    let line = line.flatten();
    move |point| {
        line.as_ref().is_some_and(|(step, scale)| {
            let moved: f64 = point.coordinates.iter().zip(step).map(|(a, b)| a * b).sum();
            (point.residual - moved).abs() > cutoff * scale
        })
    }
}

fn delete_suspects(
    deletion: &mut Deletion,
    points: &[&Point],
    is_off_line: &dyn Fn(&Point) -> bool,
    (suspect, rank): (f64, f64),
) {
    // With about as many columns as spare rows, some choice of rows leaves a fit that is near exact.
    let least_df = (deletion.df / 2.0).max(rank.min(0.95 * deletion.df - 1.0)).max(2.0);
    for row in (0..points.len()).filter(|&row| is_off_line(points[row])) {
        if deletion.df - 1.0 >= least_df {
            deletion.toggle(row);
        }
    }
    while deletion.df - 1.0 >= least_df
        && let Some((row, size)) = sizes(deletion, false).max_by(|a, b| a.1.total_cmp(&b.1))
    {
        let (df, standardized) = (deletion.df, size / deletion.sigma());
        let studentized = standardized * ((df - 1.0) / (df - standardized.powi(2)).max(0.0)).sqrt();
        if studentized <= suspect || studentized.is_nan() {
            break;
        }
        deletion.toggle(row);
    }
}

fn sizes(deletion: &Deletion, are_deleted: bool) -> impl Iterator<Item = (usize, f64)> {
    deletion.rows(are_deleted).map(|row| (row, deletion.standardized(row).abs()))
}

/// How far a row of this leverage can move the fit: Cook and Weisberg's potential.
fn potential(leverage: f64) -> f64 {
    leverage.min(0.95) / (1.0 - leverage.min(0.95))
}

/// What a set of deleted rows is judged by.
#[derive(Clone, Copy)]
struct Test {
    n: f64,
    /// The total of all the rows' potentials.
    potential: f64,
    harmful: f64,
    sigma_with_all: f64,
    stands_for: f64,
}

impl Test {
    fn new(points: &[&Point], (n, df): (f64, f64), harmful: f64) -> Self {
        // Leverages sum to the rank, and only those of held rows fall much short of the potential.
        let excess = points.iter().map(|point| potential(point.leverage) - point.leverage);
        let potential = n - df + excess.sum::<f64>();
        Self { n, potential, harmful, sigma_with_all: 1.0, stands_for: 1.0 }
    }

    /// Bonferroni's p-value from a row's own. The rows that could do most harm get a larger share
    /// of the false alarms, which is fair as leverage owes nothing to the response.
    fn adjusted(&self, p_value: f64, point: &Point) -> f64 {
        let weighted = p_value * self.n.min(self.potential / potential(point.leverage));
        if weighted < LEVELS[1] { weighted } else { p_value * self.n }
    }

    /// Of the rows that move an estimate alone, the one that chance explains least.
    fn most_telling_row(&self, mut deletion: Deletion, points: &[&Point]) -> Option<Apart> {
        let df = deletion.df;
        let tested = sizes(&deletion, false).filter_map(|(row, size)| {
            let (point, sigma) = (points[row], ((df - size * size).max(0.0) / (df - 1.0)).sqrt());
            let shift = point.strongest_pull() * size / (1.0 - point.leverage).max(1e-9).sqrt();
            let p_value = || Distribution::T(df - 1.0).two_sided(size / sigma);
            (shift >= self.harmful * sigma).then(|| (row, self.adjusted(p_value(), point)))
        });
        let (row, p_value) = tested.min_by(|a, b| a.1.total_cmp(&b.1))?;
        deletion.toggle(row);
        Some(self.apart(&deletion, points, p_value, false))
    }

    fn restore(&self, mut deletion: Deletion, points: &[&Point]) -> Option<Apart> {
        let mut weaker: Option<Apart> = None;
        while let Some((nearest, size)) = sizes(&deletion, true).min_by(|a, b| a.1.total_cmp(&b.1))
        {
            let (sigma, count) = (deletion.sigma(), deletion.rows(true).count() as f64);
            let has_gap = sizes(&deletion, false).all(|(_, other)| size >= GAP * other);
            let shift = points[nearest].strongest_pull() * deletion.miss(nearest).abs();
            // Leaving out a large share of few rows flatters the rest, as there are many ways to.
            let ways = (2.0 * count * (count - 1.0) / deletion.df).exp().min(1.0 + count.powi(3));
            let ways = if deletion.df > 200.0 { 1.0 } else { ways };
            let own = ways * Distribution::T(deletion.df).two_sided(size / sigma);
            let p_value = self.adjusted(own, points[nearest]);
            let level =
                LEVELS.iter().rfind(|&&level| weaker.as_ref().is_none_or(|of| level <= of.p_value));
            // With rounded responses, the rest fit exactly once a large share of the spare rows has gone.
            let is_rounding =
                count > 2.0 && 2.0 * count > deletion.df && sigma < 1e-6 * self.sigma_with_all;
            if !is_rounding
                && (has_gap || shift >= self.harmful * sigma)
                && level.is_some_and(|&of| p_value < of)
            {
                let apart = self.apart(&deletion, points, p_value, has_gap);
                if p_value < LEVELS[0] {
                    return Some(apart);
                }
                weaker = Some(apart);
            }
            deletion.toggle(nearest);
        }
        weaker
    }

    /// The rows that are now deleted.
    fn apart(&self, deletion: &Deletion, points: &[&Point], p_value: f64, has_gap: bool) -> Apart {
        let (rows, sigma, stands_for) = (deletion.rows(true), deletion.sigma(), self.stands_for);
        let shift = |estimate: usize| {
            let moves = rows.clone().map(|row| points[row].pulls[estimate] * deletion.miss(row));
            stands_for * moves.sum::<f64>() / sigma
        };
        let shifts = (0..points[0].pulls.len()).map(shift).collect();
        let row = |row: usize| (points[row].clone(), deletion.standardized(row) / sigma);
        let mut rows: Vec<_> = rows.map(row).collect();
        rows.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        Apart { rows, p_value, inflation: self.sigma_with_all / sigma, shifts, stands_for, has_gap }
    }
}
