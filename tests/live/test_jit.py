"""Generated code gets the name that its runtime gave it, or none."""

import os
import re
from pathlib import Path

import pytest

from support import NOBODY, count, finish, go_on, need_root
from support.jit import CONTAINED, names, start_runtime
from support.lab import EVERY_FAULT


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
