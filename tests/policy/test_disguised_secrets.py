"""Secrets behind colours, other encodings and quoting."""

import base64
import html
import json
import re
import shutil
import subprocess
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.actions.output import OutputSink
from surefoot.actions.text import as_text, safe_diff
from surefoot.policy.secrets.redaction import Redactor
from tests.policy.test_redaction import HIDDEN, ORDINARY, redactor, seeded, unmarked
from tests.support.harness import run
from tests.support.script import call
from tests.support.secrets import armour

SECRET = "Zq81vK7mXw"
NOTES = f"# 说明\n数据库密码：{SECRET}\nport=80\npassword={SECRET}\n账号,密码\nroot,{SECRET}\n"


def shown(data, size=5):
    """What the user saw, and what the model got."""
    live = []
    sink = OutputSink(redactor, live.append)
    for at in range(0, len(data), size):
        sink.feed(data[at : at + size])
    result = sink.finish()
    return "".join(live).replace("\0", ""), result.replace("\0", "")


def coloured(text):
    return re.sub(r"[A-Za-z]{3,}|[:=]", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", text)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["gbk", "big5", "utf-16", "utf-16-le", "utf-16-be"])
def test_an_encoding_hides_no_secret_from_the_redactor(encoding, end):
    notes = NOTES.translate(str.maketrans("说数据库码账号", "說數據庫碼賬號")) if encoding == "big5" else NOTES
    data = notes.replace("\n", end).encode(encoding)
    for text in shown(data):
        assert "port=80" in text and text.count("[REDACTED-") == 3 and not re.search("Zq|Xw", text)
    assert redactor.restore(redactor.redact(as_text(data)) + "#", as_text(data)) == as_text(data) + "#"
    assert SECRET not in safe_diff(redactor, "a", data, data + b"more\n").replace("\0", "")


def test_colour_changes_nothing_about_what_is_hidden():
    for text in [*map(unmarked, HIDDEN), *ORDINARY, "\n".join(armour("PRIVATE" + " KEY"))]:
        hidden = re.sub(r"\x1b\[[\d;]*[mK]", "", redactor.redact(coloured(text)))
        assert re.sub(r"-\w{12}]", "", hidden) == re.sub(r"-\w{12}]", "", redactor.redact(text))


def test_a_long_tables_end_is_hidden_too():
    rows = "".join(f"user{n},{SECRET}{n}\n" for n in range(5000))
    assert SECRET not in shown(f"name,password\n{rows}".encode(), 4096)[1]


async def test_a_session_sees_through_colour_and_encoding(bench):
    (bench.work / "notes").write_bytes(NOTES.encode("gbk"))
    await bench.start(
        [run("grep -a --color=always -e password -e '^' notes"), call("read_file", path="notes")], "Ok."
    ).send()
    assert [result.count("[REDACTED-") for result in bench.results()] == [3, 3]


@pytest.mark.parametrize("shell", ["bash", "dash", "busybox sh"])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("secret", ["Hx7'kq Lm9$zz", "'Hx7''\\\"`Lm9!", "Hx7\t密é(Lm9)", "Hx7abc\nLm9'def"])
def test_a_known_secret_stays_hidden_when_a_shell_quotes_it(shell, locale, secret):
    if not (program := shutil.which(shell.split()[0])):
        pytest.skip(f"{shell} is not installed")
    script = 'set -x; test -n "$pw"; q=$(printf %q "$pw"); export -p; set'
    command = [program, *shell.split()[1:], "-c", f"exec 2>&1; {script}"]
    output = as_text(
        subprocess.run(command, env={"pw": secret, "LC_ALL": locale}, capture_output=True, check=False).stdout
    )
    assert "Lm9" in output
    assert not re.search("Hx7|Lm9", Redactor(b"key", lambda: [secret]).redact_literals(output))


@pytest.mark.parametrize("secret", ["Hx7  Lm9", " Hx7\tab Lm9 ", "Hx7' \t Lm9$"])
def test_a_known_secret_stays_hidden_when_a_shell_splits_it(secret):
    command = ["bash", "-c", "exec 2>&1; set -x; echo $pw; printf %s $pw"]
    output = as_text(subprocess.run(command, env={"pw": secret}, capture_output=True, check=True).stdout)
    assert output.count("Lm9") == 4
    assert not re.search("Hx7|Lm9", Redactor(b"key", lambda: [secret]).redact_literals(output))


@seeded
@given(st.text("'\"\\$ &<+/=#é密😀a", max_size=8))
def test_a_known_secret_stays_hidden_when_a_program_escapes_it(middle):
    secret = f"Hx7{middle}Lm9"
    known = Redactor(b"key", lambda: [secret])
    for escape in (json.dumps, lambda text: json.dumps(json.dumps(text)), quote, quote_plus, html.escape, ascii):
        assert not re.search("Hx7|Lm9", known.redact(escape(secret)))
    assert known.redact("Hx7 and Lm9") == "Hx7 and Lm9"


@pytest.mark.parametrize("before", [b"", b"a:", b"ab:", b"abc:"])
def test_any_known_secret_is_hidden_in_base64_and_hex(before):
    data = before + b"correct horse!"
    assert "[REDACTED-" in redactor.redact(base64.b64encode(data).decode())
    assert "[REDACTED-" in redactor.redact(data.hex())
