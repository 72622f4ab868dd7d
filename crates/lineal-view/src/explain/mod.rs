//! The working of a fit, in words. Every number comes from the library.

mod balance;
mod closed_form;
mod meaning;
mod steps;

use lineal::explain::{Derivation, ExampleRow};
use lineal::{Explanation, Fit, words};

use crate::document::{Block, Cell, Document, Table, number, share_digits};
use crate::summary::{add_tests, equation, validation};

/// Enough digits to check the arithmetic by hand.
const DIGITS: usize = 6;

/// A worked derivation, from [`Fit::explain`].
pub fn explain(fit: &Fit, working: &Explanation) -> Document {
    let mut page = Page { document: Document::default(), fit, working, sections: 0 };
    page.introduce();
    match &working.derivation {
        Derivation::Simple(simple) => page.simple(simple),
        Derivation::NormalEquations(rows) => page.normal_equations(rows),
        Derivation::Descent(steps) => page.descent(steps),
        Derivation::Boost(steps) => page.boost(steps),
        Derivation::Penalty(balances) => page.penalty(balances),
        Derivation::Balance(balance) => page.balance(balance),
    }
    if !page.is_balance() {
        page.residuals();
        page.squares();
    }
    page.without_intercept();
    if !working.meanings.is_empty() {
        page.meanings();
    }
    page.tests();
    if !fit.notes.is_empty() {
        page.document.heading("Notes");
        page.document.notes(&fit.notes);
    }
    Document { data: crate::summary(fit).data, ..page.document }
}

struct Page<'a> {
    document: Document,
    fit: &'a Fit,
    working: &'a Explanation,
    sections: usize,
}

fn figure(value: impl Into<Option<f64>>) -> String {
    number(value, DIGITS)
}

/// A number that follows an operator.
fn operand(value: impl Into<Option<f64>>) -> String {
    match value.into() {
        Some(value) if value < 0.0 => format!("({})", figure(value)),
        value => figure(value),
    }
}

fn cell(value: impl Into<Option<f64>>) -> Cell {
    Cell::number(value, DIGITS)
}

