//! Descent and boosting: the first steps in full, then the way to the end.

use lineal::explain::BoostStep;
use lineal::results::{DescentMove, TraceAxis, TracePoint};
use lineal::words;

use super::{Page, cell, figure};
use crate::document::Cell;
use crate::method;

/// How many coefficients a step's table has room for.
const MOVES: usize = 6;
/// How many coefficients are followed along a trace.
const FOLLOWED: usize = 3;

impl Page<'_> {
    pub(super) fn descent(&mut self, steps: &[Vec<DescentMove>]) {
        let fit = self.fit;
        let Some(run) = &fit.iterations else { return };
        self.section("Gradient descent");
        let has_intercept = fit.coefficient("(Intercept)").is_some();
        let units = match (fit.options().plain, has_intercept) {
            (true, _) => "It works on the columns as they are.",
            (false, true) => {
                "It works on y and the columns less their means and over their standard deviations, so that one rate suits them all."
            }
            (false, false) => {
                "It works on y and the columns over their standard deviations, so that one rate suits them all."
            }
        };
        let (rate, momentum) = (figure(run.rate), figure(run.momentum));
        let (ahead, carried) = match run.momentum > 0.0 {
            true => (
                " To gather speed it repeats part of its last move, and measures the gradient where that leads.",
                format!(" + {momentum} × the last move"),
            ),
            false => Default::default(),
        };
        self.say(format!(
            "Start from random coefficients, find which way the mean of e² rises (its gradient), and step the other way. {units}{ahead}"
        ));
        self.equalities([
            vec!["gradient".to_owned(), "-2 × mean of (column × e)".to_owned()],
            vec!["move".to_owned(), format!("-{rate} × gradient{carried}")],
        ]);
        let rows = steps.iter().zip(1..).flat_map(|(moves, step)| {
            moves.iter().take(MOVES).map(move |each| {
                let numbers = [each.before, each.gradient, each.change, each.after].map(cell);
                [Cell::text(&each.term), Cell::count(step)].into_iter().chain(numbers).collect()
            })
        });
        self.table(["term", "step", "before", "gradient", "move", "after"], rows);
        if let Some(more) =
            steps.first().map(|moves| moves.len().saturating_sub(MOVES)).filter(|&more| more > 0)
        {
            self.say(format!("Each step also moves {}.", words::counted(more as u64, "more term")));
        }
        self.section("The way down, in the data's own units");
        self.progress();
        self.conclude();
    }

    pub(super) fn boost(&mut self, steps: &[BoostStep]) {
        let fit = self.fit;
        let Some(run) = &fit.iterations else { return };
        self.section("Boosting");
        let (start, intercept) = match fit.coefficient("(Intercept)") {
            Some(_) => (
                "a flat line at the mean of y",
                " The intercept follows, to keep the line through the means.",
            ),
            None => ("all coefficients at 0", ""),
        };
        self.say(format!(
            "Start with {start}. At each step, fit the residuals on each column alone, take the column that fits them best, and add {} × that slope to its coefficient.{intercept}",
            figure(run.rate)
        ));
        let row = |(each, step): (&BoostStep, u64)| {
            let numbers = [each.slope, each.change, each.estimate, each.mse].map(cell);
            [Cell::text(&each.term), Cell::count(step)].into_iter().chain(numbers).collect()
        };
        if !steps.is_empty() {
            let header = ["best column", "step", "slope of e", "added", "coefficient", "MSE"];
            self.table(header, steps.iter().zip(1..).map(row));
        }
        self.section("The way down");
        self.progress();
        self.conclude();
    }

    fn conclude(&mut self) {
        let Some(run) = &self.fit.iterations else { return };
        let mut sentences = vec![method::steps(self.fit, run)];
        if run.converged {
            sentences.push("It stops only when the coefficients have settled, which is long after the MSE has.".to_owned());
        }
        sentences.extend(method::entries(run));
        self.say(sentences.join(" "));
    }

    /// A few points of the trace, with the fit's own among them.
    pub(super) fn progress(&mut self) {
        let Some(trace) = self.fit.trace() else { return };
        let is_path = trace.axis == TraceAxis::Penalty;
        let last = trace.points.len() - 1;
        // Steps 0, 1, 3, 10, 30, 100, ...; a path is already spaced by ratios.
        let mut shown: Vec<usize> = match is_path {
            true => (0..=6).map(|sixth| last * sixth / 6).collect(),
            false => (0..10)
                .flat_map(|power| [1.0, 3.0].map(|digit| digit * 10f64.powi(power)))
                .chain([0.0])
                .map(|step| trace.points.partition_point(|point| point.at < step).min(last))
                .collect(),
        };
        shown.push(trace.chosen);
        shown.sort_unstable();
        shown.dedup();

        let chosen = &trace.points[trace.chosen];
        let mut followed: Vec<usize> = (0..trace.terms.len()).collect();
        if followed.len() > FOLLOWED {
            // The slopes that leave zero first.
            followed.retain(|&term| trace.terms[term] != "(Intercept)");
            let entry = |term: usize| trace.points.iter().position(|at| at.estimates[term] != 0.0);
            followed.sort_by_key(|&term| entry(term).unwrap_or(usize::MAX));
            followed.truncate(FOLLOWED);
        }
        let has_cv = chosen.cv_rmse.is_some();
        let has_mark = trace.chosen != last || is_path;
        let header = [if is_path { "penalty" } else { "step" }, "MSE"].into_iter();
        let header = header.chain(has_cv.then_some("CV RMSE"));
        let header = header.chain(followed.iter().map(|&term| trace.terms[term].as_str()));
        let row = |&index: &usize| {
            let TracePoint { at, mse, cv_rmse, estimates, .. } = &trace.points[index];
            let at = if is_path { Cell::number(*at, 4) } else { Cell::count(*at as u64) };
            let numbers = std::iter::once(*mse)
                .chain(*cv_rmse)
                .chain(followed.iter().map(|&term| estimates[term]));
            let mark =
                has_mark.then(|| Cell::text(if index == trace.chosen { "this fit" } else { "" }));
            std::iter::once(at).chain(numbers.map(cell)).chain(mark).collect()
        };
        self.table(header.chain(has_mark.then_some("")), shown.iter().map(row));
    }
}
