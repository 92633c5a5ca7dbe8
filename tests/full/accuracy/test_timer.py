"""What the timer samples, against what the programs and the kernel measured.

A timer is no random draw: it misjudges a stretch of work by less than one sample at each end. Where
a test says nothing else, its tolerance is wider than the sum of those errors, so chance raises no
false alarm."""

import json
import os
import signal
import subprocess
import time

import pytest

from support import PROGRAMS, become_nobody, finish, line_of, may_sample_as_nobody, share
from support import wait_until
from support.statistics import margin, user_rows


def test_shares_match_what_the_program_measured(lab):
    linked = lab.library("liblinked.so", "in_linked")
    loaded = lab.library("libloaded.so", "in_loaded")
    program = lab.compile("split", "split.c", linked)
    lab.start()
    used = [float(word) for word in lab.run(program, loaded).stdout.split()]
    lab.everprof("stop")

    rows = user_rows(lab, "image,symbol")
    places = [(program, "in_program"), (linked, "in_linked"), (loaded, "in_loaded")]
    for (image, symbol), seconds in zip(places, used):
        expected = 100 * seconds / sum(used)
        assert share(rows, image=str(image), symbol=symbol) == pytest.approx(expected, abs=2)
    (app,) = lab.rows("app", "--app", "split")
    assert app["cpu_seconds"] == pytest.approx(sum(used), rel=0.1)
    hottest = lab.rows("image,line")[0]
    source = PROGRAMS / "split.c"
    assert (hottest["file"], hottest["line"]) == (str(source), line_of(source, "HOT"))


@pytest.mark.parametrize("how", ["daemon", "record"])
def test_short_processes_are_known(lab, how):
    """No sample should be unknown. The last bound is ten standard deviations away."""
    loop = ["sh", "-c", "i=0; while [ $i -lt 3000 ]; do /bin/true; i=$((i + 1)); done"]
    if how == "daemon":
        lab.start()
        lab.run(*loop)
        lab.everprof("stop")
    else:
        assert lab.cgroup
        lab.record(*loop)
    rows = lab.rows("image,app")
    assert sum(row["samples"] for row in rows) > 500
    assert share(rows, image="[unknown]") < 0.5
    assert share(rows, app="[unknown]") < 0.5
    assert share(rows, app="true") > 40


@pytest.mark.parametrize("event, seconds", [("cpu-clock", 12), ("cpu-clock:i", 3)])
def test_overflowing_rings_are_counted_and_mappings_read_again(lab, event, seconds):
    """Without a modifier, our BPF program takes the samples, and the rings hold far more."""
    program = lab.compile("actor", "actor.c")
    daemon = lab.start("-e", event, "-F", 1000)
    os.kill(daemon, signal.SIGSTOP)
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    lab.run(*pin, "sh", "-c", "for i in $(seq 1500); do /bin/true; done")
    actor = lab.waiting(*pin, program, "burn", seconds, "wait", "burn", 0.5)
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("flush")
    finish(actor)
    lab.everprof("stop")

    report = lab.json("report", "--by", "symbol", "--pid", actor.pid)
    assert report["lost"] > 0 and report["lost_mapping_records"] > 0
    assert share(user_rows(lab, "symbol", "--pid", actor.pid), symbol="own_work") > 98
    taken = report["events"][0]["total_samples"] + report["lost"]
    assert taken == pytest.approx(1000 * lab.cgroup.cpu_seconds(), rel=0.1)
    assert "lost to a full ring" in lab.everprof("report").stdout


def test_the_foreground_daemon_samples_the_whole_machine(lab):
    actor = lab.compile("actor", "actor.c")
    command = [lab.prefix / "sbin/everprofd", "--stacks", "none", "--waiting", "off", "-F", 1000]
    assert lab.cgroup
    daemon = lab.spawn(*command, preexec_fn=None, stderr=subprocess.PIPE)
    assert "sampling" in daemon.stderr.readline()
    lab.run(actor, "burn", 0.4)
    daemon.terminate()
    assert daemon.wait() == 0
    rows = user_rows(lab, "symbol", "--app", actor)
    assert share(rows, symbol="own_work") > 95
    assert rows[0]["cpu_seconds"] == pytest.approx(0.4, rel=0.2)


def test_user_and_kernel_modifiers_split_the_time(lab):
    program = lab.compile("watched", "watched.c")
    events = ["-e", "cpu-clock:u,cpu-clock:K,task-clock"]
    lab.record(program, "burn", 200, "call", 1500000, options=events)
    user, kernel, whole = (lab.rows("image", "-e", name) for name in events[1].split(","))
    assert share(user, image="[kernel]") == 0 and share(kernel, image="[kernel]") > 99.9
    in_kernel, rest = (sum(row["samples"] for row in rows) for rows in (kernel, user))
    percent = 100 * in_kernel / (in_kernel + rest)
    assert share(whole, image="[kernel]") == pytest.approx(percent, abs=2 * margin(50, rest))


def test_stat_counts_whole_cpus(lab):
    command = ["taskset", "-c", 1, lab.compile("watched", "watched.c"), "fault", 2000, "burn", 100]
    report = json.loads(lab.everprof("stat", "--format", "json", "--cpu", 1, *command).stdout)
    counts = {row["event"]: row["count"] for row in report["rows"]}
    assert counts["page-faults"] > 2000
    assert counts["cpu-clock"] == pytest.approx(report["elapsed_seconds"] * 1e9, rel=0.3)


