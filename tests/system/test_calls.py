"""Trees, totals, call sites, flame graphs, and time off the CPU."""

import os
import csv
import io
import re
import shutil
from xml.etree import ElementTree

import pytest

from support import PROGRAMS, become_nobody, finish, line_of, margin

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def calls(module_lab):
    program = module_lab.compile("stacks", "stacks.c")
    module_lab.record(program, "copies", "deep", "plain", "realigned")
    return module_lab


def walk(rows, branches):
    for row in rows:
        yield row
        yield from walk(row[branches], branches)


def path(row, branches):
    """The names along the hottest branches."""
    return [row["symbol"]] + (path(row[branches][0], branches) if row[branches] else [])


def test_a_kernel_copy_routine_is_split_between_its_user_callers(calls):
    hottest = calls.rows("image,symbol", "--comm", "copies")[0]
    assert hottest["image"] == "[kernel]"
    (tree,) = calls.rows("image,symbol", "--symbol", hottest["symbol"], "--callers")
    assert tree["samples"] == hottest["samples"] and tree["total_percent"] == 100
    shares = {row["symbol"]: row["total_percent"] for row in walk([tree], "callers")}
    assert margin(25, tree["total_samples"]) < 4
    assert shares["three_quarters"] == pytest.approx(75, abs=3)
    assert shares["one_quarter"] == pytest.approx(25, abs=3)
    text = calls.everprof("report", "--symbol", hottest["symbol"], "--callers").stdout
    assert re.search(r"\|- three_quarters\n.*\|  copies\n(.*\n)+.*`- one_quarter", text)


def test_recursion_counts_once(calls):
    samples = calls.json("report", "--comm", "deep")["samples"]
    rows = calls.rows("symbol", "--comm", "deep", "--total", "--threshold", 0)
    totals = {row["symbol"]: row for row in rows}
    assert 0.95 * samples < totals["recurse"]["total_samples"] <= samples
    assert sum(row["samples"] for row in rows) == samples
    (tree,) = calls.rows("symbol", "--focus", "deep", "--callees")
    assert path(tree, "callees")[:3] == ["deep", "recurse", "spin"]
    (tree,) = calls.rows("symbol", "--focus", "recurse", "--callers")
    assert path(tree, "callers")[:3] == ["recurse", "deep", "main"]


def test_a_tree_adds_up_in_every_format(calls):
    report = calls.json("report", "--callees", "--threshold", 0)
    rows = list(walk(report["rows"], "callees"))
    assert sum(row["total_samples"] for row in report["rows"]) == report["samples"]
    for row in rows:
        below = sum(callee["total_samples"] for callee in row["callees"])
        assert row["total_samples"] == row["samples"] + below
    text = calls.everprof("report", "--callees", "--threshold", 0, "--format", "csv").stdout
    flat = [(int(r["depth"]), int(r["total_samples"])) for r in csv.DictReader(io.StringIO(text))]
    assert flat == [(row["depth"], row["total_samples"]) for row in rows]
    pruned = list(walk(calls.rows("symbol", "--callees", "-t", 20, "--depth", 4), "callees"))
    assert all(row["total_percent"] >= 20 and row["depth"] <= 4 for row in pruned)
    assert pruned[-1]["symbol"] == "copies"


def test_hiding_focus_and_inlined_frames(calls):
    (tree,) = calls.rows("symbol", "--symbol", "plain", "--callees", "--inline")
    assert path(tree, "callees")[:3] == ["plain", "inlined_between", "spin"]
    assert tree["callees"][0]["inlined"] and not tree["inlined"]
    top = calls.rows("symbol", "--focus", "realigned", "--hide", "spin")[0]
    assert top["symbol"] == "realign_and_grow" and top["percent"] > 90
    folded = calls.everprof("export", "--comm", "plain", "--inline", "--hide", "__libc*").stdout
    assert "plain;_start;main;plain;inlined_between;spin " in folded


def test_annotate_shows_what_calls_cost(calls):
    totals = {row["symbol"]: row["total_samples"] for row in calls.rows("symbol", "--total")}
    (function,) = calls.json("annotate", "--symbol", "plain", "-s", "-a")["functions"]
    line = max(function["lines"], key=lambda line: line["callee_samples"])
    call = max(function["instructions"], key=lambda line: line["callee_samples"])
    assert line["line"] == line_of(PROGRAMS / "stacks.c", "CALL") and "<spin>" in call["text"]
    assert line["callee_samples"] == call["callee_samples"] == totals["plain"] - function["samples"]
    (function,) = calls.json("annotate", "--symbol", "recurse", "--image", "stacks")["functions"]
    assert 0 < max(line["callee_samples"] for line in function["lines"]) <= totals["recurse"]
    text = calls.everprof("annotate", "--symbol", "plain").stdout
    assert re.search(rf"callees.*\n(.*\n)+.* {line['callee_samples']} .*inlined_between\(\);", text)


