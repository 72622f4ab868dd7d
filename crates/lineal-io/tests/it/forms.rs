//! A file gives the clean file's result, however it was saved.

use lineal::Source;
use lineal_io::{ReadOptions, SAMPLES};

use crate::common::*;

const CLEAN: &str = "town,area,price\nMálaga,71.5,1250.75\nLyon,-0.25,980\nKöln,120,12000.5\n";

fn clean() -> Columns {
    table(&["town|area|price", "Málaga|71.5|1250.75", "Lyon|-0.25|980", "Köln|120|12000.5"])
}

#[track_caller]
fn assert_clean(bytes: impl AsRef<[u8]>) {
    let shown = bytes.as_ref().escape_ascii().to_string();
    assert_eq!(read_text(&bytes), clean(), "{shown}");
    assert_eq!(read_with(&bytes, &parts_of(3)).unwrap(), clean(), "{shown}");
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect()
}

fn continental() -> String {
    CLEAN.replace(',', ";").replace('.', ",")
}

fn windows_1252(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}

#[test]
fn separators() {
    for separator in [",", ";", "\t", "|", " ", "   ", " \t", ", ", " ; ", " | "] {
        assert_clean(CLEAN.replace(',', separator));
    }
    assert_clean(each_line(&CLEAN.replace(',', "  "), |_, line| format!("   {line} ")));
    assert_clean(format!("sep=;\n{}", continental()));
    assert_clean(format!("\"sep=^\"\r\n{}", CLEAN.replace(',', "^")));
    assert_clean(each_line(CLEAN, |_, line| format!("{line},")));
    assert_clean(each_line(CLEAN, |index, line| {
        format!("{line}{}", if index > 0 { "," } else { "" })
    }));
    assert_clean(each_line(CLEAN, |_, line| format!(",{line}")));
}

#[test]
fn other_separators_inside_values_do_not_mislead() {
    assert_eq!(read_text("tags,y\na|b,1\nc|d,2\n")[0].1, ["a|b", "c|d"]);
    assert_eq!(
        read_text("name\ty\nLee, A\t1\nKim, B\t2\n"),
        table(&["name|y", "Lee, A|1", "Kim, B|2"])
    );
    assert_eq!(
        read_text("size, m;cost, eur\n1,5;2,5\n3,5;4,5\n"),
        table(&["size, m|cost, eur", "1.5|2.5", "3.5|4.5"])
    );
    assert_eq!(read_text("a b,y\nx 1,2\nz 3,4\n"), table(&["a b|y", "x 1|2", "z 3|4"]));
    assert_eq!(read_text("a b\n1,5 2,5\n3,5 4,5\n"), table(&["a|b", "1.5|2.5", "3.5|4.5"]));
}

#[test]
fn one_column() {
    assert_eq!(read_text("area\n1,5\n2,25\n"), table(&["area", "1.5", "2.25"]));
    assert_eq!(read_text("floor area\n1.5\n2\n"), table(&["floor area", "1.5", "2"]));
    assert_eq!(read_text("town\nNew York\nSan Jose\n"), table(&["town", "New York", "San Jose"]));
    assert_eq!(read_text("x\n1\n\"\"\n3"), table(&["x", "1", "", "3"]));
}

#[test]
fn quotes() {
    let quoted = |gap: &str| {
        each_line(CLEAN, |_, line| format!("\"{}\"", line.replace(',', &format!("\"{gap}\""))))
    };
    for gap in [",", ", ", ";", " "] {
        assert_clean(quoted(gap));
    }
    assert_clean(each_line(&continental(), |_, line| {
        format!("\"{}\"", line.replace(';', "\",\""))
    }));
    let odd = "item,n\n5\" pipe,1\n\"a \"\"b\"\", c\nd\",2\n6\" pipe,3\n";
    assert_eq!(read_text(odd), table(&["item|n", "5\" pipe|1", "a \"b\", c\nd|2", "6\" pipe|3"]));
}

#[test]
fn line_ends_and_blank_rows() {
    for end in [
        "\r\n",
        "\r",
        "\n\n",
        "\r\r\n",
        " \n",
        "\n  \n",
        "\n,,\n",
        "\n,\n",
        "\n, , \n",
        "\n\"\",\"\",\"\"\n",
    ] {
        assert_clean(CLEAN.replace('\n', end));
    }
    assert_clean(CLEAN.replacen('\n', "\r\n", 2));
    assert_clean(CLEAN.trim_end());
    assert_clean(format!("\n\n{CLEAN}\n\n\x1A"));
    assert_clean(format!("{CLEAN}{}", ",,\n".repeat(500)));
}

