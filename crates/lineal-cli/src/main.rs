//! The `lineal` command.

/// Many groups or levels would spend a quarter of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lineal_cli::run(std::env::args_os()).into()
}
