"""Checklist mode."""

from itertools import pairwise

import pytest

from surefoot import UsageError
from surefoot.core import events as ev
from surefoot.views.panel import panel
from surefoot.views.words import Words
from tests.support.harness import extends, run
from tests.support.script import call, fail, hang

COMPLETE, RESUME = call("plan", action="complete"), call("plan", action="resume")
STALL = ["Later."] * 4


def create(*steps):
    return call("plan", action="create", title="Job", steps=list(steps))


def mark(task_id, status="done"):
    return call("plan", action="update", task_id=task_id, status=status)


@pytest.fixture
def start(bench):
    return lambda *turns, **more: bench.start(*turns, **{"mode": "checklist", "permission": "full", **more})


async def test_five_done_updates_without_work_are_refused(start):
    bench = start(create(*"abcde"), [mark(n) for n in range(5)], *STALL)
    trace = await bench.send()
    assert (trace.steps, trace.questions) == (["pending"] * 5, [])
    assert all("No work has been done" in result for result in bench.results()[1:])


async def test_one_real_call_allows_a_batch_honestly_labelled(start):
    trace = await start(create(*"abc"), run("ls"), [mark(n) for n in range(3)], "Done.").send()
    assert (trace.steps, trace.plan.state, trace.exit_code) == (["worked", "claimed", "claimed"], "done", 0)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("item", "evidence"), [("a", "worked"), ({"title": "a", "check": "test -e a"}, "verified")])
async def test_work_and_update_in_one_round_in_either_order(start, order, item, evidence):
    assert (await start(create(item), [run("touch a"), mark(0)][::order], "Done.").send()).steps == [evidence]


async def test_each_step_is_credited_with_its_own_work(start):
    rounds = [run("touch a"), [mark(0), run("touch b")], [mark(1), run("touch c"), mark(2), run("touch d"), mark(3)]]
    assert (await start(create(*"abcd"), *rounds, "Done.").send()).steps == ["worked"] * 4


@pytest.mark.parametrize(
    "not_work", [run("mkdir a/b/c"), call("read_file"), call("nope"), call("remember", fact="x"), run("touch denied")]
)
async def test_what_does_not_count_as_work(start, not_work):
    trace = await start(create("a"), not_work, mark(0), *STALL, deny=["touch denied"]).send()
    assert trace.steps == ["pending"]


@pytest.mark.parametrize(
    "rounds",
    [
        [run("ls"), create("a"), mark(0)],
        [[run("ls"), create("a"), mark(0)]],
        [create("x"), run("ls"), create("a"), mark(0)],
    ],
)
async def test_work_from_before_create_never_counts(start, rounds):
    assert (await start(*rounds, *STALL).send()).steps == ["pending"]


async def test_bookkeeping_may_come_a_run_later(start):
    bench = start(create("a"), run("ls"), *STALL, mark(0), "Marked.")
    await bench.send()
    await bench.restart()
    assert (await bench.send("Mark it")).steps == ["worked"]


async def test_a_step_must_pass_its_check(start):
    bench = start(create({"title": "a", "check": "ls a"}), run("ls"), mark(0), COMPLETE, "Done.")
    assert (await bench.send()).steps == ["pending"]
    assert "No such file" in bench.results()[2]


@pytest.mark.parametrize("count", [0, 51])
async def test_the_number_of_steps(start, count):
    trace = await start(create(*["s"] * count), "Oh.").send()
    assert (trace.plan, trace.statuses) == (None, ["invalid"])


@pytest.mark.parametrize("task_id", [-1, 1, None])
async def test_a_task_id_out_of_range(start, task_id):
    assert (await start(create("a"), [run("ls"), mark(task_id)], *STALL).send()).statuses[-1] == "invalid"


async def test_exactly_three_nudges_then_a_normal_end(start):
    bench = start(create("first", "second"), mark(0, "in_progress"), *STALL)
    trace = await bench.send()
    assert [(n.attempt, n.exhausted) for n in trace.of(ev.Nudged)] == [(1, False), (2, False), (3, False), (3, True)]
    assert (trace.steps, trace.plan.state, trace.codes, trace.exit_code) == (["running", "pending"], "executing", [], 1)
    assert "task_id 1: second" in bench.told()[-1] and "way out" in bench.told()[-1]
    assert bench.model.remaining == 0


