//! Types of Parquet and Arrow that are easily misread.

use std::sync::Arc;

use arrow_array::types::{Float16Type, Int8Type, IntervalDayTimeType};
use arrow_array::*;
use lineal::Source;
use lineal::source::{Form, Kind, Request, Unit};
use lineal_io::ReadOptions;

use crate::columnar::{ipc, parquet, sources};
use crate::common::*;
use crate::many_files::folder;

fn batch(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap()
}

#[track_caller]
pub fn column(source: &dyn Source, name: &str, form: Form) -> lineal::Result<Vec<String>> {
    let column = source.columns().iter().position(|other| other == name).unwrap();
    source.field(column)?;
    Ok(scan(source, &[Request { column, form }], 2)?.0.remove(0).1)
}

#[track_caller]
fn assert_labels(array: impl Array + 'static, expected: &[&str]) {
    for source in sources(&batch(array)) {
        assert_eq!(column(&*source, "x", Form::Labels).unwrap(), expected);
    }
}

#[test]
fn sparks_timestamps_do_not_wrap_round() {
    let days = column(&open(fixture("int96.parquet")).unwrap(), "until", Form::Labels).unwrap();
    assert_eq!(days[..3], ["2024-01-01T00:00:00", "9999-12-31T00:00:00", "1600-01-01T00:00:00"]);
    let edges = column(&open(fixture("int96-edges.parquet")).unwrap(), "at", Form::Labels);
    assert_eq!(edges.unwrap(), ["0001-01-01T00:00:00", "", "9999-12-31T23:59:59.999999"]);
}

#[test]
fn categories_that_are_not_text_have_no_order_of_arrival() {
    let data = open(fixture("true-false-category.parquet")).unwrap();
    let flags = column(&data, "flag", Form::Labels).unwrap();
    assert!(flags.len() == 30 && flags.iter().all(|flag| flag == "true" || flag == "false"));

    let data = open(fixture("number-categories.parquet")).unwrap();
    let expected = table(&["rooms|dose|flag", "3|0.5|true", "10||", "2|0.25|false"]);
    assert_eq!(read(&data).unwrap(), expected);
    assert!((0..3).all(|column| data.field(column).unwrap() == Kind::Text.into()));
}

#[test]
fn a_marker_matches_in_every_type_of_number() {
    let options = ReadOptions { na: vec!["-999.9".into()], ..ReadOptions::default() };
    let data = lineal_io::open(&fixture("float32-marker.parquet"), &options).unwrap();
    let values = column(&data, "x", Form::Numbers).unwrap();
    assert_eq!(values.iter().filter(|value| !value.is_empty()).count(), 27);

    let singles = || Float32Array::from(vec![-999.9, 2.0]);
    let halves = [-999.9, 2.0].map(<Float16Type as ArrowPrimitiveType>::Native::from_f64);
    let decimals = Decimal128Array::from(vec![-9999 * 10_i128.pow(17), 2 * 10_i128.pow(18)]);
    for batch in [
        batch(singles()),
        batch(Float16Array::from(halves.to_vec())),
        batch(decimals.with_precision_and_scale(38, 18).unwrap()),
        batch(DictionaryArray::<Int8Type>::new(vec![0, 1].into(), Arc::new(singles()))),
    ] {
        for bytes in ipc(&batch).into_iter().chain([parquet(&batch, Default::default())]) {
            for form in [Form::Numbers, Form::Labels] {
                assert_eq!(
                    column(&input(&bytes, &options).unwrap(), "x", form).unwrap(),
                    ["", "2"]
                );
            }
        }
    }
}

#[test]
fn a_type_says_how_its_values_are_written() {
    let notation = |batch| sources(&batch)[0].field(0).unwrap().notation;
    assert!(notation(batch(Float32Array::from(vec![0.2]))).is_single);
    assert_eq!(notation(batch(Time32SecondArray::from(vec![1]))).unit, Unit::Clock);
    let times = TimestampSecondArray::from(vec![1]);
    assert_eq!(notation(batch(times.clone())).has_zone, Some(false));
    assert_eq!(notation(batch(times.with_timezone("Asia/Tokyo"))).has_zone, Some(true));
}

