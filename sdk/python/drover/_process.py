"""A long-running script with timers and messages, which stops cleanly."""

import atexit
import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from . import _aio
from ._job import Hello
from ._protocol import frames
from ._protocol.channel import INPUT, Channel, Message
from ._runtime import end_fork, report, to_seconds
from ._timers import Timers

F = TypeVar("F", bound=Callable[..., Any])
Callback = Callable[[], object]

# Keeps an endless sleep within what select() takes.
_LONGEST_WAIT = 3600.0


class Process:
    """It also runs by hand, with no node.

    Callbacks may be plain or `async`. They run one at a time, and only inside run(), running() and sleep().
    """

    def __init__(self) -> None:
        self._channel = Channel.open()
        hello = self._channel.hello if self._channel else Hello(name=Path(sys.argv[0]).stem)
        self.name = hello.name
        self.index = hello.index
        """Which of the process's `count` copies this is, from 0."""
        self.args = hello.args
        self._timers = Timers()
        self._hooks: dict[str, list[Callable[..., object]]] = {"stop": [], "shutdown": [], "error": []}
        self._on_message: Callable[[Any], object] | None = None
        self._begun = self._stopping = self._in_callback = False
        self._owner = os.getpid()
        self._bell, self._bell_rope = os.pipe()
        os.set_blocking(self._bell, False)
        os.set_blocking(self._bell_rope, False)
        atexit.register(self._run_hooks_once, "shutdown")

    def every(self, seconds: float | timedelta, callback: Callback, name: str | None = None) -> str:
        """Runs a callback every so many seconds, the first time after that long.

        Returns the timer's id, which is its name if it has one. It replaces any timer of the same name.
        """
        interval = to_seconds("a timer's interval", seconds)
        if interval == 0:
            raise ValueError("a timer's interval must be more than 0 seconds")
        return self._add_timer(name, interval, interval, callback)

    def after(self, seconds: float | timedelta, callback: Callback, name: str | None = None) -> str:
        """As every(), but once."""
        return self._add_timer(name, to_seconds("a delay", seconds), None, callback)

    def cancel(self, timer: str) -> bool:
        """Returns whether there was a timer with this name or id."""
        return self._timers.cancel(timer)

    def on_message(self, handler: F) -> F:
        """Takes each message from `drover send`, and returns the reply."""
        self._on_message = handler
        return handler

    def on_stop(self, hook: F) -> F:
        """Runs when the process learns that it is to stop."""
        self._hooks["stop"].append(hook)
        return hook

    def on_shutdown(self, hook: F) -> F:
        """Runs last, also after sys.exit() or an uncaught exception."""
        self._hooks["shutdown"].append(hook)
        return hook

    def on_error(self, hook: F) -> F:
        """Takes what any callback raises, which is otherwise logged."""
        self._hooks["error"].append(hook)
        return hook

    def stop(self) -> None:
        self._stopping = True
        self._ring()

    def run(self) -> None:
        """Serves timers and messages until told to stop or, with no node, until no timer is left."""
        while self.running() and (self._channel or self._timers.next_due() < math.inf):
            _aio.wait_readable(*self._pause(math.inf))
        self._run_hooks_once("shutdown")

    def running(self) -> bool:
        """For a loop of your own: serves what is due, and says whether to go on."""
        self._begin()
        if self._channel:
            self._channel.poll()
            self._stopping |= self._channel.stopping
        if not self._in_callback:
            self._serve()
        if self._stopping:
            self._run_hooks_once("stop")
        return not self._stopping

    def sleep(self, seconds: float | timedelta) -> bool:
        """Sleeps while serving timers and messages, and wakes at once for a stop. Returns whether to go on."""
        for pause in self._pauses(seconds):
            _aio.wait_readable(*pause)
        return not self._stopping

    async def sleep_async(self, seconds: float | timedelta) -> bool:
        """As sleep(), without blocking the event loop."""
        for pause in self._pauses(seconds):
            await _aio.readable(*pause)
        return not self._stopping

    def _add_timer(self, name: str | None, delay: float, every: float | None, callback: Callback) -> str:
        if not callable(callback):
            raise TypeError(f"a timer needs a function to call; got {callback!r}")
        name = self._timers.add(name, delay, every, callback)
        self._ring()
        return name

    def _ring(self) -> None:
        """Ends a wait, from a signal handler or another thread."""
        with suppress(BlockingIOError):
            os.write(self._bell_rope, b".")

    def _pauses(self, seconds: float | timedelta) -> Iterator[tuple[list[int], float]]:
        end = time.monotonic() + (seconds.total_seconds() if isinstance(seconds, timedelta) else seconds)
        while self.running() and time.monotonic() < end:
            yield self._pause(end)

    def _pause(self, end: float) -> tuple[list[int], float]:
        """What to wait for, and for how long."""
        with suppress(BlockingIOError):
            os.read(self._bell, 65536)
        due = math.inf if self._in_callback else self._timers.next_due()
        message_waits = self._channel and self._channel.inbox and not self._in_callback
        seconds = 0 if self._stopping or message_waits else min(min(end, due) - time.monotonic(), _LONGEST_WAIT)
        return [self._bell, INPUT] if self._channel and not self._channel.forked else [self._bell], max(0.0, seconds)

    def _begin(self) -> None:
        """Not in the constructor: a script that never looks for a stop must still be ended by the signal."""
        if self._begun:
            return
        self._begun = True
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    signal.signal(number, self._stop_on_signal)
        if self._channel:
            self._channel.write(frames.ready())

    def _stop_on_signal(self, number: int, _frame: object) -> None:
        # So that a second Ctrl-C ends a script that is stuck.
        signal.signal(number, signal.SIG_DFL)
        if os.getpid() != self._owner:
            signal.raise_signal(number)
        self.stop()

    def _serve(self) -> None:
        while self._channel and self._channel.inbox:
            message = self._channel.inbox.popleft()
            if isinstance(message, Message):
                self._guard("the message handler", partial(self._answer, self._channel, message))
        for name, callback in self._timers.due():
            if not self._stopping:
                self._guard(f"the timer {name}", callback)

    def _answer(self, channel: Channel, message: Message) -> None:
        if self._on_message is None:
            channel.write(frames.refusal(message.ref, f"{self.name} takes no messages: it has no on_message()"))
            return
        try:
            channel.write(frames.reply(message.ref, _aio.call(self._on_message, json.loads(message.text))))
        except Exception as error:
            channel.write(frames.refusal(message.ref, error))
            raise

    def _run_hooks_once(self, event: str) -> None:
        while os.getpid() == self._owner and self._hooks[event]:
            self._guard(f"the {event} hook", self._hooks[event].pop(0))

    def _guard(self, what: str, callback: Callback) -> None:
        with self._calling_back():
            try:
                _aio.call(callback)
            except Exception as error:
                self._report(what, error)

    @contextmanager
    def _calling_back(self) -> Iterator[None]:
        nested, self._in_callback = self._in_callback, True
        caller = os.getpid()
        try:
            yield
        finally:
            self._in_callback = nested
        if os.getpid() != caller:
            end_fork(failed=False)

    def _report(self, what: str, error: Exception) -> None:
        if not self._hooks["error"]:
            report(what, error)
        for hook in self._hooks["error"]:
            try:
                _aio.call(hook, error)
            except Exception as another:
                report("the error hook", another)
