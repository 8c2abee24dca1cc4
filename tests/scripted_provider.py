"""A model provider that says what a test tells it to, over real HTTP, in all three formats.

From pytest:

    with ScriptedProvider() as provider:              # provider.url ends in /v1
        provider.queue({"approach": "a", "script": "..."}, Reply(status=429))
        provider.respond = lambda request: ...        # asked when the queue is empty; None declines
        ...
        provider.requests[0].text                     # the POSTs received, in order

A conversation is scripted in turns, which come as tool calls or as JSON actions, whichever is asked for:

        provider.queue(Turn("Let me look.", Call("run_code", {"code": "1 + 1"})), Reply(Turn("Two."), held=True))
        request.messages, request.tools, request.pictures, request.latest, request.tool_mode

A queued `Turn` waits for a request with tools, and a queued dictionary for one without.

With nothing scripted, a request gets the simplest value that fits its schema. One with tools gets a call to `answer`,
or else a call to its first tool and then that tool's result as text. Whatever is scripted, a request that the real
service would refuse gets its 400, which `provider.refusals` lists. The model's name says which service that is: see
real_services.py.

As a process, it prints its port and is scripted over HTTP:

    POST /script/queue     [{"answer": {...}}, {"status": 429}, {"answer": {...}, "held": true},
                            {"turn": {"text": "...", "calls": [{"name": "...", "arguments": {...}}]}}]
    POST /script/set       {"takes_tools": false}, or any other option of `ScriptedProvider`
    POST /script/release   lets every held reply go on
    POST /script/reset     forgets the queue and the requests
    GET  /script/requests  [{"path", "headers", "body", "text", "schema_name", "messages", "tools", "pictures",
                             "latest", "tool_mode", "refusal"}], with pictures in Base64
    GET  /script/lookups   the paths of the GETs received
"""

import argparse
import base64
import itertools
import json
import sys
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import real_services as real
from scripted_formats import WRITERS, Fragment, Said, pieces
from scripted_requests import Call, Request

PATIENCE_SECONDS = 120
SHOWN = "path headers body text schema_name messages tools pictures latest tool_mode refusal"


class Turn:
    """What the model says in one turn of a conversation: `Turn("text")`, `Turn(Call(...), ...)`, or both."""

    def __init__(self, *parts):
        self.text = "".join(part for part in parts if isinstance(part, str))
        self.calls = [part for part in parts if isinstance(part, Call)]

    @property
    def action(self):
        return {
            "say": self.text,
            "call": next(({"tool": it.name, "arguments": it.arguments} for it in self.calls), None),
        }


@dataclass
class Reply:
    """`answer` is sent as it is if it is a string, and as JSON otherwise, unless it is a `Turn`."""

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
    fingerprint: str | None = None
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.released.set()

    @property
    def text(self):
        answer = self.answer.action if isinstance(self.answer, Turn) else self.answer
        return answer if isinstance(answer, str) else json.dumps(answer)

    def suits(self, request):
        if isinstance(self.answer, Turn | dict) and isinstance(self.answer, Turn) != bool(request.tool_mode):
            return False
        return self.schema_name in (None, request.schema_name)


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


def unscripted(request):
    if not (tools := request.tools):
        return example(request.schema) if request.schema else "Hello."
    if "answer" not in tools and ("Result of " in request.latest or any(it.calls for it in request.messages)):
        return Turn(request.latest)
    name = "answer" if "answer" in tools else next(iter(tools))
    return Turn(Call(name, example(tools[name])))


def queued(fields):
    if turn := fields.pop("turn", None):
        fields["answer"] = Turn(turn.get("text", ""), *(Call(**call) for call in turn.get("calls", [])))
    return Reply(**fields)


def plain(value):
    return base64.b64encode(value).decode() if isinstance(value, bytes) else vars(value)


