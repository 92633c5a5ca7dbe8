"""Programs keep their names in other roots and namespaces, and in unusual memory."""

import os
import signal

import pytest

from support import count, elf, finish, go_on, need_root
from support.lab import EVERY_FAULT, await_file_times
from support.naming import assert_annotates, split_off


def test_an_overlay_that_is_gone_with_its_debug_file(lab):
    for name in ("lower/bin", "upper", "work", "merged"):
        (lab.dir / name).mkdir(parents=True)
    program = lab.toucher("lower/bin/server", "-static", "-Wl,--build-id=0xabcdef01")
    split_off(lab, program, lab.dir / "lower/opt/server.debug")
    link = lab.dir / "lower/usr/lib/debug/.build-id/ab/cdef01.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/opt/server.debug")  # which means nothing outside
    lab.start(*EVERY_FAULT)
    mount = "mount -t overlay o -o lowerdir=lower,upperdir=upper,workdir=work merged"
    script = f"{mount} && exec chroot merged /bin/server touch 200 wait touch 100"
    server = lab.waiting("unshare", "-pfm", "sh", "-c", script)
    lab.everprof("flush")
    finish(server)
    lab.everprof("stop")
    lab.call("rm", "-r", "lower")
    rows = lab.rows("app,image,symbol", "--image", "server")
    assert count(rows, app="/bin/server", image="/bin/server", symbol="own_work") == 300
    assert_annotates(lab, "own_work")


def test_a_chroot_that_was_running_before_the_start(lab):
    (lab.dir / "jail").mkdir()
    lab.toucher("jail/prisoner", "-static")
    need_root()
    actor = lab.waiting("chroot", "jail", "/prisoner", "wait", "touch", 200, "wait")
    lab.start(*EVERY_FAULT)
    go_on(actor)
    lab.everprof("stop")
    rows = lab.rows("app,image,symbol")
    assert count(rows, app="/prisoner", image="/prisoner", symbol="own_work") == 200


def test_short_programs_in_a_container(lab):
    lab.toucher()
    (lab.dir / "mount").mkdir()
    lab.start(*EVERY_FAULT)
    jobs = "for i in $(seq 20); do cp actor mount/job$i; echo $i >>mount/job$i; done"
    jobs += "; ./actor wait; for i in $(seq 20); do mount/job$i touch 10; done"
    script = f"mount -t tmpfs none mount; {jobs}; ./actor wait"
    container = lab.waiting("unshare", "-m", "sh", "-c", script)
    await_file_times()
    go_on(container)
    lab.everprof("stop")
    assert lab.counts("symbol", "--image", "job*")["own_work"] == 200


def test_short_commands_that_are_sent_into_a_container(lab):
    lab.toucher()
    lab.toucher("probe", "-DNAME=in_probe")
    (lab.dir / "mount").mkdir()
    daemon = lab.start(*EVERY_FAULT)
    script = "mount -t tmpfs none mount; cp actor probe mount; exec mount/actor touch 50 wait"
    server = lab.waiting("unshare", "-m", "sh", "-c", script)
    lab.everprof("flush")
    os.kill(daemon, signal.SIGSTOP)
    lab.run("nsenter", "-m", "-t", server.pid, lab.dir / "mount/probe", "touch", 100)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("stop")
    assert lab.counts("symbol", "--image", "probe")["in_probe"] == 100


def test_two_processes_with_one_pid(lab):
    for name in ("one", "two"):
        lab.toucher(name, "-no-pie", f"-DNAME=in_{name}")
    turns = "for p in one two; do ./$p become 500 touch 200; done"
    record = [lab.program, "record", "--cgroup", lab.cgroup.path, *EVERY_FAULT]
    record += ["--", "sh", "-c", turns]
    await_file_times()
    lab.call("unshare", "-pfm", "--mount-proc", "sh", "-c", '"$@"; true', "-", *record)
    rows = lab.rows("pid,app,symbol", "--symbol", "in_*")
    for name in ("one", "two"):
        assert count(rows, pid=500, app=name, symbol=f"in_{name}") == 200


