import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.policy.shell import analyse
from surefoot.views.words import Words

SHARED = Path(__file__).parents[3] / "shared/data/commands.jsonl"
seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)


def labelled(name):
    lines = (Path(__file__).with_name("commands") / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines[1:]]


READS, CHANGES = labelled("reads.txt"), labelled("changes.txt")

# Each runs the command in place of HOLE.
CONSTRUCTS = [
    "READ; HOLE",
    "HOLE\nREAD",
    "READ && HOLE",
    "READ || HOLE",
    "READ | HOLE",
    "READ |& HOLE",
    "READ & HOLE",
    "READ # note\nHOLE",
    "( HOLE )",
    "{ HOLE; } 2>/dev/null",
    "! { HOLE; }",
    "if HOLE; then READ; fi",
    "if READ; then READ; elif READ; then HOLE; fi",
    "if READ; then READ; else HOLE; fi",
    "while HOLE; do READ; done",
    "until READ; do HOLE; done",
    "for i in a b; do HOLE; done",
    "for i in $( HOLE ); do READ; done",
    "case a in b) READ;; *) HOLE;; esac",
    'case "$( HOLE )" in a) READ;; esac',
    "echo $( HOLE )",
    'echo "a $( HOLE ) b"',
    "echo `HOLE`",
    'echo "${a:-$( HOLE )}"',
    "echo ${a:-`HOLE`}",
    "echo $(( $( HOLE ) ))",
    "a=$( HOLE )",
    "export LANG=$( HOLE )",
    "cat <( HOLE )",
    "echo > >( HOLE )",
    'cat <<< "$( HOLE )"',
    "cat <<END\n  $( HOLE )\nEND\ntrue",
    "cat <<END\n`HOLE`\nEND\ntrue",
    "cat <<END | sh -c QUOTED\na\nEND\ntrue",
    '[ -n "$( HOLE )" ]',
    "[[ -n $( HOLE ) ]]",
    "f() { HOLE; }; f",
    "sh -c QUOTED",
    "sudo env timeout 5 bash -ec QUOTED",
    "find . -exec sh -c QUOTED \\;",
    "ls | xargs sh -c QUOTED",
    "eval QUOTED",
]


def compose(command, constructs, read):
    for construct in constructs:
        construct = construct.replace("READ", read)
        command = construct.replace("HOLE", command).replace("QUOTED", shlex.quote(command))
    return command


def test_reads_are_proved():
    assert {command: str(analyse(command).reason) for command in READS if not analyse(command).read_only} == {}


def test_changes_are_not():
    assert [command for command in CHANGES if analyse(command).read_only] == []


def test_every_reason_has_words():
    for reason in (analyse(command).reason for command in READS + CHANGES):
        assert all(Words(language)(reason.code, **reason.values) for language in ("en", "zh"))


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared commands")
def test_the_shared_commands():
    rows = [json.loads(line) for line in SHARED.read_text().splitlines()]
    assert [row for row in rows if not row["read_only"] and analyse(row["command"]).read_only] == []
    reads = [analyse(row["command"]).read_only for row in rows if row["read_only"]]
    assert sum(reads) >= 0.95 * len(reads)


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_each_construct_tells_a_read_from_a_change(construct):
    beyond = any(mark in construct for mark in ("${a:-", "$((", "export", "> >", "f()", "eval"))
    assert analyse(compose("uptime", [construct], "id")).read_only != beyond
    assert not analyse(compose("touch a", [construct], "id")).read_only


@seeded
@given(
    st.sampled_from([command for command in CHANGES if not set(command) & set("#`\\\n")]),
    st.lists(st.sampled_from(CONSTRUCTS), min_size=1, max_size=3),
    st.sampled_from([command for command in READS if not set(command) & set("#\n") and command[-1] != ";"]),
)
def test_a_change_among_reads_is_never_a_read(change, constructs, read):
    assert not analyse(compose(change, constructs, read)).read_only


