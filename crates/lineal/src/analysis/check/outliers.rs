//! The verdict on outliers and influence.

use super::excerpt;
use super::forward::{self, Apart, LEVELS};
use super::judge::{Evidence, WIDER_ERRORS, two_digits};
use super::replicates::is_one_cell;
use super::result::short_of_proof;
use super::suspects::Point;
use super::{InfluentialRow, Outliers, OutlyingRow, Verdict};
use crate::base::{LOSS, Place, finite, words};
use crate::design::CONSTANT;
use crate::estimate::ResistantLoss;
use crate::fit::Fit;
use crate::pass::Executor;
use crate::source::RowId;
use crate::spec::Options;

/// From this many rows on, outliers matter only if they move an estimate by two standard errors.
const MANY: f64 = 1_000.0;
/// With fewer rows, only a gross group of outliers can be told from chance.
const FEW: f64 = 60.0;
/// A row with this leverage is fitted whatever its response.
const SOLE: f64 = 0.99;
/// One with this much is worth a mention.
const REMOTE: f64 = 0.5;
/// So is one with this much, which Huber calls risky, if that is five times the usual.
const RISKY: f64 = 0.2;
/// How many standard errors one row must move an estimate by, for uneven spread not to excuse it.
const OVERRIDING: f64 = 4.0;
/// Harmful rows are in doubt under this p-value. With the assumptions' tests, that makes one in twenty.
const DOUBTED: f64 = 0.02;
const LISTED: usize = 100;
const NAMED: usize = 5;

/// What the search of one fit's rows found.
pub(super) enum Finding {
    Nothing,
    /// The responses are such that no row can be called outlying, and why.
    Moot(&'static str),
    Apart(Apart),
    /// A row that alone sets a slope, with that slope's name.
    Sole(Point, String),
}

/// A finding, with what it takes to put it in words.
pub(super) struct Searched {
    pub finding: Finding,
    /// The name of each watched estimate, or `None` for the fitted mean.
    estimates: Vec<Option<String>>,
    /// Those that are slopes of numbers.
    slopes: Vec<String>,
    /// A row that a slope mostly rests on, with that slope's name.
    remote: Option<(Point, String)>,
    /// The row that lies furthest out in the predictors, if it is risky.
    risky: Option<Point>,
    /// The rows that pass Bonferroni's test one by one, each with its residual. The furthest is first.
    tail: Vec<(Point, f64)>,
    read_by_part: Vec<u64>,
    n: f64,
}

fn harmful_shift(n: f64) -> f64 {
    if n < MANY { 1.0 } else { 2.0 }
}

impl Evidence<'_> {
    pub fn search(&self) -> Searched {
        let (scanned, design) = (self.scanned, &self.measured.design);
        let name = |column: &Option<usize>| column.map(|at| design.columns[at].name.clone());
        let (n, df) = (scanned.n, self.fit.df_residual as f64);
        let finding = if self.fit.quantile.is_some() {
            Finding::Moot("A quantile does not depend on how far out the furthest responses lie.")
        } else if scanned.sums.piles.is_mostly_tied(n) {
            Finding::Moot("Most rows share one response, so the others are not outliers.")
        } else {
            let apart = forward::search(&scanned.points, (n, df), harmful_shift(n));
            // A whole setting of a planned experiment that lies off the line is a fault of the line.
            let is_setting =
                |apart: &Apart| is_one_cell(apart.rows.iter().map(|row| &row.0), &scanned.points);
            match apart.filter(|apart| !is_setting(apart)) {
                Some(apart) if apart.p_value < LEVELS[1] => Finding::Apart(apart),
                doubtful => {
                    let sole =
                        self.sets_slope(SOLE).map(|(point, name)| Finding::Sole(point, name));
                    sole.or(doubtful.map(Finding::Apart)).unwrap_or(Finding::Nothing)
                }
            }
        };
        let estimates = scanned.watched.iter().map(name).collect();
        let slopes = scanned.watched.iter().filter(|of| of.is_some_and(|at| self.is_slope(at)));
        let (slopes, remote) = (slopes.filter_map(name).collect(), self.sets_slope(REMOTE));
        let read_by_part = scanned.read_by_part.clone();
        let tail = forward::far_rows(&scanned.points, (n, df));
        let least = RISKY.max(5.0 * (n - df) / n);
        let pulls_slope = |point: &&Point| {
            let mut pulls = point.pulls.iter().zip(&scanned.watched);
            point.leverage >= least
                && pulls.any(|(pull, column)| {
                    pull.powi(2) > RISKY / 2.0 && column.is_some_and(|at| self.is_slope(at))
                })
        };
        let risky = scanned
            .points
            .iter()
            .filter(pulls_slope)
            .filter(|_| self.fit.has_leverage() && !design.has_groups());
        let risky = risky.max_by(|a, b| a.leverage.total_cmp(&b.leverage)).cloned();
        Searched { finding, estimates, slopes, remote, risky, tail, read_by_part, n }
    }

