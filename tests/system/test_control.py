"""start, stop, status, flush and reset."""

import concurrent.futures
import os
import pty
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support import NOBODY, become_nobody, contents, share, wait_until


@pytest.fixture
def actor(lab):
    return lab.compile("actor", "actor.c")


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def test_the_life_of_a_daemon(lab, actor):
    assert lab.json("status", status=3)["running"] is False
    pid = lab.start()
    lab.run(actor, "burn", 0.3)
    lab.everprof("flush")
    live = lab.rows("image,symbol,address")
    status = lab.json("status")
    assert status["running"] and status["frequency"] == 2000 and status["lost"] == 0
    assert status["samples"] == sum(row["samples"] for row in live) > 400
    assert f"running as pid {pid}" in lab.everprof("status").stdout

    lab.everprof("stop")
    assert not Path(f"/proc/{pid}/fd/0").exists()
    assert "not running" in lab.everprof("status", status=3).stdout
    assert not list(lab.db.glob("log/*"))
    fixed = ("image", "symbol", "address", "samples", "weight")
    sealed = lab.rows("image,symbol,address")
    assert [[r[k] for k in fixed] for r in sealed] == [[r[k] for k in fixed] for r in live]
    assert "no daemon is running" in lab.everprof("stop", status=1).stderr
    assert "no daemon is running" in lab.everprof("flush", status=1).stderr


def test_the_default_event_and_rate(lab, actor):
    said = lab.everprof("start", "--cgroup", lab.cgroup.path).stderr
    status = lab.json("status")
    lab.run(actor, "burn", 0.5)
    lab.everprof("stop")
    assert status["frequency"] == 99 and status["slice_seconds"] == 10
    assert status["events"] == ["cpu-clock" if status["fallback"] else "cycles"]
    assert ("fell back from cycles" in said) == status["fallback"]
    assert lab.rows("symbol")[0]["symbol"] == "own_work"

    # An event that was asked for by name is never swapped.
    other = ["--db", "other", "-e", "cycles", "--cgroup", lab.cgroup.path]
    done = lab.everprof("start", *other, status=int(status["fallback"]))
    if status["fallback"]:
        assert "--event cpu-clock" in done.stderr and not (lab.dir / "other").exists()
    else:
        lab.everprof("stop", "--db", "other")


def test_slices_arrive_by_themselves(lab, actor):
    lab.start("--slice", "200ms")
    lab.run(actor, "burn", 0.3)
    wait_until(lambda: lab.json("report")["samples"] > 500, "a slice")


def test_history_is_one_whole_across_restarts_and_kills(lab, actor):
    counts = []
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        pid = lab.start()
        lab.run(actor, "burn", 0.2)
        if ending == signal.SIGKILL:
            lab.everprof("flush")
        os.kill(pid, ending)
        wait_until(lambda: not Path(f"/proc/{pid}/fd/0").exists(), "the daemon to end")
        lab.everprof("status", status=3)
        counts.append(lab.json("report")["samples"])
    assert counts == pytest.approx([400, 800, 1200], rel=0.15)


def test_reports_never_go_backwards_while_the_daemon_writes(lab, actor):
    lab.start("--slice", "100ms")
    busy = lab.spawn(actor, "burn", 1.5)
    counts = []
    while busy.poll() is None:
        counts.append(lab.json("report", "--by", "symbol")["samples"])
    with concurrent.futures.ThreadPoolExecutor() as pool:
        stopping = pool.submit(lab.everprof, "stop")
        while not stopping.done():
            counts.append(lab.json("report")["samples"])
        stopping.result()
    assert counts == sorted(counts) and counts[-1] == pytest.approx(3000, rel=0.1)


def test_one_daemon_for_a_database(lab):
    pid = lab.start()
    for command in (
        ["start", "--cgroup", lab.cgroup.path],
        ["record", "--cgroup", lab.cgroup.path, "true"],
    ):
        said = lab.everprof(*command, status=1).stderr
        assert "already running" in said and str(pid) in said and "everprof stop" in said
    assert lab.json("status")["pid"] == pid


