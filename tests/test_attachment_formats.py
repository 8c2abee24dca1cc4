"""Workbooks and the files of statistics packages keep their values."""

import datetime
import decimal
import json
import re
import zipfile

import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from attachment_helpers import MIB, archive, inspect, read, refusal, types, workbook
from harness import ROOT

FORMATS = ROOT / "tests/data/formats"


def test_a_workbook_keeps_its_values_and_fills_merged_cells(tmp_path):
    path = tmp_path / "book.xlsx"
    rows = [["Spring"], [], [None, "id", "group", "mass", "day", "ok"]]
    rows += [[None, "007", "control", 1.234, datetime.datetime(2024, 1, 31, 9, 30), True]]
    rows += [[None, "012", None, 1e-300, datetime.date(2024, 2, 1), False]]
    book = workbook(path, Notes=[["Weighed at dawn"], ["Scale B"]], Masses=rows)
    book["Masses"].merge_cells("C4:C5")
    book.save(path)
    assert read(path) == (
        ["id", "group", "mass", "day", "ok"],
        [
            ["007", "control", "1.234", "2024-01-31T09:30:00", "True"],
            ["012", "control", "1e-300", "2024-02-01T00:00:00", "False"],
        ],
    )


@pytest.mark.parametrize("options", ["{header_row: 1}", "{header_row: 1, decimal: comma}"])
def test_a_workbooks_own_numbers_stand_whatever_mark_its_typed_text_has(tmp_path, options):
    workbook(
        tmp_path / "book.xlsx", Data=[["v", "note", 0.5], [1.234, 1.125, 1], ["2,5", "lost", 2], [3.125, "lost", 4]]
    )
    rows = [["1.234", "1.125", "1"], ["2.5", "lost", "2"], ["3.125", "lost", "4"]]
    assert read(tmp_path / "book.xlsx", options) == (["v", "note", "0.5"], rows)


def test_a_workbook_of_several_tables_asks_for_the_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    workbook(path, Spring=[["a", "b"], [1, 2]], Autumn=[["a", "b"], [3, 4]])
    error = refusal(path)
    assert error["code"] == "TABLE_AMBIGUOUS" and '{sheet: "Autumn"}' in error["hint"]
    assert read(path, "sheet: autumn") == (["a", "b"], [["3", "4"]])


@pytest.mark.parametrize("past", [0, 1])
def test_the_limit_of_a_workbooks_part(tmp_path, past):
    path = tmp_path / "book.xlsx"
    workbook(path, Data=[["a", "b"], [1, 2]])
    with zipfile.ZipFile(path, "a") as book:
        # It is never read, and is stored large enough not to count as a bomb.
        book.writestr("xl/media/image1.png", bytes(6 * MIB))
        book.filelist[-1].file_size = 512 * MIB + past
    assert ("512 MiB" in refusal(path)["message"]) if past else (read(path)[1] == [["1", "2"]])


def test_a_formula_that_was_never_calculated_is_not_a_missing_value(tmp_path):
    workbook(tmp_path / "book.xlsx", Data=[["a", "b"], [1, "=A2*2"], [2, 4]])
    assert "row 2, column 2" in refusal(tmp_path / "book.xlsx")["message"]
    workbook(tmp_path / "book.xlsx", Data=[["a", "b"], [1, 2], ["Total", "=B2"]])
    assert "{last_row: 2}" in refusal(tmp_path / "book.xlsx")["hint"]
    assert read(tmp_path / "book.xlsx", "{last_row: 2}")[1] == [["1", "2"]]


@pytest.mark.parametrize(("values", "on_opening"), [("00", "1"), ("04", "1"), ("00", "0")])
def test_a_zero_that_stands_in_for_a_formulas_value_is_not_read(tmp_path, values, on_opening):
    workbook(tmp_path / "draft.xlsx", Data=[["a", "b"], [1, "=A2*0"], [2, "=A3*2"]])
    with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        for name in draft.namelist():
            part = draft.read(name).decode().replace('fullCalcOnLoad="1"', f'fullCalcOnLoad="{on_opening}"')
            for value in values:
                part = re.sub("<v ?/>|<v></v>", f"<v>{value}</v>", part, count=1)
            book.writestr(name, part)
    if (values, on_opening) == ("00", "1"):
        assert "row 2, column 2" in refusal(tmp_path / "book.xlsx")["message"]
    else:
        assert read(tmp_path / "book.xlsx")[1] == [["1", values[0]], ["2", values[1]]]


