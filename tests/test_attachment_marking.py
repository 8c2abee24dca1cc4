"""Marked ranges, reading scripts and recipes, by the user and by the model."""

import json

import pytest

from attachment_helpers import inspect, read, refusal, workbook
from conversing import (
    answer,
    at_rest,
    cell,
    comparison,
    connect,
    converse,
    entries,
    findings,
    grades,
    opening,
    script,
    study,
    turns,
)
from harness import Agent
from scripted_requests import Call

DOSES = [0.1, 0.3, 1, 3, 10, 30, 100, 300]
AS_FILE = ["--table", "{as_file: true}"]
CURVE = {
    "formula": "bottom + (top - bottom) / (1 + (dose / ic50)**hill)",
    "y": "signal",
    "start": {"bottom": 0, "top": 2, "ic50": 3, "hill": 1},
    "unit": "rows",
}
LONG_TABLE = """
import csv, json
(rows,) = json.load(open("inputs/cells.json"))
def block(title):
    start = next(place for place, row in enumerate(rows) if row[:1] == [title]) + 2
    return rows[start : rows.index([], start)]
with open("outputs/table.csv", "w") as file:
    writer = csv.writer(file)
    writer.writerow(["well", "dose", "signal"])
    for doses, signals in zip(block("Layout"), block("Raw 450")):
        writer.writerows([f"{doses[0]}{at}", doses[at], signals[at]] for at in (1, 2, 3))
"""


def signal(dose, ic50, replicate):
    return round(0.1 + 1.8 / (1 + dose / ic50) + 0.011 * (replicate - 2), 4)


def export(ic50=5, doses=DOSES, settings=(), order=("Layout", "Raw 450", "Raw 620")):
    """As a plate reader writes it. By default the blocks' headers are on lines 5, 16 and 27."""
    value = {
        "Layout": lambda dose, _: dose,
        "Raw 450": lambda dose, replicate: signal(dose, ic50, replicate),
        "Raw 620": lambda _, replicate: f"0.04{replicate}",
    }
    lines = ["Reader: Lumen 3", f"Plate: P{ic50}", *settings, ""]
    for title in order:
        rows = [
            [row, *(value[title](dose, it) for it in (1, 2, 3))] for row, dose in zip("ABCDEFGH", doses, strict=False)
        ]
        lines += [title, ",1,2,3", *(",".join(map(str, row)) for row in rows), ""]
    return "\n".join([*lines, "End of run"]) + "\n"


def making(file, name=None, script=None, **options):
    return Call("make_table", {"file": file, "name": name, "script": script, "options": options})


def fit(table, **fields):
    return {"steps": [{"capability": "curve.fit", "inputs": CURVE, "artifact_inputs": {"table": table}}]} | fields


def stage(agent, path, **fields):
    return agent.api("POST", "/attachments/from-path", {"path": str(path), "draft": "unsent"} | fields)


def test_a_range_is_read_from_a_text_and_from_a_sheet(agent):
    text = agent.write("plate.csv", export())
    assert read(text, '{range: "B16:C18"}') == (["1", "2"], [["1.8537", "1.8647"], ["1.7871", "1.7981"]])
    assert read(text, '{range: "17:17", header_rows: 0}')[1] == [["A", "1.8537", "1.8647", "1.8757"]]
    assert read(text, '{range: "A16:B24", first_row: 23}')[1] == [["G", "0.1747"], ["H", "0.1185"]]
    assert 'It says: "Raw 450"' in inspect(text, "--table", '{range: "A16:D24"}')["notes"][1]

    rows = [["Growth"], [None, None, "Control", None, "Treated"], ["note", "day", "mean", "sd", "mean", "sd"]]
    rows += [[None, 1, 2.5, 0.1, 3.5, 0.2], ["late", 2, 4.5, 0.3, 6.5, 0.4]]
    workbook(book := agent.folder / "book.xlsx", First=[["a", "b"], [1, 2]], Second=rows)
    names, cells = read(book, '{sheet: Second, range: "B2:F", header_rows: 2}')
    assert names == ["day", "Control mean", "Control sd", "Treated mean", "Treated sd"]
    assert cells == [["1", "2.5", "0.1", "3.5", "0.2"], ["2", "4.5", "0.3", "6.5", "0.4"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ('{range: "D5:A9"}', "no range of cells"),
        ('{range: "A0:B9"}', "no range of cells"),
        ('{range: "A5:D99"}', "needs line 99"),
        ('{range: "A5:E9"}', "last column, which is D"),
        ('{range: "A3:D9"}', "is empty"),
        ('{range: "A5:D5"}', "a row of data"),
        ('{range: "A5:D9", table: 2}', "table does not apply"),
        ('{range: "A5:D9", header_row: 6}', "header_row does not apply"),
        ('{range: "A5:D9", last_row: 20}', "last_row does not apply"),
        ("{header_rows: 2}", "header_rows does not apply"),
    ],
)
def test_a_range_that_cannot_be_obeyed_is_refused(agent, options, cause):
    assert cause in refusal(agent.write("plate.csv", export()), "--table", options)["message"]


