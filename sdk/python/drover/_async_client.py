"""The client for asyncio programs. Its calls wait on threads of their own, so the event loop never does."""

from __future__ import annotations

import itertools
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ._aio import in_thread
from ._client import Client
from ._runtime import to_seconds
from ._spec import JobOptions, JobSpec, Key
from ._transport.base import ENDED, Record, Transport
from ._transport.inline import InlineTransport
from ._worker import Worker

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

T = TypeVar("T")

# A wait holds a thread for no longer than this, so that waits take turns and a cancelled one soon lets go.
_WAIT_TURN = 1.0


class AsyncClient:
    """Has the arguments and the methods of Client, as coroutines."""

    def __init__(
        self,
        url: str | Transport | None = None,
        *,
        token: str | None = None,
        retry_for: float = 10,
        timeout: float = 15,
    ) -> None:
        self._client = Client(url, token=token, retry_for=retry_for, timeout=timeout)
        self._callers = ThreadPoolExecutor(16, "drover-call")
        # Apart from the rest, so that no number of waits holds up a push.
        self._waiters = ThreadPoolExecutor(256, "drover-wait")

    @staticmethod
    def sync(worker: Worker) -> AsyncClient:
        return AsyncClient(InlineTransport(lambda: worker))

    @staticmethod
    def fake() -> FakeAsyncClient:
        return FakeAsyncClient()

    async def push(self, type: str, payload: object = None, **options: Unpack[JobOptions]) -> str:
        return await self._call(lambda: self._client.push(type, payload, **options))

    async def push_many(self, jobs: Iterable[JobSpec]) -> list[str]:
        return await self._call(lambda: self._client.push_many(jobs))

    async def get(self, id: Key, *, queue: str | None = None) -> Record | None:
        return await self._call(lambda: self._client.get(id, queue=queue))

    async def wait(self, id: Key, timeout: float | timedelta = 30, *, queue: str | None = None) -> Record:
        deadline = time.monotonic() + to_seconds("timeout", timeout)

        def turn() -> Record:
            return self._client.wait(id, max(0.0, min(_WAIT_TURN, deadline - time.monotonic())), queue=queue)

        runs_inline = isinstance(self._client._transport, InlineTransport)
        while True:
            job = await in_thread(self._waiters, turn)
            if job["state"] in ENDED or runs_inline or time.monotonic() >= deadline:
                return job

    async def cancel(self, id: Key, *, queue: str | None = None) -> None:
        await self._call(lambda: self._client.cancel(id, queue=queue))

    async def retry(self, id: Key, *, queue: str | None = None) -> None:
        await self._call(lambda: self._client.retry(id, queue=queue))

    async def push_batch(
        self,
        jobs: Iterable[JobSpec],
        *,
        on_success: JobSpec | None = None,
        on_finish: JobSpec | None = None,
        id: Key | None = None,
    ) -> str:
        return await self._call(
            partial(self._client.push_batch, jobs, on_success=on_success, on_finish=on_finish, id=id)
        )

    async def get_batch(self, id: Key) -> Record | None:
        return await self._call(lambda: self._client.get_batch(id))

    async def cancel_batch(self, id: Key) -> None:
        await self._call(lambda: self._client.cancel_batch(id))

    async def jobs(
        self, *, queue: str | None = None, state: str | None = None, type: str | None = None
    ) -> AsyncIterator[Record]:
        listing = self._client.jobs(queue=queue, state=state, type=type)
        while page := await self._call(lambda: list(itertools.islice(listing, 100))):
            for job in page:
                yield job

    async def queues(self) -> dict[str, Record]:
        return await self._call(self._client.queues)

    async def close(self) -> None:
        self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def _call(self, call: Callable[[], T]) -> T:
        return await in_thread(self._callers, call)


class FakeAsyncClient(AsyncClient):
    """As FakeClient."""

    def __init__(self) -> None:
        self._record = InlineTransport(None)
        super().__init__(self._record)

    def pushed(self, type: str | None = None, queue: str | None = None) -> list[Record]:
        return self._record.pushed(type, queue)
