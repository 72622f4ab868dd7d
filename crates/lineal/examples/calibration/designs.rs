//! Data whose truth is known. The coefficient of `x` is zero, and so are those of `x0`, `x1` and
//! the rest unless power is measured.

use lineal::{Fit, Table};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Gamma, Poisson, StandardNormal, StudentT};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

pub struct Design {
    pub name: String,
    pub formula: String,
    pub options: Value,
    /// What to change in the options for the conventional method.
    pub conventional: Value,
    pub draw: Box<dyn Fn(&mut Draw) + Sync>,
    pub measure: Measure,
    /// Whether the data cannot tell, so that there must never be an answer.
    pub is_withheld: bool,
    /// In what percentage of runs there may be none otherwise.
    pub may_withhold: f64,
}

#[derive(Clone, Copy)]
pub enum Measure {
    Coverage { widest: Option<f64> },
    Size { most: f64 },
    Power,
    Forecast { steps: usize },
}

pub struct Draw {
    random: Xoshiro256PlusPlus,
    columns: Vec<(String, Vec<f64>)>,
    /// Each row's cluster.
    groups: Vec<usize>,
    /// The response after the rows end.
    pub future: Vec<f64>,
}

fn add(a: &[f64], times: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + times * b).collect()
}

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            columns: Vec::new(),
            groups: Vec::new(),
            future: Vec::new(),
        }
    }

    pub fn table(&self) -> Table<'_> {
        self.columns
            .iter()
            .fold(Table::new(), |table, (name, values)| table.numbers(name, &values[..]))
    }

    fn set(&mut self, name: &str, values: Vec<f64>) {
        self.columns.retain(|column| column.0 != name);
        self.columns.push((name.to_owned(), values));
    }

    fn get(&self, name: &str) -> &[f64] {
        &self.columns.iter().find(|column| column.0 == name).expect("it has been drawn").1
    }

    fn normals(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.random.sample(StandardNormal)).collect()
    }

    /// Clusters `g` of 10 rows, or of lognormal size about that, whose rows are numbered `t`.
    fn clusters(&mut self, count: usize, unevenness: f64) {
        let size = |draw: f64| (10.0 * (unevenness * draw).exp()).ceil().min(400.0) as usize;
        let sizes: Vec<usize> = self.normals(count).into_iter().map(size).collect();
        self.sized(&sizes);
    }

    fn sized(&mut self, sizes: &[usize]) {
        self.groups =
            sizes.iter().enumerate().flat_map(|(group, &size)| vec![group; size]).collect();
        self.set("g", self.groups.iter().map(|&group| group as f64).collect());
        self.set("t", sizes.iter().flat_map(|&size| (0..size).map(|at| at as f64)).collect());
    }

    /// One normal draw for each value of a column.
    fn by(&mut self, name: &str) -> Vec<f64> {
        let draws =
            self.normals(self.get(name).iter().fold(0.0, |a: f64, &b| a.max(b)) as usize + 1);
        self.get(name).iter().map(|&level| draws[level as usize]).collect()
    }

    /// Half of its variance is shared within clusters.
    fn shared(&mut self) -> Vec<f64> {
        add(&self.by("g"), 1.0, &self.normals(self.groups.len()))
    }

    /// An AR(1) series within each cluster.
    fn series(&mut self, rho: f64) -> Vec<f64> {
        let mut values = self.normals(self.groups.len());
        for row in 1..values.len() {
            if self.groups[row] == self.groups[row - 1] {
                values[row] = rho * values[row - 1] + (1.0 - rho * rho).sqrt() * values[row];
            }
        }
        values
    }

    /// The first clusters are treated from a time on, and their errors have this spread.
    fn treat(&mut self, (treated, from): (usize, f64), spread: f64, errors: Vec<f64>) {
        let rows = || self.groups.iter().zip(self.get("t"));
        let x = rows().map(|(&group, &time)| f64::from(group < treated && time >= from)).collect();
        let y = rows()
            .zip(errors)
            .map(|((&group, _), e)| if group < treated { spread * e } else { e })
            .collect();
        self.set("x", x);
        self.set("y", y);
    }

    fn slopes(&mut self, count: usize, draw: impl Fn(&mut Self) -> Vec<f64>) {
        for name in (0..count).map(|at| format!("x{at}")).chain(["y".to_owned()]) {
            let values = draw(self);
            self.set(&name, values);
        }
    }

    /// The test of ten slopes that knows the covariance of errors drawn by [`Self::shared`].
    pub fn oracle_rejects(&self, fit: &Fit) -> bool {
        let centered = |at: usize| {
            let x = self.get(&format!("x{at}"));
            add(x, -x.iter().sum::<f64>() / x.len() as f64, &vec![1.0; x.len()])
        };
        let x: Vec<Vec<f64>> = (0..10).map(centered).collect();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let sums =
            |x: &[f64]| x.chunks(10).map(|cluster| cluster.iter().sum()).collect::<Vec<f64>>();
        let meat =
            faer::Mat::from_fn(10, 10, |a, b| dot(&x[a], &x[b]) + dot(&sums(&x[a]), &sums(&x[b])));
        let slope = |at: usize| fit.estimate(&format!("x{at}")).unwrap_or(0.0);
        let mut score = faer::Mat::from_fn(10, 1, |a, _| {
            (0..10).map(|b| dot(&x[a], &x[b]) * slope(b)).sum::<f64>()
        });
        meat.llt(faer::Side::Lower)
            .expect("it has full rank")
            .L()
            .solve_lower_triangular_in_place(&mut score);
        // The 95% point of chi-square with 10 degrees of freedom.
        score.squared_norm_l2() > 18.307
    }
}