def test_a_range_is_refused_where_there_is_no_grid(agent):
    for name, content in [("rows.jsonl", '{"a": 1}\n{"a": 2}\n'), ("scan.pdf", "%PDF-1.7\n")]:
        assert "range does not apply" in refusal(agent.write(name, content), "--table", '{range: "1:2"}')["message"]


def test_the_grid_has_every_cell_and_offers_measurements_first(agent):
    path = agent.write("plate.csv", export() + "A remark\n" * 300)
    grid = agent("inspect", path, "--grid")
    assert [block["range"] for block in grid["blocks"]] == ["A16:D24", "A5:D13", "A27:D35"]
    assert {"line": 16, "cells": ["", "1", "2", "3"]} in grid["rows"]
    staged = stage(agent, path)
    rest = agent.get(f"/attachments/{staged['id']}/grid?from={grid['next_line']}")
    assert (rest["rows"][-1], rest["next_line"]) == ({"line": 337, "cells": ["A remark"]}, None)
    assert "Raw 450" in refusal(agent.write("short.csv", export()))["hint"].splitlines()[1]


@pytest.mark.parametrize("below", ["[Melt]\nWell,Reading\n", "\nProtocol\nFlashes,10\nGain,high\n"])
def test_a_chosen_block_ends_where_another_section_begins(agent, below):
    setup = "[Setup]\nWell,Sample\n1,a\n2,b\n[Trace]\nWell,Cycle,Signal\n1,1,903.4\n2,1,910.3\n1,2,931.6\n"
    path = agent.write("run.csv", f"{setup}[Results]\nWell,Sample,Ct,Tm\n1,a,18.51,79.92\n2,b,23.44,78.13\n{below}")
    first = stage(agent, path)["problem"]["choices"][0]["options"]
    assert read(path, json.dumps(first))[1] == [["1", "a", "18.51", "79.92"], ["2", "b", "23.44", "78.13"]]


def test_a_plates_columns_may_have_leading_zeros(agent):
    path = agent.write("plate.csv", ",01,02,03,\nA,0.3,0.7,1.1,\nB,0.5,1.2,0.7,\nC,0.8,1.1,1.3,\n")
    names, rows = read(path)
    assert (names[1:], rows[0], len(rows)) == (["01", "02", "03"], ["A", "0.3", "0.7", "1.1"], 3)


def test_a_header_that_is_out_of_line_joins_no_columns_of_fixed_width(agent):
    rows = "   1      5  North Fen     6.1\n   2     10  Moor          6.0\n   3     15  Old Mill      7.7\n"
    header = "plot  depth  site          ph\n"
    spaced = agent.write("copied.txt", (header.replace(" ", "\xa0") + rows).encode())
    assert read(spaced)[1][0] == ["1", "5", "North Fen", "6.1"]
    shifted = stage(agent, agent.write("shifted.txt", ("     " + header + rows).encode()))
    assert "table" not in shifted["profile"]


def test_a_recipe_follows_its_block_and_claims_no_other_layout(agent):
    first = agent.write("first.csv", export())
    agent("recipe", "save", "Lumen", first, "--table", '{range: "A16:D24"}')
    assert "already" in agent.refused("recipe", "save", "Lumen", first, "--table", "{table: 1}")["message"]

    moved = export(20, DOSES[:6], ["Operator: AB"], ("Layout", "Raw 620", "Raw 450"))
    staged = stage(agent, agent.write("second.csv", moved))
    assert (staged["problem"], staged["options"]["range"]) == (None, "A24:D30")
    assert staged["profile"]["table"]["preview"][0] == ["A", *(str(signal(0.1, 20, it)) for it in (1, 2, 3))]
    assert staged["profile"]["notes"][0] == 'It was read by the recipe "Lumen".'
    assert agent("inspect", "second.csv")["table"] == staged["profile"]["table"]

    others = [
        export().replace("Raw 450", "Corrected"),
        export().replace(",1,2,3", ",4,5,6"),
        export().replace("Reader", "Device").replace("Plate", "Barcode").replace("Layout", "Map"),
    ]
    assert all(stage(agent, agent.write("other.csv", other))["problem"] for other in others)
    assert stage(agent, first, options={"table": 1})["options"] == {"table": 1}

    agent("recipe", "remove", "Lumen")
    assert agent("recipe", "list")["items"] == []
    assert stage(agent, first)["problem"]
    assert agent.refused("recipe", "remove", "Lumen")["code"] == "NOT_FOUND"


