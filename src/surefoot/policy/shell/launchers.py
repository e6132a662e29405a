"""Guesses what a command that is no read might start, so that deny rules can see it."""

import re
from collections.abc import Callable
from itertools import pairwise

from surefoot.policy.shell.findings import Argv, Findings, ProgramCall
from surefoot.policy.shell.forms import FORMS
from surefoot.policy.shell.words import ANY_WORDS

SHELL = re.compile(r"(ba|da|a|z|k|c|tc|fi)?sh")
_RUNS_INPUT = re.compile(rf"{SHELL.pattern}|sudo|su|at|batch|parallel")
_RUNS_TEXT = re.compile(r"eval|watch|trap|alias|ssh")
# The command comes after one operand of their own.
_AFTER_OPERAND = re.compile(r"flock|chroot|su|runuser|sg|gosu|su-exec|taskset|ssh")
LAUNCHER = re.compile(
    rf"{_RUNS_INPUT.pattern}|{_RUNS_TEXT.pattern}|{_AFTER_OPERAND.pattern}|{'|'.join(FORMS)}"
    r"|builtin|nsenter|unshare|ltrace|script|screen|tmux|fakeroot|start-stop-daemon"
)


def guess_launched(via: tuple[Argv, ...], found: Findings, shell: Callable[[str, tuple[Argv, ...]], None]) -> None:
    """The call is the last of `via`. Any argument of a launcher may begin a command, or hold a script."""
    program, words = via[-1][0].name, via[-1][1:]
    texts = [word.text for word in words]
    elsewhere = program in ("docker", "podman", "kubectl", "ip") and ("exec" in texts or "run" in texts)
    if program in (".", "source") or SHELL.fullmatch(program):
        found.opaque |= any(text in ("-", "-s") or text.startswith("/dev/") for text in texts[:2])
    if not (elsewhere or LAUNCHER.fullmatch(program)):
        return
    for start, word in enumerate(words):
        found.spend(len(words) - start)
        if word.known and (program == "alias" or re.search(r"[\s;&|`(]|^--command=", word.text)):
            script = re.sub(r"^(-S|[\w-]+=)", "", word.text)
            shell(script, via)
            if script != word.text and not word.text.startswith("-"):
                shell(word.text, via)  # It may as well begin with an assignment.
        elif word.known:
            rest = words[start:] + (ANY_WORDS,) * (program in ("xargs", "parallel"))
            found.calls.append(ProgramCall(rest, False, via, guessed=True))
    plain = [word for word in via[-1] if not word.text.startswith("-")]
    if _RUNS_TEXT.fullmatch(program) or any(re.fullmatch(r"-[a-z]*c|-S|--command", text) for text in texts):
        found.opaque |= any(word.has_marks for word in words)
    else:
        operands = 3 if elsewhere else 2 if _AFTER_OPERAND.fullmatch(program) else 1
        found.opaque |= bool(_RUNS_INPUT.fullmatch(plain[-1].name)) or _starts_unknown(via[-1], operands)


def _starts_unknown(words: Argv, operands: int) -> bool:
    """Whether a word known only at run time comes before the command is certainly named."""
    for before, word in pairwise(words):
        if not word.known and (word.wild or not re.match(r"-|\w+=", word.prefix)):
            return True
        may_be_value = before.text.startswith("-") and not re.fullmatch(r"--|--\S+=.*|-[EHnb]+|-it", before.text)
        if not (may_be_value or re.match(r"[-\d]|\w+=", word.text) or LAUNCHER.fullmatch(word.name)):
            operands -= 1
            if not operands:
                break
    return False
