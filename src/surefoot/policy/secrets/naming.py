"""Finds the secrets in what a person wrote, and names them."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping

from surefoot.core.actions import VARIABLE
from surefoot.policy.secrets.context import Span
from surefoot.policy.secrets.redaction import PLACEHOLDER, Redactor

_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----\r?\n[^\0]{0,20000}?\n-----END [A-Z0-9 ]+-----")
_WORD = r"pass(?:word|phrase|wd)|\bpw\b|token|secret|api[ _-]?key|密码|口令|令牌"
_VALUE = (
    r"""(?:(["'`])(?P<quoted>[^\s"'`]{6,200})\1|(?P<bare>(?![/~.$<(\["'`-])[!-~]{7,200}?)(?=[.,;)]?(?:[^!-~]|\Z)))"""
)
_IN_PROSE = [  # Slow to compile, so that waits for their first use.
    rf"(?i:{_WORD}){between}{_VALUE}"
    for between in (
        r"(?:(?:\s+\S+){0,4}?\s+(?i:to|is|be|as)\s+|\s+|[^\n，。]{0,12}?[为成是]\s*)",
        r"(?: +\S{1,40}){1,4}?(?:: +|： *)",
        r"(?:(?:\s+\S+){0,4}?\s+(?i:from|was)\s+|[^\n，。]{0,12}?[从由]\s*)",  # The one that is being replaced.
        r"[^\n，。]{0,12}?[从由]\s*[!-~]{7,200}\s*[改换变][为成]\s*",
    )
]
_PHRASE = re.compile(
    r"(?i:pass(?:word|phrase)(?: +(?:for|of) +\S{1,40})? +(?:to|is|be|from) +|(?:密码|口令)[改设]?[为成是] *)"
    r"""["'`“](?P<quoted>(?=\S+ )[^\n"'`“”]{12,200})["'`”]"""
)
"""Several words count only in quotes, and right after the word for what they are."""
_NO_SECRET = re.compile(r".*[/=].*|[a-z0-9]+(?:[-_.:@][a-z0-9]+)+\.?|[a-z]+\d{0,3}|[A-Z][A-Z0-9_]*")
"""A path, a setting, or the name of a host, a method or a variable."""
_A_PATTERN = re.compile(r".{0,3}|.*\"\$[{(A-Za-z_].*|.*\$\{[{A-Za-z_].*|(?:\[[^]]*\]+|\\.|\{[\d,]+\}|[.*+?^$()|])+")


def recognised(text: str, redactor: Redactor) -> Iterator[Span]:
    """What the redactor would hide."""
    hidden, longer = redactor.secrets_in(text), 0
    for placeholder in PLACEHOLDER.finditer(redactor.redact(text)):
        start = placeholder.start() + longer
        if placeholder[0] in hidden and text.startswith(secret := hidden[placeholder[0]], start):
            longer += len(secret) - len(placeholder[0])
            yield start, start + len(secret)


def _in_prose(text: str) -> Iterator[Span]:
    """As in "set the password to …", which no program's output has."""
    for found in (found for pattern in _IN_PROSE for found in re.finditer(pattern, text)):
        value = found[found.lastgroup or ""]
        kinds = sum(re.search(kind, value) is not None for kind in ("[A-Za-z]", r"\d", r"[!#$%&*+?^@]."))
        if kinds > 1 and not (_NO_SECRET.fullmatch(value) or VARIABLE.search(value)):
            yield found.span(found.lastgroup or "")
    for found in _PHRASE.finditer(text):
        if not (VARIABLE.search(found["quoted"]) or PLACEHOLDER.search(found["quoted"])):
            yield found.span("quoted")


def typed_secrets(text: str, redactor: Redactor) -> list[Span]:
    """In order. A private key is one secret, with its first and last lines."""
    blocks = (block.span() for block in _KEY_BLOCK.finditer(text))
    return _merged((*blocks, *recognised(text, redactor), *_in_prose(text)))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def hidden(text: str, redactor: Redactor) -> str:
    spans = _merged(_in_prose(text := redactor.redact(text)))
    return replaced(text, {(start, end): redactor.placeholder(text[start:end]) for start, end in spans})


def literal_secret(text: str) -> Span | None:
    """The first in a runbook's text. A pattern such as `password=.*` is none, nor is a variable."""
    spans = recognised(text, Redactor(b"", tuple))
    return next((span for span in spans if not _A_PATTERN.fullmatch(text, *span)), None)


def typed_literals(text: str, redactor: Redactor) -> list[Span]:
    """In a command or a file's text that a person typed."""
    return [span for span in typed_secrets(text, redactor) if not _A_PATTERN.fullmatch(text, *span)]


def replaced(text: str, replacements: Mapping[Span, str]) -> str:
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def with_references(text: str, names: Mapping[Span, str]) -> str:
    """For a file's text."""
    return replaced(text, {span: f"${{{{ {name} }}}}" for span, name in names.items()})


def name_after(before: str, taken: Container[str]) -> str:
    """After the setting that holds the secret. The prefix keeps it from meeting some other program's variable."""
    key = re.search(
        r"([A-Za-z][\w.-]*)(?: to| is| be| as| from| was)?[\"']?[ \t]*[=: ][ \t]*[\"']?\Z", before[-80:], re.ASCII
    )
    stem = "secret" + ("_" + re.sub(r"\W", "_", key[1].lower()) if key and key[1].lower() != "secret" else "")
    names = (stem if n == 1 else f"{stem}_{n}" for n in range(1, 2**31))
    return next(name for name in names if name not in taken)
