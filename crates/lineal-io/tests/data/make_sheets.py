"""Writes the workbooks in `sheets/`. It needs pandas, openpyxl, odfpy, xlwt and XlsxWriter."""

import struct
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import xlsxwriter
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P
from openpyxl.utils.datetime import CALENDAR_MAC_1904

HERE = Path(__file__).parent / "sheets"
HERE.mkdir(exist_ok=True)


class Percent(float):
    """A number that is shown as per cent."""


HEADINGS = [(0, 0, 0, 5), (1, 2, 0, 0), (1, 2, 1, 1), (1, 1, 2, 3), (1, 1, 4, 5)]
# Each sheet's rows, its merged cells as (top, bottom, left, right), and its hidden rows.
SHEETS = {
    "merged": (
        [
            ["Yields by farm"],
            ["farm", "year", "wheat", None, "oats", None],
            [None, None, "area", "tons", "area", "tons"],
            ["north", 2023, 1, 2, 3, 4],
            [None, 2024, 5, 6, 7, 8],
            ["south", None, 9, "NA", None, 12],
            [None, 2025, 13, 14, 15, 16],
        ],
        [*HEADINGS, (3, 4, 0, 0), (4, 5, 1, 1), (5, 5, 3, 4)],
        [],
    ),
    "title": ([["Prices"], ["x", "y"], [1, 2], [3, 4]], [(0, 0, 0, 1)], []),
    "span": ([["id", "range"], ["a", 1, 2], ["b", 3, 4]], [(0, 0, 1, 2)], []),
    "decimals": ([["real", "typed"], [1.234, "1,5"], [2.5, 2.25], [-1000, "1.000,5"]], [], []),
    "codes": ([["code", "y"], ["1.1", 1], ["1.10", 2], ["NA", 3], ['a "b", c', 4]], [], []),
    "hidden": ([["x"], [1], [2], [3], [4]], [], [2, 3]),
    "formulas": ([["x", "y"], [1, "=A2*2"], [2, "=A3*2"], [4, "=A4*2"]], [], []),
    "percent": (
        [[None, "x", "rate"], [None, 1, Percent(0.05)], [None, 2, Percent(0.125)]],
        [],
        [],
    ),
    "times": (
        [
            ["start", "length"],
            [time(8, 30), timedelta(hours=36)],
            [time(0, 0, 1, 500_000), timedelta(minutes=5)],
        ],
        [],
        [],
    ),
}
OLD = [["day"], [date(1850, 3, 1)], [date(1899, 6, 30)], [date(1900, 2, 1)], [date(1950, 1, 2)]]
FORMATS = {Percent: "0.0%", time: "hh:mm:ss", timedelta: "[h]:mm:ss", date: "yyyy-mm-dd"}


def write_xlsx(name, sheets, epoch=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for title, (rows, merged, hidden) in sheets.items():
        sheet = book.create_sheet(title)
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values, 1):
                # This format has a sign, but does not show hundredths.
                sheet.cell(row, column, value).number_format = FORMATS.get(type(value), '0"%"')
        for top, bottom, left, right in merged:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
        for row in hidden:
            sheet.row_dimensions[row + 1].hidden = True
    book.save(HERE / name)


def write_xls(name, sheets):
    book = xlwt.Workbook()
    for title, (rows, merged, hidden) in sheets.items():
        sheet = book.add_sheet(title)
        for row, values in enumerate(rows):
            for column, value in enumerate(values):
                style = xlwt.easyxf(num_format_str=FORMATS.get(type(value), "General"))
                if isinstance(value, time):
                    value = datetime.combine(date.min, value) - datetime.min
                if isinstance(value, timedelta):
                    value /= timedelta(days=1)
                if str(value).startswith("="):
                    value = xlwt.Formula(value[1:])
                if value is not None:
                    sheet.write(row, column, value, style)
        sheet.merged_ranges.extend(merged)
        for row in hidden:
            sheet.row(row).hidden = True
    book.save(HERE / name)


