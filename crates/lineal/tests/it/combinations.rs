//! The table in docs/models.md: made from the specification, and tried cell by cell.

use lineal::{ErrorKind, Feature, Fits, PredictOptions, Result, Source};
use serde_json::{Value, json};

use crate::support::{open, options, tests_folder};

/// A row of the table. The first five are its columns too.
struct Row {
    label: &'static str,
    /// What it asks for that options do not.
    feature: Option<Feature>,
    /// Each way to ask for it: options, with pieces of the formula under `left` and `right`.
    ways: Value,
    /// Where in each fit's outcome it must show.
    shows: &'static str,
}

fn rows() -> Vec<Row> {
    use Feature::*;
    let (estimate, error) = ("/coefficients/1/estimate", "/coefficients/1/std_error");
    let row = |label, feature, ways, shows| Row { label, feature, ways, shows };
    vec![
        row("Responses", Some(Responses), json!([{"left": " + trials"}]), "/fits"),
        row("Groups", None, json!([{"by": "flag"}]), "/n"),
        row("Generalised", None, json!([{"family": "poisson"}]), estimate),
        row("Absorbed", Some(Absorbed), json!([{"right 2": " | h"}]), "/df_residual"),
        row("Hierarchical", Some(Random), json!([{"right 1": " + (1 | g)"}]), "/log_likelihood"),
        row("Instruments", Some(Instruments), json!([{"right 3": " | cost ~ v + m"}]), estimate),
        row("`--weights`", None, json!([{"weights": "w"}]), estimate),
        row("`--counts`", None, json!([{"counts": "k"}]), estimate),
        row("`offset()`", Some(Offset), json!([{"right 0": " + offset(v / 9)"}]), estimate),
        row("`--se hc0`, `hc1`", None, json!([{"se": "hc0"}, {"se": "hc1"}]), error),
        row("`--se hc2`, `hc3`", None, json!([{"se": "hc2"}, {"se": "hc3"}]), error),
        row("`--se hac`", None, json!([{"se": "hac", "time": "t"}]), error),
        row("`--cluster`", None, json!([{"cluster": ["firm"]}]), error),
        row("`--test`", None, json!([{"test": "x = 0"}]), "/test/p_value"),
        row("`--anova`", None, json!([{"anova": true}]), "/anova/0/p_value"),
        row("`--ridge`, `--lasso`", None, json!([{"ridge": 0.1}, {"lasso": 0.01}]), estimate),
        row("`--loss`", None, json!([{"loss": "huber"}, {"loss": "bisquare"}]), estimate),
        row("`--quantile`", None, json!([{"quantile": 0.7}]), estimate),
        row("`--nonnegative`", None, json!([{"nonnegative": "."}]), "/method"),
        row("`--method descent`", None, json!([{"method": "descent", "steps": 5}]), estimate),
        row("`--method boost`", None, json!([{"method": "boost", "steps": 5}]), estimate),
        row("`--cv`, `--folds`", None, json!([{"cv": 3}, {"folds": "year"}]), "/cv/rmse"),
        row("`--holdout`", None, json!([{"holdout": 0.2}]), "/holdout/rmse"),
        row("`check`", Some(Check), json!([{"check": true}]), "/check/assumptions/0/verdict"),
        row("`--interval mean`", Some(MeanInterval), json!([{"interval": "mean"}]), "/upper"),
        row(
            "`--interval prediction`",
            Some(PredictionInterval),
            json!([{"interval": "prediction"}]),
            "/upper",
        ),
    ]
}

/// The formula, the options, whether to check, and the interval, that some ways ask for together.
fn request(ways: &[&Value]) -> (String, lineal::Options, bool, PredictOptions) {
    let mut all: serde_json::Map<_, _> =
        ways.iter().flat_map(|way| way.as_object().unwrap().clone()).collect();
    let mut text =
        |key: &str| all.remove(key).map_or(String::new(), |of| of.as_str().unwrap().into());
    let right: String = (0..4).map(|at| text(&format!("right {at}"))).collect();
    let formula = format!("count{} ~ x + u{right}", text("left"));
    let interval = serde_json::from_value(json!({"interval": all.remove("interval")})).unwrap();
    let checks = all.remove("check").is_some();
    (formula, options(all.into()), checks, interval)
}

