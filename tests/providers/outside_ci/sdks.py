"""The official SDKs read what the scripted provider sends, so it does speak their formats."""

import json

import anthropic
import openai
import pytest

from scripted_provider import Reply, ScriptedProvider

KEY = "sk-scripted-key-for-the-sdks"
ANSWER = {"city": "Zürich", "letters": 6}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "letters": {"type": "integer"}},
    "required": ["city", "letters"],
    "additionalProperties": False,
}
ASK = [{"role": "user", "content": "Name a city."}]
each_way = pytest.mark.parametrize(
    ("streams", "with_tool"), [(False, False), (False, True), (True, False), (True, True)]
)


@pytest.fixture
def server():
    with ScriptedProvider(key=KEY, models=[f"model-{number}" for number in range(45)]) as server:
        yield server


def openai_client(server, key=KEY):
    return openai.OpenAI(base_url=server.url, api_key=key, max_retries=0, _strict_response_validation=True)


def anthropic_client(server, key=KEY):
    url = server.url.removesuffix("/v1")
    return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, _strict_response_validation=True)


@each_way
def test_chat_completions(server, streams, with_tool):
    server.queue(Reply(ANSWER, usage=(100, 20, 40)))
    request = {"model": "m", "messages": ASK}
    if with_tool:
        request["tools"] = [{"type": "function", "function": {"name": "answer", "parameters": SCHEMA, "strict": True}}]
    completions = openai_client(server).chat.completions
    if streams:
        with completions.stream(**request, stream_options={"include_usage": True}) as stream:
            reply = stream.get_final_completion()
    else:
        reply = completions.create(**request)
    message = reply.choices[0].message
    assert json.loads(message.tool_calls[0].function.arguments if with_tool else message.content) == ANSWER
    assert (reply.usage.prompt_tokens, reply.usage.prompt_tokens_details.cached_tokens) == (100, 40)


@each_way
def test_responses(server, streams, with_tool):
    server.queue(ANSWER)
    request = {"model": "m", "input": ASK}
    if with_tool:
        request["tools"] = [{"type": "function", "name": "answer", "parameters": SCHEMA, "strict": True}]
    responses = openai_client(server).responses
    if streams:
        with responses.stream(**request) as stream:
            assert json.loads("".join(event.delta for event in stream if event.type.endswith(".delta"))) == ANSWER
            reply = stream.get_final_response()
    else:
        reply = responses.create(**request)
    assert json.loads(reply.output[0].arguments if with_tool else reply.output_text) == ANSWER
    assert reply.usage.output_tokens == 20


@each_way
def test_messages(server, streams, with_tool):
    server.queue(Reply(ANSWER, usage=(100, 20, 40)))
    request = {"model": "m", "messages": ASK, "max_tokens": 100}
    if with_tool:
        request["tools"] = [{"name": "answer", "input_schema": SCHEMA}]
    messages = anthropic_client(server).messages
    if streams:
        with messages.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = messages.create(**request)
    assert (reply.content[0].input if with_tool else json.loads(reply.content[0].text)) == ANSWER
    assert (reply.usage.input_tokens, reply.usage.cache_read_input_tokens, reply.usage.output_tokens) == (60, 40, 20)


def test_endings(server):
    server.queue(*[Reply("No.", ending=ending) for ending in ["truncated"] * 3 + ["refused"] * 3])
    chat = lambda: openai_client(server).chat.completions.create(model="m", messages=ASK).choices[0]  # noqa: E731
    respond = lambda: openai_client(server).responses.create(model="m", input=ASK)  # noqa: E731
    message = lambda: anthropic_client(server).messages.create(model="m", messages=ASK, max_tokens=9)  # noqa: E731
    assert chat().finish_reason == "length"
    assert respond().incomplete_details.reason == "max_output_tokens"
    assert message().stop_reason == "max_tokens"
    assert chat().message.refusal == "No."
    assert respond().output[0].content[0].refusal == "No."
    assert message().stop_reason == "refusal"


def test_errors_within_a_stream(server):
    server.respond = lambda _: Reply(ANSWER, ending="error")
    with pytest.raises(openai.APIError, match="Overloaded"):
        list(openai_client(server).chat.completions.create(model="m", messages=ASK, stream=True))
    with pytest.raises(openai.APIError, match="Overloaded"):
        list(openai_client(server).responses.create(model="m", input=ASK, stream=True))
    with pytest.raises(anthropic.APIError, match="Overloaded"):
        list(anthropic_client(server).messages.create(model="m", messages=ASK, max_tokens=9, stream=True))


@pytest.mark.parametrize(("sdk", "client"), [(openai, openai_client), (anthropic, anthropic_client)])
def test_models_and_keys(server, sdk, client):
    assert [model.id for model in client(server).models.list()] == server.models
    with pytest.raises(sdk.AuthenticationError):
        client(server, "sk-wrong").models.list()
