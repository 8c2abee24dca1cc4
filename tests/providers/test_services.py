"""Hosted services and Ollama as they are: their limits on schemas, their errors, and the settings that they need."""

import json
import threading
import time

import pytest

import real_services as real
from benchmarking import WRONG, law
from harness import eventually
from scripted_provider import Reply, ScriptedProvider, error_body


def stages(test):
    return {stage["name"]: stage for stage in test["stages"]}


@pytest.mark.parametrize("model", ["anthropic/claude-opus-5", "gpt-5.5", "gemini-3.8-flash"])
def test_each_service_takes_the_schemas_of_an_action_and_of_a_script(agent, provider, call, script_call, model):
    agent.use(provider, "--tool-mode", "json_action")
    agent("provider", "edit", "scripted", "--model", model)
    assert (call()["code"], script_call()["code"], provider.refusals) == (None, None, [])
    assert [request.mode for request in provider.requests] == ["json_schema"] * 2


def test_a_schema_that_is_refused_goes_into_the_prompt_at_no_charge(agent, provider, script_call):
    agent.use(provider)
    refusal = real.refusal_of_schema("chat_completions", "gpt-5.5", {"type": "array"}, True)
    provider.queue(Reply(status=400, body=refusal))
    record = script_call()
    assert (record["code"], [request.mode for request in provider.requests]) == (None, ["json_schema", "json_object"])
    assert "script" in provider.requests[1].schema["required"] and len(record["charges"]) == 1


@pytest.mark.parametrize("format", ["chat_completions", "responses", "anthropic_messages"])
def test_a_server_that_takes_no_mode_at_all_gets_the_schema_in_the_prompt(agent, provider, script_call, format):
    agent("provider", "add", "lab", "--format", format, "--base-url", provider.url, "--model", "scripted")
    provider.respond = lambda request: request.mode and Reply(status=404, body=real.OPENROUTER_NO_ENDPOINTS)
    assert script_call()["code"] is None
    assert provider.requests[-1].mode is None and "approach" in provider.requests[-1].schema["required"]


def test_the_test_sends_what_a_study_sends(agent, provider):
    agent.use(provider)
    assert agent("provider", "test", "scripted")["schema_enforced"]
    contract = law(agent, search={"candidates": 1}, inputs={"data": "law.csv"})
    provider.queue(Reply(silent=True))
    agent("run", agent.write("contract.json", json.dumps(contract)), "--detach")
    searched, tested = provider.wait_for_requests(5), provider.requests[1]
    assert (tested.body["response_format"], tested.output_limit) == (
        searched.body["response_format"],
        searched.output_limit,
    )

    refusal = Reply(status=400, body=real.gemini_error(400, "Request contains an invalid argument."))
    provider.respond = lambda request: refusal if request.schema_name == "script" else None
    test = agent("provider", "test", "scripted")
    assert not test["schema_enforced"] and "json_object mode" in stages(test)["structured_output"]["message"]
    provider.respond = lambda request: refusal if "Python" in request.text else None
    assert stages(agent("provider", "test", "scripted", status=1))["structured_output"]["status"] == "failed"


def test_a_400_does_not_pass_for_an_accepted_key(probe, provider):
    provider.respond = lambda _: Reply(status=400, body=real.GEMINI_WRONG_KEY)
    test = probe()
    assert (test["code"], stages(test)["authentication"]["status"]) == ("PROVIDER_AUTH", "failed")
    provider.respond = lambda _: Reply(status=400, body=error_body("In words that no list has"))
    assert stages(probe())["authentication"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (Reply(status=403, body=real.openrouter_error(403, error_body("Region barred"))), "PROVIDER_AUTH", "Region"),
        (Reply(status=404, body={"error": {"message": "No endpoints found for x/y."}}), "MODEL_NOT_FOUND", "x/y"),
        (Reply("", ending="error", error=real.OPENAI_BIO_POLICY), "OUTPUT_REFUSED", "flagged"),
        (Reply(status=400, body=real.OPENAI_BIO_POLICY), "OUTPUT_REFUSED", "flagged"),
        (Reply(body=real.GEMINI_RECITATION), "OUTPUT_REFUSED", "RECITATION"),
        (Reply(status=400, body=real.ANTHROPIC_NO_WORKSPACE), "PROVIDER_AUTH", "--header"),
        (Reply(status=429, body=real.gemini_rate_limit("3600s")), "PROVIDER_RATE_LIMITED", "wait of 3600 s"),
        (Reply(status=429, body=real.gemini_rate_limit("1s", "RequestsPerDayPerProject")), "PROVIDER_QUOTA", "quota"),
    ],
)
def test_a_services_own_way_of_failing_is_understood_and_not_sent_again(agent, provider, call, reply, code, said):
    agent.use(provider)
    provider.respond = lambda _: reply
    record = call()
    assert (record["code"], record["attempts"]) == (code, 1)
    assert said in record["failure"]["message"] + record["failure"]["hint"]


def test_openrouters_missing_endpoints_are_a_mode_to_be_replaced(probe, provider):
    refusal = Reply(status=404, body=real.OPENROUTER_NO_ENDPOINTS)
    provider.respond = lambda request: refusal if request.mode == "json_schema" else None
    assert probe()["suggestion"] == {"format": "chat_completions", "structured": "tool_call"}


