//! `plot`, as it is typed.

use crate::shell::Shell;

#[test]
fn the_name_of_the_file_chooses_the_form() {
    let (shell, plot) = (Shell::new(), "lineal plot sample:houses 'price ~ area'");
    let text = shell.output(plot);
    assert!(text.contains("111.694 × area") && !text.contains('\u{1b}'), "{text}");
    assert_eq!(shell.output(&format!("{plot} -o a.svg && {plot} -o b.svg && {plot} -o a.PNG")), "");
    assert_eq!(shell.output("cmp a.svg b.svg && head -c 5 a.svg"), "<svg ");
    assert_eq!(shell.output("head -c 4 a.PNG | tail -c 3"), "PNG");

    let refusals = [
        ("-o a.pdf", ".svg or .png"),
        ("--kind loss -o c.svg", "--method descent"),
        ("--term area", "--kind effects"),
        ("--kind effects --term are", "its terms are `area`"),
    ];
    for (arguments, message) in refusals {
        let ran = shell.run(&format!("{plot} {arguments}"));
        assert!(ran.status == Some(2) && ran.err.contains(message), "{}", ran.err);
    }
    shell.output("test ! -e c.svg");
}

#[test]
fn no_response_depends_on_the_reference_level() {
    let draw = |formula: &str, arguments: &str| {
        Shell::new().output(&format!("lineal plot sample:penguins '{formula}' {arguments}"))
    };
    for arguments in
        ["--kind response --of species --within sex", "--kind response", "--kind effects"]
    {
        let other = "body_mass_g ~ C(species, ref = \"Gentoo\") * C(sex, ref = \"male\")";
        assert_eq!(draw("body_mass_g ~ species * sex", arguments), draw(other, arguments));
    }
}

#[test]
fn a_response_or_an_event_that_the_model_lacks_is_refused() {
    let refusals = [
        ("'price ~ area' --kind response --of are", "its variables are `area`"),
        ("'price ~ area' --kind response --of area --within area", "another column"),
        ("'price ~ area' --of area", "--kind response"),
        ("'price ~ area' --kind event", "i(period, treat"),
        ("'price ~ area * baths | baths' --kind response --of baths", "absorbed"),
    ];
    for (arguments, message) in refusals {
        let ran = Shell::new().run(&format!("lineal plot sample:houses {arguments}"));
        assert!(ran.status == Some(2) && ran.err.contains(message), "{}", ran.err);
    }
}
