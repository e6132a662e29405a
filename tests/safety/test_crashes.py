"""After `kill -9` or a cut connection: the store opens, nothing ran twice, and the plan is true.

SUREFOOT_CRASH_POINTS=200 runs the full set; the default is a quick subset.
"""

import asyncio
import os
import random
import sys
from pathlib import Path

import pytest

from surefoot import SurefootError
from surefoot.core import events as ev
from surefoot.core.state import fold
from surefoot.tools import toolbox
from tests.safety.doomed import NEW, OLD, PLAN
from tests.support.harness import follow, propose, run, step, touching, until
from tests.support.proxy import running_proxy
from tests.support.script import call

POINTS = int(os.environ.get("SUREFOOT_CRASH_POINTS", "4"))
EVENTS = 76
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _files(bench):
    (bench.work / "big").write_text(OLD)
    (bench.work / "conf").write_text("a\n")
    (bench.work / "effects").touch()


async def doom(bench, fatal_event, delay=0.0, host="local", ssh_config=""):
    arguments = map(str, (bench.home, bench.work, host, ssh_config, fatal_event, delay))
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "tests.safety.doomed", *arguments, cwd=ROOT, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    app = bench._new_app()
    bench.session = app.open(app.sessions()[0].id)
    return process.returncode, output


def assert_true_to_the_host(bench, plan):
    effects, big, conf = ((bench.work / name).read_text() for name in ("effects", "big", "conf"))
    assert max(map(effects.count, ("one", "two", "three"))) <= 1
    assert big in (OLD, NEW) and conf in ("a\n", "ab\n")
    begun = ["one" in effects, big == NEW, "two" in effects, "b" in conf]
    whole = ["one" in effects, big == NEW, "three" in effects, "b" in conf]
    for each, has_begun, is_whole in zip(plan.steps if plan else (), begun, whole, strict=False):
        assert each.state != "running"
        assert each.state != "done" or is_whole
        assert each.state != "pending" or not has_begun


async def finish_carefully(bench):
    """Retries with a model that sends the step's actions again, and denies whatever asks."""

    def model(request):
        plan, index = bench.session.plan, bench.session.state.current_step
        if plan is None:
            return PLAN
        if index is None or bench.session.state.loop.rounds:
            return "That is all."
        actions = [action.model_dump(exclude_none=True) for action in plan.steps[index].actions]
        tools = {"edit": "edit_file", "write": "write_file"}
        return [run(a["run"]) if "run" in a else call(tools[next(iter(a))], **next(iter(a.values()))) for a in actions]

    bench.model._default, retried = model, set()
    async for event in bench.session.resume():
        if isinstance(event, ev.Question):
            choices = {"plan": "confirm_and_allow", "approval": "deny"}
            bench.session.answer(event, choices.get(event.kind, "skip" if event.step in retried else "retry"))
            retried.add(event.step)
    assert_true_to_the_host(bench, event.plan)
    assert event.plan.state == "done"
    log = bench.app.store.events(bench.session.id)
    ended = [each.call.id for each in log if isinstance(each, ev.CallEnded)]
    assert len(ended) == len(set(ended)) and not fold.fold(log).running


async def test_the_seeded_points_cover_the_whole_run(bench):
    exit_code, output = await doom(bench, "never")
    assert exit_code == 0 and EVENTS - 4 <= int(output) <= EVENTS + 8


@pytest.mark.parametrize("seed", range(POINTS))
async def test_kill_9(bench, seed, request):
    chance = random.Random(seed)
    where = {"host": "box", "ssh_config": request.getfixturevalue("sshd").config} if seed % 2 else {}
    await doom(bench, chance.randint(1, EVENTS - 4), chance.choice([0, chance.uniform(0, 0.02)]), **where)
    assert bench.app.store.database.query("PRAGMA integrity_check") == [("ok",)]
    assert_true_to_the_host(bench, bench.app.look(bench.session.id).plan)
    await finish_carefully(bench)
    assert (await bench.undo()).exit_code == 0
    assert [(bench.work / name).read_text() for name in ("big", "conf")] == [OLD, "a\n"]


async def test_after_kill_9_a_draft_is_still_a_draft(bench):
    assert (await doom(bench, "draft"))[0] == -9
    seen = bench.app.look(bench.session.id)
    assert (seen.plan.state, seen.question.kind, seen.live) == ("draft", "plan", False)
    bench.model.add("Summary.")
    assert (await bench.resume("confirm_and_allow")).steps == ["verified"] * 4


