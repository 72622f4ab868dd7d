//! Tables for publication, LaTeX, and the tests in CSV.

use std::io::Write;

use crate::shell::Shell;

/// Saves `1.json`, `2.json` and so on, from each model's arguments after the data.
fn with_models(data: &str, models: &[&str]) -> Shell {
    let shell = Shell::new();
    for (number, model) in (1..).zip(models) {
        shell.output(&format!("lineal fit {data} {model} --save {number}.json"));
    }
    shell
}

fn houses() -> Shell {
    with_models(
        "sample:houses",
        &[
            "'log(price) ~ log(area) * central_air'",
            "'price ~ central_air * log(area) + baths | neighborhood' --cluster neighborhood --se cr1",
            "'central_air ~ poly(area, 2)' --family binomial",
            "'price ~ baths + (1 | neighborhood)'",
        ],
    )
}

/// The rows of a Markdown table.
fn rows(shell: &Shell, arguments: &str) -> Vec<Vec<String>> {
    let text =
        shell.output(&format!("lineal show {arguments} --format markdown")).replace('\\', "");
    let lines = text.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix(" |")).skip(2);
    lines.map(|line| line.split(" | ").map(str::to_owned).collect()).collect()
}

fn row<'a>(rows: &'a [Vec<String>], name: &str) -> &'a [String] {
    &rows.iter().find(|row| row[0] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"))[1..]
}

#[test]
fn each_column_has_its_own_response_family_rows_and_errors() {
    let shell = houses();
    let table = rows(&shell, "?.json --digits 2 --stars");
    assert_eq!(row(&table, "Response"), ["log(price)", "price", "central_air = Y", "price"]);
    assert_eq!(row(&table, "Model"), ["least squares", "least squares", "logit", "mixed (REML)"]);
    assert_eq!(row(&table, "Standard errors"), ["classical", "CR1", "classical", "model"]);
    assert_eq!(row(&table, "neighborhood (levels absorbed)"), ["", "27", "", ""]);
    assert_eq!(row(&table, "neighborhood (random levels)"), ["", "", "", "28"]);
    assert_eq!(row(&table, "n"), ["2,930", "2,929", "2,930", "2,930"]);
    let shared = row(&table, "log(area):central_air[Y]");
    assert_eq!(shared.iter().map(String::is_empty).collect::<Vec<_>>(), [false, false, true, true]);

    let baths = &shell.json("lineal show 4.json")["coefficients"][1];
    let [estimate, error] = ["estimate", "std_error"].map(|key| baths[key].as_f64().unwrap());
    let at = table.iter().position(|row| row[0] == "baths").unwrap();
    assert_eq!(
        [&table[at][4], &table[at + 1][4]],
        [&format!("{estimate:.2}***"), &format!("({error:.2})")]
    );
    assert_eq!(
        shell.json("lineal show 1.json 4.json --keep baths")["terms"][0]["coefficients"][1],
        *baths
    );
    let csv = shell.output("lineal show 4.json --digits 0 --format csv");
    assert!(csv.contains(&format!("\nbaths,{estimate}\nbaths std_error,{error}\n")), "{csv}");
}

#[test]
fn rows_are_chosen_ordered_and_renamed() {
    let shell = houses();
    let labels = |arguments: &str| {
        let terms = shell.json(&format!("lineal show ?.json {arguments}"))["terms"].take();
        let labels = terms.as_array().unwrap().iter().map(|of| of["label"].as_str().unwrap());
        Vec::from_iter(labels).join("; ")
    };
    assert_eq!(
        labels("--keep 'poly(area, 2), baths'"),
        "poly(area, 2)[1]; poly(area, 2)[2]; baths"
    );
    assert_eq!(
        labels("--keep 'central_air:log(area)' --keep 'log(area)'"),
        "log(area):central_air[Y]; log(area)"
    );
    assert_eq!(
        labels(
            "--keep area --label area=Size --label 'central_air[Y]=a = b' --label 'poly(area, 2)=Curve'"
        ),
        "log(Size); log(Size) × a = b; Curve[1]; Curve[2]"
    );
    let table = rows(&shell, "1.json 2.json --label price=Price --label neighborhood=District");
    assert_eq!(row(&table, "Response"), ["log(Price)", "Price"]);
    assert_eq!(row(&table, "District (levels absorbed)"), ["", "27"]);
    for (arguments, words) in [
        ("1.json --keep bath", "`bath`, which is in none"),
        ("2.json --label bath=B", "did you mean `baths`?"),
        ("2.json --label baths", "no `=`"),
        ("2.json --label baths=", "no text after"),
        ("1.json --digits 99", "--digits must"),
        ("1.json 2.json --format sql", "one model"),
        ("1.json --dialect spark", "need --format sql"),
    ] {
        let ran = shell.run(&format!("lineal show {arguments}"));
        assert!(ran.status == Some(2) && ran.err.contains(words), "{arguments}: {}", ran.err);
    }
}

