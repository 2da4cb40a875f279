"""OpenAI's Responses API: how a request is read and refused, and how an answer is streamed."""

from tests.support.standin.answers import as_json, ids, pieces
from tests.support.standin.reading import Refusal, SeenResult, signature, take_data_url


def read(seen):
    body = seen.body
    for unknown in {"seed", "messages", "max_tokens", "reasoning_effort"} & set(body):
        raise Refusal(f"Unknown parameter: '{unknown}'.", code="unknown_parameter")
    for tool in body.get("tools", []):
        spaced = {f"{tool['name']}.{inner['name']}": inner for inner in tool.get("tools", [])}
        seen.schemas |= {
            name: one.get("parameters") for name, one in (spaced or {tool.get("name", tool["type"]): tool}).items()
        }
    seen.system = body.get("instructions") or ""
    waiting, reasoning, answering = {}, set(), False
    for item in [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]:
        kind, role = item.get("type", "message"), item.get("role")
        from_model = kind in ("reasoning", "function_call", "custom_tool_call") or role == "assistant"
        seen.turn += from_model and not answering
        answering = from_model
        if kind == "reasoning":
            _check_reasoning(body, item)
            reasoning.add(item["id"])
        elif kind in ("function_call", "custom_tool_call"):
            # The id of a call names the reasoning that led to it.
            needed = item.get("id", "").partition("-after-")[2]
            if needed and needed not in reasoning:
                raise Refusal(
                    f"Item '{item['id']}' of type 'function_call' was provided without its required 'reasoning' item: "
                    f"'{needed}'."
                )
            waiting[item["call_id"]] = item["name"]
        elif kind in ("function_call_output", "custom_tool_call_output"):
            if item["call_id"] not in waiting:
                raise Refusal(f"No tool call found for function call output with call_id {item['call_id']}.")
            text = _take(seen, item["output"])
            seen.results.append(SeenResult(waiting.pop(item["call_id"]), text, text.startswith("Error")))
        elif role in ("system", "developer"):
            seen.system += item["content"] if isinstance(item["content"], str) else item["content"][0]["text"]
        elif role == "user":
            _take(seen, item["content"])
    for call_id in waiting:
        raise Refusal(f"No tool output found for function call {call_id}.")


def _check_reasoning(body, item):
    encrypted = item.get("encrypted_content")
    if not encrypted and body.get("store") is False:
        raise Refusal(f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false.", 404)
    if encrypted and encrypted != signature(item["id"]):
        raise Refusal(f"The encrypted content for item {item['id']} could not be verified.")


def _take(seen, content):
    parts = [{"type": "input_text", "text": content}] if isinstance(content, str) else content
    for part in parts:
        if part["type"] == "input_image":
            take_data_url(seen, part["image_url"])
    text = "\n".join(part["text"] for part in parts if part["type"] == "input_text")
    seen.text += text + "\n"
    return text


def events(seen, answer):
    for number, event in enumerate(_events(seen, answer)):
        yield {**event, "sequence_number": number}


def _events(seen, answer):
    head = {"id": f"resp_{next(ids):08}", "object": "response", "created_at": 1, "model": seen.model, "output": []}
    yield {"type": "response.created", "response": {**head, "status": "in_progress"}}
    items = _items(seen, answer)
    for index, item in enumerate(items):
        place = {"item_id": item["id"], "output_index": index}
        blank = {key: type(value)() for key, value in item.items() if key in ("summary", "content", "arguments")}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | blank}
        if item["type"] == "reasoning":
            kind, text, place = "reasoning_summary_text", answer.thinking, place | {"summary_index": 0}
        elif item["type"] == "message":
            kind, text, place = "output_text", answer.text, place | {"content_index": 0, "logprobs": []}
        elif item["type"] == "custom_tool_call":
            kind, text = "custom_tool_call_input", item["input"]
        else:
            kind, text = "function_call_arguments", item["arguments"]
        yield from ({"type": f"response.{kind}.delta", **place, "delta": piece} for piece in pieces(text))
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    output = seen.usage["output_tokens"]
    total = sum(seen.usage.values())
    usage = {
        "input_tokens": total - output,
        "input_tokens_details": {"cached_tokens": seen.usage["cache_read_input_tokens"]},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": total,
    }
    whole = {**head, "output": items, "usage": usage, "service_tier": answer.tier or seen.body.get("service_tier")}
    if answer.stop_reason in ("end_turn", "tool_use"):
        yield {"type": "response.completed", "response": {**whole, "status": "completed"}}
    else:
        reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(answer.stop, answer.stop)
        ending = {"status": "incomplete", "incomplete_details": {"reason": reason}}
        yield {"type": "response.incomplete", "response": whole | ending}


def _items(seen, answer):
    items, after = [], ""
    if answer.thinking is not None:
        name = f"rs_{next(ids):08}"
        items.append({"type": "reasoning", "id": name, "summary": [{"type": "summary_text", "text": answer.thinking}]})
        if "reasoning.encrypted_content" in seen.body.get("include", []):
            items[-1]["encrypted_content"] = signature(name)
        after = f"-after-{name}"
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{next(ids):08}", "role": "assistant", "content": content})
    for name, arguments in answer.tools:
        call = {"id": f"fc_{next(ids):08}{after}", "call_id": f"call_{next(ids):08}", "name": name}
        if "." in name:  # A tool in a namespace.
            call["namespace"], _, call["name"] = name.partition(".")
        if name in seen.schemas and seen.schemas[name] is None:  # A tool that takes free text.
            items.append({"type": "custom_tool_call", **call, "input": arguments})
        else:
            items.append({"type": "function_call", **call, "arguments": as_json(arguments)})
    return items
