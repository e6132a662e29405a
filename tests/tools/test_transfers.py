"""Uploads, downloads, modes and line ends, on this machine."""

import asyncio
import os
import random
import signal
import threading

import pytest

from surefoot.actions import sources, transfer
from surefoot.actions.download import _removed_afterwards
from surefoot.api.fleet import Fleet
from surefoot.cli.render import grid
from surefoot.core import events as ev
from surefoot.core.rollouts import HostChanged
from surefoot.core.text import digest
from surefoot.core.values import UsageError
from tests.support import fleet
from tests.support.fleet import site  # noqa: F401
from tests.support.harness import propose, step, touching
from tests.support.script import call

BYTES = random.Random(1).randbytes(3_000_000) + b"\ntouch ran\n\x1e"


def upload(source, to, **more):
    return call("upload", **{"from": str(source), "to": to}, **more)


def download(source, to, **more):
    return call("download", **{"from": source, "to": str(to)}, **more)


def mode(path):
    return path.stat().st_mode & 0o7777


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    (folder := tmp_path / "laptop").mkdir()
    (folder / "app.tar").write_bytes(BYTES)
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("content", [BYTES, b""], ids=["3 MB", "empty"])
async def test_a_file_goes_up_and_comes_back_after_approvals_in_the_full_tier(bench, laptop, content):
    (laptop / "app.tar").write_bytes(content)
    (laptop / "link").symlink_to("app.tar")
    trace = await bench.start(upload("link", "new/x"), download("new/x", "back/"), "Done.", permission="full").send(
        "Go", "allow", "allow"
    )
    assert [each.local_path for each in trace.of(ev.Question)] == [str(laptop / "app.tar"), str(laptop / "back/x")]
    assert {each.options for each in trace.of(ev.Question)} == {("allow", "deny")}
    assert (bench.work / "new/x").read_bytes() == (laptop / "back/x").read_bytes() == content
    assert all(digest(content) in result for result in bench.results()) and mode(laptop / "back/x") == 0o600
    assert [each.done for each in trace.of(ev.Progress)].count(len(content)) == 2 * bool(content)
    assert (await bench.undo()).exit_code == 0 and bench.files == [] and os.listdir(laptop / "back") == ["x"]


async def test_nothing_moves_without_approval_or_to_and_from_surefoots_own_files(bench, laptop):
    (bench.work / "there").write_bytes(BYTES)
    (laptop / "store").symlink_to(bench.home / "surefoot.db")
    calls = [upload("app.tar", "x"), upload("app.tar", "there"), download("there", "x")]
    calls += [upload("store", "x"), download("there", bench.home / "config.toml")]
    calls += [upload("missing", "x"), upload(".", "x"), download("there", "."), upload("app.tar", "x", mode=420)]
    trace = await bench.start(*calls, "Done.", permission="full").send("Go", "deny", "deny", "deny")
    assert trace.statuses == ["denied"] * 3 + ["refused"] * 2 + ["failed"] * 3 + ["invalid"]
    assert bench.files == ["there"] and not (laptop / "x").exists()


async def test_a_confirmed_plan_covers_only_the_local_files_of_its_draft(bench, laptop):
    (laptop / "other").write_text("private")
    (laptop / "link").symlink_to("app.tar")
    up, down = {"upload": {"from": "link", "to": "x"}}, {"download": {"from": "y", "to": "y"}}
    plan = propose({"title": "Up", "actions": [up]}, step("Copy", "cp x y"), {"title": "Down", "actions": [down]})

    def confirm(question):
        (laptop / "link").unlink()
        (laptop / "link").symlink_to("other")
        return "confirm_and_allow"

    trace = await bench.start(plan, "Done.").send("Go", confirm, "allow")
    assert trace.of(ev.Question)[1].local_path == str(laptop / "other")
    assert trace.steps == ["worked"] * 3 and (laptop / "y").read_text() == "private"
    text, _ = Fleet(bench.app).draft(bench.session.id)
    assert f"from: {laptop}/other" in text and "download:" in text


