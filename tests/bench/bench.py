"""`make bench`: runs the benchmarks that are named, or all. Exits 1 if a target is missed."""

import os
import shutil
import sys
from pathlib import Path
from typing import Callable

import collection
import history
import importing
import lines
import stacks

BENCHMARKS: dict[str, Callable[[Path], bool]] = {
    "collection": collection.run,
    "stacks": stacks.run,
    "off-cpu": stacks.off_cpu,
    "lines": lines.run,
    "import": importing.run,
    "history": history.run,
    "history-stacks": history.run_with_stacks,
    "churn": history.churn,
}


def main(build: str, *names: str) -> int:
    missing = [tool for tool in ("perf", "gcc", "gzip", "sqlite3") if not shutil.which(tool)]
    if os.geteuid() != 0 or missing:
        raise SystemExit("the benchmarks need root, and: apt-get install linux-perf gcc sqlite3")
    if not set(names) <= set(BENCHMARKS):
        raise SystemExit(f"the benchmarks are: {' '.join(BENCHMARKS)}")
    met = [BENCHMARKS[name](Path(build).resolve()) for name in names or BENCHMARKS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
