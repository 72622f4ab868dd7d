//! Errors that carry over in time: Newey and West's, and Driscoll and Kraay's for panels.
//!
//! The bandwidth and the reference distribution follow Lazarus, Lewis, Stock and Watson (2018).

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::bartlett::Bartlett;
use super::jackknife::SummedScores;
use super::lone_rows::LoneRows;
use super::scores::Scoring;
use super::sparse::{Key, SparsePass};
use super::{Inferred, Meat, Sandwich, Series};
use crate::base::{CLUSTER, Error, Result, SE, congruent, note, product, words};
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
        if let Some(meat) = self.sparse_newey_west(executor, (time, lags), inferred)? {
            return Ok(meat);
        }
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
            return Err(self.shared_times(time));
        }
        let unknown =
            self.lone_rows(lone, (executor, &folded.read_by_part), "Newey-West", inferred);
        let times = Vec::from_iter(times.into_iter().map(|of| of.0));
        let weights = self.weights(executor, ("Newey-West", time), (&times, lags), inferred)?;
        let meat = self.long_run(&weights, self.dense(&weights, &scores), lags, inferred);
        Ok(Meat { unknown, ..meat })
    }

    fn shared_times(&self, time: usize) -> Error {
        let (name, panel) = (&self.design.frame.numbers[time].name, SE.is("driscoll-kraay"));
        let problem = format!(
            "hac errors need one row for each `{name}`, but rows share them, as in a panel"
        );
        let help = format!(
            "name the unit that repeats with {CLUSTER}; for shocks that all units share, use {panel}"
        );
        Error::model(problem).help(help)
    }

    /// `None` unless the scores are sparse, and keep their digits so.
    fn sparse_newey_west(
        &self,
        executor: &Executor<'_>,
        (time, lags): (usize, Option<usize>),
        inferred: &mut Inferred,
    ) -> Result<Option<Meat>> {
        let Some(stride) = self.sparse_stride(executor, self.n as usize) else { return Ok(None) };
        let pass = SparsePass {
            scoring: self.scoring(),
            key: Key::Time(time, Whitening::new(self.whitener())),
        };
        let folded = executor.run(&self.design.frame, &pass)?;
        let (scores, notes) = (&folded.state, inferred.notes.len());
        let mut order = Vec::from_iter(0..scores.times.len());
        order.sort_by(|&a, &b| scores.times[a].total_cmp(&scores.times[b]));
        let times = Vec::from_iter(order.iter().map(|&row| scores.times[row]));
        if times.array_windows().any(|[a, b]| a == b) {
            return Err(self.shared_times(time));
        }
        let unknown =
            self.lone_rows(&scores.lone, (executor, &folded.read_by_part), "Newey-West", inferred);
        let sorted = (scores, &order[..], stride);
        let weights = self.weights(executor, ("Newey-West", time), (&times, lags), inferred)?;
        let Some(matrix) =
            self.whitened(&weights.sparse_products(sorted, pass.scoring.origin.len()))
        else {
            inferred.notes.truncate(notes);
            return Ok(None);
        };
        let swept = || product(self.contrasts().transpose(), self.whitener().matrix().as_ref());
        let shares = if lags.is_some() { Vec::new() } else { weights.leverages(sorted, &swept()) };
        Ok(Some(Meat { unknown, ..self.long_run(&weights, (matrix, shares), lags, inferred) }))
    }

    /// The sums for whitened scores, each of which may be followed by its time's leverages.
    fn dense(&self, weights: &Bartlett, scores: &[&[f64]]) -> (Mat<f64>, Vec<f64>) {
        let size = self.classical.root.rows.len();
        (weights.products(scores, 0..size), weights.squares(scores, size..scores[0].len()))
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
        let (times, scores): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let weights = self.weights(executor, ("Driscoll-Kraay", time), (&times, lags), inferred)?;
        Ok(Meat {
            unknown,
            ..self.long_run(&weights, self.dense(&weights, &scores), lags, inferred)
        })
    }

    /// For some times, which are in order with none twice.
    fn weights(
        &self,
        executor: &Executor<'_>,
        (method, time): (&str, usize),
        (times, lags): (&[f64], Option<usize>),
        inferred: &mut Inferred,
    ) -> Result<Bartlett> {
        let (name, count) = (&self.design.frame.numbers[time].name, times.len() as u64);
        if count < 3 || lags.is_some_and(|lags| lags as u64 >= count) {
            let needed = lags.unwrap_or(0).max(2);
            let problem = format!(
                "these errors need more than {needed} values of `{name}`, but there are {count}"
            );
            return Err(Error::model(problem).help(format!("use fewer lags, or {CLUSTER}")));
        }
        let TimeGrid { places, step } = TimeGrid::new(times, self.design.frame.kind_of(time));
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
        Ok(Bartlett { places, width, threads: executor.threads() })
    }

    /// The long-run variance, from the weighted products of the scores, and unless the lags are
    /// given those of their leverages on each coefficient.
    fn long_run(
        &self,
        weights: &Bartlett,
        (matrix, shares): (Mat<f64>, Vec<f64>),
        lags: Option<usize>,
        inferred: &mut Inferred,
    ) -> Meat {
        if lags.is_some() {
            return Meat::new(matrix, None);
        }
        // Residuals lose the share of the variance that lies within one bandwidth: `width / count` if
        // a coefficient draws on all times alike, but far more if on a few, as a late step does.
        let usual = weights.width / weights.places.len() as f64;
        let is_uneven = |at: usize| shares[at] > UNEVEN * usual;
        let variances = congruent(matrix.as_ref(), self.contrasts().as_ref());
        let own = |at: usize| {
            let share = if is_uneven(at) { shares[at] } else { usual };
            (variances[(at, at)] / (1.0 - share).max(1e-9), 1.5 / share)
        };
        let has_own = (0..shares.len()).any(is_uneven);
        let own = (0..shares.len()).filter(|_| has_own).map(own).collect();
        inferred.used.df = Some(1.5 / usual);
        Meat { is_wishart: true, own, ..Meat::new(matrix / (1.0 - usual), None) }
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
