"""Generated code gets the name that its runtime gave it, or none."""

import os
import re
import time
from pathlib import Path

import pytest

from support import NOBODY, count, finish, go_on, need_root, wait_until
from support.jit import CONTAINED, names, start_runtime
from support.lab import EVERY_FAULT
from support.perfdata import perf
from support.stacks import ENTRY, stacks


def test_a_map_is_read_in_its_container_and_outlives_it(lab):
    lab.start(*EVERY_FAULT)
    script = ["load", "a name (with) spaces", "touch", 200, "wait", "touch", 100]
    process = start_runtime(lab, "map", *script)
    lab.everprof("flush")
    finish(process)
    for step in ("flush", "stop"):
        lab.everprof(step)
        assert names(lab) == {"a name (with) spaces": 300}
    lab.everprof("check")


def test_a_runtime_that_was_running_before_the_start(lab):
    process = start_runtime(lab, "dump", "load", "early", "wait", "touch", 300, "wait")
    lab.start(*EVERY_FAULT)
    go_on(process)
    lab.everprof("stop")
    assert names(lab) == {"early": 300}


def test_a_reused_address_resolves_by_time_for_leaves_and_callers(lab):
    lab.start(*EVERY_FAULT, "--stacks", "fp", "--slice", "1h")
    script = ["load", "first", "touch", 300, "load", "second", "touch", 200, "wait"]
    process = start_runtime(lab, "dump", *script)
    lab.everprof("flush")
    finish(process)
    (lab.dir / process.file).unlink()
    lab.everprof("stop")

    assert names(lab) == {"first": 300, "second": 200}
    folded = lab.everprof("export", "--format", "folded").stdout
    calls = [int(re.search(rf";touch;{name};helper (\d+)", folded)[1]) for name in names(lab)]
    assert calls == [300, 200]
    assert count(lab.rows("line", "--symbol", "second"), file="second", line=7) == 200
    listing = lab.everprof("annotate", "--assembly", "--symbol", "second").stdout
    assert re.search(r"\b(movb|strb) ", listing)


def test_a_plain_map_flags_a_reused_address(lab):
    lab.start(*EVERY_FAULT, "--slice", "1h")
    first = ["load", "first", "touch", 300, "wait"]
    second = ["touch", 150, "load", "second", "touch", 150, "wait", "touch", 300, "wait"]
    process = start_runtime(lab, "map", *first, *second)
    for mark in ("alone", "both"):
        lab.everprof("mark", mark)
        go_on(process)
    lab.everprof("stop")
    assert names(lab, "--until", "alone") == {"first": 300}
    assert names(lab, "--since", "alone", "--until", "both") == {"[ambiguous] second | first": 300}
    assert names(lab, "--since", "both") == {"second": 300}


def test_a_map_that_is_written_at_exit_names_earlier_samples(lab):
    lab.start(*EVERY_FAULT)
    need_root()
    lab.compile("jit", "jit.c", "-O0", "-fno-omit-frame-pointer")
    process = lab.waiting(*CONTAINED, "./jit", "quiet", "touch", 300, "wait", "map", "tell", "late")
    lab.everprof("flush")
    assert names(lab) == {None: 300}
    finish(process)
    lab.everprof("stop")
    assert names(lab) == {"late": 300}


def test_a_dump_never_names_what_ran_before_its_record(lab):
    lab.start(*EVERY_FAULT)
    script = ["quiet", "touch", 300, "wait", "load", "next", "touch", 300, "wait"]
    process = start_runtime(lab, "dump", *script)
    lab.everprof("mark", "loaded")
    go_on(process)
    lab.everprof("stop")
    assert names(lab, "--until", "loaded") == {None: 300}
    assert names(lab, "--since", "loaded") == {"next": 300}


@pytest.mark.parametrize("kind", ["map", "dump"])
@pytest.mark.parametrize("change", [["fork"], ["fork", "fork"], ["nobody"]], ids=" ".join)
def test_a_worker_has_the_names_that_its_master_listed(lab, kind, change):
    lab.start(*EVERY_FAULT)
    start_runtime(lab, kind, "load", "listed", *change, "touch", 300, "wait")
    lab.everprof("stop")
    assert names(lab)["listed"] == 300


