"""Test connection against llama.cpp in all three formats. LLAMA_SERVER and LLAMA_MODEL name the program and a model."""

import os
import subprocess

import pytest

from harness import ROOT, eventually, free_port
from webdriver import running

KEY = "key-of-the-local-server"


@pytest.fixture(scope="module")
def llama(shared_agent):
    port = free_port()
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--alias", "smollm2", "--api-key", KEY]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1", "--jinja"]
    command += ["--temp", "0", "--threads", "1"]
    command += ["--chat-template-file", ROOT / "tests/local_model/tools.jinja"]
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        eventually(lambda: shared_agent("provider", "discover", "--port", port)["items"])
        yield {"base_url": f"http://127.0.0.1:{port}/v1", "model": "smollm2", "api_key": KEY}


def test_chat_completions_enforces_the_schema(probe, llama):
    assert probe(**llama)["schema_enforced"]
    assert probe(**llama | {"api_key": "a-wrong-key"})["code"] == "PROVIDER_AUTH"


@pytest.mark.parametrize("format", ["responses", "anthropic_messages"])
def test_the_other_formats_ignore_it_and_the_offered_mode_works(probe, llama, format):
    test = probe(**llama, format=format)
    assert (test["code"], test["schema_enforced"]) == ("STRUCTURED_OUTPUT_INVALID", False)
    print(test["hint"])
    assert probe(**llama, **test["suggestion"])["ok"]


@pytest.mark.parametrize("format", ["chat_completions", "responses", "anthropic_messages"])
def test_a_cut_reply_is_noticed(probe, llama, format):
    assert probe(**llama, format=format, max_output_tokens=3)["code"] == "OUTPUT_TRUNCATED"


def test_a_small_model_calls_a_tool_as_a_json_action_and_gets_a_note_for_the_picture(probe, llama):
    test = probe(**llama, tool_mode="json_action")
    assert test["calls_tools"] and "a note in place of a picture" in test["stages"][-1]["message"], test
