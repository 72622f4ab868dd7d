//! Tail probabilities and quantiles that stay accurate far into the tail.
//!
//! Every tail is an incomplete gamma or beta function. cdflib supplies those down to [`FAR`];
//! beyond it they are the density over a continued fraction, taken in logarithms.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, TAU};
use std::ops::Range;

use cdflib::special::internal::{bcorr, dstrem, rlog1, stvaln};
use cdflib::special::{beta_log, cumnor, dt1, error_f, gamma_log, try_beta_inc, try_gamma_inc};

/// Tails below this are computed in logarithms.
const FAR: f64 = 1e-200;

/// Ratios to the mode at which a log density is a small difference of large terms, and so is
/// taken from Stirling's series.
const NEAR_MODE: Range<f64> = 0.0625..16.0;

/// Stands in for infinite degrees of freedom: as good as the limit, yet safe to multiply.
const HUGE_DF: f64 = 1e60;

/// The reference distribution of a test statistic.
///
/// Degrees of freedom may be fractional or infinite. Where they are not positive, or an argument
/// is NaN, the result is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Distribution {
    /// The standard normal.
    Normal,
    /// Student's t, with its degrees of freedom.
    T(f64),
    /// Chi-squared, with its degrees of freedom.
    ChiSquared(f64),
    /// F, with the degrees of freedom of its numerator and denominator.
    F(f64, f64),
}

impl Distribution {
    /// Student's t, or the normal if there are no degrees of freedom to count.
    pub fn student(df: Option<f64>) -> Self {
        df.map_or(Self::Normal, Self::T)
    }

    /// The probability of a value above `x`.
    pub fn upper_tail(self, x: f64) -> f64 {
        match self.is_symmetric() {
            true if x < 0.0 => 1.0 - 0.5 * self.two_sided(x),
            true => 0.5 * self.two_sided(x),
            false => self.two_sided(x.clamp(0.0, f64::INFINITY)),
        }
    }

    /// The natural logarithm of [`upper_tail`](Self::upper_tail), finite long after that is zero.
    #[cfg(test)]
    fn ln_upper_tail(self, x: f64) -> f64 {
        match self.is_symmetric() {
            true if x < 0.0 => (-0.5 * self.two_sided(x)).ln_1p(),
            true => self.at(x).ln_above() - LN_2,
            false => self.at(x.clamp(0.0, f64::INFINITY)).ln_above(),
        }
    }

    /// The probability of a value further from zero than `x`: the p-value of a z or t statistic.
    pub fn two_sided(self, x: f64) -> f64 {
        if self == Self::Normal && x.abs() < 37.0 {
            return 2.0 * cumnor(x.abs()).1;
        }
        if let Self::T(df) = self
            && let Some(p) = by_finite_series(df, x.abs())
        {
            return p;
        }
        self.at(x.abs()).above()
    }

    /// The value whose upper tail is `p`, or NaN if `p` is no probability.
    pub fn upper_quantile(self, p: f64) -> f64 {
        if !self.is_valid() || !(0.0..=1.0).contains(&p) {
            f64::NAN
        } else if !self.is_symmetric() {
            self.magnitude_quantile(p)
        } else if p > 0.5 {
            -self.magnitude_quantile(2.0 * (1.0 - p))
        } else {
            self.magnitude_quantile(2.0 * p)
        }
    }

    fn is_symmetric(self) -> bool {
        matches!(self, Self::Normal | Self::T(_))
    }

    fn is_valid(self) -> bool {
        match self {
            Self::Normal => true,
            Self::T(df) | Self::ChiSquared(df) => df > 0.0,
            Self::F(df1, df2) => df1 > 0.0 && df2 > 0.0,
        }
    }

