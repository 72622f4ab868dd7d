"""What is timed, against which peers, and how many times faster lineal should be."""

from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Python:
    """A function of the `peers` package, as `module.function`."""

    label: str
    function: str
    # Replaces the job's target, for a peer that does less than the others.
    target: float | None = None


@dataclass(frozen=True)
class R:
    """An entry of peers/peers.R. `formula` replaces the job's where R needs another."""

    label: str
    function: str
    formula: str | None = None


@dataclass(frozen=True)
class Process:
    """A whole process, start-up included. It takes the same placeholders as `Job.command`."""

    label: str
    command: str


Peer = Python | R | Process

FIT = "{lineal} fit {data} {formula} --json"


@dataclass(frozen=True)
class Job:
    """One row of the table.

    Commands may name {lineal}, {rscript}, {data}, {formula}, {scratch} (an empty folder), {rows}
    (ten million at full scale) and {folder}, which holds `data` and `other_data`.
    """

    name: str
    data: str | None
    peers: tuple[Peer, ...]
    target: float = 2
    formula: str = "y ~ ."
    command: str = FIT
    # The largest difference from a peer, as a share of the peer's largest value.
    tolerance: float = 1e-7
    memory_target_mb: int | None = None
    # In place of `target`, where the peer fits an easier model to check the answer.
    seconds_target: float | None = None
    other_data: str | None = None
    # Runs once, untimed. Peers find what it printed in {scratch}/setup.json.
    setup: str | None = None
    # For a command that prints no JSON: the `peers` function that reads what it wrote.
    read_back: str | None = None
    # In place of `command`: the `peers` function that calls lineal's Python package.
    function: str | None = None
    # The keyword arguments of that call.
    options: dict[str, Any] = field(default_factory=dict, hash=False)
    # In place of `command`: time the Rust library on a table in memory.
    is_rust: bool = False


def terms(count: int) -> str:
    return " + ".join(f"x{j}" for j in range(1, count + 1))


NUMPY = (Python("polars + numpy", "frames.normal_equations"),)
FIVE, EIGHT, TEN = terms(5), terms(8), terms(10)
FIRMS = "y ~ x1 + C(firm)"
SIZES = ["small", "line", "tall", "broad"]
RSCRIPT = (Process("Rscript, whole", "{rscript} peers/script.R {data}"),)
ROLLING = (Python("polars-ds, in memory", "grouped.rolling"),)
SINGLY = Python("lineal, one by one", "loops.one_by_one")
SAVE = f"{FIT} --save {{scratch}}/model.json"
REPORT = "{lineal} report {data} {formula} -o {scratch}/report.html"


def model(
    name: str, options: str, peer: Peer, target: float, formula: str = f"y ~ {TEN}", *, tol: float
) -> Job:
    return Job(name, "panel.csv", (peer,), target, formula, f"{FIT} {options}", tol)


def against_memory(
    name: str, formula: str, peer: str, target: float, tol: float = 1e-6, **options: Any
) -> list[Job]:
    """The peer starts with the data in memory. lineal does too in Python, but not in the shell."""
    data = "few-visits.csv" if name == "mm" else "visits.csv"
    command = FIT + "".join(f" --{option} {value}" for option, value in options.items())
    job = Job(name, data, (R(f"{peer}, in memory", name),), target, formula, command, tol)
    return [job, replace(job, name=f"{name}-py", function="package.from_polars", options=options)]


def in_memory(size: str, kind: str) -> Job:
    """Each peer has the rows in the form that suits it best, whichever lineal is given."""
    peers = (
        Python("polars-ds report", "memory.report"),
        Python("polars-ds, coefficients only", "memory.coefficients", target=1),
        *([Python("statsmodels", "memory.statsmodels")] if size == "small" else []),
    )
    function = None if kind == "rust" else f"package.from_{kind}"
    return Job(f"{kind}-{size}", f"{size}.parquet", peers, function=function, is_rust=not function)


def estimator(name: str, data: str, kind: str, alpha: float, tol: float = 1e-7) -> Job:
    """One of lineal's estimators, against scikit-learn's with its default solver and tolerance."""
    job = Job(name, f"{data}.parquet", (Python("scikit-learn", "estimators.theirs"),), 1)
    options = {"estimator": kind, "alpha": alpha}
    return replace(job, function="estimators.ours", options=options, tolerance=tol)


def loop(name: str, function: str, peer: Python, target: float, responses: int) -> Job:
    options = {"responses": responses}
    return Job(name, "responses.parquet", (peer,), target, function=function, options=options)


