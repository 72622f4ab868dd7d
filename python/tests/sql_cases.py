"""Models of every kind, and awkward rows on which their SQL must agree with `predict`."""

import datetime
import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from conftest import ROOT
from pyarrow import csv

import lineal

ODD = 'it\'s "odd" `x` \\ --'
LEVELS = ["it's", 'say "no"', "back\\slash", "${spark.app.name}", "a:b", "Émile", "x'); --", "l\nf"]
WIDE = [f"v{at}" for at in range(60)]

CASES = [
    ("y ~ x + z", {}),
    ("y ~ 1", {}),
    ("y ~ 0 + g + x:g", {}),
    ("y ~ . - id", {"only": ["y", "x", "id", ODD, "g"]}),
    ("y ~ " + " + ".join(WIDE), {}),
    ("y ~ x * g + h * flag", {}),
    ("y ~ g:h:flag + factor(k)", {}),
    ("y ~ factor(id) + I(id > 9007199254740993):x", {}),
    ("y ~ factor(single) + I(single > 0.1):x", {}),
    ("y ~ single + I(single == 0.1)", {}),
    ("y ~ log(p) + sqrt(t) + log2(k) + log10(x + 5) + log1p(tiny) + log(z + 9, 3)", {}),
    ("y ~ sqrt(p) + log1p(x + 5)", {}),
    ("y ~ exp(x) + abs(x) + sin(x) + cos(z) + floor(x) + ceiling(z)", {}),
    ("y ~ I(x / p) + I(k / 2) + I(p^0.5) + I(p^-1.5) + I(2^x) + I(x^k) + x^3", {}),
    ("y ~ pmax(log(p), 0) + pmin(x, z, 1) + I(1 / p > 2) + exp(-1 / p) + pmin(exp(x), 2)", {}),
    ("y ~ ifelse(is.na(gappy), 0, gappy) + is.na(gappy) + ifelse(x > 0, log(x), z)", {}),
    ('y ~ I(h %in% c("lo", "mid")) + I(k %in% 1:2) + I(x > 0 & z < 1 | !flag) + is.na(some)', {}),
    ('y ~ tolower(g) + I(tolower(g) == "émile"):x + I(h != "lo")', {}),
    ('y ~ cut(x, c(-9, 0, 1, 9)) + ifelse(z > 0, h, "none") + factor(floor(p / 3))', {}),
    ("y ~ poly(x, 12) + scale(z) + center(p) + poly(p, 2, raw = TRUE):h", {}),
    ("y ~ ns(x, 5) * h + ns(log(p), 2)", {}),
    ("y ~ day + year(day) + month(day) + weekday(day) + I(day > '2023-06-01')", {}),
    ("y ~ quarter(moment) + hour(moment) + factor(month)", {}),
    ("y ~ moment + fourier(moment, 24, 2) + factor(shift)", {}),
    ("y ~ hour(utc) + clock + factor(opening)", {}),
    ("y ~ fourier(day, 365.25, 2) + fourier(month, 12, 2) + fourier(t, 7, 3)", {}),
    ("y ~ fourier(week, 52, 1) + fourier(workday, 5, 1) + fourier(noon, 7, 1)", {}),
    ("y ~ fourier(day_code, 7, 1) + fourier(month_code, 12, 1)", {}),
    ("y ~ i(k, flag, ref = 2) + offset(z / 3)", {}),
    ("y ~ x + twice + z", {}),
    ("y ~ x + coded + marked + is.na(marked):z", {"na": ["-999", "none"]}),
    ("log(cost) ~ x + g", {}),
    ("log(cost) ~ x", {"scale": "mean"}),
    ("sqrt(cost) ~ x", {"scale": "mean"}),
    ("log1p(cost) ~ x", {"scale": "model"}),
    ("log10(cost / 7 + 1) ~ x", {}),
    ("exp(y / 9) ~ x", {}),
    ("scale(y) ~ x", {"weights": "p"}),
    ("y ~ x + z + g + log(p)", {"lasso": 0.3}),
    ("y ~ x + g", {"method": "boost", "steps": 20}),
    ("y ~ x + h", {"quantile": 0.25}),
    ("y ~ x + h", {"loss": "huber"}),
    ("y ~ h | x ~ z + v0", {}),
    ("won ~ x * h", {"family": "binomial"}),
    ("won ~ x + rare", {"family": "binomial"}),
    ("won ~ x", {"family": "binomial", "link": "probit", "scale": "model"}),
    ("count ~ x + offset(log(p))", {"family": "poisson"}),
    ("count ~ x | g", {"family": "poisson"}),
    ("cost ~ x", {"family": "gamma", "link": "inverse"}),
    ("y ~ x | g + h:k", {}),
    ("y ~ x | g[z] + k", {}),
    ("y ~ x + size | k + half", {}),
    ("y ~ x + (1 + x | g) + (1 | k:h)", {}),
    ("log(cost) ~ x + h", {"by": "g"}),
    ("y ~ poly(x, 2)", {"by": "flag:k"}),
    ("y ~ x", {"by": "month"}),
]
ZONED = ("y ~ hour(paris) + weekday(paris) + paris", {})
PROBIT = ("won ~ x + h", {"family": "binomial", "link": "probit"})


