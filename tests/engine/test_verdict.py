"""The verdict's rules, as far as they need no server."""

import pytest

from surefoot import UsageError
from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from surefoot.runbooks.load import parse_runbook
from tests.support.harness import run, step, touching
from tests.support.script import call

GO = "confirm_and_allow"
A, B, C = map(touching, "abc")
LOOK, UNCHECKED = step("Look", "ls"), step("Append", "echo x >> log")


def plan(*steps, **more):
    return call("propose_plan", steps=list(steps), **more)


def ending(trace):
    return str(trace.result.verdict), trace.exit_code


@pytest.mark.parametrize(
    ("proposal", "verdict"),
    [
        (plan(A, B, C), "proved"),
        (plan(A, B, LOOK), "proved"),
        (plan(A, B, UNCHECKED), "unproved"),
        (plan(UNCHECKED, LOOK, proof="test -s log"), "proved"),
        (plan(A, UNCHECKED, proof="test -d ."), "proved"),
        (plan(UNCHECKED, LOOK, proof="test -d ."), "unproved"),
        (plan(A, B, proof="! sestatus"), "unproved"),
        (plan(LOOK, LOOK, LOOK), "unchanged"),
        (plan({**A, "temporary": True}, step("Back", "rm a", check="test ! -e a"), C), "proved"),
    ],
)
async def test_a_plan_that_ends_well(bench, proposal, verdict):
    trace = await bench.start(proposal, "Summary.").send("Go", GO)
    assert ending(trace) == (verdict, 0) and f"verdict, which the user sees: {verdict}" in bench.told()[-2]


@pytest.mark.parametrize(
    ("proposal", "flaw"),
    [
        (plan(A, B, step("Oops", "rm a")), "verdict.regressed"),
        (plan(step("Holds", "ls", check="test ! -e b"), B, C), "verdict.regressed"),
        (plan(A, B, proof="test -e c"), "verdict.proof_fails"),
    ],
)
@pytest.mark.parametrize(
    ("answer", "end"), [("abort", ("failed", 1)), ("skip", ("unproved", 0)), (None, ("failed", 3))]
)
async def test_a_plan_that_fails_at_its_end_asks(bench, proposal, flaw, answer, end):
    trace = await bench.start(proposal, "Summary.").send("Go", GO, *filter(None, [answer]))
    asked = trace.of(ev.Question)[-1]
    assert (asked.kind, asked.step, asked.options) == ("step_failed", None, ("replan", "abort", "skip"))
    assert (ending(trace), [each.code for each in trace.plan.flaws()]) == (end, [flaw])


async def test_a_replan_at_the_end_is_judged_by_the_same_proof(bench):
    bench.start(plan(A, B, proof="test -e c"), plan(C, proof="test -e a"), "Summary.")
    await bench.send("Go", GO)
    await bench.restart()
    trace = await bench.resume("replan", GO)
    assert (ending(trace), trace.plan.proof, trace.steps) == (("proved", 0), "test -e c", ["verified"] * 3)
    assert "The proof fails" in bench.told(1)[-1]


async def test_the_user_can_edit_the_proof_but_not_into_a_change(bench):
    def answer(question):
        with pytest.raises(UsageError, match="read-only"):
            bench.session.answer(question, GO, proof="rm a")
        return {"choice": GO, "proof": "test -e b"}

    trace = await bench.start(plan(A, B, proof="test -e c"), "Summary.").send("Go", answer)
    assert (ending(trace), [(e.when, e.result) for e in trace.of(ev.ProofChecked)]) == (
        ("proved", 0),
        [("before", "fails"), ("final", "holds")],
    )
    assert parse_runbook(Fleet(bench.app).draft(bench.session.id)[0], "file").proof == "test -e b"


@pytest.mark.parametrize("proof", ["touch x", "test -e x || true"])
async def test_a_proof_must_only_read_and_be_able_to_fail(bench, proof):
    trace = await bench.start(plan(A, B, C, proof=proof), "Oh.").send()
    assert (trace.statuses, bench.files) == (["invalid"], [])


