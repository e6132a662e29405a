"""A new kind of action needs its own code and one line in the table, and nothing else."""

import os
import subprocess
import sys
from pathlib import Path
from shutil import copytree, ignore_patterns

import surefoot

APPEND = """
from surefoot.actions.files import FileAction, FileKind
from surefoot.actions.text import as_text
from surefoot.core.actions import Strict


class Line(Strict):
    path: str
    line: str
    sudo: bool = False


class AppendAction(FileAction):
    append: Line

    @property
    def typed(self):
        return self.append.line + "\\n"

    def applied_to(self, text):
        return text and text + self.typed

    def taken_from(self, text):
        return text.replace(self.typed, "") if self.typed in text else None


class AppendLine(FileKind):
    name, description, arguments, shape = "append_line", "Add a line.", Line, AppendAction

    def new_text(self, context, call, action, filled, file):
        text = as_text(file.content)
        return text if filled.typed in text else text + filled.typed
"""
RUNBOOK = "{surefoot: 1, goal: Add, steps: [{title: Add, actions: [{append: {path: notes, line: second}}]}]}"


def test_a_new_kind_is_reviewed_applied_reported_and_undone(tmp_path):
    package = copytree(Path(surefoot.__file__).parent, tmp_path / "src/surefoot", ignore=ignore_patterns("static"))
    (package / "actions/append.py").write_text(APPEND)
    with (package / "actions/__init__.py").open("a") as table:
        table.write('from surefoot.actions.append import AppendLine; KINDS["append"] = AppendLine()\n')
    (tmp_path / "book.yaml").write_text(RUNBOOK)
    (notes := tmp_path / "notes").write_text("first\n")
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "src"), "SUREFOOT_HOME": str(tmp_path / "home")}

    def run(*arguments):
        command = [sys.executable, "-m", "surefoot", *arguments]
        return subprocess.run(
            command, env=env | {"SUREFOOT_LANGUAGE": "en"}, cwd=tmp_path, capture_output=True, text=True
        )

    assert "append notes" in run("apply", "book.yaml", "--host", "local").stdout
    id = run("apply", "book.yaml", "--host", "local", "--yes").stdout.split()[1].rstrip(":")
    assert notes.read_text() == "first\nsecond\n" and "+second" in run("report", id).stdout
    assert (run("undo", id, "--yes").returncode, notes.read_text()) == (0, "first\n")
