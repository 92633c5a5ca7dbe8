"""everprof relay: hosts push without an account in ClickHouse, and speak only for themselves."""

import base64
import http.client

import pytest

from clickhouse import CLUSTER, PASSWORD, USER, free_ports
from support import wait_until
from support.fleets import add_run, counts
from support.histories import build
from support.perfdata import Recording, map_program

HOSTS = {"web1": "the first's secret", "web2": "another # secret"}
LISTED = "".join(f'{name}="{password}"\n' for name, password in HOSTS.items())


class Relay:
    def __init__(self, lab, fleet, *options, listed=LISTED, scheme="relay"):
        self.lab, (self.port,) = lab, free_ports(1)
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.log = lab.dir / "relay.log"
        (lab.dir / "hosts").write_text(listed)
        words = ["relay", "--to", fleet.url, "--cluster", CLUSTER, "--hosts", "hosts", *options]
        with open(self.log, "w") as log:
            listen = ["--listen", f"127.0.0.1:{self.port}"]
            process = lab.spawn(lab.program, *words, *listen, stderr=log, preexec_fn=None)
        lab.exits.callback(self.stop, process)
        wait_until(lambda: "listening" in self.log.read_text(), "the relay")

    def stop(self, process):
        process.terminate()
        assert process.wait() == 0

    def push(self, host, *options, password=None, env=None, **how):
        login = {"CLICKHOUSE_USER": host, "CLICKHOUSE_PASSWORD": password or HOSTS[host]}
        env = {**login, **(env or {})}
        return self.lab.everprof("push", "--to", self.url, *options, env=env, **how).stderr

    def post(self, path, body, host="web1"):
        login = base64.b64encode(f"{host}:{HOSTS[host]}".encode()).decode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", path, body, {"Authorization": f"Basic {login}"})
        reply = connection.getresponse()
        return reply.status, reply.read()


@pytest.fixture
def relay(lab, fleet):
    return Relay(lab, fleet)


def test_the_fleet_has_what_the_host_has(lab, fleet, relay):
    add_run(lab)
    assert "pushed 3 slices with 900 samples" in relay.push("web1")
    assert "up to date" in relay.push("web1")
    add_run(lab, 2, seed=2)
    assert "pushed 2 slices" in relay.push("web1")
    keys = "app,pid,image,image_id,address,symbol,line"
    assert fleet.counts(keys) == counts(lab.json("report", "--run", "all", "--by", keys))
    folded = ["--format", "folded", "--run", "all"]
    assert fleet.everprof("export", *folded).stdout == lab.everprof("export", *folded).stdout
    assert fleet.json("report")["host"] == "web1"


def test_a_host_speaks_only_for_itself(lab, fleet, relay):
    """Even with a copy of another's database, and so with its id and its host's name."""
    add_run(lab)
    relay.push("web1")
    before = fleet.counts("symbol,line", "--host", "web1")
    add_run(lab, seed=2)
    assert "no --host" in relay.push("web2", "--host", "web1", status=2)
    assert "not in its list" in relay.push("web1", password=HOSTS["web2"], status=1)
    assert "not in its list" in relay.push(USER, password=PASSWORD, status=1)
    assert "pushed 6 slices" in relay.push("web2")
    assert fleet.counts("symbol,line", "--host", "web1") == before
    assert "pushed 3 slices" in relay.push("web1")


def test_a_host_names_only_its_own_samples(lab, fleet, relay):
    """Both ran the same stripped bytes, and one has a debug file with names of its own."""
    program = build(lab)
    made = Recording()
    symbols = map_program(lab, made, program)
    made.sample(1000, symbols["f1"] + 4)
    lab.call("objcopy", "--only-keep-debug", "--redefine-sym=f1=lie", program, "server.debug")
    lab.call("strip", program)
    made.import_into(lab)
    relay.push("web1")
    relay.push("web2", "--debug-dir", lab.dir)
    for keys in ("host,symbol", "host,address,symbol,line"):
        rows = fleet.json("report", "--by", keys)["rows"]
        assert {row["host"]: row["symbol"] for row in rows} == {"web1": None, "web2": "lie"}
        assert not any(row.get("line") for row in rows if row["host"] == "web1")


