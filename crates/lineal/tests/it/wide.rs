//! Wide models, whose sums may be rounded, against the same models on exact sums.

use lineal::{DualRidge, Executor, Fit, Fits, Options, Progress, RowLasso, Running, Table};
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_contains, json, note, options};

/// What makes a problem easy or hard.
#[derive(Clone, Copy, Debug)]
struct Recipe {
    rows: usize,
    width: usize,
    /// How much of a factor common to all is in each column, beside its own noise of size 1.
    common: f64,
    /// How little the second column differs from the first.
    gap: f64,
    offset: f64,
    noise: f64,
    /// Whether columns take only two values, so that their roundings repeat.
    is_binary: bool,
    /// Whether the last column rises with the rows, so that the first rows mislead.
    has_trend: bool,
}

const EASY: Recipe = Recipe {
    rows: 3_000,
    width: 50,
    common: 0.5,
    gap: 1.0,
    offset: 10.0,
    noise: 1.0,
    is_binary: false,
    has_trend: false,
};

impl Recipe {
    fn draw(random: &mut Random) -> Self {
        let mut pick = |choices: &[f64]| choices[random.below(choices.len())];
        Self {
            rows: pick(&[70.0, 200.0, 1_000.0, 5_000.0, 20_000.0]) as usize,
            width: pick(&[48.0, 53.0, 66.0]) as usize,
            common: pick(&[0.0, 0.0, 1.0, 3.0, 10.0, 100.0]),
            gap: pick(&[1.0, 1.0, 1.0, 0.1, 0.03, 0.01, 1e-4]),
            offset: pick(&[0.0, 3.0, 1e3, 1e6, 1e9]),
            noise: pick(&[3.0, 1.0, 0.3, 0.1, 0.02, 1e-4]),
            is_binary: pick(&[0.0, 0.0, 1.0]) == 1.0,
            has_trend: pick(&[0.0, 0.0, 1.0]) == 1.0,
        }
    }

    /// The predictors, and then the response.
    fn columns(self, random: &mut Random) -> Vec<Vec<f64>> {
        let (factor, mut columns) = (random.normals(self.rows), Vec::<Vec<f64>>::new());
        let mut y = Vec::from_iter(random.normals(self.rows).iter().map(|of| of * self.noise));
        for at in 0..self.width {
            let (slope, unit) = (random.normal() / 7.0, 3f64.powi(random.below(9) as i32 - 4));
            let value = |row: usize| {
                let own = random.normal() + self.common * factor[row];
                let own = if self.is_binary { f64::from(own > 0.3) * 2.1 } else { own };
                let own = match at {
                    1 => columns[0][row] - self.offset + self.gap * own,
                    _ if self.has_trend && at + 1 == self.width => own + row as f64 / 300.0,
                    _ => own,
                };
                y[row] += slope * own;
                (own + self.offset) * if at < 2 { 1.0 } else { unit }
            };
            let column = (0..self.rows).map(value).collect();
            columns.push(column);
        }
        columns.push(y.iter().map(|y| y + self.offset).collect());
        columns
    }

    /// With the weights `w` and a factor `g` too.
    fn table(self, random: &mut Random) -> Table<'static> {
        let weights = Vec::from_iter((0..self.rows).map(|_| random.normal().exp()));
        let table = Table::new()
            .numbers("w", weights)
            .text("g", (0..self.rows).map(|row| ["a", "b", "c"][row % 3]));
        with_columns(table, self.columns(random))
    }

    fn formula(self) -> String {
        format!("y ~ {}", Vec::from_iter((1..=self.width).map(|at| format!("x{at}"))).join(" + "))
    }
}

