"""Fits, predictions, model files and errors."""

import io
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from conftest import HOUSES, assert_same, command, command_json, flags

import lineal

MODELS = [
    ("price ~ area", {}),
    (None, {}),
    ("log(price) ~ poly(area, 2) + central_air", {"weights": "year_built", "level": 0.9}),
    ("price ~ area + year_built", {"cv": 5, "seed": 3, "holdout": HOUSES}),
    ("price ~ area + baths", {"cluster": "neighborhood", "test": "area = 90", "anova": True}),
    ("price ~ area", {"se": "driscoll-kraay", "time": "year_built", "lags": 2}),
    ("price ~ baths | area ~ lot_area", {"se": "hc1"}),
    ("price ~ area + baths", {"method": "boost", "steps": 20, "rate": 0.5}),
    ("price ~ area + baths", {"lasso": "cv", "l1_ratio": 0.5}),
    ("central_air ~ area + year_built", {"family": "binomial", "link": "probit"}),
    ("price ~ area | neighborhood + bedrooms", {"cluster": "neighborhood"}),
    ("log(price) ~ baths + (1 | neighborhood)", {"ml": True}),
    ("price ~ area + I(2 * area)", {"na": ["1656"]}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_results_equal_the_command_lines(formula, options):
    fit = lineal.fit(formula, HOUSES, **options)
    arguments = ["fit", HOUSES, *filter(None, [formula]), *flags(options)]
    assert fit.to_dict() == command_json(*arguments)
    assert f"{fit}\n" == command(*arguments)
    assert fit.format("latex") == command(*arguments, "--format=latex")


def test_the_numbers_are_those_of_statsmodels(houses):
    fit = lineal.fit("price ~ area + year_built", houses)
    peer = smf.ols("price ~ area + year_built", houses).fit()
    columns = [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int().T.values]
    np.testing.assert_allclose(fit.to_pandas(), np.transpose(columns), rtol=1e-7)
    assert fit.to_pandas().index.tolist() == fit.to_polars()["term"].to_list() == list(fit.coef)
    by_term = fit.std_error["area"], fit.statistic["area"], fit.p_value["area"]
    assert (*by_term, *fit.conf_int["area"]) == tuple(fit.to_pandas().loc["area"])[1:]
    assert (fit.r_squared, fit.n) == (pytest.approx(peer.rsquared, rel=1e-12), 2930)

    new = houses.iloc[[40, 2, 2]].set_index("area", drop=False)
    bands = peer.get_prediction(new).summary_frame(0.1)[["mean", "obs_ci_lower", "obs_ci_upper"]]
    predicted = fit.predict(new, interval="prediction", level=0.9)
    np.testing.assert_allclose(predicted[["prediction", "lower", "upper"]], bands, rtol=1e-9)
    assert predicted.index.equals(new.index) and fit.predict(new).index.equals(new.index)


def test_what_is_not_estimable_is_no_number():
    fit = lineal.fit("y ~ a + b", {"a": [1, 2, 4], "b": [2, 4, 8], "y": [1, 3, 2]})
    assert np.isnan(fit.coef["b"]) and fit.to_dict()["coefficients"][2]["estimate"] is None
    assert fit.to_polars()["estimate"][2] is None


def test_predictions_come_in_the_datas_own_kind():
    fit = lineal.fit("price ~ area", HOUSES)
    line = lambda area: pytest.approx(fit.coef["(Intercept)"] + area * fit.coef["area"])  # noqa: E731
    assert fit.predict({"area": 1500}).tolist() == [line(1500)]
    assert list(fit.predict({"area": [1500]}, interval="mean")) == ["prediction", "lower", "upper"]
    assert fit.predict()[0] == line(1656)
    assert len(fit.predict(pd.DataFrame({"area": []}))) == 0
    with pytest.warns(lineal.LinealWarning) as notes:
        predicted = fit.predict(pl.DataFrame({"area": [None, 1e6]}))
    assert predicted.to_list() == [None, line(1e6)]
    assert [note.message.kind for note in notes] == ["not_predicted", "outside_range"]
    assert notes[0].filename == __file__


def test_model_files_pass_between_python_and_the_shell(tmp_path):
    formula = "price ~ scale(area) + central_air"
    fit = lineal.fit(formula, HOUSES)
    fit.save(tmp_path / "python.json")
    command("fit", HOUSES, formula, "--save", tmp_path / "shell.json")
    assert (tmp_path / "python.json").read_text() == (tmp_path / "shell.json").read_text()

    printed = command("predict", tmp_path / "python.json", HOUSES)
    expected = pl.read_csv(io.StringIO(printed))["prediction"].to_list()
    for copy in [lineal.load(tmp_path / "shell.json"), pickle.loads(pickle.dumps(fit))]:
        assert copy.to_dict() == fit.to_dict()
        assert copy.predict(HOUSES).tolist() == expected
        with pytest.raises(lineal.UsageError, match="holds no rows"):
            copy.predict()
    fit.predict(HOUSES, output=tmp_path / "predicted.csv")
    assert (tmp_path / "predicted.csv").read_text() == printed


def test_an_input_is_never_written_over(tmp_path):
    path = tmp_path / "houses.csv"
    path.write_bytes(HOUSES.read_bytes())
    fit = lineal.fit("price ~ area", path)
    for write in [lambda: fit.save(path), lambda: fit.predict(path, output=path)]:
        with pytest.raises(lineal.UsageError, match="never written over"):
            write()
    assert path.read_bytes() == HOUSES.read_bytes()


def test_arrays_give_the_formulas_fit(houses):
    X, y, weights = houses[["area", "year_built"]], houses.price, houses.area.to_numpy()
    expected = lineal.fit("price ~ 0 + area + year_built", houses.assign(w=weights), weights="w")
    for fit in [
        lineal.fit_arrays(X, y, weights=weights, intercept=False),
        lineal.fit_arrays(X.values, y.values[:, None], names=X, weights=weights, intercept=False),
    ]:
        assert_same(fit.coefficients, expected.coefficients)
        copy = pickle.loads(pickle.dumps(fit))
        np.testing.assert_array_equal(copy.predict(X.values), expected.predict(X))
        with pytest.raises(lineal.DataError, match="X needs 2 columns"):
            fit.predict(np.ones((1, 3)))
    assert list(lineal.fit_arrays({"y": [1, 2, 4]}, [1, 2, 3]).coef) == ["(Intercept)", "y"]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("order", ["C", "F"])
def test_bare_arrays_give_the_fit_of_a_table(intercept, order, houses):
    X, y = np.array(houses[["area", "baths"]], float, order=order), np.array(houses.price, float)
    X[5, 1] = np.nan
    fit = lineal.fit_arrays(X, y, intercept=intercept)
    expected = lineal.fit(fit.formula, {"x1": X[:, 0], "x2": X[:, 1], "y": y})
    assert ("(Intercept)" in fit.coef) == intercept
    assert fit.to_dict() == expected.to_dict()
    np.testing.assert_array_equal(fit.residuals(), expected.residuals())
    assert fit.to_pandas().equals(expected.to_pandas())
    y[:100] = 0
    with pytest.raises(lineal.DataError, match="have been changed"):
        fit.check()
    with pytest.raises(lineal.DataError, match="`y` has 2,929 values"):
        lineal.fit_arrays(X, y[1:])


def test_arrays_take_values_for_options_and_several_responses(houses):
    X, y, rest = houses[["area"]], houses[["price", "baths"]], houses.tail(99)
    ids = ["neighborhood", "year_built"]
    holdout = rest[["area"]].values, rest[["price"]]
    fit = lineal.fit_arrays(X, y[["price"]], cluster=[houses[id] for id in ids], holdout=holdout)
    expected = lineal.fit("price ~ area", houses, cluster=ids, holdout=rest)
    assert (fit.std_error, fit.holdout["mae"]) == (expected.std_error, expected.holdout["mae"])
    assert lineal.fit_arrays(X, y).fits["y2"].coef == lineal.fit("baths ~ area", houses).coef
    assert list(lineal.fit_arrays(X.values > 1500, y.price).coef) == ["(Intercept)", "x1"]


def test_options_are_taken_as_people_write_them():
    assert len(lineal.simulate(rows=1e3, slopes=np.float32(2))["y"]) == 1000
    assert lineal.fit("price ~ area", HOUSES, se="HC3").standard_errors["kind"] == "hc3"


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "message"),
    [
        (("price ~ area", HOUSES), {"wieghts": "a"}, lineal.UsageError, "did you mean `weights`"),
        (("price ~ area", HOUSES), {"seperator": ","}, TypeError, "did you mean `separator`"),
        (("price ~ area", HOUSES), {"se": "hc9"}, lineal.UsageError, "`se` cannot be.*hc3"),
        (("price ~ area", HOUSES), {"level": np.nan}, lineal.UsageError, "finite numbers"),
        (("price ~ area", HOUSES), {"se": "hac"}, ValueError, r'se="hac" needs time=\.\.\.'),
        (("y ~ x", {"x": [1]}), {"sheet": "a"}, lineal.UsageError, "for reading files"),
        (("price ~ aera", HOUSES), {}, lineal.FormulaError, r"(?s)\^\^\^\^.*did you mean `area`"),
        (("price ~ 0", HOUSES), {}, lineal.ModelError, "nothing to estimate"),
        (("y ~ x", {"x": [], "y": []}), {}, lineal.DataError, "no rows"),
        (("y ~ x", "nowhere.csv"), {}, OSError, "nowhere.csv"),
        (("y ~ x", 3), {}, lineal.UsageError, "the data cannot be"),
        (({"x": [1]}, "y ~ x"), {}, lineal.UsageError, "the formula comes first"),
    ],
)
def test_errors_have_a_type_and_say_what_to_do(arguments, options, kind, message):
    with pytest.raises(kind, match=message) as raised:
        lineal.fit(*arguments, **options)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, lineal.LinealError) and str(copy) == str(raised.value)


