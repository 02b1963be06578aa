"""How soon a pushed job starts."""

from .. import peers
from ..drivers import PACED_JOBS, push_rate
from ..lab import Lab
from ..model import Figures, Line, Row, Trial, against
from ..node import Store
from ..site import PHP_NEEDS, PHP_PRODUCER, Layout, Site
from ..tally import percentiles


def _lines(store: Store) -> list[Line]:
    def run(lab: Lab) -> Figures:
        count, site = lab.jobs(PACED_JOBS), Site(lab, store.url(lab), Layout(workers=1))
        push_rate(lab, PHP_PRODUCER, "paced", count, site.node.client_env)
        site.wait_for(count)
        return percentiles(site.stop().each_once(count).waits)

    trial = Trial(f"push to start, {store.value}", run, store.needs(*PHP_NEEDS))
    work = f"Push to start, idle PHP worker, {store.value}"
    return [against(f"{work}, {p}", trial[p], "ms", peers.BULLMQ_NODE_LATENCY[p], 1, aim=0.5) for p in ("p50", "p99")]


ROWS = [Row("latency", [line for store in Store for line in _lines(store)], 9)]
