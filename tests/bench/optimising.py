"""What clang, BOLT and Go gain from Everprof's profiles. For the first two, the program that is
optimised is Everprof itself, as it reports on stacks. For Go, it is gofmt."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import branches
from harness import TOP, Argument, Cgroup, cgroup, verdict
from history import Database, live, record
from runtimes import runtime

FLAGS = "-O2 -g -fdebug-info-for-profiling -fno-pie"
BOLT = "/usr/lib/llvm-19/bin/llvm-bolt"
BOLT_OPTIONS = "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions".split()
ROUNDS = 15
WINDOWS = 5000
STEPPING_SECONDS = 40


@dataclass
class Trial:
    build: Path
    scratch: Path
    tool: Cgroup
    load: Cgroup
    arguments: list[Argument]

    def database(self, name: str) -> Database:
        return Database(self.build, self.scratch / name, self.tool)

    def sample(self, program: Path, stacks: str) -> Database:
        db = self.database("samples")
        db.run("start", "-F", "10000", "--stacks", stacks, "--cgroup", self.load.path)
        for _ in range(ROUNDS):
            self.load.run([program, *self.arguments], self.scratch)
        db.run("stop")
        return db

    def record_branches(self, program: Path) -> Database:
        in_order = branches.successors(program)
        windows: list[branches.Window] = []
        command: list[Argument] = [program, *self.arguments]
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cpus)})  # so that the report starts no threads
        deadline = time.monotonic() + STEPPING_SECONDS
        while len(windows) < WINDOWS and time.monotonic() < deadline:
            windows += branches.watch(command, in_order)
        os.sched_setaffinity(0, cpus)
        print(f"{len(windows):,} samples with branch records, from stepping", flush=True)
        (self.scratch / "perf.data").write_bytes(branches.perf_data(program, windows))
        db = self.database("branches")
        db.run("import", "perf.data", "--sysroot", "/")
        return db

    def compile_everprof(self, name: str, flags: str = "") -> Path:
        directory = self.scratch / name
        directory.mkdir()
        settings = ["CC=clang", f"CFLAGS={FLAGS} {flags}", "LDFLAGS=-no-pie -Wl,--emit-relocs"]
        self.tool.run([TOP / "configure", *settings], directory)
        self.tool.run(["make", "-j2"], directory)
        return directory / "everprof"

    def compare(self, plain: Path, guided: dict[str, Path]) -> bool:
        seconds: dict[Path, list[float]] = {program: [] for program in (plain, *guided.values())}
        outputs = set()
        for _ in range(ROUNDS):
            for program, spent in seconds.items():
                before = self.load.cpu_seconds()
                outputs.add(self.load.run([program, *self.arguments], self.scratch))
                spent.append(self.load.cpu_seconds() - before)
        for label, program in guided.items():
            ratios = [old / new for old, new in zip(seconds[plain], seconds[program])]
            error = 2 * statistics.stdev(ratios) / ROUNDS**0.5
            print(f"Speed-up from {label}: {statistics.mean(ratios):.3f} +- {error:.3f}")
        return verdict("All builds print the same", str(len(outputs) == 1), len(outputs) == 1)


@contextlib.contextmanager
def new_trial(build: Path) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory() as name, cgroup("tool") as tool, cgroup("load") as load:
        yield Trial(build, Path(name), tool, load, [])


def profile_everprof(trial: Trial, form: str) -> tuple[Path, dict[str, Path]]:
    """Gives the plain build, and its profiles by their kind."""
    recording, db = trial.database("recording"), trial.database("db")
    record(recording, trial.load, "unwind", 10)
    live(trial.build, recording, db, 1, 1, 16)
    trial.arguments = ["report", "--db", db.path, "--total", "--by", "pid,symbol"]
    plain = trial.compile_everprof("plain")
    kinds = {"samples": trial.sample(plain, "none"), "branches": trial.record_branches(plain)}
    profiles = {kind: trial.scratch / f"{kind}.{form}" for kind in kinds}
    for kind, own in kinds.items():
        own.run("export", "--format", form, "--image", plain, "-o", profiles[kind])
    return plain, profiles


def clang(build: Path) -> bool:
    with new_trial(build) as trial:
        plain, profiles = profile_everprof(trial, "llvm")
        guided = {
            kind: trial.compile_everprof(f"by-{kind}", f"-fprofile-sample-use={profile}")
            for kind, profile in profiles.items()
        }
        return trial.compare(plain, guided)


def bolt(build: Path) -> bool:
    if not Path(BOLT).exists():
        raise SystemExit("this benchmark needs: apt-get install bolt-19")
    with new_trial(build) as trial:
        plain, profiles = profile_everprof(trial, "bolt")
        guided = {kind: plain.with_name(f"by-{kind}") for kind in profiles}
        matches = True
        for kind, program in guided.items():
            words: list[Argument] = [BOLT, plain, "-data", profiles[kind], "-o", program]
            done = subprocess.run([*words, *BOLT_OPTIONS], capture_output=True, check=True)
            is_valid = b"invalid" not in done.stderr
            matches &= verdict(f"BOLT accepts all {kind}", str(is_valid), is_valid)
        return trial.compare(plain, guided) and matches


def go(build: Path) -> bool:
    tool = runtime("go-nocgo", "1.26", "go")
    with new_trial(build) as trial:
        settings = ["env", "CGO_ENABLED=0", f"GOCACHE={trial.scratch}/cache"]
        root = trial.tool.run([*settings, tool, "env", "GOROOT"], trial.scratch).strip()
        trial.arguments = ["-l", Path(root, "src/net"), Path(root, "src/runtime")]
        plain, guided, profile = (trial.scratch / name for name in ("plain", "guided", "cpu.pgo"))
        go_build: list[Argument] = [*settings, tool, "build"]
        trial.tool.run([*go_build, "-o", plain, "cmd/gofmt"], trial.scratch)
        trial.sample(plain, "unwind").run("export", "--app", plain, "-o", profile)
        trial.tool.run([*go_build, f"-pgo={profile}", "-o", guided, "cmd/gofmt"], trial.scratch)
        return trial.compare(plain, {"samples": guided})
