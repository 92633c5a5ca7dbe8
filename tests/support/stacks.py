"""Folded stacks, and the program whose frames are hard to unwind."""

import re
from collections import Counter

ENTRY = r"_start;__libc_start_main\w*;__libc_start_call_main;main;"


def stacks(lab, *selection):
    """Samples by stack, without the thread's name."""
    found = Counter()
    for line in lab.everprof("export", *selection).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[stack.split(";", 1)[1]] += int(count)
    return found


def check(found, passing, pattern, least=20, share=1.0):
    """Those that pass through a function must match the pattern from their start."""
    chosen = {s: n for s, n in found.items() if re.search(f"(^|;)({passing})(;|$)", s)}
    wrong = {s: n for s, n in chosen.items() if not re.match(pattern, s)}
    count, mistakes = sum(chosen.values()), sum(wrong.values())
    assert count >= least, found.most_common(5)
    assert mistakes <= (1 - share) * count, Counter(wrong).most_common(5)


def build(lab, *options, name="stacks", **more):
    return lab.compile(name, "stacks.c", "-fno-builtin", *options, **more)


def build_stepped(lab, *options, **more):
    return build(lab, "-DSTEPPED", *options, **more)