impl Page<'_> {
    fn section(&mut self, title: &str) {
        self.sections += 1;
        self.document.heading(format!("{}. {title}", self.sections));
    }

    /// What the options asked for beyond the fit.
    fn tests(&mut self) {
        let mut tests = Document::default();
        validation(self.fit).for_each(|sentence| tests.paragraph(sentence));
        add_tests(&mut tests, self.fit);
        if !tests.blocks.is_empty() {
            self.section("Tests");
            self.document.blocks.extend(tests.blocks);
        }
    }

    fn say(&mut self, text: impl Into<String>) {
        self.document.paragraph(text);
    }

    /// Lines of the form `a = b = c`.
    fn equalities(&mut self, lines: impl IntoIterator<Item = Vec<String>>) {
        let pieces = |sides: Vec<String>| {
            let side = |(at, side)| if at == 0 { side } else { format!("= {side}") };
            sides.into_iter().enumerate().map(side).collect()
        };
        self.document.push(Block::Lines(lines.into_iter().map(pieces).collect()));
    }

    fn table<T: Into<String>>(
        &mut self,
        header: impl IntoIterator<Item = T>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) {
        self.document.push(Block::Table(Table::new(header, rows)));
    }

    fn is_simple(&self) -> bool {
        matches!(self.working.derivation, Derivation::Simple(_))
    }

    fn is_balance(&self) -> bool {
        matches!(self.working.derivation, Derivation::Balance(_))
    }

    fn introduce(&mut self) {
        let fit = self.fit;
        let rows = words::counted(fit.n, "row");
        self.document.heading(format!("{}, worked through on {rows}", fit.formula));
        let less = fit
            .offset()
            .filter(|_| !self.is_balance())
            .map(|offset| format!(" less {offset}"))
            .unwrap_or_default();
        let x = self.is_simple().then(|| ("x", self.working.columns[1].clone()));
        let letters = x.into_iter().chain([("y", format!("{}{less}", fit.response))]);
        let renamed = letters.filter(|(letter, name)| letter != name);
        let mut text = words::list(renamed.map(|(letter, name)| format!("{letter} is {name}")));
        if !text.is_empty() {
            text = format!("Below, {text}. ");
        }
        text += "A line gives each row a fitted value ŷ and leaves a residual e = y - ŷ.";
        if let Some(weights) = &fit.options().weights {
            text += &format!(" Every mean and sum is weighted by {weights}.");
        }
        if let Some(counts) = &fit.options().counts {
            text += &format!(" Each row is taken as often as {counts} says.");
        }
        self.say(text);
    }

    fn residuals(&mut self) {
        self.section("The line, and what it leaves");
        self.document.push(Block::Code(equation(self.fit)));
        let Some(first) = self.working.rows.first() else { return };
        let is_simple = self.is_simple();
        let x = is_simple.then_some("x");
        let header = x.into_iter().chain(["y", "ŷ", "e"]).chain(first.weight.map(|_| "weight"));
        let row = |row: &ExampleRow| {
            let x = row.values.last().copied().filter(|_| is_simple);
            let values = x.into_iter().chain([row.observed, row.fitted, row.residual]);
            values.chain(row.weight).map(cell).collect()
        };
        let rows = words::counted(self.working.rows.len() as u64, "row");
        self.say(format!("In the first {rows}:"));
        self.table(header, self.working.rows.iter().map(row));
    }

    fn squares(&mut self) {
        self.section("How well it fits");
        let (fit, squares) = (self.fit, &self.working.squares);
        let (residual, total) = (figure(squares.residual), figure(squares.total));
        let about = if squares.is_centered { "Σ (y - mean y)²" } else { "Σ y²" };
        let mut lines = Vec::new();
        let mut line = |sides: &[&str]| lines.push(sides.iter().map(|s| s.to_string()).collect());
        let (mse, rmse, r_squared) = (figure(fit.mse), figure(fit.rmse), figure(fit.r_squared));
        if squares.residual.and(squares.total).is_some() {
            line(&["total sum of squares, TSS", about, &total]);
            line(&["residual sum of squares, RSS", "Σ e²", &residual]);
            if squares.explained.is_some() && !fit.is_shrunken() {
                line(&["explained sum of squares", "TSS - RSS", &figure(squares.explained)]);
            }
            let (rows, count) = match fit.options().weights {
                Some(_) => ("RSS / Σ w", figure(Some(squares.weight))),
                None => ("RSS / n", fit.n.to_string()),
            };
            line(&["MSE", rows, &format!("{residual} / {count}"), &mse]);
            line(&["RMSE", "√MSE", &rmse]);
            if fit.r_squared.is_some() {
                line(&["R²", "1 - RSS / TSS", &format!("1 - {residual} / {total}"), &r_squared]);
            }
        } else {
            line(&["RMSE", "√(Σ e² / n)", &rmse]);
            line(&["R²", &format!("1 - Σ e² / {about}"), &r_squared]);
        }
        self.equalities(lines);
        if let Some(share) = fit.r_squared.filter(|share| *share >= 0.0) {
            let what = if squares.is_centered { "variation" } else { "squares about zero" };
            let percent = number(100.0 * share, share_digits(Some(share), 3));
            let miss = number(fit.rmse, 3);
            self.say(format!(
                "The line accounts for {percent}% of y's {what}, and its residuals, in those units, are typically about {miss}."
            ));
        }
    }

    fn without_intercept(&mut self) {
        let Some(line) = &self.working.without_intercept else { return };
        self.section("What the intercept (the bias term) is for");
        let worse = line.percent_worse.map(|percent| format!(", {}% more", number(percent, 3)));
        self.say(format!(
            "Without it the line must pass through zero. The best such line has slope Σ xy / Σ x² = {}, and its RMSE is {} instead of {}{}.",
            figure(line.slope),
            figure(line.rmse),
            figure(self.fit.rmse),
            worse.unwrap_or_default(),
        ));
    }
}
