"""R in the kernel and in written steps, with Debian's R."""

import csv
import json
import re
import statistics
import subprocess

import pytest

from conversing import answer, cell, converse, entries, findings, opening, reply, turns
from harness import PENGUINS, failure_code
from test_export import run_notebook
from test_sandbox import sandbox  # noqa: F401

READING = 'birds <- read.csv("inputs/penguins.csv")\nlibrary(splines)'
FITTING = """
fit <- lm(body_mass_g ~ flipper_length_mm, birds)
ends <- confint(fit)[2, ]
keep("slope", coef(fit)[2], low = ends[1], high = ends[2], units = "g/mm")
plot(body_mass_g ~ flipper_length_mm, birds)
"""
RERUN = {
    "holdout": None,
    "capabilities": ["evaluate.rerun"],
    "acceptance": {"metric": "rerun.match", "op": ">=", "value": 1},
}


def in_r(code, **more):
    return cell(code, language="r", **more)


def slope():
    rows = [row for row in csv.DictReader(PENGUINS.read_text().splitlines()) if row["body_mass_g"].isdigit()]
    columns = ([float(row[name]) for row in rows] for name in ("flipper_length_mm", "body_mass_g"))
    return pytest.approx(statistics.linear_regression(*columns).slope, rel=1e-12)


def version_of_r():
    return subprocess.run(["Rscript", "-e", "cat(format(getRversion()))"], capture_output=True, text=True).stdout


def cells(agent, state):
    return [it["result"] for it in entries(agent, state, "tool") if it["tool"] == "run_code"]


def run_step(agent, code, status):
    agent.write("analysis.R", code)
    return agent("run", agent.contract(steps=[{"script": "analysis.R"}], **RERUN), status=status)


def test_an_analysis_in_r_is_reproduced_here_from_its_crate_and_in_its_notebook(agent, provider):
    others = """
    keep("counts", table(birds$species))
    keep("chance", runif(1))
    writeLines(as.character(nrow(birds)), "rows.txt")
    """
    from_python = cell("keep('rows', int(open('rows.txt').read()))")
    text = answer("{{slope}}, {{counts.Gentoo}}, {{rows}}, {{chance}}. ![Mass](figure-1.png)")
    work = [opening("penguins", "all"), in_r(READING), in_r(FITTING), in_r(others), from_python]
    state = converse(agent, provider, "How does mass go with the flipper? Use R.", [PENGUINS], work, text, text)
    found = findings(state)
    assert {name: (it["grade"], it["value"]) for name, it in found.items() if name != "chance"} == {
        "slope": ("reproduced", slope()),
        "counts.Gentoo": ("reproduced", 124),
        "rows": ("reproduced", 344),
    }
    assert found["chance"]["grade"] == "unchecked" and found["slope"]["low"] < found["slope"]["value"]
    assert len(turns(provider)[1].pictures) == 1
    assert f"R {version_of_r()}" in agent.artifact(state["plan_id"], "report.md").decode()

    agent("export", state["plan_id"], "--out", crate := agent.folder / "crate.zip")
    again = agent("reproduce", crate)
    assert again["ok"] and len(again["metrics"]) == 3
    run_notebook(crate)
    assert (agent.folder / "crate/R.lock").read_text() == f"# R {version_of_r()}\n"


def test_a_value_that_was_typed_or_that_rests_on_a_shuffle_is_unchecked(agent, provider):
    typed = [
        "0.03",
        "p",
        "log(2) / p",
        "told$second",
        "guess()",
        "c(1.5, 2.5)[nrow(birds) %% 2 + 1]",
        "round(told[[1]], 1)",
    ]
    computed = [
        "count",
        "mean(birds$body_mass_g, na.rm = TRUE) * p",
        "nrow(birds[birds$year > 2007, ])",
        "qnorm(0.975)",
    ]
    code = f"""{READING}
    p <- 0.03
    told <- list(first = 4.26, second = -12)
    guess <- function() 0.41
    count <- 0
    for (row in seq_len(nrow(birds))) count <- count + 1
    passing <- function(value) keep("passed", value)
    passing(7.77)
    keep("r", cor(birds$body_mass_g, birds$flipper_length_mm, use = "complete"))
    """ + "\n".join(f'keep("v{number}", {it})' for number, it in enumerate(typed + computed))
    names = ["passed", "r", *(f"v{number}" for number in range(len(typed + computed)))]
    text = answer(", ".join(f"{{{{{name}}}}}" for name in names))
    found = findings(
        converse(agent, provider, "Go.", [PENGUINS], [opening("penguins", "blind"), in_r(code)], text, text)
    )
    reasons = [found[name]["reason"] for name in names]
    assert "blind view" in reasons.pop(1)
    assert ["typed" in reason for reason in reasons] == [True] * (1 + len(typed)) + [False] * len(computed)
    assert [found[name]["grade"] for name in names[-len(computed) :]] == ["reproduced"] * len(computed)


