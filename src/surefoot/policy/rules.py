"""The user's allow and deny rules. Allowing is strict and denying is generous."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase
from functools import cache

from surefoot.core.values import Phrase, UsageError, phrase
from surefoot.policy.paths import locate
from surefoot.policy.shell import Analysis, ProgramCall
from surefoot.policy.shell.calls import is_system_program
from surefoot.policy.shell.findings import Argv
from surefoot.policy.shell.special import reads_but_for_flags
from surefoot.policy.shell.words import Word

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")
_SYNONYMS = {"--recursive": "-r", "--force": "-f"}

Folders = tuple[str | None, ...]


def validate_rule(rule: str) -> None:
    _words(rule)


@cache
def _words(rule: str) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(rule))
    except ValueError:
        raise UsageError("gate.rule_unclosed_quote", rule=rule) from None
    if not words or not words[0]:
        raise UsageError("gate.rule_empty")
    if re.search(r"[|&;<>()`$\n]|^\w+=|^#", _QUOTED.sub("_", rule.strip())) or " " in words[0]:
        raise UsageError("gate.rule_not_one_command", rule=rule)
    return words


def denial(analysis: Analysis, rules: tuple[str, ...]) -> Phrase | None:
    for rule in rules:
        if any(_denies(_words(rule), call, analysis.folders, unknown=False) for call in analysis.calls):
            return phrase("gate.denied_by_rule", rule=rule)
    for rule in rules:
        if analysis.opaque or any(
            _denies(_words(rule), call, analysis.folders, unknown=True) for call in analysis.calls
        ):
            return phrase("gate.may_be_denied_by_rule", rule=rule)
    return None


def allowing_rule(analysis: Analysis, rules: tuple[str, ...]) -> str | None:
    """One of the rules used, if they cover every part of the command that is not a read."""
    if analysis.opaque or analysis.shell_effects:
        return None
    used = None
    for call in analysis.calls:
        if not call.read and not call.guessed:
            forms = _forms(call)
            used = next((rule for rule in rules for words in forms if _allows(_words(rule), words)), None)
            if used is None:
                return None
    return used


def _forms(call: ProgramCall) -> list[Argv]:
    """The call with and without each wrapper. A rule for this host does not reach into a container."""
    forms = []
    for words in (*call.via, call.words):
        forms.append(words)
        if words[0].name in ("docker", "podman", "kubectl"):
            break
    return forms


def _allows(rule: tuple[str, ...], words: Argv) -> bool:
    """Word for word, where a lone `*` stands for any number of words."""
    if is_system_program(words[0]) and "/" not in rule[0]:
        words = (Word(words[0].name), *words[1:])
    elif "/" not in rule[0] and rule[0] != "*":
        return False
    reached = {0}  # How many words the rule so far can have used up.
    for pattern in rule:
        if pattern == "*":
            reached = set(range(min(reached), len(words) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(words) and _certainly(words[n], pattern)}
        if not reached:
            return False
    return len(words) in reached


def _certainly(word: Word, pattern: str) -> bool:
    if word.has_marks or word.wild:
        return False
    if word.text == pattern:
        return True
    climbs = any(part == ".." or (word.glob and part.startswith(".")) for part in word.text.split("/"))
    return not climbs and (not word.glob or "?" not in pattern) and fnmatchcase(word.text, pattern)


def _denies(rule: tuple[str, ...], call: ProgramCall, folders: Folders, *, unknown: bool) -> bool:
    """The program matches, and each further word of the rule is among its arguments, in any order."""
    if not fnmatchcase(call.words[0].name.lower(), posixpath.basename(rule[0]).lower()):
        return False
    arguments = call.words[1:]
    letters = set().union(*(_letters(word.text) for word in arguments))
    for pattern in rule[1:]:
        if pattern == "*" or set() < _letters(pattern) <= letters:
            continue
        if any(_names(word, pattern, folders) for word in arguments):
            continue
        if not (unknown and any(_might_be(word, pattern) for word in arguments)):
            return False
        # In a read, an unknown word can be a path but never another subcommand.
        if "/" not in pattern and (call.read or (not pattern.startswith("-") and reads_but_for_flags(call.words))):
            return False
    return True


def _letters(flag: str) -> set[str]:
    flag = _SYNONYMS.get(flag, flag)
    return set(flag[1:].replace("R", "r")) if re.fullmatch(r"-[A-Za-z]+", flag) else set()


def _names(word: Word, pattern: str, folders: Folders) -> bool:
    text = word.text
    spellings = {text, text.removesuffix(".service"), f"{text}.service", text.partition("=")[0]}
    if "/" in pattern and not text.startswith("-"):
        spellings |= {locate(text, folder) for folder in folders}
    patterns = (pattern, locate(pattern, None))
    return any(fnmatchcase(spelling, each) for spelling in spellings for each in patterns)


def _might_be(word: Word, pattern: str) -> bool:
    if word.known or not (word.glob or word.has_marks):
        return False
    fixed = re.split(r"[*?\[]", pattern)[0]
    if fixed == pattern and not word.wild:
        return fnmatchcase(pattern, word.pattern)
    return fixed.startswith(word.prefix) or word.prefix.startswith(fixed)
