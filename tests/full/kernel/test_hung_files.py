"""A file system that stops answering costs only the names of its own files."""

import os
import re
import signal
import subprocess

import pytest

from support import TOP, need_root, wait_until
from support.lab import EVERY_FAULT


def serve(lab, file, request_kind):
    """Mounts a file system of copies of the file, which hangs on the daemon, and gives its server.
    The daemon must have started first, so that the server ends before it and releases its
    threads."""
    need_root()
    (lab.dir / "mount").mkdir()
    script = TOP / "tests/programs/hanging_fs.py"
    command = ["/usr/bin/python3", script, "mount", file, request_kind]
    return lab.waiting("unshare", "-m", *command, preexec_fn=None)


def hang(lab, daemon, request_kind, names):
    """Runs programs from such a file system, and gives its server."""
    server = serve(lab, lab.toucher("remote"), request_kind)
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


@pytest.mark.timeout(120)
def test_the_log_is_synced_while_an_image_hangs(lab):
    """The slice with the hung file waits 30 s for it, and the next regular sync is as far off."""
    daemon = lab.start(*EVERY_FAULT, "--stacks", "fp", "--slice", "1s")
    calls = lab.dir / "calls"
    follow = ["-f", "-y", "-s0", "-e", "trace=/write,/sync", "-o", calls, "-p", daemon]
    tracer = lab.spawn("strace", *follow, stderr=subprocess.STDOUT, preexec_fn=None)
    assert "attached" in tracer.stdout.readline()

    def last_call_on_log():
        """Leaves out the short record that follows a sync."""
        pattern = rf'(write|sync)\(\d+<{lab.db}/log/\d+>(?!, ""\.*, \d\d\b)'
        return ["", *re.findall(pattern, calls.read_text())][-1]

    lab.run(lab.toucher("healthy", "-DNAME=in_healthy"), "touch", 100)
    wait_until(lambda: lab.json("status")["samples"] >= 100, "the healthy program's slice")
    wait_until(lambda: last_call_on_log() == "write", "a slice that is not synced")
    server = hang(lab, daemon, "read", ["program"])
    wait_until(lambda: last_call_on_log() == "sync", "the sync", seconds=15)
    assert not lab.counts("image", "--image", "program")
    server.kill()


@pytest.mark.timeout(120)
def test_status_answers_and_sampling_goes_on_while_a_reload_waits(lab):
    config = lab.dir / "everprof.conf"
    config.write_text("slice = 1h\n")
    daemon = lab.start(*EVERY_FAULT, "--config", config)
    server = serve(lab, config, "read")
    config.unlink()
    config.symlink_to(f"/proc/{server.pid}/root{lab.dir}/mount/config")
    os.kill(daemon, signal.SIGHUP)
    assert server.stdout.readline() == "hung\n"
    lab.run(lab.toucher("healthy", "-DNAME=in_healthy"), "touch", 100)
    lab.everprof("flush")
    assert lab.counts("symbol", "--symbol", "in_*") == {"in_healthy": 100}
    assert lab.json("status")["reloads"] == 0
    config.unlink()
    config.write_text("slice = 2s\n")
    os.kill(daemon, signal.SIGHUP)  # this one follows the one that hangs
    server.kill()
    wait_until(lambda: lab.json("status")["slice_seconds"] == 2, "the second reload")
