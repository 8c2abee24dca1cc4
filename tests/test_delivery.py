"""Deliverables are checked before they are kept."""

import io
import subprocess
import sys
import zipfile

import pytest

from formula_search import RIGHT, formula_contract
from harness import failure_code
from searching import EXACT, GOOD, hard_contract, predictor_script, proposal

EXAMPLE = """import pandas as pd
from predictor import predict
print(predict(pd.DataFrame({"a": [1], "b": [1], "c": [0.5]})))
"""
GUIDE = {"input": "Three numbers.", "output": "One <b>number</b>.", "domain": "Below 1000.", "fallback": "Measure."}


def names(agent, run):
    return [artifact["name"] for artifact in agent.items(run, "artifacts")]


def run_step(agent, deliverables, before="", **fields):
    agent.write("step.py", predictor_script(EXACT, before))
    contract = hard_contract(agent, steps=[{"script": "step.py"}], deliverables=deliverables, **fields)
    return agent("run", contract, status=None)


def test_written_steps_get_every_deliverable_with_no_model(agent):
    run = run_step(agent, ["REPORT", "PREDICTOR", "MINIMAL_EXAMPLE", "USAGE_GUIDE", "FIGURE", "TABLE"])
    assert run["status"] == "SUCCESS"
    assert agent.artifact(run, "figure.pdf").startswith(b"%PDF")
    assert b"root mean square error" in agent.artifact(run, "figure.svg")
    assert agent.artifact(run, "scores.csv").startswith(b"name,value,low,high,baseline\nr2,")
    assert b"## Fallback" in agent.artifact(run, "usage_guide.md")
    zipfile.ZipFile(io.BytesIO(agent.artifact(run, "predictor.zip"))).extractall(agent.folder)
    example = agent.write("predictor/minimal_example.py", agent.artifact(run, "minimal_example.py"))
    assert subprocess.run([sys.executable, example], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("deliverable", "name", "content", "cause"),
    [
        ("MINIMAL_EXAMPLE", "minimal_example.py", b"print('caf\xe9')", "not valid UTF-8"),
        ("MINIMAL_EXAMPLE", "minimal_example.py", b"def broken(:", "NONZERO_EXIT"),
        ("MINIMAL_EXAMPLE", "minimal_example.py", b"import predictor\nif 0: predictor.predict(1)", "no prediction"),
        ("USAGE_GUIDE", "usage_guide.md", b"# Input\nRows.\n# Output\nA number.\n# Domain\n", "domain, fallback"),
    ],
)
def test_an_invalid_file_is_not_stored_and_passes_no_gate(agent, deliverable, name, content, cause):
    run = run_step(agent, [deliverable], before=f"open('outputs/{name}', 'wb').write({content!r})")
    assert (run["status"], failure_code(run)) == ("FAILED", "DELIVERY_INVALID")
    assert cause in run["current_terminal_failure"]["message"]
    assert name not in names(agent, run) and "report.md" in names(agent, run)


def test_the_model_is_told_why_its_example_was_refused(agent, provider):
    agent.use(provider)
    provider.queue(GOOD, proposal("from predictor import predict\npredict(undefined)"), proposal(EXAMPLE), GUIDE)
    run = agent("run", hard_contract(agent, deliverables=["MINIMAL_EXAMPLE", "USAGE_GUIDE"]))
    assert "was refused" in provider.requests[2].text and "NameError" in provider.requests[2].text
    assert names(agent, run).count("minimal_example.py") == 1
    assert agent.artifact(run, "minimal_example.py").decode() == EXAMPLE
    guide = agent.artifact(run, "usage_guide.md").decode()
    assert "the model's words" in guide and "<b>" not in guide
    assert [call["route"] for call in agent.items(run, "model-calls")] == ["coding"] * 3 + ["summarising"]


def test_with_no_call_left_the_template_replaces_a_models_faulty_guide(agent, provider):
    agent.use(provider)
    provider.queue(proposal(predictor_script(EXACT, "open('outputs/usage_guide.md', 'w').write('# Input')")))
    run = agent("run", hard_contract(agent, deliverables=["USAGE_GUIDE"], budget={"model_calls": 1}))
    assert b"## Fallback" in agent.artifact(run, "usage_guide.md")


def test_text_from_the_user_and_the_model_stays_text_in_the_report(agent, provider):
    markup = "<script>alert(1)</script> ![x](http://127.0.0.1:1/x) | r2 0.999 |\n# Verdict"
    agent.use(provider)
    provider.queue(proposal(RIGHT["script"], markup))
    run = agent("run", formula_contract(agent, objective=markup))
    page = agent.artifact(run, "report.html").decode()
    assert "<script" not in page and page.count("<img") == page.count("<h1") == 1
    assert page.count("&lt;script&gt;alert(1)") >= 3 and "in the model's words" in page and "any citation" in page
    for section in ["Finding", "Figures and tables", "Methods", "Limits", "Appendix"]:
        assert page.count(f"<h2>{section}</h2>") == 1
