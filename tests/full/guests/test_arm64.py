"""A cross build in an arm64 guest, whose emulated PMU interrupts. There an instruction takes one
cycle and one nanosecond."""

import re
from collections import Counter

import pytest

from support.guests import new_arm_guest
from support import PROGRAMS, line_of
from support.stacks import check

ENTRY = r"_start;__libc_start_main;[^;]+;main;"
# The emulator runs the CPUs in turns on one clock, and one misses overflows in the other's turn.
ALONE = "taskset 1"


@pytest.fixture(scope="module", name="guest")
def boot(module_lab):
    lab = module_lab
    programs = [
        lab.compile(name, f"{name}.c", "-fno-builtin", *options, compiler="aarch64-linux-gnu-gcc")
        for name, options in (("watched", []), ("stacks", ["-fomit-frame-pointer"]))
    ]
    guest = new_arm_guest(lab, *programs)
    guest.boot(emulation=["-icount", "shift=0,sleep=off"])
    guest.run("echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent")
    return guest


def report(guest, options):
    return guest.json(f"everprof report --format json {options}")


@pytest.fixture(scope="module")
def hard(guest):
    cases = "last_call linkage vdso signalled realigned thread deep"
    # A case fits in the ring, however late the daemon runs. In the first, the period settles.
    said = guest.run(
        f"""{ALONE} everprof start --db d -e cycles -F 300
        for name in plain {cases}; do {ALONE} ./stacks $name; {ALONE} everprof flush --db d; done
        everprof stop --db d"""
    )
    assert "cycles" in said.stdout + said.stderr
    lines = guest.run("everprof export --db d --app stacks").stdout.splitlines()
    found = {case: Counter() for case in cases.split()}
    for line in lines:
        case, stack = line.rsplit(" ", 1)[0].split(";", 1)
        found.get(case, Counter())[stack] += int(line.split()[-1])
    return found


@pytest.mark.parametrize(
    "case,passing,pattern",
    [
        ("last_call", "spin", ENTRY + "last_call;ends_in_a_call;spin_and_exit;spin"),
        ("linkage", "abs@plt|abs", ENTRY + "linkage;abs"),
        ("vdso", "__kernel_clock_gettime", ENTRY + r"vdso;(now;)?\w*clock_gettime"),
        ("signalled", "spin", ENTRY + "signalled;await_signal;interrupted;[^;]+;handler"),
        ("realigned", "spin", ENTRY + "realigned;realign_and_grow;spin"),
        ("thread", "spin", r"[^;]+;[^;]+;thread_main;spin"),
        ("deep", "spin", ENTRY + "deep;(recurse;){600}spin"),
    ],
)
def test_the_daemon_unwinds(hard, case, passing, pattern):
    check(hard[case], passing, pattern, least=5)


def test_instructions_per_cycle_in_a_report_and_an_annotation(guest):
    guest.run(f"{ALONE} everprof record -e cycles,INST_RETIRED -c 10000000 ./watched burn 600")
    # The emulator often notices an overflow of instructions only at the next system call.
    rows = report(guest, "--by app")["rows"]
    assert [row["event"] for row in rows] == ["cycles", "INST_RETIRED"]
    assert rows[0]["weight"] == pytest.approx(6e8, rel=0.2)
    assert rows[1]["ratio"] == pytest.approx(1, abs=0.2) and rows[1]["ratio_to"] == "cycles"
    text = guest.run("everprof annotate --symbol burn --source --assembly").stdout
    assert re.search(r"cycles +% +INST_RETIRED +% +IPC", text) and "watched.c:" in text
    assert re.search(r"\d\.\d\d +(\d\.\d\d +)?0x\w+  (ldr|str|add|cmp|b\.)", text)


