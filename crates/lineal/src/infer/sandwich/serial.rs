//! Errors that carry over in time: Newey and West's, and Driscoll and Kraay's for panels.
//!
//! The bandwidth and the reference distribution follow Lazarus, Lewis, Stock and Watson (2018).

use std::ops::Range;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::jackknife::SummedScores;
use super::lone_rows::LoneRows;
use super::scores::Scoring;
use super::{CHUNK, Inferred, Meat, Sandwich, Series};
use crate::base::{
    CLUSTER, Error, Result, SE, add_gram, add_scaled, congruent, note, parallel, product, words,
};
use crate::design::{Block, Label};
use crate::moments::{Root, Whitening};
use crate::pass::{Executor, Pass, Recode};
use crate::source::TimeGrid;

/// A coefficient gets a scale and degrees of freedom of its own from this many times the usual share.
const UNEVEN: f64 = 1.5;

/// For so many times, the distance in steps at which the Bartlett weights reach zero.
pub(crate) fn bandwidth(times: u64) -> f64 {
    1.3 * (times as f64).sqrt()
}

impl Sandwich {
    pub(super) fn newey_west(
        &self,
        executor: &Executor<'_>,
        lags: Option<usize>,
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let panel = SE.is("driscoll-kraay");
        let Some(time) = self.design.time.filter(|_| !executor.is_remote()) else {
            let problem = "hac errors need all the rows in order of time, and Spark keeps no order";
            return Err(Error::usage(problem).help(format!("use {panel}, or fit on one machine")));
        };
        let (size, mut root) =
            (self.whitener().rows.len(), Root { blocked: 0, ..self.whitener().clone() });
        if lags.is_none() {
            let swept = product(self.contrasts().transpose(), root.matrix().as_ref());
            root = Root::dense(root.matrix().as_ref(), root.origin.clone());
            root.rows.extend(Root::dense(swept.as_ref(), Vec::new()).rows);
        }
        Series::check_size(self.n * root.rows.len() as u64)?;
        let pass = SeriesPass {
            scoring: self.scoring(),
            whitening: Whitening::new(&root),
            size,
            leverage: Whitening::new(self.whitener()),
            time,
        };
        let folded = executor.run(&self.design.frame, &pass)?;
        let ((scores, times), lone) = (folded.state.0.sorted(), &folded.state.1);
        if times.len() < scores.len() {
            let name = &self.design.frame.numbers[time].name;
            let problem = format!(
                "hac errors need one row for each `{name}`, but rows share them, as in a panel"
            );
            let help = format!(
                "name the unit that repeats with {CLUSTER}; for shocks that all units share, use {panel}"
            );
            return Err(Error::model(problem).help(help));
        }
        let unknown =
            self.lone_rows(lone, (executor, &folded.read_by_part), "Newey-West", inferred);
        let times = times.into_iter().map(|of| of.0).collect();
        self.long_run(executor, ("Newey-West", time), (times, scores), (lags, unknown), inferred)
    }

    pub(super) fn driscoll_kraay(
        &self,
        executor: &Executor<'_>,
        lags: Option<usize>,
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let time = self.design.time.expect("the options were checked for a time");
        let mut frame = self.design.frame.clone();
        let name = frame.numbers[time].name.clone();
        let factor = frame.factor(&name, Label::Number(time), None);
        let SummedScores { levels: times, scores: sums, unknown } =
            self.summed_scores(executor, &frame, factor, inferred)?;
        let time_of = |name: &str| name.parse::<f64>().unwrap_or(f64::NAN);
        let rows =
            times.names().enumerate().map(|(at, name)| (time_of(name), sums.col_as_slice(at)));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        inferred.used.df = Some(rows.len() as f64 - 1.0);
        self.long_run(
            executor,
            ("Driscoll-Kraay", time),
            rows.into_iter().unzip(),
            (lags, unknown),
            inferred,
        )
    }

    /// The long-run variance of scores that are in order of time, with no time twice. Unless the lags
    /// are given, each is followed by its time's leverage on each coefficient.
    fn long_run(
        &self,
        executor: &Executor<'_>,
        (method, time): (&str, usize),
        (times, scores): (Vec<f64>, Vec<&[f64]>),
        (lags, unknown): (Option<usize>, Option<Vec<f64>>),
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let (name, count) = (&self.design.frame.numbers[time].name, times.len() as u64);
        if count < 3 || lags.is_some_and(|lags| lags as u64 >= count) {
            let needed = lags.unwrap_or(0).max(2);
            let problem = format!(
                "these errors need more than {needed} values of `{name}`, but there are {count}"
            );
            return Err(Error::model(problem).help(format!("use fewer lags, or {CLUSTER}")));
        }
        let TimeGrid { places, step } = TimeGrid::new(&times, self.design.frame.kind_of(time));
        if step.is_none() {
            inferred.notes.push(note!(
                IrregularTimes,
                "The values of `{name}` lie on no even grid, so lags count from one to the next."
            ));
        }
        let width = lags.map_or(bandwidth(count), |lags| lags as f64 + 1.0);
        let reach = words::counted(width.ceil() as u64 - 1, "lag");
        let step =
            step.filter(|step| step != "1").map_or(String::new(), |step| format!(" of {step}"));
        inferred.used.description = format!("{method} over {name}, {reach}{step}");
        let (size, threads) = (self.classical.root.rows.len(), executor.threads());
        let products = |part: Range<usize>| bartlett(&places, (&scores, part), width, threads);
        let matrix = products(0..size);
        if lags.is_some() {
            return Ok(Meat::new(matrix, unknown));
        }
        // Residuals lose the share of the variance that lies within one bandwidth: `width / count` if
        // a coefficient draws on all times alike, but far more if on a few, as a late step does.
        let (usual, shares) = (width / count as f64, products(size..scores[0].len()));
        let is_uneven = |at: usize| shares[(at, at)] > UNEVEN * usual;
        let variances = congruent(matrix.as_ref(), self.contrasts().as_ref());
        let own = |at: usize| {
            let share = if is_uneven(at) { shares[(at, at)] } else { usual };
            (variances[(at, at)] / (1.0 - share).max(1e-9), 1.5 / share)
        };
        let has_own = (0..shares.nrows()).any(is_uneven);
        let own = (0..shares.nrows()).filter(|_| has_own).map(own).collect();
        inferred.used.df = Some(1.5 / usual);
        Ok(Meat { is_wishart: true, own, ..Meat::new(matrix / (1.0 - usual), unknown) })
    }
}