fn design(name: &str, formula: &str, draw: impl Fn(&mut Draw) + Sync + 'static) -> Design {
    Design {
        name: name.to_owned(),
        formula: formula.to_owned(),
        options: json!({"cluster": ["g"]}),
        conventional: json!({"se": "cr1"}),
        draw: Box::new(draw),
        measure: Measure::Coverage { widest: None },
        is_withheld: false,
        may_withhold: 0.0,
    }
}

fn treated(
    name: &str,
    (clusters, unevenness): (usize, f64),
    treated: usize,
    spread: f64,
) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.clusters(clusters, unevenness);
        let errors = draw.shared();
        draw.treat((treated, 0.0), spread, errors);
    };
    Design { is_withheld: treated == 1, ..design(name, "y ~ x", draw) }
}

fn panel(name: &str, (units, times): (usize, usize), treated: usize) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.sized(&vec![times; units]);
        let errors = draw.series(0.8);
        draw.treat((treated, (times / 2) as f64), 1.0, errors);
    };
    Design {
        is_withheld: treated == 1 || treated + 1 == units,
        ..design(name, "y ~ x | g + t", draw)
    }
}

fn continuous(draw: &mut Draw, (clusters, unevenness): (usize, f64)) {
    draw.clusters(clusters, unevenness);
    let (x, y) = (draw.shared(), draw.shared());
    draw.set("x", x);
    draw.set("y", y);
}

/// Firms of 40 rows, whose workers are drawn at random.
fn movers(name: &str, firms: usize, spells: usize) -> Design {
    design(name, "y ~ x | worker", move |draw| {
        draw.sized(&vec![40; firms]);
        let mut workers: Vec<f64> = (0..40 * firms).map(|row| (row / spells) as f64).collect();
        workers.shuffle(&mut draw.random);
        let (x, y) = (draw.shared(), draw.shared());
        draw.set("worker", workers);
        draw.set("x", x);
        draw.set("y", y);
    })
}

