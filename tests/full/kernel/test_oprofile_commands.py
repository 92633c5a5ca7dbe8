"""opcontrol, operf and ocount.

Page faults give exact counts. Where a timer samples, the least count is at most three quarters of
what it owes, and a timer has no sampling error in such a total."""

import contextlib
import re
import shutil
import signal

import pytest

from support import become_nobody, finish, go_on, may_sample_as_nobody
from support.oprofile import op, symbols


@pytest.fixture
def watched(lab):
    return lab.compile("watched", "watched.c")


@pytest.fixture
def opcontrol(lab):
    """Its sessions are in oprofile_data, where reports look first."""
    assert lab.cgroup
    op(lab, "opcontrol", "--session-dir=oprofile_data")
    yield lambda *words, **options: op(lab, "opcontrol", *words, **options)
    with contextlib.suppress(AssertionError):
        op(lab, "opcontrol", "--shutdown")


def operf(lab, *words, **options):
    return op(lab, "operf", "--cgroup", lab.cgroup.path, *words, **options)


def test_the_classic_script(lab, opcontrol, watched):
    assert "no effect" in opcontrol("--init").stderr
    opcontrol("--no-vmlinux", "--separate=kernel", "--event=CPU_CLK_UNHALTED:100000:0:1:1")
    opcontrol("--reset")
    started = opcontrol("--start")
    assert started.stdout == "Daemon started.\nProfiler running.\n"
    lab.call(watched, "burn", 300, "call", 300000)
    opcontrol("--dump")
    assert symbols(lab, watched)["burn"] > 500
    assert opcontrol("--stop").stdout == "Stopping profiling.\n"
    opcontrol("--save=x")
    assert "Killing daemon.\n" in opcontrol("--shutdown").stdout
    done = op(lab, "opreport", "-l")
    assert re.search(r"watched +(watched +)?burn\n", done.stdout) and "session:x" in done.stderr
    has_timer = "Profiling through timer interrupt" in done.stdout
    assert has_timer == ("the timer stands in" in started.stderr)
    assert has_timer or "Counted CPU_CLK_UNHALTED" in done.stdout
    summary = op(lab, "opreport", "session:x", "event:CPU_CLK_UNHALTED", watched).stdout
    assert re.search(r"^\t.* kallsyms$", summary, re.M)
    assert "no sample files" in op(lab, "opreport", "session:current", status=1).stderr
    assert not lab.db.exists()


def test_sessions_pauses_and_settings(lab, opcontrol, watched):
    def fault(count):
        lab.run(watched, "fault", count)

    def faults(*words):
        return symbols(lab, *words).get("toucher")

    opcontrol(f"--cgroup={lab.cgroup.path}", "-e", "page-faults:1", "-c", 8, "--start-daemon")
    assert re.match(r"Daemon paused: pid \d+\n", opcontrol("--status").stdout)
    fault(1)
    opcontrol("-s")
    fault(20)
    opcontrol("--save=a")
    assert "exists" in opcontrol("--save=a", status=1).stderr
    fault(300)
    opcontrol("--reset")
    assert "no sample files" in op(lab, "opreport", status=1).stderr
    fault(4000)
    opcontrol("-t")
    fault(5)
    assert "wait" in opcontrol("--event=minor-faults:1", "-p", "thread,library", "-s").stderr
    fault(60)
    assert "Event 0: page-faults:1\n" in opcontrol("--status").stdout
    opcontrol("-h")
    assert (faults("session:a"), faults(), faults("session:a,current")) == (20, 4060, 4080)
    assert re.search(r" 100.000 .* main\n4060 .* toucher\n", op(lab, "opreport", "-c").stdout)
    diff = op(lab, "opreport", "-l", "{", "session:a", "}", "{", "}").stdout
    assert re.search(r"4060 +\d\d\.\d+ +\+\d+\.\d+ .*toucher", diff)
    assert "\t" not in op(lab, "opreport").stdout
    opcontrol("--save=b")
    status = opcontrol("--start", "--status").stdout
    assert "Event 0: minor-faults:1\nSeparate options: library thread\n" in status
    fault(7)
    opcontrol("--shutdown")
    assert (faults("session:a"), faults("session:b"), faults()) == (20, 4060, 7)
    assert "\t" in op(lab, "opreport").stdout
    marks = ["--db", "oprofile_data", "--until", "session:a", "--symbol", "toucher"]
    assert lab.json("report", *marks)["samples"] == 20
    opcontrol("--reset")
    assert "no sample files" in op(lab, "opreport", status=1).stderr
    assert [e["event"] for e in lab.json("report", *marks[:2])["events"]] == ["page-faults"]
    assert (faults("session:a"), faults("session:b")) == (20, 4060)
    lab.everprof("check", "--db", "oprofile_data")


