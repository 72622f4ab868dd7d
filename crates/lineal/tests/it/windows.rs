//! Rolling and expanding windows, against a fit to each one's own rows.

use lineal::Table;
use lineal::results::WindowFit;
use serde_json::{Value, json};

use crate::support::*;

/// Three assets with uneven times, some of which have two rows. `spiked` is once 1e12.
fn returns(is_shuffled: bool) -> Table<'static> {
    let mut random = Random::new(5);
    let mut rows = Vec::from_iter((0..150).map(|_| (random.below(45), random.below(3))));
    if !is_shuffled {
        rows.sort_unstable();
    }
    let [x, z, noise] = [150; 3].map(|rows| random.normals(rows));
    let each = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..150).map(value));
    let spike = rows.iter().position(|row| row.0 == 9).unwrap();
    Table::new()
        .numbers("t", each(&|row| rows[row].0 as f64))
        .text("asset", rows.iter().map(|row| format!("a{}", row.1)))
        .numbers("y", each(&|row| 1.0 + 2.0 * x[row] + noise[row]))
        .numbers("spiked", each(&|row| if row == spike { 1e12 } else { z[row] }))
        .numbers("far", each(&|row| 1e9 + z[row]))
        .numbers("tiny", each(&|row| 1e-170 * z[row]))
        .numbers("gappy", each(&|row| if row % 7 == 0 { f64::NAN } else { z[row] }))
        .numbers("w", each(&|row| 0.5 + (row % 4) as f64))
        .numbers("late", each(&|row| f64::from(rows[row].0 > 30)))
        .text("g", (0..150).map(|row| ["p", "q"][row % 2]))
        .numbers("x", x)
}

/// The plain fit to the group's rows from one time to the window's end.
fn check(window: &WindowFit<'_>, from: f64, (formula, given): (&str, &Value), table: &Table<'_>) {
    let group = window.group.map(|name| format!(" & asset == '{name}'")).unwrap_or_default();
    let rows = format!("t >= {from} & t <= {}{group}", window.window_end.value);
    let plain =
        lineal::fit(formula, table, &options(json!({"where": rows, "weights": given["weights"]})))
            .unwrap();
    assert_eq!((window.n, window.df_residual), (plain.n, plain.df_residual), "{formula} {rows}");
    for (own, expected) in window.coefficients.iter().zip(&plain.coefficients) {
        let [own, expected] = [own, expected].map(|of| json!([of.term, of.estimate, of.std_error]));
        assert_contains(&own, &expected, 1e-12, &format!("{formula} {rows}"));
    }
    assert_contains(
        &json!([window.sigma, window.r_squared]),
        &json!([plain.sigma, plain.r_squared]),
        1e-12,
        &rows,
    );
}

#[test]
fn each_window_equals_a_fit_to_its_rows() {
    let formulas = [
        "y ~ x",
        "y ~ x + spiked",
        "spiked ~ x",
        "y ~ far + x",
        "y ~ 0 + x + tiny",
        "y ~ x + g",
        "y ~ x + late",
        "y ~ x + I(x^2) + offset(w)",
    ];
    let all = [
        json!({"window": 12}),
        json!({"window": 15, "by": "asset", "weights": "w"}),
        json!({"window": "expanding"}),
    ];
    for (formula, is_shuffled) in formulas.into_iter().zip([false, true].into_iter().cycle()) {
        let table = returns(is_shuffled);
        for mut given in all.clone() {
            given["time"] = json!("t");
            let windows = lineal::fit_windows(formula, &table, &options(given.clone())).unwrap();
            let mut every = given.clone();
            every["window"] = json!(1);
            let every = lineal::fit_windows("y ~ 1", &table, &options(every)).unwrap();
            assert!(windows.len() > 20, "{formula} {given}");
            for window in windows.iter().filter(|window| window.n > 8) {
                let times = every
                    .iter()
                    .filter(|of| of.group == window.group)
                    .map(|of| of.window_end.value);
                let times = Vec::from_iter(times.filter(|&time| time <= window.window_end.value));
                let from =
                    given["window"].as_u64().map_or(0, |length| times.len() - length as usize);
                check(&window, times[from], (formula, &given), &table);
            }
        }
    }
}

#[test]
fn many_rows_in_order_stream_to_the_same_fits_as_shuffled_ones() {
    let (assets, rows) = (3, 600_000);
    let mut random = Random::new(6);
    let [x, y] = [rows; 2].map(|rows| random.normals(rows));
    let last_fits = |step: usize| {
        let each = |value: &dyn Fn(usize) -> f64| {
            Vec::from_iter((0..rows).map(|row| value(row * step % rows)))
        };
        let table = Table::new()
            .numbers("t", each(&|row| (row / 600) as f64))
            .numbers("asset", each(&|row| (row % assets) as f64))
            .numbers("x", each(&|row| x[row]))
            .numbers("y", each(&|row| y[row]));
        let (given, mut fits) =
            (options(json!({"time": "t", "window": 7, "by": "asset"})), Vec::new());
        let take = |some: &lineal::results::Windows| {
            let fit = |of: WindowFit<'_>| {
                (of.group.map(str::to_owned), of.window_end.value as u32, json!(of.coefficients))
            };
            fits.extend(some.iter().map(fit));
            Ok(())
        };
        assert!(lineal::stream_windows("y ~ x", &table, &given, take).unwrap().is_empty());
        let is_by_group = fits.is_sorted_by_key(|fit| fit.0.clone());
        fits.sort_by_key(|fit| (fit.0.clone(), fit.1));
        (is_by_group, json!(fits))
    };
    let (streamed, sorted) = (last_fits(1), last_fits(7919));
    assert_eq!((streamed.0, sorted.0), (false, true));
    assert_eq!(streamed.1.as_array().unwrap().len(), assets * (1000 - 6));
    assert_contains(&streamed.1, &sorted.1, 1e-12, "windows");
}

#[test]
fn what_windows_cannot_do_is_refused_by_name() {
    for (formula, given, named) in [
        ("y ~ x", json!({"time": null}), "--time"),
        ("y ~ x", json!({"window": 0}), "1 or more"),
        ("y ~ x", json!({"window": 99}), "fewer than 99 times"),
        ("y ~ x", json!({"counts": "late"}), "--counts"),
        ("y ~ x", json!({"se": "hc3"}), "--se"),
        ("y ~ x", json!({"loss": "huber"}), "--window"),
        ("y ~ x | asset", json!({}), "--window"),
        ("y ~ scale(x)", json!({}), "later rows"),
    ] {
        let mut all = json!({"time": "t", "window": 9});
        given.as_object().unwrap().iter().for_each(|(name, value)| all[name] = value.clone());
        let error =
            lineal::fit_windows(formula, &returns(false), &options(all)).unwrap_err().to_string();
        assert!(error.contains(named), "{formula} {given}: {error}");
    }
}
