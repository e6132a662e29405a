"""What the embedded model reads, and the shape of what it may write.

Small models' chat templates drop tools, so tools are described in the system prompt and each reply
is one JSON object, held to a schema: `{"tool": NAME, "arguments": {...}}` or `{"answer": TEXT}`.
"""

import json
import re
from typing import Any

from pydantic_core import from_json

from surefoot.core.messages import Reply, Said, ToolSpec, Usage
from surefoot.models.base import Request
from surefoot.models.calls import new_call, unseen_image, valid_text

FORMAT = """Reply with one JSON object.
To use a tool: {"tool": "NAME", "arguments": {...}}
To answer the user: {"answer": "TEXT"}"""

# Free whitespace lets a model write blanks until it runs out. These separators are json.dumps's, so
# a reply read back from history matches the tokens in the prefix cache.
GRAMMAR_OPTIONS = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
}


def chat(request: Request) -> list[dict[str, str]]:
    """It depends on neither `usable` nor `wanted`, so each prompt extends the one before."""
    tools = ["Tools:", *map(_describe, request.tools), ""] if request.tools else []
    messages = [{"role": "system", "content": _inert("\n".join([request.system, "", *tools, FORMAT]))}]

    def add(role: str, content: str) -> None:
        if messages[-1]["role"] == role:  # many templates insist on alternating roles
            messages[-1]["content"] += "\n\n" + _inert(content)
        else:
            messages.append({"role": role, "content": _inert(content)})

    for message in request.messages:
        if isinstance(message, Said):
            add("user", "\n".join([message.text, *map(unseen_image, message.images)]))
            continue
        if message.reply.text.strip():
            add("assistant", json.dumps({"answer": message.reply.text}, ensure_ascii=False))
        for call in message.reply.calls:
            add("assistant", f'{{"tool": "{call.name}", "arguments": {call.arguments}}}')
            add("user", f"Result of {call.name}:\n{message.results.get(call.id, '')}")
    return messages


def schema(request: Request) -> dict[str, Any]:
    wanted = [tool for tool in request.tools if tool.name == request.wanted]
    tools = wanted or [tool for tool in request.tools if tool.name in request.usable]
    shapes = [
        _object(
            tool={"const": tool.name},
            arguments=_closed({"type": "object"} | tool.parameters, f"#/anyOf/{index}/properties/arguments"),
        )
        for index, tool in enumerate(tools)
    ]
    if not wanted:
        shapes.append(_object(answer={"type": "string", "minLength": 1}))
    return {"anyOf": shapes, "x-guidance": GRAMMAR_OPTIONS}


def answer_so_far(written: str) -> str:
    try:
        return str(from_json(written, allow_partial="trailing-strings").get("answer", ""))
    except ValueError:
        return ""


def reply(written: str, usage: Usage) -> Reply:
    try:
        value = json.loads(written)
    except ValueError:  # the schema allows nothing else, so it ran out of tokens
        return Reply(text=answer_so_far(written), usage=usage, cut=True)
    if "answer" in value:
        return Reply(text=valid_text(value["answer"]), usage=usage)
    arguments = valid_text(json.dumps(value["arguments"], ensure_ascii=False))
    return Reply(calls=(new_call(value["tool"], arguments),), usage=usage)


def _describe(tool: ToolSpec) -> str:
    return f"- {tool.name}({_fields(tool.parameters)}): {tool.description}"


def _fields(shape: dict[str, Any]) -> str:
    required = shape.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}" + (f": {outline}" if (outline := _outline(each)) else "")
        for name, each in shape.get("properties", {}).items()
    )


def _outline(shape: Any) -> str:
    """A parameter's structure in few tokens. Empty for a plain value."""
    match shape:
        case {"enum": values}:
            return "|".join(map(str, values))
        case {"properties": _}:
            return f"{{{_fields(shape)}}}"
        case {"items": items}:
            return f"[{_outline(items)}]"
        case {"anyOf": options} | {"oneOf": options}:
            return "|".join(filter(None, map(_outline, options)))
    return ""


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _closed(shape: Any, root: str) -> Any:
    """The schema with no room for invented fields, and with its references moved under `root`."""
    if isinstance(shape, list):
        return [_closed(each, root) for each in shape]
    if not isinstance(shape, dict):
        return shape
    closed = {key: _closed(value, root) for key, value in shape.items()}
    if isinstance(reference := shape.get("$ref"), str):
        closed["$ref"] = reference.replace("#", root, 1)
    return {"additionalProperties": False} | closed if shape.get("type") == "object" else closed


def _inert(text: str) -> str:
    """Text from a host must not be read as the template's own markers, such as `<|im_end|>`."""
    return re.sub(r"<(?=\|\w+\|>)", "< ", valid_text(text))
