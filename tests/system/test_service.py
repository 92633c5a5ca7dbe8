"""The configuration file, reloading, the group, monitoring and completion."""

import os
import re
import signal
import socket
import stat
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import NOBODY, TOP, become_nobody, contents, harness, wait_until

GROUP = 54321
PLAIN = "frequency = 123\nkeep-detail = 2d\nmax-size = 500M\n"


@pytest.fixture
def actor(lab):
    return lab.compile("actor", "actor.c")


@pytest.fixture
def config(lab):
    return lab.dir / "everprof.conf"


def start(lab, config, text, *options, **how):
    """Unlike lab.start(), this leaves the rate and the cgroup to the file."""
    config.write_text(f"cgroup = {lab.cgroup.path}\n{text}")
    lab.everprof("start", "--config", config.name, *options, **how)
    pid = lab.json("status")["pid"]
    lab.exits.callback(lab.end_daemon, os.pidfd_open(pid))
    return pid


def reload(lab, config, text, cgroup=None):
    before = lab.json("status")
    config.write_text(f"cgroup = {(cgroup or lab.cgroup).path}\n{text}")
    os.kill(before["pid"], signal.SIGHUP)
    wait_until(lambda: lab.json("status")["reloads"] > before["reloads"], "the reload")
    lab.everprof("flush")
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
    lab.everprof("start", "--config", config, "--cgroup", lab.cgroup.path)
    status = lab.json("status")
    lab.everprof("stop")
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


def test_the_command_line_beats_the_file(lab, config, actor):
    start(lab, config, "frequency = 50\nslice = 3s\nstacks = fp\n", "-c", 1000000, "--slice", "2s")
    for status in (lab.json("status"), reload(lab, config, "frequency = 60\nstacks = fp\n")):
        assert (status["period"], status["slice_seconds"], status["stacks"]) == (1000000, 2, "fp")
        assert "frequency" not in status and not status["config_error"]
    lab.everprof("stop")
    config.write_text(f"cgroup = {lab.cgroup.path}\nfrequency = 1234\n")
    lab.everprof("record", "--config", config, actor, "burn", 0.05)
    assert lab.json("report")["events"][0]["frequency"] == 1234


def test_reloads_change_the_settings_and_lose_nothing(lab, config, actor):
    pid = start(lab, config, "event = cpu-clock\nfrequency = 2000\n")
    busy = lab.spawn(actor, "burn", 2.5)
    changes = ["frequency = 3000\n", "period = 400000\nseparate = cpu\n", "frequency = 1000\n"]
    reloads = 0
    while busy.poll() is None:
        status = reload(lab, config, "event = cpu-clock\n" + changes[reloads % 3])
        assert status["pid"] == pid and not status["config_error"]
        assert status.get("frequency", status.get("period")) == [3000, 400000, 1000][reloads % 3]
        reloads += 1
        if reloads == 6:
            busy.wait()
    status = reload(lab, config, "keep = 3d\nmax-size = 100M\nstacks = fp\nslice = 1s\n")
    assert (status["keep_seconds"], status["max_size_bytes"]) == (3 * 86400, 100 << 20)
    assert (status["frequency"], status["stacks"], status["slice_seconds"]) == (99, "fp", 1)
    lab.everprof("stop")
    assert reloads >= 3 and lab.json("report")["lost"] == 0
    rows = lab.rows("symbol", "--event", "cpu-clock")
    assert rows[0]["symbol"] == "own_work"
    # The actor's clock also runs in the kernel, as while it takes other programs' interrupts.
    assert 0.95 < sum(row["cpu_seconds"] for row in rows) / 2.5 < 1.1
    assert [entry["kind"] for entry in lab.json("history")["entries"]] == ["sampled"]


def test_a_reload_moves_to_another_cgroup_unless_it_fails(lab, config, actor):
    start(lab, config, "frequency = 1000\n")
    other = lab.exits.enter_context(harness.cgroup("other"))
    for bad in ("frequency = 5\nslise = 1s\n", "slice = 1s\nfrequency = 99999999\n"):
        status = reload(lab, config, bad, other)
        assert (status["frequency"], status["slice_seconds"]) == (1000, 10)
        assert f"{config}, line 3" in status["config_error"]
        assert f"{config}, line 3" in lab.everprof("status").stdout
    lab.run(actor, "name", "old-before", "burn", 0.1)
    other.run([actor, "name", "new-before", "burn", "0.1"], lab.dir)
    assert not reload(lab, config, "frequency = 1000\n", other)["config_error"]
    lab.run(actor, "name", "old-after", "burn", 0.1)
    other.run([actor, "name", "new-after", "burn", "0.1"], lab.dir)
    lab.everprof("stop")
    seen = {row["comm"]: row["cgroup"] for row in lab.rows("comm,cgroup", "--symbol", "own_work")}
    assert seen.keys() == {"old-before", "new-after"}
    assert seen["new-after"].endswith(other.path.name)


def become_member():
    os.setgroups([GROUP])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