def test_a_format_that_shows_a_limit_or_an_identifier_is_applied(tmp_path):
    book = workbook(tmp_path / "book.xlsx", Data=[["id", "lead", "p"], [7, 0.05, 0.0004], [12, 0.3, 1]])
    for cell, code in {"A2": "000", "A3": "000", "B2": '"<"0.00', "C2": '[<0.001]"<0.001";0.0', "C3": "00"}.items():
        book["Data"][cell].number_format = code
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx")[1] == [["007", "<0.05", "0.0004"], ["012", "0.3", "1"]]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "brotli"])
def test_parquet_keeps_its_types(tmp_path, compression):
    columns = {
        "code": ["NA", "12"],
        "count": [2**63 - 1, None],
        "share": pyarrow.array([0.1, float("nan")], pyarrow.float32()),
        "price": [decimal.Decimal("-0.05"), decimal.Decimal("12345678901234567890.12")],
        "day": [datetime.date(1969, 12, 31), datetime.date(2024, 2, 29)],
        "time": pyarrow.array([1, 10**18], pyarrow.timestamp("ns", "UTC")),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet", compression=compression)
    profile = inspect(tmp_path / "a.parquet")
    assert types(profile) == ["text", "number", "number", "number", "datetime", "datetime"]
    assert profile["table"]["preview"] == [
        ["NA", "9223372036854775807", "0.1", "-0.05", "1969-12-31", "1970-01-01T00:00:00.000000001Z"],
        ["12", "", "", "12345678901234567890.12", "2024-02-29", "2001-09-09T01:46:40.000000000Z"],
    ]


def test_parquets_rarer_types_lose_nothing(tmp_path):
    columns = {
        "spark": pyarrow.array([1_700_000_000_123_456_789, None, -1], pyarrow.timestamp("ns")),
        "bytes": [b"123", b"4", None],
        "clock": pyarrow.array([1_500_000_001, 0, None], pyarrow.time64("ns")),
    }
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table(columns), path, use_deprecated_int96_timestamps=True, row_group_size=2)
    assert types(inspect(path)) == ["datetime", "text", "text"]
    assert read(path)[1] == [
        ["2023-11-14T22:13:20.123456789", "313233", "00:00:01.500000001"],
        ["", "34", "00:00:00"],
        ["1969-12-31T23:59:59.999999999", "", ""],
    ]
    pandas.DataFrame({"wait": pandas.to_timedelta([1500], unit="ms").as_unit("ms")}).to_parquet(path)
    assert read(path)[1] == [["1500"]] and "timedelta64[ms]" in inspect(path)["notes"][0]


def test_parquet_keeps_a_named_index_and_nested_values(tmp_path):
    nested = [{"words": ['a", "b'], "size": 1e-30}, {"words": [], "size": float("-inf")}]
    frame = pandas.DataFrame({"nested": nested}, pandas.RangeIndex(2000, 2010, 5, name="year"))
    frame.to_parquet(tmp_path / "a.parquet")
    names, rows = read(tmp_path / "a.parquet")
    assert names == ["nested", "year"]
    assert [(json.loads(value), year) for value, year in rows] == [(nested[0], "2000"), (nested[1], "2005")]
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(tmp_path / "a.parquet").slice(1), tmp_path / "later.parquet")
    assert read(tmp_path / "later.parquet")[0] == ["nested"], "the index no longer says which rows these are"


def test_an_xls_workbook_keeps_its_values_and_its_title():
    profile = inspect(FORMATS / "book.xls", "--table", "{elapsed: {time: hours}}")
    assert profile["table"]["preview"] == [
        ["007", "control", "1.234", "2024-01-31", "1.5"],
        ["012", "control", "2.5", "2024-02-01", "36"],
    ]
    assert 'up to line 2. It says: "Spring trial"' in " ".join(profile["notes"])


def test_an_opendocument_workbook_keeps_its_values(tmp_path):
    def cell(kind, value):
        place = "value" if kind == "float" else f"{kind}-value"
        return f'<table:table-cell office:value-type="{kind}" office:{place}="{value}"></table:table-cell>'

    rows = [[cell("string", name) for name in ("mass", "day", "time")]]
    rows += [[cell("float", 1.234), cell("date", "2024-01-31"), cell("time", "PT36H30M00S")]]
    rows = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="Data">{rows}</table:table></office:spreadsheet>',
    }
    path = archive(tmp_path / "book.ods", parts)
    assert read(path, "{elapsed: {time: hours}}") == (["mass", "day", "time"], [["1.234", "2024-01-31", "36.5"]])


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_feather_keeps_its_types(tmp_path, compression):
    columns = {
        "code": pyarrow.array(["12", None]).dictionary_encode(),
        "count": [2**63 - 1, None],
        "share": pyarrow.array([0.1, float("nan")], pyarrow.float32()),
        "price": [decimal.Decimal("-0.05"), None],
        "day": [datetime.date(1969, 12, 31), None],
        "time": pyarrow.array([1, 10**12], pyarrow.timestamp("ms", "Europe/Oslo")),
    }
    path = tmp_path / "a.feather"
    pyarrow.feather.write_feather(pyarrow.table(columns), path, compression=compression, chunksize=1)
    assert types(inspect(path)) == ["text", "number", "number", "number", "datetime", "datetime"]
    assert read(path)[1] == [
        ["12", "9223372036854775807", "0.1", "-0.05", "1969-12-31", "1970-01-01T00:00:00.001000Z"],
        ["", "", "", "", "", "2001-09-09T01:46:40.000000Z"],
    ]
    pyarrow.feather.write_feather(pyarrow.table({"nested": [[1]]}), path)
    assert "nested" in refusal(path)["message"]
