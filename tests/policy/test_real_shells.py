"""Real shells run random text that was proved a read. It names no program but two stubs and echo."""

import random
import shutil
import subprocess
import sys

import pytest

from surefoot.policy.shell import analyse

PIECES = [
    *(
        "ls",
        "ls",
        "ls ",
        "echo ",
        "mark",
        "mark",
        " mark",
        "x",
        "x=",
        "$x",
        "${x",
        ":-",
        "E",
        "\nE\n",
        "-v",
        "2",
    ),
    *" \n\t;&|(){}<>'\"`\\$#!=*,",
    *("\\\n", "$(", "$((", "))", "&&", "||", "<<E", "<<'E'", "<<-E", "<<<", "&>/dev/null", ">&2", "$'", "; "),
    *(
        "[[ ",
        " ]]",
        "[ ",
        " ]",
        "if ",
        "; then ",
        "; fi",
        "case x in ",
        ";; esac",
        "for x in ",
        "; do ",
        "; done",
    ),
]
SEEDS = [
    "ls x mark",
    "echo 'x; mark' \"; mark\"",
    "ls # x; mark\nls",
    "ls <<E\nmark\nE\nls",
    "ls <<'E'\n$(mark)\nE\nls",
    'echo "$(ls mark)" `ls mark`',
    "echo ${x:-mark} \\; mark",
    "[[ -f mark || -d mark ]]",
    "x=mark; x=ls; $x mark",
    "if ls mark; then ls mark; fi",
    "case mark in mark) ls mark;; esac",
    "for x in mark; do { ls $x; }; done",
    "echo $(ls <<E\nmark\nE\n) mark",
    "! { ls mark; }",
    "{ ls <<E; }; ls 'a\nE\n'\nmark\nE",
    "ls <<E <<-F; ls\nmark\nE\n\tmark\n\tF\nls",
    "ls <<E | ls 'a\nE\nmark'\nmark\nE",
    'echo "$(case x in x) ls mark;; esac) ; mark"',
    "echo $(ls <<'E'\n) mark\nmark\nE\n)",
    "echo $(ls # ) ; mark\n)",
    "ls <<E\n `ls` \\$(mark) $(ls\n)\nE",
]


def proved_reads(seed, count):
    chance, found = random.Random(seed), set()
    while len(found) < count:
        text = chance.choice(SEEDS)
        for _ in range(chance.randint(1, 4)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.choice((0, 0, 1)) :]
        if text not in found and analyse(text).read_only:
            found.add(text)
            yield text


def changes_made(shell, commands, folder):
    programs, work = folder / "programs", folder / "work"
    programs.mkdir()
    work.mkdir()
    for name, body in (("ls", ""), ("mark", ": > marked")):
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    for command in commands:
        subprocess.run(
            [shutil.which(shell), *["sh"] * (shell == "busybox"), "-c", command],
            cwd=work,
            env={"PATH": str(programs)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
        )
        for made in list(work.iterdir()):
            made.unlink()
            yield command


@pytest.mark.parametrize(
    "shell", ["bash", pytest.param(f"{sys.prefix}/bash44/bin/bash", id="old_bash"), "dash", "busybox"]
)
def test_what_is_proved_a_read_changes_nothing(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    control = "ls; mark"
    assert list(changes_made(shell, [*proved_reads(1, 400), control], tmp_path)) == [control]
