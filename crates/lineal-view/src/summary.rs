//! A fit's summary.

use lineal::results::{ErrorsKind, ErrorsUsed, FTest, Holdout, Scheme, TermTest};
use lineal::{Coefficient, Fit, Options, words};

use crate::document::{Block, Cell, Document, Table, fact, number, p_value, percent, share_digits};
use crate::generalized;
use crate::groups;
use crate::tidy::{Columns, Extra};

/// An equation with more terms than this is cut short: the table has them all.
const EQUATION_TERMS: usize = 14;

/// The name of the last row of an analysis of variance.
pub(crate) const RESIDUALS: &str = "Residuals";

/// The equation, the coefficients, how well they fit, and the notes.
pub fn summary(fit: &Fit) -> Document {
    let mut document = Document::default();
    document.heading(format!("{}, fitted on {}", fit.formula, words::counted(fit.n, "row")));
    document.push(Block::Code(equation(fit)));
    if !fit.coefficients.is_empty() {
        document.push(Block::Table(coefficients(fit)));
    }
    tables(&mut document, fit);
    document.push(Block::Facts([generalized::facts(fit), quality(fit)].concat()));
    settings_and_tests(&mut document, fit);
    document.notes(&fit.notes);
    let columns = Columns::new(fit, if fit.has_own_dfs() { Extra::Df } else { Extra::None });
    document.data = Some(Table::new(columns.header(), columns.rows(fit)));
    document
}

/// What a summary has that a table of all groups' coefficients and errors lacks.
pub(crate) fn remainder(fit: &Fit) -> Document {
    let mut document = Document::default();
    tables(&mut document, fit);
    settings_and_tests(&mut document, fit);
    document
}

fn tables(document: &mut Document, fit: &Fit) {
    document.blocks.extend(generalized::ratios(fit));
    groups::tables(document, fit);
}

fn settings_and_tests(document: &mut Document, fit: &Fit) {
    let mut settings = Vec::from_iter(crate::method::sentences(fit));
    settings.extend(groups::setting(fit));
    settings.extend(generalized::sentence(fit));
    if !fit.reference_levels.is_empty() {
        let references =
            fit.reference_levels.iter().map(|of| format!("{} = {}", of.factor, of.level));
        settings.push(format!("Reference levels: {}.", references.collect::<Vec<_>>().join(", ")));
    }
    settings.extend(fit.options().weights.iter().map(|weights| format!("Weighted by {weights}.")));
    settings.extend(
        fit.options()
            .counts
            .iter()
            .map(|counts| format!("Each row of the data counts as {counts} rows.")),
    );
    let errors = fit.standard_errors.iter().filter(|errors| errors.kind != ErrorsKind::Classical);
    settings.extend(
        errors.map(|errors| format!("Standard errors: {}.", method(errors, fit.has_own_dfs()))),
    );
    settings.extend(validation(fit));
    if !settings.is_empty() {
        document.paragraph(settings.join(" "));
    }
    add_tests(document, fit);
}

/// How the errors were found, and their degrees of freedom.
fn method(ErrorsUsed { kind, description, df, .. }: &ErrorsUsed, has_own_dfs: bool) -> String {
    match df {
        _ if *kind == ErrorsKind::Satterthwaite => description.clone(),
        _ if has_own_dfs => {
            format!("{description}, with each coefficient's own degrees of freedom")
        }
        Some(df) => format!("{description}, with {} degrees of freedom", self::df(*df)),
        None => description.clone(),
    }
}

