"""A lab's fleet, and a go-between that spoils chosen requests."""

import http.client
import http.server
import itertools
import threading
import urllib.parse

import pytest

from clickhouse import CLUSTER, LOGIN, Cluster
from support.histories import History, build

numbers = itertools.count()


@pytest.fixture(scope="session")
def cluster(root):
    with Cluster(root) as started:
        yield started


@pytest.fixture
def fleet(lab, cluster):
    return Fleet(lab, cluster)


class Fleet:
    """A new database on two shards, or on one node."""

    def __init__(self, lab, cluster, nodes=2):
        assert not lab.tier.is_in_gate, "a test with ClickHouse belongs in tests/full"
        self.lab, self.cluster, self.nodes = lab, cluster, nodes
        self.name = f"fleet{next(numbers)}"
        self.url = cluster.url(self.name, nodes)
        self.sql = lambda text, node=0: cluster.nodes[node].sql(text.replace("DB", self.name))
        lab.env.update(LOGIN)

    def pushing(self, url=None):
        return ["push", "--to", url or self.url] + ["--cluster", CLUSTER] * (self.nodes > 1)

    def push(self, *options, url=None, **how):
        return self.lab.everprof(*self.pushing(url), *options, **how).stderr

    def everprof(self, command, *options, **how):
        return self.lab.everprof(command, "--db", self.url, *options, **how)

    def json(self, command, *options):
        return self.lab.json(command, "--db", self.url, *options)

    def counts(self, keys, *options):
        return counts(self.json("report", "--by", keys, *options))

    def push_to_both_shards(self, *options):
        """Under as many names as that takes, which it gives."""
        names = []
        while not names or "0" in (
            self.sql("SELECT count() FROM DB.slices_shard", n) for n in (0, 1)
        ):
            names.append(f"web{len(names)}")
            self.push("--host", names[-1], *options)
        return names


FIGURES = {"samples", "weight", "percent", "percent_of_total", "cpu_seconds", "cores", "ratio"}


def counts(report):
    assert not report["partial"]
    found = {}
    for row in report["rows"]:
        if "image" not in row:
            row.pop("aliases", None)  # they are those of any one image's function
        key = tuple(sorted((name, str(v)) for name, v in row.items() if name not in FIGURES))
        assert key not in found
        found[key] = (row["samples"], row["weight"])
    return found


class GoBetween:
    """`fault(query)` says what becomes of a request: None, or "refuse", "mute" (its reply is lost),
    "repeat", or "hold" (until `release()`)."""

    def __init__(self, fleet):
        self.port = fleet.cluster.nodes[0].http
        self.fault = lambda query: None
        self.held, self.bodies = [], []
        between = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                between.serve(self)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        fleet.lab.exits.callback(server.server_close)
        fleet.lab.exits.callback(server.shutdown)
        self.url = f"clickhouse://127.0.0.1:{server.server_port}/{fleet.name}"

    def spoil(self, table, fault):
        self.fault = lambda query: fault if query.startswith(f"INSERT INTO {table} ") else None

    def forward(self, path, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()

    def serve(self, handler):
        body = handler.rfile.read(int(handler.headers["Content-Length"]))
        request = (handler.path, body, dict(handler.headers))
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(handler.path).query)["query"][0]
        fault = self.fault(query)
        self.bodies.append((query, body))
        if fault == "hold":
            self.held.append(request)
        if fault in ("refuse", "hold"):
            return
        for _ in range(1 + (fault == "repeat")):
            status, answer = self.forward(*request)
        if fault != "mute":
            handler.send_response(status)
            handler.send_header("Content-Length", str(len(answer)))
            handler.end_headers()
            handler.wfile.write(answer)

    def release(self):
        assert self.held
        while self.held:
            assert self.forward(*self.held.pop(0))[0] == 200


def add_run(lab, seconds=3, seed=1, name="server"):
    history = History(lab, seed)
    history.start(build(lab, name))
    history.live(seconds, samples=300).store(1_700_000_000 + 1000 * seed)
