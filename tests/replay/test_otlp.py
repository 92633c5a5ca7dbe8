"""OTLP profiles: what they say, and what a push does with each answer of a receiver."""

import email.utils
import signal
import threading
import time

import pytest

from support import wait_until
from support.containers import record_cluster
from support.fleets import add_run
from support.histories import History, build
from support.otlp import PROTOBUF, Receiver, decode, field, rows_of, stack_of, sums
from support.perfdata import build_id_of
from support.scripts import START, Plot, folded, plant_shop

slow = pytest.mark.slow
BAD_DATA = (400, PROTOBUF, field(1, 3) + field(2, b"too old"))


@pytest.fixture
def receiver(lab):
    return Receiver(lab)


def exported(lab, *options, type="samples/count", **how):
    lab.everprof("export", "--format", "otlp", "-o", "out", *options, **how)
    return rows_of([decode((lab.dir / "out").read_bytes())], type)


def add_crowd(lab, seconds=2):
    """Each slice needs several of the smallest requests."""
    history, program = History(lab), build(lab)
    for pid in range(10, 40):
        history.start(program, pid)
    history.live(seconds, pids=range(10, 40), samples=600).store()


def check_once(lab, rows):
    report = {(row["pid"], row["symbol"]): row["samples"] for row in lab.rows("pid,symbol")}
    assert sums(rows, lambda row: (row.attributes["process.pid"], row.frames[0].name)) == report


def test_an_export_has_the_stacks_and_their_kinds(lab):
    plant_shop(lab)
    rows = exported(lab)
    assert sums(rows, stack_of) == folded(lab)
    kinds = {f.name: f.attributes["profile.frame.type"] for row in rows for f in row.frames}
    assert (kinds["main"], kinds["weigh"], kinds["fault"]) == ("native", "cpython", "kernel")
    (leaf,) = (row.frames[0] for row in rows if row.value == 16)
    assert (leaf.file, leaf.line) == (str(lab.dir / "shop.py"), 6)
    assert {(row.time, row.duration) for row in rows} == {(START * 10**9, 10**9)}
    for options in (["--hide", "render", "--hide", "main"], ["--focus", "sort"]):
        assert sums(exported(lab, *options), stack_of) == folded(lab, *options)


