//! The rows of a fit's CSV: its coefficients, and then any tests that were asked for.

use lineal::results::{FTest, Hypothesis};
use lineal::{Coefficient, Fit};

use crate::document::{Cell, Table};
use crate::summary::{RESIDUALS, hypotheses};

const NUMBERS: [&str; 6] =
    ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"];

/// The one column that follows a coefficient's usual numbers, if any does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extra {
    None,
    Df,
    Rows,
}

#[derive(Clone, Copy)]
pub(crate) struct Columns {
    extra: Extra,
    has_tests: bool,
    has_deviance: bool,
}

/// One row, before its columns are chosen.
#[derive(Default)]
struct Entry<'a> {
    kind: &'a str,
    term: &'a str,
    numbers: [Option<f64>; 6],
    df: Option<f64>,
    /// That of the statistic.
    distribution: &'a str,
    df1: Option<f64>,
    /// The degrees of freedom of the error.
    df2: Option<f64>,
    squares: Option<f64>,
    deviance: Option<f64>,
}

impl<'a> Entry<'a> {
    fn of_coefficient(of: &'a Coefficient) -> Self {
        let numbers =
            [of.estimate, of.std_error, of.statistic, of.p_value, of.conf_low, of.conf_high];
        let distribution = of.statistic.map_or("", |_| of.df.map_or("z", |_| "t"));
        let (kind, term, df) = ("coefficient", &of.term, of.df);
        Self { kind, term, numbers, df, distribution, df2: df, ..Self::default() }
    }

    fn of_test(term: &'a str, test: Option<FTest>, difference: &'a Option<Coefficient>) -> Self {
        let estimate = difference.as_ref().map(Self::of_coefficient).unwrap_or_default();
        Self { kind: "test", term, ..estimate.tested(test) }
    }

    fn tested(mut self, test: Option<FTest>) -> Self {
        self.numbers[2] = test.map(|of| of.quoted());
        self.numbers[3] = test.map(|of| of.p_value);
        let distribution = test.map_or("", |of| of.df2.map_or("chi-square", |_| "F"));
        let (df1, df2) = (test.map(|of| of.df1 as f64), test.and_then(|of| of.df2));
        Self { distribution, df1, df2, ..self }
    }
}

/// One hypothesis, in the columns that it would have in its fit's table.
pub(crate) fn hypothesis(of: &Hypothesis) -> Table {
    let columns = Columns { extra: Extra::None, has_tests: true, has_deviance: false };
    Table::new(
        columns.header(),
        [columns.row(Entry::of_test(&of.hypothesis, of.test, &of.difference), 0)],
    )
}

fn entries(fit: &Fit) -> impl Iterator<Item = Entry<'_>> {
    let tests = hypotheses(fit).map(|(term, &test, gap)| Entry::of_test(term, test, gap));
    let terms = fit.anova.iter().flatten().map(|of| Entry {
        kind: "anova",
        term: &of.term,
        df1: Some(of.df1 as f64),
        squares: of.sum_of_squares,
        ..Entry::default().tested(of.test())
    });
    let residuals = fit.anova_residual().map(|(df, squares)| {
        let (df, deviance) = (Some(df as f64), fit.deviance);
        Entry { kind: "anova", term: RESIDUALS, df, df2: df, squares, deviance, ..Entry::default() }
    });
    fit.coefficients.iter().map(Entry::of_coefficient).chain(tests).chain(terms).chain(residuals)
}

impl Columns {
    pub fn new(fit: &Fit, extra: Extra) -> Self {
        let options = fit.options();
        let has_deviance = options.anova && fit.deviance.is_some();
        Self { extra, has_tests: options.test.is_some() || options.anova, has_deviance }
    }

    pub fn header<'a>(self) -> impl Iterator<Item = &'a str> {
        let extra = match self.extra {
            Extra::None => None,
            Extra::Df => Some("df"),
            Extra::Rows => Some("n"),
        };
        let (kind, tests) = self
            .has_tests
            .then_some(("kind", ["distribution", "df1", "df2", "sum_of_squares"]))
            .unzip();
        kind.into_iter()
            .chain(["term"])
            .chain(NUMBERS)
            .chain(extra)
            .chain(tests.into_iter().flatten())
            .chain(self.has_deviance.then_some("deviance"))
    }

    pub fn rows(self, fit: &Fit) -> Vec<Vec<Cell>> {
        entries(fit).map(|entry| self.row(entry, fit.n)).collect()
    }

    fn row(self, of: Entry<'_>, n: u64) -> Vec<Cell> {
        let number = |value| Cell::Number(value, String::new());
        let mut cells = Vec::from_iter(self.has_tests.then(|| Cell::text(of.kind)));
        cells.push(Cell::text(of.term));
        cells.extend(of.numbers.map(number));
        match self.extra {
            Extra::None => {}
            Extra::Df => cells.push(number(of.df)),
            Extra::Rows => cells.push(number(Some(n as f64))),
        }
        if self.has_tests {
            cells.push(Cell::text(of.distribution));
            cells.extend([of.df1, of.df2, of.squares].map(number));
        }
        cells.extend(self.has_deviance.then(|| number(of.deviance)));
        cells
    }
}
