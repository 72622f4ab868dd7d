//! The table in docs/models.md, tried cell by cell.

use lineal::{ErrorKind, Fits, Interval, PredictOptions, Result, Source};
use serde_json::{Value, json};

use crate::support::{open, options, tests_folder};

/// A formula, in the pieces that the features change, and the options.
struct Request {
    left: &'static str,
    right: [&'static str; 3],
    options: Value,
}

impl Request {
    fn add(&mut self, feature: &str) {
        let mut set = |name: &str, value: Value| self.options[name] = value;
        match feature {
            "Responses" => self.left = "count + trials",
            "Groups" => set("by", json!("flag")),
            "Generalised" => set("family", json!("poisson")),
            "Hierarchical" => self.right[0] = " + (1 | year)",
            "Absorbed" => self.right[1] = " | h",
            "Instruments" => self.right[2] = " | cost ~ v + m",
            "`--weights`" => set("weights", json!("w")),
            "`offset()`" => self.right[0] = format!("{} + offset(u / 9)", self.right[0]).leak(),
            "`--se hc0`, `hc1`" => set("se", json!("hc1")),
            "`--se hc2`, `hc3`" => set("se", json!("hc3")),
            "`--se hac`" => {
                [("se", "hac"), ("time", "t")].into_iter().for_each(|(a, b)| set(a, json!(b)))
            }
            "`--cluster`" => set("cluster", json!(["firm"])),
            "`--test`" => set("test", json!("x = 0")),
            "`--anova`" => set("anova", json!(true)),
            "`--ridge`, `--lasso`" => set("lasso", json!(0.01)),
            "`--method descent`" => set("method", json!("descent")),
            "`--method boost`" => set("method", json!("boost")),
            "`--cv`, `--folds`" => set("cv", json!(3)),
            "`--holdout`" | "`check`" | "`--interval mean`" | "`--interval prediction`" => {}
            other => panic!("the test does not know {other}"),
        }
    }
}

/// Fits, saves, loads and predicts, and does whatever else the row is about.
fn attempt(row: &str, column: &str, data: &impl Source) -> Result<()> {
    let mut request = Request { left: "count", right: [""; 3], options: json!({}) };
    [column, row].into_iter().for_each(|feature| request.add(feature));
    let formula = format!("{} ~ x + u{}", request.left, request.right.concat());
    let mut fits = lineal::fit_all(&*formula, data, &options(request.options))?;
    assert!(fits.overview().is_none_or(|all| all.not_fitted.is_empty()), "{row} with {column}");
    let mut asked = PredictOptions::default();
    match row {
        "`--holdout`" => fits.score(data)?,
        "`check`" => _ = fits.examine(data, |fit, rows| fit.check(rows))?,
        "`--interval mean`" => asked.interval = Some(Interval::Mean),
        "`--interval prediction`" => asked.interval = Some(Interval::Prediction),
        _ => {}
    }
    let predicted = Fits::from_json(fits.to_json()?)?.predict(data, &asked)?;
    let usable = |values: &[f64]| values.iter().filter(|value| value.is_finite()).count();
    assert!(
        predicted.columns.iter().all(|(_, values)| usable(values) > 250),
        "{row} with {column}"
    );
    Ok(())
}

#[test]
fn what_the_table_says_combines_does_and_the_rest_is_refused() {
    let page = std::fs::read_to_string(tests_folder().join("../../../docs/models.md")).unwrap();
    let lines = page.lines().skip_while(|line| !line.starts_with("| | Responses"));
    let table: Vec<Vec<&str>> = (lines.take_while(|line| line.starts_with('|')))
        .map(|line| line[1..line.len() - 1].split('|').map(str::trim).collect())
        .collect();
    assert!(table.len() > 10);
    let (data, mut wrong) = (open("outcomes.csv"), Vec::new());
    for row in &table[2..] {
        for (&column, &cell) in
            table[0].iter().zip(row).skip(1).filter(|(name, _)| **name != row[0])
        {
            let found = match attempt(row[0], column, &data) {
                Ok(()) => "yes".to_owned(),
                Err(error) if matches!(error.kind, ErrorKind::Usage | ErrorKind::Formula) => {
                    "no".to_owned()
                }
                Err(error) => error.problem.clone(),
            };
            if found != cell {
                wrong.push(format!("{} with {column}: {found}", row[0]));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
