"""Time ranges, marks, limits, full disks and damage."""

import collections
import os
import random
import shutil
import signal
import threading
import time

import pytest

from support import contents, elf
from support.disks import size_on_disk, small_disk
from support.naming import forget_copies
from support.simulator import START


def apps(lab, *selection):
    return {os.path.basename(app): n for app, n in lab.counts("app", *selection).items()}


def test_marks_and_times_select_exactly(lab):
    machine = lab.machine
    machine.step_clock(time.time() - 600 - machine.time)
    machine.start()
    times = []
    for name in ("one", "two", "three"):
        machine.launch(lab.compile(name, "actor.c")).run(ms=200)
        lab.everprof("mark", f"after {name}")
        times.append(machine.time)
    for step in ("flush", "stop"):
        lab.everprof(step)
        assert apps(lab, "--since", "after one", "--until", "AFTER TWO") == {"two": 200}
        assert apps(lab, "--until", "after one") == {"one": 200}
        inside = ["--since", f"@{times[0] + 0.001}", "--until", f"@{times[1] - 0.001}"]
        assert apps(lab, *inside) == {"two": 200}
        assert apps(lab, "--since", "-1h") == {"one": 200, "two": 200, "three": 200}
    done = lab.everprof("report", "--until", "yesterday 03:10")
    assert "no samples in that range" in done.stderr
    done = lab.everprof("report", "--since", "-3h", "--until", "-2h")
    assert "no samples in that range" in done.stderr and "widened" not in done.stdout
    said = lab.everprof("report", "--since", "after tow", status=2).stderr
    assert "did you mean the mark 'after two'" in said
    said = lab.everprof("report", "--since", "after two", "--until", "after one", status=2).stderr
    assert "range is empty" in said


def test_a_time_series_and_the_history(lab):
    actor, machine = lab.compile("actor", "actor.c"), lab.machine
    for round in range(2):
        machine.idle(START + 10 * round + 1 - machine.time)
        process = machine.start("--slice", "250ms").launch(actor)
        for ms in (900, 500):
            process.run(ms=ms)
            machine.idle(1 - ms / 1000)
        lab.everprof("mark", f"round{round}")
        machine.stop()
    rows = sorted(lab.rows("time", "--step", "1s"), key=lambda row: row["time"])
    assert [(row["time"] - START, row["samples"]) for row in rows] == [
        (1, 900),
        (2, 500),
        (11, 900),
        (12, 500),
    ]
    assert [row["cores"] for row in rows] == pytest.approx([0.9, 0.5] * 2, abs=0.001)
    entries = lab.json("history")["entries"]
    assert [entry["kind"] for entry in entries] == ["sampled", "mark", "gap", "sampled", "mark"]
    assert [entry["samples"] for entry in entries if entry["kind"] == "sampled"] == [1400, 1400]
    text = lab.everprof("history").stdout
    assert "gap: no sampling" in text and "mark round1" in text


def test_old_samples_expire_and_the_limits_are_remembered(lab):
    limits = ["--keep", "2h", "--max-size", "50M"]
    lab.machine.record(lab.compile("actor", "actor.c"), options=limits)
    lab.machine.start().idle(7100)
    status = lab.json("status")
    assert (status["keep_seconds"], status["max_size_bytes"]) == (7200, 50 << 20)
    assert lab.json("report")["samples"] == 200
    lab.machine.idle(200)
    assert lab.json("report")["samples"] == 0


@pytest.mark.slow
def test_the_cap_is_hard_and_the_newest_samples_stay(lab):
    """Random stacks do not compress, and these take several times the cap."""
    cap, chance = 1 << 20, random.Random(1)
    machine = lab.machine.start("--slice", "1s", "--max-size", "1M")
    process = machine.launch(lab.compile("actor", "actor.c"))
    frames = [f"{name}+{offset}" for name in ("own_work", "act") for offset in range(64)]
    largest, rolled_up = 0, False
    for second in range(300):
        for _ in range(25):
            process.run(";".join(chance.choices(frames, k=100)), 1)
        machine.idle(1)
        largest = max(largest, size_on_disk(lab.db))
        if second % 20 == 19:
            rolled_up |= any(entry.get("rolled_up") for entry in lab.json("history")["entries"])
    machine.launch(lab.compile("last", "actor.c")).run(ms=200)
    machine.stop()
    assert cap / 2 < largest <= cap and rolled_up
    assert lab.json("report")["events"][0]["lost_store"] == 0
    assert lab.counts("symbol", "--image", "last") == {"own_work": 200}
    lab.everprof("check")


