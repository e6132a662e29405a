"""How a rollout's batches grow, and when it stops. Pure, so that a Temporal workflow can replay it."""

from dataclasses import dataclass


@dataclass
class Pace:
    canary: int
    largest: int
    max_fail: int
    proven: bool = False
    """The canary passed before the rollout was resumed, so the first batch is small but no canary."""
    batches: int = 0
    size: int = 0
    failures: int = 0

    @property
    def in_canary(self) -> bool:
        return self.canary > 0 and not self.proven and self.batches <= 1

    @property
    def halted(self) -> bool:
        """A canary exists to stop the rollout, so no allowance covers its failure."""
        return self.failures > (0 if self.in_canary else self.max_fail)

    def next_batch(self, waiting: int) -> int:
        """How many of the waiting hosts start now. None do once the rollout has halted."""
        if self.halted or not waiting:
            return 0
        self.size = min(2 * self.size, self.largest) if self.batches else self.canary or self.largest
        self.batches += 1
        return min(self.size, waiting)


def largest_batch(batch: str, hosts: int) -> int:
    """`batch` is a count, or a percentage of the hosts."""
    return max(1, hosts * int(batch[:-1]) // 100) if batch.endswith("%") else int(batch)
