"""Which of a runbook's secrets an action gets."""

from surefoot.actions.base import Context
from surefoot.core.actions import VARIABLE, Action
from surefoot.core.state import SessionState
from surefoot.policy.shell import named_variables


def secrets_named(state: SessionState, action: Action) -> set[str]:
    names = state.info.secret_names
    find = named_variables if action.is_shell else VARIABLE.findall
    return {name for _, text in action.texts() for name in find(text) if name in names} if names else set()


def environment(context: Context, command: str, *, change: bool = False) -> dict[str, str]:
    """The plain variables, and the secrets that the command names.

    A secret that the runbook names nowhere, such as `PGPASSWORD`, can only be meant for the programs that it runs.
    """
    state = context.journal.state
    withheld = set(state.info.secret_names) - named_variables(command) if state.info.secret_names else set()
    actions = [action for step in state.runbook for action in step.actions] if withheld else []
    own = [step.check for step in state.runbook] + [action.subject for action in actions if action.is_shell]
    if withheld and change and command in own:
        checks = (state.runbook_plan.proof, *(step.check for step in state.runbook))
        in_checks = (named_variables(check or "") for check in checks)
        withheld &= set().union(*in_checks, *(secrets_named(state, action) for action in actions))
    return {name: value for name, value in context.variables.items() if name not in withheld}