fn two_way(name: &str, formula: &str, (units, times): (usize, usize)) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.sized(&vec![times; units]);
        for name in ["x", "y"] {
            let loadings = add(&draw.by("g"), 1.0, &vec![1.0; units * times]);
            let common: Vec<f64> = draw.by("t").iter().zip(loadings).map(|(a, b)| a * b).collect();
            let values = add(&add(&draw.series(0.7), 1.0, &draw.by("g")), 0.7, &common);
            draw.set(name, values);
        }
    };
    Design { options: json!({"cluster": ["g", "t"]}), ..design(name, formula, draw) }
}

fn instrumented(name: &str, shape: (usize, f64), strength: f64) -> Design {
    design(name, "y ~ 1 | x ~ z", move |draw| {
        continuous(draw, shape);
        let z = draw.shared();
        draw.set("x", add(&add(draw.get("x"), 1.5, draw.get("y")), strength, &z));
        draw.set("z", z);
    })
}

fn logistic(name: &str, shape: (usize, f64), treated: usize) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.clusters(shape.0, shape.1);
        let outcomes = draw.shared().iter().map(|&latent| f64::from(latent > 0.4)).collect();
        draw.treat((treated, 0.0), 1.0, outcomes);
    };
    let options = json!({"cluster": ["g"], "family": "binomial"});
    // Some draws are separated.
    Design { options, may_withhold: 5.0, ..design(name, "y ~ x", draw) }
}

fn intervals() -> Vec<Design> {
    let widest = Measure::Coverage { widest: Some(1.05) };
    vec![
        Design {
            measure: widest,
            ..treated("50 equal clusters, half treated", (50, 0.0), 25, 1.0)
        },
        design("50 of lognormal size", "y ~ x", |draw| continuous(draw, (50, 1.0))),
        treated("50 of lognormal size, half treated", (50, 1.0), 25, 1.0),
        treated("10 of lognormal size, half treated", (10, 1.0), 5, 1.0),
        treated("6 equal, half treated", (6, 0.0), 3, 1.0),
        treated("50 equal, 3 treated", (50, 0.0), 3, 1.0),
        treated("50 equal, 2 treated, with three times the spread", (50, 0.0), 2, 3.0),
        treated("50 equal, 1 treated", (50, 0.0), 1, 1.0),
        design("20 of lognormal size, tails of t(3)", "y ~ x", |draw| {
            continuous(draw, (20, 1.0));
            let heavy = StudentT::new(3.0).expect("3 is positive");
            let effects: Vec<f64> = (0..20).map(|_| draw.random.sample(heavy)).collect();
            let y = draw
                .groups
                .iter()
                .map(|&group| effects[group] + draw.random.sample(heavy))
                .collect();
            draw.set("y", y);
        }),
        design("30 equal, skewed x, spread that grows with it", "y ~ x", |draw| {
            continuous(draw, (30, 0.0));
            let x: Vec<f64> = draw.get("x").iter().map(|x| (x / 2.0).exp()).collect();
            draw.set("y", draw.get("y").iter().zip(&x).map(|(e, x)| e * x.sqrt()).collect());
            draw.set("x", x);
        }),
        panel("Panel of 30 by 20, both absorbed, 5 treated", (30, 20), 5),
        panel("The same, 2 treated", (30, 20), 2),
        panel("The same, 1 treated", (30, 20), 1),
        movers("20 firms, absorbed workers of 2 rows who move", 20, 2),
        movers("The same with 5 rows each", 20, 5),
        two_way("Two-way, 30 by 10", "y ~ x", (30, 10)),
        two_way("Two-way, 12 by 8, both absorbed", "y ~ x | g + t", (12, 8)),
        instrumented("Instruments, 50 of lognormal size", (50, 1.0), 2.0),
        instrumented("Instruments, 10 equal", (10, 0.0), 2.0),
        instrumented("Weak instruments, 30 equal", (30, 0.0), 0.2),
        logistic("Logistic, 30 of lognormal size, half treated", (30, 1.0), 15),
        logistic("Logistic, 30 equal, 4 treated", (30, 0.0), 4),
    ]
}

