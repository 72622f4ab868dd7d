//! Counts how often intervals cover and tests reject, on designs whose truth is known.
//!
//! `cargo run --release --example calibration [RUNS] [WORD]` prints the tables of
//! docs/inference.md, or just the rows whose names have the word. It fails if any misses its mark.

mod designs;
mod study;

use designs::Measure;

fn main() -> std::process::ExitCode {
    let mut arguments = std::env::args().skip(1);
    let runs = arguments.next().map_or(2_000, |runs| runs.parse().expect("RUNS is a count"));
    let word = arguments.next().unwrap_or_default();
    let (mut last, mut all_hold) = (None, true);
    for design in designs::all().into_iter().filter(|design| design.name.contains(&word)) {
        let heading = match design.measure {
            Measure::Coverage { .. } => "Coverage of 95% intervals | lineal | Conventional | Width",
            Measure::Size { .. } => "True nulls rejected at 5% | lineal | Conventional | Withheld",
            Measure::Forecast { .. } => "Coverage of 95% forecast intervals | lineal",
            Measure::Power => "Power | lineal | Knowing the covariance | Withheld",
        };
        if last.replace(heading) != Some(heading) {
            println!("\n| {heading} |\n|---|{}", "--:|".repeat(heading.matches('|').count()));
        }
        let outcome = design.study(runs);
        let holds = outcome.holds(&design);
        println!(
            "| {} | {} |{}",
            design.name,
            outcome.cells(&design),
            if holds { "" } else { " MISSED" }
        );
        all_hold &= holds;
    }
    u8::from(!all_hold).into()
}
