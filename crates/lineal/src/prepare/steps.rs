//! Learns the step of a column of times.

use super::keys::greatest;
use crate::base::{Error, Place, Result, TIME};
use crate::design::{Design, Expr, Frame, Input};
use crate::pass::Executor;
use crate::source::{Calendar, Form, Kind};

/// The step is learned from so many of the latest times: 350 years of days.
const MOST_TIMES: usize = 1 << 17;

/// The latest values of an expression over a frame's rows, with the calendar that they keep to if there is one.
pub(super) fn calendar_of(
    executor: &Executor<'_>,
    frame: &Frame,
    time: &Expr,
) -> Result<(Vec<f64>, Option<Calendar>)> {
    let kind =
        if let Expr::Input(input) = *time { frame.inputs[input].field.kind } else { Kind::Number };
    let times = greatest(executor, frame, std::slice::from_ref(time), MOST_TIMES)?.remove(0);
    let calendar = Calendar::new(&times, kind);
    Ok((times, calendar))
}

/// The latest times of the rows that have these inputs, of which the time is first.
pub(crate) fn latest_times(
    executor: &Executor<'_>,
    inputs: &[Input],
) -> Result<(Vec<f64>, Option<Calendar>)> {
    let mut frame = Frame::default();
    for input in inputs {
        let at = frame.add_input(Input { is_optional: false, ..input.clone() });
        frame.inputs[at].conversion.clone_from(&input.conversion);
    }
    calendar_of(executor, &frame, &Expr::Input(0))
}

/// The latest times of all the rows, whatever else they lack, and their calendar: `known`, or else their own.
pub(crate) fn all_times(
    executor: &Executor<'_>,
    time: &Input,
    known: Option<&Calendar>,
) -> Result<(Vec<f64>, Calendar)> {
    let read = |form| latest_times(executor, &[Input { form, ..time.clone() }]);
    if known.is_none()
        && time.has_clock()
        && let (times, Some(calendar)) = read(Form::Clock)?
        && calendar.follows_clocks()
    {
        return Ok((times, calendar.on_clock()));
    }
    let ((times, own), name) = (read(known.map_or(Form::Numbers, Calendar::form))?, &time.name);
    let closest =
        times.array_windows().min_by(|[a, b], [c, d]| (b - a).total_cmp(&(d - c))).copied();
    let error = match (known.map(|known| known.observing(times.iter().copied())).or(own), closest) {
        _ if times.is_empty() => Error::data(format!("no row has a value of `{name}`")),
        (Some(calendar), _) => return Ok((times, calendar)),
        (None, None) => {
            Error::data(format!("`{name}` has only one value, so it shows no step of time"))
        }
        (None, Some(pair)) => {
            let [earlier, later] = pair.map(|value| time.field.kind.label(value));
            Error::data(format!("the values of `{name}` keep to no step of time; the closest are {earlier} and {later}"))
                .help(format!("round them, or give {TIME} a column that numbers the periods"))
        }
    };
    Err(error.at(Place::whole(executor.source().name())).in_column(name))
}

/// Gives a design's lags their calendar, unless they have it. That must come before any other pass.
pub(crate) fn learn_step(executor: &Executor<'_>, design: &mut Design) -> Result<()> {
    let Some(series) = design.frame.series().filter(|series| series.calendar.is_none()) else {
        return Ok(());
    };
    executor.require_order("a lag")?;
    let (_, calendar) = all_times(executor, &series.time, None)?;
    design.frame.set_calendar(Some(calendar));
    Ok(())
}
