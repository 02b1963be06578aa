"""The process that the suite expects of every SDK. SHAPE chooses what it does."""

import asyncio
import itertools
import os
import sys

import drover

ASYNC, SHAPE = "ASYNC" in os.environ, os.environ["SHAPE"]
process = drover.Process()


def in_style(function):
    return (lambda *arguments: asyncio.sleep(0, function(*arguments))) if ASYNC else function


def note(event):
    with open("events", "a") as events:
        print(event, file=events)


def throw(message):
    raise RuntimeError(message)


def answer(message):
    facts = {"name": process.name, "index": process.index, "args": process.args, "message": message}
    return throw("bad-message") if message == "throw" else facts


def tick(ticks=itertools.count(1)):  # noqa: B008
    count = next(ticks)
    note(f"tick-{count}")
    if count == 3:
        process.cancel("ticker")
    throw("bad-tick")


process.on_stop(in_style(lambda: note("stop")))
process.on_shutdown(in_style(lambda: note("shutdown")))
process.on_error(in_style(lambda error: note(f"error:{error}")))
if SHAPE != "deaf":
    process.on_message(in_style(answer))

if SHAPE == "timers":
    process.every(0.01, lambda: note("replaced"), name="ticker")
    process.every(0.01, in_style(tick), name="ticker")
    process.cancel(process.after(0, lambda: note("cancelled")))
    process.after(0, in_style(lambda: note("once")))
elif SHAPE == "exit":
    process.after(0, lambda: sys.exit(3))

if SHAPE == "sleep":
    while process.running():
        note("sleeping")
        note(f"woke:{int(asyncio.run(process.sleep_async(3600)) if ASYNC else process.sleep(3600))}")
else:
    process.run()
