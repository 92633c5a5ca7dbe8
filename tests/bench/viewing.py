"""The page of a busy server's day and of its 90 days."""

import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness import Argument, cgroup, verdict
from history import CPUS, Database, live, record
from queries import prepare
from serving import Server

TOP = Path(__file__).resolve().parents[2]
MOST_BYTES = 10_000_000
MOST_SECONDS = 2
MOST_STEP_SECONDS = 0.5
MOST_SERVER_BYTES = 300_000_000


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


def explore(server: Server) -> dict[str, float]:
    """Goes from all of history to a function's code, and gives the seconds of each step."""
    from browsing import Browser

    browser = Browser()
    try:
        seconds = {"All of history": browser.open(server.address)}
        until = server.get("/api/report?by=event").json()["until"] - 7000

        def last(length: int, before: int = 0) -> str:
            return f"{until - before - length}-{until - before}"

        for name, settings in {
            "A week": {"window": last(7 * 86400)},
            "Six hours": {"window": last(6 * 3600)},
            "Ten minutes": {"window": last(600)},
            "Ten seconds": {"range": last(10)},
            "One application": {"app": "sqlite3"},
            "A comparison": {"base": last(10, 300)},
            "A function's code": {"function": "sqlite3VdbeExec"},
            "That, in all of history": {"window": "", "range": "", "base": ""},
            "A zoom, in all of history": {"zoom": "sqlite3VdbeExec", "invert": "1"},
        }.items():
            seconds[name] = browser.change(settings)
            assert not browser.find(".problem:not(:empty)"), browser.text(".problem:not(:empty)")
    finally:
        browser.driver.quit()
    return seconds


def measure_server(build: Path, db: Path) -> bool:
    words: list[Argument] = [build / "everprof", "serve", "--db", db, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        server, sizes, is_done = Server(process), [0], threading.Event()

        def watch() -> None:
            while not is_done.wait(0.02):
                sizes.append(server.memory())

        threading.Thread(target=watch).start()
        try:
            rounds = [explore(server) for _ in range(3)]
        finally:
            is_done.set()
            process.terminate()
    steps = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    met = [verdict(n, f"{s:.2f} s, at most 0.5", s <= MOST_STEP_SECONDS) for n, s in steps.items()]
    figure = f"{max(sizes) / 1e6:.0f} MB, under 300"
    return verdict("Memory", figure, max(sizes) < MOST_SERVER_BYTES) and all(met)


def serving(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        prepare(build, Path(name), tool, load)
        return measure_server(build, Path(name, "ours"))
