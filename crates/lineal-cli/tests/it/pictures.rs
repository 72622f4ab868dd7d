//! `plot`, `explore` and `report`, as they are typed.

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
fn a_report_is_not_written_over_its_data() {
    let (shell, data) = (Shell::new(), "x,y\n1,2\n2,5\n3,5\n");
    shell.write("data.csv", data);
    assert_eq!(shell.run("lineal report data.csv -o ./data.csv").status, Some(2));
    assert_eq!(shell.output("cat data.csv"), data);
}

#[test]
fn a_report_has_its_parts_in_order_and_a_command_that_makes_it_again() {
    let page = Shell::new().output("lineal report sample:houses 'price ~ area' -o -");
    let parts = [
        "<h1>price rises with area</h1>",
        "111.7 higher",
        "107.6 to 115.7",
        "The equation",
        "Constant variance <span class=\"verdict bad\">",
        "Influential rows",
        "The working",
        "lineal report sample:houses &#39;price ~ area&#39; -o -",
    ];
    let mut rest = &*page;
    for part in parts {
        rest = rest.split_once(part).expect(part).1;
    }
    assert!(!page.contains("<script"));
}

#[test]
fn every_kind_of_model_has_a_report() {
    let models = [
        ("'price ~ .' --lasso cv", "The penalty&#39;s path"),
        ("'price ~ area + baths' --method boost --steps 20", "leverages unknown"),
        ("'price ~ baths | area ~ lot_area'", "leverages unknown"),
        ("'log(price) ~ log(area)' --weights area --cluster neighborhood", "each 1% more area"),
        ("'central_air ~ area' --family binomial", "Binned residuals"),
        ("'bedrooms ~ log(area) + baths' --family poisson", "of the deviance"),
        ("'price ~ area | neighborhood + garage_cars'", "leverages unknown"),
        ("'price ~ area + (1 | neighborhood)'", "<h1>price rises with area"),
        ("'price ~ 1'", "The average of price"),
        ("'I(2 * area) ~ area'", "the fit is exact"),
        ("'price + baths ~ area'", "<h1>baths rises with area"),
        ("'price ~ area' --by central_air", "central_air = Y"),
    ];
    for (arguments, part) in models {
        let page = Shell::new().output(&format!("lineal report sample:houses {arguments} -o -"));
        assert!(page.contains(part) && !page.contains("NaN"), "{arguments}");
    }
}
