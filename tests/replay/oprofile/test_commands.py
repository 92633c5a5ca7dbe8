"""The op* commands, as far as they sample nothing themselves."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from support.oprofile import op, symbols


def test_oprofiles_own_settings_are_read_and_never_run(lab):
    (lab.dir / ".oprofile").mkdir()
    rc = lab.dir / ".oprofile/daemonrc"
    rc.write_text(
        "SESSION_DIR='/tmp/a b'\r\nCHOSEN_EVENTS[0]=CPU_CYCLES:9:0:1:1\nNR_CHOSEN=1 # one\n"
        'SEPARATE_CPU=1\nVMLINUX=none\nIMAGE_FILTER="$(touch ran)"\nBUF_SIZE=9\n'
    )
    op(lab, "opcontrol", "--callgraph=3", "--buffer-size=5", "--verbose")
    assert op(lab, "opcontrol", "--status").stdout == (
        "Daemon not running\nSession-dir: /tmp/a b\nEvent 0: CPU_CYCLES:9:0:1:1\n"
        "Separate options: cpu\nvmlinux file: none\nImage filter: $(touch ran)\n"
        "Call-graph depth: 3\n"
    )
    assert not (lab.dir / "ran").exists() and "BUF_SIZE=9\n" in rc.read_text()
    before = rc.read_text()
    for word, said in (
        ("--session-dir=/var/lib/everprof", "system daemon's history"),
        ("--event=NO_SUCH:5", "no such event"),
        ("--separate=libs", "did you mean"),
    ):
        assert said in op(lab, "opcontrol", word, "--status", status=1).stderr
    assert rc.read_text() == before
    rc.write_text("echo hello\n")
    assert "line 1" in op(lab, "opcontrol", "--status", status=1).stderr


def test_sessions_are_not_given_up_for_their_size(lab):
    """A script stands in for the daemon, and the simulated one gets the limits it was given."""
    opcontrol = shutil.copy(lab.prefix / "bin/opcontrol", lab.dir)
    (lab.dir / "everprofd").write_text(f'#!/bin/sh\necho "$@" >{lab.dir}/options\nexit 1\n')
    (lab.dir / "everprofd").chmod(0o755)
    words = [f"--session-dir={lab.dir}/session", "-e", "page-faults:1", "--start-daemon"]
    lab.call(opcontrol, *words, env={"HOME": str(lab.dir)}, status=1)
    limits = re.findall(r"--(?:keep|max-size)\S+", (lab.dir / "options").read_text())
    lab.machine.start(*limits).launch(lab.compile("actor", "actor.c")).run(ms=100)
    lab.machine.flush()
    assert lab.json("status")["max_size_bytes"] == 1000 << 40


def test_ophelp(lab):
    listed = re.findall(
        r"^(\S+): \(counter: all\)\n\t.*\(min count", op(lab, "ophelp").stdout, re.M
    )
    assert {"CPU_CLK_UNHALTED", "page-faults"} <= set(listed)
    root = ElementTree.fromstring(op(lab, "ophelp", "-X").stdout)
    assert set(listed) <= {event.get("event_name") for event in root.iter("event")}
    assert op(lab, "opcontrol", "-l").stdout == op(lab, "ophelp").stdout
    default = op(lab, "ophelp", "-d").stdout.strip()
    assert op(lab, "ophelp", "-e", default, "faults:5").stdout == "0 1\n"
    assert op(lab, "ophelp", "page-faults").stdout == "2\n"
    op(lab, "ophelp", "-e", "CPU_CLK_UNHALTED:0", status=1)


@pytest.mark.parametrize(
    "name", "opcontrol operf ocount ophelp opreport opannotate opgprof oparchive opimport".split()
)
def test_help_version_and_manual(lab, name):
    text = op(lab, name, "-?").stdout
    assert f"Usage: {name}" in text and max(map(len, text.splitlines())) <= 90
    assert op(lab, name, "-v").stdout.startswith("Everprof")
    assert name in lab.call("man", "--warnings", "-M", lab.prefix / "share/man", name).stdout
    op(lab, name, "--no-such-option", status=1)


def test_the_system_daemons_history_can_be_read(lab):
    process = lab.machine.start("--stacks", "none").launch(lab.compile("watched", "watched.c"))
    process.run("burn", 100)
    lab.everprof("mark", "deploy")
    process.run("caller", 50)
    lab.everprof("flush")
    where = f"--session-dir={lab.db}"
    assert symbols(lab, where) == {"burn": 100, "caller": 50}
    assert symbols(lab, where, "since:deploy") == {"caller": 50}


def test_the_last_instructions_of_a_thread_get_no_column_of_their_own(lab):
    machine = lab.machine.start("--separate", "thread")
    thread = machine.launch(lab.compile("actor", "actor.c")).run(ms=100).thread().run(ms=100)
    thread.exit()
    thread.tid = 2**32 - 1  # as the kernel gives it once the thread was reaped
    thread.run("schedule", ms=1)
    machine.stop()
    listing = op(lab, "opreport", "--session-dir", lab.db).stdout
    assert listing.count("Processes with a thread ID") == 2
