"""The page of a busy server's day, and what clang gains from an exported profile."""

import statistics
import tempfile
import time
from pathlib import Path

from harness import Argument, Cgroup, cgroup, verdict
from history import CPUS, Database, live, record

TOP = Path(__file__).resolve().parents[2]
MOST_BYTES = 10_000_000
MOST_SECONDS = 2
FLAGS = "-O2 -g -fdebug-info-for-profiling"
ROUNDS = 15


def page(build: Path) -> bool:
    from browsing import Browser  # only this benchmark needs Selenium

    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        recording, db = (Database(build, Path(name, each), tool) for each in ("recording", "db"))
        record(recording, load, "unwind")
        fed = live(build, recording, db, 24, 24)
        file = Path(name, "day.html")
        started = time.monotonic()
        db.run("view", "-o", file)
        print(f"A day of {CPUS} CPUs, {fed['samples']:,} samples with stacks")
        print(f"The page took {time.monotonic() - started:.0f} s to write")
        size = file.stat().st_size
        browser = Browser()
        try:
            seconds = statistics.median(browser.open(file.as_uri()) for _ in range(5))
        finally:
            browser.driver.quit()
    small = verdict("Size", f"{size / 1e6:.1f} MB, under 10", size < MOST_BYTES)
    return verdict("Opens in", f"{seconds:.2f} s, at most 2", seconds <= MOST_SECONDS) and small


def compile_everprof(tool: Cgroup, directory: Path, flags: str) -> Path:
    directory.mkdir()
    tool.run([TOP / "configure", "CC=clang", f"CFLAGS={flags}"], directory)
    tool.run(["make", "-j2"], directory)
    return directory / "everprof"


def optimising(build: Path) -> bool:
    """The program that is optimised is Everprof itself, as it reports on stacks."""
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        recording, db, own = (Database(build, scratch / n, tool) for n in ("rec", "db", "own"))
        record(recording, load, "unwind", 30)
        live(build, recording, db, 1, 1, 16)
        report: list[Argument] = ["report", "--db", db.path, "--total", "--by", "app,symbol"]
        programs = [compile_everprof(tool, scratch / "plain", FLAGS)]
        own.run("start", "-F", "10000", "--stacks", "none", "--cgroup", load.path)
        for _ in range(ROUNDS):
            load.run([programs[0], *report], scratch)
        own.run("stop")
        profile = scratch / "everprof.prof"
        own.run("export", "--format", "llvm", "--image", programs[0], "-o", profile)
        flags = f"{FLAGS} -fprofile-sample-use={profile}"
        programs.append(compile_everprof(tool, scratch / "guided", flags))
        ratios, outputs = [], set()
        for _ in range(ROUNDS):
            marks = [load.cpu_seconds()]
            for program in programs:
                outputs.add(load.run([program, *report], scratch))
                marks.append(load.cpu_seconds())
            ratios.append((marks[1] - marks[0]) / (marks[2] - marks[1]))
    error = 2 * statistics.stdev(ratios) / ROUNDS**0.5
    print(f"Speed-up from the profile: {statistics.mean(ratios):.3f} +- {error:.3f}")
    return verdict("Both builds print the same", str(len(outputs) == 1), len(outputs) == 1)
