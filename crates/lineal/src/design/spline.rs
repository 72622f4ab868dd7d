//! Natural cubic splines: cubic between knots, with two continuous derivatives, and straight beyond.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use super::expr::map;
use super::values::Binder;
use super::{Expr, TransformKind};
use crate::base::Result;
use crate::formula::{Argument, Node};

/// The most columns of one spline.
const MAX_DF: usize = 50;

/// What a formula says of a spline's knots. The rows settle the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Knots {
    pub df: usize,
    /// By default, at evenly spaced quantiles.
    pub inner: Option<Vec<f64>>,
    /// By default, at the least and the greatest value.
    pub boundary: Option<[f64; 2]>,
}

/// A cubic's coefficients, from the constant up.
type Cubic = [f64; 4];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub(crate) struct Spline {
    pub knots: Vec<f64>,
    /// By column, and by how many knots a value has reached: a cubic in the distance from the last
    /// of those, or from the first knot, as a share of the knots' range.
    pub pieces: Vec<Vec<Cubic>>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    knots: Vec<f64>,
}

impl TryFrom<Saved> for Spline {
    type Error = &'static str;

    fn try_from(saved: Saved) -> Result<Self, Self::Error> {
        Self::new(saved.knots).ok_or("a spline's knots must rise")
    }
}

impl From<Spline> for Saved {
    fn from(spline: Spline) -> Self {
        Self { knots: spline.knots }
    }
}

impl Spline {
    /// From all its knots, the boundary's too. The columns are the B-splines but the first, turned
    /// by Householder's reflections so that all but two are straight at both ends, as R's are.
    pub fn new(knots: Vec<f64>) -> Option<Self> {
        let (first, count) = (*knots.first()?, knots.len());
        let range = knots[count - 1] - first;
        if !knots.is_sorted_by(|a, b| a < b)
            || !(2..=MAX_DF + 1).contains(&count)
            || !range.is_finite()
        {
            return None;
        }
        let shares: Vec<f64> = knots.iter().map(|knot| (knot - first) / range).collect();
        let mut columns: Vec<Vec<Cubic>> = (1..count + 2).map(|at| b_spline(&shares, at)).collect();
        for (end, place) in [1, count].into_iter().enumerate() {
            let mut axis: Vec<f64> = columns[end..].iter().map(|of| of[place][2]).collect();
            axis[0] += crate::base::norm(&axis).copysign(if axis[0] < 0.0 { -1.0 } else { 1.0 });
            let twice = 2.0 / axis.iter().map(|of| of * of).sum::<f64>();
            for (piece, power) in (0..=count).flat_map(|piece| (0..4).map(move |of| (piece, of))) {
                let along: f64 =
                    columns[end..].iter().zip(&axis).map(|(of, by)| of[piece][power] * by).sum();
                columns[end..]
                    .iter_mut()
                    .zip(&axis)
                    .for_each(|(of, by)| of[piece][power] -= twice * along * by);
            }
        }
        let mut pieces = columns.split_off(2);
        for column in &mut pieces {
            column[0] = [column[1][0], column[1][1], 0.0, 0.0];
            column[count][2..].fill(0.0);
        }
        Some(Self { knots, pieces })
    }

    /// The cubic that holds a value, where it lies in that, and how that place changes with it.
    #[inline(always)]
    fn piece(&self, pieces: &[Cubic], x: f64) -> (Cubic, f64, f64) {
        let (knots, unit) =
            (&self.knots[..], (self.knots[self.knots.len() - 1] - self.knots[0]).recip());
        let reached = knots.iter().filter(|&&knot| knot <= x).count();
        (pieces[reached], (x - knots[reached.max(1) - 1]) * unit, unit)
    }

    pub fn apply(&self, column: usize, values: &mut [f64]) {
        let Some(pieces) = self.pieces.get(column) else { return values.fill(f64::NAN) };
        map(values, |x| {
            let ([a, b, c, d], t, _) = self.piece(pieces, x);
            a + t * (b + t * (c + t * d))
        });
    }

