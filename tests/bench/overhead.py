"""What the daemon costs at its defaults: busy, idle, to its victims, and on 256 CPUs."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from collection import perf_record
from harness import BASELINE, WORKLOAD, Argument, Cgroup, baseline, cgroup
from harness import processes_started, verdict, wait_until
from history import Database

SECONDS = 60
MB = 1 << 20
PAIRS = 60
CAP_OF_256_CPUS = 480  # in MB
VICTIM = Path(__file__).with_name("victim.c")


def memory_of(tool: Cgroup) -> tuple[int, int]:
    """The resident bytes of all its processes, with whole rings; and the rings alone."""
    total = rings = 0
    for pid in tool.pids():
        try:
            maps = Path(f"/proc/{pid}/smaps").read_text()
        except OSError:
            continue
        for name, size, resident in re.findall(r"(.*)\nSize: +(\d+)(?:.*\n)+?Rss: +(\d+)", maps):
            rings += int(size) << 10 if "perf_event" in name else 0
            total += int(size if "perf_event" in name else resident) << 10
    return total, rings


def work_on(cpus: int, load: Cgroup, tool: Cgroup, scratch: Path, seconds: int) -> list[int]:
    """Gives the memory that the tool had at each second."""
    sizes = []
    with ThreadPoolExecutor() as pool:
        places = [Path(tempfile.mkdtemp(dir=scratch)) for _ in range(cpus)]
        runs = [pool.submit(load.run, [WORKLOAD, str(seconds)], place) for place in places]
        while not all(run.done() for run in runs):
            sizes.append(memory_of(tool)[0])
            time.sleep(1)
        for run in runs:
            run.result()
    return sizes


def busy(build: Path) -> bool:
    """The first release and three daemons of this one watch the same workload. One of those does
    only what the first release does, one adds language frames, and one also polls waiting."""
    spent = []
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        with cgroup("first") as first, cgroup("polling") as polling, cgroup("native") as native:
            groups = (tool, load, first, polling, native)
            dbs = [
                Database(build, scratch / "db", tool),
                Database(baseline(build), scratch / "first", first),
                Database(build, scratch / "polling", polling),
                Database(build, scratch / "native", native),
            ]
            unpolled = ["--waiting", "off"]
            settings: list[list[str]] = [unpolled, [], [], [*unpolled, "--runtimes", "none"]]
            for db, options in zip(dbs, settings):
                db.run("start", "--cgroup", load.path, *options)
            work_on(2, load, polling, scratch, SECONDS)
            print(f"An empty database's first minute took {polling.cpu_seconds():.2f} s of CPU")
            sizes = []
            for cpus in (1, 2):
                before = [group.cpu_seconds() for group in groups]
                sizes += work_on(cpus, load, polling, scratch, SECONDS)
                spent.append([g.cpu_seconds() - b for g, b in zip(groups, before)])
                print(f"{cpus} busy: {spent[-1][0]:.3f} s to watch {spent[-1][1]:.0f} s of CPU")
            rings = memory_of(tool)[1] / MB / (os.cpu_count() or 1)
            for db in dbs:
                db.run("stop")
        with cgroup("peer") as peer, cgroup("watched") as watched:
            perf_record(["-F", "99", "--call-graph", "dwarf", "-z"], peer, watched, scratch, 30)
            theirs = 100 * peer.cpu_seconds() / watched.cpu_seconds()
    ours, watched_time, firsts, with_waiting, natives = spent[1]
    further = 100 * (ours - spent[0][0]) / (watched_time - spent[0][1])
    print(f"A further busy CPU costs {further:.3f}% of a CPU, and any CPU {rings:.1f} MB of rings")
    print(f"perf record --call-graph dwarf -z, which unwinds nothing: {theirs:.3f}%")
    most, usual = max(sizes) / MB, statistics.median(sizes) / MB
    met = verdict("Memory", f"usually {usual:.1f} MB; {most:.1f} MB, at most 16", most <= 16)
    for label, used, target in (
        ("with native stacks alone", natives, 0.5),
        ("with language frames", ours, 0.5),
        ("with waiting too", with_waiting, 1),
    ):
        shares = f"{100 * used / watched_time:.3f}% / {100 * firsts / watched_time:.3f}%"
        figure = f"{shares} = {used / firsts:.2f}, at most {target}"
        title = f"Share of the watched CPU {label}, against {BASELINE}"
        met &= verdict(title, figure, used <= target * firsts)
    return met


def sleeps_of(tool: Cgroup) -> int:
    threads = [t for pid in tool.pids() for t in Path(f"/proc/{pid}/task").iterdir()]
    counts = (re.findall(r"\nvoluntary\S+\s+(\d+)", (t / "status").read_text()) for t in threads)
    return sum(int(count[0]) for count in counts)


def idle(build: Path) -> bool:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        db = Database(build, Path(name, "db"), tool)
        db.run("start", "--cgroup", load.path)
        load.run([WORKLOAD, "3"], Path(name))
        time.sleep(25)  # for the idle threads and workers to end
        before = tool.cpu_seconds(), sleeps_of(tool), processes_started()
        time.sleep(SECONDS)
        print(f"The rest of the machine started {processes_started() - before[2]} tasks meanwhile")
        share = 100 * (tool.cpu_seconds() - before[0]) / SECONDS
        wakes = (sleeps_of(tool) - before[1]) / SECONDS
        db.run("stop")
    cheap = verdict("Share of one CPU", f"{share:.4f}%, at most 0.02", share <= 0.02)
    return verdict("Wake-ups a second", f"{wakes:.2f}, at most 2", wakes <= 2) and cheap


def slowdown_of(kind: str, watched: Cgroup, spared: Cgroup, scratch: Path) -> tuple[float, float]:
    """In percent, with its 95% interval. One process moves to and fro, in the order ABBA."""
    command = ["taskset", "-c", "1", "./victim", kind]
    ratios = []
    with subprocess.Popen(
        command, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as victim:
        assert victim.stdin and victim.stdout
        for pair in range(PAIRS + 1):
            seconds = {}
            for group in (watched, spared)[:: 1 if pair % 2 else -1]:
                (group.path / "cgroup.procs").write_text(str(victim.pid))
                victim.stdin.write(b"\n")
                seconds[group.path] = float(victim.stdout.readline().split()[0])
            ratios.append(100 * (seconds[watched.path] / seconds[spared.path] - 1))
    return statistics.mean(ratios[1:]), 2 * statistics.stdev(ratios[1:]) / PAIRS**0.5


def slowdown(build: Path) -> bool:
    """The run at 9,999 Hz shows that the method can see a slowdown, and gives its slope."""
    seen = True
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        tool.run(["gcc", "-O2", VICTIM, "-o", "victim"], scratch)
        db = Database(build, scratch / "db", tool)
        for rate in (99, 9999):
            db.run("start", "--cgroup", load.path, *(["-F", str(rate)] if rate != 99 else []))
            for kind in ("cpu", "memory"):
                with cgroup("spared") as spared:
                    mean, error = slowdown_of(kind, load, spared, scratch)
                print(f"{rate:5} Hz, {kind}-bound: {mean:.2f}% +- {error:.2f} slower", flush=True)
                seen &= rate == 99 or mean > error
            db.run("stop")
    return verdict("A slowdown shows at the high rate", str(seen), seen)


def many_cpus(build: Path) -> bool:
    last = str((os.cpu_count() or 1) - 1)
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        scratch = Path(name)
        with cgroup("asking") as asking:
            db = Database(build, scratch / "db", asking)
            # About the default cap on CPU for 256 of them, and their default cap on memory.
            limits = ["--max-cpu", "100", "--max-memory", f"{CAP_OF_256_CPUS}M"]
            words: list[Argument] = ["taskset", "-c", "0", build / "multiply", "--db", db.path]
            with subprocess.Popen(
                [*words, "--cgroup", load.path, *limits],
                env={**os.environ, "MULTIPLY_RESULT": str(scratch / "copying")},
                preexec_fn=tool.enter,
            ) as daemon:
                status: list[Argument] = [build / "everprof", "status", "--db", db.path]
                wait_until(lambda: not subprocess.run(status, capture_output=True).returncode, "it")
                db.run("flush")
                forks = -processes_started()
                load.run(["taskset", "-c", last, WORKLOAD, str(SECONDS)], scratch)
                forks += processes_started()
                db.run("flush")
                peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())
                daemon.terminate()
            report = db.json("report", "--by", "image")
        copying, dropped = (scratch / "copying").read_text().split()
        used = tool.cpu_seconds() - float(copying)
        due = 256 * 99 * load.cpu_seconds()
    samples, stacks = report["samples"], report["stacks"]
    whole = 100 * stacks["whole"] / (samples - stacks["kernel_only"])
    print("Stacks:", ", ".join(f"{name} {number:,}" for name, number in stacks.items()))
    named = 100 - sum(row["percent"] for row in report["rows"] if row["image"] == "[unknown]")
    print(f"{samples / SECONDS:,.0f} samples and {256 * forks / SECONDS:,.0f} forks a second")
    most = int(peak[0]) >> 10
    print(f"The daemon took {used / SECONDS:.2f} CPUs")
    print(f"Filling the rings in the kernel's place took it {float(copying) / SECONDS:.2f} more")
    lost = report["lost"] + report["lost_mapping_records"] + int(dropped)
    return all(
        [
            verdict("Records lost", f"{lost}, at most 0", lost == 0),
            verdict("Samples, of those due", f"{samples / due:.3f}", samples > 0.95 * due),
            verdict("In a known image", f"{named:.2f}%, at least 99", named >= 99),
            verdict("Whole stacks", f"{whole:.2f}%, at least 99.5", whole >= 99.5),
            verdict("Memory", f"{most} MB, at most {CAP_OF_256_CPUS}", most <= CAP_OF_256_CPUS),
        ]
    )
