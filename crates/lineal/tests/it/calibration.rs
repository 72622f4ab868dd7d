//! A quick part of the calibration benchmark.

#[path = "../../examples/calibration/designs.rs"]
mod designs;
#[path = "../../examples/calibration/study.rs"]
mod study;

#[test]
fn intervals_cover_and_tests_have_their_size() {
    let chosen = [
        ("50 equal clusters, half treated", 100),
        ("10 of lognormal size, half treated", 300),
        ("50 equal, 2 treated", 200),
        ("50 equal, 1 treated", 10),
        ("The same, 2 treated", 100),
        ("Two-way, 12 by 8", 100),
        ("Weak instruments", 100),
        ("Logistic, 30 equal", 100),
        ("Huber, clustered; 200", 100),
        ("Median, uneven spread; 200", 200),
        ("Poisson, absorbed and clustered; 200", 50),
        ("40 equal, 20 slopes", 40),
        ("Newey-West, 100 rows, autocorrelation 0.9", 300),
        ("Newey-West, a step in the last 3", 200),
        ("Forecast, 200 rows, lags of 0.5", 150),
        ("Large: the same, 1 treated", 1),
        ("Large: the same, all but 1", 1),
    ];
    let all = designs::all();
    for (name, runs) in chosen {
        let found: Vec<_> = all.iter().filter(|design| design.name.starts_with(name)).collect();
        assert!(!found.is_empty(), "{name}");
        for design in found {
            let outcome = design.study(runs);
            assert!(outcome.holds(design), "{}: {}", design.name, outcome.cells(design));
        }
    }
}
