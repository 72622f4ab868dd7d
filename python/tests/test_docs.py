"""The examples run, and the stubs describe the extension module."""

import ast
import doctest
from pathlib import Path

import pytest

import lineal
from lineal import _lineal


@pytest.mark.filterwarnings("ignore:These means:lineal.LinealWarning")
@pytest.mark.parametrize("page", ["python.md", "tables.md", "time.md", "effects.md"])
def test_the_examples_in_the_docs_run(page, run_examples):
    run_examples(page)


def test_the_example_in_the_package_runs():
    assert doctest.testmod(lineal) == (0, 3)


def test_the_stubs_name_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stubs = ast.parse(Path(lineal.__file__).with_name("_lineal.pyi").read_text()).body
    declared = [each for each in stubs if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    assert {each.name for each in declared} | {"VERSION"} == public(dir(_lineal))
    for each in declared:
        if isinstance(each, ast.ClassDef):
            methods = public(method.name for method in each.body)
            assert methods == public(dir(getattr(_lineal, each.name))), each.name
