"""The BPF program that takes the timer's samples.

Each period of a workload's CPU time is either sampled or counted as skipped, give or take one on
each CPU. The bounds leave far more room than that, so chance fails no test."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from harness import Cgroup
from support import wait_until
from support.goroutines import check_goroutines
from support.stacks import ENTRY, build, check, stacks

pytestmark = pytest.mark.timeout(60)
HZ = 1000
DEEP = 30 << 10
ENTRIES = {"main": ENTRY, "thread": r"\w*clone3?;start_thread;"}


def start(lab):
    """The daemon would fall back to the kernel's own samples without a word."""
    pid = lab.start("-F", HZ)
    assert "bpf-prog" in lab.call("ls", "-l", f"/proc/{pid}/fd", status=None).stdout
    return pid


def stop(lab):
    """Gives the report, once it is clear that no period is missing from it."""
    lab.everprof("stop")
    report = lab.json("report")
    assert report["lost"] == 0
    assert report["samples"] + report["events"][0]["skipped"] > 0.95 * HZ * lab.cgroup.cpu_seconds()
    return report


@pytest.mark.parametrize("where", ENTRIES)
def test_stacks_are_whole_at_every_depth(lab, where):
    program = lab.compile("depths", "timer/depths.c", "-fno-ipa-cp")
    start(lab)
    lab.run(program, where, DEEP, 0.4)
    stop(lab)
    # Only in spin() is every page of the stack sure to be present.
    check(stacks(lab), "work_below;spin", ENTRIES[where] + "sweep;work_below;spin", least=100)


@pytest.mark.parametrize("where", ENTRIES)
@pytest.mark.parametrize("depth, pages", [(200 << 10, []), (4 << 20, ["untouched"])])
def test_stacks_are_whole_beyond_the_kernels_copy(lab, where, depth, pages):
    """At 99 Hz, the ring holds five of the largest stacks. It is emptied after every four or so."""
    program = lab.compile("depths", "timer/depths.c", "-fno-ipa-cp", "-fno-stack-clash-protection")
    if pages and where == "thread":
        depth = 1 << 20  # more could get a huge page
    lab.start("-F", 99)
    for _ in range(20):
        lab.run(program, where, depth, 0.04, *pages)
        lab.everprof("flush")
    whole = ENTRIES[where] + "sweep;work_below;spin"
    check(stacks(lab), "work_below;spin|spin", whole, least=40, share=0.9)


def held_by(pid, pattern):
    """Gives what the pattern finds in the kernel's descriptions of a process's descriptors."""
    found = set()
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.update(re.findall(pattern, file.read_text()))
    return found


def test_a_service_that_restarts_is_sampled_from_its_start(lab):
    """So the daemon listens for its cgroup, and does not have the program verified again."""
    program = lab.compile("depths", "timer/depths.c", "-fno-ipa-cp")
    unit = lab.cgroup.path / "slice/unit"
    unit.mkdir(parents=True)
    lab.exits.callback(unit.parent.rmdir)
    lab.exits.callback(unit.rmdir)
    pid = lab.start("-F", HZ, "--cgroup", unit)
    programs = held_by(pid, r"prog_id:\s+(\d+)")
    assert programs
    for _ in range(2):
        unit.rmdir()
        unit.parent.rmdir()
        unit.parent.mkdir()
        inode = f"{unit.parent.stat().st_ino:x}"
        wait_until(lambda: inode in held_by(pid, r"inotify wd:\w+ ino:(\w+)"), "a new watch")
        unit.mkdir()
        for _ in range(2):  # the second is answered after the daemon has acted on the first
            lab.everprof("flush")
        lab.call(*Cgroup(unit).entrance, program, "main", DEEP, 0.4)
    assert held_by(pid, r"prog_id:\s+(\d+)") == programs
    account = stop(lab)["accounting"]
    assert account["sampled_seconds"] < 1.5 * account["kernel_seconds"]
    check(stacks(lab), "work_below;spin", ENTRY + "sweep;work_below;spin", least=200)


def test_a_given_stack_size_is_kept(lab):
    lab.record(build(lab), "wide", options=["--stack-size", "16K"])
    check(stacks(lab), "spin", r"\[truncated\];(recurse_widely;){3,5}spin")


def test_a_handler_on_an_alternate_stack_has_its_callers(lab):
    lab.record(build(lab), "alternate", options=["-F", HZ])
    whole = ENTRY + "alternate;await_signal;interrupted;__restore_rt;handler;spin"
    check(stacks(lab), "spin", whole, share=0.9)


def test_go_keeps_its_callers_on_the_threads_own_stack(lab):
    check_goroutines(lab, "go", has_cgo=True)


@pytest.mark.parametrize("depth, overflows", [(64, False), (DEEP, True)])
def test_a_stall_costs_no_sample_and_only_the_stacks_that_find_no_room(lab, depth, overflows):
    """The ring has room for 128 full copies, or for 1,700 of the smallest."""
    program = lab.compile("depths", "timer/depths.c", "-fno-ipa-cp")
    daemon = start(lab)
    os.kill(daemon, signal.SIGSTOP)
    lab.run("taskset", "-c", min(os.sched_getaffinity(0)), program, "main", depth, 0.6)
    os.kill(daemon, signal.SIGCONT)
    counts = stop(lab)["stacks"]
    assert counts["whole"] > 100 and bool(counts["cut_overload"]) == overflows


def test_periods_in_which_the_kernel_holds_the_program_back_count_as_skipped(lab):
    program = lab.compile("bpf_user", "timer/bpf_user.c")
    start(lab)
    lab.run(program, 0.6)
    assert stop(lab)["events"][0]["skipped"] > 30