def test_the_header_agrees_with_the_kernels_account(lab):
    lab.start("-e", "cpu-clock")
    lab.run(lab.compile("actor", "actor.c"), "both", 0.3, "kernel", 0.3)
    lab.everprof("stop")
    accounting = lab.json("report")["accounting"]
    assert accounting["sampled_seconds"] == pytest.approx(accounting["kernel_seconds"], rel=0.1)


def test_a_recording_without_root_has_the_time_of_its_children(lab):
    may_sample_as_nobody()
    actor = lab.compile("actor", "actor.c")
    script = f"{actor} burn 0.3 & {actor} both 0.15; wait"
    lab.record("sh", "-c", script, options=["--stacks", "none"], preexec_fn=become_nobody)
    assert lab.rows("symbol")[0]["cpu_seconds"] == pytest.approx(0.6, rel=0.15)


def test_reloads_lose_no_time(lab):
    config = lab.dir / "everprof.conf"
    config.write_text("frequency = 2000\n")
    lab.everprof("start", "--config", config, "--cgroup", lab.cgroup.path, "-e", "cpu-clock")
    pid = lab.adopt_daemon()
    busy = lab.spawn(lab.compile("actor", "actor.c"), "burn", 2.5)
    changes = ["frequency = 3000\n", "period = 400000\nseparate = cpu\n", "frequency = 1000\n"]
    for reloads, change in enumerate(changes * 2):
        config.write_text(change)
        os.kill(pid, signal.SIGHUP)
        wait_until(lambda: lab.json("status")["reloads"] > reloads, "the reload")
    finish(busy)
    lab.everprof("stop")
    assert lab.json("report")["lost"] == 0
    # The actor's clock also runs in the kernel, as while it takes other programs' interrupts.
    assert 0.95 < sum(row["cpu_seconds"] for row in lab.rows("symbol")) / 2.5 < 1.1


def test_a_real_redeploy(lab):
    """Each share has 20,000 samples, and the bounds are 4.5 standard deviations away: 1 in
    150,000."""
    for name, percent in (("old", 10), ("new", 15)):
        lab.compile(name, "service.c", f"-DPERCENT={percent}")
    lab.start("-F", 4000, "--slice", "250ms")
    for name in ("old", "new"):
        os.rename(lab.dir / name, lab.dir / "service")
        deployed = time.time()
        lab.run(lab.dir / "service", 5)
    lab.everprof("stop")
    (shift,) = lab.json("changes", "--image", "service")["changes"]
    first = shift["functions"][0]
    assert first["symbol"] == "validate" and 3.5 < first["points"] < 6.5
    report = lab.json("report", "--by", "time", "--step", "1ms", "--image", "service")
    times = sorted([row["time"] for row in report["rows"]])
    assert (
        len([t for t in times if min(deployed, shift["time"]) < t < max(deployed, shift["time"])])
        <= 2
    )
    assert ("replaced", str(lab.dir / "service")) in [
        (h["kind"], h["subject"]) for h in shift["happenings"]
    ]


SLOW_LOADING = """
__attribute__((constructor)) static void linger(void) { for (volatile int i = 0; i < 5e7; i++); }
"""


@pytest.mark.parametrize("how", ["quiet", "busy", "slowly_loaded"])
def test_a_short_program_whose_file_goes_with_it(lab, how):
    """The daemon must get a CPU within 0.1 s, so it has the highest priority."""
    program = lab.compile("actor", "actor.c")
    (lab.dir / "mount").mkdir()
    lab.start("-F", 99, preexec_fn=lambda: os.nice(-20))
    (lab.dir / "slow.c").write_text(SLOW_LOADING)
    slow = lab.compile("slow.so", lab.dir / "slow.c", "-shared", "-fPIC")
    preload = f"LD_PRELOAD={slow}" if how == "slowly_loaded" else ""
    if how == "busy":
        lab.spawn("sh", "-c", "while sleep 0.01; do :; done")
    for number in range(6):
        lab.run("sleep", 2.3)  # long enough for the daemon to slow down
        job = f"mount/job{number}"
        script = f"mount -t tmpfs none mount; cp {program} {job}; {preload} exec {job} burn 0.2"
        lab.run("unshare", "-m", "sh", "-c", script)
    lab.everprof("stop")
    assert len(lab.rows("image", "--image", "job?", "--symbol", "own_work")) == 6


def test_short_lived_cgroups_have_all_their_samples(lab):
    """Their parent's cpu.stat is the measure. A process that moves takes along the time that the
    scheduler has not yet booked, so a child's own has time that was used elsewhere. The margin is
    some five standard deviations."""
    program = lab.compile("actor", "actor.c")
    lab.start("-F", 999)
    script = """for n in $(seq 600); do
        mkdir $0/$n; sh -c "echo 0 > $0/$n/cgroup.procs; exec $1 burn 0.003"; rmdir $0/$n
    done"""
    lab.run("sh", "-ec", script, lab.cgroup.path, program)
    lab.everprof("stop")
    report = lab.json("report", "--by", "cgroup", "--app", program)
    (event,) = report["events"]
    due = 999 * lab.cgroup.cpu_seconds()
    assert event["total_samples"] + event["skipped"] == pytest.approx(due, rel=0.05)
    assert len({row["cgroup"] for row in report["rows"]} - {None}) == 600
