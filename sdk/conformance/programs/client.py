"""Makes the calls that come on standard input, each as [name, arguments, options]."""

import asyncio
import inspect
import json
import os
import sys
from collections.abc import Iterator

import drover

Client = drover.AsyncClient if "ASYNC" in os.environ else drover.Client
client = None


async def call(name, arguments, options):
    global client
    if name in ("open", "fake"):
        client = Client(*arguments, **options) if name == "open" else Client.fake()
        return None
    if name == "push_raw":
        name, arguments = "push", [arguments[0], drover.RawJson(arguments[1])]
    elif name == "push_nan":
        name, arguments = "push", ["echo", [float("nan")]]
    value = getattr(client, name)(*arguments, **options)
    if inspect.isasyncgen(value):
        return [item async for item in value]
    return await value if inspect.isawaitable(value) else list(value) if isinstance(value, Iterator) else value


loop = asyncio.new_event_loop()
for line in sys.stdin:
    try:
        answer = {"value": loop.run_until_complete(call(*json.loads(line)))}
    except drover.DroverError as error:
        answer = {"error": type(error).__name__, "message": str(error), "pushed": error.pushed}
    print(json.dumps(answer), flush=True)