@pytest.mark.parametrize("running", [True, False])
def test_reset(lab, actor, running):
    lab.start()
    busy = lab.waiting(actor, "burn", 0.4, "wait", "burn", 0.2)
    lab.everprof("flush" if running else "stop")
    assert "--yes" in lab.everprof("reset", status=1).stderr
    assert lab.json("report")["samples"] > 0
    lab.everprof("reset", "--yes")
    assert lab.json("report")["rows"] == []
    assert not list(lab.db.glob("epochs/*"))
    if running:
        busy.communicate("\n")
        lab.everprof("stop")
        row = lab.rows("symbol")[0]
        assert row["symbol"] == "own_work" and row["cpu_seconds"] == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("answer,status", [("n", 1), ("", 1), ("y", 0)])
def test_reset_asks_on_a_terminal(lab, actor, answer, status):
    lab.record(actor, "burn", 0.05)
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    assert "Delete every sample" in lab.everprof("reset", stdin=theirs, status=status).stderr
    assert bool(lab.json("report")["samples"]) == bool(status)
    os.close(ours)
    os.close(theirs)


def test_the_foreground_daemon_samples_the_whole_machine(lab, actor):
    command = [lab.prefix / "sbin/everprofd", "--stacks", "none", "-F", 1000]
    assert lab.cgroup
    daemon = lab.spawn(*command, preexec_fn=None, stderr=subprocess.PIPE)
    assert "sampling" in daemon.stderr.readline()
    lab.run(actor, "burn", 0.4)
    daemon.terminate()
    assert daemon.wait() == 0
    rows = lab.user_rows("symbol", "--app", actor)
    assert share(rows, symbol="own_work") > 95
    assert rows[0]["cpu_seconds"] == pytest.approx(0.4, rel=0.2)


def children(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
    return [int(word) for word in found.split()]


def open_files(pid):
    return [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]


def test_the_daemon_and_its_worker_give_up_privileges(lab, actor):
    pid = lab.start()
    lab.run(actor, "burn", 0.05)
    lab.everprof("flush")
    module, net_admin = 1 << 16, 1 << 12
    assert not int(process_status(pid)["CapPrm"][0], 16) & (module | net_admin)
    workers = [process_status(child) for child in children(pid)]
    assert workers
    for worker in workers:
        assert worker["Uid"] == [str(NOBODY)] * 4 and worker["Seccomp"] == ["2"]
        assert int(worker["CapPrm"][0], 16) == 0
    assert str(actor) not in open_files(pid)


@pytest.mark.parametrize("when", ["idle", "asked"])
def test_killing_the_worker_costs_no_names(lab, actor, when):
    later = lab.library("later.so", "later_work")
    pid = lab.start()
    running = lab.waiting(actor, "burn", 0.1, "wait", "load", later, "later_work")
    lab.everprof("flush")
    workers = children(pid)
    assert workers
    for worker in workers:
        os.kill(worker, signal.SIGKILL if when == "idle" else signal.SIGSTOP)
    print(file=running.stdin, flush=True)
    if when == "asked":
        wait_until(lambda: str(later) in open_files(pid), "the daemon to open it")
        for worker in workers:
            os.kill(worker, signal.SIGKILL)
    assert running.wait() == 0
    lab.everprof("flush")
    assert share(lab.rows("symbol", "--image", later), symbol="later_work") > 80


def test_other_users_are_kept_out(lab, actor):
    lab.start()
    lab.run(actor, "burn", 0.05)
    lab.everprof("flush")
    assert not any(p.stat().st_mode & stat.S_IRWXO for p in [lab.db, *contents(lab.db)])
    for command in (["report"], ["stop"], ["status"], ["reset", "--yes"]):
        said = lab.everprof(*command, status=1, preexec_fn=become_nobody).stderr
        assert "Permission denied" in said and "sudo" in said
    assert lab.json("status")["running"]


def test_a_daemon_whose_database_was_deleted_ends(lab):
    pid = lab.start("--slice", "100ms")
    lab.call("rm", "-rf", lab.db)
    wait_until(lambda: not Path(f"/proc/{pid}/fd/0").exists(), "the daemon to end")


def test_status_does_not_wait_for_ever(lab):
    pid = lab.start()
    os.kill(pid, signal.SIGSTOP)
    assert f"(pid {pid}) does not answer" in lab.everprof("status", status=1).stderr
