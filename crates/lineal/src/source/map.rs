//! New columns for a source, kept in memory.

use super::{RowMap, Source};
use crate::base::{Result, parallel};

/// Applies `map` to every row of `source`, and returns one vector for each of its outputs.
pub fn map_rows(source: &dyn Source, map: &dyn RowMap, threads: usize) -> Result<Vec<Vec<f64>>> {
    let scan = source.scan(map.requests())?;
    let width = map.outputs().len();
    let worker = || {
        let (mut reader, mut mapper) = (scan.reader(), map.mapper());
        move |part| {
            let mut columns = vec![Vec::new(); width];
            let exists = reader.read(part, &mut |batch| mapper(batch, &mut columns))?;
            Ok(exists.then_some(columns))
        }
    };
    let mut outputs = vec![Vec::new(); width];
    parallel::in_order(threads.min(scan.parts()), worker, |columns| {
        outputs.iter_mut().zip(columns).for_each(|(output, column)| output.extend(column));
        Ok(())
    })?;
    Ok(outputs)
}
