"""The scripted provider's replies in each of the three formats.

A writer gives the whole reply, the events of its stream, and those that end the stream.
"""

from dataclasses import dataclass


@dataclass
class Said:
    text: str
    calls: list
    # One of `real_services.thought_of`, if the model thinks.
    thought: object = None

    @property
    def has_text(self):
        return bool(self.text) or not self.calls


class Fragment(dict):
    """An event that carries a piece of a text or of a call's arguments."""


def pieces(text):
    return [text[start : start + 16] for start in range(0, len(text), 16)]


def chat_completions(reply, model, said):
    head = {"id": "chatcmpl-1", "created": 1, "model": model, "system_fingerprint": reply.fingerprint}
    finish = {"truncated": "length"}.get(reply.ending, "tool_calls" if said.calls else "stop")
    usage = reply.usage and {
        "prompt_tokens": reply.usage[0],
        "completion_tokens": reply.usage[1],
        "total_tokens": reply.usage[0] + reply.usage[1] + reply.unlisted_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.usage[2]},
    }
    text_field = "refusal" if reply.ending == "refused" else "content"

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    message, events = {"role": "assistant", "content": None}, [chunk({"role": "assistant"})]
    if isinstance(said.thought, str):
        message["reasoning_content"] = said.thought
        events += [chunk({"reasoning_content": piece}) for piece in pieces(said.thought)]
    if isinstance(said.thought, list):
        message["reasoning_details"] = [detail] = said.thought
        bare = {name: detail[name] for name in ("type", "format", "index")}
        fragments = [*({"text": piece} for piece in pieces(detail["text"])), {"signature": detail["signature"]}]
        events += [chunk({"reasoning_details": [bare | fragment]}) for fragment in fragments]
    if said.has_text:
        message[text_field] = said.text
        events += [Fragment(chunk({text_field: piece})) for piece in pieces(said.text)]
    for index, call in enumerate(said.calls):
        written = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.json}}
        message.setdefault("tool_calls", []).append(written)
        if isinstance(said.thought, dict):
            # Gemini sends each call whole and with no index, and signs the first.
            written |= {} if index else {"extra_content": said.thought}
            events.append(Fragment(chunk({"tool_calls": [written]})))
            continue
        events.append(chunk({"tool_calls": [{"index": index, **written, "function": {"name": call.name}}]}))
        fragments = [{"index": index, "function": {"arguments": piece}} for piece in pieces(call.json)]
        events += [Fragment(chunk({"tool_calls": [fragment]})) for fragment in fragments]

    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    after = [chunk({}, finish), *([{**chunk({}), "choices": [], "usage": usage}] if usage else []), "[DONE]"]
    return whole, events, after


def responses(reply, model, said):
    status = "incomplete" if reply.ending == "truncated" else "completed"
    refused = reply.ending == "refused"
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": model}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    output, events = [], [{"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}]

    def part(text):
        if refused:
            return {"type": "refusal", "refusal": text}
        return {"type": "output_text", "text": text, "annotations": []}

    def add(item, at_first, between=()):
        place = {"output_index": len(output)}
        events.append({"type": "response.output_item.added", **place, "item": item | at_first})
        events.extend(type(event)(event | place | {"item_id": item["id"]}) for event in between)
        events.append({"type": "response.output_item.done", **place, "item": item})
        output.append(item)

    if said.thought:
        add(said.thought, {"encrypted_content": said.thought["encrypted_content"][:4]})
    if said.has_text:
        item = {"id": "msg_1", "status": status, "type": "message", "role": "assistant"}
        item |= {"content": [part(said.text)] if said.text else []} | ({"phase": "commentary"} if said.calls else {})
        kind = "response.refusal.delta" if refused else "response.output_text.delta"
        between = [{"type": "response.content_part.added", "content_index": 0, "part": part("")}]
        between += [Fragment(type=kind, content_index=0, delta=piece, logprobs=[]) for piece in pieces(said.text)]
        add(item, {"status": "in_progress", "content": []}, between)
    for call in said.calls:
        item = {"id": f"fc_{call.id}", "status": status, "type": "function_call", "call_id": call.id}
        between = [Fragment(type="response.function_call_arguments.delta", delta=it) for it in pieces(call.json)]
        add(item | {"name": call.name, "arguments": call.json}, {"status": "in_progress", "arguments": ""}, between)

    whole = {**head, "status": status, "output": output}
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
    return whole, events[:-1], [events[-1], {"type": f"response.{status}", "response": whole}]


def anthropic_messages(reply, model, said):
    reasons = {"truncated": "max_tokens", "refused": "refusal"}
    stop = {"stop_reason": reasons.get(reply.ending, "tool_use" if said.calls else "end_turn"), "stop_sequence": None}
    usage = reply.usage and {
        "input_tokens": reply.usage[0] - reply.usage[2],
        "output_tokens": reply.usage[1],
        "cache_read_input_tokens": reply.usage[2],
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    start = {**head, "content": [], "usage": usage and {**usage, "output_tokens": 1}}
    content, events = [], [{"type": "message_start", "message": start}, {"type": "ping"}]

    def add(block, at_first, deltas, kind=Fragment):
        index = len(content)
        events.append({"type": "content_block_start", "index": index, "content_block": block | at_first})
        events.extend(kind(type="content_block_delta", index=index, delta=delta) for delta in deltas)
        events.append({"type": "content_block_stop", "index": index})
        content.append(block)

    if said.thought:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(said.thought["thinking"])]
        deltas.append({"type": "signature_delta", "signature": said.thought["signature"]})
        add(said.thought, {"thinking": "", "signature": ""}, deltas, dict)
    if said.has_text:
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(said.text)]
        add({"type": "text", "text": said.text}, {"text": ""}, deltas)
    for call in said.calls:
        written = pieces(call.json) if call.arguments != {} else [""]
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in written]
        add({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}, {"input": {}}, deltas)

    after = [
        events[-1],
        {"type": "message_delta", "delta": stop, "usage": usage and {"output_tokens": usage["output_tokens"]}},
        {"type": "message_stop"},
    ]
    return {**head, "content": content, **stop, "usage": usage}, events[:-1], after


WRITERS = {"chat_completions": chat_completions, "responses": responses, "anthropic_messages": anthropic_messages}