    pub fn slope(&self, column: usize, x: f64) -> f64 {
        self.pieces.get(column).map_or(f64::NAN, |pieces| {
            let ([_, b, c, d], t, unit) = self.piece(pieces, x);
            unit * (b + t * (2.0 * c + 3.0 * t * d))
        })
    }
}

/// One cubic B-spline by Cox and de Boor's recurrence, about each knot after a place left empty.
/// About the last knot it is the piece that ends there.
fn b_spline(knots: &[f64], index: usize) -> Vec<Cubic> {
    let last = knots.len() - 1;
    let padded = |at: usize| knots[at.saturating_sub(3).min(last)];
    let about = |place: usize| {
        let interval = place.min(last - 1) + 3;
        let mut lower: Vec<Cubic> =
            (index..index + 4).map(|at| [f64::from(at == interval), 0.0, 0.0, 0.0]).collect();
        // A cubic times a line that is 0 at one knot and 1 at another.
        let ramp = |cubic: Cubic, zero: f64, one: f64| -> Cubic {
            let slope = if zero == one { 0.0 } else { (one - zero).recip() };
            from_fn(|at| {
                slope
                    * ((knots[place] - zero) * cubic[at] + if at > 0 { cubic[at - 1] } else { 0.0 })
            })
        };
        for degree in 1..=3 {
            let higher = lower.windows(2).zip(index..).map(|(pair, at)| {
                let rising = ramp(pair[0], padded(at), padded(at + degree));
                let falling = ramp(pair[1], padded(at + degree + 1), padded(at + 1));
                from_fn(|power| rising[power] + falling[power])
            });
            lower = higher.collect();
        }
        lower[0]
    };
    [[0.0; 4]].into_iter().chain((0..=last).map(about)).collect()
}

impl Binder<'_> {
    /// The columns of `ns(x, df)` or `ns(x, knots = c(..))`.
    pub fn spline(&mut self, node: &Node, arguments: &[Argument]) -> Result<Vec<Expr>> {
        let [of, df, inner, boundary] =
            self.arguments(node, arguments, ["x", "df", "knots", "Boundary.knots"])?;
        let formula = self.formula;
        let refuse = |at: &Node, problem: String| {
            formula.error(&at.span, problem).help("write ns(x, 4), or ns(x, knots = c(10, 20))")
        };
        let mut rising = |given: &Node| {
            let mut knots = self.constants(given)?;
            knots.sort_by(f64::total_cmp);
            match knots.is_sorted_by(|a, b| a < b)
                && knots.len() < MAX_DF
                && knots.iter().all(|of| of.is_finite())
            {
                true => Ok(knots),
                false => Err(refuse(
                    given,
                    format!("expected up to {} different knots here", MAX_DF - 1),
                )),
            }
        };
        let inner = inner.map(&mut rising).transpose()?;
        let boundary = boundary.map(|at| {
            rising(at)?
                .try_into()
                .map_err(|_| refuse(at, "expected two boundary knots here".into()))
        });
        let boundary = boundary.transpose()?;
        if boundary.is_some() && inner.is_none() {
            return Err(refuse(node, "boundary knots need `knots` too".into()));
        }
        let df = match (df.map(|df| self.number(df)).transpose()?.map(|of| of.constant()), &inner) {
            (None, Some(inner)) => inner.len() + 1,
            (Some(Some(df)), None) if df.fract() == 0.0 && (1.0..=MAX_DF as f64).contains(&df) => {
                df as usize
            }
            _ => {
                return Err(refuse(
                    df.unwrap_or(node),
                    format!(
                        "ns() needs either whole degrees of freedom from 1 to {MAX_DF}, or knots"
                    ),
                ));
            }
        };
        let of = self.learned_from(of.unwrap_or(node))?;
        let family =
            self.family(node, &of, TransformKind::Spline(Knots { df, inner, boundary }))?;
        Ok((1..=df).map(|degree| Expr::Learned { of: of.clone().into(), family, degree }).collect())
    }
}
