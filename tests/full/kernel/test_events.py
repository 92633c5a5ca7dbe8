"""Every listed event, hybrid processors, and older kernels."""

import pytest

from support import count, go_on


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
    """The few faults fit in the ring of stacks, however late the daemon reads it."""
    program = lab.compile("watched", "watched.c")
    env = old_kernel(version)
    process = lab.waiting(program, "wait", 1, "fault", 50, "wait", 1)
    lab.start("-e", "page-faults", "-c", 1, env=env)
    go_on(process)
    lab.everprof("stop", env=env)
    process.kill()
    report = lab.json("report", "--by", "symbol,line,cgroup", env=env)
    assert count(report["rows"], symbol="toucher", cgroup=lab.cgroup.path.name) == 50
    assert report["stacks"]["whole"] == report["samples"]
    words = ["--cgroup", lab.cgroup.path, "-e", "cpu-clock/freq=2000/"]
    lab.everprof("record", *words, "-e", "mem:counter:w", program, "write", 777, env=env)
    assert lab.rows("symbol", "--event", "mem:*")[0]["samples"] == 777
    assert "page-faults" in lab.everprof("stat", "true", env=env).stdout
    assert set((lab.dir / "refusals").read_text().split()) == set(lacking.split())


def test_precision_is_lowered_until_the_kernel_accepts_it(lab, old_kernel):
    program = lab.compile("watched", "watched.c")
    done = lab.record(program, "burn", 200, options=["-e", "cpu-clock:ppp"], env=old_kernel(999))
    assert "cpu-clock:ppp is sampled at precision 1" in done.stderr
    report = lab.json("report", "--by", "symbol")
    assert report["rows"][0]["symbol"] == "burn" and not report["events"][0]["precise"]
