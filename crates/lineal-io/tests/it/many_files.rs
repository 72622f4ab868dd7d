//! Folders, globs and partitions.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use lineal::Source;
use lineal_io::Output;
use tempfile::TempDir;

use crate::common::*;

pub fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

#[test]
fn columns_are_matched_by_name_whatever_the_format() {
    let columns: [(&str, ArrayRef); 2] =
        [("g", Arc::new(StringArray::from(vec!["d"]))), ("x", Arc::new(Int32Array::from(vec![4])))];
    let typed =
        crate::columnar::parquet(&RecordBatch::try_from_iter(columns).unwrap(), Default::default());
    let files = folder(&[
        ("1.csv", b"x,g\n1.5,a\n"),
        ("2.csv.gz", &gzip("x,g\n2,b\n")),
        ("3.CSV", b"g;x\r\nc;3,5\r\n"),
        ("4.parquet", &typed),
        ("5.csv", b"x,g\n"),
        ("6.csv", b""),
        ("README.txt", b"Notes"),
        ("_SUCCESS", b""),
    ]);
    let data = open(files.path()).unwrap();
    assert_eq!(read(&data).unwrap(), table(&["x|g", "1.5|a", "2|b", "3.5|c", "4|d"]));
    assert_says(notes(&data), &["5 files", "1 empty file"]);
    let (_, rows) = scan(&data, &[], 2).unwrap();
    assert_says(data.locate(rows[2]), &["3.CSV, line 2"]);
    assert_says(data.locate(rows[3]), &["4.parquet, row 1"]);
    assert_eq!(read(&open(files.path().join("[12].*")).unwrap()).unwrap()[0].1, ["1.5", "2"]);
}

#[test]
fn one_file_settles_another() {
    let files = folder(&[("a.csv", b"d,x\n01/02/2024,\n"), ("b.csv", b"d,x\n13/02/2024,k\n")]);
    assert_eq!(
        read(&open(files.path()).unwrap()).unwrap(),
        table(&["d|x", "2024-02-01|", "2024-02-13|k"])
    );
}

#[test]
fn partitions_are_columns() {
    let files = folder(&[
        ("year=2023/town=New%20York/a.csv", b"x\n1\n2\n"),
        ("year=2024/town=__HIVE_DEFAULT_PARTITION__/a.csv", b"x\n3\n"),
    ]);
    let expected = table(&["x|year|town", "1|2023|New York", "2|2023|New York", "3|2024|"]);
    assert_eq!(read(&open(files.path()).unwrap()).unwrap(), expected);
    assert_eq!(read(&open(files.path().join("**/*.csv")).unwrap()).unwrap(), expected);
}

#[test]
fn files_that_disagree_are_named() {
    let files = folder(&[
        ("a.csv", b"x,y\n1,2\n"),
        ("b.csv", b"x,z\n3,4\n"),
        ("c.csv", b"x;y\nlow;1\nhigh;2\n"),
    ]);
    let data = open(files.path()).unwrap();
    assert_says(data.field(1).unwrap_err(), &["b.csv", "no column `y`"]);
    assert_says(data.field(0).unwrap_err(), &["c.csv", "text", "numbers", "a.csv"]);
    assert_says(open(files.path().join("*.tsv")).err().unwrap(), &["no file matches"]);
    assert_says(open(folder(&[]).path()).err().unwrap(), &["holds no"]);
}

