"""Running trials, and judging lines by what came out."""

import http.client
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .lab import Lab, Sizing
from .model import Figure, Figures, Goal, Line, Row, Trial
from .tools import Failure


@dataclass(frozen=True)
class Reading:
    name: str
    median: float | None
    runs: list[float]
    error: str | None


@dataclass(frozen=True)
class Judgement:
    factor: float
    of: Reading | None
    met: bool


@dataclass(frozen=True)
class Outcome:
    row: str
    work: str
    unit: str
    more_is_better: bool
    drover: Reading
    peer: Reading | None
    ratio: float | None
    must: Judgement | None
    aim: Judgement | None
    failed: bool

    @property
    def missed(self) -> bool:
        return self.must is not None and not self.must.met


class Results:
    def __init__(self, sizing: Sizing, runs: int) -> None:
        self._sizing, self._rounds = sizing, runs
        self._runs: dict[Trial, list[Figures]] = defaultdict(list)
        self._errors: dict[Trial, str] = {}

    def measure(self, trials: Sequence[Trial]) -> None:
        """Takes turns among the trials, so that a slow spell of the machine falls on all of them."""
        for round_ in range(self._rounds):
            for trial in trials:
                if len(self._runs[trial]) == round_ and trial not in self._errors and not (trial.long and round_):
                    self._run(trial)

    def judge(self, row: Row) -> list[Outcome]:
        return [self._judge(row, line) for line in row.lines]

    def _run(self, trial: Trial) -> None:
        print(f"{trial.name}: ", end="", file=sys.stderr, flush=True)
        try:
            with Lab(self._sizing) as lab:
                figures = trial.run(lab)
        except (Failure, OSError, http.client.HTTPException) as error:
            self._errors[trial] = str(error) or repr(error)
            print(f"FAILED: {self._errors[trial]}", file=sys.stderr)
        else:
            self._runs[trial].append(figures)
            print(", ".join(f"{key} {value:,.2f}" for key, value in figures.items()), file=sys.stderr)

    def _read(self, figure: Figure) -> Reading:
        runs, error = [run[figure.key] for run in self._runs[figure.trial]], self._errors.get(figure.trial)
        return Reading(figure.name, None if error else statistics.median(runs), runs, error)

    def _judge(self, row: Row, line: Line) -> Outcome:
        drover, peer = self._read(line.figure), self._read(line.peer) if line.peer else None
        ratio = drover.median / peer.median if drover.median is not None and peer and peer.median else None
        must, aim = (self._reach(line, drover.median, goal) if goal else None for goal in (line.must, line.aim))
        failed = any(figure.trial in self._errors for figure in line.figures())
        return Outcome(row.label, line.work, line.unit, line.more_is_better, drover, peer, ratio, must, aim, failed)

    def _reach(self, line: Line, value: float | None, goal: Goal) -> Judgement:
        of = self._read(goal.of) if goal.of else None
        base = of.median if of else 1.0
        if value is None or base is None:
            return Judgement(goal.factor, of, met=False)
        bound = goal.factor * base
        return Judgement(goal.factor, of, value >= bound if line.more_is_better else value <= bound)
