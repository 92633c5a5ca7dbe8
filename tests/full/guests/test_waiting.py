"""Polls of waiting threads on Debian's own kernel, on x86-64 and on arm64."""

import json

import pytest

from support import matching
from support.guests import new_arm_guest, new_guest

KINDS = {"mutex": "lock", "file_lock": "lock", "condition": "idle", "queue": "cpu"}
SCRIPT = """
    group=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)/watched
    mkdir $group
    everprof start --cgroup $group --waiting on
    for how in mutex file_lock condition queue; do
        mkdir $how
        (cd $how && echo 0 >$group/cgroup.procs && exec taskset 1 ../blocked $how 10 2) &
    done
    wait
    everprof stop
"""


@pytest.mark.parametrize("machine", ["x86-64", "arm64"])
def test_each_wait_has_its_kind_and_its_stack(lab, machine):
    if machine == "arm64":
        program = lab.compile("blocked", "blocked.c", "-static", compiler="aarch64-linux-gnu-gcc")
        guest = new_arm_guest(lab, program)
    else:
        guest = new_guest(lab)
        guest.add_program(lab.compile("blocked", "blocked.c"))
    guest.boot()
    started = guest.run(SCRIPT)
    report = json.loads(guest.run("everprof report --total --by wait,symbol --format json").stdout)
    for name, kind in KINDS.items():
        assert matching(report["rows"], {"symbol": name, "wait": kind}), (name, started, report)
