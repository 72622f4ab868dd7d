"""Writes the files in this folder. It needs pandas, pyarrow, polars, openpyxl, odfpy and xlwt."""

from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import xlwt

HERE = Path(__file__).parent
ROWS = [
    ["town", "area", "sold", "new"],
    ["Málaga", 1.234, date(2024, 3, 1), True],
    ["Lyon, 2e", None, date(2024, 2, 3), False],
    ["Köln", 120, date(2024, 1, 2), True],
]

for extension, engine in [("xlsx", "openpyxl"), ("ods", "odf")]:
    with pd.ExcelWriter(HERE / f"houses.{extension}", engine=engine) as book:
        bare = {"header": False, "index": False}
        pd.DataFrame([["Made up for a test"]]).to_excel(book, sheet_name="Notes", **bare)
        pd.DataFrame(ROWS).to_excel(book, sheet_name="Houses", startrow=2, startcol=1, **bare)
        pd.DataFrame([["x"], [1], [2]]).to_excel(book, sheet_name="Other", **bare)

old = xlwt.Workbook()
old.add_sheet("Notes").write(0, 0, "Made up for a test")
houses, other = old.add_sheet("Houses"), old.add_sheet("Other")
for row, values in enumerate(ROWS):
    for column, value in enumerate(values):
        style = xlwt.easyxf(num_format_str="dd/mm/yyyy" if isinstance(value, date) else "General")
        houses.write(row + 2, column + 1, value, style)
for row, value in enumerate(["x", 1, 2]):
    other.write(row, 0, value)
old.save(HERE / "houses.xls")

LEVELS, GRADES = ["low", "mid", "high"], ["high", "low", "mid"]
frame = pd.DataFrame(
    {"grade": pd.Categorical(GRADES, LEVELS)}, index=pd.Index([7, 3, 5], name="id")
)
frame.to_parquet(HERE / "pandas.parquet")
pl.DataFrame({"grade": pl.Series(GRADES, dtype=pl.Enum(LEVELS))}).write_parquet(
    HERE / "polars.parquet"
)