def test_a_busy_server_is_ridden_out_at_no_charge(agent, provider, call):
    agent.use(provider)
    at_once = Reply(status=429, body=real.gemini_rate_limit("0.01s"))
    provider.queue(Reply(status=529), Reply("", ending="error"), Reply(status=429), *[at_once] * 5)
    record = call()
    assert (record["code"], record["attempts"], len(record["charges"])) == (None, 9, 1)


def test_a_rate_limit_holds_back_the_parallel_calls_too(agent, provider):
    agent.use(provider)
    arrivals, together = [], threading.Barrier(4)

    def respond(_):
        arrivals.append(time.monotonic())
        if len(arrivals) <= 4:
            wait = "2" if together.wait(60) == 0 else "1"
            return Reply(status=429, headers={"retry-after": wait})
        return Reply(WRONG, held=True)

    provider.respond = respond
    contract = law(agent, search={"candidates": 4}, inputs={"data": "law.csv"})
    agent("run", agent.write("contract.json", json.dumps(contract)), "--detach")
    provider.wait_for_requests(5)
    # Least times, which a busy machine cannot break. One request tries the server, and the others wait for its answer.
    time.sleep(1)
    assert len(arrivals) == 5 and arrivals[4] - arrivals[3] >= 2
    provider.respond = lambda _: WRONG
    provider.release()
    provider.wait_for_requests(8)


@pytest.mark.parametrize("spare_tokens", [-100, 5, 500, 5000])
def test_ollama_never_drops_the_task_in_silence(agent, script_call, spare_tokens):
    """The context is too small for the prompt, for its reply, for a repair, or for none of them."""
    with ScriptedProvider(context=10**6) as ollama:
        agent.use(ollama)
        ollama.context = script_call()["tokens"]["input"] + spare_tokens
        ollama.reset()
        ollama.queue("I would predict the mass. " * 40, WRONG)
        record = script_call()
    assert record["code"] == (None if spare_tokens == 5000 else "CONTEXT_TOO_LONG")
    assert record["code"] or all(request.read == request.text for request in ollama.requests)


def test_the_test_tells_of_a_small_context(probe):
    with ScriptedProvider(context=4096) as ollama:
        assert "OLLAMA_CONTEXT_LENGTH" in stages(probe(base_url=ollama.url))["model"]["message"]


@pytest.mark.parametrize(
    ("format", "effort_in"),
    [
        ("chat_completions", lambda body: body["reasoning_effort"]),
        ("responses", lambda body: body["reasoning"]["effort"]),
        ("anthropic_messages", lambda body: body["output_config"]["effort"]),
    ],
)
def test_effort_and_extra_headers_reach_the_server(agent, provider, call, format, effort_in):
    agent("provider", "add", "lab", "--format", format, "--base-url", provider.url, "--model", "scripted")
    call()
    agent("provider", "edit", "lab", "--reasoning-effort", "xhigh", "--header", "Anthropic-Workspace-Id: wrkspc_1")
    call()
    agent("provider", "edit", "lab", "--unset", "reasoning_effort", "--unset", "headers")
    agent("provider", "edit", "lab", "--unset", "monthly_cap_usd", "--unset", "prices", "--unset", "structured")
    call()
    plain, set_up, unset = provider.requests
    assert (effort_in(set_up.body), set_up.headers["anthropic-workspace-id"]) == ("xhigh", "wrkspc_1")
    assert (plain.output_limit, set_up.output_limit, set_up.tool_mode) == (32_768, 65_536, "native")
    assert "effort" not in json.dumps(plain.body) and (unset.body, unset.headers) == (plain.body, plain.headers)


def test_claude_is_asked_to_cache_what_the_calls_share(agent, provider, call):
    agent("provider", "add", "lab", "--format", "anthropic_messages", "--base-url", provider.url, "--model", "m")
    provider.queue(Reply(status=400, body=error_body("system.0.cache_control: Extra inputs are not permitted")))
    assert call()["code"] is None
    marked, bare = (request.body["system"] for request in provider.requests)
    assert marked == [{"type": "text", "text": bare, "cache_control": {"type": "ephemeral"}}]


def test_a_test_shows_its_stages_as_they_come_and_ends_with_its_stream(agent, provider):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--monthly-cap", 0.3)
    provider.queue(Reply("{}", silent=True))
    with agent.open("POST", "/provider-setup/test-stream", agent.get("/providers/scripted")) as stream:
        tests = (stages(json.loads(line[5:])) for line in stream if line.startswith(b"data:"))
        hung = next(test for test in tests if test["model"]["status"] == "running")
        provider.wait_for_requests(1)
    assert hung["connection"]["status"] == "passed"
    # The cap has no room beside a request that is under way, so this would wait for one that had not ended.
    assert agent("provider", "test", "scripted")["ok"]
    eventually(lambda: agent("usage")["total"]["uncounted_calls"] == 1)


def test_a_dead_port_is_not_the_proxys_fault(probe, closed_port):
    test = probe(base_url=f"http://127.0.0.1:{closed_port}/v1")
    assert test["code"] == "PROVIDER_UNREACHABLE"
    assert [stages(test)[name]["status"] for name in ("proxy", "connection")] == ["passed", "failed"]


def test_a_local_server_that_wants_a_key_is_found(agent):
    with ScriptedProvider(key="a-local-key") as server:
        [found] = agent("provider", "discover", "--port", server.port)["items"]
    assert (found["base_url"], found["needs_key"]) == (server.url, True)
