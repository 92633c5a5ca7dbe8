"""How reading commands treat the waiting that the daemon records by default."""

import shutil

import pytest

from support.scripts import Plot


def plant(lab, how="seal", waits=True):
    plot = Plot(lab)
    waiting = [
        ("lock", 800, [plot.main, plot.sort, plot.fault]),
        ("cpu", 100, [plot.main, plot.hash]),
        ("idle", 3000, [plot.main, plot.concat, plot.fault]),
    ]
    return plot.live((5, [plot.main, plot.hash]), waits=waiting * waits, seconds=2).store(how)


def seconds(lab, key, *options):
    return {row[key]: row["cpu_seconds"] for row in lab.rows(key, *options)}


@pytest.mark.parametrize("how", ["seal", "log"])
def test_waiting_changes_no_result_that_does_not_ask_for_it(lab, how):
    commands = [
        "report --format json",
        "report --total",
        "report -e cpu* --by event",
        "export",
        "samples",
        "history --format csv",
    ]

    def results():
        return [lab.everprof(*command.split(), status=None).stdout for command in commands]

    plant(lab, how, waits=False)
    without = results()
    shutil.rmtree(lab.db)
    plant(lab, how)
    assert results() == without
    assert "10 samples" in lab.everprof("check").stdout


def test_waiting_is_grouped_and_selected_by_its_kind(lab):
    plant(lab)
    assert seconds(lab, "wait", "-e", "off-cpu") == {"idle": 6, "lock": 1.6, "cpu": 0.2}
    assert seconds(lab, "wait") == seconds(lab, "wait", "-e", "off-cpu")
    assert seconds(lab, "event", "-e", "off-cpu,cpu-clock") == {"off-cpu": 7.8, "cpu-clock": 0.01}
    assert seconds(lab, "event", "--wait", "lock,cpu") == {"off-cpu": 1.8}
    assert lab.everprof("export", "--wait", "lock").stdout.startswith("app;main;sort;fault")
    assert "did you mean 'lock'" in lab.everprof("report", "--wait", "locks", status=2).stderr


def test_an_archive_keeps_the_waiting(lab):
    plant(lab).everprof("archive", "-o", "night.everprof")
    assert seconds(lab, "event", "--db", "night.everprof") == {"cpu-clock": 0.01}
    assert seconds(lab, "event", "--db", "night.everprof", "--wait", "lock") == {"off-cpu": 1.6}


def test_a_report_says_that_goroutines_wait_unseen(lab):
    plot = Plot(lab)
    plot.live((5, [plot.main]), waits=[("go", 900, [plot.main]), ("lock", 9, [plot.sort])]).store()
    assert "goroutine" in lab.everprof("report", "-e", "off-cpu", "--by", "app").stderr
    assert "goroutine" not in lab.everprof("report", "--by", "app").stderr


def test_without_bpf_the_daemon_samples_the_cpu_alone_and_status_says_why(lab):
    machine = lab.machine.start()
    machine.launch(lab.compile("actor", "actor.c")).run("main;own_work", ms=100)
    status = lab.json("status")
    assert not status["waiting"] and "CAP_BPF" in status["waiting_problem"]
    assert "not recorded: the kernel refuses BPF" in lab.everprof("status").stdout
    machine.stop()
    assert lab.counts("event") == {"cpu-clock": 100}
    assert "only the daemon" in lab.everprof("record", "--waiting", "on", "true", status=2).stderr


@pytest.mark.slow
def test_a_roll_up_keeps_the_stack_of_a_long_wait_that_one_poll_saw(lab):
    plot = Plot(lab)
    plot.second -= 60 * 86400
    plot.live((10**6, [plot.main, plot.hash]), (1, [plot.main, plot.concat, plot.hash]))
    plot.live(waits=[("lock", 60_000, [plot.main, plot.sort, plot.fault])]).store("daemon")
    machine = lab.machine.start()
    machine.idle(3 * 3600)
    machine.stop()
    assert "[pruned];hash 1" in lab.everprof("export").stdout
    assert "main;sort;" in lab.everprof("export", "--wait", "lock").stdout
