"""Missing codes, labels that look like numbers, several tables and hidden rows are read right, or asked about."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from attachment_helpers import inspect, read, refusal, types, workbook
from kinds import contract, run, scores, step


@pytest.fixture
def save(tmp_path):
    def write(content):
        (tmp_path / "table.csv").write_text(content)
        return tmp_path / "table.csv"

    return write


def table_of(**columns):
    return pd.DataFrame(columns, dtype=object).to_csv(index=False)


def choices(path, *options):
    """The options of each choice that the question offers, by its label."""
    error = refusal(path, *options)
    assert error["code"] == "TABLE_AMBIGUOUS", error
    return {label: option for option, label in re.findall(r"\n  (\{.*\})  (.*)", error["hint"])}


def missing(path, options="{}"):
    return [column["missing"] for column in inspect(path, "--table", options)["table"]["columns"]]


AGES = [*range(20, 60), 99]


def test_a_plain_code_is_missing_in_its_own_column_alone(save):
    heat = [-999.0 if row % 20 == 3 else 10 + row % 7 for row in range(999)]
    path = save(table_of(row=range(1, 1000), heat=heat, dead=[-9999] * 999))
    profile = inspect(path)
    row, column, _ = profile["table"]["columns"]
    assert (row["max"], column["min"], column["distinct"], column["missing_codes"]) == (999, 10, 7, ["-999"])
    assert profile["notes"][0] == 'Cells of column "heat" with the code -999, read as missing: 50.'
    assert missing(path) == [0, 50, 999] and len(profile["notes"]) == 2
    assert missing(path, '{not_missing_in: {heat: ["-999"]}}') == [0, 0, 999]


def test_a_code_late_in_a_long_table_is_found(save):
    lines = [f"{'x' * 60},{index % 90}.5" for index in range(40_000)]
    column = inspect(save("\n".join(["a,b", *lines, "x,1e30", "x,-99.9"])))["table"]["columns"][1]
    assert (column["missing"], column["min"], column["max"]) == (2, 0.5, 89.5)


def test_a_doubtful_code_is_a_question_that_either_answer_settles(save):
    path = save(table_of(age=AGES, score=range(59, 100)))
    offered = choices(path)
    assert '"age", 99, first on line 42' in refusal(path)["message"]
    assert (missing(path, offered["99 is a missing value"]), missing(path, offered["99 is a value"])) == (
        [1, 0],
        [0, 0],
    )


def test_one_answer_can_settle_a_code_in_all_the_items_of_a_questionnaire(save):
    item = [1, 2, 3, 4, 5] * 6
    path = save(table_of(a=[*item, 98, 99], b=[*item, 99, 99], c=[*item, 1, 99]))
    offered = choices(path)
    assert missing(path, offered["Each of 98 and 99 is a missing value in all 3 columns"]) == [2, 2, 1]
    assert '"b", 99' in refusal(path, "--table", offered['Each of 98 and 99 is a value in "a"'])["message"]


def test_thousands_of_columns_of_counts_hold_no_code(save):
    counts = np.random.default_rng(0).lognormal(2, 1.5, (30, 5000)).astype(int)
    assert (counts.max(axis=0) == 99).sum() > 10
    assert not any(missing(save(pd.DataFrame(counts).add_prefix("gene").to_csv(index=False))))


@pytest.mark.parametrize(
    ("content", "marker", "cells"),
    [
        ("h,v\n1,4.2\n2,5.0\n3,5\n4,5e0\n", "5", ["4.2", "", "", ""]),
        ("h;v\n1;4,2\n2;-9999,0\n3;-9.999\n", "-9999", ["4.2", "", ""]),
        ("h;v\n1;4,2\n2;5,50\n3;6\n", "5.5", ["4.2", "", "6"]),
        ("h,v\n1,4.2\n2,9.999\n3,9999.000\n", "9999", ["4.2", "9.999", ""]),
        ("h,v\n1,4.2\n2,5.000\n3,6.1\n", "5", ["4.2", "", "6.1"]),
        ("h,v\n1,<0.5\n2,-9999.0\n3,6.1\n", "-9999", ["<0.5", "", "6.1"]),
    ],
)
def test_a_marker_matches_by_value(save, content, marker, cells):
    profile = inspect(save(content), "--table", f'{{missing: ["{marker}"]}}')
    assert [row[1] for row in profile["table"]["preview"]] == cells
    assert profile["table"]["columns"][1]["missing"] == cells.count("")
    assert not any("marker" in note or "code" in note for note in profile["notes"])


def test_a_marker_that_matches_nothing_gets_a_note(save):
    options = '{missing: ["-77", "4"], missing_in: {a: ["2"]}}'
    assert inspect(save("a,b\n1,2\n3,4\n"), "--table", options)["notes"] == [
        'The marker "-77" of a missing value matches no cell.',
        'The marker "2" of a missing value matches no cell of column "a".',
    ]
    assert "not a column" in refusal(save("a,b\n1,2\n"), "--table", '{missing_in: {c: ["2"]}}')["message"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("1E3 10E2 2E1", "text"),
        ("0E8 0E5 12", "text"),
        ("90071992547409921 90071992547409922 5", "text"),
        ("1E3 2E1 4E2", "number"),
        ("1e3 1e4 1000 1E3", "number"),
        ("10e5 1e6 2.5e6", "number"),
        ("1.1 1.10 1.05", "number"),
        ("0.5 0.50 1 1.0", "number"),
    ],
)
def test_a_label_keeps_its_spelling(save, cells, kind):
    profile = inspect(save(table_of(group="a", v=cells.split())))
    assert (types(profile)[1], [row[1] for row in profile["table"]["preview"]]) == (kind, cells.split())


def test_a_trailing_zero_that_may_tell_two_labels_apart_is_a_question(save):
    path = save(table_of(group="a", plot=["1.1", "1.9", "1.10"]))
    offered = choices(path)
    for label, distinct in {"They are different labels": 3, "They are the same number": 2}.items():
        assert inspect(path, "--table", offered[label])["table"]["columns"][1]["distinct"] == distinct


def mice(*rows):
    return [["mouse", "mass", "sex"], *map(list, rows)]


def beside(left, right):
    return [[*one, *[None] * (4 - len(one)), *other] for one, other in zip(left, right, strict=True)]


def test_a_sheet_of_four_tables_offers_each(tmp_path):
    upper = (
        [["Control"], *mice(("m1", 21.3, "F"), ("m2", 23.1, "M"))],
        [["Low"], *mice(("m4", 22, "M"), ("m5", 20, "F"))],
    )
    lower = [["Mid"], *mice(("m7", 18.4, "F"), ("m8", 19, "M"))], [["High"], *mice(("m9", 15, "M"), ("m10", 14, "F"))]
    workbook(path := tmp_path / "book.xlsx", Data=[*beside(*upper), [], *beside(*lower)])
    offered = choices(path)
    assert list(offered)[3] == 'Read "High" on lines 7 to 9 from column 5'
    tables = [read(path, option) for option in list(offered.values())[:4]]
    assert all(names == ["mouse", "mass", "sex"] for names, _ in tables)
    assert [[row[0] for row in rows] for _, rows in tables] == [["m1", "m2"], ["m4", "m5"], ["m7", "m8"], ["m9", "m10"]]
    assert len(read(path, offered["It is all one table"])[0]) == 7


LONG = "id,v\n" + "".join(f"m{row},{row}\n" for row in range(1500))
# The content, and the names and the first row of its second table.
SEVERAL = {
    "the same header": ("id,v\na,1\nb,2\n\nid,v\nc,3\n", ["id", "v"], ["c", "3"]),
    "titles and no gap": ("Wild,\nid,v\na,1\nb,2\nMutant,\nid,v\nc,3\nd,4\n", ["id", "v"], ["c", "3"]),
    "another header": ("id,v\na,1\nb,2\n\ndose,t,n\n5,1,7\n6,2,9\n7,3,8\n8,4,6\n", ["dose", "t", "n"], [*"517"]),
    "plates": (
        ",1,2,3\nA,.3,.1,.2\nB,.5,.7,.6\n\n,1,2,3\nA,.9,.4,.8\nB,.2,.1,.4\n",
        ["column_1", *"123"],
        ["A", ".9", ".4", ".8"],
    ),
    "a plate below a list": ("id,v,w,x\na,1,2,1\nb,2,1,3\n\n,1,2,3\nA,9,4,5\n", ["column_1", *"123"], [*"A945"]),
    "words alone": ("who,role\nAda,lead\nBo,cook\n\nwho,role\nCy,pilot\n", ["who", "role"], ["Cy", "pilot"]),
    "side by side": ("t,v,,day,n\n1,4,,5,7\n2,3,,6,9\n3,8,,,\n", ["day", "n"], ["5", "7"]),
    "far down": (LONG + "\nid,v\nc,3\n", ["id", "v"], ["c", "3"]),
}


@pytest.mark.parametrize(("content", "names", "row"), SEVERAL.values(), ids=SEVERAL)
def test_several_tables_are_a_question(save, content, names, row):
    found, rows = read(save(content), list(choices(save(content)).values())[1])
    assert (found, rows[0]) == (names, row)


@pytest.mark.parametrize(
    "content",
    [
        "id,v\na,1\nb,2\n\nc,3\nd,4\n",
        "id,a,b,,c,d\nx,1,5,,3,4\ny,5,2,,7,1\nz,2,2,,6,3\nw,4,3,,1,1\n",
        "id,v,sex\na,1,F\nb,2,M\n\nc,lost,F\nd,4,F\n",
        "Operator,Kim\nDate,2024-01-01\nGain,3\n\nid,v,w,x\na,1,5,2\nb,2,3,2\nc,3,1,9\nd,5,7,1\n",
    ],
)
def test_gaps_and_settings_make_no_second_table(save, content):
    assert inspect(save(content))["table"]["rows"] == 4


def test_settings_that_pass_for_the_start_of_the_table_are_a_question(save):
    path = save("Operator,Kim\nDate,2024-01-01\nGain,3\n\nid,v\na,1\nb,2\n")
    assert read(path, choices(path)['Read "id | v" on lines 5 to 7']) == (["id", "v"], [["a", "1"], ["b", "2"]])


def test_chosen_lines_settle_which_table_and_a_chosen_table_is_checked_for_totals(save):
    path = save("id,v\na,1\nb,2\nTotal,3\n\nid,v\nc,3\nd,4\n")
    assert read(path, "{header_row: 6}")[1] == [["c", "3"], ["d", "4"]]
    assert "{last_row: 3}" in choices(path, "--table", "{table: 1}").values()
    assert read(path, "{table: 1, last_row: 3}")[1] == [["a", "1"], ["b", "2"]]


def test_hidden_rows_are_a_question_and_hidden_columns_get_a_note(tmp_path):
    path = tmp_path / "book.xlsx"
    book = workbook(
        path, Notes=[["Scale B"]], **{"R&D": [["Draft"], ["id", "v", "w"], *[[row, 7, 2] for row in "abc"]]}
    )
    sheet = book["R&D"]
    sheet.row_dimensions[1].hidden = sheet.row_dimensions[9].hidden = sheet.column_dimensions["C"].hidden = True
    book.save(path)
    assert 'The sheet hides column "w", which is read like the others.' in inspect(path)["notes"]

    sheet.row_dimensions[4].hidden = True
    book.save(path)
    offered = choices(path)
    assert "1, first row 4" in refusal(path)["message"]
    assert [row[0] for row in read(path, offered["Read the hidden rows too"])[1]] == [*"abc"]
    assert [row[0] for row in read(path, offered["Leave the hidden rows out"])[1]] == [*"ac"]
    assert len(read(path, "{rules: 1}")[1]) == 3


def test_a_format_of_more_zeros_than_excel_allows_is_not_applied(tmp_path):
    book = workbook(tmp_path / "book.xlsx", Data=[["a", "b"], [7, 7]])
    book["Data"]["A2"].number_format, book["Data"]["B2"].number_format = "0" * 70_000, "0000"
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx")[1] == [["7", "0007"]]


def test_the_first_rules_read_as_the_first_release_did(save):
    path = save("clone,v,w\n1E3,-9999,5.0\n10E2,4,6\n\nclone,v,w\n2E1,5,7\n")
    profile = inspect(path, "--table", '{rules: 1, missing: ["5"]}')
    assert types(profile) == ["number"] * 3 and [it["missing"] for it in profile["table"]["columns"]] == [0, 1, 0]
    assert "editions 1 to 3" in refusal(path, "--table", "{rules: 4}")["message"]


def comparison(**inputs):
    return "compare", "compare.units >= 3", [step("groups.compare", y="signal", group="genotype", **inputs)]


def clones(code):
    names = ["1E3", "10E2", "2E1", "3E4", "0E8", "0E5", "4E2", "5E1"]
    rows = [(name, "wt" if place < 4 else "ko", 5 + place / 2) for place, name in enumerate(names) for _ in range(3)]
    return pd.DataFrame([*rows, ("1E3", "wt", code)], columns=["clone", "genotype", "signal"])


def test_a_study_gets_the_clones_and_not_the_code(agent):
    evaluator, criterion, steps = comparison(unit="clone", control="wt")
    found = scores(run(agent, clones(-9999), evaluator, criterion, steps=steps))
    assert (found["compare.units"]["value"], found["compare.effect[ko - wt]"]["value"]) == (4, pytest.approx(2))
    assert (
        agent.refused("run", contract(agent, clones(99), evaluator, criterion, steps=steps))["code"]
        == "TABLE_AMBIGUOUS"
    )


@pytest.mark.parametrize("code", [-9999, 99])
def test_a_table_that_was_staged_under_the_first_rules_is_profiled_again_for_a_new_study(agent, provider, code):
    path = agent.write("clones.csv", clones(code).to_csv(index=False).encode())
    agent.use(provider)
    staged = agent.api("POST", "/attachments/from-path", {"path": str(path), "options": {"rules": 1}})
    agent("stop")
    (record,) = agent.data.rglob("attachment.json")
    stored = json.loads(record.read_text())
    del stored["attachment"]["options"]["rules"], stored["attachment"]["profile"]["table"]["rules"]
    record.write_text(json.dumps(stored))

    request = {"request": "Compare the genotypes", "attachments": [staged["id"]]}
    if code == 99:
        error = agent.api("POST", "/plans", request, status=400)["error"]
        assert error["code"] == "TABLE_AMBIGUOUS" and "Attach it again" in error["hint"]
    else:
        (attachment,) = agent.get(f"/plans/{agent.api('POST', '/plans', request)['plan_id']}/state")["attachments"]
        assert attachment["profile"]["table"]["columns"][2]["missing_codes"] == ["-9999"]


def test_a_control_character_in_a_label_reaches_no_artifact(agent):
    rows = [(group, level + index / 10) for group, level in (("wt", 1), ("ko\x1b[31m", 3)) for index in range(4)]
    evaluator, criterion, steps = comparison()
    state = run(agent, pd.DataFrame(rows, columns=["genotype", "signal"]), evaluator, criterion, steps=steps)
    assert "ko␛" in agent.artifact(state, "report.md").decode()
    assert "\\u001b" not in json.dumps(state)
    listed = agent.get(f"/runs/{state['run_id']}/artifacts")["items"]
    names = [it["name"] for it in listed if it["name"].endswith((".svg", "scores.csv", ".md", ".html"))]
    assert any(name.endswith(".svg") for name in names)
    for name in names:
        assert b"\x1b" not in agent.artifact(state, name)
