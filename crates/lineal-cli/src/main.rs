//! The `lineal` command.

fn main() -> std::process::ExitCode {
    lineal_cli::run(std::env::args_os()).into()
}
