//! Arrow in memory, Arrow IPC and Parquet.

use std::sync::Arc;

use arrow_array::types::{Float16Type, Int8Type};
use arrow_array::*;
use lineal::Source;
use lineal::source::{Arrow, Form, Kind, Request};
use lineal_io::ReadOptions;
use parquet::basic::Compression;
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::statistics::Statistics;

use crate::common::*;

pub fn parquet(batch: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn ipc(batch: &RecordBatch) -> [Vec<u8>; 2] {
    let mut file = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(batch).unwrap();
    stream.write(batch).unwrap();
    [file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

/// The batch in memory, and in each format of file.
pub fn sources(batch: &RecordBatch) -> Vec<Box<dyn Source>> {
    let halves = vec![batch.slice(0, 1), batch.slice(1, 0), batch.slice(1, batch.num_rows() - 1)];
    let mut sources: Vec<Box<dyn Source>> =
        vec![Box::new(Arrow::new(batch.schema(), halves).unwrap())];
    for bytes in ipc(batch).into_iter().chain([parquet(batch, WriterProperties::new())]) {
        sources.push(Box::new(input(bytes, &ReadOptions::default()).unwrap()));
    }
    sources
}

/// A column of each ordinary type, and what its three rows hold.
pub fn every_type() -> (RecordBatch, Columns) {
    let half = <Float16Type as ArrowPrimitiveType>::Native::from_f32(1.5);
    let levels = Arc::new(StringArray::from(vec!["low", "high"]));
    let columns: Vec<(&str, ArrayRef, [&str; 2])> = vec![
        ("i8", Arc::new(Int8Array::from(vec![Some(-3), None, Some(7)])), ["-3", "7"]),
        (
            "u64",
            Arc::new(UInt64Array::from(vec![Some(1 << 40), None, Some(0)])),
            ["1099511627776", "0"],
        ),
        ("f16", Arc::new(Float16Array::from(vec![Some(half), None, Some(-half)])), ["1.5", "-1.5"]),
        ("f32", Arc::new(Float32Array::from(vec![Some(0.25), None, Some(2.5)])), ["0.25", "2.5"]),
        ("f64", Arc::new(Float64Array::from(vec![Some(0.1), None, Some(1e3)])), ["0.1", "1000"]),
        (
            "decimal",
            Arc::new(
                Decimal128Array::from(vec![Some(30), None, Some(-(10_i128.pow(20)))])
                    .with_precision_and_scale(30, 2)
                    .unwrap(),
            ),
            ["0.3", "-1000000000000000000"],
        ),
        (
            "truth",
            Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)])),
            ["true", "false"],
        ),
        (
            "day",
            Arc::new(Date32Array::from(vec![Some(19797), None, Some(-1)])),
            ["2024-03-15", "1969-12-31"],
        ),
        (
            "instant",
            Arc::new(
                TimestampMillisecondArray::from(vec![Some(1_710_513_000_000), None, Some(500)])
                    .with_timezone("Europe/Paris"),
            ),
            ["2024-03-15T14:30:00", "1970-01-01T00:00:00.500"],
        ),
        (
            "wait",
            Arc::new(DurationMillisecondArray::from(vec![Some(1500), None, Some(0)])),
            ["1.5", "0"],
        ),
        ("text", Arc::new(StringArray::from(vec![Some(" a, b "), None, Some("c")])), ["a, b", "c"]),
        ("large", Arc::new(LargeStringArray::from(vec!["a", "", "c"])), ["a", "c"]),
        (
            "view",
            Arc::new(StringViewArray::from(vec![Some("longer than twelve"), None, Some("c")])),
            ["longer than twelve", "c"],
        ),
        (
            "grade",
            Arc::new(DictionaryArray::<Int8Type>::new(vec![Some(1), None, Some(0)].into(), levels)),
            ["high", "low"],
        ),
        ("nothing", Arc::new(NullArray::new(3)), ["", ""]),
    ];
    let expected = (columns.iter())
        .map(|(name, _, [first, last])| {
            (name.to_string(), [first, "", last].map(String::from).to_vec())
        })
        .collect();
    (
        RecordBatch::try_from_iter_with_nullable(
            columns.into_iter().map(|(name, array, _)| (name, array, true)),
        )
        .unwrap(),
        expected,
    )
}

