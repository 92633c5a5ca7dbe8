"""stop, status, flush and reset, and what the daemon and its workers may do."""

import concurrent.futures
import contextlib
import os
import pty
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support import NOBODY, become_nobody, contents, need_root, wait_until
from support.perfdata import Recording


@pytest.fixture
def actor(lab):
    return lab.compile("actor", "actor.c")


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def test_the_life_of_a_daemon(lab, actor):
    assert lab.json("status", status=3)["running"] is False
    machine = lab.machine.start("-F", 2000)
    machine.launch(actor).run("own_work", 200).run("own_work+1", 100)
    lab.everprof("flush")
    unsealed = lab.rows("image,symbol,address")
    status = lab.json("status")
    assert status["running"] and status["frequency"] == 2000 and status["lost"] == 0
    assert [row["samples"] for row in unsealed] == [400, 200] and status["samples"] == 600
    assert f"running as pid {machine.daemon.pid}" in lab.everprof("status").stdout

    lab.everprof("stop")
    assert not Path(f"/proc/{machine.daemon.pid}/fd/0").exists()
    assert "not running" in lab.everprof("status", status=3).stdout
    assert not list(lab.db.glob("log/*"))
    fixed = ("image", "symbol", "address", "samples", "weight")
    sealed = lab.rows("image,symbol,address")
    assert [[r[k] for k in fixed] for r in sealed] == [[r[k] for k in fixed] for r in unsealed]
    assert "no daemon is running" in lab.everprof("stop", status=1).stderr
    assert "no daemon is running" in lab.everprof("flush", status=1).stderr


def test_slices_arrive_by_themselves(lab, actor):
    process = lab.machine.start("--slice", "200ms").launch(actor).run(ms=150)
    assert lab.json("report")["samples"] == 0
    lab.machine.idle(0.1)
    process.run(ms=100)
    assert lab.json("report")["samples"] == 150
    lab.machine.idle(0.1)
    assert lab.json("report")["samples"] == 250


def test_history_is_one_whole_across_restarts_and_kills(lab, actor):
    counts = []
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        lab.machine.start().launch(actor).run(ms=200)
        if ending == signal.SIGKILL:
            lab.everprof("flush")
        assert lab.machine.kill(ending) == (-ending if ending == signal.SIGKILL else 0)
        lab.everprof("status", status=3)
        counts.append(lab.json("report")["samples"])
    assert counts == [200, 400, 600]


def test_reports_never_go_backwards_while_the_daemon_writes(lab, actor):
    """Meanwhile it appends 600 slices, and seals and rolls up every second."""
    process = lab.machine.start("--slice", "100ms", "--keep-detail", "1s").launch(actor)

    def work():
        process.run(ms=60000)
        lab.machine.stop()

    counts = []
    with concurrent.futures.ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            counts.append(lab.json("report", "--by", "symbol")["samples"])
        working.result()
    counts.append(lab.json("report")["samples"])
    assert counts == sorted(counts) and counts[-1] == 60000


@pytest.mark.parametrize("running", [True, False])
def test_reset(lab, actor, running):
    process = lab.machine.start().launch(actor).run(ms=400)
    lab.everprof("flush" if running else "stop")
    assert "--yes" in lab.everprof("reset", status=1).stderr
    assert lab.json("report")["samples"] == 400
    lab.everprof("reset", "--yes")
    assert lab.json("report")["rows"] == []
    assert not list(lab.db.glob("epochs/*"))
    if running:
        process.run(ms=200)
        lab.everprof("stop")
        assert lab.counts("symbol") == {"own_work": 200}


@pytest.mark.parametrize("answer,status", [("n", 1), ("", 1), ("y", 0)])
def test_reset_asks_on_a_terminal(lab, actor, answer, status):
    lab.machine.record(actor)
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    assert "Delete every sample" in lab.everprof("reset", stdin=theirs, status=status).stderr
    assert bool(lab.json("report")["samples"]) == bool(status)
    os.close(ours)
    os.close(theirs)


def children(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
    return [int(word) for word in found.split()]


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # it was closed meanwhile
            paths.append(os.readlink(link))
    return paths


def test_the_daemon_and_its_worker_give_up_privileges(lab, actor):
    """The worker is still there, because only 0.1 s of simulated time have passed."""
    need_root()
    lab.machine.start().launch(actor).run()
    lab.machine.flush()
    pid = lab.machine.daemon.pid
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
    process = lab.machine.start().launch(actor).run()
    lab.machine.flush()
    pid = lab.machine.daemon.pid
    workers = children(pid)
    assert workers
    for worker in workers:
        os.kill(worker, signal.SIGKILL if when == "idle" else signal.SIGSTOP)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(process.load(later).run, "later_work", 2000)
        if when == "asked":
            wait_until(lambda: str(later) in open_files(pid), "the daemon to open it")
            for worker in workers:
                os.kill(worker, signal.SIGKILL)
        running.result()
    lab.everprof("flush")
    assert lab.counts("symbol", "--image", later) == {"later_work": 2000}


def test_other_users_are_kept_out(lab, actor):
    need_root()
    lab.machine.start().launch(actor).run()
    lab.machine.flush()
    assert not any(p.stat().st_mode & stat.S_IRWXO for p in [lab.db, *contents(lab.db)])
    for command in (["report"], ["stop"], ["status"], ["reset", "--yes"]):
        said = lab.everprof(*command, status=1, preexec_fn=become_nobody).stderr
        assert "Permission denied" in said and "sudo" in said
    assert lab.json("status")["running"]


def test_a_daemon_whose_database_was_deleted_ends(lab):
    machine = lab.machine.start("--slice", "100ms")
    lab.call("rm", "-rf", lab.db)
    with pytest.raises(AssertionError, match="the database was deleted"):
        machine.idle(0.1)
    machine.daemon.wait()


@pytest.mark.slow
def test_status_does_not_wait_for_ever(lab):
    with lab.machine.start().stalled():
        said = lab.everprof("status", status=1).stderr
    assert f"(pid {lab.machine.daemon.pid}) does not answer" in said


def test_no_binary_is_parsed_by_a_worker_that_stays_root(lab):
    need_root()
    made = Recording()
    made.sample(1, 0x1000)
    (lab.dir / "made.data").write_bytes(made.as_file())
    command = [lab.program, "import", "made.data"]
    done = lab.call("setpriv", "--bounding-set", "-setuid", *command, status=1)
    assert "CAP_SETUID" in done.stderr and not lab.db.exists()
