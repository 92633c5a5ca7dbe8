"""A program is called what it was started as, and may keep the titles that it gives itself."""

import os
import signal

from support import go_on
from support.lab import EVERY_FAULT


def test_an_app_is_called_what_it_was_started_as(lab):
    program = lab.toucher("check-tool")
    (lab.dir / "bin").mkdir()
    beside, earlier = lab.dir / "server", lab.dir / "earlier"
    elsewhere = lab.dir / "bin/a-name-that-the-kernel-cuts-short"
    for link in (beside, earlier, elsewhere):
        link.symlink_to(program)
    script = lab.dir / "script"
    script.write_text(f"#!/bin/sh\nexec {program} touch 7\n")
    script.chmod(0o755)
    running = lab.waiting(earlier, "name", "renamed", "wait", "touch", 100, "wait")
    daemon = lab.start(*EVERY_FAULT)
    go_on(running)
    lab.run(beside, "touch", 20, "fork", "name", "child", "touch", 30)
    os.kill(daemon, signal.SIGSTOP)  # or it may see the shell before its exec, and name it
    lab.run(script)
    os.kill(daemon, signal.SIGCONT)
    lab.waiting(f"bin/{elsewhere.name}", "touch", 40, "wait")
    lab.everprof("stop")
    expected = {str(earlier): 100, str(beside): 50, str(elsewhere): 40, str(program): 7}
    assert lab.counts("app", "--symbol", "own_work") == expected
    assert lab.counts("app", "--symbol", "own_work", "--app", "check-tool") == expected
    assert lab.counts("app", "--symbol", "own_work", "--app", "server") == {str(beside): 50}
    assert str(script) not in lab.counts("app")


def test_a_script_is_called_by_its_own_path_and_its_interpreter_selects_it_too(lab):
    script = lab.dir / "shop-server"
    script.write_text('#!/usr/bin/perl\n$| = 1; $a .= "x" x 999 for 1..999; print "ready\\n"; <>')
    script.chmod(0o755)
    lab.start(*EVERY_FAULT)
    lab.waiting(script)
    lab.waiting("perl", script)
    lab.everprof("stop")
    assert set(lab.counts("app", "--app", "perl")) == {str(script), "/usr/bin/perl"}


def test_titles_are_kept_only_on_request_and_without_arguments(lab):
    program = lab.toucher()
    title = "postgres: shop [local] SELECT"
    wait = 'print "ready\\n"; <>'
    code = f'$0 = "{title}"; $| = 1; {wait}; $a .= "x" x 999 for 1..999; {wait}'
    server = lab.waiting("perl", "-e", code)
    lab.start(*EVERY_FAULT, "--separate", "title")
    go_on(server)
    lab.waiting(program, "touch", 40, "wait", "secret")
    lab.everprof("stop")
    assert set(lab.counts("title", "--pid", server.pid)) == {title}
    assert lab.counts("title", "--symbol", "own_work") == {str(program): 40}
    assert set(lab.counts("pid", "--title", "postgres: *")) == {server.pid}
    assert title in lab.everprof("report", "--title", "nothing").stderr
    lab.record(program, "touch", 40, options=EVERY_FAULT)
    assert "--separate title" in lab.everprof("report", "--by", "title", status=1).stderr
