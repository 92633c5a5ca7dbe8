"""Two hundred simulated hosts for an hour, and ten thousand for a month, on two shards."""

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
from typing import Any, Optional

from clickhouse import CLUSTER, LOGIN, Cluster
from harness import BASELINE, WORKLOAD, Cgroup, baseline, cgroup, verdict
from history import HOUR, Database, live, record

HOSTS = (20, 200)
CPUS = 4
TABLES = ("samples", "stacks", "code", "contexts", "slices")
SUMMARIES = ("sums", "totals", "summaries")
# The most that a question may take on the largest fleet, as a part of the first release's time.
TARGETS = {"report --by image,symbol": 0.1, "changes": 0.1}
QUESTIONS = [
    "report --by host",
    "report --by image,symbol",
    "report --by line --app gzip",
    "report --symbol malloc --callers",
    "report --by image,symbol --host host7",
    "changes",
]
ROUNDS = 3
MONTH_HOSTS, MONTH_DAYS, DAY = 10_000, 30, 86400

Sums = Counter[tuple[str, str, str]]


def by_symbol(report: Any) -> Sums:
    sums: Sums = Counter()
    for row in report["rows"]:
        for figure in ("samples", "weight"):
            sums[row["image"], row["symbol"], figure] += row[figure]
    return sums


def settle(cluster: Cluster, database: str, tables: tuple[str, ...]) -> None:
    """Merges as ClickHouse would in time, so that it does not do so beside the questions."""
    for node in cluster.nodes:
        for table in tables:
            node.sql(f"OPTIMIZE TABLE {database}.{table}_shard FINAL")


def stored(cluster: Cluster, table: str) -> int:
    parts = f"system.parts WHERE active AND database = 'fleet' AND table = '{table}_shard'"
    return sum(int(n.sql(f"SELECT sum(bytes_on_disk) FROM {parts}") or 0) for n in cluster.nodes)


def seconds_for(build: Path, tool: Cgroup, question: str, url: str) -> float:
    started = time.monotonic()
    tool.run([build / "everprof", *question.split(), "--db", url], build)
    return time.monotonic() - started


def add_host(recording: Database, url: str, until: int, number: int) -> tuple[Sums, float]:
    """Gives its own report, and the CPU time of its push."""
    build = recording.program.parent
    with cgroup(f"host{number}") as tool:
        host = Database(build, recording.path.with_name(f"host{number}"), tool)
        live(build, recording, host, 1, 1, CPUS, until)
        own = by_symbol(host.json("report", "--by", "image,symbol"))
        before = tool.cpu_seconds()
        host.run("push", "--to", url, "--cluster", CLUSTER, "--host", host.path.name)
        shutil.rmtree(host.path)
        return own, tool.cpu_seconds() - before


def compare(build: Path, tool: Cgroup, question: str, url: str, target: Optional[float]) -> bool:
    """The first release reads the same tables, and knows nothing of the summaries."""
    ours = statistics.median(seconds_for(build, tool, question, url) for _ in range(ROUNDS))
    first = seconds_for(baseline(build), tool, question, url)
    figure = f"{ours:.2f} / {first:.2f} s of {BASELINE} = {ours / first:.3f}"
    if target:
        return verdict(f"  {question}", f"{figure}, at most {target}", ours <= target * first)
    print(f"  {question}: {figure}", flush=True)
    return True


def summarize(build: Path, tool: Cgroup, url: str) -> None:
    started = time.monotonic()
    tool.run([build / "everprof", "push", "--to", url, "--summarize"], build)
    print(f"  summarizing takes {time.monotonic() - started:.0f} s", flush=True)


def report_of(build: Path, tool: Cgroup, url: str) -> Any:
    words = ["report", "--db", url, "--by", "image,symbol", "--format", "json"]
    return json.loads(tool.run([build / "everprof", *words], build))


def measure(build: Path, tool: Cgroup, cluster: Cluster, hosts: int, expected: Sums) -> bool:
    url = cluster.url("fleet")
    print(f"{hosts} hosts of {CPUS} CPUs for an hour")
    settle(cluster, "fleet", TABLES)
    summarize(build, tool, url)
    settle(cluster, "fleet", SUMMARIES)
    report = report_of(build, tool, url)
    sizes = {table: stored(cluster, table) * 24 / hosts / 1e6 for table in TABLES + SUMMARIES}
    parts = ", ".join(f"{table} {size:.1f}" for table, size in sizes.items())
    print(f"  {report['samples']:,} samples; {sum(sizes.values()):.0f} MB a host and day ({parts})")
    targets = TARGETS if hosts == max(HOSTS) else {}
    met = [compare(build, tool, question, url, targets.get(question)) for question in QUESTIONS]
    is_sum = by_symbol(report) == expected
    return verdict("Equal to the sum of the hosts' own reports", str(is_sum), is_sum) and all(met)


