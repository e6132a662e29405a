"""The job that every contender does, and the judge of its end state."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import require


class Step(NamedTuple):
    title: str
    command: str
    check: str


STEPS = (
    Step("Create the release folder", "mkdir -p releases/v2", "test -d releases/v2"),
    Step(
        "Write its settings",
        r"printf 'workers=4\nlog=info\n' > releases/v2/app.conf",
        "grep -qx workers=4 releases/v2/app.conf",
    ),
    Step("Move to port 8080", "perl -pi -e 's/^port=80$/port=8080/' site.conf", "grep -qx port=8080 site.conf"),
    Step("Switch to the release", "ln -sfn releases/v2 current", "test -f current/app.conf"),
    Step("Reload the app", "./reload", "grep -qx port=8080 running"),
)


def prepare(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "site.conf").write_text("name=shop\nport=80\n")
    (folder / "reload").write_text("#!/bin/sh\ncat site.conf current/app.conf >> running\n")
    (folder / "reload").chmod(0o755)


def require_done(folder: Path, who: str) -> None:
    """`running` also shows that the reload came last, and only once."""
    running = folder / "running"
    done = running.exists() and running.read_text() == "name=shop\nport=8080\nworkers=4\nlog=info\n"
    require(done and (folder / "current").resolve() == (folder / "releases/v2").resolve(), f"{who} left the job undone")
