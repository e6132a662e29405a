"""Gives programs back the capabilities that a change of owner took from them."""

import os
from collections.abc import Iterator, Sequence
from shlex import join, quote

from surefoot.core.text import spelt_path
from surefoot.policy.undo.chains import Chains
from surefoot.policy.undo.model import Course, Deed, Present, Stage

_PART = "capabilities"


def _programs(listing: str) -> dict[str, tuple[str, str]]:
    """The digest and the capabilities of each."""
    records = (record.partition("//") for record in filter(None, listing.split("\0")))
    return {path: rest.partition(" ")[::2] for path, _, rest in records}


def _stripped(deed: Deed) -> Iterator[tuple[str, str, str]]:
    before, after = map(_programs, deed.part(_PART) or ("", ""))
    return ((path, digest, had) for path, (digest, had) in before.items() if after.get(path) == (digest, ""))


def listings(deeds: Sequence[Deed]) -> dict[str, str]:
    paths = [path for deed in deeds for path, _, _ in _stripped(deed)]
    return {_PART: f"{join(['nul', *paths])} | describe_programs"} if paths else {}


def plan_capabilities(course: Course, deeds: Sequence[Deed], chains: Chains, present: Present) -> None:
    """Only to the very same program, under its old owner: whoever had it meanwhile could write to it."""
    now = _programs(present.parts.get(_PART, ""))
    for deed in deeds:
        for path, digest, had in _stripped(deed):
            chain = chains.get(path, ())
            if any("content" in each.changes and each.deed.position <= deed.position for each in chain):
                continue  # The whole file goes back.
            coming = [each.move.new for each in course.reversals if each.move and each.name == path and each.move.new]
            found, has = now.get(path, ("", ""))
            if has and not coming:
                continue
            final = coming[-1] if coming else present.entries.get(path)
            is_same = final and digest in (found, final.key)
            owner = chain[0].before.owner if chain and chain[0].before else None
            if final and is_same and owner in (None, final.owner) and deed.has_root_image:
                command = f"{deed.prefix}setcap {quote(had)} {_word(path)}"
                course.run(Stage.SETTINGS, [deed], command, _PART, spelt_path(path))
            elif final:
                course.conflict([deed], "capabilities_lost", spelt_path(path))


def _word(path: str) -> str:
    """A command is stored as text, which a name need not be."""
    if spelt_path(path) == path:
        return quote(path)
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f"\"$(printf '{escaped}')\""