@pytest.mark.parametrize("when", ["at the start", "by a reload"])
def test_one_group_reads_whatever_the_umask(lab, config, actor, when):
    shared = f"frequency = 1000\ngroup = {GROUP}\n"
    lab.record(actor, "name", "earlier", "burn", 0.1, umask=0o077)
    start(lab, config, shared if when == "at the start" else "", umask=0o077)
    if when == "by a reload":
        lab.everprof("report", status=1, preexec_fn=become_member)
        reload(lab, config, shared)
    lab.run(lab.compile("later", "actor.c", "-DNAME=later_work"), "burn", 0.1)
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
    lab.start("--group", GROUP)
    script = """import socket, sys
held = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(40)]
for client in held: client.connect("db/control")
print("ready", flush=True); sys.stdin.read()"""
    lab.waiting("/usr/bin/python3", "-c", script, preexec_fn=become_member)
    assert lab.json("status")["running"]


def metrics(lab, status=0):
    text = lab.everprof("status", "--format", "prometheus", status=status).stdout
    families = list(text_string_to_metric_families(text))
    assert all(family.type != "unknown" and family.documentation for family in families)
    assert len({family.name for family in families}) == len(families)
    return {sample.name: sample for family in families for sample in family.samples}


def test_the_status_for_monitors(lab, actor):
    assert metrics(lab, status=3)["everprof_up"].value == 0
    odd = lab.cgroup.path / 'a"b\\c'
    odd.mkdir()
    lab.exits.callback(odd.rmdir)
    lab.start("--max-size", "5M", "--cgroup", odd)
    assert lab.json("status")["projected_retention_seconds"] is None
    lab.call(actor, "burn", 0.3, preexec_fn=harness.Cgroup(odd).enter)
    lab.everprof("flush")
    wait_until(lambda: lab.json("status")["projected_retention_seconds"], "a projection")
    status, found = lab.json("status"), metrics(lab)
    assert found["everprof_up"].value == 1
    assert found["everprof_info"].labels["cgroup"].endswith(odd.name)
    assert found["everprof_samples_total"].value == status["samples"] > 0
    assert found["everprof_database_size_bytes"].value == status["size_bytes"] > 0
    log = sum(path.stat().st_size for path in lab.db.glob("log/*"))
    naive = (5 << 20) / log * lab.json("report")["covered_seconds"]
    assert naive / 2 < found["everprof_projected_retention_seconds"].value < naive
    text = lab.everprof("status").stdout
    assert "projected to fit" in text and re.search(r"of 5(\.0+)? MB \(\d+%\)", text)
    lab.everprof("stop")
    found = metrics(lab, status=3)
    assert found["everprof_up"].value == 0 and "everprof_samples_total" not in found
    assert found["everprof_database_max_size_bytes"].value == 5 << 20


def test_a_service_manager_is_told_of_each_state(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lab.dir / "notify"))
        manager.settimeout(60)
        lab.env.update(NOTIFY_SOCKET=str(lab.dir / "notify"), WATCHDOG_USEC="600000")
        command = [lab.prefix / "sbin/everprofd", "--cgroup", lab.cgroup.path]
        daemon = lab.spawn(*command, preexec_fn=None, stderr=subprocess.DEVNULL)

        def told():
            return next(m for m in iter(lambda: manager.recv(999), b"") if m != b"WATCHDOG=1")

        assert told().startswith(b"READY=1\nSTATUS=sampling") and lab.json("status")["running"]
        assert manager.recv(999) == b"WATCHDOG=1"
        daemon.send_signal(signal.SIGHUP)
        assert told().startswith(b"RELOADING=1") and told().startswith(b"READY=1")
        daemon.terminate()
        assert told() == b"STOPPING=1" and daemon.wait() == 0


def completions(lab, line):
    script = r"""
        . /usr/share/bash-completion/bash_completion
        . "$1/share/bash-completion/completions/everprofd"
        PATH=$1/bin:$1/sbin:$PATH COMP_LINE=$2 COMP_POINT=${#2}
        read -ra COMP_WORDS <<<"${2//=/ = }"
        [[ $2 != *' ' ]] || COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _everprof
        printf '%s\n' "${COMPREPLY[@]}"
    """
    done = lab.call("bash", "-c", script, "bash", lab.prefix, line)
    return set(done.stdout.splitlines()) - {""}


@pytest.mark.parametrize(
    "line,offered",
    [
        ("everprof sto", {"stop"}),
        ("everprof --db x hist", {"history"}),
        ("everprof help anno", {"annotate"}),
        ("everprof start --keep", {"--keep", "--keep-detail"}),
        ("everprofd --conf", {"--config"}),
        ("everprof report --by sym", {"symbol"}),
        ("everprof report --by app,imag", {"app,image", "app,image_id"}),
        ("everprof report --no-pager --thr", {"--threshold"}),
        ("everprof status --format ", {"text", "json", "prometheus"}),
        ("everprof status --format=p", {"prometheus"}),
        ("everprof start -e cpu-cl", {"cpu-clock"}),
        ("everprof start --slice ", set()),
        ("everprof reset --yes --ye", {"--yes"}),
    ],
)
def test_completion(lab, line, offered):
    assert completions(lab, line) == offered
    assert not contents(lab.dir)


def test_completion_of_marks(lab):
    lab.start()
    for name in ("deploy 1", "deploy-2", "$(other)"):
        lab.everprof("mark", name)
    del lab.env["EVERPROF_DB"]
    assert completions(lab, "everprof report --db db --since dep") == {r"deploy\ 1", "deploy-2"}
    assert r"\$\(other\)" in completions(lab, "everprof annotate --db=db --until ")
