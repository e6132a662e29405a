"""The benchmarks' arithmetic and judges. Nothing here is timed."""

import subprocess

import pytest

from benchmarks import job, steps
from benchmarks.figures import Figure, Invalid, take_turns


def test_only_a_repeated_prefix_is_cheap():
    def request(*texts):
        return {"messages": [{"content": text * 4000} for text in texts]}

    assert job.billed_tokens([request("a"), request("a", "b")]) == pytest.approx(2100, rel=0.01)
    assert job.billed_tokens([request("a"), request("b", "a")]) == pytest.approx(3000, rel=0.01)


def test_contenders_rotate_and_get_their_median():
    order, values = [], iter([1, 10, 20, 2, 90, 30])

    def contender(name):
        return lambda: order.append(name) or {"s": next(values)}

    assert take_turns({name: contender(name) for name in "ab"}, 3) == {"a": {"s": 2}, "b": {"s": 20}}
    assert "".join(order) == "abbaab"


def test_only_a_figure_with_a_target_can_miss():
    assert [Figure("", 3, 4, "s", "", most).missed for most in (0.5, 0.75, None)] == [True, False, False]


@pytest.mark.parametrize("left_out", range(len(steps.STEPS)))
def test_the_judge_notices_any_step_that_was_left_out(tmp_path, left_out):
    steps.prepare(tmp_path)
    for step in steps.STEPS[:left_out] + steps.STEPS[left_out + 1 :]:
        subprocess.run(step.command, shell=True, cwd=tmp_path, capture_output=True)
    with pytest.raises(Invalid):
        steps.require_done(tmp_path, "nobody")


@pytest.mark.parametrize(("script", "requests"), [(job.known_actions, 1), (job.worked_out, 7)])
def test_surefoot_does_the_job_within_the_prompt_limit(script, requests):
    sample = job.attempt("surefoot", script(), paced=False)
    assert sample["requests"] == requests
    assert sample["fixed"] < job.PROMPT_LIMIT
