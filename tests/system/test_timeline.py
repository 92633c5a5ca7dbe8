"""Live collection with --timeline."""

import collections
import re
import time

import pytest

from perfdata import samples


@pytest.fixture
def watched(lab):
    return lab.compile("watched", "watched.c")


def test_each_sample_in_order_and_as_the_report_counts_it(lab, watched):
    before = (time.monotonic_ns(), time.time())
    options = ["--timeline", "--slice", "100ms"]
    lab.record(watched, "burn", 300, "threads", 2 * 10**8, options=options)
    listed = samples(lab, "--stacks")
    times = [sample["time_ns"] for sample in listed]
    assert times == sorted(times) and before[0] < times[0] and times[-1] < time.monotonic_ns()
    assert before[1] < listed[0]["wall_time"] < listed[-1]["wall_time"] < time.time()
    rows = lab.rows("image,symbol")
    by_symbol = collections.Counter((sample["image"], sample["symbol"]) for sample in listed)
    assert by_symbol == {(row["image"], row["symbol"]): row["samples"] for row in rows}
    assert len({sample["tid"] for sample in listed} - {None}) == 5
    burning = [sample for sample in listed if sample["symbol"] == "burn"]
    assert {sample["callers"][0]["symbol"] for sample in burning} == {"main"}
    assert len({int(sample["ip"], 16) - int(sample["address"], 16) for sample in burning}) == 1
    assert all(int(s["ip"], 16) < 2**40 for s in listed if s["image"] == "[kernel]")
    for key in ("tid", "cpu"):
        chosen = [s["time_ns"] for s in listed if s[key] == burning[0][key]]
        assert [s["time_ns"] for s in samples(lab, f"--{key}", burning[0][key])] == chosen
    line = lab.everprof("samples", "--symbol", "burn").stdout.splitlines()[0]
    layout = r" +watched +\d+ \[\d{3}\] +\d+\.\d{9}: +\d+ [\w-]+: +\w+ burn\+0x\w+ \(.*watched\)"
    assert re.fullmatch(layout, line)


def test_page_faults_have_their_addresses(lab, watched):
    lab.record(watched, "fault", 200, options=["--timeline", "-e", "PAGE-FAULTS:1"])
    pages = [int(s["data_address"], 16) for s in samples(lab, "--symbol", "toucher")]
    assert len(pages) == 200 and len({b - a for a, b in zip(pages, pages[1:])}) == 1


def test_without_it_the_remedy_is_named(lab, watched):
    lab.record(watched, "burn", 50)
    assert "--timeline" in lab.everprof("samples", status=1).stderr


def test_a_daemon_keeps_to_the_budget_and_to_marks(lab, watched):
    options = ["-e", "page-faults:1", "--stacks", "none", "--slice", "100ms"]
    lab.start("-c", 1, *options, "--timeline-size", "1M")
    files = lab.db / "timeline"
    lab.run(watched, "fault", 1000)
    lab.everprof("flush")
    oldest = min(files.iterdir())
    while oldest.exists():
        lab.run(watched, "fault", 10000)
        lab.everprof("flush")
        assert sum(path.stat().st_size for path in files.iterdir()) <= 2**20
    lab.everprof("mark", "here")
    lab.run(watched, "fault", 77)
    lab.everprof("flush")
    assert len(samples(lab, "--since", "here", "--symbol", "toucher")) == 77
    assert "holds only" in lab.everprof("samples", "--symbol", "none").stderr
    lab.everprof("reset", "--yes")
    lab.run(watched, "fault", 55)
    lab.everprof("stop")
    assert len(samples(lab, "--symbol", "toucher")) == 55


def test_damage_is_named_and_repaired_and_costs_no_row(lab, watched):
    lab.record(watched, "burn", 400, options=["--timeline", "--slice", "100ms"])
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