def fill_month(cluster: Cluster) -> int:
    """Stretches one slice of the fleet to a day, with one function for each of its images, and
    copies it for each host and day. Gives the number of samples."""
    first = cluster.nodes[0].sql("SELECT attempt, samples FROM fleet.slices LIMIT 1")
    attempt, samples = map(int, first.split())
    times, per_node = DAY // 10, MONTH_HOSTS // len(cluster.nodes)
    today = int(time.time()) // DAY
    for number, node in enumerate(cluster.nodes):
        seed = "CREATE TABLE month.{0} ENGINE = Log AS SELECT {1} FROM fleet.{2} WHERE {3}"
        ids = ", ".join(f"any({id}) AS {id}" for id in "event app context function place".split())
        sums = f"image, {ids}, sum(samples) AS n, sum(weight) AS w"
        node.sql(seed.format("rows", sums, "samples", f"attempt = {attempt} GROUP BY image"))
        node.sql(seed.format("slice", "*", "slices", f"attempt = {attempt}"))
        hosts = f"ARRAY JOIN arrayMap(x -> x + {number * per_node}, range({per_node})) AS h"
        for day in range(today - MONTH_DAYS - 1, today - 1):
            own, start = f"cityHash64(h, {day})", day * DAY * 10**9
            for table, column in (("contexts", "context"), ("code", "place")):
                used = node.sql(f"SELECT {column} FROM month.rows").replace("\n", ",")
                names = node.sql(f"DESCRIBE fleet.{table}").splitlines()[1:]
                columns = ", ".join(name.split()[0] for name in names)
                node.sql(
                    f"""INSERT INTO month.{table}_shard SELECT toDate({day}), {columns}
                    FROM fleet.{table} WHERE id IN ({used}) LIMIT 1 BY id"""
                )
            node.sql(
                f"""INSERT INTO month.samples_shard SELECT toDate({day}), h,
                {(day + 1) * DAY - 600}, {own}, event, app, context, 0, 0, 0, image, function,
                place, 0, 0, n * {times}, w * {times} FROM month.rows {hosts}"""
            )
            node.sql(
                f"""INSERT INTO month.slices_shard SELECT toDate({day}), h, cityHash64(h),
                cityHash64(h), concat('host', toString(h)), {own}, {day}, {day}, {start},
                {start + DAY * 10**9 - 1}, covered_ns * {times}, '', run, boot_id, cgroup, command,
                flags, cpus, 1, samples * {times}, arrayMap(x -> x * {times}, counters), events,
                event_flags, frequencies, periods, arrayMap(x -> x * {times}, tallies)
                FROM month.slice {hosts}"""
            )
    return samples * times * MONTH_HOSTS * MONTH_DAYS


def month(build: Path, tool: Cgroup, cluster: Cluster, recording: Database) -> bool:
    url = cluster.url("month")
    print(f"{MONTH_HOSTS:,} hosts for {MONTH_DAYS} days, in slices of a day")
    recording.run("push", "--to", url, "--cluster", CLUSTER, "--since", "@4000000000")
    samples = fill_month(cluster)
    summarize(build, tool, url)
    settle(cluster, "month", SUMMARIES)
    for keys in ("image,symbol", "host"):
        print(f"  report --by {keys}: {seconds_for(build, tool, f'report --by {keys}', url):.1f} s")
    counted = sum(row["samples"] for row in report_of(build, tool, url)["rows"])
    return verdict("Samples counted", f"{counted:,} of {samples:,}", counted == samples)


def run(build: Path) -> bool:
    os.environ.update(LOGIN)
    expected: Sums = Counter()
    pushes: list[float] = []
    met = True
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        recording = Database(build, Path(name, "recording"), tool)
        record(recording, load, "unwind", 100, "--runtimes", "none")
        with Cluster(Path(name)) as cluster, ProcessPoolExecutor(2) as pool:
            until = int(time.time()) // HOUR * HOUR
            add = functools.partial(add_host, recording, cluster.url("fleet"), until)
            for hosts in HOSTS:
                for own, seconds in pool.map(add, range(len(pushes), hosts)):
                    expected += own
                    pushes.append(seconds)
                met &= measure(build, tool, cluster, hosts, expected)
            met &= month(build, tool, cluster, recording)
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