@pytest.mark.parametrize("change", ["stop", "shorten", "alter"])
async def test_an_upload_that_does_not_arrive_whole_leaves_the_old_file(bench, laptop, change):
    (bench.work / "x").write_text("old")
    (laptop / "app.tar").write_bytes(BYTES * 10)

    def meddle(event):
        if isinstance(event, ev.Progress) and change == "stop":
            bench.session.stop()
        elif isinstance(event, ev.FileChanging) and change != "stop":
            (laptop / "app.tar").write_bytes(BYTES if change == "shorten" else b"touch ran\n" * 3_100_000)

    trace = await bench.start(upload("app.tar", "x"), "Done.").send("Go", "allow", on_event=meddle)
    assert trace.statuses == ["failed"] and not bench.session.state.ledger
    fleet.wait_for(lambda: bench.files == ["x"])
    assert (bench.work / "x").read_text() == "old"


async def test_a_download_replaces_a_local_file_only_once_it_is_whole(bench, laptop):
    (bench.work / "dump").write_bytes(BYTES * 10)
    bench.start(download("dump", "app.tar"), download("dump", "app.tar"), "Done.", permission="readonly")
    trace = await bench.send("Go", "allow", on_event=lambda e: isinstance(e, ev.Progress) and bench.session.stop())
    assert trace.of(ev.Question)[0].way_back.mark == "irreversible"
    assert os.listdir(laptop) == ["app.tar"] and (laptop / "app.tar").read_bytes() == BYTES

    def grow(event):
        if isinstance(event, ev.Progress):
            with (bench.work / "dump").open("ab") as log:
                log.write(b"more")

    assert (await bench.send("Again", "allow", on_event=grow)).statuses == ["ok"]
    assert (laptop / "app.tar").read_bytes() == BYTES * 10


def test_a_killed_download_leaves_no_part(tmp_path):
    (part := tmp_path / "part").touch()
    if (child := os.fork()) == 0:
        with _removed_afterwards(part):
            os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(child, 0)
    fleet.wait_for(lambda: not part.exists())


async def test_a_private_upload_over_an_open_file_closes_it_and_a_bad_owner_names_the_file(bench, laptop):
    (laptop / "app.tar").chmod(0o600)
    (bench.work / "key").touch()
    (bench.work / "key").chmod(0o644)
    calls = [upload("app.tar", "key"), upload("app.tar", "key", owner="nosuch")]
    first, second = (await bench.start(*calls, "Done.").send("Go", "allow")).of(ev.CallEnded)
    assert (first.status, (bench.work / "key").stat().st_mode & 0o777) == ("ok", 0o640)
    assert second.phrase.values["path"] == str(bench.work / "key")


async def test_a_new_upload_is_private_if_its_source_is_or_it_is_a_key(bench, laptop):
    wanted = {"plain": (0o664, 0o644), "mine": (0o600, 0o600), "tool": (0o755, 0o755), "pem": (0o644, 0o600)}
    for name, (local, _) in wanted.items():
        (laptop / name).write_text("-----BEGIN PRIVATE" + " KEY-----\n" if name == "pem" else name)
        (laptop / name).chmod(local)
    await bench.start([upload(name, "./") for name in wanted], "Done.").send("Go", *["allow"] * 4)
    assert {name: mode(bench.work / name) for name in wanted} == {name: new for name, (_, new) in wanted.items()}


@pytest.mark.parametrize("content", ["old", "new"])
@pytest.mark.parametrize("tool", ["write_file", "upload"])
async def test_mode_and_owner_are_shown_set_and_undone(bench, laptop, tool, content):
    (file := bench.work / "f").write_text("old")
    (laptop / "f").write_text(content)
    rights = {"mode": "0640", "owner": "daemon" if os.getuid() == 0 else ""}
    change = upload("f", "f", **rights) if tool == "upload" else call(tool, path="f", content=content, **rights)
    trace = await bench.start(change, "Done.").send("Go", "allow")
    assert "-mode 0644\n+mode 0640\n" in trace.of(ev.Question)[0].diff
    assert (file.read_text(), mode(file), file.stat().st_uid) == (content, 0o640, os.getuid() or 1)
    assert (await bench.undo()).exit_code == 0
    assert (file.read_text(), mode(file), file.stat().st_uid) == ("old", 0o644, os.getuid())


