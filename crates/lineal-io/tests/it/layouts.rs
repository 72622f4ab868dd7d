//! Lines that are not rows: under the header, between the rows, and below the table.

use lineal_io::{Quotes, ReadOptions};

use crate::common::*;

const HEADER: &str = "site,mass,depth\n";

fn rows(count: usize) -> String {
    (0..count).map(|row| format!("s{},{}.5,{}\n", row % 3, row % 11, row % 7 + 1)).collect()
}

/// Checks that some text gives the table of `count` rows, however it is cut, and returns its note.
#[track_caller]
fn assert_rows(text: &str, count: usize) -> String {
    let clean = read_text(format!("{HEADER}{}", rows(count)));
    let mut said = Vec::new();
    for (bytes, options) in [
        (text.as_bytes().to_vec(), ReadOptions::default()),
        (text.replace('\n', "\r\n").into_bytes(), parts_of(37)),
        (gzip(text), parts_of(1000)),
    ] {
        let data = input(bytes, &options).unwrap();
        assert!(read(&data).unwrap_or_else(|error| panic!("{error}\n{text}")) == clean, "{text}");
        said.push(notes(&data));
    }
    assert!(said.iter().all(|note| *note == said[0]), "{said:?}");
    said.remove(0)
}

#[test]
fn units_and_longer_names_under_the_header() {
    for extra in [
        ",kg,m\n",
        "-,(g),(g)\n",
        ",,cm\n",
        "Name of the site,Dry mass,Depth below ground\n,[kg],[m]\n",
        "----,----,-----\n",
    ] {
        assert_says(
            assert_rows(&format!("{HEADER}{extra}{}", rows(30)), 30),
            &["under the header"],
        );
    }
    assert_eq!(read_text("#YY MM wind\n#yr mo m/s\n2024 1 3\n2024 2 4\n")[2].0, "wind");
    let spaced = read_text("time speed\n(s) (m/s)\n1 2\n3 4\n");
    assert_eq!(spaced, table(&["time|speed", "1|2", "3|4"]));
}

#[test]
fn a_units_row_that_is_not_seen_as_one_names_its_option() {
    let text = format!("{HEADER}none,kg,1\n{}", rows(30));
    assert_says(refusal(&text), &["line 2", "--subheader 1"]);
    let options = ReadOptions { subheader: Some(1), ..Default::default() };
    assert_eq!(read_with(&text, &options).unwrap()[0].1.len(), 30);
}

#[test]
fn a_sentence_is_not_a_header() {
    let expected = table(&["x|y|z", "1|2|3", "4|5|6"]);
    assert_eq!(read_text("Measured on Monday\nx y z\n1 2 3\n4 5 6\n"), expected);
    assert_eq!(read_text("Smith, Jones, and Lee\nx,y,z\n1,2,3\n4,5,6\n"), expected);
    assert_eq!(read_text("# from lab\nx y z\n1 2 3\n4 5 6\n"), expected);
}

#[test]
fn exports_that_were_joined() {
    let body = rows(900);
    let (first, second) = body.split_at(rows(400).len());
    for top in ["", "Field notes\n\n", "Field notes,,\n", "\u{FEFF}"] {
        for header in [HEADER, "site,mass,depth\n,kg,m\n", "\"site\",\"mass\",\"depth\"\n"] {
            let text = format!("{top}{header}{first}{top}{header}{second}");
            assert_says(assert_rows(&text, 900), &["where it repeats"]);
        }
    }
}

#[test]
fn each_joined_export_may_have_totals() {
    let export = format!("{HEADER}a,1,10\nb,2,20\nc,4,40\nTotal,7,70\n");
    assert_eq!(read_text(export.repeat(3))[1].1, ["1", "2", "4"].repeat(3));
}

#[test]
fn notes_below_the_table() {
    for count in [12, 700] {
        for notes in [
            "Source: our own\n",
            "\nProvisional\n",
            ",,\nFigures are rounded,,\n",
            "Source: Smith, J., 2020\n",
            "\n* revised in March\nCopyright 2024, the authors\n\n",
            "(12 rows affected)\n",
            "(12 rows)\n",
        ] {
            assert_says(assert_rows(&format!("{HEADER}{}{notes}", rows(count)), count), &["below"]);
        }
    }
}

