"""Tables for publication, and predictions by term."""

import pickle

import numpy as np
import pytest
from conftest import command, command_json

import lineal


def test_show_gives_what_the_command_prints(houses, tmp_path):
    paths = [tmp_path / "first.json", tmp_path / "second.json"]
    first = lineal.fit("price ~ area + baths", houses, se="hc3")
    first.save(paths[0])
    lineal.fit("log(price) ~ area", houses, by="central_air").save(paths[1])
    table = lineal.show(
        [first, paths[1]], keep="area", label={"area": "Size"}, digits=4, stars=True
    )
    arguments = ["show", *paths, "--keep=area", "--label=area=Size", "--digits=4", "--stars"]
    for format in ("table", "markdown", "html", "latex", "csv"):
        assert table.format(format) == command(*arguments, f"--format={format}")
    assert table.to_dict() == command_json(*arguments)
    assert len(table.models) == 3
    assert pickle.loads(pickle.dumps(table)).format("html").endswith(table._repr_html_())


def test_show_refuses_what_it_cannot_show(houses):
    fit = lineal.fit("price ~ area", houses)
    for fits, options in [([], {}), ([fit, 3], {}), (fit, {"keep": ["baths"]})]:
        with pytest.raises(lineal.UsageError):
            lineal.show(fits, **options)


def test_terms_are_columns_after_the_interval(houses):
    fit = lineal.fit("price ~ area + central_air", houses)
    found = fit.predict(houses, interval="mean", terms=True)
    terms = ["term_(Intercept)", "term_area", "term_central_air"]
    assert list(found) == ["prediction", "lower", "upper", *terms]
    assert np.allclose(found[terms].sum(axis=1), found.prediction, rtol=1e-14, atol=0)
