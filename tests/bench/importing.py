"""A million real samples, from a perf.data to a report by symbol."""

import json
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Sequence

from collection import perf_command, perf_record, perf_statistics
from harness import Argument, cgroup, verdict

HZ = 20000
SECONDS = 60
FEWEST = 1_000_000
ROUNDS = 5


def cpu_of(commands: Sequence[Sequence[Argument]], scratch: Path) -> float:
    with cgroup("tool") as tool:
        for command in commands:
            tool.run(command, scratch)
        return tool.cpu_seconds()


def run(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with cgroup("tool") as tool, cgroup("watched") as watched:
            perf_record(["-F", str(HZ), "-m", "16M"], tool, watched, scratch, SECONDS)
            samples = perf_statistics(tool, scratch)[0]
        program = build / "everprof"
        ours: list[list[Argument]] = [
            [program, "import", "perf.data", "--db", "db", "--buildid-dir", "cache"],
            [program, "report", "--db", "db", "--by", "symbol"],
        ]
        theirs = [[*perf_command(scratch), "report", "--stdio", "-s", "sym"]]
        times = []
        for _ in range(ROUNDS):
            shutil.rmtree(scratch / "db", ignore_errors=True)
            times.append((cpu_of(ours, scratch), cpu_of(theirs, scratch)))
        with cgroup("tool") as tool:
            report = json.loads(tool.run([*ours[1], "--format", "json"], scratch))
    own, peer = (statistics.median(column) for column in zip(*times))
    print(f"{samples:,} samples of the mixed workload, into an empty database, {ROUNDS} rounds")
    is_whole = report["samples"] == samples >= FEWEST
    whole = verdict("Samples imported", f"{report['samples']:,}, all and a million", is_whole)
    figure = f"{own:.2f} / {peer:.2f} s = {own / peer:.2f}, at most 1"
    return verdict("CPU of import and report against perf report", figure, own <= peer) and whole
