"""However a host's run was broken and taken up again, it ends as an unbroken one does, and every view says so."""

import os
import random

import pytest

from surefoot.core import events as ev
from surefoot.store.journal import Journal
from tests.support import harness
from tests.support.fleet import NEW, OLD, RESTART, SET_PORT, edit, follow, logging, step, write
from tests.support.harness import propose, run
from tests.support.script import ScriptedModel, call

GUARD = "test ! -e blocked"


def random_steps(chance):
    def made(name):
        log, mark = logging(name), f"test -e {name}"
        return chance.choice(
            [
                step(name, log),
                step(name, log, logging(name + "b"), check=mark + "b"),
                step(name, log, when="changed"),
                step(name, log, when="changed", check="test -d ."),
                step(name, edit(f"{name}=80", f"{name}=8080")),
                step(name, edit(f"{name}=80", f"{name}=8080"), log, when="changed"),
                step(name, write(name, name), check=mark),
                step(name, log, check="test -e app.conf"),
            ]
        )

    return [made(f"s{number}") for number in range(chance.randint(2, 5))]


def files(site, host):
    return {path.name: path.read_text() for path in site.path(host, "").iterdir()}


def has_run(site, command):
    return site.path("h1", command.split()[-1]).exists()


def careful_model(site, session):
    """Does what is left of the step that it is handed, and nothing else."""

    def reply(request):
        state = session().state
        if state.current_step is None or state.loop.rounds:
            return "Done."
        calls = [run("touch ../looked")]
        for action in state.plan.steps[state.current_step].actions:
            if action.kind != "run":
                calls.append(call(f"{action.kind}_file", **getattr(action, action.kind).model_dump()))
            elif action.run != GUARD and not has_run(site, action.run):
                calls.append(run(action.run))
        return calls

    return ScriptedModel(default=reply)


async def take_over(site, session_id, *answers, model=None):
    session = None
    app = site.fleet(model=model or careful_model(site, lambda: session), permission="full")._app
    session, answers = app.open(session_id), list(answers)
    async for event in session.resume():
        if isinstance(event, ev.Question):
            session.answer(event, "allow" if event.kind == "approval" else answers.pop(0))
    return session


async def resume(site, id):
    rollout = site.fleet().open(id)
    async for event in rollout.run():
        if isinstance(event, ev.Question):
            doubt = event.kind == "approval" and ("it_ran" if has_run(site, event.command) else "allow")
            rollout.answer(event, doubt or "confirm")
    return event


@pytest.mark.parametrize("seed", range(int(os.environ.get("SUREFOOT_BROKEN_RUNS", 6))))
async def test_a_broken_run_ends_as_an_unbroken_one(site, seed, monkeypatch):
    chance = random.Random(seed)
    steps, route = random_steps(chance), ("rollout", "retry", "new rollout")[seed % 3]
    failing = chance.choice(steps) if seed % 2 else None
    if failing:
        failing["actions"].insert(chance.randint(0, 1), {"run": GUARD})
    site.hosts(2).book(*steps)
    before = "".join(f"s{number}={chance.choice([80, 80, 8080])}\n" for number in range(5))
    for name in site.names:
        site.path(name).write_text(before)
    record, events = Journal._record, []
    monkeypatch.setattr(Journal, "_record", lambda self, event: record(self, event) or events.append(event))
    assert (await site.apply(limit=["h2"])).exit_code == 0

    rollout, stop_at = site.create(limit=["h1"]), chance.randrange(len(events))
    events.clear()

    def stopping(self, event):
        record(self, event)
        events.append(event)
        if not failing and len(events) == stop_at + 1:
            rollout.stop()

    monkeypatch.setattr(Journal, "_record", stopping)
    site.path("h1", "blocked").touch() if failing else None
    broken = await follow(rollout, rollout.run(yes=True))
    site.path("h1", "blocked").unlink(missing_ok=True)
    (row,) = site.fleet().look(rollout.id).rows
    assert row.status == broken.statuses[0] and (broken.exit_code == 0) <= (files(site, "h1") == files(site, "h2"))

    id = rollout.id
    if route == "retry" and row.can_open and site.apps[-1].look(row.session).question:
        await take_over(site, row.session, "retry")
        (row,) = site.fleet().look(id).rows
        if "claimed" in row.cells:  # The model's word does not finish a runbook's step, and the row says what will.
            assert row.status == "failed" and "Resume the rollout" in row.message
            assert (await resume(site, id)).exit_code == 0
    elif route == "new rollout" and not failing and row.status == "interrupted":
        again = site.create(limit=["h1"])
        id = (await follow(again, again.run())).rollout.id
        assert (await resume(site, id)).exit_code == 0
    else:
        assert (await resume(site, id)).exit_code == 0
    assert files(site, "h1") == files(site, "h2")
    grid, report = site.fleet().look(id), site.fleet().report(id)
    assert (grid.status, len(grid.rows[0].cells)) == ("finished", len(steps))
    assert grid.rows[0].status in (
        ("changed",) if files(site, "h1") != {"app.conf": before} else ("unchanged", "changed")
    )
    assert not {"failed", "pending", "running"} & set(grid.rows[0].cells) and f"| h1 | {grid.rows[0].label} |" in report