def test_a_choice_of_lines_becomes_a_recipe_that_a_backup_keeps(agent, tmp_path):
    def log(rows, lead=""):
        lines = [f"{row};{row},5" for row in range(1, rows + 1)]
        return "\n".join([f"{lead}Logger: 7", "time;level", "Seconds;Metres", *lines, "Total;99,5", ""])

    agent(
        "recipe",
        "save",
        "Logger",
        agent.write("a.csv", log(4)),
        "--table",
        "{header_row: 2, first_row: 4, last_row: 7}",
    )
    agent("backup", "all.zip")
    (tmp_path / "elsewhere").mkdir()
    other = Agent(tmp_path / "elsewhere")
    try:
        assert other("restore", agent.folder / "all.zip")["recipes"] == 1
        assert other("restore", agent.folder / "all.zip")["recipes"] == 0
        table = other("inspect", other.write("b.csv", log(9, lead="\n\n")))["table"]
    finally:
        other.close()
    assert (table["rows"], table["preview"][0], table["columns"][1]["max"]) == (9, ["1", "1.5"], 9.5)


def test_a_script_may_only_move_numbers_and_its_recipe_needs_no_model(agent):
    first = agent.write("first.csv", export())

    def saving(code):
        return ["recipe", "save", "Lumen", first, "--script", agent.write("read.py", code)]

    for change in ["-float(signals[at])", "round(float(signals[at]), 2)", "'<' + signals[at] + '1'"]:
        refused = agent.refused(*saving(LONG_TABLE.replace("signals[at]", change)))
        assert "in row 1, column 3" in refused["message"] and "no such number" in refused["message"]
    assert "FileNotFoundError" in agent.refused(*saving(f"open({str(first)!r})"))["message"]
    assert agent(*saving(LONG_TABLE))["columns"] == ["well", "dose", "signal"]

    agent.write("second.csv", export(20, settings=["Operator: AB"]))
    fields = {"inputs": {"data": "second.csv"}, "capabilities": ["evaluate.fit"], "holdout": None, "acceptance": None}
    run = agent("run", agent.contract(**fit("data", **fields)))
    ic50 = json.loads(agent.artifact(run, "fit.json"))["parameters"]["ic50"]
    assert ic50["value"] == pytest.approx(20, rel=0.002)

    broken = stage(agent, agent.write("third.csv", export(order=("Layout", "Raw 620"))))
    assert broken["problem"] and "fits it, and failed" in broken["profile"]["notes"][0]


def test_the_model_marks_blocks_without_seeing_their_values(agent, provider):
    reshape = {"keep": ["column_1"], "names_to": "replicate", "values_to": "signal", "layouts": {"dose": "doses"}}
    state = converse(
        agent,
        provider,
        "What is the IC50?",
        [agent.write("plate.csv", export())],
        making("plate.csv"),
        making("plate.csv", range="A16:D99"),
        [making("plate.csv", "values", range="A16:D24"), making("plate.csv", "doses", range="A5:D13")],
        cell("import os; print(os.listdir('inputs'))"),
        study(fit("values", prepare={"values": {"reshape": reshape}})),
        answer("It is {{study.parameters.ic50}}."),
        options=AS_FILE,
    )
    layout, refused, made, listed = (turn.latest for turn in turns(provider)[1:5])
    assert "16:  | 1 | 2 | 3\n17: A | #.# | #.# | #.#" in layout and '- A16:D24 "Raw 450"' in layout
    assert "needs line 99" in refused and "The table values has 8 rows" in made
    assert "plate.csv holds data of values.csv" in listed and "[]" in listed
    assert "8647" not in json.dumps([request.body for request in provider.requests])
    assert grades(state) == ["verified"]
    assert state["answer"]["findings"][0]["value"] == pytest.approx(5, rel=0.002)

    agent("recipe", "save", "Lumen", "values", "--from", state["plan_id"])
    assert agent("inspect", agent.write("next.csv", export(9)))["table"]["rows"] == 8
    agent("export", state["plan_id"], "--out", "crate.zip")
    agent("reproduce", "crate.zip")


GROUPS = "Run: 4\n\ngroup,mass\n" + "".join(
    f"{'ab'[row % 2]},{row % 2 * 5 + row * 1.37 % 1:.3f}\n" for row in range(20)
)


