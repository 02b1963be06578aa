"""Nodes with a pool, and the timing of a drain through them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from . import jobs, tools
from .drivers import push_rate
from .lab import PATIENCE, Lab, micros
from .model import Figures, Trial
from .node import Node, Sections, Store
from .tally import Tally
from .tools import Failure, Need, php

PHP_WORKER = php("drover-worker.php")
PHP_PRODUCER = php("drover-producer.php")
PHP_NEEDS = (tools.drover, tools.need_php)


@dataclass(frozen=True)
class Layout:
    runner: Mapping[str, object] = field(default_factory=lambda: {"worker": PHP_WORKER})
    workers: int | None = None
    """On each node."""
    queues: int = 1
    nodes: int = 1


class Site:
    """Its workers have booted by the time that it is made."""

    def __init__(self, lab: Lab, store_url: str, layout: Layout, sections: Sections | None = None) -> None:
        self.lab, self.queues = lab, jobs.queue_names(layout.queues)
        count = layout.workers or lab.sizing.workers
        self.workers = count * layout.nodes
        pool = {**layout.runner, "count": count, "queues": self.queues}
        self.nodes = [Node(lab, store_url, {"pool.bench": pool, **(sections or {})}) for _ in range(layout.nodes)]
        self.node = self.nodes[0]
        if "worker" in pool:
            self.node.wait_for_children(self.workers)

    def pause(self) -> None:
        self._switch("pause", 0)

    def resume(self) -> None:
        self._switch("resume", self.workers)

    def _switch(self, verb: str, workers: int) -> None:
        """Many queues would be resumed one by one, and each be empty before the next, so then the pool is scaled."""
        if len(self.queues) == 1:
            self.node.fetch("POST", f"/v1/queues/{self.queues[0]}/{verb}")
        else:
            self.lab.call(self.node.command("scale", "bench", str(workers)))
            self.lab.wait_until("the pool to change size", lambda: len(self.node.children()) == workers)

    def done(self) -> int:
        return self.node.sum("totals", "done")

    def wait_for(self, count: int, ended: Callable[[], int] | None = None) -> int:
        """Returns the time when the store showed `count` jobs done. Asking costs the node, so it asks seldom."""
        began = asked_at = moved_at = time.monotonic()
        before = 0
        while (seen := (ended or self.done)()) < count:
            self.lab.check()
            now = time.monotonic()
            if seen > before:
                moved_at, before = now, seen
            elif now - moved_at > PATIENCE:
                raise Failure(f"stuck at {seen:,} of {count:,} jobs:\n{self.lab.output(self.node.process)[-2000:]}")
            left = (now - began) * (count - seen) / seen if seen else 0.02
            time.sleep(min(max(left / 3, 0.001), now - began, max(0.1, 20 * (now - asked_at))))
            asked_at = time.monotonic()
        return micros()

    def bury(self, count: int) -> None:
        """Fills the queue with dead jobs, by a type that the workers do not know."""
        jobs.in_bulk(jobs.job("unknown", lambda _: ',"max_retries":0'))(self.node, count)
        self.wait_for(count, lambda: self.node.sum("counts", "dead"))

    def rate_over(self, seconds: float, spend: Callable[[float], None] = time.sleep) -> float:
        return self._rate_during(lambda _: spend(seconds))

    def rate_of_next(self, count: int) -> float:
        """Works off this many more jobs of a paused queue, and leaves it paused."""

        def work_off(before: int) -> None:
            self.resume()
            self.wait_for(count, lambda: self.done() - before)

        rate = self._rate_during(work_off)
        self._come_to_rest()
        return rate

    def _rate_during(self, action: Callable[[int], None]) -> float:
        """`action` is told how many jobs were done before it."""
        before, began = self.done(), micros()
        action(before)
        self.lab.check()
        return (self.done() - before) * 1e6 / (micros() - began)

    def stop(self) -> Tally:
        self.lab.stop([node.process for node in self.nodes])
        return Tally.read(self.lab.folder)

    def _come_to_rest(self) -> None:
        self.pause()
        self.lab.wait_until("the running jobs", lambda: self.node.sum("counts", "running") == 0)

    def halt(self) -> Tally:
        """Stops with jobs still waiting, and checks those that are done."""
        self._come_to_rest()
        done = self.done()
        return self.stop().each_once(done)

    def drain(
        self,
        count: int,
        fill: jobs.Fill,
        ended: Callable[[], int] | None = None,
        afterwards: Callable[[], None] = lambda: None,
    ) -> Figures:
        """Builds a backlog, then times it from the first job's start until the store has the last one's end."""
        self.pause()
        before = self.node.waited
        fill(self.node, count)
        push_cost = (self.node.waited - before) / count
        self.resume()
        end = self.wait_for(count, ended)
        afterwards()
        peak = self.node.peak_mebibytes()
        tally = self.stop().each_once(count)
        took = end - tally.first
        figures = {"rate": tally.rate(end), "cost": took / count, "peak": peak}
        where_known = {"push cost": push_cost, "busy": 100 * tally.busy / took / self.workers}
        return figures | {key: value for key, value in where_known.items() if value}


def pushed_by(command: Sequence[str]) -> jobs.Fill:
    return lambda node, count: push_rate(node.lab, command, "bulk", count, node.client_env)


def drain(
    name: str,
    store: Store,
    count: int,
    fill: jobs.Fill | None = None,
    layout: Layout | None = None,
    needs: Sequence[Need] = PHP_NEEDS,
) -> Trial:
    def run(lab: Lab) -> Figures:
        return Site(lab, store.url(lab), layout or Layout()).drain(lab.jobs(count), fill or jobs.in_bulk(jobs.job()))

    return Trial(f"{name}, {store.value}", run, store.needs(*needs))
