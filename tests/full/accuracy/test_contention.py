"""c2c's estimate, on threads that really contend.

Each thread has some 1,000 samples in a loop that does nothing but use the line, so a verdict has no
chance to speak of going wrong."""

import os

import pytest


def estimate(lab, program, mode):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("the hardware has one CPU")
    # With the timer named, that is used whatever else the machine has.
    lab.record(program, mode, 500, options=["--memory", "-e", "cpu-clock"])
    report = lab.json("c2c")
    assert report["estimate"]
    return report["lines"]


def test_false_true_and_no_sharing(lab):
    program = lab.compile("sharing", "sharing.c")
    for mode, expected in (("false", ("together", "false")), ("atomic", ("references", "true"))):
        line = estimate(lab, program, mode)[0]
        assert (line["symbol"], line["sharing"]) == expected
    for mode in ("padded", "reading"):
        assert estimate(lab, program, mode) == []