#[test]
fn a_row_that_is_cut_short_is_no_note() {
    for last in ["s1", "s1,2.5", "New York,2.5"] {
        assert_says(refusal(format!("{HEADER}{}{last}", rows(30))), &["line 32", "--last-line 31"]);
    }
    assert_eq!(read_text(format!("{HEADER}{}New York,,\n", rows(30)))[0].1.len(), 31);
}

#[test]
fn rows_with_values_are_never_notes() {
    for last in
        ["\ns1,2.5,3,late\ns2,1.5,4,late\n", "\nNew York,2.5\n", "New Yo", "Count,four rows"]
    {
        assert_says(refusal(format!("{HEADER}{}{last}", rows(30))), &["--last-line"]);
    }
    assert_says(refusal("name x y\na 1 2\nb 3 4\n\nNew York 5 6\n"), &["line 5"]);
    assert_eq!(read_text("name,x\nAnn,1\nBob Ray,\n#b,\n\nCy Lee,\n")[0].1.len(), 4);
    let paths = format!("path,x\n{}\"Files in C:\\d\\\"\n", "\"C:\\d\\\",1\n".repeat(400));
    assert_eq!(read_text(paths)[0].1, ["C:\\d\\"; 400]);
}

#[test]
fn a_row_called_median_must_be_the_median() {
    let rows = "lane,x,y\nleft,1,10\nshoulder,5,50\nright,2,18\n";
    for (last, count) in
        [("Median,3,35\n", 4), ("Median,2,18\nramp,4,45\n", 5), ("Median,2,18\n", 3)]
    {
        assert_eq!(read_text(format!("{rows}{last}"))[0].1.len(), count);
    }
}

#[test]
fn subtotals_are_asked_about() {
    let blocks = "g,x,y\na,1,2\nb,2,5\nc,4,7\nTotal,7,14\nd,3,6\ne,5,11\nf,6,11\n";
    for last in ["", "Total,14,28\n", "Total,14,28\nGrand total,21,42\n"] {
        let text = match last.contains("Grand") {
            true => format!("{blocks}{last}").replace("Total", "East Total"),
            false => format!("{blocks}{last}"),
        };
        assert_says(refusal(&text), &["line 5", "--totals yes"]);
        let options = ReadOptions { totals: Some(true), ..Default::default() };
        assert_eq!(read_with(text, &options).unwrap()[0].1, ["a", "b", "c", "d", "e", "f"]);
    }
}

#[test]
fn exact_sums_under_a_label_that_may_name_data_are_asked_about() {
    let text = "g,x,y\na,1,2\nb,2,5\nc,4,7\nd,3,6\nWorld,10,20\n";
    assert_says(refusal(text), &["line 6", "--totals yes"]);
    for (totals, count) in [(true, 4), (false, 5)] {
        let options = ReadOptions { totals: Some(totals), ..Default::default() };
        assert_eq!(read_with(text, &options).unwrap()[0].1.len(), count);
    }
}

#[test]
fn exact_totals_may_have_other_words_and_counts_below() {
    let rows = "g,kind,x,y\na,p,1,2\nb,p,2,5\nc,q,4,7\n";
    for last in ["Total,All,7,14\n", "Total,,7,14\nN,,3,3\n"] {
        assert_eq!(read_text(format!("{rows}{last}"))[0].1, ["a", "b", "c"]);
    }
}

#[test]
fn a_second_table_of_other_columns_is_left_out() {
    for count in [40, 3000] {
        for second in ["\nBy year\nyear,low,high\n2000,1,2\n2001,3,4\n", "\nsite,n\ns1,4\ns2,5\n"] {
            let note = assert_rows(&format!("{HEADER}{}{second}", rows(count)), count);
            assert_says(note, &[&format!("line {}", count + 3)]);
        }
    }
    let text = format!("{HEADER}{}\nBy year\nyear,low,high\n2000,1,2\n", rows(40));
    let options = ReadOptions { skip: Some(43), ..Default::default() };
    assert_says(assert_rows(&text, 40), &["--skip 43"]);
    assert_eq!(read_with(text, &options).unwrap(), table(&["year|low|high", "2000|1|2"]));
}

