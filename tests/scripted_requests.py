"""A request to the scripted provider, read the same way whatever its format."""

import base64
import json
from dataclasses import dataclass, field

FORMATS = {"/chat/completions": "chat_completions", "/responses": "responses", "/messages": "anthropic_messages"}
TOOLS_IN_WORDS = "\nYour tools:\n"


@dataclass
class Call:
    name: str
    # A string is sent as it is, so it need not be JSON.
    arguments: object = field(default_factory=dict)
    id: str | None = field(default=None, compare=False)

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Message:
    # system, user, assistant or tool
    role: str
    text: str = ""
    pictures: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    call_id: str | None = None
    is_error: bool = False
    # What came back of a turn's reasoning, in the format's own terms.
    reasoning: list = field(default_factory=list)


def message_of(role, content, **more):
    parts = [{"text": content}] if isinstance(content, str) else content or []
    urls = [part["image_url"] for part in parts if "image_url" in part]
    pictures = [(url if isinstance(url, str) else url["url"]).partition(";base64,")[2] for url in urls]
    pictures += [part["source"]["data"] for part in parts if part.get("type") == "image"]
    text = "\n".join(part["text"] for part in parts if "text" in part)
    return Message(role, text, [base64.b64decode(picture, validate=True) for picture in pictures], **more)


def call_of(id, function):
    try:
        return Call(function["name"], json.loads(function["arguments"]), id)
    except ValueError:
        return Call(function["name"], function["arguments"], id)


def read_chat_completions(body):
    for message in body.get("messages", []):
        role, calls = message["role"], message.get("tool_calls", [])
        read = message_of(role, message.get("content"), call_id=message.get("tool_call_id"))
        read.calls = [call_of(call["id"], call["function"]) for call in calls]
        read.is_error = role == "tool" and read.text.startswith("Error:")
        read.reasoning = [message[name] for name in ("reasoning_content", "reasoning_details") if name in message]
        read.reasoning += [call["extra_content"] for call in calls if "extra_content" in call]
        yield read


def read_responses(body):
    items = body.get("input", [])
    messages = [message_of("system", body["instructions"])] if body.get("instructions") else []
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        kind = item.get("type", "message")
        if kind == "function_call_output":
            messages.append(result := message_of("tool", item["output"], call_id=item["call_id"]))
            result.is_error = result.text.startswith("Error:")
        elif kind == "message" and item["role"] != "assistant":
            messages.append(message_of(item["role"], item["content"]))
        else:
            # A turn is several items.
            if not messages or messages[-1].role != "assistant":
                messages.append(Message("assistant"))
            messages[-1].text += message_of("assistant", item.get("content")).text if kind == "message" else ""
            messages[-1].calls += [call_of(item["call_id"], item)] if kind == "function_call" else []
            messages[-1].reasoning += [item] if kind == "reasoning" else []
    return messages


def read_anthropic_messages(body):
    if body.get("system"):
        yield message_of("system", body["system"])
    for message in body.get("messages", []):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        while blocks and blocks[0]["type"] == "tool_result":
            result, *blocks = blocks
            is_error = result.get("is_error", False)
            yield message_of("tool", result["content"], call_id=result["tool_use_id"], is_error=is_error)
        if blocks:
            calls = [Call(it["name"], it["input"], it["id"]) for it in blocks if it["type"] == "tool_use"]
            reasoning = [block for block in blocks if block["type"].endswith("thinking")]
            yield message_of(message["role"], blocks, calls=calls, reasoning=reasoning)


READERS = {"responses": read_responses, "anthropic_messages": read_anthropic_messages}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    # What is left of `text` for the model, at a provider with a context.
    read: str | None = None
    # The body of the 400 with which the service's rules turned it down.
    refusal: object = None

    @property
    def format(self):
        return next((name for path, name in FORMATS.items() if self.path.endswith(path)), None)

    @property
    def model(self):
        return self.body.get("model") or ""

    @property
    def key(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ") or self.headers.get("x-api-key")

    @property
    def messages(self):
        """The system text comes first. With JSON actions, calls and results are in the messages' texts."""
        return list(READERS.get(self.format, read_chat_completions)(self.body))

    @property
    def text(self):
        """Everything that the model would read, but for the definitions of tools."""
        texts = [text for it in self.messages for text in [it.text, *(call.json for call in it.calls)]]
        return "\n".join(filter(None, texts))

    @property
    def latest(self):
        """The text of all that came after the model's last turn."""
        messages = self.messages
        start = max((place + 1 for place, it in enumerate(messages) if it.role in ("system", "assistant")), default=0)
        return "\n".join(message.text for message in messages[start:])

    @property
    def pictures(self):
        return [picture for message in self.messages for picture in message.pictures]

    @property
    def tool_mode(self):
        """`native` or `json_action` for a turn with tools. A tool that is forced is a way to ask for JSON."""
        if self.body.get("tools") and "tool_choice" not in self.body:
            return "native"
        return "json_action" if TOOLS_IN_WORDS in f"\n{self.text}" else None

    @property
    def tools(self):
        """The schema of each tool's arguments, by its name."""
        if self.tool_mode == "json_action":
            lines = f"\n{self.text}".partition(TOOLS_IN_WORDS)[2].partition("\n\n")[0]
            declared = map(json.loads, lines.split("\n"))
        else:
            declared = [tool.get("function", tool) for tool in self.body["tools"]] if self.tool_mode else []
        return {tool["name"]: tool.get("parameters") or tool["input_schema"] for tool in declared}

    @property
    def _output_format(self):
        body = self.body
        nested = body.get("text") or body.get("output_config") or {}
        return body.get("response_format") or nested.get("format") or {}

    @property
    def mode(self):
        is_forced = self.body.get("tools") and "tool_choice" in self.body
        return self._output_format.get("type") or ("tool_call" if is_forced else None)

    @property
    def _declaration(self):
        declared = self.body["tools"][0] if self.mode == "tool_call" else self._output_format
        return declared.get("function") or declared.get("json_schema") or declared

    @property
    def schema_name(self):
        return self._declaration.get("name")

    @property
    def is_strict(self):
        return self._declaration.get("strict", self.format == "anthropic_messages")

    @property
    def schema(self):
        for key in ("schema", "parameters", "input_schema"):
            if key in self._declaration:
                return self._declaration[key]
        _, mark, rest = self.text.partition("JSON schema:\n")
        return json.JSONDecoder().raw_decode(rest)[0] if mark else None

    @property
    def output_limit(self):
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next((self.body[name] for name in names if name in self.body), None)
