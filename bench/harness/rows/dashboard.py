"""How quickly an operator gets answers from a huge store, and what looking costs a drain."""

import html
import itertools
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import parse_qsl, urljoin, urlsplit

from .. import jobs
from ..lab import Lab, micros
from ..model import Figure, Figures, Goal, Line, Row, Trial, against
from ..node import Node, Store
from ..site import PHP_NEEDS, Layout, Site
from ..tools import Failure

QUEUES = 200
LOOK_EVERY = 0.5
ROUNDS = 8


def _job(i: int) -> str:
    """One in a thousand will be dead, so that the pages have failures to show."""
    kind = "unknown" if i % 1009 == 0 else "count"
    return f'{{"type":"{kind}","queue":"q{i % QUEUES}","max_retries":0,"payload":{jobs.payload(i)}}}'


def _kind_of_page(path: str) -> str:
    """The same for pages that differ only in which job or queue they show."""
    url = urlsplit(path)
    query = sorted(f"{key}={value}" if key in ("state", "range") else key for key, value in parse_qsl(url.query))
    return " ".join([re.sub(r"[^/]*\d[^/]*", "*", url.path), *query])


def _pages(node: Node) -> dict[str, float]:
    """Follows links from the front page to one page of each kind, and gives the milliseconds that each took."""
    found, took = {_kind_of_page("/"): "/"}, dict[str, float]()
    while path := next((path for path in found.values() if path not in took), None):
        before, page = node.waited, node.fetch("GET", path).decode()
        took[path] = (node.waited - before) / 1000
        for link in re.findall(r'<a [^>]*href="([^"#]+)', page):
            if not urlsplit(target := urljoin(path, html.unescape(link))).netloc:
                found.setdefault(_kind_of_page(target), target)
    if len(found) == 1:
        raise Failure("the dashboard's front page links to no other")
    return took


def _milliseconds(action: Callable[[], object]) -> float:
    began = micros()
    action()
    return (micros() - began) / 1000


def _look(node: Node, paths: Iterator[str], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        node.fetch("GET", next(paths))
        time.sleep(max(0, min(now + LOOK_EVERY, end) - time.monotonic()))


def _drain_beside(site: Site, paths: list[str]) -> Figures:
    """Windows with and without a viewer take turns, each first as often as the other, so that a trend cancels out."""
    seconds = 0.05 if site.lab.sizing.smoke else min(1, site.lab.sizing.scale)
    look = partial(_look, site.node, itertools.cycle(paths))
    site.resume()
    rates: dict[str, list[float]] = {"alone": [], "watched": []}
    for side in ["alone", "watched", "watched", "alone"] * (1 if site.lab.sizing.smoke else ROUNDS):
        rates[side].append(site.rate_over(seconds, look if side == "watched" else time.sleep))
    if not site.node.sum("counts", "ready"):
        raise Failure("the backlog ran out before the measurement ended")
    return {side: statistics.mean(each) for side, each in rates.items()}


def _lines(store: Store) -> list[Line]:
    def run(lab: Lab) -> Figures:
        site = Site(lab, store.url(lab), Layout(queues=QUEUES))
        node, count = site.node, lab.huge(10_000_000)
        site.pause()
        jobs.in_bulk(_job)(node, count)
        site.resume()
        site.wait_for(count // 100)
        site.pause()
        pages = _pages(node)
        slowest = max(pages, key=pages.__getitem__)
        figures = {
            f"slowest of {len(pages)} pages ({slowest})": pages[slowest],
            "page": pages[slowest],
            "status": _milliseconds(lambda: lab.call(node.command("status"))),
            "metrics": _milliseconds(lambda: node.fetch("GET", "/metrics")),
        }
        figures |= _drain_beside(site, ["/metrics", *pages])
        site.halt()
        return figures

    trial = Trial(f"10 million jobs in {QUEUES} queues, {store.value}", run, store.needs(*PHP_NEEDS), long=True)
    answers = {"page": "the slowest dashboard page", "status": "`drover status`", "metrics": "`/metrics`"}
    unwatched = Figure(trial, "alone", "with no viewer")
    return [
        *(Line(f"{trial.name}: {what}", trial[key], "ms", Goal(100), Goal(20)) for key, what in answers.items()),
        against(f"{trial.name}: a drain beside a viewer", trial["watched"], "jobs/s", unwatched, 0.95),
    ]


ROWS = [Row("dashboard", [line for store in Store for line in _lines(store)], 16)]