    /// Places `x ≥ 0` in the distribution of the absolute value.
    fn at(self, x: f64) -> Point {
        let half = |df: f64| 0.5 * df.min(HUGE_DF);
        match self {
            _ if x.is_nan() || !self.is_valid() => Point::Certain { above: f64::NAN },
            _ if x == 0.0 => Point::Certain { above: 1.0 },
            _ if x == f64::INFINITY => Point::Certain { above: 0.0 },
            Self::ChiSquared(f64::INFINITY) => Point::Certain { above: 1.0 },
            Self::Normal | Self::T(f64::INFINITY) => Point::gamma(0.5, 0.5 * x * x),
            Self::ChiSquared(df) => Point::gamma(0.5 * df, 0.5 * x),
            Self::T(df) => Point::Beta(Beta::new(half(df), 0.5, x * x, 2.0 * x.ln())),
            Self::F(df1, df2) => Point::Beta(Beta::new(half(df2), half(df1), x, x.ln())),
        }
    }

    /// The `x ≥ 0` that the absolute value exceeds with probability `p`.
    fn magnitude_quantile(self, p: f64) -> f64 {
        let tail = 0.5 * p;
        match self {
            _ if p == 0.0 => f64::INFINITY,
            _ if p == 1.0 => 0.0,
            Self::Normal if (1e-20..0.999).contains(&p) => normal_quantile(tail),
            Self::Normal => self.solve(p, (-stvaln(p)).max(1.0 - p), 1.0),
            Self::T(df) => self.solve(p, dt1(1.0 - tail, tail, df).max(1.0 - p), 1.0),
            Self::ChiSquared(f64::INFINITY) => f64::INFINITY,
            Self::ChiSquared(df) => self.solve(p, df, (2.0 / df).sqrt()),
            Self::F(df1, df2) => self.solve(p, 1.0, (2.0 / df1 + 2.0 / df2).sqrt()),
        }
    }

    /// Newton's method on the logarithm of the smaller tail, which is concave in `ln x`.
    ///
    /// `spread` is roughly the standard deviation of `ln x`. Steps start no longer than that, and
    /// one that leaves the bracket gives way to bisection.
    fn solve(self, p: f64, guess: f64, spread: f64) -> f64 {
        let ln_power = if self.is_symmetric() { LN_2 } else { 0.0 };
        let (mut low, mut high) = (0.0, f64::INFINITY);
        let mut x = guess.clamp(f64::MIN_POSITIVE, f64::MAX);
        let mut reach = spread.max(f64::EPSILON);
        for _ in 0..200 {
            let point = self.at(x);
            let ln_tail = if p > 0.5 { point.tails().0.ln() } else { point.ln_above() };
            let shortfall = if p > 0.5 { (1.0 - p).ln() - ln_tail } else { ln_tail - p.ln() };
            let mut step = shortfall * (ln_tail - point.ln_density() - ln_power).exp();
            if step.abs() <= (1e-8 * spread.min(1.0)).max(f64::EPSILON) {
                return x + x * step;
            }
            (low, high) = if shortfall > 0.0 { (x, high) } else { (low, x) };
            if low == f64::MAX || high == f64::MIN_POSITIVE {
                return if shortfall > 0.0 { f64::INFINITY } else { 0.0 };
            }
            if step.is_nan() || step.abs() > reach {
                step = reach.copysign(shortfall);
                reach *= 2.0;
            }
            x = (x * step.exp()).clamp(f64::MIN_POSITIVE, f64::MAX);
            if x <= low || x >= high {
                x = low.sqrt() * high.sqrt();
            }
        }
        x
    }
}

/// The two-sided tail of t on few whole degrees of freedom, by a short sum (Abramowitz and
/// Stegun, 26.7.3 and 26.7.4). It is a difference from 1, so small tails are declined.
fn by_finite_series(df: f64, t: f64) -> Option<f64> {
    let whole = Some(df as u32)
        .filter(|&whole| f64::from(whole) == df && (1..=128).contains(&whole) && t < 2.3)?;
    let (sine, squared_cosine) = (t / (df + t * t).sqrt(), df / (df + t * t));
    let (mut term, mut sum) = (1.0, 0.0);
    for k in (1 + whole % 2..whole).step_by(2).map(f64::from) {
        sum += term;
        term *= squared_cosine * k / (k + 1.0);
    }
    let within = match whole % 2 {
        0 => sine * sum,
        _ => FRAC_2_PI * ((t / df.sqrt()).atan() + sine * squared_cosine.sqrt() * sum),
    };
    Some(1.0 - within)
}

