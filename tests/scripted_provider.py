"""A model provider that says what a test tells it to, over real HTTP, in all three formats.

From pytest:

    with ScriptedProvider() as provider:              # provider.url ends in /v1
        provider.queue({"approach": "a", "script": "..."}, Reply(status=429))
        provider.respond = lambda request: ...        # asked when the queue is empty; None declines
        ...
        provider.requests[0].text                     # the POSTs received, in order

With nothing scripted, a request gets the simplest value that fits its schema. A schema that the model's maker would
refuse gets that service's 400, whatever is scripted.

As a process, it prints its port and is scripted over HTTP:

    POST /script/queue     [{"answer": {...}}, {"status": 429}, {"answer": {...}, "held": true}]
    POST /script/release   lets every held reply go on
    POST /script/reset     forgets the queue and the requests
    GET  /script/requests  [{"path", "headers", "body", "text", "schema_name"}]
"""

import argparse
import json
import sys
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from real_services import read_as_ollama, refusal_of_schema

PATIENCE_SECONDS = 120
FORMATS = {"/chat/completions": "chat_completions", "/responses": "responses", "/messages": "anthropic_messages"}


@dataclass
class Reply:
    """`answer` is sent as it is if it is a string, and as JSON otherwise."""

    answer: object = None
    # Anything but 200 sends `body`, or an error of the usual shape. With 200, `body` replaces the whole reply.
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    # complete, truncated, refused, error (after HTTP 200), or cut (the stream lacks its ending).
    ending: str = "complete"
    # The event that ends a reply whose ending is "error". The default says that the service is overloaded.
    error: dict | None = None
    # Input (with the cached part), output and cached tokens. None reports no usage.
    usage: tuple | None = (100, 20, 0)
    # Tokens that are counted only in the total, as Gemini counts its thinking.
    unlisted_tokens: int = 0
    # False answers in one piece even when a stream was asked for.
    stream: bool = True
    # Answers in text even when a tool was offered.
    ignore_tools: bool = False
    # Sends the first half of the text, then waits for release().
    held: bool = False
    # Waits for release() before it sends anything.
    silent: bool = False
    # Keeps the reply queued until a request for the schema of this name comes.
    schema_name: str | None = None
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.released.set()

    @property
    def text(self):
        return self.answer if isinstance(self.answer, str) else json.dumps(self.answer)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    # What is left of `text` for the model, at a provider with a context.
    read: str | None = None

    @property
    def format(self):
        return next((name for path, name in FORMATS.items() if self.path.endswith(path)), None)

    @property
    def key(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ") or self.headers.get("x-api-key")

    @property
    def _output_format(self):
        body = self.body
        nested = body.get("text") or body.get("output_config") or {}
        return body.get("response_format") or nested.get("format") or {}

    @property
    def mode(self):
        return self._output_format.get("type") or ("tool_call" if self.body.get("tools") else None)

    @property
    def _declaration(self):
        declared = self.body["tools"][0] if self.mode == "tool_call" else self._output_format
        return declared.get("function") or declared.get("json_schema") or declared

    @property
    def schema_name(self):
        return self._declaration.get("name")

    @property
    def schema(self):
        for key in ("schema", "parameters", "input_schema"):
            if key in self._declaration:
                return self._declaration[key]
        _, mark, rest = self.text.partition("JSON schema:\n")
        return json.JSONDecoder().raw_decode(rest)[0] if mark else None

    @property
    def refusal(self):
        if self.mode not in ("json_schema", "tool_call"):
            return None
        is_strict = self._declaration.get("strict", self.format == "anthropic_messages")
        return refusal_of_schema(self.format, self.body.get("model") or "", self.schema, is_strict)

    @property
    def output_limit(self):
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next((self.body[name] for name in names if name in self.body), None)

    @property
    def text(self):
        """Everything that the model would read."""
        turns = self.body.get("messages") or self.body.get("input") or []
        contents = [turns] if isinstance(turns, str) else [turn.get("content") for turn in turns]
        parts = [self.body.get("system"), self.body.get("instructions"), *contents]
        return "\n".join(
            part if isinstance(part, str) else "\n".join(piece.get("text", "") for piece in part)
            for part in parts
            if part
        )


def example(schema, root=None):
    """The simplest value that fits a schema."""
    root = root or schema
    if "$ref" in schema:
        section, name = schema["$ref"].split("/")[1:]
        return example(root[section][name], root)
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return example(alternatives[-1], root)
    kind = schema.get("type", "null")
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "object":
        return {name: example(schema["properties"][name], root) for name in schema.get("required", [])}
    if kind == "array":
        return [example(schema["items"], root) for _ in range(schema.get("minItems", 0))]
    if kind in ("integer", "number"):
        return schema.get("minimum", min(1, schema.get("maximum", 1)))
    return {"string": "text", "boolean": True, "null": None}[kind]


# Each format gives the whole reply, and the events before the text, for a piece of it, and after it.


def chat_completions(reply, model, tool):
    head = {"id": "chatcmpl-1", "created": 1, "model": model}
    finish = {"truncated": "length"}.get(reply.ending, "tool_calls" if tool else "stop")
    usage = reply.usage and {
        "prompt_tokens": reply.usage[0],
        "completion_tokens": reply.usage[1],
        "total_tokens": reply.usage[0] + reply.usage[1] + reply.unlisted_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.usage[2]},
    }
    text_field = "refusal" if reply.ending == "refused" else "content"

    def call(arguments):
        return {"id": "call_1", "type": "function", "function": {"name": tool, "arguments": arguments}}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    def piece(text):
        return chunk({"tool_calls": [{"index": 0, "function": {"arguments": text}}]} if tool else {text_field: text})

    message = {"content": None, **({"tool_calls": [call(reply.text)]} if tool else {text_field: reply.text})}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    before = [chunk({"role": "assistant", **({"tool_calls": [{"index": 0, **call("")}]} if tool else {})})]
    after = [chunk({}, finish), *([{**chunk({}), "choices": [], "usage": usage}] if usage else []), "[DONE]"]
    return whole, before, piece, after


