//! The command line, as a user runs it.

mod advice;
mod browser;
mod commands;
mod docs;
#[cfg(target_os = "linux")]
mod limits;
mod methods;
#[cfg(target_os = "linux")]
mod outputs;
mod pictures;
mod report;
mod several;
mod shell;
mod tables;
mod time;
