"""Summaries give exactly the answers of a full scan."""

import os
import random
import shutil

import pytest

from support.histories import FUNCTIONS, build
from support.naming import split_off
from support.perfdata import CALLCHAIN, IN_USER, USUAL, Recording, map_program

START = 1_700_000_000
KEYS = ["app", "comm", "image", "symbol", "time", "event"]
FILTERS = [[], [], ["--symbol", "f[1-4]"], ["--app", "worker"], ["--image", "server"]]


def store(lab, programs, chance, start, shown=(None, None)):
    """Six seconds of many processes, at many addresses of a few functions."""
    made = Recording(USUAL | CALLCHAIN)
    symbols = {n: map_program(lab, made, programs[n % 2], n, shown[n % 2]) for n in range(10, 70)}
    for number in range(30000):
        pid = chance.choice(list(symbols))
        names = [chance.choice(FUNCTIONS), *chance.choice([[], ["f0"], ["f1"]]), "main"]
        chain = [symbols[pid][name] + chance.randrange(1, 4) for name in names]
        last = 10**9 + number * 200_000
        made.sample(last, chain[0], pid, chain=[IN_USER, *chain])
    path = lab.dir / f"{start}.data"
    path.write_bytes(made.as_file())
    os.utime(path, ns=(0, start * 10**9 + last))
    lab.everprof("import", path.name)


def without_summaries(lab):
    shutil.copytree(lab.db, lab.dir / "bare")
    kinds = {path.name for path in lab.dir.glob("bare/epochs/*/summary-*")}
    assert kinds == {"summary-functions", "summary-slices"}
    for path in lab.dir.glob("bare/epochs/*/summary-*"):
        path.unlink()
    return lab.dir / "bare"


def questions(chance, since, until, steps, count):
    for _ in range(count):
        ends = sorted(chance.sample(range(since - 2, until + 2), 2))
        words = ["--run", "all", *chance.choice(FILTERS)]
        words += chance.choice([[], ["--since", f"@{ends[0]}"], ["--until", f"@{ends[1]}"]])
        keys = chance.sample(KEYS, chance.randint(1, 3))
        step = ["--step", chance.choice(steps)] * ("time" in keys)
        yield ["report", "--format", "json", "--by", ",".join(keys), *step, *words]


def check_agreement(lab, asked):
    bare = without_summaries(lab)
    for words in asked:
        ours, theirs = (lab.everprof(*words, "--db", db, status=None) for db in (lab.db, bare))
        assert ours.returncode == theirs.returncode != 2, words
        assert ours.stdout == theirs.stdout.replace(str(bare), str(lab.db)), words
    lab.everprof("check")


@pytest.mark.parametrize("names_come_late", [False, True])
def test_random_questions_get_the_same_answers(lab, names_come_late):
    chance, programs = random.Random(names_come_late), [build(lab), build(lab, "worker", 2)]
    shown = [programs[0], shutil.copy(programs[1], lab.dir / "worker")]
    if names_come_late:
        split_off(lab, shown[1], lab.dir / "hidden/worker.debug")
    for run in range(2):
        store(lab, programs, chance, START + 10 * run, shown)
    if names_come_late:
        assert None in lab.counts("symbol")
        shutil.move(lab.dir / "hidden/worker.debug", lab.dir)
    assert None not in lab.counts("symbol")
    check_agreement(lab, questions(chance, START, START + 18, ["1s", "5s", "1h"], 25))


def test_a_summary_is_read_in_place_of_the_rows_and_the_other_way_round(lab):
    store(lab, [build(lab), build(lab, "worker", 2)], random.Random(1), START)
    asked = [["--by", "app,symbol"], ["--by", "time,image", "--step", "1s"]]
    expected = [lab.json("report", *words) for words in asked]
    for pattern in "*.samples", "summary-*":
        saved = {path: path.read_bytes() for path in lab.db.glob(f"epochs/*/{pattern}")}
        for path, content in saved.items():
            path.write_bytes(content[:-1])
        assert [lab.json("report", *words) for words in asked] == expected
        assert "damaged: " in lab.everprof("check", status=1).stdout
        for path, content in saved.items():
            path.write_bytes(content)
