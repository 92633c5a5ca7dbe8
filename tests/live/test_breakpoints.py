"""Who touches this variable."""

import os
import re
import signal

import pytest

from support import PROGRAMS, become_nobody, finish, line_of, may_sample_as_nobody
from support.breakpoints import counts, record


@pytest.mark.parametrize("stacks", ["unwind", "fp", "none"])
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_777_writes_are_777_samples_on_their_line(lab, stacks, user):
    program = lab.compile("watched", "watched.c")
    if user == "nobody":
        may_sample_as_nobody()
    more = {"preexec_fn": become_nobody} if user == "nobody" else {}
    options = ["-c", 1, "--stacks", stacks]
    record(lab, "mem:counter:w", program, "write", 777, "read", 50, options=options, **more)
    assert counts(lab) == {"writer": 777}
    assert counts(lab, "line") == {line_of(PROGRAMS / "watched.c", "WRITE"): 777}


@pytest.mark.parametrize("options", ["-static", "-m32 -idirafter /usr/include/x86_64-linux-gnu"])
def test_other_builds(lab, options):
    record(lab, "mem:counter:w", lab.compile("w", "watched.c", *options.split()), "write", 777)
    assert counts(lab) == {"writer": 777}


def test_by_address_through_a_shell_and_with_reads(lab):
    program = lab.compile("watched", "watched.c", "-no-pie")
    address = re.search(r"(\w+) B counter", lab.call("nm", program).stdout)[1]
    script = f"{program} write 777 read 50"
    record(lab, f"MEM:0x{address}/8:W", "sh", "-c", script)
    assert counts(lab) == {"writer": 777}
    record(lab, f"mem:0x{address}", "sh", "-c", script)
    assert counts(lab) == {"writer": 777, "reader": 50}


def test_a_stopped_daemon_loses_stacks_and_no_faults(lab):
    program = lab.compile("watched", "watched.c")
    pid = lab.start("-e", "page-faults", "-c", 1, "--max-memory", "64M")
    os.kill(pid, signal.SIGSTOP)
    lab.run(program, "fault", 5000)
    os.kill(pid, signal.SIGCONT)
    lab.everprof("flush")
    lab.run(program, "fault", 20)
    lab.everprof("stop")
    assert counts(lab, "symbol", "--symbol", "toucher") == {"toucher": 5020}
    lines = lab.everprof("export", "--symbol", "toucher").stdout.splitlines()
    stacks = {"main;" in line: int(line.split()[-1]) for line in lines}
    assert stacks[True] >= 20 and stacks[False] > 4000


def test_threads_execution_and_four_at_once(lab):
    program = lab.compile("watched", "watched.c")
    events = "mem:counter:w,mem:writer:x,mem:table+3/1:w,mem:table:w"
    done = record(lab, events, program, "threads", 400, "table", 640)
    assert "table has 64 bytes" in done.stderr and "too few debug registers" in done.stderr
    assert counts(lab, "event") == dict(zip(events.split(","), (400, 400, 10, 80)))
    done = record(lab, events + ",mem:sink:w", program, status=1)
    assert "debug registers are all in use" in done.stderr


def test_a_librarys_variable_and_a_cpp_one(lab):
    (lab.dir / "lib.cpp").write_text(
        "namespace ns { volatile int hits; }\n"
        'extern "C" void hit(int n) { static volatile int calls; calls = 1;'
        " while (n--) ns::hits = n; }"
    )
    (lab.dir / "main.c").write_text("void hit(int); int main(void) { hit(77); return 3; }")
    lab.compile("libhit.so", lab.dir / "lib.cpp", "-shared", "-fPIC", compiler="g++")
    program = lab.compile("main", lab.dir / "main.c", lab.dir / "libhit.so")
    for event, count in (("mem:ns::hits:w", 77), ("mem:hit::calls:w", 1)):
        record(lab, event, program, status=3)
        assert counts(lab) == {"hit": count}


def test_a_running_process(lab):
    process = lab.waiting(lab.compile("watched", "watched.c"), "wait", 1, "write", 777)
    words = [lab.program, "record", "--cgroup", lab.cgroup.path, "-e", "mem:counter:w"]
    recorder = lab.spawn(
        "sh", "-c", '"$@" 2>&1', "-", *words, "--pid", process.pid, preexec_fn=None
    )
    assert "sampling pid" in recorder.stdout.readline()
    finish(process)
    finish(recorder)
    assert counts(lab) == {"writer": 777}


@pytest.mark.parametrize(
    "event,status,words",
    [
        ("mem:absent:w", 1, "no symbol absent"),
        ("mem:writer:w", 2, "write mem:writer:x"),
        ("mem:errno:w", 1, "another address in each thread"),
    ],
)
def test_a_symbol_that_cannot_be_watched_leaves_the_program_unrun(lab, event, status, words):
    program = lab.compile("watched", "watched.c")
    done = record(lab, event, program, "wait", 1, status=status)
    assert words in done.stderr and not done.stdout and not lab.db.exists()
