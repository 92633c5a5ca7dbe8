"""Time ranges, marks, limits, full disks and damage, with a real daemon."""

import os
import shutil
import signal
import time

import pytest

from support import WORKLOAD, contents, share, wait_until


def size_on_disk(path):
    total = 0
    for directory, _, names in os.walk(path):
        for name in [".", *names]:
            try:
                total += os.lstat(os.path.join(directory, name)).st_blocks * 512
            except FileNotFoundError:
                pass
    return total


def apps(lab, *selection):
    return {os.path.basename(row["app"]) for row in lab.rows("app", "-t", 10, *selection)}


def test_marks_and_times_select_exactly(lab):
    programs = [lab.compile(name, "actor.c") for name in ("one", "two", "three")]
    lab.start()
    times = []
    for program in programs:
        lab.run(program, "burn", 0.2)
        before = time.time()
        lab.everprof("mark", f"after {program.name}")
        times.append((before, time.time()))
    for step in ("flush", "stop"):
        lab.everprof(step)
        between = ["--since", "after one", "--until", "AFTER TWO"]
        assert not {"one", "three"} & {
            os.path.basename(r["app"]) for r in lab.rows("app", *between)
        }
        assert apps(lab, *between) == {"two"}
        assert apps(lab, "--until", "after one") == {"one"}
        assert apps(lab, "--since", f"@{times[0][1]}", "--until", f"@{times[1][0]}") == {"two"}
        assert apps(lab, "--since", "-1h") == {"one", "two", "three"}
    done = lab.everprof("report", "--until", "yesterday 03:10")
    assert "no samples in that range" in done.stderr
    done = lab.everprof("report", "--since", "-3h", "--until", "-2h")
    assert "no samples in that range" in done.stderr and "widened" not in done.stdout
    said = lab.everprof("report", "--since", "after tow", status=2).stderr
    assert "did you mean the mark 'after two'" in said
    said = lab.everprof("report", "--since", "after two", "--until", "after one", status=2).stderr
    assert "range is empty" in said


def test_a_time_series_and_the_history(lab):
    actor = lab.compile("actor", "actor.c")
    for round in range(2):
        lab.start("--slice", "250ms")
        lab.run(actor, "burn", 1.1)
        lab.everprof("mark", f"round{round}")
        lab.everprof("stop")
    rows = lab.rows("time", "--step", "1s")
    total = lab.json("report")["samples"]
    assert len(rows) >= 4 and sum(row["samples"] for row in rows) == total
    assert all(isinstance(row["time"], int) and row["cores"] < 1.2 for row in rows)
    entries = lab.json("history")["entries"]
    assert [entry["kind"] for entry in entries] == ["sampled", "mark", "gap", "sampled", "mark"]
    assert sum(entry.get("samples", 0) for entry in entries) == total
    text = lab.everprof("history").stdout
    assert "gap: no sampling" in text and "mark round1" in text


def test_rollup_keeps_counts_while_reports_run(lab):
    lab.start("--slice", "100ms", "--keep-detail", "1s")
    lab.run(lab.compile("actor", "actor.c"), "burn", 0.5, "kernel", 0.3)
    lab.everprof("flush")

    def counts():
        return {(r["image"], r["address"]): r["samples"] for r in lab.rows("image,address")}

    before = counts()

    def rolled_up():
        assert counts() == before
        return all(e["rolled_up"] for e in lab.json("history")["entries"] if e.get("samples"))

    wait_until(rolled_up, "the roll-up")
    assert counts() == before and {row["pid"] for row in lab.rows("pid")} == {None}
    lab.everprof("check")


def test_old_samples_expire_and_the_limits_are_remembered(lab):
    lab.start("--slice", "100ms", "--keep", "2s", "--max-size", "50M")
    lab.run(lab.compile("actor", "actor.c"), "burn", 0.2)
    lab.everprof("stop")
    assert lab.json("report")["samples"] > 0
    lab.start("--slice", "100ms")
    status = lab.json("status")
    assert (status["keep_seconds"], status["max_size_bytes"]) == (2, 50 << 20)
    wait_until(lambda: lab.json("report")["samples"] == 0, "the samples to expire")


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


