//! The pictures' data against R, and densities against plain counting.

use lineal::picture::{Cloud, Picture, Pictures, Wanted};
use lineal::{ExploreOptions, Fit, Options, Source, Table};
use serde_json::{Value, json};

use crate::support::*;

fn gather(fit: &Fit, data: &impl Source) -> Pictures {
    use Picture::*;
    let kinds = &[Fit, Residuals, Qq, Scale, Leverage, Effects];
    fit.pictures(data, Wanted { kinds, term: None, most_effects: 10 }).unwrap()
}

fn pictures(formula: &str, data: &impl Source, options: &Options) -> Pictures {
    gather(&lineal::fit(formula, data, options).unwrap(), data)
}

fn agree(actual: Value) {
    let expected = &read_json("fixtures/pictures.json")["cases"];
    for (key, actual) in actual.as_object().unwrap() {
        assert_contains(actual, &expected[key], 1e-8, key);
    }
}

#[test]
fn every_picture_agrees_with_r() {
    let formula = "body_mass_g ~ bill_length_mm + bill_length_mm^2 + species + log(bill_depth_mm)";
    let found = pictures(formula, &open("sample:penguins"), &Options::default());
    let some = |cloud: &Cloud| cloud.points.iter().step_by(20).copied().collect::<Vec<_>>();
    let lines =
        |cloud: &Cloud| cloud.notable.iter().map(|(_, place)| place.line).collect::<Vec<_>>();
    let (residuals, leverage) = (found.residuals.unwrap(), found.leverage.unwrap());
    let species =
        found.effects[1].curve.iter().map(|at| [&[at.value][..], &at.confidence.unwrap()].concat());
    agree(json!({
        "fit": some(&found.fit.unwrap().cloud),
        "residuals": some(&residuals),
        "scale": some(&found.scale.unwrap()),
        "leverage": some(&leverage.cloud),
        "qq": some(&found.qq.unwrap().cloud),
        "bill_length": some(&found.effects[0].cloud),
        "bill_depth": some(&found.effects[2].cloud),
        "species": species.collect::<Vec<_>>(),
        "smooth": residuals.smooth(),
        "largest": lines(&residuals),
        "influential": lines(&leverage.cloud),
        "worst": leverage.worst,
    }));
    let ([at, residual], _) = leverage.cloud.notable[0];
    assert_close(leverage.contour(leverage.worst, at), residual.abs(), 1e-12, "contour");
}

#[test]
fn bands_are_in_the_columns_own_units() {
    let found = pictures(
        "log(body_mass_g) ~ flipper_length_mm",
        &open("sample:penguins"),
        &Options::default(),
    );
    let fit = found.fit.unwrap();
    assert_eq!(fit.cloud.points[0], [181.0, 3750.0]);
    let ends = [fit.curve[0], *fit.curve.last().unwrap()];
    let row = |value, band: Option<[f64; 2]>| [value, band.unwrap()[0], band.unwrap()[1]];
    agree(json!({
        "confidence": ends.map(|at| row(at.value, at.confidence)),
        "prediction": ends.map(|at| row(at.value, at.prediction)),
    }));
}

fn explore(data: &impl Source, target: &str) -> lineal::Exploration {
    lineal::explore(data, &ExploreOptions { target: Some(target.into()), threads: None }).unwrap()
}

#[test]
fn exploring_agrees_with_r_and_keeps_incomplete_rows() {
    agree(json!({"columns": explore(&open("sample:penguins"), "body_mass_g").columns}));
    let boston = explore(&open("sample:boston"), "target");
    assert_eq!([&boston.columns[0].name, &boston.columns[1].name], ["LSTAT", "RM"]);
}

