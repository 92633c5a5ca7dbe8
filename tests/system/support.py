"""What the system tests share. Everything that they sample runs in a cgroup of its own."""

import contextlib
import itertools
import json
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EVERPROF_BUILD", TOP / "build/check"))
PROGRAMS = TOP / "tests/system/programs"
NPM = TOP / "build/npm/node_modules"
NOBODY = 65534
sys.path.append(str(TOP / "tests/bench"))

import harness  # noqa: E402

WORKLOAD = harness.WORKLOAD
wait_until = harness.wait_until
numbers = itertools.count()


def line_of(path, marker):
    lines = Path(path).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {marker} */" in text)


def share(rows, **keys):
    """The percentage of the rows whose keys have these values; paths by their base names."""
    return sum(
        row["percent"]
        for row in rows
        if all(value in (row[key], Path(str(row[key])).name) for key, value in keys.items())
    )


def margin(percent, samples):
    """Four standard deviations of a sampled share, in points."""
    return 4 * math.sqrt(percent * (100 - percent) / samples)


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


class Lab:
    """A scratch directory, a database in it, and the processes that a test starts."""

    def __init__(self, root):
        self.prefix = root / "usr/local"
        self.program = self.prefix / "bin/everprof"
        self.dir = Path(tempfile.mkdtemp(dir=root))
        self.dir.chmod(0o777)
        self.db = self.dir / "db"
        self.exits = contextlib.ExitStack()
        self._cgroup = None
        reports = f"log_path={self.dir}/sanitizer"
        self.env = {
            "PATH": "/usr/bin:/bin:/usr/sbin:/sbin",
            "TZ": "UTC",
            "EVERPROF_DB": str(self.db),
            "ASAN_OPTIONS": reports,
            "UBSAN_OPTIONS": reports,
        }

    def close(self):
        self.exits.close()
        reports = [path.read_text() for path in self.dir.glob("sanitizer*")]
        assert not reports, reports[0]

    @property
    def cgroup(self):
        if os.geteuid() != 0:
            pytest.skip("needs root")
        if not self._cgroup:
            self._cgroup = self.exits.enter_context(harness.cgroup(f"test{next(numbers)}"))
        return self._cgroup

    def compile(self, name, source, *options, compiler="gcc"):
        path = self.dir / name
        command = [compiler, "-O2", "-g", "-pthread", PROGRAMS / source, "-o", path, *options]
        subprocess.run(command, check=True, cwd=self.dir, env=self.env)
        return path

    def library(self, name, function, *options):
        return self.compile(name, "library.c", "-shared", "-fPIC", f"-DNAME={function}", *options)

    def call(self, *command, status=0, env=None, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("cwd", self.dir)
        done = subprocess.run(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def everprof(self, *arguments, **options):
        return self.call(self.program, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.everprof(*arguments, "--format", "json", **options).stdout)

    def rows(self, keys, *arguments):
        return self.json("report", "--by", keys, *arguments)["rows"]

    def user_rows(self, keys, *arguments):
        """Rows outside the kernel, with their shares of that. A neighbour's interrupts count as
        the workload's time in the kernel, so a share of the whole varies with the load."""
        rows = self.rows(keys if "image" in keys.split(",") else keys + ",image", *arguments)
        kept = [row for row in rows if row["image"] != "[kernel]"]
        whole = sum(row["percent"] for row in kept)
        assert whole > 70, rows
        return [{**row, "percent": 100 * row["percent"] / whole} for row in kept]

    def start(self, *options):
        """Starts a daemon on the lab's cgroup, and gives its pid."""
        rate = [] if "-F" in options or "-c" in options else ["-F", 2000]
        self.started = self.everprof("start", "--cgroup", self.cgroup.path, *rate, *options)
        pid = self.json("status")["pid"]
        self.exits.callback(self.end_daemon, os.pidfd_open(pid))
        return pid

    def end_daemon(self, pidfd):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGCONT)
            signal.pidfd_send_signal(pidfd, signal.SIGTERM)
        assert select.select([pidfd], [], [], 60)[0], "the daemon did not end"
        os.close(pidfd)

    def run(self, *command, **options):
        """Runs a workload in the cgroup."""
        return self.call(*command, preexec_fn=self.cgroup.enter, **options)

    def spawn(self, *command, **options):
        options.setdefault("preexec_fn", self.cgroup.enter if os.geteuid() == 0 else None)
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.dir,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        self.exits.enter_context(process)
        self.exits.callback(process.kill)
        return process

    def waiting(self, *command, **options):
        """Starts an actor, and returns once it has reached its `wait`."""
        process = self.spawn(*command, **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def record(self, *command, options=(), **more):
        """Records a command. Root would sample whole CPUs, so there the cgroup confines it."""
        arguments = ["record", "-F", 2000, *options, "--", *command]
        if os.geteuid() != 0:
            return self.everprof(*arguments, **more)
        arguments[1:1] = ["--cgroup", self.cgroup.path]
        return self.everprof(*arguments, **more)


def finish(process):
    process.communicate("\n", timeout=120)
    assert process.returncode == 0


def contents(directory):
    return {p: p.read_bytes() if p.is_file() else None for p in Path(directory).rglob("*")}
