"""Telling files apart by their times and their mounts, and reaching them in time."""

import hashlib
import os
import platform
import re
import shutil
import signal
import time

import pytest

from support import finish, go_on, wait_until
from support.lab import EVERY_FAULT
from support.naming import home_of

KERNEL = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]


def test_a_file_that_changed_between_recordings_is_hashed_again(lab):
    program, new = (lab.toucher(name, f"-DNAME=in_{name}") for name in ("old", "new"))
    before = program.stat()
    assert before.st_size == new.stat().st_size
    for name in ("in_old", "in_old", "in_new"):
        if name == "in_new":
            shutil.copyfile(new, program)
            os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
        wait_until(lambda: time.time() > program.stat().st_ctime + 2, "an id worth remembering")
        lab.record(program, "touch", 100, options=EVERY_FAULT)
        (row,) = lab.rows("image_id,symbol", "--symbol", "in_*")
        assert (row["image_id"], row["symbol"]) == (home_of(lab, program).name, name)
        if os.major(before.st_dev) and program.stat().st_ctime_ns % 10**9:
            assert row["image_id"].encode() in (lab.db / "ids").read_bytes()


def builds_of_an_image(lab):
    """Mounts two builds of a reproducible image in turn, with the same device, inodes, sizes and
    times. Gives the way into each, a command there, the name of its function and its id."""
    holder = lab.toucher("holder")
    for directory in ("tree", "mount"):
        (lab.dir / directory).mkdir()
    program = lab.toucher("tree/job", "-DNAME=in_old")
    image, job = lab.dir / "image", lab.dir / "mount/job"
    lab.run("/sbin/mke2fs", "-q", "-t", "ext4", "-I", 128, "-d", "tree", image, "4M")
    wait_until(lambda: time.time() > program.stat().st_ctime + 3, "an id worth remembering")
    for name in ("in_old", "in_new"):
        for path in (image, program):
            path.write_bytes(path.read_bytes().replace(b"in_old", name.encode()))
        script = f"mount -o loop,ro {image} {job.parent}; exec {holder} touch 10 wait"
        mounted = lab.waiting("unshare", "-m", "sh", "-ec", script)
        inside = ["nsenter", "-m", "-t", mounted.pid]
        yield inside, [job, "touch", 300], name, home_of(lab, program).name
        finish(mounted)


def test_a_reproducible_image_is_hashed_once_for_each_mount(lab):
    record = [lab.program, "record", "--cgroup", lab.cgroup.path, *EVERY_FAULT, "--"]
    for inside, command, name, image_id in builds_of_an_image(lab):
        for _ in range(2):
            lab.call(*inside, *record, *command)
            (row,) = lab.rows("image_id,symbol", "--symbol", "in_*")
            assert (row["image_id"], row["symbol"]) == (image_id, name)
            if KERNEL >= [6, 8]:
                assert image_id.encode() in (lab.db / "ids").read_bytes()


def test_a_reproducible_image_that_is_replaced_under_the_daemon(lab):
    lab.start(*EVERY_FAULT)
    ran = set()
    for inside, command, name, image_id in builds_of_an_image(lab):
        process = lab.waiting(*inside, *command, "wait")
        lab.everprof("flush")
        finish(process)
        ran.add((image_id, name))
    rows = lab.rows("image_id,symbol", "--symbol", "in_*")
    assert {(row["image_id"], row["symbol"]) for row in rows} == ran


def test_each_process_gets_its_own_vdso(lab):
    if platform.machine() != "x86_64":
        pytest.skip("needs hardware that runs 32-bit programs")
    wide = lab.compile("wide", "mover.c")
    narrow = lab.compile("narrow", "mover.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
    lab.start("--stacks", "none")
    for program in (wide, narrow):
        lab.spawn(program, "clock")
        lab.sample_until(50, "--image", "[vdso]", "--app", program)
    lab.everprof("stop")
    for program, word_size in ((wide, 2), (narrow, 1)):
        rows = lab.rows("image_id,address,symbol", "--image", "[vdso]", "--app", program)
        (image,) = {row["image_id"] for row in rows}
        copy = lab.db / "images" / image / "binary"
        assert copy.read_bytes()[4] == word_size
        assert hashlib.sha256(copy.read_bytes()).hexdigest()[:32] == image
        listed = re.findall(r"(\w+) (\w+) [TW] (\w+)", lab.call("nm", "-DS", copy).stdout)
        for row in rows:
            address = int(row["address"], 16)
            names = [n for at, size, n in listed if 0 <= address - int(at, 16) < int(size, 16)]
            assert not names or row["symbol"] in names


def test_programs_with_one_inode_number_in_subvolumes_of_btrfs(lab):
    """Two lie at different paths, and the third at the first one's, in another mount namespace."""
    for name in "abc":
        lab.toucher(name, f"-DNAME=in_{name}")
    script = """truncate -s 128M disk; /sbin/mkfs.btrfs -q disk >&2
        mkdir top; mount -o loop disk top
        for name in a b c; do btrfs -q subvolume create top/$name; cp $name top/$name/job; done
        test $(stat -c %i top/*/job | uniq | wc -l) = 1; exec ./a wait"""
    mounted = lab.waiting("unshare", "-m", "sh", "-ec", script, preexec_fn=None)
    top, inside = lab.dir / "top", ["nsenter", "-m", "-t", mounted.pid]
    covered = ["unshare", "-m", "sh", "-ec", f"mount --bind {top}/c {top}/a; exec $0 $*"]
    daemon = lab.start(*EVERY_FAULT, "--slice", "1h")
    commands = [[top / "a/job"], [top / "b/job"], [*covered, top / "a/job"]]
    running = [lab.waiting(*inside, *command, "wait", "touch", 100, "wait") for command in commands]
    os.kill(daemon, signal.SIGSTOP)  # so that all are sampled before any is looked at
    for process in running:
        go_on(process)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("stop")
    assert lab.counts("symbol", "--symbol", "in_*") == {"in_a": 100, "in_b": 100, "in_c": 100}
