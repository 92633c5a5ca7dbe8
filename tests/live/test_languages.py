"""The frames of the machine's own runtimes. tests/full/runtimes has the other versions."""

import os
import re
import shutil
import signal
import stat
import time
from pathlib import Path

import pytest

from support import become_nobody, may_sample_as_nobody, share, wait_until
from support.languages import DEBIAN, LANGUAGES, PYTHON, await_frames, check_shop
from support.stacks import stacks
from support.statistics import user_rows

GENERATION = 2  # seconds; the forks of one such period share their sources
BUSY = "def {0}():\n    while True:  # {0} as it ran\n        pass\n{0}()\n"


def write_busy(path, function):
    path.write_text(BUSY.format(function))
    return path


def runtimes(lab):
    """Those that are in use."""
    seen = lab.json("status")["runtimes"]
    return [(r["name"], r["processes"], r["problem"]) for r in seen if r["processes"]]


@pytest.mark.parametrize("name", LANGUAGES)
def test_functions_and_lines_stand_in_their_places(lab, name):
    seen = check_shop(lab, LANGUAGES[name], DEBIAN[name], lacking=["virtual"])
    (runtime,) = [r for r in seen if r["processes"]]
    assert (runtime["name"], runtime["problem"]) == (name, None)
    assert runtime["version"] in lab.call(DEBIAN[name], "--version").stdout


def test_processes_that_have_ended_before_the_daemon_looks_share_their_functions(lab):
    script = PYTHON.install(lab)
    lab.start()
    first = lab.spawn("python3", script)
    await_frames(lab, "[python]")
    first.kill()
    first.wait()
    lab.cgroup.empty()  # of its forks
    lab.everprof("reset", "--yes")
    for _ in range(4):
        lab.run("python3", script, 5)
    lab.everprof("flush")
    rows = lab.rows("pid,image_id,address", "--frames", "language", "--symbol", "spin")
    assert len({row["pid"] for row in rows}) == 4
    assert len({(row["image_id"], int(row["address"], 16) >> 20) for row in rows}) == 1


def test_a_script_that_starts_again_and_again_has_each_version_of_its_source(lab):
    """The versions have one function, so only the file's state tells them apart."""
    script = lab.dir / "job.py"
    lab.start()
    first = lab.spawn("python3", write_busy(lab.dir / "first.py", "first"))
    await_frames(lab, "[python]", "first")
    first.kill()
    for version in "old", "new":
        script.write_text(f"def job():\n for _ in range(10**6): pass  # {version}\njob()\n")
        lab.everprof("mark", version)
        for _ in range(3):
            lab.run("python3", script)
            lab.everprof("flush")
    for version, when in ("old", "--until"), ("new", "--since"):
        listing = lab.everprof("annotate", "--symbol", "job", when, "new").stdout
        assert re.findall(r"pass  # (\w+)", listing) == [version]


def test_a_source_is_shown_as_it_ran_and_only_to_those_who_could_read_it(lab):
    public = write_busy(lab.dir / "public.py", "for_all")
    secret = write_busy(lab.dir / "secret.py", "for_root")
    secret.chmod(0o600)
    lab.start("--group", "nogroup")
    for script, function in (public, "for_all"), (secret, "for_root"):
        process = lab.spawn("python3", script)
        await_frames(lab, "[python]", function)
        process.kill()
        write_busy(script, "deployed")
    lab.everprof("stop")
    for function, is_public in ("for_all", True), ("for_root", False):
        assert f"# {function} as it ran" in lab.everprof("annotate", "--symbol", function).stdout
        (image,) = lab.counts("image_id", "--symbol", function)
        (copy,) = (lab.db / "images" / image).glob("binary*")
        assert bool(copy.stat().st_mode & stat.S_IRGRP) == is_public


@pytest.mark.parametrize("closed", ["file", "directory"])
def test_a_process_cannot_have_a_file_copied_that_it_cannot_read(lab, closed):
    secret = lab.dir / "directory/file"
    secret.parent.mkdir()
    secret.write_text("the password\n" * 5)
    (secret if closed == "file" else secret.parent).chmod(0o700)
    lab.start()

    def enter():
        lab.cgroup.enter()
        become_nobody()

    code = f"exec(compile({BUSY.format('liar')!r}, {str(secret)!r}, 'exec'))"
    lab.spawn("python3", "-c", code, preexec_fn=enter)
    lab.spawn("python3", write_busy(lab.dir / "own.py", "honest"), preexec_fn=enter)
    await_frames(lab, "[python]", "liar")
    await_frames(lab, "[python]", "honest")
    copies = b"".join(path.read_bytes() for path in lab.db.rglob("binary"))
    assert b"honest as it ran" in copies and b"password\nthe" not in copies


