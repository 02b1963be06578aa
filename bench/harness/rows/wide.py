"""The cost of a job as each dimension grows."""

import hashlib
import sys

from .. import jobs
from ..lab import Lab, micros
from ..model import Figures
from ..node import Node, Store
from ..site import Layout, Site
from ..tools import BENCH
from .costs import BOTH, JOBS, PLAIN_ROW, draining, of_size, row

KEPT_JOBS = 100_000
"""A queue's history by default."""


def _far_redis(lab: Lab, _: Store) -> Figures:
    proxy = [sys.executable, "-I", f"{BENCH}/harness/proxy.py"]
    port = lab.serve(lambda port: [*proxy, str(port), str(lab.redis_port), "1"], ready="listening")
    return Site(lab, f"redis://127.0.0.1:{port}", Layout()).drain(lab.jobs(JOBS), jobs.in_bulk(jobs.job()))


def _failing(lab: Lab, store: Store) -> Figures:
    site, fill = Site(lab, store.url(lab), Layout()), jobs.in_bulk(jobs.job("fail", lambda _: ',"max_retries":0'))
    return site.drain(lab.jobs(JOBS), fill, lambda: site.node.sum("counts", "dead"))


def _beside_delayed(lab: Lab, store: Store) -> Figures:
    site, count = Site(lab, store.url(lab), Layout()), lab.huge(1_000_000)
    jobs.in_bulk(jobs.job(fields=lambda i: f',"delay":{3600 + i * 7919 % 86_400}'))(site.node, count)
    site.node.expect("scheduled", count)
    return site.drain(lab.jobs(JOBS), jobs.in_bulk(jobs.job()))


def _falling_due(lab: Lab, store: Store) -> Figures:
    def fill(node: Node, count: int) -> None:
        jobs.in_bulk(jobs.job(fields=lambda i: f',"delay":{lab.seconds(3) + i * 7919 % 3_000 / 1000}'))(node, count)
        lab.wait_until("the jobs to fall due", lambda: node.sum("counts", "scheduled") == 0, every=0.1)

    return Site(lab, store.url(lab), Layout()).drain(lab.jobs(3 * JOBS), fill)


def _retried(lab: Lab, store: Store) -> Figures:
    """Only the second runs are timed."""
    site, count = Site(lab, store.url(lab), Layout()), lab.jobs(3 * JOBS)
    wait = lab.seconds(8)
    site.pause()
    jobs.in_bulk(jobs.job("fail-once", lambda i: f',"backoff":{wait + i * 7919 % 3_000 / 1000}'))(site.node, count)
    site.resume()
    site.wait_for(count, lambda: site.node.sum("totals", "failed"))
    site.pause()
    lab.wait_until("the jobs to fall due", lambda: site.node.sum("counts", "retrying") == 0, every=0.1)
    left, began = count - site.done(), micros()
    site.resume()
    took = site.wait_for(count) - began
    site.stop().each_once(count)
    return {"cost": took / left}


def _random_ids(lab: Lab, store: Store) -> Figures:
    site, count = Site(lab, store.url(lab), Layout()), lab.jobs(3 * JOBS)

    def trim() -> None:
        lab.wait_until("history to be trimmed", lambda: site.node.sum("counts", "done") <= KEPT_JOBS, every=0.1)

    make = jobs.job(fields=lambda i: f',"id":"{hashlib.md5(str(i).encode()).hexdigest()}"')
    return site.drain(count, jobs.in_bulk(make), afterwards=trim)


def _beside_dead(lab: Lab, store: Store) -> Figures:
    site = Site(lab, store.url(lab), Layout())
    site.bury(lab.huge(1_000_000))
    return site.drain(lab.jobs(JOBS), jobs.in_bulk(jobs.job()))


_SIZES = {"10 B": 10, "1 KiB": 1 << 10, "10 KiB": 10 << 10, "100 KiB": 100 << 10, "1 MiB": 1 << 20}
_LANE_BY_LANE = jobs.job(fields=lambda i: f',"lane":"customer-{i // 100}"')
_REDIS = [Store.REDIS]
ROWS = [
    PLAIN_ROW,
    row("payloads", {f"Payloads of {name}": of_size(size) for name, size in _SIZES.items()}, BOTH),
    row("queues", {"200 queues": draining(make=jobs.spread_over(200), layout=Layout(queues=200))}, BOTH),
    row("workers", {f"A pool of {count}": draining(layout=Layout(workers=count)) for count in (1, 32, 256)}),
    row("nodes", {"4 nodes of one worker": draining(layout=Layout(workers=1, nodes=4))}, stores=_REDIS),
    row("distance", {"A round trip of 1 ms to the store": _far_redis}, BOTH, _REDIS),
    row("failing", {"Jobs that all fail": _failing}),
    row("delayed", {"Beside a million delayed jobs": _beside_delayed}, BOTH, long=True),
    row("due", {"300,000 jobs that fall due in no order": _falling_due}, BOTH, long=True),
    row("retried", {"300,000 jobs that are retried in no order": _retried}, long=True),
    row("ids", {"300,000 jobs with random ids, until they are trimmed": _random_ids}, BOTH, long=True),
    row("lanes", {"1,000 lanes that were pushed one after another": draining(make=_LANE_BY_LANE)}, BOTH),
    row("dead", {"Beside a million dead jobs": _beside_dead}, BOTH, long=True),
]
