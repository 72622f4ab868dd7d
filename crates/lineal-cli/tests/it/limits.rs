//! Each stated limit, just exceeded, is refused before the memory is taken.

use crate::shell::Shell;

/// Runs `lineal` with a gigabyte of address space. Threads take some, so their number is fixed.
#[track_caller]
fn assert_refused(shell: &Shell, arguments: &str, words: &str) {
    let ran = shell.run(&format!("ulimit -v 1000000; lineal {arguments} --threads 2"));
    let end = ran.err.chars().rev().take(400).collect::<Vec<_>>().into_iter().rev();
    let is_refused = matches!(ran.status, Some(1 | 2)) && ran.err.contains(words);
    assert!(is_refused, "status {:?}, not {words:?}: {}", ran.status, String::from_iter(end));
}

/// A shell with `data.csv`: the numbers `row`, `x` and `y`, and factors with so many levels each. The
/// rows of a level of `g` are together.
fn with_data(rows: usize, factors: &[(&str, usize)]) -> Shell {
    let names: String = factors.iter().map(|(name, _)| format!(",{name}")).collect();
    let line = |row: usize| {
        let level = |&(name, levels): &(&str, usize)| match name {
            "g" => format!(",g{}", row * levels / rows),
            "scattered" => format!(",s{}", (row * row / 7 + row) % levels),
            _ => format!(",{name}{}", row % levels),
        };
        let levels: String = factors.iter().map(level).collect();
        format!("{row},{},{}{levels}\n", row * 7919 % 1009, row * row % 997)
    };
    let shell = Shell::new();
    shell.write("data.csv", format!("row,x,y{names}\n{}", (0..rows).map(line).collect::<String>()));
    shell
}

#[test]
fn groups_to_examine() {
    let shell = with_data(900_000, &[("g", 300_000), ("a", 26)]);
    assert_refused(&shell, "check data.csv 'y ~ x' --by g", "the limit is 50");
    assert_refused(&shell, "report data.csv 'y ~ x' --by g --se hc1 -o r.html", "the limit is 50");
    assert_refused(&shell, "check data.csv 'y + x ~ 1' --by a", "the limit is 50");
    let few = with_data(600, &[("g", 60)]);
    few.output("lineal check data.csv 'y ~ x' --by g --where 'g == \"g1\"'");
}

#[test]
fn fits() {
    let shell = with_data(1_000_001, &[("g", 1_000_001), ("a", 500_001)]);
    for arguments in ["'y ~ x' --by g", "'y ~ x' --by g --se hc1", "'y + x ~ 1' --by a"] {
        assert_refused(&shell, &format!("fit data.csv {arguments}"), "the limit is 1,000,000");
    }
}

#[test]
fn sums_by_level() {
    let shell = with_data(1_000_002, &[("g", 500_001), ("a", 999)]);
    assert_refused(&shell, "fit data.csv 'y ~ a | g'", "more levels than 500,000");
    let shell = with_data(750_003, &[("g", 250_001), ("a", 998)]);
    assert_refused(&shell, "fit data.csv 'y ~ a + x + (x | g)'", "more levels than 250,000");
}

/// Many numeric predictors, which unlike a factor need no earlier pass.
fn bends(count: usize) -> String {
    let terms: Vec<String> = (1..=count).map(|at| format!("abs(x - {at})")).collect();
    terms.join(" + ")
}

#[test]
fn levels_are_counted_once_their_sums_grow_large() {
    let shell = with_data(1_250_001, &[("g", 1_250_001)]);
    let arguments = format!("fit data.csv 'y ~ {} | g'", bends(398));
    assert_refused(&shell, &arguments, "more levels than 1,250,000");

    let shell = with_data(400_000, &[("g", 200_000)]);
    let fit = shell.json(&format!("lineal fit data.csv 'I(3 * abs(x - 1)) ~ {} | g'", bends(42)));
    let slope = fit["coefficients"][0]["estimate"].as_f64().unwrap();
    assert!(fit["n"] == 400_000 && (slope - 3.0).abs() < 1e-9, "{slope}");
}

#[test]
fn scores() {
    let shell = with_data(1_000_001, &[("g", 1_000_001), ("a", 500), ("b", 1009), ("c", 1013)]);
    assert_refused(&shell, "fit data.csv 'y ~ a' --cluster g", "limit of 500 million");
    // Whole scores would pass that limit too, but these keep the levels sparse.
    for options in ["--cluster b --cluster c --se cr1", "--se hac --time row --lags 5"] {
        let fit = shell.json(&format!("lineal fit data.csv 'y ~ a' {options}"));
        assert!(fit["coefficients"][499]["std_error"].is_number(), "{options}");
    }
}

