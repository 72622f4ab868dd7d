"""What a finished fit is asked, and the tables and warnings that results give."""

import pickle
import warnings

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf

import lineal

FORMULA = "price ~ area + baths + central_air"


def test_a_hypothesis_equals_statsmodels(houses):
    fit = pickle.loads(pickle.dumps(lineal.fit(FORMULA, houses, se="hc1")))
    peer = smf.ols(FORMULA, houses).fit(cov_type="HC1", use_t=True)
    for text in ["area = 90", "area = 90, baths = 20000"]:
        found, expected = pickle.loads(pickle.dumps(fit.hypothesis(text))), peer.f_test(text)
        assert (found.value, found.p_value) == pytest.approx((expected.fvalue, expected.pvalue))
        assert found.to_pandas().statistic.tolist() == [pytest.approx(expected.fvalue)]
        assert f"Test of {text}" in repr(found)
    with pytest.raises(lineal.LinealError, match="aera"):
        fit.hypothesis("aera = 1")


def test_other_errors_are_those_of_a_fit_with_them(houses):
    fit = lineal.fit(FORMULA, houses, se="hc3", where="area > 900")
    clustered = fit.with_errors(cluster="neighborhood")
    expected = lineal.fit(FORMULA, houses, cluster="neighborhood", where="area > 900")
    assert clustered.to_dict() == expected.to_dict()
    assert (
        pickle.loads(pickle.dumps(clustered)).with_errors("hc3", houses).to_dict() == fit.to_dict()
    )
    gaps = houses.assign(neighborhood=houses.neighborhood.where(houses.index % 9 > 0))
    with pytest.raises(lineal.DataError, match="not the fit's own"):
        lineal.fit(FORMULA, gaps).with_errors(cluster="neighborhood")


def test_a_score_leaves_the_fit_as_it_was(houses):
    old, new = houses[:2000], houses[2000:]
    fit = lineal.fit(FORMULA, old)
    misses = new.price - smf.ols(FORMULA, old).fit().predict(new)
    score = fit.score(new)
    assert (score.n, score.mae) == (len(new), pytest.approx(misses.abs().mean()))
    assert score.to_polars()["rmse"].to_list() == [pytest.approx(np.sqrt((misses**2).mean()))]
    assert "holdout" not in fit.to_dict()


@pytest.mark.parametrize("terms", ["area * central_air", "0 + central_air + area", "0 + area"])
def test_the_design_equals_patsys(terms, houses):
    fit = lineal.fit(f"price ~ {terms}", houses)
    expected = patsy.dmatrix(terms, houses, return_type="dataframe")
    expected.columns = [
        name.replace("T.", "").replace("Intercept", "(Intercept)") for name in expected
    ]
    pd.testing.assert_frame_equal(fit.design(), expected[list(fit.coef)])


def test_the_design_of_new_rows_keeps_what_the_fit_learned(houses):
    fit = lineal.fit("price ~ poly(area, 3) + scale(baths) + central_air", houses)
    new = houses[:4].assign(central_air=["Y", "N", "new", None])
    design = fit.design(new)
    np.testing.assert_allclose(design[:2] @ list(fit.coef.values()), fit.predict(new[:2]))
    assert design[2:].isna().all(axis=None)


def test_every_result_is_a_table(houses):
    fits = [lineal.fit(formula, houses, se="hc3") for formula in ("price ~ area", FORMULA)]
    comparison = lineal.compare(fits)
    assert comparison.to_pandas().r_squared.tolist() == [fit.r_squared for fit in fits]
    assert comparison.models[1]["standard_errors"]["kind"] == "hc3"
    for result in [comparison, lineal.show(fits), lineal.explore(houses), lineal.samples()]:
        assert result.to_pandas().shape == result.to_polars().shape
        assert len(result.to_pandas()) > 1
    assert (
        pickle.loads(pickle.dumps(lineal.samples())).table().keys()
        == lineal.samples().table().keys()
    )
    for other in [lineal.fit(FORMULA, houses), lineal.fit(FORMULA, houses[:99], se="hc3")]:
        with pytest.raises(lineal.UsageError, match="one table, with the same options"):
            lineal.compare([fits[0], other])


def test_a_large_result_has_a_short_repr():
    x, y = np.random.default_rng(0).normal(size=(2, 10_000))
    fit = lineal.fit("y ~ x", {"x": x, "y": y, "g": np.arange(10_000) // 5}, by="g")
    assert max(len(repr(fit)), len(fit._repr_html_())) < 10_000
    assert str(fit).count("\n") > 2000


def test_a_serious_note_warns_once_at_the_callers_line():
    data = {"x": [0, 0, 1, 1] * 3, "y": [0, 1, 1, 1] * 3, "g": list("aaaabbbbcccc")}
    for options in [{}, {"by": "g"}]:
        with pytest.warns(lineal.LinealWarning) as caught:
            fit = lineal.fit("y ~ x", data, family="binomial", **options)
        assert [(each.message.kind, each.filename) for each in caught] == [("separation", __file__)]
        assert repr(fit)


def test_a_routine_note_never_warns(houses):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lineal.fit("log(price) ~ area", houses, where="area > 0").predict()
        lineal.fit("central_air ~ area", houses, family="binomial").predict()
