"""Splits a call's arguments into flags and operands, as GNU programs do."""

import re

from surefoot.policy.shell.findings import ProgramCall
from surefoot.policy.shell.words import Word

# These take any clear start of a long option for the whole, as in `cp --target=/srv`.
_ABBREVIATING = re.compile(r"cp|mv|ln|install|rmdir|mkdir|touch|ch(mod|own|grp)|truncate|shred|sort|sed|tar|wget|date")


class Options:
    """`valued` lists the flags that take a value."""

    def __init__(self, call: ProgramCall, valued: str) -> None:
        self.call, self.program = call, call.words[0].name
        self.flags: dict[str, list[Word]] = {}
        self.operands: list[Word] = []
        takes, waiting = valued.split(), list(call.words[:0:-1])
        while waiting:
            word = waiting.pop()
            if word.text == "--":
                self.operands += waiting[::-1]
                break
            if not re.match("-.", word.text):
                self.operands.append(word)
            elif word.text.startswith("--") or word.text in takes:
                name, equals, _ = word.text.partition("=")
                has_next = waiting and self._is_among(name, takes)
                value = [word.after(len(name) + 1)] if equals else [waiting.pop()] if has_next else []
                self.flags.setdefault(name, []).extend(value)
            else:
                self._letters(word, takes, waiting)

    def _letters(self, word: Word, takes: list[str], waiting: list[Word]) -> None:
        for end, letter in enumerate(word.text[1:], 2):
            values = self.flags.setdefault(f"-{letter}", [])
            if f"-{letter}" in takes:
                values += [word.after(end)] if end < len(word.text) else [waiting.pop()] if waiting else []
                return

    def _is_among(self, flag: str, names: list[str]) -> bool:
        if flag.startswith("--") and _ABBREVIATING.fullmatch(self.program):
            return any(name.startswith(flag) for name in names)
        return flag in names

    def has(self, names: str) -> bool:
        return any(self._is_among(flag, names.split()) for flag in self.flags)

    def values(self, names: str) -> list[Word]:
        return [value for flag, given in self.flags.items() if self._is_among(flag, names.split()) for value in given]

    @property
    def verb(self) -> str:
        return self.operands[0].text if self.operands else ""
