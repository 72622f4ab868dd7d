"""Python offers whatever the command line does, with the same results."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from conftest import HOUSES, PENGUINS, assert_same, command, command_json, flags

import lineal

FORMULA = "price ~ area + central_air"


def csv(text):
    return pl.read_csv(io.StringIO(text), infer_schema_length=None)


def test_every_command_has_its_function():
    listing = command("--help").partition("Commands:")[2].partition("Options:")[0]
    commands = set(re.findall(r"^  (\w+)", listing, re.MULTILINE)) - {"help", "completions", "show"}
    assert "fit" in commands and commands <= {*lineal.__all__, *dir(lineal.Fit)}


def in_python(text):
    return re.sub(r"--(\w+)", r"`\1`", text.replace("--se hc3", 'se="hc3"'))


@pytest.mark.parametrize("name", ["check", "explain"])
def test_checks_and_explanations_equal_the_command_lines(name):
    fit = lineal.fit(FORMULA, HOUSES)
    result = getattr(fit, name)()
    assert repr(result.to_dict()) == in_python(repr(command_json(name, HOUSES, FORMULA)))
    # Only the shell knows how to name the data in the command that a check ends with.
    printed = command(name, HOUSES, FORMULA).replace(f"Try: lineal check {HOUSES} ", "Try: ")
    assert str(result).split() == in_python(printed.replace("' --", "', --")).split()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert getattr(pickle.loads(pickle.dumps(fit)), name)(HOUSES).to_dict() == result.to_dict()


def test_a_check_finds_a_planted_violation():
    assert lineal.fit("y ~ x", lineal.simulate(rows=5000)).check().ok
    check = lineal.fit("y ~ x", lineal.simulate(rows=5000, violate="constant_variance")).check()
    assert not check.ok and check.verdicts["constant_variance"] == "fail"


def test_residuals_line_up_with_the_rows(penguins):
    formula, penguins = "body_mass_g ~ bill_length_mm + sex", penguins.iloc[::-1]
    fit, peer = lineal.fit(formula, penguins), smf.ols(formula, penguins).fit()
    expected = peer.resid.reindex(penguins.index)
    pd.testing.assert_series_equal(fit.residuals(), expected, check_names=False, rtol=1e-9)
    theirs = peer.get_influence().summary_frame()[["hat_diag", "student_resid", "cooks_d"]]
    ours = fit.influence()[["leverage", "studentized_residual", "cooks_distance"]]
    np.testing.assert_allclose(ours, theirs.reindex(penguins.index), rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("central_air ~ area", {"family": "binomial"}),
        ("price ~ area | neighborhood", {}),
        ("price ~ area + (1 | neighborhood)", {}),
    ],
)
def test_residuals_of_other_models_equal_the_command_lines(formula, options, houses, tmp_path):
    command("check", HOUSES, formula, *flags(options), "--rows", tmp_path / "rows.csv")
    expected = pd.read_csv(tmp_path / "rows.csv")["residual"]
    residuals = lineal.fit(formula, houses, **options).residuals()
    np.testing.assert_allclose(residuals, expected, atol=1e-6 * expected.std())


def test_rows_that_have_changed_since_the_fit_are_refused():
    data = lineal.simulate()
    fit = lineal.fit("y ~ x", data)
    data["y"][7] += 100
    for examine in [
        fit.check,
        fit.residuals,
        fit.plot,
        lambda: fit.explain(lineal.simulate(seed=1)),
    ]:
        with pytest.raises(lineal.DataError, match="not the rows that were fitted"):
            examine()


def test_comparisons_equal_the_command_lines():
    formulas = ["price ~ area", FORMULA, "log(price) ~ area"]
    comparison = lineal.compare(formulas, HOUSES, seed=2)
    assert comparison.to_dict() == command_json("compare", HOUSES, *formulas, "--seed=2")
    with pytest.raises(lineal.UsageError, match="two or more"):
        lineal.compare(FORMULA, HOUSES)


def test_simulations_equal_the_command_lines():
    options = {"rows": 50, "slopes": 2, "noise": 0.5, "seed": 4}
    assert lineal.simulate(**options).to_polars().equals(csv(command("simulate", *flags(options))))


def test_traces_equal_the_command_lines(tmp_path):
    command("fit", HOUSES, FORMULA, "--method=descent", "--trace", tmp_path / "trace.csv")
    trace = lineal.fit(FORMULA, HOUSES, method="descent").trace()
    assert trace.to_polars().equals(pl.read_csv(tmp_path / "trace.csv").cast(pl.Float64))


@pytest.mark.parametrize(
    ("formula", "options", "key"),
    [
        ("body_mass_g ~ bill_depth_mm", {"by": "species"}, "Gentoo"),
        ("body_mass_g + bill_length_mm ~ bill_depth_mm", {}, "body_mass_g"),
        (
            "body_mass_g + bill_length_mm ~ bill_depth_mm",
            {"by": "species"},
            ("Gentoo", "body_mass_g"),
        ),
    ],
)
def test_several_fits_come_as_one(formula, options, key, penguins):
    fit = lineal.fit(formula, PENGUINS, **options)
    arguments = ["fit", PENGUINS, formula, *flags(options)]
    assert fit.to_dict() == command_json(*arguments)
    assert fit.format("csv") == command(*arguments, "--format=csv")

    rows = penguins[penguins.species == "Gentoo"] if options else penguins
    alone = lineal.fit("body_mass_g ~ bill_depth_mm", rows)
    assert_same(fit.fits[key].coef, alone.coef)
    assert fit.fits[key].check().verdicts == alone.check().verdicts
    np.testing.assert_allclose(fit.to_pandas().sort_index().loc[key], alone.to_pandas(), rtol=1e-9)
    predicted = pickle.loads(pickle.dumps(fit)).predict(rows.dropna())
    np.testing.assert_allclose(pd.DataFrame(predicted).iloc[:, 0], alone.predict(rows.dropna()))
    with pytest.raises(lineal.UsageError, match="choose one from `fits`"):
        _ = fit.coef


def test_notebooks_show_names_as_text():
    fit = lineal.fit(None, {"<b>x": [1, 2, 4, 5, 7], "y": [1, 3, 2, 6, 6]})
    for shown in [fit._repr_html_(), fit.check()._repr_html_()]:
        assert "&lt;b&gt;x" in shown and "<b>x" not in shown


def test_focus_is_that_of_the_command_and_reaches_the_report(tmp_path):
    arguments = ["sample:houses", "log(price) ~ log(area) + baths", "--focus", "baths"]
    fit = lineal.fit(arguments[1], arguments[0])
    focus = fit.check(focus="baths").focus
    assert_same(focus, command_json("check", *arguments)["focus"])
    fit.report(tmp_path / "report.html", focus="baths")
    assert focus["message"] in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "as fitted" in fit.plot("focus", term="baths").svg()