    /// An indicator may be meant for one row, but a slope is not.
    fn is_slope(&self, column: usize) -> bool {
        let is_dense = self.measured.design.columns[column].is_dense;
        column != CONSTANT && is_dense && !self.measured.is_binary(column)
    }

    /// A row of at least this leverage that holds half of what is known of a slope, and its name.
    fn sets_slope(&self, leverage: f64) -> Option<(Point, String)> {
        let design = &self.measured.design;
        let applies = self.fit.has_leverage() && !design.has_groups();
        let points = self.scanned.points.iter().filter(|of| applies && of.leverage >= leverage);
        points.into_iter().find_map(|point| {
            let pulls = point.pulls.iter().zip(&self.scanned.watched);
            let mut columns = pulls.filter(|(pull, _)| pull.powi(2) > 0.5).filter_map(|of| *of.1);
            let column = columns.find(|&column| self.is_slope(column))?;
            Some((point.clone(), design.columns[column].name.clone()))
        })
    }
}

impl Searched {
    fn apart(&self) -> Option<&Apart> {
        if let Finding::Apart(apart) = &self.finding { Some(apart) } else { None }
    }

    /// The estimate that they move most, and by how many standard errors. A slope is the more telling.
    fn largest_shift(&self, apart: &Apart) -> (Option<&str>, f64) {
        let shifts = self.estimates.iter().zip(&apart.shifts);
        let shifts = shifts.map(|(name, shift)| (name.as_deref(), shift.abs()));
        let is_harmful = |shift: f64| shift >= harmful_shift(self.n);
        let rank = |of: &(Option<&str>, f64)| (is_harmful(of.1), of.0.is_some(), of.1.to_bits());
        shifts.max_by_key(rank).unwrap_or((None, 0.0))
    }

    pub fn verdict(&self) -> Verdict {
        let apart = match &self.finding {
            Finding::Nothing => return Verdict::Ok,
            Finding::Moot(_) => return Verdict::NotApplicable,
            Finding::Sole(..) => return Verdict::Fail,
            Finding::Apart(apart) => apart,
        };
        let is_harmful = self.largest_shift(apart).1 >= harmful_shift(self.n)
            || self.n < MANY && apart.inflation >= WIDER_ERRORS;
        // One clean data set in twenty has such a row, but seldom one that does this much harm.
        let is_gross = self.largest_shift(apart).1 >= 2.0 * harmful_shift(self.n)
            || apart.inflation >= WIDER_ERRORS.powi(2);
        let level = if is_gross { LEVELS[2] } else { DOUBTED };
        match (apart.p_value < LEVELS[0], is_harmful) {
            (true, true) => Verdict::Fail,
            (true, false) => Verdict::Minor,
            (false, true) if apart.p_value < level => Verdict::Inconclusive,
            (false, _) => Verdict::Ok,
        }
    }

