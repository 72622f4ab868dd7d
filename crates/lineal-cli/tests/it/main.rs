//! The command line, as a user runs it.

mod commands;
mod docs;
mod methods;
mod several;
mod shell;