def test_a_misspelt_name_is_never_ignored():
    fit = lineal.fit("price ~ area", HOUSES)
    with pytest.raises(lineal.UsageError, match="did you mean `interval`"):
        fit.predict(HOUSES, intervals="mean")
    with pytest.raises(AttributeError, match="rsquared"):
        _ = fit.rsquared


def test_the_command_reports_its_exit_status():
    run = lambda *line: subprocess.run([sys.executable, "-m", "lineal", *line]).returncode  # noqa: E731
    assert [run("--version"), run("fit", "nowhere.csv"), run("fit", "--what")] == [0, 1, 2]


def test_samples_equal_the_command_lines():
    assert lineal.samples().to_dict() == command_json("samples")


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a Unix signal")
def test_other_threads_run_and_ctrl_c_stops_a_fit():
    # Broadcasting gives more rows than could be fitted in a day, in no memory.
    endless = np.broadcast_to(1.0, 10**14)

    def interrupt():
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        lineal.fit_arrays(endless, endless)
    signal.signal(signal.SIGINT, before)
    assert lineal.fit("price ~ area", HOUSES).n == 2930


@pytest.fixture
def frame():
    random = np.random.default_rng(1)
    x, z, noise = random.standard_normal((3, 200))
    return pd.DataFrame({"x2": x, "x1": z, "y": 2 * x - z + noise})


