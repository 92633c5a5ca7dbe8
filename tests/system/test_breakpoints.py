"""Who touches this variable, and call chains without the profiler's own frames."""

import os
import re

import pytest

from support import BUILD, PROGRAMS, become_nobody, finish, line_of, may_sample_as_nobody, shared

OWN_FRAMES = re.compile(
    r"exc_debug|do_debug|notify_die|perf_(bp|swevent|trace|callchain)|traceiter"
)


def record(lab, event, *command, options=(), **more):
    where = ["--cgroup", lab.cgroup.path] if os.geteuid() == 0 and not more else []
    return lab.everprof("record", *where, "-e", event, *options, "--", *command, **more)


def counts(lab, keys="symbol", *options):
    report = lab.json("report", "--by", keys, *options)
    assert report["lost"] == 0
    return {row[keys]: row["samples"] for row in report["rows"]}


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


def test_no_write_is_lost_when_the_stacks_overflow_and_none_gets_anothers_stack(lab):
    program = lab.compile("watched", "watched.c")
    record(lab, "mem:counter:w", program, "nested", 20000, options=["--max-memory", "16M"])
    assert counts(lab) == {"writer": 20000}
    lines = lab.everprof("export").stdout.splitlines()
    stacks = {line.rsplit(" ", 1)[0].split("main;")[-1]: int(line.split()[-1]) for line in lines}
    assert set(stacks) <= {"often;writer", "seldom;writer", "watched;[truncated];writer"}
    assert 30 < stacks["often;writer"] <= 15000 and 10 < stacks["seldom;writer"] <= 5000


def test_a_stopped_daemon_loses_stacks_and_no_faults(lab):
    program = lab.compile("watched", "watched.c")
    pid = lab.start("-e", "page-faults", "-c", 1, "--max-memory", "64M")
    os.kill(pid, 19)
    lab.run(program, "fault", 5000)
    os.kill(pid, 18)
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


def test_the_kernels_writes_on_request_and_no_frame_of_the_profiler(lab):
    (lab.dir / "k.c").write_text(
        "#include <unistd.h>\n#include <fcntl.h>\nvolatile char byte;\n"
        'int main(void) { int fd = open("/dev/urandom", 0); for (int i = 0; i < 5000; i++)'
        " { byte = 1; if (read(fd, (void *)&byte, 1) != 1) return 1; } }"
    )
    events = "mem:byte:w:uk,cpu-clock/freq=5000/,raw_syscalls:sys_enter"
    record(lab, events, lab.compile("k", lab.dir / "k.c"))
    assert counts(lab, "image", "--event", "mem:*")["[kernel]"] >= 5000
    assert counts(lab, "symbol", "--event", "mem:*")["main"] == 5000
    for event in ("mem:*", "cpu-clock", "raw_syscalls:*"):
        stacks = lab.everprof("export", "--event", event).stdout
        assert ";main" in stacks and not OWN_FRAMES.search(stacks)


def test_the_chain_of_the_listing_keeps_only_the_programs_frame(lab):
    lines = shared("listings/callchain.txt").read_text().splitlines()
    *own, program = [line.split()[-1] for line in lines[2:]]
    assert len(own) > 10
    places = {
        name: 0xFFFFFFFF81000000 + 0x100 * i for i, name in enumerate([*own, "do_unmap", "z"])
    }
    (lab.dir / "kallsyms").write_text("".join(f"{at:x} T {name}\n" for name, at in places.items()))
    chain = [f"{places[name] + 8:x}" for name in own]
    inside, outside = f"{places['do_unmap'] + 8:x}", "401008"

    def strip(kind, ip, *frames):
        return lab.call(BUILD / "strip-chain", "kallsyms", kind, ip, *frames).stdout.split()

    assert program == "munmap"
    assert strip("breakpoint", chain[0], *chain, outside) == ["user", outside, outside]
    assert strip("breakpoint", outside, *chain, outside) == ["user", outside, outside]
    for kind in ("breakpoint", "timer"):
        kept = strip(kind, chain[0], *chain, inside, outside)
        assert kept == ["kernel", inside, inside, outside]
    innocent = [chain[0], inside, outside]
    assert strip("breakpoint", chain[0], *innocent) == ["kernel", chain[0], *innocent]
