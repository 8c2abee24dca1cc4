"""What real services refuse and how they say so, for the scripted provider.

The limits are those of OpenAI's guide to structured outputs and of Anthropic's rules for schemas. Gemini publishes
none: its limit here is the one that its users measured. The bodies have the shapes that the services' SDKs declare, or
that their users recorded.
"""

import json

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


def read_as_ollama(messages, context):
    """The text that reaches the model, and its count, at four characters a token."""
    kept = list(messages)
    while len(text := "\n".join(message["content"] for message in kept)) // 4 > context:
        droppable = [message for message in kept[:-1] if message["role"] != "system"]
        if not droppable:
            count = context - (context - 4) // 2
            return text[-4 * count :], count
        kept.remove(droppable[0])
    return text, len(text) // 4
