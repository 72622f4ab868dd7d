//! Responses, findings and event studies.

use lineal::picture::{Estimate, Evidence, Findings, Picture, Wanted};
use lineal::{Options, Source, Table};
use serde_json::json;

use crate::support::*;

fn figures(curve: &[Estimate]) -> Vec<Vec<f64>> {
    curve.iter().map(|at| [&[at.value][..], &at.confidence.unwrap()].concat()).collect()
}

fn findings(formula: &str, data: &impl Source, options: &Options) -> Findings {
    lineal::fit(formula, data, options).unwrap().findings(data, None, None, 20).unwrap()
}

#[test]
fn curves_and_cell_means_agree_with_marginaleffects() {
    let data = open("outcomes.csv");
    for case in read_json("fixtures/responses.json")["cases"]["responses"].as_array().unwrap() {
        let formula = case["formula"].as_str().unwrap();
        let fit = lineal::fit(formula, &data, &options(case["options"].clone())).unwrap();
        let found = fit.findings(&data, case["of"].as_str(), case["within"].as_str(), 1).unwrap();
        let series = &found.variables[0].response.as_ref().unwrap().series;
        let curves = Vec::from_iter(series.iter().map(|series| figures(&series.curve)));
        assert_contains(&json!(curves), &case["curves"], 1e-6, formula);
    }
}

#[test]
fn an_event_study_agrees_with_fixest_however_it_is_written() {
    let (data, expected) =
        (open("outcomes.csv"), &read_json("fixtures/responses.json")["cases"]["event"]);
    let fit =
        lineal::fit("cost ~ i(year, x, ref = 2013) | firm + year", &data, &Options::default())
            .unwrap();
    let event = fit.event(None).unwrap();
    assert_eq!(event.periods[event.base.unwrap()], "2013");
    let (after, before) = (event.after.unwrap().estimate, event.before.unwrap().value);
    assert_contains(
        &json!({"estimates": figures(&event.series[0].1), "after": after, "before": before}),
        expected,
        1e-7,
        "event",
    );

    let mut random = Random::new(3);
    let column = |value: fn(u32) -> u32| Vec::from_iter((0..120).map(|row| f64::from(value(row))));
    let panel =
        Table::new().numbers("id", column(|row| row / 6)).numbers("t", column(|row| row % 6));
    let panel = panel.numbers("treat", column(|row| row / 6 % 2)).numbers("y", random.normals(120));
    let [indexed, crossed] = ["i(t, treat, ref = 2)", "C(t, ref = 2):treat"].map(|term| {
        let event = lineal::fit(&*format!("y ~ {term} | id + t"), &panel, &Options::default())
            .unwrap()
            .event(None)
            .unwrap();
        json!([event.base, figures(&event.series[0].1)])
    });
    assert_contains(&crossed, &indexed, 1e-9, "C()");
}

#[test]
fn many_rows_give_the_effects_of_all_of_them_whatever_the_threads() {
    let (mut random, rows) = (Random::new(5), 90_000);
    let (x, z, noise) = (random.normals(rows), random.normals(rows), random.normals(rows));
    // A sample would hardly hold one of the treated rows.
    let treated = Vec::from_iter((0..rows).map(|row| f64::from(row % 30_000 == 7)));
    let y = Vec::from_iter(
        (0..rows).map(|row| x[row] + 2.0 * z[row] + 50.0 * treated[row] + noise[row]),
    );
    let data =
        Table::new().numbers("x", x).numbers("z", z).numbers("treated", treated).numbers("y", y);
    let [one, two] = [1, 2].map(|threads| {
        findings("y ~ x + z + treated", &data, &options(json!({"threads": threads})))
    });
    assert_eq!(one, two);
    assert!(one.sampled.is_some_and(|rows| (19_000..21_000).contains(&rows)));
    let fit = lineal::fit("y ~ x + z + treated", &data, &Options::default()).unwrap();
    assert!(one.variables.iter().map(|of| &of.variable).eq(["z", "x", "treated"]));
    for finding in &one.variables {
        let estimate = finding.effect.as_ref().unwrap().estimate.unwrap();
        assert_close(estimate, fit.estimate(&finding.variable).unwrap(), 1e-10, &finding.variable);
    }
}

#[test]
fn noise_is_seldom_called_a_clear_finding() {
    let mut random = Random::new(8);
    let mut has_finding = || {
        let names = ["a", "b", "c", "d", "e", "f", "g", "h", "y"];
        let data = names
            .into_iter()
            .fold(Table::new(), |table, name| table.numbers(name, random.normals(30)));
        findings("y ~ .", &data, &Options::default()).variables[0].evidence == Evidence::Clear
    };
    // At the nominal 5%, 400 runs give 20, with a standard deviation of 4.4. Unadjusted they give 130.
    assert!((0..400).filter(|_| has_finding()).count() <= 30);
}

#[test]
fn a_calibration_pools_every_row_and_a_column_of_zeros_and_ones_is_not_scaled() {
    let data = open("outcomes.csv");
    let fit = lineal::fit("won ~ g", &data, &options(json!({"family": "binomial"}))).unwrap();
    let pools = fit
        .pictures(&data, Wanted { kinds: &[Picture::Fit], term: None, most_effects: 0 })
        .unwrap()
        .calibration;
    // A saturated model predicts each level's own share.
    assert!(pools.len() > 1);
    pools.iter().for_each(|pool| assert_close(pool.x, pool.value, 1e-8, "pool"));
    for formula in
        ["cost ~ won + x", "cost ~ won + x | firm + year", "cost ~ won:I(x > 0) + x | firm"]
    {
        let fit = lineal::fit(formula, &data, &options(json!({"weights": "w"}))).unwrap();
        let scales = fit.coefficients.iter().zip(fit.term_scales(&data).unwrap());
        scales.for_each(|(of, scale)| {
            assert_eq!(scale == Some(1.0), of.term.contains("won"), "{formula}: {}", of.term)
        });
    }
}