/// The fitted equation, as pieces between which a line may break.
pub(crate) fn equation(fit: &Fit) -> Vec<String> {
    let mut pieces = vec![format!("{} =", generalized::left_side(fit))];
    let mut terms = fit
        .coefficients
        .iter()
        .filter_map(|coefficient| Some((&coefficient.term, coefficient.estimate?)))
        .enumerate()
        // A lasso or a boosted model leaves most terms out.
        .filter(|&(index, (_, estimate))| index == 0 || estimate != 0.0 || !fit.is_shrunken());
    for (index, (term, estimate)) in terms.by_ref().take(EQUATION_TERMS) {
        let sign = match (index, estimate < 0.0) {
            (0, false) => "",
            (0, true) => "-",
            (_, false) => "+ ",
            (_, true) => "- ",
        };
        let size = number(estimate.abs(), 6);
        let times = if term == "(Intercept)" { String::new() } else { format!(" × {term}") };
        pieces.push(format!("{sign}{size}{times}"));
    }
    let more = Some(terms.count() as u64).filter(|&more| more > 0);
    pieces.extend(more.map(|more| format!("+ {}", words::counted(more, "more term"))));
    let separation = fit.generalized.as_ref().and_then(|model| model.separation.as_ref());
    let infinite = separation
        .map(|of| format!("terms with no {}estimate", if of.is_flat { "" } else { "finite " }));
    for piece in groups::pieces(fit).chain(infinite) {
        pieces.push(if pieces.len() > 1 { format!("+ {piece}") } else { piece });
    }
    pieces.extend(fit.offset().map(|offset| format!("+ {offset}")));
    pieces
}

fn row(coefficient: &Coefficient) -> Vec<Cell> {
    let statistic = match coefficient.statistic {
        Some(value) if value.abs() < 1e4 => Cell::Number(Some(value), format!("{value:.2}")),
        other => Cell::number(other, 3),
    };
    vec![
        Cell::text(&coefficient.term),
        Cell::number(coefficient.estimate, 6),
        Cell::number(coefficient.std_error, 4),
        statistic,
        Cell::p_value(coefficient.p_value),
        Cell::number(coefficient.conf_low, 4),
        Cell::number(coefficient.conf_high, 4),
    ]
}

pub(crate) fn coefficients(fit: &Fit) -> Table {
    coefficients_with(fit, fit.has_own_dfs())
}

pub(crate) fn coefficients_with(fit: &Fit, has_dfs: bool) -> Table {
    let rows = fit.coefficients.iter().map(row);
    let Some(errors) = &fit.standard_errors else {
        return Table::new(["term", "estimate"], rows.map(|row| row[..2].to_vec()));
    };
    let percent = percent(fit);
    let (low, high) = (format!("{percent}% low"), format!("{percent}% high"));
    let statistic = if errors.df.is_some() { "t" } else { "z" };
    let mut table =
        Table::new(["term", "estimate", "std. error", statistic, "p", &low, &high], rows);
    if has_dfs {
        table.header.insert(4, "df".to_owned());
        let dfs = fit.coefficients.iter().map(|coefficient| Cell::number(coefficient.df, 3));
        table.rows.iter_mut().zip(dfs).for_each(|(row, df)| row.insert(4, df));
    }
    table
}

/// `F(1, 2928) = 2923, p = 1.2e-40`
pub(crate) fn f_test(test: &FTest) -> String {
    let p = match p_value(test.p_value) {
        p if p.starts_with('<') => p.replace('<', "< "),
        p => format!("= {p}"),
    };
    let name = test
        .df2
        .map_or(format!("χ²({})", test.df1), |df2| format!("F({}, {})", test.df1, df(df2)));
    format!("{name} = {}, p {p}", number(test.quoted(), 4))
}

/// Degrees of freedom, which need not be whole.
fn df(value: f64) -> f64 {
    (10.0 * value).round() / 10.0
}

fn quality(fit: &Fit) -> Vec<String> {
    let r_squared = if fit.r_squared_centered.is_some() { "R² (uncentred)" } else { "R²" };
    let share = |name, value: Option<f64>| (name, value, share_digits(value, 4));
    let errors = [
        share(r_squared, fit.r_squared),
        share("adjusted R²", fit.adj_r_squared),
        share("centred R²", fit.r_squared_centered),
        ("RMSE", fit.rmse, 6),
        ("MSE", fit.mse, 6),
        ("residual SD", fit.sigma, 6),
    ];
    let likelihood =
        [("log-likelihood", fit.log_likelihood, 7), ("AIC", fit.aic, 7), ("BIC", fit.bic, 7)];
    let errors = errors.into_iter().filter_map(fact);
    let (test, likelihood) = (fit.f_statistic.as_ref().map(f_test), likelihood.map(fact));
    errors.chain(groups::facts(fit)).chain(test).chain(likelihood.into_iter().flatten()).collect()
}

