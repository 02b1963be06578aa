"""Reloading under load, and replacing a worker that has crashed."""

import itertools
import json
import time

from .. import jobs
from ..lab import Lab, micros
from ..model import Figures, Goal, Line, Row, Trial
from ..node import Store
from ..site import PHP_NEEDS, Layout, Site

RELOADS = 50


def _reloads(store: Store) -> list[Line]:
    def run(lab: Lab) -> Figures:
        site, numbers, slowest = Site(lab, store.url(lab), Layout()), itertools.count(), 0
        make = jobs.job("sleep")
        for _ in range(max(2, lab.jobs(RELOADS))):
            began, reload = micros(), lab.spawn(site.node.command("reload"), lasting=False)
            # Jobs of 10 ms, often enough to keep every worker busy.
            while reload.poll() is None:
                site.node.fetch("POST", "/v1/jobs", make(next(numbers)))
                time.sleep(0.005 / site.workers)
            lab.finish(reload)
            slowest = max(slowest, micros() - began)
        pushed = next(numbers)
        site.wait_for(pushed, lambda: site.done() + site.node.sum("counts", "retrying"))
        failed, tally = site.node.sum("totals", "failed"), site.stop()
        # A killed worker writes no tally, so its jobs count as lost.
        harmed = (pushed - tally.distinct) + (tally.handled - tally.distinct) + failed
        return {"harmed": harmed, "pushed": pushed, "slowest": slowest / 1000}

    trial = Trial(f"{RELOADS} reloads under steady load, {store.value}", run, store.needs(*PHP_NEEDS), long=True)
    return [
        Line(f"{trial.name}: lost, repeated or killed", trial["harmed"], "jobs", Goal(0)),
        Line(f"{trial.name}: the slowest reload", trial["slowest"], "ms"),
    ]


def _crash(store: Store) -> Line:
    def run(lab: Lab) -> Figures:
        site = Site(lab, store.url(lab), Layout(workers=1))
        crash = json.dumps({"type": "crash", "max_retries": 0})
        site.node.fetch("POST", "/v1/jobs/bulk", f'{{"jobs":[{crash},{jobs.job()(0)}]}}')
        site.wait_for(1)
        crashed_at = int((lab.folder / "crashed").read_text())
        return {"gap": (site.stop().each_once(1).first - crashed_at) / 1000}

    trial = Trial(f"crashed worker, {store.value}", run, store.needs(*PHP_NEEDS))
    return Line(f"From a worker's crash to its successor's first job, {store.value}", trial["gap"], "ms", Goal(200))


ROWS = [
    Row("reloads", [line for store in Store for line in _reloads(store)]),
    Row("crash", [_crash(store) for store in Store]),
]