def test_a_dict_of_dicts_is_its_values(frame):
    assert lineal.fit("y ~ x2", frame.to_dict()).coef == lineal.fit("y ~ x2", frame).coef
    with pytest.raises(lineal.DataError, match="no order"):
        lineal.fit("y ~ x", {"x": {1, 2, 3}, "y": [1, 2, 4]})


def test_rows_with_different_indexes_are_not_paired(frame):
    X, shuffled = frame[["x2", "x1"]], frame.sample(frac=1, random_state=0)
    for call in [
        lambda: lineal.fit_arrays(X, shuffled.y),
        lambda: lineal.fit_arrays(X, frame.y, weights=shuffled.y.abs()),
        lambda: lineal.fit_arrays(X, frame.y, holdout=(X, shuffled.y)),
        lambda: lineal.fit("y ~ x", {"x": frame.x2, "y": shuffled.y}),
    ]:
        with pytest.raises(lineal.DataError, match="different indexes"):
            call()


def test_a_named_holdout_is_matched_by_name(frame):
    fit = lineal.fit_arrays(frame[["x2", "x1"]], frame.y, holdout=(frame[["x1", "x2"]], frame.y))
    assert fit.holdout["rmse"] == pytest.approx(fit.rmse)


def test_a_share_can_be_held_out(frame):
    fit = lineal.fit("y ~ x2", frame, holdout=0.25, where="x1 < 9")
    assert (fit.n, fit.holdout["n"], fit.residuals().isna().sum()) == (150, 50, 50)


