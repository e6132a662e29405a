"""Reading, writing and undoing files."""

import os
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.actions.text import as_bytes, as_text, occurrences, replaced, safe_diff
from surefoot.core import events as ev
from surefoot.core.text import unified_diff
from surefoot.policy.secrets.redaction import Redactor
from tests.support.harness import propose, step
from tests.support.script import call

GBK = "# 端口\r\nport=80\r\n".encode("gbk")


def edit(path, old, new, **more):
    return call("edit_file", path=str(path), old_text=old, new_text=new, **more)


def write(path, content, **more):
    return call("write_file", path=str(path), content=content, **more)


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ({"offset": 300, "limit": 2}, "300\n301\n"),
        ({"offset": -2}, "499\n500\n"),
        ({"offset": -3, "limit": 1}, "498\n"),
        ({"limit": 1}, "1\n"),
    ],
)
async def test_reading_part_of_a_file(bench, window, expected):
    (bench.work / "f").write_text("".join(f"{n}\n" for n in range(1, 501)))
    await bench.start(call("read_file", path="f", **window), "Ok.").send()
    heading, text = bench.results()[0].split("\n", 1)
    assert (heading.startswith("part of file"), text) == (True, expected)


async def test_a_read_is_limited_and_a_tail_keeps_the_end(bench):
    (bench.work / "f").write_text("".join(f"{n} {'x' * 500}\n" for n in range(900)))
    await bench.start([call("read_file", path="f"), call("read_file", path="f", offset=-800)], "Ok.").send()
    head, tail = bench.results()
    assert max(len(head), len(tail)) < 66_000 and "\n0 x" in head and "\n899 x" in tail


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=50), st.binary(max_size=50))
def test_every_byte_outside_an_edit_stays(before, after):
    text = as_text(before + b"<<old text>>" + after)
    edited = replaced(text, *occurrences(text, "<<old text>>"), "<<old text>>", "new")
    assert as_bytes(edited) == before + b"new" + after