/// The normal quantile for an upper tail `p` that is neither tiny nor close to a half: one
/// Halley step completes a guess of eight digits.
fn normal_quantile(p: f64) -> f64 {
    let z = -stvaln(p);
    let excess =
        if p > 0.25 { (0.5 - p) - 0.5 * error_f(z * FRAC_1_SQRT_2) } else { cumnor(z).1 - p };
    let step = excess * TAU.sqrt() * (0.5 * z * z).exp();
    z + step / (1.0 - 0.5 * z * step)
}

/// A value within a distribution on the positive numbers.
#[derive(Clone, Copy)]
enum Point {
    /// The answer needs no computing.
    Certain {
        above: f64,
    },
    /// The value `x` of a gamma variable of shape `a`.
    Gamma {
        a: f64,
        x: f64,
    },
    Beta(Beta),
}

impl Point {
    fn gamma(a: f64, x: f64) -> Self {
        if x.is_finite() { Self::Gamma { a, x } } else { Self::Certain { above: 0.0 } }
    }

    /// The probabilities below and above. The latter is zero where it needs logarithms.
    fn tails(self) -> (f64, f64) {
        match self {
            Self::Certain { above } => Some((1.0 - above, above)),
            Self::Gamma { a, x } => try_gamma_inc(a, x).ok(),
            Self::Beta(Beta { w, .. }) if w < f64::MIN_POSITIVE => {
                Some((-self.ln_far_tail().exp_m1(), 0.0))
            }
            Self::Beta(Beta { a, b, w, y, .. }) => {
                try_beta_inc(a, b, w, y).ok().map(|(above, below)| (below, above))
            }
        }
        .unwrap_or((f64::NAN, f64::NAN))
    }

    fn above(self) -> f64 {
        let (_, above) = self.tails();
        if above < FAR { self.ln_far_tail().exp() } else { above }
    }

    fn ln_above(self) -> f64 {
        match self.tails() {
            (_, above) if above < FAR => self.ln_far_tail(),
            (below, _) if below < 0.5 => (-below).ln_1p(),
            (_, above) => above.ln(),
        }
    }

    fn ln_far_tail(self) -> f64 {
        let fraction = match self {
            Self::Certain { above } => return above.ln(),
            Self::Gamma { a, x } => {
                continued_fraction(x - a + 1.0, |n| (n * (a - n), x - a + 1.0 + 2.0 * n))
            }
            Self::Beta(beta) => beta.fraction(),
        };
        self.ln_density() - fraction.ln()
    }

    /// The logarithm of the density of the variable's logarithm.
    fn ln_density(self) -> f64 {
        match self {
            Self::Certain { .. } => f64::NEG_INFINITY,
            Self::Gamma { a, x } if a >= 8.0 && NEAR_MODE.contains(&(x / a)) => {
                0.5 * (a / TAU).ln() - dstrem(a) - a * rlog1((x - a) / a)
            }
            Self::Gamma { a, x } => a * x.ln() - x - gamma_log(a),
            Self::Beta(beta) => beta.ln_density(),
        }
    }
}

/// The value `f` of an F variable on `2b` and `2a` degrees of freedom. Its upper tail is the
/// incomplete beta function `I_w(a, b)`, where `w = a / (a + bf)` and `y = 1 - w`.
#[derive(Clone, Copy)]
struct Beta {
    a: f64,
    b: f64,
    f: f64,
    /// Still finite where `f`, a squared t statistic, overflows.
    ln_f: f64,
    w: f64,
    y: f64,
}

impl Beta {
    fn new(a: f64, b: f64, f: f64, ln_f: f64) -> Self {
        let odds = b / a * f;
        let w = 1.0 / (1.0 + odds);
        Self { a, b, f, ln_f, w, y: if odds < 1.0 { odds * w } else { 1.0 - w } }
    }

