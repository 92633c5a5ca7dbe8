"""everprof record"""

import os
import signal
import subprocess

import pytest

from support import become_nobody, count, finish, go_on, may_sample_as_nobody
from support.lab import EVERY_FAULT


@pytest.fixture
def actor(lab):
    return lab.toucher()


@pytest.mark.parametrize("stacks", ["none", "fp"])
def test_without_root_and_with_children(lab, actor, stacks):
    may_sample_as_nobody()
    script = f"{actor} touch 300 & {actor} both 150; wait; {beside_a_bystander(lab)}"
    options = [*EVERY_FAULT, "--stacks", stacks]
    lab.record("sh", "-c", script, options=options, preexec_fn=become_nobody)
    rows = lab.rows("app,symbol")
    assert count(rows, app="actor", symbol="own_work") == 600 and not count(rows, app="bystander")


def test_only_the_command_counts_where_whole_cpus_are_sampled(lab, actor):
    script = f"{actor} fork touch 300; {beside_a_bystander(lab)}"
    lab.record("sh", "-c", script, options=EVERY_FAULT)
    assert lab.counts("app", "--symbol", "own_work") == {str(actor): 300}
    assert not lab.rows("app", "--app", "bystander")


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


def test_the_configuration_file_applies(lab, actor):
    (lab.dir / "everprof.conf").write_text(f"cgroup = {lab.cgroup.path}\nfrequency = 1234\n")
    lab.everprof("record", "--config", "everprof.conf", "true")
    assert lab.json("report")["events"][0]["frequency"] == 1234


def test_each_recording_is_a_run(lab):
    for name in ("first", "second"):
        lab.record(lab.toucher(name), "touch", 100, options=EVERY_FAULT)

    def apps(*options):
        rows = lab.rows("app", "--symbol", "own_work", *options)
        return sorted(os.path.basename(row["app"]) for row in rows)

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
    target = lab.waiting(actor, "thread", "wait", "both", 200, "wait", **how)
    command = [lab.program, "record", "--pid", target.pid, *EVERY_FAULT, *options]
    recorder = lab.spawn(*command, stderr=subprocess.PIPE, **how)
    assert "sampling pid" in recorder.stderr.readline()
    go_on(target)
    if ending == "exit":
        finish(target)
    else:
        recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert count(lab.rows("pid,symbol"), pid=target.pid, symbol="own_work") == 400


def test_a_duration_ends_the_recording_and_not_the_process(lab, actor):
    target = lab.waiting(actor, "wait")
    words = ["record", "--pid", target.pid, "--duration", "300ms", "--cgroup", lab.cgroup.path]
    lab.everprof(*words)
    assert target.poll() is None and lab.json("report")["covered_seconds"] >= 0.3


def test_a_termination_reaches_the_command_and_keeps_the_samples(lab, actor):
    command = ["record", "--cgroup", lab.cgroup.path, *EVERY_FAULT, actor, "touch", 200, "wait"]
    recorder = lab.waiting(lab.program, *command)
    recorder.terminate()
    assert recorder.wait() == 128 + signal.SIGTERM
    assert lab.counts("symbol")["own_work"] == 200


def beside_a_bystander(lab):
    """Starts a process that touches pages when a recorded command says so. Gives those words."""
    for name in ("go", "done"):
        os.mkfifo(lab.dir / name)
        (lab.dir / name).chmod(0o666)
    lab.toucher("bystander")
    lab.spawn("sh", "-c", "read line <go; ./bystander touch 100; echo >done")
    return "echo >go; read line <done"