type Response = fn(&mut Draw) -> Vec<f64>;

/// Beside least squares' classical intervals, or Poisson's for counts.
fn estimators() -> Vec<Design> {
    let heavy: Response = |draw| {
        let heavy = StudentT::new(3.0).expect("3 is positive");
        (0..draw.groups.len()).map(|_| draw.random.sample(heavy)).collect()
    };
    let skewed: Response = |draw| draw.normals(draw.groups.len()).iter().map(|e| e.exp()).collect();
    let uneven: Response = |draw| {
        draw.normals(draw.groups.len())
            .iter()
            .zip(draw.get("x"))
            .map(|(e, x)| e * (0.5 + x.abs()))
            .collect()
    };
    let counts: Response = |draw| {
        draw.normals(draw.groups.len()).iter().map(|e| (1.0 + 0.8 * e).exp().floor()).collect()
    };
    let mixed_counts: Response = |draw| {
        let means = Gamma::new(1.5, 2.0).expect("both are positive");
        let count = |_| {
            let mean: f64 = draw.random.sample(means);
            draw.random.sample(Poisson::new(mean.max(1e-9)).expect("it is positive"))
        };
        (0..draw.groups.len()).map(count).collect()
    };
    let shared_counts: Response =
        |draw| draw.shared().iter().map(|e| (1.0 + 0.6 * e).exp().floor()).collect();
    let cases = [
        ("Huber, tails of t(3)", json!({"loss": "huber"}), heavy),
        ("Huber, hc1, uneven spread", json!({"loss": "huber", "se": "hc1"}), uneven),
        ("Huber, clustered", json!({"loss": "huber", "cluster": ["g"]}), Draw::shared),
        ("MM, tails of t(3)", json!({"loss": "bisquare"}), heavy),
        ("MM, hc1, uneven spread", json!({"loss": "bisquare", "se": "hc1"}), uneven),
        ("MM, clustered", json!({"loss": "bisquare", "cluster": ["g"]}), Draw::shared),
        ("Median, uneven spread", json!({"quantile": 0.5}), uneven),
        ("Median, clustered", json!({"quantile": 0.5, "cluster": ["g"]}), Draw::shared),
        ("Quantile 0.9, lognormal", json!({"quantile": 0.9}), skewed),
        ("Quantile 0.1, lognormal", json!({"quantile": 0.1}), skewed),
        ("Negative binomial", json!({"family": "negbin"}), mixed_counts),
        (
            "Negative binomial, hc1, lognormal counts",
            json!({"family": "negbin", "se": "hc1"}),
            counts,
        ),
        ("Quasi-Poisson, lognormal counts", json!({"family": "quasipoisson"}), counts),
        (
            "Poisson, absorbed and clustered",
            json!({"family": "poisson", "cluster": ["g"]}),
            shared_counts,
        ),
    ];
    let sized = |(name, options, errors): &(&str, Value, Response), rows: usize| {
        let (errors, formula) =
            (*errors, if name.contains("absorbed") { "y ~ x | t" } else { "y ~ x" });
        let draw = move |draw: &mut Draw| {
            continuous(draw, (rows / 10, 0.0));
            let y = errors(draw);
            draw.set("y", y);
        };
        let family = options.get("family").map(|_| "poisson");
        let conventional =
            json!({"loss": null, "quantile": null, "se": null, "cluster": [], "family": family});
        Design {
            options: options.clone(),
            conventional,
            ..design(&format!("{name}; {rows} rows"), formula, draw)
        }
    };
    cases.iter().flat_map(|case| [200, 5_000].map(|rows| sized(case, rows))).collect()
}

