//! A fit for each run of times: rolling and expanding least squares.
//!
//! A first pass gathers the rows, if they are few. Many rows that come in order of time are read
//! again instead, and each window is handed on as soon as its last row has passed.

mod result;
mod rows;
mod slide;
mod solve;

use std::ops::ControlFlow;
use std::sync::Arc;

pub use result::{WindowFit, Windows};
pub(crate) use rows::WindowRowsPass;
use slide::Slider;
use solve::Solver;

use super::request::{bind, parse};
use super::{grouped, notes};
use crate::base::{BY, Error, Note, Place, Result, TIME, WINDOW, note, words};
use crate::design::{Design, TransformKind};
use crate::moments::{Measured, no_rows, safe_shifts};
use crate::pass::{Executor, Folded};
use crate::prepare::learn;
use crate::source::{BUDGET, Levels};
use crate::spec::{Options, Window};

/// Rows of up to so many bytes are kept even if they could stream past, which spares a reading.
const FEW_BYTES: usize = 16 << 20;
const MOST_COLUMNS: usize = 500;
/// How many coefficients are handed on together.
const BATCH: usize = 1 << 16;

/// Fits each of the windows that [`Options::window`] asks for, and keeps them all.
///
/// ```
/// use lineal::{Options, Table, Window};
///
/// let data = Table::new()
///     .numbers("day", vec![1.0, 2.0, 3.0, 4.0])
///     .numbers("y", vec![1.0, 2.0, 6.0, 7.0]);
/// let options = Options { time: Some("day".into()), window: Some(Window::Times(3)), ..Default::default() };
/// let windows = lineal::fit_windows("y ~ 1", &data, &options)?;
/// let means: Vec<_> = windows.iter().map(|fit| fit.coefficients[0].estimate).collect();
/// assert_eq!(means, [Some(3.0), Some(5.0)]);
/// # Ok::<(), lineal::Error>(())
/// ```
pub fn fit_windows<'a, 'f>(
    formula: impl Into<Option<&'f str>>,
    data: impl Into<Executor<'a>>,
    options: &Options,
) -> Result<Windows> {
    Rolling::new(formula.into(), &options.executor(data), options)?.run(&mut |_| Ok(()))
}

/// The same, but `take` gets the fits a batch at a time, and none is kept. The result has the notes.
pub fn stream_windows<'a, 'f>(
    formula: impl Into<Option<&'f str>>,
    data: impl Into<Executor<'a>>,
    options: &Options,
    mut take: impl FnMut(&Windows) -> Result<()> + Send,
) -> Result<Windows> {
    let mut hand_on = |windows: &mut Windows| take(windows).map(|()| windows.clear());
    Rolling::new(formula.into(), &options.executor(data), options)?.run(&mut hand_on)
}

struct Rolling<'a> {
    executor: Executor<'a>,
    design: Design,
    pass: WindowRowsPass,
    found: Folded<rows::Gathered>,
    /// The codes of the groups, in their order.
    order: Vec<u32>,
    windows: Windows,
}

impl<'a> Rolling<'a> {
    fn new(text: Option<&str>, executor: &Executor<'a>, options: &Options) -> Result<Self> {
        let window = options
            .window
            .ok_or_else(|| Error::usage(format!("windows need {}", WINDOW.is("N"))))?;
        executor.require_order(&WINDOW.to_string())?;
        executor.until_settled(|| {
            let formula = parse(text, executor, options)?;
            let (mut design, mut group) = (bind(&formula, executor, options)?.0, None);
            if let Some(learned) = design.pending.iter().find(|of| of.kind != TransformKind::Steps)
            {
                let problem = format!(
                    "{WINDOW} does not combine with `{}`, which would learn from later rows",
                    learned.name
                );
                return Err(Error::usage(problem)
                    .help("use the column as it is, or plain powers such as I(x^2)"));
            }
            learn(executor, &mut design)?;
            if design.has_levels() {
                design = Arc::unwrap_or_clone(Measured::new(executor, design)?.design);
            }
            design.spell_out()?;
            if !(1..=MOST_COLUMNS).contains(&design.predictors().len()) {
                let columns = words::counted(design.predictors().len() as u64, "column");
                return Err(Error::model(format!(
                    "this model has {columns}, and {WINDOW} takes from 1 to {MOST_COLUMNS}"
                )));
            }
            if let Some(by) = &options.by {
                let (frame, factor) = grouped::with_groups(executor, &design, by)?;
                (design.frame, group) = (frame, Some(factor));
            }
            let (pass, found) = gather(executor, &design, group)?;
            design.shifts = safe_shifts(&design, &found.state.spans).into();
            let (groups, order) = match group {
                Some(factor) => {
                    let (all, found) = (
                        design.frame.in_order(factor, &found.levels[factor])?,
                        &found.levels[factor],
                    );
                    (found.clone(), all.names().filter_map(|name| found.find(name)).collect())
                }
                None => (Arc::<Levels>::default(), vec![0]),
            };

            let windows = Windows::new(&formula, &design, (window, options), group, groups);
            Ok(Self { executor: executor.clone(), design, pass, found, order, windows })
        })
    }

