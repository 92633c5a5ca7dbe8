"""Generated code gets the name that its runtime gave it, or none."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import NOBODY, PROGRAMS, finish, line_of, margin, share

# A container's worth of namespaces, which also keeps the maps out of the machine's /tmp.
OWN_TMP = 'mount -t tmpfs none /tmp && exec "$@"'
CONTAINED = ["unshare", "-pfm", "--kill-child", "--mount-proc", "sh", "-c", OWN_TMP, "-"]


@pytest.fixture(name="runtime")
def make_runtime(lab):
    assert lab.cgroup
    lab.compile("jit", "jit.c", "-O0", "-fno-omit-frame-pointer")
    return lambda *script: start_runtime(lab, *script)


def start_runtime(lab, *script):
    """Returns at its first `wait`."""
    process = lab.spawn(*CONTAINED, "./jit", *script)
    process.file = process.stdout.readline().strip()
    assert process.stdout.readline() == "ready\n"
    return process


def go_on(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"


def names(lab, *options):
    rows = lab.rows("symbol", "--image", "[jit]", *options)
    assert sum(row["samples"] for row in rows) > 40
    return {row["symbol"]: row["percent"] for row in rows}


def test_a_map_is_read_in_its_container_and_outlives_it(lab, runtime):
    lab.start()
    finish(runtime("map", "load", "a name (with) spaces", "burn", 0.7, "wait"))
    for step in ("flush", "stop"):
        lab.everprof(step)
        assert list(names(lab)) == ["a name (with) spaces"]
    lab.everprof("check")


def test_a_runtime_that_was_running_before_the_start(lab, runtime):
    process = runtime("dump", "load", "early", "wait", "burn", 0.3, "wait")
    lab.start()
    go_on(process)
    lab.everprof("stop")
    assert list(names(lab)) == ["early"]


def test_a_reused_address_resolves_by_time_for_leaves_and_callers(lab, runtime):
    lab.start("--stacks", "fp", "--slice", "1h")
    script = ["load", "first", "burn", 0.4, "load", "second", "burn", 0.4, "wait"]
    process = runtime("dump", *script)
    lab.everprof("flush")
    finish(process)
    (lab.dir / process.file).unlink()
    lab.everprof("stop")

    found = names(lab)
    assert set(found) == {"first", "second"}
    assert found["first"] == pytest.approx(50, abs=margin(50, 200))
    folded = lab.everprof("export", "--format", "folded").stdout
    calls = [int(re.search(rf";burn;{name};helper (\d+)", folded)[1]) for name in found]
    assert 100 * calls[0] / sum(calls) == pytest.approx(50, abs=margin(50, 200))
    assert share(lab.rows("line", "--symbol", "second"), file="second", line=7) > 95
    listing = lab.everprof("annotate", "--assembly", "--symbol", "second").stdout
    assert re.search(r"\b(dec|subs) ", listing)


def test_a_plain_map_flags_a_reused_address(lab, runtime):
    lab.start("--slice", "1h")
    first = ["load", "first", "burn", 0.3, "wait"]
    second = ["burn", 0.15, "load", "second", "burn", 0.15, "wait", "burn", 0.3, "wait"]
    process = runtime("map", *first, *second)
    for mark in ("alone", "both"):
        lab.everprof("mark", mark)
        go_on(process)
    lab.everprof("stop")
    assert list(names(lab, "--until", "alone")) == ["first"]
    assert list(names(lab, "--since", "alone", "--until", "both")) == ["[ambiguous] second | first"]
    assert list(names(lab, "--since", "both")) == ["second"]


def test_a_map_that_is_written_at_exit_names_earlier_samples(lab, runtime):
    lab.start()
    process = lab.waiting(*CONTAINED, "./jit", "quiet", "burn", 0.3, "wait", "map", "tell", "late")
    lab.everprof("flush")
    assert list(names(lab)) == [None]
    finish(process)
    lab.everprof("stop")
    assert list(names(lab)) == ["late"]


def test_a_dump_never_names_what_ran_before_its_record(lab, runtime):
    lab.start()
    process = runtime("dump", "quiet", "burn", 0.3, "wait", "load", "next", "burn", 0.3, "wait")
    lab.everprof("mark", "loaded")
    go_on(process)
    lab.everprof("stop")
    assert list(names(lab, "--until", "loaded")) == [None]
    assert list(names(lab, "--since", "loaded")) == ["next"]


def spoil_by_owner(path):
    os.chown(path, NOBODY, NOBODY)


def spoil_by_age(path):
    os.utime(path, (path.stat().st_mtime - 60,) * 2)


def spoil_by_link(path):
    path.rename(path.with_name("elsewhere"))
    path.symlink_to("elsewhere")


def spoil_by_fifo(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize("spoil", [spoil_by_owner, spoil_by_age, spoil_by_link, spoil_by_fifo])
def test_a_map_that_is_not_the_process_s_own_is_ignored(lab, runtime, spoil):
    lab.start()
    process = runtime("map", "load", "planted", "wait", "burn", 0.2, "wait")
    spoil(Path(f"/proc/{process.pid}/root{process.file}"))
    go_on(process)
    lab.everprof("stop")
    assert list(names(lab)) == [None]


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_long_file_with_a_torn_end(lab, runtime, kind):
    lab.start()
    process = runtime(kind, "junk", 600000, "load", "real", "wait", "burn", 0.2, "wait")
    home = f"/proc/{process.pid}/root" if kind == "map" else lab.dir
    with open(f"{home}/{process.file}", "ab") as file:
        file.write(b"zz not a line\n\0\xff\n-1 -1 x\n12")
    go_on(process)
    lab.everprof("stop")
    assert list(names(lab)) == ["real"]


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(lab, flag):
    source = PROGRAMS / "busy.js"
    assert lab.cgroup
    lab.record("node", flag, source, options=["--slice", "500ms"])
    for pid in {row["pid"] for row in lab.rows("pid")}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        (lab.dir / f"jit-{pid}.dump").unlink(missing_ok=True)
    found = names(lab)
    assert sum(percent for name, percent in found.items() if "hotLoop" in str(name)) > 80
    assert found.get(None, 0) < 2
    if flag == "--perf-prof":
        rows = lab.rows("line", "--symbol", "*hotLoop*")
        assert share(rows, file=str(source), line=line_of(source, "HOT")) > 80
        assert "sum * 31" in lab.everprof("annotate", "--source", "--assembly").stdout


@pytest.mark.plain
def test_java(lab):
    lab.call("javac", "-d", ".", PROGRAMS / "Busy.java")
    lab.start("--slice", "500ms")
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    flags.append("-XX:CompileCommand=dontinline,Busy::hotLoop")
    lab.run(*CONTAINED, "sh", "-c", f"cp *.class /tmp; cd /tmp; exec java {' '.join(flags)} Busy")
    lab.everprof("stop")
    found = names(lab)
    assert sum(percent for name, percent in found.items() if "Busy.hotLoop" in str(name)) > 80
    assert found.get(None, 0) < 2


def test_a_map_of_a_terabyte_of_holes_is_given_up(lab, runtime):
    command = [lab.prefix / "sbin/everprofd", "--cgroup", lab.cgroup.path, "-F", 2000]
    daemon = lab.spawn(*command, stderr=subprocess.PIPE, preexec_fn=None)
    assert "sampling" in daemon.stderr.readline()
    process = runtime("map", "load", "planted", "wait", "burn", 0.2, "wait")
    os.truncate(f"/proc/{process.pid}/root{process.file}", 1 << 40)
    go_on(process)
    lab.everprof("stop")
    assert "without an entry" in daemon.stderr.read()
    assert list(names(lab)) == [None]
