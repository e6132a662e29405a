"""A five-step job against a scripted model that takes 1 s a request and 20 ms a token: time and input billed."""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import steps
from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import SUREFOOT, agent, environment, run, scratch
from benchmarks.steps import STEPS
from tests.support.model_server import ModelServer
from tests.support.script import call

LATENCY, TOKEN_DELAY = 1.0, 0.02
CACHED_PRICE = 0.1
PROMPT_LIMIT = 7000
MESSAGE = "Release version 2 of the app: its own folder and settings, port 8080, then switch over and reload."
SUMMARY = "Version 2 is live on port 8080. Its folder, settings, link and reload were each checked."

Json = dict[str, Any]


def known_actions() -> list[Any]:
    plan = [{"title": step.title, "actions": [{"run": step.command}], "check": step.check} for step in STEPS]
    return [call("propose_plan", steps=plan, summary=SUMMARY)]


def worked_out() -> list[Any]:
    plan = [{"title": step.title, "check": step.check} for step in STEPS]
    rounds = [[call("propose_command", command=step.command), call("finish_step")] for step in STEPS]
    return [call("propose_plan", steps=plan), *rounds, SUMMARY]


def peer_script(name: str, steps_a_round: int) -> list[Any]:
    """Changes, checks and the to-do update share a round. No round is spent on ticking off the last to-do."""
    rounds: list[Any] = []
    for first in range(0, len(STEPS), steps_a_round):
        command = " && ".join(f"{step.command} && {step.check}" for step in STEPS[first : first + steps_a_round])
        if name == "deepagents":
            states = ["completed"] * first + ["in_progress"] + ["pending"] * (len(STEPS) - first - 1)
            todos = [{"content": step.title, "status": state} for step, state in zip(STEPS, states, strict=True)]
            rounds.append([call("write_todos", todos=todos), call("execute", command=command)])
        else:
            rounds.append(call("shell", command=command))
    return [*rounds, SUMMARY]


def run_surefoot(folder: Path, env: dict[str, str]) -> float:
    """The real command in the default tier, with the plan confirmed as soon as it is shown."""
    command, pipe = [SUREFOOT, "run", "--json", MESSAGE], subprocess.PIPE
    start, event = time.perf_counter(), {}
    with subprocess.Popen(command, cwd=folder, env=environment(folder, env), stdin=pipe, stdout=pipe, bufsize=0) as cli:
        assert cli.stdin and cli.stdout
        for event in map(json.loads, open(cli.stdout.fileno(), closefd=False)):  # noqa: SIM115
            if event["type"] == "question":
                choice = {"plan": "confirm_and_allow", "approval": "allow"}.get(event["kind"], "abort")
                cli.stdin.write(json.dumps({"type": "answer", "id": event["id"], "choice": choice}).encode() + b"\n")
    seconds = time.perf_counter() - start
    evidence = [step["evidence"] for step in (event.get("plan") or {}).get("steps", ())]
    require(cli.returncode == 0 and evidence == ["verified"] * len(STEPS), f"Surefoot ended with {event}")
    return seconds


def prompt_text(messages: Sequence[Json], tools: Sequence[Json]) -> bytes:
    """In the order in which providers cache a request."""
    return "".join(json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in (*tools, *messages)).encode()


def billed_tokens(requests: Sequence[Json]) -> float:
    """Four bytes are a token, and a prefix that any earlier request had costs a tenth."""
    texts, billed = [prompt_text(each["messages"], each.get("tools", ())) for each in requests], 0.0
    for number, text in enumerate(texts):
        cached = max((len(os.path.commonprefix([text, earlier])) for earlier in texts[:number]), default=0)  # noqa: RUF071
        billed += CACHED_PRICE * cached + len(text) - cached
    return billed / 4


def attempt(name: str, script: Sequence[Any], *, paced: bool = True) -> Sample:
    pace = {"latency": LATENCY, "token_delay": TOKEN_DELAY} if paced else {}
    with scratch() as folder, ModelServer(*script, **pace) as server:
        steps.prepare(folder)
        if name == "surefoot":
            seconds = run_surefoot(folder, server.env)
        else:
            seconds, _ = run([*agent(name), MESSAGE], folder, server.env)
        steps.require_done(folder, name)
        require(len(server.requests) == len(script), f"{name} made {len(server.requests)} of {len(script)} requests")
    first = server.requests[0]
    return {
        "seconds": seconds,
        "requests": len(server.requests),
        "billed": billed_tokens(server.requests),
        "fixed": len(prompt_text(first["messages"][:-1], first["tools"])),
    }


def measure(repeats: int) -> Iterator[Figure]:
    peers = ("deepagents", "openai-agents")
    forms = {"a round a step": 1, "one script": len(STEPS)}
    scripts = {("surefoot", "known actions"): known_actions(), ("surefoot", "model works out each step"): worked_out()}
    scripts |= {(name, form): peer_script(name, size) for form, size in forms.items() for name in peers}
    for (name, _), script in scripts.items():
        attempt(name, script, paced=False)  # Warms the caches, and finds a broken contender early.
    got = take_turns({key: partial(attempt, key[0], script) for key, script in scripts.items()}, repeats)

    def compare(what: str, case: str, name: str, form: str, most: float | None) -> Figure:
        ours, theirs = got["surefoot", case], got[name, form]
        key, unit = ("seconds", "s") if what == "Job time" else ("billed", "tokens")
        labels = f"{what}, {case} ({ours['requests']:g})", f"{name}, {form} ({theirs['requests']:g})"
        return Figure(labels[0], ours[key], theirs[key], unit, labels[1], most)

    for what in ("Job time", "Input billed"):
        for form in forms:
            for name in peers:
                has_target = what == "Job time" or name == "deepagents"
                yield compare(what, "known actions", name, form, 0.5 if has_target else None)
        for name in peers:
            yield compare(what, "model works out each step", name, "a round a step", None)
    fixed = got["surefoot", "known actions"]["fixed"]
    yield Figure("Fixed prompt and tools", fixed, PROMPT_LIMIT, "bytes", "the limit", 1)
