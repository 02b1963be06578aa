"""What the handlers themselves counted."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from .tools import Failure


@dataclass
class Tally:
    """Times are microseconds on the monotonic clock."""

    handled: int = 0
    distinct: int = 0
    first: int = 0
    last: int = 0
    busy: int = 0
    waits: list[int] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Tally":
        """Adds up the files of all workers, which must have exited."""
        total, seen = cls(), 0
        for path in folder.glob("*.tally"):
            head, _, marks = path.read_bytes().partition(b"\n")
            part = json.loads(head)
            seen |= int.from_bytes(marks, "little")
            total.handled += part["handled"]
            total.first = min(filter(None, (total.first, part["first"])), default=0)
            total.last = max(total.last, part["last"])
            total.busy += part.get("busy", 0)
            total.waits += part.get("waits", [])
        total.distinct = seen.bit_count()
        return total

    def each_once(self, count: int) -> "Tally":
        if not self.handled == self.distinct == count:
            raise Failure(f"of {count:,} jobs, the handlers saw {self.distinct:,}, in {self.handled:,} runs")
        return self

    def rate(self, end: int) -> float:
        return self.handled * 1e6 / (end - self.first)


def percentiles(micros: list[int]) -> dict[str, float]:
    ordered = sorted(micros)
    return {f"p{rank}": ordered[len(ordered) * rank // 100] / 1000 for rank in (50, 99)}
