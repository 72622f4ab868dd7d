//! What follows from the covariance, against textbook formulas and other ways to write the model.

use lineal::{NoteKind, Options, Table};
use serde_json::json;

use crate::support::*;

#[test]
fn a_simple_line_has_the_textbook_covariance() {
    let data =
        Table::new().numbers("x", vec![1.0, 2.0, 3.0, 4.0]).numbers("y", vec![2.0, 4.5, 5.5, 8.0]);
    let found = lineal::fit("y ~ x + I(2 * x)", &data, &Options::default()).unwrap().covariance();
    // The residuals' variance is 0.225, the mean of x is 2.5, and its sum of squares is 5.
    for (a, b, expected) in [(0, 0, 0.3375), (0, 1, -0.1125), (1, 0, -0.1125), (1, 1, 0.045)] {
        assert_close(found[a][b], expected, 1e-14, "covariance");
    }
    assert!(found[2].iter().all(|entry| entry.is_nan()));
}

#[test]
fn one_hypothesis_gives_the_estimate_that_another_reference_level_would() {
    let data = mixed_table(400, 9);
    let tested = options(json!({"se": "hc1", "test": "x + x:g[g2] = 0"}));
    let found = lineal::fit("y ~ x * g", &data, &tested).unwrap();
    let other = lineal::fit("y ~ x * C(g, ref = 'g2')", &data, &options(json!({"se": "hc1"})));
    let mut expected = json!(other.unwrap().coefficient("x"));
    expected["term"] = json!("x + x:g[g2] = 0");
    assert_contains(&json!(found.difference), &expected, 1e-10, "difference");
}

#[test]
fn clusters_may_be_combinations_of_columns() {
    let mut random = Random::new(1);
    let data = Table::new()
        .numbers("x", random.normals(300))
        .numbers("y", random.normals(300))
        .numbers("month", (0..300).map(|row| f64::from(row % 7)).collect::<Vec<_>>())
        .text("day", (0..300).map(|row| format!("d{}", row % 4)))
        .text("both", (0..300).map(|row| format!("c{}", row % 28)));
    for formula in ["y ~ x", "y ~ x | month:day", "y ~ x | day"] {
        let fit =
            |cluster| lineal::fit(formula, &data, &options(json!({"cluster": [cluster]}))).unwrap();
        let (found, expected) = (fit("month:day"), fit("both"));
        assert_contains(&json!(found.coefficients), &json!(expected.coefficients), 1e-12, formula);
        assert!(lineal::Fit::from_json(found.to_json().unwrap()).is_ok());
    }
}

#[test]
fn absorbing_a_factor_inflates_variances_as_its_indicators_do() {
    let mut random = Random::new(2);
    let x = (0..600).map(|row| f64::from(row % 20) + 0.05 * random.normal()).collect::<Vec<_>>();
    let data = Table::new()
        .numbers("x", x)
        .numbers("y", random.normals(600))
        .text("firm", (0..600).map(|row| format!("f{}", row % 20)));
    let [absorbed, listed] = ["y ~ x | firm", "y ~ x + firm"].map(|formula| {
        let fit = lineal::fit(formula, &data, &Options::default()).unwrap();
        fit.check(&data).unwrap().vif[0].vif.unwrap()
    });
    assert!(listed > 1e4);
    assert_close(absorbed, listed, 1e-9, "VIF");
}

#[test]
fn clustering_by_time_does_not_handle_errors_that_outlast_it() {
    let verdicts = |persistence: f64, cluster: &[&str]| {
        let (mut random, mut shock) = (Random::new(3), 0.0);
        let (mut hours, mut y) = (Vec::new(), Vec::new());
        for hour in 0..800 {
            shock = persistence * shock + random.normal();
            hours.extend([f64::from(hour); 10]);
            y.extend(random.normals(10).iter().map(|noise| shock + noise));
        }
        let data =
            Table::new().numbers("hour", hours).numbers("x", random.normals(8000)).numbers("y", y);
        let given = options(json!({"time": "hour", "cluster": cluster}));
        let check = lineal::fit("y ~ x", &data, &given).unwrap().check(&data).unwrap();
        (check.assumptions[3].verdict, check.assumptions[3].effect.unwrap())
    };
    assert_eq!(verdicts(0.0, &["hour"]).0, lineal::Verdict::Handled);
    assert_eq!(verdicts(0.8, &["hour"]).0, lineal::Verdict::Fail);
    // The variance of an hour's sum is 110 where independent rows would give 20.
    assert_close(verdicts(0.0, &[]).1, 5.5_f64.sqrt(), 0.1, "how far the errors are off");
}

