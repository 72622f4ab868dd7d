//! What the writers of the input noted in it, as far as that is true of the output.

use std::collections::HashSet;

use arrow_schema::{DataType, Metadata};
use lineal::source::Dictionary;
use serde_json::{Value, json};

use super::schema::Column;
use super::widen::storable;
use crate::columnar::ColumnarFile;
use crate::input::Input;
use crate::member::Member;

const PANDAS: &str = "pandas";
const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";
/// These list every column too, so their readers would not see the new ones.
const SCHEMAS: [&str; 3] = ["avro.schema", "parquet.avro.schema", "iceberg.schema"];

/// The metadata for an output with these columns.
pub fn metadata(input: &Input, columns: &[Column]) -> Metadata {
    let Member::Columnar(first) = &input.members[0] else { return Metadata::default() };
    let mut metadata = first.schema.metadata.clone();
    // pandas' entry has each file's number of rows, so no two agree.
    metadata.retain(|key, value| {
        let agrees = |member: &Member| {
            matches!(member, Member::Columnar(file) if file.schema.metadata.get(key) == Some(value))
        };
        key == PANDAS || !SCHEMAS.contains(&&**key) && input.members.iter().all(agrees)
    });
    let mut parsed = |key| serde_json::from_str::<Value>(&metadata.remove(key)?).ok();
    let edited = [
        (PANDAS, parsed(PANDAS).and_then(|entry| for_pandas(entry, first, columns))),
        (SPARK, parsed(SPARK).and_then(|entry| for_spark(entry, columns))),
    ];
    metadata.extend(edited.into_iter().filter_map(|(key, entry)| Some((key, entry?.to_string()))));
    metadata
}

fn for_pandas(mut entry: Value, first: &ColumnarFile, columns: &[Column]) -> Option<Value> {
    // pandas would force a column that has been widened back into its old type.
    let is_widened = |column: &&Column| {
        let old = first.names.find(column.field.name()).map(|at| first.schema.field(at as usize));
        let old = old.map(|old| storable(old.data_type()));
        column.categories.is_none() && old.as_ref() != Some(column.field.data_type())
    };
    let widened: HashSet<&str> =
        columns.iter().filter(is_widened).map(|of| &**of.field.name()).collect();
    let index = entry.get("index_columns")?.as_array()?.clone();
    entry.get_mut("columns")?.as_array_mut()?.retain(|column| {
        let name = &column["field_name"];
        index.contains(name) || !name.as_str().is_some_and(|name| widened.contains(name))
    });
    // The new columns' names are plain text, even if the others were numbers or tuples.
    entry["column_indexes"] = json!([]);
    Some(entry)
}

/// Spark's own schema, with the columns that it lacks.
fn for_spark(mut entry: Value, columns: &[Column]) -> Option<Value> {
    let fields = entry.get_mut("fields")?.as_array_mut()?;
    for (field, column) in fields.iter_mut().zip(columns) {
        (Dictionary::canonical(field["name"].as_str()?) == **column.field.name()).then_some(())?;
        (field["name"], field["nullable"]) = (json!(column.field.name()), json!(true));
    }
    for Column { field, .. } in columns.get(fields.len()..)? {
        let kind = match field.data_type() {
            DataType::Float64 => "double",
            DataType::Int64 => "long",
            DataType::Boolean => "boolean",
            DataType::Date32 => "date",
            DataType::Utf8 => "string",
            _ => return None,
        };
        fields.push(json!({"name": field.name(), "type": kind, "nullable": true, "metadata": {}}));
    }
    Some(entry)
}
