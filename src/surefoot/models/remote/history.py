"""Turns the conversation into pydantic-ai's messages, and a response into a `Reply`.

A request is built from stored values alone, never from a response still in memory. That is what
makes it the same, byte for byte, in a process that resumes the session.
"""

import base64
import json
import re
from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_core import to_jsonable_python

from surefoot.core.messages import Call, Message, Reply, Said, Turn, Usage
from surefoot.core.text import digest, valid_text
from surefoot.models.calls import new_call, unseen_image

OPAQUE_PART_FIELDS = ("id", "signature", "provider_name", "provider_details")
OPAQUE_RESPONSE_FIELDS = ("provider_name", "canonical_system", "model_name")
# Anthropic reports here that it dropped stale thinking, and must be told to go on doing so.
OPAQUE_DETAILS = ("input_transformations",)


class Converter:
    def __init__(self, origin: str) -> None:
        self._origin = digest(origin.encode())[:8]
        self._plain: WeakSet[Message] = WeakSet()

    def convert(self, messages: Sequence[Message]) -> list[ModelMessage]:
        converted: list[ModelMessage] = []
        used_ids: set[str] = set()
        for message in messages:
            converted += [self._said(message)] if isinstance(message, Said) else self._turn(message, used_ids)
        return converted

    def make_plain(self, messages: Sequence[Message]) -> bool:
        """Send these without images and opaque fields from now on. False if they already go so."""
        fresh = [message for message in messages if message not in self._plain]
        self._plain.update(fresh)
        return bool(fresh)

    def reply(self, response: ModelResponse, usage: Usage, *, cut: bool) -> Reply:
        parts = response.parts
        text = "".join(part.content for part in parts if isinstance(part, TextPart))
        reasoning = "".join(part.content for part in parts if isinstance(part, ThinkingPart))
        calls = [] if cut else [_call(part) for part in parts if isinstance(part, ToolCallPart)]
        return Reply(
            text=valid_text(text),
            reasoning=valid_text(reasoning),
            calls=tuple(calls),
            usage=usage,
            cut=cut,
            replay="" if cut else self._replay(response),
        )

    def _replay(self, response: ModelResponse) -> str:
        """Each part's opaque fields, and its length in place of the text that the reply holds anyway."""
        parts = [
            {"kind": part.part_kind, "length": len(getattr(part, "content", ""))} | _fields(part, OPAQUE_PART_FIELDS)
            for part in response.parts
            if isinstance(part, TextPart | ThinkingPart | ToolCallPart)
        ]
        replay: dict[str, Any] = {"origin": self._origin}
        if any(part["kind"] == "thinking" or len(part) > 2 for part in parts):
            replay |= {"parts": parts, "response": _fields(response, OPAQUE_RESPONSE_FIELDS)}
            details = response.provider_details or {}
            if kept := {name: details[name] for name in OPAQUE_DETAILS if name in details}:
                replay["response"]["provider_details"] = kept
        return json.dumps(replay, separators=(",", ":"), default=to_jsonable_python)

    def _said(self, said: Said) -> ModelMessage:
        texts = [said.text] if said.text.strip() else []
        images: list[UserContent] = []
        if said in self._plain:
            texts += map(unseen_image, said.images)
        else:
            images += (
                BinaryContent(base64.b64decode(each.content), media_type=each.media_type) for each in said.images
            )
        text = valid_text("\n".join(texts))
        content = [*filter(None, [text]), *images] if images else text or "(empty)"
        return ModelRequest([UserPromptPart(content)])

    def _turn(self, turn: Turn, used_ids: set[str]) -> list[ModelMessage]:
        reply = turn.reply
        if not reply.calls and not reply.text.strip():
            return []  # providers refuse an empty message, and reasoning that leads to nothing
        replay = json.loads(reply.replay or "{}")
        if replay.get("origin") != self._origin or turn in self._plain:
            replay = {}
        ids: list[str] = []
        for call in reply.calls:
            own = call.provider_id if replay else ""
            ids.append(own if own and own not in used_ids and own not in ids else call.id)
        calls = [
            ToolCallPart(re.sub(r"[^\w.-]", "_", call.name, flags=re.ASCII)[:64] or "_", call.arguments, call_id)
            for call, call_id in zip(reply.calls, ids, strict=True)
        ]
        messages: list[ModelMessage] = [
            ModelResponse(_parts(reply, calls, replay.get("parts", [])), **replay.get("response", {}))
        ]
        if calls:
            results = [
                ToolReturnPart(part.tool_name, _result(turn.results.get(call.id, "")), part.tool_call_id)
                for call, part in zip(reply.calls, calls, strict=True)
            ]
            messages.append(ModelRequest(results))
        used_ids.update(ids)
        return messages


def _parts(reply: Reply, calls: list[ToolCallPart], recorded: list[dict[str, Any]]) -> list[ModelResponsePart]:
    texts = {"text": reply.text, "thinking": reply.reasoning}
    if any(
        sum(part["length"] for part in recorded if part["kind"] == kind) != len(text) for kind, text in texts.items()
    ):
        # Nothing was recorded, or the reply was edited and its signatures no longer hold.
        recorded = [{"kind": "text", "length": len(reply.text)}]
    parts: list[ModelResponsePart] = []
    waiting = list(calls)
    for fields in recorded:
        kind, length = fields.pop("kind"), fields.pop("length")
        if kind in texts:
            content, texts[kind] = texts[kind][:length], texts[kind][length:]
            if kind == "thinking":
                parts.append(ThinkingPart(content, **fields))
            elif content.strip():
                parts.append(TextPart(content, **fields))
        elif waiting:
            call = waiting.pop(0)
            parts.append(ToolCallPart(call.tool_name, call.args, call.tool_call_id, **fields))
    return [*parts, *waiting]


def _call(part: ToolCallPart) -> Call:
    arguments = json.dumps(part.args, ensure_ascii=False) if isinstance(part.args, dict) else part.args or ""
    return new_call(part.tool_name, valid_text(arguments) if arguments.strip() else "{}", part.tool_call_id)


def _result(text: str) -> str:
    return valid_text(text) if text.strip() else "(no output)"


def _fields(source: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(source, name, None))}
