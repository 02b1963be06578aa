"""What can go wrong in a client."""

from collections.abc import Sequence


class DroverError(Exception):
    """Anything that goes wrong in a client."""

    status: int | None = None
    """The HTTP status, when there was one."""

    pushed: Sequence[str] = ()
    """After push_many(): the ids of the leading jobs, which were stored before the trouble."""


class InvalidInput(DroverError, ValueError):
    """A job, URL or token is not valid."""


class Unauthorized(DroverError):
    """The token is missing, wrong or not enough."""


class NotFound(DroverError):
    """There is no such job or batch."""


class Conflict(DroverError):
    """The job's state forbids the call, or its id is in several queues."""


class Unavailable(DroverError):
    """No answer came in time. A push was perhaps stored."""


class Unsupported(DroverError):
    """This kind of client cannot make the call."""


BY_STATUS: dict[int, type[DroverError]] = {
    **dict.fromkeys((400, 413, 422), InvalidInput),
    **dict.fromkeys((401, 403), Unauthorized),
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((408, 502, 503, 504), Unavailable),
}