    /// The rows to judge the rest without, in order. It is empty if they are not all known.
    pub fn to_set_aside(&self) -> Vec<RowId> {
        let mut rows = match &self.finding {
            Finding::Apart(apart) if apart.stands_for == 1.0 && self.verdict().is_doubt() => {
                apart.rows.iter().map(|(point, _)| point.id).collect()
            }
            Finding::Sole(point, _) => vec![point.id],
            _ => Vec::new(),
        };
        rows.sort();
        rows.dedup();
        rows
    }

    /// Whether the rows are a group too large to be listed.
    pub fn is_too_many(&self) -> bool {
        self.apart().is_some_and(|apart| apart.stands_for > 1.0)
    }

    /// Whether a slope rests mostly on one row.
    pub fn has_remote_row(&self) -> bool {
        self.remote.is_some()
    }

    /// Whether any of the rows has three times the usual leverage.
    pub fn have_leverage(&self, fit: &Fit) -> bool {
        let usual = fit.coefficients.len() as f64 / fit.n as f64;
        self.apart().is_some_and(|of| of.rows.iter().any(|row| row.0.leverage > 3.0 * usual))
    }

    /// Whether a single row moves an estimate so far that it matters whatever put it there.
    pub fn is_one_overriding_row(&self) -> bool {
        self.apart().is_some_and(|of| of.rows.len() == 1 && self.largest_shift(of).1 >= OVERRIDING)
    }

    /// Whether errors whose spread typically varies by this factor would put rows so far out.
    pub fn is_within_spread(&self, spread: f64) -> bool {
        let furthest = self.apart().map_or(f64::INFINITY, |apart| apart.rows[0].1.abs());
        // A wider estimate of the spread is usually their own doing.
        furthest < spread.min(2.0) * forward::bonferroni(self.n, self.n)
    }

    /// A row whose leverage leaves it no Cook's distance, for the list of influential rows.
    pub fn sole_row(&self, executor: &Executor<'_>) -> Option<InfluentialRow> {
        let Finding::Sole(point, _) = &self.finding else { return None };
        let figures = [point.leverage, f64::NAN, f64::NAN];
        Some(InfluentialRow::new(point.id, executor.locate(point.id, &self.read_by_part), figures))
    }

    fn rows(&self, executor: &Executor<'_>) -> Vec<OutlyingRow> {
        let points = match &self.finding {
            Finding::Apart(apart) => apart.rows.iter().map(|(point, t)| (point, *t)).collect(),
            Finding::Sole(point, _) => vec![(point, f64::NAN)],
            _ => Vec::new(),
        };
        self.described(executor, points)
    }

    /// Some rows, each with its studentised residual.
    fn described(
        &self,
        executor: &Executor<'_>,
        mut points: Vec<(&Point, f64)>,
    ) -> Vec<OutlyingRow> {
        points.dedup_by_key(|(point, _)| point.id);
        points.truncate(LISTED);
        let ids: Vec<RowId> = points.iter().map(|(point, _)| point.id).collect();
        let names = excerpt::row_names(executor, &ids);
        let row = |((point, studentized), name): ((&Point, f64), Option<String>)| {
            let Place { source, line, row } = executor.locate(point.id, &self.read_by_part);
            let name = name.filter(|name| says_more(name, row));
            let (leverage, studentized_residual) = (point.leverage, finite(studentized));
            OutlyingRow { source, line, row, name, leverage, studentized_residual }
        };
        points.into_iter().zip(names).map(row).collect()
    }

    /// The verdict on rows that lie far out, but are no group apart and do not move the fit.
    fn long_tail(&self, executor: &Executor<'_>) -> Option<Outliers> {
        let furthest = two_digits(self.tail.first()?.1.abs());
        let rows = self.described(executor, self.tail.iter().map(|of| (&of.0, of.1)).collect());
        let rows = &rows[..rows.len().min(NAMED)];
        let message = format!(
            "The errors have a long tail, out to {furthest} standard deviations: see {}. No such row alone moves an estimate much.",
            named(rows, rows.len() as u64)
        );
        Some(Outliers::new(Verdict::Minor, message))
    }

