"""The real daemon and its surroundings: its database, its cgroup and a service manager."""

import os
import signal
import socket
import subprocess

import pytest

import harness
from support import contents, wait_until
from support.lab import EVERY_FAULT
from support.monitoring import metrics


def test_one_daemon_for_a_database(lab):
    pid = lab.start()
    for command in (
        ["start", "--cgroup", lab.cgroup.path],
        ["record", "--cgroup", lab.cgroup.path, "true"],
    ):
        said = lab.everprof(*command, status=1).stderr
        assert "already running" in said and str(pid) in said and "everprof stop" in said
    assert lab.json("status")["pid"] == pid


@pytest.mark.parametrize("names", [["notes.txt"], ["MANIFEST", "log/1", "epochs/1", "images/x"]])
def test_a_directory_that_is_no_database_is_never_touched(lab, names):
    for name in names:
        (lab.db / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.db / name).write_text("someone's own file\n")
    before = contents(lab.db)
    confined = ["--cgroup", lab.cgroup.path]
    for command in (
        ["reset", "--yes"],
        ["report"],
        ["start", *confined],
        ["record", *confined, "true"],
    ):
        assert "not an Everprof database" in lab.everprof(*command, status=1).stderr
    assert contents(lab.db) == before


def test_a_service_manager_is_told_of_each_state(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lab.dir / "notify"))
        manager.settimeout(60)
        lab.env.update(NOTIFY_SOCKET=str(lab.dir / "notify"), WATCHDOG_USEC="600000")
        command = [lab.prefix / "sbin/everprofd", "--cgroup", lab.cgroup.path]
        daemon = lab.spawn(*command, preexec_fn=None, stderr=subprocess.DEVNULL)

        def told():
            return next(m for m in iter(lambda: manager.recv(999), b"") if m != b"WATCHDOG=1")

        assert told().startswith(b"READY=1\nSTATUS=sampling") and lab.json("status")["running"]
        assert manager.recv(999) == b"WATCHDOG=1"
        daemon.send_signal(signal.SIGHUP)
        assert told().startswith(b"RELOADING=1") and told().startswith(b"READY=1")
        daemon.terminate()
        assert told() == b"STOPPING=1" and daemon.wait() == 0


def test_a_reload_moves_to_another_cgroup(lab):
    actor, config = lab.toucher(), lab.dir / "everprof.conf"
    other = lab.exits.enter_context(harness.cgroup('a"b\\c'))

    def work(when):
        lab.run(actor, "name", f"old-{when}", "touch", 100)
        other.run([actor, "name", f"new-{when}", "touch", "200"], lab.dir)

    config.write_text(f"cgroup = {lab.cgroup.path}\n")
    lab.everprof("start", "--config", config.name, *EVERY_FAULT)
    pid = lab.adopt_daemon()
    work("before")
    config.write_text(f"cgroup = {other.path}\n")
    os.kill(pid, signal.SIGHUP)
    wait_until(lambda: lab.json("status")["reloads"], "the reload")
    assert metrics(lab)["everprof_info"].labels["cgroup"].endswith(other.path.name)
    work("after")
    lab.everprof("stop")
    assert lab.counts("comm", "--symbol", "own_work") == {"old-before": 100, "new-after": 200}
    assert list(lab.counts("cgroup", "--comm", "new-after")) == [f"/{other.path.name}"]
