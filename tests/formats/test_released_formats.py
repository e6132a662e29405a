"""What a released version stored still opens whole. Add files for a new format; never edit these."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from surefoot.api.fleet import Fleet
from tests.support.harness import run
from tests.support.script import call

HERE = Path(__file__).parent


@pytest.fixture
def stored(bench):
    """Opens a session of the format 1 store by its title."""
    script = (HERE / "store-1.sql").read_text(encoding="utf-8").replace("@FOLDER@", str(bench.work))
    owner = json.dumps({"uid": os.getuid(), "gid": os.getgid()}, separators=(",", ":"))[1:-1]
    bench.home.mkdir()
    with closing(sqlite3.connect(bench.home / "surefoot.db")) as connection:
        connection.executescript(script.replace('"uid":0,"gid":0', owner))
    bench.start()

    def open_session(title):
        bench.session = bench.app.open(next(entry.id for entry in bench.app.sessions() if entry.title == title))

    return open_session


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
