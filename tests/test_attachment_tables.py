"""Tables as people really save them are read right through `inspect`, or refused with the choice that settles them."""

import json
import zipfile

import pytest

from attachment_helpers import MIB, inspect, read, refusal, types, workbook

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
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "settings of words": "Instrument,UV,model,B\nOperator,Kim,room,C\n\n" + CLEAN,
    "title": "Field report, spring\n\n" + CLEAN,
    "padded title": "Field report,,,\n,,,\n" + CLEAN,
    "instrument preamble": "Operator,Kim\nPoints,3\n" * 5 + CLEAN,
    "comments": "# exported, by hand\n" + CLEAN + "# end\n",
    "a comment with the table's commas": "# by hand, at dawn, in May, twice\n" + CLEAN + "# 9,old,1.5,2024-01-01\n",
    "quotes in comments": '# pipe, 5" wide, " = inch\n' + CLEAN.replace("\n012", '\n# moved, "3 up\n012'),
    "very many comments": "# a remark\n" * 1200 + CLEAN,
    "bare units": CLEAN.replace("day\n", "day\n,,mg/L,\n"),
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
    "one column of R": ("a.txt", '"v"\n"1" 0.5\n"2" 0.7\n', ["column_1", "v"], [["1", "0.5"], ["2", "0.7"]]),
    "a count above the data": ("a.dat", "2\n1 0.5\n2 0.7\n", NUMBERED, [["1", "0.5"], ["2", "0.7"]]),
    "hashes in quotes": (
        "a.txt",
        '"ink" "sign" "v"\n"#F00 a" "#" 1\n"red" "*" 2\n',
        ["ink", "sign", "v"],
        [["#F00 a", "#", "1"], ["red", "*", "2"]],
    ),
    "a hash before tabs": ("a.dat", "#\tx\ty\n0.5\t1\t\n1.5\t2\t\n", ["x", "y"], [["0.5", "1"], ["1.5", "2"]]),
    "a column named hash": ("a.tsv", "#\tx\ty\n1\t5\t\n1.1\t7\t\n", [*"#xy"], [["1", "5", ""], ["1.1", "7", ""]]),
    "settings above a plate": (
        "a.csv",
        "Operator:,Ann,,Room:,\n,w,x,y,z\nA,0.5,0.1,0.2,0.4\nB,4,2,3,1\n",
        ["column_1", *"wxyz"],
        [["A", "0.5", "0.1", "0.2", "0.4"], [*"B4231"]],
    ),
    "a title in a comment": ("a.dat", "# Damped swing\n# t y\n0 0\n1 1.204\n", [*"ty"], [["0", "0"], ["1", "1.204"]]),
    "an atom at the origin": (
        "a.dat",
        "C 0 0\nH 0.5 0.7\nO -1.5 -0.2\n",
        [*NUMBERED, "column_3"],
        [["C", "0", "0"], ["H", "0.5", "0.7"], ["O", "-1.5", "-0.2"]],
    ),
    "exponents of three digits": (
        "a.dat",
        "v range\n0.1234-100 0.5-100\n0.2000E-99 0.7-200\n",
        ["v", "range"],
        [["0.1234e-100", "0.5-100"], ["0.2000e-99", "0.7-200"]],
    ),
    "groups above different names": (
        "a.csv",
        "id,Size,,Colour,\n,long,wide,hue,tone\na,1,2,3,4\nb,5,6,7,9\n",
        ["id", "Size long", "Size wide", "Colour hue", "Colour tone"],
        [["a", "1", "2", "3", "4"], ["b", "5", "6", "7", "9"]],
    ),
    "an axis from 0": ("a.csv", "0\n0.5\n1.5\n", ["column_1"], [["0"], ["0.5"], ["1.5"]]),
    "times of day": (
        "a.csv",
        "t\n1/31/2024 9:05 pm\n2/1/2024 7:05:30\n",
        ["t"],
        [["2024-01-31T21:05:00"], ["2024-02-01T07:05:30"]],
    ),
    "index of pandas": ("a.csv", ",v\n0,2\n1,4\n", ["column_1", "v"], [["0", "2"], ["1", "4"]]),
    "years as names": (
        "a.csv",
        "land,2019,2020,2021\nA,5,3,4\n",
        ["land", "2019", "2020", "2021"],
        [["A", "5", "3", "4"]],
    ),
    "years above growing values": (
        "a.csv",
        "land,2019,2020,2021\nA,1.5,2.5,3.5\n",
        ["land", "2019", "2020", "2021"],
        [["A", "1.5", "2.5", "3.5"]],
    ),
    "numbered columns of pandas": ("a.csv", ",0,1\n0,0.5,0.7\n", ["column_1", "0", "1"], [["0", "0.5", "0.7"]]),
    "a plate": ("a.csv", ",1,2,3\nA,0.1,0.2,0.4\n", ["column_1", "1", "2", "3"], [["A", "0.1", "0.2", "0.4"]]),
    "dates as names": ("a.csv", "site,2024-01-01\na,1.5\nb,2\n", ["site", "2024-01-01"], [["a", "1.5"], ["b", "2"]]),
    "groups above names": (
        "a.csv",
        ",Control,,Treated,\nid,mean,sd,mean,sd\na,1,2,3,4\nb,5,6,7,9\n",
        ["id", "Control mean", "Control sd", "Treated mean", "Treated sd"],
        [["a", "1", "2", "3", "4"], ["b", "5", "6", "7", "9"]],
    ),
    "empty text of R": (
        "a.txt",
        '"s" "v"\n"1" "" 5\n"2" "" 6\n',
        ["column_1", "s", "v"],
        [["1", "", "5"], ["2", "", "6"]],
    ),
    "mostly labels": ("a.txt", "a b c v\nx y z 1\nu v w 2\n", [*"abcv"], [[*"xyz1"], [*"uvw2"]]),
    "inches in comments": ("a.dat", 't v\n# 5 " deep\n1 2\n# 3 " deep\n3 4\n', ["t", "v"], [["1", "2"], ["3", "4"]]),
    "a missing value in one column": ("a.csv", 'v\n1.5\n""\n\n2\n', ["v"], [["1.5"], [""], ["2"]]),
    "bounds in the first row": (
        "a.csv",
        "v,note\n< DL,\n2,ok\n3,ok\n",
        ["v", "note"],
        [["< DL", ""], ["2", "ok"], ["3", "ok"]],
    ),
    "thousands among small numbers": (
        "a.csv",
        "a;b\n0,5;987\n1,5;1.234\n",
        ["a", "b"],
        [["0.5", "987"], ["1.5", "1234"]],
    ),
    "years of birth": ("a.csv", "born\n10/25/40\n1/25/39\n", ["born"], [["1940-10-25"], ["2039-01-25"]]),
    "short years last": ("a.csv", "day\n13/01/24\n20/01/24\n", ["day"], [["2024-01-13"], ["2024-01-20"]]),
    "ratios": ("a.csv", "mix\n80/10/10\n70/10/20\n", ["mix"], [["80/10/10"], ["70/10/20"]]),
    "dates of Excel": ("a.csv", "day\n15-Jan-24\n16-Jan-24\n", ["day"], [["2024-01-15"], ["2024-01-16"]]),
    "a hash and two lines in a header": (
        "a.csv",
        '# of cells,"mass\n(g)"\n1,2\n',
        ["# of cells", "mass (g)"],
        [["1", "2"]],
    ),
    "a cell of lines": ("a.csv", 'id,note,v\n1,"\na,\nb,",2\n', ["id", "note", "v"], [["1", "a,\nb,", "2"]]),
    "a decay from 0": (
        "a.dat",
        "0.0 1.0\n0.5 0.6\n1.5 0.2\n",
        NUMBERED,
        [["0.0", "1.0"], ["0.5", "0.6"], ["1.5", "0.2"]],
    ),
    "a first row with no values": (
        "a.csv",
        "# x\n,a,b\ng,,\nh,1,2\n",
        ["column_1", "a", "b"],
        [["g", "", ""], ["h", "1", "2"]],
    ),
    "elements": ("a.csv", "e,v\nC,1\nN,2\nSe,4\n", ["e", "v"], [["C", "1"], ["N", "2"], ["Se", "4"]]),
    "Max is a name": (
        "a.csv",
        "who,v\nAda,1\nEmmy,2\nMax,4\n",
        ["who", "v"],
        [["Ada", "1"], ["Emmy", "2"], ["Max", "4"]],
    ),
    "pairs of whole numbers": ("a.csv", "7,120\n3,5\n", NUMBERED, [["7", "120"], ["3", "5"]]),
    "a number of JSON beside text": ("a.jsonl", '{"a": "1,5", "b": 1.234}\n', ["a", "b"], [["1,5", "1.234"]]),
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
    "commas beside times": ("t;m\n8.30;1,234\n9.15;2,345\n", '"1,234"', "{decimal: comma}", ["9.15", "2.345"]),
    "points beside commas": ("m;pH\n1,5;7.125\n2,5;6.850\n", '"7.125"', "{decimal: comma}", ["2.5", "6850"]),
    "lone column with no header": ("0,512\n0,075\n", '"0,512"', "{separator: semicolon, decimal: comma}", ["0.075"]),
    "a logger's dates": ("d\n24/01/15\n24/01/16\n", '"24/01/15"', "{date_order: year_first}", ["2024-01-16"]),
    "numbers above rising rows": (
        "0,1,2\n0.1,0.2,0.3\n0.2,0.3,0.4\n",
        "Line 1",
        "{header_row: 1}",
        ["0.2", "0.3", "0.4"],
    ),
    "wavelengths": ("id,400.5,401.5,402.5\na,1,2,3\nb,2,3,4\n", "Line 1", "{header_row: 1}", ["b", "2", "3", "4"]),
    "replicates": ("t,A,,B,\n,1,2,1,2\n0,5,6,7,9\n5,6,7,8,8\n", "line 2", "{header_row: 2}", ["5", "6", "7", "8", "8"]),
    "row names with commas": ('"x","y"\n"1",1.5,2\n', "Line 1", "{unnamed_column: first}", ["1", "1.5", "2"]),
    "last name missing": ("t\tv\n0.1\t1.5\t7\n0.2\t2\t8\n", "Line 1", "{unnamed_column: last}", ["0.2", "2", "8"]),
    "words of a plate reader": ("w,v\n,OVRFLW\nB,2\nC,3\n", "line 2", "{header_row: 1}", ["C", "3"]),
    "values in brackets": ("a,b\n(0.05),(0.02)\n2,1\n3,2\n", "line 2", "{header_row: 1}", ["3", "2"]),
    "a short row with a hash": ("id,v,w\n#1,2\nb,3,4\nc,5,6\n", "Line 2", "{pad_rows: true}", ["c", "5", "6"]),
    "least and greatest": ("a,b\nx,1\ny,2\nMin,1\nMax,2\n", "Line 4", "{last_row: 3}", ["y", "2"]),
    "a labelled mean": ("a,b\nx,1\ny,2\nMean (n=2),1.5\n", "Line 4", "{last_row: 3}", ["y", "2"]),
    "a bare mean": ("t,v\n1,1\n2,2\n3,3\n4,6\n,\n,3\n", "Line 7", "{last_row: 6}", ["4", "6"]),
    "settings above data": (
        "Gain,25\nRate,9\n\n4,1\n5,3\n6,2\n",
        "Line 1",
        "{header_row: 0, first_row: 4}",
        ["6", "2"],
    ),
    "three headers": (
        "t,v\nsecs,Volts\nSmp,Avg\n1,2\n3,4\n5,6\n",
        "line 2",
        "{header_row: 1, first_row: 4}",
        ["5", "6"],
    ),
    "a hash above units": (
        "# of cells,mass\ncount,grams\n1,2\n3,4\n",
        "line 2",
        "{header_row: 1, first_row: 3}",
        ["3", "4"],
    ),
    "two years": ("land,2019,2020\nA,5,3\nB,9000,2500\nC,7,1\n", "Line 1", "{header_row: 1}", ["C", "7", "1"]),
    "numbered samples": ("gene,101,20\nA,5.5,90.5\nB,900.5,2.5\n", "Line 1", "{header_row: 1}", ["B", "900.5", "2.5"]),
    "samples above counts": (
        "gene,11,20\nG1,5,90\nG2,90,2\nG3,1,3\nG4,8,1\nG5,7,4\n",
        "Line 1",
        "{header_row: 1}",
        ["G5", "7", "4"],
    ),
    "a series of pandas": ("0\n0.7\n0.2\n0.4\n", "Line 1", "{header_row: 1}", ["0.4"]),
    "words with no header": ("n,red\ny,red\nn,red\n", "Line 1", "{header_row: 0, first_row: 1}", ["n", "red"]),
    "units below a blank line": (
        "Time,Volts\n\ns,V\n1,2\n3,4\n",
        "line 3",
        "{header_row: 1, first_row: 4}",
        ["3", "4"],
    ),
    "units in a comment": ("# time volts\n# s V\n1 2\n3 4\n", "line 2", "{header_row: 1, first_row: 3}", ["3", "4"]),
    "settings of words above data": (
        "Sample,Blank\nGain,2\n\n4,1\n5,3\n6,2\n",
        "Line 1",
        "{header_row: 0, first_row: 4}",
        ["6", "2"],
    ),
    "a rounded mean": ("id,v\na,1\nb,2\nc,4\nd,6.1\n,\n,3.28\n", "Line 7", "{last_row: 6}", ["d", "6.1"]),
    "thousands between tabs": ("id\tn\na\t850\nb\t1.250\n", '"1.250"', "{decimal: comma}", ["b", "1250"]),
    "tabs that align": ("Time\t\tv\n0.51\t1\n1.52\t2\n", "Line 2", "{separator: whitespace}", ["1.52", "2"]),
    "sizes above the data": ("2 3\n0.1 0.5 0.2\n0.4 0.3 0.9\n", "Line 1", "{first_row: 2}", ["0.4", "0.3", "0.9"]),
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
        ("a.csv", 'site,v\nLake,1\n",2\n",3\nSea,4\n', "Line 3"),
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
    path = save("a,b\n1,-99.9\n2,3\n")
    workbook(path.with_suffix(".xlsx"), Data=[["a", "b"], [1, -99.9], [2, 3]])
    for table in (path, path.with_suffix(".xlsx")):
        assert read(table, '{missing: ["-99.9"]}')[1] == [["1", ""], ["2", "3"]]


