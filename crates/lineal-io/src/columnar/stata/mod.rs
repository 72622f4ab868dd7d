//! Stata's `.dta` files, from Stata 7 on.

mod column;
mod sections;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use dta::stata::dta::value::Value;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use encoding_rs::Encoding;
use lineal::message::option::ENCODING;
use lineal::source::Missing;
use lineal::{Error, Result};

use self::column::{Column, number};
use self::sections::{LongStrings, Outcome, Sections};
use super::slices::SLICE_BYTES;
use super::{Batches, Plan, ROWS_PER_BATCH};
use crate::ReadOptions;
use crate::store::Store;

pub struct Stata {
    encoding: Option<&'static Encoding>,
    columns: Vec<Column>,
    text_columns: Vec<String>,
}

/// Whether a file begins with Stata's tag, or with an older release's number and byte order.
pub fn is_stata(magic: &[u8]) -> bool {
    magic.starts_with(b"<stata_dta>") || matches!(magic, [110..=115, 1 | 2, 1, 0, ..])
}

impl Stata {
    pub fn open(store: &Store, options: &ReadOptions) -> Result<(Self, SchemaRef)> {
        let (handle, encoding) = (store.open()?, options.named_encoding()?);
        let columns = decoding(store, || {
            survey(|| Sections::open(handle.clone(), encoding), &Missing::new(&options.na))
        })?;
        let field = |column: &Column| {
            Field::new(column.variable.name(), column.data_type(), true).with_dict_is_ordered(true)
        };
        let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
        Ok((Self { encoding, columns, text_columns: options.text.clone() }, Arc::new(schema)))
    }

    pub fn check(&self, column: usize) -> Result<()> {
        self.columns[column].check(&self.text_columns)
    }

    pub(super) fn read<'a>(&'a self, plan: &Plan<'a>) -> Result<Batches<'a>> {
        let (store, columns) = (plan.store, plan.columns.clone());
        let open = || Sections::open(plan.file.handle.clone(), self.encoding);
        let is_long =
            |&at: &usize| self.columns[at].variable.variable_type() == VariableType::LongString;
        let strings = match columns.iter().any(is_long) {
            false => LongStrings::new(),
            true => decoding(store, || open()?.long_strings())?.ok_or_else(|| {
                Error::data("its long strings (strL) are over the limit of 256 MiB")
                    .help("drop those columns in Stata, or export the data as CSV")
                    .at(store.place())
            })?,
        };
        let (mut sections, schema) =
            decoding(store, || Ok((open()?, Arc::new(plan.schema.project(&columns)?))))?;
        let mut next = move || self.batch(&mut sections, &strings, &columns, schema.clone());
        Ok(Box::new(std::iter::from_fn(move || decoding(store, &mut next).transpose())))
    }

    fn batch(
        &self,
        sections: &mut Sections,
        strings: &LongStrings,
        columns: &[usize],
        schema: SchemaRef,
    ) -> Outcome<Option<RecordBatch>> {
        let empty = |_| (Vec::new(), StringBuilder::with_capacity(0, 0));
        let mut values: Vec<_> = columns.iter().map(empty).collect();
        let (mut rows, mut bytes) = (0, 0);
        while rows < ROWS_PER_BATCH
            && bytes < 4 * SLICE_BYTES
            && let Some(record) = sections.records.read_lazy_record()?
        {
            for (&column, (numbers, texts)) in columns.iter().zip(&mut values) {
                let before = texts.values_slice().len();
                match record.value(column)? {
                    Value::String(text) => texts.append_value(text),
                    Value::LongStringRef(place) => {
                        texts.append_value(strings.get(&place).map_or("", |of| of))
                    }
                    other => numbers.push(number(&other)),
                }
                bytes += 8 + texts.values_slice().len() - before;
            }
            rows += 1;
        }
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for (&column, (numbers, mut texts)) in columns.iter().zip(values) {
            arrays.push(match numbers.is_empty() {
                true => Arc::new(texts.finish()),
                false => self.columns[column].array(numbers)?,
            });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = || RecordBatch::try_new_with_options(schema, arrays, &options);
        Ok((rows > 0).then(batch).transpose()?)
    }
}

/// Finds the columns. If some have value labels, the rows are read to see which of those occur.
fn survey(open: impl Fn() -> Outcome<Sections>, declared: &Missing) -> Outcome<Vec<Column>> {
    let (mut records, table) = (open()?.records, open()?.value_labels()?);
    let variables = records.schema().variables().to_vec();
    if variables.is_empty() {
        return Err("it has no variables".into());
    }
    let labelled = |(at, variable): (usize, &Variable)| {
        let entries = table.get(variable.value_label_name())?.entries().iter();
        let entries = entries.filter(|entry| !entry.label().trim().is_empty());
        Some((at, entries.map(|entry| (entry.value(), entry.label())).collect::<BTreeMap<_, _>>()))
    };
    let labelled: Vec<_> = variables.iter().enumerate().filter_map(labelled).collect();
    let mut columns: Vec<Column> = variables.into_iter().map(Column::new).collect();
    while !labelled.is_empty()
        && let Some(record) = records.read_lazy_record()?
    {
        for (at, labels) in &labelled {
            if let Some(number) = number(&record.value(*at)?) {
                columns[*at].meet(number, labels, declared);
            }
        }
    }
    columns.iter_mut().for_each(Column::tell_labels_apart);
    Ok(columns)
}

fn decoding<T>(store: &Store, decode: impl FnOnce() -> Outcome<T>) -> Result<T> {
    store.decoding("Stata", decode).map_err(|error| {
        error.help(format!(
            "it may be damaged or cut short; if its text has another encoding, pass {ENCODING}"
        ))
    })
}
