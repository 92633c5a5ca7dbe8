"""Time off the CPU, against what the program measured."""

import os
from pathlib import Path

import pytest

from support import wait_until
from support.pages import serve


@pytest.mark.parametrize("storm", [False, True])
def test_sleeping_locking_and_computing_come_out_in_their_shares(lab, storm):
    """Each of the waiter's switches is sampled, so its waits have no sampling error. Its 150 spells
    of computing are each off by less than a sample, for a standard deviation of 0.3 points."""
    # Preemption would add rare long waits, and a daemon that is kept waiting gives up stacks.
    urgent = ["nice", "-n", -20, lab.compile("waiter", "waits/waiter.c")]
    lab.start("-F", 999, "-e", "off-cpu", "-e", "cpu-clock", preexec_fn=lambda: os.nice(-20))
    cpus = os.sched_getaffinity(0)
    apart = ["taskset", "-c", max(cpus)] if storm else []
    others = lab.spawn("taskset", "-c", min(cpus), *urgent, "storm", 3) if storm else None
    spent = [float(word) for word in lab.run(*apart, *urgent).stdout.split()]
    switches = int(others.communicate()[0]) if storm else 0
    lab.everprof("stop")
    report = lab.json("report", "--total", "--comm", "waiter")
    seen = [
        sum(row["total_cpu_seconds"] for row in report["rows"] if row["symbol"] == name)
        for name in ("sleeps", "locks", "computes")
    ]
    assert sum(seen) == pytest.approx(sum(spent), rel=0.1)
    assert [100 * s / sum(seen) for s in seen] == pytest.approx(
        [100 * s / sum(spent) for s in spent], abs=3
    )
    if storm:
        (row,) = lab.rows("comm", "--comm", "storm", "--event", "off-cpu")
        assert switches > 10000 and 2 < row["cpu_seconds"] < 7


def test_the_served_page_shows_waiting_threads(chromium, lab):
    lab.start("-F", 100, "-e", "cpu-clock,off-cpu")
    sleeper = lab.waiting(lab.toucher(), "wait")
    wait_until(lambda: ") S " in Path(f"/proc/{sleeper.pid}/stat").read_text(), "its sleep")
    lab.everprof("mark", "one")
    lab.sample_until(100, "--since", "one", "-e", "off-cpu")
    lab.everprof("stop")
    report = lab.json("report", "--since", "one", "-e", "off-cpu")
    chromium.open(f"{serve(lab).address}#event=off-cpu&range={report['since']}-{report['until']}")
    assert chromium.text("#chart-title") == "Waiting threads"
    assert float(chromium.rows()[0][2]) == pytest.approx(1, abs=0.03)
