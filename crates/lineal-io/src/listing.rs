//! The files that a folder or glob stands for.

use std::path::{Path, PathBuf};

use lineal::source::Place;
use lineal::{Error, ErrorKind, Result, words};

use crate::store::failure;

const TABLES: &[&str] = &[
    "csv", "tsv", "psv", "tab", "parquet", "pq", "arrow", "arrows", "feather", "ipc", "xlsx",
    "xlsm", "xlsb", "xls", "ods",
];
/// These are data only in a folder that has nothing better; elsewhere they are its notes.
const MAYBE_TABLES: &[&str] = &["txt", "dat", ""];

/// The files of a folder and its subfolders, in order.
pub fn folder(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    gather(root, &mut files).map_err(|error| failure(&root.display().to_string(), error))?;
    files.sort();
    let having = |extensions: &[&str]| -> Vec<PathBuf> {
        files.iter().filter(|path| extensions.contains(&&*extension(path))).cloned().collect()
    };
    [TABLES, MAYBE_TABLES].into_iter().map(having).find(|files| !files.is_empty()).ok_or_else(
        || {
            Error::data("this folder holds no CSV, Parquet, Arrow or workbook files")
                .help("to read files of other names, give a quoted glob such as 'folder/*.log'")
                .at(Place::whole(root.display().to_string()))
        },
    )
}

fn gather(folder: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        // Hidden files, Spark's markers and Excel's locks.
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(['.', '_', '~']) && !name.contains('=') {
            continue;
        }
        match entry.file_type()? {
            kind if kind.is_dir() => gather(&entry.path(), files)?,
            kind if kind.is_file() || entry.path().is_file() => files.push(entry.path()),
            _ => {}
        }
    }
    Ok(())
}

/// A file's extension in lower case, that of its compression aside.
pub fn extension(path: &Path) -> String {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        outer if outer == "gz" || outer == "zst" => extension(&path.with_extension("")),
        extension => extension,
    }
}

/// The files that match a pattern, in order.
pub fn glob(pattern: &str) -> Result<Vec<PathBuf>> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for path in glob::glob_with(pattern, options).into_iter().flatten() {
        match path.map_err(|error| failure(pattern, error.into()))? {
            path if path.is_file() => files.push(path),
            path if path.is_dir() && !pattern.contains("**") => files.extend(folder(&path)?),
            _ => {}
        }
    }
    if files.is_empty() { Err(not_found(pattern)) } else { Ok(files) }
}

fn not_found(data: &str) -> Error {
    let is_pattern = data.contains(['*', '?']);
    let problem = if is_pattern { "no file matches" } else { "no such file or folder" };
    let error = Error::new(ErrorKind::Io, problem).at(Place::whole(data));
    if crate::samples::csv(data).is_ok() {
        return error.help(format!("the built-in data set is `sample:{data}`"));
    }
    let path = Path::new(data);
    let neighbours: Vec<String> = (Path::new(".").join(path).parent().into_iter())
        .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten())
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match words::nearest(&name, neighbours.iter().map(String::as_str)) {
        Some(near) => {
            error.help(format!("did you mean `{}`?", path.with_file_name(near).display()))
        }
        None => error,
    }
}
