//! A table in memory whose first columns are a sparse matrix.

use std::ops::Range;

use super::Form;
use super::{
    Batch, Column, Field, Place, Reader, Request, RowId, Scan, Source, Take, distinct_names,
    rows_per_part,
};
use crate::base::{BLOCK_ROWS, Error, Result, vectorized};

/// A matrix in compressed sparse row form.
#[derive(Clone, Copy, Debug)]
pub struct SparseRows<'a> {
    /// Where each row starts among the entries, and then how many of those there are.
    pub starts: &'a [usize],
    /// The column of each entry. They rise along a row.
    pub columns: &'a [u32],
    /// The value of each entry.
    pub values: &'a [f64],
}

/// A [`Source`] of numbers: the columns of a sparse matrix, and then some dense ones.
/// A [`Running`](crate::Running) fit multiplies only its entries; other fits fill in the zeros, a
/// block of rows at a time.
///
/// ```
/// use lineal::source::{SparseRows, SparseTable};
///
/// let matrix = SparseRows { starts: &[0, 0, 1, 1, 2], columns: &[0, 0], values: &[1.0, 1.0] };
/// let table = SparseTable::new(&["x", "y"], matrix, vec![&[1.0, 4.0, 3.0, 6.0]])?;
/// let options = Default::default();
/// assert_eq!(lineal::Running::new(&table, true, &options)?.fit(&options)?.estimate("x"), Some(3.0));
/// # Ok::<(), lineal::Error>(())
/// ```
pub struct SparseTable<'a> {
    names: Vec<String>,
    pub(crate) matrix: SparseRows<'a>,
    pub(crate) dense: Vec<&'a [f64]>,
}

impl SparseRows<'_> {
    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// A row's columns and values.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// Whether its parts fit together, and its entries lie in the first `width` columns.
    pub(crate) fn is_within(&self, width: usize) -> bool {
        let last = vectorized!(self.columns.iter().fold(0, |last, &column| column.max(last)));
        self.starts.first() == Some(&0)
            && self.starts.last() == Some(&self.columns.len())
            && self.starts.is_sorted()
            && self.columns.len() == self.values.len()
            && (self.columns.is_empty() || (last as usize) < width)
    }

    fn is_well_formed(&self, width: usize) -> bool {
        let rises = |row: usize| self.row(row).0.is_sorted_by(|a, b| a < b);
        self.is_within(width) && (0..self.len()).all(rises)
    }
}

impl<'a> SparseTable<'a> {
    /// The names are those of the matrix's columns, and then of the dense ones.
    pub fn new(
        names: &[impl AsRef<str>],
        matrix: SparseRows<'a>,
        dense: Vec<&'a [f64]>,
    ) -> Result<Self> {
        if !names.len().checked_sub(dense.len()).is_some_and(|width| matrix.is_well_formed(width)) {
            return Err(Error::data("the sparse matrix is not well formed")
                .help("each row's columns must rise, and lie within the matrix"));
        }
        if dense.iter().any(|column| column.len() != matrix.len()) {
            return Err(Error::data("the dense columns need a value for each row of the matrix"));
        }
        Ok(Self { names: distinct_names(names.iter().map(AsRef::as_ref)), matrix, dense })
    }

    /// How many columns the matrix has.
    pub(crate) fn width(&self) -> usize {
        self.names.len() - self.dense.len()
    }
}

impl Source for SparseTable<'_> {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn field(&self, _: usize) -> Result<Field> {
        Ok(Field::default())
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        if let Some(request) = requests.iter().find(|request| request.form != Form::Numbers) {
            let name = &self.names[request.column];
            let problem = format!("`{name}` cannot be a factor: a sparse table has only numbers");
            return Err(Error::data(problem).in_column(name));
        }
        Ok(Box::new(SparseScan { table: self, requests: requests.to_vec() }))
    }

    fn locate(&self, row: RowId) -> Place {
        let before = u64::from(row.part) * rows_per_part(self.matrix.len()) as u64;
        Place { row: Some(before + u64::from(row.row) + 1), ..Place::whole(self.name()) }
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn as_sparse(&self) -> Option<&SparseTable<'_>> {
        Some(self)
    }
}

struct SparseScan<'a> {
    table: &'a SparseTable<'a>,
    requests: Vec<Request>,
}

impl Scan for SparseScan<'_> {
    fn parts(&self) -> usize {
        self.table.matrix.len().div_ceil(rows_per_part(self.table.matrix.len()))
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(SparseReader { scan: self, filled: vec![[0.0; BLOCK_ROWS]; self.table.width()] })
    }
}

struct SparseReader<'a> {
    scan: &'a SparseScan<'a>,
    /// The matrix's columns, which are all zeros between batches.
    filled: Vec<[f64; BLOCK_ROWS]>,
}

impl SparseReader<'_> {
    fn fill(&mut self, rows: Range<usize>, entry: impl Fn(f64) -> f64) {
        for (at, row) in rows.enumerate() {
            let (columns, values) = self.scan.table.matrix.row(row);
            for (&column, &value) in columns.iter().zip(values) {
                self.filled[column as usize][at] = entry(value);
            }
        }
    }
}

impl Reader for SparseReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let SparseScan { table, requests } = self.scan;
        let length = rows_per_part(table.matrix.len());
        let (start, end) = (part * length, table.matrix.len().min((part + 1) * length));
        for row in (start..end).step_by(BLOCK_ROWS) {
            let rows = row..end.min(row + BLOCK_ROWS);
            self.fill(rows.clone(), |value| value);
            let column = |request: &Request| match request.column.checked_sub(table.width()) {
                Some(dense) => Column::Numbers(&table.dense[dense][rows.clone()]),
                None => Column::Numbers(&self.filled[request.column][..rows.len()]),
            };
            let columns = Vec::from_iter(requests.iter().map(column));
            let first = RowId { part: part as u32, row: (row - start) as u32 };
            let outcome = take(&Batch { first, rows: rows.len(), columns: &columns });
            self.fill(rows, |_| 0.0);
            outcome?;
        }
        Ok(start < end)
    }
}
