"""What the polling of waiting threads costs under a storm of switches, beside idle threads."""

import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BASELINE, Cgroup, baseline, cgroup, verdict
from history import Database

PROGRAMS = Path(__file__).parents[1] / "programs/waits"
CPUS = sorted(os.sched_getaffinity(0))
SECONDS = 40
IDLE_THREADS = 5000
PAIRS = 16


def storm(load: Cgroup, scratch: Path, seconds: float) -> float:
    """Two threads on each CPU do nothing but switch. Gives their switches in a second."""
    with ThreadPoolExecutor(len(CPUS)) as pool:
        words = [["taskset", "-c", str(cpu), "./waiter", "storm", str(seconds)] for cpu in CPUS]
        return sum(int(said) for said in pool.map(lambda w: load.run(w, scratch), words)) / seconds


def slowdown(db: Database, load: Cgroup, scratch: Path) -> tuple[float, float]:
    """In percent, with its 95% interval. The daemon starts with and without, in the order ABBA."""
    ratios = []
    for pair in range(PAIRS):
        rates = {}
        for waiting in ("on", "off")[:: 1 if pair % 2 else -1]:
            db.run("start", "--cgroup", load.path, "--waiting", waiting)
            rates[waiting] = storm(load, scratch, 1)
            db.run("stop")
        ratios.append(100 * (rates["off"] / rates["on"] - 1))
    return statistics.mean(ratios), 2 * statistics.stdev(ratios) / PAIRS**0.5


def measure(label: str, dbs: list[Database], load: Cgroup, scratch: Path) -> bool:
    """All of a poll runs in the daemon's thread, so the daemon's CPU time includes the kernel's."""
    storm(load, scratch, SECONDS / 2)  # to read the images, and to spend the savings
    before = [db.tool.cpu_seconds() for db in dbs]
    switches = storm(load, scratch, SECONDS)
    on, off, first = (
        100 * (db.tool.cpu_seconds() - earlier) / SECONDS / len(CPUS)
        for db, earlier in zip(dbs, before)
    )
    print(f"{label}, {switches:,.0f} switches a second. Shares of the machine:")
    print(f"{on:.3f}% with waiting, {off:.3f}% without, {first:.3f}% for {BASELINE}")
    print(f"The daemon takes {dbs[0].json('status')['memory_bytes'] / 1e6:.1f} MB with waiting")
    figure = f"{on - off:.3f}%, at most 0.2"
    return verdict("Waiting, with its work in the kernel", figure, on - off <= 0.2)


def run(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("load") as load:
        scratch = Path(name)
        for program in ("waiter", "blocked"):
            load.run(["gcc", "-O2", "-pthread", PROGRAMS / f"{program}.c", "-o", program], scratch)
        with cgroup("on") as on, cgroup("off") as off, cgroup("first") as first:
            dbs = [
                Database(build, scratch / "on", on),
                Database(build, scratch / "off", off),
                Database(baseline(build), scratch / "first", first),
            ]
            mean, error = slowdown(dbs[0], load, scratch)
            figure = f"{mean:.2f}% +- {error:.2f}, not provably over 0.2"
            met = verdict("Slowdown of the switches", figure, mean - error <= 0.2)
            dbs[0].run("start", "--cgroup", load.path)
            dbs[1].run("start", "--cgroup", load.path, "--waiting", "off")
            dbs[2].run("start", "--cgroup", load.path)
            met &= measure("A storm", dbs, load, scratch)
            idle = ["./blocked", "condition", "600", str(IDLE_THREADS)]
            with subprocess.Popen(idle, cwd=scratch, preexec_fn=load.enter) as crowd:
                met &= measure(f"Beside {IDLE_THREADS:,} idle threads", dbs, load, scratch)
                crowd.kill()
            for db in dbs:
                db.run("stop")
    return met
