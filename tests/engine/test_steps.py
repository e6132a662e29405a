"""Guided steps: checks, evidence, failures and what the user can do about them."""

import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from surefoot.core import events as ev
from surefoot.engine import steps
from surefoot.hosts import Host
from surefoot.hosts.shell import ShellPool
from tests.support.harness import extends, is_alive, propose, run, step, touching
from tests.support.script import call, fail, hang, say

GO = "confirm_and_allow"


def plan_with(first):
    return propose(first, touching("y"), touching("z"))


async def test_a_model_that_says_done_and_did_nothing(bench):
    bench.start(plan_with(step("Make x", check="test -e x")), "Done.", "Really done.")
    trace = await bench.send("Go", GO)
    assert (trace.steps, trace.questions[-1], trace.exit_code) == (["failed", "pending", "pending"], "step_failed", 3)
    assert (trace.plan.state, trace.plan.steps[0].result) == ("executing", "the check failed")
    assert "check failed: test -e x" in bench.told()[-1]


async def test_without_a_check_the_models_word_is_only_claimed(bench):
    trace = await bench.start(plan_with(step("Think")), "x" * 200, "Summary.").send("Go", GO)
    assert (trace.steps[0], trace.plan.steps[0].result) == ("claimed", "x" * 150)
    assert trace.of(ev.Tallied)[0].message == "2 verified, 1 claimed"


async def test_a_first_check_failure_lets_the_model_go_on(bench):
    bench.start(plan_with(step("Make x", check="ls x")), "Done.", run("touch x"), "Now done.", "Summary.")
    trace = await bench.send("Go", GO, "allow")
    assert (trace.steps, trace.exit_code) == (["verified"] * 3, 0)
    assert "No such file" in bench.told(2)[-1]
    assert all(extends(*pair) for pair in pairwise(bench.model.requests))


async def test_a_check_that_held_before_neither_skips_nor_verifies(bench):
    trace = await bench.start(plan_with(step("Restart", "touch x", check="test -d .")), "Summary.").send("Go", GO)
    assert (trace.steps[0], trace.plan.steps[0].held_before, "x" in bench.files) == ("worked", True, True)


async def test_a_denied_restart_whose_check_already_held_fails(bench):
    bench.start(plan_with(step("Restart", "touch x", check="test -d .")), "It is running anyway.")
    trace = await bench.send("Go", "confirm", {"choice": "deny", "note": "not at noon"})
    assert (trace.steps[0], trace.plan.steps[0].result) == ("failed", "a change was denied")
    assert "Denied by the user: not at noon" in "\n".join(bench.told())


async def test_a_verified_step_outweighs_a_denial(bench):
    bench.start(plan_with(touching("x")), run("echo > x"), "Another way.", "Summary.")
    trace = await bench.send("Go", "confirm", "deny", "allow", "allow", "allow")
    assert trace.steps == ["verified"] * 3


async def test_a_failed_last_change_fails_the_step_and_a_failed_read_does_not(bench):
    turns = [run("grep -q nothing /dev/null"), "Found nothing.", run("mkdir a/b/c"), "Done."]
    bench.start(propose(step("Look"), step("Change"), step("Later")), *turns, permission="full")
    trace = await bench.send("Go", "confirm")
    assert (trace.steps, trace.plan.steps[1].result) == (["worked", "failed", "pending"], "the last change failed")


async def test_the_model_takes_over_from_a_failed_action_with_its_output(bench):
    first = step("Make x", "echo oops; false; touch never", "touch later", check="test -e x")
    bench.start(plan_with(first), run("touch x"), "Fixed.", "Summary.")
    trace = await bench.send("Go", GO, "allow")
    assert (trace.steps, bench.files) == (["verified"] * 3, ["x", "y", "z"])
    *earlier, brief = bench.told(1)
    assert any("Exit code 1\n<data>\noops\n</data>" in text for text in earlier)
    assert brief.startswith("Step 1 of 3") and "oops" not in brief


