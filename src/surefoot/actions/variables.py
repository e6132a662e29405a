"""Which of the secrets an action gets."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile

from surefoot.actions.base import Context, Halt
from surefoot.core.actions import VARIABLE, Action
from surefoot.core.events import CallStatus
from surefoot.core.state import SessionState
from surefoot.core.text import nearest
from surefoot.core.values import Phrase, phrase
from surefoot.hosts import Host
from surefoot.hosts.base import ShellCommand
from surefoot.hosts.script import SECRET_NAMES
from surefoot.policy.shell import ProgramCall, analyse, named_variables
from surefoot.policy.shell.environment import is_reserved
from surefoot.policy.shell.unset import expected_variables
from surefoot.policy.shell.variables import may_set

OLD = "_old"
"""Ends the name of the value that a secret had before."""
_CLEARS_PATH = re.compile(r"(-i?|--ignore-environment)\Z|PATH=")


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


async def unset_variable(host: Host, commands: Iterable[str], given: Collection[str]) -> Phrase | None:
    """One that a command would read as empty. The host is asked only about names that nothing else explains."""
    if not (names := sorted({name for command in commands for name in expected_variables(command)} - {*given})):
        return None
    output = bytearray()
    ask = "".join(f'[ -n "${{{name}+set}}" ] || echo {name}\n' for name in names)
    await (await host.start(ShellCommand(ask), output.extend)).wait()
    if not (name := next((name for name in names if name.encode() in output.split()), None)):
        return None
    like = nearest(name, given, cutoff=0.7)
    return phrase("secret.misspelt", name=name, nearest=like) if like else phrase("secret.unset", name=name)


def values(context: Context, named: Iterable[str]) -> dict[str, str]:
    """The plain variables, and the secrets among the `named`."""
    state = context.journal.state
    secrets = {name: context.secrets.value_of(name) for name in sorted(state.secret_names.intersection(named))}
    return state.info.variables | secrets


def environment(context: Context, command: str) -> dict[str, str]:
    names = context.journal.state.secret_names
    named = names and names & named_variables(command)
    if named and any(map(_misses_wrapper, analyse(command).calls)):
        raise Halt(CallStatus.REFUSED, phrase("secret.sudo_would_log"))
    return values(context, named) | ({SECRET_NAMES: " ".join(sorted(named))} if named else {})


def _misses_wrapper(call: ProgramCall) -> bool:
    """Another program finds the wrapper only on the path, and it needs the environment. sudo itself logs a value."""
    if call.words[0].name != "sudo" or not call.via:
        return False
    envs = (takewhile(lambda word: word.name != "sudo", words) for words in call.via if words[0].name == "env")
    settings = (word.text for words in envs for word in words)
    return "/" in call.words[0].text or any(map(_CLEARS_PATH.match, settings))


def templated(text: str, secrets: Mapping[str, str]) -> str:
    """With `${{ name }}` in place of each value."""
    names = {value: name for name, value in sorted(secrets.items(), reverse=True) if value}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda found: f"${{{{ {names[found[0]]} }}}}", text) if names else text