#[cfg(unix)]
#[test]
fn each_file_has_its_own_units_and_codes() {
    let both = |first: &str, second: &str, options: &lineal_io::ReadOptions| {
        let files = folder(&[("a.csv", first.as_bytes()), ("b.csv", second.as_bytes())]);
        let data = lineal_io::open(files.path().to_str().unwrap(), options)?;
        Ok::<_, lineal::Error>(read(&data)?.remove(0).1)
    };
    let (plain, metres, usual) = ("x,y\n1,2\n", "x,y\nm,kg\n3,4\n5,6\n", Default::default());
    let skipping = lineal_io::ReadOptions { subheader: Some(1), ..Default::default() };
    for options in [&usual, &skipping] {
        assert_eq!(both(plain, metres, options).unwrap(), ["1", "3", "5"]);
        assert_eq!(both(metres, plain, options).unwrap(), ["3", "5", "1"]);
    }
    for (first, second, cause) in [
        (metres, "x,y\ncm,kg\n5,6\n7,8\n", "in cm here"),
        ("x,y\n$1,2\n", "x;y\n€3;4\n", "numbers with €"),
        ("# missing: -99\nx,y\n1,2\n", "x,y\n-99,4\n", "--na -99"),
    ] {
        assert_says(both(first, second, &usual).unwrap_err(), &[cause]);
    }
    let cut = lineal_io::ReadOptions { last_line: Some(2), ..usual };
    assert_says(both(plain, plain, &cut).unwrap_err(), &["every one"]);
}

#[test]
fn a_pipe_can_be_read_twice() {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    let (reader, mut writer) = std::io::pipe().unwrap();
    let rows = 400_000;
    std::thread::spawn(move || write!(writer, "x,note\n{}", "1.5,0123456789\n".repeat(rows)));
    let data = open(format!("/dev/fd/{}", reader.as_raw_fd())).unwrap();
    for _ in 0..2 {
        assert_eq!(scan(&data, &[], 2).unwrap().1.len(), rows);
    }
}

fn first_column(path: impl AsRef<Path>) -> Vec<String> {
    read(&open(path).unwrap()).unwrap().remove(0).1
}

#[test]
fn a_table_with_a_log_is_refused_however_it_is_reached() {
    let logs = [
        ("_delta_log/00000000000000000000.json", "a Delta", "scan_delta"),
        ("metadata/00002-7c1e.metadata.json", "an Iceberg", "00002-7c1e.metadata.json"),
        ("metadata/v10.metadata.json", "an Iceberg", "v10.metadata.json"),
        (".hoodie/hoodie.properties", "a Hudi", "format(\"hudi\")"),
    ];
    for (log, format, advice) in logs {
        let files = folder(&[
            (&format!("lake/sales/{log}"), b"{}"),
            ("lake/sales/metadata/v1.metadata.json", b"{}"),
            ("lake/sales/metadata/snap-1.avro", b"Obj"),
            ("lake/sales/data/year=1/part-0.parquet", b"PAR1"),
            ("lake/other/a.csv", b"x\n1\n"),
        ]);
        for data in ["lake", "lake/sales", "lake/sales/data/year=1", "lake/**/*.parquet", "*/s*"] {
            assert_says(open(files.path().join(data)).err().unwrap(), &[format, advice]);
        }
        assert_eq!(first_column(files.path().join("lake/other")), ["1"]);
    }
}