def test_operf_keeps_two_sessions_and_appends(lab, watched):
    def record(count, *words):
        return operf(lab, "-e", "page-faults:1", *words, watched, "fault", count)

    done = record(100)
    assert "operf: Profiler started\n" in done.stderr and done.stderr.endswith("Profiling done.\n")
    record(200)
    record(30, "--append")
    operf(lab, "no-such-program", status=1)
    assert symbols(lab)["toucher"] == 230 and symbols(lab, "session:previous")["toucher"] == 100
    record(400)
    assert symbols(lab)["toucher"] == 400 and symbols(lab, "session:previous")["toucher"] == 230
    kept = lab.json("report", "--db", "oprofile_data", "--run", "all", "--symbol", "toucher")
    assert kept["samples"] == 630
    assert symbols(lab, "since:-1h")["toucher"] == 400
    op(lab, "opreport", "until:-1h", status=1)
    assert "exited with 1" in operf(lab, "false").stderr


def test_operf_without_root_beside_other_files(lab, watched):
    may_sample_as_nobody()
    op(lab, "operf", "-d", ".", watched, "burn", 200, preexec_fn=become_nobody)
    assert symbols(lab, "--session-dir=.", "./watched")["burn"] > 300


def test_a_recording_serves_every_reader_also_from_an_archive(lab, watched):
    events = "CPU_CLK_UNHALTED:1000000,page-faults:1"
    operf(lab, "-g", "-t", "-e", events, watched, "burn", 200, "fault", 500, "threads", 10**8)
    assert "differ both" in op(lab, "opreport", status=1).stderr
    by_thread = op(lab, "opreport", "event:CPU_CLK_UNHALTED").stdout
    assert by_thread.count("Processes with a thread ID") == 5
    source = op(lab, "opannotate", "-s", "-m", "tgid").stdout
    assert re.search(r" 500 +\d+\.\d+   :.*TOUCH", source) and "/* toucher total: " in source
    op(lab, "opgprof", "event:page-faults", watched)
    assert re.search(r"500.00 +50\d .* toucher", lab.call("gprof", "-b", watched).stdout)
    readers = [["opreport", "-c", "-m", "tgid"], ["opannotate", "-a", "-m", "all", "-i", "toucher"]]
    before = [op(lab, *words).stdout for words in readers]
    op(lab, "oparchive", "-o", "kept")
    op(lab, "oparchive", "-o", "narrow", "-x", watched, "event:page-faults")
    assert (lab.dir / f"kept{watched}").read_bytes() == watched.read_bytes()
    watched.unlink()
    shutil.rmtree(lab.dir / "oprofile_data")
    for words, text in zip(readers, before):
        assert op(lab, *words, "archive:kept").stdout.replace("archive:kept ", "") == text
    assert "libc" not in op(lab, "opreport", "-m", "all", "archive:narrow").stdout


def test_operf_on_a_process_and_on_a_cgroup_until_interrupted(lab, watched):
    for target in ("--pid", "--system-wide"):
        process = lab.waiting(watched, "wait", 1, "fault", 321, "wait", 1)
        words = ["--cgroup", lab.cgroup.path, "-e", "faults:1", target]
        words += [process.pid] if target == "--pid" else []
        command = ["sh", "-c", 'exec "$@" 2>&1', "-", lab.prefix / "bin/operf", *words]
        recorder = lab.spawn(*command, preexec_fn=None)
        assert "Profiler started" in recorder.stdout.readline()
        go_on(process)
        recorder.send_signal(signal.SIGINT)
        finish(recorder)
        finish(process)
        assert symbols(lab)["toucher"] == 321


def test_ocount(lab, watched):
    text = op(lab, "ocount", "-e", "default,page-faults:0:0:1", watched, "fault", 1000).stdout
    assert re.search(r"\n\tEvent +Count +% time counted\n\t(TIMER|CPU_CLK_UNHALTED) +\d", text)
    assert re.search(r"\n\tpage-faults:u +1,\d{3} +100.00\n", text)
    process = lab.waiting(watched, "wait", 1, "fault", 500)
    words = ["-b", "-t", "-e", "page-faults", "-p", process.pid, "-i"]
    assert op(lab, "ocount", *words, "20:3").stdout == f"{process.pid},page-faults,0,100.00\n" * 3
    counter = lab.spawn(lab.prefix / "bin/ocount", *words, 20, preexec_fn=None)
    assert counter.stdout.readline()
    finish(process)
    assert 500 <= sum(int(line.split(",")[2]) for line in counter.stdout) < 600
