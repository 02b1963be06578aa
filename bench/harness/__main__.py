"""The command line."""

import argparse
import dataclasses
import json
import os
import platform
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import chart, table
from .lab import Sizing
from .model import Row
from .results import Results
from .rows import ROWS, SETS
from .tools import CACHE, Failure


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description="Runs Drover and its peers side by side.")
    add = parser.add_argument
    add("rows", nargs="*", default=["targets"], help=f"numbers, ranges such as 1-4, names, or: {', '.join(SETS)}")
    add("--list", action="store_true", help="show every row, and run nothing")
    add("--only", metavar="TEXT", default="", help="only the lines whose work has this text, such as sqlite")
    add("--runs", type=count, default=3, metavar="N", help="runs to take the median of (default 3)")
    add("--scale", type=positive, default=1.0, metavar="X", help="multiplies the sizes of the huge rows (default 1)")
    add("--workers", type=count, default=4, metavar="N", help="PHP workers in Drover's pool (default 4)")
    add("--smoke", action="store_true", help="one tiny run of each, to see that it works; the figures mean nothing")
    add("--prepare", action="store_true", help="install and build what the rows need, and run nothing")
    add("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    add("--svg", type=Path, metavar="FILE", help="also draw the results")
    return parser


def _rows_named(word: str) -> Sequence[Row]:
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", word):
        rows = [row for row in ROWS if row.number and int(span[1]) <= row.number <= int(span[2] or span[1])]
    else:
        rows = SETS.get(word) or [row for row in ROWS if row.name == word]
    if not rows:
        raise Failure(f"there is no row {word!r}; --list shows them")
    return rows


def _choose(words: Sequence[str], only: str) -> list[Row]:
    named = {row.name: row for word in ",".join(words).split(",") for row in _rows_named(word)}
    narrowed = [
        dataclasses.replace(row, lines=[line for line in row.lines if only.lower() in line.work.lower()])
        for row in named.values()
    ]
    if not any(row.lines for row in narrowed):
        raise Failure(f"no line of those rows has {only!r} in its work")
    return narrowed


def _prepare(rows: Sequence[Row]) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    for need in dict.fromkeys(need for row in rows for trial in row.trials() for need in trial.needs):
        need()


def _machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return f"{len(os.sched_getaffinity(0))} cores of {models[0]}, Linux {platform.release()}"


def _measure(rows: Sequence[Row], options: argparse.Namespace) -> bool:
    sizing, runs = Sizing(options.scale, options.smoke, options.workers), 1 if options.smoke else options.runs
    results = Results(sizing, runs)
    for row in rows:
        results.measure(row.trials())
    outcomes = [outcome for row in rows for outcome in results.judge(row)]
    method = "A smoke run: the figures mean nothing" if sizing.smoke else f"Median of {runs}, scale {sizing.scale:g}"
    print(f"{table.markdown(outcomes)}\n\n{method}. {_machine()}.")
    if options.json:
        lines = [dataclasses.asdict(outcome) for outcome in outcomes]
        report = {"machine": _machine(), "runs": runs, **dataclasses.asdict(sizing), "lines": lines}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    if options.svg:
        options.svg.write_text(chart.svg(outcomes), encoding="utf-8")
    return not any(outcome.failed or (outcome.missed and not sizing.smoke) for outcome in outcomes)


def main() -> int:
    options = _parser().parse_intermixed_args()
    if options.list:
        for row in ROWS:
            print(f"{row.number or '':>2} {row.name:<18}{row.lines[0].work}{', …' if row.lines[1:] else ''}")
        return 0
    # Unwinding stops the servers that the current run has started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        rows = _choose(options.rows, options.only)
        for path in filter(None, (options.json, options.svg)):
            path.parent.mkdir(parents=True, exist_ok=True)
        _prepare(rows)
        return 0 if options.prepare or _measure(rows, options) else 1
    except (Failure, OSError) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


sys.exit(main())
