"""Writes the Arrow, Parquet and Stata files here that only other libraries can."""

from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent

times = [datetime(1, 1, 1), None, datetime(9999, 12, 31, 23, 59, 59, 999999)]
pq.write_table(
    pa.table({"log": [[time] for time in times], "at": times}),
    HERE / "int96-edges.parquet",
    use_deprecated_int96_timestamps=True,
    store_schema=False,
)

pd.DataFrame(
    {
        "rooms": pd.Categorical([3, 10, 2]),
        "dose": pd.Categorical([0.5, None, 0.25]),
        "flag": pd.Categorical([True, None, False]),
    }
).to_parquet(HERE / "number-categories.parquet")

wide = pl.DataFrame({"id": pl.Series([2**100 + 1, None, -5], dtype=pl.Int128), "x": [1, 2, 3]})
wide.write_parquet(HERE / "int128.parquet")
wide.write_ipc(HERE / "int128.arrow")
wide.write_ipc_stream(HERE / "int128.arrows")

duckdb.sql(f"""copy (from (values
    (date '2024-01-01', timestamp '-infinity', interval '2 days 1.5 seconds', interval '1 day'),
    (date 'infinity', timestamp 'infinity', interval '600 hours', interval '1 month 1 day')
) as t(day, moment, wait, term)) to '{HERE / "duckdb.parquet"}'""")

survey = pd.DataFrame(
    {
        "age": np.array([30, 99, 41], dtype="int8"),
        "pay": [1.5, np.nan, 1e10],
        "grade": pd.Categorical(["high", None, "low"], ["low", "high"]),
        "day": pd.to_datetime(["1959-12-31", None, "2024-03-15"]),
        "month": pd.to_datetime(["1959-12-01", None, "2024-03-01"]),
        "town": ["Köln", "", "Ayr"],
    }
)
for version in [114, 118]:
    survey.to_stata(
        HERE / f"survey-{version}.dta",
        version=version,
        write_index=False,
        time_stamp=datetime(2024, 1, 1),
        convert_dates={"day": "td", "month": "tm"},
        convert_strl=["town"] if version > 114 else None,
        value_labels={"age": {99: "refused"}},
    )
