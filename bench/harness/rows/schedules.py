"""How punctual a thousand schedules are, and what they cost between ticks."""

import time

from ..lab import Lab
from ..model import Figures, Goal, Line, Row, Trial
from ..node import Sections, Store
from ..site import PHP_NEEDS, Layout, Site
from ..tally import percentiles
from ..tools import Failure
from .idle import CPU, IDLE, IDLE_CPU, idle_node

SCHEDULES = 1_000
PERIOD = 2
TICKS = 3


def _schedules(cron: str) -> Sections:
    return {f"schedule.s{index}": {"cron": cron, "type": "tick"} for index in range(SCHEDULES)}


def _lateness(store: Store) -> Line:
    def run(lab: Lab) -> Figures:
        site = Site(lab, store.url(lab), Layout(), _schedules(f"*/{PERIOD} * * * * *"))
        first = int(time.time() + 0.5) // PERIOD + 1
        time.sleep((first + TICKS - 0.25) * PERIOD - time.time())
        starts = [divmod(start, PERIOD * 1_000_000) for start in site.stop().waits]
        for tick in range(first, first + TICKS):
            if (fired := sum(at == tick for at, _ in starts)) != SCHEDULES:
                raise Failure(f"a tick of {SCHEDULES:,} schedules ran {fired:,} jobs")
        return percentiles([late for tick, late in starts if first <= tick < first + TICKS])

    trial = Trial(f"schedules, {store.value}", run, store.needs(*PHP_NEEDS))
    work = f"1,000 schedules due at once, from the tick to the job's start, p99, {store.value}"
    return Line(work, trial["p99"], "ms", Goal(50))


def _between_ticks(store: Store) -> Line:
    trial = idle_node("A node with 1,000 schedules, between ticks", store, _schedules("0 0 29 2 *"))
    return Line(trial.name, trial["cpu"], CPU, IDLE_CPU, beside=IDLE[store]["cpu"])


ROWS = [Row("schedules", [line(store) for line in (_lateness, _between_ticks) for store in Store])]