/// Past the size at which the jackknife is approximated.
fn large() -> Vec<Design> {
    let controlled = |name: &str, (clusters, unevenness), treated| {
        design(name, "y ~ x + factor(level)", move |draw| {
            draw.clusters(clusters, unevenness);
            let errors = draw.shared();
            draw.treat((treated, 0.0), 1.0, errors);
            let levels = (0..draw.groups.len())
                .map(|_| f64::from(draw.random.random_range(0..150)))
                .collect();
            draw.set("level", levels);
        })
    };
    vec![
        panel("Large: panel of 30 by 400, 5 treated", (30, 400), 5),
        panel("Large: the same, 2 treated", (30, 400), 2),
        panel("Large: the same, 1 treated", (30, 400), 1),
        panel("Large: the same, all but 1 treated", (30, 400), 29),
        controlled("Large: 400 of lognormal size, 150 levels, 3 treated", (400, 1.0), 3),
        Design { is_withheld: true, ..controlled("Large: the same, 1 treated", (400, 1.0), 1) },
        movers("Large: 100 firms, 2,000 absorbed workers who move once", 100, 2),
    ]
}

fn sum_of(count: usize) -> String {
    format!("y ~ {}", (0..count).map(|at| format!("x{at}")).collect::<Vec<_>>().join(" + "))
}

fn joint(name: &str, (clusters, unevenness): (usize, f64), count: usize) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.clusters(clusters, unevenness);
        draw.slopes(count, Draw::shared);
    };
    // Uneven clusters can leave too few degrees of freedom for any test.
    let may_withhold = if unevenness > 0.0 { 100.0 } else { 0.0 };
    Design {
        measure: Measure::Size { most: 7.0 },
        may_withhold,
        ..design(name, &sum_of(count), draw)
    }
}

fn serial(rows: usize, rho: f64, count: usize, most: f64) -> Design {
    let slopes = if count == 1 { String::new() } else { format!(", {count} slopes") };
    let name = format!("Newey-West, {rows} rows, autocorrelation {rho}{slopes}");
    let draw = move |draw: &mut Draw| {
        draw.sized(&[rows]);
        draw.slopes(count, |draw| draw.series(rho));
    };
    let lags = (4.0 * (rows as f64 / 100.0).powf(2.0 / 9.0)) as usize;
    let (options, conventional) = (json!({"se": "hac", "time": "t"}), json!({"lags": lags}));
    Design {
        options,
        conventional,
        measure: Measure::Size { most },
        ..design(&name, &sum_of(count), draw)
    }
}

fn step(rows: usize) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.sized(&[100]);
        let errors = draw.normals(100);
        draw.treat((1, (100 - rows) as f64), 1.0, errors);
    };
    let name = format!("Newey-West, a step in the last {rows} of 100 independent rows");
    Design { name, formula: "y ~ x".to_owned(), draw: Box::new(draw), ..serial(100, 0.0, 1, 7.0) }
}

fn shocks(times: usize, rho: f64) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.sized(&[times]);
        let common = [draw.series(rho), draw.series(rho)];
        draw.sized(&[times; 10]);
        for (name, common) in ["x", "y"].into_iter().zip(common) {
            let values = add(&draw.shared(), 1.0, &common.repeat(10));
            draw.set(name, values);
        }
    };
    Design {
        name: format!("Driscoll-Kraay, 10 units by {times} times, shocks of autocorrelation {rho}"),
        formula: "y ~ x | g".to_owned(),
        options: json!({"se": "driscoll-kraay", "time": "t"}),
        draw: Box::new(draw),
        ..serial(times, rho, 1, 7.0)
    }
}

