"""What every Process does, under a node and by hand."""

import signal
import subprocess

import pytest

from rig import EVERY_SDK, PATIENCE, environment, until

pytestmark = pytest.mark.parametrize("sdk", EVERY_SDK)


def by_hand(sdk, folder, shape):
    (folder / "events").touch()
    return subprocess.Popen(sdk.command("process"), cwd=folder, env=environment(**sdk.settings, SHAPE=shape))


def events(folder):
    return (folder / "events").read_text().split()


def send(node, message):
    """The reply, once the process is ready to give one."""

    def answered():
        sent = node.cli("send", "it", message)
        said = sent.stdout + sent.stderr
        return any(sign in said for sign in ("region", "bad-message", "it has no")) and said

    return until(answered)


@pytest.mark.parametrize("shape", ["plain", "sleep"])
def test_messages_are_answered_and_a_stop_runs_the_hooks(stage, sdk, shape):
    node = stage.node(sdk.table("process", "process", SHAPE=shape)).start()
    until(lambda: shape != "sleep" or node.events())
    assert "bad-message" in send(node, '"throw"')
    reply = '{"name":"it","index":0,"args":{"region":"eu"},"message":[9007199254740993,"一"]}'
    assert reply in send(node, '[9007199254740993,"一"]')
    node.stop()
    expected = ["error:bad-message", "stop"]
    assert node.events() == [*(["sleeping", *expected, "woke:0"] if shape == "sleep" else expected), "shutdown"]


def test_a_process_with_no_handler_says_so(stage, sdk):
    node = stage.node(sdk.table("process", "process", SHAPE="deaf")).start()
    assert "it takes no messages" in send(node, "1")


def test_timers_repeat_survive_errors_and_can_be_cancelled(stage, sdk):
    folder = stage.folder()
    assert by_hand(sdk, folder, "timers").wait(PATIENCE) == 0
    ticks = [event for count in (1, 2, 3) for event in (f"tick-{count}", "error:bad-tick")]
    assert [event for event in events(folder) if event != "once"] == [*ticks, "shutdown"]
    assert events(folder).count("once") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_sleep_cleanly(stage, sdk, number):
    folder = stage.folder()
    process = by_hand(sdk, folder, "sleep")
    try:
        until(lambda: events(folder))
        process.send_signal(number)
        assert process.wait(PATIENCE) == 0
    finally:
        process.kill()
    assert events(folder) == ["sleeping", "stop", "woke:0", "shutdown"]


def test_the_shutdown_hook_runs_after_an_exit(stage, sdk):
    folder = stage.folder()
    assert by_hand(sdk, folder, "exit").wait(PATIENCE) == 3
    assert events(folder) == ["shutdown"]
