"""A daemon that cannot keep up, or that passes its limits: stacks go first, and nothing
silently."""

import os
import re

import pytest

from support import count, elf
from support.perfdata import samples
from support.stacks import build_stepped
from support.stepper import trace


@pytest.fixture(scope="module")
def step(module_lab):
    """One deep in a program, with a whole stack."""
    steps = trace(module_lab, build_stepped(module_lab), "plain")
    return max((step for step in steps if step.comm == "plain"), key=lambda s: len(s.callers))


def stack_counts(lab):
    lab.machine.flush()
    report = lab.json("report")
    return report["stacks"]["whole"], report["stacks"]["cut_overload"], report["lost"]


def test_a_stall_costs_stacks_before_samples_and_passes(lab, step):
    machine = lab.machine.start("--stacks", "unwind")
    machine.play([step] * 100)
    assert stack_counts(lab) == (100, 0, 0)
    with machine.stalled():
        machine.play([step] * 1000)  # which overflows the ring of stacks
    whole, shed, lost = stack_counts(lab)
    assert shed == 0 < lost == 1100 - whole
    assert "lost to a full ring" in lab.everprof("report").stdout
    with machine.stalled():
        machine.play([step] * 900)
    assert stack_counts(lab) == (whole, 900, lost)
    assert "overload" in lab.everprof("status").stdout
    machine.idle(2)
    machine.play([step] * 100)
    assert stack_counts(lab) == (whole + 100, 900, lost)


def test_one_stall_costs_a_tenth_of_a_second_of_stacks_and_the_next_costs_more(lab, step):
    machine = lab.machine.start("--stacks", "unwind")
    for cost in (100, 1000):
        before = stack_counts(lab)[1]
        with machine.stalled():
            machine.play([step] * 1000)
        machine.play([step] * 1500)
        assert stack_counts(lab)[1] - before == pytest.approx(cost, abs=2)


def test_past_the_cap_on_cpu_stacks_go_and_then_the_rate_and_both_come_back(lab, step):
    machine = lab.machine.start("--stacks", "unwind", "--max-cpu", 1)

    def restraint():
        machine.idle(10)
        status = lab.json("status")
        return status["shedding"], status["rate_divisor"]

    assert restraint() == (False, 1)
    for expected in ((True, 1), (True, 2), (True, 4)):
        machine.use_cpu(6)
        assert restraint() == expected
    reached = lab.json("status")
    assert reached["at_limit"] and round(machine.time - reached["last_limit_time_seconds"]) == 20
    assert "--max-cpu 1%" in reached["last_limit_reason"] and "30.00%" in machine.said
    machine.play([step] * 400)
    assert stack_counts(lab) == (0, 100, 0)
    machine.idle(200)
    assert restraint() == (False, 1)
    machine.play([step] * 400)
    assert stack_counts(lab) == (400, 100, 0)
    (entry,) = [entry for entry in lab.json("history")["entries"] if entry["kind"] == "cut_back"]
    assert (entry["limit"], entry["used_by"]) == ("max-cpu", "storing")
    assert entry["since"] == reached["last_limit_time_seconds"] and 30 < entry["seconds"] < 220


def test_past_the_cap_on_memory_stacks_go_until_it_is_back_under(lab, step):
    machine = lab.machine.start("--stacks", "unwind", "--max-memory", "100M")
    for size, expected in ((101 << 20, (0, 50, 0)), (80 << 20, (50, 50, 0))):
        machine.use_memory(size)
        machine.idle(10)
        machine.play([step] * 50)
        assert stack_counts(lab) == expected
        assert lab.json("status")["at_limit"] == (size > 100 << 20)
        assert "101.0 MB of memory was over --max-memory 100.0 MB" in lab.everprof("status").stdout
    assert re.search("cut back for .* at --max-memory", lab.everprof("history").stdout)


def test_a_fork_storm_sheds_pids_but_no_samples(lab):
    """A slice keeps 16,384 processes apart."""
    program = lab.compile("actor", "actor.c")
    parent = lab.machine.start("--slice", "1m").launch(program, elf.symbols(program))
    for _ in range(20000):
        child = parent.fork()
        child.cause("cpu-clock", 10**6, "own_work", is_awaited=False).exit()
    lab.machine.stop()
    report = lab.json("report", "--by", "app,symbol,pid")
    assert report["lost"] == 0 and count(report["rows"], app="actor", symbol="own_work") == 20000
    assert len(report["rows"]) == 16384 + 1 and count(report["rows"], pid=None) == 20000 - 16384
    assert "3,616 samples" in lab.everprof("report").stdout


def test_cpu_time_is_the_same_at_every_rate(lab):
    machine = lab.machine.start("--max-cpu", 1, "--stacks", "none")
    task = machine.launch(lab.compile("actor", "actor.c"))
    for divisor in (2, 4, 8, 1):
        while lab.json("status")["rate_divisor"] != divisor:
            machine.use_cpu(6 if divisor > 1 else 0)
            machine.idle(10)
        lab.everprof("mark", f"from-{divisor}")
        task.run("own_work", ms=3000)
        lab.everprof("mark", f"to-{divisor}")
        (row,) = lab.rows("symbol", "--since", f"from-{divisor}", "--until", f"to-{divisor}")
        assert row["samples"] == 3000 // divisor and row["cpu_seconds"] == pytest.approx(3)


