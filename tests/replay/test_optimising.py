"""The exports for BOLT, clang and Go, as those tools read them."""

import collections
import itertools
import re

import pytest

from branches import successors
from support import PROGRAMS, stepper
from support.perfdata import ANY_BRANCH, CALL_STACK, BranchRecording, map_program

BOLT = "/usr/lib/llvm-19/bin/llvm-bolt"
DEPTH = 16
SOURCE = "optimised/guided.c"
pytestmark = pytest.mark.slow


def build(lab):
    flags = ["-fdebug-info-for-profiling", "-fno-pic"]
    other = lab.compile("other.o", SOURCE, "-c", "-DOTHER", *flags, compiler="clang")
    return lab.compile("guided", SOURCE, other, *flags, "-no-pie", "-Wl,-q", compiler="clang")


@pytest.fixture(scope="module")
def branches(module_lab):
    """Imports a recording with each stretch between two branches once, and gives the branches."""
    lab = module_lab
    program = build(lab)
    in_order = successors(program)
    steps = itertools.pairwise(step.ip for step in stepper.trace(lab, program))
    taken = [pair for pair in steps if pair not in in_order]
    made = BranchRecording()
    map_program(lab, made, program)
    windows = [taken[first:][:DEPTH] for first in range(0, len(taken) - 1, DEPTH - 1)]
    for time, window in enumerate(windows):
        made.sample(time + 1, window[-1][1], branches=window[::-1])
    made.import_into(lab)
    return windows


def bolt(lab, *options):
    """Gives what BOLT says, and the profile as it has matched it to its own basic blocks."""
    options = [*options, "-w", "seen.yaml", "--profile-format=yaml", "--reorder-blocks=ext-tsp"]
    done = lab.call(BOLT, "guided", "-o", "bolted", *options)
    said = done.stdout + done.stderr
    assert not re.search("invalid|stale|ignored", said), said
    lab.call("./bolted")
    return (lab.dir / "seen.yaml").read_text()


def test_bolt_takes_samples(lab):
    stepper.replay(lab, build(lab))
    lab.everprof("export", "-o", "guided.fdata")
    names = set(re.findall(r"name: +'?([\w/]+)", bolt(lab, "-data", "guided.fdata")))
    assert {"main", "other", "depth/1", "helper/1", "helper/2"} <= names


def flows(profile):
    """For each function, the count of each edge between two blocks."""
    found = {}
    for name, body in re.findall(r"- name: +(\S+)(.*?)(?=- name:|\Z)", profile, re.S):
        blocks = re.findall(r"- bid: +(\d+)\n(.*?)(?=- bid: +\d+\n|\Z)", body, re.S)
        for block, text in blocks:
            for successor, count in re.findall(r"bid: (\d+), cnt: ([1-9]\d*)", text):
                found[name, block, successor] = int(count)
    return found


def test_bolt_sees_the_same_flow_as_from_the_branches_themselves(module_lab, branches):
    lab = module_lab
    lines = collections.Counter()
    for window in branches:
        lines.update(f"B {source:x} {target:x} {{}} 0\n" for source, target in window)
        lines.update(f"F {a[1]:x} {b[0]:x} {{}}\n" for a, b in itertools.pairwise(window))
    (lab.dir / "raw.txt").write_text("".join(line.format(n) for line, n in lines.items()))
    theirs = flows(bolt(lab, "-p", "raw.txt", "--pa"))
    lab.everprof("export", "--format", "bolt", "-o", "ours")
    assert flows(bolt(lab, "-data", "ours")) == theirs and len(theirs) > 15


def test_llvm_gets_how_often_each_line_ran(module_lab, branches):
    lab = module_lab
    lab.everprof("export", "--format", "llvm", "-o", "text.prof")
    lab.call("llvm-profdata", "merge", "--sample", "text.prof", "-o", "binary.prof")
    text = (lab.dir / "text.prof").read_text()
    main = re.search(r"^main:.*\n((?: .*\n)*)", text, re.M)[1]
    source = (PROGRAMS / SOURCE).read_text().splitlines()
    first = source.index("int main(void)")

    def line(comment):
        (offset,) = (n - first for n, text in enumerate(source) if f"/* {comment} */" in text)
        return re.search(rf"^ {offset}(?:\.\d+)?: (.*)", main, re.M)[1].split()

    # A branch that two samples share is in both.
    assert line("always")[0] == "120" and line("always")[1].startswith("helper:12")
    assert line("a quarter")[0] == "30" and line("never") == ["0"]
    assert re.search(r"^other:\d+:3\d$", text, re.M)


def test_branch_records_change_no_report_and_survive_an_archive(module_lab, branches):
    lab = module_lab
    assert lab.counts("event") == {"cpu-clock:HG": len(branches)}
    lab.everprof("archive", "-o", "all.archive")
    exported = lab.everprof("export", "--format", "bolt").stdout
    assert lab.everprof("export", "--format", "bolt", "--db", "all.archive").stdout == exported
    assert lab.everprof("export", "--format", "bolt", "-e", "cpu*").stdout.startswith("no_lbr")


def test_bolt_needs_symbols(lab):
    named = build(lab)
    steps = stepper.trace(lab, named, most=100)
    made = BranchRecording(kinds=ANY_BRANCH | CALL_STACK)  # which says nothing of the flow
    lab.call("strip", named)
    map_program(lab, made, named)
    made.sample(1, steps[-1].ip, branches=[(steps[0].ip, steps[1].ip)] * 2)
    made.import_into(lab)
    assert not lab.counts("event", "-e", "branch-records/*")
    assert "--emit-relocs" in lab.everprof("export", "--format", "bolt", status=1).stderr
