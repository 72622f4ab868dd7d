//! Tables whose log says which files count. Their folders keep deleted and overwritten rows too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lineal::source::Place;
use lineal::{Error, Result};

use super::names::{extension, name};

/// Refuses files that belong to a Delta, Iceberg or Hudi table.
pub fn refuse<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let parts = files.filter(|file| matches!(&*extension(file), "parquet" | "orc" | "avro"));
    let folders: BTreeSet<&Path> = parts.filter_map(|file| file.parent()).collect();
    let real = |folder| Path::new(".").join(folder).canonicalize().ok();
    let folders: Vec<PathBuf> = folders.into_iter().filter_map(real).collect();
    let above: BTreeSet<&Path> = folders.iter().flat_map(|folder| folder.ancestors()).collect();
    above.into_iter().find_map(refusal).map_or(Ok(()), Err)
}

fn refusal(folder: &Path) -> Option<Error> {
    let polars = |scan: &str, path: &Path| {
        format!("polars.{scan}({path:?}).sink_parquet(\"current.parquet\")")
    };
    let (format, export) = if folder.join("_delta_log").is_dir() {
        ("a Delta", polars("scan_delta", folder))
    } else if folder.join(".hoodie").is_dir() {
        let read = format!("spark.read.format(\"hudi\").load({folder:?})");
        ("a Hudi", format!("{read}.write.parquet(\"current.parquet\")"))
    } else {
        ("an Iceberg", polars("scan_iceberg", &newest_iceberg_metadata(folder)?))
    };
    let problem = format!("this is {format} table, whose files may hold rows that were deleted");
    let help = format!(
        "read it with polars, DuckDB or Spark, and give that frame to lineal in Python; \
         or export its current rows to another folder:\n  {export}"
    );
    Some(Error::data(problem).help(help).at(Place::whole(folder.display().to_string())))
}

/// These are named `v3.metadata.json` or `00003-<id>.metadata.json`.
fn newest_iceberg_metadata(table: &Path) -> Option<PathBuf> {
    let version = |path: &PathBuf| {
        name(path).trim_start_matches('v').split(['-', '.']).next()?.parse::<u64>().ok()
    };
    let paths = table.join("metadata").read_dir().ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| name(path).contains(".metadata.json")).max_by_key(version)
}