async def test_a_check_waits_for_a_service_that_is_starting(bench, monkeypatch):
    monkeypatch.setattr(steps, "CHECK_PATIENCE", 30)
    slow = step("Start", "(sleep 0.3; touch x) >/dev/null 2>&1 &", check="test -e x")
    assert (await bench.start(plan_with(slow), "Summary.").send("Go", GO)).steps[0] == "verified"


@pytest.mark.parametrize(("ending", "outcome"), [("true", "worked"), ("false", "failed")])
async def test_a_check_that_is_a_change_is_gated_and_runs_once(bench, ending, outcome):
    first = step("Copy", "ls", check=f"echo x >> count && {ending}")
    trace = await bench.start(propose(first, step("B", "ls"), step("C", "ls")), "Summary.").send(
        "Go", "confirm", "allow"
    )
    assert (trace.plan.steps[0].check_kind, trace.steps[0]) == ("change", outcome)
    assert (bench.work / "count").read_text() == "x\n"


@pytest.mark.parametrize("check", ["true", "test -e x || echo FAIL", "cat x | tail"])
async def test_a_check_that_cannot_fail_counts_as_none(bench, check):
    trace = await bench.start(plan_with(step("Make x", check=check)), "Done.", "Summary.").send("Go", GO)
    assert (trace.plan.steps[0].check_kind, trace.steps[0]) == ("vacuous", "claimed")


async def test_each_step_has_its_own_round_limit(bench):
    looks = [run(f"echo {n}") for n in range(7)]
    bench.start(propose(step("A"), step("B"), step("C")), *looks[:6], "Six were enough.", *looks)
    trace = await bench.send("Go", GO)
    assert trace.steps == ["worked", "failed", "pending"]
    assert trace.statuses == ["ok"] * 13 + ["cancelled"]
    assert "limit of 6 tool rounds" in trace.plan.steps[1].result


async def test_a_plain_run_has_forty_rounds(bench):
    trace = await bench.start(*(run(f"echo {n}") for n in range(50))).send()
    assert (trace.statuses.count("ok"), trace.codes[-1], trace.exit_code) == (40, "run.round_limit", 1)


async def test_fail_step_ends_the_step_and_the_rest_of_its_round(bench):
    bench.start(
        plan_with(step("Try")), [call("fail_step", reason="Need another port"), run("touch x")], permission="full"
    )
    trace = await bench.send("Go", GO)
    assert (trace.steps[0], trace.plan.steps[0].result, bench.files) == ("failed", "Need another port", [])


async def test_step_tools_are_refused_outside_a_step_and_proposals_inside_one(bench):
    outside = [call("fail_step", reason="x"), call("conclude_plan", outcome="resolved", reason="x")]
    bench.start(outside, plan_with(step("Try")), plan_with(step("Other")), "Done.", "Summary.")
    assert (await bench.send("Go", GO)).statuses[:4] == ["refused", "refused", "ok", "refused"]


async def test_a_provider_error_fails_the_step(bench):
    trace = await bench.start(plan_with(step("Try")), fail(500, "boom")).send("Go", GO)
    assert (trace.steps[0], trace.questions[-1]) == ("failed", "step_failed")


async def test_a_cut_reply_ends_no_step(bench):
    trace = await bench.start(plan_with(step("Try")), *[say("Do", cut=True)] * 3).send("Go", GO)
    assert (trace.steps[0], trace.codes[-1]) == ("failed", "run.replies_cut")


async def test_a_cycle_fails_the_step(bench):
    trace = await bench.start(plan_with(step("Try")), *[[run("ls")] * 2] * 4).send("Go", GO)
    assert (trace.steps[0], trace.codes) == ("failed", ["run.cycle_warning", "run.going_in_circles"])


