//! What transforms must learn from the rows before a fit.

use super::steps::calendar_of;
use super::{Ranked, quantiles};
use crate::base::{Error, Result, words};
use crate::design::{
    Design, Expr, Frame, Knots, PendingTransform, Polynomials, Spline, Transform, TransformKind,
};
use crate::moments::{Basis, Measured};
use crate::pass::Executor;

pub(crate) fn learn(executor: &Executor<'_>, design: &mut Design) -> Result<()> {
    super::learn_step(executor, design)?;
    let pending = std::mem::take(&mut design.pending);
    // A transform inside another must be learned first.
    for depth in 0.. {
        let is_due = |(_, of): &(usize, &PendingTransform)| of.of.learned_depth() == depth;
        let mut due: Vec<_> = pending.iter().enumerate().filter(is_due).collect();
        if due.is_empty() {
            break;
        }
        let frame = &mut design.frame;
        let knots = |&(family, transform): &(usize, &'_ PendingTransform)| match &transform.kind {
            TransformKind::Spline(knots) => Some((family, transform.clone(), knots.clone())),
            _ => None,
        };
        place_knots(executor, frame, &due.iter().filter_map(knots).collect::<Vec<_>>())?;
        for (family, transform) in due.iter().filter(|(_, of)| of.kind == TransformKind::Steps) {
            // Values that keep to no step count in their own units. A cycle goes on through holidays.
            if let (_, Some(calendar)) = calendar_of(executor, frame, &transform.of)? {
                frame.learned[*family] = Transform::Steps(calendar.through_holidays());
            }
        }
        due.retain(|of| knots(of).is_none() && of.1.kind != TransformKind::Steps);
        if due.is_empty() {
            continue;
        }
        let columns = due.iter().map(|(_, transform)| (*transform, transform.of.clone()));
        let moments = unweighted(executor, frame, columns)?.moments;
        for (column, &(family, transform)) in (1..).zip(&due) {
            let n = moments.n as f64;
            let deviation = moments.spread(column) * (n / (n - 1.0)).sqrt();
            if transform.kind != TransformKind::Center && moments.is_constant(column) {
                return Err(too_few_values(transform));
            }
            let center = moments.mean(column);
            let standard = Polynomials { center, scale: deviation, ..Polynomials::IDENTITY };
            frame.learned[family] = Transform::Polynomials(match transform.kind {
                TransformKind::Center => Polynomials { scale: 1.0, ..standard },

                TransformKind::Orthogonal(degree) => {
                    frame.learned[family] = Transform::Polynomials(standard.clone());
                    orthogonalize(executor, frame, (family, transform), standard, degree)?
                }
                _ => standard,
            });
        }
    }
    Ok(())
}

fn place_knots(
    executor: &Executor<'_>,
    frame: &mut Frame,
    splines: &[(usize, PendingTransform, Knots)],
) -> Result<()> {
    let mut rows = frame.bare();
    let wanted = splines.iter().map(|(_, transform, knots)| {
        let pieces = if knots.inner.is_some() { 1 } else { knots.df };
        let shares = (0..=pieces).map(|at| at as f64 / pieces as f64).collect();
        (Ranked::Number(rows.number(&transform.name, transform.of.clone())), shares)
    });
    let wanted: Vec<_> = wanted.collect();
    // The fit will say why there are no rows.
    let found = if wanted.is_empty() { None } else { quantiles(executor, &rows, wanted)? };
    for ((family, transform, given), found) in splines.iter().zip(found.into_iter().flatten()) {
        if found.distinct <= given.df {
            return Err(too_few_values(transform));
        }
        let (name, all) = (&transform.name, found.values);
        let [low, high] = given.boundary.unwrap_or([all[0], all[all.len() - 1]]);
        let knots =
            [&[low], given.inner.as_deref().unwrap_or(&all[1..all.len() - 1]), &[high]].concat();
        let [low, high] = [low, high].map(|end| words::number(end, 6));
        frame.learned[*family] = Transform::Spline(Spline::new(knots).ok_or_else(|| match given.inner {
            Some(_) => Error::model(format!("the knots of `{name}` must lie between {low} and {high}"))
                .help("give knots among the values of the rows used"),
            None => Error::model(format!("so many rows share a value that some knots of `{name}` coincide"))
                .help(format!("use fewer degrees of freedom, or give knots between {low} and {high}: ns(x, knots = c(..))")),
        })?);
    }
    Ok(())
}

fn too_few_values(transform: &PendingTransform) -> Error {
    Error::model(format!("`{}` needs more distinct values than the rows used have", transform.name))
        .help("give it fewer columns, or use factor()")
}

/// The moments of some expressions over the frame's rows, each row counting once.
fn unweighted<'a>(
    executor: &Executor<'_>,
    frame: &Frame,
    columns: impl Iterator<Item = (&'a PendingTransform, Expr)>,
) -> Result<Measured> {
    let mut design = Design::new(frame.bare());
    for (transform, expr) in columns {
        design.add_extra(&transform.name, expr);
    }
    Measured::new(executor, design)
}

/// Reads the recurrence off the regressions of each power on the lower ones.
fn orthogonalize(
    executor: &Executor<'_>,
    frame: &Frame,
    (family, transform): (usize, &PendingTransform),
    mut learned: Polynomials,
    degree: usize,
) -> Result<Polynomials> {
    let standard = Expr::Learned { of: transform.of.clone().into(), family, degree: 1 };
    let powers = (1..=degree as u32)
        .map(|exponent| (transform, Expr::Power(standard.clone().into(), exponent)));
    let moments = unweighted(executor, frame, powers)?.moments;
    let (mut lead, mut length) = (0.0, (moments.n as f64).sqrt());
    learned.constant = 1.0 / length;
    for power in 1..=degree {
        let regression = Basis::new(&moments, 0..power).regress(power);
        if regression.is_exact {
            return Err(too_few_values(transform));
        }
        let (next_lead, next_length) =
            (regression.estimates[power - 1], regression.residual.value());
        learned.recurrence.push((next_lead - lead, next_length / length));
        (lead, length) = (next_lead, next_length);
    }
    Ok(learned)
}