#[test]
fn a_second_table_that_may_continue_the_first_is_asked_about() {
    for second in [
        "\nAnnual\nsite,mass,depth\n",
        "\nsite,depth,mass\n",
        "Measured in March\nsite,mass,depth\n",
        "\nLater\nSite,Mass,Depth\n",
    ] {
        let text = format!("{HEADER}{}{second}{}", rows(500), rows(20));
        let error = refusal(&text);
        let last = 501 + u64::from(second.starts_with('\n'));
        assert_says(&error, &["second table", &format!("--last-line {last}")]);
        for options in [ReadOptions::default(), parts_of(50)] {
            let options = ReadOptions { last_line: Some(last), ..options };
            assert_eq!(read_with(&text, &options).unwrap()[0].1.len(), 500);
        }
    }
}

#[test]
fn totals_are_left_out_wherever_a_part_ends() {
    let body = rows(300);
    let sums = [1, 2].map(|at| -> f64 {
        body.lines().map(|row| row.split(',').nth(at).unwrap().parse::<f64>().unwrap()).sum()
    });
    let total = format!("Total,{},{}\n", sums[0], sums[1]);
    let text = format!("{HEADER}{body}Min,0.5,1\nMax,10.5,7\n{total}\nSource: us\n");
    for part_bytes in body.len() - 3..text.len() {
        assert_eq!(read_with(&text, &parts_of(part_bytes)).unwrap()[0].1.len(), 300);
    }
    let (first, second) = body.split_at(rows(100).len());
    assert_rows(&format!("{HEADER}{total}{body}"), 300);
    assert_rows(&format!("{HEADER}{first}{total}{second}"), 300);
}

#[test]
fn a_large_total_that_is_not_the_sum_is_asked_about() {
    let text = format!("{HEADER}{}Total,900,700\n", rows(300));
    assert_says(refusal(&text), &["line 302", "--totals yes"]);
    for (totals, count) in [(true, 300), (false, 301)] {
        let options = ReadOptions { totals: Some(totals), ..Default::default() };
        assert_eq!(read_with(&text, &options).unwrap()[0].1.len(), count);
    }
}

#[test]
fn backslashes_escape_quotes_wherever_the_first_stands() {
    for (field, label) in [
        (r#""5\" pipe, steel""#, r#"5" pipe, steel"#),
        (r#""say \"hi\"""#, r#"say "hi""#),
        (r#""a\\b, 6\"""#, r#"a\b, 6""#),
        (r#""a\",b""#, r#"a",b"#),
    ] {
        for before in [0, 230, 20_000] {
            let text = format!("{HEADER}{}{field},1,1\n{}", rows(before), rows(30));
            for options in [ReadOptions::default(), parts_of(4000)] {
                let labels = read_with(&text, &options).unwrap().remove(0).1;
                assert_eq!((labels.len(), &*labels[before]), (before + 31, label));
            }
        }
    }
    let sound = read_text("path,n\n\"C:\\data\\\",1\n\"{\"\"a\"\":\"\"x\\\"\"y\"\"}\",2\n");
    assert_eq!(sound[0].1, ["C:\\data\\", r#"{"a":"x\"y"}"#]);
}

#[test]
fn ditto_marks_never_swallow_rows() {
    for text in [
        format!("{HEADER}a,1,2\n\",3,4\nb,5,6\n\",7,8\n{}", rows(20)),
        "x,y,site\n1,2,a\n3,4,\"\n5,6,\"\n7,8,b\n".to_owned(),
        "x,item\n1,a\n2,\"big\n3,c\n4,pipe 5\"\n".to_owned(),
    ] {
        assert_says(refusal(&text), &["line 3", "ditto", "--quotes double"]);
        let options = ReadOptions { quotes: Some(Quotes::Double), ..Default::default() };
        assert!(read_with(&text, &options).unwrap()[0].1.len() < text.lines().count() - 1);
    }
}

#[test]
fn padded_gzip_and_zstd_with_a_long_window() {
    let text = format!("{HEADER}{}", rows(50));
    let (start, rest) = text.split_at(100);
    let padded = [gzip(start), vec![0; 300_000], gzip(rest), vec![0; 512]].concat();
    let mut long = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long.window_log(28).unwrap();
    std::io::Write::write_all(&mut long, text.as_bytes()).unwrap();
    for bytes in [padded, long.finish().unwrap()] {
        assert_eq!(read_text(bytes), read_text(&text));
    }
    assert_says(refusal([gzip(&text), b"\0\0more".to_vec()].concat()), &["gzip"]);
}