def test_the_daemon_in_a_container_that_has_the_hosts_pids(lab):
    """The host is a pid namespace of the test's own."""
    (lab.dir / "host").mkdir()
    lab.toucher("host/server")
    lab.toucher("host/job", "-DNAME=in_job")
    service, box = lab.cgroup.path / "web.service", lab.cgroup.path / "box"
    for group in (service, box):
        group.mkdir()
        lab.exits.callback(group.rmdir)
    top = lab.cgroup.path.parent
    contain = f"mount -t tmpfs none host; umount -l {top}; mount -t cgroup2 none {top}"
    start = f"{lab.program} start -e faults -c 1 --cgroup /{lab.cgroup.path.name}/web.service"
    script = f"""
        (echo 0 >{box}/cgroup.procs; unshare -mC sh -ec '{contain}; {start}')
        (echo 0 >{service}/cgroup.procs; host/server touch 300; exec host/job touch 10)
        {lab.program} stop"""
    await_file_times()
    lab.call("unshare", "-pfm", "--mount-proc", "sh", "-ec", script)
    rows = lab.rows("cgroup,symbol")
    assert {row["cgroup"] for row in rows} == {f"/{lab.cgroup.path.name}/web.service"}
    assert (count(rows, symbol="own_work"), count(rows, symbol="in_job")) == (300, 10)


def test_a_program_in_a_memfd(lab):
    actor = lab.toucher()
    lab.start(*EVERY_FAULT)
    process = lab.waiting(lab.compile("mover", "mover.c"), "memfd", actor, "touch", 300, "wait")
    lab.everprof("stop")
    finish(process)
    actor.unlink()
    assert count(lab.rows("image,symbol"), image="/memfd:program", symbol="own_work") == 300
    assert_annotates(lab, "own_work")


@pytest.mark.parametrize("is_early", [False, True], ids=["watched", "before the start"])
@pytest.mark.parametrize("how", ["copy", "remap", "alter", "file"])
def test_code_that_was_moved_is_the_files_only_if_its_bytes_are(lab, how, is_early):
    program = lab.compile("mover", "mover.c", *(["-fuse-ld=lld"] if how == "copy" else []))
    if not is_early:
        lab.start(*EVERY_FAULT)
    mover = lab.waiting(program, how)
    if is_early:
        lab.start(*EVERY_FAULT)
    go_on(mover)
    lab.everprof("stop")
    finish(mover)
    image, symbol = ("[jit]", None) if how == "alter" else (str(program), "moved")
    assert count(lab.rows("image,symbol"), image=image, symbol=symbol) == 300


def test_libraries_that_are_mapped_from_inside_an_archive(lab):
    archive, places = bytearray(b"PK"), []
    for name in "first", "second":
        library = lab.library(f"{name}.so", name, "-DEXACT")
        archive += bytes(-len(archive) % 4096)
        places.append([len(archive), elf.symbols(library)[name][0]])
        archive += library.read_bytes()
        library.unlink()
    (lab.dir / "bundle").write_bytes(archive + b"its directory")
    mover = lab.compile("mover", "mover.c")
    lab.start(*EVERY_FAULT, "--stacks", "none")
    for place in places:
        lab.waiting(mover, "inside", "bundle", *place)
    lab.everprof("stop")
    (lab.dir / "bundle").unlink()
    for name in "first", "second":
        assert (
            300
            <= count(lab.rows("symbol,file", "--image", "bundle"), symbol=name, file="library.c")
            <= 301
        )


def test_a_file_of_another_mount_namespace(lab):
    real, decoy = lab.toucher("real", "-DNAME=inside"), lab.toucher("decoy", "-DNAME=outside")
    lab.start(*EVERY_FAULT)
    script = f"mount --bind {real} {decoy} && exec {decoy} touch 300 wait"
    lab.waiting("unshare", "-m", "sh", "-c", script)
    lab.everprof("stop")
    assert lab.counts("symbol", "--image", "decoy")["inside"] == 300


def test_a_debug_file_in_one_root_names_no_process_in_another(lab):
    """They run the very same inode, as containers do that share a layer or a volume."""
    for name in ("supplier", "other"):
        (lab.dir / name).mkdir()
    program = lab.toucher("supplier/server", "-static", "-Wl,--build-id=0xabcdef01")
    split_off(lab, program, lab.dir / "supplier/usr/lib/debug/.build-id/ab/cdef01.debug")
    (lab.dir / "other/server").hardlink_to(program)
    lab.start(*EVERY_FAULT)
    pids = {}
    for name in ("supplier", "other"):
        pids[name] = lab.waiting("chroot", name, "/server", "touch", 200, "wait").pid
        lab.everprof("flush")
    lab.everprof("stop")
    assert lab.counts("pid", "--symbol", "own_work") == {pids["supplier"]: 200}
    assert lab.json("report", "--pid", pids["other"])["samples"] >= 200