def test_a_full_disk_is_survived_counted_and_left_behind(lab):
    disk = small_disk(lab, "8m")
    machine = lab.machine.start("--slice", "100ms")
    process = machine.launch(lab.compile("actor", "actor.c")).run(ms=200)
    machine.flush()
    forget_copies(lab)  # or else they would make room
    lab.call("sh", "-c", f"cat /dev/zero > {disk}/filler", status=1)
    process.run(ms=20000)
    said = lab.everprof("flush", status=1).stderr
    status = lab.json("status")
    assert "No space left" in said and "No space left" in status["trouble"]
    assert 0 < status["lost_store"] == 20200 - status["samples"]
    (disk / "filler").unlink()
    process.run(ms=200)
    machine.flush()
    assert not lab.json("status")["trouble"]
    machine.stop()
    report = lab.json("report")
    assert (report["samples"], report["lost"]) == (status["samples"] + 200, status["lost_store"])
    lab.everprof("check")


@pytest.mark.slow
def test_kills_at_any_moment_lose_nothing_flushed(lab):
    """Where a kill lands is left to chance, but what is asserted holds wherever that is."""
    actor, machine, stored = lab.compile("actor", "actor.c"), lab.machine, 0
    for round in range(12):
        machine.start("--slice", "100ms", "--keep-detail", "1s")
        process = machine.launch(actor).run(ms=1500)
        machine.flush()
        threading.Timer(0.01 * round, machine.daemon.kill).start()
        with pytest.raises((AssertionError, ConnectionError)):
            process.run(ms=3_600_000)
        assert machine.kill(signal.SIGKILL) == -signal.SIGKILL
        machine.idle(3600)
        lab.everprof("check")
        flushed, stored = stored + 1500, lab.json("report")["samples"]
        entries = lab.json("history")["entries"]
        seconds = sum(e["until"] - e["since"] for e in entries if e["kind"] == "sampled")
        assert flushed <= stored <= 1000 * seconds + 1


def test_damage_is_named_left_out_and_set_aside(lab):
    process = lab.machine.start().launch(lab.compile("actor", "actor.c")).run(ms=300)
    process.load(lab.library("lib.so", "f")).run("f", 200)
    lab.machine.stop()
    file = next(lab.db.glob("epochs/*/lib.so-*.samples"))
    kept = file.read_bytes()[::-1]
    file.write_bytes(kept)

    done = lab.everprof("report")
    assert file.name in done.stderr and "PARTIAL" in done.stdout and "lib.so" not in done.stdout
    assert file.name in lab.everprof("check", status=1).stdout
    lab.everprof("check", "--repair")
    assert kept in contents(lab.db / "damaged").values()
    report = lab.json("report")
    assert not report["partial"] and (report["samples"], report["lost"]) == (300, 200)

    (lab.db / "MANIFEST").unlink()
    assert "check --repair" in lab.everprof("report", status=1).stderr
    lab.everprof("check", "--repair")
    assert lab.json("report")["rows"] == report["rows"]


def test_repair_leaves_a_stranger_alone(lab):
    shutil.copytree(lab.prefix / "share/man", lab.db / "epochs/1")
    before = contents(lab.db)
    assert "not an Everprof database" in lab.everprof("check", "--repair", status=1).stderr
    assert contents(lab.db) == before


