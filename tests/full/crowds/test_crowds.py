"""More processes and more binaries than any table is sized for."""

import os

import pytest

from support import count, elf, share
from support.disks import size_on_disk, small_disk


def watch(lab, pid, workload, is_paced=False):
    """The most memory and descriptors that the daemon had while the workload ran. One that is paced
    goes on from each "ready" only when the daemon has caught up."""
    descriptors = 0
    if not is_paced:
        workload.stdin.close()
    while workload.stdout.readline() if is_paced else workload.poll() is None:
        descriptors = max(descriptors, len(os.listdir(f"/proc/{pid}/fd")))
        lab.everprof("flush" if is_paced else "status")
        if is_paced:
            print(file=workload.stdin, flush=True)
    assert workload.wait() == 0
    lab.everprof("flush")
    with open(f"/proc/{pid}/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return peak << 10, descriptors


def test_a_fork_storm_sheds_pids_but_no_samples(lab):
    """A slice keeps 16,384 contexts apart, and over twice as many processes have a sample."""
    crowd = lab.compile("crowd", "crowd.c")
    pid = lab.start("-F", 10000, "--slice", "1h", "--stacks", "none")
    memory, descriptors = watch(lab, pid, lab.spawn(crowd, "forks", 40000))
    lab.everprof("stop")
    report = lab.json("report", "--by", "image")
    assert report["lost"] == 0 and share(report["rows"], image="[unknown]") < 0.5
    assert share(lab.rows("app"), app="crowd") > 99
    assert report["samples"] == pytest.approx(10000 * lab.cgroup.cpu_seconds(), rel=0.25)
    assert memory < 100 << 20 and descriptors < 100
    by_pid = lab.rows("pid")
    shed = count(by_pid, pid=None)
    assert shed > 0 and 16000 < len(by_pid) <= 16384 + 1  # a process may take two contexts
    assert f"too many processes: {shed:,} samples have no pid" in lab.everprof("report").stdout


def start_binaries(lab, number, *options):
    """Starts the daemon, and a workload of distinct binaries that pauses after every 200."""
    source = lab.dir / "tiny.c"
    source.write_text("void distinct_000000(void) { for (volatile int i = 0; i < 9999; i++); }")
    flags = "-nostdlib -static -g0 -Wl,-N,-e,distinct_000000,--build-id=none".split()
    tiny = lab.compile("tiny", source, *flags)
    layout = elf.layout(tiny)
    offset = layout.entry - layout.segments[0].address + layout.segments[0].offset
    (lab.dir / "many").mkdir()
    crowd = lab.compile("crowd", "crowd.c")
    pid = lab.start("-F", 10000, *options)
    script = f"mount -t tmpfs none many && exec {crowd} binaries {number} {tiny} {offset}"
    return pid, lab.spawn("unshare", "-m", "sh", "-c", script)


def run_binaries(lab, max_size, is_paced):
    """Runs 100,000 distinct binaries. Gives the symbol of each that has a sample, by its number."""
    pid, workload = start_binaries(lab, 100000, "--max-size", f"{max_size}M")
    memory, descriptors = watch(lab, pid, workload, is_paced)
    lab.everprof("stop")

    report = lab.json("report", "--by", "image,symbol", "--image", f"{lab.dir}/many/*")
    names = {row["image"][-6:]: row["symbol"] for row in report["rows"]}
    assert report["lost"] == 0 and len(names) > 90000
    assert memory < 256 << 20 and descriptors < 1024
    assert size_on_disk(lab.db) <= max_size << 20
    lab.everprof("check")
    return names


def test_100000_distinct_binaries_stay_within_bounds_and_keep_their_own_names(lab):
    small_disk(lab, "4g")  # in memory, which spares 300,000 syncs
    names = run_binaries(lab, 2048, is_paced=True)
    assert {number for number, symbol in names.items() if symbol != f"distinct_{number}"} == set()


def test_a_burst_of_100000_binaries_stays_within_bounds_and_gets_no_wrong_name(lab):
    """They come faster than they can be read. The daemon holds 256 open while they wait."""
    names = run_binaries(lab, 200, is_paced=False)
    named = {number: symbol for number, symbol in names.items() if symbol}
    assert len(named) >= 256 and named == {number: f"distinct_{number}" for number in named}


def test_a_burst_of_more_binaries_than_can_stay_open_keeps_all_names(lab):
    small_disk(lab, "1g")
    _, workload = start_binaries(lab, 1600)
    print("\n" * 6, file=workload.stdin, flush=True)
    for _ in range(8):
        assert workload.stdout.readline()
    lab.everprof("flush")
    rows = lab.rows("image,symbol", "--image", f"{lab.dir}/many/*")
    assert len(rows) > 1400
    assert [row["symbol"] for row in rows] == [f"distinct_{row['image'][-6:]}" for row in rows]
