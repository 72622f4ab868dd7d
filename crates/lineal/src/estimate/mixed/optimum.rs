//! From a model's sums to its best variances, or to the reason why it has none.

use super::arrange::{Arranged, Fixed, Grouped};
use super::chart::Chart;
use super::likelihood::{Likelihood, Point};
use super::newton::{End, MAX_STEPS, descend};
use super::search::Search;
use super::surface::{Care, Surface};
use super::system::Solution;
use crate::base::{Double, Error, ErrorKind, Result};
use crate::pass::Executor;

/// Past this cancellation, as where effects are a thousand times the errors, 32 digits are used...
const MOST_PLAIN_CANCELLATION: f64 = 1e6;
/// ...unless the dense tail is larger than this.
const LARGEST_EXACT_TAIL: usize = 500;
/// Past this cancellation, a model with an effect for every row has left its errors nothing; the
/// second will do if the likelihood has gone flat.
const NO_ERRORS: [f64; 2] = [1e5, 1e2];
/// An effect whose share of its estimates' spread is under this is tried at zero.
const NEGLIGIBLE: f64 = 1e-2;

pub(super) struct Optimum {
    pub arranged: Arranged,
    pub point: Point,
    pub solution: Solution,
    pub surface: Surface,
    /// Whether the likelihood is greatest where the errors' variance is zero.
    pub has_no_errors: bool,
}

pub(super) fn no_noise() -> Error {
    Error::model("the model fits the rows exactly, so there is no error to compare groups with")
        .help("check whether the response varies within groups, beyond what the predictors explain")
}

fn too_little_noise() -> Error {
    let problem = "the errors are too small beside the groups' effects to be measured in a model with so many crossed effects or columns";
    Error::new(ErrorKind::Convergence, problem)
        .help("effects so large are hardly shrunk at all, so absorb them: `y ~ x | a + b`")
}

fn undetermined(name: &str) -> Error {
    Error::model(format!("the data cannot determine the variances of `{name}`"))
        .help("check whether it is also a fixed effect, repeats another grouping, or has a slope for a column that is constant in each group")
        .in_column(name)
}

fn not_converged(of: &Arranged) -> Error {
    let help = match of.correlated.iter().any(|set| set.rows.len() > 1) {
        true => "let fewer slopes vary, or make them independent with `||`",
        false => "remove a random term that nearly repeats another",
    };
    let problem = format!("the variances did not converge in {MAX_STEPS} steps");
    Error::new(ErrorKind::Convergence, problem).help(help)
}

impl Optimum {
    pub fn find(
        executor: &Executor<'_>,
        grouped: &Grouped,
        fixed: &Fixed<'_>,
        (df, is_restricted): (f64, bool),
    ) -> Result<Self> {
        let mut arranged = grouped.arrange::<f64>(fixed)?;
        // With an effect for every row the fit can always be made exact, which says nothing.
        let effects = arranged.tiers.last().map_or(0, |tier| tier.end()) + fixed.root.rows.len();
        let is_saturated = effects as u64 >= grouped.measured.moments.n;
        let search = |arranged: &Arranged| {
            let likelihood = Likelihood::new(executor, arranged, df, is_restricted);
            let Search { best, edge, .. } = Search::new(&likelihood)?;
            Result::<_>::Ok((best, edge.filter(|_| !is_saturated)))
        };
        let (mut best, mut edge) = search(&arranged)?;
        let can_be_exact = arranged.equations.tail_size() <= LARGEST_EXACT_TAIL;
        let is_plain = |best: &Point| is_saturated || best.cancellation <= MOST_PLAIN_CANCELLATION;
        if can_be_exact && (edge.is_some() || !best.as_ref().is_some_and(is_plain)) {
            arranged = grouped.arrange::<Double>(fixed)?;
            if edge.is_some() || best.is_none() {
                (best, edge) = search(&arranged)?;
            }
        }
        let out_of_digits = if can_be_exact { no_noise } else { too_little_noise };
        let likelihood = Likelihood::new(executor, &arranged, df, is_restricted);
        let best = best.filter(|best| edge.is_none_or(|edge| best.deviance < edge));
        let best = best.and_then(|best| likelihood.at(best.roots)).ok_or_else(out_of_digits)?;
        let (point, surface) = match descend(&likelihood, best, Care::Exact)? {
            End::Settled(point, surface) => (point, *surface),
            End::Edge(_) => return Err(out_of_digits()),
            End::Moving(_) => return Err(not_converged(&arranged)),
        };
        let chart = Chart::new(&arranged, &point).ok_or_else(out_of_digits)?;
        // There the likelihood is flat in the ratio of the variances, but not in the effects' own.
        let free = surface.undetermined(&likelihood, &chart, &point);
        let has_no_errors =
            is_saturated && point.cancellation > NO_ERRORS[usize::from(free.is_some())];
        if let Some(free) = free.filter(|_| !has_no_errors) {
            let tier = arranged.correlated[arranged.parameters[free].0].tier;
            let grouping = arranged.places.iter().take_while(|&&place| place != tier).count();
            return Err(undetermined(grouped.name(grouping)));
        }
        let point = zeroed(&likelihood, &chart, point);
        let solution = arranged.equations.solve(&point.roots).ok_or_else(out_of_digits)?;
        Ok(Self { arranged, point, solution, surface, has_no_errors })
    }
}

/// Puts at exactly zero whatever is there to within rounding.
fn zeroed(likelihood: &Likelihood<'_>, chart: &Chart<'_>, mut point: Point) -> Point {
    let (ceiling, mut zeros) = (point.bound() + 1e-9, Vec::new());
    for (index, &(set, row, column)) in likelihood.model.parameters.iter().enumerate().rev() {
        if row == column && chart.share(set, row) < NEGLIGIBLE {
            let is_zero = |at: usize| at == index || zeros.contains(&at);
            let roots = chart.with_shares(|at, share| if is_zero(at) { 0.0 } else { share });
            if let Some(zeroed) = likelihood.at(roots).filter(|zeroed| zeroed.deviance <= ceiling) {
                point = zeroed;
                zeros.push(index);
            }
        }
    }
    point
}