def test_a_push_sends_each_slice_once(lab, receiver):
    add_run(lab)
    assert "pushed 3 slices with 900 samples" in receiver.push("--host", "web1")
    assert "nothing to push" in receiver.push()
    (request,) = receiver.requests
    assert request.path == "/v1development/profiles"
    assert request.headers["Content-Type"] == "application/x-protobuf"
    rows, program = receiver.rows(), lab.dir / "server-1/server"
    assert list(sums(rows, lambda row: row.id).values()) == [300] * 3
    assert len({row.time for row in rows}) == 3
    assert rows[0].attributes == {
        "host.name": "web1",
        "os.type": "linux",
        "service.name": "unknown_service:server",
        "process.executable.name": "server",
        "process.executable.path": str(program),
        "process.pid": 7,
        "thread.name": lab.rows("comm")[0]["comm"],
        "thread.id": 7,
        "cpu.logical_number": 0,
        "everprof.event": lab.rows("event")[0]["event"],
    }
    build_id = rows[0].frames[0].attributes["process.executable.build_id.gnu"]
    assert build_id == build_id_of(lab, program)
    weight = sum(row["weight"] for row in lab.rows("symbol"))
    assert sum(row.value for row in receiver.rows("cpu/nanoseconds")) == weight
    assert {row.period for row in rows} == {(weight // 900, "cpu/nanoseconds")}
    add_run(lab, 2, seed=2)
    assert "pushed 2 slices" in receiver.push()
    assert receiver.total() == 1500


@slow
def test_services_pods_and_events(lab, receiver):
    machine = lab.machine.start("-e", "cpu-clock,page-faults")
    program = lab.compile("actor", "actor.c")
    uid, container = "0d5a3c1e-7b2f-4c8a-9e61-3f0b8d2a7c45", "5e" * 32
    pod = f"kubepods-besteffort-pod{uid.replace('-', '_')}.slice"
    cgroups = [
        "/system.slice/system-web.slice/my\\x2dweb@1.service",
        f"/kubepods.slice/kubepods-besteffort.slice/{pod}/cri-containerd-{container}.scope",
        f"/kubepods/burstable/pod{uid}/{container}",
    ]
    for cgroup in cgroups:
        machine.launch(program, cgroup=cgroup).run("main;own_work", ms=100)
    machine.launch(program).cause("page-faults", 50000, "main;own_work")
    machine.stop()
    receiver.push()
    about = {row.attributes["process.linux.cgroup"]: row.attributes for row in receiver.rows()}
    service, *pods = (about[f"0::{cgroup}"] for cgroup in cgroups)
    assert service["service.name"] == "my-web" and "container.id" not in service
    assert [(each["k8s.pod.uid"], each["container.id"]) for each in pods] == [(uid, container)] * 2
    report = {row["event"]: row for row in lab.rows("event")}
    found = sums(receiver.rows(), lambda row: (row.attributes["everprof.event"], row.period[1]))
    assert found == {
        ("cpu-clock", "cpu/nanoseconds"): report["cpu-clock"]["samples"],
        ("page-faults", "page-faults/count"): report["page-faults"]["samples"],
    }
    faults = sum(row.value for row in receiver.rows("page-faults/count"))
    assert faults == report["page-faults"]["weight"]


@slow
def test_containers_have_their_names(lab, receiver):
    recorded = record_cluster(lab)
    receiver.push()

    def names_of(row):
        about = row.attributes
        name = about.get("container.name") or about.get("container.id", "")[:12] or None
        assert about.get("k8s.container.name") == (name if "k8s.pod.name" in about else None)
        assert about["service.name"] in (name, "ssh", "unknown_service:actor")
        return name, about.get("k8s.pod.name"), about.get("k8s.namespace.name")

    assert sums(receiver.rows(), names_of) == recorded


@slow
def test_waiting_is_sent_only_on_request(lab, receiver):
    plot = Plot(lab)
    waits = [("lock", 800, [plot.main, plot.sort]), ("disk", 100, [plot.main, plot.sort])]
    plot.live((5, [plot.main]), waits=waits, seconds=2).store()
    receiver.push()
    assert receiver.total() == 10 and not receiver.rows("off_cpu/nanoseconds")
    said = receiver.push("-e", "cpuclock,off-cpu", "--state", "again", status=2)
    assert "no event cpuclock" in said and "cpu-clock" in said
    receiver.push("-e", "*", "--state", "glob")
    assert receiver.total() == 20 and not receiver.rows("off_cpu/nanoseconds")
    receiver.push("-e", "*,off-cpu", "--state", "again")
    wanted = {("lock", "main;sort"): 16 * 10**8, ("disk", "main;sort"): 2 * 10**8}
    for rows in (
        receiver.rows("off_cpu/nanoseconds"),
        exported(lab, "-e", "off-cpu", type="off_cpu/nanoseconds"),
    ):
        assert sums(rows, lambda row: (row.attributes["everprof.wait"], stack_of(row))) == wanted
    assert sum(row.value for row in exported(lab)) == 10


@slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("when", [0, 9])
def test_only_a_kill_repeats_a_request(lab, receiver, ending, when):
    add_crowd(lab)
    has_started = threading.Event()

    def answer(request):
        if request.number == when and has_started.wait():
            push.send_signal(ending)

    receiver.answer = answer
    push = lab.spawn(lab.program, "push", "--to", receiver.url, "--max-request", "4K")
    has_started.set()
    assert push.wait() == -ending
    wait_until(lambda: receiver.requests[when].is_kept, "the answer")
    assert len(receiver.requests) == when + 1
    receiver.push()
    if ending == signal.SIGKILL:
        assert receiver.total() > 1200
        receiver.requests[when].is_kept = False
    check_once(lab, receiver.rows())


@slow
def test_a_slice_is_finished_after_it_was_sealed(lab, receiver):
    machine = lab.machine.start()
    program = lab.compile("actor", "actor.c")
    for number in range(30):
        machine.launch(program).run("main;own_work", ms=10 + number)
    lab.everprof("flush")
    receiver.answer = lambda request: (500, {}, b"") if request.number == 1 else None
    receiver.push("--max-request", "4K", status=1)
    assert 0 < receiver.total() < lab.json("report")["samples"] and not list(
        lab.db.glob("epochs/*")
    )
    machine.stop()
    assert list(lab.db.glob("epochs/*"))
    receiver.push()
    check_once(lab, receiver.rows())


@slow
def test_a_lost_answer_repeats_the_profiles_under_their_ids(lab, receiver):
    add_run(lab)
    has_left = threading.Event()
    receiver.answer = lambda request: has_left.wait() and None
    assert "repeats" in receiver.push(env={"OTEL_EXPORTER_OTLP_TIMEOUT": "3000"}, status=1)
    has_left.set()
    add_run(lab, seed=2)
    receiver.push()
    first, second = ({row.id for row in rows_of([decode(r.body)])} for r in receiver.requests)
    assert (len(first), len(second)) == (3, 6) and first < second


@slow
@pytest.mark.parametrize("refusal", [(413, {}, b""), (400, PROTOBUF, field(2, b"body too large"))])
def test_requests_shrink_to_what_the_receiver_takes(lab, receiver, refusal):
    add_crowd(lab)
    receiver.answer = lambda request: refusal
    assert "raise the receiver's limit" in receiver.push(status=1)
    receiver.requests.clear()
    receiver.answer = lambda request: refusal if len(request.body) > 5000 else None
    receiver.push()
    assert 0 < sum(not request.is_kept for request in receiver.requests) < 5
    check_once(lab, receiver.rows())


@slow
@pytest.mark.parametrize("status,form", [(429, "seconds"), (503, "date"), (502, None)])
def test_a_busy_receiver_is_given_time(lab, receiver, status, form):
    add_run(lab)

    def answer(request):
        wait = 2 if form == "seconds" else email.utils.formatdate(time.time() + 4, usegmt=True)
        return None if request.number else (status, {"retry-after": wait} if form else {}, b"")

    receiver.answer = answer
    receiver.push()
    first, second = receiver.requests
    assert second.time - first.time >= (2 if form else 0.5) and first.body == second.body


@slow
def test_a_long_wait_holds_a_follower_back(lab, receiver):
    add_run(lab)
    receiver.answer = lambda request: (429, {"Retry-After": 600}, b"")
    assert "no request for 10 min" in receiver.push(status=1)
    log = lab.dir / "log"
    with open(log, "w") as file:
        follower = lab.spawn(
            lab.program, "push", "--to", receiver.url, "-f", "--every", "1ms", stderr=file
        )
    wait_until(lambda: "is busy" in log.read_text(), "the complaint")
    assert "another push" in receiver.push(status=1)
    follower.terminate()
    follower.wait()
    assert len(receiver.requests) == 2


@slow
def test_a_partial_success_is_told_and_not_repeated(lab, receiver):
    add_run(lab)
    receiver.answer = lambda _: (200, PROTOBUF, field(1, field(1, 2) + field(2, b"no\x1b[0m room")))
    said = receiver.push()
    assert "rejected 2 profiles" in said and "room" in said and "\x1b" not in said
    assert "nothing to push" in receiver.push()


@slow
def test_bad_data_is_passed_over_only_once_other_data_is_taken(lab, receiver):
    add_crowd(lab)
    receiver.answer = lambda request: BAD_DATA
    said = receiver.push("--max-request", "4K", status=1)
    assert "refused 1,200 samples" in said and "too old" in said
    assert len({request.body for request in receiver.requests}) == len(receiver.requests)
    receiver.requests.clear()
    receiver.answer = lambda request: BAD_DATA if request.number == 0 else None
    said = receiver.push("--max-request", "4K", status=1)
    assert f"refused {1200 - receiver.total()} samples" in said and receiver.total() > 900
    assert "nothing to push" in receiver.push()


@slow
def test_a_follower_sends_again_what_a_broken_receiver_refused(lab, receiver):
    add_crowd(lab)
    receiver.answer = lambda request: BAD_DATA if request.number < 3 else None
    lab.spawn(lab.program, "push", "--to", receiver.url, "-f", "--every", "1ms")
    wait_until(lambda: receiver.total() == 1200, "the samples")


@slow
def test_other_failures_lose_nothing(lab, receiver):
    add_run(lab)
    for answer, remedy in [
        ((401, {}, b""), "OTEL_EXPORTER_OTLP_HEADERS"),
        ((404, {}, b"404 page not found"), "service.profilesSupport"),
        ((500, PROTOBUF, field(2, b"disk full")), "disk full"),
        ((400, {}, b"Client sent an HTTP request to an HTTPS server."), "otlps://"),
        ((307, {"Location": "/elsewhere"}, b""), "307"),
        ((200, {"Content-Type": "text/html"}, b"<p>It works</p>"), "not OTLP's"),
        ((200, PROTOBUF, bytes(5 << 20)), "larger than"),
    ]:
        receiver.answer = lambda request: answer
        assert remedy in receiver.push(status=1)
        assert len(receiver.requests) == 1
        receiver.requests.clear()
    receiver.answer = lambda request: None
    receiver.push()
    assert receiver.total() == 900


@slow
def test_a_roll_up_across_the_position_is_told(lab, receiver):
    machine = lab.machine.start("--keep-detail", "1h")
    process = machine.launch(lab.compile("actor", "actor.c"))
    process.run("main;own_work", ms=100)
    lab.everprof("flush")
    receiver.push()
    process.run("main;own_work", ms=200)
    machine.idle(1800)
    process.run("main;own_work", ms=1000)  # the busiest time keeps its slices
    machine.idle(4 * 3600)
    machine.stop()
    assert "twice" in receiver.push()
    assert receiver.total() == lab.json("report")["samples"] + 100


@slow
def test_what_is_rolled_up_after_it_was_sent_is_not_sent_again(lab, receiver):
    machine = lab.machine.start("--keep-detail", "2h")
    process = machine.launch(lab.compile("actor", "actor.c"))
    for hour in range(6):
        for _ in range(3):
            process.run("main;own_work", ms=100 + hour)
            machine.idle(1200)
        assert "twice" not in receiver.push()
    machine.stop()
    receiver.push()
    assert None in lab.counts("pid") and receiver.total() == lab.json("report")["samples"]


@slow
def test_the_settings_of_the_environment(lab, receiver):
    add_run(lab)
    receiver.url += "/tenant/"
    env = {
        "OTEL_EXPORTER_OTLP_HEADERS": "unused=1",
        "OTEL_EXPORTER_OTLP_PROFILES_HEADERS": '"Authorization=Basic%20YQ==, X-Org = a b,"\r',
        "OTEL_EXPORTER_OTLP_COMPRESSION": "GZIP",
        "OTEL_RESOURCE_ATTRIBUTES": "zone=a%2Cb,service.name=unused,host.name=web%FF",
        "OTEL_SERVICE_NAME": "shop",
    }
    receiver.push(env=env)
    (request,) = receiver.requests
    assert request.path == "/tenant/v1development/profiles"
    names = ["Authorization", "X-Org", "Content-Encoding", "unused"]
    assert [request.headers[name] for name in names] == ["Basic YQ==", "a b", "gzip", None]
    for rows in (receiver.rows(), exported(lab, env=env)):
        found = [rows[0].attributes[key] for key in ("zone", "service.name", "host.name")]
        assert found == ["a,b", "shop", "web\\xff"]


@slow
def test_the_position_and_since(lab, receiver):
    add_run(lab)
    add_run(lab, 2, seed=2)
    assert "pushed 2 slices" in receiver.push("--since", "@1700001500", "--state", "kept")
    assert "nothing to push" in receiver.push(env={"STATE_DIRECTORY": str(lab.dir / "kept")})
    (file,) = (path for path in (lab.dir / "kept").iterdir() if path.suffix != ".lock")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert "--since" in receiver.push("--state", "kept", status=1)
    assert "--state" in receiver.push("--state", file, status=1)
    assert receiver.total() == 600


@slow
def test_mistakes(lab, receiver):
    add_run(lab)
    address = receiver.url.removeprefix("otlp://")
    for url, options, env, said in [
        (f"http://{address}", [], {}, "otlp://HOST"),
        (f"otlp://me:hunter2@{address}", [], {}, "OTEL_EXPORTER_OTLP_HEADERS"),
        ("otlp://127.0.0.1:99999", [], {}, "port"),
        (f"otlp://{address}/a b", [], {}, "path"),
        (receiver.url, ["--summarize"], {}, "for a fleet"),
        (receiver.url, ["--max-request", "10"], {}, "1M"),
        (f"relay://{address}", ["--state", "kept"], {}, "otlp://"),
        (receiver.url, [], {"HEADERS": "Authorization: hunter2"}, "KEY=VALUE"),
        (receiver.url, [], {"HEADERS": "a=hunter2%0D%0AHost: b"}, "control character"),
        (receiver.url, [], {"HEADERS": "Authorization: Basic hunter2=x"}, "colon"),
        (receiver.url, [], {"TIMEOUT": "10s"}, "milliseconds"),
        (receiver.url, [], {"COMPRESSION": "zstd"}, "gzip"),
        (f"otlps://{address}", [], {"CERTIFICATE": "missing"}, "cannot read 'missing'"),
        # This spelling of the receiver's own address is not known to be loopback.
        (receiver.url.replace("127.0.0.1", "127.1"), [], {"HEADERS": "api-key=hunter2"}, "clear"),
    ]:
        env = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in env.items()}
        done = lab.everprof("push", "--to", url, *options, env=env, status=2)
        assert said in done.stderr and "hunter2" not in done.stderr, said
    assert not receiver.requests
