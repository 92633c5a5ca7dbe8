"""Two shards with two replicas each: no node's failure stops a push or a question."""

import contextlib
import shutil
import signal

import pytest

from clickhouse import Cluster
from full.fleet.test_relay import Relay
from support import wait_until
from support.fleets import Fleet, GoBetween, add_run, counts

KEYS = "image,address,line"
SECRET = "a-secret-of-the-hosts"
TABLES = ("contexts", "code", "stacks", "samples", "slices")


class Replicated(Fleet):
    """Replicated tables are slow to create, so the tests share them, each with its own hosts. The
    first two nodes are one shard."""

    def __init__(self, lab, cluster, name="shared"):
        super().__init__(lab, cluster, nodes=4)
        self.prefix, self.hosts = f"{self.name}-", []
        self.name, self.url = name, cluster.url(name, 4)
        self.own = ["--host", f"{self.prefix}*"]
        add_run(lab)
        stored = f"SELECT uniqExact(lot % 2) FROM DB.slices WHERE host LIKE '{self.prefix}%'"
        while not self.hosts or self.sql(stored) != "2":
            self.hosts.append(f"{self.prefix}{len(self.hosts)}")
            self.push("--host", self.hosts[-1])
        self.await_replicas()

    def await_replicas(self):
        rows = " UNION ALL ".join(f"SELECT '{t}', count() FROM DB.{t}_shard FINAL" for t in TABLES)
        behind = "database = 'DB' AND (is_readonly OR is_session_expired OR absolute_delay)"

        def agree():
            held = [sorted(self.sql(rows, node).splitlines()) for node in range(4)]
            late = [
                self.sql(f"SELECT table FROM system.replicas WHERE {behind}", n) for n in range(4)
            ]
            return held[0] == held[1] and held[2] == held[3] and not any(late)

        wait_until(agree, "the replicas")

    def check_whole(self, url=None):
        own = counts(self.lab.json("report", "--run", "all", "--by", KEYS))
        found = counts(self.lab.json("report", "--db", url or self.url, "--by", KEYS, *self.own))
        assert found == {key: tuple(n * len(self.hosts) for n in row) for key, row in own.items()}

    def check_on_each_node(self):
        self.await_replicas()
        for node in self.cluster.nodes:
            self.check_whole(f"clickhouse://127.0.0.1:{node.http}/{self.name}")

    def has(self, samples):
        done = self.everprof("report", "--format", "json", "--by", KEYS, *self.own, status=None)
        return f'"samples": {samples},' in done.stdout and '"partial": false' in done.stdout


@pytest.fixture(scope="module")
def replicated(module_lab):
    with Cluster(module_lab.dir, replicas=2) as started:
        yield started


@pytest.fixture
def fleet(lab, replicated):
    return Replicated(lab, replicated)


@pytest.mark.parametrize("victim", [0, 2])
def test_all_goes_on_without_a_node(lab, fleet, victim):
    relay = Relay(lab, fleet, listed="".join(f"{host}={SECRET}\n" for host in fleet.hosts))
    assert "up to date" in relay.push(fleet.hosts[0], password=SECRET)
    with fleet.cluster.nodes[victim].stopped():
        fleet.check_whole()
        add_run(lab, seed=2)
        for host in fleet.hosts:
            relay.push(host, password=SECRET)
        fleet.check_whole()
        assert "made" in fleet.push("--summarize")
        assert fleet.json("report", *fleet.own)["samples"] == 1800 * len(fleet.hosts)
    fleet.check_on_each_node()


