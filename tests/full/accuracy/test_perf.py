"""Importing what perf records here, with perf's own reading as the judge.

Each least number of samples is at most two thirds of what the timer owes. A timer has no sampling
error in such a total, so only a machine that withholds that many interrupts raises a false
alarm."""

import os
import re
import shutil
import signal

import pytest

from support.perfdata import counts, perf, samples


@pytest.fixture
def watched(lab):
    return lab.compile("watched", "watched.c", "-fno-omit-frame-pointer")


def record(lab, *options, command=("./watched", "burn", 300, "fault", 300), **more):
    options = options if "-o" in options else [*options, "-o", "perf.data"]
    return perf(lab, "record", "-e", "cpu-clock", "-F", 2000, *options, "--", *command, **more)


def scripted(lab):
    """As perf sees them: thread, time, address and function."""
    text = perf(lab, "script", "--ns", "-G", "-F", "tid,time,ip,sym")
    rows = [line.split() for line in text.splitlines() if line.strip()]
    return [(int(r[0]), int(re.sub(r"\D", "", r[1])), f"0x{r[2]}", r[3]) for r in rows]


@pytest.mark.parametrize(
    "options",
    ["", "-g", "-z", "-B -N", "--buildid-mmap", "-k monotonic", "--call-graph dwarf -z", "-s -d"],
)
def test_the_samples_and_the_names_that_perf_gives(lab, watched, options):
    record(lab, *options.split(), command=("./watched", "burn", 300, "fault", 50000))
    assert "passed over" not in lab.everprof("import", "perf.data").stderr
    ours = [(s["tid"], s["time_ns"], s["ip"], s["symbol"]) for s in samples(lab)]
    theirs = scripted(lab)
    assert [row[:3] for row in ours] == [row[:3] for row in theirs] and len(ours) > 300
    assert {row for row in theirs if row[3] == "burn"} == {r for r in ours if r[3] == "burn"}
    assert counts(lab, "app,symbol")[str(watched), "burn"] > 200
    if os.geteuid() == 0:
        named = counts(lab, "symbol", "--image", "[kernel]")
        assert named.total() > 10 and named[None] <= named.total() / 20
    assert (samples(lab)[0]["wall_time"] is not None) == ("-k" in options)


def test_dwarf_stacks_are_unwound_without_frame_pointers(lab):
    lab.compile("watched", "watched.c", "-fomit-frame-pointer")
    record(lab, "--call-graph", "dwarf")
    lab.everprof("import", "perf.data")
    stacks = lab.everprof("export", "--symbol", "burn").stdout.splitlines()
    assert stacks and all(re.match(r"watched;_start;.*;main;burn \d+", line) for line in stacks)
    text = lab.everprof("samples", "--stacks", "--symbol", "burn").stdout
    first = r"watched +\d+ +\d+\.\d{9}: +500000 cpu-clock(:u)?: \n"
    assert re.match(first + r"\t +\w+ burn\+0x\w+ \(.*/watched\)\n\t +\w+ main\+0x", text)
    assert "burn" in lab.everprof("annotate", "--symbol", "burn", "--assembly").stdout


def test_pipes_directories_and_groups(lab, watched):
    perf_to = "perf record -N -e '{cpu-clock,page-faults}:S' -o - ./watched burn 200 fault 5000"
    lab.call("sh", "-c", f"{perf_to} | tee perf.data | {lab.program} import -")
    totals = {row["event"]: row for row in lab.rows("event")}
    faults = next(row for name, row in totals.items() if "faults" in name)
    assert len(totals) == 2 and 4900 < faults["weight"] < 6000
    assert counts(lab, "symbol", "-e", "cpu-clock*")["burn"] > 100
    assert "already" in lab.everprof("import", "perf.data").stderr
    record(lab)
    lab.call("sh", "-c", f"cat perf.data | {lab.program} import -")
    assert "is run 2 of" in lab.everprof("import", "perf.data").stderr
    assert lab.json("report")["samples"] == len(scripted(lab))
    record(lab, "--threads", "-o", "parts")
    lab.everprof("import", "parts")
    assert counts(lab, "symbol")["burn"] > 200


def test_cgroups_behind_other_fields(lab, watched):
    record(lab, "--all-cgroups", "-I", "--phys-data", preexec_fn=lab.cgroup.enter)
    lab.everprof("import", "perf.data")
    assert list(counts(lab, "cgroup", "--symbol", "burn")) == [f"/{lab.cgroup.path.name}"]


def test_a_killed_recording_gives_its_whole_records(lab, watched):
    command = ["sh", "-c", "./watched burn 500; kill -9 $PPID"]
    record(lab, "-m", 1, command=command, status=-signal.SIGKILL)
    assert "never finished" in lab.everprof("import", "perf.data").stderr
    assert counts(lab, "symbol")["burn"] > 300


@pytest.mark.parametrize("options", ["", "-B -N"])
def test_a_replaced_program_lends_no_names(lab, watched, options):
    record(lab, *options.split())
    other = lab.compile("other", "watched.c", "-O0", "-Dburn=impostor")
    # Within this, a file's time cannot be set against the recording's clock.
    lab.call(watched, "burn", 300)
    watched.write_bytes(other.read_bytes())
    assert "no names for watched" in lab.everprof("import", "perf.data").stderr
    assert set(counts(lab, "symbol", "--image", "watched")) == {None}
    if not options:
        said = lab.everprof("import", "perf.data", "--buildid-dir", ".debug").stderr
        assert "in place of" in said and lab.json("report", "--run", "all")["samples"] < 1000
        # perf's cache holds a second name for the inode, which has changed too.
        assert "impostor" not in counts(lab, "symbol")


def test_perfs_cache_has_a_deleted_program(lab, watched):
    record(lab)
    watched.unlink()
    lab.everprof("import", "perf.data", env={"HOME": str(lab.dir)})
    shutil.rmtree(lab.dir / ".debug")
    assert counts(lab, "symbol")["burn"] > 200
    assert "burn" in lab.everprof("annotate", "--symbol", "burn", "--assembly").stdout
