"""Plots, reports and explorations."""

from xml.etree import ElementTree

import pytest
from conftest import HOUSES, command, command_json

import lineal


@pytest.mark.parametrize("kind", ["fit", "residuals", "coefficients", "loss"])
def test_plots_equal_the_command_lines(kind, tmp_path):
    figure = lineal.fit("price ~ area", HOUSES, method="descent").plot(kind)
    arguments = ["plot", HOUSES, "price ~ area", "--method=descent", "--kind", kind]
    assert f"{figure}\n" == command(*arguments)
    for name in ["picture.svg", "picture.png"]:
        command(*arguments, "-o", tmp_path / name)
        figure.save(tmp_path / f"own-{name}")
        assert (tmp_path / f"own-{name}").read_bytes() == (tmp_path / name).read_bytes()
    assert ElementTree.fromstring(figure._repr_svg_()).tag.endswith("svg")


def test_a_report_says_how_to_make_it_again(houses, tmp_path):
    fit = lineal.fit("price ~ area", houses, se="hc3")
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<svg" in page and "lineal.fit(&#39;price ~ area&#39;, data, se=&#39;hc3&#39;)" in page


def test_a_report_covers_several_fits(houses, tmp_path):
    lineal.fit("price ~ area", houses, by="central_air").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "central_air = N" in page and "central_air = Y" in page


def test_a_wrong_kind_or_name_is_refused(tmp_path):
    fit = lineal.fit("price ~ area", HOUSES)
    for mistake, message in [
        (lambda: fit.plot("residual"), "residuals"),
        (lambda: fit.plot(colour="red"), "no option `colour`"),
        (lambda: fit.plot().save(tmp_path / "a.jpg"), "must end in"),
        (lambda: fit.report(tmp_path / "a.pdf"), "is an HTML file"),
    ]:
        with pytest.raises(lineal.UsageError, match=message):
            mistake()
    assert not any(tmp_path.iterdir())


def test_explorations_equal_the_command_lines(houses):
    found = lineal.explore(HOUSES, "area")
    assert found.to_dict() == command_json("explore", HOUSES, "--target=area")
    from_frame = lineal.explore(houses, "area")
    assert [each["name"] for each in from_frame.columns] == [each["name"] for each in found.columns]
    assert "lot_area" in from_frame.plot().svg()
