//! Puts the parts of a table in a file, in order.

use std::io::{self, Write};

use arrow_array::ArrayRef;
use arrow_schema::Metadata;
use lineal::{Error, Result, parallel};

use super::groups::Groups;
use super::schema::Column;
use super::{Output, push_cell};
use crate::listing::extension;

type Compressor = fn(&[u8]) -> io::Result<Vec<u8>>;

#[derive(Clone, Copy)]
pub enum Format {
    Csv(Csv),
    Parquet,
}

#[derive(Clone, Copy)]
pub struct Csv {
    pub separator: u8,
    compressor: Option<Compressor>,
}

impl Format {
    /// The format that the output's name asks for.
    pub fn of(output: &Output) -> Result<Self> {
        let path = output.path().unwrap_or("".as_ref());
        let compressor: Option<Compressor> = match path.extension() {
            Some(outer) if outer.eq_ignore_ascii_case("gz") => Some(gzip),
            Some(outer) if outer.eq_ignore_ascii_case("zst") => {
                Some(|text| zstd::bulk::compress(text, 0))
            }
            _ => None,
        };
        match &*extension(path) {
            "parquet" | "pq" if compressor.is_some() => {
                Err(Error::usage("Parquet compresses itself").help("end the name in .parquet"))
            }
            "parquet" | "pq" => Ok(Self::Parquet),
            "tsv" | "tab" => Ok(Self::Csv(Csv { separator: b'\t', compressor })),
            other @ ("xlsx" | "xlsm" | "xlsb" | "xls" | "arrows" | "ods" | "json" | "jsonl"
            | "arrow" | "feather" | "ipc" | "zip") => {
                Err(Error::usage(format!("a table cannot be written as .{other}"))
                    .help("end the name in .csv, .tsv, .csv.gz or .parquet"))
            }
            _ => Ok(Self::Csv(Csv { separator: b',', compressor })),
        }
    }
}

fn gzip(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
    encoder.write_all(text)?;
    encoder.finish()
}

impl Csv {
    /// Each part is compressed by itself: both formats allow such members to follow each other.
    pub fn compress(self, text: Vec<u8>) -> io::Result<Vec<u8>> {
        match self.compressor {
            Some(compress) => compress(&text),
            None => Ok(text),
        }
    }
}

/// One part, ready to be written.
pub enum Piece {
    Text(io::Result<Vec<u8>>),
    /// The columns of some batches.
    Batches(Vec<Vec<ArrayRef>>),
}

pub enum TableWriter {
    /// The header waits for the first part, so that an early failure prints nothing.
    Csv {
        output: Output,
        header: Vec<u8>,
    },
    Parquet(Box<Groups>),
}

impl TableWriter {
    pub fn csv(output: Output, csv: Csv, names: &[String]) -> Result<Self> {
        let mut header = Vec::new();
        for name in names {
            push_cell(name.as_bytes(), csv.separator, &mut header);
            header.push(csv.separator);
        }
        header.pop();
        header.push(b'\n');
        let header = csv.compress(header).map_err(|error| output.error(error))?;
        Ok(Self::Csv { output, header })
    }

    pub fn parquet(output: Output, columns: Vec<Column>, metadata: Metadata) -> Result<Self> {
        Ok(Self::Parquet(Groups::new(output, columns, metadata)?.into()))
    }

    /// Writes the pieces that the workers make, and finishes the output.
    pub fn write<W: FnMut(usize) -> Result<Option<Piece>>>(
        mut self,
        threads: usize,
        worker: impl Fn() -> W + Sync,
    ) -> Result<()> {
        parallel::in_order(threads, worker, |piece| self.add(piece, threads))?;
        match self {
            Self::Csv { output, header } => output.write_whole(header),
            Self::Parquet(groups) => groups.finish(threads),
        }
    }

    fn add(&mut self, piece: Piece, threads: usize) -> Result<()> {
        match (self, piece) {
            (Self::Csv { output, header }, Piece::Text(text)) => output
                .write_all(&std::mem::take(header))
                .and_then(|()| output.write_all(&text?))
                .map_err(|error| output.error(error)),
            (Self::Parquet(groups), Piece::Batches(batches)) => {
                batches.into_iter().try_for_each(|columns| groups.add(columns, threads))
            }
            _ => unreachable!("pieces are made in the writer's format"),
        }
    }
}
