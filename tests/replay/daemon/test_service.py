"""The configuration file, reloading, the group and monitoring."""

import os
import re
import signal
import stat

import pytest

from support import NOBODY, TOP, become_nobody, contents, need_root, wait_until
from support.monitoring import metrics
from support.simulator import Task

GROUP = 54321
PLAIN = "frequency = 123\nkeep-detail = 2d\nmax-size = 500M\n"


@pytest.fixture
def actor(lab):
    return lab.compile("actor", "actor.c")


@pytest.fixture
def config(lab):
    return lab.dir / "everprof.conf"


def start(lab, config, text, *options, **how):
    config.write_text(text)
    return lab.machine.start_as_configured("--config", config.name, *options, **how)


def reload(lab, config, text):
    before = lab.json("status")
    config.write_text(text)
    os.kill(before["pid"], signal.SIGHUP)
    wait_until(lambda: lab.json("status")["reloads"] > before["reloads"], "the reload")
    lab.machine.flush()
    return lab.json("status")


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r").rstrip().encode("utf-16"),
        b" \tFrequency\t=  123 Hz  # why\n\n; or so\n"
        b"KEEP_DETAIL='2 Days'\nMax Size: \"500 mb\" ;\n",
        "--frequency=123\nkeep-detail 2d\nmax-size\u00a0=\u00a0\u201c500M\u201d\n".encode(),
    ],
    ids=["plain", "windows", "utf16", "loose", "pasted"],
)
def test_a_file_is_read_however_it_was_typed(lab, config, text):
    config.write_bytes(text)
    lab.machine.start_as_configured("--config", config)
    status = lab.json("status")
    assert status["frequency"] == 123 and status["config"] == str(config)
    assert (status["keep_detail_seconds"], status["max_size_bytes"]) == (2 * 86400, 500 << 20)


@pytest.mark.parametrize(
    "line,status,words",
    [
        ("frequncy = 5", 2, "did you mean 'frequency'"),
        ("frequency = fast", 2, "not a frequency"),
        ("frequency =", 2, "empty"),
        ("keep = 90", 2, "needs a unit"),
        ("keep = 6M", 2, "minutes or months"),
        ('stacks = "fp', 2, "quotes"),
        ("[daemon]", 2, "unknown setting"),
        ("db = /x", 2, "--db"),
        ("group = no-such-group", 2, "groupadd"),
        ("frequency = 99999999", 1, "kernel.perf_event_max_sample_rate"),
        ("cgroup = /no/such", 1, "cannot open the cgroup"),
    ],
)
def test_an_error_in_the_file_names_its_line(lab, config, line, status, words):
    config.write_text(f"# comment\r\nslice = 1s\r\n{line}\r\nkeep = 1d\r\n")
    for command in (["start", "--stacks", "none"], ["record", "--stacks", "none", "true"]):
        said = lab.everprof(command[0], "--config", config, *command[1:], status=status).stderr
        assert f"{config}, line 3: " in said and words in said and "hint:" in said
    assert not lab.db.exists()


def test_every_option_is_in_the_shipped_file_and_its_page(lab, config):
    listed = lab.everprof("start", "--help").stdout.split("Collection:")[1].split("\n\n")[0]
    options = set(re.findall(r"^  (?:-\w, |    )--([\w-]+)", listed, re.M)) - {"config"}
    text = (TOP / "service/everprof.conf").read_text()
    shipped = dict(re.findall(r"^#([\w-]+) = (.*)", text, re.M))
    assert set(shipped) == options
    page = lab.call("man", "--warnings", "-M", lab.prefix / "share/man", "everprof.conf")
    assert not page.stderr and options <= set(re.findall(r"^ +([\w-]+) =", page.stdout, re.M))
    usable = {k: v for k, v in shipped.items() if k not in ("period", "cgroup", "group")}
    start(lab, config, "".join(f"{name} = {value}\n" for name, value in usable.items()))


def test_the_command_line_beats_the_file(lab, config):
    start(lab, config, "frequency = 50\nslice = 3s\nstacks = fp\n", "-c", 1000000, "--slice", "2s")
    for status in (lab.json("status"), reload(lab, config, "frequency = 60\nstacks = fp\n")):
        assert (status["period"], status["slice_seconds"], status["stacks"]) == (1000000, 2, "fp")
        assert "frequency" not in status and not status["config_error"]


def test_reloads_change_the_settings_and_lose_nothing(lab, config, actor):
    machine = start(lab, config, "event = cpu-clock\nfrequency = 2000\n")
    process = machine.launch(actor).run(ms=500)
    changes = {4000: "frequency = 4000\n", 400000: "period = 400000\nseparate = cpu\n"}
    for rate, change in changes.items():
        status = reload(lab, config, "event = cpu-clock\n" + change)
        assert status["pid"] == machine.daemon.pid and not status["config_error"]
        assert status.get("frequency", status.get("period")) == rate
        process.run(ms=500)
    status = reload(lab, config, "keep = 3d\nmax-size = 100M\nstacks = fp\nslice = 1s\n")
    assert (status["keep_seconds"], status["max_size_bytes"]) == (3 * 86400, 100 << 20)
    assert (status["frequency"], status["stacks"], status["slice_seconds"]) == (99, "fp", 1)
    machine.stop()
    (row,) = lab.rows("symbol")
    assert (row["symbol"], row["samples"], row["cpu_seconds"]) == ("own_work", 4250, 1.5)
    assert [entry["kind"] for entry in lab.json("history")["entries"]] == ["sampled"]