@cache
def rows(seed, n):
    random, t = np.random.default_rng(seed), np.arange(n) + 5 * seed
    x, z, noise = random.normal(size=(3, n))
    g, k = random.integers(0, len(LEVELS), n), random.integers(1, 5, n)
    days = pd.Timestamp("2023-01-02") + pd.to_timedelta(t, "D")
    hours = pd.Timestamp("2023-03-20 00:00:00.25") + pd.to_timedelta(t, "h")
    workdays = pd.bdate_range("2023-01-02", periods=2 * n).delete([8, 30])[t]
    y = 2 * x - z + g + k + x * np.sin(g) + noise
    columns = {
        "y": y,
        "cost": np.exp(y / 9),
        "won": (x + noise > 0).astype(int),
        "count": random.poisson(np.exp(1 + x / 3)),
        "rare": np.where((x + noise > 0) & (t % 9 == 0), "yes", "no"),
        "x": x,
        "z": z,
        "twice": 2 * x + 1,
        "t": t,
        "k": k,
        "size": k * 1.5,
        "half": np.where(k > 2, 2, 0) + t % 2,
        "p": random.uniform(0.1, 8, n),
        "tiny": 1e-11 * random.normal(size=n),
        "gappy": pa.array(noise, mask=t % 5 == 0),
        "coded": np.where(t % 7 == 0, -999, t % 5),
        "marked": random.choice(["a", "b", "none"], n),
        "some": random.choice(["a", " ", "b"], n),
        ODD: random.normal(size=n),
        "g": np.array(LEVELS)[g],
        "h": random.choice(["lo", "mid", "very high"], n),
        "flag": random.random(n) < 0.5,
        "id": 2**53 + t % 4,
        "single": (random.integers(0, 4, n) / 10).astype(np.float32),
        "day": days.date,
        "week": (days[0] + pd.to_timedelta(7 * t, "D")).date,
        "workday": workdays.date,
        "month": [datetime.date(2020 + at % 30 // 12, at % 30 % 12 + 1, 1) for at in t],
        "day_code": days.strftime("%Y%m%d").astype(int),
        "month_code": (1990 + t // 12) * 100 + t % 12 + 1,
        "noon": (days + pd.Timedelta(hours=12)).as_unit("us"),
        "moment": hours.as_unit("us"),
        "shift": hours.as_unit("us")[t % 3] - pd.Timedelta(hours=5 * seed),
        "utc": hours.as_unit("us").tz_localize("UTC"),
        "paris": hours.as_unit("us").tz_localize("UTC").tz_convert("Europe/Paris"),
        "clock": [f"{at * 5 % 24:02}:{at % 60:02}:00" for at in random.integers(0, 999, n)],
        "opening": random.choice(["08:30:00", "09:00:00"], n),
    }
    for name in ("clock", "opening"):
        columns[name] = [datetime.time.fromisoformat(text) for text in columns[name]]
    return pa.table(columns | dict(zip(WIDE, random.normal(size=(len(WIDE), n)), strict=True)))


@cache
def new_rows():
    """Each awkward value gets rows of its own, so that no other hides it."""
    table = rows(1, 400)
    awkward = {
        "x": [None, np.nan, np.inf, -np.inf, 0.0, 6.0, -6.0],
        "z": [None, np.nan],
        "p": [None, 0.0, -1.0, -2.5],
        "gappy": [np.nan, np.inf],
        "twice": [0.0],
        "size": [0.0],
        "half": [0, 3, 0, 3],
        "k": [None, 9],
        "g": [None, "", " ", "new", " it's\t", "E\u0301mile", "IT'S"],
        "h": [None, "", "new", "lo ", "very\u00a0high"],
        "flag": [None],
        "id": [None, 2**53 + 4],
        "day": [None, datetime.date(1969, 12, 28)],
        "month": [None, datetime.date(2020, 1, 15)],
        "workday": [datetime.date(2023, 1, 7)],
        "day_code": [20230229, 20240229, 20231301],
        "month_code": [202313],
        "moment": [None, datetime.datetime(1969, 12, 31, 23, 59, 59, 999999)],
    }
    start = 0
    for name, values in awkward.items():
        column = table[name].to_pylist()
        column[start : start + len(values)] = values
        start += len(values)
        at = table.schema.get_field_index(name)
        table = table.set_column(at, name, pa.array(column, table.schema.field(name).type))
    return table


def fitted(formula, options):
    options, data = {**options}, rows(0, 400)
    scale = options.pop("scale", "response")
    data = data.select(options.pop("only", data.column_names))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lineal.LinealWarning)
        return lineal.fit(formula, data, **options), scale


def released():
    """The model files of format 1 that have one response."""
    paths = sorted((ROOT / "crates/lineal/tests/models").glob("v1-*.json"))
    return [path for path in paths if path.stem != "v1-responses"]


def released_case(path):
    """The model, the scale to predict on, and its rows as a database would hold them."""
    saved = json.loads(path.read_text())
    design = saved["design"] if "design" in saved else saved["designs"][0]
    kinds = zip(design["columns"], design["kinds"], strict=True)
    types = {name: pa.string() for name, kind in kinds if kind == "text"}
    gaps = ["", "NA", "?"]
    options = csv.ConvertOptions(column_types=types, null_values=gaps, strings_can_be_null=True)
    text = path.with_suffix(".csv").read_bytes().replace(b"%", b"")
    table = csv.read_csv(pa.BufferReader(text), convert_options=options)
    # That format knew a time of day only as its seconds.
    columns = [of.cast("int32") if pa.types.is_time(of.type) else of for of in table.columns]
    scale = "model" if saved["options"].get("link") == "probit" else "response"
    return lineal.load(path), scale, pa.table(columns, table.column_names)


def disagreement(fit, scale, table, found):
    """The greatest error, over the spread of the predictions. NULLs must match exactly."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lineal.LinealWarning)
        expected = fit.predict(table, scale=scale)
    assert [value is None for value in found] == np.isnan(expected).tolist()
    known = expected[~np.isnan(expected)]
    errors = np.abs(np.array([value for value in found if value is not None]) - known)
    # A row far out of range, or a constant, has only its own size to be judged by.
    spread = np.subtract(*np.quantile(known, [0.85, 0.15])) / 2
    return np.max(errors / np.maximum(spread, np.abs(known) / 10))
