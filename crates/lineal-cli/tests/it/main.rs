//! The command line, as a user runs it.

mod browser;
mod commands;
mod docs;
mod methods;
mod several;
mod pictures;
mod shell;
