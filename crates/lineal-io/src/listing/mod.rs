//! The files that a folder or glob stands for.

mod lakehouse;
mod names;
mod walk;

use std::path::{Path, PathBuf};

use glob::Pattern;
use lineal::source::Place;
use lineal::{Error, ErrorKind, Result, words};

pub use names::extension;
use names::{Role, is_hidden, is_matched, name, role};
use walk::{Found, Step};

/// What a folder or glob holds.
pub struct Listing {
    /// The files to read, in order.
    pub files: Vec<PathBuf>,
    /// The files and folders that are not read, in order.
    pub left_out: Vec<PathBuf>,
    /// Where one more file would be read too: folders, and patterns for the names in a folder.
    pub places: Vec<PathBuf>,
}

/// The tables in a folder and its subfolders.
pub fn folder(root: &Path) -> Result<Listing> {
    choose(walk::search(root, walk::FOLDER)?, || no_tables(&root.display().to_string()))
}

/// The files that match a pattern, and the tables in the folders that do.
pub fn glob(pattern: &str) -> Result<Listing> {
    let steps = Step::parse(pattern).ok_or_else(|| not_found(pattern))?;
    let found = walk::search(Path::new(""), &steps)?;
    let has_folders = !found.in_folders.is_empty();
    choose(found, || if has_folders { no_tables(pattern) } else { not_found(pattern) })
}

/// Whether a new file at `path` would be read as data, given the files and places of an input.
pub fn would_read(inputs: &[PathBuf], path: &Path) -> bool {
    let is_here = |folder: &Path| {
        Path::new(".").join(folder).canonicalize().is_ok_and(|real| Some(&*real) == path.parent())
    };
    let has_tables = || inputs.iter().any(|input| role(input) == Role::Table && input.is_file());
    let is_data = !is_hidden(path)
        && match role(path) {
            Role::Table | Role::Unreadable => true,
            Role::Plain => !has_tables(),
            Role::Other => false,
        };
    inputs.iter().any(|input| match input.metadata() {
        Ok(metadata) => metadata.is_dir() && is_data && is_here(input),
        Err(_) => {
            Pattern::new(&name(input)).is_ok_and(|pattern| is_matched(&pattern, path))
                && input.parent().is_some_and(is_here)
        }
    })
}

/// Takes every file that was asked for by name, and the tables among the others.
fn choose(found: Found, nothing: impl FnOnce() -> Error) -> Result<Listing> {
    let Found { matched: mut files, mut in_folders, mut left_out, places } = found;
    in_folders.sort();
    lakehouse::refuse(files.iter().chain(&in_folders))?;
    let first = |wanted: Role| in_folders.iter().find(|path| role(path) == wanted);
    if let Some(path) = first(Role::Unreadable) {
        return Err(unreadable(path, first(Role::Table)));
    }
    let wanted = if first(Role::Table).is_some() { Role::Table } else { Role::Plain };
    for path in in_folders {
        if role(&path) == wanted { files.push(path) } else { left_out.push(path) }
    }
    files.sort();
    left_out.sort();
    left_out.dedup();
    if files.is_empty() { Err(nothing()) } else { Ok(Listing { files, left_out, places }) }
}

fn unreadable(path: &Path, table: Option<&PathBuf>) -> Error {
    let ending = table.and_then(|table| table.extension()).unwrap_or("csv".as_ref()).display();
    Error::data(format!("this looks like data, but .{} files cannot be read", extension(path)))
        .help(format!(
            "unpack or convert it, and move it out of the folder; \
             or name the files to read with a quoted glob such as 'folder/**/*.{ending}'"
        ))
        .at(Place::whole(path.display().to_string()))
}

fn no_tables(data: &str) -> Error {
    Error::data("this folder holds no CSV, Parquet, Arrow or workbook files")
        .help("to read files of other names, give a quoted glob such as 'folder/*.log'")
        .at(Place::whole(data))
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
