"""A draft's steps while a user edits them, by the rules that the engine applies to the answer."""

import asyncio
from contextlib import suppress

from surefoot.api.session import Session
from surefoot.core.checks import CheckResult
from surefoot.core.plan import Step
from surefoot.core.values import ExitCode, SurefootError
from surefoot.engine.drafting import MOST_STEPS as MOST_STEPS
from surefoot.engine.drafting import as_proof as as_proof
from surefoot.engine.drafting import check_kind as check_kind
from surefoot.engine.drafting import make_step, new_id
from surefoot.policy.secrets.naming import typed_literals
from surefoot.tools.checks import result_unasked

TRIED_NOTES: dict[CheckResult | None, str] = {
    CheckResult.HOLDS: "panel.holds_already",
    CheckResult.CANNOT_TELL: "panel.check_cannot_tell",
}
_TRIAL_SECONDS = 15
"""With the login, if the connection has ended."""


async def try_check(session: Session, command: str) -> CheckResult | None:
    """Runs a typed check as a draft runs the model's: only if it reads, needs no question and is quick."""
    engine, result = session.engine, None
    if typed_literals(command, engine.redactor):  # It has no name yet, so sudo would log it.
        return None

    async def attempt() -> ExitCode:
        nonlocal result
        with suppress(SurefootError, TimeoutError):  # The run will meet the same fault, and say so.
            async with asyncio.timeout(_TRIAL_SECONDS):
                result = await result_unasked(engine.toolbox.context, command)
        return ExitCode.FINISHED

    if engine.busy:
        await attempt()
    else:
        async with engine.driving():
            engine.runner.detach()  # A login that would ask something is given up.
            await engine.runner.errand(attempt)
    return result


def revised(step: Step | None, **changes: object) -> Step:
    """Without a step, a new one. Its check is judged. A cut of its title could split a secret, so that waits."""
    step = (step or Step(id=new_id(), title="")).model_copy(update=changes)
    return make_step(
        step.title,
        step.detail,
        step.actions,
        step.check,
        variables={},
        title_length=len(step.title),
        id=step.id,
        hosts=step.hosts,
        stops=step.stops,
        temporary=step.temporary,
        held_in_draft=step.held_in_draft and not {"check", "hosts"} & changes.keys(),
    )