def error_body(message, kind="api_error", code=None):
    """A shape that the clients of all three formats read."""
    return {"type": "error", "error": {"type": kind, "code": code, "message": message}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def version_string(self):
        return "llama.cpp" if self.server.provider.props else "scripted"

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
            shown = [{name: getattr(each, name) for name in SHOWN.split()} for each in provider.requests]
            return self.send(200, json.dumps(shown, default=plain))
        if request.path == "/script/lookups":
            return self.send(200, [each.path for each in provider.lookups])
        if request.path == "/props" and provider.props:
            return self.send(200, provider.props)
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
                provider.queue(*map(queued, request.body))
            elif request.path == "/script/set":
                vars(provider).update(request.body)
            else:
                {"/script/release": provider.release, "/script/reset": provider.reset}[request.path]()
            return self.send(200, {})
        request.refusal = provider.refusal_of(request)
        provider.note(request)
        if request.format is None or not request.path.startswith("/v1/"):
            return self.send(404, error_body("No such path"))
        if self.refuses_key(request):
            return None
        if request.refusal:
            return self.send(400, request.refusal)
        if provider.context:
            request.read, count = real.read_as_ollama(request, provider.context)
        reply = provider.reply_to(request)
        if provider.context:
            reply = replace(reply, usage=(count, len(reply.text) // 4, 0), fingerprint="fp_ollama")
        if reply.silent:
            reply.released.wait(PATIENCE_SECONDS)
        if reply.status != 200 or reply.body is not None:
            body = error_body(f"Scripted status {reply.status}") if reply.body is None else reply.body
            return self.send(reply.status, body, reply.headers)
        return self.answer(request, reply)

    def answer(self, request, reply):
        said = self.server.provider.say(request, reply)
        whole, events, after = WRITERS[request.format](reply, request.model, said)
        failure = reply.error or error_body("Overloaded", "overloaded_error")
        if not (request.body.get("stream") and reply.stream):
            return self.send(200, failure if reply.ending == "error" else whole, reply.headers)

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        fragments = [number for number, event in enumerate(events) if isinstance(event, Fragment)]
        half = (len(pieces(said.text) or fragments) + 1) // 2
        held_at = fragments[half - 1] + 1 if fragments else len(events)
        for number, event in enumerate([*events, *{"cut": [], "error": [failure]}.get(reply.ending, after)]):
            if reply.held and number == held_at:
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

    With a `context`, in tokens, it fits requests to that as Ollama does. With `props`, it calls itself llama.cpp and
    serves them. `takes_tools` and `takes_pictures` turn off what a model may lack.
    """

    def __init__(
        self,
        respond=None,
        key=None,
        models=("scripted",),
        tls=None,
        port=0,
        context=None,
        props=None,
        takes_tools=True,
        takes_pictures=True,
    ):
        self.respond, self.key, self.models, self.context = respond, key, list(models), context
        self.props, self.takes_tools, self.takes_pictures = props, takes_tools, takes_pictures
        self.requests, self.lookups = [], []
        self.thoughts, self._numbers = [], itertools.count(1)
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

    @property
    def refusals(self):
        return [request.refusal for request in self.requests if request.refusal]

    def refusal_of(self, request):
        if request.tool_mode == "native" and not self.takes_tools:
            return real.OLLAMA_NO_TOOLS
        if request.pictures and not self.takes_pictures:
            return real.DEEPSEEK_NO_PICTURES
        if objection := real.objection_to_history(request, self.thoughts):
            return error_body(objection, "invalid_request_error")
        has_schema = request.mode in ("json_schema", "tool_call")
        return (
            real.refusal_of_schema(request.format, request.model, request.schema, request.is_strict)
            if has_schema
            else None
        )

    def reply_to(self, request):
        with self._changed:
            reply = next((each for each in self._queue if each.suits(request)), None)
            if reply:
                self._queue.remove(reply)
        if reply is None and self.respond:
            reply = self.respond(request)
        self._sent.append(reply := as_reply(unscripted(request) if reply is None else reply))
        return reply

    def say(self, request, reply):
        turn = reply.answer if isinstance(reply.answer, Turn) else Turn(reply.text)
        if request.tool_mode == "native":
            number = next(self._numbers)
            calls = [replace(call, id=call.id or f"call_{number}_{place}") for place, call in enumerate(turn.calls)]
            thought = real.thought_of(request, number)
            self.thoughts.append((request, calls, thought))
            return Said(turn.text, calls, thought)
        if request.tool_mode == "json_action" and turn.calls[1:]:
            # An action holds one call, so the others are the next turns.
            with self._changed:
                self._queue.insert(0, Reply(Turn(*turn.calls[1:])))
        if request.mode == "tool_call" and not reply.ignore_tools and reply.ending != "refused":
            answer = turn.action if turn is reply.answer else reply.answer
            return Said("", [Call(request.schema_name, answer, "call_1")])
        return Said(reply.text if request.tool_mode or turn is not reply.answer else turn.text, [])


def as_reply(reply):
    return reply if isinstance(reply, Reply) else Reply(reply)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A scripted model provider. Prints its port.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--key")
    arguments = parser.parse_args()
    print(ScriptedProvider(key=arguments.key, port=arguments.port).port, flush=True)
    threading.Event().wait()