def responses(reply, model, tool):
    status = "incomplete" if reply.ending == "truncated" else "completed"
    refused = reply.ending == "refused"
    place = {"item_id": "item_1", "output_index": 0}

    def part(text):
        if refused:
            return {"type": "refusal", "refusal": text}
        return {"type": "output_text", "text": text, "annotations": []}

    def item(status, text):
        if tool:
            call = {"type": "function_call", "call_id": "call_1", "name": tool, "arguments": text}
            return {"id": "item_1", "status": status, **call}
        content = [part(text)] if text else []
        return {"id": "item_1", "status": status, "type": "message", "role": "assistant", "content": content}

    def piece(text):
        if tool:
            return {"type": "response.function_call_arguments.delta", **place, "delta": text}
        kind = "response.refusal.delta" if refused else "response.output_text.delta"
        return {"type": kind, **place, "content_index": 0, "delta": text, "logprobs": []}

    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": model}
    head |= {"parallel_tool_calls": False, "tool_choice": "auto", "tools": []}
    whole = {**head, "status": status, "output": [item(status, reply.text)]}
    if status == "incomplete":
        whole["incomplete_details"] = {"reason": "max_output_tokens"}
    if reply.usage:
        whole["usage"] = {
            "input_tokens": reply.usage[0],
            "output_tokens": reply.usage[1],
            "total_tokens": reply.usage[0] + reply.usage[1] + reply.unlisted_tokens,
            "input_tokens_details": {"cached_tokens": reply.usage[2], "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
    before = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item("in_progress", "")},
    ]
    if not tool:
        before.append({"type": "response.content_part.added", **place, "content_index": 0, "part": part("")})
    after = [
        {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
        {"type": f"response.{status}", "response": whole},
    ]
    return whole, before, piece, after


def anthropic_messages(reply, model, tool):
    reason = {"truncated": "max_tokens", "refused": "refusal"}.get(reply.ending, "tool_use" if tool else "end_turn")
    stop = {"stop_reason": reason, "stop_sequence": None}
    usage = reply.usage and {
        "input_tokens": reply.usage[0] - reply.usage[2],
        "output_tokens": reply.usage[1],
        "cache_read_input_tokens": reply.usage[2],
    }
    empty = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}} if tool else {"type": "text", "text": ""}

    def piece(text):
        delta = {"type": "input_json_delta", "partial_json": text} if tool else {"type": "text_delta", "text": text}
        return {"type": "content_block_delta", "index": 0, "delta": delta}

    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    block = {**empty, **({"input": reply.answer} if tool else {"text": reply.text})}
    whole = {**head, "content": [block], **stop, "usage": usage}
    before = [
        {"type": "message_start", "message": {**head, "content": [], "usage": usage and {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "ping"},
    ]
    after = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage and {"output_tokens": usage["output_tokens"]}},
        {"type": "message_stop"},
    ]
    return whole, before, piece, after


WRITERS = {"chat_completions": chat_completions, "responses": responses, "anthropic_messages": anthropic_messages}


