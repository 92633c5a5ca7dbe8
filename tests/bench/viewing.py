"""The page of a busy server's day and of its 90 days."""

import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BASELINE, Argument, baseline, cgroup, verdict
from history import CPUS, DAY, HOUR, Database, live, record
from queries import ask, prepare
from serving import Server

TOP = Path(__file__).resolve().parents[2]
MOST_BYTES = 10_000_000
MOST_SECONDS = 2
MOST_STEP_SECONDS = 0.5
MOST_SERVER_BYTES = 300_000_000
STACKS = "export --format folded"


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


def steps_to_code(until: float) -> dict[str, tuple[dict[str, str], str]]:
    """For each step, the page's settings, and the command that gives the same stacks or code."""

    def last(length: int, before: int = 0) -> str:
        return f"{until - before - length}-{until - before}"

    def of(times: str) -> str:
        return "--since @{} --until @{}".format(*times.split("-"))

    function, app = "sqlite3VdbeExec", "--app sqlite3"
    code = f"annotate --assembly --symbol {function} {app}"
    windows = {"A week": last(7 * DAY), "Six hours": last(6 * HOUR), "Ten minutes": last(600)}
    return {
        **{name: ({"window": times}, f"{STACKS} {of(times)}") for name, times in windows.items()},
        "Ten seconds": ({"range": last(10)}, f"{STACKS} {of(last(10))}"),
        "One application": ({"app": "sqlite3"}, f"{STACKS} {of(last(10))} {app}"),
        "A comparison": ({"base": last(10, 300)}, f"{STACKS} {of(last(10, 300))} {app}"),
        "A function's code": ({"function": function}, f"{code} {of(last(10))}"),
        "That, in all of history": ({"window": "", "range": "", "base": ""}, code),
        "A zoom, in all of history": ({"zoom": function, "invert": "1"}, code),
    }


def explore(server: Server, steps: list[dict[str, str]]) -> list[float]:
    """Opens all of history, takes the steps, and gives the seconds of each."""
    from browsing import Browser

    browser = Browser()
    try:
        browser.await_quiet()
        seconds = [browser.open(server.address)]
        for settings in steps:
            seconds.append(browser.change(settings))
            assert not browser.find(".problem:not(:empty)"), browser.text(".problem:not(:empty)")
    finally:
        browser.driver.quit()
    return seconds


def judge_step(name: str, seconds: float, peer: float) -> bool:
    ratio = f"{seconds / peer:.3f} of {BASELINE}'s {peer:.2f} s"
    figure = f"{seconds:.2f} s, at most {MOST_STEP_SECONDS}; {ratio}"
    return verdict(name, figure, seconds <= MOST_STEP_SECONDS)


def measure_server(build: Path, db: Path, first: Database) -> bool:
    words: list[Argument] = [build / "everprof", "serve", "--db", db, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        server, sizes, is_done = Server(process), [0], threading.Event()

        def watch() -> None:
            while not is_done.wait(0.02):
                sizes.append(server.memory())

        watching = ThreadPoolExecutor().submit(watch)
        try:
            steps = steps_to_code(server.get("/api/report?by=event").json()["until"] - 7000)
            rounds = [explore(server, [each for each, _ in steps.values()]) for _ in range(7)]
        finally:
            is_done.set()
            process.terminate()
        watching.result()
    commands = {"All of history": STACKS} | {name: each for name, (_, each) in steps.items()}
    # The first release has no server. Its commands only print, and draw nothing.
    peers = {command: ask(first, command).seconds for command in set(commands.values())}
    met = [
        judge_step(name, statistics.median(seconds), peers[command])
        for (name, command), seconds in zip(commands.items(), zip(*rounds))
    ]
    figure = f"{max(sizes) / 1e6:.0f} MB, under 300"
    return verdict("Memory", figure, max(sizes) < MOST_SERVER_BYTES) and all(met)


def serving(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        prepare(build, Path(name), tool, load)
        first = Database(baseline(build), Path(name, "first"), tool)
        return measure_server(build, Path(name, "ours"), first)