@pytest.mark.parametrize(
    ("content", "change", "expected"),
    [
        (b"a\r\nb\r\nc\r\n", edit("f", "a\nb", "x\ny\nz"), b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", edit("f", "\nb", "\nc"), b"a\r\nc\r\n"),
        (b"a\nb\r\nc", edit("f", "a", "x\ny"), b"x\ny\nb\r\nc"),
        (b"a\r\n", write("f", "x\ny\n"), b"x\r\ny\r\n"),
        (GBK, edit("f", "port=80", "port=81"), GBK.replace(b"80", b"81")),
        (GBK, edit("f", "port=80", "端口"), GBK),
        ("縗n".encode("gbk"), edit("f", "\\", "/"), "縗n".encode("gbk")),
        (b"aaa", edit("f", "aa", "b"), b"aaa"),
        (b"abc", edit("f", "x", "b"), b"abc"),
    ],
)
async def test_edits(bench, content, change, expected):
    (bench.work / "f").write_bytes(content)
    trace = await bench.start(call("read_file", path="f"), change, "Ok.", permission="full").send()
    assert ((bench.work / "f").read_bytes(), trace.statuses[1]) == (expected, "failed" if expected == content else "ok")


async def test_a_file_changed_since_the_approved_diff_is_not_written(bench):
    (file := bench.work / "f").write_text("a\n")

    def meddle(question):
        assert question.diff.endswith("-a\n+b\n")
        file.write_text("a\nmine\n")
        return "allow"

    trace = await bench.start(edit("f", "a", "b"), "Oh.").send("Go", meddle)
    assert (file.read_text(), trace.statuses) == ("a\nmine\n", ["failed"])
    assert (await bench.undo()).codes == ["run.nothing_to_undo"]


@pytest.mark.parametrize(("content", "limit"), [(b"a\nb\n", 1), (GBK, 9)])
async def test_a_file_seen_in_part_is_not_overwritten(bench, content, limit):
    (bench.work / "f").write_bytes(content)
    await bench.start(call("read_file", path="f", limit=limit), write("f", "a\n"), "Oh.", permission="full").send()
    assert ((bench.work / "f").read_bytes(), "seen only in part" in bench.results()[1]) == (content, True)


async def test_files_that_are_never_written(bench):
    """The critical file is reached only through an edit that could not match."""
    (bench.work / "linked").write_text("x")
    os.link(bench.work / "linked", bench.work / "twin")
    (bench.work / "innocent").symlink_to("/etc/passwd")
    (bench.work / "settings").symlink_to(bench.home)
    turns = [
        write("linked", "y"),
        write(".", "y"),
        edit("innocent", "no such line", ""),
        write("settings/config.toml", ""),
    ]
    trace = await bench.start(*turns, "Oh.", permission="full").send()
    assert (trace.statuses, trace.of(ev.FileChanging)) == (["failed", "failed", "refused", "refused"], [])


async def test_a_symlink_does_not_hide_a_secret_file(bench):
    (bench.work / ".ssh").mkdir()
    (bench.work / ".ssh/id_rsa").write_text("the-key")
    (bench.work / "notes").symlink_to(".ssh/id_rsa")
    await bench.start(call("read_file", path="notes"), "Oh.").send("Go", "deny")
    assert "the-key" not in bench.results()[0]


async def test_a_link_to_a_name_that_is_not_text_is_read_and_not_written(bench):
    (bench.work / "\udcc5\udce4").write_text("the-text")
    (bench.work / "link").symlink_to("\udcc5\udce4")
    await bench.start(call("read_file", path="link"), call("write_file", path="link", content="x"), "Oh.").send("Go")
    read, write = bench.results()
    assert "the-text" in read and r"\xc5\xe4" in write and (bench.work / "link").read_text() == "the-text"


async def test_undo_restores_bytes_and_keeps_a_later_mode(bench):
    originals = {"gbk": GBK, "crlf": b"a\r\nb\r\n", "target": b"old\n"}
    for name, content in originals.items():
        (bench.work / name).write_bytes(content)
    (bench.work / "link").symlink_to("target")
    (bench.work / "crlf").chmod(0o640)
    if os.geteuid() == 0:
        os.chown(bench.work / "crlf", 1234, 5678)
    before = (bench.work / "crlf").stat()
    turns = [
        edit("gbk", "80", "81"),
        edit("gbk", "81", "82"),
        write("crlf", "c\n"),
        write("link", "new\n"),
        write("made", "x"),
    ]
    looks = [call("read_file", path="crlf"), call("propose_command", command="cat link")]
    trace = await bench.start(
        looks, turns, call("propose_command", command="chmod 600 crlf"), "Done.", permission="full"
    ).send()
    assert (trace.statuses, (bench.work / "target").read_text()) == (["ok"] * 8, "new\n")
    await bench.restart()
    undone = await bench.undo()
    assert (undone.exit_code, undone.of(ev.UndoPreview)[0].commands) == (0, ("chmod 600 crlf",))
    assert {name: (bench.work / name).read_bytes() for name in originals} == originals
    after = (bench.work / "crlf").stat()
    assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (0o600, before.st_uid, before.st_gid)
    assert (bench.files, (bench.work / "link").is_symlink()) == (["crlf", "gbk", "link", "target"], True)
    assert "run.nothing_to_undo" in (await bench.undo()).codes


@pytest.mark.parametrize("meddling", ["after", "between"])
async def test_undo_refuses_after_drift(bench, meddling):
    (file := bench.work / "f").write_text("1\n")
    bench.start([edit("f", "1", "2"), write("other", "x")], "Ok.", edit("f", "2", "3"), "Ok.", permission="full")
    for moment in ("between", "after"):
        await bench.send()
        if moment == meddling:
            file.write_text(file.read_text() + "theirs\n")
    assert ((await bench.undo()).codes, bench.files) == (["undo.needs_a_look"], ["f", "other"])
    undone = await bench.undo("undo", ask=True)
    assert (undone.exit_code, undone.of(ev.UndoEnded)[0].problems[0].code) == (1, "undo.changed_since")
    assert (file.read_text(), bench.files) == ("3\ntheirs\n", ["f"])


async def test_undo_one_step_while_a_failed_plan_waits(bench):
    def writing(name):
        return {"title": name, "actions": [{"write": {"path": name, "content": "x"}}]}

    bench.start(propose(writing("a"), writing("b"), step("Stuck")), call("fail_step", reason="No."))
    asked = (await bench.send("Go", "confirm_and_allow")).of(ev.Question)[-1]
    assert ((await bench.undo(step=0)).exit_code, bench.files) == (0, ["b"])
    assert bench.app.look(bench.session.id).question.id == asked.id


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 600), st.integers(0, 3), st.integers(0, 3))
def test_the_diff_of_part_of_a_file_is_the_diff_of_the_whole(at, removed, added):
    lines = [f"line {n}\n" for n in range(600)]
    old, new = "".join(lines), "".join([*lines[:at], *["new\n"] * added, *lines[at + removed :]])
    assert safe_diff(Redactor(b"k", tuple), "f", old.encode(), new.encode()) == unified_diff("f", old, new)


async def test_content_past_the_limit_is_refused(bench):
    trace = await bench.start(write("f", "x" * 70_000), "Oh.", permission="full").send()
    assert (trace.of(ev.CallEnded)[0].message, bench.files) == ("The content is over 64 KB.", [])


@pytest.mark.parametrize("tier", ["risky", "full"])
@pytest.mark.parametrize("look", ["cat big", "head -1 ./big", "sed -n 1,20p big", "wc -l big", "grep -c . big", "true"])
async def test_what_a_command_did_not_show_whole_is_not_overwritten(bench, look, tier):
    (bench.work / "big").write_text("line\n" * 3000)
    trace = await bench.start(call("propose_command", command=look), write("big", "x"), "Oh.", permission=tier).send()
    assert trace.statuses == ["ok", "failed"]


