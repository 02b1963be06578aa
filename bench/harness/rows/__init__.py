"""Every row of the benchmark."""

from . import bridges, dashboard, drains, endurance, features, idle, latency, pushes, schedules, supervision, wide

_MODULES = (drains, pushes, latency, idle, endurance, features, bridges, dashboard, supervision, schedules)
_WITH_GOALS = [row for module in _MODULES for row in module.ROWS]
_NUMBERED = sorted((row for row in _WITH_GOALS if row.number), key=lambda row: row.number or 0)
_EXTRAS = [row for row in _WITH_GOALS if not row.number]

ROWS = [*_NUMBERED, *_EXTRAS, *wide.ROWS]
SETS = {"targets": _NUMBERED, "extras": _EXTRAS, "wide": wide.ROWS, "all": ROWS}
