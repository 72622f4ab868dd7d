//! Columns that are written in the names of folders, as in `year=2024/part-0.parquet`.

use std::path::Path;

use lineal::source::{Column, Dictionary, Form, Kind, Labels, MISSING, Missing, dates};
use lineal::{Error, Result};
use percent_encoding::percent_decode_str;

use crate::text::cell;

/// One such column.
pub struct Partition {
    pub name: String,
    pub kind: Kind,
    /// The value for each file, which is blank where it is missing.
    pub values: Vec<String>,
}

/// The columns in the folders of `paths`.
pub fn partitions<'a>(paths: impl ExactSizeIterator<Item = &'a Path>) -> Vec<Partition> {
    let (mut found, files): (Vec<Partition>, _) = (Vec::new(), paths.len());
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    for (file, path) in paths.enumerate() {
        let folders = path.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
        for (name, value) in folders.filter_map(|folder| folder.split_once('=')) {
            let name = decoded(name);
            let index = found.iter().position(|other| other.name == name).unwrap_or_else(|| {
                found.push(Partition {
                    name,
                    kind: Kind::Text,
                    values: vec![String::new(); files],
                });
                found.len() - 1
            });
            if value != "__HIVE_DEFAULT_PARTITION__" {
                found[index].values[file] = decoded(value);
            }
        }
    }
    for partition in &mut found {
        let fits = |&kind: &Kind| partition.values.iter().all(|text| number(kind, text).is_some());
        let kinds = [Kind::Number, Kind::Boolean, Kind::Date];
        partition.kind = kinds.into_iter().find(fits).unwrap_or(Kind::Text);
    }
    found
}

fn number(kind: Kind, text: &str) -> Option<f64> {
    match kind {
        _ if cell::is_always_missing(text) => Some(f64::NAN),
        Kind::Boolean => cell::truth(text),
        Kind::Date => dates::iso_day(text).map(f64::from),
        _ => text.parse().ok(),
    }
}

/// One thread's buffers for a request of a [`Partition`].
pub struct Repeated<'a> {
    partition: &'a Partition,
    form: Form,
    numbers: Vec<f64>,
    codes: Vec<u32>,
    dictionary: Dictionary,
}

impl<'a> Repeated<'a> {
    pub fn new(partition: &'a Partition, form: Form) -> Self {
        let dictionary = Dictionary::default();
        Self { partition, form, numbers: Vec::new(), codes: Vec::new(), dictionary }
    }

    /// The value of `file`, `rows` times. It is missing if it is among `markers`.
    pub fn column(&mut self, file: usize, rows: usize, markers: &Missing) -> Result<Column<'_>> {
        let Partition { name, kind, values } = self.partition;
        let is_marker = |value| *kind != Kind::Text && markers.numbers().contains(&value);
        let is_missing = markers.is_spelled(&values[file])
            || number(*kind, &values[file]).is_some_and(is_marker);
        let text = if is_missing { "" } else { &values[file] };
        let value = number(*kind, text);
        if self.form == Form::Numbers {
            let problem = || format!("`{name}` holds {text:?} where a number is needed");
            self.numbers.clear();
            self.numbers.resize(rows, value.ok_or_else(|| Error::data(problem()).in_column(name))?);
            return Ok(Column::Numbers(&self.numbers));
        }
        let code = match value {
            Some(value) if value.is_nan() => MISSING,
            Some(value) if *kind != Kind::Text && !cell::is_integer(text) => {
                self.dictionary.value(*kind, value)
            }
            _ => self.dictionary.text(text),
        };
        self.codes.clear();
        self.codes.resize(rows, code);
        Ok(Column::Labels(Labels { codes: &self.codes, dictionary: &self.dictionary }))
    }
}
