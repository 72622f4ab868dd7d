//! What a file's name says of it.

use std::borrow::Cow;
use std::path::Path;

use glob::Pattern;

/// Hidden files, Spark's markers and scratch folders, and Excel's locks start with these.
const HIDING: [char; 3] = ['.', '_', '~'];

/// What a file in a folder is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Table,
    /// Data in a folder that has nothing better; elsewhere, its notes.
    Plain,
    /// Data in a format or an archive that cannot be read.
    Unreadable,
    Other,
}

pub fn role(path: &Path) -> Role {
    match &*extension(path) {
        "csv" | "tsv" | "psv" | "tab" | "jsonl" | "ndjson" | "parquet" | "parq" | "pq"
        | "arrow" | "arrows" | "feather" | "ipc" | "xlsx" | "xlsm" | "xlsb" | "xls" | "ods"
        | "dta" | "sav" => Role::Table,
        "txt" | "dat" | "" => Role::Plain,
        "bz2" | "xz" | "lzma" | "lz4" | "lzo" | "br" | "snappy" | "deflate" | "z" | "zip"
        | "7z" | "rar" | "tar" | "tgz" | "orc" | "avro" | "sas7bdat" | "xpt" | "zsav" | "por" => {
            Role::Unreadable
        }
        _ => Role::Other,
    }
}

/// A file's extension in lower case, that of its compression aside.
pub fn extension(path: &Path) -> String {
    let outer = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match &*outer {
        "gz" | "gzip" | "zst" | "zstd" => extension(&path.with_extension("")),
        _ => outer,
    }
}

pub fn name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// A partition such as `_day=3` is not hidden.
pub fn is_hidden(path: &Path) -> bool {
    let name = name(path);
    name.starts_with(HIDING) && !name.contains('=')
}

/// Whether a pattern takes this name. To take a hidden one, it must begin as that does.
pub fn is_matched(pattern: &Pattern, path: &Path) -> bool {
    let name = name(path);
    // Of the files that Spark marks with `_`, none is named as a table.
    let is_own_table = || name.starts_with('_') && role(path) == Role::Table;
    pattern.matches(&name)
        && (!is_hidden(path) || pattern.as_str().starts_with(HIDING) || is_own_table())
}
