"""Events other than time: sampling them, and showing them side by side."""

import csv
import io
import re

import pytest

from support import PROGRAMS, elf, line_of


@pytest.fixture(scope="module")
def both(module_lab):
    lab = module_lab
    events = ["-e", "cpu-clock,FAULTS/period=1/", "-e", "Syscalls:sys_enter_getppid/period=1/"]
    program = lab.compile("watched", "watched.c", "-no-pie")
    start, _ = elf.symbols(program)["toucher"]
    listing = lab.call("objdump", "--disassemble=toucher", program).stdout
    store = int(re.search(r"(\w+):.*\tmovb +\$0x1,", listing)[1], 16)
    process = lab.machine.start(*events).launch(program)
    process.cause("page-faults", 3000, f"main;toucher+{store - start}").run("main;burn", 200)
    process.cause("syscalls:sys_enter_getppid", 123, "main;caller")
    lab.machine.stop()
    return lab


def test_each_event_has_its_own_rows_and_a_ratio(both):
    rows = {(row["event"], row["symbol"]): row for row in both.rows("symbol")}
    faults, time = rows["page-faults", "toucher"], rows["cpu-clock", "burn"]
    assert faults["samples"] == faults["weight"] == 3000 and faults["cpu_seconds"] is None
    assert rows["syscalls:sys_enter_getppid", "caller"]["samples"] == 123
    assert time["cpu_seconds"] == 0.2 and time["ratio"] is None
    totals = {row["event"]: row for row in both.rows("event")}
    assert totals["page-faults"]["ratio_to"] == "cpu-clock"
    per_second = totals["page-faults"]["weight"] / totals["cpu-clock"]["cpu_seconds"]
    assert totals["page-faults"]["ratio"] == pytest.approx(per_second, rel=1e-4)
    text = both.everprof("report", "--by", "event", "--format", "csv").stdout
    written = {row["event"]: row["ratio"] for row in csv.DictReader(io.StringIO(text))}
    assert float(written["page-faults"]) == totals["page-faults"]["ratio"]


def test_text_has_the_events_side_by_side(both):
    rows = both.rows("app")
    lines = both.everprof("report", "--by", "app").stdout.split("\n\n")[1].splitlines()
    assert re.match(r" *cpu-clock +% +cores +page-faults +% +/CPU s +syscalls:\S+ +%", lines[0])
    (line,) = [line for line in lines if line.endswith("watched")]
    for row in rows:
        assert row["app"].split("/")[-1] != "watched" or f" {row['samples']:,} " in f" {line}"
    text = both.everprof("report", "--by", "symbol", "--details", "-n", 1).stdout
    touch = line_of(PROGRAMS / "watched.c", "TOUCH")
    assert re.search(rf"3,000 .* watched.c:{touch}\n", text) and text.count(" toucher\n") == 1
    assert "  event  " in both.everprof("report", "--by", "event,app").stdout


@pytest.mark.parametrize("view", ["--source", "--assembly", "--whole-files"])
def test_annotation_has_them_side_by_side(both, view):
    text = both.everprof("annotate", view, "--image", "watched").stdout
    assert re.search(r"cpu-clock +% +page-faults +%", text)
    assert len(re.findall(r"toucher (in|total)", text)) == 1
    assert re.search(r" 3,000 .*(TOUCH|mov|strb)", text)


def test_selecting_an_event_by_any_of_its_names(both):
    assert {row["event"] for row in both.rows("app", "--event", "Faults")} == {"page-faults"}
    assert len({row["event"] for row in both.rows("app", "-e", "faults,syscalls:*")}) == 2
    done = both.everprof("report", "--event", "cache-misses")
    assert "samples of page-faults" in done.stderr
    text = both.everprof("annotate", "-a", "--event", "faults", "--symbol", "toucher").stdout
    assert "skid" not in text


@pytest.mark.parametrize(
    "options", [["-e", "page-faults", "-c", 10], ["-e", "page-faults:10:0:0:1"]], ids=str
)
def test_a_period_gives_fewer_samples_of_the_same_weight(lab, options):
    process = lab.machine.start_as_configured(*options).launch(lab.compile("watched", "watched.c"))
    process.cause("page-faults", 3000, "toucher")
    lab.machine.stop()
    (row,) = lab.rows("symbol")
    assert (row["symbol"], row["samples"], row["weight"]) == ("toucher", 300, 3000)


def test_user_and_kernel_modifiers_split_the_time(lab):
    events = "cpu-clock:u,cpu-clock:K,task-clock"
    process = lab.machine.start("-e", events).launch(lab.compile("watched", "watched.c"))
    process.run("burn", 200).run("caller;vfs_read", 300)
    lab.machine.stop()
    assert [lab.counts("symbol", "-e", name) for name in events.split(",")] == [
        {"burn": 200},
        {"vfs_read": 300},
        {"burn": 200, "vfs_read": 300},
    ]
