//! Newey and West's errors, which let errors carry over in time.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::scores::Scoring;
use super::{CHUNK, Inferred, MAX_HELD, Meat, Sandwich};
use crate::base::{Error, Result, add_gram, note, words};
use crate::design::Block;
use crate::moments::{Root, Whitening};
use crate::pass::{Executor, Pass, Recode};

impl Sandwich {
    /// Bartlett weights, with no prewhitening and no small-sample factor. Summing the squares of
    /// every window of `lags + 1` scores gives just those weights, in time that ignores `lags`.
    pub(super) fn newey_west(
        &self,
        executor: &Executor<'_>,
        lags: Option<usize>,
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let Some(time) = self.design.time.filter(|_| !executor.is_remote()) else {
            return Err(Error::usage(
                "hac errors need all the rows in order of time, and a cluster does not keep one",
            )
            .help("cluster by a period, such as the month, or fit on one machine"));
        };
        let lags = lags.unwrap_or(default_lags(self.n));
        if lags as u64 >= self.n {
            let rows = words::counted(self.n, "row");
            return Err(Error::model(format!("{lags} lags need more than the {rows} fitted")));
        }
        Series::check_size(self.n * self.whitener().rows.len() as u64)?;
        let whitening = Whitening::new(&Root { blocked: 0, ..self.whitener().clone() });
        let series = executor
            .run(&self.design.frame, &SeriesPass { scoring: self.scoring(), whitening, time })?
            .state;
        let ((scores, times), size) = (series.sorted(), self.whitener().rows.len());
        let has_ties = times.len() < scores.len();
        let (mut matrix, mut window, mut windows) =
            (Mat::zeros(size, size), vec![0.0; size], Vec::new());
        for last in 0..scores.len() + lags {
            let leaving = last.checked_sub(lags + 1).map(|first| (&scores[first], -1.0));
            for (score, sign) in
                scores.get(last).map(|score| (score, 1.0)).into_iter().chain(leaving)
            {
                window.iter_mut().zip(*score).for_each(|(sum, value)| *sum += sign * value);
            }
            windows.extend(&window);
            if last % CHUNK == 0 || last + 1 == scores.len() + lags {
                let columns =
                    MatRef::from_column_major_slice(&windows, size, windows.len() / size.max(1));
                add_gram(&mut matrix, columns, 1.0 / (lags + 1) as f64);
                windows.clear();
            }
        }
        let name = &self.design.frame.numbers[time].name;
        inferred.used.description =
            format!("Newey-West over {name}, {}", words::counted(lags as u64, "lag"));
        if has_ties && self.design.absorbs() {
            let error = Error::model(format!(
                "hac errors need one row for each `{name}`, but this is a panel"
            ));
            return Err(error.help("cluster by the unit, or by the unit and the time"));
        } else if has_ties {
            inferred.notes.push(note!(TiedTimes, "Some rows share a value of `{name}`, and are taken in the data's order. For a panel, cluster instead."));
        }
        Ok(Meat { matrix, unknown: None })
    }
}

/// Newey and West's rule of thumb.
pub(crate) fn default_lags(rows: u64) -> usize {
    (4.0 * (rows as f64 / 100.0).powf(2.0 / 9.0)) as usize
}

/// A few numbers for each row, held so that they can be put in order of time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Series {
    times: Vec<f64>,
    /// One row after another.
    values: Vec<f64>,
}

impl Series {
    /// Adds a block's rows, given column by column.
    pub fn add(&mut self, times: &[f64], columns: &[&[f64]]) {
        self.times.extend(times);
        (0..times.len())
            .for_each(|row| self.values.extend(columns.iter().map(|column| column[row])));
    }

    /// Refuses to hold so many numbers.
    pub fn check_size(numbers: u64) -> Result<()> {
        if numbers > MAX_HELD as u64 {
            let error = Error::model(
                "sorting by time would hold more than the limit of 500 million numbers",
            );
            return Err(error.help("cluster by a period, such as the month, instead"));
        }
        Ok(())
    }

    pub fn merge(&mut self, later: Self) -> Result<()> {
        Self::check_size((self.values.len() + later.values.len()) as u64)?;
        self.times.extend(later.times);
        self.values.extend(later.values);
        Ok(())
    }

    /// The rows from the earliest on, and how many each time has. Those keep the data's order.
    pub fn sorted(&self) -> (Vec<&[f64]>, Vec<usize>) {
        // Adding zero turns -0 into 0.
        let mut order: Vec<(f64, usize)> = self.times.iter().map(|t| t + 0.0).zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let width = self.values.len() / self.times.len().max(1);
        let counts = order.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).collect();
        (order.iter().map(|(_, row)| &self.values[row * width..][..width]).collect(), counts)
    }
}

/// Keeps each row's whitened score with its time.
#[derive(Serialize, Deserialize)]
pub(crate) struct SeriesPass {
    scoring: Scoring,
    whitening: Whitening,
    time: usize,
}

impl Pass for SeriesPass {
    type State = Series;

    fn start(&self) -> Series {
        Series::default()
    }

    fn fold(&self, state: &mut Series, block: &Block<'_>) -> Result<()> {
        let [multipliers, _] = self.scoring.fill(block);
        let mut scores = self.whitening.apply(&self.scoring.design, block);
        for coordinate in scores.chunks_exact_mut(block.len()) {
            coordinate.iter_mut().zip(multipliers).for_each(|(score, by)| *score *= by);
        }
        state.add(block.numbers[self.time], &scores.chunks_exact(block.len()).collect::<Vec<_>>());
        Ok(())
    }

    fn merge(&self, state: &mut Series, later: Series, _: &Recode<'_>) -> Result<()> {
        state.merge(later)
    }
}
