"""Polls of waiting threads on Debian's own kernel."""

from pathlib import Path

from support import matching
from support.guests import new_guest

LIBBPF = "/usr/lib/x86_64-linux-gnu/libbpf.so.1"
KINDS = {"mutex": "lock", "file_lock": "lock", "condition": "idle", "queue": "cpu"}
SCRIPT = """
    group=/sys/fs/cgroup/watched
    mkdir $group
    everprof start --cgroup $group --waiting on
    for how in mutex file_lock condition queue; do
        mkdir $how
        (cd $how && echo 0 >$group/cgroup.procs && exec taskset 1 ../blocked $how 10 2) &
    done
    wait
    everprof stop
"""


def test_each_wait_has_its_kind_and_its_stack(lab):
    guest = new_guest(lab)
    guest.add(Path(LIBBPF).resolve(), LIBBPF)
    guest.add_program(lab.compile("blocked", "waits/blocked.c"))
    guest.boot()
    said = guest.run(SCRIPT).stderr
    report = guest.json("everprof report --total --by wait,symbol --format json")
    for name, kind in KINDS.items():
        assert matching(report["rows"], {"symbol": name, "wait": kind}), said