@pytest.mark.parametrize(
    ("outcome", "first", "reason", "exit_code"),
    [("resolved", "claimed", "not needed", 0), ("blocked", "failed", "not reached", 1)],
)
async def test_concluding_early(bench, outcome, first, reason, exit_code):
    bench.start(plan_with(step("Look")), call("conclude_plan", outcome=outcome, reason="Because."), "Summary.")
    trace = await bench.send("Go", GO)
    assert (trace.steps, trace.plan.state, trace.exit_code) == ([first, "skipped", "skipped"], "done", exit_code)
    assert trace.plan.steps[1].result.startswith(reason)
    assert (trace.result.text, bench.files) == ("Summary.", [])


async def test_a_conclusion_is_void_beside_a_change_or_if_the_step_would_fail(bench):
    resolved = call("conclude_plan", outcome="resolved", reason="Fine.")
    bench.start(plan_with(step("Make x", check="test -e x")), resolved, [resolved, run("touch x")], "Done.", "Summary.")
    trace = await bench.send("Go", GO, "allow")
    assert (trace.steps, trace.plan.outcome) == (["verified"] * 3, None)
    assert [result.split(":")[1] for result in bench.results()[1:3]] == [" Void", " Void"]


async def test_retry_hands_the_step_to_the_model_and_repeats_nothing_unasked(bench):
    first = step("Append", "echo x >> log", check="test -e wrong")
    bench.start(plan_with(first), "Hm.", "Hm.", run("echo x >> log"), "Fine as it is.", "Summary.", permission="full")
    trace = await bench.send("Go", "confirm", {"choice": "retry", "check": "test -s log"}, "deny", "skip")
    assert trace.of(ev.Question)[2].phrase.code == "tool.repeats_started_change"
    assert ((bench.work / "log").read_text(), trace.plan.steps[0].check) == ("x\n", "test -s log")
    assert all(extends(*pair) for pair in pairwise(bench.model.requests))


async def test_retry_resets_the_round_count_any_number_of_times(bench):
    looks = [run(f"echo {n}") for n in range(7)]
    bench.start(plan_with(step("Try")), *looks, "Done.", "Summary.", max_tool_rounds=1)
    trace = await bench.send("Go", GO, "retry", "retry", "retry")
    assert (trace.steps[0], trace.plan.steps[0].result, trace.exit_code) == ("worked", "Done.", 0)


async def test_the_summary_is_written_even_if_nothing_succeeded_and_runs_no_calls(bench):
    give_up = call("fail_step", reason="No.")
    bench.start(propose(step("A"), step("B"), step("C")), *[give_up] * 3, say("Nothing worked.", run("touch x")))
    trace = await bench.send("Go", GO, "skip", "skip", "skip")
    assert [each.result for each in trace.plan.steps] == ["skipped by the user"] * 3
    assert (trace.plan.state, trace.result.text, bench.files) == ("done", "Nothing worked.", [])


async def test_abort_leaves_the_rest_pending(bench):
    trace = await bench.start(plan_with(step("Try")), call("fail_step", reason="No.")).send("Go", GO, "abort")
    assert (trace.plan.state, trace.steps, trace.exit_code) == ("cancelled", ["failed", "pending", "pending"], 1)
    assert (await bench.resume()).codes == ["run.nothing_to_resume"]


async def test_replan_keeps_finished_steps_and_ends_the_grant(bench):
    old = propose(touching("a"), step("Stuck", detail="the hard part"), touching("z"))
    bench.start(old, call("fail_step", reason="Port taken"), run("touch sneaky"), propose(touching("z")), "Summary.")
    trace = await bench.send("Go", GO, "replan", "confirm", "allow")
    draft = [event.plan for event in trace.of(ev.PlanChanged) if event.plan.state == "draft"][-1]
    assert [(each.title, each.state) for each in draft.steps] == [("Make a", "done"), ("Make z", "pending")]
    assert [each.title for each in draft.replaced] == ["Stuck", "Make z"]
    assert all(
        part in bench.told(2)[-1] for part in ("Goal: Go", "[done, verified] Make a", "the hard part", "Port taken")
    )
    assert (trace.steps, bench.files) == (["verified"] * 2, ["a", "z"])


