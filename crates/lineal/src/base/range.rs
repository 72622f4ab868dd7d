//! The studentised range, behind Tukey's comparisons of all pairs.
//!
//! Both of its integrals have smooth, bell-shaped integrands, for which the trapezoid rule is best.

use super::Distribution;

const STEP: f64 = 0.2;

/// The probability that the range of so many standard normal values exceeds `width`.
fn normal_range_tail(count: f64, width: f64) -> f64 {
    let below = |z: f64| Distribution::Normal.upper_tail(-z);
    let term = |at: i32| {
        // The greatest value is `z`, and some other lies more than `width` below it.
        let z = 0.5 * width + STEP * f64::from(at);
        let (all, far) = (below(z), below(z - width));
        let some_far = -((count - 1.0) * (-(far / all).min(1.0)).ln_1p()).exp_m1();
        (-0.5 * z * z).exp() * all.powf(count - 1.0) * some_far
    };
    count * STEP / std::f64::consts::TAU.sqrt() * (-36..=36).map(term).sum::<f64>()
}

/// The probability that the largest t statistic among all pairs of `count` means exceeds `t`.
pub(crate) fn tukey_tail(count: usize, df: Option<f64>, t: f64) -> f64 {
    let (count, width) = (count as f64, t.abs() * std::f64::consts::SQRT_2);
    let Some(df) = df.filter(|&df| df < 1e9) else {
        return normal_range_tail(count, width).min(1.0);
    };
    // Over the logarithm of the estimated deviation, about where it adds most.
    let spread = (2.0 * df).sqrt().recip();
    let step = (0.5 * spread).min(0.1);
    let integral = |middle: f64, of: &dyn Fn(f64) -> f64| {
        let (below, above) = ((30.0 / df + 9.0 * spread) / step, (12.0 * spread).min(6.0) / step);
        let places = (-below as i32..=above as i32).map(|at| middle + step * f64::from(at));
        places.map(|u| (df * (u - 0.5 * (2.0 * u).exp_m1())).exp() * of(u.exp())).sum::<f64>()
    };
    let tail =
        integral(-0.5 * (t * t / df).ln_1p(), &|scale| normal_range_tail(count, width * scale));
    (tail / integral(0.0, &|_| 1.0)).min(1.0)
}

/// The statistic whose [`tukey_tail`] is `p`, by secants from those of one test and of Bonferroni's.
pub(crate) fn tukey_quantile(count: usize, df: Option<f64>, p: f64) -> f64 {
    let pairs = (count * (count - 1) / 2) as f64;
    let point = |t: f64| (t, (tukey_tail(count, df, t) / p).ln());
    let single = |p: f64| Distribution::student(df).upper_quantile(p / 2.0);
    let [mut before, mut last] = [p, p / pairs].map(|p| point(single(p)));
    for _ in 0..50 {
        if last.1.abs() < 1e-10 || last.1 == before.1 {
            break;
        }
        (before, last) = (last, point(last.0 - last.1 * (last.0 - before.0) / (last.1 - before.1)));
    }
    last.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_means_have_the_tail_of_t() {
        for df in [1.0, 2.5, 10.0, 300.0, 1e6] {
            for t in [0.0, 0.3, 2.0, 7.0, 25.0] {
                let (found, exact) = (tukey_tail(2, Some(df), t), Distribution::T(df).two_sided(t));
                assert!((found / exact - 1.0).abs() < 1e-8, "{df} {t}: {found} {exact}");
            }
        }
    }
}
