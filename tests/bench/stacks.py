"""Whole stacks on the mixed workload, beside perf's copies of stacks; and the cost of off-cpu."""

import json
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from collection import ROUNDS, SECONDS, perf_record, perf_statistics, run_workload
from harness import Argument, Cgroup, cgroup, verdict

HZ = 999
WAITER = Path(__file__).parents[1] / "programs/waits/waiter.c"


@dataclass
class Result:
    samples: int
    lost: int
    cpu: float
    size: int
    whole: float = 0
    kernel_only: float = 0


def everprof(program: Path, watched: Cgroup, scratch: Path, *more: str) -> Result:
    db: list[Argument] = ["--db", scratch / "db"]
    before = set(scratch.glob("db/epochs/*/*"))
    with cgroup("tool") as tool:
        options: list[Argument] = ["-e", "cpu-clock", "-F", str(HZ), "--cgroup", watched.path]
        tool.run([program, "start", *db, *options, *more], scratch)
        tool.run([program, "mark", *db, "begun"], scratch)
        run_workload(watched, scratch)
        tool.run([program, "stop", *db], scratch)
        cpu = tool.cpu_seconds()
        words: list[Argument] = ["report", *db, "--since", "begun", "--format", "json"]
        report = json.loads(tool.run([program, *words], scratch))
    size = sum(file.stat().st_size for file in set(scratch.glob("db/epochs/*/*")) - before)
    samples, stacks = report["samples"], report["stacks"]
    whole = stacks["whole"] / (samples - stacks["kernel_only"])
    return Result(samples, report["lost"], cpu, size, whole, stacks["kernel_only"] / samples)


def perf(watched: Cgroup, scratch: Path) -> Result:
    with cgroup("tool") as tool:
        perf_record(["-F", str(HZ), "--call-graph", "dwarf", "-z"], tool, watched, scratch)
        cpu = tool.cpu_seconds()
        samples, lost, _ = perf_statistics(tool, scratch)
    return Result(samples, lost, cpu, (scratch / "perf.data").stat().st_size)


def run(build: Path) -> bool:
    labels = ("everprof, cold", "everprof, warm", "native alone", "perf")
    results: dict[str, list[Result]] = {label: [] for label in labels}
    print(f"The mixed workload for {SECONDS} s at {HZ} Hz, with stacks, {ROUNDS} rounds")
    print("recorder         samples  lost  us/sample  B/sample  whole %  no user part %")
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as name, cgroup("watched") as watched:
            for label, rounds in results.items():
                if label == "perf":
                    r = perf(watched, Path(name))
                else:
                    more = ["--runtimes", "none"] if label == "native alone" else []
                    r = everprof(build / "everprof", watched, Path(name), *more)
                rounds.append(r)
                print(
                    f"{label:15}{r.samples:9}{r.lost:6}{r.cpu / r.samples * 1e6:11.1f}"
                    f"{r.size / r.samples:10.1f}"
                    + (f"{100 * r.whole:9.2f}{100 * r.kernel_only:16.2f}" if r.whole else ""),
                    flush=True,
                )
    cold, warm, native, peer = (
        statistics.median(r.cpu / r.samples * 1e6 for r in rounds) for rounds in results.values()
    )
    ours, _, _, theirs = (
        statistics.median(r.size / r.samples for r in rounds) for rounds in results.values()
    )
    whole = 100 * statistics.median(r.whole for r in results["everprof, cold"])
    print(f"Warm, without language frames: {native:.1f} / {peer:.1f} us = {native / peer:.2f}")
    return all(
        [
            verdict("Whole stacks", f"{whole:.2f}%, at least 99", whole >= 99),
            verdict("CPU, cold", f"{cold:.1f} / {peer:.1f} us, below 1", cold < peer),
            verdict("CPU, warm", f"{warm:.1f} / {peer:.1f} us, at most 0.2", warm <= peer / 5),
            verdict("Bytes", f"{ours:.1f} / {theirs:.0f}, at most 1/30", ours <= theirs / 30),
        ]
    )


def off_cpu(build: Path) -> bool:
    """Two threads that do nothing but switch, on one CPU."""
    seconds = 5
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        load.run(["gcc", "-O2", "-pthread", WAITER, "-o", "waiter"], scratch)
        storm = ["taskset", "-c", "0", "./waiter", "storm", str(seconds)]
        everprof: list[Argument] = [build / "everprof", "--db", "db"]
        alone = int(load.run(storm, scratch))
        tool.run([*everprof, "start", "-e", "off-cpu", "--cgroup", load.path], scratch)
        load.run(storm, scratch)  # to read the images
        before = tool.cpu_seconds()
        watched = int(load.run(storm, scratch))
        share = 100 * (tool.cpu_seconds() - before) / seconds
        tool.run([*everprof, "stop"], scratch)
    added = 1e9 * seconds * (1 / watched - 1 / alone)
    print(f"{alone // seconds:,} switches a second alone, {watched // seconds:,} watched")
    print(f"{added:.0f} ns more for each switch")
    return verdict("The daemon's share of one CPU", f"{share:.2f}%, at most 1", share <= 1)
