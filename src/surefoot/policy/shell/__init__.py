"""Proves shell commands read-only. Whatever cannot be proved is a change."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from surefoot.core.text import clip
from surefoot.core.values import phrase
from surefoot.policy.paths import locate
from surefoot.policy.shell.environment import require_harmless
from surefoot.policy.shell.findings import Analysis, Findings, Opened, ProgramCall, TooComplex
from surefoot.policy.shell.lines import check_can_fail
from surefoot.policy.shell.variables import does_arithmetic, named_variables
from surefoot.policy.shell.walker import Walker
from surefoot.policy.shell.words import ANY_WORD, Word

__all__ = ["Analysis", "ProgramCall", "analyse", "does_arithmetic", "named_variables"]

_LONGEST = 100_000
_MOST_FOLDERS = 8
_LONGEST_PATH = 1024
_SUDO = re.compile(r"(?<![\w.-])sudo(?![\w./-])")


def analyse(command: str, *, variables: Mapping[str, str] = {}, cwd: str | None = None) -> Analysis:
    """`variables` are environment variables whose values are known."""
    return _analyse(command, tuple(variables.items()), cwd)


@lru_cache(maxsize=512)
def _walk(command: str, variables: tuple[tuple[str, str], ...]) -> tuple[Findings, bool]:
    """The costly part, which is the same in every folder. It also says whether the command can fail."""
    if len(command) > _LONGEST:
        raise TooComplex
    found = Findings(budget=50_000 + 20 * (len(command) + sum(len(value) for _, value in variables)))
    values = {name: ANY_WORD if Word(value).has_marks else Word(value) for name, value in variables}
    for name, value in values.items():
        with found.in_shell():
            require_harmless(name, value, exported=False)
    script = Walker(found, values).source(command)
    return found, script is None or check_can_fail(command, script)


@lru_cache(maxsize=512)
def _analyse(command: str, variables: tuple[tuple[str, str], ...], cwd: str | None) -> Analysis:
    mentions_sudo = _SUDO.search(command) is not None
    if Word(command).has_marks:
        return Analysis(False, phrase("shell.syntax"), mentions_sudo, True, opaque=True)
    try:
        found, fails = _walk(command, variables)
    except (TooComplex, RecursionError):
        return Analysis(False, phrase("shell.too_complex"), mentions_sudo, True, opaque=True)
    folders = _folders(found.folders, cwd)
    return Analysis(
        read_only=found.reason is None,
        reason=found.reason or phrase("shell.only_reads"),
        sudo=any(call.words[0].name == "sudo" for call in found.calls) or (found.opaque and mentions_sudo),
        can_fail=fails,
        calls=tuple(found.calls),
        opened=_locate(found.opened + (found.named if found.opens_unknown else []), folders),
        paths=tuple(file.pattern for file in _locate(found.named, folders)),
        folders=folders,
        opaque=found.opaque,
        written=tuple(found.written),
        inputs=tuple(found.inputs),
        shell_effects=found.shell_effects,
        background=found.background,
    )


def _folders(targets: list[str], cwd: str | None) -> tuple[str | None, ...]:
    """Any `cd` may have failed or been skipped, so each is followed from every folder reached before."""
    folders = [cwd]
    for target in targets:
        reached = (clip(locate(target, folder), _LONGEST_PATH) for folder in folders)
        folders = list(dict.fromkeys([*folders, *reached]))[-_MOST_FOLDERS:]
    return tuple(dict.fromkeys([cwd, *folders]))


def _locate(files: list[Opened], folders: tuple[str | None, ...]) -> tuple[Opened, ...]:
    located = (
        file if file.secret else replace(file, pattern=locate(file.pattern, folder))
        for file in dict.fromkeys(files)
        for folder in folders
    )
    return tuple(dict.fromkeys(located))
