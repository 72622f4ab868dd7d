//! Reading and writing, through the public API.

mod cases;
mod columnar;
mod common;
mod faults;
mod forms;
mod grammar;
mod identity;
mod json;
mod layouts;
mod many_files;
mod new_rows;
mod order;
mod sheets;
mod stata;
mod times;
mod types;
mod values;
mod workbooks;
mod writing;
