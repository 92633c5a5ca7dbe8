"""Events other than time: sampling them, showing them side by side, and listing them."""

import csv
import io
import re

import pytest

from support import PROGRAMS, line_of, margin, share


@pytest.fixture(scope="module")
def both(module_lab):
    lab = module_lab
    events = ["-e", "cpu-clock,FAULTS/period=1/", "-e", "Syscalls:sys_enter_getppid/period=1/"]
    program = lab.compile("watched", "watched.c")
    lab.record(program, "fault", 3000, "burn", 200, "call", 123, options=events)
    return lab


def test_each_event_has_its_own_rows_and_a_ratio(both):
    rows = {(row["event"], row["symbol"]): row for row in both.rows("symbol")}
    faults, time = rows["page-faults", "toucher"], rows["cpu-clock", "burn"]
    assert faults["samples"] == faults["weight"] == 3000 and faults["cpu_seconds"] is None
    assert rows["syscalls:sys_enter_getppid", "syscall"]["samples"] == 123
    assert time["cpu_seconds"] == pytest.approx(0.2, rel=0.25) and time["ratio"] is None
    totals = {row["event"]: row for row in both.rows("event")}
    assert totals["page-faults"]["ratio_to"] == "cpu-clock"
    per_second = totals["page-faults"]["weight"] / totals["cpu-clock"]["cpu_seconds"]
    assert totals["page-faults"]["ratio"] == pytest.approx(per_second, rel=1e-4)
    text = both.everprof("report", "--by", "event", "--format", "csv").stdout
    written = {row["event"]: row["ratio"] for row in csv.DictReader(io.StringIO(text))}
    assert float(written["page-faults"]) == totals["page-faults"]["ratio"]


def test_text_has_the_events_side_by_side(both):
    rows = both.rows("app")
    lines = both.everprof("report", "--by", "app").stdout.split("\n\n")[1].splitlines()
    assert re.match(r" *cpu-clock +% +cores +page-faults +% +/CPU s +syscalls:\S+ +%", lines[0])
    (line,) = [line for line in lines if line.endswith("watched")]
    for row in rows:
        assert row["app"].split("/")[-1] != "watched" or f" {row['samples']:,} " in f" {line}"
    text = both.everprof("report", "--by", "symbol", "--details", "-n", 1).stdout
    touch = line_of(PROGRAMS / "watched.c", "TOUCH")
    assert re.search(rf"3,000 .* watched.c:{touch}\n", text) and text.count(" toucher\n") == 1
    assert "  event  " in both.everprof("report", "--by", "event,app").stdout


@pytest.mark.parametrize("view", ["--source", "--assembly", "--whole-files"])
def test_annotation_has_them_side_by_side(both, view):
    text = both.everprof("annotate", view, "--image", "watched").stdout
    assert re.search(r"cpu-clock +% +page-faults +%", text)
    assert len(re.findall(r"toucher (in|total)", text)) == 1
    assert re.search(r" 3,000 .*(TOUCH|mov|strb)", text)


def test_selecting_an_event_by_any_of_its_names(both):
    assert {row["event"] for row in both.rows("app", "--event", "Faults")} == {"page-faults"}
    assert len({row["event"] for row in both.rows("app", "-e", "faults,syscalls:*")}) == 2
    done = both.everprof("report", "--event", "cache-misses")
    assert "samples of page-faults" in done.stderr
    text = both.everprof("annotate", "-a", "--event", "faults", "--symbol", "toucher").stdout
    assert "skid" not in text


@pytest.mark.parametrize(
    "options", [["-e", "page-faults", "-c", 10], ["-e", "page-faults:10:0:0:1"]], ids=str
)
def test_a_period_gives_fewer_samples_of_the_same_weight(lab, options):
    program = lab.compile("watched", "watched.c")
    lab.everprof("record", "--cgroup", lab.cgroup.path, *options, program, "fault", 3000)
    (row,) = lab.rows("symbol", "--symbol", "toucher")
    assert row["samples"] == pytest.approx(300, abs=3) and row["weight"] == 10 * row["samples"]


def test_user_and_kernel_modifiers_split_the_time(lab):
    program = lab.compile("watched", "watched.c")
    events = ["-e", "cpu-clock:u,cpu-clock:K,task-clock"]
    lab.record(program, "burn", 200, "call", 1500000, options=events)
    user, kernel, whole = (lab.rows("image", "-e", name) for name in events[1].split(","))
    assert share(user, image="[kernel]") == 0 and share(kernel, image="[kernel]") > 99.9
    in_kernel, rest = (sum(row["samples"] for row in rows) for rows in (kernel, user))
    percent = 100 * in_kernel / (in_kernel + rest)
    assert share(whole, image="[kernel]") == pytest.approx(percent, abs=2 * margin(50, rest))


def test_a_daemon_keeps_events_through_a_seal_and_says_their_names(lab):
    lab.start("-e", "sched:sched_process_exec,page-faults/period=5/", "-c", 1, "--stacks", "none")
    assert lab.json("status")["events"] == ["sched:sched_process_exec", "page-faults"]
    lab.run("sh", "-c", "for i in 1 2 3 4 5 6; do /bin/true; done")
    lab.everprof("stop")
    report = lab.json("report", "--by", "symbol", "--event", "sched:*")
    assert report["samples"] == 7 and report["events"][0]["precise"]
    assert not any(re.search("perf_|traceiter", row["symbol"]) for row in report["rows"])
    lab.everprof("check")