#[test]
fn titles() {
    let titles = [
        "House prices\n",
        "House prices\n\n",
        "House prices,,\n,,\n",
        "House prices, 2024\n\n",
        "# Exported: 2024-03-01\n# Source: a, b, c\n",
        "Year,2024,\nSource,Registry,\n,,\n",
        ",Details,\n",
    ];
    for title in titles {
        assert_clean(format!("{title}{CLEAN}"));
    }
    assert_eq!(read_text("Sales\n\nx,y\n1,2\n3,4\n"), table(&["x|y", "1|2", "3|4"]));
    assert_eq!(read_text("Sales,\nx,y\n1,2\n3,4\n"), table(&["x|y", "1|2", "3|4"]));
    assert_eq!(read_text("Pairs\nf,h\nq,v\nr,w\n"), table(&["f|h", "q|v", "r|w"]));
}

#[test]
fn totals_and_averages_are_left_out_with_the_notes_under_them() {
    let rows =
        |count| (1..=count).map(|row| format!("r{row},{},2\n", row % 5 + 1)).collect::<String>();
    for count in [5, 254, 255, 256, 257, 600] {
        let (sum, twice) = ((1..=count).map(|row| row % 5 + 1).sum::<i32>(), 2 * count);
        let mean = f64::from(sum) / f64::from(count);
        for tail in [
            format!("Total,{sum},{twice}\nSource: our books,,\n"),
            format!("Total,{sum},{twice}\nN,{count},{count}\nSource: our books\n"),
            format!("Average,{mean},2\n"),
            format!("Median,3,2\nAverage,{mean},2\n"),
            format!("Total,{sum},{twice}\n,,\nMean,{mean},2\nMax,{count},2\n* provisional,,\n"),
        ] {
            let found = read_text(format!("name,a,b\n{}{tail}", rows(count)));
            assert_eq!(found[1].1.len(), count as usize, "{tail}");
        }
    }
    assert_eq!(read_text(format!("name,a,b\n{},15,10\n", rows(5)))[1].1.len(), 5);
    assert_eq!(read_text(format!("name,a,b\n{}Total,4,2\n", rows(400)))[1].1.len(), 401);
    assert_eq!(read_text("name,a\nsummer,1\nfall,2\nwinter,3\nsum,6\n")[1].1.len(), 3);
    for data in ["Max,5,2\n", "Average,9,2\n", "Median,5,2\n", ",15,11\n", "Eve,15,10\n"] {
        assert_eq!(read_text(format!("name,a,b\n{}{data}", rows(5)))[1].1.len(), 6, "{data}");
    }
}

#[test]
fn a_last_row_of_totals_is_left_out() {
    let text = format!("{CLEAN}Total,191.25,14231.25\n,,\n");
    let data = input(&text, &ReadOptions::default()).unwrap();
    assert_eq!(read(&data).unwrap(), clean());
    assert_says(notes(&data), &["totals"]);
    let kept = ReadOptions { totals: Some(false), ..ReadOptions::default() };
    assert_eq!(read_with(text, &kept).unwrap()[0].1.len(), 4);
    assert_eq!(read_text("firm,n\nAcme,5\nBolt,7\nCore,9\nTotal,4\n")[0].1.len(), 4);
    assert_eq!(read_text("sex,n\nf,1\nTotal,1\nf,2\nTotal,2\n")[0].1.len(), 4);
}

#[test]
fn a_first_row_with_gaps_is_kept() {
    assert_eq!(read_text("a,b,c\nx,,\ny,1,2\nz,3,4\n"), table(&["a|b|c", "x||", "y|1|2", "z|3|4"]));
    assert_eq!(read_text("x,NA,NA\ny,1,2\nz,3,4\n"), table(&["x1|x2|x3", "x||", "y|1|2", "z|3|4"]));
    assert_eq!(read_text("1,,\n2,1,2\n3,3,4\n"), table(&["x1|x2|x3", "1||", "2|1|2", "3|3|4"]));
}

#[test]
fn no_header() {
    let expected = table(&["x1|x2", "1.5|2.5", "3.5|4.25"]);
    for text in [
        "1.5,2.5\n3.5,4.25\n",
        "1,5;2,5\n3,5;4,25\n",
        " 1.5  2.5\n 3.5  4.25\n",
        "Trial\n1.5,2.5\n3.5,4.25\n",
    ] {
        assert_eq!(read_text(text), expected, "{text}");
    }
    assert_says(notes(&input("1,2\n3,4\n", &ReadOptions::default()).unwrap()), &["no header"]);
}

#[test]
fn headers_that_look_like_something_else() {
    assert_eq!(
        read_text("land,2019,2020\nfr,1.5,2\nde,3,4\n"),
        table(&["land|2019|2020", "fr|1.5|2", "de|3|4"])
    );
    assert_eq!(read_text("0,1,2\n0.5,1.5,2.5\n"), table(&["0|1|2", "0.5|1.5|2.5"]));
    assert_eq!(read_text("# x y\n1 2\n3 4\n"), table(&["x|y", "1|2", "3|4"]));
    assert_eq!(read_text("# x,y\n1,2\n3,4\n"), table(&["x|y", "1|2", "3|4"]));
    assert_eq!(read_text("PAR1,y\n1,2\n"), table(&["PAR1|y", "1|2"]));
    assert_eq!(read_text("x,y\n"), table(&["x|y"]));
}

