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
LOGINS = {
    "without sudo": ("web-plain", "touch"),
    "with sudo": ("web", "sudo touch"),
    "with sudo's password": ("web-pw", "sudo touch"),
}
_fresh = itertools.count()


async def plan(home: Path, server: Server, host: str, program: str, **settings: bool) -> Sample:
    """Times the steps after the first, which also takes the baseline and asks for the password."""
    paths = [f"/tmp/made-{next(_fresh)}" for _ in range(STEPS)]
    steps = [{"title": p, "actions": [{"run": f"{program} {p}"}], "check": f"test -e {p}"} for p in paths]
    model, ended, looks = ScriptedModel(call("propose_plan", steps=steps), "Done."), [], 0
    async with Surefoot(home=home, model=model, hold=0, **settings) as surefoot:
        session = surefoot.create(host, ssh_config=server.config)
        async for event in session.send("Go."):
            if isinstance(event, ev.Question) and event.kind == "password":
                session.answer(event, "submit", value=PASSWORD)
            elif isinstance(event, ev.Question):
                session.answer(event, "confirm_and_allow" if event.kind == "plan" else "abort")
            elif isinstance(event, ev.StepMoved) and event.evidence == "verified":
                ended.append((time.perf_counter(), time.process_time() + server.cpu_seconds()))
            looks += isinstance(event, ev.Effects)
    require(
        len(ended) == STEPS and looks == STEPS * settings.get("vitals", True),
        f"the plan on {host} did not run as it should",
    )
    seconds, cpu = ((last - first) / (STEPS - 1) for first, last in zip(ended[0], ended[-1], strict=True))
    return {"time": seconds, "processor time": cpu}


def with_and_without(
    setting: str, folder: Path, server: Server, host: str, program: str, repeats: int
) -> dict[bool, Sample]:
    def once(is_on: bool) -> Sample:
        # With an image to show that a step kept out of /etc, its look would leave out the costly parts.
        return asyncio.run(plan(folder / "surefoot", server, host, program, **{"before_images": False, setting: is_on}))

    return take_turns({is_on: partial(once, is_on) for is_on in (True, False)}, repeats)


def measure(repeats: int) -> Iterator[Figure]:
    require(not what_is_missing(), str(what_is_missing()))
    with scratch() as folder, closing(Servers(folder)) as servers:
        server = servers.boot()

        for name, login in LOGINS.items():
            taken = with_and_without("vitals", folder, server, *login, repeats)
            for what, on in taken[True].items():
                off = taken[False][what]
                yield Figure(f"A step {name}: {what}", on, off, "s", "vitals off")
                yield Figure(f"Added to that {what}", on - off, MOST_SECONDS, "s", "the limit", most=1)
