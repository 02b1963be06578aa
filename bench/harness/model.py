"""The shape of the table: rows of lines, each a figure from a trial and the goals that it has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .lab import Lab
from .tools import Need

Figures = dict[str, float]


@dataclass(frozen=True, eq=False)
class Trial:
    """A workload. Lines that share one share its runs."""

    name: str
    run: Callable[[Lab], Figures]
    needs: Sequence[Need]
    long: bool = False
    """A long trial is run once, whatever --runs says."""

    def __getitem__(self, key: str) -> "Figure":
        return Figure(self, key, self.name)


@dataclass(frozen=True)
class Figure:
    trial: Trial
    key: str
    name: str


@dataclass(frozen=True)
class Goal:
    """A multiple of another figure or, without one, a number in the line's unit."""

    factor: float
    of: Figure | None = None


@dataclass(frozen=True)
class Line:
    work: str
    figure: Figure
    unit: str
    must: Goal | None = None
    aim: Goal | None = None
    beside: Figure | None = None
    """What to compare with, if the goal names nothing."""

    @property
    def more_is_better(self) -> bool:
        return self.unit.endswith("/s") or self.unit == "% busy"

    @property
    def peer(self) -> Figure | None:
        return self.beside or (self.must.of if self.must else None)

    def figures(self) -> Iterator[Figure]:
        yield from filter(None, (self.figure, self.peer, self.aim.of if self.aim else None))


def against(work: str, figure: Figure, unit: str, peer: Figure, must: float, aim: float | None = None) -> Line:
    """A line whose goals are multiples of one peer's figure."""
    return Line(work, figure, unit, Goal(must, peer), Goal(aim, peer) if aim else None)


@dataclass(frozen=True)
class Row:
    name: str
    lines: Sequence[Line]
    number: int | None = None

    @property
    def label(self) -> str:
        return str(self.number or self.name)

    def trials(self) -> list[Trial]:
        return list(dict.fromkeys(figure.trial for line in self.lines for figure in line.figures()))