@pytest.mark.parametrize("turns", [["No."] * 3, [fail(500)]])
async def test_a_failed_replan_leaves_the_old_plan_and_the_question(bench, turns):
    trace = await bench.start(plan_with(step("Try")), call("fail_step", reason="No."), *turns).send("Go", GO, "replan")
    assert (trace.steps, trace.questions[-2:]) == (["failed", "pending", "pending"], ["step_failed"] * 2)


async def test_a_stop_in_mid_command_kills_it_and_fails_the_step(bench):
    bench.start(plan_with(step("Long", "sleep 60 & echo $! > pid; echo started; wait; touch late")))
    trace = await bench.send("Go", GO, on_event=bench.stop_on_output)
    assert (trace.steps[0], trace.plan.steps[0].result, trace.questions[-1]) == (
        "failed",
        "stopped by the user",
        "step_failed",
    )
    assert (trace.of(ev.CallEnded)[-1].output, bench.files) == ("started\n", ["pid"])
    assert not is_alive(int((bench.work / "pid").read_text()))


async def test_a_stop_cuts_the_stream_and_resume_goes_on(bench):
    bench.start(hang("Thinking"), "Answer.")
    trace = await bench.send("Question", on_event=lambda event: isinstance(event, ev.Text) and bench.session.stop())
    assert trace.exit_code == 130
    assert ((await bench.resume()).result.text, bench.told()) == ("Answer.", ["Question"])


async def test_quitting_is_a_stop_and_the_question_waits(bench):
    bench.start(plan_with(step("Long", "echo started; touch x; sleep 60")), "Summary.")
    trace = await bench.send(
        "Go", GO, lambda _: None, on_event=lambda e: isinstance(e, ev.Output) and bench.session.quit()
    )
    assert trace.exit_code == 130
    await bench.restart()
    assert (await bench.resume("skip")).steps == ["skipped", "verified", "verified"]


async def test_leaving_at_an_approval_fails_nothing_and_repeats_nothing(bench):
    first = step("Two", "echo 1 >> log", "echo 2 >> log", check="grep -q 2 log")
    trace = await bench.start(plan_with(first), "Summary.").send("Go", "confirm", "allow")
    await bench.restart()
    looked = bench.app.look(bench.session.id)
    assert (trace.exit_code, looked.plan.steps[0].state, looked.question.command) == (3, "running", "echo 2 >> log")
    resumed = await bench.resume("allow", "allow", "allow")
    assert resumed.of(ev.Question)[0].id == looked.question.id
    assert (resumed.steps, (bench.work / "log").read_text()) == (["verified"] * 3, "1\n2\n")


async def test_a_step_whose_planned_change_was_never_reached_is_not_done(bench):
    first = step("Test, then reload", "test -e valid", "touch reloaded", check="test -d .")
    trace = await bench.start(plan_with(first), "The test failed.").send("Go", GO)
    assert (trace.steps[0], trace.statuses[1:], bench.files) == ("failed", ["failed", "cancelled"], [])


async def test_a_retry_does_not_launder_a_denied_change(bench):
    bench.start(plan_with(step("Restart", "touch x", check="test -d .")), "Denied.", run("ls"), "Restarted.")
    assert (await bench.send("Go", "confirm", "deny", "retry")).steps[0] == "failed"


async def test_a_malformed_call_fails_no_step(bench):
    bench.start(plan_with(step("Look")), call("propose_command", cmd="ls"), run("ls"), "Seen.", "Summary.")
    assert (await bench.send("Go", GO)).steps[0] == "worked"


async def test_a_check_on_a_secret_file_asks_once(bench):
    first = step("Set it", "echo A=1 > .env", check="grep -q A=1 .env")
    trace = await bench.start(propose(first, step("B", "ls"), step("C", "ls")), "Summary.").send(
        "Go", "confirm", "allow", "allow"
    )
    assert (trace.steps[0], trace.exit_code) == ("verified", 0)


