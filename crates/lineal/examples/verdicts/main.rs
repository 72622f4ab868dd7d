//! Counts how often `check` raises a false alarm, and how often it finds what was planted.
//!
//! `cargo run --release --example verdicts [RUNS] [WORD]` prints the tables of docs/assumptions.md,
//! or just the rows whose names have the word. Data of 100,000 rows gets a tenth of the runs.

mod planted;
#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/it/random.rs"]
mod random;
mod stories;

use lineal::{Check, Verdict};
use planted::Planted::*;
use random::Random;
use stories::Story;

/// The outliers' verdict, then the assumptions'.
fn verdicts(check: &Check) -> Vec<Verdict> {
    [check.outliers.verdict]
        .into_iter()
        .chain(check.assumptions.iter().map(|of| of.verdict))
        .collect()
}

/// The percentages of runs in which any of some verdicts fails, and in which any is inconclusive.
fn cell(runs: u64, run: impl Fn(u64) -> Vec<Verdict>) -> String {
    let all: Vec<Vec<Verdict>> = (0..runs).map(run).collect();
    let [failed, doubted] = [Verdict::Fail, Verdict::Inconclusive].map(|verdict| {
        100.0 * all.iter().filter(|run| run.contains(&verdict)).count() as f64 / runs as f64
    });
    format!("{failed:.1} / {doubted:.1}")
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let runs: u64 = arguments.next().map_or(1_000, |runs| runs.parse().expect("RUNS is a count"));
    let word = arguments.next().unwrap_or_default();
    let row = |name: String, sizes: &[usize], run: &dyn Fn(usize, u64) -> Vec<Verdict>| {
        if name.contains(&word) {
            let runs = |rows: usize| if rows > 10_000 { runs.div_ceil(10) } else { runs };
            let cells = sizes.iter().map(|&rows| cell(runs(rows), |seed| run(rows, seed)));
            println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
        }
    };
    let sizes = [30, 100, 500, 100_000];
    println!("| % of runs with any `fail` / `inconclusive` | 30 rows | 100 | 500 | 100,000 |");
    for story in Story::CLEAN {
        row(format!("clean: {story:?}"), &sizes, &|rows, seed| verdicts(&story.check(rows, seed)));
    }
    for clean in [Nothing, SkewedPredictors, SortedByResponse] {
        let run = |rows, seed| verdicts(&planted::simulate(clean, rows, 3, seed));
        row(format!("clean, with a factor: {clean:?}"), &sizes, &run);
    }
    println!("\n| % of runs with the right `fail` / `inconclusive` | 20 rows | 30 | 100 | 500 |");
    for story in Story::BROKEN {
        let run = |rows, seed| vec![story.verdict(&story.check(rows, seed))];
        row(format!("broken: {story:?}"), &[20, 30, 100, 500], &run);
    }
    println!("\n| % of runs that blame outliers | 100 rows | 500 |");
    for other in [
        Trivial,
        Curve,
        Interaction,
        Intercept,
        Confounder,
        Carryover,
        Clusters,
        Fan,
        BowTie,
        Duplicate,
        HeavyTails,
        Skew,
    ] {
        let run = |rows, seed| vec![planted::simulate(other, rows, 3, seed).outliers.verdict];
        row(format!("other: {other:?}"), &[100, 500], &run);
    }
}
