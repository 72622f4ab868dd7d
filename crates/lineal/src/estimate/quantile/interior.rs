//! Quantile regression on rows in memory, by the interior-point method of Frisch and Newton with
//! Mehrotra's correction (Portnoy and Koenker).

use crate::prepare::Rows;

const MOST_STEPS: usize = 100;
/// The gap between the loss and its lower bound, as a share of the loss, at which to stop.
const GAP: f64 = 1e-13;

/// A step that is best for these rows, and a loss that none can beat.
pub(crate) fn minimize(rows: &Rows, share: f64) -> (Vec<f64>, f64) {
    let count = rows.residuals.len();
    let weights: Vec<f64> =
        rows.weights.iter().zip(&rows.counts).map(|(weight, count)| weight * count).collect();
    let mut step = vec![0.0; rows.x.nrows()];
    // Each residual is `above - below`. In the dual, each row's weight is split between `upper` and `lower`.
    let [mut upper, mut lower] = [1.0 - share, share]
        .map(|part| weights.iter().map(|weight| part * weight).collect::<Vec<_>>());
    let start = upper.clone();
    let mut sizes: Vec<f64> = rows
        .residuals
        .iter()
        .zip(&weights)
        .map(|(residual, weight)| residual.abs() * weight)
        .filter(|size| *size > 0.0)
        .collect();
    if sizes.is_empty() {
        return (step, 0.0);
    }
    let middle = sizes.len() / 2;
    let slack = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
    let [mut above, mut below] = [1.0, -1.0].map(|sign: f64| {
        rows.residuals
            .iter()
            .zip(&weights)
            .map(|(residual, weight)| (sign * residual).max(0.0) + slack / weight)
            .collect::<Vec<_>>()
    });
    for _ in 0..MOST_STEPS {
        let gap: f64 =
            (0..count).map(|row| upper[row] * below[row] + lower[row] * above[row]).sum();
        let ease: Vec<f64> = (0..count)
            .map(|row| (above[row] / lower[row] + below[row] / upper[row]).recip())
            .collect();
        // Judged by a usual row, so that outliers and pooled rows do not end it early.
        let solve = rows.normal_equations(&ease).filter(|_| gap > GAP * slack * count as f64);
        let Some(solve) = solve else { break };
        let direction = |wanted: &dyn Fn(usize) -> [f64; 2]| {
            let gaps: Vec<[f64; 2]> = (0..count)
                .map(|row| (wanted(row), row))
                .map(|([a, b], row)| [a / upper[row] - below[row], b / lower[row] - above[row]])
                .collect();
            let pulls: Vec<f64> = (0..count)
                .map(|row| ease[row] * (gaps[row][0] - gaps[row][1]) + upper[row] - start[row])
                .collect();
            let (change, mut reach) = (solve(&rows.sum(&pulls)), [1.0_f64; 2]);
            let moves = rows.along(&change).into_iter().enumerate().map(|(row, along)| {
                let dual = ease[row] * (gaps[row][0] - gaps[row][1] - along);
                let moves = [
                    dual,
                    gaps[row][0] - below[row] / upper[row] * dual,
                    gaps[row][1] + above[row] / lower[row] * dual,
                ];
                reach = [
                    reach[0].max(-dual / upper[row]).max(dual / lower[row]),
                    reach[1].max(-moves[1] / below[row]).max(-moves[2] / above[row]),
                ];
                moves
            });
            let moves: Vec<[f64; 3]> = moves.collect();
            (change, moves, reach.map(|reach| 0.9995 / reach))
        };
        let (_, first, [a, b]) = direction(&|_| [0.0; 2]);
        let left = |(row, [dual, down, up]): (usize, &[f64; 3])| {
            (upper[row] + a * dual) * (below[row] + b * down)
                + (lower[row] - a * dual) * (above[row] + b * up)
        };
        let centre = (first.iter().enumerate().map(left).sum::<f64>() / gap).powi(3) * gap
            / (2 * count) as f64;
        let (change, moves, [a, b]) = direction(&|row| {
            [centre - first[row][0] * first[row][1], centre + first[row][0] * first[row][2]]
        });
        if !change.iter().all(|of| of.is_finite()) {
            break;
        }
        step.iter_mut().zip(change).for_each(|(step, change)| *step += b * change);
        for (row, [dual, down, up]) in moves.into_iter().enumerate() {
            (upper[row], lower[row]) = (upper[row] + a * dual, lower[row] - a * dual);
            (below[row], above[row]) = (below[row] + b * down, above[row] + b * up);
        }
    }
    let left = rows.after(&step);
    let bound = (0..count).map(|row| left[row] * (upper[row] - start[row])).sum();
    (step, bound)
}