async def test_a_line_added_since_the_read_is_not_overwritten(bench):
    (file := bench.work / "f").write_text("a\n")

    def meddle(request):
        file.write_text("a\ntheirs\n")
        return write("f", "b\n")

    again = [call("read_file", path="f"), write("f", "b\ntheirs\n"), edit("f", "b", "c"), write("f", "d\ntheirs\n")]
    trace = await bench.start(call("read_file", path="f"), meddle, *again, "Ok.", permission="risky").send()
    assert (trace.statuses, file.read_text()) == (["ok", "failed", "ok", "ok", "ok", "ok"], "d\ntheirs\n")


@pytest.mark.parametrize("look", [call("read_file", path="f"), call("propose_command", command="cat f")])
async def test_a_read_in_the_same_round_comes_too_late(bench, look):
    (bench.work / "f").write_text("a\n")
    turns = [look, edit("f", "a", "b"), write("f", "c")], [write("new", "x"), write("new", "y")]
    trace = await bench.start(*turns, "Oh.", permission="risky").send()
    assert trace.statuses == ["ok", "ok", "failed", "ok", "ok"]


async def test_utf16_without_its_mark_is_named_and_not_overwritten(bench):
    (bench.work / "f").write_bytes("port=80\n".encode("utf-16-le"))
    bench.start(call("propose_command", command="cat f"), write("f", "port=81\n"), "Oh.", permission="risky")
    assert (await bench.send()).statuses == ["ok", "failed"] and "not UTF-8" in bench.results()[0]


async def test_regenerating_forgets_what_was_seen_after_the_message(bench):
    (bench.work / "f").write_text("a\n")
    first = await bench.start(call("read_file", path="f"), "Seen.", write("f", "b"), "Oh.", permission="risky").send()
    assert (await bench.send("Again", replace=first.of(ev.RunStarted)[0].seq)).statuses == ["failed"]


async def test_the_user_can_approve_the_loss_of_unseen_bytes_and_sees_it(bench):
    (file := bench.work / "f").write_bytes("Café\nport=80\n".encode("latin-1"))
    bench.start(call("propose_command", command="cat f"), write("f", "Caf\ufffd\nport=81\n"), "Ok.")
    trace = await bench.send("Go", "allow")
    asked = trace.of(ev.Question)[0]
    assert (asked.phrase.code, asked.options) == ("tool.overwrites_unseen", ("allow", "deny"))
    assert "-Caf\\xe9\n" in asked.diff and "not UTF-8" in trace.of(ev.CallEnded)[0].message
    assert file.read_text() == "Caf\ufffd\nport=81\n"


async def test_a_planned_write_asks_in_every_tier_if_the_file_changed_since_the_draft(bench):
    (file := bench.work / "f").write_text("a\n")
    planned = {"title": "Write", "actions": [{"write": {"path": "f", "content": "b\n"}}]}

    def meddle(question):
        file.write_text("a\ntheirs\n")
        return "confirm"

    trace = await bench.start(propose(planned, step("B", "ls"), step("C", "ls")), permission="full").send("Go", meddle)
    assert (trace.of(ev.Question)[-1].phrase.code, file.read_text()) == ("tool.differs_from_draft", "a\ntheirs\n")


async def test_a_session_grant_on_a_file_is_for_that_exact_content(bench):
    trace = await bench.start(write("f", "a"), write("f", "b"), "Ok.").send("Go", "allow_session", "deny")
    assert (trace.statuses, (bench.work / "f").read_text()) == (["ok", "denied"], "a")


@pytest.mark.parametrize("guess", ["PIN=1", "PIN=2"])
async def test_an_edit_is_no_way_to_guess_at_a_secret_file(bench, guess):
    (bench.work / ".env").write_text("PIN=1\n")
    assert (await bench.start(edit(".env", guess, guess), "Oh.").send("Go", "deny")).statuses == ["denied"]


async def test_a_diff_shows_what_the_model_wrote(bench):
    (bench.work / "run.sh").write_text("DB_PASSWORD=hunter2hunter2\n#end\n")
    trace = await bench.start(edit("run.sh", "#end", "API_TOKEN=a;touch${IFS}x")).send()
    diff = trace.of(ev.Question)[0].diff
    assert "+API_TOKEN=a;touch${IFS}x\n" in diff and "hunter2" not in diff


@pytest.mark.parametrize("keeps_placeholder", [True, False])
async def test_a_secret_cannot_be_moved_into_plain_view(bench, keeps_placeholder):
    (file := bench.work / "f").write_text("password=hunter2hunter2\n")

    def move(request):
        line = bench.results()[0].strip()
        return edit("f", line, line.replace("password=", "# was ")) if keeps_placeholder else edit("f", "password", "x")

    trace = await bench.start(call("read_file", path="f"), move, "Oh.", permission="full").send()
    assert (trace.statuses, file.read_text()) == (["ok", "refused"], "password=hunter2hunter2\n")


async def test_a_word_that_happens_to_be_the_password_can_still_be_written(bench):
    (bench.work / "f").write_text("password=postgres\nuser=app\n")
    assert (await bench.start(edit("f", "app", "postgres"), "Ok.", permission="full").send()).statuses == ["ok"]
