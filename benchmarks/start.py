"""Start-up, against the time that the quickest framework takes to send its first request."""

import asyncio
import os
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import SUREFOOT, Command, agent, environment, run, scratch
from benchmarks.scaling import add_sessions
from tests.support.model_server import ModelServer

SESSIONS = 100
TYPED = b"qzjx"


def first_request(command: Command, folder: Path) -> Sample:
    arrivals = []

    def greet(_: object) -> str:
        arrivals.append(time.perf_counter())
        return "Hello."

    with ModelServer(greet) as server:
        start = time.perf_counter()
        run(command, folder, server.env)
    return {"ms": (arrivals[0] - start) * 1000}


def whole_command(argument: str, expected: str, folder: Path) -> Sample:
    seconds, output = run([SUREFOOT, argument], folder)
    require(expected in output, f"surefoot {argument} printed {output}")
    return {"ms": seconds * 1000}


def chat_prompt(folder: Path) -> Sample:
    """Until the chat has drawn keys that were typed ahead. The terminal's own echo is off."""
    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (30, 100))
    modes = termios.tcgetattr(terminal)
    modes[3] &= ~(termios.ECHO | termios.ICANON)
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    os.write(keyboard, TYPED)
    streams, screen = dict.fromkeys(("stdin", "stdout", "stderr"), terminal), b""
    with ModelServer() as server:
        start = time.perf_counter()
        chat = subprocess.Popen([SUREFOOT], cwd=folder, env=environment(folder, server.env), **streams)
        try:
            while TYPED not in screen:
                require(select.select([keyboard], [], [], 20)[0], f"the chat showed only {screen!r}")
                screen += os.read(keyboard, 65536)
            return {"ms": (time.perf_counter() - start) * 1000}
        finally:
            chat.kill()
            chat.wait()
            os.close(keyboard)
            os.close(terminal)


def measure(repeats: int) -> Iterator[Figure]:
    with scratch() as folder:
        asyncio.run(add_sessions(folder / "surefoot", SESSIONS))
        peers = {
            name: partial(first_request, [*agent(name), "Hello"], folder) for name in ("openai-agents", "deepagents")
        }
        targeted = {
            "`surefoot --help`": partial(whole_command, "--help", "sessions", folder),
            f"`surefoot sessions`, {SESSIONS} stored": partial(whole_command, "sessions", "Hello", folder),
            "The chat shows typed keys": partial(chat_prompt, folder),
        }
        ours = {
            **targeted,
            "`surefoot run` to its first request": partial(first_request, [SUREFOOT, "run", "Hello"], folder),
        }
        take_turns(peers | ours, 1)  # Warms the caches.
        got = take_turns(peers | ours, 2 * repeats + 1)
    quickest = min(peers, key=lambda name: got[name]["ms"])
    for what in ours:
        most = 1 / 3 if what in targeted else None
        yield Figure(what, got[what]["ms"], got[quickest]["ms"], "ms", f"{quickest} to its first request", most)