def become_member():
    os.setgroups([GROUP])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


@pytest.mark.slow
@pytest.mark.parametrize("when", ["at the start", "by a reload"])
def test_one_group_reads_whatever_the_umask(lab, config, actor, when):
    shared = f"frequency = 1000\ngroup = {GROUP}\n"
    need_root()
    lab.machine.start(umask=0o077).launch(actor).run()
    lab.machine.stop()
    start(lab, config, shared if when == "at the start" else "", umask=0o077)
    if when == "by a reload":
        lab.everprof("report", status=1, preexec_fn=become_member)
        reload(lab, config, shared)
    lab.machine.launch(lab.compile("later", "actor.c", "-DNAME=later_work")).run("later_work")
    lab.everprof("flush")
    assert lab.json("status", preexec_fn=become_member)["running"]
    for command in (["stop"], ["flush"], ["mark", "x"], ["reset", "--yes"]):
        assert "sudo" in lab.everprof(*command, status=1, preexec_fn=become_member).stderr
    for step in ("flush", "stop"):
        lab.everprof(step)
        report = lab.json("report", "--run", "all", "--by", "symbol", preexec_fn=become_member)
        assert {"own_work", "later_work"} <= {row["symbol"] for row in report["rows"]}
        assert not report["partial"]
        for command in ("report", "status"):
            lab.everprof(command, status=1, preexec_fn=become_nobody)
    lab.everprof("reset", "--yes", status=1, preexec_fn=become_member)
    for path in [lab.db, *contents(lab.db)]:
        assert not path.stat().st_mode & (stat.S_IRWXO | stat.S_IWGRP)
        assert path.name == "lock" or path.stat().st_gid == GROUP


def test_silent_readers_do_not_keep_the_owner_out(lab):
    need_root()
    lab.machine.start("--group", GROUP)
    script = """import socket, sys
held = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(40)]
for client in held: client.connect("db/control")
print("ready", flush=True); sys.stdin.read()"""
    lab.waiting("/usr/bin/python3", "-c", script, preexec_fn=become_member)
    assert lab.json("status")["running"]


def test_the_status_for_monitors(lab, actor):
    assert metrics(lab, status=3)["everprof_up"].value == 0
    machine = lab.machine.start("--max-size", "5M")
    assert lab.json("status")["projected_retention_seconds"] is None
    machine.launch(actor).run(ms=300)
    machine.flush()
    status, found = lab.json("status"), metrics(lab)
    assert found["everprof_up"].value == 1
    assert found["everprof_samples_total"].value == status["samples"] == 300
    assert found["everprof_database_size_bytes"].value == status["size_bytes"] > 0
    log = sum(path.stat().st_size for path in lab.db.glob("log/*"))
    naive = (5 << 20) / log * lab.json("report")["covered_seconds"]
    assert naive / 2 < found["everprof_projected_retention_seconds"].value < naive
    text = lab.everprof("status").stdout
    assert "projected to fit" in text and re.search(r"of 5(\.0+)? MB \(\d+%\)", text)
    machine.stop()
    found = metrics(lab, status=3)
    assert found["everprof_up"].value == 0 and "everprof_samples_total" not in found
    assert found["everprof_database_max_size_bytes"].value == 5 << 20


def test_a_reload_that_fails_changes_nothing(lab, config):
    start(lab, config, "frequency = 1000\n")
    for bad in ("frequency = 5\nslise = 1s\n", "slice = 1s\nfrequency = 99999999\n"):
        status = reload(lab, config, bad)
        assert (status["frequency"], status["slice_seconds"]) == (1000, 10)
        assert f"{config}, line 2" in status["config_error"]
        assert f"{config}, line 2" in lab.everprof("status").stdout
    assert not reload(lab, config, "frequency = 1000\n")["config_error"]


def test_on_cgroup_v1_a_service_goes_by_systemds_hierarchy(lab):
    machine = lab.machine
    mount = f"1 2 0:3 / {lab.dir}/none rw - cgroup cgroup rw,perf_event\n"
    machine.write("/proc/thread-self/mountinfo", mount)
    actor = lab.compile("actor", "actor.c")
    machine.start()
    for sampled, ms in (("/", 200), ("/docker/" + "ab" * 32, 100)):
        task = machine.launch(actor, cgroup=sampled)
        listed = f"2:perf_event:{sampled}\n1:name=systemd:/system.slice/web.service\n"
        machine.write(f"/proc/{task.pid}/cgroup", listed)
        task.run(ms=ms)
    machine.stop()
    assert lab.counts("unit") == {"web.service": 200, "ab" * 6: 100}


def test_a_process_that_moves_within_a_slice_counts_in_both_cgroups(lab):
    machine = lab.machine.start()
    task = machine.launch(lab.compile("actor", "actor.c"), cgroup="/old.service").run(ms=200)
    task.cgroup = Task(machine, cgroup="/new.service").cgroup
    task.run(ms=100)
    machine.stop()
    assert lab.counts("unit") == {"old.service": 200, "new.service": 100}


@pytest.mark.parametrize(
    "text,has_timeline",
    [
        ("timeline = yes\ntimeline = no\n", False),
        ("memory = yes\nmemory = no\n", False),
        ("timeline = no\ntimeline = yes\n", True),
    ],
)
def test_the_last_line_of_a_flag_counts(lab, config, actor, text, has_timeline):
    start(lab, config, text, "--stacks", "fp").launch(actor).run(ms=100)
    lab.machine.stop()
    assert bool(lab.everprof("samples", status=None).stdout) == has_timeline
