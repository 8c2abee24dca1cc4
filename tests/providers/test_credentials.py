"""Keys: in a real gnome-keyring or in a variable, and nowhere else."""

import base64
import json

import pytest

from harness import Agent, files_holding
from scripted_provider import Call, Reply, ScriptedProvider, Turn, error_body

KEY = "sk-planted-7Hq2/x9Lm+4Vb8Tz1Rw6"


def login(user, status=0):
    return user("auth", "login", "scripted", "--api-key-stdin", stdin=f"{KEY}\r\n", status=status)


def code_of_test(user, **options):
    return user("provider", "test", "scripted", status=None, **options).get("code")


def test_a_key_in_the_keyring_serves_its_data_directory_and_goes_with_its_provider(user, services, provider, tmp_path):
    services.bus()
    services.keyring()
    provider.key = KEY
    user.use(provider)
    assert code_of_test(user) == "PROVIDER_AUTH"
    assert login(user)["key_source"] == "keyring"
    user("stop")
    assert (code_of_test(user), services.stored_keys()) == (None, 1)
    assert [status["ok"] for status in user("auth", "status")["items"]] == [True]

    (tmp_path / "copy").mkdir()
    copy = Agent(tmp_path / "copy")
    copy.env = user.env
    copy.data.mkdir(mode=0o700)
    (copy.data / "settings.json").write_bytes((user.data / "settings.json").read_bytes())
    try:
        assert code_of_test(copy) == "CREDENTIAL_NOT_FOUND"
    finally:
        copy.close()

    user("auth", "logout", "scripted")
    assert (code_of_test(user), services.stored_keys()) == ("PROVIDER_AUTH", 0)
    login(user)
    user("provider", "remove", "scripted")
    assert services.stored_keys() == 0


def test_a_missing_or_locked_keyring_is_named_and_no_file_takes_its_place(user, services, provider):
    user.use(provider)
    assert code_of_test(user) is None
    refusal = login(user, status=2)["error"]
    assert refusal["code"] == "KEYRING_UNAVAILABLE" and "auth_env" in refusal["hint"]
    assert user("provider", "list")["items"][0]["key_source"] == "none"

    # The same runtime finds a keyring that has been started since.
    services.bus()
    services.keyring()
    login(user)
    services.lock_keyring()
    test = user("provider", "test", "scripted", status=1)
    assert test["code"] == "KEYRING_UNAVAILABLE" and "locked" in test["message"]
    assert login(user, status=2)["error"]["code"] == "KEYRING_UNAVAILABLE"
    assert files_holding(user.data, KEY) == []


def test_each_command_brings_its_own_variable(user, provider):
    provider.key = KEY
    user.use(provider, "--auth-env", "LAB_KEY")
    assert code_of_test(user, env={"LAB_KEY": KEY}) is None
    assert code_of_test(user, env={"LAB_KEY": "another"}) == "PROVIDER_AUTH"
    assert code_of_test(user) == "CREDENTIAL_NOT_FOUND"
    assert len(provider.requests) == 5


@pytest.mark.parametrize(
    "pasted", [KEY, "gsk_4fT9aQ2mZx7LpR1vB8nK", "hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ", "f3a9c2e17b8d4056a1c9e7d2b4f60831"]
)
def test_a_key_pasted_into_auth_env_is_refused_and_not_repeated(user, provider, pasted):
    options = ["--format", "responses", "--base-url", provider.url, "--model", "m", "--auth-env", pasted]
    refusal = user.refused("provider", "add", "lab", *options)
    assert "looks like a key" in refusal["message"] and pasted not in json.dumps(refusal)
    assert (user("provider", "list")["items"], files_holding(user.data, pasted)) == ([], [])


@pytest.mark.parametrize("source", ["keyring", "variable"])
def test_a_key_does_not_follow_the_base_url_to_another_origin(user, services, provider, source):
    user.env["LAB_KEY"] = KEY
    user.use(provider, "--auth-env", "LAB_KEY")
    if source == "keyring":
        services.bus()
        services.keyring()
        login(user)
    with ScriptedProvider() as other:
        unsaved = user.get("/providers/scripted") | {"base_url": other.url}
        assert user.api("POST", "/provider-setup/test", unsaved)["code"] == "CREDENTIAL_NOT_FOUND"
        assert (
            user.api("POST", "/provider-setup/models", unsaved, status=400)["error"]["code"] == "CREDENTIAL_NOT_FOUND"
        )
        user("provider", "edit", "scripted", "--base-url", other.url)
        assert code_of_test(user) == "CREDENTIAL_NOT_FOUND"
        assert (other.requests, other.lookups) == ([], [])

        if source == "keyring":
            login(user)
            assert services.stored_keys() == 1
        else:
            user("provider", "edit", "scripted", "--auth-env", "LAB_KEY")
        assert (code_of_test(user), other.requests[0].key) == (None, KEY)


def test_a_redirect_is_followed_only_within_the_origin(probe, provider):
    with ScriptedProvider() as other:
        provider.queue(Reply(status=307, headers={"location": f"{other.url}/messages"}))
        test = probe(format="anthropic_messages", api_key=KEY)
        assert test["code"] == "PROVIDER_ERROR" and f"127.0.0.1:{other.port}" in test["message"]
        assert (other.requests, other.lookups) == ([], [])
    provider.queue(Reply(status=308, headers={"location": "/v1/moved/chat/completions"}))
    assert probe(api_key=KEY)["ok"]
    assert (provider.requests[2].path, provider.requests[2].key) == ("/v1/moved/chat/completions", KEY)


@pytest.mark.parametrize("source", ["keyring", "variable"])
def test_a_planted_key_is_found_nowhere(user, services, provider, call, source):
    user.env["LAB_KEY"] = KEY
    shown = [user.use(provider, "--auth-env", "LAB_KEY")]
    if source == "keyring":
        services.bus()
        services.keyring()
        shown.append(login(user))
    # A command would keep the variable from the runtime that it starts, and the conversation here is begun by the API.
    user("stop")
    services.serve(user)
    user.api("PUT", "/settings/logging", {"level": "debug"})

    events = {"content-type": "text/event-stream"}
    echoes = [
        lambda _: Reply(status=401, body=error_body(f"Incorrect API key provided: {KEY}")),
        lambda _: Reply(status=400, body=json.dumps(error_body(f"{'x' * 390}{KEY}")).replace("/", "\\/")),
        lambda _: Reply(body=f"data: {json.dumps(error_body(KEY, 'invalid_request_error'))}\n\n", headers=events),
        lambda _: Reply(body=f"<html>Bearer {KEY}</html>"),
        lambda _: Reply(f"Not with {KEY}", ending="refused"),
        lambda _: Turn(f"Is {KEY} yours?", Call("ask_user", {"question": f"Is {KEY} yours?"})),
    ]
    for provider.respond in echoes:
        shown += [record := call(), user("provider", "test", "scripted", status=None)]
        shown += [user.items(record["plan"], "events"), user.get(f"/plans/{record['plan']}/state")]
        assert "[redacted]" in json.dumps(record["exchanges"])
    assert {request.key for request in provider.requests} == {KEY}
    shown += [user.get(path) for path in ("/providers", "/credentials", "/routes", "/usage", "/diagnostics")]
    shown += [user("doctor", status=None), user("diagnostics", "export", "--out", services.folder / "diagnostics.json")]
    user("stop")

    for form in (KEY[:10], KEY[-10:], base64.b64encode(KEY.encode()).decode()[:20]):
        assert form not in json.dumps(shown)
        assert files_holding(user.data, form) + files_holding(services.folder, form) == []