def test_a_full_disk_is_survived_counted_and_left_behind(lab):
    actor = lab.compile("actor", "actor.c")
    lab.db.mkdir()
    assert lab.cgroup
    # The mount lives only as long as this process, in a namespace of its own.
    script = f"mount -t tmpfs -o size=8m none {lab.db} && exec {actor} wait"
    holder = lab.waiting("unshare", "-m", "sh", "-c", script, preexec_fn=None)
    disk = f"/proc/{holder.pid}/root{lab.db}"
    lab.env["EVERPROF_DB"] = f"{disk}/db"
    lab.start("--slice", "100ms", "--separate", "thread")
    lab.run(actor, "burn", 0.2)
    lab.everprof("flush")
    lab.call("sh", "-c", f"rm -f {disk}/db/images/*/binary {disk}/db/images/*/debug")  # they yield
    lab.call("sh", "-c", f"cat /dev/zero > {disk}/filler", status=1)
    lab.run(actor, "burn", 0.2, "kernel", 3)
    # An idle slice may still fit in the log's last page.
    refused = lab.call(
        "sh", "-c", f"for i in $(seq 99); do {lab.program} flush || exit; done", status=1
    )
    assert "No space left" in refused.stderr
    wait_until(lambda: "No space left" in str(lab.json("status")["trouble"]), "the complaint")
    status = lab.json("status")
    assert status["lost_store"] > 0
    os.unlink(f"{disk}/filler")
    wait_until(lambda: not lab.json("status")["trouble"], "the daemon to resume")
    lab.run(actor, "burn", 0.2)
    lab.everprof("stop")
    report = lab.json("report")
    assert report["lost"] >= status["lost_store"]
    assert report["samples"] + report["lost"] == pytest.approx(2000 * 3.6, rel=0.1)
    lab.everprof("check")


def test_kills_at_any_moment_lose_nothing_flushed(lab):
    busy = lab.spawn(lab.compile("actor", "actor.c"), "burn", 100)
    for round in range(12):
        pid = lab.start("--slice", "100ms", "--keep-detail", "1s")
        time.sleep(0.037 * round)  # so that the kills meet different work
        lab.everprof("flush")
        flushed = lab.json("report")["samples"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/fd/0"), "the daemon to end")
        lab.everprof("check")
        assert flushed <= lab.json("report")["samples"] <= 2000 * lab.cgroup.cpu_seconds()
    assert busy.poll() is None and flushed > 1000


def test_damage_is_named_left_out_and_set_aside(lab):
    library = lab.library("lib.so", "f")
    lab.record(lab.compile("actor", "actor.c"), "burn", 0.3, "load", library, "f")
    total = lab.json("report")["samples"]
    file = next(lab.db.glob("epochs/*/lib.so-*.samples"))
    kept = file.read_bytes()[::-1]
    file.write_bytes(kept)

    done = lab.everprof("report")
    assert file.name in done.stderr and "PARTIAL" in done.stdout and "lib.so" not in done.stdout
    assert file.name in lab.everprof("check", status=1).stdout
    lab.everprof("check", "--repair")
    assert kept in contents(lab.db / "damaged").values()
    report = lab.json("report")
    assert not report["partial"] and 0 < report["lost"] == total - report["samples"]

    (lab.db / "MANIFEST").unlink()
    assert "check --repair" in lab.everprof("report", status=1).stderr
    lab.everprof("check", "--repair")
    assert lab.json("report")["rows"] == report["rows"]


def test_repair_leaves_a_stranger_alone(lab):
    shutil.copytree(lab.prefix / "share/man", lab.db / "epochs/1")
    before = contents(lab.db)
    assert "not an Everprof database" in lab.everprof("check", "--repair", status=1).stderr
    assert contents(lab.db) == before
