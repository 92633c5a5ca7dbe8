"""Workloads that would take the daemon past --max-memory."""

import pytest

from support import share


def peak_of(lab, pid):
    lab.everprof("flush")
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def test_sealing_stacks_that_never_repeat(lab):
    hog = lab.compile("hog", "hog.c")
    pid = lab.start("-F", 5000, "--slice", "1s")
    for process in [lab.spawn(hog, "stacks", 12) for _ in range(2)]:
        assert process.wait() == 0
    assert peak_of(lab, pid) < 256 << 20
    assert list(lab.db.glob("epochs/*")), "the log was never sealed"
    status = lab.json("status")
    assert status["last_limit_reason"] is None and status["lost_store"] == 0
    assert status["stacks_whole"] > 50000


@pytest.mark.parametrize("how, children", [("forks", 200), ("each", 30)])
def test_processes_with_many_mappings(lab, how, children):
    hog = lab.compile("hog", "hog.c")
    pid = lab.start("--slice", "1s")
    lab.waiting(hog, how, 60000, children)
    lab.run(hog, "stacks", 1)
    assert peak_of(lab, pid) < 256 << 20
    assert share(lab.rows("symbol", "--image", "hog"), symbol="descend") > 80
