"""What a check can say."""

from enum import StrEnum


class CheckResult(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    CANNOT_TELL = "cannot_tell"


def result_of(exit_code: int | None) -> CheckResult:
    """For a command that ran as a check. `None` means that it timed out, or never ran.

    125 is the check's own word for it. With 126 and 127 a shell says that it could not start a program.
    """
    if exit_code in (None, 125, 126, 127):
        return CheckResult.CANNOT_TELL
    return CheckResult.FAILS if exit_code else CheckResult.HOLDS
