//! Standard errors of every kind: classical, robust, clustered and Newey-West.
//!
//! The covariance is `scale² Bᵀ S B`. `B` is the bread, and the meat `S` is the variance of the
//! summed scores in whitened coordinates: near the identity, so plain `f64` is enough for it.

use faer::{Mat, MatRef};

use super::meat::{ClusterPass, RobustPass, Scores, Scoring, Series, SeriesPass};
use super::{Blind, Covariance};
use crate::design::{Design, Line};
use crate::moments::{Moments, Plan};
use crate::numeric::{Doubles, Shift, add_gram, norm, positive_part, product, semidefinite_root};
use crate::solve::{Root, Whitening};
use crate::{Error, ErrorsUsed, Executor, Note, Options, Result, StandardErrors, parallel, words};

/// The most coefficients for errors that are not classical, whose covariance is dense.
const MAX_COEFFICIENTS: usize = 5_000;
/// A standard error under this share of the classical one is rounding.
const NEGLIGIBLE: f64 = 1e-7;
/// How many clusters or rows are multiplied at once.
const CHUNK: usize = 1024;

/// What a model supplies to get whichever errors the options ask for.
pub(crate) struct Sandwich<'a> {
    pub design: &'a Design,
    /// The covariance if the model's own variances are right. Its root is the bread.
    pub classical: Covariance,
    /// What turns a design row into whitened coordinates, if not the bread, as with instruments.
    pub whitener: Option<Root>,
    pub scores: Scores,
    pub n: u64,
    /// `n` less the parameters that small-sample factors count.
    pub df_residual: u64,
}

/// A covariance, how it was found, and what came up on the way.
pub(crate) struct Inferred {
    pub covariance: Option<Covariance>,
    pub used: ErrorsUsed,
    pub notes: Vec<Note>,
}

struct Meat {
    matrix: Mat<f64>,
    /// Design rows about whose errors nothing is known, mixed and whitened.
    unknown: Option<Vec<f64>>,
}

