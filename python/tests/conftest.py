import doctest
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
HOUSES = ROOT / "crates" / "lineal-io" / "samples" / "houses.csv"
PENGUINS = HOUSES.with_name("penguins.csv")


def command(*arguments):
    """What the command line prints."""
    line = [sys.executable, "-m", "lineal", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_json(*arguments):
    return json.loads(command(*arguments, "--json"))


def flags(options):
    """Keyword arguments as the shell takes them."""
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            yield f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")


def assert_same(found, expected, tolerance=1e-12, path="result"):
    """Compares plain data: numbers to a relative tolerance, and all else exactly."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected:
            assert_same(found[key], expected[key], tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, tolerance, f"{path}[{index}]")
    elif isinstance(expected, float):
        # A far tail magnifies its statistic's last digit by the statistic's square.
        relative = tolerance * (2000 if path.endswith("p_value") else 1)
        assert found == pytest.approx(expected, rel=relative, abs=0, nan_ok=True), path
    else:
        assert found == expected, path


def numbers(result):
    """A result without the notes, which depend on how the data was read."""
    return {key: value for key, value in result.to_dict().items() if key != "notes"}


@pytest.fixture
def houses():
    return pd.read_csv(HOUSES)


@pytest.fixture
def penguins():
    return pd.read_csv(PENGUINS)


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    """Runs the Python of a page or a section from an empty folder, and checks the output shown."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "docs" / "data" / "sales.csv", tmp_path)

    def run(page, heading=None):
        text, names = (ROOT / "docs" / page).read_text(encoding="utf-8"), {}
        if heading:
            text = text.partition(f"\n## {heading}")[2].partition("\n## ")[0]
        blocks = re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        assert blocks
        for language, code in blocks:
            if language == "python":
                exec(code, names)
                continue
            session = doctest.DocTestParser().get_doctest(code, names, page, page, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(session, clear_globs=False).failed == 0
            names = session.globs

    return run


def predictions(result):
    """The values that `predict` gave, for which a query must be run."""
    if hasattr(result, "fetchnumpy"):
        return np.ma.filled(result.fetchnumpy()["prediction"], np.nan)
    return np.asarray(result.collect()["prediction"] if hasattr(result, "collect") else result)