fn with_columns(table: Table<'static>, mut columns: Vec<Vec<f64>>) -> Table<'static> {
    let y = columns.pop().unwrap();
    let add = |table: Table<'static>, (at, x)| table.numbers(&format!("x{at}"), x);
    (1..).zip(columns).fold(table, add).numbers("y", y)
}

/// The fit, and the same on exact sums, which a second response calls for.
fn both(formula: &str, table: &Table<'_>, given: &Value) -> [Fit; 2] {
    [formula, &formula.replace(" ~", " + I(w + x1) ~")]
        .map(|formula| lineal::fit_all(formula, table, &options(given.clone())).unwrap()[0].clone())
}

/// The largest error of an estimate, over the larger of it and its standard error; of a standard
/// error; or of the residuals' size.
fn worst_error([found, exact]: &[Fit; 2]) -> f64 {
    let error = |found: Option<f64>, exact: Option<f64>, least: f64| match found.zip(exact) {
        Some((found, exact)) if found != exact => (found - exact).abs() / exact.abs().max(least),
        _ => f64::from(found != exact),
    };
    let errors = found.coefficients.iter().zip(&exact.coefficients).flat_map(|(found, exact)| {
        let least = exact.std_error.unwrap_or(0.0);
        [error(found.estimate, exact.estimate, least), error(found.std_error, exact.std_error, 0.0)]
    });
    errors.fold(error(found.rmse, exact.rmse, 0.0), f64::max)
}

#[test]
fn least_squares_keeps_eleven_digits_whatever_the_conditioning_offsets_and_noise() {
    const PROBLEMS: u64 = 300;
    let (mut rounded, mut worst) = (0, 0.0);
    for seed in 0..PROBLEMS {
        let random = &mut Random::new(seed);
        let recipe = Recipe::draw(random);
        let formula = recipe.formula() + ["", "", " + g", " - 1"][random.below(4)];
        let given = if random.below(3) == 0 { json!({"weights": "w"}) } else { json!({}) };
        let error = worst_error(&both(&formula, &recipe.table(random), &given));
        assert!(error <= 1e-11, "seed {seed}: {error:e} for {recipe:?}");
        (rounded, worst) = (rounded + u64::from(error > 0.0), error.max(worst));
    }
    println!("{rounded} of {PROBLEMS} were rounded, and the worst error was {worst:e}");
    assert!((PROBLEMS / 5..PROBLEMS * 4 / 5).contains(&rounded), "{rounded} were rounded");
}

#[test]
fn penalties_keep_eleven_digits_too() {
    let mut rounded = 0;
    for seed in 0..80 {
        let random = &mut Random::new(seed);
        let recipe = Recipe::draw(random);
        let recipe = Recipe { rows: recipe.rows.min(2_000), ..recipe };
        let given = json!({["ridge", "lasso"][random.below(2)]: 0.05, "weights": "w"});
        let (columns, weights) =
            (recipe.columns(random), (0..recipe.rows).map(|row| 0.3 + (row % 5) as f64));
        let table =
            with_columns(Table::new().numbers("w", Vec::from_iter(weights)), columns.clone());
        let [found, exact] =
            both(&(recipe.formula() + ["", "", " - 1"][random.below(3)]), &table, &given);
        let what = format!("seed {seed}: {recipe:?}");
        assert_contains(&json!(found.rmse), &json!(exact.rmse), 1e-11, &what);
        // Slopes are compared by how far each moves the fitted values.
        let range =
            |x: &Vec<f64>| x.iter().fold(0.0, |far: f64, value| far.max((value - x[0]).abs()));
        let [ours, theirs] = [&found, &exact].map(|fit| {
            let slopes = fit.coefficients[fit.coefficients.len() - recipe.width..]
                .iter()
                .map(|of| of.estimate.unwrap());
            Vec::from_iter(slopes.zip(&columns).map(|(slope, x)| slope * range(x)))
        });
        let size = theirs.iter().fold(0.0, |size: f64, of| of.abs().max(size));
        assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() <= 1e-11 * size), "{what}");
        rounded += u32::from(ours != theirs);
    }
    assert!(rounded >= 15, "{rounded} were rounded");
}

