//! Reading and writing, through the public API.

mod columnar;
mod common;
mod faults;
mod forms;
mod grammar;
mod many_files;
mod sheets;
mod values;
mod workbooks;
mod writing;