#[test]
fn values_that_share_a_double_keep_their_labels() {
    let ids = Decimal128Array::from(vec![900_719_925_474_099_300, 900_719_925_474_099_250, -150]);
    let expected = ["9007199254740993", "9007199254740992.5", "-1.5"];
    assert_labels(ids.with_precision_and_scale(30, 2).unwrap(), &expected);
    let small = Decimal128Array::from(vec![-10_i128.pow(18) - 1, -10_i128.pow(18)]);
    assert_labels(
        small.with_precision_and_scale(30, 20).unwrap(),
        &["-0.01000000000000000001", "-0.01"],
    );

    let noon = 1_709_294_400_000_000_000;
    assert_labels(
        TimestampNanosecondArray::from(vec![noon, noon + 20, noon + 1000]),
        &["2024-03-01T12:00:00", "2024-03-01T12:00:00.000000020", "2024-03-01T12:00:00.000001"],
    );
    assert_labels(
        DurationNanosecondArray::from(vec![noon, noon + 20]),
        &["1709294400", "1709294400.00000002"],
    );
    assert_labels(
        Time64NanosecondArray::from(vec![30_600_000_000_000, 20]),
        &["08:30", "00:00:00.00000002"],
    );
}

#[test]
fn binary_keys_are_not_tidied_as_text_is() {
    let keys: [&[u8]; 8] =
        [b"a b", b"a b ", b"\ta b", "é".as_bytes(), "e\u{301}".as_bytes(), b"\xff", br"\xff", b" "];
    let labels = ["a b", r"a b\x20", r"\ta b", "é", r"e\xcc\x81", r"\xff", r"\\xff", r"\x20"];
    assert_labels(BinaryArray::from(keys.to_vec()), &labels);
    let uuid = 0x2000_0000_0000_4000_8000_0000_0000_00ff_u128.to_be_bytes();
    assert_labels(
        FixedSizeBinaryArray::try_from_iter([uuid, *b"sixteen letters!"].into_iter()).unwrap(),
        &[r"\x20\x00\x00\x00\x00\x00@\x00\x80\x00\x00\x00\x00\x00\x00\xff", "sixteen letters!"],
    );
}

#[test]
fn intervals_are_seconds_unless_they_count_months() {
    let data = open(fixture("duckdb.parquet")).unwrap();
    assert_eq!(column(&data, "wait", Form::Numbers).unwrap(), ["172801.5", "2160000"]);
    assert_says(column(&data, "term", Form::Numbers).unwrap_err(), &["row 2", "`term`", "months"]);

    let spans = vec![Some(IntervalDayTimeType::make_value(1, 250)), None];
    for source in sources(&batch(IntervalDayTimeArray::from(spans))) {
        assert_eq!(column(&*source, "x", Form::Numbers).unwrap(), ["86400.25", ""]);
    }
    for source in sources(&batch(IntervalYearMonthArray::from(vec![0, 3]))) {
        assert_says(column(&*source, "x", Form::Labels).unwrap_err(), &["row 2", "months"]);
    }
}

#[test]
fn infinite_dates_are_infinite_numbers() {
    let data = open(fixture("duckdb.parquet")).unwrap();
    assert_eq!(column(&data, "day", Form::Numbers).unwrap(), ["19723", "inf"]);
    assert_eq!(column(&data, "moment", Form::Numbers).unwrap(), ["-inf", "inf"]);
}

#[test]
fn integers_of_128_bits_are_read() {
    for name in ["int128.parquet", "int128.arrow", "int128.arrows"] {
        let data = open(fixture(name)).unwrap();
        assert_eq!(column(&data, "x", Form::Numbers).unwrap(), ["1", "2", "3"]);
        let ids = column(&data, "id", Form::Labels).unwrap();
        assert_eq!(ids, [((1_i128 << 100) + 1).to_string(), "".into(), "-5".into()], "{name}");
    }
}

#[test]
fn a_file_with_no_values_in_a_column_has_no_say_in_its_kind() {
    let words = parquet(&batch(StringArray::from(vec!["a"])), Default::default());
    for blank in [Float64Array::from(vec![None, None]), Float64Array::from(vec![f64::NAN; 2])] {
        let blank = batch(blank);
        for bytes in ipc(&blank).into_iter().chain([parquet(&blank, Default::default())]) {
            let files = folder(&[("a.parquet", &bytes), ("b.parquet", &words)]);
            assert_eq!(read(&open(files.path()).unwrap()).unwrap(), table(&["x", "", "", "a"]));
        }
    }
    let late: Float64Array = (0..40_000).map(|row| (row == 39_999).then_some(1.0)).collect();
    let files = folder(&[("a.arrow", &ipc(&batch(late))[0]), ("b.parquet", &words)]);
    assert_says(read(&open(files.path()).unwrap()).unwrap_err(), &["holds text here, but numbers"]);
}