def test_a_flame_graph_is_to_scale_and_keeps_names_as_text(lab):
    programs = lab.compile("stacks", "stacks.c"), lab.compile("<a&b>", "actor.c")
    lab.record("sh", "-c", '"$0" realigned; "$0" realigned thread; "$1" burn 0.1', *programs)
    lab.everprof("export", "-o", "flame.svg")
    boxes = {}
    for frame in ElementTree.parse(lab.dir / "flame.svg").iter(f"{SVG}g"):
        name, count = re.match(r"(.*) \(([\d,]+) sam", frame.find(f"{SVG}title").text).groups()
        boxes[name] = int(count.replace(",", "")), frame.find(f"{SVG}rect").attrib
    samples, whole = boxes["all"]
    assert samples == lab.json("report")["samples"]
    for name in ("realign_and_grow", "thread_main"):
        count, box = boxes[name]
        assert float(box["width"]) / float(whole["width"]) == pytest.approx(count / samples, 0.05)
        assert float(box["y"]) < float(whole["y"])
    assert boxes["<a&b>"][0] > 100


def test_trees_need_stacks(lab):
    lab.record(lab.compile("stacks", "stacks.c"), "plain", options=["--stacks", "none"])
    assert "--stacks unwind" in lab.everprof("report", "--callers", status=1).stderr
    assert "plain;[truncated];spin " in lab.everprof("export").stdout


def watch_waiter(lab, storm):
    """Gives the seconds that it spent in each way, and the switches of the storm beside it."""
    waiter = lab.compile("waiter", "waiter.c")
    lab.start("-F", 999, "-e", "off-cpu", "-e", "cpu-clock")
    # Preemption would add rare long waits, whose estimate is too noisy to assert on.
    urgent = ["nice", "-n", -20, waiter]
    cpus = os.sched_getaffinity(0)
    apart = ["taskset", "-c", max(cpus)] if storm else []
    others = lab.spawn("taskset", "-c", min(cpus), *urgent, "storm", 3) if storm else None
    spent = [float(word) for word in lab.run(*apart, *urgent).stdout.split()]
    switches = int(others.communicate()[0]) if storm else 0
    lab.everprof("stop")
    return spent, switches


@pytest.mark.parametrize("storm", [False, True])
def test_sleeping_locking_and_computing_come_out_in_their_shares(lab, storm):
    # A daemon that the machine holds up for 0.2 s gives up a second of stacks, and says so. Only
    # that is tried again; if the workload itself causes it, every try ends that way.
    for _ in range(3):
        spent, switches = watch_waiter(lab, storm)
        if not lab.json("report")["stacks"]["cut_overload"]:
            break
        shutil.rmtree(lab.db)
    else:
        pytest.fail("the daemon shed stacks in three runs out of three")
    report = lab.json("report", "--total", "--comm", "waiter")
    seen = [
        sum(row["total_cpu_seconds"] for row in report["rows"] if row["symbol"] == name)
        for name in ("sleeps", "locks", "computes")
    ]
    assert sum(seen) == pytest.approx(sum(spent), rel=0.1)
    assert [100 * s / sum(seen) for s in seen] == pytest.approx(
        [100 * s / sum(spent) for s in spent], abs=3
    )
    if storm:
        (row,) = lab.rows("comm", "--comm", "storm", "--event", "off-cpu")
        assert switches > 10000 and 2 < row["cpu_seconds"] < 7


@pytest.mark.parametrize("stacks", ["unwind", "fp", "none"])
def test_a_long_wait_counts_while_it_lasts(lab, stacks):
    lab.start("-F", 99, "-e", "off-cpu", "--stacks", stacks)
    sleeper = lab.waiting(lab.compile("actor", "actor.c"), "wait")  # perhaps its only switch
    lab.everprof("mark", "one")
    lab.call("sleep", 0.5)
    lab.everprof("mark", "two")
    report = lab.json("report", "--by", "app", "--since", "one", "--until", "two")
    assert report["rows"][0]["cpu_seconds"] == pytest.approx(report["covered_seconds"], abs=0.03)
    finish(sleeper)


def test_off_cpu_without_root_names_what_it_needs(lab):
    done = lab.everprof("record", "-e", "off-cpu", "true", preexec_fn=become_nobody, status=1)
    assert "root" in done.stderr and not lab.db.exists()
