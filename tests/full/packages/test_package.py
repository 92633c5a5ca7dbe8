"""The tarball, the installation, and the Debian package under real systemd in a guest."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.guests import new_guest
from support import BUILD, TOP, contents, wait_until


# The guest sees this machine's /usr under a layer of its own, and starts none of its services.
SYSTEM = """
modprobe -a 9pnet_virtio 9p overlay
mkdir /lower /upper /overlay
mount -t 9p -o trans=virtio,version=9p2000.L,msize=262144,cache=loose,ro usr /lower
mount -t overlay -o lowerdir=/lower,upperdir=/upper,workdir=/overlay overlay /usr
for dir in /usr/local /usr/lib/systemd/system/*.wants /usr/lib/systemd/system-*generators; do
    mount -t tmpfs -o mode=755 none "$dir"
done
rm -f /usr/sbin/policy-rc.d # of a container; the guest is a machine, which starts services
real_init=/usr/lib/systemd/systemd
"""
MEMBER = "/usr/bin/setpriv --reuid 1000 --regid 1000 --groups everprof"
STRANGER = "/usr/bin/setpriv --reuid 1001 --regid 1001 --clear-groups"


@pytest.fixture(scope="module")
def build_dir(module_lab):
    """For whole builds, in memory if it can be: a disk's interrupts, as their files come and go,
    would take a tenth of the samples of the tests that run beside these."""
    memory = Path("/dev/shm")
    is_fit = (
        memory.is_dir()
        and shutil.disk_usage(memory).free > 1 << 30
        and not os.statvfs(memory).f_flag & os.ST_NOEXEC
    )
    with tempfile.TemporaryDirectory(dir=memory if is_fit else module_lab.dir) as path:
        yield Path(path)


def test_distcheck(lab, build_dir):
    there = {"cwd": build_dir, "env": {"TMPDIR": str(build_dir)}}
    lab.call(TOP / "configure", "-q", **there)
    options = "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0 --disable-dependency-tracking"
    done = lab.call("make", "-s", "-j2", "distcheck", options, **there)
    assert "ready for distribution" in done.stdout
    packed = lab.call("tar", "-tf", next(build_dir.glob("everprof-*.tar.gz"))).stdout
    tracked = lab.call("git", "-c", f"safe.directory={TOP}", "-C", TOP, "ls-files").stdout
    missing = set(tracked.split()) - {path.partition("/")[2] for path in packed.split()}
    assert missing <= {".gitignore", "README.md"}


def test_an_installation_keeps_to_its_prefix_and_spares_the_configuration(lab):
    make = ["make", "-s", "-C", BUILD, f"DESTDIR={lab.dir}", "prefix=/opt/e"]
    prefix = lab.dir / "opt/e"
    lab.call(*make, "install")
    assert all(prefix in path.parents for path in contents(lab.dir) if path.is_file())
    unit = prefix / "lib/systemd/system/everprof.service"
    assert "ExecStart=/opt/e/sbin/everprofd " in unit.read_text()
    unit.write_text(unit.read_text().replace("/opt/e", str(prefix)))
    lab.call("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    lab.call("systemd-analyze", "security", "--offline=true", "--threshold=45", unit)
    config = prefix / "etc/everprof.conf"
    config.write_text("frequency = 5\n")
    lab.call(*make, "install")
    lab.call(*make, "uninstall")
    assert {path: text for path, text in contents(lab.dir).items() if text} == {
        config: b"frequency = 5\n"
    }


@pytest.fixture(scope="module")
def package(module_lab, build_dir):
    quick = {"DEB_BUILD_OPTIONS": "noopt nocheck parallel=2", "TMPDIR": str(build_dir)}
    said = module_lab.call(TOP / "service/build-deb", module_lab.dir, env=quick).stderr
    assert "Compiling file 101 of" in said
    return next(module_lab.dir.glob("everprof_*.deb"))


def test_the_package_has_the_version_and_can_be_resolved(lab, package):
    version = lab.everprof("--version").stdout.split()[-1]
    assert package.name.startswith(f"everprof_{version}_")
    assert "Inst everprof " in lab.call("apt-get", "install", "--simulate", package).stdout


def test_only_the_second_package_stands_in_oprofiles_way(lab, package):
    (classic,) = package.parent.glob("everprof-oprofile_*.deb")
    assert lab.call("dpkg-deb", "--field", package, "Conflicts").stdout.strip() == ""
    assert lab.call("dpkg-deb", "--field", classic, "Conflicts").stdout == "oprofile\n"
    assert "libdebuginfod1" in lab.call("dpkg-deb", "--field", package, "Recommends").stdout
    usr = lab.dir / "usr"
    lab.call("dpkg-deb", "-x", package, ".")
    assert os.listdir(usr / "bin") == ["everprof"]
    changes = lab.call("zcat", *usr.glob("share/doc/everprof/changelog*")).stdout
    assert changes == (TOP / "debian/changelog").read_text()
    lab.call("dpkg-deb", "-x", classic, ".")
    assert "opreport" in lab.call(usr / "bin/opreport", "--help").stdout
    assert "opreport" in lab.call("zcat", usr / "share/man/man1/opreport.1.gz").stdout


@pytest.fixture(scope="module")
def guest(module_lab, package):
    guest = new_guest(module_lab, installed=False)
    guest.add_modules("9pnet_virtio", "9p", "overlay")
    guest.add(package, "everprof.deb")
    guest.add(module_lab.compile("actor", "actor.c"))
    guest.write("/etc/guest.rc", SYSTEM)
    guest.write("/etc/machine-id", "1" * 32 + "\n")
    guest.write("/etc/login.defs", "")
    guest.write("/var/lib/dpkg/status", "")
    guest.write("/etc/systemd/system/default.target", "[Unit]\nWants=systemd-journald.service\n")
    guest.write("/etc/systemd/system/everprof.service.d/test.conf", "[Service]\nRestartSec=0\n")
    guest.boot(shares={"usr": Path("/usr")})
    guest.run("until [ -S /run/systemd/journal/stdout ]; do sleep 0.2; done")
    # Its dependencies are in /usr, but not in the guest's list of packages.
    guest.run("/usr/bin/dpkg --force-depends -i everprof.deb")
    return guest


def unit_property(guest, name):
    return guest.run(f"systemctl show --value -p {name} everprof").stdout.strip()


def status(guest):
    return guest.json("everprof status --format json")


def test_the_service_names_other_users_programs_for_its_group(guest):
    assert guest.run("cat /proc/sys/kernel/perf_event_paranoid").stdout == "3\n"
    assert unit_property(guest, "MainPID") == str(status(guest)["pid"])
    assert "sampling cpu-clock at 99 Hz" in unit_property(guest, "StatusText")
    assert unit_property(guest, "UnitFileState") == "enabled"
    # Each differs, so none is named by way of another. The last two have no path from outside.
    guest.run(
        f"""mkdir -m 700 /home/other /tmp/hidden
        place() {{ cp actor $1; echo $1 >> $1; }}
        place /home/other/at-home; place /tmp/in-tmp; place /tmp/deleted; chown 1001 /home/other
        place /tmp/boxed; mkfifo /tmp/go /tmp/end; touch /tmp/said
        hold() {{ "$@" burn 0.5 kernel 0.2 wait <>/tmp/end >>/tmp/said & pids="$pids $!"; }}
        said() {{ until [ $(wc -l </tmp/said) = $1 ]; do sleep 0.2; done; }}
        {STRANGER} /tmp/deleted wait burn 0.5 wait <>/tmp/go >>/tmp/said &
        pids=$!; said 1; rm /tmp/deleted; echo >/tmp/go
        hold {STRANGER} /home/other/at-home
        hold {STRANGER} /tmp/in-tmp
        hold /usr/bin/unshare -m sh -c 'mount -t tmpfs none /tmp/hidden; mv /tmp/boxed /tmp/hidden
            exec {STRANGER} /tmp/hidden/boxed "$@"' sh
        said 5; everprof flush; kill $pids"""
    )
    rows = guest.json(f"{MEMBER} everprof report --by image,symbol --format json")["rows"]
    named = {Path(row["image"]).name.split()[0] for row in rows if row["symbol"] == "own_work"}
    assert named == {"at-home", "in-tmp", "deleted", "boxed"}
    assert any(row["image"] == "[kernel]" and row["symbol"] for row in rows)
    assert "everprof_up 1\n" in guest.run(f"{MEMBER} everprof status --format prometheus").stdout
    for user, command in [(MEMBER, "stop"), (STRANGER, "report"), (STRANGER, "stop")]:
        assert "Permission denied" in guest.run(f"{user} everprof {command}", status=1).stderr


def test_the_service_reads_containers_names(guest):
    identity = "ab" * 32
    guest.run(
        f"""state=/var/lib/docker/containers/{identity} cgroup=/sys/fs/cgroup/docker/{identity}
        mkdir -p $state $cgroup; chmod 710 /var/lib/docker
        echo '{{"Name": "/web"}}' >$state/config.v2.json; chmod 600 $state/config.v2.json
        sh -c "echo 0 >$cgroup/cgroup.procs; exec ./actor burn 0.5"; everprof flush"""
    )
    assert guest.json("everprof report --container web --format json")["samples"]


def test_the_pusher_runs_unprivileged_once_it_is_told_where(guest):
    """The guest has no ClickHouse, so it comes as far as trying its own loopback."""
    assert guest.run("systemctl is-active everprof-push", status=3).stdout == "inactive\n"
    guest.run(
        """echo 'TO=clickhouse://127.0.0.1:8123/fleet' >/etc/everprof-push.env
        echo 'CLICKHOUSE_PASSWORD=hunter2' >>/etc/everprof-push.env
        chmod 600 /etc/everprof-push.env; systemctl start everprof-push
        until journalctl -u everprof-push | grep -q 'will try again'; do
            systemctl -q is-active everprof-push || exit; sleep 0.5; done"""
    )
    said = guest.run("journalctl -u everprof-push").stdout
    assert "ClickHouse at 127.0.0.1:8123" in said and "hunter2" not in said
    pid = guest.run("systemctl show --value -p MainPID everprof-push").stdout.strip()
    assert "\nUid:\t0" not in guest.run(f"cat /proc/{pid}/status").stdout
    guest.run("systemctl stop everprof-push; rm /etc/everprof-push.env")


def test_the_service_hears_of_hotplug_and_reloads(guest):
    def reload(text):
        before = status(guest)["reloads"]
        guest.run(f"echo '{text}' > /etc/everprof.conf; systemctl reload everprof")
        wait_until(lambda: status(guest)["reloads"] > before, "the reload")
        return status(guest)

    pid = status(guest)["pid"]
    assert reload("frequency = 49\nslice = 1h")["frequency"] == 49
    after = reload("frequency = 77\nslise = 1s")
    assert (after["pid"], after["frequency"]) == (pid, 49)
    assert "/etc/everprof.conf, line 2" in after["config_error"]
    assert unit_property(guest, "ActiveState") == "active"
    wait_until(lambda: "line 2" in guest.run("journalctl -u everprof").stdout, "the journal")
    guest.run("for state in 0 1; do echo $state > /sys/devices/system/cpu/cpu1/online; done")
    # Under emulation, loading the BPF program again may take longer than `status` waits.
    wait_until(lambda: "CPUs went" in guest.run("journalctl -u everprof").stdout, "a notice", 300)
    assert status(guest)["cpu_changes"]
    assert not reload("")["config_error"]


def test_the_service_is_restarted_when_it_dies_or_hangs(guest):
    guest.run(
        """echo WatchdogSec=4 >> /etc/systemd/system/everprof.service.d/test.conf
        systemctl daemon-reload"""
    )

    def restarted_after(signal):
        old = status(guest)["pid"]
        guest.run(f"kill -{signal} {old}")
        wait_until(lambda: unit_property(guest, "MainPID") not in ("0", str(old)), "a restart")
        guest.run("systemctl start everprof")  # waits for it to be ready
        return status(guest)["pid"]

    pid = restarted_after("KILL")
    guest.run("sleep 6")  # longer than the watchdog waits
    assert status(guest)["pid"] == pid
    restarted_after("STOP")
    assert "Watchdog timeout" in guest.run("journalctl -u everprof").stdout
    guest.run("systemctl stop everprof; everprof check")
    assert unit_property(guest, "Result") == "success"
    assert guest.json(f"{MEMBER} everprof report --format json")["samples"]


def test_the_package_removes_cleanly(guest):
    guest.run("systemctl start everprof")
    pid = status(guest)["pid"]
    guest.run(f"/usr/bin/dpkg -r everprof; [ ! -e /proc/{pid} ]")
    guest.run("ls /etc/everprof.conf /var/lib/everprof/MANIFEST; /usr/bin/dpkg -P everprof")
    guest.run("rm -r /etc/systemd/system/everprof.service.d")
    assert guest.run("find /etc /var /upper -name '*everprof*'").stdout == ""
