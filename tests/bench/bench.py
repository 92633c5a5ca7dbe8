"""`make bench`: runs the benchmarks that are named, or all. Exits 1 if a target is missed."""

import os
import shutil
import sys
from pathlib import Path
from typing import Callable

import collection
import compiled
import fleet
import history
import importing
import incidents
import languages
import lines
import native
import optimising
import overhead
import queries
import reports
import soak
import stacks
import viewing
import waiting

BENCHMARKS: dict[str, Callable[[Path], bool]] = {
    "busy": overhead.busy,
    "idle": overhead.idle,
    "slowdown": overhead.slowdown,
    "many-cpus": overhead.many_cpus,
    "collection": collection.run,
    "stacks": stacks.run,
    "native": native.run,
    "off-cpu": stacks.off_cpu,
    "waiting": waiting.run,
    "languages": languages.naming,
    "language-cost": languages.cost,
    "py-spy": languages.against_py_spy,
    "java-and-node": compiled.naming,
    "services": compiled.services,
    "own-profilers": compiled.against_peers,
    "lines": lines.run,
    "symbols": reports.symbols,
    "source-lines": reports.source_lines,
    "scaling": reports.scaling,
    "import": importing.run,
    "queries": queries.run,
    "history": history.run,
    "history-stacks": history.run_with_stacks,
    "churn": history.churn,
    "incidents": incidents.run,
    "page": viewing.page,
    "serving": viewing.serving,
    "optimising": optimising.clang,
    "optimising-bolt": optimising.bolt,
    "optimising-go": optimising.go,
    "fleet": fleet.run,
    "following": fleet.following,
    "soak": soak.run,
}


def main(build: str, *names: str) -> int:
    missing = [
        tool for tool in ("perf", "gcc", "gzip", "sqlite3", "time") if not shutil.which(tool)
    ]
    if os.geteuid() != 0 or missing:
        raise SystemExit(
            "the benchmarks need root, and: apt-get install linux-perf gcc sqlite3 time"
        )
    if not set(names) <= set(BENCHMARKS):
        raise SystemExit(f"the benchmarks are: {' '.join(BENCHMARKS)}")
    met = []
    for name in names or BENCHMARKS:
        print(f"== {name}", flush=True)
        met.append(BENCHMARKS[name](Path(build).resolve()))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
