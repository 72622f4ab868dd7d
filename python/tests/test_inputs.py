"""Every kind of table gives the file's result."""

import contextlib
import datetime
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from conftest import PENGUINS, assert_same, numbers, predictions

import lineal

FORMULA = "body_mass_g ~ flipper_length_mm * species + sex + log(bill_length_mm)"


def in_pieces(frame):
    """Each column is cut at different rows, and has an empty piece."""
    table = pa.table(frame)
    cut = lambda values, at: pa.chunked_array([values[:at], values[:0], values[at:]])  # noqa: E731
    names = enumerate(table.column_names)
    return pa.table({name: cut(table[name].combine_chunks(), 7 + 30 * at) for at, name in names})


KINDS = {
    "pandas": lambda frame: frame,
    "pandas objects": lambda frame: frame.astype(object),
    "pandas nullable": lambda frame: frame.convert_dtypes(),
    "pandas python strings": lambda frame: frame.astype({"sex": "string[python]"}),
    "pandas arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda frame: frame.astype({"species": "category", "sex": "category"}),
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"sex": pl.Categorical}),
    "polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "arrow pieces": in_pieces,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda frame: pa.table(frame).to_reader(50),
    "arrow dataset": lambda frame: pyarrow.dataset.dataset(pa.table(frame)),
    "duckdb": duckdb.from_df,
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of arrays": lambda frame: {name: frame[name].to_numpy() for name in frame},
    "dict of series": lambda frame: frame.to_dict("series"),
    "records": lambda frame: frame.to_dict("records"),
    "structured array": lambda frame: frame.to_records(index=False),
    "sample": lambda _: lineal.sample("penguins"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_table_gives_the_files_fit(kind, penguins):
    # Cross-validation reads the rows a second time.
    expected = lineal.fit(FORMULA, PENGUINS, cv=5)
    assert expected.n_dropped == penguins.isna().any(axis=1).sum() > 0
    assert_same(numbers(lineal.fit(FORMULA, KINDS[kind](penguins), cv=5)), numbers(expected))


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_line_up_with_each_kind_of_table(kind, penguins):
    fit = lineal.fit("body_mass_g ~ flipper_length_mm + sex", PENGUINS)
    a, b, c = fit.coef.values()
    expected = a + b * penguins.flipper_length_mm + c * penguins.sex.map({"female": 0, "male": 1})
    warns = pytest.warns(lineal.LinealWarning, match="No prediction for 11 of 344 rows")
    # DuckDB computes its own, so lineal never meets the rows.
    with contextlib.nullcontext() if kind == "duckdb" else warns:
        predicted = predictions(fit.predict(KINDS[kind](penguins)))
    np.testing.assert_allclose(predicted, expected, rtol=1e-12)


def unaligned(matrix):
    raw = np.zeros(matrix.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(matrix.shape)
    raw[:] = matrix
    return raw


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda X: unaligned(X.T).T,
    "lists": lambda X: X.tolist(),
    "masked": np.ma.masked_invalid,
} | {
    dtype: lambda X, dtype=dtype: X.astype(dtype)
    for dtype in ["f2", "f4", "g", ">f8", ">i4", "i1", "i2", "i4", "i8", "u1", "u2", "u8", "O"]
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_of_any_layout_and_type_gives_numpys_solution(layout):
    random = np.random.default_rng(1)
    X = random.integers(0, 100, (9001, 11)).astype(float)
    y = X @ random.normal(size=11) + random.normal(5, 1, len(X))
    expected = np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0]
    fit = lineal.fit_arrays(LAYOUTS[layout](X), y)
    np.testing.assert_allclose(list(fit.coef.values()), expected, rtol=1e-9)
    np.testing.assert_allclose(fit.predict(X[:5]), expected[0] + X[:5] @ expected[1:], rtol=1e-9)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, np.float32("nan"), Decimal("nan")])
@pytest.mark.parametrize("values", [[1, 2, 4], [0.5, 2, 3], ["a", "b", "a"], [True, False, True]])
def test_every_marker_of_a_gap_is_missing(gap, values):
    fit = lineal.fit("y ~ x", {"x": [*values, gap], "y": [1, 2, 5, 100]})
    assert (fit.n, fit.n_dropped) == (3, 1)
    assert fit.coef == lineal.fit("y ~ x", {"x": values, "y": [1, 2, 5]}).coef


def test_masks_and_declared_markers_are_missing():
    x, y = np.array([1, 2, 4, -999]), [1, 2, 5, 100]
    assert lineal.fit("y ~ x", {"x": np.ma.masked_equal(x, -999), "y": y}).n_dropped == 1
    assert lineal.fit("y ~ x", {"x": x / 1, "y": y}, na=-999).n_dropped == 1


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_a_stray_word_does_not_turn_numbers_into_levels(kind):
    x, y = [str(row % 30) for row in range(3000)], np.arange(3000.0) ** 0.5
    assert len(lineal.fit("y ~ x", kind({"x": x, "y": y})).coef) == 30
    data = kind({"x": [*x[:-1], "?"], "y": y})
    with pytest.raises(lineal.DataError, match=r'(?s)row 3000: `x` holds "\?".*give it as `na`'):
        lineal.fit("y ~ x", data)
    expected = lineal.fit("y ~ x", {"x": np.arange(2999) % 30, "y": y[:-1]})
    assert lineal.fit("y ~ x", data, na="?").coef == expected.coef
    assert len(lineal.fit("y ~ factor(x)", data).coef) == 31
    assert len(lineal.fit("y ~ x", kind({"x": ["1", "2", "3+"] * 1000, "y": y})).coef) == 3


