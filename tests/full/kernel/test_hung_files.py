"""A file system that stops answering costs only the names of its own files."""

import pytest

from support import TOP, need_root
from support.lab import EVERY_FAULT


@pytest.mark.parametrize("request_kind", ["lookup", "read", "close"])
@pytest.mark.parametrize("files", [1, 30])
def test_other_files_keep_their_names_and_stop_returns(lab, request_kind, files):
    need_root()
    # The daemon starts first, so that the server ends before it and releases its threads.
    lab.start(*EVERY_FAULT)
    (lab.dir / "mount").mkdir()
    script = TOP / "tests/programs/hanging_fs.py"
    command = ["/usr/bin/python3", script, "mount", lab.toucher("remote"), request_kind]
    server = lab.waiting("unshare", "-m", *command, preexec_fn=None)
    for number in range(30):
        program = lab.dir / f"mount/program{number % files}"
        lab.run("nsenter", "-m", "-t", server.pid, program, "touch", 100)
    assert server.stdout.readline() == "hung\n"
    lab.everprof("flush")
    lab.run(lab.toucher("healthy", "-DNAME=in_healthy"), "touch", 100)
    lab.everprof("stop")
    assert lab.counts("symbol", "--image", "healthy", "--symbol", "in_*") == {"in_healthy": 100}
    assert sum(lab.counts("image", "--image", "program*").values()) >= 3000
    lab.everprof("start", "--cgroup", lab.cgroup.path)
    lab.everprof("stop")
