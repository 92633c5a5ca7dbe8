"""What the daemon records of each service beside its samples, on the real kernel."""

import signal

from harness import limited
from support import wait_until

HOLDER = """
import sys
held = b"x" * (int(sys.argv[1]) << 20)
print("ready", flush=True)
sys.stdin.readline()
while True:
    held += b"x" * int(sys.argv[2])
"""


def weights(lab, event, *selection):
    lab.everprof("flush")
    result = lab.json("report", "-e", event, "--by", "app", *selection)
    return sum(row["weight"] for row in result["rows"]), result


def test_memory_and_a_kill_are_counted_for_their_service(lab):
    lab.start("--slice", "1h")
    with limited(lab.cgroup, "memory", 150 << 20) as enter:
        holder = lab.waiting("/usr/bin/python3", "-c", HOLDER, 50, 1 << 30)
        enter(holder.pid)
        lab.everprof("mark", "held")
        weight, result = weights(lab, "memory-used", "--since", "held")
        assert 50 < weight / 1024 / (result["until"] - result["since"]) < 70
        assert not weights(lab, "oom-kills")[0]
        holder.communicate("\n")
        assert holder.returncode == -signal.SIGKILL
    count, result = weights(lab, "oom-kills")
    assert count == 1 and "python3" in result["rows"][0]["app"]
    assert lab.json("changes")["incidents"][0]["kind"] == "oom"
    lab.everprof("mark", "gone")
    assert not weights(lab, "memory-used", "--since", "gone")[0]
    assert [event["event"] for event in lab.json("report")["events"]] == ["cpu-clock"]
    assert lab.json("status")["samples"] == lab.json("report")["samples"]


def test_throttling_is_what_the_kernel_counted(lab):
    def throttled():
        counts = dict(line.split() for line in stat.read_text().splitlines())
        return int(counts.get("throttled_time", 0)) or 1000 * int(counts.get("throttled_usec", 0))

    with limited(lab.cgroup, "cpu", 5000) as enter:
        spinner = lab.waiting("/usr/bin/python3", "-c", HOLDER, 0, 0)
        stat = enter(spinner.pid) / "cpu.stat"
        lab.start("--slice", "1h")
        print(file=spinner.stdin, flush=True)
        lab.sample_until(1)
        before = throttled()
        wait_until(lambda: throttled() > before + 3e8, "the throttling")
        least = throttled() - before
        stored, _ = weights(lab, "throttled")
        assert least <= stored <= throttled()
        spinner.kill()
        spinner.wait()
    assert "no service had any" in lab.everprof("report", "-e", "oom-kills").stderr
