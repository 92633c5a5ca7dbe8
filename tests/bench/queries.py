"""Questions about ninety simulated days of a busy server, against the first release."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BASELINE, Argument, Cgroup, baseline, cgroup, verdict
from history import DAY, DAYS, HOUR, Database, live, record

MEMORY = 200 << 20
BYTES_A_SAMPLE = 5
# For each level of roll-up, the age in days up to which each release keeps it at its defaults.
OUR_AGES = [7, 30, DAYS]
FIRST_AGES = [1, 4, 13, DAYS]


@dataclass
class Answer:
    seconds: float
    memory: int
    text: str


def build_history(build: Path, units: list[Path], ages: list[int], db: Path, end: int) -> None:
    """Appends copies of the units, oldest first. `end` is a midnight."""
    for level in reversed(range(len(ages))):
        days = ages[level] - (ages[level - 1] if level else 0)
        mode = "bare" if ages is FIRST_AGES else "more" if level else "last"
        numbers = (level, end - ages[level] * DAY, days if level else 24 * days)
        words: list[Argument] = [build / "repeat", units[level], db, *map(str, numbers), mode]
        subprocess.run(words, check=True)
    shutil.copytree(units[0] / "images", db / "images", dirs_exist_ok=True)


def rolled_up(build: Path, day: Path, level: int) -> Path:
    unit = shutil.copytree(day, day.with_name(f"level-{level}"))
    words: list[Argument] = [build / "repeat", unit, day.with_name("none"), str(level)]
    subprocess.run([*words, "0", "0", "bare"], check=True)
    return Path(unit)


def prepare(build: Path, scratch: Path, tool: Cgroup, load: Cgroup) -> None:
    """Has no language frames, which the first release lacks."""
    recording = Database(build, scratch / "recording", tool)
    record(recording, load, "unwind", 100, "--runtimes", "none")
    end = int(time.time()) // DAY * DAY
    live(build, recording, Database(build, scratch / "hour", tool), 1, 1)
    live(build, recording, Database(build, scratch / "day", tool), 24, 0)
    days = [scratch / "day"]
    for level in 1, 2, 3:
        days.append(rolled_up(build, days[-1], level))
    first = baseline(build)
    subprocess.run(["make", "-s", "-C", first, "simulate"], check=True, stdout=subprocess.DEVNULL)
    live(first, recording, Database(first, scratch / "first-hour", tool), 1, 1)
    build_history(build, [scratch / "first-hour", *days[1:]], FIRST_AGES, scratch / "first", end)
    build_history(build, [scratch / "hour", *days[1:]], OUR_AGES, scratch / "ours", end)


def ask(db: Database, question: str) -> Answer:
    """Gives the time on the clock, since a query may use several CPUs."""
    command, *words = question.split()
    started = time.monotonic()
    with subprocess.Popen(
        [db.program, command, "--db", db.path, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout
        text = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{db.program} {question} failed")
    return Answer(time.monotonic() - started, usage.ru_maxrss << 10, text)


def typical(db: Database, question: str) -> Answer:
    """The median of up to nine answers, as many as begin within ten seconds."""
    answers = [ask(db, question)]
    while len(answers) < 9 and sum(answer.seconds for answer in answers) < 10:
        answers.append(ask(db, question))
    return sorted(answers, key=lambda answer: answer.seconds)[len(answers) // 2]


def compare(ours: Database, first: Database, name: str, question: str, gain: int) -> bool:
    new, old = typical(ours, question), typical(first, question)
    if question.startswith("report"):
        counts = [json.loads(answer.text)["samples"] for answer in (new, old)]
        if abs(counts[0] / counts[1] - 1) > 0.02:
            raise SystemExit(f"{name}: the histories differ, with {counts} samples")
    times = f"{new.seconds:.3f} / {old.seconds:.2f} s = 1/{old.seconds / new.seconds:.0f}"
    sizes = f"{new.memory >> 20} MB against {old.memory >> 20}, at most {MEMORY >> 20}"
    fast = verdict(name, f"{times}, at most 1/{gain}", new.seconds * gain <= old.seconds)
    return verdict("  Its memory", sizes, new.memory <= MEMORY) and fast


def cost_of_upgrading(build: Path, hour: Path, tool: Cgroup) -> None:
    """What a daemon spends in the background, but for the summaries of epochs before their join."""
    copy = Database(build, Path(shutil.copytree(hour, hour.with_name("upgraded"))), tool)
    watched = sum(row["cpu_seconds"] for row in copy.json("report", "--by", "event")["rows"])
    before = tool.cpu_seconds()
    tool.run([build / "repeat", copy.path, hour.with_name("none"), "0", "0", "0", "more"], hour)
    cost = tool.cpu_seconds() - before
    print(f"Joining and summarising an hour: {cost:.1f} s, {100 * cost / watched:.4f}% of its CPU")
    shutil.rmtree(copy.path)


def measure(build: Path, scratch: Path, tool: Cgroup) -> bool:
    ours = Database(build, scratch / "ours", tool)
    first = Database(baseline(build), scratch / "first", tool)
    end = round(ours.json("report", "--by", "event")["until"])

    def last(seconds: int) -> str:
        """No range begins or ends where a summary does."""
        return f"--since @{end - 1000 - seconds} --until @{end - 1000}"

    report, days = "report --format json", f"--since @{end - DAYS * DAY + 1000}"
    questions = [
        ("An hour by symbol", f"{report} --by symbol {last(HOUR)}", 30),
        ("90 days by symbol", f"{report} --by symbol {days}", 100),
        ("90 days by time and app", f"{report} --by time,app --step 6h {days}", 100),
        ("90 days with --total", f"{report} --total {days}", 100),
        ("A day's page", f"view -o - {last(DAY - 1000)}", 50),
        ("Changes in a week", f"changes {last(7 * DAY)}", 30),
    ]
    print(f"{DAYS} days of 64 CPUs, against {BASELINE}")
    met = [compare(ours, first, *question) for question in questions]
    cost_of_upgrading(build, scratch / "first-hour", tool)
    hour = Database(build, scratch / "hour", tool)
    files = [*hour.path.glob("epochs/*/*"), *hour.path.glob("summaries/[eh]*")]
    size = sum(file.stat().st_size for file in files) / hour.json("report")["samples"]
    figure = f"{size:.2f}, at most {BYTES_A_SAMPLE}"
    return verdict("Bytes a sample, with summaries", figure, size <= BYTES_A_SAMPLE) and all(met)


def run(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        prepare(build, Path(name), tool, load)
        return measure(build, Path(name), tool)
