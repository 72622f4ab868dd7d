//! The types of a Parquet file's columns, where the library's choice would lose something.

use std::sync::Arc;

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_ipc::convert::try_schema_from_flatbuffer_bytes;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::foreign::WideIntegers;

/// The logical types that Arrow knows only as extensions, and its names for them.
pub const EXTENSIONS: [(LogicalType, &str); 2] =
    [(LogicalType::Uuid, "arrow.uuid"), (LogicalType::Json, "arrow.json")];

pub struct Types {
    /// What the columns are.
    pub schema: Arc<Schema>,
    /// What the library is told that the file holds.
    pub stored: SchemaDescriptor,
    /// What the library is asked to make of that.
    pub decoded: Fields,
}

impl Types {
    pub fn of(file: &FileMetaData) -> Result<Self> {
        let mut pairs = file.key_value_metadata().cloned().unwrap_or_default();
        let (mut wide, mut saved) = (WideIntegers::default(), None);
        let pair = pairs.iter_mut().find(|pair| pair.key == ARROW_SCHEMA_META_KEY);
        if let Some(text) = pair.and_then(|pair| pair.value.as_mut())
            && let Ok(bytes) = BASE64_STANDARD.decode(&text)
        {
            let start = if bytes.starts_with(&[0xFF; 4]) { bytes.len().min(8) } else { 0 };
            let mut bytes = bytes[start..].to_vec();
            let message = arrow_ipc::root_as_message(&bytes).ok();
            wide = WideIntegers::of(message.and_then(|message| message.header_as_schema()));
            wide.patches.iter().for_each(|&(at, byte)| bytes[at] = byte);
            saved = Some(try_schema_from_flatbuffer_bytes(&bytes)?);
            *text = BASE64_STANDARD.encode(bytes);
        }
        let stored =
            SchemaDescriptor::new(intervals_as_bytes(&file.schema_descr().root_schema_ptr())?);
        let found = parquet_to_arrow_schema(&stored, Some(&pairs))?;
        let (mut fields, mut decoded) = (Vec::new(), Vec::new());
        for (field, root) in found.fields().iter().zip(file.schema().get_fields()) {
            let saved = saved.as_ref().and_then(|of| of.fields().get(fields.len()));
            let field = match saved {
                Some(saved) => with_zone(field, saved),
                None => with_microseconds(field, &mut leaves(root).into_iter()),
            };
            decoded.push(as_decoded(&field, root));
            fields.push(with_logical_type(field, root));
        }
        let schema = wide.retype(&Schema::new_with_metadata(fields, found.metadata));
        Ok(Self { schema: Arc::new(schema), stored, decoded: decoded.into() })
    }
}

fn intervals_as_bytes(node: &TypePtr) -> Result<TypePtr> {
    let mut node = (**node).clone();
    match &mut node {
        Type::GroupType { fields, .. } => {
            *fields = fields.iter().map(intervals_as_bytes).collect::<Result<_>>()?;
        }
        Type::PrimitiveType { basic_info: of, .. }
            if of.converted_type() == ConvertedType::INTERVAL =>
        {
            let bytes = Type::primitive_type_builder(of.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            node = bytes.with_length(12).with_repetition(of.repetition()).build()?;
        }
        Type::PrimitiveType { .. } => {}
    }
    Ok(Arc::new(node))
}

fn leaves(node: &Type) -> Vec<Physical> {
    match node {
        Type::GroupType { fields, .. } => fields.iter().flat_map(|field| leaves(field)).collect(),
        Type::PrimitiveType { physical_type, .. } => vec![*physical_type],
    }
}

/// Spark's INT96 counts microseconds, and as nanoseconds would wrap round outside 1677 to 2262.
fn with_microseconds(field: &Field, leaves: &mut dyn Iterator<Item = Physical>) -> Field {
    let mut inner = |field: &FieldRef| Arc::new(with_microseconds(field, leaves));
    field.clone().with_data_type(match field.data_type() {
        DataType::List(item) => DataType::List(inner(item)),
        DataType::Map(entries, is_sorted) => DataType::Map(inner(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        _ if leaves.next() == Some(Physical::INT96) => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        other => other.clone(),
    })
}

/// The library forgets a saved zone if the unit is another, as Parquet's lack of seconds makes it.
fn with_zone(field: &Field, saved: &Field) -> Field {
    match (field.data_type(), saved.data_type()) {
        (DataType::Timestamp(unit, Some(_)), DataType::Timestamp(_, zone @ Some(_))) => {
            field.clone().with_data_type(DataType::Timestamp(*unit, zone.clone()))
        }
        _ => field.clone(),
    }
}

fn with_logical_type(mut field: Field, root: &Type) -> Field {
    let about = root.get_basic_info();
    match field.data_type() {
        DataType::FixedSizeBinary(_) if about.converted_type() == ConvertedType::INTERVAL => {
            field.set_data_type(DataType::Interval(IntervalUnit::MonthDayNano));
        }
        flat if !flat.is_nested() && field.extension_type_name().is_none() => {
            let found = EXTENSIONS.iter().find(|(of, _)| about.logical_type_ref() == Some(of));
            field.metadata_mut().extend(found.map(|(_, name)| (EXTENSION_TYPE_NAME_KEY, *name)));
        }
        _ => {}
    }
    field
}

/// Only categories of text are saved as the dictionary that they were. The library would make one
/// up for the others, in order of arrival.
fn as_decoded(field: &Field, root: &Type) -> Field {
    let DataType::Dictionary(_, values) = field.data_type() else { return field.clone() };
    field.clone().with_data_type(match leaves(root)[..] {
        [Physical::BYTE_ARRAY] if values.is_string() => keyed(DataType::Utf8),
        [Physical::BYTE_ARRAY] if values.is_binary() => keyed(DataType::Binary),
        _ => (**values).clone(),
    })
}

pub fn keyed(values: DataType) -> DataType {
    DataType::Dictionary(DataType::Int32.into(), values.into())
}