    fn run(self, hand_on: &mut (dyn FnMut(&mut Windows) -> Result<()> + Send)) -> Result<Windows> {
        let Self { executor, design, pass, found, order, mut windows } = self;
        let sizes = found.state.groups.iter().map(|group| group.rows).collect();
        let (mut slider, mut solver) =
            (Slider::new(&design, &pass, windows.window, sizes), Solver::new(&design));
        let (mut handed, mut has_window) = (0, vec![false; order.len()]);
        let mut add = |row: &[f64]| {
            slider.add(row, &mut |group, end, sums| {
                has_window[group as usize] |= solver.add((group, end), sums, &mut windows)
            })?;
            if (windows.count - handed) as usize * windows.terms.len() >= BATCH {
                handed = windows.count;
                hand_on(&mut windows).and_then(|()| executor.allow_stop())?;
            }
            Result::<_>::Ok(())
        };
        match &found.state.rows {
            Some(rows) => pass.sorted(rows, &found.state, &order).try_for_each(add)?,
            None => {
                let mut frame = design.frame.clone();
                pass.group.iter().for_each(|&group| {
                    frame.factors[group].levels = Some(found.levels[group].clone())
                });
                executor.each_part(&frame, &pass.keeping(usize::MAX), None, |part| {
                    part.state
                        .rows
                        .unwrap_or_default()
                        .chunks(pass.width())
                        .try_for_each(&mut add)
                        .map(ControlFlow::Continue)
                })?;
            }
        }
        solver.solve(&mut windows);
        let lacking = order.iter().filter(|&&group| !has_window[group as usize]);
        let on_lacking = on_lacking(&windows, lacking.copied().collect())
            .map_err(|error| error.at(Place::whole(executor.source().name())))?;
        windows.notes =
            (executor.source().notes().into_iter().chain(notes::on_rows(&design, &found.tally)))
                .chain(on_lacking.into_iter().chain(solver.notes(windows.count)))
                .collect();
        hand_on(&mut windows).map(|()| windows)
    }
}

/// The rows, unless they are many and can be read in order of time.
fn gather(
    executor: &Executor<'_>,
    design: &Design,
    group: Option<usize>,
) -> Result<(WindowRowsPass, Folded<rows::Gathered>)> {
    let pass = WindowRowsPass::new(design, group).keeping(FEW_BYTES);
    let found = executor.run(&design.frame, &pass)?;
    // Sorting takes a position for each row besides.
    let bytes = found.tally.used as usize * (8 * pass.width() + 4);
    if found.tally.used == 0 {
        Err(no_rows(executor.source(), design, &found.tally))
    } else if found.state.rows.is_some() || found.state.is_in_order {
        Ok((pass, found))
    } else if bytes <= BUDGET {
        executor.run(&design.frame, &pass.keeping(BUDGET)).map(|found| (pass, found))
    } else {
        let problem = format!(
            "{WINDOW} sorts these rows in memory, and they need more than {} GiB",
            BUDGET >> 30
        );
        let help =
            format!("sort the file by {TIME}, or by {BY} and then by that: it then has no limit");
        Err(Error::data(problem).help(help).at(Place::whole(executor.source().name())))
    }
}

/// On the groups that are too short for any window. It is an error if all are.
fn on_lacking(windows: &Windows, groups: Vec<u32>) -> Result<Option<Note>> {
    let cause = match windows.window {
        Window::Times(times) => {
            format!("fewer than {} with a usable row", words::counted(times as u64, "time"))
        }
        Window::Expanding => "no more usable rows than coefficients".to_owned(),
    };
    match &windows.by {
        _ if groups.is_empty() => Ok(None),
        Some(by) if windows.count > 0 => {
            let names = words::list(groups.iter().map(|&group| windows.groups.name(group)));
            Ok(Some(note!(GroupNotFitted, "There is no window for {by} = {names}, with {cause}.")))
        }
        by => {
            let whose = if by.is_some() { "each group has" } else { "there are" };
            Err(Error::data(format!("there is no window, as {whose} {cause}")))
        }
    }
}