@pytest.fixture
async def stuck(site):
    """A rollout whose host wrote a file, and then failed."""
    site.hosts(1).book(SET_PORT, step("Start", "test -e ready", logging("starts"), check="test -e starts"), RESTART)
    return await site.apply()


async def test_the_rest_of_a_runbook_runs_in_its_session_as_in_the_rollout(site):
    site.hosts(1).book(step("Prepare", "./missing.sh"), step("Set", edit("port=80", "port=8080")), RESTART)
    site.path().write_text(NEW)
    failed = await site.apply()
    await take_over(site, failed.hosts["h1"].session, "skip", model=ScriptedModel("Summary."))
    assert (site.contents(), site.runs("restarts")) == ([NEW], [0])


@pytest.mark.parametrize(
    ("answers", "turns", "cells"),
    [
        (["skip"], [], ["verified", "passed_over", "worked"]),
        (["replan", "confirm"], [propose(*[harness.step("Other", "ls")] * 5)], ["verified", "failed", "pending"]),
        (["abort"], [], ["verified", "failed", "pending"]),
    ],
)
async def test_a_host_succeeds_only_by_the_runbook(site, stuck, answers, turns, cells):
    await take_over(site, stuck.hosts["h1"].session, *answers, model=ScriptedModel(*turns, "Summary."))
    grid = site.fleet().look(stuck.rollout.id)
    assert (grid.status, grid.rows[0].status, list(grid.rows[0].cells)) == ("failed", "failed", cells)
    assert (await site.resume(stuck.rollout.id)).statuses == ["failed"]
    site.path("h1", "ready").touch()
    assert ((await site.resume(stuck.rollout.id)).exit_code, site.runs("starts")) == (0, [1])
    assert ((await site.undo(stuck.rollout.id)).statuses, site.contents()) == (["undone"], [OLD])


async def test_what_a_replan_ran_in_a_steps_place_is_not_run_again(site):
    site.hosts(1).book(step("Wait", "test -e ready"), step("Migrate", logging("migrations")))
    failed = await site.apply()
    site.path("h1", "ready").touch()
    mend = propose(harness.step("Migrate by hand", logging("migrations")))
    await take_over(site, failed.hosts["h1"].session, "replan", "confirm", model=ScriptedModel(mend, "Summary."))
    assert ((await site.resume(failed.rollout.id)).exit_code, site.runs("migrations")) == (0, [1])


async def test_undoing_a_rollout_leaves_a_later_plan_in_its_session(site, stuck):
    model = ScriptedModel(propose(*(step(name, write("x", name)) for name in ("mend", "b", "c"))), "Summary.")
    session = await take_over(site, stuck.hosts["h1"].session, "abort", model=model)
    await harness.follow(session, session.send("Mend it"), ["confirm_and_allow"])
    assert site.fleet().look(stuck.rollout.id).rows[0].status == "failed"
    undone = await site.undo(stuck.rollout.id)
    assert (undone.statuses, undone.cells()[0], site.contents(), site.contents("mend")) == (
        ["undone"],
        "undone",
        [OLD],
        ["x"],
    )


