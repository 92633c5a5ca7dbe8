"""On real programs under load, nearly every sample has an image.

None should lack one, so the bound of 0.1% is no matter of chance."""

import os
import socket
import subprocess
from pathlib import Path

from support import NOBODY, WORKLOAD, become_nobody, share, wait_until

NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; gzip on; gzip_types *;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def serve(lab, port, *command):
    def enter():
        lab.cgroup.enter()
        become_nobody()

    def is_listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    assert lab.cgroup
    server = lab.spawn(*command, preexec_fn=enter)
    lab.exits.callback(server.wait)
    lab.exits.callback(server.terminate)
    wait_until(is_listening, f"{command[0]} to listen")


def assert_images_are_known(lab, app):
    lab.everprof("stop")
    rows = lab.rows("app,image,image_id")
    assert sum(row["samples"] for row in rows) > 5000
    assert share(rows, app=app) > 15
    assert share(rows, image_id=None) < 0.1, [row for row in rows if not row["image_id"]]


def test_the_mixed_workload(lab):
    lab.start("-F", 4000)
    lab.run(WORKLOAD, 4)
    assert_images_are_known(lab, "cc1")


def test_postgresql(lab):
    tools = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
    port = free_port()
    lab.call(tools / "initdb", "-N", "-U", "tester", "data", preexec_fn=become_nobody)
    options = ["-h", "127.0.0.1", "-p", port]
    serve(lab, port, tools / "postgres", "-D", "data", "-F", "-k", "", *options)
    bench = [tools / "pgbench", *options, "-U", "tester", "postgres"]
    ask = [tools / "pg_isready", "-q", *map(str, options)]
    wait_until(lambda: subprocess.call(ask) == 0, "PostgreSQL")
    lab.start("-F", 4000)
    lab.run(*bench, "-i")
    lab.run(*bench, "-c", 4, "-T", 2)
    lab.run(*bench, "-c", 4, "-T", 1, "--connect")  # a new process for each transaction
    assert_images_are_known(lab, "postgres")


def test_nginx(lab):
    port = free_port()
    (lab.dir / "nginx.conf").write_text(NGINX.format(port=port))
    (lab.dir / "index.html").write_text("".join(f"<p>{n * n}</p>" for n in range(300)))
    os.chown(lab.dir, NOBODY, NOBODY)
    serve(lab, port, "nginx", "-p", lab.dir, "-c", "nginx.conf", "-e", "stderr")
    lab.start("-F", 4000)
    done = lab.run("wrk", "-t1", "-d3", "-H", "Accept-Encoding: gzip", f"http://127.0.0.1:{port}/")
    assert "Non-2xx" not in done.stdout
    assert_images_are_known(lab, "nginx")
