"""A current ClickHouse, through chDB. It has no ports, so it is a cluster of one node."""

import subprocess
import sys

from clickhouse import CLUSTER, REPLICATION, SHARD, Cluster, Keeper, Node, free_ports
from support import PROGRAMS, TOP, wait_until

VERSION = "26.11.1"
CONFIGURATION = """<clickhouse>
<tcp_port>{0.tcp}</tcp_port><timezone>Asia/Kolkata</timezone>
<remote_servers><{1}>{2}</{1}></remote_servers>
{3}
</clickhouse>"""
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"


def library():
    """It is installed below build/ when it is first needed."""
    path = TOP / f"build/chdb-{VERSION}"
    if not path.exists():
        words = f"-m pip install -q --no-deps --only-binary :all: chdb-core=={VERSION} --target"
        subprocess.run([sys.executable, *words.split(), f"{path}.new"], check=True)
        path.with_name(f"{path.name}.new").rename(path)
    return path


class CurrentNode(Node):
    def configure(self, shards, settings):
        self.dir.mkdir()
        (self.dir / "config.xml").write_text(CONFIGURATION.format(self, CLUSTER, shards, settings))

    def start(self):
        with open(self.dir / "output", "w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-B", PROGRAMS / "chdb_server.py", str(self.http), self.dir],
                env={"PYTHONPATH": str(library())},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        wait_until(self.answers, "chDB")


class Current(Cluster):
    """The one node stands for both of a Cluster's. With `replicas`, its others are down."""

    def __init__(self, directory, settings="", replicas=1):
        port, *ports = free_ports(4 + replicas)
        node = CurrentNode(directory / "current", ports[:4])
        self.nodes = [node, node]
        self.keeper = Keeper(directory / "keeper", port) if replicas > 1 else None
        shard = SHARD.format("".join(map(REPLICA.format, [node.tcp, *ports[4:]])))
        node.configure(
            shard, settings + (REPLICATION.format(self.keeper, node) if self.keeper else "")
        )

    def __enter__(self):
        try:
            for server in filter(None, (self.keeper, self.nodes[0])):
                server.start()
        except BaseException:
            self.__exit__()
            raise
        return self
