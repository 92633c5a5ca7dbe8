"""What the tests share: the paths, and small helpers for reading reports."""

import os
from pathlib import Path

import pytest

from harness import WORKLOAD, wait_until  # noqa: F401

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EVERPROF_BUILD", TOP / "build/sanitize"))
PROGRAMS = TOP / "tests/programs"
NPM = TOP / "build/npm/node_modules"
NOBODY = 65534


def line_of(path, marker):
    lines = Path(path).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {marker} */" in text)


def matching(rows, keys):
    """The rows whose keys have these values. A path matches by its base name too."""
    return [
        row
        for row in rows
        if all(value in (row[key], Path(str(row[key])).name) for key, value in keys.items())
    ]


def share(rows, **keys):
    return sum(row["percent"] for row in matching(rows, keys))


def count(rows, **keys):
    return sum(row["samples"] for row in matching(rows, keys))


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def become_nobody():
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


def may_sample_as_nobody():
    """Debian's level 3 forbids that. The guests' tests cover it there."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid is above 2")


def shared(name):
    path = TOP.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the shared data has no {name}")
    return path


def go_on(process):
    """Has a program that is at a `wait` run to its next one."""
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"


def finish(process):
    process.communicate("\n")
    assert process.returncode == 0


def contents(directory):
    return {p: p.read_bytes() if p.is_file() else None for p in Path(directory).rglob("*")}