impl Sandwich<'_> {
    pub fn infer(self, executor: &Executor<'_>, options: &Options) -> Result<Inferred> {
        let kind = options.se.unwrap_or(StandardErrors::Classical);
        let is_clustered = !self.design.clusters.is_empty();
        let mut inferred = Inferred {
            covariance: None,
            used: ErrorsUsed::new("classical", self.classical.df),
            notes: Vec::new(),
        };
        // An exact fit has no errors to be robust to.
        if (kind == StandardErrors::Classical && !is_clustered) || self.classical.scale == 0.0 {
            return Ok(Inferred { covariance: Some(self.classical), ..inferred });
        }
        if self.classical.root.rows.len() > MAX_COEFFICIENTS {
            let error =
                Error::model("robust and clustered errors have a limit of 5,000 coefficients");
            return Err(error.help("absorb the factors with many levels: `y ~ x | firm`"));
        }
        let meat = match kind {
            _ if is_clustered => self.clustered(executor, &mut inferred)?,
            StandardErrors::Hac => self.newey_west(executor, options.lags, &mut inferred)?,
            _ => self.robust(executor, kind, &mut inferred)?,
        };
        self.finish(meat, &mut inferred)?;
        Ok(inferred)
    }

    fn whitener(&self) -> &Root {
        self.whitener.as_ref().unwrap_or(&self.classical.root)
    }

    fn scoring(&self) -> Scoring {
        let (design, origin) = (self.design.clone(), self.whitener().origin.clone());
        Scoring { design, scores: self.scores.clone(), scale: self.classical.scale, origin }
    }

    /// HC0 to HC3, as in R's sandwich.
    fn robust(
        &self,
        executor: &Executor<'_>,
        kind: StandardErrors,
        inferred: &mut Inferred,
    ) -> Result<Meat> {
        let name = format!("{kind:?}").to_uppercase();
        inferred.used.kind = name.to_lowercase();
        inferred.used.description = format!("{name}, robust to uneven spread");
        let whitener = self.whitener();
        let centered = self.design.centered_on(&whitener.origin);
        let uses_leverage = matches!(kind, StandardErrors::Hc2 | StandardErrors::Hc3);
        let leverage =
            uses_leverage.then(|| (Whitening::new(whitener), kind == StandardErrors::Hc3));
        let pass = RobustPass { scoring: self.scoring(), plan: Plan::new(&centered), leverage };
        let folded = executor.run(&self.design.frame, &pass)?;

        let (squares, rows) = (folded.state, whitener.matrix());
        let moments = pass.plan.moments(&squares.sums, &centered, &folded.levels);
        let mut matrix = whiten(&rows, &moments, executor.threads());
        if kind == StandardErrors::Hc1 {
            matrix *= self.n as f64 / self.df_residual as f64;
        }
        let unknown = (!squares.alone.is_empty()).then(|| {
            let first = squares.alone.iter().take(3).map(|&row| executor.locate(row, &folded.read_by_part).within());
            let more = squares.alone.len().checked_sub(3).filter(|&more| more > 0).map(|more| format!("{more} more"));
            let message = format!(
                "Leverage is 1 at {}: the fit passes through such a row whatever its error, so {name} is undefined for the coefficients that rest on it.",
                words::list(first.chain(more)),
            );
            inferred.notes.push(Note::new("leverage_one", message));
            rows.row_iter().map(|row| row.iter().zip(&squares.mixture).map(|(a, b)| a * b).sum()).collect()
        });
        Ok(Meat { matrix, unknown })
    }

    /// One-way or two-way, with fixest's factor `(n - 1)/(n - k) · G/(G - 1)` for the smaller `G`.
    fn clustered(&self, executor: &Executor<'_>, inferred: &mut Inferred) -> Result<Meat> {
        let (mut frame, clusters) = (self.design.frame.clone(), &self.design.clusters);
        let mut factors = clusters.clone();
        if clusters.len() == 2 {
            factors.extend(frame.cross(clusters));
        }
        let pass = ClusterPass { scoring: self.scoring(), factors };
        pass.check_size(executor, &frame, self.n)?;
        let folded = executor.run(&frame, &pass)?;
        let rows = self.whitener().matrix();
        let mut matrix = Mat::zeros(rows.nrows(), rows.nrows());
        // Rows that share both clusters are counted twice, so their sum is taken off once.
        for (groups, sign) in folded.state.iter().zip([1.0, 1.0, -1.0]) {
            for chunk in groups.sums.chunks(CHUNK * groups.width) {
                let sums = MatRef::from_column_major_slice(
                    chunk,
                    groups.width,
                    chunk.len() / groups.width,
                );
                add_gram(&mut matrix, product(rows.as_ref(), sums).as_ref(), sign);
            }
        }

        let counts: Vec<u64> =
            clusters.iter().map(|&factor| folded.levels[factor].len() as u64).collect();
        let named = clusters.iter().zip(&counts).map(|(&factor, &count)| {
            format!("{} ({})", frame.factors[factor].name, words::counted(count, "cluster"))
        });
        let fewest = counts.iter().min().map_or(0.0, |&count| count as f64);
        inferred.used = ErrorsUsed {
            description: format!("clustered by {}", words::list(named)),
            df: self.classical.df.map(|_| fewest - 1.0),
            clusters: counts,
            ..ErrorsUsed::new("cluster", None)
        };
        let label = |factor: usize| &frame.factors[factor].label;
        let is_cluster =
            |factor: usize| clusters.iter().any(|&cluster| label(cluster) == label(factor));
        for term in self.design.predictor_terms().filter(|term| term.factor.is_some_and(is_cluster))
        {
            let message = format!(
                "Each level of `{}` is one cluster, so the standard errors of its coefficients, and of the intercept, are far too small. Absorb it instead.",
                term.name
            );
            inferred.notes.push(Note::new("level_is_cluster", message));
        }
        if fewest < 10.0 {
            let message = format!(
                "With only {}, clustered errors are unreliable and tend to be too small.",
                words::counted(fewest as u64, "cluster")
            );
            inferred.notes.push(Note::new("few_clusters", message));
        }
        // Absorbed effects that are nested in clusters are not counted.
        let df = self.df_residual + self.design.absorbed.nested;
        matrix *= if fewest > 1.0 {
            (self.n as f64 - 1.0) / df as f64 * fewest / (fewest - 1.0)
        } else {
            0.0
        };
        Ok(Meat { matrix, unknown: None })
    }

    /// Bartlett weights, with no prewhitening and no small-sample factor. Summing the squares of
    /// every window of `lags + 1` scores gives just those weights, in time that ignores `lags`.
    fn newey_west(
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
            return Err(Error::model(format!(
                "{lags} lags need more than the {} fitted",
                words::counted(self.n, "row")
            )));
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
        inferred.used.kind = "hac".to_owned();
        inferred.used.description =
            format!("Newey-West over {name}, {}", words::counted(lags as u64, "lag"));
        if has_ties && self.design.absorbs() {
            let error = Error::model(format!(
                "hac errors need one row for each `{name}`, but this is a panel"
            ));
            return Err(error.help("cluster by the unit, or by the unit and the time"));
        } else if has_ties {
            let message = format!(
                "Some rows share a value of `{name}`, and are taken in the data's order. For a panel, cluster instead."
            );
            inferred.notes.push(Note::new("tied_times", message));
        }
        Ok(Meat { matrix, unknown: None })
    }

    fn finish(&self, meat: Meat, inferred: &mut Inferred) -> Result<()> {
        let Covariance { scale, root: bread, .. } = &self.classical;
        let plain = bread.matrix_through_zero();
        let root = match semidefinite_root(&meat.matrix) {
            Some(root) => Root::dense(
                product(root.as_ref(), bread.matrix().as_ref()).as_ref(),
                bread.origin.clone(),
            ),
            None => {
                let message =
                    "The two-way covariance had negative eigenvalues, which were set to zero.";
                inferred.notes.push(Note::new("covariance_repaired", message));
                let covariance = product(
                    plain.transpose(),
                    product(meat.matrix.as_ref(), plain.as_ref()).as_ref(),
                );
                let root = positive_part(&covariance)
                    .ok_or_else(|| Error::model("the two-way covariance cannot be repaired"))?;
                Root::dense(root.as_ref(), vec![0.0; bread.origin.len()])
            }
        };
        let robust = root.matrix_through_zero();
        let (mut std_errors, mut blind, mut vanished) =
            (Vec::new(), vec![0.0; plain.ncols()], Vec::new());
        for (column, blind) in blind.iter_mut().enumerate() {
            let (error, classical) =
                (norm(robust.col_as_slice(column)), norm(plain.col_as_slice(column)));
            // How far the coefficient moves with the rows whose errors are unknown.
            let moved: f64 = plain
                .col_as_slice(column)
                .iter()
                .zip(meat.unknown.iter().flatten())
                .map(|(a, b)| a * b)
                .sum();
            if moved.abs() > NEGLIGIBLE * classical {
                *blind = moved;
            } else if error < NEGLIGIBLE * classical {
                vanished.extend(self.design.columns.get(column).map(|column| &column.name));
            }
            std_errors
                .push((*blind == 0.0 && error > NEGLIGIBLE * classical).then_some(scale * error));
        }
        if !vanished.is_empty() {
            let unit = if self.design.clusters.is_empty() { "row" } else { "cluster" };
            let message = format!(
                "No standard error for {}: each {unit} that bears on such a coefficient is fitted exactly, so its variance comes out as zero and means nothing.",
                words::names(vanished),
            );
            inferred.notes.push(Note::new("variance_vanished", message));
        }
        let blind = meat.unknown.map(|_| Blind(Line::through_zero(blind)));
        let has_any = std_errors.iter().any(Option::is_some);
        inferred.covariance = has_any.then_some(Covariance {
            scale: *scale,
            root,
            df: inferred.used.df,
            std_errors,
            blind,
        });
        Ok(())
    }
}

