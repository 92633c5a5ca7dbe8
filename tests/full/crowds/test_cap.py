"""The cap on a database's size, while real programs are sampled at a high rate."""

from support import WORKLOAD, share
from support.disks import size_on_disk


def test_the_cap_is_hard_and_the_newest_samples_stay(lab):
    cap = 3 << 20
    lab.start("--slice", "100ms", "-F", 20000, "--stacks", "fp", "--max-size", "3M")
    largest, rolled_up = 0, False
    # Roll-up yields to other work, and what it makes is the first to be deleted.
    while lab.cgroup.cpu_seconds() < (12 if rolled_up else 120):
        workload = lab.spawn(WORKLOAD, 2)
        while workload.poll() is None:
            largest = max(largest, size_on_disk(lab.db))
        lab.everprof("flush")
        rolled_up |= any(entry.get("rolled_up") for entry in lab.json("history")["entries"])
    lab.run(lab.compile("last", "actor.c"), "burn", 0.2)
    lab.everprof("stop")
    assert cap / 2 < largest <= cap
    assert lab.json("report")["events"][0]["lost_store"] == 0
    assert share(lab.rows("symbol", "--image", "last"), symbol="own_work") > 90
    assert rolled_up
    lab.everprof("check")
