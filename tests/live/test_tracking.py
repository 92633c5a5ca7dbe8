"""Samples go to the right image and name, whatever the processes do. Each sample is a page fault,
so the counts are exact."""

import hashlib
import os
import shutil
import signal

import pytest

from support import count, finish, go_on, wait_until
from support.lab import EVERY_FAULT
from support.naming import assert_annotates, home_of, split_off


@pytest.mark.parametrize("how", ["daemon", "record"])
def test_short_processes_are_known(lab, how):
    loop = ["sh", "-c", "i=0; while [ $i -lt 100 ]; do /bin/true; i=$((i + 1)); done"]
    options = [*EVERY_FAULT, "--stacks", "none"]
    if how == "daemon":
        lab.start(*options)
        lab.run(*loop)
        lab.everprof("stop")
    else:
        lab.record(*loop, options=options)
    rows = lab.rows("image,app")
    assert count(rows, image="[unknown]") == count(rows, app="[unknown]") == 0
    assert len(lab.rows("pid", "--app", "true")) == 100


@pytest.mark.parametrize("script", [[], ["thread"]], ids=["plain", "leader ended"])
def test_a_process_that_was_already_running(lab, script):
    actor = lab.waiting(lab.toucher(), *script, "wait", "touch", 300)
    lab.start(*EVERY_FAULT)
    finish(actor)
    lab.everprof("flush")
    assert count(lab.rows("app,pid,symbol"), app="actor", pid=actor.pid, symbol="own_work") == 300


def test_a_process_that_enters_the_cgroup_later(lab):
    program = lab.toucher()
    lab.start(*EVERY_FAULT)
    actor = lab.waiting(program, "touch", 200, "wait", "touch", 300, preexec_fn=None)
    (lab.cgroup.path / "cgroup.procs").write_text(str(actor.pid))
    finish(actor)
    lab.everprof("flush")
    assert lab.counts("symbol")["own_work"] == 300


@pytest.mark.parametrize("between", [[], ["fork"], ["thread"]], ids=["exec", "fork", "thread"])
def test_programs_at_the_same_addresses(lab, between):
    first = lab.toucher("first", "-no-pie", "-DNAME=before")
    second = lab.toucher("second", "-no-pie", "-DNAME=after")
    lab.record(first, *between, "touch", 200, "exec", second, "touch", 300, options=EVERY_FAULT)
    rows = lab.rows("app,image,symbol")
    assert count(rows, app="first", image="first", symbol="before") == 200
    assert count(rows, app="second", image="second", symbol="after") == 300


def test_a_library_in_the_place_of_a_closed_one(lab):
    one, two = (lab.library(f"{name}.so", f"in_{name}", "-DEXACT") for name in ("one", "two"))
    script = ["load", one, "in_one", "load", two, "in_two"]
    done = lab.record(lab.toucher(), *script, options=EVERY_FAULT)
    assert len(set(done.stdout.split())) == 1, "the loader should have reused the address"
    rows = lab.rows("image,symbol")
    for name in ("one", "two"):
        assert count(rows, image=f"{name}.so", symbol=f"in_{name}") == 300


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile], ids=["renamed", "in place"])
def test_two_builds_at_one_path_keep_their_names(lab, replace):
    program, new = lab.toucher("program", "-DNAME=old_name"), lab.toucher("new", "-DNAME=new_name")
    ids = [hashlib.sha256(path.read_bytes()).hexdigest()[:32] for path in (program, new)]
    before = program.stat()
    lab.start(*EVERY_FAULT)
    lab.run(program, "touch", 200)
    lab.everprof("flush")
    replace(new, program)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.run(program, "touch", 300)
    lab.everprof("stop")
    program.unlink()
    rows = lab.rows("image_id,symbol", "--image", "program")
    assert count(rows, image_id=ids[0], symbol="old_name") == 200
    assert count(rows, image_id=ids[1], symbol="new_name") == 300
    assert len(list(lab.db.glob(f"epochs/*/program-{ids[0]}.samples"))) == 1