async def test_an_unknown_owner_writes_nothing_and_a_set_id_bit_asks(bench):
    calls = [call("write_file", path="f", content="x", **each) for each in ({"owner": ":nosuch"}, {"mode": "4755"})]
    trace = await bench.start(*calls, "Done.", permission="risky").send("Go", "deny")
    assert trace.statuses == ["failed", "denied"] and "nosuch" in bench.results()[0] and bench.files == []


async def test_line_ends_are_told_and_can_be_changed(bench):
    (bench.work / "run.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (bench.work / "wide").write_text("a\n", "utf-16")
    lf = {"path": "run.sh", "content": "#!/bin/sh\ntrue\n"}
    reads = [call("read_file", path=name) for name in ("run.sh", "wide")]
    await bench.start(reads, call("write_file", **lf), call("write_file", **lf, line_ends="lf"), "Done.").send(
        "Go", "allow"
    )
    read, wide, kept, _ = bench.results()
    assert "end in CRLF" in read and "utf16" in wide and "line_ends" in kept
    assert (bench.work / "run.sh").read_bytes() == b"#!/bin/sh\ntrue\n"


async def test_a_runbook_uploads_from_beside_itself_once_and_downloads_for_each_host(site):  # noqa: F811
    up = fleet.step("Up", {"upload": {"from": "app.tar", "to": "app.conf", "mode": "0600"}}, when="changed")
    site.hosts(2).book(up, fleet.RESTART)
    assert (await site.apply()).reason() == "transfer.local_error"
    (site.folder / "app.tar").write_text("new")
    assert (await site.apply(check=True)).statuses == ["drifted"] * 2
    first, second = await site.apply(), await site.apply()
    assert (first.statuses, second.statuses) == (["changed"] * 2, ["unchanged"] * 2) and site.runs("restarts") == [1, 1]
    assert site.contents() == ["new"] * 2 and mode(site.path()) == 0o600
    assert (await site.undo(first.rollout.id)).exit_code == 0 and site.contents() == [fleet.OLD] * 2
    site.book(fleet.step("Down", {"download": {"from": "app.conf", "to": "got"}}))
    with pytest.raises(UsageError, match="surefoot_host"):
        site.create()
    site.book(fleet.step("Down", {"download": {"from": "app.conf", "to": "got/${{ surefoot_host }}"}}))
    assert (await site.apply()).exit_code == 0 and sorted(os.listdir(site.folder / "got")) == ["h1", "h2"]


async def test_a_source_is_read_once_for_all_who_wait_and_again_after_a_failure(laptop, monkeypatch):
    reads, go, read = [], threading.Event(), sources._read

    def slowly(*arguments):
        reads.append(go.wait(10))
        if len(reads) == 1:
            raise OSError
        return read(*arguments)

    monkeypatch.setattr(sources, "_read", slowly)
    path = str(laptop / "app.tar")
    failing = sources.measure(path)
    go.set()
    assert isinstance(failing.exception(), OSError)
    go.clear()
    stopped, *others = (asyncio.wrap_future(sources.measure(path)) for _ in range(5))
    stopped.cancel()
    await asyncio.sleep(0)
    go.set()
    assert {each.digest for each in await asyncio.gather(*others)} == {digest(BYTES)} and len(reads) == 2


async def test_a_rollout_shows_how_far_each_transfer_has_come(site, monkeypatch):  # noqa: F811
    monkeypatch.setattr(transfer, "_PROGRESS_EVERY", 0)
    up, down = {"upload": {"from": "app.tar", "to": "x"}}, {"download": {"from": "x", "to": "got/${{ surefoot_host }}"}}
    site.hosts(2).book(fleet.step("Move", up, down))
    (site.folder / "app.tar").write_bytes(BYTES * 4)
    rollout, drawn = site.create(), []
    outcome = await fleet.follow(rollout, rollout.run(yes=True), on_event=lambda _: drawn.append(rollout.grid()))
    for name in site.names:
        rows = [each.host for each in outcome.events if isinstance(each, HostChanged) and each.host.name == name]
        for verb in ("Uploading", "Downloading"):
            moving = [row for row in rows if row.transfer and row.transfer.message == f"{verb} {site.path(name, 'x')}"]
            done = [row.transfer.done for row in moving]
            assert len(done) > 2 and done == sorted(done) and done[-1] == len(BYTES) * 4
            assert {(row.status, row.cells) for row in moving} == {("running", ("running",))}
            assert rows[rows.index(moving[-1]) + 1].transfer is None
        assert (site.folder / "got" / name).read_bytes() == BYTES * 4
    assert any(0 < (view.rows[0].fraction or 0) < 1 for view in drawn)
    assert any("/12 MB · Uploading /" in grid.grid_lines(view)[1].body.plain for view in drawn)
    assert not any(row.transfer for row in drawn[-1].rows)


async def test_a_log_gets_a_line_only_while_a_transfer_lasts(site, monkeypatch):  # noqa: F811
    site.hosts(1).book(fleet.step("Up", {"upload": {"from": "app.tar", "to": "x"}}))
    (site.folder / "app.tar").write_bytes(BYTES)
    assert "Uploading" not in site.command(*site.apply_arguments, "--yes")[1]
    site.path("h1", "x").unlink()
    hurried = f"import surefoot.cli.render.grid as grid; grid._TRANSFER_LINE_EVERY = 0; {fleet.SUREFOOT[-1]}"
    monkeypatch.setattr(fleet, "SUREFOOT", [*fleet.SUREFOOT[:-1], hurried])
    assert "100% · 3/3 MB · Uploading /" in site.command(*site.apply_arguments, "--yes")[1]


async def test_a_download_of_a_file_that_changes_in_place_fails(bench, laptop):
    (dump := bench.work / "dump").write_bytes(BYTES * 10)

    def write_at_both_ends(event):
        if isinstance(event, ev.Progress) and event.done:
            with dump.open("r+b") as file:
                file.write(b"newer")
                file.seek(-5, os.SEEK_END)
                file.write(b"newer")

    trace = await bench.start(download("dump", "app.tar"), "Done.").send("Go", "allow", on_event=write_at_both_ends)
    assert trace.of(ev.CallEnded)[0].phrase.code == "host.transfer_damaged"
    assert (laptop / "app.tar").read_bytes() == BYTES


async def test_a_plan_asks_again_for_a_source_that_changed_since_its_draft(bench, laptop):
    plan = propose({"title": "Up", "actions": [{"upload": {"from": "app.tar", "to": "x"}}]}, *map(touching, "ab"))

    def confirm(question):
        (laptop / "app.tar").write_text("untested")
        return "confirm_and_allow"

    trace = await bench.start(plan, call("fail_step", reason="Denied.")).send("Go", confirm, "deny", "abort")
    assert trace.of(ev.Question)[1].phrase.code == "transfer.differs_from_draft" and bench.files == []


@pytest.mark.parametrize("canary_has_it", [False, True])
async def test_no_host_of_a_rollout_gets_other_bytes_than_the_canary(site, canary_has_it):  # noqa: F811
    (source := site.folder / "app.tar").write_text("tested")
    up = fleet.step("Up", {"upload": {"from": "app.tar", "to": "app.conf"}})
    site.hosts(2).book(up, fleet.step("A build replaces it", {"run": f"echo untested > {source}"}))
    if canary_has_it:
        site.path().write_text("tested")
    applied = await site.apply()
    assert applied.statuses == ["changed", "failed"] and site.contents() == ["tested", fleet.OLD]
    assert applied.reason("h2") == "transfer.source_changed"
