"""Breakpoints that fire faster than their stacks can be kept, and inside the kernel.

These need the daemon to get a CPU while the program runs. The counts are exact."""

import re

from support.breakpoints import counts, record

OWN_FRAMES = re.compile(
    r"exc_debug|do_debug|notify_die|perf_(bp|swevent|trace|callchain)|traceiter"
)


def test_no_write_is_lost_when_the_stacks_overflow_and_none_gets_anothers_stack(lab):
    program = lab.compile("watched", "watched.c")
    record(lab, "mem:counter:w", program, "nested", 20000, options=["--max-memory", "16M"])
    assert counts(lab) == {"writer": 20000}
    lines = lab.everprof("export").stdout.splitlines()
    stacks = {line.rsplit(" ", 1)[0].split("main;")[-1]: int(line.split()[-1]) for line in lines}
    assert set(stacks) <= {"often;writer", "seldom;writer", "watched;[truncated];writer"}
    assert 30 < stacks["often;writer"] <= 15000 and 10 < stacks["seldom;writer"] <= 5000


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
