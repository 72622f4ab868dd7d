//! Reading and writing, through the public API.

mod columnar;
mod common;
mod faults;
mod forms;
mod grammar;
mod json;
mod many_files;
mod stata;
mod types;
mod values;
mod workbooks;
mod writing;
