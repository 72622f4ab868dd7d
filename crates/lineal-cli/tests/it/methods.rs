//! `explain`, `simulate` and `--trace`.

use crate::shell::Shell;

#[test]
fn check_names_each_planted_violation_and_no_other() {
    let shell = Shell::new();
    let failures = |command: &str| -> Vec<String> {
        let assumptions = shell.json(command)["assumptions"].as_array().unwrap().clone();
        let failed = assumptions.iter().filter(|each| each["verdict"] == "fail");
        failed.map(|each| each["name"].as_str().unwrap().to_owned()).collect()
    };
    for slopes in ["30", "-4,0,9"] {
        let simulate = format!("lineal simulate --rows 5000 --slopes {slopes}");
        assert_eq!(failures(&format!("{simulate} | lineal check -")), [""; 0]);
        for name in [
            "functional_form",
            "zero_mean",
            "exogeneity",
            "independence",
            "constant_variance",
            "no_collinearity",
            "normality",
        ] {
            let simulate = format!("{simulate} --violate {name}");
            let advice = shell.run(&simulate).err;
            let check = advice.lines().last().unwrap();
            assert_eq!(failures(&format!("{simulate} | {check}")), [name], "{simulate}");
        }
    }
}

#[test]
fn simulated_data_is_the_same_at_any_thread_count_and_in_any_format() {
    let (shell, simulate) = (Shell::new(), "lineal simulate --rows 70000 --slopes 1,2");
    shell.output(&format!("{simulate} --threads 1 -o a.csv && {simulate} --threads 5 | cmp a.csv"));
    shell.output(&format!("{simulate} -o a.parquet"));
    assert_eq!(shell.output("head -1 a.csv"), "x1,x2,y\n");
    let [csv, parquet] =
        ["a.csv", "a.parquet"].map(|file| shell.json(&format!("lineal fit {file}")));
    assert_eq!(csv["coefficients"], parquet["coefficients"]);
}

#[test]
fn a_trace_ends_at_the_fit_and_overwrites_no_input() {
    let shell = Shell::new();
    shell.write("a.csv", "step,y\n1,2\n2,3\n4,9\n5,10\n");
    let fit = shell.json("lineal fit a.csv --method descent --trace t.csv");
    assert_eq!(shell.output("head -1 t.csv"), "step,mse,(Intercept),`step`\n");
    let slope: f64 = shell.output("tail -1 t.csv | cut -d, -f4").trim().parse().unwrap();
    assert_eq!(fit["coefficients"][1]["estimate"], slope);
    for (options, status) in [
        ("--trace u.csv", 2),
        ("--method boost --trace u.csv --save ./u.csv", 2),
        ("--method descent --rate 9 --trace u.csv", 1),
    ] {
        assert_eq!(shell.run(&format!("lineal fit a.csv {options}")).status, Some(status));
    }
    assert_ne!(shell.run("lineal fit a.csv --method boost --trace a.csv").status, Some(0));
    assert_eq!(shell.output("ls; head -1 a.csv"), "a.csv\nt.csv\nstep,y\n");
}

#[test]
fn every_kind_of_working_fits_the_screen() {
    let shell = Shell::new();
    for model in [
        "sample:houses",
        "sample:houses 'price ~ 1'",
        "sample:houses 'price ~ 0 + area' --weights lot_area",
        "sample:penguins 'log(body_mass_g) ~ species * sex + poly(bill_depth_mm, 2)'",
        "sample:boston --method descent",
        "sample:boston --method boost --steps cv",
        "sample:boston --lasso cv --l1-ratio 0.5",
    ] {
        let text = shell.output(&format!("lineal explain {model}"));
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        assert!(text.lines().count() < 150 && !text.contains("NaN"), "{text}");
        let mut working = shell.json(&format!("lineal explain {model}"));
        assert!(working.as_object_mut().unwrap().shift_remove("explanation").is_some());
        assert_eq!(working, shell.json(&format!("lineal fit {model}")));
    }
}

#[test]
fn the_working_ends_with_the_tests_that_were_asked_for() {
    let model = "sample:houses 'price ~ area + baths' --test 'baths = 0' --cv 5";
    let text = Shell::new().output(&format!("lineal explain {model}"));
    assert!(text.contains("Test of baths = 0") && text.contains("in 5 folds"), "{text}");
}
