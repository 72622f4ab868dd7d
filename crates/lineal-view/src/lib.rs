//! Lineal's results for people to read. Nothing here computes a statistic.
//!
//! Each result becomes a [`Document`], which renders in any [`Format`].

mod align;
mod answers;
mod check;
mod compare;
mod document;
mod effects;
mod explain;
mod figure;
mod focus;
mod generalized;
mod groups;
mod method;
mod plot;
mod publication;
mod report;
mod samples;
mod several;
mod summary;
mod tidy;
mod units;
mod windows;

pub use answers::{hypothesis, score};
pub use check::check;
pub use compare::compare;
pub use document::{Content, Document, Format, printable};
pub use effects::effects;
pub use explain::explain;
pub use figure::Figure;

pub use plot::{PlotOptions, exploration, plot, plot_exploration, plot_windows};
pub use publication::{Publication, TableOptions, publication};
pub use report::{check_report_path, report, report_all, report_with_focus};
pub use samples::samples;
pub use several::{GroupsDigest, all_notes, checks, fits, tidy};
pub use summary::summary;
pub use windows::WindowsTable;