#[test]
fn every_ordinary_type_in_every_format() {
    let (batch, expected) = every_type();
    for source in sources(&batch) {
        assert_eq!(read(&*source).unwrap(), expected);
        let requests = [6, 7, 8].map(|column| Request { column, form: Form::Numbers });
        let numbers = table(&["truth|day|instant", "1|19797|1710513000", "||", "0|-1|0.5"]);
        assert_eq!(scan(&*source, &requests, 1).unwrap().0, numbers);
    }
}

#[test]
fn a_frame_keeps_its_order_of_categories_and_its_index() {
    let (batch, _) = every_type();
    let columns = [("grade", batch["grade"].clone()), ("__index_level_0__", batch["i8"].clone())];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    // This Parquet writer keeps only the values, in order of arrival.
    for source in &sources(&batch)[..3] {
        let grade = source.field(0).unwrap();
        assert_eq!(
            (grade.kind, grade.order),
            (Kind::Text, vec!["low".to_owned(), "high".to_owned()])
        );
        assert!(source.field(1).unwrap().is_row_name);
    }
}

#[test]
fn labels_keep_their_digits_and_words_are_not_numbers() {
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from(vec![(1 << 53) + 1, 1 << 53]))),
        ("dose", Arc::new(Float32Array::from(vec![0.1, 2.0]))),
        ("size", Arc::new(StringArray::from(vec!["1.5", "big"]))),
    ];
    for source in sources(&RecordBatch::try_from_iter(columns).unwrap()) {
        let labels =
            scan(&*source, &[0, 1].map(|column| Request { column, form: Form::Labels }), 1);
        assert_eq!(
            labels.unwrap().0,
            table(&["id|dose", "9007199254740993|0.1", "9007199254740992|2"])
        );
        let error = scan(&*source, &[Request { column: 2, form: Form::Numbers }], 1).unwrap_err();
        assert_says(error, &["row 2", "`size`", "\"big\""]);
    }
}

#[test]
fn a_nested_column_is_refused_only_if_it_is_used() {
    let list = ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1)]), Some([Some(2)])]);
    let columns: [(&str, ArrayRef); 2] =
        [("list", Arc::new(list)), ("x", Arc::new(Float64Array::from(vec![1.0, 2.0])))];
    for source in sources(&RecordBatch::try_from_iter(columns).unwrap()) {
        assert_says(source.field(0).unwrap_err(), &["`list`", "cannot use"]);
        let read = scan(&*source, &[Request { column: 1, form: Form::Numbers }], 1).unwrap();
        assert_eq!(read.0, table(&["x", "1", "2"]));
    }
}

fn long_batch(rows: usize) -> RecordBatch {
    let each = |value: fn(usize) -> Option<f64>| -> ArrayRef {
        Arc::new((0..rows).map(value).collect::<Float64Array>())
    };
    let groups: StringArray = (0..rows).map(|row| Some(["a", "b", "c"][row % 3])).collect();
    RecordBatch::try_from_iter([
        ("distinct", each(|row| Some((row as f64).sqrt()))),
        ("repeated", each(|row| Some((row / 9 % 1000) as f64 / 8.0))),
        ("gappy", each(|row| (row % 11 != 0 && row / 5000 != 1).then_some(row as f64))),
        ("group", Arc::new(groups) as _),
    ])
    .unwrap()
}

