"""The two pipes to the node."""

import asyncio
import io
import json
import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .. import _aio
from .._job import Hello, Job
from .._json import to_bytes
from . import frames

INPUT, _OUTPUT = 3, 4

# A job frame with no escapes in it, which this reads in a third of json.loads()'s time.
_usual_job = re.compile(
    r'{"op":"job","ref":(\d+),"id":"([^"\\]*)","type":"([^"\\]*)","queue":"([^"\\]*)","attempt":(\d+)'
    r'(?:,"start_by":(\d+))?}'
).fullmatch


@dataclass(frozen=True)
class Message:
    ref: int
    text: str


class Channel:
    """Turns the node's lines into `inbox`. A cancel acts as soon as it is read, ahead of what waits there."""

    def __init__(self) -> None:
        self.hello = Hello()
        self.inbox: deque[Job | Message] = deque()
        self.stopping = False
        """The node has said stop, or has gone: nothing more will come to the inbox."""
        self.gone = False
        self.forked = False
        """This process is a fork, which holds the pipes too and must leave them alone."""
        self.unanswered: dict[int, Job] = {}
        self._greeted = False
        self._partial: list[bytes] = []
        self._lines: list[str] = []
        self._arrived: Callable[[], object] | None = None
        self._reading = threading.Lock()
        self._writing = threading.RLock()

    @classmethod
    def open(cls) -> "Channel | None":
        """None unless a node started this process."""
        # Programs that this one starts must not take the pipes for their own.
        if os.environ.pop("DROVER_PROTOCOL", None) is None:
            return None
        channel = cls()
        channel._greet()
        os.register_at_fork(after_in_child=lambda: setattr(channel, "forked", True))
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Otherwise print() would reach the node's log only 8 KiB at a time.
            sys.stdout.reconfigure(line_buffering=True)
        return channel

    def write(self, lines: str) -> None:
        if self.forked or not lines:
            return
        data = to_bytes(lines)
        with self._writing:
            try:
                while data:
                    data = data[os.write(_OUTPUT, data) :]
            except BrokenPipeError:
                self._lose_node()

    def tell(self, frame: dict[str, Any]) -> None:
        self.write(frames.line(frame))

    def poll(self) -> None:
        """Takes in what has come, without waiting. Any thread may call it."""
        if self.forked or not self._reading.acquire(blocking=False):
            return
        try:
            self._read()
        finally:
            self._reading.release()

    def wait(self, timeout: float | None) -> None:
        """Blocks until more has come, unless there is something to act on already."""
        with self._reading:
            if not self.inbox and not self.stopping:
                _aio.wait_readable([INPUT], timeout)
                self._read()

    @contextmanager
    def listening(self, loop: asyncio.AbstractEventLoop, arrived: Callable[[], object] | None = None) -> Iterator[None]:
        """Has the loop take in frames as they come. `arrived` is called on whichever thread took them in."""

        def on_input() -> None:
            self.poll()
            if self.gone:
                loop.remove_reader(INPUT)

        self._arrived = arrived
        loop.add_reader(INPUT, on_input)
        try:
            yield
        finally:
            self._arrived = None
            if not self.forked:
                loop.remove_reader(INPUT)

    def _greet(self) -> None:
        try:
            os.set_inheritable(INPUT, False)
            os.set_inheritable(_OUTPUT, False)
        except OSError as error:
            raise RuntimeError("descriptors 3 and 4 are closed; a wrapper such as sudo must pass them on") from error
        while not self._greeted and not self.gone:
            self._read()
        if not self._greeted:
            raise RuntimeError("DROVER_PROTOCOL is set, but no node said hello on descriptor 3")
        os.set_blocking(INPUT, False)

    def _read(self) -> None:
        try:
            data = os.read(INPUT, 65536)
        except BlockingIOError:
            return
        if not data:
            self._lose_node()
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            self._lines += b"".join([*self._partial, whole]).decode().split("\n")
            self._partial.clear()
            self._parse()
        self._partial.append(rest)
        if self._arrived:
            self._arrived()

    def _parse(self) -> None:
        lines, args, at = self._lines, self.hello.args, 0
        while at < len(lines):
            if usual := _usual_job(lines[at]):
                if at + 1 == len(lines):
                    break
                ref, id_, type_, queue, attempt, start_by = usual.groups()
                by = int(start_by) if start_by else None
                self._admit(Job(id_, type_, queue, int(attempt), lines[at + 1], args, None, self, int(ref), by))
                at += 2
                continue
            frame = json.loads(lines[at])
            end = at + 1 + (frame.get("op") in ("job", "message")) + (frame.get("previous") is True)
            if end > len(lines):
                break
            self._obey(frame, lines[at + 1 : end])
            args, at = self.hello.args, end
        del lines[:at]

    def _obey(self, frame: dict[str, Any], values: list[str]) -> None:
        match frame.get("op"):
            case "hello":
                self.hello = Hello(frame["app"], frame["name"], frame["index"], frame.get("args") or {})
                self._greeted = True
            case "job":
                job = Job(frame["id"], frame["type"], frame["queue"], frame["attempt"], values[0], self.hello.args)
                job._link, job._ref, job._start_by = self, frame["ref"], frame.get("start_by")
                job._raw_previous = values[1] if len(values) > 1 else None
                self._admit(job)
            case "message":
                self.inbox.append(Message(frame["ref"], values[0]))
            case "cancel":
                if cancelled := self.unanswered.get(frame["ref"]):
                    cancelled._cancel()
            case "stop":
                self.stopping = True

    def _admit(self, job: Job) -> None:
        self.unanswered[job._ref] = job
        self.inbox.append(job)

    def _lose_node(self) -> None:
        self.gone = self.stopping = True
        for job in list(self.unanswered.values()):
            job._cancel()
