"""CPU per round with the log on disk, early in a session and with ten times the history."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import agent, run, scratch
from tests.support.model_server import ModelServer
from tests.support.script import call

MESSAGES, MEASURED, CALLS = 80, 8, 3
ANSWER = "The log shows the usual traffic and no errors. " * 17
TOKEN_DELAY = 0.001
"""Faster than any model, yet slow enough that the words of an answer arrive one by one, as they really do."""


def log_file(number: int) -> str:
    return "".join(
        f"2026-03-01 10:{line:02}:07 INFO web{number:03} GET /items/{line:04} 200 12ms\n" for line in range(37)
    )


def attempt(name: str, delivery: str) -> Sample:
    tool = "propose_command" if name == "surefoot" else "shell"
    with scratch() as folder, ModelServer() as server:

        def answer(message: int, request: Any) -> str:
            require(log_file(message * CALLS + CALLS - 1) in request["messages"][-1]["content"], "a call failed")
            server.token_delay = 0 if MEASURED < message < MESSAGES - MEASURED else TOKEN_DELAY
            server.requests.clear()
            server.bodies.clear()
            return ANSWER

        for number in range(MESSAGES * CALLS):
            (folder / f"web{number}.log").write_text(log_file(number))
            server.add(call(tool, command=f"cat web{number}.log"))
            if number % CALLS == CALLS - 1:
                server.add(partial(answer, number // CALLS))
        _, output = run([*agent(name), delivery, *["Look at the next three logs."] * MESSAGES], folder, server.env)
        require(not server.remaining, f"{name} stopped early")
    spent, per_round = json.loads(output.splitlines()[-1]), 1000 / (MEASURED * (CALLS + 1))
    return {
        "normal": (spent[MEASURED] - spent[0]) * per_round,
        "tenfold": (spent[-1] - spent[-1 - MEASURED]) * per_round,
    }


def measure(repeats: int) -> Iterator[Figure]:
    contenders = [("surefoot", "stream"), ("openai-agents", "stream"), ("openai-agents", "whole")]
    ours, streamed, whole = take_turns({each: partial(attempt, *each) for each in contenders}, repeats).values()
    for size in ("normal", "tenfold"):
        what = f"CPU a round, {size} history"
        yield Figure(what, ours[size], streamed[size], "ms", "openai-agents, streaming too", 1)
        yield Figure(what, ours[size], whole[size], "ms", "openai-agents, not streaming")
