"""A test's own directory, database and cgroup, and the processes that it starts."""

import contextlib
import fcntl
import functools
import hashlib
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import harness
from support import BUILD, PROGRAMS, need_root, wait_until
from support.simulator import Machine

# With these, each page that a program built by Lab.toucher() touches is one sample.
EVERY_FAULT = ["-e", "page-faults", "-c", 1]
CLOCK_REALTIME_COARSE = 5
numbers = itertools.count()


def without_repeats(pairs):
    """A JSON parser would silently drop all but one value of a repeated field."""
    fields = dict(pairs)
    assert len(fields) == len(pairs), [name for name, _ in pairs]
    return fields


class Lab:
    def __init__(self, root, tier):
        """`root` has the installed programs. `tier` says what the test may use."""
        self.root, self.tier = root, tier
        self.prefix = root / "usr/local"
        self.program = self.prefix / "bin/everprof"
        self.dir = Path(tempfile.mkdtemp(dir=root))
        self.dir.chmod(0o777)
        self.db = self.dir / "db"
        self.exits = contextlib.ExitStack()
        self.reports = self.dir / "sanitizer"
        self.env = {
            "PATH": "/usr/bin:/bin:/usr/sbin:/sbin",
            "TZ": "UTC",
            "EVERPROF_DB": str(self.db),
            # A larger quarantine would have the daemon shed stacks to stay within its memory.
            "ASAN_OPTIONS": f"log_path={self.reports}:quarantine_size_mb=32",
            "UBSAN_OPTIONS": f"log_path={self.reports}",
            "TSAN_OPTIONS": f"log_path={self.reports}:atexit_sleep_ms=0",
        }

    def close(self):
        self.exits.close()
        reports = [path.read_text() for path in self.reports.parent.glob("sanitizer.*")]
        assert not reports, reports[0]

    # Programs to profile

    def compile(self, name, source, *options, compiler="gcc"):
        """What depends on none of the lab's files is compiled once for all tests."""
        path = self.dir / name
        words = [str(word) for word in ("-O2", "-g", "-pthread", PROGRAMS / source, *options)]
        files = [Path(word) for word in words if not word.startswith("-")]
        if "-gsplit-dwarf" in words or any((self.dir / f).is_relative_to(self.dir) for f in files):
            self.call(compiler, *words, "-o", path)
            return path
        cache = self.root / "programs"
        built = cache / hashlib.sha256(repr([compiler, *words]).encode()).hexdigest()
        cache.mkdir(exist_ok=True)
        with open(built.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not built.exists():
                self.call(compiler, *words, "-o", built, cwd=cache)
        path.unlink(missing_ok=True)  # as a linker does, so that it is a new file
        return Path(shutil.copy(built, path))

    def library(self, name, function, *options):
        return self.compile(name, "library.c", "-shared", "-fPIC", f"-DNAME={function}", *options)

    def toucher(self, name="actor", *options):
        """The actor, with its work counted in page faults."""
        return self.compile(name, "actor.c", "-DEXACT", *options)

    # Commands

    def call(self, *command, status=0, env=None, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("cwd", self.dir)
        done = subprocess.run(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            **options,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def spawn(self, *command, env=None, **options):
        """Starts a process that ends with the lab; in its cgroup, if it samples the real kernel."""
        if "preexec_fn" not in options and self.tier.samples_live and os.geteuid() == 0:
            command = (*self.cgroup.entrance, *command)
            await_file_times()
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.dir,
            env={**self.env, **(env or {})},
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

    def everprof(self, *arguments, **options):
        return self.call(self.program, *arguments, **options)

    def json(self, *arguments, **options):
        text = self.everprof(*arguments, "--format", "json", **options).stdout
        return json.loads(text, object_pairs_hook=without_repeats)

    def rows(self, keys, *arguments):
        return self.json("report", "--by", keys, *arguments)["rows"]

    def counts(self, key, *arguments):
        """The samples for each value of one key."""
        found = {}
        for row in self.rows(key, *arguments):
            found[row[key]] = found.get(row[key], 0) + row["samples"]
        return found

    # The simulated kernel

    @functools.cached_property
    def machine(self):
        return Machine(self)

    # The real kernel

    @functools.cached_property
    def cgroup(self):
        assert self.tier.samples_live, "a test that samples the real kernel belongs in tests/live"
        need_root()
        return self.exits.enter_context(harness.cgroup(f"test{next(numbers)}"))

    def start(self, *options, **how):
        """Starts a daemon on the lab's cgroup, and gives its pid. Only tests of waiting pay for
        loading its BPF programs."""
        if "--waiting" not in options:
            options = ("--waiting", "off", *options)
        if BUILD.name == "threads" and self.tier.samples_live:
            # ThreadSanitizer's shadow memory would reach the default cap, and so cost stacks.
            options = ("--max-memory", "2G", *options)
        self.everprof("start", "--cgroup", self.cgroup.path, *with_rate(options), **how)
        return self.adopt_daemon()

    def adopt_daemon(self):
        """Has the running daemon end with the lab, and gives its pid."""
        pid = self.json("status")["pid"]
        self.exits.callback(end_daemon, os.pidfd_open(pid))
        return pid

    def run(self, *command, **options):
        """Runs a workload in the cgroup."""
        await_file_times()
        return self.call(*self.cgroup.entrance, *command, **options)

    def record(self, *command, options=(), **more):
        """Records a command. Root would sample whole CPUs, so there the cgroup confines it."""
        assert self.tier.samples_live, "a test that samples the real kernel belongs in tests/live"
        is_root = os.geteuid() == 0 and "preexec_fn" not in more
        where = ["--cgroup", self.cgroup.path] if is_root else []
        await_file_times()
        return self.everprof("record", *where, *with_rate(options), "--", *command, **more)

    def sample_until(self, enough, *selection):
        """Returns once the daemon has stored so many samples of work that goes on meanwhile."""

        def has_enough():
            self.everprof("flush")
            return self.json("report", *selection)["samples"] >= enough

        wait_until(has_enough, f"{enough} samples")


def with_rate(options):
    return options if "-F" in options or "-c" in options else ["-F", 2000, *options]


def await_file_times():
    """File times advance in ticks. Until two have passed, the daemon cannot tell that a new file
    was written before it ran, and gives it no names."""
    old_enough = time.time() + 2 * time.clock_getres(CLOCK_REALTIME_COARSE)
    wait_until(lambda: time.time() > old_enough, "the files to age")


def end_daemon(pidfd):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGCONT)
        signal.pidfd_send_signal(pidfd, signal.SIGTERM)
    assert select.select([pidfd], [], [], 60)[0], "the daemon did not end"
    os.close(pidfd)
