"""Installs the peers, and starts every contender under the same conditions."""

import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.figures import Sample, require

HERE = Path(__file__).parent
CONTENDERS = HERE / "contenders"
SUREFOOT = Path(sys.executable).with_name("surefoot")
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""

Command = Sequence[str | Path]


@functools.cache
def peer(name: str) -> Path:
    """The `bin` folder of the peer's own environment, with the versions in `pins/`."""
    folder, uv = HERE / ".peers" / name, Path(sys.executable).with_name("uv")
    if not (folder / "bin/python").exists():
        print(f"Installing {name} ...", file=sys.stderr)
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
    sync = [uv, "pip", "sync", "--quiet", "--compile-bytecode", "--python", folder / "bin/python"]
    subprocess.run([*sync, HERE / "pins" / f"{name}.txt"], check=True)
    return folder / "bin"


def agent(name: str, program: str = "") -> Command:
    """The program in `contenders/` that is built on this framework."""
    return [peer(name) / "python", CONTENDERS / (program or f"with_{name.replace('-', '_')}.py")]


@contextmanager
def scratch(parent: str | Path = "/var/tmp") -> Iterator[Path]:
    """Not under /tmp, which is often in memory and would make every commit free."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as name:
        yield Path(name)


def environment(home: Path, more: Mapping[str, str] = {}) -> dict[str, str]:
    """None of the caller's keys, proxies, settings or Python switches."""
    basics = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    return {**basics, "SUREFOOT_HOME": str(home / "surefoot"), **NO_TELEMETRY, **more}


def run(command: Command, folder: Path, env: Mapping[str, str] = {}) -> tuple[float, str]:
    """Seconds from start to exit, and the output."""
    # A file, because a daemon such as ssh's master would hold a pipe open.
    with tempfile.TemporaryFile("w+") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        start = time.perf_counter()
        # Waiting with a timeout would poll, and add up to 50 ms.
        exit_code = subprocess.call(command, cwd=folder, env=environment(folder, env), **streams)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    require(exit_code == 0, f"{' '.join(map(str, command[:2]))} exited with {exit_code}:\n{text[-3000:]}")
    return seconds, text


def timed(command: Command, folder: Path, env: Mapping[str, str] = {}) -> Sample:
    """A process inherits its parent's peak memory, so a small one stands between."""
    seconds, memory = run([sys.executable, "-Sc", _METER, *command], folder, env)[1].split()[-2:]
    return {"seconds": float(seconds), "memory": float(memory)}
