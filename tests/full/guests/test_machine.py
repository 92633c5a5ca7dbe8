"""What may happen to a machine, in a guest: hotplug, power cuts, clocks, suspend, a failing disk.

Emulated time passes while the host runs something else, so these compare samples with the guest's
own accounts, and loosely.
"""

import pytest

from support.guests import new_guest
from support import wait_until

HZ = 200


class Daemon:
    """One with a database and a cgroup of its own."""

    def __init__(self, guest, name, options="", wrapper=""):
        self.guest, self.name = guest, name
        self.cgroup = f"/sys/fs/cgroup/{name}"
        self.options, self.wrapper = options, wrapper
        self.start()

    def start(self):
        options = f"--db /data/{self.name} -F {HZ} --cgroup {self.cgroup} {self.options}"
        self.guest.run(f"mkdir -p {self.cgroup}; {self.wrapper} everprof start {options}")

    def everprof(self, arguments, status=0):
        return self.guest.run(f"everprof --db /data/{self.name} {arguments}", status)

    def json(self, arguments):
        return self.guest.json(f"everprof --db /data/{self.name} {arguments} --format json")

    def work(self, script):
        self.guest.run(f"echo $$ > {self.cgroup}/cgroup.procs; {script}")

    def burn(self, name, cpu=0, before=":"):
        """Half a second, in a thread of that name."""
        self.work(f"{before}; taskset -c {cpu} ./actor name {name} burn 0.5")

    def assert_sampled(self, *names):
        rows = self.json("report --by comm,symbol --symbol own_work")["rows"]
        seconds = {row["comm"]: row["samples"] / HZ for row in rows}
        assert set(seconds) == set(names)
        assert all(0.15 < value < 0.55 for value in seconds.values()), seconds

    def history(self):
        return self.json("history")["entries"]


def switch(cpu, *states):
    return "; ".join(f"echo {state} > /sys/devices/system/cpu/cpu{cpu}/online" for state in states)


def uptime(guest):
    return float(guest.run("cat /proc/uptime").stdout.split()[0])


@pytest.fixture(scope="module")
def guest(module_lab):
    guest = new_guest(module_lab)
    guest.add_program(module_lab.compile("actor", "actor.c"))
    guest.boot(cpus=3, options=["maxcpus=2"])
    # Only what the daemon syncs may reach the disk.
    guest.run("mount -o remount,commit=600 /; echo 0 > /proc/sys/vm/dirty_writeback_centisecs")
    return guest


@pytest.fixture(scope="module", autouse=True)
def unattended(guest):
    """A daemon that nobody flushes. The power cut needs it to be old, so it starts first."""
    daemon = Daemon(guest, "unattended")
    daemon.started = uptime(guest)
    daemon.burn("early")
    return daemon


def test_cpus_that_come_and_go_are_sampled(guest):
    daemon = Daemon(guest, "hotplug", "--separate cpu --slice 1h")

    def changes(cpus, count):
        def noticed():
            status = daemon.json("status")
            return status["cpus"] == cpus and status["cpu_changes"] >= count

        wait_until(noticed, "the daemon to notice")

    # It starts on a CPU whose mapping records nobody receives.
    pid = daemon.json("status")["pid"]
    daemon.work(
        f"""mkfifo /tmp/go; kill -STOP {pid}; {switch(2, 1)}
        taskset -c 2 ./actor name late wait burn 0.5 wait <>/tmp/go >/tmp/said &
        until [ -s /tmp/said ]; do sleep 0.1; done; kill -CONT {pid}"""
    )
    changes(3, 1)
    guest.run("echo >/tmp/go; until [ $(wc -l </tmp/said) = 2 ]; do sleep 0.1; done; echo >/tmp/go")
    # The daemon does not look between off and on, and the old ring still holds samples.
    daemon.burn("unread", cpu=1, before=f"kill -STOP {pid}")
    guest.run(f"{switch(1, 0, 1)}; kill -CONT {pid}")
    changes(3, 2)
    daemon.burn("back", cpu=1)
    guest.run(switch(2, 0))
    changes(2, 3)
    daemon.burn("fewer", cpu=1)
    assert "came online 3 times" in daemon.everprof("status").stdout
    daemon.everprof("stop")
    daemon.assert_sampled("late", "unread", "back", "fewer")
    rows = daemon.json("report --by comm,cpu --symbol own_work")["rows"]
    assert {(row["comm"], row["cpu"]) for row in rows if row["cpu"] != 1} == {("late", 2)}
    assert "came online 3 times" in daemon.everprof("report").stdout