#[test]
fn threads_change_no_bit_and_partitions_no_digit_that_is_promised() {
    let table = EASY.table(&mut Random::new(1)).rows_per_part(300);
    let fit = |threads: usize| {
        lineal::fit(&*EASY.formula(), &table, &options(json!({"threads": threads}))).unwrap()
    };
    assert_eq!(json(&fit(1)), json(&fit(4)));
    let [_, exact] = both(&EASY.formula(), &table, &json!({}));
    let cluster = Partitions(EASY.table(&mut Random::new(1)));
    let remote =
        lineal::fit(&*EASY.formula(), Executor::on_cluster(&table, &cluster), &Options::default());
    let error = worst_error(&[remote.unwrap(), exact]);
    assert!(error > 0.0 && error <= 1e-11, "{error:e}");
}

#[test]
fn the_first_rows_spare_hard_data_a_whole_second_reading() {
    let parts_read = |recipe: Recipe| {
        let table =
            Recipe { rows: 20_000, ..recipe }.table(&mut Random::new(2)).rows_per_part(1_000);
        let parts = std::sync::Mutex::new(0);
        let count = |_: Progress| {
            *parts.lock().unwrap() += 1;
            true
        };
        let executor = Executor::new(&table).watched_by(&count);
        lineal::fit(&*recipe.formula(), executor, &options(json!({"threads": 1}))).unwrap();
        parts.into_inner().unwrap()
    };
    assert_eq!(parts_read(EASY), 20);
    assert_eq!(parts_read(Recipe { gap: 1e-6, ..EASY }), 22);
}

#[test]
fn dependent_columns_exact_fits_and_large_factors_get_exact_sums() {
    let rows = 0..EASY.rows;
    let table = EASY.table(&mut Random::new(3)).text("id", rows.map(|row| (row % 60).to_string()));
    let (all, rest) = (EASY.formula(), EASY.formula().replace("y ~", "~"));
    for formula in [
        format!("{all} + I(x1 - 2 * x7)"),
        format!("{all} + g - 1"),
        format!("{all} + id"),
        format!("{all} + I(0 * x1 + 0.1)"),
        format!("I(x1 + x5) {rest}"),
    ] {
        let [found, exact] = both(&formula, &table, &json!({"weights": "w"}));
        assert_eq!((&found.coefficients, found.r_squared), (&exact.coefficients, exact.r_squared));
    }
}

#[test]
fn an_analysis_of_a_rounded_fit_reads_exact_sums_once() {
    let table = EASY.table(&mut Random::new(4));
    let [found, exact] = both(&EASY.formula(), &table, &json!({}));
    let passes = || {
        let last = std::sync::Mutex::new(0);
        let watch = |progress: Progress| {
            let mut last = last.lock().unwrap();
            *last = progress.pass.max(*last);
            true
        };
        found.check(Executor::new(&table).watched_by(&watch)).unwrap();
        last.into_inner().unwrap()
    };
    assert_eq!(passes(), passes() + 1);
    let verdicts = [found, exact].map(|fit| {
        let check = json!(fit.check(&table).unwrap());
        Vec::from_iter(
            check["assumptions"].as_array().unwrap().iter().map(|of| of["verdict"].clone()),
        )
    });
    assert_eq!(verdicts[0], verdicts[1]);
}

