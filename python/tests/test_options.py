"""The typed options are those that the library declares, and are refused in Python's words."""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import lineal
from lineal import _lineal
from lineal._options import Assumption, FitOptions, PlotKind, SimulateOptions

TYPES = get_type_hints(FitOptions)
WORDS = {
    name: get_args(get_args(hint)[0])
    for name, hint in TYPES.items()
    if get_origin(get_args(hint)[0]) is Literal
}


def refusal(**options):
    with pytest.raises(lineal.UsageError) as raised:
        lineal.fit("price ~ area", "sample:houses", **options)
    return str(raised.value)


def test_the_names_are_the_librarys():
    declared = refusal(zzzzzzzzzz=1).partition("the options are ")[2].split(", ")
    assert {*TYPES, "window", "holdout"} == {*declared, *_lineal.reading_options()}


@pytest.mark.parametrize("name", WORDS)
def test_the_literals_are_the_librarys(name):
    declared = re.findall('"(.*?)"', refusal(**{name: "zzz"}).partition("it must be")[2])
    assert tuple(declared) == WORDS[name]


def test_the_words_of_plots_and_simulations_are_the_librarys():
    def listed(call, **options):
        with pytest.raises(lineal.UsageError) as raised:
            call(**options)
        return tuple(re.findall(r"\w+", re.split("one of|options are", str(raised.value))[1]))

    assert listed(lineal.fit("price ~ area", "sample:houses").plot, kind="z") == get_args(PlotKind)
    assert listed(lineal.simulate, violate="z") == get_args(Assumption)
    assert listed(lineal.simulate, zzzzzzzzzz=1) == tuple(get_type_hints(SimulateOptions))


def test_mypy_catches_slips(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.setenv("MYPYPATH", str(Path(lineal.__path__[0]).parent))
    lines = [
        "import lineal",
        "fit = lineal.fit('y ~ x', 'a.csv', se='hc3', cluster=['a'], ridge='cv', holdout=0.2)",
        "lineal.fit('y ~ x', 'a.csv', clusters='a')",
        "lineal.fit('y ~ x', 'a.csv', se='hc9')",
        "fit.rsquared",
        "fit.predict('b.csv', intervals='mean')",
        "fit.plot('residual')",
        "fit.check(focuss='x')",
        "fit.check().verdict",
        "lineal.simulate(violate='normal')",
        "lineal.fit_arrays([[1]], [1], see='hc3')",
        "lineal.fit_arrays([[1]], [1], se='hc9', cluster=[1])",
    ]
    script = tmp_path / "slips.py"
    script.write_text("\n".join(lines))
    report = api.run(["--cache-dir", str(tmp_path / "cache"), str(script)])[0]
    assert set(re.findall(r"slips.py:(\d+): error", report)) == set(map(str, range(3, 13)))


def test_no_refusal_speaks_rust():
    assert refusal(cv=-1) == "`cv` cannot be -1: it must be a whole number, from 0 up"
    assert refusal(anova="yes") == "`anova` cannot be 'yes': it must be True or False"
    with pytest.raises(lineal.UsageError, match="it must be a number, or a list of them"):
        lineal.simulate(slopes="a")
    for name in TYPES:
        message = refusal(**{name: [[True]]})
        assert not re.search(r"usize|[uif](32|64)|variant|sequence|invalid type|enum", message), (
            message
        )