    /// What to add to a verdict of `ok`: the rows that would change an estimate by much, if any.
    pub fn caution(&self, executor: &Executor<'_>, names_rows: bool) -> String {
        // A fit without a large share of few rows says nothing.
        let apart = self.apart().filter(|of| names_rows && 5.0 * of.rows.len() as f64 <= self.n);
        let apart = apart.filter(|of| of.p_value >= LEVELS[2]);
        let moved = apart.and_then(|apart| match self.largest_shift(apart) {
            (Some(name), shift) if shift >= harmful_shift(self.n) && self.slopes.iter().any(|of| of == name) => Some(format!(
                "Still, {} move{} `{name}` by {} standard errors, but chance could explain that.",
                named(&self.rows(executor), apart.rows.len() as u64),
                if apart.rows.len() == 1 { "s" } else { "" },
                two_digits(shift),
            )),
            _ => None,
        });
        let remote = self.remote.as_ref().map(|(point, slope)| {
            let row = named(&self.described(executor, vec![(point, f64::NAN)]), 1);
            let leverage = two_digits(point.leverage);
            format!("The slope of `{slope}` rests mostly on {row}, of leverage {leverage}: check its values.")
        });
        let remote = remote.or_else(|| {
            let point = self.risky.as_ref()?;
            let row = named(&self.described(executor, vec![(point, f64::NAN)]), 1);
            Some(format!(
                "The predictors are unusual at {row}, of leverage {}: check its values.",
                two_digits(point.leverage)
            ))
        });
        let few = "With so few rows, a group of them could hide.";
        let few = (self.n < FEW && moved.is_none()).then(|| few.to_owned());
        Vec::from_iter([moved, few, remote].into_iter().flatten()).join(" ")
    }

    /// `asked` is the fit to judge; `fits` are least squares with the rows, and without them.
    pub fn judge(
        &self,
        executor: &Executor<'_>,
        asked: &Fit,
        fits: (&Fit, Option<&Fit>),
    ) -> Outliers {
        let verdict = self.verdict();
        let apart = match &self.finding {
            Finding::Moot(why) => return Outliers::new(verdict, *why),
            Finding::Apart(apart) if verdict != Verdict::Ok => apart,
            Finding::Sole(_, slope) => {
                let rows = self.rows(executor);
                let message = format!(
                    "The slope of `{slope}` rests on {} alone, which the line passes through whatever its response. Look that row up, or get more rows like it.",
                    named(&rows, 1)
                );
                return Outliers { rows, count: 1, ..Outliers::new(verdict, message) };
            }
            _ => {
                if let Some(found) = self.long_tail(executor) {
                    return found;
                }
                let clear = "No row or group of rows stands clearly apart from the rest.";
                let Some(apart) = self.apart().filter(|of| of.p_value < LEVELS[2]) else {
                    return Outliers::new(verdict, clear);
                };
                let message = format!(
                    "Look at {}, far from the line of the others (p = {}), though that is no proof of a fault.",
                    named(&self.rows(executor), apart.rows.len() as u64),
                    words::number(apart.p_value, 1)
                );
                return Outliers::new(verdict, message);
            }
        };
        let (rows, count) =
            (self.rows(executor), (apart.rows.len() as f64 * apart.stands_for) as u64);
        let (which, (estimate, shift)) = (named(&rows, count), self.largest_shift(apart));
        let [lie, they, s] = if count == 1 { ["lies", "It", "s"] } else { ["lie", "They", ""] };
        let nearest = apart.rows.last().map_or(0.0, |row| row.1.abs());
        let (distance, more) =
            (two_digits(nearest), if count == 1 || nearest > 1e6 { "" } else { " or more" });
        let mut message = match apart.stands_for > 1.0 {
            true => {
                let share = two_digits(100.0 * count as f64 / self.n);
                format!("About {share}% of the rows, such as {},", named(&rows[..3], 3))
            }
            false => which[..1].to_uppercase() + &which[1..],
        };
        message +=
            &format!(" {lie} {distance}{more} standard deviations from the line of the others. ");
        let values = |name: &str| Some([fits.1?.estimate(name)?, fits.0.estimate(name)?]);
        message += &match estimate {
            _ if verdict == Verdict::Minor => {
                format!(
                    "{they} move{s} no estimate by more than {} standard errors.",
                    two_digits(shift)
                )
            }
            _ if shift < harmful_shift(self.n) => {
                format!(
                    "{they} widen{s} the standard errors {} times.",
                    two_digits(apart.inflation)
                )
            }
            Some(name) if let Some(values) = values(name) => {
                let [from, to] = values.map(|value| words::number(value, 3));
                let them = if count == 1 { "it" } else { "them" };
                let wider = match apart.inflation >= 2.0 {
                    true => format!(
                        " {they} widen{s} the standard errors {} times.",
                        two_digits(apart.inflation)
                    ),
                    false => String::new(),
                };
                format!(
                    "Least squares puts `{name}` at {to} with {them}, and at {from} without.{wider}"
                )
            }
            Some(name) => {
                format!(
                    "{they} move{s} `{name}` by {} standard errors of a fit to the others.",
                    two_digits(shift)
                )
            }
            None => {
                format!(
                    "{they} move{s} the fitted mean by {} standard errors of a fit to the others.",
                    two_digits(shift)
                )
            }
        };
        let (effect, p_value) = (finite(shift), finite(apart.p_value));
        let found = Outliers { rows, count, effect, p_value, ..Outliers::new(verdict, message) };
        resisted(found, asked, apart, self.have_leverage(asked))
    }
}

