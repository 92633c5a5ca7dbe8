"""Cgroups that confine a workload and account for a tool, with all of its children."""

import contextlib
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence, Union

Argument = Union[str, Path]
BASELINE = "b49fb8d"
TOP = Path(__file__).resolve().parents[2]
WORKLOAD = Path(__file__).with_name("workload.sh")


def cgroup2_mount() -> Path:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        fields = line.split()
        if fields[2] == "cgroup2":
            return Path(fields[1])
    raise SystemExit("the benchmark needs cgroup2 to be mounted")


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)


@dataclass
class Cgroup:
    path: Path

    def enter(self) -> None:
        (self.path / "cgroup.procs").write_text("0")

    @property
    def entrance(self) -> list[Argument]:
        """The words before a command that run it in the cgroup. With enter(), the caller's own
        Python could be sampled there."""
        return ["/bin/sh", "-c", 'echo 0 >"$0" && exec "$@"', self.path / "cgroup.procs"]

    def run(self, command: Sequence[Argument], cwd: Path) -> str:
        done = subprocess.run(
            command, cwd=cwd, preexec_fn=self.enter, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        return done.stdout

    def cpu_seconds(self) -> float:
        return int((self.path / "cpu.stat").read_text().split()[1]) / 1e6

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def empty(self) -> None:
        for pid in self.pids():  # only what we started is in there
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, 9)
        events = self.path / "cgroup.events"
        wait_until(lambda: "populated 0" in events.read_text(), f"{self.path} to empty")


@contextlib.contextmanager
def cgroup(name: str, parent: Optional[Cgroup] = None) -> Iterator[Cgroup]:
    alone = cgroup2_mount() / f"everprof-{name}-{os.getpid()}"
    group = Cgroup(parent.path / name if parent else alone)
    group.path.mkdir()
    try:
        yield group
    finally:
        group.empty()
        group.path.rmdir()


def processes_started() -> int:
    lines = Path("/proc/stat").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("processes "))


def verdict(label: str, figure: str, met: bool) -> bool:
    print(f"{label}: {figure}: {'met' if met else 'MISSED'}", flush=True)
    return met


def baseline(build: Path) -> Path:
    """Builds the first release, from the repository's history, and gives its directory."""
    top = build / f"release-{BASELINE}"
    if not (top / "everprofd").exists():
        top.mkdir(exist_ok=True)
        script = f"""git -C "$0" archive {BASELINE} | tar -x && autoreconf -i && ./configure -q &&
            make -s -j{os.cpu_count()}"""
        built = subprocess.run(["sh", "-c", script, TOP], cwd=top, capture_output=True, text=True)
        if built.returncode:
            raise SystemExit(f"cannot build commit {BASELINE} from a clone:\n{built.stderr}")
    return top


@contextlib.contextmanager
def limited(group: Cgroup, name: str, limit: int) -> Iterator[Callable[[int], Path]]:
    """Limits a cgroup's "memory" in bytes, or its "cpu" in microseconds of each 100 ms. Under
    cgroup v1, that takes a second cgroup. The result moves a later process there, and gives its
    path."""
    lines = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = next((path for _, names, path in lines if name in names.split(",")), None)
    if own is None:
        (group.path.parent / "cgroup.subtree_control").write_text(f"+{name}")
        (group.path / f"{name}.max").write_text(str(limit))
        yield lambda _: group.path
        (group.path / f"{name}.max").write_text("max")
        return
    place = Path(f"/sys/fs/cgroup/{name}{own}/everprof-{os.getpid()}-{group.path.name}")

    def enter(pid: int, into: Path = place) -> Path:
        with contextlib.suppress(ProcessLookupError):
            (into / "cgroup.procs").write_text(str(pid))
        return into

    place.mkdir()
    try:
        file = "cpu.cfs_quota_us" if name == "cpu" else "memory.limit_in_bytes"
        (place / file).write_text(str(limit))
        for pid in group.pids():
            enter(pid)
        yield enter
    finally:
        for pid in Cgroup(place).pids():
            enter(pid, place.parent)
        wait_until(lambda: not Cgroup(place).pids(), f"{place} to empty")
        place.rmdir()
