"""Starts the benchmark in a Python that has its packages."""

import os
import sys

import install

if not os.environ.get("LINEAL_BENCH_PYTHON"):
    python = os.environ["LINEAL_BENCH_PYTHON"] = install.python()
    os.execv(python, [python, "-m", "solvers", *sys.argv[1:]])

from .main import main

sys.exit(main())
