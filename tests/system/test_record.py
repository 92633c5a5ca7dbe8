"""everprof record"""

import os
import signal
import subprocess

import pytest

from support import become_nobody, finish, may_sample_as_nobody, share


@pytest.fixture
def actor(lab):
    return lab.compile("actor", "actor.c")


@pytest.fixture
def unprivileged():
    """Debian's level 3 forbids all sampling without privileges, and the message must say so."""
    with open("/proc/sys/kernel/perf_event_paranoid") as level:
        return int(level.read()) <= 2


@pytest.mark.parametrize("stacks", ["none", "fp"])
def test_without_root_and_with_children(lab, actor, unprivileged, stacks):
    command = [
        "record",
        "--stacks",
        stacks,
        "--",
        "sh",
        "-c",
        f"{actor} burn 0.3 & {actor} both 0.15; wait",
    ]
    here = {"EVERPROF_DB": ""}
    lab.spawn(lab.compile("bystander", "actor.c"), "burn", 1)
    done = lab.everprof(*command, preexec_fn=become_nobody, env=here, status=int(not unprivileged))
    if not unprivileged:
        assert "kernel.perf_event_paranoid" in done.stderr
        return
    report = lab.json("report", "--by", "app,symbol", preexec_fn=become_nobody, env=here)
    assert report["database"] == "./everprof.db" and report["events"][0]["frequency"] == 999
    rows = lab.user_rows("app,symbol", "--db", "everprof.db")
    assert share(rows, app="actor", symbol="own_work") > 95
    assert report["rows"][0]["cpu_seconds"] == pytest.approx(0.6, rel=0.15)
    assert share(report["rows"], app="bystander") == 0


def test_only_the_command_counts_where_whole_cpus_are_sampled(lab, actor):
    lab.spawn(lab.compile("bystander", "actor.c"), "burn", 1)
    lab.record(actor, "fork", "burn", 0.3)
    assert {row["app"] for row in lab.rows("app")} == {str(actor)}


@pytest.mark.parametrize("script,status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_commands_status_and_streams_pass_through(lab, script, status):
    done = lab.record(
        "sh", "-c", f"cat; echo $0; {script}", "-F", status=status, input="in\n", stdin=None
    )
    assert done.stdout == "in\n-F\n"


def test_a_command_that_cannot_run_adds_no_run(lab):
    (lab.dir / "data").write_text("")
    assert "PATH" in lab.record("no-such-program", status=127).stderr
    assert "execute" in lab.record("./data", status=126).stderr
    assert not lab.db.exists()


def test_each_recording_is_a_run(lab):
    for name in ("first", "second"):
        lab.record(lab.compile(name, "actor.c"), "burn", 0.15)

    def apps(*options):
        return sorted(os.path.basename(row["app"]) for row in lab.rows("app", *options))

    assert apps() == apps("--run", 2) == ["second"]
    assert apps("--run", 1) == ["first"]
    assert apps("--run", "all") == ["first", "second"]
    assert "run 2 of 2" in lab.everprof("report").stdout
    assert "1 to 2" in lab.everprof("report", "--run", 3, status=1).stderr


@pytest.mark.parametrize("privileged", [False, True])
@pytest.mark.parametrize("ending", ["exit", "interrupt"])
def test_a_running_process(lab, actor, privileged, ending):
    if privileged:
        options, how = ["--cgroup", lab.cgroup.path], {}
    else:
        may_sample_as_nobody()
        options, how = [], {"preexec_fn": become_nobody}
    target = lab.waiting(actor, "thread", "wait", "both", 0.2, "wait", **how)
    command = [lab.program, "record", "--pid", target.pid, *options]
    recorder = lab.spawn(*command, stderr=subprocess.PIPE, **how)
    assert "sampling pid" in recorder.stderr.readline()
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"
    if ending == "exit":
        finish(target)
    else:
        recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0
    rows = lab.user_rows("pid,symbol")
    assert share(rows, pid=target.pid, symbol="own_work") > 95
    assert rows[0]["cpu_seconds"] == pytest.approx(0.4, rel=0.2)


def test_a_duration_ends_the_recording_and_not_the_process(lab, actor):
    target = lab.spawn(actor, "burn", 100)
    lab.everprof("record", "--pid", target.pid, "--duration", "300ms", "--cgroup", lab.cgroup.path)
    assert target.poll() is None
    assert lab.rows("symbol")[0]["symbol"] == "own_work"


def test_a_termination_reaches_the_command_and_keeps_the_samples(lab, actor):
    command = ["record", "--cgroup", lab.cgroup.path, actor, "burn", 0.2, "wait"]
    recorder = lab.waiting(lab.program, *command)
    recorder.terminate()
    assert recorder.wait(60) == 128 + signal.SIGTERM
    assert lab.rows("symbol")[0]["symbol"] == "own_work"
