"""A host with six real services in their own units, and visitors who keep them at work."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Iterator

from harness import TOP, Cgroup, cgroup, wait_until
from native import AS_NOBODY, is_listening

POSTGRES = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{0}; root .; gzip on; gzip_http_version 1.0;
    gzip_types *; location /catalog {{ gzip_comp_level 9; }} }} }}
"""
PREPARE = f"""seq 5000 >page; seq 400000 >catalog; javac Pricing.java
gcc -O2 -g indexer.c -o indexer
{AS_NOBODY} {POSTGRES}/initdb -N -U bench data"""
SERVERS = {
    "shop": "gunicorn -b 127.0.0.1:$PORT --threads 8 -t 0 shop",
    "api": "node api.js",
    "pricing": "java -Xmx64m Pricing",
    "nginx": "nginx -p . -c nginx.conf -e stderr",
    "redis": "redis-server --bind 127.0.0.1 --port $PORT --save '' --enable-debug-command yes",
    "postgresql@15-main": f"{AS_NOBODY} {POSTGRES}/postgres -D data -k '' -h 127.0.0.1 -p $PORT",
}
# Requests a second, when all is calm.
USUAL = [
    ("shop", "render_invoice", 25),
    ("shop", "list_products", 10),
    ("api", "rankOffers", 15),
    ("pricing", "quote", 15),
    ("nginx", "page", 15),
    ("redis", "GET key:7", 40),
]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Host:
    def __init__(self, place: Path, exits: contextlib.ExitStack) -> None:
        self.place, self.exits = place, exits
        self.ports = {name: free_port() for name in SERVERS}
        self.started: list[subprocess.Popen[bytes]] = []
        exits.callback(lambda: [process.wait() for process in self.started])
        self.top = exits.enter_context(cgroup("host"))
        self.outside = exits.enter_context(cgroup("visiting"))
        self.units = {
            name: exits.enter_context(cgroup(f"{name}.service", self.top))
            for name in [*SERVERS, "cron"]
        }
        os.chmod(place, 0o777)
        for file in (TOP / "tests/programs/night").iterdir():
            shutil.copy(file, place)
        (place / "nginx.conf").write_text(NGINX.format(self.ports["nginx"]))
        self.outside.run(["sh", "-ec", PREPARE], place)
        for name in SERVERS:
            self.restart(name)
        self.ask("redis", "DEBUG POPULATE 300000")
        self.outside.run(["sh", "-c", f"until {self.pgbench} -i -s 2; do :; done"], place)
        self.spawn(self.outside, f"{self.pgbench} -S -c 4 -R 100 -T 1000000")
        for name, request, rate in USUAL:
            exits.enter_context(self.visitors(name, request, rate))

    @property
    def pgbench(self) -> str:
        return f"{POSTGRES}/pgbench {self.login}"

    @property
    def login(self) -> str:
        return f"-h 127.0.0.1 -p {self.ports['postgresql@15-main']} -U bench postgres"

    def sql(self, statement: str) -> None:
        self.outside.run([POSTGRES / "psql", *self.login.split(), "-c", statement], self.place)

    def spawn(self, group: Cgroup, command: str, port: int = 0) -> subprocess.Popen[bytes]:
        words = ["env", f"PORT={port}", "sh", "-c", f"exec {command} >>log 2>&1 </dev/null"]
        self.started.append(subprocess.Popen([*group.entrance, *words], cwd=self.place))
        return self.started[-1]

    def restart(self, name: str) -> None:
        self.units[name].empty()
        self.spawn(self.units[name], SERVERS[name], self.ports[name])
        wait_until(lambda: is_listening(self.ports[name]), name)

    def ask(self, name: str, request: str) -> None:
        http = f"GET /{request} HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n"
        with socket.socket() as connection, contextlib.suppress(OSError):
            connection.connect(("127.0.0.1", self.ports[name]))
            connection.sendall((f"{request}\r\nQUIT\r\n" if name == "redis" else http).encode())
            while connection.recv(1 << 20):
                pass

    @contextlib.contextmanager
    def visitors(self, name: str, request: str, rate: float, count: int = 1) -> Iterator[None]:
        """Each sends up to `rate` requests a second, at random moments and one at a time."""
        done = threading.Event()

        def visit() -> None:
            due = time.monotonic()
            while not done.wait(due - time.monotonic()):
                self.ask(name, request)
                due = max(due + random.expovariate(rate), time.monotonic() - 1 / rate)

        threads = [threading.Thread(target=visit) for _ in range(count)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()