async def test_complete_fakes_nothing_and_steps_can_be_marked_after_it(start):
    bench = start(
        create("a", "b"),
        COMPLETE,
        "Closed.",
        mark(0),
        mark(0, "in_progress"),
        run("ls"),
        mark(0),
        mark(1, "skipped"),
        "Now.",
    )
    trace = await bench.send()
    assert (trace.steps, trace.plan.state, trace.exit_code, trace.of(ev.Nudged)) == (["pending"] * 2, "done", 1, [])
    assert "task_id 0: a" in bench.results()[-1]
    trace = await bench.send("Go on")
    assert (trace.statuses[:2], trace.steps, trace.exit_code) == (["refused"] * 2, ["worked", "skipped"], 0)


async def test_complete_closes_what_would_be_accepted(start):
    trace = await start(create("a", {"title": "b", "check": "test -e b"}), [COMPLETE, run("ls")], "Done.").send()
    assert trace.steps == ["worked", "pending"]


@pytest.mark.parametrize(
    ("turns", "cause"),
    [([fail(500)], "provider_error"), ([hang("Hm")], "stop"), ([run("ls")] * 7, "cycle")],
)
async def test_an_interruption_terminates_the_plan(start, turns, cause):
    bench = start(create("a"), *turns)
    trace = await bench.send(on_event=lambda event: isinstance(event, ev.Text) and bench.session.stop())
    assert (trace.plan.state, trace.plan.reason, trace.plan.cause) == ("terminated", "run_interrupted", cause)
    assert len(trace.of(ev.PlanInterrupted)) == 1


@pytest.mark.parametrize("finish", [[COMPLETE], [RESUME, mark(0)]])
async def test_a_terminated_plan_refuses_updates_and_reaches_done_in_a_later_process(start, finish):
    bench = start(create("the step"), fail(500), run("ls"), mark(0), "Not nudged.", *finish, "Done.")
    await bench.send()
    await bench.restart()
    trace = await bench.send("Go on")
    assert (trace.statuses, trace.of(ev.Nudged), trace.plan.state) == (["ok", "refused"], [], "terminated")
    assert "[pending] the step" in bench.told()[-1]
    await bench.restart()
    trace = await bench.send("Finish")
    assert (trace.steps, trace.plan.state, trace.plan.reason, trace.exit_code) == (["worked"], "done", None, 0)


async def test_resuming_the_session_reopens_the_plan(start):
    bench = start(create("a"), fail(500), "Hm.", [run("ls"), mark(0)], "Done.")
    await bench.send()
    trace = await bench.resume()
    assert (len(trace.of(ev.Nudged)), trace.steps) == (1, ["worked"])


async def test_forty_honest_updates_trip_no_detector(start):
    rounds = [[mark(n, "in_progress"), run(f"touch f{n}"), mark(n)] for n in range(40)]
    trace = await start(create(*map(str, range(40))), *rounds, "Done.").send()
    assert (trace.steps, trace.codes) == (["worked"] * 40, [])


async def test_an_identical_call_warns_at_four_and_ends_at_seven(start):
    bench = start(*[run("ls")] * 10)
    trace = await bench.send()
    assert (len(trace.statuses), trace.exit_code) == (7, 1)
    assert ["same call" in bench.told(n)[-1] for n in (3, 4)] == [False, True]


async def test_testing_after_each_new_change_is_no_cycle(start):
    assert (await start(*([run(f"touch f{n}"), run("test -d .")] for n in range(9)), "Done.").send()).codes == []


@pytest.mark.parametrize(
    ("make", "warn", "end"),
    [(lambda n: run(f"echo {n}"), 25, 50), (lambda n: call("load_skill", name=str(n)), 50, 100)],
)
async def test_streaks_without_progress(start, make, warn, end):
    bench = start(*map(make, range(120)))
    trace = await bench.send()
    assert (len(trace.statuses), trace.codes) == (end, ["run.cycle_warning", "run.going_in_circles"])
    assert (len(bench.told(warn - 1)), len(bench.told(warn))) == (1, 2)


