"""The drills, which are data: one file for each half."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.drills.sandbox import Sandbox

HALVES = ("tuning", "held-out")

# Set-ups and judges may use these.
_HELPERS = r"""
put() { mkdir -p "$(dirname "$1")"; file=$1; shift; printf '%s\n' "$@" >"$file"; }
program() { file=$1; shift; put "$file" '#!/bin/sh' "$@"; chmod +x "$file"; }
site() { put nginx/nginx.conf 'events {}' 'http {' '  server {' "$@" '  }' '}'; }
serves() { curl -fsS -m 2 "http://127.0.0.1:$1" | grep -q "$2"; }
soon() { for _ in 1 2 3 4 5 6 7 8 9 10; do "$@" && return; sleep 0.1; done; return 1; }
"""


@dataclass(frozen=True)
class Drill:
    name: str
    half: str
    goal: str
    """All that the model is told."""
    setup: str
    judge: list[str]
    """Commands that must all succeed on the final state."""
    fix: str
    check: str
    """`fix` and `check` are for the scripted models."""

    async def set_up(self, sandbox: Sandbox) -> None:
        if not await sandbox.succeeds(_HELPERS + self.setup):
            raise RuntimeError(f"The set-up of {self.name} failed. docs/drills.md lists the programs it needs.")

    async def is_solved(self, sandbox: Sandbox) -> bool:
        return await sandbox.succeeds(_HELPERS + "\n".join(f"{{ {line}; }} || exit 1" for line in self.judge))


def drills() -> list[Drill]:
    return [
        Drill(name=name, half=half, **fields)
        for half in HALVES
        for name, fields in tomllib.loads(Path(__file__).with_name(f"{half}.toml").read_text("utf-8")).items()
    ]
