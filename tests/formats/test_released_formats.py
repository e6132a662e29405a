"""What a released version stored still opens whole. Add files for a new format; never edit these."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from surefoot.api.fleet import Fleet
from surefoot.api.secrets import KeptSecrets
from surefoot.core.questions import Question
from surefoot.core.text import digest
from surefoot.store.vault import Site
from tests.support.fleet import NEW, follow
from tests.support.harness import run
from tests.support.script import call

HERE = Path(__file__).parent


def load(bench, name):
    """Returns a function that opens a session of that store by its title."""
    script = (HERE / name).read_text(encoding="utf-8").replace("@FOLDER@", str(bench.work))
    bench.home.mkdir()
    with closing(sqlite3.connect(bench.home / "surefoot.db")) as connection, connection:
        connection.executescript(script)
        # A visit's place is a digest of its folder, which was another when the store was written.
        for id, goal in connection.execute("SELECT id, goal FROM visits").fetchall():
            place = digest(json.dumps(["local", "local", str(bench.work / goal), None]).encode())[:24]
            connection.execute("UPDATE visits SET place = ? WHERE id = ?", (place, id))
    bench.start()

    def open_session(title):
        bench.session = bench.app.open(next(entry.id for entry in bench.app.sessions() if entry.title == title))

    return open_session


@pytest.fixture
def stored(bench):
    return load(bench, "store-1.sql")


@pytest.fixture(params=sorted(path.name for path in HERE.glob("store-*-unfinished.sql")))
def unfinished(bench, request):
    return load(bench, request.param)


async def test_a_finished_plan_can_be_undone(bench, stored):
    (bench.work / "app.conf").write_text("port=81\n")
    (bench.work / "note").write_text("moved\n")
    stored("Move the port")
    trace = await bench.undo()
    assert (trace.steps, trace.plan.steps[1].title) == (["verified", "worked", "verified"], "写入说明")
    assert (bench.files, (bench.work / "app.conf").read_text()) == (["app.conf"], "port=80\n")
    assert [fact.fact for fact in bench.app.facts()] == ["The app is small"]


async def test_an_open_question_and_its_grant_go_on(bench, stored):
    stored("Waits at a failed step")
    bench.model.add("Summary.")
    assert (await bench.resume("skip")).steps == ["skipped", "verified", "verified"]


async def test_a_compacted_checklist_goes_on(bench, stored):
    stored("A checklist cut short")
    bench.model.add([run("ls"), call("plan", action="complete")], "Done.")
    assert (await bench.resume()).steps == ["worked", "worked"]
    assert bench.told()[0].startswith("The conversation so far")


def test_a_rollout_can_be_reported(bench, stored):
    (rollout,) = Fleet(bench.app).rollouts()
    assert rollout.status == "finished" and "+port=81" in Fleet(bench.app).report(rollout.id)


async def test_a_runbook_can_be_applied(bench):
    (bench.work / "app.conf").write_text("port=80\n")
    rollout = Fleet(bench.start().app).create(HERE / "runbook-1.yaml", ["local"], cwd=str(bench.work))
    assert [event async for event in rollout.run(yes=True)][-1].exit_code == 0
    assert (bench.files, (bench.work / "app.conf").read_text()) == (["a", "app.conf", "note"], "port=81\n")


async def test_an_open_draft_keeps_its_question_and_its_diff(bench, unfinished):
    unfinished("An open draft")
    asked = bench.app.look(bench.session.id).question
    bench.model.add("Summary.")
    trace = await bench.resume("confirm_and_allow")
    assert (trace.of(Question)[0].id, trace.questions, bench.files) == (asked.id, ["plan"], ["a", "b", "drafted"])


async def test_an_undo_goes_on_where_it_was(bench, unfinished):
    for name in ("kept", "gone"):
        (bench.work / name).write_text("x\n")
    unfinished("Half undone")
    assert ((await bench.undo()).exit_code, bench.files) == (0, ["gone"])


async def test_a_failed_rollout_is_resumed_without_a_repeat_and_undone(bench, unfinished):
    (folder := bench.work / "failed").mkdir()
    (folder / "app.conf").write_text(NEW)
    (folder / "ready").touch()
    fleet = Fleet(bench.app)
    ids = {entry.goal: entry.id for entry in fleet.rollouts()}
    assert {goal: (grid := fleet.look(id)).status + " " + " ".join(grid.rows[0].cells) for goal, id in ids.items()} == {
        "failed": "failed verified worked failed pending",
        "undone": "undone undone",
    }
    rollout = fleet.open(ids["failed"])
    assert (await follow(rollout, rollout.run(yes=True))).cells("local") == ["earlier", "earlier", "worked", "worked"]
    assert sorted(path.name for path in folder.iterdir()) == ["app.conf", "note", "ready", "restarts"]
    assert (await follow(rollout, rollout.undo())).statuses == ["undone"]
    assert (folder / "app.conf").read_text() == "name=app\nport=80\n" and not (folder / "note").exists()


async def test_a_store_of_format_3_goes_on(bench):
    open_session = load(bench, "store-3.sql")
    assert {entry.title: entry.undo or entry.verdict or entry.status for entry in bench.app.sessions()} == {
        "A finished plan": "proved",
        "Commands, undone": "undone",
        "An open draft": "waiting",
    }
    (bench.work / "note").write_text("x\n")
    (bench.work / "note").chmod(0o640)
    open_session("A finished plan")
    assert ((await bench.undo()).exit_code, bench.files) == (0, ["flag-undone"])
    open_session("An open draft")
    bench.model.add("Summary.")
    assert (await bench.resume("confirm_and_allow")).steps == ["verified"] * 3


def test_a_secrets_file_of_format_2_opens_whole(bench):
    bench.home.mkdir()
    with closing(sqlite3.connect(bench.home / "secrets.db")) as connection:
        connection.executescript((HERE / "secrets-2.sql").read_text(encoding="utf-8"))
    kept, vault, db1 = KeptSecrets(bench.start().app), bench.app.store.vault, Site("db1", "machine-1", "")
    assert [(each.host, each.name, each.in_use, kept.reveal(each.id)) for each in kept.entries()] == [
        ("db1", "pw", True, "SecondValue2"),
        ("db1", "pw", False, "FirstValue1"),
        ("web1", "token", True, "SharedValue3"),
    ]
    new, old = vault.history("pw", db1)
    assert (new.rotation, new.previous, vault.marks("pw", db1)) == ("2027-01-04-ab12", old.id, {"mark-1", "mark-2"})
    assert [vault.among("token", (), "/srv/hosts.ini")] == vault.history("token", Site("", "machine-2", "/srv/应用"))
    assert 'it\'s "typed"\n密码4' in vault.to_hide((), "second")
    assert vault.unmasked(b"key=\0surefoot-secret:0000000000000005\0") == b"key=BackedUpValue5"
    vault.take_back(*vault.replacements("second"))
    assert kept.reveal("pw") == "FirstValue1"
