"""Shell completion. The scripts only call back, so they never go out of date."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from surefoot.cli.args.parsing import ALL_OPTIONS, BY_NAME, one_of
from surefoot.cli.args.table import CHAT, HELP
from surefoot.cli.invocation import Invocation
from surefoot.core.events import LOCAL_HOST, NO_HOST
from surefoot.core.values import ExitCode, SurefootError

# With no candidates, each falls back to file names.
_SCRIPTS = {
    "bash": """\
_surefoot() {
    local IFS=$'\\n'
    COMPREPLY=($(surefoot __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _surefoot surefoot""",
    "zsh": """\
_surefoot() {
    local -a found
    found=(${(f)"$(surefoot __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _surefoot surefoot""",
    "fish": """\
function __surefoot
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    surefoot __complete $words[2..] "$current" 2>/dev/null; or __fish_complete_path "$current"
end
complete -c surefoot -f -a '(__surefoot)'""",
}
_RECENT_SESSIONS = 50


def script(invocation: Invocation) -> None:
    print(_SCRIPTS[one_of(tuple(_SCRIPTS), invocation.args.shell, "SHELL")], flush=True)


def complete(invocation: Invocation, words: Sequence[str]) -> int:
    """`words` end with the one under the cursor."""
    *before, current = words or [""]
    found = []
    with suppress(SurefootError):
        found = [each for each in _candidates(invocation, before, current) if each.startswith(current)]
    for candidate in found:
        print(candidate, flush=True)
    return ExitCode.FINISHED if found else ExitCode.FAILED


def _candidates(invocation: Invocation, before: list[str], current: str) -> Iterable[str]:
    takes_value = {flag for flag, option in ALL_OPTIONS.items() if option.metavar}
    before = [word for word in before if word != "="]  # Bash splits --flag=value.
    previous = ["", *before]
    plain = [word for word, last in zip(before, previous, strict=False) if word[:1] != "-" and last not in takes_value]
    command = BY_NAME.get(plain[0], CHAT) if plain else CHAT
    if previous[-1] in takes_value:
        option = next((each for each in command.options if each.flag == previous[-1]), ALL_OPTIONS[previous[-1]])
        return option.choices or _values(invocation, option.metavar)
    if current.startswith("-"):
        return [option.flag for option in (*command.options, HELP)]
    if not plain:
        return BY_NAME
    return _values(invocation, command.arguments[len(plain) - 1]) if len(plain) <= len(command.arguments) else ()


def _values(invocation: Invocation, kind: str) -> Iterable[str]:
    if kind == "ID":
        return [entry.id for entry in invocation.app.sessions(limit=_RECENT_SESSIONS)]
    if kind == "HOST":
        from surefoot.api.hosts import configured_hosts

        return [LOCAL_HOST, NO_HOST, *configured_hosts(None)]
    return _SCRIPTS if kind == "SHELL" else ()
