//! What must be learned from the rows before a fit: which to hold out, and what transforms need.

use serde::{Deserialize, Serialize};

use super::expr::Polynomials;
use super::{Design, Expr, Frame, Split};
use crate::formula::Operator;
use crate::moments::{Measured, measure};
use crate::solve::Basis;
use crate::{Error, Executor, Options, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lesson {
    pub name: String,
    pub of: Expr,
    pub goal: Goal,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Goal {
    Center,
    /// Also divide by the standard deviation, with divisor `n - 1`.
    Scale,
    /// Polynomials up to this degree that are orthonormal over the rows, as R's.
    Orthogonal(usize),
}

/// Sets aside the share of the rows that the options ask for, which takes a reading to count them.
pub(crate) fn hold_out(
    executor: &Executor<'_>,
    frame: &mut Frame,
    options: &Options,
) -> Result<()> {
    let Some(share) = options.holdout.filter(|_| frame.subset.split.is_none()) else {
        return Ok(());
    };
    if executor.is_remote() {
        return Err(Error::usage("rows on a cluster have no places to hold a share out by")
            .help("split the data there, and give one part as the holdout"));
    }
    let counted = unweighted(executor, frame, std::iter::empty())?;
    frame.subset.split = Some(Split::new(&counted.read_by_part, share, options.seed.unwrap_or(0)));
    Ok(())
}

pub(crate) fn learn(executor: &Executor<'_>, design: &mut Design) -> Result<()> {
    let lessons = std::mem::take(&mut design.lessons);
    // A transform inside another must be learned first.
    for depth in 0.. {
        let due: Vec<_> =
            lessons.iter().enumerate().filter(|(_, lesson)| nesting(&lesson.of) == depth).collect();
        if due.is_empty() {
            break;
        }
        let frame = &mut design.frame;
        let moments = unweighted(
            executor,
            frame,
            due.iter().map(|(_, lesson)| (*lesson, lesson.of.clone())),
        )?
        .moments;
        for (column, &(family, lesson)) in (1..).zip(&due) {
            let n = moments.n as f64;
            let deviation = moments.spread(column) * (n / (n - 1.0)).sqrt();
            if lesson.goal != Goal::Center && moments.is_constant(column) {
                return Err(too_few_values(lesson));
            }
            let scale = if lesson.goal == Goal::Center { 1.0 } else { deviation };
            frame.learned[family] =
                Polynomials { center: moments.mean(column), scale, ..Polynomials::IDENTITY };
            if let Goal::Orthogonal(degree) = lesson.goal {
                orthogonalize(executor, frame, (family, lesson), degree)?;
            }
        }
    }
    Ok(())
}

pub(super) fn nesting(expr: &Expr) -> usize {
    usize::from(matches!(expr, Expr::Learned { .. }))
        + expr.children().into_iter().map(nesting).max().unwrap_or(0)
}

fn too_few_values(lesson: &Lesson) -> Error {
    Error::model(format!("`{}` needs more distinct values than the rows used have", lesson.name))
        .help("lower the degree, or remove the term")
}

/// The moments of some expressions over the frame's rows, each row counting once.
fn unweighted<'a>(
    executor: &Executor<'_>,
    frame: &Frame,
    columns: impl Iterator<Item = (&'a Lesson, Expr)>,
) -> Result<Measured> {
    let mut rows = Frame {
        inputs: frame.inputs.clone(),
        learned: frame.learned.clone(),
        subset: frame.subset.clone(),
        ..Frame::default()
    };
    rows.weights = frame.weights.map(|weights| {
        let counts = Expr::binary(
            Operator::NotEqual,
            frame.numbers[weights].expr.clone(),
            Expr::Constant(0.0),
        );
        rows.number(&frame.numbers[weights].name, counts)
    });
    let mut design = Design::new(rows);
    for (lesson, expr) in columns {
        design.add_extra(&lesson.name, expr);
    }
    measure(executor, design)
}

/// Reads the recurrence off the regressions of each power on the lower ones.
fn orthogonalize(
    executor: &Executor<'_>,
    frame: &mut Frame,
    (family, lesson): (usize, &Lesson),
    degree: usize,
) -> Result<()> {
    let standard = Expr::Learned { of: lesson.of.clone().into(), family, degree: 1 };
    let powers = (1..=degree as u32)
        .map(|exponent| (lesson, Expr::Power(standard.clone().into(), exponent)));
    let moments = unweighted(executor, frame, powers)?.moments;
    let (mut lead, mut length) = (0.0, (moments.n as f64).sqrt());
    let learned = &mut frame.learned[family];
    learned.constant = 1.0 / length;
    for power in 1..=degree {
        let regression = Basis::new(&moments, 0..power).regress(power);
        if regression.is_exact {
            return Err(too_few_values(lesson));
        }
        let (next_lead, next_length) =
            (regression.estimates[power - 1], regression.residual.value());
        learned.recurrence.push((next_lead - lead, next_length / length));
        (lead, length) = (next_lead, next_length);
    }
    Ok(())
}
