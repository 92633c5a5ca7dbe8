"""Events other than time, and time off the CPU, on the real kernel."""

import re
from pathlib import Path

import pytest

from support import finish, wait_until
from support.lab import EVERY_FAULT
from support.perfdata import counts, perf, samples


def test_a_daemon_keeps_events_through_a_seal_and_says_their_names(lab):
    lab.start("-e", "sched:sched_process_exec,page-faults/period=5/", "-c", 1, "--stacks", "none")
    assert lab.json("status")["events"] == ["sched:sched_process_exec", "page-faults"]
    lab.run("sh", "-c", "for i in 1 2 3 4 5 6; do /bin/true; done")
    lab.everprof("stop")
    report = lab.json("report", "--by", "symbol", "--event", "sched:*")
    assert report["samples"] == 7 and report["events"][0]["precise"]
    assert not any(re.search("perf_|traceiter", row["symbol"]) for row in report["rows"])
    lab.everprof("check")


def test_searching_the_events(lab):
    def names(*words):
        return [offer["name"] for offer in lab.json("events", *words)["events"]]

    assert names("software", "FAULT", "disk") == ["major-faults"]
    assert "sched:sched_switch" in names("sched:*") and "cpu-clock" not in names("sched:*")
    assert "no event matches" in lab.everprof("events", "no-such-thing").stderr
    assert len(lab.everprof("events").stdout.splitlines()) < 600


def test_a_period_gives_fewer_samples_of_the_same_weight(lab):
    """Each CPU counts for itself, so the program stays on one."""
    command = ["taskset", "-c", 0, lab.toucher(), "touch", 3000]
    lab.record(*command, options=["-e", "page-faults", "-c", 10])
    (row,) = lab.rows("symbol", "--symbol", "own_work")
    assert (row["samples"], row["weight"]) == (300, 3000)


def test_page_faults_have_their_addresses(lab):
    lab.record(lab.toucher(), "touch", 200, options=["--timeline", "-e", "PAGE-FAULTS:1"])
    pages = [int(s["data_address"], 16) for s in samples(lab, "--symbol", "own_work")]
    assert len(pages) == 200 and len({b - a for a, b in zip(pages, pages[1:])}) == 1


def test_what_perf_records_is_imported(lab):
    lab.toucher()
    perf(lab, "record", *EVERY_FAULT, "-g", "-N", "-o", "perf.data", "--", "./actor", "touch", 300)
    lab.everprof("import", "perf.data")
    assert counts(lab, "app,symbol")[str(lab.dir / "actor"), "own_work"] == 300


@pytest.mark.parametrize("stacks", ["unwind", "fp", "none"])
def test_a_long_wait_counts_while_it_lasts(lab, stacks):
    """It becomes whole samples of 10 ms, so it may be off by one at each end."""
    lab.start("-F", 100, "-e", "off-cpu", "--stacks", stacks)
    sleeper = lab.waiting(lab.toucher(), "wait")
    wait_until(lambda: ") S " in Path(f"/proc/{sleeper.pid}/stat").read_text(), "its sleep")
    lab.everprof("mark", "one")
    lab.sample_until(50, "--since", "one")
    lab.everprof("mark", "two")
    report = lab.json("report", "--by", "app", "--since", "one", "--until", "two")
    assert report["rows"][0]["cpu_seconds"] == pytest.approx(report["covered_seconds"], abs=0.02)
    finish(sleeper)


def test_time_off_the_cpu_needs_no_more_than_its_hint_asks_for(lab):
    few = "-all,+bpf,+perfmon,+ipc_lock,+setuid,+setgid,+kill,+dac_read_search"
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        few += ",+sys_admin"  # Debian's level admits nothing less
    start = ["start", "--cgroup", lab.cgroup.path, "-e", "off-cpu", "--stacks", "none"]
    lab.call("setpriv", "--bounding-set", few, lab.program, *start)
    held = re.search(r"CapEff:\s*(\w+)", Path(f"/proc/{lab.adopt_daemon()}/status").read_text())
    assert int(held[1], 16) >> 39 & 1, "CAP_BPF"
    sleeper = lab.waiting(lab.toucher(), "wait")
    lab.sample_until(5)
    finish(sleeper)
