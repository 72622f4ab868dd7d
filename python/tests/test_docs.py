"""The examples run, and the stubs describe the extension module."""

import ast
import doctest
import inspect
from functools import cached_property
from pathlib import Path

import pytest

import lineal
import lineal.sklearn
from lineal import _lineal


@pytest.mark.filterwarnings("ignore:These means:lineal.LinealWarning")
@pytest.mark.parametrize(
    "page", ["python.md", "tables.md", "time.md", "effects.md", "../README.md"]
)
def test_the_examples_in_the_docs_run(page, run_examples):
    run_examples(page)


@pytest.mark.parametrize("heading", ["An experiment", "Rolling betas", "A tuned pipeline"])
def test_each_recipe_runs_by_itself(heading, run_examples):
    run_examples("recipes.md", heading)


def public_names():
    """All that the package exports, and its own classes' methods and properties."""
    found = {"lineal": lineal}
    for name in set(lineal.__all__) - {"__version__"}:
        found[name] = getattr(lineal, name)
        members = vars(found[name]) if inspect.isclass(found[name]) else {}
        for member, value in members.items():
            if member[0] != "_" and (
                callable(value)
                or inspect.isdatadescriptor(value)
                or isinstance(value, cached_property)
            ):
                found[f"{name}.{member}"] = value
    # Their methods are scikit-learn's interface.
    estimators = {name: getattr(lineal.sklearn, name) for name in lineal.sklearn.__all__}
    return found | estimators


@pytest.mark.parametrize("name", sorted(public_names()))
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.cleandoc(public_names()[name].__doc__ or "")
    assert text.partition(">>>")[0].strip(), "it needs a description"
    examples = doctest.DocTestParser().get_doctest(text, {"lineal": lineal}, name, name, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted > 0 and failed == 0


def test_the_stubs_name_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stubs = ast.parse(Path(lineal.__file__).with_name("_lineal.pyi").read_text()).body
    declared = [each for each in stubs if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    assert {each.name for each in declared} | {"VERSION", "FIGURES"} == public(dir(_lineal))
    for each in declared:
        if isinstance(each, ast.ClassDef):
            methods = public(method.name for method in each.body)
            assert methods == public(dir(getattr(_lineal, each.name))), each.name
