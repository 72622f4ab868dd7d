//! Files for lineal: CSV, Parquet, Arrow and workbooks, read in parallel and as people save them.
//!
//! ```
//! use lineal::Source;
//!
//! let houses = lineal_io::open("sample:houses", &lineal_io::ReadOptions::default())?;
//! assert_eq!(houses.columns().last().unwrap(), "price");
//! # Ok::<(), lineal::Error>(())
//! ```

mod columnar;
mod input;
mod listing;
mod member;
mod model;
mod options;
mod packing;
mod partition;
mod samples;
mod scan;
mod store;
mod text;
mod workbook;
mod write;

pub use input::{Input, open};
pub use lineal::source::Percent;
pub use lineal::source::dates::DateOrder;
pub use model::load_model;
pub use options::{Quotes, ReadOptions};
pub use samples::{SAMPLES, Sample};
pub use write::{Output, Outputs, annotate, csv_name, tidy_csv, write_parts, write_tidy};
