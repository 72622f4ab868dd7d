//! `report`: its parts, and what its first screen claims of each kind of model.

use crate::shell::Shell;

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
        "11,200 higher (10,800 to 11,600) for each 100 more area",
        "<a href=\"#constantvariance-0\">The model misses by more for some rows",
        "id=\"constantvariance-0\"",
        "Constant variance <span class=\"verdict bad\">",
        "Influential rows",
        "The equation",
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
        ("'log(price) ~ log(area)' --weights area --cluster neighborhood", "each 10% more area"),
        ("'central_air ~ area' --family binomial", "Binned residuals"),
        ("'bedrooms ~ log(area) + baths' --family poisson", "of the deviance"),
        ("'price ~ area | neighborhood + garage_cars'", "leverages unknown"),
        ("'price ~ area + (1 | neighborhood)'", "<h1>Within neighborhood, price rises"),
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

/// Irregular numbers with a mean of zero.
fn noise(seed: u32, row: u32) -> f64 {
    (1e5 * f64::from(row + seed * 1009 + 1).sin()).sin()
}

fn table(header: &str, rows: u32, row: impl Fn(u32) -> Vec<f64>) -> String {
    let line = |at| Vec::from_iter(row(at).iter().map(f64::to_string)).join(",");
    format!("{header}\n{}\n", Vec::from_iter((0..rows).map(line)).join("\n"))
}

/// Asserts what the text before the contents says, and what it does not.
fn claims(data: &str, arguments: &str, said: &[&str], unsaid: &[&str]) {
    let shell = Shell::new();
    shell.write("data.csv", data);
    let page = shell.output(&format!("lineal report {arguments} -o -"));
    let first = page.split_once("<main>").unwrap().1.split_once("<nav").unwrap().0;
    let text = first.split("<figure>").next().unwrap();
    said.iter().for_each(|claim| assert!(text.contains(claim), "{claim}: {text}"));
    unsaid.iter().for_each(|claim| assert!(!text.contains(claim), "{claim}: {text}"));
}

#[test]
fn a_factor_is_judged_whole_and_figures_are_in_a_readers_units() {
    // R's lm gives 0.0003673 for area, and a root mean squared residual of 0.178.
    let said = [
        "<h1>price rises with area",
        "3.7% higher (3.5 to 4.0) for each 100 more area",
        "neighborhood matters as a whole",
        "misses price by about 19%",
    ];
    claims("", "sample:houses 'log(price) ~ .'", &said, &["Bloomington", "Green_Hills"]);
}

#[test]
fn a_link_within_groups_is_not_claimed_of_all_the_rows() {
    let headline = "<h1>Within species, body_mass_g rises with bill_depth_mm";
    let absorbed = "39% of the variation in body_mass_g within species";
    claims(
        "",
        "sample:penguins 'body_mass_g ~ bill_depth_mm | species'",
        &[headline, absorbed],
        &["80%"],
    );
    claims(
        "",
        "sample:penguins 'body_mass_g ~ bill_depth_mm + (1 | species)'",
        &[headline, "3 groups of species"],
        &[],
    );
    let data = table("g,x,y", 260, |row| {
        let (group, x) = (f64::from(row % 13), 2.0 * noise(1, row));
        vec![group, x, (group / 2.0 - 3.0) * x + noise(3, row % 13) + 0.1 * noise(2, row)]
    });
    claims(
        &data,
        "data.csv 'y ~ x + (1 + x | g)'",
        &["<h1>The link between y and x differs by g", "from -3.0 to 3.0"],
        &[],
    );
}

#[test]
fn an_unfinished_or_shrunken_fit_claims_only_what_it_has_shown() {
    let descent = "sample:houses 'price ~ area' --method descent --rate 0.0001 --steps 100";
    claims("", descent, &["<h1>This fit of price is unfinished", "100 steps"], &["falls", "lower"]);
    claims(
        "",
        "sample:houses 'log(price) ~ .' --lasso cv",
        &["<h1>price rises with area", "shrunken"],
        &["Green_Hills", "Landmark"],
    );
    claims(
        "",
        "sample:houses 'price ~ area' --ridge 1",
        &["<h1>In this shrunken fit", "not been validated"],
        &[],
    );
    let data = table("a,b,c,d,e,f,g,h,y", 60, |row| (0..9).map(|seed| noise(seed, row)).collect());
    claims(
        &data,
        "data.csv --lasso cv",
        &["<h1>These rows show no clear link"],
        &["higher", "lower", "e-"],
    );
}

