"""Whether a drain keeps its speed with a huge backlog, and over a long time."""

import statistics

from .. import jobs
from ..lab import Lab
from ..model import Figure, Figures, Line, Row, Trial, against
from ..node import Store
from ..site import PHP_NEEDS, Layout, Site
from ..tools import Failure, php
from .drains import JOBS, NODE_MEBIBYTES, plain_drain

TURNS = 3
STEADY_SECONDS = 120
EARLY_SECONDS = 10
UNTRIMMED_SECONDS = 35
"""History is kept for at least 30 s, so trimming is under way only after this."""


def _backlog(store: Store) -> list[Line]:
    def run(lab: Lab) -> Figures:
        waiting, site = lab.huge(10_000_000), Site(lab, store.url(lab), Layout())
        site.pause()
        jobs.in_bulk(jobs.job())(site.node, waiting)
        plain, rates = [], []
        for _ in range(1 if lab.sizing.smoke else TURNS):
            with Lab(lab.sizing) as other:
                plain.append(plain_drain(store).run(other)["rate"])
            rates.append(site.rate_of_next(min(lab.jobs(JOBS), waiting // (2 * TURNS))))
        peak = site.node.peak_mebibytes()
        site.halt()
        return {"rate": statistics.median(rates), "plain": statistics.median(plain), "peak": peak}

    trial = Trial(f"10 million waiting, {store.value}", run, store.needs(*PHP_NEEDS), long=True)
    plain = Figure(trial, "plain", f"plain drain, {store.value}")
    return _lines(f"Drain with 10 million waiting, {store.value}", trial, plain)


def _steady(store: Store) -> list[Line]:
    def run(lab: Lab) -> Figures:
        site = Site(lab, store.url(lab), Layout())
        producer = lab.spawn(php("drover-steady.php"), site.node.client_env)
        lab.wait_until("the first job", site.done)
        trimmed = max(EARLY_SECONDS, STEADY_SECONDS * lab.sizing.scale - UNTRIMMED_SECONDS)
        spans = [lab.seconds(span) for span in (EARLY_SECONDS, UNTRIMMED_SECONDS - EARLY_SECONDS, trimmed)]
        rates = [site.rate_over(span) for span in spans]
        whole = sum(rate * span for rate, span in zip(rates, spans, strict=True)) / sum(spans)
        lab.stop([producer])
        if not lab.sizing.smoke and site.done() <= site.node.sum("counts", "done"):
            raise Failure("no history was trimmed")
        peak = site.node.peak_mebibytes()
        site.halt()
        return {"rate": whole, "early": rates[0], "late": rates[-1], "peak": peak}

    trial = Trial(f"steady run, {store.value}", run, store.needs(*PHP_NEEDS), long=True)
    work = f"Two minutes of pushing and draining, with history being trimmed, {store.value}"
    early = Figure(trial, "early", "its first 10 s")
    late = Line(f"{work}: only the time with trimming", trial["late"], "jobs/s", beside=early)
    return [*_lines(work, trial, early), late]


def _lines(work: str, trial: Trial, short_run: Figure) -> list[Line]:
    return [
        against(work, trial["rate"], "jobs/s", short_run, 0.8, aim=1),
        Line(f"{work}: the node's peak", trial["peak"], "MiB", NODE_MEBIBYTES),
    ]


ROWS = [Row("endurance", [line for lines in (_backlog, _steady) for store in Store for line in lines(store)], 12)]
