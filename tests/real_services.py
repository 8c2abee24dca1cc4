"""What real services refuse and how they say so, for the scripted provider.

The limits are those of OpenAI's guide to structured outputs and of Anthropic's rules for schemas. Gemini publishes
none: its limit here is the one that its users measured. The bodies have the shapes that the services' SDKs declare, or
that their users recorded.
"""

import json
import re

BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}


def nodes(schema, depth=1):
    """Each schema within one, with the number of objects that it lies in or is."""
    yield schema, depth
    for inner in [*schema.get("anyOf", []), *schema.get("$defs", {}).values(), *filter(None, [schema.get("items")])]:
        yield from nodes(inner, depth)
    for inner in schema.get("properties", {}).values():
        yield from nodes(inner, depth + ("properties" in inner or "items" in inner))


def openai_objection(schema):
    every = [node for node, _ in nodes(schema)]
    names = [name for node in every for name in node.get("properties", {})]
    enums = [node.get("enum", []) for node in every]
    literals = [it for node in every for it in [*node.get("enum", []), node.get("const")] if isinstance(it, str)]
    objects = [node for node in every if "properties" in node]
    refused = {keyword for node in every for keyword in node} & {"allOf", "oneOf", "not", "if"}
    rules = {
        "schema must be of 'type: \"object\"'": schema.get("type") != "object",
        f"{sorted(refused)} is not permitted": refused,
        "'additionalProperties' is required to be false": any(
            node.get("additionalProperties") is not False for node in objects
        ),
        "'required' must include every key in properties": any(
            set(node.get("required", [])) != set(node["properties"]) for node in objects
        ),
        '" is not allowed in string literals for structured outputs (strict=true)': any(
            '"' in literal or "\n" in literal for literal in literals
        ),
        "Expected at most 1000 enum values in total within a single schema": sum(map(len, enums)) > 1000,
        "An enum of over 250 values has at most 15000 characters": any(
            len(values) > 250 and sum(len(str(it)) for it in values) > 15_000 for values in enums
        ),
        "Expected at most 5000 properties": len(names) > 5000,
        "Names and values exceed 120000 characters": sum(map(len, names + literals)) > 120_000,
        "Nesting exceeds 10 levels": max(depth for _, depth in nodes(schema)) > 10,
    }
    return next((message for message, is_broken in rules.items() if is_broken), None)


def anthropic_objection(schema):
    every = [node for node, _ in nodes(schema)]
    properties = [
        (name in node.get("required", []), it) for node in every for name, it in node.get("properties", {}).items()
    ]
    unions = sum("anyOf" in it or isinstance(it.get("type"), list) for _, it in properties)
    refused = {keyword for node in every for keyword in node} & {*BOUNDS, "maxItems", "oneOf", "not"}
    rules = {
        f"Property {sorted(refused)} is not supported": refused,
        "'minItems' values other than 0 or 1 are not supported": any(node.get("minItems", 0) > 1 for node in every),
        "'additionalProperties' must be explicitly set to false": any(
            node.get("additionalProperties") is not False for node in every if "properties" in node
        ),
        f"Schemas contains too many parameters with union types ({unions}, limit: 16)": unions > 16,
        "Schemas contains too many optional parameters (limit: 24)": sum(not it for it, _ in properties) > 24,
    }
    return next((message for message, is_broken in rules.items() if is_broken), None)


def is_too_much_for_gemini(schema):
    """Each place in an array counts, once for each value that it can take."""

    def size(node):
        inner = [*node.get("anyOf", []), *node.get("properties", {}).values()]
        items = node.get("maxItems", 1) * size(node["items"]) if "items" in node else 0
        return max(1, len(node.get("enum", [])) + items + sum(map(size, inner)))

    return size(schema) > 960


def refusal_of_schema(format, model, schema, is_strict):
    """The body of the 400 that the model's maker would give, if any. Claude in another format is behind OpenRouter."""
    if "gemini" in model:
        return gemini_error(400, "Request contains an invalid argument.") if is_too_much_for_gemini(schema) else None
    if not is_strict:
        return None
    if format == "anthropic_messages" or "claude" in model:
        if not (message := anthropic_objection(schema)):
            return None
        body = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        return body if format == "anthropic_messages" else openrouter_error(400, body)
    message = openai_objection(schema)
    error = {"message": f"Invalid schema: {message}", "type": "invalid_request_error", "code": "invalid_json_schema"}
    return {"error": error} if message else None


def gemini_error(code, message, status="INVALID_ARGUMENT", details=()):
    return [{"error": {"code": code, "message": message, "status": status, "details": list(details)}}]


def gemini_rate_limit(delay, quota="GenerateRequestsPerMinutePerProjectPerModel-FreeTier"):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    return gemini_error(429, message, "RESOURCE_EXHAUSTED", details)


def openrouter_error(code, upstream):
    metadata = {"raw": json.dumps(upstream), "provider_name": "Anthropic"}
    return {"error": {"message": "Provider returned error", "code": code, "metadata": metadata}}


