"""Half an hour of short slices, process churn, redeploys, concurrent readers and random kills."""

import contextlib
import hashlib
import os
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Cgroup, cgroup, verdict, wait_until
from history import Database

SECONDS = 1800
HZ = 499
SERVICE = Path(__file__).parents[1] / "programs/service.c"
OPTIONS = ["-F", str(HZ), "--slice", "200ms", "--keep", "4m", "--max-size", "40M"]
LOAD = "for i in $(seq 300); do /bin/true; done; ./service 3; seq 400000 | gzip >/dev/null"
READINGS = ["report --callers", "report --by pid,line", "changes", "view -o -", "export", "history"]


@dataclass
class Round:
    """The time between two marks."""

    number: int
    rows: Any
    share: float  # of the samples that were due
    had_kill: bool
    footprint: tuple[int, int, int]  # memory, descriptors, disk


class Soak:
    def __init__(self, db: Database, load: Cgroup) -> None:
        self.db, self.load, self.dir = db, load, db.path.parent
        self.chance = random.Random(1)
        self.builds: dict[str, int] = {}
        self.rounds: list[Round] = []
        self.faults: list[str] = []
        self.is_over = threading.Event()
        self.readings = 0

    def start(self) -> None:
        self.db.run("start", *OPTIONS, "--cgroup", self.load.path)
        self.pid = int(self.db.json("status")["pid"])

    def deploy(self, number: int) -> None:
        """Each build has a function that no other has."""
        words = ["gcc", "-O2", "-g", f"-Dvalidate=validate_{number}", str(SERVICE), "-o", "new"]
        self.load.run(words, self.dir)
        self.builds[hashlib.sha256((self.dir / "new").read_bytes()).hexdigest()[:32]] = number
        os.rename(self.dir / "new", self.dir / "service")

    def read(self) -> None:
        chance = random.Random(2)
        while not self.is_over.wait(1):
            words = [str(self.db.program), *chance.choice(READINGS).split(), f"--db={self.db.path}"]
            try:  # one in five is killed
                patience = chance.choice([0.03, 600, 600, 600, 600])
                done = subprocess.run(words, capture_output=True, text=True, timeout=patience)
            except subprocess.TimeoutExpired:
                continue
            self.readings += 1
            if done.returncode or "partial" in done.stderr:
                self.faults.append(f"{words[1]}: {done.stderr}")

    def kill(self, daemon: bool) -> None:
        """The tool's cgroup holds only the daemon and its workers now."""
        if daemon:
            time.sleep(self.chance.uniform(0, 3))
        else:  # a worker lives only while it has work, such as this round's new build
            wait_until(lambda: len(self.db.tool.pids()) > 1, "a worker")
            time.sleep(self.chance.uniform(0, 0.05))
        for pid in self.db.tool.pids():
            if (pid == self.pid) == daemon:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, 9)
        if daemon:
            self.start()

    def rows_of(self, number: int) -> Any:
        between = ["--since", f"round{number - 1}", "--until", f"round{number}"]
        return self.db.json("report", "--by", "image,image_id,symbol", *between)["rows"]

    def live_round(self, pool: ThreadPoolExecutor, kills_daemon: bool) -> None:
        number = len(self.rounds) + 1
        before = self.load.cpu_seconds()
        self.deploy(number)
        killing = pool.submit(self.kill, kills_daemon)
        self.load.run(["sh", "-c", LOAD], self.dir)
        killing.result()
        self.db.run("mark", f"round{number}")
        rows = self.rows_of(number)
        share = sum(row["samples"] for row in rows) / HZ / (self.load.cpu_seconds() - before)
        status = self.db.json("status")
        descriptors = len(os.listdir(f"/proc/{self.pid}/fd"))
        footprint = (status["memory_bytes"], descriptors, status["size_bytes"])
        self.rounds.append(Round(number, rows, share, kills_daemon, footprint))
        for row in rows:
            named = re.fullmatch(r"validate_(\d+)", row["symbol"] or "")
            if named and int(named[1]) != self.builds.get(row["image_id"]):
                self.faults.append(f"a wrong name: {row}")
        if not kills_daemon and all(row["symbol"] != f"validate_{number}" for row in rows):
            self.faults.append(f"round {number} lacks its own function")
        earlier = self.chance.choice(self.rounds[-10:])
        if self.rows_of(earlier.number) != earlier.rows:
            self.faults.append(f"round {earlier.number} has changed")


def judge(soak: Soak) -> bool:
    calm = [each for each in soak.rounds if not each.had_kill]
    killed = [each.share for each in soak.rounds if each.had_kill]
    share = statistics.mean(each.share for each in calm)
    print(f"{len(soak.rounds)} redeploys, {soak.readings} readings")
    print(f"{len(killed)} kills of the daemon left {statistics.mean(killed):.2f} of their rounds")
    met = [
        verdict("Faults", f"{len(soak.faults)} {soak.faults[:3]}", not soak.faults),
        verdict("Samples, of those due", f"{share:.3f}, within 3%", abs(share - 1) < 0.03),
    ]
    life = soak.rounds[-len(soak.rounds) * 2 // 3:]  # of the last daemon
    quarter = len(life) // 4
    for index, name in enumerate(("Memory", "Descriptors", "Disk")):
        early, late = (
            statistics.median(each.footprint[index] for each in part)
            for part in (life[quarter:2 * quarter], life[-quarter:])
        )
        figure = f"{early:,.0f}, then {late:,.0f}, at most 1.15 times"
        met.append(verdict(name, figure, late <= 1.15 * early))
    return all(met)


def run(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        soak = Soak(Database(build, Path(name, "db"), tool), load)
        soak.start()
        soak.deploy(0)
        soak.db.run("mark", "round0")
        begun = time.monotonic()
        with ThreadPoolExecutor() as pool:
            readers = [pool.submit(soak.read) for _ in range(2)]
            try:
                while (age := time.monotonic() - begun) < SECONDS:
                    soak.live_round(pool, age < SECONDS / 4 and soak.chance.random() < 0.5)
            finally:
                soak.is_over.set()
            for reader in readers:
                reader.result()
        soak.db.run("stop")
        soak.db.run("check")
        return judge(soak)