#[test]
fn exploring_gives_no_number_that_the_data_cannot() {
    let mut random = Random::new(1);
    let (x, noise) = (random.normals(3000), random.normals(3000));
    let scaled = |by: f64, plus: f64| x.iter().map(|x| plus + by * x).collect::<Vec<_>>();
    let table = Table::new()
        .numbers("x", x.clone())
        .numbers("huge", scaled(1e200, 0.0))
        .numbers("tiny", scaled(1e-200, 0.0))
        .numbers("stamp", scaled(1e3, 1.7e9))
        .numbers("constant", scaled(0.0, 0.1))
        .numbers("empty", scaled(0.0, f64::NAN))
        .text("id", (0..3000).map(|row| format!("id{row}")))
        .text(
            "side",
            x.iter().zip(noise).map(|(x, noise)| if x + noise > 0.0 { "up" } else { "down" }),
        )
        .rows_per_part(700);
    let found = explore(&table, "side");
    let column = |name: &str| found.columns.iter().find(|column| column.name == name).unwrap();
    let plain = column("x").correlation.unwrap();
    // The correlation of `x` with `x + noise > 0` is `1 / √π`.
    assert_close(plain, std::f64::consts::PI.sqrt().recip(), 0.05, "x");
    for name in ["huge", "tiny", "stamp"] {
        assert_close(column(name).correlation.unwrap(), plain, 1e-9, name);
    }
    for name in ["constant", "empty", "id"] {
        assert_eq!(column(name).correlation, None, "{name}");
    }
    assert_eq!(
        (column("empty").missing, column("empty").mean, column("id").levels),
        (3000, None, None)
    );
    assert_eq!(found.clouds(&table, 10).unwrap().len(), 5);
}

fn line(rows: usize) -> (Vec<f64>, Vec<f64>) {
    let mut random = Random::new(2);
    let x = random.normals(rows);
    let y = x.iter().map(|x| 2.0 * x + random.normal()).collect();
    (x, y)
}

#[test]
fn a_density_counts_every_row_however_the_work_is_split() {
    let (x, y) = line(60_000);
    let run = |rows_per_part, threads| {
        let table =
            Table::new().numbers("x", &x[..]).numbers("y", &y[..]).rows_per_part(rows_per_part);
        pictures("y ~ x", &table, &Options { threads: Some(threads), ..Options::default() })
    };
    assert_eq!(run(1000, 1), run(1000, 3));
    for found in [run(1000, 2), run(60_000, 1)] {
        let cloud = found.fit.unwrap().cloud;
        let density = cloud.density.unwrap();
        let mut counts = vec![0; density.counts.len()];
        for (&x, &y) in x.iter().zip(&y) {
            let [column, row] = [(0, x), (1, y)].map(|(axis, value)| {
                let ([low, high], cells) = (density.window[axis], density.cells[axis]);
                (((value - low) / (high - low) * cells as f64) as usize).min(cells - 1)
            });
            counts[row * density.cells[0] + column] += 1;
        }
        assert_eq!((cloud.rows, density.counts), (60_000, counts));

        // Normal errors keep to the diagonal, and the trend of the residuals to zero.
        let qq = found.qq.unwrap().cloud;
        assert!(qq.points.len() < 1500 && qq.rows == 60_000);
        assert!(qq.points.iter().all(|[z, value]| z.abs() > 2.5 || (z - value).abs() < 0.06));
        assert!(found.residuals.unwrap().smooth().iter().all(|[_, y]| y.abs() < 0.2));
    }
}

#[test]
fn a_far_outlier_does_not_flatten_the_picture() {
    for rows in [20, 1000, 30_000] {
        let (x, mut y) = line(rows);
        y[7] = 1e9;
        let table = Table::new().numbers("x", &x[..]).numbers("y", y);
        let found = pictures("y ~ x", &table, &Options::default());
        let explored = explore(&table, "y").clouds(&table, 1).unwrap().remove(0).1;
        for cloud in [&found.fit.unwrap().cloud, &explored] {
            let [_, [low, high]] = cloud.extent();
            assert!((3.0..25.0).contains(&(high - low)), "{rows} rows span {low} to {high}");
            assert_eq!(
                (cloud.rows, cloud.n_far, &cloud.far[..]),
                (rows as u64, 1, &[[x[7], 1e9]][..])
            );
        }
        assert_eq!(found.leverage.unwrap().cloud.notable[0].1.row, Some(8));
    }
}

