"""What each feature costs a drain, and how well slow jobs keep the workers busy."""

import time
from collections.abc import Callable

from .. import jobs, tools
from ..drivers import push_rate
from ..lab import Lab
from ..model import Figures, Goal, Line, Row, Trial, against
from ..node import Node, Store
from ..site import PHP_NEEDS, Layout, Site, drain
from ..tools import Failure, php
from .drains import plain_drain

JOBS = 100_000
PLAIN = {store: plain_drain(store)["rate"] for store in Store}
Feature = Callable[[Lab, Store, int], Figures]


def _with(make: jobs.Job) -> Feature:
    return lambda lab, store, count: Site(lab, store.url(lab), Layout()).drain(count, jobs.in_bulk(make))


def _delays(lab: Lab, store: Store, count: int) -> Figures:
    def fill(node: Node, count: int) -> None:
        # All fall due after the queue is resumed, so that making them ready is part of what is timed.
        due = round(time.time() + 1 + count / 50_000, 3)
        jobs.in_bulk(jobs.job(fields=lambda _: f',"run_at":{due}'))(node, count)
        if time.time() >= due:
            raise Failure("the jobs fell due before they were all pushed")

    return Site(lab, store.url(lab), Layout()).drain(count, fill)


def _retries(lab: Lab, store: Store, count: int) -> Figures:
    """Each job runs twice, and the rate is of runs."""
    fill = jobs.in_bulk(jobs.job("fail-once", lambda _: ',"backoff":"1ms"'))
    return {"rate": 2 * Site(lab, store.url(lab), Layout()).drain(max(1, count // 2), fill)["rate"]}


def _batches(lab: Lab, store: Store, count: int) -> Figures:
    site = Site(lab, store.url(lab), Layout())
    unfinished: list[str] = []

    def ended() -> int:
        if (done := site.done()) < count:
            return done
        while unfinished and not site.node.get(f"/v1/batches/{unfinished[-1]}")["pending"]:
            unfinished.pop()
        return count - len(unfinished)

    return site.drain(count, lambda node, count: unfinished.extend(jobs.in_batches(node, count)), ended)


def _source(lab: Lab, store: Store, count: int) -> Figures:
    source = {"redis": lab.redis_url, "list": "feed", "type": "count", "queue": "default"}
    site = Site(lab, store.url(lab), Layout(), {"source.feed": source})
    push_rate(lab, php("bare-list.php"), "bulk", count, {"STORE": lab.redis_url})
    # The full list appears at once, so that moving its entries is part of what is timed.
    lab.redis("rename", "q", "feed")
    end = site.wait_for(count)
    return {"rate": site.stop().each_once(count).rate(end)}


FEATURES: dict[str, Feature] = {
    "with 100 priorities": _with(jobs.job(fields=lambda i: f',"priority":{i * 37 % 100}')),
    "with delays": _delays,
    "with retries (each job fails once; runs are counted)": _retries,
    "with unique keys": _with(jobs.job(fields=lambda i: f',"unique":"order-{i * 7919 % 1_000_003}"')),
    "in 1,000 lanes": _with(jobs.job(fields=lambda i: f',"lane":"customer-{i % 1000}"')),
    "in batches of 1,000": _batches,
    "with progress": _with(jobs.job("progress")),
    "from a source": _source,
}


def _feature(name: str, feature: Feature, store: Store) -> Line:
    needs = store.needs(*PHP_NEEDS, *([tools.need_redis, tools.need_phpredis] if feature is _source else []))
    trial = Trial(f"Drain {name}, {store.value}", lambda lab: feature(lab, store, lab.jobs(JOBS)), needs)
    return against(trial.name, trial["rate"], "jobs/s", PLAIN[store], 0.5, aim=0.8)


def _mixed(node: Node, count: int) -> None:
    lengths = [0] * 10 + [1] * 6 + [10] * 3 + [100]

    def milliseconds(i: int) -> int:
        # A long job at the very end would leave the other workers idle whatever the queue did.
        return min(lengths[i * 7 % len(lengths)], 100 if i < count * 0.9 else 10)

    jobs.in_bulk(jobs.job("sleep", body=lambda i: f'{{"i":{i},"ms":{milliseconds(i)}}}'))(node, count)


def _busy(name: str, count: int, fill: jobs.Fill, store: Store) -> Line:
    trial = drain(f"{name} on 32 workers", store, count, fill, Layout(workers=32))
    return Line(trial.name, trial["busy"], "% busy", Goal(95), Goal(99))


_LENGTHS = [("Jobs of 10 ms", 6_400, jobs.in_bulk(jobs.job("sleep"))), ("Jobs of 0 to 100 ms", 12_000, _mixed)]
ROWS = [
    Row("features", [_feature(*feature, store) for feature in FEATURES.items() for store in Store], 13),
    Row("busy", [_busy(*lengths, store) for lengths in _LENGTHS for store in Store], 14),
]