#[test]
fn the_dual_ridge_equals_the_ridge_on_exact_sums() {
    let mut solved = 0;
    for seed in 0..60 {
        let random = &mut Random::new(seed);
        let recipe = Recipe { rows: [2, 20, 47][random.below(3)], ..Recipe::draw(random) };
        let (intercept, columns) = (random.below(4) > 0, recipe.columns(random));
        // Weighting rounds a large offset's values, unless the weights' roots are powers of two.
        let weights = Vec::from_iter((0..recipe.rows).map(|row| [1.0, 4.0, 0.0, 0.25][row % 4]));
        let (responses, predictors) = columns.split_last().unwrap();
        let by_row = (0..recipe.rows).flat_map(|row| predictors.iter().map(move |x| x[row]));
        let ridge = DualRidge {
            predictors: &Vec::from_iter(by_row),
            responses,
            weights: &weights,
            intercept,
        };
        // The solver that it is held to keeps its digits only under a penalty of the data's own size.
        let penalty = 1e3
            * (1.0 + recipe.common.powi(2))
            * if intercept { 1.0 } else { 1.0 + recipe.offset.powi(2) };
        let Some(found) = ridge.solve(penalty, 1) else { continue };
        assert_eq!(ridge.solve(penalty, 3).as_ref(), Some(&found));
        let given =
            options(json!({"weights": "w", "ridge": penalty / weights.iter().sum::<f64>()}));
        let table = with_columns(Table::new().numbers("w", weights.clone()), columns.clone());
        let exact = Running::new(&table, intercept, &given).unwrap().coefficients(&given).unwrap();
        let [found, exact] =
            [&found[0], &exact.estimates[0]].map(|all| all.split_at(intercept.into()));
        let size = exact.1.iter().fold(0.0, |size: f64, of| of.abs().max(size));
        let agree = found.1.iter().zip(exact.1).all(|(a, b)| (a - b).abs() <= 1e-10 * size);
        assert!(agree, "seed {seed}: {recipe:?}");
        assert_contains(&json!(found.0), &json!(exact.0), 1e-9, "intercept");
        solved += 1;
    }
    assert!(solved >= 30, "{solved} were solved");
}

#[test]
fn the_dual_ridge_declines_what_it_cannot_solve() {
    let predictors = &[1.0, 2.0, 3.0, 1.0, 2.0, 3.0];
    let ridge =
        DualRidge { predictors, responses: &[1.0, 2.0], weights: &[1.0, 1.0], intercept: false };
    assert!(ridge.solve(1.0, 1).is_some());
    assert_eq!(ridge.solve(1e-9, 1), None);
    for weights in [&[][..], &[0.0, 0.0], &[2.0, -1.0], &[1.0, f64::NAN], &[1.0; 4]] {
        assert_eq!(DualRidge { weights, ..ridge }.solve(1.0, 1), None);
    }
    assert_eq!(DualRidge { responses: &[1.0, f64::INFINITY], ..ridge }.solve(1.0, 1), None);
}

#[test]
fn the_lasso_on_rows_equals_the_lasso_on_exact_sums() {
    let (mut solved, mut declined) = (0, 0);
    for seed in 0..48 {
        let random = &mut Random::new(seed);
        let (rows, width) = [(2_003, 401), (150, 530)][random.below(2)];
        let recipe = Recipe { rows, width, ..Recipe::draw(random) };
        let recipe = if seed % 4 > 0 { Recipe { common: 0.0, gap: 1e3, ..recipe } } else { recipe };
        let (intercept, columns) = (recipe.offset > 0.0, recipe.columns(random));
        let weights = Vec::from_iter((0..rows).map(|row| [1.0, 4.0, 0.0, 0.25][row % 4]));
        let (response, predictors) = columns.split_last().unwrap();
        let predictors = &predictors.concat();
        let lasso = RowLasso { predictors, response, weights: &weights, intercept };
        let penalty = if rows > width { 2.0 } else { 30.0 };
        let Some(found) = lasso.solve(penalty, 1) else {
            declined += 1;
            continue;
        };
        assert_eq!(lasso.solve(penalty, 3).as_ref(), Some(&found));
        let given = options(json!({"weights": "w", "lasso": penalty}));
        let table = with_columns(Table::new().numbers("w", weights.clone()), columns.clone());
        let exact = Running::new(&table, intercept, &given).unwrap().coefficients(&given).unwrap();
        let [found, exact] =
            [&found, &exact.estimates[0]].map(|all| all.split_at(intercept.into()));
        let size = exact.1.iter().fold(0.0, |size: f64, of| of.abs().max(size));
        let agree =
            |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-11 * size && (*a == 0.0) == (*b == 0.0);
        assert!(size > 0.0 && found.1.iter().zip(exact.1).all(agree), "seed {seed}: {recipe:?}");
        // The intercept is what is left of terms of this size.
        let terms: f64 = columns.iter().zip(exact.1).map(|(x, slope)| (x[0] * slope).abs()).sum();
        let agree = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-11 * terms.max(b.abs());
        assert!(found.0.iter().zip(exact.0).all(agree), "seed {seed}: {recipe:?}");
        solved += 1;
    }
    assert!(solved >= 20 && declined >= 5, "{solved} were solved, and {declined} declined");
}

