"""Small services that the client, the worker and the process share."""

import logging
import math
import os
import sys
from datetime import timedelta
from typing import NoReturn

log = logging.getLogger("drover")


def env(name: str) -> str:
    return os.environ.get(name, "").strip()


def report(what: str, error: BaseException) -> None:
    log.error("drover: %s failed", what, exc_info=error)


def end_fork(*, failed: bool) -> NoReturn:
    """For a fork that has come back from a callback: all that would follow is its parent's to do."""
    sys.stdout.flush()
    os._exit(int(failed))


def to_seconds(what: str, duration: float | timedelta) -> float:
    """Refuses what JSON cannot carry or a clock cannot wait for."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise ValueError(f"{what} must be a timedelta or a number of seconds, 0 or more; got {duration!r}")
    return float(seconds)
