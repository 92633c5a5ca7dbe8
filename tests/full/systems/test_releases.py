"""Installations on older and newer releases of Debian, which cannot see the checkout."""

import re

from guest.roots import builder_root
from support import BUILD, TOP
from support.systems import check_main_job, enter_root


def test_a_clone_on_debian_11(lab):
    """Its libbpf is too old, as that of Ubuntu 22.04 is."""
    inside = enter_root(lab, builder_root("bullseye"))
    lab.call("git", "-c", f"safe.directory={TOP}/.git", "clone", "-q", f"file://{TOP}", "clone")
    script = """cp -r clone /tmp/clone; cd /tmp/clone
        autoreconf -i; ./configure -q CFLAGS=-O0; make -sj$(nproc) install; rm -r /tmp/clone"""
    lab.call(*inside, "sh", "-ec", script)
    check_main_job(lab, has_bpf=False)


def test_rpm_packages_from_the_tarball_on_debian_unstable(lab):
    """It has the newest compilers and libraries, as Fedora has, but not the names of Fedora's
    packages. So rpm checks no dependencies here."""
    inside = enter_root(lab, builder_root("sid", "file", "passwd", "rpm"))
    version = lab.call(lab.prefix / "bin/everprof", "--version").stdout.split()[-1]
    lab.call("make", "-s", "-C", BUILD, "dist")
    lab.call("tar", "-xf", BUILD / f"everprof-{version}.tar.gz")
    quick = ["--nodeps", "--define", "optflags -O0 -Werror", "--define", "_binary_payload w1.gzdio"]
    done = lab.call(*inside, f"everprof-{version}/packaging/build-rpm", "out", *quick)
    assert "Compiling file 101 of" in done.stderr
    lab.call("rm", "-r", f"everprof-{version}")

    def query(package, *options):
        return lab.call(*inside, "rpm", "-qp", *options, package).stdout.splitlines()

    main = f"out/everprof-{version}-1.x86_64.rpm"
    classic = f"out/everprof-oprofile-{version}-1.noarch.rpm"
    assert {main, classic} <= set(done.stdout.split())
    assert [path for path in query(main, "--list") if "bin/" in path] == [
        "/usr/bin/everprof",
        "/usr/sbin/everprofd",
    ]
    assert query(main, "--configfiles") == ["/etc/everprof.conf"]
    assert (query(main, "--conflicts"), query(classic, "--conflicts")) == ([], ["oprofile"])
    assert "elfutils-debuginfod-client" in query(main, "--recommends")

    lab.call(*inside, "rpm", "-i", "--nodeps", main, classic)
    lab.call(*inside, "getent", "group", "everprof")
    check_main_job(lab)
    assert "python" in lab.call(*inside, "opreport", f"--session-dir={lab.db}").stdout
    lab.call(*inside, "rpm", "-e", "everprof-oprofile", "everprof")
    assert lab.call(*inside, "find", "/usr", "/etc", "-name", "*everprof*").stdout == ""


def test_every_list_of_build_dependencies_is_the_same(lab):
    script = '. "$0" && build_dependencies'
    rows = lab.call("sh", "-c", script, TOP / "packaging/dependencies.sh").stdout.splitlines()
    debian, fedora, _ = (set(names) - {"-"} for names in zip(*map(str.split, rows)))
    spec = (TOP / "packaging/everprof.spec").read_text()
    assert set(re.findall(r"^BuildRequires: +(\S+)", spec, re.M)) == fedora
    control = (TOP / "debian/control").read_text().partition("Standards-Version")[0]
    implied = {"autoconf", "automake", "gcc", "libc6-dev", "linux-libc-dev", "make"}
    assert set(re.findall(r"^ (\S+?),?(?: .*)?$", control, re.M)) - {"debhelper-compat"} == (
        debian - implied
    )