#[test]
fn row_names() {
    let numbered = |corner: &'static str, text: &str, separator: char| {
        each_line(text, |index, line| match index {
            0 => format!("{corner}{line}"),
            _ => format!("\"{index}\"{separator}{line}"),
        })
    };
    for corner in ["\"\",", ",", "", "Unnamed: 0,"] {
        assert_clean(numbered(corner, CLEAN, ','));
    }
    assert_clean(numbered("", &CLEAN.replace(',', " "), ' '));
    assert_clean(numbered("\"\";", &continental(), ';'));
    assert_eq!(read_text(",g\n0,a\n1,b\n"), table(&["g", "a", "b"]));
    assert_eq!(read_text("\"x\"\n\"1\" 2.5\n\"2\" 3\n"), table(&["x", "2.5", "3"]));
}

#[test]
fn blank_and_repeated_names() {
    let data = input("a, a ,,a_2,a\n1,2,3,4,5\n", &ReadOptions::default()).unwrap();
    assert_eq!(data.columns(), ["a", "a_3", "x3", "a_2", "a_4"]);
    assert_says(notes(&data), &["`a_3`, `x3` and `a_4`"]);
}

#[test]
fn encodings() {
    let marked = format!("\u{FEFF}{CLEAN}");
    assert_clean(&marked);
    assert_clean(marked.replace("town", "\"town\""));
    assert_clean(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_clean(gzip(marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()));
    assert_clean(windows_1252(CLEAN));
    let named = ReadOptions { encoding: Some("windows-1251".into()), ..ReadOptions::default() };
    let cyrillic = encoding_rs::WINDOWS_1251.encode("город,y\nОмск,1\n").0;
    assert_eq!(read_with(cyrillic, &named).unwrap(), table(&["город|y", "Омск|1"]));
}

#[test]
fn labels_that_look_alike_are_one_level() {
    let text = "g,y\ncafé,1\ncafe\u{301},2\n café\u{A0},3\n\"café \",4\ntea,5\n";
    assert_eq!(read_text(text)[0].1, ["café", "café", "café", "café", "tea"]);
    assert_eq!(read_text("g,y\na\u{A0}b,1\n")[0].1, ["a b"]);
}

#[test]
fn compression() {
    assert_clean(gzip(CLEAN));
    assert_clean([gzip(&CLEAN[..20]), gzip(&CLEAN[20..])].concat());
    assert_clean(zstd::encode_all(CLEAN.as_bytes(), 0).unwrap());
}

#[test]
fn a_mixture_is_read_and_described_in_one_line() {
    let text = format!("Preise für Häuser;;\n;;\n{}", continental().replace("12000", "12.000"));
    let bytes = windows_1252(&text.replace('\n', "\r\n"));
    assert_clean(&bytes);
    assert_clean(gzip(&bytes));
    let data = input(bytes, &ReadOptions::default()).unwrap();
    read(&data).unwrap();
    assert_eq!(data.notes().len(), 1);
    assert_says(notes(&data), &["semicolons", "2 lines above", "Windows-1252", "decimal commas"]);
}

#[test]
fn options_override_what_is_inferred() {
    let with = |change: fn(&mut ReadOptions), text: &str| {
        let mut options = ReadOptions::default();
        change(&mut options);
        read_with(text, &options).unwrap()
    };
    assert_eq!(with(|o| o.separator = Some(":".into()), "a:b\n1:2\n"), table(&["a|b", "1|2"]));
    assert_eq!(with(|o| o.header = Some(true), "5,7\n1,2\n"), table(&["5|7", "1|2"]));
    assert_eq!(with(|o| o.header = Some(false), "a,b\nc,d\n"), table(&["x1|x2", "a|b", "c|d"]));
    assert_eq!(with(|o| o.skip = Some(2), "p,q\n1,2\na,b\n3,4\n"), table(&["a|b", "3|4"]));
    assert_eq!(with(|o| o.decimal = Some(','), "a,b\n1.234,2\n"), table(&["a|b", "1234|2"]));
    assert_eq!(
        with(|o| o.text = vec!["a".into()], "a,b\n1.0,2\n3+,4\n"),
        table(&["a|b", "1.0|2", "3+|4"])
    );
}

#[test]
fn samples_are_as_described_and_need_no_notes() {
    for sample in SAMPLES {
        let data = open(format!("sample:{}", sample.name)).unwrap();
        assert_eq!(read(&data).unwrap()[0].1.len() as u64, sample.rows);
        assert_eq!(data.notes(), []);
    }
}