async def test_after_kill_9_a_running_step_is_failed_and_its_command_is_awaited(bench):
    await doom(bench, "never")
    log = bench.app.look(bench.session.id).events
    slow = next(e.seq for e in log if isinstance(e, ev.CallStarted) and "sleep" in e.call.arguments)
    bench.app.store.database.query("DELETE FROM events WHERE seq > ?", (slow,))  # The log as that crash leaves it.
    await bench.restart()
    seen = bench.app.look(bench.session.id)
    assert (seen.plan.steps[2].state, seen.plan.steps[2].result) == ("failed", "interrupted")
    assert bench.app.store.events(bench.session.id)[-1].seq == slow
    trace = await bench.resume()
    assert [asked.id for asked in trace.of(ev.Question)] == [seen.question.id]
    assert trace.of(ev.CallEnded)[0].phrase.code == "tool.finished_while_away"


@pytest.mark.parametrize("seed", range(POINTS // 4))
async def test_a_cut_connection(bench, sshd, seed, tmp_path):
    chance, seen = random.Random(seed), []
    fatal, delay = chance.randint(8, EVENTS - 20), chance.uniform(0, 0.02)
    with running_proxy(sshd.port) as proxy:

        def cut_once(event):
            seen.append(event)
            if len(seen) == fatal:
                asyncio.get_running_loop().call_later(delay, proxy.cut)

        bench.start(PLAN, host="box", ssh_config=sshd.write_config(tmp_path / "config", port=proxy.port))
        bench.model._default = "Summary."
        trace = await bench.send("Do it", "confirm_and_allow", on_event=cut_once)
        assert_true_to_the_host(bench, trace.plan)
        await finish_carefully(bench)


async def test_a_change_outlives_its_connection(bench, sshd, tmp_path):
    first = step("Long", "echo started; until test -e go; do sleep 0.02; done; echo once >> effects; echo finished")
    with running_proxy(sshd.port) as proxy:

        def cut(event):
            if isinstance(event, ev.Output):
                proxy.cut()
            if isinstance(event, ev.Progress) and event.phrase.code == "tool.recovering":
                (bench.work / "go").touch()

        config = sshd.write_config(tmp_path / "config", port=proxy.port)
        bench.start(propose(first, touching("y"), touching("z")), host="box", ssh_config=config)
        trace = await bench.send("Go", "confirm_and_allow", on_event=cut)
    assert (trace.steps[0], trace.questions[-1]) == ("failed", "step_failed")
    assert (trace.of(ev.CallEnded)[-1].exit_code, (bench.work / "effects").read_text()) == (0, "once\n")


async def test_a_host_that_stays_away_gives_outcome_unknown(bench, sshd, tmp_path, monkeypatch):
    monkeypatch.setattr(toolbox, "RECONNECT_DELAYS", ())
    with running_proxy(sshd.port) as proxy:

        def vanish(event):
            if isinstance(event, ev.Output):
                proxy.target_port = proxy.cut_after = 1
                proxy.cut()

        config = sshd.write_config(tmp_path / "config", port=proxy.port)
        bench.start(run("echo started; sleep 0.2; touch x"), host="box", ssh_config=config, permission="full")
        trace = await bench.send(on_event=vanish)
    assert (trace.statuses, trace.exit_code) == (["unknown"], 1)
    await until((bench.work / "x").exists)


async def test_two_drivers_racing_for_one_draft(bench):
    await doom(bench, "draft")
    bench.model._default = "Summary."
    sessions = [bench.session, bench._new_app().open(bench.session.id)]
    outcomes = await asyncio.gather(
        *(follow(each, each.resume(), ["confirm_and_allow"]) for each in sessions), return_exceptions=True
    )
    assert [isinstance(outcome, SurefootError) for outcome in outcomes] == [False, True]
    assert (bench.work / "effects").read_text() == "one\ntwo\nthree\n"


async def test_a_resumed_run_answers_for_the_change_before_its_crash(bench):
    await bench.start(run("touch migrated"), "Done.", "Done.", permission="full").send()
    started = next(e.seq for e in bench.app.look(bench.session.id).events if isinstance(e, ev.CallStarted))
    bench.app.store.database.query("DELETE FROM events WHERE seq > ?", (started,))
    await bench.restart()
    assert (await bench.resume()).result.verdict == "unproved"