#[test]
fn a_glob_takes_hidden_names_only_if_it_spells_them() {
    let files = folder(&[
        ("out/a.csv", b"x\n1\n"),
        ("out/_committed_7", b"{\"added\":[]}"),
        ("out/_temporary/0/a.csv", b"x\n2\n"),
        ("out/.staging/a.csv", b"x\n3\n"),
        ("out/_day=1/a.csv", b"x\n4\n"),
        ("own/_a.csv", b"x\n5\n"),
    ]);
    let cases: [(&str, &[&str]); 7] = [
        ("out/**/*.csv", &["4", "1"]),
        ("out/*", &["4", "1"]),
        ("out/**", &["4", "1"]),
        ("out/*/*.csv", &["4"]),
        ("out/_temporary/**/*.csv", &["2"]),
        ("out/_t*/*/a.csv", &["2"]),
        ("own/*.csv", &["5"]),
    ];
    for (glob, expected) in cases {
        assert_eq!(first_column(files.path().join(glob)), expected, "{glob}");
    }
    assert_says(notes(&open(files.path().join("out/**/*.csv")).unwrap()), &["_temporary"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_nothing_is_read_twice() {
    let files = folder(&[
        ("data/year=1/a.csv", b"x\n1\n"),
        ("elsewhere/b.csv", b"x\n2\n"),
        ("beside.csv", b"x\n3\n"),
    ]);
    let link = |to, name| std::os::unix::fs::symlink(to, files.path().join(name)).unwrap();
    link("../elsewhere", "data/year=2");
    link("year=1", "data/latest");
    link("year=1/a.csv", "data/again.csv");
    link("..", "data/up");
    link("../data", "elsewhere/back");
    for data in ["data", "data/**/*.csv"] {
        let data = open(files.path().join(data)).unwrap();
        assert_eq!(read(&data).unwrap(), table(&["x|year", "1|1", "2|2"]));
        assert_says(notes(&data), &["latest", "again.csv", "up`", "back"]);
    }
    link("gone.csv", "data/c.csv");
    assert_says(open(files.path().join("data")).err().unwrap(), &["c.csv", "no such file"]);
}

#[test]
fn no_file_is_left_out_without_a_word() {
    for name in ["b.csv.bz2", "b.zip", "more/b.ORC", "b.parquet.xz"] {
        let files = folder(&[("a.csv", b"x\n1\n"), (name, b"?")]);
        assert_says(open(files.path()).err().unwrap(), &[name, "cannot be read", "**/*.csv"]);
        assert_eq!(first_column(files.path().join("**/*.csv")), ["1"]);
    }
    let typed = fs::read(fixture("polars.parquet")).unwrap();
    let files = folder(&[
        ("a.parq", &typed),
        ("b.csv", b"grade\nlow\n"),
        ("README.txt", b"Notes"),
        ("c.csv.bak", b"grade\nlow\n"),
        ("_old.csv", b"grade\nlow\n"),
        (".b.csv.crc", b"?"),
    ]);
    let data = open(files.path()).unwrap();
    assert_eq!(read(&data).unwrap()[0].1.len(), 4);
    assert_says(notes(&data), &["README.txt", "c.csv.bak", "_old.csv"]);
    assert!(!notes(&data).contains("crc"));
}

#[test]
fn an_empty_part_may_be_compressed() {
    let zstd = zstd::bulk::compress(b"", 0).unwrap();
    let files = folder(&[("a.csv.gz", &gzip("")), ("b.csv", b"x\n1\n"), ("c.csv.zst", &zstd)]);
    assert_eq!(first_column(files.path()), ["1"]);
    assert_says(notes(&open(files.path()).unwrap()), &["2 empty files"]);
}

#[test]
fn an_output_may_not_join_its_input() {
    let files = folder(&[("in/a.csv", b"x\n1\n"), ("in/sub/b.csv", b"x\n2\n"), ("in/no/.k", b"")]);
    let cases = [
        ("in", "in/out.csv", true),
        ("in", "in/no/../no/out.parquet", true),
        ("in/*.csv", "in/out.csv", true),
        ("in/**/*.csv", "in/sub/out.csv", true),
        ("in/*/b.csv", "in/no/b.csv", true),
        ("in/*", "in/model.json", true),
        ("in", "out.csv", false),
        ("in", "in/model.json", false),
        ("in", "in/_out.csv", false),
        ("in/*.csv", "in/out.parquet", false),
        ("in/*.csv", "in/sub/out.csv", false),
        ("in/a.csv", "in/out.csv", false),
    ];
    for (data, output, is_refused) in cases {
        let input = open(files.path().join(data)).unwrap();
        let error = Output::create(Some(&files.path().join(output)), input.paths()).err();
        assert_eq!(error.is_some(), is_refused, "{data} and {output}");
        error.into_iter().for_each(|error| assert_says(error, &["next run", "outside"]));
    }
}