DAYS = [datetime.date(2024, 3, day) for day in (1, 2, 4)]
TIMES = [datetime.datetime(2024, 3, day) for day in (1, 2, 4)]


@pytest.mark.parametrize(
    ("when", "per_day"),
    [
        ([*DAYS, None], 1),
        (np.array([*DAYS, "NaT"], "M8[D]"), 1),
        (pl.Series([*DAYS, None]), 1),
        ([*TIMES, pd.NaT], 86_400),
        (np.array([*TIMES, "NaT"], "M8[m]"), 86_400),
        (pd.Series([*TIMES, None]), 86_400),
        (pd.Series([*TIMES, None]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), 86_400),
        (pd.Series([*TIMES, None]) - datetime.datetime(1970, 1, 1), 86_400),
    ],
)
def test_dates_count_as_days_and_times_as_seconds(when, per_day):
    fit = lineal.fit("y ~ when", {"when": when, "y": [19_783, 19_784, 19_786, 0]})
    assert fit.coef == pytest.approx({"(Intercept)": 0, "when": 1 / per_day}, rel=1e-12, abs=1e-9)


def test_a_frames_own_order_of_categories_sets_the_reference():
    sizes, order = ["big", "small", "mid"] * 2, ["small", "mid", "big", "unused"]
    y = [3.0, 1.0, 2.0, 3.5, 1.5, 2.5]
    enum = pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(order)), "y": y})
    frame = pd.DataFrame({"size": pd.Categorical(sizes, order), "y": y})
    for data in [frame, enum, enum.lazy(), pa.table(frame), duckdb.from_df(frame)]:
        expected = {"(Intercept)": 1.25, "size[mid]": 1, "size[big]": 2}
        assert lineal.fit("y ~ size", data).coef == expected


@pytest.mark.parametrize("kind", [list, np.array, lambda ids: pd.array(ids, "Int64")])
def test_long_identifiers_keep_all_their_digits(kind):
    ids = kind([2**60, 2**60 + 1] * 2)
    fit = lineal.fit("y ~ factor(id)", {"id": ids, "y": [1, 2, 1, 4]})
    assert fit.coef[f"factor(id)[{2**60 + 1}]"] == 2


def test_unused_columns_are_not_touched():
    def fails(_):
        raise AssertionError("this column was computed")

    data = {"x": [1.0, 2.0, 4.0], "y": [1.0, 2.0, 5.0]}
    odd = pl.DataFrame(data).with_columns(a=None, b=pl.lit(1, pl.Int128), c=pl.lit([1]))
    for table in [
        odd,
        odd.lazy().with_columns(d=pl.col("x").map_batches(fails, return_dtype=pl.Float64)),
        pd.DataFrame(data).assign(a=[object()] * 3, b=[1, "?", 2j]),
        duckdb.from_df(pd.DataFrame(data)).project("*, error('computed ' || x)::int as a"),
    ]:
        assert lineal.fit("y ~ x", table).coef == lineal.fit("y ~ x", data).coef


def test_numbers_are_not_copied():
    matrix = np.random.default_rng(2).normal(size=(200_000, 4))
    frame = pd.DataFrame(matrix, columns=list("abcd"))
    tracemalloc.start()
    lineal.fit_arrays(matrix[:, :3], matrix[:, 3])
    lineal.fit("d ~ .", frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes / 20


def test_a_query_runs_once_for_all_the_passes(penguins):
    runs = []
    frame = pl.from_pandas(penguins).lazy().map_batches(lambda rows: runs.append(1) or rows)
    lineal.fit(FORMULA, frame, cv=3)
    assert runs == [1]


def test_a_spent_stream_is_an_error(penguins):
    stream = pa.table(penguins).to_reader()
    fit = lineal.fit(FORMULA, stream)
    for again in [fit.predict, lambda data: lineal.fit(FORMULA, data)]:
        with pytest.raises(lineal.DataError, match="read already"):
            again(stream)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, "?", 3], r"`x` cannot be read: row 2 holds '\?' among numbers"),
        ([1, 2, 3, 4], "`x` has 4 values, but the data has 3 rows"),
        (np.ones((3, 2)), r"shape \(3, 2\)"),
        (np.ones(3, complex), "complex128"),
        ([{}, {}, {}], "dict objects"),
        (pl.Series([object()] * 3), "object objects"),
        (pa.array([[1], [2], [3]]), "a model cannot use"),
        ([1, np.inf, 3], "row 2: `x` is infinite"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(x, message):
    with pytest.raises(lineal.LinealError, match=message) as raised:
        lineal.fit("y ~ x", {"y": [1, 2, 4], "x": x})
    assert raised.value.column == "x"


def test_an_error_names_its_row_in_a_long_table():
    x = np.arange(300_000.0)
    x[234_567] = np.inf
    with pytest.raises(lineal.DataError) as raised:
        lineal.fit_arrays(x, x)
    assert raised.value.row == 234_568


def test_numpy_is_the_only_library_needed():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import lineal
        lineal.fit("price ~ area", "sample:houses").to_dict()
        assert not {"pandas", "polars", "sklearn", "pyspark"} & set(sys.modules)
        import pandas as pd
        frame = pd.DataFrame({"y": [1, 2, 4, 7], "x": pd.array([1, 2, 3, 5]), "s": list("abab")})
        assert len(lineal.fit("y ~ x + s", frame).coef) == 3
    """
    subprocess.run([sys.executable, "-c", script], check=True)
