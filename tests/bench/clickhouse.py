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
SHARD = "<shard><internal_replication>true</internal_replication>{}</shard>"
REPLICA = """<replica>
<host>127.0.0.1</host><port>{0.tcp}</port><user>{1}</user><password>{2}</password>
</replica>"""
REPLICATION = """<zookeeper><node><host>127.0.0.1</host><port>{0.port}</port></node>
<session_timeout_ms>6000</session_timeout_ms></zookeeper>
<interserver_http_host>127.0.0.1</interserver_http_host>
<interserver_http_port>{1.interserver}</interserver_http_port>"""
KEEPER = """dataDir={0.dir}
clientPortAddress=127.0.0.1
clientPort={0.port}
tickTime=1000
forceSync=no
admin.enableServer=false
"""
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


class Keeper:
    """Debian's ZooKeeper, through which replicas agree."""

    def __init__(self, directory: Path, port: int) -> None:
        self.dir, self.port = directory, port
        self.process: Optional[subprocess.Popen[bytes]] = None

    def start(self) -> None:
        self.dir.mkdir(exist_ok=True)
        (self.dir / "zoo.cfg").write_text(KEEPER.format(self))
        java = "java -Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
        main = "-cp /usr/share/java/zookeeper.jar org.apache.zookeeper.server.ZooKeeperServerMain"
        with open(self.dir / "output", "w") as output:
            words = f"{java} -Dzookeeper.preAllocSize=1024 {main} zoo.cfg".split()
            self.process = subprocess.Popen(words, cwd=self.dir, stdout=output, stderr=output)
        wait_until(self.answers, "ZooKeeper")

    def answers(self) -> bool:
        if not self.process or self.process.poll() is not None:
            raise RuntimeError((self.dir / "output").read_text())
        with contextlib.suppress(OSError):
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(b"srvr")
                return b"Mode:" in connection.makefile("rb").read()
        return False

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class Node:
    def __init__(self, directory: Path, ports: list[int]) -> None:
        self.dir = directory
        self.http, self.https, self.tcp, self.interserver = ports
        self.certificate = directory / "certificate"
        self.process: Optional[subprocess.Popen[bytes]] = None

    def configure(self, shards: str, settings: str) -> None:
        self.dir.mkdir(mode=0o700)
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
    """Two shards, whose replicas follow each other in `nodes`. `settings` is more XML for their
    configuration."""

    def __init__(self, directory: Path, settings: str = "", replicas: int = 1) -> None:
        self.settings, count = settings, 2 * replicas
        port, *ports = free_ports(1 + 4 * count)
        self.nodes = [Node(directory / f"node{n}", ports[n::count]) for n in range(count)]
        self.shards = [self.nodes[:replicas], self.nodes[replicas:]]
        self.keeper = Keeper(directory / "keeper", port) if replicas > 1 else None

    def __enter__(self) -> "Cluster":
        shards = "".join(
            SHARD.format("".join(REPLICA.format(node, USER, PASSWORD) for node in shard))
            for shard in self.shards
        )
        try:
            if self.keeper:
                self.keeper.start()
            for node in self.nodes:
                replication = REPLICATION.format(self.keeper, node) if self.keeper else ""
                node.configure(shards, self.settings + replication)
                node.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.stop()
        if self.keeper:
            self.keeper.stop()

    def url(self, database: str, nodes: int = 2) -> str:
        addresses = ",".join(f"127.0.0.1:{node.http}" for node in self.nodes[:nodes])
        return f"clickhouse://{addresses}/{database}"