def ods_attributes(value):
    match value:
        case None:
            return {}
        case str() if value.startswith("="):
            return {"formula": f"of:{value}"}
        case str():
            return {"valuetype": "string"}
        case time():
            return {"valuetype": "time", "timevalue": value.strftime("PT%HH%MM%S.%fS")}
        case timedelta():
            hours, minutes = divmod(value // timedelta(minutes=1), 60)
            return {"valuetype": "time", "timevalue": f"PT{hours:02}H{minutes:02}M00S"}
        case date():
            return {"valuetype": "date", "datevalue": value.isoformat()}
    return {"valuetype": "percentage" if isinstance(value, Percent) else "float", "value": value}


def write_ods(name, sheets):
    book = OpenDocumentSpreadsheet()
    for title, (rows, merged, hidden) in sheets.items():
        table = Table(name=title)
        for row, values in enumerate(rows):
            line = TableRow(visibility="collapse" if row in hidden else "visible")
            for column, value in enumerate(values):
                cell = TableCell(**ods_attributes(value))
                for top, bottom, left, right in merged:
                    if (row, column) == (top, left):
                        cell.setAttribute("numberrowsspanned", bottom - top + 1)
                        cell.setAttribute("numbercolumnsspanned", right - left + 1)
                    elif top <= row <= bottom and left <= column <= right:
                        cell = CoveredTableCell()
                if cell.getAttribute("valuetype") == "string":
                    cell.addElement(P(text=value))
                line.addElement(cell)
            table.addElement(line)
        book.spreadsheet.addElement(table)
    book.save(HERE / name)


def write_xlsb(name, cells, merged):
    """No library writes this format, so these are the fewest records that make a workbook."""

    def record(kind, data=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(data)])
            + data
        )

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16le")

    sheet = record(0x81) + record(0x94, bytes(16)) + record(0x91)
    for row, column, value in cells:
        sheet += record(0, struct.pack("<I", row) + bytes(21))
        kind, data = (6, wide(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
        sheet += record(kind, struct.pack("<II", column, 0) + data)
    sheet += record(0x92) + b"".join(record(0xB0, struct.pack("<4I", *each)) for each in merged)
    sheets = record(0x9C, struct.pack("<II", 0, 1) + wide("r1") + wide("only"))
    link = '<Relationships><Relationship Id="r1" Target="worksheets/sheet1.bin"/></Relationships>'
    with zipfile.ZipFile(HERE / name, "w") as book:
        book.writestr("xl/workbook.bin", record(0x83) + sheets + record(0x90) + record(0x84))
        book.writestr("xl/_rels/workbook.bin.rels", link)
        book.writestr("xl/worksheets/sheet1.bin", sheet + record(0x82))


CELLS = [(0, 0, "g"), (0, 1, "y"), (1, 0, "a"), (1, 1, 1), (2, 1, 2)]
write_xlsb("merged.xlsb", CELLS, [(1, 2, 0, 0)])
write_xlsb("corner.xlsb", [*CELLS, (65535, 1023, 1)], [])
write_xlsx("kinds.xlsx", SHEETS | {"old": (OLD, [], [])})
write_xlsx("1904.xlsx", {"old": (OLD, [], [])}, CALENDAR_MAC_1904)
write_ods("kinds.ods", SHEETS | {"old": (OLD, [], [])})
write_xls("kinds.xls", SHEETS)

corner = xlwt.Workbook()
stray = corner.add_sheet("stray")
stray.write(0, 0, "x")
stray.write(65535, 255, 1)
corner.save(HERE / "corner.xls")

with xlsxwriter.Workbook(HERE / "zeros.xlsx") as zeros:
    formulas = zeros.add_worksheet("formulas")
    for number, values in enumerate(SHEETS["formulas"][0]):
        formulas.write_row(number, 0, values)
    computed = zeros.add_worksheet("computed")
    computed.write_column(0, 0, ["y"])
    computed.write_formula(1, 0, "=1-1", None, 0)
    computed.write_formula(2, 0, "=1+1", None, 2)

index = pd.MultiIndex.from_product([["a", "b"], [2023, 2024], [1, 2]], names=["g", "year", "half"])
long = pd.DataFrame({"y": range(8)}, index)
columns = pd.MultiIndex.from_product([["p", "q"], ["min", "max"]])
wide = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], pd.Index(["a", "b"], name="g"), columns)
for extension, engine in [("xlsx", "openpyxl"), ("ods", "odf")]:
    with pd.ExcelWriter(HERE / f"pandas.{extension}", engine=engine) as writer:
        long.to_excel(writer, sheet_name="rows")
        wide.to_excel(writer, sheet_name="columns")
        wide.rename_axis(None).to_excel(writer, sheet_name="unnamed")
        long.unstack("year").to_excel(writer, sheet_name="both")
