"""push and export as OTLP, read by a real OpenTelemetry Collector."""

import http.client

from support import wait_until
from support.collector import Collector
from support.fleets import add_run
from support.histories import History, build
from support.naming import build_nested
from support.otlp import PROTOBUF, decode, rows_of, stack_of, sums
from support.scripts import folded, plant_shop
from support.stepper import replay


def check_totals(lab, collector, weight="cpu/nanoseconds"):
    """Ends the Collector, and compares all that it has received with the report."""
    collector.stop()
    report = lab.rows("pid,image,symbol,line", "--run", "all", "--inline")
    assert report
    for type, figure in (("samples/count", "samples"), (weight, "weight")):
        wanted = {}
        for row in report:
            key = (row["pid"], row["image"], row["symbol"], row["line"])
            wanted[key] = wanted.get(key, 0) + row[figure]

        def key_of(row):
            leaf = row.frames[0]
            name = None if leaf.name.startswith("[") else leaf.name
            return (row.attributes["process.pid"], leaf.image, name, leaf.line)

        assert sums(collector.rows(type), key_of) == wanted


def test_the_totals_are_those_of_the_report(lab):
    replay(lab, build_nested(lab))
    collector = Collector(lab)
    collector.push(env={"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"})
    assert "nothing to push" in collector.push()
    check_totals(lab, collector)
    assert any("work;middle;innermost" in stack_of(row) for row in collector.rows())


def test_it_reads_an_export_as_the_other_tests_do(lab):
    plant_shop(lab)
    lab.everprof("export", "-o", "shop.otlp")
    collector, message = Collector(lab), (lab.dir / "shop.otlp").read_bytes()
    connection = http.client.HTTPConnection("127.0.0.1", collector.port)
    connection.request("POST", "/v1development/profiles", message, PROTOBUF)
    assert connection.getresponse().status == 200
    connection.close()
    collector.stop()
    assert sums(collector.rows(), stack_of) == folded(lab)
    assert collector.rows() == rows_of([decode(message)])


def test_its_limit_on_size_is_found(lab):
    history, program = History(lab), build(lab)
    for pid in range(10, 60):
        history.start(program, pid)
    history.live(3, pids=range(10, 60)).store()
    collector = Collector(lab, max_request_body_size=6000)
    assert "pushed 3 slices with 3,000 samples" in collector.push()
    check_totals(lab, collector)
    assert len(collector.file.read_text().splitlines()) > 10


def test_tls_in_both_directions(lab):
    add_run(lab)
    for name in ("server", "client"):
        words = f"req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -days 2"
        subject = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        lab.call("openssl", *words.split(), *subject.split())
    tls = {"cert_file": "server.pem", "key_file": "server.key", "client_ca_file": "client.pem"}
    collector = Collector(lab, tls=tls)
    assert "OTEL_EXPORTER_OTLP_CERTIFICATE" in collector.push(status=1)
    plain = lab.everprof("push", "--to", collector.url.replace("otlps", "otlp"), status=1)
    assert "refused" not in plain.stderr
    lab.env["OTEL_EXPORTER_OTLP_CERTIFICATE"] = "server.pem"
    assert "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE" in collector.push(status=1)
    lab.env["OTEL_EXPORTER_OTLP_PROFILES_CLIENT_CERTIFICATE"] = "client.pem"
    lab.env["OTEL_EXPORTER_OTLP_CLIENT_KEY"] = "client.key"
    collector.push()
    check_totals(lab, collector)


def test_following_a_daemon_through_an_outage(lab):
    collector = Collector(lab)
    lab.start("--slice", "100ms", "-e", "cpu-clock")
    burner = lab.spawn(lab.compile("actor", "actor.c"), "burn", 1000)
    log = lab.dir / "push.log"
    with open(log, "w") as file:
        words = ["push", "--to", collector.url, "--follow", "--every", "50ms"]
        follower = lab.spawn(lab.program, *words, stderr=file, preexec_fn=None)
    wait_until(collector.rows, "the first samples")
    collector.stop()
    wait_until(lambda: "will try again" in log.read_text(), "the complaint")
    collector.start()
    wait_until(lambda: "caught up" in log.read_text(), "the news")
    follower.terminate()
    follower.wait()
    burner.kill()
    lab.everprof("stop")
    collector.push()
    check_totals(lab, collector)
