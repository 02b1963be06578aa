"""Workers that run several jobs at once."""

import pytest

from rig import MANY_AT_ONCE, until

pytestmark = pytest.mark.parametrize("sdk", MANY_AT_ONCE, scope="module")


def test_as_many_run_as_the_worker_declared(node):
    ids = [node.push("hold", "all") for _ in range(9)]
    until(lambda: all(node.job(id)["log"] for id in ids[:8]))
    assert not node.job(ids[8])["log"]
    (node.folder / "all").touch()
    assert len({node.ended(id)["result"] for id in ids}) == 1


@pytest.mark.parametrize("trouble", ["throw", "exit", "cancel"])
def test_trouble_in_one_job_spares_its_neighbour(node, trouble):
    neighbour = node.push("hold", trouble)
    until(lambda: node.job(neighbour)["log"])
    id = node.push("hold" if trouble == "cancel" else trouble, "never")
    if trouble == "cancel":
        until(lambda: node.job(id)["log"])
        node.call("POST", f"/v1/jobs/{id}/cancel")
    assert node.ended(id)["state"] != "done"
    assert node.run("echo")["state"] == "done"
    (node.folder / trouble).touch()
    job = node.ended(neighbour)
    assert (job["state"], len(job["log"])) == ("done", 1)


def test_a_timeout_costs_the_neighbour_no_attempt(node):
    neighbour = node.push("hold", "timeout")
    until(lambda: node.job(neighbour)["log"])
    assert node.run("hold", "never", timeout="100ms")["state"] == "dead"
    (node.folder / "timeout").touch()
    assert node.ended(neighbour)["state"] == "done"
