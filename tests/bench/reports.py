"""Reports on a million real samples beside their peers, and on ten times as much of anything."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Sequence

from collection import perf_command, perf_record
from harness import WORKLOAD, Argument, Cgroup, cgroup, verdict
from history import Database, live, record
from lines import PROGRAM, listed

MILLION = 1_000_000
ROUNDS = 5
MB = 1 << 20
SCRIPT = """
import json, re, time
end = time.monotonic() + 56
while time.monotonic() < end:
    rows = [{"id": i, "name": str(i * i)} for i in range(3000)]
    sorted(re.findall(r"[0-9]+", json.dumps(json.loads(json.dumps(rows)))))
    compile(open(re.__file__).read(), "re", "exec")
"""


def cost(command: Sequence[Argument], scratch: Path, rounds: int = ROUNDS) -> tuple[float, int]:
    """The median CPU time, and the peak of memory. Its input is the file `input`."""
    times = []
    (scratch / "input").touch()
    for _ in range(rounds):
        with cgroup("cost") as group, open(scratch / "input") as stdin:
            subprocess.run(
                ["/usr/bin/time", "-f", "%M", "-o", "peak", *command],
                cwd=scratch,
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                preexec_fn=group.enter,
                check=True,
            )
            times.append(group.cpu_seconds())
    return statistics.median(times), int((scratch / "peak").read_text()) << 10


def against(label: str, ours: float, theirs: float, most: float) -> bool:
    figure = f"{ours:.3f} / {theirs:.3f} s = {ours / theirs:.3f}, at most {most}"
    return verdict(label, figure, ours / theirs <= most)


def has_million(db: Database) -> bool:
    samples = db.json("report")["samples"]
    return verdict("Samples", f"{samples:,}, at least a million", samples >= MILLION)


def symbols(build: Path) -> bool:
    """Both tools read the same samples."""
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        perf_record(["-F", "20000", "-m", "32M", "-g"], tool, load, scratch, 56)
        db, unwound = (Database(build, scratch / each, tool) for each in ("db", "unwound"))
        db.run("import", "perf.data", "--buildid-dir", "cache")
        unwound.run("start", "-F", "20000", "--max-memory", "1G", "--cgroup", load.path)
        load.run([WORKLOAD, "56"], scratch)
        unwound.run("stop")
        report: list[Argument] = [db.program, "report", "--db"]
        perf: list[Argument] = [*perf_command(scratch), "report", "--stdio", "--no-children"]
        flat = cost([*report, "db", "--by", "symbol"], scratch)[0]
        their_flat = cost([*perf, "-g", "none", "-s", "sym"], scratch)[0]
        callers, memory = cost([*report, "db", "--callers"], scratch)
        theirs, their_memory = cost([*perf, "-g"], scratch, 3)
        whole, whole_memory = cost([*report, "unwound", "--callers"], scratch)
        print(f"With whole stacks, which perf's lack: {whole:.3f} s and {whole_memory // MB} MB")
        sizes = f"{memory // MB} MB against {their_memory // MB}, at most 200"
        return all(
            [
                has_million(db),
                against("By symbol", flat, their_flat, 0.1),
                against("With callers", callers, theirs, 0.05),
                verdict("Memory with callers", sizes, max(memory, whole_memory) <= 200 * MB),
            ]
        )


def source_lines(build: Path) -> bool:
    if not PROGRAM.exists():
        raise SystemExit("this benchmark needs: apt-get install python3.11-dbg llvm")
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        db = Database(build, scratch / "db", tool)
        db.run("start", "-F", "20000", "--stacks", "none", "--cgroup", load.path)
        load.run([PROGRAM, "-c", SCRIPT], scratch)
        db.run("stop")
        rows = db.json("report", "--by", "address", "--image", PROGRAM)["rows"]
        (scratch / "input").write_text(listed(sorted(int(row["address"], 16) for row in rows)))
        print(f"{len(rows):,} distinct addresses in {PROGRAM.name}")
        ours = cost(
            [db.program, "report", "--db", "db", "--by", "line", "--image", PROGRAM], scratch
        )
        theirs = cost(["llvm-symbolizer", "--obj", PROGRAM], scratch)
        return has_million(db) & against("By line, against llvm-symbolizer", ours[0], theirs[0], 1)


def grows(label: str, measure: Callable[[int], float], least: int) -> bool:
    small, large = measure(least), measure(10 * least)
    return against(f"{10 * least:,} against {least:,} {label}", large, small, 11)


def watch(build: Path, load: Cgroup, scratch: Path, script: str, peaks: list[int]) -> float:
    """The CPU time of a daemon on an empty database, and of its report."""
    with cgroup("daemon") as tool:
        db = Database(build, Path(tempfile.mkdtemp(dir=scratch)), tool)
        db.run("start", "-F", "999", "--cgroup", load.path)
        status = Path(f"/proc/{db.json('status')['pid']}/status")
        load.run(["sh", "-c", script], scratch)
        db.run("flush")
        peaks.append(int(status.read_text().split("VmHWM:")[1].split()[0]) << 10)
        db.run("stop")
        db.run("report", "--by", "pid,image,symbol")
        return tool.cpu_seconds()


def scaling(build: Path) -> bool:
    peaks: list[int] = []
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        recording = Database(build, scratch / "recording", tool)
        record(recording, load, "unwind", 10)
        source = "int main(void) { for (volatile int i = 0; i < 3000000; i++); }"
        (scratch / "spin.c").write_text(source)
        load.run(["gcc", "spin.c", "-o", "spin"], scratch)
        for number in range(3000):
            (scratch / f"p{number}").write_bytes((scratch / "spin").read_bytes() + b"%d" % number)
            (scratch / f"p{number}").chmod(0o755)

        def report_on(hours: int, cpus: int) -> float:
            db = Database(build, Path(tempfile.mkdtemp(dir=scratch)), tool)
            live(build, recording, db, hours, 1, cpus)
            return cost([db.program, "report", "--db", db.path, "--total"], scratch)[0]

        def running(command: str) -> Callable[[int], float]:
            loop = "for i in $(seq 0 {}); do {}; done"
            return lambda n: watch(build, load, scratch, loop.format(n - 1, command), peaks)

        met = [
            grows("CPUs' samples in an hour", lambda cpus: report_on(1, cpus), 2),
            grows("days", lambda days: report_on(24 * days, 2), 1),
            grows("processes", running("/bin/true"), 3000),
            grows("images", running("./p$i"), 300),
        ]
    figure = f"{max(peaks) // MB} MB, at most the default --max-memory of 256"
    return verdict("The daemon's peak", figure, max(peaks) <= 256 * MB) and all(met)
