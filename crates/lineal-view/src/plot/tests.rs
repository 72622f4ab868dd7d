//! Every picture of awkward data is legible.

use lineal::picture::Picture::{self, *};
use lineal::{Options, Source, Table};
use serde_json::json;

use super::*;

const KINDS: [Picture; 14] = [
    Fit,
    Residuals,
    Qq,
    Scale,
    Leverage,
    Order,
    Histogram,
    Effects,
    Response,
    Event,
    Coefficients,
    Loss,
    Surface,
    Path,
];

fn draw_all(data: &dyn Source, formula: &str, options: serde_json::Value) {
    let (options, data): (Options, _) =
        (serde_json::from_value(options).unwrap(), Executor::new(data));
    let fit = lineal::fit(formula, &data, &options).unwrap();
    let found = lineal::explore(&data, &Default::default()).unwrap();
    plot_exploration(&found, &data).unwrap().assert_legible(formula);
    for kind in KINDS {
        let figure = plot(&fit, &data, &PlotOptions { kind, ..Default::default() });
        assert_eq!(figure.is_ok(), kind.why_not(&fit).is_none(), "{formula}: {kind:?}");
        if let Ok(figure) = figure {
            figure.assert_legible(&format!("{formula}: {kind:?}"));
            let svg = figure.svg();
            assert!(!svg.contains("NaN") && !svg.contains("inf "), "{formula}: {kind:?}");
        }
    }
}

/// Irregular numbers between -1 and 1.
fn noise(seed: usize, rows: usize) -> Vec<f64> {
    (0..rows)
        .map(|row| (((row + 1) * (row + 3 * seed + 2)) as f64 * (seed as f64 + 1.37)).sin())
        .collect()
}

#[test]
fn samples() {
    let open = |name| lineal_io::open(name, &Default::default()).unwrap();
    let houses = open("sample:houses");
    for formula in
        ["price ~ area", "log(price) ~ .", "price ~ neighborhood", "price ~ 1", "price ~ 0 + area"]
    {
        draw_all(&houses, formula, json!({}));
    }
    draw_all(&houses, "price ~ area", json!({"method": "descent"}));
    draw_all(&houses, "price ~ baths + i(garage_cars, area, ref = 1) | neighborhood", json!({}));
    draw_all(
        &houses,
        "central_air ~ area * year_built + cut(baths, c(0, 1, 9))",
        json!({"family": "binomial"}),
    );
    draw_all(&open("sample:boston"), "target ~ .", json!({"lasso": "cv"}));
    draw_all(&open("sample:boston"), "target ~ poly(LSTAT, 3)", json!({"method": "boost"}));
    draw_all(&open("sample:penguins"), "body_mass_g ~ species * sex + bill_length_mm", json!({}));
}

#[test]
fn values_of_any_size() {
    let sizes = [(0.0, 1e-15), (1.7e9, 100.0), (1e12, 0.1), (0.0, 1e150), (-1e-200, 1e-203)];
    for ((origin, unit), rows) in sizes.into_iter().flat_map(|size| [(size, 20), (size, 6000)]) {
        let column =
            |seed| noise(seed, rows).iter().map(|value| origin + unit * value).collect::<Vec<_>>();
        draw_all(&Table::new().numbers("x", column(1)).numbers("y", column(2)), "y ~ x", json!({}));
    }
}

#[test]
fn degenerate_data() {
    let table =
        |x: &[f64], y: &[f64]| Table::new().numbers("x", x.to_vec()).numbers("y", y.to_vec());
    draw_all(&table(&[1.0, 2.0], &[3.0, 5.0]), "y ~ x", json!({}));
    draw_all(&table(&[1.0, 2.0, 3.0], &[3.0; 3]), "y ~ x", json!({}));
    draw_all(&table(&[8.0, 8.0, 8.0, 19.0], &[6.0, 5.0, 7.0, 12.0]), "y ~ x", json!({}));
    draw_all(&table(&[8.0; 4], &[6.0, 5.0, 7.0, 12.0]), "y ~ x", json!({}));
    draw_all(&table(&[1.0], &[1.0]), "y ~ x", json!({}));
}

#[test]
fn many_columns_with_long_and_foreign_names() {
    let stems = [
        "a_very_long_name_".repeat(7),
        "建筑面积（平方米）".repeat(3),
        "Площадь дома".into(),
        "مساحة".into(),
    ];
    let mut table = Table::new();
    for column in 0..60 {
        table = table.numbers(&format!("{}{column}", stems[column % 4]), noise(column, 300));
    }
    let levels = (0..300).map(|row| format!("{} {}", stems[row % 40 % 4], row % 40));
    let response = "the response, which has a long name of its own too, in units";
    let table = table.text("level", levels).numbers(response, noise(77, 300));
    draw_all(&table, &format!("`{response}` ~ ."), json!({}));
    draw_all(&table, &format!("`{response}` ~ ."), json!({"ridge": 0.1}));
    draw_all(&table, &format!("`{response}` ~ `{}0`", stems[0]), json!({"method": "descent"}));
}

#[test]
fn every_level_has_a_name_of_its_own() {
    let name = |row: usize| {
        format!("the_northern_neighborhood_number_{}_beside_the_old_village_green", row % 30)
    };
    let table = Table::new()
        .text("g", (0..300).map(name))
        .numbers("x", noise(2, 300))
        .numbers("y", noise(1, 300));
    let fit = lineal::fit("y ~ g + x", &table, &Default::default()).unwrap();
    for kind in [Response, Effects] {
        let svg = plot(&fit, &table, &PlotOptions { kind, ..Default::default() }).unwrap().svg();
        for level in 0..30 {
            let is_named = ["_", "<", "…"].iter().any(|end| {
                ["_", "…"].iter().any(|start| svg.contains(&format!("{start}{level}{end}")))
            });
            assert!(is_named, "{kind:?}: {level}");
        }
    }
}

#[test]
fn no_line_crosses_a_gap_between_the_rows() {
    let x =
        Vec::from_iter((0..300).map(|row| if row % 4 == 0 { 24.0 } else { f64::from(row % 8) }));
    let table = Table::new().numbers("x", x).numbers("y", noise(1, 300));
    let fit = lineal::fit("y ~ poly(x, 2)", &table, &Default::default()).unwrap();
    let found = lineal::explore(&table, &Default::default()).unwrap();
    let draw = |kind| plot(&fit, &table, &PlotOptions { kind, ..Default::default() }).unwrap();
    for figure in
        [draw(Fit), draw(Response), draw(Effects), plot_exploration(&found, &table).unwrap()]
    {
        let lines = figure.charts[0].layers.iter().filter_map(|layer| match layer {
            crate::figure::Layer::Line(points, _) => Some(points),
            _ => None,
        });
        let segments = Vec::from_iter(lines.flat_map(|line| line.array_windows()));
        assert!(segments.iter().any(|[from, _]| from[0] > 23.0));
        assert!(!segments.iter().any(|[from, to]| from[0] < 23.0 && to[0] > 8.0));
    }
}
