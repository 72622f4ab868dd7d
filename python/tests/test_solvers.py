"""Each solver reaches the best answer to the first problems of `benchmarks/solvers`.

The references come from `benchmarks/solvers/run --write-fixture`, which needs R.
"""

import importlib
import json
import sys
from pathlib import Path

import pytest
from conftest import ROOT

import lineal

sys.path.append(str(ROOT / "benchmarks"))
from solvers.verdict import judge

CASES = json.loads(Path(__file__).with_name("solvers.json").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("ignore:The likelihood is flat")
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['solver']}-{case['seed']}")
def test_the_best_answer_is_reached(case, tmp_path):
    problem = importlib.import_module(f"solvers.{case['solver']}").draw(case["seed"])
    assert problem.checksum == case["checksum"], "the problem has changed: rewrite the fixture"
    data = tmp_path / "data.csv"
    data.write_text(problem.csv, encoding="utf-8")
    fit = lineal.fit(problem.formula, data, **problem.options).to_dict()
    assert judge(problem, case, fit).misses == {}, problem.kind
