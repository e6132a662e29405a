"""Scripts for a model, and a model that plays one in process.

A script is a list of turns: a string, a `call`, a list of calls, a `say`, `fail` or `hang`,
or a function that takes the request and returns one of those.
"""

import asyncio
import json
import re
from collections import deque
from dataclasses import dataclass, replace

from surefoot.core.events import Reasoning, Text
from surefoot.core.messages import Reply, Said, Usage
from surefoot.core.text import size
from surefoot.models.base import ModelError
from surefoot.models.calls import new_call
from surefoot.models.faults import diagnose


@dataclass(frozen=True)
class ScriptedCall:
    """Build one directly to send arguments that are not valid JSON."""

    name: str
    arguments: str


@dataclass(frozen=True)
class Say:
    text: str
    calls: tuple[ScriptedCall, ...] = ()
    reasoning: str = ""
    cut: bool = False
    hangs: bool = False

    @property
    def tokens(self):
        return tokens(self.text, self.reasoning, *(each.name + each.arguments for each in self.calls))


@dataclass(frozen=True)
class Fail:
    status: int
    message: str
    code: str
    headers: tuple[tuple[str, str], ...] = ()


def call(name, /, **arguments):
    return ScriptedCall(name, json.dumps(arguments, ensure_ascii=False))


def say(text, *calls, reasoning="", cut=False):
    return Say(text, calls, reasoning, cut)


def fail(status, message="", code="", *, retry_after=None):
    """An HTTP error. Against a server, `retry_after=0` makes the client's retry instant."""
    return Fail(status, message, code, () if retry_after is None else (("Retry-After", str(retry_after)),))


def hang(text=""):
    """Streams the text, then never finishes."""
    return Say(text, hangs=True)


def tokens(*texts):
    return sum(map(size, texts)) // 4


def words(text):
    return re.findall(r"\S+\s*|\s+", text)


class Script:
    def __init__(self, *turns, default=None):
        self.requests = []
        self._turns = deque(turns)
        self._default = default

    def add(self, *turns):
        self._turns.extend(turns)

    @property
    def remaining(self):
        return len(self._turns)

    def next_turn(self, request):
        """A `Say` or a `Fail`, or `None` when the script has run out."""
        try:
            turn = self._turns.popleft()
        except IndexError:
            turn = self._default
        if callable(turn):
            turn = turn(request)
        match turn:
            case str():
                return Say(turn)
            case ScriptedCall():
                return Say("", (turn,))
            case list() | tuple():
                return Say("", tuple(turn))
        return turn


def request_tokens(request):
    texts = [request.system, *(tool.model_dump_json() for tool in request.tools)]
    for message in request.messages:
        if isinstance(message, Said):
            texts.append(message.text)
        else:
            texts += [message.reply.text, *message.results.values()]
            texts += [each.name + each.arguments for each in message.reply.calls]
    return tokens(*texts)


def snapshot(request):
    messages = [
        replace(message) if isinstance(message, Said) else replace(message, results=dict(message.results))
        for message in request.messages
    ]
    return replace(request, tools=tuple(request.tools), messages=messages)


class ScriptedModel(Script):
    """A `fail` raises at once what the real layer raises after its retries. Overflow uses up no turn."""

    name = "scripted"
    secrets = ()

    def __init__(self, *turns, context_window=200_000, default=None):
        super().__init__(*turns, default=default)
        self.context_window = context_window

    async def load(self, emit):
        pass

    async def close(self):
        pass

    async def respond(self, request, emit):
        request = snapshot(request)
        self.requests.append(request)
        await asyncio.sleep(0)
        input_tokens = request_tokens(request)
        if input_tokens > self.context_window:
            raise diagnose(self.name, 400, "context_length_exceeded", f"{input_tokens} tokens").error
        turn = self.next_turn(request)
        if turn is None:
            raise ModelError("model.request_rejected", model=self.name, detail="the script has run out")
        if isinstance(turn, Fail):
            raise diagnose(self.name, turn.status, turn.code, turn.message).error
        if turn.reasoning:
            emit(Reasoning(text=turn.reasoning))
        if turn.text:
            emit(Text(text=turn.text))
        if turn.hangs:
            await asyncio.Event().wait()
        return Reply(
            text=turn.text,
            reasoning=turn.reasoning,
            calls=() if turn.cut else tuple(new_call(each.name, each.arguments) for each in turn.calls),
            usage=Usage(requests=1, input_tokens=input_tokens, output_tokens=turn.tokens),
            cut=turn.cut,
        )
