//! What formulas mean where they differ from R's, and how they fail.

use lineal::{Error, Fit, Interval, NoteKind, PredictOptions, Result, Scale, Table};

use crate::support::{assert_close, note};

fn data() -> Table<'static> {
    Table::new()
        .numbers("price", vec![3.0, 5.0, 4.0, 9.0, 12.0, 11.0])
        .numbers("Area", vec![0.0, 1.0, 2.0, 3.0, 4.0, 6.0])
        .numbers("lot size", vec![2.0, 1.0, 7.0, 3.0, 3.0, f64::INFINITY])
        .text("side", ["10", "9", "10", "9", " 9", "10"])
}

fn fit(formula: &str) -> Result<Fit> {
    lineal::fit(formula, &data(), &Default::default())
}

fn terms(formula: &str) -> String {
    fit(formula)
        .unwrap()
        .coefficients
        .iter()
        .map(|each| each.term.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

fn failure(formula: &str) -> Error {
    fit(formula).expect_err(formula)
}

#[test]
fn terms_are_named_as_typed() {
    assert_eq!(terms("price ~ area + area**2"), "(Intercept), area, area**2");
    assert_eq!(terms("price ~ . - `lot size` - 1"), "Area, side[9], side[10]");
    assert_eq!(
        terms("price ~ C(side, ref = 10) + I(Area > 2)"),
        "(Intercept), C(side, ref = 10)[9], I(Area > 2)[true]"
    );
}

#[test]
fn a_power_of_a_column_is_arithmetic() {
    assert_eq!(
        fit("price ~ Area^2").unwrap().estimate("Area^2"),
        fit("price ~ I(Area * Area)").unwrap().estimate("I(Area * Area)")
    );
}

#[test]
fn a_slip_gets_a_caret_and_the_nearest_name() {
    let message = failure("price ~ log(aera)").to_string();
    let lines: Vec<&str> = message.lines().collect();
    let at = lines.iter().position(|line| line.contains("price ~")).unwrap();
    assert_eq!(lines[at + 1].find("^^^^"), lines[at].find("aera"), "{message}");
    assert!(message.ends_with("did you mean `Area`?"), "{message}");
}

#[test]
fn what_is_not_understood_is_refused() {
    let cases = [
        ("price", "needs a `~`"),
        ("price ~", "expected a column"),
        ("price ~ Area +", "expected a column"),
        ("price ~ lot size", "backticks"),
        ("price ~ (Area", "never closed"),
        ("price ~ Area / 2", "inside I()"),
        ("price ~ (Area - 2)^2", "inside I()"),
        ("price ~ side + Area > 2", "what is compared"),
        ("price ~ np.log(Area)", "did you mean log()?"),
        ("price ~ log(side)", "holds text"),
        ("price ~ scale(Area, center = FALSE)", "no such argument"),
        ("price ~ poly(Area, 6)", "more distinct values"),
        ("price ~ C(side, ref = \"8\")", "no level \"8\""),
        ("price ~ price", "also a predictor"),
        ("price ~ 0", "nothing to estimate"),
        ("price ~ log(Area)", "row 1: `log(Area)` is undefined where `Area` is 0"),
        ("price ~ `lot size`", "row 6: `lot size` is infinite"),
    ];
    for (formula, words) in cases {
        assert!(failure(formula).to_string().contains(words), "{formula}: {}", failure(formula));
    }
}

#[test]
fn formulas_past_the_limits_are_refused() {
    let many = (0..40).map(|index| format!("I(Area + {index})")).collect::<Vec<_>>().join(" + ");
    for right in [
        "(".repeat(100_000),
        "Area:".repeat(5000) + "Area",
        "Area + ".repeat(200_000),
        format!("({many})^20"),
    ] {
        assert!(failure(&format!("price ~ {right}")).problem.contains("limit"));
    }
    assert_eq!(terms(&format!("price ~ {}1", "Area + ".repeat(50_000))), "(Intercept), Area");
}

#[test]
fn predictions_return_to_the_response_s_units() {
    let new = Table::new().numbers("area", vec![2.5, f64::NAN, 60.0]);
    type Undo = fn(f64) -> f64;
    let cases: [(&str, Undo); 3] = [
        ("log(price)", f64::exp),
        ("sqrt(price + 1)", |root| root * root - 1.0),
        ("-price / 10", |value| -10.0 * value),
    ];
    for (response, undo) in cases {
        let fit = fit(&format!("{response} ~ Area")).unwrap();
        let predict = |scale| {
            fit.predict(
                &new,
                &PredictOptions { scale, interval: Some(Interval::Mean), ..Default::default() },
            )
            .unwrap()
        };
        let (own, model) = (predict(Scale::Response), predict(Scale::Model));
        assert_close(own.values[0], undo(model.values[0]), 1e-14, response);
        let (lower, upper) = own.interval.unwrap();
        assert!(lower[0] < own.values[0] && own.values[0] < upper[0] && own.values[1].is_nan());
        assert!(note(&own.notes, "outside_range").contains("1 of 3 rows"));
        assert_eq!(
            own.notes.iter().any(|note| note.kind == NoteKind::Median),
            !response.starts_with('-')
        );
    }
}
