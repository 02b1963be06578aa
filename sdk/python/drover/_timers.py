"""A Process's timers, and when each is due."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass
class _Timer:
    due: float
    every: float | None
    callback: Callable[[], object]


class Timers:
    def __init__(self) -> None:
        self._timers: dict[str, _Timer] = {}
        self._numbers = itertools.count(1)

    def add(self, name: str | None, delay: float, every: float | None, callback: Callable[[], object]) -> str:
        name = f"#{next(self._numbers)}" if name is None else name
        self._timers[name] = _Timer(time.monotonic() + delay, every, callback)
        return name

    def cancel(self, name: str) -> bool:
        return self._timers.pop(name, None) is not None

    def next_due(self) -> float:
        return min((timer.due for timer in list(self._timers.values())), default=math.inf)

    def due(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yields each timer that is due, the earliest first, for the caller to run."""
        now = time.monotonic()
        due = [(name, timer) for name, timer in list(self._timers.items()) if timer.due <= now]
        for name, timer in sorted(due, key=lambda entry: entry[1].due):
            # Any callback may cancel or replace any timer, its own included.
            if self._timers.get(name) is not timer:
                continue
            if timer.every is None:
                del self._timers[name]
            yield name, timer.callback
            if timer.every is not None:
                # Ticks stay on their first grid, and those that passed during a slow run are dropped.
                timer.due += ((time.monotonic() - timer.due) // timer.every + 1) * timer.every