async def test_settlement_holds_the_next_runs_state_and_costs_no_request(start):
    bench = start(create("a"), call("remember", fact="nginx is in /opt"), [run("ls"), mark(0)], "The answer.")
    (ended,) = (trace := await bench.send()).of(ev.RunEnded)
    assert (ended.summary, ended.facts, ended.plan) == ("The answer.", ("nginx is in /opt",), trace.plan)
    assert ended.usage.requests == len(bench.model.requests) == 4


async def test_fifty_steps_through_compactions_on_a_small_window(start):
    def model(request):
        if not request.usable:
            return "Working through the list."
        plan = bench.session.plan
        if plan is None:
            return create(*(f"Step number {n}" for n in range(50)))
        if plan.open_steps:
            return [run(f"seq -f 'line %g of step {plan.open_steps[0]}' 80"), mark(plan.open_steps[0])]
        return "All done."

    bench = start()
    bench.model.context_window, bench.model._default = 8000, model
    trace = await bench.send()
    compactions = trace.of(ev.Compacted)
    assert (trace.steps, trace.exit_code) == (["worked"] * 50, 0)
    assert len(compactions) >= 3
    assert sum(not extends(*pair) for pair in pairwise(bench.model.requests)) == len(compactions)
    for compaction in compactions:
        done = sum(moved.seq < compaction.seq for moved in trace.of(ev.StepMoved))
        assert (compaction.text.count("[done, worked]"), compaction.text.count("[pending]")) == (done, 50 - done)
    assert trace.of(ev.RunEnded)[0].summary == "Working through the list."


async def test_an_overflow_error_compacts_and_a_finished_plan_stays_finished(start):
    overflow = fail(400, "maximum context length", "context_length_exceeded")
    bench = start(create("a"), [run("ls"), mark(0)], "Done.", overflow, "The plan is still running!", "Hello.")
    await bench.send()
    trace = await bench.send("Second message")
    assert (trace.plan.state, trace.result.text, trace.of(ev.Nudged)) == ("done", "Hello.", [])
    summary, message = bench.told()
    assert ("Checklist (done)" in summary, message) == (True, "Second message")


async def test_a_message_that_can_never_fit_is_an_error_and_does_not_end_the_session(start):
    bench = start("Summary.", "Hello.")
    bench.model.context_window = 4000
    assert (await bench.send("word " * 9000)).exit_code == 1
    assert (await bench.send("Short")).result.text == "Hello."


async def test_a_list_that_the_model_left_open_shows_as_unfinished(start):
    bench = start(create("a"), *STALL, [run("ls"), mark(0, "failed")], "It failed.")
    shown = panel((await bench.send()).plan, None, Words("en"))
    assert (shown.badge, shown.progress, shown.buttons[0].choice) == ("Unfinished", "0/1 · 1 open", "resume")
    trace = await bench.resume()
    assert (trace.plan.state, trace.plan.cause, trace.exit_code) == ("done", None, 1)


async def test_plan_is_refused_since_nothing_would_wait_for_review(start):
    with pytest.raises(UsageError, match="guided session"):
        await start().send("/plan it")


async def test_a_stop_inside_complete_is_an_interruption(start):
    bench = start(create({"title": "a", "check": "touch x"}), run("ls"), COMPLETE, permission="manual")
    trace = await bench.send("Go", lambda _: bench.session.stop())
    assert (trace.plan.state, trace.exit_code) == ("terminated", 130)


async def test_the_model_hears_why_a_check_did_not_run(start):
    bench = start(create({"title": "a", "check": "touch x"}), run("ls"), COMPLETE, mark(0), "Oh.", permission="manual")
    await bench.send("Go", "deny", {"choice": "deny", "note": "not that"})
    assert "Denied by the user: not that" in bench.results()[-1]
