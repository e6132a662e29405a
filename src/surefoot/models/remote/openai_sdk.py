"""Sits between pydantic-ai and the OpenAI SDK, to mend servers' quirks and to save CPU."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Callable
from typing import Any, Self

import httpx2
from openai import APIError, AsyncOpenAI
from openai.types.chat import ChatCompletionChunk
from pydantic import ValidationError
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel

from surefoot.models.base import ModelError
from surefoot.models.faults import BRIEF, Fault

EVENT_END = re.compile(rb"\r?\n\r?\n")
TEXT_FIELDS = ("content", "reasoning_content", "reasoning")
FINISHES = {
    **dict.fromkeys(("eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    "tool_use": "tool_calls",
    "max_tokens": "length",
}

Json = dict[str, Any]


def adapt(model: Model, client: AsyncOpenAI, require_finish: bool) -> None:
    if isinstance(model, OpenAIChatModel):
        ChatCompletionChunk.model_rebuild()
        _intercept(
            client.chat.completions,
            "messages",
            lambda stream: ChatStream(stream.response, model.model_name, require_finish),
        )
    else:
        _intercept(client.responses, "input", lambda stream: stream)


def forget_openai_account(client: AsyncOpenAI) -> None:
    """The SDK fills these from OPENAI_* variables, whatever server it talks to."""
    client.organization = client.project = client.admin_api_key = None
    client._custom_headers = {}


def _intercept(resource: Any, history: str, wrap: Callable[[Any], Any]) -> None:
    create = resource.create

    async def create_quickly(**options: Any) -> Any:
        # The SDK walks each parameter against its type hints, which for a long history costs more
        # than all the rest of a round. It sends `extra_body` as it is.
        bulk = {name: options[name] for name in (history, "tools") if isinstance(options.get(name), list)}
        options |= {name: [] for name in bulk} | {"extra_body": (options.get("extra_body") or {}) | bulk}
        return wrap(await create(**options))

    resource.create = create_quickly


class ChatStream:
    """Stands in for the SDK's stream, which hides whether `[DONE]` came and what arrived together."""

    def __init__(self, response: httpx2.Response, model: str, require_finish: bool) -> None:
        self._response = response
        self._model = model
        self._require_finish = require_finish
        self._calls = CallNumbering()
        self._started = self._finished = self._done = False
        self._arrived: asyncio.Queue[bytes] = asyncio.Queue()
        self._receiving = asyncio.create_task(self._receive())
        self._chunks = self._read()

    def __aiter__(self) -> AsyncGenerator[ChatCompletionChunk]:
        return self._chunks

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._receiving.cancel()
        await asyncio.gather(self._receiving, return_exceptions=True)
        await self._response.aclose()

    async def _receive(self) -> None:
        """Runs ahead of `_read`, which then takes all that has arrived at once. Empty bytes mark the end."""
        try:
            async for data in self._response.aiter_bytes():
                if data:
                    self._arrived.put_nowait(data)
        finally:
            self._arrived.put_nowait(b"")

    async def _read(self) -> AsyncGenerator[ChatCompletionChunk]:
        rest = b""
        pieces: list[bytes] = []
        while not self._done and b"" not in pieces[-1:]:
            pieces = [await self._arrived.get()]
            pieces += (self._arrived.get_nowait() for _ in range(self._arrived.qsize()))
            *events, rest = EVENT_END.split(b"".join([rest, *pieces]))
            for chunk in self._parse(events):
                yield chunk
        if self._done:
            # Only a body that was read to its end leaves the connection fit for the next request.
            await asyncio.wait([self._receiving], timeout=0.25)
        else:
            await self._receiving
        if rest.rstrip().endswith((b"}", b"[DONE]")):
            for chunk in self._parse([rest]):
                yield chunk
        self._check_end()

    def _parse(self, events: list[bytes]) -> list[ChatCompletionChunk]:
        frames: list[Json] = []
        for event in events:
            lines = event.splitlines()
            data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
            self._done = self._done or data == b"[DONE]"
            if not data or self._done:
                continue
            self._started = True
            frame = json.loads(data)
            if frame.get("error") or frame.get("object") == "error" or b"event: error" in lines:
                raise APIError(data.decode(), self._response.request, body=frame.get("error") or frame)
            self._mend(frame)
            if not (frames and _join_text(frames[-1], frame)):
                frames.append(frame)
        return [_chunk(frame) for frame in frames]

    def _mend(self, frame: Json) -> None:
        for choice in frame.setdefault("choices", []) or ():
            delta = choice["delta"] = choice.get("delta") or {}
            finish = (choice.get("finish_reason") or "").lower()
            choice["finish_reason"] = FINISHES.get(finish, finish) or None
            self._finished = self._finished or bool(finish)
            for call in delta.get("tool_calls") or ():
                self._calls.mend(call)

    def _check_end(self) -> None:
        if not self._started and "event-stream" not in self._response.headers.get("content-type", ""):
            raise Fault(ModelError("model.not_a_stream", model=self._model))
        if not self._finished and not self._done:
            raise Fault(ModelError("model.stream_dropped", model=self._model), BRIEF)
        if not self._finished and self._require_finish:
            raise Fault(ModelError("model.no_finish_reason", model=self._model), BRIEF[:1])


