"""A job that lives in this process. It hears the same frames as a node would."""

import json
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from .._job import Job
from .._json import encode
from .._protocol.handlers import Handlers
from .._runtime import log
from .._spec import JobOptions, Prepared, new_id
from .base import ENDED, Record

_UNSET = (*JobOptions.__annotations__, "started_at", "finished_at", "progress", "result", "note", "error")


class InlineJob:
    def __init__(self, job: Prepared, previous: str | None = None, later_steps: Sequence[Prepared] = ()) -> None:
        self.fields: Record = {"id": new_id(), "queue": "default", **json.loads(job.json)}
        self.state = "ready"
        self._raw_payload = job.raw_payload
        self._previous = previous
        self._steps = [*job.then, *later_steps]
        self._story: Record = {"attempts": 0, "created_at": _now(), "history": [], "log": []}
        self._run: Job | None = None

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    def run(self, handlers: Handlers) -> None:
        self.state, self._story["started_at"] = "running", _now()
        fields = self.fields
        self._run = Job(fields["id"], fields["type"], fields["queue"], self._story["attempts"] + 1, self._raw_payload)
        self._run._link, self._run._raw_previous = self, self._previous
        self.tell(json.loads(handlers.answer(self._run)))

    def cancel(self) -> None:
        if self.state == "running" and self._run:
            self._run._cancel()
        self.state = "cancelled"

    def next_step(self) -> "InlineJob | None":
        if self.state != "done" or not self._steps:
            return None
        return InlineJob(self._steps[0], encode(self._story["result"]), self._steps[1:])

    def view(self) -> Record:
        return {
            **dict.fromkeys(_UNSET),
            "priority": 1,
            "front": False,
            **self.fields,
            **self._story,
            "state": self.state,
        }

    def tell(self, frame: dict[str, Any]) -> None:
        match frame["op"]:
            case "progress":
                self._story["progress"] = {"percent": frame["percent"], "message": frame["message"]}
            case "log":
                self._story["log"].append({"at": _now(), "message": frame["message"]})
            case "snooze":
                self.state = "scheduled"
            case _:
                self._settle(frame)

    def poll(self) -> None:
        """A cancel reaches the run directly."""

    def _settle(self, frame: dict[str, Any]) -> None:
        self._story["attempts"] += 1
        self._story.update({name: frame.get(name) for name in ("result", "note", "error")})
        allowed = self.fields.get("max_retries")
        spent = "give_up" in frame or (isinstance(allowed, int) and self._story["attempts"] > allowed)
        if self.state != "cancelled":
            self.state = "done" if frame["op"] == "done" else "dead" if spent else "retrying"
        self._story["finished_at"] = _now() if self.ended else None
        if error := frame.get("error"):
            log.error("drover: the job %s failed: %s", self.fields["type"], error.get("trace", error["message"]))


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
