//! Exit statuses, errors, files and formats.

use unicode_width::UnicodeWidthStr;

use crate::shell::Shell;

#[test]
fn the_exit_status_says_what_is_at_fault() {
    let shell = Shell::new();
    let cases = [
        ("fit sample:houses 'price ~ area'", 0),
        ("check sample:houses 'price ~ area'", 0),
        ("fit sample:houses 'price ~ aera'", 1),
        ("fit missing.csv", 1),
        ("show missing.json", 1),
        ("fit sample:houses --se hc9", 2),
        ("fit sample:houses --level 95", 2),
        ("fit sample:houses --lags 2", 2),
        ("compare sample:houses 'price ~ area'", 2),
        ("check sample:houses 'price ~ area' --strict", 3),
    ];
    for (arguments, status) in cases {
        let ran = shell.run(&format!("lineal {arguments}"));
        assert_eq!(ran.status, Some(status), "{arguments}: {}", ran.err);
        assert_eq!(ran.out.is_empty(), matches!(status, 1 | 2), "{arguments}");
    }
}

#[test]
fn errors_name_the_file_the_line_and_the_column() {
    let shell = Shell::new();
    let rows = |count| "1.5,2\n3,4.25\n".repeat(count);
    let cases = [
        (String::new(), vec!["empty"]),
        (format!("x,z\n{}", rows(2)), vec!["no column `y`"]),
        (format!("x,y\n{}5,oops\n{}", rows(2), rows(9)), vec!["line 6", "`y`", "oops"]),
        (
            format!("x,y\n{}oops,5\n{}", rows(2_499_999), rows(9)),
            vec!["line 5000000", "`x`", "oops"],
        ),
        (format!("x,y\n{}1,2,3\n{}", rows(20), rows(20)), vec!["line 42"]),
    ];
    for (text, words) in cases {
        shell.write("data.csv", text);
        let ran = shell.run("lineal fit data.csv 'y ~ x'");
        assert_eq!(ran.status, Some(1));
        assert!(
            words.iter().chain(&["data.csv"]).all(|word| ran.err.contains(word)),
            "{}",
            ran.err
        );
    }
}

#[test]
fn summaries_fit_80_columns() {
    let shell = Shell::new();
    for arguments in [
        "fit sample:houses",
        "fit sample:boston --anova --cv 5",
        "check sample:penguins 'body_mass_g ~ species * sex' --verbose",
        "samples",
    ] {
        let output = shell.output(&format!("lineal {arguments}"));
        assert!(output.lines().all(|line| line.width() <= 80), "{output}");
    }
}

#[test]
fn file_format_and_threads_change_nothing() {
    let shell = Shell::new();
    shell.output(
        "lineal simulate --rows 150000 -o a.csv && lineal simulate --rows 150000 -o a.parquet",
    );
    let fit = |arguments: &str| shell.json(&format!("lineal fit {arguments} 'y ~ x + x^2' --cv 3"));
    let (csv, parquet) = (fit("a.csv --threads 1"), fit("a.parquet --threads 3"));
    assert_eq!(fit("a.csv --threads 4"), csv);
    assert_eq!((&parquet["coefficients"], &parquet["cv"]), (&csv["coefficients"], &csv["cv"]));
}

#[test]
fn a_saved_model_shows_and_predicts_and_no_input_is_overwritten() {
    let shell = Shell::new();
    let fitted = shell
        .output("lineal fit sample:houses 'price ~ area + central_air' --se hc3 --save m.json");
    assert_eq!(shell.output("lineal show m.json"), fitted);
    let new = "id,area,central_air\na,1500,Y\nb,,Y\nc,90000,N\nd,1000,maybe\n";
    shell.write("new.csv", new);
    let ran = shell.run("lineal predict m.json new.csv --interval prediction");
    let lines: Vec<&str> = ran.out.lines().collect();
    assert_eq!(
        [lines[0], lines[2], lines[4]],
        ["id,area,central_air,prediction,lower,upper", "b,,Y,,,", "d,1000,maybe,,,"]
    );
    assert!(
        ran.err.contains("No prediction for 2 of 4 rows") && ran.err.contains("Extrapolated for 1"),
        "{}",
        ran.err
    );
    for command in [
        "predict m.json new.csv -o new.csv",
        "predict m.json new.csv -o m.json",
        "fit new.csv 'area ~ 1' --save new.csv",
    ] {
        assert_ne!(shell.run(&format!("lineal {command}")).status, Some(0), "{command}");
    }
    assert_eq!(
        (shell.output("cat new.csv"), shell.output("lineal show m.json")),
        (new.to_owned(), fitted)
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let ran = Shell::new().run("set -o pipefail; lineal simulate --rows 1000000 | head -1");
    assert_eq!((ran.status, ran.out.as_str(), ran.err.as_str()), (Some(0), "x,y\n", ""));
}

#[test]
fn check_writes_a_row_for_every_row() {
    let shell = Shell::new();
    let check = shell.json("lineal check sample:penguins 'body_mass_g ~ sex' --rows rows.csv");
    let rows = shell.output("cat rows.csv");
    let lines: Vec<&str> = rows.lines().collect();
    assert!(
        lines.len() == 345
            && lines[0].ends_with("fitted,residual,leverage,studentized_residual,cooks_distance")
    );
    assert!(lines[4].ends_with(",,,,,"), "{}", lines[4]);
    let worst = &check["influential"][0];
    let distance = lines[worst["line"].as_u64().unwrap() as usize - 1].rsplit(',').next().unwrap();
    assert_eq!(distance.parse().ok(), worst["cooks_distance"].as_f64());
}

#[test]
fn names_stay_text_in_every_format() {
    let shell = Shell::new();
    shell.write("data.csv", "=a|b_%\u{1b},y\n1,2\n2,3\n4,7\n5,7\n");
    for (format, name) in [
        ("table", r"=a|b_%\u{1b}"),
        ("csv", "\n'=a|b_%"),
        ("markdown", r"| =a\|b\_%"),
        ("latex", r"=a\textbar{}b\_\%"),
    ] {
        for command in ["fit data.csv", "compare data.csv 'y ~ 1' 'y ~ .'"] {
            let output = shell.output(&format!("lineal {command} --format {format}"));
            assert!(
                output.contains(name) && (format == "csv" || !output.contains('\u{1b}')),
                "{output}"
            );
        }
    }
}

#[test]
fn one_output_does_not_replace_another() {
    let shell = Shell::new();
    let ran = shell.run("lineal report sample:houses 'price ~ area' -o out --save ./out");
    assert!(ran.status == Some(2) && ran.err.contains("the same file"), "{}", ran.err);
    assert_eq!(shell.output("ls"), "");
}

#[test]
fn every_option_that_a_message_can_name_is_a_flag() {
    let flags = Shell::new().run("lineal completions bash").out;
    for option in lineal::message::option::ALL {
        let flag = lineal::message::Message::from(option.to_string());
        assert!(
            flags.contains(&format!("{flag})")) || flags.contains(&format!("{flag} ")),
            "{flag}"
        );
    }
}