class CallNumbering:
    """Gives each call one index and one name. Servers omit indexes, reuse them and repeat names."""

    def __init__(self) -> None:
        self._calls: list[Json] = []

    def mend(self, piece: Json) -> None:
        function = piece["function"] = piece.get("function") or {}
        index, call_id, name = piece.get("index"), piece.get("id"), function.get("name")
        if not isinstance(function.get("arguments"), str | None):
            function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)
        arguments = function.get("arguments") or ""
        known = [call for call in self._calls if index in (None, call["index"])]
        same_id = [call for call in known if call_id and call["id"] == call_id]
        call = (same_id or known)[-1] if known else None
        if call is None or (name and _starts_another(call, call_id, name, arguments)):
            call = {"number": len(self._calls), "index": index, "id": call_id, "name": "", "arguments": []}
            self._calls.append(call)
        else:
            piece["id"] = None if call["id"] else call_id
            call["id"] = call["id"] or call_id
        function["name"] = None if name == call["name"] else name
        call["name"] += function["name"] or ""
        call["arguments"].append(arguments)
        piece["index"] = call["number"]


def _starts_another(call: Json, call_id: str | None, name: str, arguments: str) -> bool:
    if call_id and call["id"] and call_id != call["id"]:
        return True
    if name == call["name"] and not arguments.lstrip().startswith("{"):
        return False
    # With no id to tell them apart, a named piece starts a call once the last one's arguments are whole.
    try:
        json.loads("".join(call["arguments"]))
    except ValueError:
        return False
    return True


def _only_text(frame: Json) -> tuple[Json, str] | None:
    """The delta and its field, if the frame carries one piece of text and nothing else."""
    choices = frame["choices"]
    if not choices or len(choices) > 1 or frame.get("usage") or choices[0]["finish_reason"]:
        return None
    delta = choices[0]["delta"]
    fields = [field for field, value in delta.items() if value and field != "role"]
    if len(fields) == 1 and fields[0] in TEXT_FIELDS and isinstance(delta[fields[0]], str):
        return delta, fields[0]
    return None


def _join_text(earlier: Json, frame: Json) -> bool:
    """Text that arrived together is handled once, by the libraries and by every screen above."""
    first, second = _only_text(earlier), _only_text(frame)
    if not first or not second or first[1] != second[1]:
        return False
    first[0][first[1]] += second[0][second[1]]
    return True


def _chunk(frame: Json) -> ChatCompletionChunk:
    try:
        return ChatCompletionChunk.model_validate(frame)
    except ValidationError:  # a missing id, an unlisted finish reason: the slow way takes anything
        return ChatCompletionChunk.construct(**frame)