#[test]
fn the_response_is_no_instrument() {
    let refusal = lineal::fit("y ~ z | x ~ y", &mixed_table(50, 3), &Options::default());
    assert!(refusal.unwrap_err().problem.contains("also an instrument"));
}

#[test]
fn data_that_is_probably_not_what_was_meant_gets_a_note() {
    let mut y: Vec<f64> = (1..=30).map(|row| f64::from(row % 7 + 3)).collect();
    y.insert(0, y.iter().sum());
    let data = Table::new().numbers("y", y).text("x", (0..31).map(|row| format!("{}.5", row % 12)));
    let notes = &lineal::fit("y ~ x", &data, &Options::default()).unwrap().notes.clone();
    assert!(note(notes, "totals_row").contains("177"));
    assert!(note(notes, "numbers_as_text").contains("`x`"));
    let meant = lineal::fit("y ~ factor(x)", &data, &options(json!({"where": "y < 99"}))).unwrap();
    assert_eq!(meant.notes.iter().map(|note| note.kind).collect::<Vec<_>>(), [NoteKind::Subset]);
}

#[test]
fn a_large_factor_is_tested_as_its_coefficients_are() {
    let mut random = Random::new(4);
    let data = Table::new()
        .numbers("x", random.normals(2000))
        .numbers("y", random.normals(2000))
        .numbers("w", (0..2000).map(|row| f64::from(1 + row % 3)).collect::<Vec<_>>())
        .text("g", (0..2000).map(|row| format!("g{}", row % 250)))
        .text("h", (0..2000).map(|row| format!("h{}", row % 7)));
    for (formula, prefix, (option, value)) in [
        ("y ~ x + g", "g[", ("se", "classical")),
        ("y ~ x * g", "x:", ("se", "classical")),
        ("y ~ x + g | h", "g[", ("se", "classical")),
        ("y ~ x + g", "g[", ("se", "hc1")),
    ] {
        let fit = |mut given: serde_json::Value| {
            given[option] = json!(value);
            lineal::fit(formula, &data, &options(given)).unwrap()
        };
        let by_term = fit(json!({"anova": true, "weights": "w"}));
        let named = by_term.coefficients.iter().filter(|each| each.term.starts_with(prefix));
        let hypotheses: Vec<String> = named.map(|each| format!("{} = 0", each.term)).collect();
        let expected = fit(json!({"test": hypotheses.join(", "), "weights": "w"})).test.unwrap();
        let found = by_term.anova.as_ref().unwrap().last().unwrap();
        assert_eq!((found.df1, expected.df1), (249, 249));
        assert_close(found.value.unwrap(), expected.value, 1e-10, formula);
    }
}

