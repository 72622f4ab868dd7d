//! The rows of a fit's CSV: its coefficients, and then any tests that were asked for.

use lineal::results::FTest;
use lineal::{Coefficient, Fit};

use crate::document::Cell;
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
}

impl Columns {
    pub fn new(fit: &Fit, extra: Extra) -> Self {
        Self { extra, has_tests: fit.options().test.is_some() || fit.options().anova }
    }

    pub fn header<'a>(self) -> impl Iterator<Item = &'a str> {
        let extra = match self.extra {
            Extra::None => None,
            Extra::Df => Some("df"),
            Extra::Rows => Some("n"),
        };
        let (kind, tests) =
            self.has_tests.then_some(("kind", ["df1", "df2", "sum_of_squares"])).unzip();
        kind.into_iter()
            .chain(["term"])
            .chain(NUMBERS)
            .chain(extra)
            .chain(tests.into_iter().flatten())
    }

    pub fn rows(self, fit: &Fit) -> Vec<Vec<Cell>> {
        let row = |kind: &str, term: &str, (usual, df): ([Option<f64>; 6], _), test: [_; 3]| {
            let extra = match self.extra {
                Extra::None => None,
                Extra::Df => Some(df),
                Extra::Rows => Some(Some(fit.n as f64)),
            };
            let (kind, test) = self.has_tests.then_some((kind, test)).unzip();
            let numbers = usual.into_iter().chain(extra).chain(test.into_iter().flatten());
            let names = kind.into_iter().chain([term]).map(Cell::text);
            names.chain(numbers.map(|number| Cell::Number(number, String::new()))).collect()
        };
        let numbers = |of: &Coefficient| {
            (
                [of.estimate, of.std_error, of.statistic, of.p_value, of.conf_low, of.conf_high],
                of.df,
            )
        };
        let tested = |test: Option<FTest>, difference: Option<&Coefficient>| {
            let (mut usual, df) = difference.map(numbers).unwrap_or_default();
            [usual[2], usual[3]] = [test.map(|of| of.quoted()), test.map(|of| of.p_value)];
            (usual, df)
        };
        let each =
            fit.coefficients.iter().map(|of| row("coefficient", &of.term, numbers(of), [None; 3]));
        let mut rows = Vec::from_iter(each);
        for (text, &test, difference) in hypotheses(fit) {
            let dfs = [test.map(|of| of.df1 as f64), test.and_then(|of| of.df2), None];
            rows.push(row("test", text, tested(test, difference.as_ref()), dfs));
        }
        for of in fit.anova.iter().flatten() {
            let dfs = [Some(of.df1 as f64), of.df2, of.sum_of_squares];
            rows.push(row("anova", &of.term, tested(of.test(), None), dfs));
        }
        if let Some((df, squares)) = fit.anova_residual() {
            rows.push(row(
                "anova",
                RESIDUALS,
                Default::default(),
                [Some(df as f64), None, squares],
            ));
        }
        rows
    }
}
