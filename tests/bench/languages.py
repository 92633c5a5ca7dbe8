"""Language frames: how many are named, what they cost, and how they compare with py-spy's."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Iterator, Sequence

import web
from harness import TOP, Argument, Cgroup, cgroup, verdict
from history import Database
from runtimes import runtime

SECONDS = 30
RATE = 99
# Each interpreter, with its script, its loop, and a function that is always on the loop's stack.
SHOPS = {
    "python": (
        "/usr/bin/python3",
        "shop.py",
        "_PyEval_EvalFrameDefault",
        "_PyEval_EvalFrameDefault",
    ),
    "ruby": ("ruby", "shop.rb", "vm_exec_core", "rb_vm_exec"),
    "php": ("php", "shop.php", "execute_ex", "execute_ex"),
    "perl": ("perl", "shop.pl", "Perl_runops_standard", "Perl_runops_standard"),
}
MISNAMED = re.compile(r"even;[^;]*made_\d*[13579];|odd;[^;]*made_\d*[02468];")
# Below 30 distinct functions, this prints how long a sample typically interrupts it. It knows those
# interruptions from others by their period.
VICTIM = """
import bisect, statistics, sys, time
PERIOD = 10**9 // 99
def level_0():
    clock, starts, lengths = time.perf_counter_ns, [], []
    last = clock()
    end = last + int(sys.argv[1]) * 10**9
    while last < end:
        now = clock()
        if now - last > 2000:
            starts.append(last)
            lengths.append(now - last)
        last = now
    def follows(start):
        before = start - PERIOD
        return bisect.bisect(starts, before - 9000) < bisect.bisect(starts, before + 9000)
    ours = [n for s, n in zip(starts, lengths) if follows(s) and follows(s - PERIOD)]
    print(statistics.median(ours))
""" + "".join(f"def level_{n}():\n    level_{n - 1}()\n" for n in range(1, 29))
VICTIM += "level_28()\n"


@contextlib.contextmanager
def watched(build: Path, *options: Argument) -> Iterator[tuple[Database, Cgroup, Path]]:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        os.chmod(name, 0o755)
        db = Database(build, Path(name) / "db", tool)
        db.run("start", "--cgroup", load.path, *options)
        try:
            yield db, load, Path(name)
        finally:
            db.run("stop")


def background(load: Cgroup, command: Sequence[Argument], place: Path) -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, cwd=place, preexec_fn=load.enter, stdout=quiet, stderr=quiet)


def folded(text: str) -> Counter[str]:
    found: Counter[str] = Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[stack] += int(count)
    return found


def named_share(db: Database, name: str) -> tuple[float, int]:
    """The share of the loop's samples that are named and placed, and how many are misnamed."""
    *_, loop, witness = SHOPS[name]
    db.run("flush")
    merged, language = (folded(db.run("export", "--frames", f)) for f in ("all", "language"))
    walked = db.json("report", "--frames", "language", "--image", f"[{name}]")["samples"]
    missed = sum(n for stack, n in language.items() if witness in stack.split(";"))
    totals = db.json("report", "--frames", "language", "--total")["rows"]
    unnamed = sum(
        r["total_samples"] for r in totals if r["image"] == f"[{name}]" and not r["symbol"]
    )
    # A greenlet rightly has its creator's native frames, with their loops.
    looped = sum(n for s, n in merged.items() if loop in s.split("greenlet::")[-1].split(";"))
    good = walked - unnamed - (looped - missed if loop == witness else looped)
    wrong = sum(n for stack, n in language.items() if MISNAMED.search(stack))
    return 100 * good / (walked + missed), wrong