def test_a_loaded_model_reads_a_matrix_as_the_fit_did(frame, tmp_path):
    X = frame[["x2", "x1"]]
    fit = lineal.fit_arrays(X, frame.y)
    fit.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    assert (loaded.predict(X.to_numpy()) == fit.predict(X)).all()
    with pytest.raises(lineal.DataError, match="needs 2 columns"):
        loaded.predict(frame.to_numpy())


def test_fitted_values_are_refused_once_the_data_is_edited(frame):
    X = frame[["x2"]].to_numpy(copy=True)
    fit = lineal.fit_arrays(X, frame.y)
    X /= 2
    with pytest.raises(lineal.DataError, match="changed"):
        fit.predict()


def test_times_with_and_without_a_zone_do_not_mix(frame):
    frame["t"] = pd.date_range("2020", periods=200, freq="h", tz="Asia/Tokyo")
    fit = lineal.fit("y ~ t", frame)
    assert (fit.predict(frame.assign(t=frame.t.dt.tz_convert("UTC"))) == fit.predict()).all()
    with pytest.raises(lineal.DataError, match="time zone"):
        fit.predict(frame.assign(t=frame.t.dt.tz_localize(None)))


def test_truth_values_may_come_back_as_numbers(frame):
    X = frame[["x2"]].assign(high=frame.x1 > 0)
    fit = lineal.fit_arrays(X, frame.y)
    assert (fit.predict(X.to_numpy(float)) == fit.predict(X)).all()


def test_the_covariance_is_that_of_statsmodels(frame):
    expected = smf.ols("y ~ x2 + x1", frame).fit(cov_type="HC3").cov_params()
    found = lineal.fit("y ~ x2 + x1", frame, se="hc3").covariance
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_messages_spell_options_as_keywords_and_leave_the_users_text_alone():
    data = {"x": [1.0, 2, 3, 5], "y": [2.0, 1, 4, 4]}
    with pytest.raises(ValueError, match=r'se="hac" needs time=\.\.\.'):
        lineal.fit("y ~ x", data, se="hac")
    with pytest.raises(ValueError, match="--cluster"):
        lineal.fit("y ~ `--cluster`", data)


def test_a_list_of_hypotheses_gives_separate_tests():
    several = lineal.fit(
        "price ~ area + year_built", "sample:houses", test=["area = 90", "area / year_built"]
    )
    one = lineal.fit("price ~ area + year_built", "sample:houses", test="area / year_built")
    assert [test["hypothesis"] for test in several.tests] == ["area = 90", "area / year_built"]
    assert several.tests[1] == one.tests[0]


def test_the_quick_figures_are_those_of_the_summary():
    for options in [{}, {"ridge": 1}]:
        fit = lineal.fit("price ~ area", "sample:houses", **options)
        figures = {name: getattr(fit, name) for name in lineal._lineal.FIGURES}
        assert "r_squared" in figures and "_shown" not in vars(fit)
        assert figures.items() <= fit.to_dict().items()