@pytest.mark.parametrize(
    "look",
    [
        [Call("read", {"file": "run.csv"})],
        [cell("print(1)")],
        [making("run.csv", "names", range="A4:B23")],
        [making("run.csv", "part", range="A3:B6"), opening("part", "blind")],
        [making("run.csv", "whole", range="A3:B"), making("run.csv", "part", range="A3:B6"), opening("part", "blind")],
    ],
    ids=["read", "code", "values as names", "a part before", "a part after"],
)
def test_what_the_model_saw_of_a_file_counts_for_its_tables(agent, provider, look):
    steps = [making("run.csv", "masses", range="A3:B"), study(comparison("mass", table="masses"))]
    path, effect = agent.write("run.csv", GROUPS), answer("{{study.contrasts.0.effect}}")
    assert grades(converse(agent, provider, "Do they differ?", [path], look + steps, effect, options=AS_FILE)) == [
        "exploratory"
    ]


def test_the_model_follows_a_hint_that_names_a_table_option(agent, provider):
    rows = "".join(f"2024-03-{day:02};{2 * day + day % 2},5\n" for day in range(1, 9))
    inputs = {"formula": "a + b * date", "y": "mass", "start": {"a": 1, "b": 1}}

    def growth(table):
        return study({"steps": [{"capability": "curve.fit", "inputs": inputs, "artifact_inputs": {"table": table}}]})

    steps = [growth("log"), making("log", "days", elapsed={"date": "days"}), growth("days")]
    path = agent.write("log.csv", f"Weighings\n\ndate;mass\n{rows}")
    state = converse(agent, provider, "How fast?", [path], *steps, answer("{{study.parameters.b}}"))
    assert "table option: elapsed" in turns(provider)[1].latest
    (finding,) = findings(state).values()
    assert (finding["grade"], finding["value"]) == ("verified", pytest.approx(2 - 2 / 42))


@pytest.mark.parametrize("switch", ["--sample-rows", "--documents"])
def test_no_cell_becomes_a_name_against_the_privacy_settings(agent, provider, switch):
    agent("privacy", switch, "off")
    calls = [making("plate.csv"), making("plate.csv", range="A17:D24"), making("plate.csv", script=LONG_TABLE)]
    converse(agent, provider, "Look", [agent.write("plate.csv", export())], calls, answer(), options=AS_FILE)
    assert turns(provider)[-1].latest.count("withhold this file's cells") == 3
    assert not any(mark in json.dumps(turns(provider)[-1].body) for mark in ["Raw 620", "8647"])


def test_a_models_script_waits_for_the_user(agent, provider):
    connect(agent, provider)
    reading = making("plate.csv", "long", LONG_TABLE)
    again = making("long", "again", range="1:")
    script(provider, reading, reading, again, study(fit("again")), answer("{{study.parameters.ic50}}"))
    staged = stage(agent, agent.write("plate.csv", export()), options={"as_file": True})
    new = {"request": "What is the IC50?", "attachments": [staged["id"]], "approves_itself": True}
    plan = agent.api("POST", "/plans", new)["plan_id"]

    state = at_rest(agent, plan)
    assert len(state["attachments"]) == 1
    assert state["question"]["table"]["profile"]["table"]["preview"][0] == ["A1", "0.1", "1.8537"]
    agent.api("POST", f"/plans/{plan}/answer", {"question": state["question"]["id"], "text": "Look again"})
    state = at_rest(agent, plan)
    assert len(state["attachments"]) == 1 and "Look again" in turns(provider)[-1].latest
    agent("stop")
    agent.api("POST", f"/plans/{plan}/answer", {"question": state["question"]["id"], "approve": True})
    state = at_rest(agent, plan)
    (finding,) = findings(state).values()
    assert (finding["grade"], finding["value"]) == ("exploratory", pytest.approx(5, rel=0.002))
    assert entries(agent, plan, "tool")[1]["result"]["attachment"]["script"]["code"] == LONG_TABLE

    agent("recipe", "save", "Lumen", "long", "--from", plan)
    steps = [study(fit("next")), answer("{{study.parameters.ic50}}")]
    state = converse(agent, provider, "And this one?", [agent.write("next.txt", export(20))], *steps)
    (finding,) = findings(state).values()
    assert (finding["grade"], finding["value"]) == ("verified", pytest.approx(20, rel=0.002))
    attached = agent.get(f"/plans/{state['plan_id']}/state")["attachments"]
    assert [it["name"] for it in attached] == ["next.csv", "next.txt"]
