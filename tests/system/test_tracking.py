"""Samples go to the right image and name, whatever the processes do."""

import hashlib
import os
import shutil
import signal

import pytest

from support import PROGRAMS, finish, line_of, margin, share


def test_shares_match_what_the_program_measured(lab):
    linked = lab.library("liblinked.so", "in_linked")
    loaded = lab.library("libloaded.so", "in_loaded")
    program = lab.compile("split", "split.c", linked)
    lab.start()
    used = [float(word) for word in lab.run(program, loaded).stdout.split()]
    lab.everprof("stop")

    rows = lab.user_rows("image,symbol")
    places = [(program, "in_program"), (linked, "in_linked"), (loaded, "in_loaded")]
    for (image, symbol), seconds in zip(places, used):
        expected = 100 * seconds / sum(used)
        assert share(rows, image=str(image), symbol=symbol) == pytest.approx(expected, abs=2)
    (app,) = lab.rows("app", "--app", "split")
    assert app["cpu_seconds"] == pytest.approx(sum(used), rel=0.1)
    hottest = lab.rows("image,line")[0]
    source = PROGRAMS / "split.c"
    assert (hottest["file"], hottest["line"]) == (str(source), line_of(source, "HOT"))


@pytest.mark.parametrize("how", ["daemon", "record"])
def test_short_processes_are_known(lab, how):
    loop = ["sh", "-c", "i=0; while [ $i -lt 3000 ]; do /bin/true; i=$((i + 1)); done"]
    if how == "daemon":
        lab.start()
        lab.run(*loop)
        lab.everprof("stop")
    else:
        assert lab.cgroup
        lab.record(*loop)
    rows = lab.rows("image,app")
    assert sum(row["samples"] for row in rows) > 500
    assert share(rows, image="[unknown]") < 0.5
    assert share(rows, app="[unknown]") < 0.5
    assert share(rows, app="true") > 40


@pytest.mark.parametrize("script", [[], ["thread"]], ids=["plain", "leader ended"])
def test_a_process_that_was_already_running(lab, script):
    actor = lab.waiting(lab.compile("actor", "actor.c"), *script, "wait", "burn", 0.3)
    lab.start()
    finish(actor)
    lab.everprof("flush")
    rows = lab.user_rows("app,pid,symbol")
    assert share(rows, app="actor", pid=actor.pid, symbol="own_work") > 95


def test_a_process_that_enters_the_cgroup_later(lab):
    lab.start()
    program = lab.compile("actor", "actor.c")
    actor = lab.waiting(program, "burn", 0.3, "wait", "burn", 0.3, preexec_fn=None)
    (lab.cgroup.path / "cgroup.procs").write_text(str(actor.pid))
    finish(actor)
    lab.everprof("flush")
    rows = lab.user_rows("symbol")
    assert share(rows, symbol="own_work") > 95
    assert rows[0]["cpu_seconds"] == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize("between", [[], ["fork"], ["thread"]], ids=["exec", "fork", "thread"])
def test_programs_at_the_same_addresses(lab, between):
    first = lab.compile("first", "actor.c", "-no-pie", "-DNAME=before")
    second = lab.compile("second", "actor.c", "-no-pie", "-DNAME=after")
    lab.start()
    lab.run(first, *between, "burn", 0.3, "exec", second, "burn", 0.3)
    lab.everprof("stop")
    rows = lab.user_rows("app,image,symbol")
    for name, symbol in (("first", "before"), ("second", "after")):
        assert share(rows, app=name, image=name, symbol=symbol) == pytest.approx(
            50, abs=margin(50, 1200)
        )


def test_a_library_in_the_place_of_a_closed_one(lab):
    one, two = lab.library("one.so", "in_one"), lab.library("two.so", "in_two")
    lab.start()
    done = lab.run(lab.compile("actor", "actor.c"), "load", one, "in_one", "load", two, "in_two")
    lab.everprof("stop")
    assert len(set(done.stdout.split())) == 1, "the loader should have reused the address"
    rows = lab.user_rows("image,symbol")
    for name in ("one", "two"):
        assert share(rows, image=f"{name}.so", symbol=f"in_{name}") == pytest.approx(
            50, abs=margin(50, 1200)
        )


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile], ids=["renamed", "in place"])
def test_two_builds_at_one_path_keep_their_names(lab, replace):
    program = lab.compile("program", "actor.c", "-DNAME=old_name")
    new = lab.compile("new", "actor.c", "-DNAME=new_name")
    ids = [hashlib.sha256(path.read_bytes()).hexdigest()[:32] for path in (program, new)]
    before = program.stat()
    lab.start()
    lab.run(program, "burn", 0.3)
    lab.everprof("flush")
    replace(new, program)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.run(program, "burn", 0.3)
    lab.everprof("stop")
    program.unlink()
    rows = lab.rows("image_id,symbol", "--image", "program")
    assert share(rows, image_id=ids[0], symbol="old_name") > 40
    assert share(rows, image_id=ids[1], symbol="new_name") > 40
    assert len(list(lab.db.glob(f"epochs/*/program-{ids[0]}.samples"))) == 1


def test_a_binary_overwritten_before_it_is_read_gets_no_wrong_name(lab):
    program = lab.compile("program", "actor.c", "-DNAME=right")
    wrong = lab.compile("new", "actor.c", "-DNAME=wrong")
    daemon = lab.start()
    os.kill(daemon, signal.SIGSTOP)
    lab.run(program, "burn", 0.3)
    lab.call("sleep", 0.02)  # file times advance in ticks
    shutil.copyfile(wrong, program)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("stop")
    (row,) = lab.rows("symbol", "--image", "program")
    assert row["symbol"] is None and row["cpu_seconds"] > 0.15
    assert "gone, changed or unreadable" in lab.everprof("report", "--by", "symbol").stderr


