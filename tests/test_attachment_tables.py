"""Tables as people really save them are read right through `inspect`, or refused with the choice that settles them."""

import datetime
import decimal
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from attachment_helpers import inspect, refusal

CLEAN = "id,site,mass,day\n007,Île nord,1234.5,2024-01-31\n012,south,,2024-02-01\n100,south,0.25,2024-02-13\n"
NAMES = ["id", "site", "mass", "day"]
ROWS = [["007", "Île nord", "1234.5", "2024-01-31"], ["012", "south", "", "2024-02-01"]]
ROWS += [["100", "south", "0.25", "2024-02-13"]]
REGIONAL = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def read(path, options=None):
    """The names and the first rows of the clean table."""
    table = inspect(path, *(["--table", options] if options else []))["table"]
    return [column["name"] for column in table["columns"]], table["preview"]


def types(profile):
    return [column["type"] for column in profile["table"]["columns"]]


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "decimal commas": REGIONAL,
    "thousands points": REGIONAL.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "unmarked utf-16": CLEAN.encode("utf-16-be"),
    "windows-1252": REGIONAL.encode("cp1252"),
    "decomposed accents": CLEAN.replace("Î", "I\u0302"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Field report, spring\n\n" + CLEAN,
    "padded title": "Field report,,,\n,,,\n" + CLEAN,
    "instrument preamble": "Operator,Kim\nPoints,3\n" * 5 + CLEAN,
    "comments": "# exported, by hand\n" + CLEAN + "# end\n",
    "separator hint": "sep=;\n" + REGIONAL,
    "group names": "Sample,,Values,\n" + CLEAN,
    "units": CLEAN.replace("day\n", "day\n,,(g),\n"),
    "empty rows": CLEAN.replace("\n012", "\n\n,,,\n   \n012") + ",,,\n",
    "repeated header": CLEAN.replace("\n012", "\nid,site,mass,day\n012"),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"),
    "month names": CLEAN.replace("2024-01-31", "31 Jan 2024"),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_variant_gives_what_the_clean_file_gives(save, content):
    profile = inspect(save(content))
    table = profile["table"]
    assert (profile["type"], table["rows"], table["preview"]) == ("table", 3, ROWS)
    assert [column["name"] for column in table["columns"]] == NAMES
    assert types(profile) == ["text", "text", "number", "datetime"]
    mass = table["columns"][2]
    assert (mass["missing"], mass["distinct"], mass["mean"], mass["min"]) == (1, 2, 617.375, 0.25)
    assert mass["histogram"] == [1] + [0] * 10 + [1]


NUMBERED = ["column_1", "column_2"]
SHAPES = {
    "fortran": ("a.dat", "x  y\n 1.0D+03\t-2.5d-1\n  4.0D0  5\n", ["x", "y"], [["1.0e+03", "-2.5e-1"], ["4.0e0", "5"]]),
    "no header": ("a.txt", "1.5 2\n3 4.5\n", NUMBERED, [["1.5", "2"], ["3", "4.5"]]),
    "no header in a csv": ("a.csv", "1.5,2\n3,4.5\n", NUMBERED, [["1.5", "2"], ["3", "4.5"]]),
    "no header, with labels": ("a.dat", "H 0.5\nO 1.5\n", NUMBERED, [["H", "0.5"], ["O", "1.5"]]),
    "header in a comment": (
        "a.dat",
        "# run 7 of 9\n# t (s) v\n1 2 # ok\n3 4\n",
        ["t (s)", "v"],
        [["1", "2"], ["3", "4"]],
    ),
    "header of numpy": ("a.csv", "# t,v\n1,2\n3,4\n", ["t", "v"], [["1", "2"], ["3", "4"]]),
    "title of many words": ("a.txt", "Results of the run\nt v\n1 2\n3 4\n", ["t", "v"], [["1", "2"], ["3", "4"]]),
    "spaces and decimal commas": ("a.txt", "t v\n1,5 2,5\n3,5 4\n", ["t", "v"], [["1.5", "2.5"], ["3.5", "4"]]),
    "row names of R": (
        "a.txt",
        '"t" "v"\n"a b" 1 2\n"c" 3 4\n',
        ["column_1", "t", "v"],
        [["a b", "1", "2"], ["c", "3", "4"]],
    ),
    "index of pandas": ("a.csv", ",v\n0,2\n1,4\n", ["column_1", "v"], [["0", "2"], ["1", "4"]]),
    "years as names": (
        "a.csv",
        "land,2019,2020,2021\nA,5,3,4\n",
        ["land", "2019", "2020", "2021"],
        [["A", "5", "3", "4"]],
    ),
    "hash in cells": ("a.csv", "# of eggs,nest\n3,#1\n4,#2\n", ["# of eggs", "nest"], [["3", "#1"], ["4", "#2"]]),
    "hash starts a row": ("a.csv", "nest,eggs\n#1,3\n#2,4\n", ["nest", "eggs"], [["#1", "3"], ["#2", "4"]]),
    "repeated names": ("a.csv", "v,v,v_2\n1,2,3\n", ["v", "v_3", "v_2"], [["1", "2", "3"]]),
    "one column of words": ("a.csv", "name\nAda Byron\nEmmy Noether\n", ["name"], [["Ada Byron"], ["Emmy Noether"]]),
    "limit in the first row": (
        "a.csv",
        "id,v\na,<1\nb,ND\nc,2\nd,3\n",
        ["id", "v"],
        [["a", "<1"], ["b", "ND"], ["c", "2"], ["d", "3"]],
    ),
    "quotes": ("a.csv", 'a,b\n"x, ""y""\r\nz",5" pipe\n', ["a", "b"], [['x, "y"\r\nz', '5" pipe']]),
    "quotes after spaces": ("a.csv", 'a, b\n1, "x, y"\n2, "z"\n', ["a", "b"], [["1", "x, y"], ["2", "z"]]),
    "unnamed replicates": (
        "a.csv",
        "dose,v,,\n1,4,3,2\n",
        ["dose", "v", "column_3", "column_4"],
        [["1", "4", "3", "2"]],
    ),
    "None is a treatment": ("a.csv", "drug,v\nNone,None\nA,2\n", ["drug", "v"], [["None", ""], ["A", "2"]]),
    "every digit": (
        "a.csv",
        "a,b\n12345678901234567890123,0.12345678901234567890\n",
        ["a", "b"],
        [["12345678901234567890123", "0.12345678901234567890"]],
    ),
    "booleans and zones": (
        "a.csv",
        "a,b\nTRUE,2024-01-01T00:30:00+05:30\n",
        ["a", "b"],
        [["True", "2023-12-31T19:00:00Z"]],
    ),
    "cyrillic": (
        "a.csv",
        "город;масса\nНовосибирск;1,5\n".encode("cp1251"),
        ["город", "масса"],
        [["Новосибирск", "1.5"]],
    ),
    "units in windows-1252": (
        "a.csv",
        "T (°C),dose (µg)\n1,2\n".encode("cp1252"),
        ["T (°C)", "dose (µg)"],
        [["1", "2"]],
    ),
    "micro in windows-1252": ("a.csv", "id,µg\n1,2\n".encode("cp1252"), ["id", "µg"], [["1", "2"]]),
    "json lines": (
        "a.jsonl",
        '{"a": 0.10000000000000000001, "b": NaN}\n\n{"c": [1], "a": null}\n',
        ["a", "b", "c"],
        [["0.10000000000000000001", "", ""], ["", "", "[1]"]],
    ),
}


@pytest.mark.parametrize(("name", "content", "names", "rows"), SHAPES.values(), ids=SHAPES)
def test_a_shape_is_read_as_meant(save, name, content, names, rows):
    assert read(save(content, name)) == (names, rows)


# The content, what the message names, the option that settles it, and the last row then.
AMBIGUOUS = {
    "comma": ("a;b\nx;1,234\n", '"1,234" on line 2', "{decimal: comma}", ["x", "1.234"]),
    "thousands": ("a;b\nx;1.234\n", '"1.234" on line 2', "{decimal: comma}", ["x", "1234"]),
    "list": ('a,b\n0.5,"1,2"\n', '"1,2" on line 2', "{decimal: point}", ["0.5", "1,2"]),
    "lone column": ("mass\n1,5\n2,25\n", '"1,5"', "{separator: semicolon, decimal: comma}", ["2.25"]),
    "date": ("a,b\n1,01/02/2024\n", '"01/02/2024"', "{date_order: month_first}", ["1", "2024-01-02"]),
    "short line": ("a,b,c\n1,2,3\n4,5,6\n7,8\n", "Line 4", "{pad_rows: true}", ["7", "8", ""]),
    "long line": ("a,b\r\n1,2\r\n\r\n3,4\r\n5,6,7\r\n8,9\r\n", "Line 5", "{last_row: 4}", ["3", "4"]),
    "total": ("a,b\nx,1\ny,2\nTotal,3\n", "Line 4", "{last_row: 3}", ["y", "2"]),
    "bare total": ("a,b\nv,1\nw,2\nx,3\ny,4\n,10\n", "Line 6", "{last_row: 5}", ["y", "4"]),
    "footnote": ("a,b\nx,1\ny,2\nSource: our own count,\n", "Line 4", "{last_row: 3}", ["y", "2"]),
    "two headers": ("t,v\ns,mV\n1,2\n3,4\n", "line 2", "{header_row: 1, first_row: 3}", ["3", "4"]),
    "numbers as names": ("0,1,2\n5,3,4\n7,9,8\n", "Line 1", "{header_row: 1}", ["7", "9", "8"]),
    "unquoted decimal commas": ("a,b\n1,5,2,5\n", "Line 2", "{header_row: 0, first_row: 2}", ["1", "5", "2", "5"]),
    "numbers in a preamble": ("Samples,3\nname,v\na,2\nb,5\nc,6\n", "Line 2", "{header_row: 2}", ["c", "6"]),
    "Namibia": ("land,v\nZA,1\nNA,2\n", '"NA"', '{text_columns: ["land"]}', ["NA", "2"]),
}


@pytest.mark.parametrize(("content", "cause", "option", "last_row"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguity_is_named_and_the_offered_option_settles_it(save, content, cause, option, last_row):
    error = refusal(save(content))
    assert error["code"] == "TABLE_AMBIGUOUS"
    assert cause in error["message"] and "table.csv" in error["message"]
    assert option in error["hint"]
    assert read(save(content), option)[1][-1] == last_row


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", 'a,b\n1,"open\n2,x\n', "Line 2"),
        ("a.csv", 'a,b\n1,"open\n2,"x"\n3,y\n', "Line 2"),
        ("a.csv", bytes(range(256)), "not text"),
        ("a.jsonl", '{"a": 1}\n{"a":\n', "Line 2"),
        ("a.xlsx", "a,b\n1,2\n", "not an xlsx"),
        ("a.parquet", "PAR1 cut short", "damaged"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(save, name, content, cause):
    error = refusal(save(content, name))
    assert error["code"] == "ATTACHMENT_UNREADABLE" and cause in error["message"]


def test_one_odd_cell_at_the_end_of_a_long_table_makes_its_column_text(save):
    lines = [f"{'x' * 60},{index}.5,{index}" for index in range(40_000)]
    profile = inspect(save("\n".join(["a,b,c", *lines, "é,<0.05,40000"]).encode("cp1252")))
    _, odd, whole = profile["table"]["columns"]
    assert (odd["type"], odd["missing"], odd["not_numbers"]) == ("text", 0, ["<0.05"])
    assert "mean" not in odd and any("line 40002" in note for note in profile["notes"])
    assert (profile["table"]["rows"], whole["mean"], whole["distinct"]) == (40_001, 20_000, 40_001)


def test_what_is_kept_as_written_but_looks_like_a_slip_gets_a_note(save):
    notes = " ".join(inspect(save("sex,date,size\nmale,45300,12 mm\nMale,45301,14 mm\n"))["notes"])
    assert '"sex" differ only in letter case' in notes and "serial dates" in notes and '"size" is text' in notes


def test_a_marker_of_the_users_own_is_missing(save):
    assert read(save("a,b\n1,-999\n2,3\n"), '{missing: ["-999"]}')[1] == [["1", ""], ["2", "3"]]


@pytest.mark.parametrize(("columns", "code"), [(100_000, None), (100_001, "ATTACHMENT_LIMIT")])
def test_the_limit_of_columns(save, columns, code):
    path = save(json.dumps({f"c{index}": None for index in range(columns)}), "wide.jsonl")
    assert (refusal(path)["code"] == code) if code else (len(inspect(path)["table"]["columns"]) == columns)


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("notes.txt", "We sampled twice a day, at dawn.\nIt rained on day 3.\nNothing else happened.\n", "TXT"),
        ("field.dat", bytes(range(256)), "DAT"),
        ("paper.pdf", "%PDF-1.7\n1,2\n3,4\n", "PDF"),
        ("field.h5", b"\x89HDF\r\n\x1a\n\0\0\0\0", "HDF5"),
    ],
)
def test_other_files_pass_through(save, name, content, format):
    profile = inspect(save(content, name))
    assert (profile["type"], profile["format"], "table" in profile) == ("file", format, False)


def test_a_numpy_archive_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "field.npz", "w") as archive:
        archive.writestr("field.npy", b"\x93NUMPY")
    assert inspect(tmp_path / "field.npz")["type"] == "file"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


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


def test_a_workbook_of_several_tables_asks_for_the_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    workbook(path, Spring=[["a", "b"], [1, 2]], Autumn=[["a", "b"], [3, 4]])
    error = refusal(path)
    assert error["code"] == "TABLE_AMBIGUOUS" and '{sheet: "Autumn"}' in error["hint"]
    assert read(path, "sheet: autumn") == (["a", "b"], [["3", "4"]])


def test_a_formula_that_was_never_calculated_is_not_a_missing_value(tmp_path):
    workbook(tmp_path / "book.xlsx", Data=[["a", "b"], [1, "=A2*2"], [2, 4]])
    assert "row 2, column 2" in refusal(tmp_path / "book.xlsx")["message"]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip"])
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