/// The products of all pairs of scores under Bartlett's weights, at a cost that ignores their width.
///
/// Two scores `j` steps apart share `L - j` of the windows of `L` steps, so it is enough to square each
/// window's sum. Weights for a width between two whole ones are a mixture of theirs.
fn bartlett(
    places: &[u64],
    (rows, part): (&[&[f64]], Range<usize>),
    width: f64,
    threads: usize,
) -> Mat<f64> {
    let (size, whole, more) = (part.len(), width as u64, width.fract());
    let length = (8 * whole as usize).max(16 * CHUNK);
    let stretch = |&first: &usize| {
        let (from, end) = (
            places.partition_point(|&at| at + whole < places[first]),
            places.len().min(first + length),
        );
        let (mut held, mut matrix) =
            (Vec::with_capacity((end - from) * size), Mat::zeros(size, size));
        rows[from..end].iter().for_each(|row| held.extend_from_slice(&row[part.clone()]));
        let ends = places[first]..places.get(end).copied().unwrap_or(u64::MAX);
        for (steps, share) in
            [(whole, 1.0 - more), (whole + 1, more)].into_iter().filter(|of| of.1 > 0.0)
        {
            add_windows(
                &mut matrix,
                (&places[from..end], &held),
                (steps, ends.clone()),
                share / width,
            );
        }
        matrix
    };
    let firsts: Vec<usize> = (0..places.len()).step_by(length).collect();
    parallel::map(threads, &firsts, stretch)
        .into_iter()
        .fold(Mat::zeros(size, size), |sum, more| sum + more)
}

/// Adds a multiple of the outer product of the sum over each window of so many steps that ends in a range.
fn add_windows(
    to: &mut Mat<f64>,
    (places, scores): (&[u64], &[f64]),
    (steps, ends): (u64, Range<u64>),
    multiple: f64,
) {
    let size = to.nrows();
    let (mut window, mut held) = (vec![0.0; size], Vec::new());
    let (mut entered, mut left, mut now) = (0, 0, ends.start);
    while left < places.len() {
        let (enters, leaves) =
            (places.get(entered).copied().unwrap_or(u64::MAX), places[left] + steps);
        let next = enters.min(leaves).clamp(now, ends.end);
        if next > now && entered > left {
            let repeats = ((next - now) as f64).sqrt();
            held.extend(window.iter().map(|sum| sum * repeats));
        }
        let (at, sign) = if enters < leaves { (&mut entered, 1.0) } else { (&mut left, -1.0) };
        add_scaled(&mut window, sign, &scores[*at * size..]);
        (*at, now) = (*at + 1, next);
        if held.len() >= CHUNK * size || left == places.len() {
            add_gram(
                to,
                MatRef::from_column_major_slice(&held, size, held.len() / size.max(1)),
                multiple,
            );
            held.clear();
        }
    }
}

/// Keeps each row's time, its whitened score, and if wanted its leverage on each coefficient.
#[derive(Serialize, Deserialize)]
pub(crate) struct SeriesPass {
    scoring: Scoring,
    whitening: Whitening,
    /// How many of its coordinates are the score's.
    size: usize,
    leverage: Whitening,
    time: usize,
}

impl Pass for SeriesPass {
    type State = (Series, LoneRows);

    fn start(&self) -> Self::State {
        (Series::default(), LoneRows::new(&self.scoring))
    }

    fn fold(&self, (series, lone): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let filled = self.scoring.fill(block);
        lone.add((&self.scoring, &self.leverage), block, &filled, true);
        let mut scores = self.whitening.apply(&self.scoring.design, block);
        for (at, coordinate) in scores.chunks_exact_mut(block.len()).enumerate() {
            match at < self.size {
                true => coordinate.iter_mut().zip(filled[0]).for_each(|(score, by)| *score *= by),
                false => coordinate
                    .iter_mut()
                    .zip(filled[1])
                    .for_each(|(value, by)| *value = value.powi(2) * by),
            }
        }
        series.add(block.numbers[self.time], &scores.chunks_exact(block.len()).collect::<Vec<_>>());
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        state.1.merge(later.1);
        state.0.merge(later.0)
    }
}