/// Fits, saves, loads and predicts. Gives each fit's summary, with whatever else was asked for.
fn outcomes(ways: &[&Value], data: &impl Source) -> Result<Vec<Value>> {
    let (formula, options, checks, interval) = request(ways);
    let fits = lineal::fit_all(&*formula, data, &options)?;
    assert!(fits.overview().is_none_or(|all| all.not_fitted.is_empty()), "{ways:?}");
    let predicted = Fits::from_json(fits.to_json()?)?.predict(data, &interval)?.columns;
    let usable = |values: &[f64]| values.iter().filter(|value| value.is_finite()).count();
    assert!(predicted.iter().all(|(_, values)| usable(values) > 250), "{ways:?}");
    let upper = predicted.get(2).filter(|(_, upper)| upper[0] > predicted[0].1[0]);
    fits.examine(data, |fit, rows| {
        let mut outcome = json!(fit.summary());
        outcome["check"] = json!(checks.then(|| fit.check(rows)).transpose()?);
        (outcome["fits"], outcome["upper"]) = (json!(fits.len()), json!(upper));
        Ok(outcome)
    })
}

/// What the specification says of a cell, with no data.
fn combines(row: &Row, column: &Row) -> bool {
    let features: Vec<Feature> = [row, column].iter().filter_map(|of| of.feature).collect();
    request(&[&row.ways[0], &column.ways[0]]).1.validate_with(&features).is_ok()
}

#[test]
fn the_table_is_the_specification() {
    let rows = rows();
    let line = |first: &str, cell: &dyn Fn(&Row) -> &str| {
        let cells: Vec<&str> = [first].into_iter().chain(rows[..5].iter().map(cell)).collect();
        format!("| {} |\n", cells.join(" | ")).replace("  ", " ")
    };
    let mut table = line("", &|column| column.label) + &"|---".repeat(6) + "|\n";
    for row in &rows {
        table += &line(row.label, &|column| match combines(row, column) {
            _ if row.label == column.label => "",
            true => "yes",
            false => "no",
        });
    }
    let path = tests_folder().join("../../../docs/models.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let start = page.find("| | Responses").unwrap();
    let written = &page[start..=start + page[start..].find("\n\n").unwrap()];
    match std::env::var_os("LINEAL_UPDATE_DOCS") {
        Some(_) => std::fs::write(path, page.replace(written, &table)).unwrap(),
        None => assert_eq!(written, table, "set LINEAL_UPDATE_DOCS=1 to write it again"),
    }
}

#[test]
fn each_yes_changes_every_fit_and_each_no_is_refused() {
    let (rows, data) = (rows(), open("outcomes.csv"));
    for column in &rows[..5] {
        let without = outcomes(&[&column.ways[0]], &data).unwrap();
        for row in rows.iter().filter(|row| row.label != column.label) {
            for way in row.ways.as_array().unwrap() {
                let (cell, with) = (
                    format!("{way} with {}", column.label),
                    outcomes(&[&column.ways[0], way], &data),
                );
                if !combines(row, column) {
                    let error = with.expect_err(&cell);
                    assert!(matches!(error.kind, ErrorKind::Usage | ErrorKind::Formula), "{cell}");
                    assert!(error.problem.contains("not combine with"), "{cell}: {error}");
                    continue;
                }
                for outcome in with.expect(&cell) {
                    let shown = outcome.pointer(row.shows).filter(|shown| !shown.is_null());
                    let is_new = without.iter().all(|before| before.pointer(row.shows) != shown);
                    assert!(shown.is_some() && is_new, "{cell}: {} is {shown:?}", row.shows);
                }
            }
        }
    }
}
