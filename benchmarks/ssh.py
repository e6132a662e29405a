"""Round trips for a command, a read and an edit on a live connection, against OpenSSH's ControlMaster."""

import asyncio
import itertools
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import run, scratch
from surefoot import Surefoot
from surefoot.models.base import Request
from tests.support.proxy import running_proxy
from tests.support.script import ScriptedModel, call
from tests.support.sshd import running_sshd

ROUND_TRIP = 0.05
FILLER = "option=value\n" * 300
TARGETS = {"read-only command": 1, "changing command": 1, "file read": 1, "file edit": 3}
_fresh = itertools.count()

Operate = Callable[[str, Path], tuple[float, str]]
"""Does one kind of operation on a file, and returns the seconds and the output."""


@contextmanager
def surefoot_session(config: str, folder: Path) -> Iterator[Operate]:
    """Times a call from the model's reply to the next request, so with the gate, the commits and redaction."""
    model = ScriptedModel(context_window=10**8)
    surefoot = Surefoot(home=folder / "surefoot", model=model, permission="full")
    session = surefoot.create("box", ssh_config=config)

    async def operate(kind: str, file: Path) -> tuple[float, str]:
        turns = {
            "read-only command": call("propose_command", command=f"grep port {file}"),
            "changing command": call("propose_command", command=f"echo port=8080 >> {file}"),
            "file read": call("read_file", path=str(file)),
            "file edit": call("edit_file", path=str(file), old_text="port=80", new_text="port=8080"),
        }
        times = []

        def reply(turn: object, _: Request) -> object:
            times.append(time.perf_counter())
            return turn

        model.add(partial(reply, turns[kind]), partial(reply, "Done."))
        events = [event async for event in session.send("Go on.")]
        return times[1] - times[0], next(event.output for event in events if event.type == "call_ended")

    with asyncio.Runner() as runner:
        try:
            yield lambda kind, file: runner.run(operate(kind, file))
        finally:
            runner.run(surefoot.close())


@contextmanager
def control_master(config: str, folder: Path) -> Iterator[Operate]:
    ssh = ["ssh", "-F", config, "-S", str(folder / "master")]

    def operate(kind: str, file: Path) -> tuple[float, str]:
        commands = {
            "read-only command": f"grep port {file}",
            "changing command": f"echo port=8080 >> {file}",
            "file read": f"cat {file}",
            "file edit": f"sed -i.old s/port=80/port=8080/ {file}",
        }
        return run([*ssh, "box", commands[kind]], folder)

    run([*ssh, "-MNf", "box"], folder)
    try:
        yield operate
    finally:
        subprocess.run([*ssh, "-O", "exit", "box"], capture_output=True, check=False)


def measure(repeats: int) -> Iterator[Figure]:
    with scratch() as folder, running_sshd() as sshd, running_proxy(sshd.port) as proxy:
        config = sshd.write_config(folder / "ssh_config", port=proxy.port)

        def attempt(operate: Operate, kind: str) -> Sample:
            """Round trips are the time that the delay adds, divided by the delay."""
            seconds = []
            for proxy.delay in (0, ROUND_TRIP):
                file = folder / f"site{next(_fresh)}.conf"
                file.write_text(f"port=80\n{FILLER}")
                taken, output = operate(kind, file)
                require("port=80" in output if "read" in kind else "port=8080" in file.read_text(), f"a {kind} failed")
                seconds.append(taken)
                time.sleep(proxy.delay)  # Whatever is still on the wire arrives.
            return {"ms": seconds[1] * 1000, "trips": (seconds[1] - seconds[0]) / ROUND_TRIP}

        with surefoot_session(config, folder) as our_way, control_master(config, folder) as their_way:
            for kind, most in TARGETS.items():
                contenders = {way: partial(attempt, way, kind) for way in (our_way, their_way)}
                ours, theirs = take_turns(contenders, 3 * repeats).values()
                trips = round(ours["trips"]), round(theirs["trips"])
                yield Figure(f"SSH {kind}", *trips, "RTT", "ssh ControlMaster", most / trips[1])
                yield Figure(f"SSH {kind}, at 50 ms", ours["ms"], theirs["ms"], "ms", "ssh ControlMaster")