#[test]
fn levels_that_look_mistyped_get_a_note() {
    let towns = ["Ayr", "Ely", "AYR", "A+", "A-"];
    let data = Table::new()
        .numbers("y", Random::new(5).normals(40))
        .text("town", (0..40).map(|row| towns[row % 5].to_owned()));
    let notes = |condition: &str| {
        let given = options(json!({"where": condition}));
        lineal::fit("y ~ town", &data, &given).unwrap().notes.clone()
    };
    assert!(note(&notes("y < 9"), "similar_levels").contains(r#""AYR" and "Ayr""#));
    assert_eq!(notes(r#"town != "AYR""#).len(), 1);
    assert!(note(&notes(r#"town == "Ely" | town == "Air""#), "unmet_level").contains("Air"));
    let by_town = |condition: &str| {
        let given = options(json!({"where": condition, "by": "town"}));
        json!(lineal::fit_all("y ~ 1", &data, &given).unwrap()).to_string()
    };
    assert!(!by_town(r#"town != "Ely""#).contains("unmet_level"));
    assert_eq!(by_town(r#"town != "Air""#).matches("unmet_level").count(), 1);
    assert!(by_town("y < 9").contains("similar_levels"));
}

#[test]
fn instruments_beside_a_large_factor_give_what_absorbing_it_gives() {
    let mut random = Random::new(6);
    let z = random.normals(3000);
    let x: Vec<f64> = z.iter().map(|z| 50.0 + z + random.normal()).collect();
    let data = Table::new()
        .numbers("y", x.iter().map(|x| 2.0 * x + random.normal()).collect::<Vec<_>>())
        .numbers("x", x)
        .numbers("z", z)
        .text("g", (0..3000).map(|row| format!("g{}", row % 300)));
    for se in ["classical", "hc1"] {
        let [found, expected] = ["y ~ g | x ~ z", "y ~ 1 | g | x ~ z"].map(|formula| {
            let fit = lineal::fit(formula, &data, &options(json!({"se": se}))).unwrap();
            json!([fit.coefficients.iter().find(|each| each.term == "x"), fit.instruments])
        });
        assert_contains(&found, &expected, 1e-9, se);
    }
}

#[test]
fn a_finished_fit_tests_as_the_option_does() {
    let data = open("mixed.csv");
    let cases = [
        ("y ~ x + u + I(x + u) + g", json!({})),
        ("y ~ x + u + g", json!({"cluster": ["firm"]})),
        ("y ~ x + u + g | firm", json!({"se": "hc1"})),
        ("y ~ x + u + g | d1 ~ z1", json!({})),
        ("y ~ x + u + g + (1 | firm)", json!({})),
        ("I(y > 28) ~ x + u + g", json!({"family": "binomial"})),
        ("y ~ x + u + g", json!({"by": "site"})),
    ];
    for ((formula, given), text) in cases.iter().flat_map(|of| [(of, "x - u = 1"), (of, "g")]) {
        let asked = Options { test: Some(text.into()), ..options(given.clone()) };
        let expected = &lineal::fit_all(*formula, &data, &asked).unwrap()[0];
        let expected = &expected.tests[0];
        let fits = lineal::fit_all(*formula, &data, &options(given.clone())).unwrap();
        let loaded = lineal::Fits::from_json(fits.to_json().unwrap()).unwrap();
        assert_contains(&json!(fits[0].hypothesis(text).unwrap()), &json!(expected), 1e-9, formula);
        let (found, test) = (loaded[0].hypothesis(text).unwrap(), expected.test.unwrap());
        match fits[0].has_own_dfs() {
            // Without the data it says so, and is no bolder.
            true => {
                assert!(found.note.is_some() && found.test.unwrap().value <= test.value * 1.000_001)
            }
            false => assert_contains(&json!(found), &json!(expected), 1e-9, formula),
        }
    }
}

#[test]
fn a_loaded_fit_does_not_test_what_its_aliases_hide() {
    let fit = lineal::fit("y ~ x + u + I(x + u)", &open("mixed.csv"), &Options::default()).unwrap();
    let loaded = lineal::Fit::from_json(fit.to_json().unwrap()).unwrap();
    for fit in [fit, loaded] {
        assert!(fit.hypothesis("x = 0").unwrap_err().problem.contains("cannot determine"));
    }
}

#[test]
fn a_colon_in_a_level_does_not_divide_a_name() {
    let mut random = Random::new(3);
    let data = Table::new()
        .numbers("x", random.normals(60))
        .numbers("y", random.normals(60))
        .text("g", (0..60).map(|row| ["0", "a:1:2", "a:2:1"][row % 3]));
    let [first, second] =
        ["y ~ x * g", "y ~ g * x"].map(|of| lineal::fit(of, &data, &Options::default()).unwrap());
    for level in ["g[a:1:2]", "g[a:2:1]"] {
        let own = first.coefficient(&format!("x:{level}")).unwrap();
        let same: Vec<_> = second.coefficients.iter().filter(|of| of.id() == own.id()).collect();
        assert_eq!(Vec::from_iter(same.iter().map(|of| &of.term)), [&format!("{level}:x")]);
        assert_eq!(second.coefficient(&own.term), Some(same[0]));
    }
}

#[test]
fn newey_west_on_a_long_series_with_gaps_equals_the_sum_over_pairs() {
    let (mut random, rows) = (Random::new(8), 40_100);
    let gap = |time: &mut f64, _| {
        Some(std::mem::replace(time, *time + [1.0, 1.0, 2.0, 400.0][random.below(4)]))
    };
    let (times, y): (Vec<f64>, _) = ((0..rows).scan(0.0, gap).collect(), random.normals(rows));
    let (mean, width) = (y.iter().sum::<f64>() / 40_100.0, 1.3 * 40_100f64.sqrt());
    let near = |a: usize| (a.saturating_sub(261)..rows.min(a + 261)).map(move |b| (a, b));
    let weight = |a: usize, b: usize| (1.0 - (times[a] - times[b]).abs() / width).max(0.0);
    let sum: f64 =
        (0..rows).flat_map(near).map(|(a, b)| weight(a, b) * (y[a] - mean) * (y[b] - mean)).sum();
    let data = Table::new().numbers("t", &times[..]).numbers("y", &y[..]);
    let fit = lineal::fit("y ~ 1", &data, &options(json!({"se": "hac", "time": "t"}))).unwrap();
    let expected = (sum / (1.0 - width / 40_100.0)).sqrt() / 40_100.0;
    assert_close(fit.coefficients[0].std_error.unwrap(), expected, 1e-10, "the error");
}