def test_what_is_left_out_or_guessed_gets_a_note(save):
    assert 'left out: 1, first line 2, "#1 | 2.5"' in inspect(save("id m\n#1 2.5\n2 3.5\n3 4\n", "a.txt"))["notes"][0]
    assert '"1,234" on line 2 and its like' in inspect(save('a,b\n0.5,"1,234"\n'))["notes"][0]
    assert "below line 2" in inspect(save("a,b\n1,2\n3,4\n"), "--table", "{last_row: 2}")["notes"][0]
    assert "1950 to 2024" in inspect(save("born\n10/25/50\n1/25/24\n"))["notes"][0]


def test_the_grouped_header_of_pandas_gives_one_name_a_column(save):
    path = save(",v,w\n,mean,mean\ng,,\na,2.0,2.5\nb,4.0,4.5\n")
    assert read(path, "{header_row: 2}") == (["g", "v mean", "w mean"], [["a", "2.0", "2.5"], ["b", "4.0", "4.5"]])


@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize(("name", "start", "line"), [("a.csv", "v,s\r\n", "1,%s"), ("a.jsonl", "", '{"s": "%s"}')])
def test_the_limit_of_a_line(save, name, start, line, past):
    path = save(start + line % ("x" * (16 * MIB - len(line % "") + past)) + "\r\n", name)
    assert ("16 MiB" in refusal(path)["message"]) if past else (inspect(path)["table"]["rows"] == 1)