#[test]
fn a_contour_has_the_loss_that_it_says() {
    let (x, y) = line(50);
    let x: Vec<f64> = x.iter().map(|x| x + 3.0).collect();
    let table = Table::new().numbers("x", &x[..]).numbers("y", &y[..]);
    let fit = lineal::fit("y ~ x", &table, &options(json!({"method": "descent", "plain": true})))
        .unwrap();
    let loss = |[slope, intercept]: [f64; 2]| {
        x.iter().zip(&y).map(|(x, y)| (y - intercept - slope * x).powi(2)).sum::<f64>() / 50.0
    };
    let surface = fit.surface(&table).unwrap();
    for (mse, ring) in &surface.contours {
        ring.iter().for_each(|&point| assert_close(loss(point), *mse, 1e-10, "contour"));
    }
    let steps = gather(&fit, &table).fit.unwrap().steps;
    for ((&point, step), curve) in surface.path.iter().zip(&fit.trace().unwrap().points).zip(steps)
    {
        assert_close(loss(point), step.mse, 1e-9, "path");
        assert_close(curve[0][1], point[1] + point[0] * curve[0][0], 1e-9, "line");
    }
}

#[test]
fn other_data_is_refused() {
    let (x, y) = line(50);
    let table = |rows: usize| Table::new().numbers("x", &x[..rows]).numbers("y", &y[..rows]);
    let fit = lineal::fit("y ~ x", &table(50), &Options::default()).unwrap();
    let wanted = Wanted { kinds: &[Picture::Fit], term: None, most_effects: 0 };
    assert!(fit.pictures(&table(40), wanted).unwrap_err().problem.contains("50 rows"));
    let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
    assert_eq!(gather(&loaded, &table(50)), gather(&fit, &table(50)));
}

#[test]
fn an_effect_within_an_interaction_is_drawn_at_the_others_mean() {
    let data = mixed_table(500, 5);
    let [found, centered] = ["y ~ z * g", "y ~ center(z) * g"]
        .map(|formula| lineal::fit(formula, &data, &Options::default()).unwrap());
    let levels = &gather(&found, &data).effects[1].curve;
    let expected = centered.estimate("g[g3]").unwrap();
    assert_close(levels[3].value - levels[0].value, expected, 1e-9, "the gap at the mean of z");
}

#[test]
fn an_effect_beside_absorbed_ones_has_its_slope() {
    let data = mixed_table(500, 25);
    let fit = lineal::fit("y ~ log(z) + x | big", &data, &Options::default()).unwrap();
    let last = *gather(&fit, &data).effects[0].curve.last().unwrap();
    assert_close(last.value / last.x, fit.estimate("log(z)").unwrap(), 1e-9, "slope");
    assert!(last.confidence.is_some());
}

#[test]
fn pictures_and_a_check_are_the_same_together_as_apart() {
    use Picture::*;
    let kinds = &[Fit, Residuals, Qq, Scale, Leverage, Order, Histogram, Effects];
    let (data, wanted) = (mixed_table(90_000, 7), Wanted { kinds, term: None, most_effects: 9 });
    for formula in ["y ~ x + z + g", "y ~ x | big"] {
        let fit = lineal::fit(formula, &data, &options(json!({"weights": "w"}))).unwrap();
        let together = fit.pictures_and_check(&data, wanted).unwrap();
        let apart = (fit.pictures(&data, wanted).unwrap(), fit.check(&data).unwrap());
        assert!(json!((together.0, together.1.unwrap())) == json!(apart), "{formula}");
    }
}
