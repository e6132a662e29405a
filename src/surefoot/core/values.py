"""The base of every value, and the codes that stand in for wording."""

from collections.abc import Callable
from enum import IntEnum
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from surefoot.core.text import spelt_bytes


class Value(BaseModel):
    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Phrase(Value):
    """Something to tell a person. `code` is `area.name`, which `views` puts into words."""

    code: str
    values: dict[str, str | int] = {}

    def on(self, host: str) -> "Phrase":
        """Says which of several hosts it is about, unless it does already."""
        is_known = not host or "on" in self.values or host in (self.values.get("host"), self.values.get("name"))
        return self if is_known else Phrase(code=self.code, values={**self.values, "on": host})

    def rewritten(self, rewrite: Callable[[str], str]) -> "Phrase":
        return Phrase(
            code=self.code, values={k: rewrite(v) if isinstance(v, str) else v for k, v in self.values.items()}
        )

    def __str__(self) -> str:
        name = self.code.partition(".")[2].replace("_", " ")
        details = ", ".join(f"{key}: {value}" for key, value in self.values.items() if value != "")
        return f"{name} ({details})" if details else name


def phrase(code: str, /, **values: str | int) -> Phrase:
    return Phrase(code=code, values={k: spelt_bytes(v) if isinstance(v, str) else v for k, v in values.items()})


class ExitCode(IntEnum):
    FINISHED = 0
    FAILED = 1
    USAGE = 2
    WAITING = 3
    INTERRUPTED = 130


class SurefootError(Exception):
    """A failure with a known cause. It is shown as one message, never as a traceback."""

    exit_code: ClassVar[ExitCode] = ExitCode.FAILED

    def __init__(self, code: str, /, **values: str | int) -> None:
        self.phrase = phrase(code, **values)
        super().__init__(str(self.phrase))


class UsageError(SurefootError):
    """The input or a setting is wrong, so trying again unchanged cannot help."""

    exit_code = ExitCode.USAGE
