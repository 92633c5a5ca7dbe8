"""Trees, totals, call sites and flame graphs."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest

from support import PROGRAMS, become_nobody, elf, line_of
from support.stacks import build_stepped
from support.stepper import trace

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def calls(module_lab):
    """The time goes to `spin`, and to the kernel below read(). `plain` and `recurse` have a
    little."""
    program = build_stepped(module_lab, "-no-pie")
    code = {name: range(at, at + size) for name, (at, size) in elf.symbols(program).items()}
    sampled = []
    for step in trace(module_lab, program, "copies", "deep", "plain", "realigned"):
        if step.ip in code["spin"]:
            sampled += [step] * 30
        elif step.ip >> 32 and step.callers[0] in code["read_zeroes"]:
            sampled += [step._replace(kernel=("clear_user", "vfs_read+1"))] * 30
        elif step.ip in code["plain"] or step.ip in code["recurse"] and len(step.callers) < 3:
            sampled.append(step)
    module_lab.machine.replay(sampled)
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
    assert (shares["three_quarters"], shares["one_quarter"]) == (75, 25)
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
    machine = lab.machine.start()
    process = machine.launch(lab.compile("stacks", "stacks.c"))
    process.run("_start;main;realign_and_grow;spin", 200).run("_start;thread_main;spin", 100)
    machine.launch(lab.compile("<a&b>", "actor.c")).run("_start;own_work", 100)
    machine.stop()
    lab.everprof("export", "-o", "flame.svg")
    boxes = {}
    for frame in ElementTree.parse(lab.dir / "flame.svg").iter(f"{SVG}g"):
        name, count = re.match(r"(.*) \(([\d,]+) sam", frame.find(f"{SVG}title").text).groups()
        boxes[name] = int(count.replace(",", "")), frame.find(f"{SVG}rect").attrib
    samples, whole = boxes["all"]
    assert samples == 400
    for name, expected in (("realign_and_grow", 200), ("thread_main", 100), ("<a&b>", 100)):
        count, box = boxes[name]
        assert count == expected and float(box["y"]) < float(whole["y"])
        assert float(box["width"]) / float(whole["width"]) == pytest.approx(count / samples, 0.001)


def test_trees_need_stacks(lab):
    program = lab.compile("stacks", "stacks.c")
    lab.machine.record(program, "main;plain;spin", options=["--stacks", "none"])
    assert "--stacks unwind" in lab.everprof("report", "--callers", status=1).stderr
    assert lab.everprof("export").stdout == "stacks;[truncated];spin 200\n"


def test_off_cpu_without_root_names_what_it_needs(lab):
    done = lab.everprof("record", "-e", "off-cpu", "true", preexec_fn=become_nobody, status=1)
    assert "root" in done.stderr and not lab.db.exists()
