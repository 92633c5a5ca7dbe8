"""Polled waiting, against the programs' own clocks and in real runtimes."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from support import TOP, become_nobody, wait_until
from support.stacks import stacks
from support.waits import ON, await_waits, block, rows, seconds, waited

PYTHON = """
import concurrent.futures, queue, threading
lock = threading.Lock()
def pay():
    lock.acquire()
def get():
    lock.acquire()
def take():
    queue.Queue().get()
pool = concurrent.futures.ThreadPoolExecutor()
pool.submit(int).result()
pay()
threading.Thread(target=pay).start()
threading.Thread(target=get).start()
take()
"""

JAVA = """
public class Shop {
    static final Object till = new Object();
    static final java.util.concurrent.locks.Lock door =
        new java.util.concurrent.locks.ReentrantLock();
    static void pay() { synchronized (till) { } }
    static void enter() { door.lock(); }
    static void rest() throws Exception { Thread.sleep(600_000); }
    public static void main(String[] words) throws Exception {
        synchronized (till) {
            enter();
            new Thread(Shop::pay).start();
            new Thread(Shop::enter).start();
            rest();
        }
    }
}
"""


def await_polls(lab):
    """Threads that are born before the first poll are counted only from then on."""
    block(lab, "file_lock")
    await_waits(lab, {"file_lock": "lock"})


@pytest.mark.parametrize("how,kind", [("naps", "idle"), ("disk", "disk"), ("queue", "cpu")])
def test_totals_are_right_however_short_the_waits(lab, how, kind):
    """Only the time after each thread's last poll is an estimate, which is about 3% of its life."""
    lab.start(*ON)
    await_polls(lab)
    process = block(lab, how, 4, 3, before=["taskset", "-c", 0])
    spent = waited(process)
    lab.everprof("stop")
    found = lab.rows("wait", "--app", how)
    main = 4  # the first thread sleeps throughout
    assert sum(row["cpu_seconds"] for row in found) == pytest.approx(spent + main, rel=0.1), found
    assert seconds(rows(lab), wait=kind, symbol=how) > 0


def test_a_quota_makes_threads_wait_for_a_cpu(lab):
    lab.start(*ON)
    await_polls(lab)
    process = block(lab, "queue", 4)
    with harness.limited(lab.cgroup, "cpu", 10_000):
        spent = waited(process)
    lab.everprof("stop")
    assert spent > 3
    assert seconds(rows(lab), wait="cpu", symbol="queue") == pytest.approx(spent, rel=0.15)


@pytest.mark.parametrize("options", [ON, ("-e", "off-cpu", "-F", 99)], ids=["polled", "traced"])
def test_a_long_wait_after_a_burst_is_seen(lab, options):
    """Where it is traced, each thread has a chance of 1 in 64 that its two places share a bit."""
    lab.start(*options)
    block(lab, "burst", threads=8)
    await_waits(lab, {"long_wait": "idle"})


def test_a_storm_of_switches_keeps_its_total(lab):
    lab.start(*ON)
    await_polls(lab)
    before = lab.cgroup.cpu_seconds()
    lab.run("taskset", "-c", 0, lab.compile("waiter", "waits/waiter.c"), "storm", 5)
    ran = lab.cgroup.cpu_seconds() - before
    lab.everprof("stop")
    found = lab.rows("wait", "--app", "waiter")
    assert sum(row["cpu_seconds"] for row in found) == pytest.approx(2 * 5 - ran, rel=0.2)


def test_thousands_of_idle_threads_take_a_few_rows_and_hide_no_lock(lab):
    lab.start(*ON)
    block(lab, "condition", threads=3000)
    block(lab, "mutex", threads=2)
    await_waits(lab, {"mutex": "lock"})

    def are_parked():
        lab.everprof("mark", "one")
        lab.everprof("mark", "two")
        report = lab.json("report", "--by", "wait", "--since", "one", "--until", "two")
        cores = {row["wait"]: row["cores"] for row in report["rows"]}
        is_whole = cores == pytest.approx({"idle": 3002, "lock": 2}, rel=0.01)
        return is_whole and report["samples"] < 300

    wait_until(are_parked, "the idle threads to be parked", 120)
    assert "[idle]" in lab.counts("image", "-e", "off-cpu")