def test_a_dead_cpu_is_found_without_the_kernels_word(guest):
    # No uevent reaches a network namespace that belongs to another user namespace.
    holder = guest.run(
        """unshare -Un sh -c 'touch /tmp/held; exec sleep 1000' &
        until [ -e /tmp/held ]; do sleep 0.1; done; echo $!"""
    ).stdout.strip()
    daemon = Daemon(guest, "deaf", "--slice 500ms", wrapper=f"nsenter -n -t {holder} --")
    pid = daemon.json("status")["pid"]
    guest.run(f"kill -STOP {pid}; {switch(1, 0, 1)}; kill -CONT {pid}")
    wait_until(lambda: daemon.json("status")["cpu_changes"], "the daemon to notice")
    daemon.burn("back", cpu=1)
    daemon.everprof("stop")
    daemon.assert_sampled("back")


def test_a_power_cut(guest, unattended):
    wait_until(lambda: uptime(guest) > unattended.started + 45, "a sync of its own", 90)
    # This one is sealing and rolling up all the time.
    daemon = Daemon(guest, "cut", "--slice 100ms --keep-detail 1s")
    daemon.burn("first")
    daemon.burn("second", before="sleep 1")
    daemon.everprof("mark flushed")
    by_address = "report --until flushed --by comm,image,symbol,address"
    flushed = daemon.json(by_address)
    quiet = Daemon(guest, "quiet")
    quiet.burn("flushed")
    quiet.everprof("flush")
    daemon.work("./actor name unflushed burn 1000 &")
    now = int(guest.run("sleep 1; date +%s").stdout)
    guest.cut_power()
    guest.boot()

    def counts(report):
        return {(r["comm"], r["image"], r["symbol"], r["address"], r["samples"]) for r in report}

    for survivor in (daemon, quiet, unattended):
        survivor.everprof("status", status=3)
        survivor.everprof("check")
    assert counts(daemon.json(by_address)["rows"]) == counts(flushed["rows"])
    quiet.assert_sampled("flushed")
    unattended.assert_sampled("early")
    assert now - unattended.json("report")["until"] < 45
    before = daemon.json("report")["samples"]
    daemon.options = "--keep-detail 7d"
    daemon.start()
    daemon.burn("rebooted")
    daemon.everprof("stop")
    daemon.everprof("check")
    kinds = [entry["kind"] for entry in daemon.history()]
    assert kinds[-2:] == ["reboot", "sampled"] and kinds.count("reboot") == 1
    assert sum(entry.get("samples", 0) for entry in daemon.history()[:-1]) == before
    assert daemon.json("report --comm rebooted --by symbol")["rows"][0]["symbol"] == "own_work"


def test_clock_steps_and_a_suspend(guest):
    daemon = Daemon(guest, "clock")
    alarm = "echo +3 > /sys/class/rtc/rtc0/wakealarm"
    steps = {
        "start": ":",
        "ahead": "date -s @$(($(date +%s) + 7200))",
        "behind": "date -s @$(($(date +%s) - 20000))",
        "awake": f"{alarm}; echo mem > /sys/power/state",
    }
    times = {}
    for name, step in steps.items():
        times[name] = int(guest.run(f"{step}; date +%s").stdout.split()[-1])
        daemon.everprof("flush")
        daemon.burn(name, cpu=1)
        daemon.everprof("flush")
    assert daemon.json("status")["cpu_changes"] == 1  # by the suspend
    daemon.everprof("stop")
    daemon.everprof("check")
    daemon.assert_sampled(*steps)
    breaks = [entry for entry in daemon.history() if entry["kind"] != "sampled"]
    assert [entry["kind"] for entry in breaks] == ["gap", "clock_back", "gap"]
    lengths = [entry["until"] - entry["since"] for entry in breaks]
    assert lengths[:2] == pytest.approx([7200, -20000], abs=30) and lengths[2] > 0.5
    near = f"--since @{times['ahead']} --until @{times['ahead'] + 600}"
    rows = daemon.json(f"report --by comm --symbol own_work {near}")["rows"]
    assert [row["comm"] for row in rows] == ["ahead"]


def test_a_read_only_file_system_is_survived_counted_and_left_behind(guest):
    daemon = Daemon(guest, "frozen", "--slice 200ms")
    daemon.burn("before")
    daemon.everprof("flush")
    # As after a disk error, it becomes read-only under open files.
    guest.run("echo u > /proc/sysrq-trigger; until grep -q ' / ext4 ro' /proc/mounts; do :; done")
    daemon.burn("dropped")
    assert "Read-only file system" in daemon.everprof("flush", status=1).stderr
    status = daemon.json("status")
    assert "Read-only file system" in status["trouble"] and status["lost_store"] > 0.15 * HZ
    assert "everprof_database_failing 1\n" in daemon.everprof("status --format prometheus").stdout
    daemon.assert_sampled("before")
    guest.run("mount -o remount,rw /")
    wait_until(lambda: not daemon.json("status")["trouble"], "the daemon to resume")
    daemon.burn("after")
    daemon.everprof("stop")
    daemon.everprof("check")
    daemon.assert_sampled("before", "after")
    assert daemon.json("report")["lost"] == status["lost_store"]
