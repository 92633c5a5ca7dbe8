"""More processes and more binaries than any table is sized for."""

import os
import struct

import pytest

from support import share


def watch(lab, pid, workload):
    """The most memory and descriptors that the daemon had while the workload ran."""
    descriptors = 0
    while workload.poll() is None:
        descriptors = max(descriptors, len(os.listdir(f"/proc/{pid}/fd")))
        lab.json("status")
    assert workload.returncode == 0
    lab.everprof("flush")
    with open(f"/proc/{pid}/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return peak << 10, descriptors


@pytest.mark.plain
def test_a_fork_storm_sheds_pids_but_no_samples(lab):
    crowd = lab.compile("crowd", "crowd.c")
    pid = lab.start("-F", 10000, "--slice", "1h", "--stacks", "none")
    memory, descriptors = watch(lab, pid, lab.spawn(crowd, "forks", 40000))
    lab.everprof("stop")
    report = lab.json("report", "--by", "image")
    assert report["lost"] == 0 and share(report["rows"], image="[unknown]") < 0.5
    assert share(lab.rows("app"), app="crowd") > 99
    assert report["samples"] == pytest.approx(10000 * lab.cgroup.cpu_seconds(), rel=0.25)
    assert memory < 100 << 20 and descriptors < 100


@pytest.mark.plain
def test_100000_distinct_binaries_stay_within_bounds_and_keep_their_own_names(lab):
    source = lab.dir / "tiny.c"
    source.write_text("void distinct_000000(void) { for (volatile int i = 0; i < 9999; i++); }")
    options = "-nostdlib -static -g0 -Wl,-N,-e,distinct_000000,--build-id=none".split()
    tiny = lab.compile("tiny", source, *options)
    image = tiny.read_bytes()
    entry, headers = struct.unpack_from("QQ", image, 24)
    offset, address = struct.unpack_from("QQ", image, headers + 8)
    (lab.dir / "many").mkdir()
    crowd = lab.compile("crowd", "crowd.c")
    pid = lab.start("-F", 10000, "--max-size", "200M")
    script = f"mount -t tmpfs none many && exec {crowd} binaries 100000 {tiny} $0"
    workload = lab.spawn("unshare", "-m", "sh", "-c", script, entry - address + offset)
    memory, descriptors = watch(lab, pid, workload)
    lab.everprof("stop")

    report = lab.json("report", "--by", "image,symbol", "--image", f"{lab.dir}/many/*")
    names = {row["image"][-6:]: row["symbol"] for row in report["rows"]}
    assert report["lost"] == 0 and len(names) > 90000
    assert all(symbol in (None, f"distinct_{digits}") for digits, symbol in names.items())
    assert any(names.values())
    assert memory < 256 << 20 and descriptors < 1024
    assert int(lab.call("du", "-sk", lab.db).stdout.split()[0]) <= 200 << 10
    lab.everprof("check")
