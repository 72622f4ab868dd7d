//! Commands that take several fits.

use crate::shell::Shell;

const BY: &str = "sample:penguins 'body_mass_g ~ flipper_length_mm' --by species";

#[test]
fn a_saved_set_of_fits_shows_what_was_fitted() {
    let shell = Shell::new();
    for model in [BY, "sample:penguins 'body_mass_g + year ~ sex'"] {
        let fitted = shell.json(&format!("lineal fit {model} --save m.json"));
        assert_eq!(shell.json("lineal show m.json"), fitted);
        assert!(fitted["fits"].as_array().unwrap().len() > 1);
    }
}

#[test]
fn many_groups_make_one_json_document_and_one_tidy_table() {
    let (shell, command) = (Shell::new(), "lineal fit sample:houses 'price ~ 1' --by area");
    let fits = shell.json(command)["fits"].as_array().unwrap().clone();
    assert!(fits.len() > 1000);
    assert_eq!(fits.iter().map(|fit| fit["n"].as_u64().unwrap()).sum::<u64>(), 2930);
    let table = shell.output(&format!("{command} --format csv"));
    assert!(table.starts_with("group,term,estimate,"));
    assert_eq!(table.lines().count(), 1 + fits.len());
}

#[test]
fn groups_that_come_in_batches_are_printed_as_if_together() {
    let (shell, mut rows) = (Shell::new(), String::from("g,y\n"));
    // The last rows show that the groups are text, and the last groups have no fit.
    (0..120_000).for_each(|row| rows += &format!("{},{}\n", row / 2, row % 7));
    (0..10_001).for_each(|row| rows += &format!("z{row},\n"));
    shell.write("d.csv", rows + "a,1\n");
    let command = "lineal fit d.csv 'y ~ 1' --by g";
    // A model that is saved needs all its fits at once.
    for form in ["--json", "--format csv"] {
        let [batched, whole] =
            ["", "--save /dev/null"].map(|more| shell.run(&format!("{command} {form} {more}")));
        assert!(batched.status == Some(0) && batched.out == whole.out, "{form}: {}", batched.err);
        assert_eq!(batched.err, whole.err);
    }
    let table = shell.output(command);
    assert!(
        table.contains("60,001 groups")
            && table.contains("For g = a: ")
            && table.lines().count() < 80,
        "{table}"
    );
}

#[test]
fn each_group_is_checked_on_its_own_lines_of_the_file() {
    let checks = Shell::new().json(&format!("lineal check {BY}"));
    let gentoo = &checks["fits"][2];
    assert_eq!(gentoo["group"], "Gentoo");
    assert_eq!(gentoo["assumptions"].as_array().unwrap().len(), 7);
    for row in gentoo["influential"].as_array().unwrap() {
        assert!((153..=276).contains(&row["row"].as_u64().unwrap()), "{row}");
    }
}

#[test]
fn commands_of_one_model_refuse_several() {
    for command in ["explain", "check --rows r.csv", "fit --method descent --trace t.csv"] {
        let ran = Shell::new().run(&format!("lineal {command} {BY}"));
        assert_eq!(ran.status, Some(2), "{command}");
        assert!(ran.err.contains("--by"), "{command}: {}", ran.err);
    }
}
