"""Results name options as Python spells them, and warn of what could mislead."""

import pickle
import re

import numpy as np
import pytest
from conftest import command

import lineal

FLAG = r"(?<![\w-])--[a-z]"


def test_a_check_speaks_python(houses, tmp_path):
    fit = lineal.fit("price ~ area + central_air", houses)
    check = fit.check()
    assert check.next["options"] == ['se="hc3"']
    assert "'log(price) ~ log(area) + central_air', se=\"hc3\"" in str(check)
    for text in (str(check), check._repr_html_(), str(check.to_dict()), check.format("csv")):
        assert not re.search(FLAG, text)
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "--se" not in page and re.search('se=("|&quot;)hc3', page)


def test_the_next_step_can_be_pasted_into_a_call(houses):
    check = lineal.fit("price ~ area + central_air", houses).check()
    formula, options = str(check).rpartition("Try: ")[2].split(", ")
    again = eval(f"fit({formula}, houses, {options})", {"fit": lineal.fit, "houses": houses})
    assert (again.formula, again.standard_errors["kind"]) == (check.next["formula"], "hc3")


def test_notes_speak_python_and_a_model_file_speaks_to_the_shell(tmp_path):
    x = np.arange(200)
    rows = {"x": x, "y": np.where(x % 4, 0, 30)}
    with pytest.warns(lineal.LinealWarning, match='family="'):
        fit = lineal.fit("y ~ x", rows, family="poisson")
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        for text in (str(each), each.notes[0]["message"], str(lineal.show(each))):
            assert not re.search(FLAG, text) and "\ufdd0" not in text
        assert 'family="' in each.notes[0]["message"]
    fit.save(tmp_path / "model.json")
    assert "--family" in command("show", tmp_path / "model.json")


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("missing_code", lambda y: np.where(np.arange(len(y)) % 25, y, -999)),
        ("capped", lambda y: np.minimum(y, 1.5)),
    ],
)
def test_a_check_warns_of_values_that_bias_the_fit(kind, spoil):
    x, noise = np.random.default_rng(1).normal(size=(2, 1000))
    with pytest.warns(lineal.LinealWarning) as caught:
        lineal.fit("y ~ x", {"x": x, "y": spoil(x + noise)}).check()
    assert [each.message.kind for each in caught] == [kind]


def test_intervals_that_ignore_robust_errors_warn(houses):
    fit = lineal.fit("price ~ area", houses, se="hc3")
    fit.predict(houses, interval="mean")
    with pytest.warns(lineal.LinealWarning, match="the same spread"):
        fit.predict(houses, interval="prediction")
