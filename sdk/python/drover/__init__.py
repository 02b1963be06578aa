"""Push jobs to Drover with a Client, run them with a Worker, and keep other scripts going as a Process."""

from ._async_client import AsyncClient, FakeAsyncClient
from ._client import Client, FakeClient
from ._errors import Conflict, DroverError, InvalidInput, NotFound, Unauthorized, Unavailable, Unsupported
from ._job import GiveUp, Hello, Job, Retry, Snooze
from ._json import RawJson
from ._process import Process
from ._spec import JobOptions, JobSpec
from ._worker import Worker

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "DroverError",
    "FakeAsyncClient",
    "FakeClient",
    "GiveUp",
    "Hello",
    "InvalidInput",
    "Job",
    "JobOptions",
    "JobSpec",
    "NotFound",
    "Process",
    "RawJson",
    "Retry",
    "Snooze",
    "Unauthorized",
    "Unavailable",
    "Unsupported",
    "Worker",
]
