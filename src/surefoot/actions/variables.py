"""Which secrets and variables an action gets, and whether it would read one as empty."""

import re
from collections.abc import Collection, Iterable, Mapping

from surefoot.actions.base import Context, Halt
from surefoot.core.actions import VARIABLE, Action
from surefoot.core.events import CallStatus
from surefoot.core.state import SessionState
from surefoot.core.values import Phrase, phrase
from surefoot.hosts import Host
from surefoot.hosts.base import ShellCommand
from surefoot.hosts.script import PASSED_NAMES, SECRET_NAMES
from surefoot.policy.shell import analyse, named_variables
from surefoot.policy.shell.environment import is_reserved
from surefoot.policy.shell.nested import misses_sudo_wrapper
from surefoot.policy.shell.unset import behind_sudo, expected_variables, lost_variables, meant
from surefoot.policy.shell.variables import may_set

OLD = "_old"
"""Ends the name of the value that a secret had before."""


def variables_named(action: Action) -> set[str]:
    find = named_variables if action.is_shell else VARIABLE.findall
    return {name for _, text in action.texts() for name in find(text)}


def secrets_named(state: SessionState, action: Action) -> set[str]:
    names = state.secret_names
    return variables_named(action).intersection(names) if names else set()


def undeclared(state: SessionState, action: Action) -> set[str]:
    """The names that get a value from neither the session nor the command itself."""
    names = variables_named(action) - state.secret_names - state.info.variables.keys()
    text = "\n".join(text for _, text in action.texts()) if names and action.is_shell else ""
    expected = expected_variables(text)
    return {name for name in names if name in expected or not (is_reserved(name) or may_set(text, name))}


async def empty_variable(
    host: Host, commands: Collection[str], checks: Collection[str], given: Collection[str]
) -> Phrase | None:
    """One that a command would read as empty. The host is asked only about names that nothing else explains."""
    if lost := sorted(name for text in (*commands, *checks) for name in lost_variables(text, given)):
        return phrase("secret.not_handed_over", name=lost[0])
    expected = {text: expected_variables(text, given) for text in (*commands, *checks)}
    matter = (names for text, names in expected.items() if names and (text in checks or not analyse(text).read_only))
    if not (names := sorted(set[str]().union(*matter))):
        return None
    output = bytearray()
    ask = "".join(f'[ -n "${{{name}+set}}" ] || echo {name}\n' for name in names)
    await (await host.start(ShellCommand(ask), output.extend)).wait()
    if not (name := next((name for name in names if name.encode() in output.split()), None)):
        return None
    like = meant(name, given)
    return phrase("secret.misspelt", name=name, nearest=like) if like else phrase("secret.unset", name=name)


def values(context: Context, named: Iterable[str]) -> dict[str, str]:
    """The plain variables, and the secrets among the `named`."""
    state = context.journal.state
    secrets = {name: context.secrets.value_of(name) for name in sorted(state.secret_names.intersection(named))}
    return state.info.variables | secrets


def environment(context: Context, command: str) -> dict[str, str]:
    names = context.journal.state.secret_names
    named = names and names & named_variables(command)
    if named and misses_sudo_wrapper(command):
        raise Halt(CallStatus.REFUSED, phrase("secret.sudo_would_log"))
    given = values(context, named)
    for_wrapper = {SECRET_NAMES: named, PASSED_NAMES: behind_sudo(command, given)}
    return given | {key: " ".join(sorted(listed)) for key, listed in for_wrapper.items() if listed}


def has_plain_variables(state: SessionState, command: str) -> bool:
    """Whether all that it reads has a value, which gets there without the sudo wrapper."""
    given = {*state.secret_names, *state.info.variables}
    doubts = expected_variables(command, given) | lost_variables(command, given) | behind_sudo(command, given)
    return not doubts


def templated(text: str, secrets: Mapping[str, str]) -> str:
    """With `${{ name }}` in place of each value."""
    names = {value: name for name, value in sorted(secrets.items(), reverse=True) if value}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda found: f"${{{{ {names[found[0]]} }}}}", text) if names else text
