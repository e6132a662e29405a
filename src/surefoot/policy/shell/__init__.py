"""Proves shell commands read-only."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from surefoot.core.values import Phrase, phrase


@dataclass(frozen=True)
class Opened:
    pattern: str
    recursive: bool = False


@dataclass(frozen=True)
class Analysis:
    read_only: bool
    reason: Phrase
    sudo: bool
    can_fail: bool
    opened: tuple[Opened, ...] = ()


def analyse(command: str, *, variables: Mapping[str, str] = {}, cwd: str | None = None) -> Analysis:
    read = bool(
        re.fullmatch(r"(cat|ls|grep|test|echo|true|false|pwd|id|head|tail|sleep)( [\w ./=:'\"-]*)?", command)
    )
    reason = phrase("shell.only_reads") if read else phrase("shell.syntax")
    return Analysis(read, reason, "sudo" in command.split(), not re.fullmatch(r"true|:|echo [\w ]*", command))
