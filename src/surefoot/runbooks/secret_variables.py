"""Turns the secrets in a runbook's text into variables without a value."""

import re
from collections.abc import Callable, Iterable

from surefoot.core.actions import VARIABLE, Action
from surefoot.core.text import one_line
from surefoot.core.values import UsageError
from surefoot.policy.secrets.commands import Inexact, Obstacle, with_variables
from surefoot.policy.secrets.context import Span
from surefoot.policy.secrets.naming import name_after, recognised, replaced, with_references
from surefoot.policy.secrets.redaction import PLACEHOLDER, Redactor
from surefoot.runbooks.schema import HOST_NAME, Runbook, RunbookStep

_WORD = re.compile(r"[A-Za-z]?[a-z]{1,11}|[A-Z]{1,12}|\d{1,8}|.{1,5}")  # It could be there by chance.
_IN_A_NAME = re.compile(r"[\w/]|[.-]\w", re.ASCII)
_FOLDER = re.compile(r"""(?:^|[\s="'])[.~]*/(?:[\w./-]*/)?\Z""")
_UNMISTAKABLE = 12


def without_secrets(runbook: Runbook, redactor: Redactor) -> Runbook:
    """Raises `UsageError` for a secret that no variable could replace exactly."""
    variables = dict(runbook.vars)
    secrets: dict[str, str] = {}  # Each with its placeholder, which is how the model wrote those that it never saw.
    names: dict[str, str] = {}

    def collect(text: str) -> str:
        secrets.update({secret: placeholder for placeholder, secret in redactor.secrets_in(text).items()})
        return text

    # A secret that is plain to see in one place is hidden in every other too.
    _rewritten(runbook, collect, collect, collect)

    def named(text: str) -> dict[Span, str]:
        found = {}
        for (start, end), certain in _places(text, secrets, redactor):
            if not certain:
                raise Inexact(Obstacle.PLAIN_WORD)
            if (secret := secrets.get(text[start:end], text[start:end])) not in names:
                names[secret] = name_after(text[:start], variables)
                variables[names[secret]] = None
            found[start, end] = names[secret]
        return found

    def in_prose(text: str) -> str:
        return replaced(text, {span: "…" for span, _ in _places(text, secrets, redactor)})

    def in_file(text: str) -> str:
        for literal in VARIABLE.finditer(text):  # The file's own `${{ name }}` stands for itself.
            if literal[1] != HOST_NAME:
                variables.setdefault(literal[1], literal[0])
        return with_references(text, named(text))

    def or_refuse(rewrite: Callable[[str], str]) -> Callable[[str], str]:
        def attempt(text: str) -> str:
            try:
                return rewrite(text)
            except Inexact as inexact:
                # What follows a secret may be more of it.
                (start, _), _ = _places(text, secrets, redactor)[0]
                shown = one_line(text[:start])[-60:] + "…"
                raise UsageError(f"runbook.secret_{inexact.obstacle}", text=shown) from None

        return attempt

    in_command = or_refuse(lambda text: with_variables(text, named(text)))
    return _rewritten(runbook, in_prose, in_command, or_refuse(in_file)).model_copy(update={"vars": variables})


def _places(text: str, secrets: Iterable[str], redactor: Redactor) -> list[tuple[Span, bool]]:
    """Where the secrets stand, and whether that is certain. A short one inside a name or a path is there by chance."""
    certain = set(recognised(text, redactor))
    places = [(placeholder.span(), True) for placeholder in PLACEHOLDER.finditer(text)]
    for secret in sorted(secrets, key=len, reverse=True):
        is_word = _WORD.fullmatch(secret)
        for start, end in (found.span(1) for found in re.finditer(f"(?=({re.escape(secret)}))", text)):
            before = text[max(start - 200, 0) : start]
            if any(start < taken[1] and taken[0] < end for taken, _ in places):
                continue
            unmistakable = len(secret) >= _UNMISTAKABLE and not is_word
            if unmistakable or ((start, end) in certain and not _FOLDER.search(before)):
                places.append(((start, end), True))
            elif not (_IN_A_NAME.match(text, end) or _IN_A_NAME.match(before[::-1])):
                places.append(((start, end), not is_word))
    return sorted(places)


def _rewritten(
    runbook: Runbook, prose: Callable[[str], str], command: Callable[[str], str], file: Callable[[str], str]
) -> Runbook:
    def action(old: Action) -> Action:
        return old.rewritten(command if old.is_shell else file)

    def step(old: RunbookStep) -> RunbookStep:
        actions = tuple(map(action, old.actions))
        return old.model_copy(
            update={"title": prose(old.title), "actions": actions, "check": old.check and command(old.check)}
        )

    return runbook.model_copy(
        update={
            "goal": prose(runbook.goal),
            "proof": runbook.proof and command(runbook.proof),
            "steps": tuple(map(step, runbook.steps)),
        }
    )
