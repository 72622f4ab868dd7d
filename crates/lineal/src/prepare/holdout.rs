//! Sets a share aside before a fit: the last times, or whole clusters, or else rows at random.

use super::keys::distinct;
use crate::base::{Error, HOLDOUT, Result};
use crate::design::{Design, Expr, Label, Split};
use crate::moments::Measured;
use crate::pass::Executor;

/// Takes a reading, to count what is divided. `share` comes with the seed that picks it.
pub(crate) fn hold_out(
    executor: &Executor<'_>,
    design: &mut Design,
    share: Option<(f64, u64)>,
) -> Result<()> {
    let frame = &design.frame;
    let Some((share, seed)) = share.filter(|_| frame.subset.split.is_none()) else { return Ok(()) };
    let lot = |&cluster: &usize| {
        let input = |part: usize| {
            if let Label::Input(at) = frame.factors[part].label { Some(at) } else { None }
        };
        let inputs = frame.ancestry(cluster).into_iter().filter_map(input).collect();
        (&frame.factors[cluster].name, Expr::Lot(inputs, seed))
    };
    let (names, keys): (Vec<_>, Vec<Expr>) = match design.time {
        Some(time) => (vec![&frame.numbers[time].name], vec![frame.numbers[time].expr.clone()]),
        None => design.clusters.iter().map(lot).unzip(),
    };
    let split = if !keys.is_empty() {
        let cut = |(values, name): (Vec<f64>, &String)| {
            let count = values.len();
            let problem = format!("{HOLDOUT} keeps each `{name}` whole, so it needs two or more");
            let held_out =
                (count >= 2).then(|| ((share * count as f64).round() as usize).clamp(1, count - 1));
            Ok(values[count - held_out.ok_or_else(|| Error::model(problem))?])
        };
        let cuts: Result<Vec<f64>> =
            distinct(executor, frame, &keys)?.into_iter().zip(names).map(cut).collect();
        Split::at(keys.into_iter().zip(cuts?).collect())
    } else if executor.is_remote() {
        return Err(Error::usage("rows on Spark have no places to hold a share out by")
            .help("split the data there, and give one part as the holdout"));
    } else {
        Split::shuffled(
            &Measured::new(executor, Design::new(frame.bare()))?.read_by_part,
            share,
            seed,
        )
    };
    design.frame.subset.split = Some(split);
    Ok(())
}
