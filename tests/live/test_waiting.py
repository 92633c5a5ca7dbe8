"""The waiting that the daemon polls by default."""

import pytest

from support import wait_until
from support.waits import await_waits, block, rows, seconds

KINDS = {"mutex": "lock", "rwlock": "lock", "file_lock": "lock", "condition": "idle"}


def test_each_wait_has_its_kind_and_its_time_and_only_in_the_cgroup(lab):
    """A wait that has outlasted a poll is counted up to the end of each slice."""
    lab.everprof("start", "--cgroup", lab.cgroup.path)
    lab.adopt_daemon()
    outsider = block(lab, "naps", preexec_fn=None)
    for how in KINDS:
        block(lab, how, threads=2)
    await_waits(lab, KINDS)
    status = lab.json("status")
    assert (status["waiting"], status["waiting_problem"]) == (True, None)

    def is_steady():
        lab.everprof("mark", "one")
        lab.everprof("mark", "two")
        span = ["--since", "one", "--until", "two"]
        found, covered = rows(lab, *span), lab.json("report", *span)["covered_seconds"]
        threads = [seconds(found, wait=kind, symbol=name) / covered for name, kind in KINDS.items()]
        return threads == pytest.approx([2] * len(KINDS), rel=0.02)

    wait_until(is_steady, "two threads in each wait")
    lab.everprof("stop")
    assert outsider.pid not in lab.counts("pid", "-e", "off-cpu")
    report = lab.json("report")
    assert [event["event"] for event in report["events"]] == ["cpu-clock"]


@pytest.mark.parametrize("options", [["--waiting", "off"], ["-e", "cpu-clock"]])
def test_it_can_be_switched_off(lab, options):
    lab.everprof("start", "--cgroup", lab.cgroup.path, "--stacks", "none", *options)
    lab.adopt_daemon()
    status = lab.json("status")
    assert (status["waiting"], status["waiting_problem"]) == (False, None)