#[test]
fn separation_curves_interactions_and_events_lead() {
    let data = table("x,z,y", 200, |row| {
        vec![noise(1, row), f64::from(row % 8 == 0), f64::from(row % 8 == 0 || noise(2, row) > 0.0)]
    });
    claims(&data, "data.csv --family binomial", &["<h1>z separates the outcomes", "25 rows"], &[]);
    let data = table("x,z,y", 400, |row| {
        let (x, z) = (5.0 * noise(1, row), f64::from(row % 2));
        vec![x, z, -(x - 2.0).powi(2) + 0.1 * noise(2, row)]
    });
    claims(
        &data,
        "data.csv 'y ~ x * z + x^2'",
        &["<h1>y rises with x, then falls", "near x = 2"],
        &[],
    );
    let data = table("x,z,y", 400, |row| {
        vec![
            noise(1, row),
            f64::from(row % 2),
            (f64::from(row % 2) - 0.5) * noise(1, row) + 0.2 * noise(2, row),
        ]
    });
    claims(&data, "data.csv 'y ~ x * z'", &["changes direction with z"], &[]);
    let data = table("id,t,treat,after,y", 400, |row| {
        let (id, t) = (row / 8, row % 8);
        let [treat, after] = [id % 2 == 0, t > 3].map(f64::from);
        vec![
            id.into(),
            t.into(),
            treat,
            after,
            6.0 * treat * after + noise(1, id) + 0.3 * noise(2, row),
        ]
    });
    claims(
        &data,
        "data.csv 'y ~ i(t, treat, ref = 3) | id + t'",
        &["<h1>After t = 3, y is higher with treat", "no clear difference"],
        &[],
    );
    claims(&data, "data.csv 'y ~ i(t, treat, ref = 5) | id + t'", &["already moving apart"], &[]);
    claims(
        &data,
        "data.csv 'y ~ treat * after | id + t'",
        &["y is higher with treat:after = 1"],
        &[],
    );
}

#[test]
fn a_logistic_model_is_calibrated_and_its_curves_have_no_odds_ratios() {
    let page = Shell::new().output("lineal report sample:penguins 'sex ~ poly(bill_depth_mm, 2) + body_mass_g' --family binomial -o -");
    assert!(page.split_once("<nav").unwrap().0.contains("Calibration"));
    let ratios = page.split_once("odds ratio").unwrap().1.split_once("</table>").unwrap().0;
    assert!(ratios.contains("body_mass_g") && !ratios.contains("poly"));
}

#[test]
fn what_a_formula_computes_is_told_in_its_own_terms() {
    let data = table("id,t,treat,size,y,swing,n", 400, |row| {
        let (id, t, size) = (row / 8, f64::from(row % 8), f64::from(10 + row % 7 * 30));
        let (treat, after) = (f64::from(id % 2 == 0), f64::from(t > 3.0));
        let [y, swing] = [6.0, 5.5 - t].map(|effect| effect * treat * after + 0.3 * noise(2, row));
        vec![id.into(), t, treat, size, y, swing, (size * (1.0 + treat) + noise(3, row)).round()]
    });
    claims(
        &data,
        "data.csv 'y ~ treat:I(t > 3) | id + t'",
        &["y is higher with treat:I(t &gt; 3)[true]", "6.0"],
        &["lower"],
    );
    claims(&data, "data.csv 'y ~ cut(t, c(-1, 3, 9))'", &["= (3,9] than with (-1,3]"], &[]);
    claims(
        &data,
        "data.csv 'swing ~ i(t, treat, ref = 3) | id + t'",
        &["differs with treat in some periods"],
        &[],
    );
    claims(
        &data,
        "data.csv 'n ~ treat + offset(log(size))' --family poisson",
        &["n per unit of size is 100% higher"],
        &[],
    );
    claims(&data, "data.csv 'y ~ t' --cluster treat", &["2 clusters"], &[]);
}
