"""A file system that stops answering costs only the names of its own files."""

import os
import signal

import pytest

from support import TOP, need_root, wait_until
from support.lab import EVERY_FAULT


def hang(lab, daemon, request_kind, names):
    """Runs programs from a file system that then hangs on the daemon, and gives its server. The
    daemon must have started first, so that the server ends before it and releases its threads."""
    need_root()
    (lab.dir / "mount").mkdir()
    script = TOP / "tests/programs/hanging_fs.py"
    command = ["/usr/bin/python3", script, "mount", lab.toucher("remote"), request_kind]
    server = lab.waiting("unshare", "-m", *command, preexec_fn=None)
    os.kill(daemon, signal.SIGSTOP)  # a request that hangs could hold up the programs too
    for name in names:
        program = lab.dir / "mount" / name
        lab.waiting("nsenter", "-m", "-t", server.pid, program, "touch", 20, "wait")
    os.kill(daemon, signal.SIGCONT)
    assert server.stdout.readline() == "hung\n"
    return server


@pytest.mark.parametrize("request_kind", ["lookup", "read", "close"])
@pytest.mark.parametrize("files", [1, 30])
def test_other_files_keep_their_names_and_stop_returns(lab, request_kind, files):
    names = [f"program{number % files}" for number in range(30)]
    hang(lab, lab.start(*EVERY_FAULT), request_kind, names)
    lab.everprof("flush")
    lab.run(lab.toucher("healthy", "-DNAME=in_healthy"), "touch", 100)
    lab.everprof("stop")
    assert lab.counts("symbol", "--image", "healthy", "--symbol", "in_*") == {"in_healthy": 100}
    assert len(lab.counts("image", "--image", "program*")) == files
    lab.everprof("start", "--cgroup", lab.cgroup.path)
    lab.everprof("stop")


def test_sampling_goes_on_while_a_reset_waits(lab):
    daemon = lab.start(*EVERY_FAULT)
    healthy = lab.toucher("healthy", "-DNAME=in_healthy")
    lab.run(healthy, "touch", 100)
    lab.everprof("flush")
    assert lab.json("status")["stacks_tried"]
    server = hang(lab, daemon, "read", ["program"])
    reset = lab.spawn(lab.program, "reset", "--yes", preexec_fn=None)
    wait_until(lambda: not lab.json("status")["stacks_tried"], "the start of the reset")
    lab.run(healthy, "touch", 50)
    assert reset.poll() is None
    server.kill()
    assert reset.wait() == 0
    lab.everprof("stop")
    assert lab.counts("symbol", "--symbol", "in_*") == {"in_healthy": 50}
