"""Collection with --timeline."""

import collections
import random
import re

import pytest

from support import need_root
from support.perfdata import samples
from support.simulator import START
from support.stepper import replay, trace


@pytest.fixture
def watched(lab):
    return lab.compile("watched", "watched.c")


def test_each_sample_in_order_and_as_the_report_counts_it(lab, watched):
    steps = trace(lab, watched, "read", 20, "threads", 40)
    steps[-1] = steps[-1]._replace(kernel=("schedule",))
    lab.machine.replay(steps, "--timeline", "--slice", "100ms")
    listed = samples(lab, "--stacks")
    times = [sample["time_ns"] for sample in listed]
    assert times == sorted(times) and 1000 * 10**9 < times[0] and times[-1] < lab.machine.uptime
    assert START < listed[0]["wall_time"] < listed[-1]["wall_time"] < lab.machine.time
    assert [int(sample["ip"], 16) for sample in listed[:-1]] == [step.ip for step in steps[:-1]]
    rows = lab.rows("image,symbol")
    by_symbol = collections.Counter((sample["image"], sample["symbol"]) for sample in listed)
    assert by_symbol == {(row["image"], row["symbol"]): row["samples"] for row in rows}
    assert len({sample["tid"] for sample in listed} - {None}) == 5
    reading = [sample for sample in listed if sample["symbol"] == "reader"]
    assert {sample["callers"][0]["symbol"] for sample in reading} == {"main"}
    assert len({int(sample["ip"], 16) - int(sample["address"], 16) for sample in reading}) == 1
    assert listed[-1]["image"] == "[kernel]" and int(listed[-1]["ip"], 16) < 2**40
    for key in ("tid", "cpu"):
        chosen = [s["time_ns"] for s in listed if s[key] == reading[0][key]]
        assert [s["time_ns"] for s in samples(lab, f"--{key}", reading[0][key])] == chosen
    line = lab.everprof("samples", "--symbol", "reader").stdout.splitlines()[0]
    layout = r" +watched +\d+ \[\d{3}\] +\d+\.\d{9}: +\d+ [\w-]+: +\w+ reader\+0x\w+ \(.*\)"
    assert re.fullmatch(layout, line)


def test_without_it_the_remedy_is_named(lab, watched):
    lab.machine.record(watched, "burn")
    assert "--timeline" in lab.everprof("samples", status=1).stderr


@pytest.mark.slow
def test_a_daemon_keeps_to_the_budget_and_to_marks(lab, watched):
    options = ["-e", "page-faults", "-c", 1, "--stacks", "none", "--slice", "100ms"]
    process = lab.machine.start(*options, "--timeline-size", "1M").launch(watched)
    files, chance = lab.db / "timeline", random.Random(1)

    def fault(count):
        for _ in range(count):  # at addresses that do not compress
            process.cause("page-faults", 1, "toucher", chance.getrandbits(47), is_awaited=False)
        lab.machine.flush()

    fault(1000)
    oldest = min(files.iterdir())
    for _ in range(20):
        fault(10000)
        assert sum(path.stat().st_size for path in files.iterdir()) <= 2**20
    assert not oldest.exists()
    lab.everprof("mark", "here")
    fault(77)
    assert len(samples(lab, "--since", "here", "--symbol", "toucher")) == 77
    assert "holds only" in lab.everprof("samples", "--symbol", "none").stderr
    lab.everprof("reset", "--yes")
    fault(55)
    lab.machine.stop()
    assert len(samples(lab, "--symbol", "toucher")) == 55


def test_damage_is_named_and_repaired_and_costs_no_row(lab, watched):
    lab.machine.record(watched, "burn", 400, options=["--timeline", "--slice", "100ms"])
    total = lab.json("report")["samples"]
    (path,) = (lab.db / "timeline").iterdir()
    data = bytearray(path.read_bytes())
    data[40] ^= 1
    path.write_bytes(data)
    done = lab.everprof("samples")
    assert path.name in done.stderr and total / 2 < len(done.stdout.splitlines()) < total
    done = lab.everprof("check", status=1)
    assert path.name in done.stdout + done.stderr
    lab.everprof("check", "--repair")
    lab.everprof("check")
    assert lab.json("report")["samples"] == total


def test_a_stack_of_frame_pointers_that_reaches_its_start_is_whole(lab):
    (lab.dir / "a.c").write_text(
        "__attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 9;) i++; }\n"
        "void _exit(int); void _start(void) { spin(); _exit(0); }\n"
    )
    lab.call("gcc", "-fno-omit-frame-pointer", "-nostartfiles", "a.c", "-o", "a")
    replay(lab, lab.dir / "a", start="_start", options=["--timeline", "--stacks", "fp"])
    listed = samples(lab, "--stacks", "--symbol", "spin")[2:-1]  # while it has its frame
    assert {tuple(caller["symbol"] for caller in each["callers"]) for each in listed} == {
        ("_start",)
    }


def test_samples_and_archives_keep_to_the_selected_host(lab, watched):
    need_root()
    for host in ("one", "two"):
        script = f'hostname {host}; exec "$@"'  # in a namespace of its own
        lab.machine.start("--timeline", before=["unshare", "--uts", "sh", "-c", script, "-"])
        lab.machine.launch(watched).run("burn", 100)
        lab.machine.stop()
    selection = ["--host", "one"]
    assert len(samples(lab, *selection)) == 100 and lab.counts("host") == {"one": 100, "two": 100}
    lab.everprof("archive", *selection, "-o", "one")
    assert lab.json("report", "--db", "one")["samples"] == 100
