//! The command that `check` ends with.

use crate::shell::Shell;

/// Named rows on a line, of which `Dunmore` has a slip and two have a code for no value.
fn towns() -> String {
    let row = |row: i32| {
        let (x, noise) = (f64::from(row), f64::from(row * 37 % 11 - 5) / 5.0);
        let (name, y) =
            if row == 4 { ("Dunmore".into(), 90.0) } else { (format!("t{row}"), x + noise) };
        format!("\"{name}\",{x},{y},{}\n", if row % 15 == 0 { -99.0 } else { x + 1.0 })
    };
    "\"\",x,y,coded\n".to_owned() + &(1..=40).map(row).collect::<String>()
}

fn last_command(output: &str) -> String {
    output.lines().last().unwrap().strip_prefix("   Try: ").unwrap().to_owned()
}

#[test]
fn outliers_are_named_count_for_strict_and_end_in_a_command_that_runs() {
    let shell = Shell::new();
    shell.write("my towns.csv", towns());
    let ran = shell.run("lineal check --strict 'my towns.csv' 'y ~ x' --se=hc1 --rows rows.csv");
    assert_eq!(ran.status, Some(3));
    assert!(ran.out.contains("Line 5 (Dunmore) lies"), "{}", ran.out);
    assert!(ran.out.contains("\n5 (Dunmore) "), "{}", ran.out);
    let command = last_command(&ran.out);
    assert_eq!(command, "lineal check 'my towns.csv' 'y ~ x' --se=hc1 --loss bisquare");
    let again = shell.output(&format!("{command} --strict"));
    assert!(
        again.contains("Outliers and influence: handled") && !again.contains("What to try next")
    );

    let coded = last_command(&shell.output("lineal check 'my towns.csv' 'y ~ coded'"));
    assert_eq!(coded, "lineal check 'my towns.csv' 'y ~ coded' --na -99");
    assert!(shell.output(&coded).contains("on 38 rows"));
}

#[test]
fn a_long_command_is_not_wrapped_and_needs_no_formula_of_the_users() {
    let shell = Shell::new();
    let command = last_command(&shell.output("lineal check sample:houses --level 0.9 --threads 1"));
    assert!(command.len() > 80 && command.starts_with("lineal check sample:houses '"), "{command}");
    shell.output(&command);
}