/// Newey and West's rule of thumb.
pub(crate) fn default_lags(rows: u64) -> usize {
    (4.0 * (rows as f64 / 100.0).powf(2.0 / 9.0)) as usize
}

/// `R M Rᵀ` in double-double, since `M` may be as badly conditioned as the design's own moments.
fn whiten(rows: &Mat<f64>, moments: &Moments, threads: usize) -> Mat<f64> {
    /// How many rows of the product share a reading of its right side.
    const TOGETHER: usize = 16;
    let (size, width) = (rows.nrows(), rows.ncols());
    let firsts: Vec<usize> = (0..size).step_by(TOGETHER).collect();
    let threads = if size < 8 * TOGETHER { 1 } else { threads };
    let times = |right: Vec<Doubles>| -> Vec<Doubles> {
        let some_rows = |&first: &usize| {
            let mut sums = vec![Doubles::zeros(right[0].len()); TOGETHER.min(size - first)];
            for (column, right) in right.iter().enumerate() {
                let Shift { scale, .. } = moments.shifts[column];
                let entries = sums.iter_mut().zip(&rows.col_as_slice(column)[first..]);
                for (sum, entry) in entries.filter(|(_, entry)| **entry != 0.0) {
                    sum.add_multiple(0, (entry / scale).into(), right);
                }
            }
            sums
        };
        parallel::map(threads, &firsts, some_rows).into_iter().flatten().collect()
    };
    let half = times((0..width).map(|a| (0..width).map(|b| moments.get(a, b)).collect()).collect());
    let whole =
        times((0..width).map(|column| half.iter().map(|row| row.get(column)).collect()).collect());
    Mat::from_fn(size, size, |a, b| whole[a].get(b).value())
}
