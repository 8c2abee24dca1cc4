"""The official SDKs read what the scripted provider sends, so it does speak their formats. Their types also
judge the turns that the product writes."""

import json

import anthropic
import openai
import pydantic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from scripted_provider import Call, Reply, ScriptedProvider, Turn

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
        request["tool_choice"] = "required"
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
        request["tool_choice"] = "required"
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
        request["tool_choice"] = {"type": "tool", "name": "answer"}
    messages = anthropic_client(server).messages
    if streams:
        with messages.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = messages.create(**request)
    assert (reply.content[0].input if with_tool else json.loads(reply.content[0].text)) == ANSWER
    assert (reply.usage.input_tokens, reply.usage.cache_read_input_tokens, reply.usage.output_tokens) == (60, 40, 20)


TURN = Turn("Two cities, then.", Call("answer", ANSWER), Call("answer", {"city": "Bern", "letters": 4}))


def assert_went_back(server):
    [turn] = [message for message in server.requests[1].messages if message.role == "assistant"]
    assert (turn.text, turn.calls, bool(turn.reasoning), server.refusals) == (TURN.text, TURN.calls, True, [])


@pytest.mark.parametrize("streams", [False, True])
def test_a_turn_goes_back_in_chat_completions(server, streams):
    server.queue(TURN)
    completions = openai_client(server).chat.completions
    request = {
        "model": "deepseek",
        "tools": [{"type": "function", "function": {"name": "answer", "parameters": SCHEMA}}],
    }
    if streams:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in completions.create(**request, messages=ASK, stream=True):
            state.handle_chunk(chunk)
        message = state.get_final_completion().choices[0].message
    else:
        message = completions.create(**request, messages=ASK).choices[0].message
    results = [{"role": "tool", "tool_call_id": call.id, "content": "Noted."} for call in message.tool_calls]
    completions.create(**request, messages=[*ASK, message, *results])
    assert_went_back(server)


@pytest.mark.parametrize("streams", [False, True])
def test_a_turn_goes_back_in_responses(server, streams):
    server.queue(TURN)
    responses = openai_client(server).responses
    request = {"model": "m", "tools": [{"type": "function", "name": "answer", "parameters": SCHEMA, "strict": False}]}
    if streams:
        with responses.stream(**request, input=ASK) as stream:
            output = stream.get_final_response().output
    else:
        output = responses.create(**request, input=ASK).output
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "Noted."} for call in output[2:]]
    responses.create(**request, input=[*ASK, *output, *results])
    assert_went_back(server)


@pytest.mark.parametrize("streams", [False, True])
def test_a_turn_goes_back_in_messages(server, streams):
    server.queue(TURN)
    messages = anthropic_client(server).messages
    request = {"model": "m", "max_tokens": 100, "tools": [{"name": "answer", "input_schema": SCHEMA}]}
    if streams:
        with messages.stream(**request, messages=ASK) as stream:
            content = stream.get_final_message().content
    else:
        content = messages.create(**request, messages=ASK).content
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Noted."} for call in content[2:]]
    turn = [{"role": "assistant", "content": content}, {"role": "user", "content": results}]
    messages.create(**request, messages=[*ASK, *turn])
    assert_went_back(server)


@pytest.mark.parametrize(
    ("format", "parameters"),
    [
        ("chat_completions", CompletionCreateParamsStreaming),
        ("responses", ResponseCreateParamsStreaming),
        ("anthropic_messages", MessageCreateParamsStreaming),
    ],
)
@pytest.mark.parametrize("tool_mode", ["native", "json_action"])
def test_the_products_turns_have_the_sdks_types(probe, provider, format, parameters, tool_mode):
    provider.queue(Turn("Twice.", Call("weigh", {"sample": "K7"}), Call("weigh", {"sample": "K8"})))
    assert probe(format=format, tool_mode=tool_mode)["calls_tools"]
    adapter = pydantic.TypeAdapter(parameters)
    for request in provider.requests[2:]:
        # Lists are checked only as they are read, and a field that the type does not know is dropped.
        assert json.loads(json.dumps(adapter.validate_python(request.body), default=list)) == request.body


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
