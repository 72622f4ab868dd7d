//! Folders, globs and partitions.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use lineal::Source;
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