/// How the rows that were scored were kept from those fitted, to follow a count of them or of folds.
pub(crate) fn scheme(fit: &Fit, scheme: Option<Scheme>) -> String {
    let Options { time, cluster, folds, .. } = fit.options();
    match (scheme, time, folds) {
        (Some(Scheme::Time), Some(time), _) => {
            format!(", predicting later values of {time} from earlier ones")
        }
        (Some(Scheme::Cluster), ..) => {
            format!(", keeping each {} whole", cluster.join(" and each "))
        }
        (Some(Scheme::Column), _, Some(column)) => format!(", one for each {column}"),
        (Some(Scheme::Shuffled), ..) => ", drawn at random".to_owned(),
        _ => String::new(),
    }
}

fn skipped(rows: u64) -> String {
    if rows == 0 {
        String::new()
    } else {
        format!(" ({} could not be scored)", words::counted(rows, "row"))
    }
}

/// `1.2 to 3.4`, or whatever else a confidence set is.
fn set(intervals: &[[Option<f64>; 2]]) -> String {
    let interval = |ends: &[Option<f64>; 2]| match ends.map(|end| end.map(|end| number(end, 4))) {
        [Some(low), Some(high)] => format!("{low} to {high}"),
        [Some(low), None] => format!("above {low}"),
        [None, Some(high)] => format!("below {high}"),
        [None, None] => "any value".to_owned(),
    };
    match intervals {
        [] => "no value, so the instruments contradict each other".to_owned(),
        _ => intervals.iter().map(interval).collect::<Vec<_>>().join(", or "),
    }
}

pub(crate) fn validation(fit: &Fit) -> impl Iterator<Item = String> {
    let cv = fit.cv.iter().map(|cv| {
        let (rmse, spread, r_squared) =
            (number(cv.rmse, 6), number(cv.rmse_sd, 3), number(cv.r_squared, 4));
        let (units, skipped) = (cv.units.as_ref().unwrap_or(&fit.response), skipped(cv.n_dropped));
let (folds, how) = (words::counted(cv.folds as u64, "fold"), scheme(fit, cv.scheme));
format!("Cross-validated in {folds}{how}{skipped}, in units of {units}: RMSE {rmse} (SD between folds {spread}), R² {r_squared}.")
    });
    cv.chain(fit.holdout.iter().map(|holdout| held_out(fit, holdout)))
}

pub(crate) fn held_out(fit: &Fit, holdout: &Holdout) -> String {
    let (skipped, how) = (skipped(holdout.n_dropped), scheme(fit, holdout.scheme));
    let (rmse, mae, r_squared) =
        (number(holdout.rmse, 6), number(holdout.mae, 6), number(holdout.r_squared, 4));
    let (rows, units) = (words::counted(holdout.n, "held-out row"), &holdout.units);
    format!("On {rows}{how}{skipped}, in units of {units}: RMSE {rmse}, MAE {mae}, R² {r_squared}.")
}

/// Each hypothesis that was tested, with its test and its left side less its right.
pub(crate) fn hypotheses(
    fit: &Fit,
) -> impl Iterator<Item = (&String, &Option<FTest>, &Option<Coefficient>)> {
    // A model file of format 1 has only the one.
    let only = fit.options().test.iter().filter(|_| fit.tests.is_empty());
    let only = only.map(|text| (text, &fit.test, &fit.difference));
    fit.tests.iter().map(|of| (&of.hypothesis, &of.test, &of.difference)).chain(only)
}

fn outcome(test: &Option<FTest>) -> String {
    test.as_ref().map_or("cannot be tested".to_owned(), f_test)
}

