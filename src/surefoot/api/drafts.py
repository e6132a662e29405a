"""A draft's steps while a user edits them, by the rules that the engine applies to the answer."""

from surefoot.core.plan import Step
from surefoot.engine.drafting import MOST_STEPS as MOST_STEPS
from surefoot.engine.drafting import as_proof as as_proof
from surefoot.engine.drafting import check_kind as check_kind
from surefoot.engine.drafting import make_step, new_id


def revised(step: Step | None, **changes: object) -> Step:
    """Without a step, a new one. Its title is cut and its check is judged."""
    step = (step or Step(id=new_id(), title="")).model_copy(update=changes)
    return make_step(
        step.title,
        step.detail,
        step.actions,
        step.check,
        variables={},
        id=step.id,
        stops=step.stops,
        temporary=step.temporary,
        held_in_draft=step.held_in_draft and "check" not in changes,
    )