def test_a_running_binary_that_was_deleted(lab):
    program = lab.compile("gone", "actor.c")
    actor = lab.waiting(program, "wait", "burn", 0.2, "wait")
    program.unlink()
    lab.start()
    print(file=actor.stdin, flush=True)
    assert actor.stdout.readline() == "ready\n"
    lab.everprof("stop")
    assert share(lab.user_rows("image,symbol"), image=str(program), symbol="own_work") > 95


def test_a_file_of_another_mount_namespace(lab):
    real = lab.compile("real", "actor.c", "-DNAME=inside")
    decoy = lab.compile("decoy", "actor.c", "-DNAME=outside")
    lab.start()
    script = f"mount --bind {real} {decoy} && exec {decoy} burn 0.3 wait"
    lab.waiting("unshare", "-m", "sh", "-c", script)
    lab.everprof("stop")
    assert share(lab.rows("symbol", "--image", "decoy"), symbol="inside") > 95


def test_overflowing_rings_are_counted_and_mappings_read_again(lab):
    program = lab.compile("actor", "actor.c")
    daemon = lab.start("-e", "cpu-clock", "-F", 1000)
    os.kill(daemon, signal.SIGSTOP)
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    lab.run(*pin, "sh", "-c", "for i in $(seq 1500); do /bin/true; done")
    actor = lab.waiting(*pin, program, "burn", 3, "wait", "burn", 0.5)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("flush")
    finish(actor)
    lab.everprof("stop")

    report = lab.json("report", "--by", "symbol", "--pid", actor.pid)
    assert report["lost"] > 0 and report["lost_mapping_records"] > 0
    assert share(lab.user_rows("symbol", "--pid", actor.pid), symbol="own_work") > 98
    taken = report["events"][0]["total_samples"] + report["lost"]
    assert taken == pytest.approx(1000 * lab.cgroup.cpu_seconds(), rel=0.1)
    assert "lost to a full ring" in lab.everprof("report").stdout


def test_odd_bytes_stay_data(lab):
    program = lab.compile("a b\nc,\x1b[1m", "actor.c")
    lab.record(program, "name", b'=x\n\t\xff;"', "burn", 0.2)
    assert share(lab.rows("image,comm"), image=str(program), comm='=x\n\t\\xff;"') > 80
    for form, heading in (("text", 6), ("csv", 1)):
        text = lab.everprof("report", "--by", "image,comm", "-n", 1, "--format", form).stdout
        assert "\x1b" not in text and "a b\\nc" in text and "=x\\n\\t\\xff" in text
        assert len(text.splitlines()) <= heading + 2
    assert "'=x" in text


def test_a_name_that_only_looks_deleted(lab):
    lab.record(lab.compile("a b\nc (deleted)", "actor.c"), "burn", 0.2)
    assert share(lab.rows("symbol", "--image", "a b*"), symbol="own_work") > 95


def test_frame_pointer_stacks(lab):
    program = lab.compile("actor", "actor.c", "-O0", "-fno-omit-frame-pointer")
    lab.start("--stacks", "fp")
    lab.run(program, "nest", 0.3, "burn", 0.1, "kernel", 0.2)
    for step in ("flush", "stop"):
        lab.everprof(step)
        lines = lab.everprof("export", "--format", "folded").stdout.splitlines()
        stacks = {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}
        total = lab.json("report")["samples"]
        assert sum(stacks.values()) == total
        nested = sum(n for s, n in stacks.items() if ";act;outer;middle;own_work;" in s + ";")
        joined = sum(n for s, n in stacks.items() if ";act;" in s and "vfs_read" in s)
        assert 100 * nested / total == pytest.approx(50, abs=margin(50, total))
        assert 100 * joined / total > 25
        assert all(stack.startswith("actor;") for stack in stacks if "own_work" in stack)


def test_a_binary_overwritten_within_a_tick_of_running_gets_no_wrong_name(lab):
    right = lab.compile("right", "actor.c", "-DNAME=right").read_bytes()
    wrong = lab.compile("wrong", "actor.c", "-DNAME=wrong").read_bytes()
    lab.start("-F", 10000)
    for number in range(20):
        program = lab.dir / f"program{number}"
        program.write_bytes(right)
        program.chmod(0o755)
        lab.run(program, "burn", 0.001)
        program.write_bytes(wrong)
    lab.everprof("stop")
    rows = lab.rows("symbol", "--image", "program*")
    assert rows and share(rows, symbol="wrong") == 0


def test_a_short_program_whose_file_goes_with_it_on_a_quiet_machine(lab):
    program = lab.compile("actor", "actor.c")
    (lab.dir / "mount").mkdir()
    lab.start()
    script = f"mount -t tmpfs none mount; cp {program} mount/job; exec mount/job burn 0.2"
    lab.run("sleep", 2.3)  # long enough for the daemon to slow down
    lab.run("unshare", "-m", "sh", "-c", script)
    lab.everprof("stop")
    assert share(lab.rows("symbol", "--image", "job"), symbol="own_work") > 90


def test_a_cgroup_that_is_made_anew(lab):
    program = lab.compile("actor", "actor.c")
    lab.start()
    lab.cgroup.path.rmdir()
    lab.cgroup.path.mkdir()
    lab.run(program, "burn", 1)
    lab.everprof("stop")
    row = lab.rows("symbol")[0]
    assert row["symbol"] == "own_work" and row["cpu_seconds"] > 0.8
