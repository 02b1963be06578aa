"""The cost of a job as each dimension grows. Only the longest Redis script call has a goal."""

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence

from .. import jobs, tools
from ..lab import Lab, free_port, micros
from ..model import Figure, Figures, Goal, Line, Row, Trial
from ..node import Node, Store
from ..site import PHP_NEEDS, Layout, Site
from ..tally import Tally
from ..tools import BENCH, Need

JOBS = 100_000
COST = "µs a job"
Case = Callable[[Lab, Store], Figures]


def _longest_script(lab: Lab) -> float:
    """In milliseconds; 0 if no call took as long as one."""
    entries = json.loads(lab.redis("--json", "slowlog", "get", "-1"))
    return float(max((entry[2] for entry in entries if entry[3][0].lower().startswith("eval")), default=0) / 1000)


def _trial(name: str, store: Store, case: Case, needs: Sequence[Need] = PHP_NEEDS, *, long: bool = False) -> Trial:
    def run(lab: Lab) -> Figures:
        if store is not Store.REDIS:
            return case(lab, store)
        lab.redis("config", "set", "slowlog-log-slower-than", "1000", "slowlog-max-len", "100000")
        return case(lab, store) | {"script": _longest_script(lab)}

    return Trial(f"{name}, {store.value}", run, store.needs(*needs), long)


def _drain(count: int = JOBS, make: jobs.Job | None = None, layout: Layout | None = None) -> Case:
    fill = jobs.in_bulk(make or jobs.job())
    return lambda lab, store: Site(lab, store.url(lab), layout or Layout()).drain(lab.jobs(count), fill)


BASE = {store: _trial("plain jobs", store, _drain()) for store in Store}


def _lines(trial: Trial, store: Store, steps: Sequence[str] = ("push", "drain")) -> list[Line]:
    lines = []
    for step in steps:
        key = "push cost" if step == "push" else "cost"
        lines.append(Line(f"{trial.name}: {step}", trial[key], COST, beside=Figure(BASE[store], key, "plain jobs")))
    if store is Store.REDIS:
        lines.append(Line(f"{trial.name}: longest script call", trial["script"], "ms", Goal(10)))
    return lines


def _row(
    name: str,
    cases: Mapping[str, Case],
    steps: Sequence[str] = ("drain",),
    stores: Sequence[Store] = tuple(Store),
    needs: Sequence[Need] = PHP_NEEDS,
    *,
    long: bool = False,
) -> Row:
    trials = [(_trial(work, store, case, needs, long=long), store) for store in stores for work, case in cases.items()]
    return Row(name, [line for trial, store in trials for line in _lines(trial, store, steps)])