/// Sentences on one hypothesis.
pub(crate) fn tested(
    fit: &Fit,
    text: &str,
    test: &Option<FTest>,
    gap: &Option<Coefficient>,
) -> Vec<String> {
    let gap = gap.iter().map(|gap| {
        let [estimate, error, low, high] =
            [gap.estimate, gap.std_error, gap.conf_low, gap.conf_high].map(|of| number(of, 4));
        format!(
            "Its left side less its right is {estimate}, with standard error {error} and {}% interval {low} to {high}.",
            percent(fit)
        )
    });
    [format!("Test of {text}: {}.", outcome(test))].into_iter().chain(gap).collect()
}

pub(crate) fn add_tests(document: &mut Document, fit: &Fit) {
    let mut tests = Vec::new();
    if let Some(instruments) = &fit.instruments {
        let stages = instruments.first_stage.iter();
        tests.extend(stages.map(|of| format!("First stage of {}: {}.", of.term, outcome(&of.f))));
        let conditional =
            instruments.conditional_f.iter().filter(|_| instruments.first_stage.len() > 1);
        tests.extend(conditional.map(|of| {
            format!("{} given the other instrumented columns: {}.", of.term, outcome(&of.f))
        }));
        let sets = instruments.weak.iter().zip(&instruments.anderson_rubin);
        tests.extend(sets.map(|(term, found)| {
            format!("Anderson and Rubin's {}% interval for {term}: {}.", percent(fit), set(found))
        }));
        let agreement = instruments.overidentification.iter().map(f_test);
        tests.extend(
            agreement.map(|test| {
                format!("Test that the instruments agree (over-identification): {test}.")
            }),
        );
        let hausman = outcome(&instruments.wu_hausman);
        tests.push(format!("Wu-Hausman test that least squares would do: {hausman}."));
    }
    for (text, test, gap) in hypotheses(fit) {
        tests.extend(tested(fit, text, test, gap));
    }
    if !tests.is_empty() {
        document.push(Block::Bullets(tests));
    }
    if let Some(anova) = &fit.anova {
        let has_squares = anova.iter().any(|test| test.sum_of_squares.is_some());
        let has_df = anova.iter().any(|test| test.df2.is_some());
        let usual = fit.standard_errors.as_ref().filter(|_| !fit.has_own_dfs());
        let has_own_dfs =
            anova.iter().any(|test| test.df2.is_some() && test.df2 != usual.and_then(|of| of.df));
        let row = |test: &TermTest| {
            let squares = has_squares.then(|| Cell::number(test.sum_of_squares, 6));
            let first = [Cell::text(&test.term), Cell::count(test.df1)].into_iter().chain(squares);
            let value = test.test().map(|test| test.quoted());
            let df2 = has_own_dfs.then(|| Cell::number(test.df2, 3));
            first.chain(df2).chain([Cell::number(value, 4), Cell::p_value(test.p_value)]).collect()
        };
        let header = ["term", "df"].into_iter().chain(has_squares.then_some("sum of squares"));
        let header = header
            .chain(has_own_dfs.then_some("error df"))
            .chain([if has_df { "F" } else { "χ²" }, "p"]);
        let is_ratio =
            fit.generalized.is_some() && usual.is_some_and(|errors| !errors.kind.is_robust());
        let how = if is_ratio { ", by the likelihood ratio" } else { "" };
        document.heading(format!("Each term after the others (type II){how}"));
        let mut table = Table::new(header, anova.iter().map(row));
        if let Some((df, squares)) = fit.anova_residual() {
            let mut cells = vec![Some(Cell::count(df)), squares.map(|sum| Cell::number(sum, 6))];
            cells.resize(table.header.len() - 1, None);
            let name = fit.deviance.map_or(RESIDUALS.to_owned(), |deviance| {
                format!("{RESIDUALS} (deviance {})", number(deviance, 6))
            });
            table.rows.push(Cell::row(&name, cells));
        }
        document.push(Block::Table(table));
    }
}