#[test]
fn the_lasso_on_rows_declines_what_it_cannot_solve() {
    // The second column is constant.
    let (predictors, response) = (&[1.0, 3.0, 0.1, 0.1], &[0.0, 8.0]);
    let lasso = RowLasso { predictors, response, weights: &[1.0, 1.0], intercept: true };
    assert_eq!(lasso.solve(1.0, 1), Some(vec![-2.0, 3.0, 0.0]));
    assert_eq!(RowLasso { response: &[5.0; 2], ..lasso }.solve(1.0, 1), Some(vec![5.0, 0.0, 0.0]));
    assert_eq!(lasso.solve(0.0, 1), None);
    for weights in [&[][..], &[0.0, 0.0], &[2.0, -1.0], &[1.0, f64::NAN], &[1.0; 4]] {
        assert_eq!(RowLasso { weights, ..lasso }.solve(1.0, 1), None);
    }
    let extremes = [[1.0, f64::INFINITY], [1.0, f64::NAN], [0.0, 1e200], [0.0, 1e-200]];
    for values in extremes.iter().chain(&[[1e12, 1e12 + 1.0]]) {
        assert_eq!(RowLasso { predictors: values, ..lasso }.solve(1.0, 1), None);
        assert_eq!(RowLasso { response: values, ..lasso }.solve(1.0, 1), None);
    }
    assert_eq!(RowLasso { predictors: &[1.0; 3], ..lasso }.solve(1.0, 1), None);
}

/// `count` responses and `width` predictors. With `only`, just that response. A row has a gap in the first.
fn responses(count: usize, width: usize, only: Option<usize>) -> (Table<'static>, String) {
    let (rows, random, mut names) = (130, &mut Random::new(5), Vec::new());
    let mut table = Table::new().text("g", (0..rows).map(|row| ["a", "b", "c"][row % 3]));
    for at in 0..width + count {
        let mut values = random.normals(rows);
        let (name, response) = (format!("v{at}"), at.checked_sub(width));
        if response == Some(only.unwrap_or(0)) {
            values[7] = f64::NAN;
        }
        if response.is_none() || only.is_none() || response == only {
            table = table.numbers(&name, values);
            names.extend(response.map(|_| name));
        }
    }
    (table, format!("{} ~ .", names.join(" + ")))
}

#[test]
fn each_of_many_responses_is_fitted_as_if_alone() {
    let cases = [(5_500, 3, json!({})), (201, 17, json!({"se": "hc1"})), (201, 50, json!({}))];
    for (count, width, given) in cases {
        let ((table, formula), given) = (responses(count, width, None), options(given));
        let fits = lineal::fit_all(&*formula, &table, &given).unwrap();
        assert!(fits.overview().unwrap().multivariate.is_none());
        assert!(note(fits.notes(), "no_joint_test").contains("over 200 responses"));
        for at in [0, 1, count / 2, count - 1] {
            let (own, formula) = responses(count, width, Some(at));
            let alone = lineal::fit(&*formula, &own, &given).unwrap();
            assert_eq!((fits[at].n, &fits[at].response), (129, &alone.response));
            assert!(worst_error(&[fits[at].clone(), alone]) <= 1e-12);
        }
    }
}

#[test]
fn many_responses_are_saved_with_one_design() {
    let (table, formula) = responses(300, 2, None);
    let fits = lineal::fit_all(&*formula, &table, &Options::default()).unwrap();
    let text = fits.to_json().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&text).unwrap()["designs"].as_array().unwrap().len(),
        1
    );
    let loaded = Fits::from_json(text).unwrap();
    let [before, after] =
        [&fits, &loaded].map(|of| of[299].predict(&table, &Default::default()).unwrap());
    assert_eq!(before.values, after.values);
}