def _sized(size: int) -> Case:
    padding = f',"p":"{"x" * (size - 20)}"' if size > 20 else ""
    return _drain(min(JOBS, (128 << 20) // size), jobs.job(body=lambda i: f'{{"i":{i}{padding}}}'))


def _far_redis(lab: Lab, _: Store) -> Figures:
    proxy = [sys.executable, "-I", f"{BENCH}/harness/proxy.py"]
    port = lab.serve(lambda port: [*proxy, str(port), str(lab.redis_port), "1"], ready="listening")
    return Site(lab, f"redis://127.0.0.1:{port}", Layout()).drain(lab.jobs(JOBS), jobs.in_bulk(jobs.job()))


_FAILING = jobs.in_bulk(jobs.job("fail", lambda _: ',"max_retries":0'))


def _failing(lab: Lab, store: Store) -> Figures:
    site = Site(lab, store.url(lab), Layout())
    return site.drain(lab.jobs(JOBS), _FAILING, lambda: site.node.sum("counts", "dead"))


def _beside_delayed(lab: Lab, store: Store) -> Figures:
    site, count = Site(lab, store.url(lab), Layout()), lab.huge(1_000_000)
    jobs.in_bulk(jobs.job(fields=lambda i: f',"delay":{3600 + i * 7919 % 86_400}'))(site.node, count)
    site.node.expect("scheduled", count)
    return site.drain(lab.jobs(JOBS), jobs.in_bulk(jobs.job()))


def _beside_dead(lab: Lab, store: Store) -> Figures:
    site, count = Site(lab, store.url(lab), Layout()), lab.huge(1_000_000)
    jobs.in_bulk(jobs.job("unknown", lambda _: ',"max_retries":0'))(site.node, count)
    site.wait_for(count, lambda: site.node.sum("counts", "dead"))
    return site.drain(lab.jobs(JOBS), jobs.in_bulk(jobs.job()))


def _by_runner(lab: Lab, store: Store, runner: Mapping[str, object], workers: int, count: int) -> Figures:
    """Timed from the resume, since such a runner has no worker that could say when it began."""
    site = Site(lab, store.url(lab), Layout(runner, workers))
    site.pause()
    jobs.in_bulk(jobs.job())(site.node, count)
    began = micros()
    site.resume()
    return {"cost": (site.wait_for(count) - began) / count}


def _commands(lab: Lab, store: Store) -> Figures:
    count = lab.jobs(2_000)
    figures = _by_runner(lab, store, {"command": "tee -a payloads"}, 4, count)
    numbers = re.findall(r'"i":(\d+)', (lab.folder / "payloads").read_text())
    Tally(handled=len(numbers), distinct=len(set(numbers))).each_once(count)
    return figures


def _urls(lab: Lab, store: Store) -> Figures:
    count, url = lab.jobs(20_000), f"http://127.0.0.1:{free_port()}/"
    endpoint = lab.spawn(["node", f"{BENCH}/node/endpoint.mjs", "work", str(count)], {"STORE": url})
    lab.wait_for_file("ready")
    figures = _by_runner(lab, store, {"url": url}, 32, count)
    lab.stop([endpoint])
    Tally.read(lab.folder).each_once(count)
    return figures


def _push_file(lab: Lab, store: Store) -> Figures:
    count, node, file = lab.jobs(2 * JOBS), Node(lab, store.url(lab), {}), lab.folder / "jobs.jsonl"
    file.write_text("\n".join(map(jobs.job(), range(count))))
    began = micros()
    lab.call(node.command("push", "--file", str(file)))
    cost = (micros() - began) / count
    node.expect("ready", count)
    return {"push cost": cost}


_SIZES = {"10 B": 10, "1 KiB": 1 << 10, "10 KiB": 10 << 10, "100 KiB": 100 << 10, "1 MiB": 1 << 20}
_BOTH = ("push", "drain")
_REDIS = [Store.REDIS]
ROWS = [
    Row("plain", [line for store in Store for line in _lines(BASE[store], store)]),
    _row("payloads", {f"Payloads of {name}": _sized(size) for name, size in _SIZES.items()}, _BOTH),
    _row("queues", {"200 queues": _drain(make=jobs.spread_over(200), layout=Layout(queues=200))}, _BOTH),
    _row("workers", {f"A pool of {count}": _drain(layout=Layout(workers=count)) for count in (1, 32, 256)}),
    _row("nodes", {"4 nodes of one worker": _drain(layout=Layout(workers=1, nodes=4))}, stores=_REDIS),
    _row("distance", {"A round trip of 1 ms to the store": _far_redis}, _BOTH, _REDIS),
    _row("failing", {"Jobs that all fail": _failing}),
    _row("delayed", {"Beside a million delayed jobs": _beside_delayed}, _BOTH, long=True),
    _row("dead", {"Beside a million dead jobs": _beside_dead}, _BOTH, long=True),
    _row("command", {"The command runner, 4 at once": _commands}, needs=[tools.drover]),
    _row("url", {"The url runner, 32 at once": _urls}, needs=[tools.drover, tools.need_node]),
    _row("file", {"`drover push --file`": _push_file}, ["push"], needs=[tools.drover]),
]