def test_steps_of_the_clock_are_told_and_cost_nothing(lab):
    process = lab.machine.start().launch(lab.compile("actor", "actor.c"))
    for seconds in (0, 7200, -20000):
        lab.machine.step_clock(seconds)
        lab.machine.flush()
        process.run(ms=500)
        lab.machine.flush()
    lab.machine.stop()
    breaks = [entry for entry in lab.json("history")["entries"] if entry["kind"] != "sampled"]
    assert [(entry["kind"], round(entry["until"] - entry["since"])) for entry in breaks] == [
        ("gap", 7200),
        ("clock_back", -20000),
    ]
    assert lab.counts("symbol") == {"own_work": 1500}
    assert lab.counts("symbol", "--since", f"@{START + 7000}") == {"own_work": 500}
    lab.everprof("check")


def test_rollup_keeps_counts_and_drops_pids(lab):
    machine = lab.machine.start("--keep-detail", "1h")
    process = machine.launch(lab.compile("actor", "actor.c"))
    process.run("own_work", 500).run("own_work+1", 200).run("main;vfs_read", 300)
    machine.idle(3600)
    before = lab.counts("address")
    assert sorted(before.values()) == [200, 300, 500] and lab.counts("pid") == {process.pid: 1000}
    machine.idle(7200)
    assert all(e["rolled_up"] for e in lab.json("history")["entries"] if e.get("samples"))
    assert lab.counts("address") == before and lab.counts("pid") == {None: 1000}
    lab.everprof("check")


def test_random_work_through_seals_and_rollups_agrees_with_a_model(lab):
    chance, model, machine = random.Random(1), collections.Counter(), lab.machine
    programs = [lab.compile(name, "actor.c", "-no-pie", f"-DNAME=in_{name}") for name in "abc"]
    symbols = {program: elf.symbols(program) for program in programs}
    machine.start("--keep-detail", "1h", "--slice", "1m")
    running = []
    for _ in range(2000):
        if len(running) < 5:
            program, cgroup = chance.choice(programs), f"/unit{chance.randrange(3)}"
            process = machine.launch(program, symbols[program], cgroup=cgroup)
            running.append((process, program.name, cgroup))
        process, name, cgroup = chance.choice(running)
        process.cpu, ms = chance.randrange(2), chance.randrange(1, 30)
        function = chance.choice([f"in_{name}", "middle", "vfs_read"])
        process.run(f"main;{function}", ms)
        model[name, cgroup, function] += ms
        machine.idle(chance.expovariate(1 / 10))
        if chance.random() < 0.1:
            running.remove((process, name, cgroup))
            process.exit()
    for step in ("flush", "stop"):
        lab.everprof(step)
        rows = lab.rows("comm,cgroup,symbol")
        assert {(r["comm"], r["cgroup"], r["symbol"]): r["samples"] for r in rows} == model
    entries = [entry for entry in lab.json("history")["entries"] if entry["kind"] == "sampled"]
    assert {entry["rolled_up"] for entry in entries} == {False, True}
    lab.everprof("check")


@pytest.mark.parametrize("command", ["flush", "stop"])
@pytest.mark.parametrize("loss", ["rm log/*", "rm -r log", "mv log/* ..", "rm MANIFEST"])
def test_a_running_daemon_makes_up_for_its_deleted_log_or_manifest(lab, loss, command):
    process = lab.machine.start().launch(lab.compile("actor", "actor.c")).run(ms=200)
    lab.machine.flush()
    lab.call("sh", "-ec", loss, cwd=lab.db)
    process.run(ms=1000)
    assert lab.json("status")["running"]
    lab.everprof(command)
    assert lab.counts("symbol") == {"own_work": 1200}
    lab.everprof("check")


@pytest.mark.parametrize("restarts", [False, True])
def test_history_ages_by_elapsed_time_whatever_the_clock_says(lab, restarts):
    options = ["--keep", "6h", "--keep-detail", "4h", "--slice", "10m"]
    actor = lab.compile("actor", "actor.c")
    machine = lab.machine.start(*options)
    process = machine.launch(actor).run(ms=300)
    machine.idle(3600)
    machine.step_clock(400 * 86400)
    machine.idle(3600)
    if restarts:
        machine.stop()
        machine.start(*options)
    machine.idle(3600)
    assert lab.counts("pid") == {process.pid: 300}
    machine.idle(2.5 * 3600)
    assert lab.counts("pid") == {None: 300}
    machine.idle(2.5 * 3600)
    assert lab.counts("pid") == {}