def error_body(message, kind="api_error", code=None):
    """A shape that the clients of all three formats read."""
    return {"type": "error", "error": {"type": kind, "code": code, "message": message}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        given = {name.lower(): value for name, value in (headers or {}).items()}
        for name, value in {"content-type": "application/json", **given, "content-length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def read(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(urlsplit(self.path).path, headers, json.loads(content or "{}"))

    def refuses_key(self, request):
        if self.server.provider.key in (None, request.key):
            return False
        # Echoes the key, as some real services do.
        self.send(401, error_body(f"Incorrect API key provided: {request.key}", "authentication_error"))
        return True

    def do_GET(self):
        provider, request = self.server.provider, self.read()
        if request.path == "/script/requests":
            extras = ("path", "headers", "body", "text", "schema_name")
            return self.send(200, [{name: getattr(each, name) for name in extras} for each in provider.requests])
        if request.path == "/api/ps" and provider.context:
            loaded = [{"name": f"{name}:latest", "context_length": provider.context} for name in provider.models]
            return self.send(200, {"models": loaded})
        provider.lookups.append(request)
        if request.path != "/v1/models":
            return self.send(404, error_body("No such path"))
        if self.refuses_key(request):
            return None
        names, has_more = provider.models, False
        if "anthropic-version" in request.headers:
            query = parse_qs(urlsplit(self.path).query)
            rest = names[names.index(query["after_id"][0]) + 1 :] if "after_id" in query else names
            names = rest[: int(query.get("limit", [20])[0])]
            has_more = len(names) < len(rest)
        entry = {"object": "model", "type": "model", "created": 1, "owned_by": "test", "lifecycle": "active"}
        data = [{"id": name, "display_name": name, "created_at": "2026-01-01T00:00:00Z", **entry} for name in names]
        last = names[-1] if names else None
        return self.send(200, {"object": "list", "data": data, "has_more": has_more, "last_id": last})

    def do_POST(self):
        provider, request = self.server.provider, self.read()
        if request.path.startswith("/script/"):
            if request.path == "/script/queue":
                provider.queue(*(Reply(**fields) for fields in request.body))
            else:
                {"/script/release": provider.release, "/script/reset": provider.reset}[request.path]()
            return self.send(200, {})
        provider.note(request)
        if request.format is None or not request.path.startswith("/v1/"):
            return self.send(404, error_body("No such path"))
        if self.refuses_key(request):
            return None
        if refusal := request.refusal:
            return self.send(400, refusal)
        if provider.context:
            request.read, count = read_as_ollama(request.body["messages"], provider.context)
        reply = provider.reply_to(request)
        if provider.context:
            reply = replace(reply, usage=(count, len(reply.text) // 4, 0))
        if reply.silent:
            reply.released.wait(PATIENCE_SECONDS)
        if reply.status != 200 or reply.body is not None:
            body = error_body(f"Scripted status {reply.status}") if reply.body is None else reply.body
            return self.send(reply.status, body, reply.headers)
        return self.answer(request, reply)

    def answer(self, request, reply):
        uses_tool = request.mode == "tool_call" and not reply.ignore_tools and reply.ending != "refused"
        tool = request.schema_name if uses_tool else None
        whole, before, piece, after = WRITERS[request.format](reply, request.body.get("model"), tool)
        failure = reply.error or error_body("Overloaded", "overloaded_error")
        if not (request.body.get("stream") and reply.stream):
            return self.send(200, failure if reply.ending == "error" else whole, reply.headers)

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        pieces = [piece(reply.text[start : start + 16]) for start in range(0, len(reply.text), 16)]
        events = [*before, *pieces, *{"cut": [], "error": [failure]}.get(reply.ending, after)]
        for number, event in enumerate(events):
            if reply.held and number == len(before) + (len(pieces) + 1) // 2:
                reply.released.wait(PATIENCE_SECONDS)
            if request.format == "responses":
                event = {**event, "sequence_number": number}
            name = "" if request.format == "chat_completions" else f"event: {event['type']}\n"
            self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        return None


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        # A client that cancels a call, or distrusts the certificate, just hangs up.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class ScriptedProvider:
    """`key` is the only key that it accepts, if one is given. `tls` is an `ssl.SSLContext` to serve with.

    With a `context`, in tokens, it fits requests to that as Ollama does.
    """

    def __init__(self, respond=None, key=None, models=("scripted",), tls=None, port=0, context=None):
        self.respond, self.key, self.models, self.context = respond, key, list(models), context
        self.requests, self.lookups = [], []
        self._queue, self._sent = [], []
        self._changed = threading.Condition()
        self._server = Server(("127.0.0.1", port), Handler)
        self._server.provider = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    def queue(self, *replies):
        """Takes answers or `Reply`s, and returns the last as a `Reply`."""
        replies = [as_reply(reply) for reply in replies]
        with self._changed:
            self._queue.extend(replies)
        return replies[-1] if replies else None

    def release(self):
        for reply in [*self._sent, *self._queue]:
            reply.release()

    def reset(self):
        with self._changed:
            self.release()
            self.requests, self.lookups, self._queue, self._sent = [], [], [], []

    def wait_for_requests(self, count):
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, PATIENCE_SECONDS)
        assert arrived, f"{len(self.requests)} of {count} requests came"
        return self.requests[count - 1]

    def note(self, request):
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()

    def reply_to(self, request):
        with self._changed:
            reply = next((each for each in self._queue if each.schema_name in (None, request.schema_name)), None)
            if reply:
                self._queue.remove(reply)
        if reply is None and self.respond:
            reply = self.respond(request)
        if reply is None:
            reply = example(request.schema) if request.schema else "Hello."
        self._sent.append(reply := as_reply(reply))
        return reply


def as_reply(reply):
    return reply if isinstance(reply, Reply) else Reply(reply)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A scripted model provider. Prints its port.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--key")
    arguments = parser.parse_args()
    print(ScriptedProvider(key=arguments.key, port=arguments.port).port, flush=True)
    threading.Event().wait()
