"""Stacks that a timer samples in real programs.

Fewer than one stack in 200 is cut short in these workloads. With a bound of 2 or 3 in 100, and at
least 300 stacks, chance fails a test less than once in a thousand runs at that least number, and
once in a million at the usual one."""

import os
import re
import signal

import pytest

from support import WORKLOAD, wait_until
from support.stacks import ENTRY, build, check, stacks


def test_openssl_assembly(lab):
    for what in (["-evp", "chacha20"], ["-evp", "aes-128-gcm"], ["sha512"], ["rsa2048"]):
        lab.record("openssl", "speed", "-seconds", 1, "-bytes", 16384, *what)
        counts = lab.json("report")["stacks"]
        assert counts["whole"] > 0.98 * (sum(counts.values()) - counts["kernel_only"]) > 300


def test_a_table_of_three_million_rows(lab):
    pairs = "push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8"
    (lab.dir / "huge.s").write_text(
        f".globl huge\n.type huge, @function\nhuge: .cfi_startproc\n.rept 1500000\n{pairs}\n.endr\n"
        'ret\n.cfi_endproc\n.size huge, . - huge\n.section .note.GNU-stack, ""\n'
    )
    (lab.dir / "main.c").write_text("void huge(); int main() { for (int i = 999; i--;) huge(); }")
    lab.record(lab.compile("huge", lab.dir / "main.c", "huge.s", "-g0"))
    check(stacks(lab), "huge", ENTRY + "huge", least=200)


def test_short_processes_get_stacks_and_exec_is_not_cut_short(lab):
    lab.start()
    lab.run("sh", "-c", "for i in $(seq 1500); do /bin/true; done")
    lab.everprof("flush")
    status = lab.json("status")
    lab.everprof("stop")
    counts = lab.json("report")["stacks"]
    tried = sum(counts.values()) - counts["kernel_only"]
    assert counts["whole"] > 0.97 * tried > 200 and counts["kernel_only"] > 20
    assert status["stacks"] == "unwind" and status["stacks_whole"] > 0.97 * status["stacks_tried"]
    check(stacks(lab, "--app", "true"), "_dl_start", "_start;_dl_start")


def test_overload_costs_stacks_before_samples_and_passes(lab):
    """With a modifier, the kernel takes the samples itself, and not our BPF program."""
    program = build(lab)
    pid = lab.start("-e", "cpu-clock:i", "--slice", "100ms")
    lab.run(program, "plain")

    def stalled(*cases):
        os.kill(pid, signal.SIGSTOP)
        lab.run(program, *cases)
        os.kill(pid, signal.SIGCONT)
        lab.everprof("flush")
        return lab.json("report")

    once = stalled(*["plain"] * 15)  # overflows the ring of stacks
    wait_until(lambda: not lab.json("status")["shedding"], "the end of the brief shedding")
    first = stalled(*["plain"] * 5)  # overflows it again, so stacks are shed for longer
    second = stalled(*["plain"] * 5)
    assert first["lost"] > once["lost"] > 0 and second["lost"] == first["lost"]
    assert second["stacks"]["cut_overload"] > first["stacks"]["cut_overload"] + 700
    assert "overload" in lab.everprof("status").stdout

    def recovered():
        lab.run(program, "plain")
        lab.everprof("flush")
        return lab.json("report")["stacks"]["whole"] > second["stacks"]["whole"] + 100

    wait_until(recovered, "stacks to come back")


def test_the_mixed_workload_has_whole_stacks(lab):
    lab.start("-F", 999)
    lab.run(WORKLOAD, 6)
    lab.everprof("stop")
    counts = lab.json("report")["stacks"]
    assert counts["whole"] > 0.98 * (sum(counts.values()) - counts["kernel_only"]) > 1000


def test_a_kernel_copy_routine_is_split_between_its_user_callers(lab):
    """With 4,000 samples, 3 points are 4.4 standard deviations: 1 in 90,000."""
    lab.record(build(lab), "copies")
    hottest = lab.rows("image,symbol", "--comm", "copies")[0]
    assert hottest["image"] == "[kernel]" and hottest["samples"] > 1900
    found = stacks(lab, "--symbol", hottest["symbol"])
    for caller, percent in (("three_quarters", 75), ("one_quarter", 25)):
        samples = sum(n for s, n in found.items() if re.match(f"{ENTRY}copies;{caller};", s))
        assert 100 * samples / hottest["samples"] == pytest.approx(percent, abs=3)