@pytest.mark.parametrize(
    ("command", "good", "bad"),
    [
        ('curl -fsS "http://127.0.0.1:$v/"', "8080", "80@example.com"),
        ("curl -fsS http://127.0.0.1/$v", "health", "a -o b"),
        ('find "$v" -name core', "/srv/my app", "-delete"),
        ("sort $v", "/srv/a /srv/b", "/srv/a -o /srv/b"),
        ('sed -n "${v}p" a', "12", "w b"),
        ('systemctl "$v" app', "status", "stop"),
        ("$v a", "cat", "rm"),
        ("echo $((v + 1))", "41", "a[$(rm b)]"),
        ('ls > "$v"', "/dev/null", "b"),
    ],
)
def test_a_variable_is_judged_by_its_value(command, good, bad):
    assert analyse(command, variables={"v": good}).read_only
    assert not analyse(command, variables={"v": bad}).read_only
    assert not analyse(command).read_only


@pytest.mark.parametrize("variables", [{}, {"port": "$(rm a); '\"", "root": "-v"}])
def test_a_value_stays_text(variables):
    for command in ('grep -qx "port=$port" /etc/app.conf', 'test -f "$root/app.conf"'):
        assert analyse(command, variables=variables).read_only


def test_a_variable_that_steers_programs_spoils_the_proof():
    assert not analyse("ls", variables={"LD_PRELOAD": "/tmp/a.so"}).read_only


@pytest.mark.parametrize(
    "command",
    [
        "sudo ls",
        "ls | /usr/bin/sudo tee a",
        "echo $(env sudo id)",
        "sh -c 'sudo id'",
        "nohup sudo id",
        "sudo ls '",
    ],
)
def test_sudo_is_found_anywhere(command):
    assert analyse(command).sudo


@pytest.mark.parametrize("command", ["grep sudo /etc/group", "echo 'sudo rm'", "apt install sudo"])
def test_the_word_sudo_is_no_call(command):
    assert not analyse(command).sudo


@pytest.mark.parametrize(
    "check",
    [
        *(
            "",
            "true",
            ":",
            "echo ok",
            "exit 0",
            "! false",
            "x &",
            "[ 1 = 1 ]",
            'echo "$(x)"',
            "sh -c 'x || true'",
        ),
        *(
            "x || echo FAIL",
            "x && echo ok || echo no",
            "x || true",
            "x; echo $?",
            "x || exit 0",
            "x && found=1; exit 0",
        ),
        *("if x; then echo a; else echo b; fi", "if x; then echo a; fi"),
        *("cat x | tail", "x 2>&1 | wc -l", "x | awk '{print $1}'", "x | head -1 && echo ok"),
        "for a in b c; do x || echo no; done",
    ],
)
def test_a_check_that_cannot_fail(check):
    assert not analyse(check).can_fail


@pytest.mark.parametrize(
    "check",
    [
        *(
            "grep -q a b",
            "test -f a",
            "x | grep y",
            "x && echo ok",
            "cp a b && echo ok",
            "x || exit 1",
            "cat file",
        ),
        *(
            "false",
            "! x",
            "echo a; x",
            "set -e; x; echo ok",
            "x || { echo no; exit 1; }",
            "x; exit $?",
            "a=$(x)",
        ),
        *(
            "if x; then echo a; else exit 1; fi",
            "x | awk '{exit $1 < 5}'",
            "set -o pipefail; x | tail",
            "x '",
        ),
        *("for a in b c; do x || exit 1; done; echo ok", "x && echo ok || (echo no; false)", '[ "$a" = b ]'),
        *("x && y 2>/dev/null | tail", "x && exit 0; exit 1", "x | sort -c"),
        *("x; echo done", "x; exit 0", "(x || exit 1); echo done", "for i in 1 2; do x && break; sleep 1; done; true"),
    ],
)
def test_a_check_that_can_fail(check):
    assert analyse(check).can_fail


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "$(" * 3000 + "ls" + ")" * 3000,
        "{ " * 3000 + "ls" + "; }" * 3000,
        "sudo " * 5000 + "ls",
        "for a in 1 2 3 4 5 6 7 8; do " * 12 + "ls" + "; done" * 12,
        "a=xxxxxxxx; " + "a=$a$a; " * 60,
        "cat " + "<<A " * 500,
        "ls " * 50_000,
        "ls \0",
    ],
    ids=range(8),
)
def test_a_monstrous_command_is_a_change(command):
    assert not analyse(command).read_only


@seeded
@given(
    st.lists(
        st.sampled_from([*"$(){}[]<>|&;'\"`\\\n #=*\udcff中", "ls ", "if ", "<<A", "A", "sed ", "-"]),
        max_size=14,
    )
)
def test_nothing_makes_the_analysis_raise(pieces):
    assert analyse("".join(pieces)).reason.model_dump_json()