#[test]
fn groups_get_columns_and_what_is_withheld_is_no_number() {
    let shell =
        with_models("sample:houses", &["'price ~ lot_area + I(2 * lot_area)' --by central_air"]);
    let table = rows(&shell, "1.json --stars");
    assert_eq!(row(&table, "central_air"), ["N", "Y"]);
    assert_eq!(row(&table, "I(2 * lot_area)"), ["-", "-"]);
}

#[test]
fn a_row_holds_coefficients_of_one_meaning() {
    let shell = with_models(
        "sample:penguins",
        &[
            "'body_mass_g ~ species + sex + I(bill_depth_mm ^ 2)'",
            "'body_mass_g ~ species + sex + I(bill_depth_mm^2)' --where 'species != \"Adelie\"'",
            "'body_mass_g ~ 0 + species + sex'",
        ],
    );
    let table = rows(&shell, "?.json --label 'I(bill_depth_mm^2)=Square'");
    let filled = |name| Vec::from_iter(row(&table, name).iter().map(|cell| !cell.is_empty()));
    assert_eq!(filled("species[Gentoo] (vs Adelie)"), [true, false, false]);
    assert_eq!(filled("species[Gentoo] (vs Chinstrap)"), [false, true, false]);
    assert_eq!(filled("species[Gentoo] (vs zero)"), [false, false, true]);
    assert_eq!(filled("sex[male]"), [true, true, true]);
    assert_eq!(filled("Square"), [true, true, false]);
    let text = shell.output("lineal show ?.json");
    assert!(text.contains("species = Adelie in (1), Chinstrap in (2); sex = female."), "{text}");
    let csv = shell.output("lineal show ?.json --format csv");
    assert!(csv.contains("\nspecies (reference level),Adelie,Chinstrap,\n"), "{csv}");
}

#[test]
fn a_tiny_error_adds_decimals_only_where_they_are_needed() {
    let models = ["'price ~ baths'", "'price ~ I(area^2)'", "'log(price) ~ area'"];
    let shell = with_models("sample:houses", &models);
    shell.output("lineal fit sample:houses 'price ~ I(area * 1e30)' --save tiny.json");
    let decimals = |arguments: &str, model: usize| {
        let table = rows(&shell, arguments);
        let estimates = table.iter().skip(1).take_while(|row| row[0] != "Standard errors");
        let cells = estimates.filter_map(|row| row[model].trim_end_matches(')').split_once('.'));
        Vec::from_iter(cells.map(|(_, decimals)| decimals.len()))
    };
    assert_eq!(decimals("?.json", 1), [3, 3, 3, 3]);
    assert_eq!(decimals("?.json", 2), [3, 3, 5, 5]);
    assert_eq!(decimals("?.json", 3), [6, 6, 6, 6]);
    assert_eq!(decimals("?.json --digits 1", 3), [1, 1, 1, 1]);
    assert!(shell.output("lineal show tiny.json --stars").contains("e-30)"));
    let latex = shell.output("lineal show 2.json --stars --format latex");
    let intercept = row(&rows(&shell, "2.json 1.json"), "(Intercept)")[0].clone();
    assert!(latex.contains(&format!("& {intercept}\\rlap")), "{latex}");
}

#[test]
fn columns_say_what_sets_them_apart() {
    let shell = with_models(
        "sample:houses",
        &[
            "'price ~ area' --where 'area > 900' --counts baths --holdout 0.25",
            "'price ~ area + baths' --lasso 50",
            "'price ~ area + baths' --method boost --steps 7",
            "'price ~ 1 | area ~ baths + bedrooms' --cluster neighborhood",
            "'price ~ area + bedrooms' --nonnegative bedrooms",
            "'central_air ~ area + neighborhood' --family binomial",
        ],
    );
    let (table, csv) = (rows(&shell, "?.json"), shell.output("lineal show ?.json --format csv"));
    for (name, model, shown) in [
        ("Rows where", 0, "area > 900"),
        ("Counts", 0, "baths"),
        ("Held out", 0, "25%"),
        ("Penalty", 1, "50"),
        ("Steps", 2, "7"),
        ("Instrumented", 3, "area"),
        ("Instruments", 3, "baths + bedrooms"),
        ("Clusters", 3, "28"),
        ("Model", 5, "logit, separated"),
    ] {
        assert_eq!(row(&table, name)[model], shown);
        assert!(csv.lines().any(|line| line.starts_with(name) && line.contains(shown)), "{csv}");
    }
    let bounded = shell.output("lineal show 5.json --stars");
    assert!(bounded.matches("(held)").count() == 2 && !bounded.contains("determine"), "{bounded}");
    let wide = shell.output("lineal show ?.json");
    assert!(wide.lines().any(|line| line.starts_with("Standard errors") && line.contains("none")));
}