@pytest.mark.parametrize("kind", ["fp", "none"])
def test_other_kinds_of_stacks(lab, kind):
    lab.start(*ON, "--stacks", kind)
    program = lab.compile("framed", "waits/blocked.c", "-fno-omit-frame-pointer")
    lab.waiting(program, "file_lock", 600)
    lab.sample_until(3, "--wait", "lock")
    assert list(lab.counts("image", "--wait", "lock")) == ["[kernel]"]
    if kind == "fp":
        assert any(";work;" in stack for stack in stacks(lab, "--wait", "lock"))


def test_a_reset_and_a_reload_keep_long_waits(lab):
    config = lab.dir / "everprof.conf"
    config.write_text("waiting = on\n")
    lab.everprof("start", "--cgroup", lab.cgroup.path, "--config", config)
    daemon = lab.adopt_daemon()
    await_polls(lab)
    lab.everprof("reset", "--yes")
    await_waits(lab, {"file_lock": "lock"})
    for reloads, answer in enumerate(["off", "on"], 1):
        config.write_text(f"waiting = {answer}\n")
        os.kill(daemon, signal.SIGHUP)
        wait_until(lambda: lab.json("status")["reloads"] == reloads, "the reload")
        assert lab.json("status")["waiting"] == (answer == "on")
    lab.everprof("mark", "reloaded")
    await_waits(lab, {"file_lock": "lock"}, "--since", "reloaded")


def test_a_process_whose_memory_hangs_costs_only_its_own_stacks(lab):
    lab.start(*ON)
    (lab.dir / "mount").mkdir()
    script = [TOP / "tests/programs/hanging_fs.py", "mount", "/bin/true", "read"]
    server = lab.waiting("unshare", "-m", "/usr/bin/python3", *script, preexec_fn=None)
    block(lab, "trap", before=["nsenter", "-m", "-t", server.pid, f"--wd=/proc/{server.pid}/cwd"])
    assert server.stdout.readline() == "hung\n"
    await_polls(lab)
    lab.sample_until(3, "-e", "off-cpu", "--app", "trap")
    assert lab.json("status")["waiting_hung_processes"] == 1
    assert "reading the memory of 1 process hung" in lab.everprof("status").stdout
    lab.everprof("stop")


def test_python_has_its_frames_and_its_locks(lab):
    lab.start(*ON)
    lab.spawn("/usr/bin/python3", "-c", PYTHON)
    await_waits(lab, {"pay": "lock", "get": "lock", "take": "idle", "_worker": "idle"})
    assert not seconds(rows(lab), wait="lock", symbol="take")


def test_a_script_that_waits_at_once_has_its_frames(lab):
    lab.start(*ON)
    lab.spawn("/usr/bin/python3", "-S", "-c", "import time\ndef nap(): time.sleep(600)\nnap()")
    await_waits(lab, {"nap": "idle"})


def test_java_has_its_frames_and_its_locks(lab):
    (lab.dir / "Shop.java").write_text(JAVA)
    lab.call("javac", "Shop.java")
    lab.start(*ON)
    lab.spawn("java", "Shop")
    await_waits(lab, {"Shop.pay": "lock", "Shop.enter": "lock", "Shop.rest": "idle"})


def test_a_condition_variable_of_musl_is_no_lock(lab):
    program = lab.compile("condition", "waits/blocked.c", "-static", compiler="musl-gcc")
    lab.start(*ON)
    lab.waiting(program, "condition", 600, 1)
    await_waits(lab, {"condition": "idle"})
    assert not seconds(rows(lab), wait="lock")


def test_postgresql_waits_for_a_lock(lab):
    tools = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
    lab.call(tools / "initdb", "-N", "-U", "tester", "data", preexec_fn=become_nobody)
    lab.start(*ON)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    lab.spawn(*nobody, tools / "postgres", "-D", "data", "-F", "-h", "", "-k", lab.dir)
    where = ["-h", str(lab.dir), "-U", "tester"]
    wait_until(lambda: subprocess.call([tools / "pg_isready", "-q", *where]) == 0, "PostgreSQL")
    for _ in range(2):
        sql = "SELECT pg_advisory_lock(1), pg_sleep(600)"
        lab.spawn(tools / "psql", *where, "-c", sql, "postgres", preexec_fn=None)
    await_waits(lab, {"ProcSleep": "lock", "pg_sleep": "idle"})