@pytest.mark.parametrize("lost", [TABLES, ("code",)], ids=["all", "names"])
def test_what_only_the_dead_node_has_is_sent_again_and_counts_once(lab, fleet, lost):
    """The follower is stopped while the node dies, so that the loss can be seen."""
    host = fleet.sql(f"SELECT any(host) FROM DB.slices_shard WHERE host LIKE '{fleet.prefix}%'")
    fleet.hosts, fleet.own = [host], ["--host", host]
    words = [*fleet.pushing(), "--follow", "--every", "500ms", "--host", host]
    with contextlib.ExitStack() as lag:
        for table in lost:
            fleet.sql(f"SYSTEM STOP FETCHES DB.{table}_shard", 1)
            lag.callback(fleet.sql, f"SYSTEM START FETCHES DB.{table}_shard", 1)
        add_run(lab, seed=2, name="other")
        follower = lab.spawn(lab.program, *words, preexec_fn=None)
        wait_until(lambda: fleet.has(1800), "the push")
        follower.send_signal(signal.SIGSTOP)
        with fleet.cluster.nodes[0].stopped():
            assert not fleet.has(1800)
            follower.send_signal(signal.SIGCONT)
            wait_until(lambda: fleet.has(1800), "the rows to be sent again")
            follower.kill()
    fleet.check_on_each_node()
    committed = f"SELECT sum(samples) FROM DB.slices WHERE host = '{host}'"
    wait_until(lambda: int(fleet.sql(committed)) > 1800, "both attempts")


@pytest.mark.parametrize("table", ["samples", "slices"])
def test_a_request_that_a_node_broke_off_goes_to_the_next(lab, fleet, table):
    """The node has taken the rows, so they are stored twice."""
    add_run(lab, seed=2)
    between = GoBetween(fleet)
    url = fleet.url.replace("//", f"//{between.url.split('/')[2]},")
    between.spoil(table, "mute")
    for host in fleet.hosts:
        lab.everprof("push", "--to", url, "--host", host)
    assert sum(query.startswith(f"INSERT INTO {table} ") for query, _ in between.bodies) == len(
        fleet.hosts
    )
    between.fault = lambda query: "mute" if "FROM samples" in query else None
    fleet.check_whole(url)


def test_nodes_are_killed_under_a_daemon_and_its_readers(lab, fleet):
    lab.db = lab.dir / "live"
    lab.env["EVERPROF_DB"] = str(lab.db)
    lab.start("--slice", "100ms", "-F", 200, "-e", "cpu-clock")
    burner = lab.spawn(lab.compile("actor", "actor.c"), "burn", 1000)
    words = [*fleet.pushing(), "--follow", "--every", "50ms", "--host", "live"]
    follower = lab.spawn(lab.program, *words, preexec_fn=None)

    def pushed():
        return fleet.json("report", "--host", "live", "--by", "host")["samples"]

    def await_more():
        before = pushed()
        wait_until(lambda: pushed() > before, "more samples")

    await_more()
    for victim in (0, 2):  # one of them has this host's shard
        with fleet.cluster.nodes[victim].stopped():
            await_more()
            await_more()
        await_more()
    burner.kill()
    lab.everprof("stop")
    follower.terminate()
    follower.wait()
    fleet.await_replicas()
    fleet.push("--host", "live")
    fleet.await_replicas()
    own = counts(lab.json("report", "--by", "image,address"))
    assert fleet.counts("image,address", "--host", "live") == own


def test_a_wiped_replica_is_filled_from_the_other(fleet):
    node = fleet.cluster.nodes[0]
    with node.stopped():
        shutil.rmtree(node.dir / "data")
    fleet.check_whole()
    assert "up to date" in fleet.push("--host", fleet.hosts[0])
    fleet.check_on_each_node()


def test_days_expire_without_a_replica_but_not_without_a_shard(lab, replicated):
    fleet = Replicated(lab, replicated, "expiring")
    with replicated.nodes[3].stopped():
        with replicated.nodes[2].stopped():
            assert "a shard is down" in fleet.everprof("report", status=1).stderr
        leads = "SELECT min(is_leader) FROM system.replicas WHERE database = 'DB'"
        wait_until(lambda: fleet.sql(leads, 2) == "1", "the replica to take the lead")
        assert "deleted 1 day" in fleet.push("--expire", "10d")
    wait_until(lambda: fleet.sql("SELECT count() FROM DB.samples_shard", 3) == "0", "the drop")
    assert "up to date" in fleet.push("--host", fleet.hosts[0])


def test_tables_without_replicas_are_not_mixed_with_them(lab, replicated):
    fleet = Fleet(lab, replicated, nodes=4)
    add_run(lab)
    fleet.sql("CREATE DATABASE DB")
    fleet.sql("CREATE TABLE DB.samples_shard (day Date) ENGINE = ReplacingMergeTree() ORDER BY day")
    assert "made without replicas" in fleet.push(status=2)