def test_a_worker_that_is_forked_after_a_deploy_has_the_new_source(lab):
    master = """import os, runpy, sys
while sys.stdin.readline():
    print(os.fork() or runpy.run_path(sys.argv[1]), flush=True)"""
    script = lab.dir / "app.py"
    lab.start()
    process = lab.spawn("python3", "-c", master, script)
    for function in "before", "after":
        write_busy(script, function)
        print(file=process.stdin, flush=True)
        worker = int(process.stdout.readline())
        await_frames(lab, "[python]", function)
        os.kill(worker, signal.SIGKILL)
        assert f"# {function} as it ran" in lab.everprof("annotate", "--symbol", function).stdout
        generation = time.monotonic() // GENERATION
        wait_until(lambda: time.monotonic() // GENERATION > generation, "the next generation")


def test_the_data_of_an_anonymous_class_is_not_its_name(lab):
    code = "Class.new { @kind = 'Admin'.freeze; def run = (loop {}) }.new.run"
    lab.start()
    lab.spawn("ruby", "-e", code, env={"LC_ALL": "C.UTF-8"})
    await_frames(lab, "[ruby]", "block in run")
    assert "<main>;run;block in run" in stacks(lab, "--frames", "language")


@pytest.mark.parametrize("name", ["python", "ruby"])
def test_waiting_has_language_frames(lab, name):
    code = {
        "python": "import time\ndef nap():\n time.sleep(0.01)\nwhile 1: nap()",
        "ruby": "def nap = sleep(0.01); loop { nap }",
    }[name]
    lab.start("-e", "off-cpu")
    lab.spawn(DEBIAN[name], "-c" if name == "python" else "-e", code)
    await_frames(lab, f"[{name}]", "*nap")
    naps = [stack for stack in stacks(lab) if "nap;" in stack]
    assert any(re.search(r"^_start;.*nap;.*schedule", stack) for stack in naps), naps


def test_a_stack_that_is_shed_keeps_its_innermost_language_frames(lab):
    """Each copy takes at least 2 KB, so the ring is full well before the daemon goes on."""
    daemon = lab.start("-F", 10000, "--max-memory", "16M")
    lab.spawn("python3", write_busy(lab.dir / "busy.py", "busy"))
    await_frames(lab, "[python]", "busy")
    lab.everprof("mark", "stalled")
    os.kill(daemon, signal.SIGSTOP)
    until = lab.cgroup.cpu_seconds() + 0.3
    wait_until(lambda: lab.cgroup.cpu_seconds() > until, "the ring to fill")
    os.kill(daemon, signal.SIGCONT)
    lab.everprof("mark", "resumed")
    stall = "--since", "stalled", "--until", "resumed"
    report = lab.json("report", *stall)
    assert report["stacks"]["cut_overload"] > 0.1 * report["samples"]
    assert share(user_rows(lab, "symbol", *stall), symbol="busy") > 95


def test_an_unknown_version_has_native_frames_and_a_reason(lab):
    version = int(lab.call("python3", "-c", "import sys; print(sys.hexversion)").stdout)
    symbols = lab.call("objdump", "-T", "/usr/bin/python3").stdout
    address = int(re.search(r"^(\w+) .* Py_Version$", symbols, re.M)[1], 16)
    dump = lab.call(
        "objdump",
        "-sF",
        f"--start-address={address}",
        f"--stop-address={address + 4}",
        "/usr/bin/python3",
    ).stdout
    future = Path(shutil.copy("/usr/bin/python3", lab.dir / "future"))
    with future.open("r+b") as file:
        file.seek(int(re.search(r"file offset: (\w+)", dump)[1], 16))
        file.write((version & ~0xFF0000 | 99 << 16).to_bytes(4, "little"))
    lab.start()
    lab.spawn(future, write_busy(lab.dir / "busy.py", "work"))
    wait_until(lambda: runtimes(lab), "a runtime")
    assert runtimes(lab) == [("python", 1, "this release of Everprof does not know that version")]
    assert re.search(
        r"python 3\.99\.\d+ in 1 process, with only native", lab.everprof("status").stdout
    )
    lab.sample_until(50, "--symbol", PYTHON.loop)
    assert "[python]" not in lab.counts("image")


def test_the_runtimes_can_be_chosen_while_the_daemon_runs(lab):
    config = lab.dir / "everprof.conf"
    config.write_text("runtimes = none\n")
    daemon = lab.start("--config", config)
    lab.spawn(
        shutil.copy("/usr/bin/python3", lab.dir / "renamed"),
        write_busy(lab.dir / "busy.py", "work"),
    )
    lab.sample_until(50, "--symbol", PYTHON.loop)
    assert runtimes(lab) == []
    config.write_text("runtimes = Ruby, php\n")
    os.kill(daemon, signal.SIGHUP)
    wait_until(lambda: runtimes(lab), "a runtime")
    assert runtimes(lab) == [("python", 1, "--runtimes leaves it out")]
    lab.everprof("flush")
    assert "[python]" not in lab.counts("image")
    config.write_text("runtimes = python\n")
    os.kill(daemon, signal.SIGHUP)
    await_frames(lab, "[python]", "work")


def test_without_bpf_a_recording_says_what_is_missing(lab):
    may_sample_as_nobody()
    done = lab.record("python3", PYTHON.install(lab), 30, preexec_fn=become_nobody)
    assert re.search(r"only native frames for python [\d.]+: BPF needs root", done.stderr)
    assert PYTHON.loop in lab.counts("symbol")


def test_garbage_in_one_process_costs_only_its_own_frames(lab):
    impostor = lab.compile("impostor", "shop/false_python.c", "-rdynamic")
    lab.start()
    lab.spawn(impostor)
    lab.spawn("python3", write_busy(lab.dir / "busy.py", "honest"))
    await_frames(lab, "[python]", "honest")

    def is_walked():
        lab.everprof("flush")
        return (
            lab.json("report", "--frames", "language", "--app", "impostor", "--image", "[python]")[
                "samples"
            ]
            > 200
        )

    wait_until(is_walked, "frames of the impostor")
    lab.everprof("stop")
    lab.everprof("check")
    honest = [
        stack
        for stack in stacks(lab, "--frames", "language", "--app", "python3*")
        if "honest" in stack
    ]
    assert honest == ["<module>;honest"]


def test_a_function_matches_across_a_deploy_that_moved_it_and_made_it_slower(lab):
    code = (
        "def render_invoice():\n    for _ in range({}): pass\n"
        "def send_mail():\n    for _ in range(30000): pass\n"
        "while True:\n    render_invoice(); send_mail()\n"
    )
    sides = []
    lab.start()
    for text in code.format(10000), "# a new line\n" + code.format(90000):
        (lab.dir / "app.py").write_text(text)
        process = lab.spawn("python3", lab.dir / "app.py")
        lab.sample_until(600, "--pid", process.pid, "--image", "[python]")
        process.kill()
        sides.append(f"--pid {process.pid}")
    rows = lab.json("diff", "--frames", "language", "--base", sides[0], "--new", sides[1])["rows"]
    (row,) = [row for row in rows if row["symbol"] == "render_invoice"]
    assert row["new"]["percent"] > 2 * row["base"]["percent"] > 0, row


def test_a_script_in_a_container_that_has_gone(lab):
    (lab.dir / "app").mkdir()
    write_busy(lab.dir / "staged.py", "contained")
    lab.start()
    inside = "mount -t tmpfs none app; mv staged.py app/main.py; cp /usr/bin/python3 app"
    inside += "; exec app/python3 app/main.py"
    container = lab.spawn("unshare", "-pfm", "--kill-child", "sh", "-c", inside)
    await_frames(lab, "[python]", "contained")
    container.kill()
    container.wait()
    lab.everprof("stop")
    assert not list((lab.dir / "app").iterdir())
    lab.everprof("archive", "-o", "kept.tar.gz")
    for place in lab.db, "kept.tar.gz":
        listing = lab.everprof("annotate", "--db", place, "--symbol", "contained").stdout
        assert "# contained as it ran" in listing