/// Whether a row's name is more than its number.
pub(super) fn says_more(name: &str, row: Option<u64>) -> bool {
    row.is_none_or(|row| name != row.to_string())
}

/// Settles whether the fit's loss allows for the rows, and if not, offers one that does.
fn resisted(mut found: Outliers, asked: &Fit, apart: &Apart, have_leverage: bool) -> Outliers {
    if found.verdict == Verdict::Minor {
        return found;
    }
    // Huber's loss bounds the pull of a response, but not that of the predictors.
    match asked.options().loss {
        Some(loss) if loss == ResistantLoss::Bisquare || !have_leverage => {
            found.verdict = Verdict::Handled;
            found.add("This fit discounts such rows.");
        }
        _ => {
            if found.verdict == Verdict::Inconclusive {
                found.add(&short_of_proof(apart.p_value));
            }

            let options =
                Options { loss: Some(ResistantLoss::Bisquare), ..asked.options().clone() };
            let can_resist = !asked.design.has_groups()
                && !asked.design.is_instrumented()
                && asked.coefficients.len() <= 200
                && options.validate().is_ok();
            found.remedy = can_resist.then(|| LOSS.is(ResistantLoss::Bisquare).into());
        }
    }
    found
}

/// Such as `lines 4 (Nevada), 9 (Utah) and 12 more`, for the first of `count` rows.
pub(super) fn named(rows: &[OutlyingRow], count: u64) -> String {
    let has_files = rows.iter().any(|row| row.row.is_none());
    let each = rows.iter().take(NAMED).map(|row| {
        let number = words::count(row.line.or(row.row).unwrap_or_default());
        let name = row.name.as_ref().map_or_else(String::new, |name| format!(" ({name})"));
        let file = if has_files { format!(" of {}", row.source) } else { String::new() };
        format!("{}{file}{name}", number.replace(',', ""))
    });
    let rest = count.saturating_sub(rows.len().min(NAMED) as u64);
    let rest = (rest > 0).then(|| format!("{} more", words::count(rest)));
    let noun = if rows.iter().all(|row| row.line.is_some()) { "line" } else { "row" };
    format!("{noun}{} {}", if count == 1 { "" } else { "s" }, words::list(each.chain(rest)))
}