GEMINI_WRONG_KEY = gemini_error(400, "Please pass a valid API key")
GEMINI_RECITATION = {
    "choices": [{"index": 0, "finish_reason": "content_filter: RECITATION", "message": {"role": "assistant"}}],
    "usage": {"prompt_tokens": 100, "completion_tokens": 0, "total_tokens": 100},
}
OPENROUTER_NO_ENDPOINTS = {
    "error": {"message": "No endpoints found that can handle the requested parameters.", "code": 404}
}
OPENAI_BIO_POLICY = {"type": "error", "error": {"code": "bio_policy", "message": "This content was flagged."}}
ANTHROPIC_NO_WORKSPACE = {
    "type": "error",
    "error": {"type": "invalid_request_error", "message": "anthropic-workspace-id is required with this API key."},
}
OLLAMA_NO_TOOLS = {"error": {"message": "registry.ollama.ai/library/gemma3:4b does not support tools"}}
DEEPSEEK_NO_PICTURES = {"error": {"message": "messages[1]: unknown variant `image_url`, expected `text`"}}
GEMINI_ANY_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def service_of(request):
    """In Chat Completions, a model such as `gemini-3`, `deepseek-v4` or `anthropic/claude-opus-5` names its service."""
    if request.format != "chat_completions":
        return request.format
    if "/" in request.model:
        return "openrouter"
    return next((name for name in ("gemini", "deepseek") if name in request.model), None)


def thought_of(request, number):
    """The reasoning that the service gives with a turn, and wants back."""
    text, signature = f"Thought number {number}, which is about the task.", f"signature-{request.model}-{number}"
    detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    return {
        "anthropic_messages": {"type": "thinking", "thinking": text, "signature": signature},
        "responses": {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": signature},
        "openrouter": [detail | {"text": text, "signature": signature}],
        "gemini": {"google": {"thought_signature": signature}},
        "deepseek": text,
    }.get(service_of(request))


def objection_to_reasoning(request, place, thoughts):
    """`thoughts` holds each earlier request, with the calls and the reasoning of its reply.

    Anthropic and OpenAI let reasoning be left out. Here they do so only after a change to what came before it.
    """
    service, messages = service_of(request), request.messages
    turn, ids = messages[place], [call.id for call in messages[place].calls]
    own = [it for it in thoughts if (it[0].format, it[0].model) == (request.format, request.model) and it[2]]

    def is_unchanged(earlier):
        return (earlier.messages, earlier.tools) == (messages[:place], request.tools)

    due = [
        thought for earlier, calls, thought in own if ids and ids == [it.id for it in calls] and is_unchanged(earlier)
    ]
    if turn.calls and not turn.reasoning:
        wanted = {
            "gemini": "Function call is missing a thought_signature in functionCall parts.",
            "deepseek": "The `reasoning_content` in the thinking mode must be passed back to the API.",
        }
        return wanted.get(service, "The turn was provided without its required reasoning." if due else None)
    is_bound = service in ("anthropic_messages", "openrouter")
    valid = [thought for earlier, _, thought in own if not is_bound or is_unchanged(earlier)]
    valid += [] if due else {"gemini": [GEMINI_ANY_SIGNATURE], "deepseek": [" "]}.get(service, [])
    return None if all(it in valid for it in turn.reasoning) else "Invalid `signature` in `thinking` block."


def objection_to_history(request, thoughts):
    messages, is_anthropic = request.messages, request.format == "anthropic_messages"
    ids = [call.id for message in messages for call in message.calls]
    if is_anthropic and (len(set(ids)) < len(ids) or not all(re.fullmatch(r"[\w-]+", id) for id in ids)):
        return "`tool_use` ids must be unique, and match the pattern ^[a-zA-Z0-9_-]+$."
    unanswered = []
    for place, message in enumerate(messages):
        if message.role == "tool":
            if message.call_id not in unanswered:
                return f"No tool call found for the result with the id {message.call_id}."
            if message.pictures and (request.format == "chat_completions" or (is_anthropic and message.is_error)):
                return "All content of this result must be of type `text`."
            unanswered.remove(message.call_id)
        elif unanswered:
            break
        elif message.role == "assistant":
            if any(not isinstance(call.arguments, dict) for call in message.calls):
                return "The arguments of a tool call are not a JSON object."
            if is_anthropic and not (message.text.strip() or message.calls):
                return "Text content blocks must be non-empty."
            if objection := objection_to_reasoning(request, place, thoughts):
                return objection
            unanswered = [call.id for call in message.calls]
    return f"No result found for the tool call {unanswered[0]}." if unanswered else None


def read_as_ollama(request, context):
    """The text that reaches the model, and its count, at four characters a token."""
    kept = [(it.role, "\n".join(filter(None, [it.text, *(call.json for call in it.calls)]))) for it in request.messages]
    while len(text := "\n".join(said for _, said in kept)) // 4 > context:
        droppable = [message for message in kept[:-1] if message[0] != "system"]
        if not droppable:
            count = context - (context - 4) // 2
            return text[-4 * count :], count
        kept.remove(droppable[0])
    return text, len(text) // 4