fn tests() -> Vec<Design> {
    let size = Measure::Size { most: 7.0 };
    let crossed = |draw: &mut Draw| {
        draw.sized(&[15; 30]);
        draw.slopes(3, |draw| add(&draw.shared(), 1.0, &draw.by("t")));
    };
    let wide = |draw: &mut Draw| {
        draw.sized(&[400; 40]);
        draw.slopes(5, |draw| draw.series(0.8));
    };
    vec![
        joint("50 equal clusters, 10 slopes", (50, 0.0), 10),
        joint("40 equal, 20 slopes", (40, 0.0), 20),
        joint("50 of lognormal size, 5 slopes", (50, 1.0), 5),
        joint("50 of lognormal size, 10 slopes", (50, 1.0), 10),
        joint("10 of lognormal size, 2 slopes", (10, 1.0), 2),
        Design {
            measure: size,
            options: json!({"cluster": ["g", "t"]}),
            ..design("Two-way, 30 by 15, 3 slopes", &sum_of(3), crossed)
        },
        Design {
            measure: size,
            ..design("Large: panel of 40 by 400, 5 slopes", &(sum_of(5) + " | g + t"), wide)
        },
        serial(100, 0.5, 1, 7.0),
        serial(100, 0.9, 1, 19.0),
        serial(500, 0.5, 1, 6.0),
        serial(500, 0.9, 1, 10.0),
        serial(500, 0.5, 5, 7.0),
        step(3),
        step(10),
        step(30),
        shocks(100, 0.5),
        shocks(15, 0.0),
        shocks(6, 0.0),
    ]
}

fn power(slope: f64) -> Design {
    let draw = move |draw: &mut Draw| {
        draw.clusters(50, 0.0);
        draw.slopes(10, Draw::shared);
        (0..10)
            .for_each(|at| draw.set("y", add(draw.get("y"), slope, draw.get(&format!("x{at}")))));
    };
    Design {
        measure: Measure::Power,
        ..design(&format!("50 equal clusters, 10 slopes of {slope}"), &sum_of(10), draw)
    }
}

fn forecasts() -> Vec<Design> {
    type Response = fn(f64, f64) -> f64;
    let same: Response = |y, _| y;
    let models: [(_, _, [f64; 2], _, Response); 6] = [
        ("200 rows, lags of 0.5 and 0.2", "y ~ lag(y, 1:2)", [0.5, 0.2], 200, same),
        (
            "200 rows, a lag of 0.7, trend and season",
            "y ~ t + fourier(t, 12, 2) + lag(y)",
            [0.7, 0.0],
            200,
            |y, t| y + 0.05 * t + (std::f64::consts::TAU * t / 12.0).sin(),
        ),
        (
            "200 rows in logs, lags of 1.2 and -0.5",
            "log(y) ~ lag(log(y), 1:2)",
            [1.2, -0.5],
            200,
            |y, _| (0.3 * y).exp(),
        ),
        (
            "200 rows of a random walk, differenced",
            "diff(y) ~ lag(diff(y))",
            [1.3, -0.3],
            200,
            same,
        ),
        ("200 rows, a lag of 0.9", "y ~ lag(y)", [0.9, 0.0], 200, same),
        ("60 rows, a lag of 0.7", "y ~ lag(y)", [0.7, 0.0], 60, same),
    ];
    let design = |((name, formula, lags, rows, response), steps): (
        (_, _, [f64; 2], usize, Response),
        usize,
    )| {
        let draw = move |draw: &mut Draw| {
            // The first hundred values let the series forget its start.
            let mut y = draw.normals(100 + rows + steps);
            (2..y.len()).for_each(|t| y[t] += lags[0] * y[t - 1] + lags[1] * y[t - 2]);
            let mut y: Vec<f64> =
                y[100..].iter().zip(0..).map(|(&y, t)| response(y, t.into())).collect();
            draw.future = y.split_off(rows);
            draw.set("t", (0..rows).map(|t| t as f64).collect());
            draw.set("y", y);
        };
        Design {
            options: json!({"time": "t"}),
            conventional: Value::Null,
            measure: Measure::Forecast { steps },
            ..design(&format!("Forecast, {name}; {steps} ahead"), formula, draw)
        }
    };
    models.into_iter().flat_map(|model| [1, 4, 12].map(|steps| design((model, steps)))).collect()
}

pub fn all() -> Vec<Design> {
    [intervals(), estimators(), large(), tests(), [0.06, 0.1, 0.14].map(power).into(), forecasts()]
        .into_iter()
        .flatten()
        .collect()
}
