"""Drover starts this script and keeps it running. After changing it, run `drover reload`."""

from typing import Any

import drover

# Handlers may be `async def` too. Worker(concurrency=20) runs that many jobs at once.
worker = drover.Worker()


# What a handler returns is the job's result. If it raises or returns False, the job is retried later.
@worker.handle("hello")
def hello(payload: Any, job: drover.Job) -> dict[str, str]:
    name = payload.get("name", "world") if isinstance(payload, dict) else "world"
    job.log(f"greeting {name}")
    return {"greeting": f"Hello, {name}!"}


if __name__ == "__main__":
    worker.run()
