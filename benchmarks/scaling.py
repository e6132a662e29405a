"""CPU time at ten times the size, against the same work at the usual size."""

import asyncio
import gc
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import scratch
from surefoot import Surefoot
from surefoot.policy.secrets.redaction import Redactor
from surefoot.policy.shell import analyse
from tests.support.script import ScriptedModel, call

LINEAR = 12
"""Ten, with a fifth allowed for noise and the processor's caches."""
SECRET = "hunter2-Zq81xK"
CHUNK = 4096
ANSWER = "The log shows the usual traffic and no errors. " * 17
LOG = "".join(f"2026-03-01 10:{line:02}:07 INFO web000 GET /items/{line:04} 200 12ms\n" for line in range(37))
_fresh = itertools.count()

Work = Callable[[], object]


async def add_sessions(home: Path, count: int) -> None:
    async with Surefoot(home=home, model=ScriptedModel(default="Hello.")) as surefoot:
        for _ in range(count):
            async for _ in surefoot.create("none").send("Hello"):
                pass


async def talk(home: Path, session_id: str | None, messages: int) -> str:
    """Each message causes one read of a 2 KB file, and an answer."""
    turns = [call("read_file", path="web.log"), ANSWER] * messages
    async with Surefoot(home=home, model=ScriptedModel(*turns, context_window=10**8)) as surefoot:
        session = surefoot.open(session_id) if session_id else surefoot.create(cwd=home)
        for _ in range(messages):
            events = [event async for event in session.send("Look at the log.")]
            require(getattr(events[-1], "text", "").strip() == ANSWER.strip(), "a run broke")
        return session.id


def session_work(home: Path, messages: int) -> tuple[Work, Work]:
    home.mkdir()
    (home / "web.log").write_text(LOG)
    session_id = asyncio.run(talk(home, None, messages))
    return partial(look_up, home, lambda surefoot: surefoot.open(session_id)), lambda: asyncio.run(
        talk(home, session_id, 1)
    )


def look_up(home: Path, find: Callable[[Surefoot], object]) -> None:
    surefoot = Surefoot(home=home)
    require(find(surefoot), "nothing was found")
    surefoot.store.close()


def listing(home: Path, count: int) -> Work:
    asyncio.run(add_sessions(home, count))
    return partial(look_up, home, lambda surefoot: len(surefoot.sessions()) == count)


def redaction(kilobytes: int, separator: str) -> Work:
    block = f"{LOG}db_password={SECRET}\n".replace("\n", separator)
    text = block * (kilobytes * 1000 // len(block))

    def redact() -> None:
        stream = Redactor(b"key", lambda: ()).stream()
        pieces = [stream.feed(text[at : at + CHUNK]) for at in range(0, len(text), CHUNK)]
        require(SECRET not in "".join([*pieces, stream.flush()]), "a secret was left")

    return redact


def analysis(pipelines: int) -> Work:
    def prove() -> None:
        name = next(_fresh)  # Verdicts are cached.
        command = " && ".join(f"grep -c error 'w{name}-{n}.log' 2>/dev/null | sort -n" for n in range(pipelines))
        require(analyse(command).read_only, "the command was not proved read-only")

    return prove


def cpu_time(work: Work) -> Sample:
    gc.collect()
    start = time.process_time()
    work()
    return {"ms": (time.process_time() - start) * 1000}


def measure(repeats: int) -> Iterator[Figure]:
    with scratch() as folder:
        opening, resuming = zip(*(session_work(folder / f"talk{size}", size) for size in (50, 500)), strict=True)
        cases = {
            "Opening a session of 500 messages": opening,
            "Opening it and running one more": resuming,
            "Listing 2,000 sessions": [listing(folder / f"list{size}", size) for size in (200, 2000)],
            "Redacting 2 MB of log": [redaction(size, "\n") for size in (200, 2000)],
            "Redacting 2 MB on one line": [redaction(size, " ") for size in (200, 2000)],
            "Analysing a command of 200 pipelines": [analysis(size) for size in (20, 200)],
        }
        for what, works in cases.items():
            contenders = {size: partial(cpu_time, work) for size, work in enumerate(works)}
            small, large = take_turns(contenders, 2 * repeats + 1).values()
            yield Figure(what, large["ms"], small["ms"], "ms", "a tenth of the size", LINEAR)
