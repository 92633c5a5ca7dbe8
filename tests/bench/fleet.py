"""Two hundred simulated hosts for an hour, on two shards."""

import functools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from clickhouse import CLUSTER, LOGIN, Cluster
from harness import WORKLOAD, Cgroup, cgroup, verdict
from history import Database, live, record

HOSTS = (20, 200)
CPUS = 4
TABLES = ("samples", "stacks", "code", "contexts", "slices")
QUESTIONS = [
    "report --by host",
    "report --by image,symbol",
    "report --by line --app gzip",
    "report --symbol malloc --callers",
    "report --by image,symbol --host host7",
    "changes",
]
ROUNDS = 3

Sums = Counter[tuple[str, str, str]]


def by_symbol(report: Any) -> Sums:
    sums: Sums = Counter()
    for row in report["rows"]:
        for figure in ("samples", "weight"):
            sums[row["image"], row["symbol"], figure] += row[figure]
    return sums


def settle(cluster: Cluster) -> None:
    """Merges as ClickHouse would in time, so that it does not do so beside the questions."""
    for node in cluster.nodes:
        for table in TABLES:
            node.sql(f"OPTIMIZE TABLE fleet.{table}_shard FINAL")


def stored(cluster: Cluster, table: str) -> int:
    parts = f"system.parts WHERE active AND database = 'fleet' AND table = '{table}_shard'"
    return sum(int(n.sql(f"SELECT sum(bytes_on_disk) FROM {parts}") or 0) for n in cluster.nodes)


def seconds_for(build: Path, tool: Cgroup, question: str, url: str) -> float:
    started = time.monotonic()
    tool.run([build / "everprof", *question.split(), "--db", url], build)
    return time.monotonic() - started


def add_host(recording: Database, url: str, number: int) -> tuple[Sums, float]:
    """Gives its own report, and the CPU time of its push."""
    build = recording.program.parent
    with cgroup(f"host{number}") as tool:
        host = Database(build, recording.path.with_name(f"host{number}"), tool)
        live(build, recording, host, 1, 1, CPUS)
        own = by_symbol(host.json("report", "--by", "image,symbol"))
        before = tool.cpu_seconds()
        host.run("push", "--to", url, "--cluster", CLUSTER, "--host", host.path.name)
        shutil.rmtree(host.path)
        return own, tool.cpu_seconds() - before


def measure(build: Path, tool: Cgroup, cluster: Cluster, hosts: int, expected: Sums) -> bool:
    url = cluster.url("fleet")
    settle(cluster)
    words = ["report", "--db", url, "--by", "image,symbol", "--format", "json"]
    report = json.loads(tool.run([build / "everprof", *words], build))
    print(f"{hosts} hosts of {CPUS} CPUs for an hour: {report['samples']:,} samples")
    sizes = {table: stored(cluster, table) * 24 / hosts / 1e6 for table in TABLES}
    parts = ", ".join(f"{table} {size:.1f}" for table, size in sizes.items())
    print(f"  {sum(sizes.values()):.0f} MB a host and day ({parts})")
    for question in QUESTIONS:
        times = [seconds_for(build, tool, question, url) for _ in range(ROUNDS)]
        print(f"  {statistics.median(times):6.2f} s  {question}", flush=True)
    is_sum = by_symbol(report) == expected
    return verdict("Equal to the sum of the hosts' own reports", str(is_sum), is_sum)


def run(build: Path) -> bool:
    os.environ.update(LOGIN)
    expected: Sums = Counter()
    pushes: list[float] = []
    met = True
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        recording = Database(build, Path(name, "recording"), tool)
        record(recording, load, "unwind")
        with Cluster(Path(name)) as cluster, ProcessPoolExecutor(2) as pool:
            add = functools.partial(add_host, recording, cluster.url("fleet"))
            for hosts in HOSTS:
                for own, seconds in pool.map(add, range(len(pushes), hosts)):
                    expected += own
                    pushes.append(seconds)
                met &= measure(build, tool, cluster, hosts, expected)
    print(f"Pushing a host's hour at once takes {statistics.median(pushes):.2f} s of CPU")
    return met


def following(build: Path) -> bool:
    """What the service costs beside a real daemon, both at their defaults."""
    os.environ.update(LOGIN)
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        with cgroup("tool") as tool, cgroup("load") as load, cgroup("push") as push:
            db = Database(build, Path(name, "db"), tool)
            words = ["push", "--db", str(db.path), "--to", cluster.url("fleet", 1), "--follow"]
            db.run("start", "--cgroup", load.path)
            with subprocess.Popen([build / "everprof", *words], preexec_fn=push.enter) as pusher:
                load.run([WORKLOAD, "65"], Path(name))
                before = push.cpu_seconds()
                load.run([WORKLOAD, "180"], Path(name))
                used = push.cpu_seconds() - before
                status = Path(f"/proc/{pusher.pid}/status").read_text()
                pusher.terminate()
            db.run("stop")
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    print(f"Following one busy CPU takes {used / 1.8:.2f}% of a CPU, and at most {peak:.0f} MB")
    return verdict("It ran to the end", str(pusher.returncode), pusher.returncode == 0)
