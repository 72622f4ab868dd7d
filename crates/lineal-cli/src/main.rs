//! The `lineal` command.
fn main() {}
