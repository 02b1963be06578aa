"""How fast a backlog is worked off."""

from .. import peers, tools
from ..drivers import Driver
from ..lab import Lab
from ..model import Figure, Figures, Goal, Line, Row, Trial, against
from ..node import Store
from ..site import PHP_NEEDS, PHP_PRODUCER, Layout, Site, drain, pushed_by

JOBS = 200_000
NODE_MEBIBYTES = Goal(150)


def plain_drain(store: Store) -> Trial:
    """A row that compares with it has one of its own, so that the two take turns."""
    return drain("plain drain", store, JOBS)


RUST = {
    store: Driver(
        f"Rust library, {store.value}",
        lambda: [tools.rust_driver()],
        store.url,
        store.needs(tools.rust_driver),
        {"CONCURRENCY": "200"},
    )
    for store in Store
}


def _million(store: Store) -> list[Line]:
    def run(lab: Lab) -> Figures:
        return Site(lab, store.url(lab), Layout()).drain(lab.huge(1_000_000), pushed_by(PHP_PRODUCER))

    trial = Trial(f"a million jobs, {store.value}", run, store.needs(*PHP_NEEDS), long=True)
    work = f"A million jobs pushed and drained by PHP, each once, {store.value}"
    return [Line(work, trial["rate"], "jobs/s"), Line(f"{work}: the node's peak", trial["peak"], "MiB", NODE_MEBIBYTES)]


def _php(store: Store, must: Goal, aim: Goal) -> list[Line]:
    return [Line(f"Drain, {store.value}, PHP workers", plain_drain(store)["rate"], "jobs/s", must, aim)]


def _rust(store: Store, peer: Figure, must: float) -> list[Line]:
    rate = RUST[store].drain(JOBS)["rate"]
    return [against(f"Drain, {store.value}, Rust handlers", rate, "jobs/s", peer, must, aim=4)]


ROWS = [
    Row("redis-php", _php(Store.REDIS, Goal(2, peers.BULLMQ_RUST_DRAIN), Goal(1, peers.BARE_RPOP_DRAIN)), 1),
    Row("redis-rust", _rust(Store.REDIS, peers.BULLMQ_RUST_DRAIN, 2.5), 2),
    Row("sqlite-php", _php(Store.SQLITE, Goal(2, peers.APALIS_SQLITE_DRAIN), Goal(2, peers.BEANSTALKD_DRAIN)), 3),
    Row("sqlite-rust", _rust(Store.SQLITE, peers.BEANSTALKD_DRAIN, 2), 4),
    Row("million", [line for store in Store for line in _million(store)]),
]
