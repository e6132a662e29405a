"""The one owner of a runbook's secret values. They live in memory only."""

import os
from collections.abc import Iterable, Mapping

from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.values import UsageError, phrase


class Secrets:
    def __init__(self, given: Mapping[str, str] = {}) -> None:
        self.values = dict(given)

    async def obtain(self, names: Iterable[str], ask: Ask) -> dict[str, str]:
        """Each as it was given, or from the environment variable of its name, or from the user, once."""
        found = {}
        for name in names:
            if name not in self.values:
                self.values[name] = os.environ.get(name) or await _asked(name, ask)
            found[name] = self.values[name]
        return found


async def _asked(name: str, ask: Ask) -> str:
    answer = await ask(question(QuestionKind.PASSWORD, phrase("fleet.secret_value", name=name)))
    if answer.choice != "submit" or "\0" in (answer.value or ""):
        raise UsageError("fleet.secret_missing", name=name)
    return answer.value or ""
