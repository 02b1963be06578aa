"""Jobs as JSON, and ways of putting a backlog of them in a node."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator

from .node import Node

Job = Callable[[int], str]
"""Gives the job with a certain number."""
Fill = Callable[[Node, int], object]

_TEXT = '"t":0,"to":"user@example.com","subject":"Your order has shipped and is on its way to you now"'
_REQUEST_BYTES = 8 << 20


def payload(i: int) -> str:
    """The same 100 bytes as the drivers push."""
    return f'{{"i":{i},{_TEXT}}}'


def job(kind: str = "count", fields: Callable[[int], str] = lambda _: "", body: Callable[[int], str] = payload) -> Job:
    """`fields` gives more of the job's JSON, beginning with a comma."""
    return lambda i: f'{{"type":"{kind}","payload":{body(i)}{fields(i)}}}'


def queue_names(count: int) -> list[str]:
    return ["default"] if count == 1 else [f"q{index}" for index in range(count)]


def spread_over(queues: int) -> Job:
    names = queue_names(queues)
    return job(fields=lambda i: f',"queue":"{names[i % queues]}"')


def _requests(jobs: Iterable[str], most: int) -> Iterator[str]:
    rest = iter(jobs)
    for first in rest:
        others = itertools.islice(rest, min(most - 1, _REQUEST_BYTES // len(first)))
        yield f'{{"jobs":[{",".join([first, *others])}]}}'


def in_bulk(make: Job) -> Fill:
    def fill(node: Node, count: int) -> None:
        for body in _requests(map(make, range(count)), 5_000):
            node.fetch("POST", "/v1/jobs/bulk", body)

    return fill


def in_batches(node: Node, count: int) -> list[str]:
    """Returns the batches' ids."""
    bodies = _requests(map(job(), range(count)), 1_000)
    return [json.loads(node.fetch("POST", "/v1/batches", body))["id"] for body in bodies]
