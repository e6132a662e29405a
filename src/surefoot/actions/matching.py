"""Where an edit belongs in a file that its author has not seen, and whether it has been made already."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from surefoot.actions.text import occurrences

Found = re.Match[str]

_COMMENT = re.compile(
    r"^[ \t]*(?:;|-- ).*|(?<!\S)(?:#(?!!)|//).*|<!--(?s:.*?)(?:-->|\Z)|(?<!\S)/\*[\s*](?s:.*?)(?:\*/|\Z)", re.MULTILINE
)
_SETTING = re.compile(r"\s*[\w.-]+[ \t]*[=: \t]", re.ASCII)
_ITEM = re.compile(r"[^\s,;]*\w[^\s,;]*")
_JOINT = re.compile(r"\w\w", re.ASCII)
_LOOSE_JOINT = re.compile(r"\w[.-]\w", re.ASCII)
_SECTION_BORDER = re.compile(r"^[ \t]*(?:[\[<]|(?i:host|match) )|[{}]|:[ \t]*\r?$", re.MULTILINE)
_MOST_CONTEXT_LINES = 40


def live(text: str, part: str) -> list[Found]:
    """Where `part` stands outside comments, without cutting a word: `port=80` is not in `admin_port=8000`."""
    found = [each for each in occurrences(text, part) if not any(_cuts(text, at, part) for at in each.span())]
    comments = [comment.span() for comment in _COMMENT.finditer(text)] if found else []
    indent = len(part) - len(part.lstrip())

    def in_comment(at: int) -> bool:
        before = bisect_left(comments, (at,))
        start, end = comments[before - 1] if before else (0, 0)
        return at < end and bool(text[start:at].strip())

    return [each for each in found if not in_comment(each.start() + indent)]


def _cuts(text: str, at: int, part: str) -> bool:
    if at and _JOINT.match(text, at - 1):
        return True
    # A setting's name or value goes on across a dot or a dash: `db.port`, `10.0.0.1`.
    return bool(_SETTING.match(part)) and any(n >= 0 and _LOOSE_JOINT.match(text, n) for n in (at - 2, at - 1))


def within(inner: Sequence[Found], outer: Sequence[Found]) -> bool:
    starts = [each.start() for each in outer]
    nearest = ((each, bisect_right(starts, each.start())) for each in inner)
    return all(count and each.end() <= outer[count - 1].end() for each, count in nearest)


def is_applied(text: str, old: str, new: str) -> bool:
    """An edit that adds to its old text still matches afterwards, but only inside the new."""
    news = live(text, new) if new else []
    return within(live(text, old), news) and bool(news or not new)


def is_ambiguous(text: str, old: str, new: str) -> bool:
    """Whether an edit that seems applied may not be: the file has its setting in a form that it did not foresee."""
    if live(text, old):
        return False
    if _keeps_what_goes(text, old, new):
        return True
    if not new:
        return False
    news = [each.start() for each in live(text, new)]
    rivals = set(_settings(text, old, new)) - set(news)
    return any(all(_SECTION_BORDER.search(text, *sorted((rival, at))) for at in news) for rival in rivals)


def _keeps_what_goes(text: str, old: str, new: str) -> bool:
    """As `AllowUsers ops eve bob` does, for an edit from `AllowUsers ops bob` to `AllowUsers ops` or to nothing."""
    words = _ITEM.findall(old)
    going = set(words) - set(_ITEM.findall(new))
    for found in live(text, new or words[0]) if words else ():
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end() - 1)
        line = set(_ITEM.findall(_COMMENT.sub("", text[start : end if end >= 0 else None])))
        if (going & line) if new else (len(words) > 1 and going <= line):
            return True
    return False


def ranks(text: str, old: str, new: str, *, of: str) -> set[int]:
    """Which of the places that have the edit's setting hold the text `of`."""
    places = {each.start() for each in live(text, of)}
    return {rank for rank, at in enumerate(_settings(text, old, new)) if at in places}


def _settings(text: str, old: str, new: str) -> list[int]:
    """Where the start that both texts share stands, up to the value that they differ in."""
    name = re.match(r"(?s).*\w.*[=: \t]", os.path.commonprefix([old, new]))  # noqa: RUF071
    return [each.start() for each in live(text, name[0])] if name else []


def widened(text: str, old: str, new: str) -> tuple[str, str]:
    """An edit that was made to the letter, with enough around it that `live` finds it and nothing is in doubt."""
    found = occurrences(text, old)
    if not found:
        return old, new
    first, last = start, end = found[0].span()
    for _ in range(_MOST_CONTEXT_LINES):
        head, tail = text[start:first], text[last:end]
        wide = head + old + tail, head + new + tail
        after = text[:first] + new + text[last:]
        if len(live(text, wide[0])) == 1 and is_applied(after, *wide) and not is_ambiguous(after, *wide):
            return wide
        if (start, end) == (first, last) and text[last - 1] != "\n":
            end += len(re.split(r"[\r\n]", text[last:], maxsplit=1)[0])
        if start < first or end == last or text[start - 1 : start] != "\n":
            start = text.rfind("\n", 0, max(0, start - 1)) + 1
    return old, new
