//! The command line, as a user runs it.

mod browser;
mod commands;
mod docs;
mod methods;
mod pictures;
mod several;
mod shell;