def test_events_that_take_turns_are_scaled(guest):
    """There are seven counters."""
    events = ",".join(f"cpu/event=0x11,name=c{n}/" for n in range(14))
    rows = guest.json(f"everprof stat --format json -e {events} ./watched burn 400")["rows"]
    for row in rows:
        assert 30 < row["percent_counted"] < 70 and row["raw_count"] < 3e8
        assert row["count"] == pytest.approx(4e8, rel=0.1)
    assert "scaled up" in guest.run(f"everprof stat -e {events} ./watched burn 50").stdout


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_samples_of_events_that_take_turns_are_scaled(guest, user):
    """A pinned event keeps its counter, so the four others share three."""
    pinned = ",".join(f"cpu/r11,name=p{n}/d" for n in range(4))
    shared = ",".join(f"cpu/r11,name=s{n}/" for n in range(4))
    words = f"--db /tmp/{user} --stacks none -c 2000000 -e {pinned},{shared}"
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    command = f"/usr/local/bin/everprof record {words} /data/watched burn 600"
    guest.run(f"{ALONE} su {user} -c '{command}'")
    for event in report(guest, f"--db /tmp/{user}")["events"]:
        expected = 100 if event["event"][0] == "p" else 75
        assert event["percent_counted"] == pytest.approx(expected, abs=8)
        assert event["weight"] == pytest.approx(6e8, rel=0.13)
    assert "weights are scaled up" in guest.run(f"everprof report --db /tmp/{user}").stdout


def test_throttling_is_recorded(guest):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    share_of_time = "/proc/sys/kernel/perf_cpu_time_max_percent"
    guest.run(
        f"""
        echo 25 >{share_of_time}; echo 250 >{limit}
        everprof record --stacks none -e cycles -c 200000 ./watched burn 200
        echo 100000 >{limit}; echo 0 >{share_of_time}"""
    )
    assert report(guest, "")["events"][0]["throttled"] > 10
    assert "the kernel throttled cycles" in guest.run("everprof report").stdout


def test_watchpoints_of_a_program_and_of_the_kernel(guest):
    guest.run("everprof record -e mem:counter:w,mem:sink:r -c 1 ./watched write 777")
    rows = report(guest, "--by symbol,line")["rows"]
    line = line_of(PROGRAMS / "watched.c", "WRITE")
    assert (rows[0]["symbol"], rows[0]["line"], rows[0]["samples"]) == ("writer", line, 777)
    assert [(row["symbol"], row["samples"]) for row in rows[1:]] == [("often", 1)]
    # It runs with interrupts masked. Elsewhere, one of them can make the kernel report a hit twice.
    watch = "-e mem:yield_task_fair:x ./watched yield 55"
    guest.run(f"everprof record {watch}")
    (line,) = guest.run("everprof export").stdout.splitlines()
    assert re.search(r";main;caller;syscall;el0t_64_sync;.*;do_el0_svc;.*yield_task_fair 55$", line)
    assert "use --cgroup or --all-cpus" in guest.run(f"everprof stat {watch}", status=1).stderr
    assert guest.json(f"everprof stat --all-cpus --format json {watch}")["rows"][0]["count"] == 55


def test_the_list_has_what_this_pmu_has(guest):
    offers = {
        offer["name"]: offer for offer in guest.json("everprof events --format json")["events"]
    }
    assert {"cycles", "instructions", "armv8_pmuv3/cpu_cycles/", "inst_retired"} <= set(offers)
    assert "cache-misses" not in offers
    done = guest.run("everprof record -e cache-misses true", status=1)
    assert "lacks that hardware counter" in done.stderr and "it has cycles" in done.stderr
    vendor = "arm_ac57::cpu_cycles"
    guest.run(f"everprof record --stacks none -c 3000000 -e {vendor}:u,r11 ./watched burn 200")
    rows = report(guest, "--by symbol --limit 1")["rows"]
    hottest = [(row["event"], row["symbol"]) for row in rows]
    assert hottest == [(f"{vendor}:u", "burn"), ("r11", "burn")]
