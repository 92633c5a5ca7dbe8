"""`check --upgrade` on a database that the first release wrote."""

import itertools
import random
import shutil
import signal

import pytest

from harness import baseline
from support import BUILD, contents
from support.disks import size_on_disk, small_disk
from support.histories import FUNCTIONS, build
from support.perfdata import CALLCHAIN, IN_USER, USUAL, Recording, map_program

QUESTIONS = [["--by", "time,app,symbol"], ["--by", "pid,address"], ["--callers"]]


@pytest.fixture(scope="module")
def first(module_lab):
    """Gives that release's program, and an hour of its daemon's history in many epochs."""
    lab, top, chance = module_lab, baseline(BUILD), random.Random(1)
    lab.call("make", "-s", "-C", top, "simulate", env={"PATH": "/usr/bin:/bin"})
    made, program = Recording(USUAL | CALLCHAIN), build(lab)
    symbols = {pid: map_program(lab, made, program, pid) for pid in range(10, 40)}
    for number in range(20000):
        pid = chance.choice(list(symbols))
        names = [chance.choice(FUNCTIONS), chance.choice(FUNCTIONS), "main"]
        chain = [symbols[pid][name] + chance.randrange(1, 4) for name in names]
        made.sample(10**9 + number * 1000, chain[0], pid, chain=[IN_USER, *chain])
    (lab.dir / "perf.data").write_bytes(made.as_file())
    lab.call(top / "everprof", "import", "--db", "recording", "perf.data")
    lab.call(top / "simulate", "recording", lab.db, 1, 4, "12M", 1)
    return top / "everprof", lab.db


def answers(lab, program=None):
    words = [program or lab.program, "report", "--format", "csv"]
    return [sorted(lab.call(*words, *asked).stdout.splitlines()) for asked in QUESTIONS]


def test_readers_change_nothing_and_the_first_release_reads_the_result(lab, first):
    shutil.copytree(first[1], lab.db)
    before, size, expected = contents(lab.db), size_on_disk(lab.db), answers(lab, first[0])
    assert answers(lab) == expected and contents(lab.db) == before
    lab.everprof("check", "--upgrade")
    assert list(lab.db.glob("summaries/*")) and size_on_disk(lab.db) < size
    assert answers(lab) == answers(lab, first[0]) == expected
    lab.call(first[0], "check")


@pytest.mark.parametrize("call", ["mkdirat", "fsync", "renameat", "unlinkat"])
def test_a_kill_at_every_step(lab, first, call):
    shutil.copytree(first[1], lab.db)
    expected = lab.json("report", "--by", "time,pid,symbol")
    for step in itertools.count(1):
        shutil.rmtree(lab.db)
        shutil.copytree(first[1], lab.db)
        killing = ["strace", "-o", "trace", "-e", f"inject={call}:signal=KILL:when={step}"]
        status = lab.call(*killing, lab.program, "check", "--upgrade", status=None).returncode
        assert lab.json("report", "--by", "time,pid,symbol") == expected
        lab.everprof("check", "--upgrade")
        assert not list(lab.db.glob("summaries/*.new"))
        if status != -signal.SIGKILL:
            break
    # How many steps there are depends on where the hour of history falls on the clock.
    assert status == 0 and (lab.dir / "trace").read_text().count(f"\n{call}(") == step - 1 > 0


def test_on_a_disk_that_is_nearly_full(lab, first):
    disk = small_disk(lab, "32m")
    shutil.copytree(first[1], lab.db)
    expected = answers(lab)
    filler = disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(disk).free - (64 << 10)))
    said = lab.everprof("check", "--upgrade", status=1).stderr
    assert "No space left" in said and "no sample was lost" in said
    assert answers(lab) == expected
    with open(filler, "r+b") as file:
        file.truncate(filler.stat().st_size - (1 << 20))
    lab.everprof("check", "--upgrade")
    assert answers(lab) == expected