def test_a_host_reads_nothing(lab, fleet, relay):
    add_run(lab)
    relay.push("web2")
    login = {"CLICKHOUSE_USER": "web1", "CLICKHOUSE_PASSWORD": HOSTS["web1"]}
    for url in (fleet.url, f"clickhouse://127.0.0.1:{relay.port}/{fleet.name}"):
        assert not lab.everprof("report", "--db", url, env=login, status=1).stdout
    query = f"SELECT host FROM {fleet.name}.slices"
    status, body = relay.post("/?query=" + query.replace(" ", "%20"), query)
    assert status == 400 and b"web2" not in body


def test_what_the_fleet_lost_is_sent_again(lab, fleet, relay):
    add_run(lab)
    relay.push("web1")
    for table in ("samples", "code"):
        for node in (0, 1):
            fleet.sql(f"TRUNCATE TABLE DB.{table}_shard", node)
        assert "pushed 3 slices" in relay.push("web1")
        assert fleet.counts("symbol") == counts(lab.json("report", "--by", "symbol"))


def test_an_outage_behind_it_is_named(lab, fleet, relay):
    add_run(lab)
    relay.push("web1")
    add_run(lab, seed=2)
    with fleet.cluster.nodes[1].stopped():
        assert "a shard is down" in relay.push("web1", status=1)
    assert "pushed 3 slices" in relay.push("web1")


def test_the_list_of_hosts_as_people_save_it_and_change_it(lab, fleet):
    typed = f"\ufeff# ours\r\n\r\n  web1 = \"{HOSTS['web1']}\" # a \r\nweb2:'{HOSTS['web2']}'"
    relay = Relay(lab, fleet, listed=typed)
    add_run(lab)
    for host in HOSTS:
        relay.push(host)
    (lab.dir / "hosts").write_text("web1 hunter2hunter2\n")
    assert "up to date" in relay.push("web2")
    assert "hosts:1" in relay.log.read_text() and "hunter2" not in relay.log.read_text()
    (lab.dir / "hosts").write_text(f"web1={HOSTS['web1']}\n")
    assert "not in its list" in relay.push("web2", status=1)
    (lab.dir / "hosts").write_text("# nobody\n")
    for host in HOSTS:
        assert "not in its list" in relay.push(host, status=1)
    assert relay.log.read_text().count("lists no host") == 1
    (lab.dir / "hosts").write_text(LISTED)
    assert "up to date" in relay.push("web1")


def test_tls(lab, fleet):
    node = fleet.cluster.nodes[0]
    pem = ["--certificate", node.certificate, "--key", node.dir / "key"]
    relay = Relay(lab, fleet, *pem, scheme="relays")
    add_run(lab)
    assert "SSL_CERT_FILE" in relay.push("web1", status=1)
    relay.push("web1", env={"SSL_CERT_FILE": str(node.certificate)})
    assert fleet.json("report")["samples"] == 900


def test_mistakes(lab, fleet):
    """Each is refused before anything listens, or before anything is sent."""
    for name, text in [("good", LISTED), ("twice", LISTED * 2), ("weak", "a=b"), ("none", "#")]:
        (lab.dir / name).write_text(text)
    (lab.dir / "vague").write_text("web1=0123456789abcdef # ours")
    relay = ["relay", "--to", fleet.url, "--hosts"]
    for words, said in [
        (["relay"], "--hosts FILE"),
        ([*relay, "twice"], "twice:3: web1 is listed twice"),
        ([*relay, "weak"], "fewer than 12"),
        ([*relay, "vague"], "put the password in quotes"),
        ([*relay, "none"], "lists no host"),
        ([*relay, "good", "--listen", "relay.invalid:8470"], "in the clear"),
        ([*relay, "good", "--listen", "8470"], "HOST:PORT"),
        ([*relay, "good", "--key", "good"], "go together"),
        (["push", "--to", "relay://relay.invalid"], "use relays://"),
        (["push", "--to", "relay://127.0.0.1/database"], "relays://HOST:PORT"),
        (["push", "--to", "relay://127.0.0.1:1", "--expire", "30d"], "--expire"),
    ]:
        assert said in lab.everprof(*words, status=2).stderr, words


def test_the_relay_makes_the_summaries(lab, fleet):
    relay = Relay(lab, fleet, "--summarize", "50ms")
    add_run(lab)
    relay.push("web1")
    largest = "SELECT max(slice_count) FROM DB.summaries"
    wait_until(lambda: fleet.sql(largest) == "3", "the day's summary")
    assert fleet.counts("symbol") == counts(lab.json("report", "--by", "symbol"))
