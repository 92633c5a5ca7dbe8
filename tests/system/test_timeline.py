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


def test_a_stack_of_frame_pointers_that_reaches_its_start_is_whole(lab):
    (lab.dir / "a.c").write_text(
        "__attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 1e8;) i++; }\n"
        "void _exit(int); void _start(void) { spin(); _exit(0); }\n"
    )
    lab.call("gcc", "-fno-omit-frame-pointer", "-nostartfiles", "a.c", "-o", "a")
    lab.record("./a", options=["--timeline", "--stacks", "fp"])
    listed = samples(lab, "--stacks", "--symbol", "spin")
    assert {tuple(caller["symbol"] for caller in each["callers"]) for each in listed} == {
        ("_start",)
    }


def test_samples_and_archives_keep_to_the_selected_host(lab, watched):
    for host in ("one", "two"):
        script = f'hostname {host}; exec "$@"'  # in a namespace of its own
        words = ["record", "--timeline", "--cgroup", lab.cgroup.path, "--", watched, "burn", 100]
        lab.call("unshare", "--uts", "sh", "-c", script, "-", lab.program, *words)
    selection = ["--run", "all", "--host", "one"]
    count = lab.json("report", *selection)["samples"]
    assert (
        0 < len(samples(lab, *selection)) == count < lab.json("report", "--run", "all")["samples"]
    )
    lab.everprof("archive", *selection, "-o", "one")
    assert lab.json("report", "--db", "one", "--run", "all")["samples"] == count
