//! What a column holds, by its Arrow type and by what pandas and polars say of it.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Schema};
use serde_json::Value;

use super::{Decoder, translate, unusable};
use crate::base::Result;
use crate::source::{Dictionary, Field, Kind, Missing, Notation, Unit};

impl Decoder {
    /// What a column of `schema` holds. Its `arrays` are read only for an order of categories.
    pub fn field(
        schema: &Schema,
        column: usize,
        arrays: impl IntoIterator<Item = Result<ArrayRef>>,
    ) -> Result<Field> {
        let field = schema.field(column);
        let kind =
            kind_of(field.data_type()).ok_or_else(|| unusable(field.name(), field.data_type()))?;
        let polars = |prefix| field.metadata().iter().find(|(key, _)| key.starts_with(prefix));
        let order = match (field.data_type(), polars("_PL_ENUM_VALUES")) {
            (_, Some((_, levels))) => enum_levels(levels),
            // The dictionary of a polars `Categorical` is in order of arrival, which means nothing.
            (DataType::Dictionary(..), _) if polars("_PL_CATEGORICAL").is_none() => {
                category_order(arrays)?
            }
            _ => Vec::new(),
        };
        let is_row_name = is_pandas_index(schema, field.name());
        Ok(Field { kind, order, is_row_name, notation: notation(field.data_type()) })
    }
}

pub(super) fn kind_of(data_type: &DataType) -> Option<Kind> {
    use DataType::*;
    match data_type {
        Boolean => Some(Kind::Boolean),
        Date32 | Date64 => Some(Kind::Date),
        Timestamp(..) => Some(Kind::DateTime),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Some(Kind::Text)
        }
        Dictionary(_, values) => kind_of(values).map(|_| Kind::Text),
        Null | Duration(_) | Interval(_) | Time32(_) | Time64(_) => Some(Kind::Number),
        other => other.is_numeric().then_some(Kind::Number),
    }
}

fn notation(data_type: &DataType) -> Notation {
    let plain = Notation::default();
    match data_type {
        DataType::Float32 => Notation { is_single: true, ..plain },
        DataType::Timestamp(_, zone) => Notation {
            has_zone: Some(zone.is_some()),
            zone: zone.as_deref().map(str::to_owned),
            ..plain
        },
        DataType::Time32(_) | DataType::Time64(_) => Notation { unit: Unit::Clock, ..plain },
        _ => plain,
    }
}

fn is_pandas_index(schema: &Schema, name: &str) -> bool {
    // Only this list is parsed, as the rest describes every column.
    let listed = || {
        let (_, rest) = schema.metadata().get("pandas")?.split_once("\"index_columns\":")?;
        serde_json::Deserializer::from_str(rest).into_iter::<Vec<Value>>().next()?.ok()
    };
    name.starts_with("__index_level_") || listed().is_some_and(|index| index.contains(&name.into()))
}

/// The levels of a polars `Enum`, which it writes as `3;low4;high`.
fn enum_levels(mut text: &str) -> Vec<String> {
    let next = || {
        let (length, rest) = text.split_once(';')?;
        let (level, rest) = rest.split_at_checked(length.parse().ok()?)?;
        text = rest;
        Some(Dictionary::canonical(level).into_owned())
    };
    std::iter::from_fn(next).collect()
}

fn category_order(arrays: impl IntoIterator<Item = Result<ArrayRef>>) -> Result<Vec<String>> {
    let (mut dictionary, mut translation) = (Dictionary::default(), None);
    for array in arrays {
        if let Some(array) = array?.as_any_dictionary_opt() {
            // Whatever is refused here is refused again, with its row, when the rows are read.
            let _ =
                translate(array.values(), &mut translation, &mut dictionary, &Missing::default());
        }
    }
    Ok(dictionary.levels().names().map(str::to_owned).collect())
}
