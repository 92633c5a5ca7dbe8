"""Programs keep their names in other roots and namespaces, and in unusual memory."""

import hashlib
import os
import platform
import re
import signal

import pytest

from support import finish, share
from test_copies import assert_annotates, split_debug
from test_jit import go_on


def test_an_overlay_that_is_gone_with_its_debug_file(lab):
    for name in ("lower/bin", "upper", "work", "merged"):
        (lab.dir / name).mkdir(parents=True)
    program = lab.compile("lower/bin/server", "actor.c", "-static", "-Wl,--build-id=0xabcdef01")
    split_debug(lab, program, lab.dir / "lower/opt/server.debug")
    link = lab.dir / "lower/usr/lib/debug/.build-id/ab/cdef01.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/opt/server.debug")  # which means nothing outside
    lab.start()
    mount = "mount -t overlay o -o lowerdir=lower,upperdir=upper,workdir=work merged"
    script = f"{mount} && exec chroot merged /bin/server burn 0.7"
    lab.run("unshare", "-pfm", "sh", "-c", script)
    lab.everprof("stop")
    lab.call("rm", "-r", "lower")
    rows = lab.rows("app,image,symbol", "--image", "server")
    assert share(rows, app="/bin/server", image="/bin/server", symbol="own_work") > 90
    assert_annotates(lab, "own_work")


def test_a_chroot_that_was_running_before_the_start(lab):
    (lab.dir / "jail").mkdir()
    lab.compile("jail/prisoner", "actor.c", "-static")
    assert lab.cgroup
    actor = lab.waiting("chroot", "jail", "/prisoner", "wait", "burn", 0.2, "wait")
    lab.start()
    go_on(actor)
    lab.everprof("stop")
    row = lab.rows("app,image,symbol")[0]
    assert (row["app"], row["image"], row["symbol"]) == ("/prisoner", "/prisoner", "own_work")


def test_short_programs_in_a_container(lab):
    lab.compile("actor", "actor.c")
    (lab.dir / "mount").mkdir()
    lab.start()
    jobs = "for i in $(seq 20); do cp actor mount/job$i; echo $i >>mount/job$i; done; sleep 0.1"
    jobs += "; for i in $(seq 20); do mount/job$i burn 0.01; done"
    lab.waiting("unshare", "-m", "sh", "-c", f"mount -t tmpfs none mount; {jobs}; ./actor wait")
    lab.everprof("stop")
    assert share(lab.rows("symbol", "--image", "job*"), symbol="own_work") > 97


def test_short_commands_that_are_sent_into_a_container(lab):
    lab.compile("actor", "actor.c")
    lab.compile("probe", "actor.c", "-DNAME=in_probe")
    (lab.dir / "mount").mkdir()
    daemon = lab.start()
    script = "mount -t tmpfs none mount; cp actor probe mount; exec mount/actor burn 0.05 wait"
    server = lab.waiting("unshare", "-m", "sh", "-c", script)
    lab.everprof("flush")
    os.kill(daemon, signal.SIGSTOP)
    lab.run("nsenter", "-m", "-t", server.pid, lab.dir / "mount/probe", "burn", 0.1)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("stop")
    assert share(lab.rows("symbol", "--image", "probe"), symbol="in_probe") > 90


def test_two_processes_with_one_pid(lab):
    for name in ("one", "two"):
        lab.compile(name, "actor.c", "-no-pie", f"-DNAME=in_{name}")
    turns = "for p in one two; do echo 499 >/proc/sys/kernel/ns_last_pid; ./$p burn 0.2; done"
    record = [lab.program, "record", "--cgroup", lab.cgroup.path, "--", "sh", "-c", turns]
    # Threads take pids too, so the recorder's own must not get there first.
    lab.call("unshare", "-pfm", "--mount-proc", "sh", "-c", '"$@"; true', "-", *record)
    rows = lab.rows("pid,app,symbol", "--symbol", "in_*")
    assert {(row["app"].split("/")[-1], row["symbol"]) for row in rows} == {
        ("one", "in_one"),
        ("two", "in_two"),
    }
    assert {row["pid"] for row in rows} == {500}


def test_the_daemon_in_a_container_that_has_the_hosts_pids(lab):
    """The host is a pid namespace of the test's own."""
    (lab.dir / "host").mkdir()
    lab.compile("host/server", "actor.c")
    lab.compile("host/job", "actor.c", "-DNAME=in_job")
    service, box = lab.cgroup.path / "web.service", lab.cgroup.path / "box"
    for group in (service, box):
        group.mkdir()
        lab.exits.callback(group.rmdir)
    top = lab.cgroup.path.parent
    contain = f"mount -t tmpfs none host; umount -l {top}; mount -t cgroup2 none {top}"
    start = f"{lab.program} start -F 2000 --cgroup /{lab.cgroup.path.name}/web.service"
    script = f"""
        (echo 0 >{box}/cgroup.procs; unshare -mC sh -ec '{contain}; {start}')
        (echo 0 >{service}/cgroup.procs; host/server burn 0.3; exec host/job burn 0.01)
        {lab.program} stop"""
    lab.call("unshare", "-pfm", "--mount-proc", "sh", "-ec", script)
    rows = lab.rows("cgroup,symbol")
    assert {row["cgroup"] for row in rows} == {f"/{lab.cgroup.path.name}/web.service"}
    assert share(rows, symbol="own_work") > 80 and share(rows, symbol="in_job") > 0


def test_a_program_in_a_memfd(lab):
    actor = lab.compile("actor", "actor.c")
    lab.record(lab.compile("mover", "mover.c"), "memfd", actor, "burn", 0.4)
    actor.unlink()
    assert share(lab.rows("image,symbol"), image="/memfd:program", symbol="own_work") > 80
    assert_annotates(lab, "own_work")


@pytest.mark.parametrize("is_early", [False, True], ids=["watched", "before the start"])
@pytest.mark.parametrize("how", ["copy", "remap", "alter"])
def test_code_in_anonymous_memory_is_the_files_only_if_its_bytes_are(lab, how, is_early):
    program = lab.compile("mover", "mover.c", *(["-fuse-ld=lld"] if how == "copy" else []))
    if not is_early:
        lab.start()
    mover = lab.waiting(program, how)
    if is_early:
        lab.start()
    go_on(mover)
    lab.everprof("stop")
    finish(mover)
    image, symbol = ("[jit]", None) if how == "alter" else (str(program), "moved")
    assert share(lab.rows("image,symbol"), image=image, symbol=symbol) > 80


def test_each_process_gets_its_own_vdso(lab):
    if platform.machine() != "x86_64":
        pytest.skip("needs hardware that runs 32-bit programs")
    wide = lab.compile("wide", "mover.c")
    narrow = lab.compile("narrow", "mover.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
    lab.start()
    for program in (wide, narrow):
        lab.waiting(program, "clock")
    lab.everprof("stop")
    for program, word_size in ((wide, 2), (narrow, 1)):
        rows = lab.rows("image_id,address,symbol", "--image", "[vdso]", "--app", program)
        assert sum(row["samples"] for row in rows) > 50
        (image,) = {row["image_id"] for row in rows}
        copy = lab.db / "images" / image / "binary"
        assert copy.read_bytes()[4] == word_size
        assert hashlib.sha256(copy.read_bytes()).hexdigest()[:32] == image
        listed = re.findall(r"(\w+) (\w+) [TW] (\w+)", lab.call("nm", "-DS", copy).stdout)
        for row in rows:
            address = int(row["address"], 16)
            names = [n for at, size, n in listed if 0 <= address - int(at, 16) < int(size, 16)]
            assert not names or row["symbol"] in names
