"""CPU time that is not a process's, and time for which the kernel gives no sample."""

import pytest

WAITING = "do_idle;default_idle"
RECEIVING = f"{WAITING};handle_softirqs;net_rx_action"


@pytest.mark.parametrize("stacks", ["none", "fp", "unwind"])
def test_an_idle_cpu_counts_while_it_serves_interrupts(lab, stacks):
    idle = lab.machine.start("--stacks", stacks).idle_task()
    idle.run(WAITING, 500).run(RECEIVING, 200).run(f"{WAITING};handle_softirqs", 30)
    lab.machine.stop()
    assert lab.counts("symbol") == {"net_rx_action": 200, "handle_softirqs": 30}
    assert lab.counts("comm") == {"swapper": 230}
    assert lab.json("report")["events"][0]["skipped"] == 0


def test_the_modifier_leaves_the_idle_task_out(lab):
    lab.machine.start("-e", "cpu-clock:i").idle_task().run(RECEIVING, 200)
    lab.machine.launch(lab.compile("actor", "actor.c")).run("own_work", 50)
    lab.machine.stop()
    assert lab.counts("symbol") == {"own_work": 50}
    assert lab.json("report")["events"][0]["skipped"] == 0


def test_periods_that_a_late_timer_missed_are_counted(lab):
    task = lab.machine.start().launch(lab.compile("actor", "actor.c")).run("own_work", 187)
    task.freeze("own_work", 113.5)
    lab.machine.idle(1)
    lab.machine.stop()
    (event,) = lab.json("report")["events"]
    assert (event["samples"], event["skipped"]) == (188, 112)
    assert "skipped 112 samples" in lab.everprof("report").stdout


def test_samples_that_found_the_ring_full_are_not_skipped_too(lab):
    task = lab.machine.start().launch(lab.compile("actor", "actor.c"))
    with lab.machine.stalled():
        task.run("own_work", 30_000)
    task.run("own_work", 1000)
    lab.machine.stop()
    (event,) = lab.json("report")["events"]
    assert event["lost_ring"] and event["samples"] + event["lost_ring"] == 31_000
    assert event["skipped"] == 0
