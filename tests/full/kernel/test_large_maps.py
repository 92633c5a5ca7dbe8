"""A runtime's map or dump may be very large."""

import os
import subprocess

import pytest

from support import finish, go_on, wait_until
from support.jit import names, start_runtime
from support.lab import EVERY_FAULT


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_long_file_with_a_torn_end(lab, kind):
    lab.start(*EVERY_FAULT)
    process = start_runtime(lab, kind, "junk", 600000, "load", "real", "wait", "touch", 300, "wait")
    home = f"/proc/{process.pid}/root" if kind == "map" else lab.dir
    with open(f"{home}/{process.file}", "ab") as file:
        file.write(b"zz not a line\n\0\xff\n-1 -1 x\n12")
    go_on(process)
    lab.everprof("stop")
    assert names(lab) == {"real": 300}


def test_a_map_of_a_terabyte_of_holes_is_given_up(lab):
    command = [lab.prefix / "sbin/everprofd", "--cgroup", lab.cgroup.path, *EVERY_FAULT]
    daemon = lab.spawn(*command, stderr=subprocess.PIPE, preexec_fn=None)
    assert "sampling" in daemon.stderr.readline()
    process = start_runtime(lab, "map", "load", "planted", "wait", "touch", 300, "wait")
    os.truncate(f"/proc/{process.pid}/root{process.file}", 1 << 40)
    go_on(process)
    lab.everprof("stop")
    assert "without an entry" in daemon.stderr.read()
    assert names(lab) == {None: 300}


@pytest.mark.parametrize("place", ["first", "last"])
def test_one_of_a_million_entries_is_named_after_the_process_has_ended(lab, place):
    lab.start(*EVERY_FAULT, "--slice", "1h")
    real, junk = ["load", "real"], ["junk", 1_200_000]
    entries = real + junk if place == "first" else junk + real
    process = start_runtime(lab, "map", *entries, "touch", 300, "wait")
    wait_until(lambda: holds_open(lab.json("status")["pid"], "perf-1.map"), "the map to be found")
    finish(process)
    lab.everprof("stop")
    assert names(lab) == {"real": 300}


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_old_code_keeps_its_name_while_the_file_grows(lab, kind):
    lab.start(*EVERY_FAULT)
    grow = ["junk", 600_000, "touch", 100, "wait"]
    process = start_runtime(lab, kind, "load", "old", "wait", *grow, *grow)
    for _ in range(2):
        go_on(process)
        lab.everprof("flush")
    lab.everprof("stop")
    assert names(lab) == {"old": 200}


def holds_open(pid, name):
    listing = subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True)
    return name in listing.stdout