def large_factor(
    name: str, formula: str, options: str, absorbed: str, tol: float = 1e-6, seconds: float = 3
) -> Job:
    """fixest absorbs the factors, and so checks only the slope of x1."""
    peer = R("fixest, absorbed", "slopes" if absorbed.startswith("y") else "logit_slopes", absorbed)
    job = Job(name, "levels.csv", (peer,), 0, formula, f"{FIT} {options}", tol, 500)
    return replace(job, seconds_target=seconds)


def small(command: str, rest: str = "{formula}") -> Job:
    """Any command on 500 rows, against a process that only fits."""
    return Job(
        f"{command}-small", "tiny.csv", RSCRIPT, command=f"{{lineal}} {command} {{data}} {rest}"
    )


GROUPS: dict[str, list[Job]] = {
    "headline": [
        Job("short", "short.csv", NUMPY, 5, memory_target_mb=100),
        Job("long", "long.csv", NUMPY, 3, memory_target_mb=100),
        Job("wide", "wide.csv", NUMPY, 3),
        Job("parquet", "snappy.parquet", NUMPY, 3),
    ],
    "estimators": [
        *against_memory(
            "fepois",
            f"visits ~ {EIGHT} | firm + day",
            "fixest",
            3,
            family="poisson",
            cluster="firm",
        ),
        *against_memory("negbin", f"visits ~ {EIGHT}", "fixest", 3, 1e-5, family="negbin"),
        *against_memory("median", f"y ~ {EIGHT}", "quantreg", 3, quantile=0.5),
        *against_memory("huber", f"y ~ {EIGHT}", "MASS", 2, 1e-4, loss="huber"),
        *against_memory("mm", f"y ~ {EIGHT}", "MASS", 10, 1e-3, loss="bisquare"),
        *against_memory(
            "splines", "y ~ ns(x1, 4) + ns(x2, 4) + ns(x3, 4) + x4 + x5 + x6 + x7 + x8", "fixest", 3
        ),
    ],
    "time": [
        Job(
            "rolling",
            "returns.csv",
            ROLLING,
            formula="ret ~ mkt",
            command="{lineal} fit {data} {formula} --by asset --time day --window 60 --format csv",
            read_back="grouped.read_windows",
        ),
        Job("rolling-py", "returns.csv", ROLLING, formula="ret ~ mkt", function="package.rolling"),
    ],
    "models": [
        model("hc1", "--se hc1", R("fread + fixest", "hc1"), 4, tol=1e-7),
        Job(
            "flights",
            "flights.csv",
            (R("fread + fixest", "clustered_by_plane"),),
            10,
            "arr_delay ~ dep_delay + distance + carrier + origin + dest + factor(month)",
            f"{FIT} --cluster tailnum",
            tolerance=1e-6,
        ),
        model(
            "absorbed",
            "--cluster firm",
            R("fread + fixest", "clustered_by_firm"),
            3,
            f"y ~ {TEN} | firm + day",
            tol=1e-6,
        ),
        model(
            "logistic",
            "--family binomial",
            Python("polars + scikit-learn", "scikit.logistic"),
            2,
            f"won ~ {TEN}",
            tol=1e-2,
        ),
        model(
            "slopes", "", R("fread + lme4", "mixed"), 30, f"y ~ {TEN} + (1 + x1 | firm)", tol=1e-4
        ),
        # The folds differ, and so may the penalty that they choose.
        model("lasso", "--lasso cv", Python("polars + scikit-learn", "scikit.lasso"), 10, tol=5e-2),
        model(
            "boost",
            "--method boost --steps 100 --rate 0.1",
            R("fread + mboost", "boost"),
            30,
            tol=1e-7,
        ),
        # The peer's steps are stochastic, and it stops well short of the solution.
        model(
            "descent",
            "--method descent",
            Python("polars + scikit-learn", "scikit.descent"),
            10,
            tol=0.2,
        ),
        model("by", "--by firm", Python("polars-ds", "grouped.by_firm"), 2, tol=1e-7),
        Job(
            "by-million",
            "million.csv",
            (Python("polars-ds", "grouped.by_firm"),),
            command="{lineal} fit {data} {formula} --by firm --format csv",
            formula="y ~ x1",
            memory_target_mb=1000,
            read_back="grouped.printed",
        ),
    ],
    "inference": [
        model(
            "two-way", "--cluster firm --cluster day", R("fread + fixest", "two_way"), 2, tol=1e-6
        ),
        Job(
            "hac",
            "long.csv",
            (Python("polars + numpy", "frames.newey_west"),),
            formula=f"y ~ {TEN}",
            command=f"{FIT} --se hac --time x1 --lags 20",
        ),
        model(
            "instruments",
            "",
            R("fread + fixest", "classical"),
            2,
            "y ~ x1 + x2 | x3 ~ x4",
            tol=1e-7,
        ),
        model(
            "poisson",
            "--family poisson",
            R("fread + fixest", "poisson"),
            2,
            f"won ~ {TEN}",
            tol=1e-5,
        ),
        model(
            "cv", "--cv 10", Python("polars + scikit-learn", "scikit.cross_validated"), 2, tol=1e-7
        ),
        model("ridge", "--ridge cv", Python("polars + scikit-learn", "scikit.ridge"), 2, tol=5e-2),
        model(
            "crossed",
            "",
            R("fread + lme4", "mixed"),
            5,
            "y ~ x1 + (1 | firm) + (1 | day)",
            tol=1e-4,
        ),
        Job(
            "crossed-sparse",
            "nearby.csv",
            (R("fread + lme4", "mixed"),),
            formula="y ~ x1 + (1 | worker) + (1 | firm)",
            tolerance=1e-4,
        ),
        Job(
            "workers",
            "workers.csv",
            (R("fread + fixest", "classical"),),
            formula=f"y ~ {FIVE} | worker + year",
            tolerance=1e-6,
        ),
        *(
            Job(
                name,
                f"{name}.csv",
                (Python("polars + pyfixest", "absorbed.lsmr"),),
                formula=f"y ~ {FIVE} | worker + firm + year",
                tolerance=1e-6,
            )
            for name in ["chain", "nearby"]
        ),
    ],
    "large-factors": [
        large_factor("levels-two-way", FIRMS, "--cluster firm --cluster day", "y ~ x1 | firm"),
        large_factor("levels-hac", FIRMS, "--se hac --time row", "y ~ x1 | firm"),
        large_factor("levels-absorbed", f"{FIRMS} | day", "", "y ~ x1 | firm + day"),
        # Shrinkage moves the slope a little in these two.
        large_factor("levels-mixed", f"{FIRMS} + (1 | day)", "", "y ~ x1 | firm + day", 2e-3),
        large_factor("levels-lasso", FIRMS, "--lasso cv", "y ~ x1 | firm", 1e-2),
        large_factor(
            "levels-logistic",
            "won ~ x1 + C(firm) + C(day)",
            "--family binomial",
            "won ~ x1 | firm + day",
            seconds=10,
        ),
        large_factor(
            "levels-rare", "rare ~ x1 + C(client)", "--family binomial", "rare ~ x1 | client"
        ),
        replace(
            large_factor("levels-check", f"{FIRMS} + C(day)", "", "y ~ x1 | firm + day"),
            command="{lineal} check {data} {formula} --json",
        ),
    ],
    "formats": [
        Job("quoted", "quoted.csv", NUMPY),
        Job("text", "text.csv", NUMPY, formula="y ~ x1 + x2"),
        Job("crlf", "crlf.csv", NUMPY),
        Job("semicolon", "semicolon.csv", NUMPY),
        # Decompression is serial, so meeting either of these two targets is enough.
        Job("gzip", "short.csv.gz", NUMPY),
        Job("gunzip", "short.csv.gz", (Python("polars, counting rows", "frames.count"),), 1 / 1.2),
    ],
    "shapes": [
        Job("decimals", "decimals.csv", NUMPY, 6),
        Job("digits", "digits.csv", NUMPY, 4),
        Job("wide-240", "240.csv", NUMPY, 3),
        Job("wide-factor", "240-factor.csv", NUMPY, 3, f"y ~ {terms(240)} + region"),
        Job("incompressible", "unpacked.parquet", NUMPY),
        Job("narrow", "narrow.csv", NUMPY),
        Job("widest", "widest.csv", NUMPY),
        Job("integers", "integers.csv", NUMPY),
        Job("exponents", "exponents.csv", NUMPY),
        Job("missing", "gaps.csv", NUMPY),
        Job("factor-5", "shops.csv", NUMPY, formula=f"y ~ {FIVE} + region"),
        Job(
            "factor-2000",
            "shops.csv",
            (R("fread + fixest, absorbed", "classical", f"y ~ {FIVE} | shop"),),
            formula=f"y ~ {FIVE} + shop",
        ),
        Job("interaction", "shops.csv", NUMPY, formula=f"y ~ {FIVE} + region + x1:region"),
        Job(
            "interaction-2000",
            "shops.csv",
            (R("fread + fixest, absorbed", "classical", "y ~ x2 + x3 | shop[x1]"),),
            formula="y ~ x2 + x3 + shop * x1",
        ),
        Job(
            "transforms",
            "shops.csv",
            NUMPY,
            formula="log(price) ~ log(size) + sqrt(size) + x1 + x1^2 + abs(x2) + x3:x4",
        ),
        Job("many-files", "parts", NUMPY),
        Job("one-group", "one-group.parquet", NUMPY),
        Job("zstd", "zstd.parquet", NUMPY),
    ],
    "commands": [
        Job(
            "check",
            "short.csv",
            (Process("lineal fit", FIT),),
            1 / 5,
            command="{lineal} check {data} {formula} --json",
        ),
        Job(
            "effects",
            "choices.csv",
            (R("marginaleffects, once fitted", "effects"),),
            200,
            f"won ~ {EIGHT} + x9",
            "{lineal} effects {data} {formula} --family binomial --json",
            1e-6,
        ),
        Job("report", "short.csv", NUMPY, 1, command=REPORT, memory_target_mb=300),
        Job("report-houses", "houses.csv", (R("plot(lm)", "plot"),), 4, "price ~ area", REPORT),
        Job(
            "predict",
            "crlf.csv",
            (Python("polars", "frames.predict"),),
            setup=SAVE,
            command="{lineal} predict {scratch}/model.json {data} -o {scratch}/output.csv",
            read_back="frames.read_predictions",
        ),
        Job(
            "predict-parquet",
            "crlf.csv",
            (Python("polars", "frames.predict_to_parquet"),),
            setup=SAVE,
            command="{lineal} predict {scratch}/model.json {data} -o {scratch}/output.parquet",
            read_back="frames.read_predictions",
        ),
        Job("explain", "crlf.csv", NUMPY, command="{lineal} explain {data} {formula} --json"),
        # Like `report`, it reads the rows again, and its peer draws nothing.
        Job(
            "plot",
            "crlf.csv",
            NUMPY,
            command="{lineal} plot {data} {formula} -o {scratch}/a.png",
            target=1,
        ),
        Job(
            "explore",
            "crlf.csv",
            (Python("polars", "frames.describe"),),
            command="{lineal} explore {data} --format csv",
        ),
        Job(
            "compare",
            "panel.csv",
            (Python("polars + scikit-learn", "scikit.cross_validated"),),
            formula=f"y ~ {TEN}",
            command="{lineal} compare {data} y~x1 {formula}",
        ),
        Job(
            "simulate",
            None,
            (Python("numpy + polars", "frames.simulate"),),
            command="{lineal} simulate --rows {rows} -o {scratch}/output.csv",
            read_back="frames.read_simulation",
            tolerance=1e-2,
        ),
    ],
    "small": [
        Job("start-up", "tiny.csv", RSCRIPT, 20),
        small("check"),
        small("explain"),
        small("plot"),
        small("report", "{formula} -o {scratch}/report.html"),
        small("explore", ""),
        small("compare", "y~x1 {formula}"),
    ],
    "rust": [in_memory(size, "rust") for size in SIZES],
    "memory": [
        *(in_memory(size, kind) for size in SIZES for kind in ["polars", "pandas", "numpy"]),
        in_memory("240", "polars"),
    ],
    "loops": [
        loop("loop", "loops.ours", Python("statsmodels", "loops.statsmodels"), 3, 1),
        *(
            loop(f"responses-{count}", "loops.together", SINGLY, 1, count)
            for count in [500, 1000, 5000]
        ),
    ],
    "scikit-learn": [
        estimator("ridge-sparse", "categories", "Ridge", 1, 1e-3),
        estimator("ridge-dual", "few-rows", "Ridge", 1),
        estimator("ridge-targets", "targets", "Ridge", 1),
        estimator("ridge-wide", "thousand", "Ridge", 1),
        estimator("lasso-wide", "thousand", "Lasso", 0.01, 1e-3),
    ],
    "cluster": [
        Job("spark", "tall.parquet", (Python("MLlib", "spark.mllib"),), function="spark.ours"),
        Job(
            "spark-logistic",
            "outcomes.parquet",
            (Python("MLlib", "spark.mllib_logistic"),),
            1,
            "won ~ .",
            tolerance=1e-5,
            function="spark.ours",
            options={"family": "binomial"},
        ),
        Job(
            "spark-predict",
            "outcomes.parquet",
            (Python("a native expression", "spark.expression"),),
            0.8,
            "won ~ .",
            tolerance=1e-12,
            function="spark.predict",
            options={"family": "binomial"},
        ),
    ],
    "scaling": [
        Job(
            "ten-times",
            "short-x10.csv",
            (Process("lineal, a tenth", "{lineal} fit {folder}/short.csv {formula} --json"),),
            1 / 11,
            memory_target_mb=100,
            other_data="short.csv",
        ),
    ],
}
