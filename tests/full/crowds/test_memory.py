"""Workloads that would take the daemon past --max-memory."""

import os
import re
from pathlib import Path

import harness
import pytest

from support import share, wait_until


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


def test_a_stored_unwind_table_that_is_larger_than_the_cap(lab):
    hog = lab.compile("hog", "hog.c")
    lab.start()
    lab.run(hog, "stacks", 1)
    lab.everprof("stop")
    tables = list(lab.db.glob("images/*/unwind"))
    assert tables
    for table in tables:
        os.truncate(table, 400 << 20)
    pid = lab.start("-F", 500, "--max-memory", "128M")
    lab.run(hog, "stacks", 1)
    assert peak_of(lab, pid) < 128 << 20
    status = lab.json("status")
    assert status["stacks_whole"] > 0.9 * status["samples"] > 0


def memory_of(group):
    """What its processes hold beside the page cache: their own pages, and the rings. The peak that
    the kernel keeps for a cgroup would include the cache."""
    total = 0
    for pid in group.pids():
        try:
            status, maps = (Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "maps"))
        except OSError:  # a worker that has just ended
            continue
        total += sum(int(kb) << 10 for kb in re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status))
        for start, end in re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", maps, re.MULTILINE):
            total += int(end, 16) - int(start, 16)
    return total


@pytest.mark.timeout(300)
@pytest.mark.parametrize("cap, stays_under", [("128M", True), ("4G", False)])
def test_large_binaries_and_their_workers(lab, cap, stays_under):
    """The large cap shows that these binaries would take the daemon past the small one."""
    function = ".type {0}, @function\n{0}: ret\n.size {0}, 1\n"
    text = "".join(function.format(f"filler_{number:0100}") for number in range(400000))
    (lab.dir / "filler.s").write_text(text + '.section .note.GNU-stack, ""\n')
    content = lab.compile("large", "actor.c", "filler.s", "-g0").read_bytes()
    programs = [lab.dir / f"large{number}" for number in range(4)]
    for program in programs:
        program.write_bytes(content + program.name.encode())
        program.chmod(0o755)
    group = lab.exits.enter_context(harness.cgroup("daemon"))
    lab.start("-F", 200, "--max-memory", cap, preexec_fn=group.enter)
    running = [lab.spawn(program, "nest", 0.3) for program in programs]
    readings = []

    def have_ended(processes):
        readings.append(memory_of(group))
        return all(process.poll() is not None for process in processes)

    wait_until(lambda: have_ended(running), "the programs")
    flush = lab.spawn(lab.program, "flush", preexec_fn=None)
    wait_until(lambda: have_ended([flush]), "the flush", seconds=200)
    assert flush.returncode == 0 and (max(readings) < 128 << 20) == stays_under
    assert len(lab.counts("image", "--symbol", "own_work")) == len(programs)
    report = lab.json("report", "--symbol", "own_work")
    assert report["lost"] == 0 and report["stacks"]["whole"] > 0.9 * report["samples"]
