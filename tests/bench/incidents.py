"""Staged incidents among real services: does `changes` put the right service and function first?

A night passes ten times as fast as a real one, in slices of one second at the default rate. So
each slice has a tenth of its usual samples."""

import contextlib
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

from harness import cgroup, limited, verdict
from history import Database
from host import Host

CALM_BETWEEN = 20  # slices
CALM = int(os.environ.get("CALM_SLICES", 1080))
A_DAY = 8640
POSTGRES = "postgresql@15-main"


class Fault(NamedTuple):
    name: str
    unit: str
    kinds: str
    function: str  # a pattern; "" where no function is to blame
    stage: Callable[[Host], Any]


def during(slices: int, *conditions: Callable[[Host], ContextManager[Any]]) -> Any:
    def stage(host: Host) -> None:
        with contextlib.ExitStack() as exits:
            for condition in conditions:
                exits.enter_context(condition(host))
            time.sleep(slices)

    return stage


def visits(unit: str, request: str, rate: float = 1000, count: int = 1) -> Any:
    return lambda host: host.visitors(unit, request, rate, count)


def limit(unit: str, name: str, value: int) -> Any:
    return lambda host: limited(host.units[unit], name, value)


def job(command: str, times: int = 1) -> Any:
    def stage(host: Host) -> None:
        for run in range(times):
            due = time.monotonic() + 8
            host.spawn(host.units["cron"], command).wait()
            time.sleep(max(due - time.monotonic(), 0) * (run + 1 < times))

    return stage


@contextlib.contextmanager
def slow_deploy(host: Host) -> Iterator[None]:
    script = host.place / "shop.py"
    good = script.read_text()
    script.write_text(good.replace("TAX_RULES = 40", "TAX_RULES = 600"))
    host.restart("shop")
    yield
    script.write_text(good)
    host.restart("shop")


@contextlib.contextmanager
def dropped_index(host: Host) -> Iterator[None]:
    host.sql("alter table pgbench_accounts drop constraint pgbench_accounts_pkey")
    yield
    host.sql("alter table pgbench_accounts add primary key (aid)")


@contextlib.contextmanager
def restarted(host: Host, unit: str) -> Iterator[None]:
    yield
    host.restart(unit)


def then_restart(unit: str) -> Any:
    return lambda host: restarted(host, unit)


def sql(statement: str) -> Any:
    return lambda host: host.sql(statement)


def faults() -> list[Fault]:
    cpu = "spike load"
    scan = "heap|Exec|Seq|slot|Heap|tts_"
    leak = visits("shop", "remember_visit", 10)
    spin = "EVAL 'local x=0 for i=1,3000000 do x=x+i end' 0"
    lock = "begin; lock pgbench_accounts; select pg_sleep(8); commit"
    sort = "select count(*) from (select md5(generate_series(1,600000)::text) order by 1) s"
    rows: list[tuple[str, str, str, str, Any]] = [
        ("a large export", "shop", cpu, "export_ledger",
            during(2, visits("shop", "export_ledger"))),
        ("a slow deploy", "shop", cpu, "render_invoice", during(12, slow_deploy)),
        ("more visitors", "api", "load", "rankOffers",
            during(12, visits("api", "rankOffers", 200))),
        ("a held mutex", "shop", "waiting", "reserve_stock",
            during(8, visits("shop", "reserve_stock", count=4))),
        ("a held table", POSTGRES, "waiting", "Lock|ProcSleep|WaitLatch|WaitEvent", sql(lock)),
        ("a large parse", "api", cpu, "parseCatalog", during(2, visits("api", "parseCatalog"))),
        ("KEYS", "redis", cpu, "keys|dictNext|stringmatch|Expire",
            during(3, visits("redis", "KEYS x*"))),
        ("a Python leak", "shop", "memory", "remember_visit",
            during(25, then_restart("shop"), leak)),
        ("a dropped index", POSTGRES, cpu, scan, during(10, dropped_index)),
        ("a held monitor", "pricing", "waiting", "refreshRates",
            during(8, visits("pricing", "refreshRates", count=4))),
        ("a batch job", "cron", cpu, "clear_table", job("./indexer 3")),
        ("a regular expression", "shop", cpu, "check_coupon",
            during(3, visits("shop", "check_coupon"))),
        ("a low quota", "api", "throttled", "rankOffers", during(10, limit("api", "cpu", 1500))),
        ("large numbers", "pricing", cpu, "signOffer", during(3, visits("pricing", "signOffer"))),
        ("strong compression", "nginx", cpu, "deflate|gzip",
            during(10, visits("nginx", "catalog"))),
        ("a node leak", "api", "memory", "keepSession",
            during(25, then_restart("api"), visits("api", "keepSession", 10))),
        ("a Lua script", "redis", cpu, "lua|eval|Script", during(3, visits("redis", spin))),
        ("many syncs", "shop", "waiting", "write_audit",
            during(8, visits("shop", "write_audit", count=4))),
        ("a large sort", POSTGRES, cpu, "sort|md5|cmp|Exec", sql(sort)),
        ("a nightly job", "cron", "spike", "lzma", job("timeout 2 xz -9 -T1 -c /dev/zero", 4)),
        ("compression in node", "api", cpu, "packReport", during(3, visits("api", "packReport"))),
        ("more invoices", "shop", "load", "render_invoice",
            during(12, visits("shop", "render_invoice", 250),
                   visits("shop", "list_products", 100))),
        ("an OOM kill", "shop", "oom", "remember_visit",
            during(12, then_restart("shop"), limit("shop", "memory", 80 << 20), leak)),
    ]  # fmt: skip
    return [Fault(*row) for row in rows if re.search(os.environ.get("FAULTS", ""), row[0])]


def is_right(fault: Fault, first: dict[str, Any]) -> bool:
    return (
        first.get("unit") == f"{fault.unit}.service"
        and first["kind"] in fault.kinds.split()
        and bool(re.search(fault.function, first.get("symbol", "")))
    )


def incidents(db: Database, since: float, until: float) -> list[dict[str, Any]]:
    return list(db.json("changes", "--since", f"@{since}", "--until", f"@{until}")["incidents"])


def run(build: Path) -> bool:
    staged = []
    with contextlib.ExitStack() as exits:
        place = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        path = Path(os.environ.get("KEEP_DB", place / "db"))
        db = Database(build, path, exits.enter_context(cgroup("tool")))
        host = Host(place, exits)
        db.run("start", "--cgroup", host.top.path, "--slice", "1s")
        exits.callback(db.run, "stop")
        calm = time.time()
        time.sleep(CALM)
        alarms = incidents(db, calm, time.time())
        for fault in faults():
            since = time.time()
            fault.stage(host)
            time.sleep(CALM_BETWEEN)
            staged.append((fault, since - 5, time.time() - 10))
        right = 0
        for fault, since, until in staged:
            first = (incidents(db, since, until) or [{"text": "nothing"}])[0]
            right += is_right(fault, first)
            word = "right" if is_right(fault, first) else "WRONG"
            print(f"{word}: {fault.name}: {first['text']}")
            if os.environ.get("KEEP_DB"):
                print(f"  --since @{since:.0f} --until @{until:.0f}")
    for alarm in alarms:
        print(f"false alarm: {alarm['text']}")
    figure = f"{right} of {len(staged)}, at least 90%"
    met = verdict("Right at first place", figure, right >= 0.9 * len(staged))
    return met & verdict(
        "False alarms",
        f"{len(alarms)} in {CALM} calm slices, at most 1 in {A_DAY}",
        len(alarms) <= CALM / A_DAY,
    )