    fn ln_density(self) -> f64 {
        let Self { a, b, f, ln_f, w, y } = self;
        if a.min(b) >= 8.0 && NEAR_MODE.contains(&f) {
            let deviance = a * rlog1(b / a * (1.0 - f) * w) + b * rlog1((f - 1.0) * w);
            return 0.5 * (a / (a + b) * b / TAU).ln() - bcorr(a, b) - deviance;
        }
        let ln_odds = ln_f + (b / a).ln();
        let ln_larger = (-w.min(y)).ln_1p();
        let ln_ratio = if w < y { -a * ln_odds } else { b * ln_odds };
        (a + b) * ln_larger + ln_ratio - beta_log(a, b)
    }

    /// The density over the upper tail, in the form of DiDonato and Morris (1992), which does not
    /// cancel when `w` is close to one.
    fn fraction(self) -> f64 {
        let Self { a, b, w, y, .. } = self;
        let gap = a * y - b * w + 1.0;
        continued_fraction(a / (a + 1.0) * gap, |n| {
            let share = n * (b - n) * w / (a + 2.0 * n - 1.0);
            let numerator = (a + n - 1.0) / (a + 2.0 * n - 1.0) * (a + b + n - 1.0) * w * share;
            (numerator, n + share + (a + n) / (a + 2.0 * n + 1.0) * (gap + n * (1.0 + y)))
        })
    }
}