async def test_an_undo_that_reaches_no_host_undoes_nothing(site, stuck):
    site.path("h1", "").rename(away := site.folder / "away")
    assert (await site.undo(stuck.rollout.id)).exit_code == 1
    away.rename(site.path("h1", ""))
    grid = site.fleet().look(stuck.rollout.id)
    assert (grid.status, grid.can_resume, grid.can_undo) == ("failed", True, True)
    site.path("h1", "ready").touch()
    assert (await site.resume(stuck.rollout.id)).statuses == ["changed"]


async def test_a_stopped_undo_says_how_far_it_got(site, monkeypatch):
    id = (await site.hosts(2).book(*(step(name, write("x", name)) for name in "abc")).apply()).rollout.id
    rollout, record = site.fleet().open(id, connections=1), Journal._record
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "_record", lambda j, e: record(j, e) or (e.type == "file_settled" and rollout.stop()))
        stopped = await follow(rollout, rollout.undo())
    grid = site.fleet().look(id)
    assert (stopped.exit_code, grid.status, grid.can_undo) == (130, "partly_undone", True)
    assert [(row.status, row.cells[2]) for row in grid.rows] == [("partly_undone", "undone"), ("changed", "worked")]
    assert ((await site.undo(id)).statuses, site.fleet().look(id).status) == (["undone"] * 2, "undone")


async def test_discarding_a_resume_cancels_nothing(site):
    site.hosts(3).book(SET_PORT).path("h3").write_text("other\n")
    id = (await site.apply()).rollout.id
    assert (await site.resume(id, "discard")).statuses == ["changed", "changed", "drifted"]
    assert site.fleet().look(id).status == "failed"


@pytest.mark.parametrize(("answer", "migrations"), [("allow", 2), ("it_ran", 1)])
async def test_a_command_that_ran_after_a_skipped_step_is_not_repeated_unasked(site, answer, migrations):
    site.hosts(1).book(step("Prepare", "test -e ready", "touch x"), step("Migrate", logging("migrations")), RESTART)
    failed = await site.apply()
    await take_over(site, failed.hosts["h1"].session, "skip", model=ScriptedModel("Summary."))
    site.path("h1", "ready").touch()
    assert ((await site.resume(failed.rollout.id)).reason(), site.runs("migrations")) == ("fleet.not_repeated", [1])
    assert (await site.resume(failed.rollout.id, "confirm", answer)).exit_code == 0
    assert (site.runs("migrations"), site.runs("restarts")) == ([migrations], [2])


@pytest.mark.parametrize("rest", [[], [logging("later")]], ids=["a-restored-file", "a-command-never-reached"])
async def test_a_step_that_the_model_did_only_in_part_is_finished_by_a_resume(site, rest):
    site.hosts(1).book(step("Set", *([] if rest else [edit("port=80", "port=8080")]), "mkdir ready/x", *rest))
    failed = await site.apply()
    site.path("h1", "ready").mkdir()
    await take_over(site, failed.hosts["h1"].session, "retry", model=ScriptedModel(run("mkdir ready/x"), "Ok.", "Sum."))
    assert site.fleet().look(failed.rollout.id).rows[0].status == "failed"
    site.path("h1", "ready/x").rmdir()
    assert (await site.resume(failed.rollout.id)).exit_code == 0
    assert (site.contents(), site.runs("later")) == (([OLD], [1]) if rest else ([NEW], [0]))


async def test_a_restart_stays_owed_when_its_step_is_rewritten_or_the_folder_differs(site):
    configure = step("Set", write("x", str(site.path("h1", "conf"))))
    site.hosts(1).book(configure, step("Restart", "./typo", when="changed"))
    assert (await site.apply()).exit_code == 1
    site.book(configure, step("Reload", logging(site.path("h1", "reloads")), when="changed"))
    assert [(await site.apply(cwd=str(site.folder))).statuses for _ in range(2)] == [["changed"], ["unchanged"]]
    assert site.runs("reloads") == [1]


async def test_a_session_that_goes_on_after_an_undo_does_not_end_well(site):
    site.hosts(1).book(step("Set", edit("port=80", "port=8080")), step("Start", "mkdir ready/x"))
    failed = await site.apply()
    await site.undo(failed.rollout.id)
    model = ScriptedModel(run("mkdir -p ready/x"), "Ok.")
    session = await take_over(site, failed.hosts["h1"].session, "retry", "abort", model=model)
    assert [reason.code for reason in session.state.verdict.reasons] == ["verdict.step_undone"]
