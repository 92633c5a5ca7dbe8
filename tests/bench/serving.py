"""A running `everprof serve`, as a client sees it."""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path
from ssl import SSLContext
from typing import IO, Any, NamedTuple, Optional, Protocol
from urllib.parse import urlsplit


class Process(Protocol):
    pid: int
    stdout: Optional[IO[str]]


class Reply(NamedTuple):
    status: int
    headers: Any
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    def __init__(self, process: Process, trust: Optional[SSLContext] = None) -> None:
        assert process.stdout
        self.process, self.address = process, process.stdout.readline().strip()
        self.root, _, self.token = self.address.partition("/?token=")
        assert self.token, "the server did not start"
        self.port = urlsplit(self.root).port
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )

    def get(
        self, path: str, headers: Optional[dict[str, str]] = None, method: str = "GET"
    ) -> Reply:
        """Sends the token, unless there are other headers."""
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        request = urllib.request.Request(self.root + path, headers=headers, method=method)
        try:
            with self.opener.open(request, timeout=120) as reply:
                return Reply(reply.status, reply.headers, reply.read())
        except urllib.error.HTTPError as refusal:
            with refusal:
                return Reply(refusal.code, refusal.headers, refusal.read())

    def children(self) -> list[int]:
        return children_of(self.process.pid)

    def memory(self) -> int:
        """The resident bytes of the server, its queries and their workers."""
        return memory_of(self.process.pid)


def read_proc(path: str) -> str:
    """Is empty for a process that has ended."""
    try:
        return Path("/proc", path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children_of(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [int(child) for t in threads for child in read_proc(f"{pid}/task/{t}/children").split()]


def cpu_seconds_of(pid: int) -> float:
    """Includes all its descendants that still run."""
    ticks = sum(map(int, read_proc(f"{pid}/stat").rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds_of, children_of(pid)))


def memory_of(pid: int) -> int:
    pages = read_proc(f"{pid}/statm").split()[1:2]
    return 4096 * sum(map(int, pages)) + sum(map(memory_of, children_of(pid)))
