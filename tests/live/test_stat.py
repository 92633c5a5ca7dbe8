"""everprof stat"""

import csv
import json

import pytest

from support import become_nobody, finish, may_sample_as_nobody


@pytest.fixture
def watched(lab):
    return lab.compile("watched", "watched.c")


def counts(report):
    return {row["event"]: row["count"] for row in report["rows"]}


def stat(lab, *words, **more):
    return json.loads(lab.everprof("stat", "--format", "json", *words, **more).stdout)


def test_a_command_with_its_children_and_its_status(lab, watched):
    script = f"{watched} fault 2000 & {watched} burn 200; wait; exit 7"
    report = stat(lab, "sh", "-c", script, status=7)
    found = counts(report)
    assert 2000 < found["page-faults"] < 2600 and found["task-clock"] >= 0.19e9
    assert report["elapsed_seconds"] >= 0.19
    assert all(row["percent_counted"] > 0 for row in report["rows"])
    assert not lab.db.exists()


def test_exact_counts_in_every_format(lab, watched):
    words = ["-e", "mem:counter:w,syscalls:sys_enter_getpp*", watched, "threads", 1776, "call", 5]
    expected = {"mem:counter:w": 1776, "syscalls:sys_enter_getppid": 5}
    assert counts(stat(lab, *words)) == expected
    assert "1,776  mem:counter:w" in lab.everprof("stat", *words).stdout
    assert not lab.everprof("stat", "--format", "csv", "-o", "out", *words).stdout
    with open(lab.dir / "out") as file:
        assert {row["event"]: int(row["count"]) for row in csv.DictReader(file)} == expected


def test_without_root(lab, watched):
    may_sample_as_nobody()
    report = stat(lab, watched, "fault", 1000, preexec_fn=become_nobody)
    assert 1000 < counts(report)["page-faults"] < 1300
    if report["user_only"]:
        assert "context-switches" not in counts(report)
        done = lab.everprof("stat", "-e", "cs", "true", status=1, preexec_fn=become_nobody)
        assert "perf_event_paranoid" in done.stderr


def test_a_running_process_by_thread_and_in_intervals(lab, watched):
    process = lab.waiting(watched, "wait", 1, "write", 777)
    words = ["-e", "mem:counter:w", "--separate", "thread", "-I", "50ms", "--format", "json"]
    counter = lab.spawn(lab.program, "stat", "--pid", process.pid, *words, preexec_fn=None)
    assert counts(json.loads(counter.stdout.readline())) == {"mem:counter:w": 0}
    finish(process)
    rows = [row for line in counter.stdout for row in json.loads(line)["rows"]]
    assert sum(row["count"] for row in rows) == 777 and counter.wait() == 0
    assert {row["tid"] for row in rows} == {process.pid}


def test_a_cgroup_by_cpu(lab, watched):
    words = ["--cgroup", lab.cgroup.path, "--separate", "cpu", "-e", "syscalls:sys_enter_getppid"]
    lab.spawn(watched, "call", 10**9, preexec_fn=None)
    rows = stat(lab, *words, "taskset", "-c", 1, watched, "call", 321)["rows"]
    assert {row["cpu"]: row["count"] for row in rows if row["count"]} == {1: 321}
    rows = stat(lab, *words, "--cpu", 0, "--duration", "50ms")["rows"]
    assert [(row["cpu"], row["count"]) for row in rows] == [(0, 0)]


def test_a_command_is_seen_to_its_end_when_nobody_reads(lab):
    words = ["stat", "-I", "10ms", "-e", "task-clock", "sh", "-c", "sleep 0.5; exit 7"]
    counter = lab.spawn(lab.program, *words, preexec_fn=None)
    counter.stdout.close()
    assert counter.wait() == 7
