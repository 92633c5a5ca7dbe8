"""CPU per sample, from starting the recorder to the end of the first per-symbol report."""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from harness import WORKLOAD, Argument, Cgroup, cgroup, processes_started, verdict

HZ = 10000
SECONDS = 25
ROUNDS = 3
TARGET = 0.15


@dataclass
class Result:
    samples: int
    lost: int
    skipped: int  # by the kernel itself, with room in the ring
    recording: float
    total: float
    size: int
    processes: int

    @property
    def per_sample(self) -> float:
        return self.total / self.samples * 1e6


def run_workload(watched: Cgroup, scratch: Path, seconds: int = SECONDS) -> int:
    before = processes_started()
    watched.run([WORKLOAD, str(seconds)], scratch)
    return processes_started() - before


def everprof(program: Path, tool: Cgroup, watched: Cgroup, scratch: Path) -> Result:
    db: list[Argument] = ["--db", scratch / "db"]
    options: list[Argument] = ["-e", "cpu-clock", "-F", str(HZ), "--stacks", "none"]
    earlier = set(scratch.glob("db/epochs/*/*"))
    since = ["--since", f"@{time.time():.3f}"]
    tool.run([program, "start", *db, *options, "--cgroup", watched.path], scratch)
    processes = run_workload(watched, scratch)
    tool.run([program, "stop", *db], scratch)
    recording = tool.cpu_seconds()
    tool.run([program, "report", *db, *since, "--by", "symbol"], scratch)
    total = tool.cpu_seconds()
    totals = json.loads(tool.run([program, "report", *db, *since, "--format", "json"], scratch))
    size = sum(file.stat().st_size for file in set(scratch.glob("db/epochs/*/*")) - earlier)
    skipped = totals["events"][0]["skipped"]
    return Result(totals["samples"], totals["lost"], skipped, recording, total, size, processes)


def perf_command(scratch: Path) -> list[Argument]:
    """Like Everprof, perf starts without anything cached."""
    return ["perf", "--buildid-dir", scratch / "cache"]


def perf_record(
    options: list[str], tool: Cgroup, watched: Cgroup, scratch: Path, seconds: int = SECONDS
) -> int:
    control, control_end = os.pipe()
    reply_end, reply = os.pipe()
    recorder = subprocess.Popen(
        [*perf_command(scratch), "record", "-a", "-e", "cpu-clock", "-G", watched.path.name]
        + [*options, "-o", "perf.data", "--control", f"fd:{control},{reply}"],
        cwd=scratch,
        preexec_fn=tool.enter,
        pass_fds=[control, reply],
        stderr=subprocess.DEVNULL,
    )
    os.close(control)
    os.close(reply)
    os.write(control_end, b"ping\n")
    if not os.read(reply_end, 16):
        raise SystemExit("perf record did not start")
    processes = run_workload(watched, scratch, seconds)
    os.write(control_end, b"stop\n")
    recorder.wait()
    os.close(control_end)
    os.close(reply_end)
    return processes


def perf_statistics(tool: Cgroup, scratch: Path) -> tuple[int, int, int]:
    """The samples that were kept, lost and skipped."""
    stats = tool.run([*perf_command(scratch), "report", "--stats"], scratch)
    # The last figure of each kind is the event's own.
    samples, overflows, dropped = (
        int((["0"] + re.findall(rf" {kind} events:\s+(\d+)", stats))[-1])
        for kind in ("SAMPLE", "LOST", "LOST_SAMPLES")
    )
    return (samples, dropped, 0) if overflows else (samples, 0, dropped)


def perf(options: list[str], tool: Cgroup, watched: Cgroup, scratch: Path) -> Result:
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    processes = perf_record(["-F", str(HZ), *options], tool, watched, scratch)
    recording = tool.cpu_seconds()
    tool.run([*perf_command(scratch), "report", "--stdio", "-s", "sym"], scratch)
    total = tool.cpu_seconds()
    samples, lost, skipped = perf_statistics(tool, scratch)
    size = (scratch / "perf.data").stat().st_size
    return Result(samples, lost, skipped, recording, total, size, processes)


def measure(recorder: Callable[[Cgroup, Cgroup, Path], Result], scratch: Path) -> Result:
    with cgroup("tool") as tool, cgroup("watched") as watched:
        return recorder(tool, watched, scratch)


def run(build: Path) -> bool:
    recorders: dict[str, Callable[[Cgroup, Cgroup, Path], Result]] = {
        "everprof, cold": lambda *places: everprof(build / "everprof", *places),
        "everprof, warm": lambda *places: everprof(build / "everprof", *places),
        "perf record": lambda *places: perf([], *places),
        "perf record -z": lambda *places: perf(["-z"], *places),
    }
    results: dict[str, list[Result]] = {name: [] for name in recorders}
    print(f"The mixed workload for {SECONDS} s at {HZ} Hz, without stacks, {ROUNDS} rounds")
    print(
        "recorder         samples  lost  skipped  record s  report s  us/sample  B/sample  forks/s"
    )
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            measured = {name: measure(each, Path(scratch)) for name, each in recorders.items()}
        for name, r in measured.items():
            results[name].append(r)
            print(
                f"{name:15}{r.samples:9}{r.lost:6}{r.skipped:9}{r.recording:10.3f}"
                f"{r.total - r.recording:10.3f}{r.per_sample:11.2f}"
                f"{r.size / r.samples:10.2f}{r.processes / SECONDS:9.0f}",
                flush=True,
            )
    medians = {n: statistics.median(r.per_sample for r in rs) for n, rs in results.items()}
    cold, ours, peer, compressing = medians.values()
    lost = sum(r.lost for r in results["everprof, cold"] + results["everprof, warm"])
    print(f"Cold, against perf record: {cold:.2f} / {peer:.2f} us = {cold / peer:.2f}")
    # With -z, perf reads no binary while recording, and so cannot name one that was replaced.
    print(f"Against perf record -z: {ours:.2f} / {compressing:.2f} us = {ours / compressing:.2f}")
    figure = f"{ours:.2f} / {peer:.2f} us = {ours / peer:.2f}, at most {TARGET}"
    cheap = verdict("CPU per sample against perf record", figure, ours / peer <= TARGET)
    return verdict("Samples lost", f"{lost}, at most 0", lost == 0) and cheap