def naming(build: Path) -> bool:
    met = []
    for name, (program, script, *_) in SHOPS.items():
        with watched(build, "-F", "999") as (db, load, place):
            shutil.copy(TOP / "tests/programs/shop" / script, place)
            process = background(load, [program, script], place)
            time.sleep(2)
            db.run("reset", "--yes")
            time.sleep(8)
            process.kill()
            process.wait()
            share, wrong = named_share(db, name)
            met.append(
                verdict(f"Named and placed, {name}", f"{share:.2f}%, at least 99", share >= 99)
            )
            met.append(verdict(f"Wrong names, {name}", f"{wrong}, at most 0", not wrong))
            db.run("reset", "--yes")
            short = [program, *["--disable-gems"] * (name == "ruby"), script, "6"]
            if name == "python":  # without its imports
                text = (place / script).read_text()
                (place / script).write_text(re.sub("import (asyncio|threading)\n", "", text))
            before = load.cpu_seconds()
            for _ in range(100):
                load.run(short, place)
            share = named_share(db, name)[0]
            label = f"In processes of {(load.cpu_seconds() - before) * 10:.0f} ms, {name}"
            met.append(verdict(label, f"{share:.2f}%, at least 95", share >= 95))
    return all(met)


def cost_of_sample(build: Path, runtimes: str) -> tuple[float, float]:
    """The microseconds that the victim loses and that the daemon takes, for each sample."""
    with watched(build, "--runtimes", runtimes) as (db, load, place):
        (place / "victim.py").write_text(VICTIM)
        load.run(["/usr/bin/python3", "victim.py", "2"], place)
        db.run("flush")
        before = db.tool.cpu_seconds()
        stolen = load.run(["/usr/bin/python3", "victim.py", str(SECONDS // 6)], place)
        daemon = (db.tool.cpu_seconds() - before) / (SECONDS // 6)
        return float(stolen) / 1e3, daemon * 1e6 / RATE


def cost(build: Path) -> bool:
    """Other work on the machine, and the daemon's housekeeping, only add. So the least counts."""
    rounds = [[cost_of_sample(build, which) for which in ("all", "none")] for _ in range(6)]
    on, off = ([min(each[side][i] for each in rounds) for i in (0, 1)] for side in (0, 1))
    kernel, daemon = on[0] - off[0], max(on[1] - off[1], 0)
    print(f"A sample without them takes {off[0]:.1f} µs in the kernel, {off[1]:.1f} in the daemon")
    figure = f"{kernel:.1f} µs in the kernel + {daemon:.1f} in the daemon, at most 25 together"
    return verdict("Added for 30 frames", figure, kernel + daemon <= 25)


def against_py_spy(build: Path) -> bool:
    """Both watch one gunicorn worker with a Django site, at the same time and rate."""
    py_spy = runtime("py-spy", "0.4", "py-spy")
    with watched(build, "-F", str(3 * RATE)) as (db, load, place), cgroup("peer") as peer:
        web.install(place)
        server = background(
            load, ["/usr/bin/gunicorn", "-b", f"unix:{place}/http", "shop_site"], place
        )
        with web.visitor(place):
            time.sleep(3)
            (worker,) = set(load.pids()) - {server.pid}
            db.run("mark", "begun")
            before = db.tool.cpu_seconds()
            options = f"record -p {worker} -r {3 * RATE} -d {2 * SECONDS} -f raw -o spy"
            peer.run([py_spy, *options.split()], place)
            ours_cost = db.tool.cpu_seconds() - before
            db.run("flush")
        server.kill()
        server.wait()
        theirs: Counter[tuple[str, str]] = Counter()
        for stack, samples in folded((place / "spy").read_text()).items():
            if leaf := re.search(r"([^;]+) \(([^;:]+):\d+\)$", stack):
                theirs[leaf[1], Path(leaf[2]).name] += samples
        options = "--since begun --frames language --image [python] --by symbol --format json"
        ours: Counter[tuple[str, str]] = Counter()
        for row in json.loads(db.run("report", *options.split()))["rows"]:
            ours[row["symbol"].split(".")[-1], Path(row["defined_in"]).name] += row["samples"]
        overlap = 100 * sum(
            min(n / ours.total(), theirs[key] / theirs.total()) for key, n in ours.items()
        )
        ratio = ours_cost / peer.cpu_seconds()
        return all(
            [
                verdict(
                    "Self time in common with py-spy", f"{overlap:.1f}%, at least 90", overlap >= 90
                ),
                verdict(
                    "CPU against py-spy",
                    f"{ours_cost:.2f} s / {peer.cpu_seconds():.2f} s = {ratio:.3f}, at most 0.1",
                    ratio <= 0.1,
                ),
            ]
        )