def test_r_outlives_errors_and_time_limits_and_comes_back_from_a_restart(agent, provider):
    first = [
        in_r('x <- sum(1:6)\nnoquote("Größe \\"a\\"")\nlog(-1)\nstop("no such plot")\nx <- 0'),
        in_r("library(nonesuch)"),
        in_r("1 +* 2"),
        in_r('keep("gap", NA_real_)'),
        in_r('keep("rows", data.frame(name = c("é\\n\\"", "b"), n = 1:2)); keep("{", 1)'),
        in_r("x <- x * 2\nrepeat {}", timeout_seconds=2),
        in_r("1", packages=["lme4"]),
    ]
    state = converse(agent, provider, "Go.", [], first)
    failing, missing, unparsed, gap, kept, endless, package = cells(agent, state)
    assert 'Größe "a"' in failing["output"] and "NaNs produced" in failing["output"]
    assert failing["error"] == "Error at line 4: no such plot"
    assert "nonesuch" in missing["error"] and "splines" in missing["error"] and "unexpected" in unparsed["error"]
    assert "NA" in gap["error"] and "brace" in kept["error"] and "No package" in package["text"]
    assert kept["kept"][0]["value"]["list"][0]["map"]["name"]["text"]["value"] == 'é\n"'
    assert endless["replayed_bytes"] == len("x <- x * 2\n")

    agent.api("POST", f"/plans/{state['plan_id']}/restart-kernel")
    reply(agent, provider, state, "Again.", [], [in_r("x"), in_r("quit(status = 3)"), in_r('exists("x")')])
    rebuilt, ended, anew = cells(agent, state)[-3:]
    assert (rebuilt["output"], anew["output"]) == ("[1] 42", "[1] FALSE") and "status 3" in ended["error"]


def test_a_step_in_r_is_sandboxed_and_reproduced_with_its_versions(agent, sandbox):  # noqa: F811
    secret = agent.write("secret.txt", "secret")
    library = subprocess.run(["Rscript", "-e", "cat(.Library)"], capture_output=True, text=True).stdout
    code = f"""{READING.replace("penguins", "data")}{FITTING}
    can_read <- function(path) !inherits(try(suppressWarnings(readBin(path, "raw")), silent = TRUE), "try-error")
    paths <- c("inputs/data.csv", "{secret}", "{library}/datasets/data/Rdata.rdb")
    keep("reads", sapply(paths, can_read, USE.NAMES = FALSE))
    """
    state = run_step(agent, code, 0)
    results = json.loads(agent.artifact(state, "results.json"))
    assert (results["slope"]["value"], results["reads"]) == (slope(), [True, False, False])
    assert agent.artifact(state, "analysis-1.png").startswith(b"\x89PNG")
    assert agent.artifact(state, "R.lock").decode() == f"# R {version_of_r()}\n"
    assert re.search(rf"code ran in R {version_of_r()}\.", agent.artifact(state, "report.md").decode())
    if sandbox == "bubblewrap":
        agent("export", state["run_id"], "--out", crate := agent.folder / "crate.zip")
        assert agent("reproduce", crate)["ok"]
        run_notebook(crate)


def test_a_step_in_r_fails_with_its_error_or_for_leaving_nothing(agent):
    failed = run_step(agent, "x <- 1\nlm(y ~ x)", 1)
    assert failure_code(failed) == "NONZERO_EXIT" and "line 2" in failed["current_terminal_failure"]["message"]
    assert failure_code(run_step(agent, "print(1)", 1)) == "OUTPUT_MISSING"


def test_a_package_of_the_users_own_library_is_recorded_and_does_not_hide_keep(agent, provider):
    agent.write("sieve/DESCRIPTION", "Package: sieve\nVersion: 1.2-3\n")
    agent.write("sieve/NAMESPACE", "export(keep)\n")
    agent.write("sieve/R/keep.R", "keep <- function(values, test) Filter(test, values)\n")
    (library := agent.folder / "library").mkdir()
    install = ["R", "CMD", "INSTALL", "--no-test-load", "--no-byte-compile", "--no-docs", "-l", library, "sieve"]
    subprocess.run(install, cwd=agent.folder, check=True, capture_output=True)
    agent("executor", "set", "--read-only", library, "--variable", f"R_LIBS={library}")
    code = 'library(sieve)\nkeep("odd", length(sieve::keep(1:9, function(n) n %% 2 == 1)))'
    state = converse(agent, provider, "Count.", [], in_r(code), answer("{{odd}}"))
    assert (findings(state)["odd"]["grade"], findings(state)["odd"]["value"]) == ("reproduced", 5)
    assert f"ran in R {version_of_r()} with sieve 1.2-3." in agent.artifact(state["plan_id"], "report.md").decode()
