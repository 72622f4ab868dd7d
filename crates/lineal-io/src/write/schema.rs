//! What a Parquet output says of its columns, to Parquet's own readers and to Arrow's.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::categories::{Categories, holds_categories};
use crate::columnar::EXTENSIONS;

/// One column of the output.
pub struct Column {
    pub field: Field,
    /// Its type in a Parquet input, which may say more than Arrow's can.
    pub original: Option<TypePtr>,
    /// Its encoder, if it holds categories of text.
    pub categories: Option<Categories>,
}

impl Column {
    pub fn new(field: Field) -> Self {
        let categories = holds_categories(field.data_type()).then(Categories::default);
        Self { field, original: None, categories }
    }

    /// The field of the arrays that are written.
    pub fn written(&self) -> Field {
        match self.field.data_type() {
            DataType::Dictionary(_, values) if self.categories.is_none() => {
                self.field.clone().with_data_type((**values).clone())
            }
            _ => self.declared(),
        }
    }

    /// The field that Arrow's readers are told of. Its keys can count the categories so far.
    pub fn declared(&self) -> Field {
        use DataType::*;
        self.field.clone().with_data_type(match (self.field.data_type(), &self.categories) {
            (Dictionary(keys, values), Some(categories)) => {
                let keys = match (&**keys, categories.count()) {
                    (Int8 | UInt8 | Int16, 0x8000..) | (UInt16, 0x1_0000..) => Int32,
                    (Int8, 0x80..) | (UInt8, 0x100..) => Int16,
                    (keys, _) => keys.clone(),
                };
                Dictionary(keys.into(), values.clone())
            }
            // Arrow's readers take Parquet's intervals as bytes, or not at all.
            (Interval(_), _) => FixedSizeBinary(12),
            (other, _) => other.clone(),
        })
    }

    fn parquet_type(&self) -> Result<TypePtr> {
        let plain = ArrowSchemaConverter::new().convert(&Schema::new(vec![self.field.clone()]))?;
        let (name, root) = (self.field.name(), plain.root_schema().get_fields()[0].clone());
        if let Some(original) = self.original.as_ref().filter(|of| says_more(of)) {
            let original = optional(original, name, original.get_basic_info().logical_type_ref())?;
            if layout(&schema_of(vec![original.clone()])?) == layout(&plain) {
                return Ok(original);
            }
        }
        let extension = EXTENSIONS.iter().find(|of| self.field.extension_type_name() == Some(of.1));
        extension.map_or(Ok(root.clone()), |(logical, _)| optional(&root, name, Some(logical)))
    }
}

pub fn parquet_schema(columns: &[Column]) -> Result<SchemaDescriptor> {
    schema_of(columns.iter().map(Column::parquet_type).collect::<Result<_>>()?)
}

fn schema_of(fields: Vec<TypePtr>) -> Result<SchemaDescriptor> {
    let root = Type::group_type_builder("schema").with_fields(fields).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

/// Whether a type has an annotation that is lost on the way through Arrow.
fn says_more(node: &TypePtr) -> bool {
    use LogicalType::*;
    let about = node.get_basic_info();
    about.converted_type() == ConvertedType::INTERVAL
        || matches!(about.logical_type_ref(), Some(Uuid | Json | Bson | Enum | Time { .. }))
        || matches!(
            about.logical_type_ref(),
            Some(Variant { .. } | Geometry { .. } | Geography { .. })
        )
        || node.is_group() && node.get_fields().iter().any(says_more)
}

/// What two types must share for one to stand in for the other.
fn layout(schema: &SchemaDescriptor) -> Vec<impl PartialEq + use<>> {
    let leaves = schema.columns().iter();
    leaves
        .map(|of| {
            (of.physical_type(), of.type_length().max(0), of.max_def_level(), of.max_rep_level())
        })
        .collect()
}

/// A type as that of an optional column with this name and annotation.
fn optional(node: &Type, name: &str, logical: Option<&LogicalType>) -> Result<TypePtr> {
    let about = node.get_basic_info();
    let converted = logical.map_or(about.converted_type(), |_| ConvertedType::NONE);
    let built = match node {
        Type::PrimitiveType { physical_type, type_length, .. } => {
            Type::primitive_type_builder(name, *physical_type)
                .with_length(*type_length)
                .with_converted_type(converted)
                .with_logical_type(logical.cloned())
                .build()
        }
        Type::GroupType { fields, .. } => Type::group_type_builder(name)
            .with_fields(fields.clone())
            .with_repetition(Repetition::OPTIONAL)
            .with_converted_type(converted)
            .with_logical_type(logical.cloned())
            .build(),
    };
    built.map(Arc::new)
}
