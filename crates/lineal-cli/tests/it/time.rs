//! Windows, forecasts and seasons from the shell.

use crate::shell::Shell;

const ROLLING: &str =
    "lineal fit sample:houses 'price ~ area' --time year_built --window 20 --by central_air";

#[test]
fn windows_are_one_json_document_and_one_tidy_table() {
    let shell = Shell::new();
    let (all, table) = (shell.json(ROLLING), shell.output(&format!("{ROLLING} --format csv")));
    let fits = all["fits"].as_array().unwrap();
    assert_eq!(
        (table.lines().count(), all["n_fits"].as_u64()),
        (1 + 2 * fits.len(), Some(fits.len() as u64))
    );
    let (last, slope) = (&fits[fits.len() - 1], &fits[fits.len() - 1]["coefficients"][1]);
    assert!(table.starts_with("group,window_end,term,estimate,std_error,"));
    let row =
        format!("Y,{},area,{},{},", last["window_end"], slope["estimate"], slope["std_error"]);
    assert!(table.lines().last().unwrap().starts_with(&row), "{row}");
    assert_eq!(table, shell.output(&format!("{ROLLING} --format csv --threads 1")));
}

#[test]
fn other_commands_refuse_windows() {
    let model = "sample:houses 'price ~ area' --time year_built --window 20";
    for command in ["check", "explain", "report -o r.html", "fit --save m.json", "plot --kind qq"] {
        let ran = Shell::new().run(&format!("lineal {command} {model}"));
        assert!(ran.status == Some(2) && ran.err.contains("--window"), "{command}: {}", ran.err);
    }
}

#[test]
fn a_forecast_has_the_next_dates_and_keeps_names_as_text() {
    let shell = Shell::new();
    shell.write(
        "d.csv",
        "day,shop,y\n2023-11-30,=a,1\n2023-10-31,=a,2\n2023-12-31,=a,4\n2023-09-30,=a,3\n",
    );
    shell.output("lineal fit d.csv 'y ~ 1' --time day --unit shop --save m.json");
    let table = shell.output("lineal predict m.json d.csv --ahead 2");
    let starts = Vec::from_iter(table.lines().map(|line| line.rsplitn(3, ',').last().unwrap()));
    assert_eq!(starts, ["shop,day,prediction", "'=a,2024-01-31,2.5", "'=a,2024-02-29,2.5"]);
}

#[test]
fn an_hour_is_that_of_the_offset_that_is_written() {
    let shell = Shell::new();
    shell.write(
        "d.csv",
        "at,y\n2024-03-30T23:00+01:00,1\n2024-03-31T23:00+02:00,3\n2024-04-01T08:00-07:00,7\n",
    );
    let fit = shell.json("lineal fit d.csv 'y ~ 0 + hour(at)'");
    let rows = fit["coefficients"].as_array().unwrap().iter();
    let found = Vec::from_iter(
        rows.map(|row| format!("{} {}", row["term"].as_str().unwrap(), row["estimate"])),
    );
    assert_eq!(found, ["hour(at)[8] 7.0", "hour(at)[23] 2.0"]);
}

#[test]
fn a_model_of_one_date_or_lag_has_its_pictures() {
    let shell = Shell::new();
    shell.write("d.csv", include_str!("../../../../docs/data/sales.csv"));
    for term in
        ["date", "lag(sales)", "year(date)", "month(date)", "fourier(date, 12, 2)", "diff(price)"]
    {
        let page = shell.output(&format!("lineal report d.csv 'sales ~ {term}' --time date -o -"));
        assert!(page.contains("<svg") && !page.contains("NaN"), "{term}");
    }
}

#[test]
fn days_are_those_of_the_offsets_that_are_written() {
    let shell = Shell::new();
    let days = [1, 2, 3, 4, 5, 8, 9, 10, 11, 12].map(|day| {
        format!("2024-04-{day:02}T00:00+{}:00,{}\n", if day < 7 { 13 } else { 12 }, day * day % 7)
    });
    shell.write("d.csv", format!("at,y\n{}", days.concat()));
    assert_eq!(shell.json("lineal fit d.csv 'y ~ lag(y)' --time at --save m.json")["n"], 9);
    let table = shell.output("lineal predict m.json d.csv --ahead 1");
    assert!(table.contains("\n2024-04-14T12:00:00Z,"), "{table}");
}
