"""Questions about a simulated hour of a busy server, against the first release."""

import statistics
import tempfile
from pathlib import Path

from harness import BASELINE, baseline, cgroup, verdict
from history import Database, live, record

TARGET = 1 / 30
QUESTIONS = ["--by symbol", "--by time,app", "--total"]


def ask(db: Database, question: str) -> tuple[float, list[int]]:
    """Gives the CPU time, and the counts of the answer's rows."""
    before = db.tool.cpu_seconds()
    rows = db.json("report", *question.split())["rows"]
    return db.tool.cpu_seconds() - before, sorted(row["samples"] for row in rows)


def compare(ours: Database, first: Database, question: str) -> bool:
    rounds = [(ask(ours, question), ask(first, question)) for _ in range(3)]
    new, old = (statistics.median(cost for cost, _ in side) for side in zip(*rounds))
    agree = all(sum(mine[1]) == sum(theirs[1]) for mine, theirs in rounds)
    figure = f"{new:.3f} / {old:.3f} s = {new / old:.3f}, at most {TARGET:.3f}"
    same = verdict(f"report {question} counts the same samples", str(agree), agree)
    return verdict(f"report {question}, against {BASELINE}", figure, new <= TARGET * old) and same


def run(build: Path) -> bool:
    """Both read one database. It has no language frames, which the first release lacks."""
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        recording = Database(build, Path(name) / "recording", tool)
        record(recording, load, "unwind", 100, "--runtimes", "none")
        db = Database(build, Path(name) / "db", tool)
        samples = live(build, recording, db, 1, 1)["samples"]
        sizes = [
            sum(file.stat().st_size for file in db.path.glob(f"epochs/*/{pattern}")) / samples
            for pattern in ("*", "summary-*")
        ]
        print(f"{sizes[0]:.2f} bytes a sample, of which summaries take {sizes[1]:.2f}")
        first = Database(baseline(build), db.path, tool)
        return all([compare(db, first, question) for question in QUESTIONS])