#[test]
fn the_layout_of_a_parquet_file_does_not_matter() {
    let batch = long_batch(40_000);
    let expected = read(&Arrow::new(batch.schema(), vec![batch.clone()]).unwrap()).unwrap();
    let builder = WriterProperties::builder;
    let layouts = [
        builder(),
        builder().set_compression(Compression::SNAPPY).set_dictionary_page_size_limit(20_000),
        builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false),
        builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_data_page_row_count_limit(3000),
        builder()
            .set_compression(Compression::SNAPPY)
            .set_writer_version(WriterVersion::PARQUET_2_0),
        builder()
            .set_dictionary_enabled(false)
            .set_data_page_row_count_limit(1000)
            .set_write_batch_size(333),
        builder().set_dictionary_enabled(false).set_writer_version(WriterVersion::PARQUET_2_0),
        builder().set_compression(Compression::BROTLI(Default::default())),
        builder().set_compression(Compression::LZ4_RAW).set_max_row_group_row_count(Some(7001)),
    ];
    for (index, layout) in layouts.into_iter().enumerate() {
        let bytes = parquet(&batch, layout.build());
        for options in [ReadOptions::default(), parts_of(50_000)] {
            assert!(read_with(&bytes, &options).unwrap() == expected, "layout {index}");
        }
    }
}

#[test]
fn gaps_that_the_statistics_deny_are_still_gaps() {
    let batch = long_batch(40_000);
    let values = (0..40_000).map(|row| (row != 30_000).then_some(f64::from(row)));
    let columns = [
        ("late", Arc::new(values.collect::<Float64Array>()) as _),
        ("group", batch.column(3).clone()),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let plain = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_data_page_row_count_limit(5000);
    let bytes = bytes::Bytes::from(parquet(&batch, plain.build()));

    let mut about = ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap().into_builder();
    let group = about.take_row_groups().remove(0);
    let mut chunks = group.columns().to_vec();
    let denial = Statistics::double(None, None, None, Some(0), false);
    chunks[0] = chunks[0].clone().into_builder().set_statistics(denial).build().unwrap();
    let about = about
        .add_row_group(group.into_builder().set_column_metadata(chunks).build().unwrap())
        .build();
    let mut denied = bytes.to_vec();
    ParquetMetaDataWriter::new(&mut denied, &about).finish().unwrap();

    let expected = read(&Arrow::new(batch.schema(), vec![batch]).unwrap()).unwrap();
    assert!(read_with(&denied, &ReadOptions::default()).unwrap() == expected);
}

#[test]
fn rows_are_located_across_parts() {
    let batch = long_batch(70_000);
    let mut all = sources(&batch);
    all.push(Box::new(
        input(parquet(&batch, WriterProperties::new()), &parts_of(100_000)).unwrap(),
    ));
    for source in all {
        let (_, rows) = scan(&*source, &[], 2).unwrap();
        assert_eq!((rows.len(), source.locate(rows[69_000]).row), (70_000, Some(69_001)));
    }
}

#[test]
fn damaged_files_give_errors() {
    let batch = long_batch(2000);
    let whole =
        parquet(&batch, WriterProperties::builder().set_compression(Compression::SNAPPY).build());
    for kept in [4, 100, whole.len() - 3] {
        assert_says(refusal(&whole[..kept]), &["data.csv", "Parquet", "cut short"]);
    }
    let hollow = [&whole[..50], &vec![0xFF; 9000], &whole[9050..]].concat();
    assert_says(refusal(hollow), &["Parquet"]);
    for whole in ipc(&batch) {
        assert_says(refusal(&whole[..whole.len() / 2]), &["Arrow", "cut short"]);
    }
}

#[test]
fn categories_keep_the_order_that_pandas_and_polars_saved() {
    for name in ["pandas.parquet", "polars.parquet"] {
        let data = open(fixture(name)).unwrap();
        assert_eq!(data.field(0).unwrap().order, ["low", "mid", "high"], "{name}");
        assert_eq!(read(&data).unwrap(), table(&["grade", "high", "low", "mid"]));
    }
}
