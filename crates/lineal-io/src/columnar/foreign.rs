//! Types that Arrow's readers lack or misread. They are read as bytes, and converted here.
//!
//! polars declares integers of 128 bits, for which the readers refuse a whole schema; and Parquet's
//! reader drops the months of an interval.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, IntervalMonthDayNanoType};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, RecordBatch};
use arrow_ipc::{Int, Type};
use arrow_schema::{ArrowError, DataType, Schema, SchemaBuilder};

/// The integers of 128 bits in an encoded schema.
#[derive(Default)]
pub struct WideIntegers {
    /// New values for bytes of the encoding, which make each a binary value of the same width.
    pub patches: Vec<(usize, u8)>,
    /// The columns that hold them, and the decimal type that can.
    columns: Vec<(usize, DataType)>,
}

impl WideIntegers {
    pub fn of(schema: Option<arrow_ipc::Schema<'_>>) -> Self {
        let mut found = Self::default();
        for (column, field) in schema.and_then(|of| of.fields()).iter().flatten().enumerate() {
            match found.patch(field) {
                Some(int) if int.is_signed() => {
                    found.columns.push((column, DataType::Decimal128(38, 0)))
                }
                Some(_) => found.columns.push((column, DataType::Decimal256(39, 0))),
                None => {}
            }
        }
        found
    }

    fn patch<'a>(&mut self, field: arrow_ipc::Field<'a>) -> Option<Int<'a>> {
        field.children().iter().flatten().for_each(|child| _ = self.patch(child));
        let int = field.type_as_int().filter(|int| int.bitWidth() == 128)?;
        // Both types keep their width in the first slot of their table.
        for (table, slot, byte) in [
            (field._tab, arrow_ipc::Field::VT_TYPE_TYPE, Type::FixedSizeBinary.0),
            (int._tab, Int::VT_BITWIDTH, 16),
        ] {
            self.patches.push((table.loc() + usize::from(table.vtable().get(slot)), byte));
        }
        Some(int)
    }

    /// The patched schema, with decimals in place of those binary columns.
    pub fn retype(&self, patched: &Schema) -> Schema {
        let mut schema = SchemaBuilder::from(patched);
        for (column, data_type) in self.columns.iter().filter(|of| of.0 < patched.fields().len()) {
            Arc::make_mut(schema.field_mut(*column)).set_data_type(data_type.clone());
        }
        schema.finish()
    }
}

/// Converts the columns of bytes for which `schema` has another type. The batch has its `columns`.
pub fn convert(
    batch: RecordBatch,
    schema: &Schema,
    columns: &[usize],
) -> Result<RecordBatch, ArrowError> {
    let (mut arrays, mut is_changed) = (batch.columns().to_vec(), false);
    for (array, &column) in arrays.iter_mut().zip(columns) {
        let wanted = schema.field(column).data_type();
        *array = match (array.data_type(), wanted) {
            (DataType::FixedSizeBinary(16), DataType::Decimal128(..)) => {
                unpack::<Decimal128Type, _>(array, wanted, i128::from_le_bytes)
            }
            (DataType::FixedSizeBinary(16), DataType::Decimal256(..)) => {
                let wide = <Decimal256Type as ArrowPrimitiveType>::Native::from_parts;
                unpack::<Decimal256Type, _>(array, wanted, |bytes| {
                    wide(u128::from_le_bytes(bytes), 0)
                })
            }
            (DataType::FixedSizeBinary(12), DataType::Interval(_)) => {
                unpack::<IntervalMonthDayNanoType, 12>(array, wanted, |bytes| {
                    let [months, days, millis] =
                        std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
                    let nanos = i64::from(millis) * 1_000_000;
                    IntervalMonthDayNanoType::make_value(months as i32, days as i32, nanos)
                })
            }
            _ => continue,
        };
        is_changed = true;
    }
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    if is_changed { RecordBatch::try_from_iter(names.zip(arrays)) } else { Ok(batch) }
}

fn unpack<T: ArrowPrimitiveType, const WIDTH: usize>(
    array: &ArrayRef,
    data_type: &DataType,
    value: impl Fn([u8; WIDTH]) -> T::Native,
) -> ArrayRef {
    let values = array.as_fixed_size_binary().iter().map(|of| Some(value(of?.try_into().ok()?)));
    Arc::new(values.collect::<PrimitiveArray<T>>().with_data_type(data_type.clone()))
}
