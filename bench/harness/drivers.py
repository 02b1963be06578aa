"""The workloads for a driver that is a program of its own: each peer, and Drover's Rust library."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .lab import Lab, Process, micros
from .model import Figures, Trial
from .tally import Tally, percentiles
from .tools import Need
from .usage import redis_bytes

PACED_JOBS = 500


def push_rate(lab: Lab, command: Sequence[str], role: str, count: int, env: Mapping[str, str]) -> float:
    return count * 1e6 / int(lab.call([*command, role, str(count)], env).split()[-1])


@dataclass(frozen=True)
class Driver:
    name: str
    command: Callable[[], Sequence[str]]
    store: Callable[[Lab], str]
    """Starts the store's server if it has one, and gives its URL."""
    needs: Sequence[Need]
    env: Mapping[str, str] = field(default_factory=dict)
    count_done: Callable[[Lab], int] | None = None
    """For a queue that acknowledges later, in batches."""

    def drain(self, jobs: int, workers: int = 1) -> Trial:
        def run(lab: Lab) -> Figures:
            count, env = lab.jobs(jobs), self._env(lab)
            push_rate(lab, self.command(), "bulk", count, env)
            processes = [self._work(lab, count, env) for _ in range(workers)]
            lab.wait_for_file("tail")
            acknowledged = self._acknowledged_at(lab, count)
            tally = _collect(lab, processes, count)
            return {"rate": tally.rate(max(tally.last, acknowledged))}

        return Trial(self.name, run, self.needs)

    def push(self, role: str, jobs: int) -> Trial:
        def run(lab: Lab) -> Figures:
            return {"rate": push_rate(lab, self.command(), role, lab.jobs(jobs), self._env(lab))}

        return Trial(self.name, run, self.needs)

    def memory(self, jobs: int) -> Trial:
        def run(lab: Lab) -> Figures:
            count, before = lab.jobs(jobs), redis_bytes(lab)
            push_rate(lab, self.command(), "bulk", count, self._env(lab))
            return {"bytes": (redis_bytes(lab) - before) / count}

        return Trial(self.name, run, self.needs)

    def latency(self) -> Trial:
        def run(lab: Lab) -> Figures:
            count, env = lab.jobs(PACED_JOBS), self._env(lab)
            worker = self._work(lab, count, env)
            lab.wait_for_file("ready")
            push_rate(lab, self.command(), "paced", count, env)
            lab.wait_for_file("tail")
            return percentiles(_collect(lab, [worker], count).waits)

        return Trial(self.name, run, self.needs)

    def _env(self, lab: Lab) -> dict[str, str]:
        return {**self.env, "STORE": self.store(lab)}

    def _work(self, lab: Lab, count: int, env: Mapping[str, str]) -> Process:
        return lab.spawn([*self.command(), "work", str(count)], env)

    def _acknowledged_at(self, lab: Lab, count: int) -> int:
        if (count_done := self.count_done) is None:
            return 0
        asked = [0]

        def all_done() -> bool:
            # Counting takes a while, which is not the peer's time.
            asked[0] = micros()
            return count_done(lab) >= count

        lab.wait_until("the acknowledgements", all_done)
        return asked[0]


def _collect(lab: Lab, workers: Sequence[Process], count: int) -> Tally:
    # Other workers may still hold jobs from just before the last.
    time.sleep(0.15)
    lab.stop(workers)
    return Tally.read(lab.folder).each_once(count)