async def test_a_void_conclusion_does_not_use_up_a_check_that_is_a_change(bench):
    first = step("Keep", "mkdir a/b", check="test -e keep && touch looked")
    (bench.work / "keep").touch()
    turns = [call("conclude_plan", outcome="resolved", reason="Fine."), run("rm keep"), "Done."]
    assert (await bench.start(plan_with(first), *turns, permission="full").send("Go", "confirm")).steps[0] == "failed"


async def test_a_check_with_a_placeholder_is_refused(bench):
    first = step("Rotate", "touch x", check="! grep -qF '[REDACTED-0123456789ab]' x")
    trace = await bench.start(plan_with(first), "Done.", "Done.").send("Go", GO)
    assert trace.steps[0] == "failed" and "placeholder" in trace.plan.steps[0].check_output


async def test_a_later_step_may_run_the_command_of_one_that_was_retried(bench):
    first = step("Reload", "echo x >> log", check="test -e x")
    turns = [call("fail_step", reason="No."), run("touch x"), "Done.", "Summary."]
    bench.start(propose(first, step("Reload again", "echo x >> log"), touching("z")), *turns, permission="full")
    assert (await bench.send("Go", "confirm", "retry")).steps == ["verified", "worked", "verified"]


@pytest.mark.parametrize(("check", "ending"), [("grep -q 2 log", "verified"), ("grep -q 3 log", "failed")])
async def test_a_cut_command_that_ran_is_not_repeated_and_its_step_goes_on(bench, check, ending):
    first = step("Two", "echo 1 >> log; echo started; sleep 60", "echo 2 >> log", check=check)
    await bench.start(plan_with(first), "Hm.", "Hm.").send("Go", GO, on_event=bench.stop_on_output)
    await bench.restart()
    assert ((await bench.resume("it_ran")).steps[0], (bench.work / "log").read_text()) == (ending, "1\n2\n")


async def test_a_change_takes_its_check_and_the_vitals_along_once_it_is_stored(bench, monkeypatch):
    sent, send = [], ShellPool.send

    def note(pool, mark, request):
        if b"sf_follows=1" in request:
            with closing(sqlite3.connect(next(bench.home.glob("*.db")))) as stored:
                sent.append("\n".join(stored.iterdump()).count('"type":"call_started"'))
        elif sent:
            sent.append("other")
        return send(pool, mark, request)

    monkeypatch.setattr(ShellPool, "send", note)
    trace = await bench.start(plan_with(touching("x")), "Summary.", vitals=True).send("Go", GO)
    assert (trace.steps, len(trace.of(ev.Effects))) == (["verified"] * 3, 3)
    assert sent == [1, 2, 3, "other", "other"]  # The look once all has settled, and the checks at the end.


@pytest.mark.parametrize(
    ("commands", "check", "follows"),
    [
        (["touch x", "touch w"], "test -e w", [False, True]),
        (["touch x"], "echo >> count && test -e x", [False, False]),
        (["touch x"], "test -e x && ! grep -qs nothing ~/.ssh/id_none", [False]),
    ],
)
async def test_only_the_last_action_takes_a_check_along_and_none_that_must_ask(
    bench, monkeypatch, commands, check, follows
):
    sequels, start = [], Host.start

    def note(host, command, on_output, sequel=None):
        sequels.extend([sequel is not None] * bool(command.job))
        return start(host, command, on_output, sequel)

    monkeypatch.setattr(Host, "start", note)
    bench.start(propose(step("Make", *commands, check=check), step("B", "ls"), step("C", "ls")), "Summary.")
    async for event in bench.session.send("Go"):
        if isinstance(event, ev.Question):
            bench.session.answer(event, "confirm" if event.kind == "plan" else "allow")
    assert sequels == follows
