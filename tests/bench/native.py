"""The stacks of stock services under load: how many are whole, and whether gdb agrees."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple

from harness import TOP, Cgroup, cgroup, verdict, wait_until
from history import Database

SECONDS = 20
STOPS = 100
NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; keepalive_requests 50; server {{ listen 127.0.0.1:{0} ssl; root .;
    ssl_protocols TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem; }} }}
"""
AS_NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"


class Service(NamedTuple):
    """Shell commands, in which $PORT is set."""

    prepare: str
    serve: str
    load: str


def services() -> dict[str, Service]:
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
    pgbench = f"{postgres}/pgbench -h 127.0.0.1 -p $PORT -U bench postgres"
    wrk = "wrk -t1 -c4 -d1h http://127.0.0.1:$PORT/"
    sites = TOP / "tests/programs/web"
    return {
        "nginx": Service(
            "openssl req -x509 -newkey rsa -nodes -subj /CN=a -keyout key.pem -out cert.pem &&"
            "seq 20000 >index.html",
            "nginx -p . -c nginx.conf -e stderr",
            wrk.replace("http", "https"),
        ),
        "PostgreSQL": Service(
            f"{AS_NOBODY} {postgres}/initdb -N -U bench data",
            f"{AS_NOBODY} {postgres}/postgres -D data -F -k '' -h 127.0.0.1 -p $PORT",
            f"sh -c 'until {pgbench} -i; do :; done; exec {pgbench} -T 3600'",
        ),
        "Redis": Service(
            "true",
            "redis-server --bind 127.0.0.1 --port $PORT --save ''",
            "redis-benchmark -p $PORT -l -q -P 16 -n 20000 -r 10000",
        ),
        "ffmpeg": Service(
            "true",
            "ffmpeg -v error -f lavfi -i testsrc2=s=1280x720 -s 640x360 -c:v libx264 -f null -",
            "",
        ),
        "Go": Service(f"GOCACHE=$PWD/cache go build {sites}/site.go", "./site $PORT", wrk),
        "Rust": Service(f"rustc -O {sites}/site.rs", "./site $PORT", wrk),
    }


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(service: Service, scratch: Path) -> Iterator[Cgroup]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (scratch / "nginx.conf").write_text(NGINX.format(port))
    started = []
    with cgroup("served") as served, cgroup("visiting") as visiting:
        visiting.run(["sh", "-c", service.prepare], scratch)
        for command, group in (service.serve, served), (service.load, visiting):
            words = ["env", f"PORT={port}", "sh", "-c", f"exec {command} >>log 2>&1 </dev/null"]
            started.append(subprocess.Popen(words, cwd=scratch, preexec_fn=group.enter))
            wait_until(lambda: not service.load or is_listening(port), "the service")
        yield served
    for process in started:
        process.wait()


def ticks_of(pid: int) -> int:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split(")")[-1].split()[11:13]))


def compare(db: Database, served: Cgroup, scratch: Path) -> tuple[int, int]:
    """Gives the callers that both tools found, and how many of them differ. Addresses are compared
    within their page, which is the same wherever a file is loaded."""
    pid = max(served.pids(), key=ticks_of)
    gdb = ["gdb", "-batch", "-nx", "-p", str(pid), "-x", str(Path(__file__).with_name("stops.gdb"))]
    with cgroup("gdb") as debugging:
        said = debugging.run(["env", f"STOPS={STOPS}", *gdb], scratch)
    db.run("flush")
    listed = db.run("samples", "--stacks", "--since", "stops", "--format", "json")
    samples = [json.loads(line) for line in listed.splitlines()]
    compared = wrong = 0
    for line in said.splitlines():
        if not line.startswith("STOP "):
            continue
        tid, start, end, (ip, *theirs) = json.loads(line[5:])
        same = (s for s in samples if s["tid"] == tid and start < s["time_ns"] < end)
        sample = next((s for s in same if int(s["ip"], 16) == ip), None)
        if not sample:
            continue
        for ours, address in zip([c for c in sample["callers"] if c["address"]], theirs):
            compared += 1
            if (address - int(ours["address"], 16)) % 4096 > 1:
                print(f"gdb has {address:#x} for {ours}, above {sample['symbol']}")
                wrong += 1
                break
            # gdb does not follow Go from a thread's stack to its goroutine's.
            if str(ours["symbol"]).startswith(("runtime.systemstack", "runtime.morestack")):
                break
    return compared, wrong


def run(build: Path) -> bool:
    met = True
    for name, service in services().items():
        with tempfile.TemporaryDirectory() as place, cgroup("tool") as tool:
            scratch = Path(place)
            os.chmod(scratch, 0o777)
            db = Database(build, scratch / "db", tool)
            with running(service, scratch) as served:
                db.run("start", "--cgroup", served.path, "-F", "999", "--timeline")
                wait_until(lambda: served.cpu_seconds() > SECONDS, "the load", 10 * SECONDS)
                db.run("mark", "stops")
                compared, wrong = compare(db, served, scratch)
                db.run("stop")
            counts = db.json("report", "--until", "stops")["stacks"]
        tried = sum(counts.values()) - counts["kernel_only"]
        whole = 100 * counts["whole"] / tried
        met &= verdict(
            f"{name}: whole stacks", f"{whole:.2f}% of {tried}, at least 99.9", whole >= 99.9
        )
        met &= verdict(
            f"{name}: against gdb", f"{wrong} of {compared} callers differ", wrong == 0 < compared
        )
    return met