def start_compressing(lab):
    """Has the daemon keep enough copies to compress them, at a second of CPU for each MB."""
    lab.machine.piece_cost = 10**9 // 4
    machine = lab.machine.start("--stacks", "unwind", "--max-cpu", 1, "--max-size", "64M")
    for number in range(4):
        program = lab.compile(f"big{number}", "actor.c", f"-DNAME=in_{number}")
        with open(program, "ab") as file:
            file.write(bytes(13 << 19))
        machine.launch(program).run(f"in_{number}")
    machine.flush()
    return machine


def compressed(lab):
    return len(list(lab.db.glob("images/*/binary.gz")))


def test_compressing_copies_keeps_within_the_cap_and_costs_no_stack(lab, step):
    machine = start_compressing(lab)
    began, before = machine.time, lab.json("status")["cpu_seconds"]
    while compressed(lab) < 4:
        machine.idle(100)
        status = lab.json("status")
        assert status["last_limit_reason"] is None and machine.time - began < 3000
        assert status["cpu_seconds"] - before <= 3 + 0.02 * (machine.time - began)
    assert status["housekeeping_cpu_seconds"] >= 26
    machine.play([step] * 100)
    assert stack_counts(lab)[1:] == (0, 0)


@pytest.mark.parametrize("command", [["reset", "--yes"], ["stop"]])
def test_reset_and_stop_do_not_wait_for_paced_housekeeping(lab, command):
    start_compressing(lab)
    assert lab.json("status")["housekeeping_cpu_seconds"] > 2 and not compressed(lab)
    lab.everprof(*command)
    assert not list(lab.db.glob("images/*/*.draft"))
    lab.everprof("check")


def test_history_follows_a_change_of_the_limit_that_is_reached(lab):
    machine = lab.machine.start("--max-cpu", 1, "--max-memory", "100M")
    machine.use_cpu(6)
    machine.idle(10)
    machine.use_memory(101 << 20)
    machine.idle(30)
    machine.flush()
    entries = lab.json("history")["entries"]
    assert [entry["limit"] for entry in entries if "limit" in entry] == ["max-cpu", "max-memory"]


@pytest.mark.parametrize("cpus, megabytes", [(32, 256), (33, 257), (256, 480), (320, 512)])
def test_the_default_cap_on_memory_grows_with_the_cpus(lab, cpus, megabytes):
    lab.machine.write("/sys/devices/system/cpu/online", f"0-{cpus - 1}\n")
    lab.machine.start()
    assert lab.json("status")["max_memory_bytes"] == megabytes << 20


@pytest.mark.parametrize(
    "allowed, options, megabytes, warns",
    [
        ("max", ["--max-memory", "1G"], 1024, False),
        (512 << 20, [], 256, False),
        (100 << 20, [], 100, False),
        (512 << 20, ["--max-memory", "1G"], 512, True),
    ],
)
@pytest.mark.parametrize("level", ["slice/own", "slice"])
def test_the_cap_on_memory_is_at_most_its_cgroups(lab, level, allowed, options, megabytes, warns):
    machine = lab.machine
    machine.write("/proc/thread-self/mountinfo", "1 2 0:3 / /sys/groups rw - cgroup2 none rw\n")
    machine.write("/sys/groups/slice/own/memory.max", f"{4 << 30}\n")
    machine.write("/sys/groups/slice/memory.max", "max\n")
    machine.write(f"/sys/groups/{level}/memory.max", f"{allowed}\n")
    own = machine.write("/proc/own/cgroup", "0::/slice/own\n").parent
    machine.start(*options, before=["sh", "-c", f'mv {own} {own.parent}/$$ && exec "$@"', "sh"])
    assert lab.json("status")["max_memory_bytes"] == megabytes << 20
    assert ("--max-memory is lowered" in machine.said) == warns


@pytest.mark.slow
def test_several_threads_find_the_same_stacks_as_one(lab):
    """The unwind tables are new to the daemon in the first pass, and ready in the second."""
    steps = trace(lab, build_stepped(lab), "sorts", "thread", "vforks", "realigned", start="main")

    def unwound_with(helpers):
        lab.db = lab.dir / f"db{helpers}"
        lab.env["EVERPROF_DB"] = str(lab.db)
        lab.machine.helpers = helpers
        machine = lab.machine.start("--stacks", "unwind", "--timeline")
        machine.play(steps)
        machine.idle(60)  # every thread without work has ended by now
        idle_threads = len(os.listdir(f"/proc/{machine.daemon.pid}/task"))
        machine.play(steps)
        machine.flush()  # so that both runs have the threads that a slice's end starts
        new_threads = len(os.listdir(f"/proc/{machine.daemon.pid}/task")) - idle_threads
        machine.stop()
        frames = [[sample, *sample["callers"]] for sample in samples(lab, "--stacks")]
        return [[(f["image"], f["address"]) for f in stack] for stack in frames], new_threads

    alone, threads_alone = unwound_with(0)
    shared, threads_shared = unwound_with(3)
    assert len(alone) == 2 * len(steps) > 1000 and threads_shared > threads_alone
    assert shared == alone
