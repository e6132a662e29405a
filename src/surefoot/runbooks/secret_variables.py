"""Turns the secrets in a runbook's text into variables without a value."""

import re
from collections.abc import Callable

from surefoot.core.actions import Action, RunAction
from surefoot.policy.secrets.redaction import Redactor
from surefoot.runbooks.schema import HOST_NAME, Runbook, RunbookStep, file_of
from surefoot.tools.editing import VARIABLE

_PLACEHOLDER = re.compile(r"\[REDACTED-[0-9a-f]{12}\]")
_HEREDOC = r"<<-?[ \t]*(?P<quote>['\"]?)(?P<end>\w+)(?P=quote)[^\n]*\n(?P<body>.*?)^\t*(?P=end)$"
_SHELL_PIECE = re.compile(
    rf"{_HEREDOC}|\\.|'[^']*'|\"(?:\\.|[^\"\\])*\"|{_PLACEHOLDER.pattern}", re.DOTALL | re.MULTILINE
)


def without_secrets(runbook: Runbook, redactor: Redactor) -> Runbook:
    found: dict[str, str] = {}
    variables = dict(runbook.vars)
    names: dict[str, str] = {}

    def collect(text: str) -> str:
        for placeholder in set(_PLACEHOLDER.findall(redactor.redact(text))) - set(_PLACEHOLDER.findall(text)):
            found[redactor.restore(placeholder, text)] = placeholder
        return text

    # A secret that is plain to see in one place is hidden in every other too.
    _rewritten(runbook, collect, collect, collect)
    by_value = re.compile("|".join(map(re.escape, sorted(found, key=len, reverse=True))) or "(?!)")

    def hide(text: str) -> str:
        text = by_value.sub(lambda secret: found[secret[0]], text)
        for placeholder in _PLACEHOLDER.finditer(text):
            if placeholder[0] not in names:
                names[placeholder[0]] = name = _name(text[: placeholder.start()], variables)
                variables[name] = None
        return text

    def in_file(text: str) -> str:
        for literal in VARIABLE.finditer(text):  # The file's own `${{ name }}` stands for itself.
            if literal[1] != HOST_NAME:
                variables.setdefault(literal[1], literal[0])
        return _PLACEHOLDER.sub(lambda placeholder: f"${{{{ {names[placeholder[0]]} }}}}", hide(text))

    def in_prose(text: str) -> str:
        return _PLACEHOLDER.sub("…", by_value.sub("…", text))

    rewritten = _rewritten(runbook, in_prose, lambda text: _in_shell(hide(text), names), in_file)
    return rewritten.model_copy(update={"vars": variables})


def _rewritten(
    runbook: Runbook, prose: Callable[[str], str], command: Callable[[str], str], file: Callable[[str], str]
) -> Runbook:
    def action(old: Action) -> Action:
        if isinstance(old, RunAction):
            return old.model_copy(update={"run": command(old.run)})
        inner = file_of(old)
        assert inner
        texts = {key: file(text) for key, text in inner if isinstance(text, str) and key != "expect"}
        return old.model_copy(update={next(iter(type(old).model_fields)): inner.model_copy(update=texts)})

    def step(old: RunbookStep) -> RunbookStep:
        actions = tuple(map(action, old.actions))
        return old.model_copy(
            update={"title": prose(old.title), "actions": actions, "check": old.check and command(old.check)}
        )

    return runbook.model_copy(update={"goal": prose(runbook.goal), "steps": tuple(map(step, runbook.steps))})


def _name(before: str, taken: dict[str, str | None]) -> str:
    """After the setting that holds the secret. The prefix keeps it from meeting some other program's variable."""
    key = re.search(r"([A-Za-z][\w.-]*)[\"']?[ \t]*[=: ][ \t]*[\"']?\Z", before[-80:], re.ASCII)
    stem = "secret" + ("_" + re.sub(r"\W", "_", key[1].lower()) if key and key[1].lower() != "secret" else "")
    return next(name for n in range(1, len(taken) + 2) if (name := stem if n == 1 else f"{stem}_{n}") not in taken)


def _in_shell(command: str, names: dict[str, str]) -> str:
    """Each placeholder becomes a quoted expansion, in whatever quotes it stood."""

    def expand(text: str, form: str) -> str:
        return _PLACEHOLDER.sub(lambda placeholder: form.format(names[placeholder[0]]), text)

    def piece(found: re.Match[str]) -> str:
        if not _PLACEHOLDER.search(found[0]):
            return found[0]
        if found["end"] is None:
            return expand(found[0], {"'": "'\"${}\"'", '"': "${{{}}}"}.get(found[0][0], '"${}"'))
        start, end = (position - found.start() for position in found.span("body"))
        opening, body = found[0][:start], found["body"]
        if quote := found["quote"]:  # Nothing expands in a quoted here-document.
            opening = opening.replace(f"{quote}{found['end']}{quote}", found["end"], 1)
            body = re.sub(r"[\\$`]", r"\\\g<0>", body)
        return _in_shell(opening, names) + expand(body, "${{{}}}") + found[0][end:]

    return _SHELL_PIECE.sub(piece, command)
