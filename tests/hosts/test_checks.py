"""Checks and planned commands in real shells, as a user who may not read everything."""

import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from surefoot.core.checks import CheckResult, result_of
from surefoot.hosts import script
from surefoot.hosts.checks import as_check
from surefoot.hosts.rewriting import as_command
from tests.hosts.kit import run

HOLDS, FAILS, CANNOT_TELL = CheckResult
SHELLS = {"bash": "bash", "old_bash": f"{sys.prefix}/bash44/bin/bash", "dash": "dash", "busybox": "busybox"}
# Given a `user`, Python would copy this whole process for each command.
NOBODY = [shutil.which("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(502 if self.path == "/broken" else 200)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(self.path.encode() + b"\n" + b"more text\n" * 200_000)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def addresses():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield {"site": f"http://127.0.0.1:{server.server_port}", "down": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        server.shutdown()


@pytest.fixture(params=SHELLS)
def shell(request, addresses):
    """Runs a text as a host does, in a folder with `file`, and with `unreadable` and `closed/file` out of reach."""
    if not (program := shutil.which(SHELLS[request.param])):
        pytest.skip(f"needs {request.param}")
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), "/usr/bin:/bin"
        folder.chmod(0o777)
        (folder / "closed").mkdir()
        for file in ("file", "unreadable", "closed/file"):
            (folder / file).write_text("x\n")
        (folder / "file").chmod(0o644)
        for hidden in ("unreadable", "closed"):
            (folder / hidden).chmod(0)
        if request.param == "busybox":
            (folder / "bin").mkdir(mode=0o755)
            subprocess.run([program, "--install", "-s", folder / "bin"], check=True)
            program, path = folder / "bin/sh", f"{folder}/bin:{path}"

        def shell(text, options=""):
            command = [*NOBODY, program, "-c", f'command set -o pipefail 2>/dev/null; :; {options} eval "$text"']
            environment = {"PATH": path, "text": text, **addresses}
            return subprocess.run(
                command, cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=60
            )

        shell.folder, shell.name = folder, request.param
        yield shell


STUBBORN = """sh -c 'trap "" PIPE; while echo y; do :; done 2>/dev/null; exit 7'"""
CHECKS = {
    HOLDS: [
        "grep -q x file",
        "! grep -q y file",
        "! grep -q x missing",
        "! grep -qs x missing",
        "! grep -q x missing/*.conf",
        "! cat missing | grep -q x",
        "! sh -c 'echo sudo: unable to resolve host web >&2; exit 1'",
        "! test -e missing",
        "! readlink missing",
        "! find file -exec grep -s -q y {} +",
        "test -d closed && ! test -r unreadable",
        "! command -v no-such-program",
        '[ -z "$(command -v no-such-program)" ]',
        '[ "$(grep -c y file)" = 0 ]',
        '[ "$(grep y file | wc -l)" -eq 0 ]',
        "grep -c y file | grep -qx 0",
        'n=$(grep -c y file)\n[ "$n" = 0 ]',
        "grep -q y file\n[ $? = 1 ]",
        "false || grep -q x file",
        "no-such-program || grep -q x file",
        "{ cat unreadable || cat file; } | grep -q x",
        "curl -fsS $down | grep -q Welcome || curl -fsS $site/Welcome | grep -q Welcome",
        "curl -fsS $site/Welcome | grep -q Welcome",
        "! curl -fsS $site/Welcome | grep -q Maintenance",
        "! curl -fsS $down",
        "yes | head -1 && echo next",
        f"{STUBBORN} | grep -q y",
        "{ yes; echo end; } | head -1 | grep -q y",
        "for w in a b; do grep -q $w file && exit 1; done; exit 0",
        "for w in a x; do grep -q $w file && break; done",
        "for w in a x b; do grep $w file; done | grep -q x",
        "for u in $down $site/up; do curl -fsS $u | grep -q up && break; sleep 0; done",
        "u=$down; until curl -fsS $u | grep -q up; do u=$site/up; sleep 0; done",
        "if grep -q y file; then false; fi",
        "absent() { grep -q y file; }; ! absent",
        "cd /; test -d etc # comment",
        "c=cd; $c /; test -d etc",
        "grep -q x <<E\n  $(cat file)\nE\ntrue",
        "sh -c '! grep -q y file'",
        "exec 9<file 8<file; cat <&9 | grep -q x; read -r a <&8",
        "set -eu; grep -q y file && exit 1; true",
        "sleep 3 >/dev/null 2>&1 & grep -q x file",
        "sh -c 'echo Permission denied >&2' 2>&1 | grep -q denied",
    ],
    FAILS: [
        "grep -q y file",
        "grep -q x missing",
        "! grep -q x file",
        "command -v no-such-program",
        "false\ntrue",
        "false && true\ntrue",
        "[ -f missing ] && grep -q x missing\ntrue",
        "! true\ntrue",
        "false | cat\ntrue",
        "grep y file | head -1",
        "for w in y x; do grep -q $w file; done",
        "for w in y x; do grep -q $w file; done && echo ok",
        "for w in y x; do grep -q $w file; done || exit 1",
        "for w in y x; do grep $w file; done | cat",
        "for w in x y; do ! grep -q $w file; done",
        "printf 'y\\nx\\n' | while read -r w; do grep -q $w file; done",
        "for w in a b; do grep -q $w file && break; done\ntrue",
        "for n in 1 2; do curl -fsS $down && break; sleep 0; done",
        "n=0; while [ $n -lt 2 ]; do n=$((n + 1)); if false; then break; fi; sleep 0; done",
        "if true; then false; true; fi",
        "(false; true)",
        "present() { grep -q $1 file; true; }; present y; present x",
        "sh -c 'false; true'",
        "sh -ec 'false && true; true'",
        "! curl -fsS $site/Maintenance | grep -q Maintenance",
        "curl -fsS $down | grep -q Welcome",
        "curl -fsS $site/broken | grep -qv Maintenance",
        '[ "$(curl -fsS $down)" -eq 200 ]',
        f"! {STUBBORN} | grep -q y",
        "! grep -c y file | grep -qx 0",
        "sh -c 'echo ok; exit 1' | grep -q ok",
        "false | true",
    ],
    CANNOT_TELL: [
        "no-such-program",
        "! no-such-program",
        "! readlink -e closed/file",
        '[ -z "$(readlink closed/file)" ]',
        "! mountpoint -q closed/file",
        "! test closed/file -nt /",
        "! find unreadable -exec grep -qs x {} +",
        r"! find unreadable -exec grep -s x {} \; | grep -q x",
        "! echo unreadable | xargs grep -qs x",
        "! command -v closed/file",
        "! ./file",
        'die="kill -9 \\$$"; ! sh -c "$die"',
        "! no-such-program 2>/dev/null | grep -q x",
        "! env A=1 no-such-program >/dev/null 2>&1",
        '[ -z "$(no-such-program 2>/dev/null)" ]',
        '[ -z "`no-such-program`" ]',
        '[ -z "${a:-$(no-such-program)}" ]',
        '[ "$(cat unreadable 2>/dev/null || echo 0)" = 0 ]',
        "no-such-program || false",
        "! { no-such-program || false; }",
        "if no-such-program; then exit 1; fi",
        "p=no-such-program; ! $p",
        "! eval no-such-program",
        "! grep x unreadable",
        "! grep -q x unreadable 2>/dev/null",
        "! grep -qs x unreadable missing",
        "! grep -qs x closed/file",
        "! grep -q x < unreadable",
        "! grep -qE '(' file",
        "! grep --no-such-option x file",
        "! cat unreadable | grep -q x",
        "! cat unreadable 2>&1 | grep -q x",
        "! test -e closed/file",
        "! timeout -s KILL 5 test -e closed/file",
        "! env -u A ionice -c idle stdbuf -o L test -e closed/file",
        'f=closed/file; [ ! -f "$f" ]',
        '[ ! -f "$(pwd)/closed/file" ]',
        "! ls closed/file",
        "! cd closed",
        "! grep -qs x */file",
        "for f in closed/*; do [ $f != closed/file ]; done",
        '[ -z "$(find closed -name file 2>/dev/null)" ]',
        "grep -q x unreadable && exit 1; exit 0",
        "grep -q x unreadable && exit 1 || test -e file",
        "! grep -rqs no-such-text . missing",
        "for f in unreadable file; do ! grep -q y $f; done",
        "has() { grep -q x $1; }; ! has unreadable",
        "sh -c '! grep -q x unreadable'",
        'f=unreadable; sh -c "! grep -q x $f"',
        "! curl -fsS $down | grep -q Maintenance",
        "! curl -fs $site/broken | grep -q Maintenance",
        '[ "$(curl -s $down | grep -c Maintenance)" = 0 ]',
        "! timeout 0.1 sleep 9",
        "echo 'unclosed",
    ],
}
IN_BASH = {
    HOLDS: ["[[ $(cat file) =~ ^(x|y)$ ]]", "(( $(wc -l <file) == 1 ))", "grep -q x <(cat file)", '[ "$(<file)" = x ]'],
    FAILS: ["a=(y x); for ((n = 0; n < 2; n++)); do grep -q ${a[n]} file; done"],
    CANNOT_TELL: [
        "[[ ! -e closed/file ]]",
        '[ -z "$(< unreadable)" ]',
        "(( $(grep -s x unreadable | wc -l) == 0 ))",
        "! grep -q x <(no-such-program)",
        "! grep x unreadable &>/dev/null",
    ],
}


@pytest.mark.parametrize("expected", CheckResult)
def test_what_a_check_says(shell, expected):
    checks = CHECKS[expected] + IN_BASH[expected] * ("bash" in shell.name)
    results = {check: result_of(shell(as_check(check)).returncode) for check in checks}
    assert {check: result for check, result in results.items() if result != expected} == {}


def test_a_check_keeps_its_output_and_says_why_it_cannot_tell(shell):
    done = shell(as_check("sh -c 'echo out; echo err >&2; exit 3'\necho next"))
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\nnext\n", "err\n")
    assert shell(as_check("! test -e closed/file")).stderr == "cannot tell: closed/file: Permission denied\n"


def test_a_plain_check_says_the_same_without_its_subshells(shell):
    programs = ["grep -q x file", "grep y file", "grep -s x unreadable", "cat missing closed/file", "no-such-program"]
    programs += ["test -e closed/file", "test -e missing", "test -f file", "false", "cat <unreadable", "ls closed/*"]
    programs += ["cat file >closed/new", "ls $nothing 2>&1", "exit 0", "cd closed", ": <missing"]
    chance, in_place = random.Random(shell.name), 0
    for _ in range(30):
        words = (chance.choice(["", "", "! "]) + each for each in chance.choices(programs, k=3))
        check = "".join(each + chance.choice([" && ", " || ", "\n"]) for each in words) + chance.choice(programs)
        text = as_check(check)
        if (apart := text.replace('sf_check_in_place "$@"', 'sf_check "$@"')) != text:
            one, other, in_place = shell(text), shell(apart), in_place + 1
            assert (one.returncode, one.stdout, one.stderr) == (other.returncode, other.stdout, other.stderr), check
    assert in_place > 4


def test_a_chain_ends_at_the_first_check_that_does_not_hold(shell):
    done = shell(script.chain(["echo a | cat", "! grep -s x unreadable", "echo c"], "/"))
    assert (result_of(done.returncode), done.stdout) == (CANNOT_TELL, "a\n/")


async def test_on_a_server_a_refused_sudo_tells_nothing(connect, shared_server):
    hosts = {login: connect(shared_server.name + login, shared_server.config) for login in ("", "-plain")}
    for login, check, expected in [
        ("-plain", "! sudo -n grep -q root /etc/shadow 2>/dev/null", CANNOT_TELL),
        ("-plain", '[ -z "$(sudo -n nft list ruleset 2>&-)" ]', CANNOT_TELL),
        ("-plain", "! /usr/sbin/iptables -S | grep -q 'dport 23'", CANNOT_TELL),
        ("-plain", "! test -e /root/.ssh", CANNOT_TELL),
        ("-plain", "! journalctl -u ssh | grep -q Failed", CANNOT_TELL),
        ("-plain", "! journalctl -q -u ssh | grep -q Failed", CANNOT_TELL),
        ("-plain", "! getent shadow root", CANNOT_TELL),
        ("-plain", "! crontab -u root -l", CANNOT_TELL),
        ("", "! sudo -u www-data test -e /root/.ssh", CANNOT_TELL),
        ("", "! sudo --user www-data readlink -e /root/.ssh", CANNOT_TELL),
        ("", "! sudo -nu www-data grep -qs ssh /root/.ssh/authorized_keys", CANNOT_TELL),
        ("", "! sudo -u www-data test -r /root/.ssh && ! sudo -u www-data [ -f /var/www/missing ]", HOLDS),
        ("", "! sudo getent shadow nobody-here && ! sudo journalctl -q -u ssh | grep -q Nothing", HOLDS),
        ("", "! sudo no-such-program | grep -q x", CANNOT_TELL),
        ("", "! sudo grep -q ssh /root/.ssh/*", CANNOT_TELL),
        ("", "sudo sh -c '! no-such-program | grep -q x'", CANNOT_TELL),
        ("", "! sudo iptables -S | grep -q 'dport 23'", HOLDS),
        ("", "! sudo test -e /root/missing && ! sudo grep -q x /root/missing", HOLDS),
        ("", "! dpkg -l telnet | grep -q ^ii && ! systemctl is-active telnet | grep -qx active", HOLDS),
        ("", "for s in telnet ssh; do systemctl is-active $s; done", FAILS),
    ]:
        exit_code, output = await run(hosts[login], check, check=True)
        assert result_of(exit_code) == expected, (check, output)


PLANNED = {
    "sh -c 'exit 3' && echo reload\necho done": (3, ""),
    "true && false && echo reload\necho done": (1, ""),
    "! true\necho done": (1, ""),
    "[ -f file ] && false && echo reload\necho done": (1, ""),
    "for n in 1 2; do false && echo $n; done\necho done": (1, ""),
    "for w in y x; do grep $w file; done && echo done": (1, ""),
    "(false; echo made) && echo done": (1, ""),
    "step() { false && echo reload; echo done; }; step": (1, ""),
    "cat <<E && false && true\n  $(cat file)\nE\necho done": (1, "  x\n"),
    "[ -f missing ] && rm missing\necho done": (0, "done\n"),
    "! grep -q x file && echo add\ncommand -v no-such-program && echo old\necho done": (0, "done\n"),
    "cat file | grep -q y && echo found\necho done": (0, "done\n"),
    "for f in a b; do [ -f $f ] && rm $f; done\necho done": (0, "done\n"),
    "false && echo reload || echo fallback\necho done": (0, "fallback\ndone\n"),
    "{ false && true; } || { echo cleanup; exit 4; }": (4, "cleanup\n"),
    "false && echo reload\necho $?": (0, "1\n"),
    "set +e; false && echo reload\necho done": (0, "done\n"),
    "for c in false true; do $c && break; done; echo done": (0, "done\n"),
    "works() { false && true; }; if works; then echo yes; else echo no; fi": (0, "no\n"),
    "cat <<E | \\\n  cat && false && true\ntext\nE\necho done": (1, "text\n"),
    "yes | head -1 && echo next": (0, "y\nnext\n"),
    "curl -fsS $site/up | head -1 && echo next": (0, "/up\nnext\n"),
}


def test_a_planned_command_stops_at_what_set_e_overlooks(shell):
    results = {text: shell(as_command(text, strict=True), "set -e;") for text in PLANNED}
    assert {text: (done.returncode, done.stdout) for text, done in results.items()} == PLANNED


# Each `@` becomes a number of its own, so the files that are left show which parts ran, and what they saw.
PARTS = ["touch t@", "false", "true", "v=@", 'echo "$v $? $#" >>f@', "A=@ printenv A >>f@", "cat >>f@", "exit 3"]
PARTS += ["set -- a b", "ls missing 2>>f@", "umask 077", "no-such-program 2>/dev/null"]
FORMS = ["{}; {}", "{}\n{}", "{} && {}", "{} || {}", "! {{ {}; }}; {}", "( {} ) 2>&1; {}", "g@() {{ {}; }}; g@ 1; {}"]
FORMS += ["if {}; then {}; fi", "for n in 1 2; do {}; done; {}", "case a in a) {};; esac && {}", 'v="$( {} )"; {}']
FORMS += ["{{ {}; echo @; }} | {{ cat >>f@; {}; }}", "{{ cat <<E >>f@ && {{ {}; }}; }}\n $(echo a | cat)\nE\n{}"]


def random_script(chance, depth, parts=PARTS, forms=FORMS):
    if not depth:
        return chance.choice(parts).replace("@", str(chance.getrandbits(32)))
    form = chance.choice(forms).replace("@", str(chance.getrandbits(32)))
    # A line end inside the last form would start its here-document early.
    first = random_script(chance, chance.randrange(depth) * ("<<" not in form), parts, forms)
    return form.format(first, random_script(chance, depth - 1, parts, forms))


def effects(shell, text, options=""):
    before = set(shell.folder.iterdir())
    done = shell(text, options)
    made = {path: (path.stat().st_mode, path.read_bytes()) for path in set(shell.folder.iterdir()) - before}
    for path in made:
        path.unlink()
    return done.returncode, done.stdout, made


def test_rewriting_changes_nothing_that_a_command_does(shell):
    chance = random.Random(shell.name)
    for _ in range(12):
        text = random_script(chance, 4)
        plain = effects(shell, text)
        assert effects(shell, as_command(text, strict=False)) == plain, text
        code, *rest = effects(shell, as_check(text))
        assert rest == list(plain[1:]) and (code or not plain[0]), text
        # A planned command may only stop earlier, and then it has failed.
        planned, stopping = effects(shell, as_command(text, strict=True), "set -e;"), effects(shell, text, "set -e;")
        assert planned == stopping or (planned[0] and planned[2].keys() <= stopping[2].keys()), text


def test_a_check_never_holds_past_something_that_it_could_not_see(shell):
    blind = ["no-such-program", "grep -s x unreadable", "test -e closed/file", "cat <unreadable"]
    forms = ["! {{ {}; }}", "{{ {}; }} 2>/dev/null", "{{ {}; }} | cat", '[ -z "$( {} )" ]', "( {} ) || true"]
    forms += ["if {}; then :; fi", "for n in 1; do {}; done", "{}\ntrue", "true && {}", "{{ {}; }} | grep -q y"]
    chance = random.Random(shell.name)
    for _ in range(15):
        text = chance.choice(blind)
        for form in chance.choices(forms, k=3):
            text = form.format(text)
        assert result_of(shell(as_check(text)).returncode) == CANNOT_TELL, text
