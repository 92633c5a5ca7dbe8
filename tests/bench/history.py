"""Ninety days of a busy server in a capped database, and a daemon under process churn."""

import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Any

from harness import WORKLOAD, Argument, Cgroup, cgroup, verdict, wait_until

DAYS = 90
CPUS = 64
CAP = 2 << 30
HOUR = 3600
DAY = 24 * HOUR
PROCESSES = 200_000
STEPS = ["10 s", "10 min", "1 h", "1 day", "1 day, without spikes"]


class Database:
    def __init__(self, build: Path, path: Path, tool: Cgroup) -> None:
        self.program, self.path, self.tool = build / "everprof", path, tool

    def run(self, command: str, *arguments: Argument) -> str:
        words: list[Argument] = [self.program, command, "--db", self.path, *arguments]
        return self.tool.run(words, self.path.parent)

    def json(self, command: str, *arguments: Argument) -> Any:
        return json.loads(self.run(command, *arguments, "--format", "json"))

    def report(self, since: int, until: int) -> Any:
        return self.json("report", "--by", "symbol", "--since", f"@{since}", "--until", f"@{until}")

    def cost_of_an_hour(self, until: int) -> float:
        before = self.tool.cpu_seconds()
        self.report(until - HOUR, until)
        return self.tool.cpu_seconds() - before

    def size(self) -> int:
        return sum(path.lstat().st_blocks * 512 for path in self.path.rglob("*"))


def steps_by_age(db: Database, until: int) -> list[tuple[float, float, int]]:
    """The ages that each step of the roll-up spans, newest first."""
    entries = [entry for entry in db.json("history")["entries"] if entry["kind"] == "sampled"]
    return [(until - e["until"], until - e["since"], e["rollup_step"]) for e in reversed(entries)]


def live(
    build: Path,
    recording: Database,
    db: Database,
    hours: int,
    fine: int,
    cpus: int = CPUS,
    until: int = 0,
) -> Any:
    """Without `until`, the history ends at the last full hour."""
    numbers = [str(number) for number in (hours, cpus, CAP, fine)] + [str(until)] * bool(until)
    words: list[Argument] = [build / "simulate", recording.path, db.path, *numbers]
    return json.loads(db.tool.run(words, db.path.parent))


def last_day_of(db: Database, build: Path, idle: Cgroup) -> Database:
    day = Database(build, db.path.with_name("day"), db.tool)
    shutil.copytree(db.path, day.path, copy_function=os.link)
    (day.path / "lock").unlink()
    day.run("start", "--keep", "1d", "--slice", "1s", "--cgroup", idle.path)
    wait_until(lambda: 0 < float(day.json("status")["history_seconds"]) < 2 * DAY, "the expiry")
    day.run("stop")
    return day


def record(db: Database, load: Cgroup, stacks: str, seconds: int = 100, *more: str) -> None:
    """The samples from which the simulator draws."""
    db.run("start", "-F", "5000", "--stacks", stacks, "--cgroup", load.path, *more)
    load.run([WORKLOAD, str(seconds)], db.path.parent)
    db.run("stop")


def simulate(build: Path, stacks: str) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        recording = Database(build, scratch / "recording", tool)
        record(recording, load, stacks)
        db = Database(build, scratch / "db", tool)
        trial = Database(build, scratch / "trial", tool)
        live(build, recording, trial, 1, 1)
        hour = sum(file.stat().st_size for file in trial.path.glob("epochs/*/*"))
        fine = CAP // hour + 1  # so many hours in 10 s slices fill the cap by themselves
        fed = live(build, recording, db, 24 * DAYS, fine)
        until = fed["until"]
        print(f"{DAYS} days of {CPUS} CPUs with --stacks {stacks}: {fed['samples']:,} samples")
        print(f"drawn from a recording with {fed['distinct']:,} distinct rows")
        print(f"an hour in 10 s slices takes {hour / 2**20:.0f} MB")
        ages = steps_by_age(db, until)
        for young, old, step in ages:
            print(f"  {young / DAY:5.2f} to {old / DAY:5.2f} days old: {STEPS[step]}")
        # Else the simulator's long slices, and not the roll-up, have saved the room.
        fair = all(step > 2 or old <= 4**step * fine * HOUR + DAY for _, old, step in ages)
        days = [db.report(until - (n + 1) * DAY, until - n * DAY) for n in range(DAYS)]
        answered = sum(any(row["symbol"] for row in day["rows"]) for day in days)
        kept = db.json("report")["samples"]
        size = db.size()
        day = last_day_of(db, build, load)
        costs = [(db.cost_of_an_hour(until), day.cost_of_an_hour(until)) for _ in range(5)]
        ours, peer = (statistics.median(column) for column in zip(*costs))
    return all(
        [
            verdict("Rolled up at least as far as it was given", str(fair), fair),
            verdict("Size", f"{size / 2**20:.0f} MB, at most {CAP >> 20}", size <= CAP),
            verdict("Days answered by symbol", f"{answered} of {DAYS}", answered == DAYS),
            verdict("Samples kept", f"{kept:,}", kept == fed["samples"]),
            verdict(
                "One hour's report against a one-day database",
                f"{ours:.3f} / {peer:.3f} s = {ours / peer:.2f}, at most 1.5",
                ours / peer <= 1.5,
            ),
        ]
    )


def run(build: Path) -> bool:
    return simulate(build, "none")


def run_with_stacks(build: Path) -> bool:
    return simulate(build, "unwind")


def churn(build: Path) -> bool:
    steps = 10
    loop = f"i=0; while [ $((i += 1)) -le {PROCESSES // steps} ]; do /bin/true; done"
    seen = []
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        db = Database(build, Path(name) / "db", tool)
        db.run("start", "--cgroup", load.path)
        print("processes  memory MB  descriptors")
        for step in range(1, steps + 1):
            load.run(["sh", "-c", loop], Path(name))
            db.run("flush")
            status = db.json("status")
            seen.append((status["memory_bytes"], len(os.listdir(f"/proc/{status['pid']}/fd"))))
            print(f"{PROCESSES // steps * step:9}{seen[-1][0] / 2**20:11.1f}{seen[-1][1]:13}")
        db.run("stop")
    early, late = ([max(column) for column in zip(*part)] for part in (seen[:3], seen[-3:]))
    memory = late[0] / early[0]
    flat = verdict("Memory, late against early", f"{memory:.2f}, at most 1.1", memory <= 1.1)
    return verdict("Descriptors", f"{late[1]}, at most {early[1]}", late[1] <= early[1]) and flat