@pytest.mark.parametrize("how,size", [("daemon", 0), ("daemon", 3 << 20 | 17), ("record", 3 << 20)])
def test_a_listing_outlives_the_binary_and_its_debug_file(lab, how, size):
    program, debug = lab.toucher("program"), lab.dir / "program.debug"
    split_off(lab, program, debug)
    with open(program, "ab") as file:
        file.write(os.urandom(size))
    home, before, content = home_of(lab, program, debug), program.stat(), program.read_bytes()
    if how == "daemon":
        lab.start(*EVERY_FAULT)
        lab.run(program, "touch", 300)
        lab.everprof("flush")
        wait_until((home / "debug").exists, "the copies")
    else:
        lab.record(program, "touch", 300, options=EVERY_FAULT)
    shutil.copyfile(lab.toucher("new", "-DNAME=wrong"), program)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    debug.unlink()
    assert_annotates(lab, "own_work")
    assert (home / "binary").read_bytes() == content
    assert (home / "binary").stat().st_mtime_ns == before.st_mtime_ns


def test_a_binary_overwritten_before_it_is_read_gets_no_wrong_name(lab):
    """However soon that is after it ran, or after it was written."""
    right, wrong = (lab.toucher(name, f"-DNAME={name}").read_bytes() for name in ("right", "wrong"))
    daemon = lab.start(*EVERY_FAULT, "--stacks", "none")
    os.kill(daemon, signal.SIGSTOP)
    for number in range(10):
        program = lab.dir / f"program{number}"
        program.write_bytes(right)
        program.chmod(0o755)
        if number % 2:
            lab.run(program, "touch", 100)
        else:
            lab.call(program, "touch", 100, preexec_fn=lab.cgroup.enter)
        program.write_bytes(wrong)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("stop")
    (row,) = lab.rows("symbol", "--image", "program*")
    assert row["symbol"] is None and row["samples"] >= 1000
    assert "gone, changed or unreadable" in lab.everprof("report", "--by", "symbol").stderr


def test_a_running_binary_that_was_deleted_and_one_that_only_looks_so(lab):
    program, pretender = lab.toucher("gone"), lab.toucher("a b\nc (deleted)")
    actor = lab.waiting(program, "wait", "touch", 200, "wait")
    program.unlink()
    lab.start(*EVERY_FAULT)
    go_on(actor)
    lab.run(pretender, "touch", 300)
    lab.everprof("stop")
    assert count(lab.rows("image,symbol"), image=str(program), symbol="own_work") == 200
    assert lab.counts("symbol", "--image", "a b*")["own_work"] == 300


def test_overflowing_rings_are_counted_and_mappings_read_again(lab):
    program, event = lab.compile("watched", "watched.c"), "syscalls:sys_enter_getppid"
    daemon = lab.start("-e", event, "-c", 1, "--stacks", "none")
    os.kill(daemon, signal.SIGSTOP)
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    lab.run(*pin, "bash", "-c", "for i in {1..600}; do /bin/true; done")
    process = lab.waiting(*pin, program, "call", 200000, "wait", 1, "call", 777)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("mark", "read")
    finish(process)
    lab.everprof("stop")

    report = lab.json("report", "--pid", process.pid)
    assert report["lost"] > 0 and report["lost_mapping_records"] > 0
    assert report["samples"] + report["lost"] == 200777
    assert lab.counts("symbol", "--since", "read") == {"syscall": 777}
    assert "lost to a full ring" in lab.everprof("report").stdout


def test_a_cgroup_that_is_made_anew(lab):
    program = lab.toucher()
    lab.start(*EVERY_FAULT)
    lab.cgroup.path.rmdir()
    lab.cgroup.path.mkdir()
    for _ in range(2):  # the first has the daemon hear of it, and the second waits for its answer
        lab.everprof("flush")
    lab.run(program, "touch", 300)
    lab.everprof("stop")
    assert lab.counts("symbol")["own_work"] == 300
