//! The fast paths against the `csv` crate and `str::parse`.

use lineal::Source;
use lineal::source::{Form, Request};
use lineal_io::ReadOptions;
use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::common::*;

fn text_field(random: &mut Random) -> String {
    let mut some = |letters: &[&str]| -> String {
        let length = *[0, 1, 3, 9, 150].choose(random).unwrap();
        (0..length).map(|_| *letters.choose(random).unwrap()).collect()
    };
    let (bare, quoted) = (some(&["a", "b", "\""]), some(&["a", "\"\"", ",", "\n", "\r\n", "\r"]));
    match random.random_range(0..3) {
        0 => format!("p{bare}"),
        1 => format!("\"{quoted}\""),
        _ => "plain".to_owned(),
    }
}

#[test]
fn part_size_and_threads_change_neither_fields_nor_lines() {
    let mut random = Random::seed_from_u64(7);
    for _ in 0..150 {
        let (mut text, mut lines) = ("a,b,n\n".to_owned(), Vec::new());
        for row in 0..random.random_range(1..40) {
            lines.push(1 + text.replace("\r\n", "\n").matches(['\n', '\r']).count() as u64);
            let end = ["\n", "\r\n", "\r", "\n\n"].choose(&mut random).unwrap();
            text += &format!("{},{},{row}{end}", text_field(&mut random), text_field(&mut random));
        }
        let records: Vec<_> =
            csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
        let requests = [0, 1, 2].map(|column| Request { column, form: Form::Labels });
        let part_bytes = *[1, 2, 7, 63, 64, 200, 1 << 20].choose(&mut random).unwrap();
        let bytes = if random.random_bool(0.2) { gzip(&text) } else { text.clone().into() };
        let data = input(bytes, &parts_of(part_bytes)).unwrap();
        let (columns, rows) = scan(&data, &requests, random.random_range(1..4)).unwrap();
        for (column, (_, values)) in columns.iter().enumerate() {
            let expected: Vec<&str> = records.iter().map(|record| record[column].trim()).collect();
            assert_eq!(*values, expected, "{text:?} in parts of {part_bytes}");
        }
        let found: Vec<u64> = rows.iter().map(|&row| data.locate(row).line.unwrap()).collect();
        assert_eq!(found, lines, "{text:?} in parts of {part_bytes}");
    }
}

fn number(random: &mut Random) -> String {
    let value = random.random_range(-1.0..1.0) * 10_f64.powi(random.random_range(-8..20));
    let digits = random.random_range(0..21);
    match random.random_range(0..7) {
        0 => value.to_string(),
        1 => format!("{value:.digits$}"),
        2 => format!("{value:e}"),
        3 => {
            let text = format!("{value:.digits$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap();
            format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap())
        }
        4 => (random.random::<i64>() >> random.random_range(0..63)).to_string(),
        // Halfway between two doubles, and next to it.
        5 => {
            let odd = u128::from(random.random_range(1_u64 << 53..1 << 54) | 1);
            let places = random.random_range(0..4);
            let text = (odd * 5_u128.pow(places) + random.random_range(0..3) - 1).to_string();
            let (whole, fraction) = text.split_at(text.len() - places as usize);
            format!("{whole}.{fraction}")
        }
        _ => format!("{:e}", f64::from_bits(random.random::<u64>() >> 2)),
    }
}

#[test]
fn numbers_equal_those_of_the_standard_library_bit_for_bit() {
    let mut random = Random::seed_from_u64(8);
    let mut cells: Vec<String> = (0..100_000).map(|_| number(&mut random)).collect();
    cells.extend(
        ["-0", "0.", ".0", "-.5", "9007199254740993", "9999999999999999", "1e400"]
            .map(String::from),
    );
    // Runs of like length are read together, in another way.
    let mut alike = cells.clone();
    alike.sort_by_key(|cell| (cell.contains('e'), cell.len() / 3));
    cells.extend(alike);
    let expected: Vec<String> =
        cells.iter().map(|cell| cell.parse::<f64>().unwrap().to_string()).collect();
    for (point, quote) in [(".", ""), (",", ""), (".", "\"")] {
        let rows =
            cells.iter().map(|cell| format!("9.9;{quote}{}{quote}\n", cell.replace('.', point)));
        let options = ReadOptions { decimal: point.chars().next(), ..ReadOptions::default() };
        let data = input(format!("w;x\n{}", rows.collect::<String>()), &options).unwrap();
        let found =
            scan(&data, &[Request { column: 1, form: Form::Numbers }], 2).unwrap().0.remove(0).1;
        for ((found, expected), cell) in found.iter().zip(&expected).zip(&cells) {
            assert_eq!(found, expected, "{cell}");
        }
        assert_eq!(found.len(), expected.len());
    }
}

#[test]
fn near_numbers_are_refused() {
    for cell in [
        "-",
        "--1",
        "1.2.3",
        "1e",
        "e+05",
        "-.",
        "1:2",
        "1/2",
        "1 2",
        "0x10",
        "1.23456789012345678.9",
        ".e+01",
        "1-2",
        "1.2345678x012345678",
        "1.23456789012345678x",
        "1.2.456789012345678",
    ] {
        for usual in ["2.5", "2.5000000000000001"] {
            let text = format!("x,y\n{}{cell},3\n", format!("{usual},1\n").repeat(20));
            assert_says(refusal(text), &["line 22", "`x`"]);
        }
    }
}

#[test]
fn no_mangled_file_causes_a_panic_or_depends_on_the_part_size() {
    let pieces = [
        ",", ";", "\t", " ", "\n", "\r", "\"", "#", "-", ".", "1", "2024", "e", "é", "€", "%", "/",
        ":", "NA", "sep=", "Total", "\u{FEFF}", "(", "",
    ];
    let originals =
        ["a,b\n1.5,x\n2,y\n", "T\n\nd;n\n13/02/2024 10:00;1.234,5 €\n", "x y\n\"1\" 2 3\n", ""];
    let mut random = Random::seed_from_u64(9);
    for _ in 0..10_000 {
        let mut text = originals.choose(&mut random).unwrap().as_bytes().to_vec();
        for _ in 0..random.random_range(1..8) {
            let start = random.random_range(0..=text.len());
            let end = text.len().min(start + random.random_range(0..3));
            text.splice(start..end, pieces.choose(&mut random).unwrap().bytes());
        }
        let lines = |part_bytes| {
            let options = ReadOptions { totals: Some(false), ..parts_of(part_bytes) };
            let data = input(&text, &options).map_err(|error| error.to_string())?;
            let is_typed = |&column: &usize| data.field(column).is_ok();
            let typed = (0..data.columns().len()).filter(is_typed);
            let _ = scan(
                &data,
                &typed.map(|column| Request { column, form: Form::Numbers }).collect::<Vec<_>>(),
                1,
            );
            let (_, rows) = scan(&data, &[], 1).map_err(|error| error.to_string())?;
            Ok::<Vec<_>, String>(rows.into_iter().map(|row| data.locate(row)).collect())
        };
        assert_eq!(lines(3), lines(1000), "{}", text.escape_ascii());
    }
}