@pytest.mark.parametrize("name", ["wide.csv", "wide.jsonl"])
@pytest.mark.parametrize(("columns", "code"), [(100_000, None), (100_001, "ATTACHMENT_LIMIT")])
def test_the_limit_of_columns(save, name, columns, code):
    names = [f"c{index}" for index in range(columns)]
    path = save(
        json.dumps(dict.fromkeys(names)) if "json" in name else ",".join(names) + "\n" + ",".join("x" * columns), name
    )
    assert (refusal(path)["code"] == code) if code else (len(inspect(path)["table"]["columns"]) == columns)


@pytest.mark.parametrize("past", [0, 1])
def test_the_limit_of_cells_for_each_value_in_json_lines(save, past):
    path = save("".join(f'{{"k{index % (1000 + past)}": 1}}\n' for index in range(10_001)), "a.jsonl")
    assert ("1000 cells" in refusal(path)["message"]) if past else (inspect(path)["table"]["rows"] == 10_001)


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("notes.txt", "We sampled twice a day, at dawn.\nIt rained on day 3.\nNothing else happened.\n", "TXT"),
        ("log.txt", "Notes\nWe saw drift\nRun 3 looked fine to me\nRun 4 had a bad seal\n", "TXT"),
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
    assert inspect((tmp_path / "field.npz").rename(tmp_path / "fields.zip"))["type"] == "zip_archive"
