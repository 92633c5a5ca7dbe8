"""Debian's ClickHouse on loopback, with a configuration and a directory of its own.

The server's package is unpacked and never installed: its own configuration admits anyone."""

import base64
import contextlib
import os
import secrets
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Iterator, Optional

from harness import wait_until

sys.path.append(str(Path(__file__).resolve().parents[1]))

from guest.debian import Archive  # noqa: E402

CLUSTER = "profiles"
USER = "profiler"
PASSWORD = "s3 cret:" + secrets.token_hex(8)
LOGIN = {"CLICKHOUSE_USER": USER, "CLICKHOUSE_PASSWORD": PASSWORD}

CONFIGURATION = """<yandex>
<logger><level>warning</level><log>{0.dir}/log</log></logger>
<listen_host>127.0.0.1</listen_host>
<http_port>{0.http}</http_port><https_port>{0.https}</https_port><tcp_port>{0.tcp}</tcp_port>
<openSSL><server>
  <certificateFile>{0.certificate}</certificateFile><privateKeyFile>{0.dir}/key</privateKeyFile>
  <verificationMode>none</verificationMode>
</server></openSSL>
<path>{0.dir}/data/</path><tmp_path>{0.dir}/data/tmp/</tmp_path>
<users_config>users.xml</users_config>
<mark_cache_size>268435456</mark_cache_size>
<timezone>Asia/Kolkata</timezone>
<keep_alive_timeout>1</keep_alive_timeout>
<remote_servers><{1}>{2}</{1}></remote_servers>
{3}
</yandex>"""
SHARD = """<shard><replica>
<host>127.0.0.1</host><port>{0.tcp}</port><user>{1}</user><password>{2}</password>
</replica></shard>"""
# The profile would hide a shard that is down, unless a query says otherwise.
USERS = """<yandex>
<profiles>
  <default><skip_unavailable_shards>1</skip_unavailable_shards></default>
  <reading><readonly>2</readonly></reading>
</profiles>
<quotas><default/></quotas>
<users>{}</users>
</yandex>"""
ACCOUNT = """<{0}>
<password>{1}</password><networks><ip>127.0.0.1</ip></networks>
<profile>{2}</profile><quota>default</quota>
</{0}>"""


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Node:
    def __init__(self, directory: Path, ports: list[int]) -> None:
        self.dir = directory
        self.http, self.https, self.tcp = ports
        self.certificate = directory / "certificate"
        self.process: Optional[subprocess.Popen[bytes]] = None

    def configure(self, nodes: list["Node"], settings: str) -> None:
        self.dir.mkdir(mode=0o700)
        shards = "".join(SHARD.format(node, USER, PASSWORD) for node in nodes)
        (self.dir / "config.xml").write_text(CONFIGURATION.format(self, CLUSTER, shards, settings))
        accounts = [
            ("default", secrets.token_hex(16), "default"),
            (USER, PASSWORD, "default"),
            ("reader", PASSWORD, "reading"),
        ]
        users = "".join(ACCOUNT.format(*account) for account in accounts)
        (self.dir / "users.xml").write_text(USERS.format(users))
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -days 2"
        name = "-subj /CN=node -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(f"{request} {name}".split(), cwd=self.dir, check=True, capture_output=True)

    def start(self) -> None:
        program = Archive().unpack("clickhouse-server") / "usr/sbin/clickhouse-server"
        with open(self.dir / "output", "w") as output:
            self.process = subprocess.Popen(
                [program, f"--config-file={self.dir}/config.xml"],
                cwd=self.dir,
                env={"PATH": os.defpath},
                stdout=output,
                stderr=output,
            )
        wait_until(self.answers, "ClickHouse")

    def answers(self) -> bool:
        if not self.process or self.process.poll() is not None:
            raise RuntimeError((self.dir / "output").read_text())
        try:
            return self.sql("SELECT 1") == "1"
        except OSError:
            return False

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def sql(self, text: str) -> str:
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.http}/", text.encode(), {"Authorization": f"Basic {login}"}
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as got:
                return str(got.read().decode(errors="replace")).strip()
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode()) from None


class Cluster:
    """Two shards. `settings` is more XML for their configuration."""

    def __init__(self, directory: Path, settings: str = "") -> None:
        self.settings = settings
        ports = free_ports(6)
        self.nodes = [Node(directory / f"node{n}", ports[n::2]) for n in range(2)]

    def __enter__(self) -> "Cluster":
        try:
            for node in self.nodes:
                node.configure(self.nodes, self.settings)
                node.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.stop()

    def url(self, database: str, nodes: int = 2) -> str:
        addresses = ",".join(f"127.0.0.1:{node.http}" for node in self.nodes[:nodes])
        return f"clickhouse://{addresses}/{database}"
