//! A model's errors in units that other models share.

use crate::base::{ErrorKind, Note, Result, finite, note};
use crate::design::Inverse;
use crate::fit::Fit;
use crate::pass::Executor;
use crate::prepare::{BackTransform, CrossValidation};
use crate::source::RowId;

/// The RMSE on the fitted rows, in the units of the response's column if there is a way back.
pub(super) fn fitted(executor: &Executor<'_>, fit: &Fit) -> Result<Option<f64>> {
    let Some(inverse) = Inverse::of_transformed(&fit.design) else { return Ok(fit.rmse) };
    if inverse.is_affine() {
        return Ok(fit.rmse.map(|rmse| (inverse.apply(rmse) - inverse.apply(0.0)).abs()));
    }
    let Some(smearing) = fit.model.smearing.clone() else { return Ok(None) };
    let back = BackTransform::new(&fit.measured(executor)?.design, inverse, &fit.model.line);
    Ok(finite(back.misses(executor, vec![smearing])?[0].rmse()))
}

/// Each fit's cross-validation, on the rows that all can predict if they have closed forms.
pub(super) fn validated(
    executor: &Executor<'_>,
    fits: &[Fit],
    notes: &mut Vec<Note>,
) -> Result<Vec<Option<CrossValidation>>> {
    let closed_form = |fit: &Fit| {
        fit.spec
            .profile
            .closed_form
            .filter(|_| !fit.is_shrunken() && fit.sigma.is_some() && fit.n >= 2)
    };
    let validate = |fit: &Fit, left_out: &[RowId]| {
        let is_done = left_out.is_empty() && fit.cv.as_ref().is_some_and(|cv| cv.n_dropped == 0);
        let Some(train) = closed_form(fit).filter(|_| !is_done) else {
            return Ok((fit.cv.clone(), None));
        };
        let found = fit.spec.task(Some(executor)).cross_validate(
            &*fit.measured(executor)?,
            train,
            left_out,
        );
        found.map(|(cv, unscored)| (Some(cv), unscored))
    };
    let (mut found, mut left_out) = (vec![None; fits.len()], Vec::new());
    for ((fit, found), label) in fits.iter().zip(&mut found).zip(1..) {
        match validate(fit, &[]) {
            Ok((cv, unscored)) => {
                *found = cv;
                left_out.extend(unscored.into_iter().flatten());
            }
            Err(error) if error.kind != ErrorKind::Model => return Err(error),
            Err(error) => notes.push(note!(
                NotScored,
                "Model ({label}) is not cross-validated: {}.",
                error.problem
            )),
        }
    }
    left_out.sort_unstable();
    left_out.dedup();
    for (fit, found) in fits.iter().zip(&mut found) {
        if found.as_ref().is_some_and(|cv| cv.n_dropped < left_out.len() as u64) {
            *found = match validate(fit, &left_out) {
                Err(error) if error.kind == ErrorKind::Model => None,
                again => again?.0,
            };
        }
    }
    Ok(found)
}