#[test]
fn csv_holds_the_tests_in_one_table() {
    let shell = Shell::new();
    let fit = "lineal fit sample:penguins 'body_mass_g ~ species * sex'";
    assert!(shell.output(&format!("{fit} --format csv")).starts_with("term,estimate,"));
    let ran = shell.run(&format!("{fit} --anova --test 'sex[male] = 600' --format csv"));
    let rows = Vec::from_iter(ran.out.lines().map(|line| Vec::from_iter(line.split(','))));
    assert!(rows.iter().all(|row| row.len() == 12) && !ran.err.contains("CSV"));
    let kinds = Vec::from_iter(rows[6..].iter().map(|row| row[0]));
    assert_eq!(kinds, ["coefficient", "test", "anova", "anova", "anova", "anova"]);
    // R: deviance(lm(body_mass_g ~ species * sex, penguins)), on 327 degrees of freedom.
    assert_eq!([rows[11][1], rows[11][9], rows[11][10]], ["Residuals", "", "327"]);
    assert!((rows[11][11].parse::<f64>().unwrap() / 31302628.2847298 - 1.0).abs() < 1e-12);

    let each = shell
        .output("lineal fit sample:penguins 'body_mass_g ~ sex' --by species --anova --format csv");
    assert!(each.starts_with("group,kind,term,") && each.matches(",anova,").count() == 6, "{each}");
    assert!(each.lines().all(|line| line.split(',').count() == 14));

    assert_eq!(Vec::from_iter(rows[6..].iter().map(|row| row[8])), ["t", "F", "F", "F", "F", ""]);
    shell.write("counts.csv", "g,y\na,1\na,3\nb,4\nb,4\n");
    let fit = "lineal fit counts.csv 'y ~ g' --family poisson --anova";
    let csv = shell.output(&format!("{fit} --format csv"));
    let rows = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
    let distributions = Vec::from_iter(rows.iter().map(|row| row[8]));
    assert_eq!(distributions, ["distribution", "z", "z", "chi-square", ""]);
    let deviance = 2.0 * (0.5_f64.ln() + 3.0 * 1.5_f64.ln());
    assert!((rows[4][12].parse::<f64>().unwrap() - deviance).abs() < 1e-10);
    assert!(shell.output(fit).contains(&format!("Residuals (deviance {deviance:.4}")));
}

#[test]
fn latex_has_even_decimals_and_real_signs() {
    let latex =
        Shell::new().output("lineal fit sample:houses 'price ~ area + year_built' --format latex");
    let cells = |term: &str| {
        Vec::from_iter(latex.lines().find(|line| line.starts_with(term)).unwrap().split(" & "))
    };
    let decimals = |cell: &str| cell.trim_matches('$').split_once('.').unwrap().1.len();
    let (intercept, area) = (cells("(Intercept) &"), cells("area &"));
    assert!(
        [1, 2, 3, 5].iter().all(|&at| decimals(intercept[at]) == decimals(area[at])),
        "{latex}"
    );
    assert!(intercept[1].starts_with("$-") && intercept[4].contains(r"\times 10^{-"), "{latex}");
    assert!(!latex.contains("section"));
}

#[test]
fn names_and_labels_stay_text_in_html() {
    let html = houses().output("lineal show 2.json --label 'baths=<b>&' --format html");
    assert!(html.contains("&lt;b&gt;&amp;") && !html.contains("<b>"));
}

#[test]
fn all_latex_compiles() {
    let shell = houses();
    if shell.run("command -v pdflatex && kpsewhich booktabs.sty").status != Some(0) {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs pdflatex and booktabs");
        // The test harness hides `eprintln!`, and this should be seen.
        return std::io::stderr()
            .write_all(b"left out: compiling LaTeX, for want of pdflatex\n")
            .unwrap();
    }
    let letters =
        (' '..='~').chain('\u{A0}'..='ſ').chain('Α'..='ω').chain("≥₂ᵀ—€ș面积площадь".chars());
    shell.write("label", format!("baths=[*{}", String::from_iter(letters)));
    shell.write("odd.csv", "\\end{x}$&%,*g_#,y\n1,[a],2\n2,^~,3\n4,[a],7\n5,^~,7\n7,[a],1\n");
    let commands = [
        "show ?.json --stars --label \"$(cat label)\"",
        "show 4.json",
        "fit odd.csv --anova",
        "fit sample:houses 'central_air ~ area' --family binomial --anova",
        "compare sample:houses 'price ~ area' 'price ~ area + baths'",
        "effects sample:houses 'log(price) ~ area * central_air'",
        "explain sample:houses 'price ~ area'",
        "explain sample:houses 'price ~ area + baths'",
        "check sample:houses 'price ~ area' --verbose",
    ];
    let body = commands.map(|command| shell.output(&format!("lineal {command} --format latex")));
    let (start, body) =
        (r"\documentclass{article}\usepackage{booktabs}\begin{document}", body.join("\n"));
    // Only the label has characters that must be shown by their codes.
    assert_eq!(body.lines().filter(|line| line.contains("[U+")).count(), 1, "{body}");
    shell.write("all.tex", format!("{start}\n{body}\\end{{document}}\n"));
    let ran = shell.run("pdflatex -interaction=nonstopmode -draftmode all.tex | grep -a -A4 '^!'");
    assert_eq!(ran.out, "");
    shell.output("test -s all.aux");
}
