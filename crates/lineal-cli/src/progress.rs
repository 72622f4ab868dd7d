//! A progress bar, for work that takes more than a second at a terminal.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lineal::Progress;

const PATIENCE: Duration = Duration::from_secs(1);
const STEPS: u64 = 1000;

/// A watcher for an executor. The bar hides itself if standard error is not a terminal, and is
/// cleared when the watcher is dropped.
pub fn watcher() -> impl Fn(Progress) -> bool + Sync {
    let (start, bar) = (Instant::now(), OnceLock::new());
    move |progress| {
        if start.elapsed() > PATIENCE {
            let bar = bar.get_or_init(|| {
                let style = ProgressStyle::with_template("{msg} {bar:40} {percent}%")
                    .expect("the template is valid");
                ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear)
            });
            bar.set_message(match progress.pass {
                0 => "Solving".to_owned(),
                1 => "Reading".to_owned(),
                pass => format!("Pass {pass}"),
            });
            bar.set_position((progress.fraction * STEPS as f64) as u64);
        }
        true
    }
}
