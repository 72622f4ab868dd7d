//! Least squares solved in one go, and with a penalty.

use lineal::explain::{ExampleRow, Simple};
use lineal::results::Stationarity;
use lineal::words;

use super::{Page, cell, figure, operand};
use crate::document::Cell;
use crate::method;

/// How many coefficients a penalty's table has room for.
const BALANCES: usize = 15;
/// How many characters the columns of X may take, beside y.
const COLUMNS_WIDTH: usize = 64;

impl Page<'_> {
    pub(super) fn simple(&mut self, simple: &Simple) {
        let Simple { means, deviations, variances, covariance, correlation, .. } = *simple;
        let [intercept, slope] = [0, 1].map(|at| self.fit.coefficients[at].estimate);
        let line = |sides: &[&str]| sides.iter().map(|side| side.to_string()).collect::<Vec<_>>();
        self.section("Where x and y lie, and how they move together");
        let row = |(at, name): (usize, &str)| {
            vec![Cell::text(name), cell(means[at]), cell(variances[at]), cell(deviations[at])]
        };
        let is_weighted = self.fit.options().weights.is_some();
        let header = ["", "mean", if is_weighted { "variance" } else { "variance (over n)" }, "SD"];
        self.table(header, ["x", "y"].into_iter().enumerate().map(row));
        let definition = "mean of (x - mean x)(y - mean y)";
        let covariances = covariance.map(|value| line(&["covariance", definition, &figure(value)]));
        let correlations = correlation
            .map(|value| line(&["correlation", "covariance / (SD x × SD y)", &figure(value)]));
        self.equalities(covariances.into_iter().chain(correlations));

        self.section("The slope and the intercept");
        self.say(
            "Of all lines, this one makes the sum of e² least. It passes through the two means.",
        );
        let (rule, numbers) = match covariance.zip(variances[0]) {
            Some((covariance, variance)) => (
                "covariance / variance of x",
                format!("{} / {}", figure(covariance), figure(variance)),
            ),
            None => {
                let [x, y] = deviations.map(figure);
                ("correlation × SD y / SD x", format!("{} × {y} / {x}", figure(correlation)))
            }
        };
        let moved = format!("{} - {} × {}", figure(means[1]), operand(slope), operand(means[0]));
        self.equalities([
            line(&["slope", rule, &numbers, &figure(slope)]),
            line(&["intercept", "mean y - slope × mean x", &moved, &figure(intercept)]),
        ]);
    }

    pub(super) fn normal_equations(&mut self, equations: &[Vec<Option<f64>>]) {
        let (fit, working) = (self.fit, self.working);
        let (names, shown) = (&working.columns, working.columns.len());
        let all = fit.coefficients.iter().filter(|each| each.estimate.is_some()).count();
        let part =
            if shown < all { format!(" (the first {shown} of {all})") } else { String::new() };
        self.section("The columns, X");
        let ones = match names.first().is_some_and(|name| name == "(Intercept)") {
            true => {
                "The first is all ones: its coefficient is added to every row, and is the intercept, or bias term."
            }
            false => "There is no column of ones, so there is no intercept.",
        };
        let levels = match fit.reference_levels.is_empty() {
            true => "",
            false => {
                " A level's column is 1 in its rows and 0 elsewhere; the reference level needs none."
            }
        };
        self.say(format!("Each coefficient multiplies one column. {ones}{levels}"));
        if !working.rows.is_empty() {
            let mut width = 0;
            let fits = |name: &&String| {
                width += name.chars().count().max(10) + 2;
                width <= COLUMNS_WIDTH
            };
            let count = names.iter().take_while(fits).count().max(1).min(shown);
            let more = (count < all).then_some("...");
            let row = |row: &ExampleRow| {
                let values = row.values[..count].iter().map(|&value| cell(value));
                values.chain(more.map(Cell::text)).chain([cell(row.observed)]).collect()
            };
            let header = names[..count].iter().map(String::as_str).chain(more).chain(["y"]);
            self.table(header, working.rows.iter().map(row));
        }

        self.section("The normal equations, XᵀX β = Xᵀy");
        self.say(format!(
            "The sum of e² is least when Σ column × e = 0 for every column: then no coefficient can improve it. Each entry of these equations{part} is the sum over all rows of one column times another."
        ));
        let labels = || (1..=shown).map(|at| format!("× β{at}"));
        let header = std::iter::once(String::new()).chain(labels()).chain(["= Xᵀy".to_owned()]);
        let row = |(name, entries): (&String, &Vec<Option<f64>>)| {
            let entries = entries.iter().map(|&entry| Cell::number(entry, 5));
            std::iter::once(Cell::text(name)).chain(entries).collect()
        };
        self.table(header, names.iter().zip(equations).map(row));
        self.say(match shown < all {
            true => format!("Each goes on to β{all}. Solved together, all {all} give:"),
            false => "Solved together, they give:".to_owned(),
        });
        let solution = |(at, name): (usize, &String)| {
            vec![format!("β{}", at + 1), format!("{} for {name}", figure(fit.estimate(name)))]
        };
        self.equalities(names.iter().enumerate().map(solution));
    }

    pub(super) fn penalty(&mut self, balances: &[Stationarity]) {
        let fit = self.fit;
        let Some(penalty) = &fit.penalty else { return };
        self.section("What is made least");
        self.say(format!(
            "{} Each column is divided by its standard deviation, so that its units do not matter, and b is its coefficient on that scale. The intercept is not penalised.",
            method::penalty(fit, penalty)
        ));
        let (l1, l2) = penalty.parts();
        let parts = [(l1, "Σ |b|"), (l2, "Σ b² / 2")].into_iter().filter(|(size, _)| *size > 0.0);
        let parts: String =
            parts.map(|(size, sum)| format!(" + {} × {sum}", figure(size))).collect();
        self.equalities([vec!["objective".to_owned(), format!("mean of e² / 2{parts}")]]);

        self.section("The balance that sets each coefficient");
        let resists = match (l1 > 0.0, l2 > 0.0) {
            (true, false) => format!("{}, whatever the size of b", figure(l1)),
            (false, _) => format!("{} × b", figure(l2)),
            (true, true) => format!("{} + {} × |b|", figure(l1), figure(l2)),
        };
        let held =
            if l1 > 0.0 { " A column whose pull is too weak stays at exactly 0." } else { "" };
        self.say(format!(
            "The data pull on b with the mean of (scaled column × e). Least squares would move b until no pull is left; here the penalty pulls back with {resists}.{held}"
        ));
        let limits = [
            fit.options()
                .unpenalized
                .as_ref()
                .map(|terms| format!("The penalty leaves out {terms}, so no pull is left there.")),
            fit.options().nonnegative.as_ref().map(|_| super::balance::BOUND.to_owned()),
        ];
        limits.into_iter().flatten().for_each(|sentence| self.say(sentence));
        let mut shown: Vec<&Stationarity> = balances.iter().collect();
        shown.sort_by(|a, b| b.scaled.abs().total_cmp(&a.scaled.abs()));
        let row = |each: &&Stationarity| {
            let Stationarity { pull, scaled, deviation, .. } = **each;
            let numbers = [Some(pull), Some(scaled), Some(deviation), fit.estimate(&each.term)];
            std::iter::once(Cell::text(&each.term)).chain(numbers.map(cell)).collect()
        };
        let header = ["term", "pull", "b", "SD", "estimate = b / SD"];
        self.table(header, shown.iter().take(BALANCES).map(row));
        if let Some(more) = shown.len().checked_sub(BALANCES).filter(|&more| more > 0) {
            let terms = words::counted(more as u64, "term");
            self.say(format!("Not shown: {terms} with a smaller b."));
        }
        self.section("As the penalty falls");
        self.progress();
    }
}
