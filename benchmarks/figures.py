"""What a row reports, and how contenders take turns."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

Name = TypeVar("Name")
Sample = Mapping[str, float]


@dataclass(frozen=True)
class Figure:
    what: str
    ours: float
    theirs: float
    unit: str
    against: str
    most: float | None = None
    """The highest ratio that meets the target. A figure without one is there for context."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def missed(self) -> bool:
        return self.most is not None and self.ratio > self.most

    def line(self) -> str:
        target = ("", "") if self.most is None else (f"≤ {self.most:.3g}", "**missed**" if self.missed else "met")
        amounts = (self._amount(self.ours), self.against, self._amount(self.theirs))
        return "| " + " | ".join((self.what, *amounts, f"{self.ratio:#.3g}", *target)) + " |"

    def _amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


HEAD = "| What | Surefoot | Against | Theirs | Ratio | Target | |\n|---|--:|---|--:|--:|--:|---|"


def take_turns(contenders: Mapping[Name, Callable[[], Sample]], repeats: int) -> dict[Name, Sample]:
    """The median of each measure. Who goes first rotates, so that a slow spell of the machine falls on all."""
    names = list(contenders)
    samples: dict[Name, list[Sample]] = {name: [] for name in names}
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return {
        name: {measure: statistics.median(sample[measure] for sample in taken) for measure in taken[0]}
        for name, taken in samples.items()
    }


class Invalid(Exception):
    """A contender did not do the job, so its time means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Invalid(problem)
