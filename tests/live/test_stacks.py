"""Stacks as the real kernel copies them. A breakpoint takes one sample in each hard case.
tests/replay has every instruction of them."""

import re
import resource

from support import become_nobody, may_sample_as_nobody
from support.breakpoints import record
from support.lab import EVERY_FAULT
from support.stacks import ENTRY, build, stacks

CASES = {
    "last_call": ENTRY + "last_call;ends_in_a_call;spin_and_exit;spin",
    "signalled": ENTRY + "signalled;await_signal;interrupted;__restore_rt;handler;spin",
    "alternate": r"\[truncated\];interrupted;__restore_rt;handler;spin",
    "realigned": ENTRY + "realigned;realign_and_grow;spin",
    "cloned": r"\w*clone;cloned_start;spin",
    "thread": r"\w*clone3?;start_thread;thread_main;spin",
    "coroutine": "__start_context;coroutine_main;spin",
    "deep": ENTRY + "deep;(recurse;){600}spin",
    "wide": r"\[truncated\];(recurse_widely;){5,20}spin",
}


def only_stack(lab, *selection):
    ((stack, samples),) = stacks(lab, *selection).items()
    assert samples == 1
    return stack


def test_the_hard_cases(lab):
    record(lab, "mem:spin:x", build(lab), *CASES)
    for case, pattern in CASES.items():
        assert re.fullmatch(pattern, only_stack(lab, "--comm", case)), case


def test_the_kernels_frames_are_joined_to_their_user_callers(lab):
    """The kernel itself touches the pages into which it reads zeroes."""
    program = lab.toucher("actor", "-O0", "-fno-omit-frame-pointer")
    for mode, start in (("unwind", ENTRY), ("fp", r"\[truncated\];.*main;")):
        lab.record(program, "nest", 20, "kernel", 0.001, options=[*EVERY_FAULT, "--stacks", mode])
        nested = stacks(lab, "--symbol", "own_work")
        assert [n for s, n in nested.items() if re.match(start + "act;outer;middle;", s)] == [20]
        reading = stacks(lab, "--focus", "vfs_read")
        assert reading and all(re.match(start + "act;.*;vfs_read;", stack) for stack in reading)


def test_little_locked_memory_shrinks_the_copy_and_says_so(lab):
    def confine():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
        become_nobody()

    may_sample_as_nobody()
    done = lab.everprof("record", "--", build(lab), "plain", "plain", preexec_fn=confine)
    assert "of each stack is copied" in done.stderr and "perf_event_mlock_kb" in done.stderr
    # The first samples always find room.
    assert any(re.fullmatch(ENTRY + "plain;spin", stack) for stack in stacks(lab))
