"""What a node costs while it has nothing to do."""

import time

from .. import usage
from ..lab import Lab
from ..model import Figures, Goal, Line, Row, Trial
from ..node import Node, Sections, Store
from ..site import PHP_NEEDS, Layout, Site

IDLE_CPU = Goal(0.2)
CPU = "% of a core"


def _watch(node: Node) -> Figures:
    """The node's guard process counts too, but for the pages that it shares with the node. Children do not."""
    time.sleep(1)
    pid, helpers = node.process.pid, usage.helpers(node.process.pid)
    cpu = usage.cpu_percent([pid, *helpers], node.lab.seconds(5))
    memory = usage.mebibytes(pid, "VmRSS") + sum(usage.mebibytes(helper, "RssAnon") for helper in helpers)
    return {"cpu": cpu, "memory": memory}


def idle_node(name: str, store: Store, sections: Sections) -> Trial:
    def run(lab: Lab) -> Figures:
        site = Site(lab, store.url(lab), Layout(), sections)
        site.node.fetch("POST", "/v1/jobs", '{"type":"count","payload":{"i":0}}')
        site.wait_for(1)
        return _watch(site.node)

    return Trial(f"{name}, {store.value}", run, store.needs(*PHP_NEEDS))


IDLE = {store: idle_node("idle node", store, {}) for store in Store}


def _lines(store: Store) -> list[Line]:
    return [
        Line(f"Idle node, {store.value}: memory", IDLE[store]["memory"], "MiB", Goal(25), Goal(15)),
        Line(f"Idle node, {store.value}: CPU", IDLE[store]["cpu"], CPU, IDLE_CPU),
    ]


def _crowd(store: Store) -> Line:
    def run(lab: Lab) -> Figures:
        half = lab.jobs(250)
        sleepers = {"process.sleeper": {"command": "sleep 3600", "count": half}}
        node = Site(lab, store.url(lab), Layout(workers=half), sleepers).node
        node.wait_for_children(2 * half)
        return _watch(node)

    trial = Trial(f"500 idle children, {store.value}", run, store.needs(*PHP_NEEDS))
    return Line(f"A node with 250 idle workers and 250 idle processes, {store.value}", trial["cpu"], CPU, Goal(2))


ROWS = [
    Row("idle", [line for store in Store for line in _lines(store)], 11),
    Row("children", [_crowd(store) for store in Store]),
]
