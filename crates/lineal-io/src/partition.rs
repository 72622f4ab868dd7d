//! Columns that are written in the names of folders, as in `year=2024/part-0.parquet`.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use lineal::source::{Column, Dictionary, Field, Form, Kind, Labels, Levels, MISSING, Missing};
use lineal::{Error, Result};
use percent_encoding::percent_decode_str;

use crate::ReadOptions;
use crate::text::{Style, cell};

/// One such column.
pub struct Partition {
    pub name: String,
    /// The value for each file, which is blank where it is missing.
    pub values: Vec<String>,
    style: Style,
    /// Whether a model that was fitted on text is reading it.
    is_text_for_model: AtomicBool,
}

/// The columns in the folders of `paths`.
pub fn partitions<'a>(
    paths: impl ExactSizeIterator<Item = &'a Path>,
    options: &ReadOptions,
) -> Vec<Partition> {
    let (mut found, files): (Vec<(String, Vec<String>)>, _) = (Vec::new(), paths.len());
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    for (file, path) in paths.enumerate() {
        let folders = path.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
        for (name, value) in folders.filter_map(|folder| folder.split_once('=')) {
            let name = decoded(name);
            let index = found.iter().position(|other| other.0 == name).unwrap_or_else(|| {
                found.push((name, vec![String::new(); files]));
                found.len() - 1
            });
            if value != "__HIVE_DEFAULT_PARTITION__" {
                found[index].1[file] = decoded(value);
            }
        }
    }
    found.into_iter().map(|(name, values)| Partition::new(name, values, options)).collect()
}

impl Partition {
    fn new(name: String, values: Vec<String>, options: &ReadOptions) -> Self {
        let (missing, mut plain) = (Missing::new(&options.na), String::new());
        let is_gap =
            |text: &str| text.is_empty() || cell::is_marker(text) || missing.is_spelled(text);
        let given: Levels = values.iter().filter(|text| !is_gap(text)).collect();
        // A folder's name is written by a program, so it follows no local convention.
        let of_kind = |(kind, has_zone)| Style {
            kind,
            has_zone,
            point: Some(b'.'),
            missing: missing.clone(),
            ..Style::default()
        };
        let kinds = [Kind::Number, Kind::Boolean, Kind::Date, Kind::DateTime].map(|of| (of, false));
        let mut styles = kinds.into_iter().chain([(Kind::DateTime, true)]).map(of_kind);
        let mut reads = |style: &Style, text: &str| match style.kind {
            Kind::Number => text.parse::<f64>().is_ok(),
            _ => style.value(text, &mut plain).is_some(),
        };
        let may_be_typed = !given.is_empty() && !options.text.contains(&name);
        let typed = styles.find(|style| may_be_typed && given.names().all(|of| reads(style, of)));
        let mut style = typed.unwrap_or_else(|| of_kind((Kind::Text, false)));
        // Two folders that spell one number differently are two codes.
        let labels: Levels = given.names().map(|text| label(&style, text)).collect();
        style.is_codes = style.kind == Kind::Number && labels.len() < given.len();
        Self { name, values, style, is_text_for_model: false.into() }
    }

    /// What it holds. New rows for a model have it as `fitted`.
    pub fn field(&self, fitted: Option<&Field>) -> Field {
        let is_text = fitted.is_some_and(|fitted| fitted.kind == Kind::Text);
        self.is_text_for_model.store(is_text, Ordering::Relaxed);
        let kind = if is_text { Kind::Text } else { self.style.kind };
        Field { notation: self.style.notation(), ..kind.into() }
    }
}

fn label(style: &Style, text: &str) -> String {
    let mut plain = String::new();
    match style.value(text, &mut plain) {
        Some(value) if style.kind != Kind::Text && !style.is_codes => {
            style.label(text, value, &plain)
        }
        _ => text.to_owned(),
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

    /// The value of `file`, `rows` times.
    pub fn column(&mut self, file: usize, rows: usize) -> Result<Column<'_>> {
        let Partition { name, values, style, is_text_for_model } = self.partition;
        let is_text = style.kind == Kind::Text || is_text_for_model.load(Ordering::Relaxed);
        let (text, value) = (&values[file], style.value(&values[file], &mut String::new()));
        let is_marker = || value.is_none_or(|value| style.missing.numbers().contains(&value));
        let is_gap = text.is_empty() || style.missing.is_spelled(text) || (!is_text && is_marker());
        if self.form != Form::Labels {
            let problem = || format!("`{name}` holds {text:?} where a number is needed");
            let value = if is_gap { Some(f64::NAN) } else { value };
            self.numbers.clear();
            self.numbers.resize(rows, value.ok_or_else(|| Error::data(problem()).in_column(name))?);
            return Ok(Column::Numbers(&self.numbers));
        }
        let code = match (is_gap, is_text) {
            (true, _) => MISSING,
            (_, true) => self.dictionary.text(text),
            _ => self.dictionary.text(&label(style, text)),
        };
        self.codes.clear();
        self.codes.resize(rows, code);
        Ok(Column::Labels(Labels { codes: &self.codes, dictionary: &self.dictionary }))
    }
}