/// Evaluates `first + p₁ / (q₁ + p₂ / (q₂ + …))` by Lentz's method, where `term(n) = (pₙ, qₙ)`.
fn continued_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut upper, mut lower) = (first, first, f64::INFINITY);
    for n in 1..200 {
        let (p, q) = term(f64::from(n));
        (upper, lower) = (q + p / upper, q + p / lower);
        value *= upper / lower;
        if (upper / lower - 1.0).abs() <= f64::EPSILON {
            break;
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::Distribution::{self, ChiSquared, F, Normal, T};

    const INF: f64 = f64::INFINITY;

    #[track_caller]
    fn assert_close(found: f64, expected: f64, relative: f64, case: impl std::fmt::Debug) {
        let close = found == expected || (found / expected - 1.0).abs() <= relative;
        assert!(close, "{case:?}: found {found:e}, expected {expected:e}");
    }

    fn with_df(dfs: &[f64]) -> Vec<Distribution> {
        let each =
            |&df: &f64| dfs.iter().map(move |&df2| F(df, df2)).chain([T(df), ChiSquared(df)]);
        dfs.iter().flat_map(each).chain([Normal]).collect()
    }

    #[test]
    fn tails_and_quantiles_match_mpmath() {
        let rows: Vec<_> = include_str!("../../tests/data/tails.csv").lines().skip(1).collect();
        assert_eq!(rows.len(), 1058);
        for row in rows {
            let (name, numbers) = row.split_once(',').unwrap();
            let numbers: Vec<f64> = numbers.split(',').map(|cell| cell.parse().unwrap()).collect();
            let [df1, df2, x, p, ln_p] = numbers[..] else { panic!("{row}") };
            // Rounding x alone moves these tails by some sqrt(df) units in the last place.
            let (distribution, df) = match name {
                "n" => (Normal, 0.0),
                "t" => (T(df1), 0.0),
                "chi" => (ChiSquared(df1), df1),
                _ => (F(df1, df2), df1.min(df2)),
            };
            let tolerance = 1e-12 + 1e-14 * df.sqrt();
            assert_close(distribution.upper_tail(x), p, tolerance, row);
            assert_close(distribution.ln_upper_tail(x), ln_p, tolerance, row);
            if p > 0.0 {
                assert_close(distribution.upper_quantile(p), x, 1e-12, row);
            }
        }
    }

    #[test]
    fn closed_forms_hold_on_both_sides_of_the_median() {
        for p in [1e-300, 1e-30, 1e-5, 0.3, 0.5 - 1e-15, 0.5 + 1e-9, 0.7, 0.999, 1.0 - 1e-15_f64] {
            let t = (1.0 - 2.0 * p) / (2.0 * p * (1.0 - p)).sqrt();
            let cases = [
                (T(2.0), t),
                (ChiSquared(2.0), -2.0 * p.ln()),
                (F(2.0, 2.0), (1.0 - p) / p),
                (F(2.0, INF), -p.ln()),
                (F(INF, 2.0), -1.0 / (-p).ln_1p()),
                (T(INF), Normal.upper_quantile(p)),
            ];
            for case @ (distribution, x) in cases {
                assert_close(distribution.upper_quantile(p), x, 1e-12, case);
                assert_close(distribution.upper_tail(x), p, 1e-12, case);
                assert_close(distribution.ln_upper_tail(x), p.ln(), 1e-12, case);
            }
        }
    }

    #[test]
    fn quantiles_invert_tails() {
        for distribution in with_df(&[0.01, 0.5, 1.0, 3.0, 40.0, 1e4, 1e9, 1e15, INF]) {
            for p in [1e-310, 1e-250, 1e-21, 1e-19, 1e-3, 0.4, 0.6, 0.99, 1.0 - 1e-12_f64] {
                let x = distribution.upper_quantile(p);
                let margin = x.abs() * 1e-10 + f64::MIN_POSITIVE;
                let below = distribution.ln_upper_tail((x - margin).min(f64::MAX));
                let above = distribution.ln_upper_tail((x + margin).max(f64::MIN));
                let brackets = (x == -INF || below >= p.ln()) && above <= p.ln();
                assert!(brackets, "{distribution:?} at {p:e}: {x:e}");
            }
        }
    }

    #[test]
    fn tails_fall_from_one_to_zero() {
        let xs = [-INF, -1e300, -2.0, 0.0, 5e-324, 1e-160, 0.9, 1.0, 40.0, 1e160, f64::MAX, INF];
        for distribution in with_df(&[1e-3, 1.0, 17.0, 1e12, 1e300, INF]) {
            let tails = xs.map(|x| distribution.upper_tail(x));
            assert_eq!((tails[0], tails[11]), (1.0, 0.0), "{distribution:?}");
            assert!(tails.is_sorted_by(|a, b| a >= b), "{distribution:?}: {tails:?}");
            let logs = xs.map(|x| distribution.ln_upper_tail(x));
            assert!(logs.is_sorted_by(|a, b| a >= b), "{distribution:?}: {logs:?}");
        }
        assert_eq!((T(3.0).two_sided(0.0), T(3.0).upper_quantile(0.5)), (1.0, 0.0));
        assert_eq!(T(3.0).two_sided(-2.0), 2.0 * T(3.0).upper_tail(2.0));
    }

    #[test]
    fn what_is_undefined_is_nan() {
        let bad_df = [T(0.0), T(f64::NAN), ChiSquared(-1.0), F(1.0, 0.0), F(f64::NAN, 1.0)];
        let bad_argument = with_df(&[3.0, INF]).into_iter().map(|each| (each, f64::NAN));
        for (each, x) in bad_argument.chain(bad_df.map(|each| (each, 0.5))) {
            let results = [each.upper_tail(x), each.ln_upper_tail(x), each.upper_quantile(x)];
            assert!(results.iter().all(|result| result.is_nan()), "{each:?}: {results:?}");
        }
        assert!(Normal.upper_quantile(1.5).is_nan());
    }

    #[test]
    fn the_finite_series_equals_the_incomplete_beta_function() {
        for (df, t) in
            (1..=128).flat_map(|df| (0..23).map(move |t| (f64::from(df), 0.1 * f64::from(t))))
        {
            let (found, plain) =
                (super::by_finite_series(df, t).unwrap(), Distribution::T(df).at(t).above());
            assert!((found / plain - 1.0).abs() < 2e-13, "{df} {t}: {found} {plain}");
        }
    }
}