async def test_the_draft_marks_what_holds_already_and_asks_nothing(bench):
    (bench.work / ".env").write_text("A=1\n")
    steps = A, step("Holds", "ls", check="test -d ."), step("Secret", "ls", check="grep -q A .env")
    trace = await bench.start(plan(*steps, proof="test -d /")).send()
    assert [each.held_in_draft for each in trace.plan.steps] == [False, True, False]
    assert (trace.plan.proof_held_in_draft, trace.questions) == (True, ["plan"])


async def test_resolved_is_void_while_the_proof_fails_and_never_green_for_nothing(bench):
    resolved = call("conclude_plan", outcome="resolved", reason="Fine.")
    bench.start(plan(step("Think"), B, proof="test -e b"), resolved, "Thought.", "Summary.")
    assert ending(await bench.send("Go", GO)) == ("proved", 0) and "The proof fails" in bench.results()[1]
    bench.model.add(plan(step("Think"), A, C), resolved, "Summary.")
    trace = await bench.send("Go", GO)
    assert (ending(trace), trace.of(ev.Judged)[0].message) == (("unchanged", 0), "Nothing was changed.")


@pytest.mark.parametrize("answers", [["allow", "allow"], ["allow", "deny"]])
async def test_no_check_outweighs_a_last_change_that_failed_or_was_denied(bench, answers):
    first = step("Configure and restart", "touch conf", "./restart", check="test -e conf")
    trace = await bench.start(plan(first, B, C), "It is configured.").send("Go", "confirm", *answers, "abort")
    assert (trace.steps[0], ending(trace)) == ("failed", ("failed", 1))


@pytest.mark.parametrize(
    "check",
    [
        "! sestatus | grep -q enforcing",
        "test -e missing\ntest -d .",
        "for f in missing .; do test -e $f; done",
        "! seq 200000 | grep -q 1",
    ],
)
async def test_a_check_that_does_not_wholly_hold_fails_its_step(bench, check):
    trace = await bench.start(plan(step("Do", "touch x", check=check), B, C), "Done.", "Done.").send("Go", GO, "abort")
    assert (trace.steps[0], ending(trace)) == ("failed", ("failed", 1))


@pytest.mark.parametrize(
    ("turns", "answers", "end"),
    [
        ([run("ls")], [], ("None", 0)),
        ([run("touch a")], ["allow"], ("unproved", 0)),
        ([run("mkdir a/b")], ["allow"], ("failed", 1)),
        ([run("touch a")], ["deny"], ("failed", 1)),
        ([run("mkdir a/b"), run("mkdir -p a/b")], ["allow"] * 2, ("unproved", 0)),
        ([[run("mkdir a/b"), run("touch c")], run("ls")], ["allow"], ("failed", 1)),
    ],
)
async def test_a_run_without_a_plan(bench, turns, answers, end):
    assert ending(await bench.start(*turns, "All done!").send("Go", *answers)) == end


@pytest.mark.parametrize(
    ("work", "end"),
    [
        (["touch a b"], ("proved", 0)),
        (["touch a"], ("failed", 1)),
        (["touch a b", "mkdir x/y"], ("failed", 1)),
    ],
)
async def test_a_checklist(bench, work, end):
    create = call("plan", action="create", steps=[{"title": "Make", "check": "test -e a"}], proof="test -e b")
    bench.start(create, *map(run, work), call("plan", action="complete"), "Done.", mode="checklist", permission="full")
    assert ending(await bench.send()) == end


async def test_the_model_is_told_why_a_step_is_only_worked(bench):
    steps = step("A", "touch a", check="test -d ."), step("B", "touch b", check="./ok.sh || test -e b"), UNCHECKED
    await bench.start(plan(*steps), "Summary.").send("Go", GO)
    assert "Step 2 cannot be verified: its check is not provably read-only" in bench.results()[0]
    assert all(why in bench.told()[-1] for why in ("since its check held before", "since it has no check"))