def test_a_worker_with_a_map_of_its_own_does_not_use_its_masters(lab):
    lab.start(*EVERY_FAULT)
    process = start_runtime(
        lab, "map", "load", "masters", "wait", "fork", "map", "load", "own", "touch", 300, "wait"
    )
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline().startswith("/tmp/") and process.stdout.readline() == "ready\n"
    lab.everprof("stop")
    assert names(lab) == {"own": 300}


@pytest.mark.parametrize("file", ["-", "code"], ids=["memfd", "file"])
def test_code_in_a_shared_file(lab, file):
    """A file with a name may be a library, until the daemon has looked at it."""
    lab.start(*EVERY_FAULT)
    script = ["share", file, "load", "shared", "touch", 1, "wait", "touch", 300, "wait"]
    process = start_runtime(lab, "map", *script)
    lab.everprof("mark", "known")
    go_on(process)
    lab.everprof("stop")
    assert names(lab, "--since", "known") == {"shared": 300}


def test_code_in_a_memfd_that_was_mapped_before_the_start(lab):
    script = ["share", "-", "load", "shared", "touch", 1, "wait", "touch", 300, "wait"]
    process = start_runtime(lab, "map", *script)
    lab.start(*EVERY_FAULT)
    go_on(process)
    lab.everprof("stop")
    assert names(lab) == {"shared": 300}


@pytest.mark.parametrize("is_late", [False, True])
def test_the_unwinding_records_of_a_dump(lab, is_late):
    lab.start(*EVERY_FAULT)
    early = ["load", "framed", "touch", 1] * is_late
    process = start_runtime(lab, "dump", *early, "wait", "frameless", "bare", "touch", 20, "wait")
    lab.everprof("flush")
    time_passes = time.monotonic() + 0.1  # the least between two readings
    wait_until(lambda: time.monotonic() > time_passes, "the next reading to be due")
    go_on(process)
    lab.everprof("stop")
    found = stacks(lab, "--symbol", "helper")
    assert [
        n for stack, n in found.items() if re.fullmatch(ENTRY + "touch;bare;helper", stack)
    ] == [20]


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_an_import_reads_the_files_that_are_still_there(lab, kind):
    need_root()
    program = lab.compile("jit", "jit.c", "-O0", "-fno-omit-frame-pointer")
    script = [kind, "load", "first", "touch", 30, "load", "second", "touch", 20]
    options = [*EVERY_FAULT, "-k", "mono", "-o", "perf.data"]
    file = lab.dir / perf(lab, "record", *options, "--", program, *script).strip()
    lab.exits.callback(file.unlink)
    lab.everprof("import", "perf.data")
    both = {"[ambiguous] second | first": 50}
    assert names(lab) == ({"first": 30, "second": 20} if kind == "dump" else both)
    os.utime(file, (file.stat().st_mtime + 3600,) * 2)
    assert "after the process" in lab.everprof("import", "perf.data", "--db", "later").stderr
    assert names(lab, "--db", "later") == {None: 50}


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
def test_a_map_that_is_not_the_process_s_own_is_ignored(lab, spoil):
    lab.start(*EVERY_FAULT)
    process = start_runtime(lab, "map", "load", "planted", "wait", "touch", 300, "wait")
    spoil(Path(f"/proc/{process.pid}/root{process.file}"))
    go_on(process)
    lab.everprof("stop")
    assert names(lab) == {None: 300}


def test_a_recorded_command_that_ends_at_once_has_its_names(lab):
    program = lab.compile("jit", "jit.c", "-O0", "-fno-omit-frame-pointer")
    done = lab.record(program, "map", "load", "brief", "touch", 20, options=EVERY_FAULT)
    os.unlink(done.stdout.strip())
    assert names(lab) == {"brief": 20}


@pytest.mark.parametrize("ends", [True, False])
def test_a_last_line_needs_no_newline_and_a_name_has_no_trailing_blanks(lab, ends):
    lab.start(*EVERY_FAULT, "--slice", "1h")
    process = start_runtime(lab, "map", "load", "last \t ", "chop", "touch", 100, "wait")
    lab.everprof("flush")
    if ends:
        finish(process)
    lab.everprof("stop")
    assert names(lab) == {"last": 100}