def test_every_type_of_core_is_opened_with_its_own_encoding(lab):
    """The two PMUs are the kernel's software one in disguise, with another event each."""
    for cpu, (name, config) in enumerate([("cpu_core", 2), ("cpu_atom", 3)]):
        files = {"type": 1, "cpus": cpu, "format/event": "config:0-7"}
        for file, text in {**files, "events/things": f"event={config}"}.items():
            path = lab.dir / "pmus" / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    program = lab.compile("watched", "watched.c")
    work = f"for c in 0 1; do taskset -c $c {program} fault 500; taskset -c $c sleep 0.01; done"
    disguise = 'mount --bind pmus /sys/bus/event_source/devices && exec "$@"'

    def everprof(*words):
        return lab.call("unshare", "-m", "sh", "-c", disguise, "-", lab.program, *words).stdout

    options = ["-e", "things", "-c", 1, "--separate", "cpu", "--stacks", "none"]
    everprof("record", "--cgroup", lab.cgroup.path, *options, "sh", "-c", work)
    rows = lab.rows("cpu,symbol")
    assert [(r["cpu"], r["samples"]) for r in rows if r["symbol"] == "toucher"] == [(0, 500)]
    assert {r["cpu"] for r in rows if "schedule" in str(r["symbol"])} == {1}
    listed = everprof("events", "things")
    assert "cpu_core/things/" in listed and "cpu_atom/things/" in listed


def test_what_is_listed_can_be_sampled_and_nothing_else(lab):
    offers = lab.json("events", "--all")["events"]
    usable = {offer["name"] for offer in lab.json("events")["events"]}
    assert usable == {offer["name"] for offer in offers if offer["can_sample"]}
    assert {"cpu-clock", "page-faults", "sched:sched_switch"} <= usable
    assert all(offer["description"] for offer in offers if offer["kind"] != "vendor")
    for offer in [offer for offer in offers if offer["kind"] in ("hardware", "software")]:
        words = ["record", "--cgroup", lab.cgroup.path, "--stacks", "none", "-e", offer["name"]]
        if offer["can_sample"]:
            lab.everprof(*words, "true")
        elif not offer["can_count"]:
            assert "everprof events" in lab.everprof(*words, "true", status=1).stderr


def test_searching_the_events(lab):
    def names(*words):
        return [offer["name"] for offer in lab.json("events", *words)["events"]]

    assert names("software", "FAULT", "disk") == ["major-faults"]
    assert "sched:sched_switch" in names("sched:*") and "cpu-clock" not in names("sched:*")
    assert "no event matches" in lab.everprof("events", "no-such-thing").stderr
    assert len(lab.everprof("events").stdout.splitlines()) < 600


@pytest.fixture
def old_kernel(lab):
    library = lab.compile("old.so", "old_kernel.c", "-shared", "-fPIC")
    lab.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    log = lab.dir / "refusals"
    log.touch()
    return lambda version: {
        "LD_PRELOAD": str(library),
        "OLD_KERNEL": str(version),
        "OLD_KERNEL_LOG": str(log),
    }


@pytest.mark.parametrize(
    "version,lacking",
    [(418, "ksymbol cgroup lost remove_on_exec"), (510, "lost remove_on_exec"), (515, "lost")],
)
def test_older_kernels(lab, old_kernel, version, lacking):
    program = lab.compile("watched", "watched.c")
    env = old_kernel(version)
    words = ["--cgroup", lab.cgroup.path, "-e", "cpu-clock/freq=2000/"]
    lab.everprof("start", *words, env=env)
    try:
        process = lab.waiting(program, "burn", 800, "wait", 1)
        lab.everprof("flush", env=env)
    finally:
        lab.everprof("stop", env=env)
    process.kill()
    report = lab.json("report", "--by", "symbol,line,cgroup", env=env)
    assert share(report["rows"], symbol="burn", cgroup=lab.cgroup.path.name) > 80
    assert report["stacks"]["whole"] > 0.9 * report["samples"]
    lab.everprof("record", *words, "-e", "mem:counter:w", program, "write", 777, env=env)
    assert lab.rows("symbol", "--event", "mem:*")[0]["samples"] == 777
    assert "page-faults" in lab.everprof("stat", "true", env=env).stdout
    assert set((lab.dir / "refusals").read_text().split()) == set(lacking.split())


def test_precision_is_lowered_until_the_kernel_accepts_it(lab, old_kernel):
    program = lab.compile("watched", "watched.c")
    done = lab.record(program, "burn", 800, options=["-e", "cpu-clock:ppp"], env=old_kernel(999))
    assert "cpu-clock:ppp is sampled at precision 1" in done.stderr
    report = lab.json("report", "--by", "symbol")
    assert share(report["rows"], symbol="burn") > 80 and not report["events"][0]["precise"]
