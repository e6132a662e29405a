"""What the vitals add to a step that has a check, on a real server. It needs root and `scripts/server-image`."""

import asyncio
import itertools
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import scratch
from surefoot import Surefoot
from surefoot.core import events as ev
from tests.support.script import ScriptedModel, call
from tests.support.servers import PASSWORD, Server, Servers, what_is_missing

STEPS = 8
MOST_SECONDS = 0.2
LOGINS = {"without sudo": ("web-plain", ""), "with sudo": ("web", "sudo "), "with sudo's password": ("web-pw", "sudo ")}
_fresh = itertools.count()


async def plan(home: Path, server: Server, host: str, sudo: str, *, vitals: bool) -> Sample:
    """Times the steps after the first, which also takes the baseline and asks for the password."""
    paths = [f"/tmp/made-{next(_fresh)}" for _ in range(STEPS)]
    steps = [{"title": p, "actions": [{"run": f"{sudo}touch {p}"}], "check": f"test -e {p}"} for p in paths]
    model, ended, looks = ScriptedModel(call("propose_plan", steps=steps), "Done."), [], 0
    async with Surefoot(home=home, model=model, vitals=vitals, hold=0) as surefoot:
        session = surefoot.create(host, ssh_config=server.config)
        async for event in session.send("Go."):
            if isinstance(event, ev.Question) and event.kind == "password":
                session.answer(event, "submit", value=PASSWORD)
            elif isinstance(event, ev.Question):
                session.answer(event, "confirm_and_allow" if event.kind == "plan" else "abort")
            elif isinstance(event, ev.StepMoved) and event.evidence == "verified":
                ended.append((time.perf_counter(), time.process_time() + server.cpu_seconds()))
            looks += isinstance(event, ev.Effects)
    require(len(ended) == STEPS and looks == STEPS * vitals, f"the plan on {host} did not run as it should")
    seconds, cpu = ((last - first) / (STEPS - 1) for first, last in zip(ended[0], ended[-1], strict=True))
    return {"time": seconds, "processor time": cpu}


def measure(repeats: int) -> Iterator[Figure]:
    require(not what_is_missing(), str(what_is_missing()))
    with scratch() as folder, closing(Servers(folder)) as servers:
        server = servers.boot()

        def once(host: str, sudo: str, vitals: bool) -> Sample:
            return asyncio.run(plan(folder / "surefoot", server, host, sudo, vitals=vitals))

        for name, login in LOGINS.items():
            taken = take_turns({vitals: partial(once, *login, vitals) for vitals in (True, False)}, repeats)
            for what, on in taken[True].items():
                off = taken[False][what]
                yield Figure(f"A step {name}: {what}", on, off, "s", "vitals off")
                yield Figure(f"Added to that {what}", on - off, MOST_SECONDS, "s", "the limit", most=1)