#[test]
fn random_effects() {
    let shell = with_data(200_000, &[("g", 8000), ("a", 6007), ("scattered", 6007), ("b", 14)]);
    assert_refused(
        &shell,
        "fit data.csv 'y ~ x + (1 | g) + (1 | scattered)'",
        "the limit is 5,000",
    );
    // Each of these levels meets only its neighbours.
    let fit = shell.json("lineal fit data.csv 'y ~ x + (1 | g) + (1 | a)'");
    assert_eq!(fit["random_effects"][1]["effects"].as_array().unwrap().len(), 6007);
    assert_refused(&shell, "fit data.csv 'y ~ x + (b | g)'", "covariances than 100");
}

#[test]
fn columns() {
    let shell = with_data(50_000, &[("a", 20_001), ("b", 5001), ("c", 5003), ("d", 2900)]);
    for (arguments, words) in [
        ("'y ~ a'", "20,000"),
        ("'y ~ b + c'", "5,000"),
        ("'y ~ c | a'", "5,000"),
        ("'y ~ c + (1 | a)'", "5,000"),
        ("'y ~ b' --se hc1", "5,000"),
        ("'y ~ b' --cluster a", "5,000"),
        ("'y ~ c' --test c", "5,000"),
        ("'y ~ c' --anova --family poisson --se hc1", "5,000"),
        ("'y ~ c' --lasso 1", "5,000"),
        ("'y ~ c' --method descent", "5,000"),
        ("'y ~ x' --cv 10001", "10,000"),
        ("'y ~ poly(x, 26)'", "25"),
    ] {
        assert_refused(&shell, &format!("fit data.csv {arguments}"), words);
    }
}

#[test]
fn width() {
    let shell = Shell::new();
    for (columns, options, words) in
        [(5003, "", "5,000"), (2830, "--cv 10", "folds"), (100_001, "", "100,000")]
    {
        let line =
            |cell: &dyn Fn(usize) -> String| (0..columns).map(cell).collect::<Vec<_>>().join(",");
        let rows = (1..20).map(|row| line(&|column| (row * column % 17).to_string()) + "\n");
        let header = line(&|column| format!("c{column}"));
        shell.write("data.csv", format!("{header}\n{}", rows.collect::<String>()));
        assert_refused(&shell, &format!("fit data.csv {options}"), words);
    }
}

#[test]
fn formulas() {
    let shell = with_data(10, &[]);
    let nested = format!("{}x{}", "(".repeat(101), ")".repeat(101));
    assert_refused(&shell, &format!("fit data.csv 'y ~ {nested}'"), "100");
    let product: Vec<String> = (0..15).map(|at| format!("log(x + {at})")).collect();
    assert_refused(&shell, &format!("fit data.csv 'y ~ {}'", product.join(" * ")), "20,000");
}

#[test]
fn rows_and_cells() {
    let shell = Shell::new();
    shell.write("data.csv", format!("x,y\n1,2\n3,{}\n", "4".repeat(16 << 20)));
    assert_refused(&shell, "fit data.csv", "16 MiB");
    let corner = concat!(env!("CARGO_MANIFEST_DIR"), "/../lineal-io/tests/data/sheets/corner");
    assert_refused(&shell, &format!("fit '{corner}.xls'"), "limit");
    let ran = shell.run(&format!("ulimit -v 1000000; lineal fit '{corner}.xlsb' --threads 2"));
    assert!(matches!(ran.status, Some(0 | 1)), "{}", ran.err);
}

#[test]
fn any_number_of_threads_may_be_asked_for() {
    let shell = Shell::new();
    let expected = shell.output("lineal simulate --rows 50 --threads 1");
    for threads in [1_000_000, 1 << 60, u64::MAX] {
        let run =
            |command| shell.output(&format!("timeout 20 lineal {command} --threads {threads}"));
        assert_eq!(run("simulate --rows 50"), expected);
        run("fit sample:penguins 'body_mass_g ~ sex' --by species --se hc1");
        run("check sample:penguins 'body_mass_g ~ sex' --rows rows.parquet");
    }
}
