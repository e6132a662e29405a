"""The transition tables and the brief's budget."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.core.plan import Evidence, IllegalTransition, Mode, Plan, PlanState, Step, StepState
from surefoot.core.text import head_and_tail, size
from surefoot.engine.context.brief import step_brief, summary_brief

seeded = settings(derandomize=True, deadline=None, max_examples=200)
moves = st.lists(st.sampled_from(PlanState) | st.tuples(st.integers(0, 2), st.sampled_from(StepState)), max_size=40)


def plan_of(steps, mode=Mode.GUIDED, state=PlanState.EXECUTING, goal="goal", **more):
    return Plan(id="p", mode=mode, goal=goal, state=state, steps=tuple(steps), **more)


@seeded
@given(st.sampled_from(Mode), moves)
def test_no_sequence_of_moves_breaks_the_rules(mode, moves):
    first = PlanState.DRAFT if mode is Mode.GUIDED else PlanState.EXECUTING
    plan = plan_of([Step(title="s")] * 3, mode, first)
    for move in moves:
        before = plan
        try:
            if isinstance(move, PlanState):
                plan = plan.moved(move)
            else:
                plan = plan.step_moved(*move, Evidence.WORKED if move[1] is StepState.DONE else None)
        except IllegalTransition:
            continue
        assert before.state is not PlanState.CANCELLED
        assert before.state is not PlanState.DONE or plan.state is PlanState.DONE
        assert plan.state is not (PlanState.TERMINATED if mode is Mode.GUIDED else PlanState.DRAFT)
        assert before.state not in (PlanState.DRAFT, PlanState.TERMINATED) or plan.steps == before.steps
        for old, new in zip(before.steps, plan.steps, strict=True):
            assert (new.state is StepState.DONE) == (new.evidence is not None)
            if old != new and mode is Mode.GUIDED:
                assert not old.is_closed and (new.state is not StepState.DONE or old.state is StepState.RUNNING)


def test_an_illegal_move_names_itself():
    with pytest.raises(IllegalTransition, match="from pending to done"):
        plan_of([Step(title="s")]).step_moved(0, StepState.DONE, Evidence.CLAIMED)
    with pytest.raises(IllegalTransition, match="evidence"):
        plan_of([Step(title="s", state=StepState.RUNNING)]).step_moved(0, StepState.DONE)


def chinese(most):
    return st.builds(
        lambda unit, count: (unit * most)[:count], st.sampled_from(["配置", "a", "𠮷", "重启 x"]), st.integers(1, most)
    )


steps = st.builds(
    Step,
    title=chinese(50),
    detail=chinese(3000),
    result=st.none() | chinese(150),
    state=st.sampled_from(StepState),
    reworded=st.booleans(),
)


@seeded
@given(st.lists(steps, min_size=1, max_size=16), chinese(500), st.data())
def test_briefs_fit_in_chinese_and_keep_every_state(steps, goal, data):
    index = data.draw(st.integers(0, len(steps) - 1))
    plan = plan_of(steps, goal=goal, outcome="blocked", reason=goal)
    brief, summary = step_brief(plan, index), summary_brief(plan)
    assert brief.startswith(f"Step {index + 1} of {len(steps)}.") and brief.endswith("conclude_plan.")
    assert steps[index].title.strip() in brief
    for text in (brief, summary):
        assert size(text) <= 2048
        assert all(f"{number}. [{step.state}]" in text for number, step in enumerate(steps, 1))


def test_the_oldest_results_go_first_then_the_detail_then_titles():
    def brief(detail, title="步"):
        done = [Step(title=title, state=StepState.SKIPPED, result=f"结果{n}" + "好" * 100) for n in range(7)]
        return step_brief(plan_of([*done, Step(title="现在", detail=detail)], goal="目" * 200), 7)

    short = brief("短")
    assert "结果0" not in short and "结果6" in short and "left out" in short and "Detail: 短\n" in short
    assert "结果6" not in (long := brief("长" * 2000, "步" * 20)) and "长…" in long and "步" * 20 in long
    assert "𠮷" * 50 not in brief("长" * 2000, "𠮷" * 50)


def test_a_very_long_plan_still_fits():
    plan = plan_of([Step(title="步" * 50)] * 300)
    assert size(brief := step_brief(plan, 150)) <= 2048 and "151. [pending]" in brief and "not listed" in brief


@seeded
@given(st.text(max_size=600), st.integers(100, 400))
def test_head_and_tail_stay_within_the_limit(text, limit):
    cut = head_and_tail(text, limit)
    assert size(cut) <= limit and (cut == text or "bytes omitted" in cut)
