"""Summaries give exactly the answers of a full scan. tests/unit/db/summary_test.c asks more."""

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
    lab.everprof("check", "--upgrade")


def without_summaries(lab):
    shutil.copytree(lab.db, lab.dir / "bare")
    shutil.rmtree(lab.dir / "bare/summaries")
    return lab.dir / "bare"


def questions(chance, since, until, steps, count):
    for _ in range(count):
        ends = sorted(chance.sample(range(since - 2, until + 2), 2))
        words = ["--run", "all", *chance.choice(FILTERS)]
        words += chance.choice([[], ["--since", f"@{ends[0]}"], ["--until", f"@{ends[1]}"]])
        keys = chance.sample(KEYS, chance.randint(1, 3))
        step = ["--step", chance.choice(steps)] * ("time" in keys)
        view = [] if "time" in keys else chance.choice([[], ["--total"], ["--callers"]])
        yield ["report", "--format", "json", "--by", ",".join(keys), *step, *view, *words]


def check_agreement(lab, asked):
    bare = without_summaries(lab)
    for words in asked:
        ours, theirs = (lab.everprof(*words, "--db", db, status=None) for db in (lab.db, bare))
        assert ours.returncode == theirs.returncode, words
        assert ours.stdout == theirs.stdout.replace(str(bare), str(lab.db)), words
    lab.everprof("check")


@pytest.mark.slow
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
    check_agreement(lab, questions(chance, START, START + 18, ["1s", "5s", "1h"], 10))


@pytest.mark.slow
def test_debuginfod_costs_the_summaries_by_function_only_if_it_has_names(lab):
    programs = [build(lab), build(lab, "worker", 2)]
    shown = [programs[0], shutil.copy(programs[1], lab.dir / "worker")]
    build_id = lab.call("readelf", "-n", programs[1]).stdout.split("Build ID: ")[1].split()[0]
    split_off(lab, shown[1], lab.dir / "hidden/worker.debug")
    store(lab, programs, random.Random(1), START, shown)
    shutil.copytree(lab.db, lab.dir / "no-rows")
    for path in lab.dir.glob("no-rows/epochs/*/*.samples"):
        path.write_bytes(b"")

    def ask(cache, *words):
        env = {"DEBUGINFOD_URLS": (lab.dir / "site").as_uri(), "DEBUGINFOD_CACHE_PATH": cache}
        report = lab.json("report", "--by", "app,symbol,time", "--step", "1s", *words, env=env)
        assert not report["partial"]
        return report["rows"]

    unnamed = lab.rows("app,symbol,time", "--step", "1s")
    assert ask(f"{lab.dir}/cache1", "--db", "no-rows") == unnamed
    (lab.dir / "site/buildid" / build_id).mkdir(parents=True)
    shutil.copy(lab.dir / "hidden/worker.debug", lab.dir / "site/buildid" / build_id / "debuginfo")
    for words in [], ["--symbol", "f1"]:
        named = lab.rows("app,symbol,time", "--step", "1s", "--debug-dir", "hidden", *words)
        assert ask(f"{lab.dir}/cache2", *words) == named and all(row["symbol"] for row in named)


def test_a_summary_is_read_in_place_of_the_rows_and_the_other_way_round(lab):
    store(lab, [build(lab), build(lab, "worker", 2)], random.Random(1), START)
    asked = [["--by", "app,symbol"], ["--by", "time,image", "--step", "1s"]]
    expected = [lab.json("report", *words) for words in asked]
    # The start of a file of summaries is read only after the query has been planned.
    for pattern, spoilt in ("epochs/*/*.samples", -1), ("summaries/*", -1), ("summaries/*", 13):
        saved = {path: path.read_bytes() for path in lab.db.glob(pattern)}
        for path, content in saved.items():
            changed = bytearray(content)
            changed[spoilt] ^= 1
            path.write_bytes(changed)
        assert [lab.json("report", *words) for words in asked] == expected
        assert "damaged: " in lab.everprof("check", status=1).stdout
        for path, content in saved.items():
            path.write_bytes(content)


def test_a_daemon_joins_and_summarises_by_itself(lab):
    """Under this cap, a log is sealed after a few of these slices."""
    chance = random.Random(1)
    machine = lab.machine.start("--max-size", "4M")
    process = machine.launch(lab.compile("actor", "actor.c"))
    frames = [f"{name}+{offset}" for name in ("own_work", "act") for offset in range(64)]
    stacks = [";".join(chance.choices(frames, k=100)) for _ in range(300)]
    for _ in range(10):
        for stack in stacks:
            process.cause("cpu-clock", 10**6, stack, is_awaited=False)
        machine.idle(10)
    machine.flush()
    before, expected = len(list(lab.db.glob("epochs/*"))), lab.counts("symbol")
    assert "by itself" in lab.everprof("check", "--upgrade", status=1).stderr
    machine.idle(3600)
    assert before > 2 and len(list(lab.db.glob("summaries/epoch-*"))) == 1
    assert list(lab.db.glob("summaries/hour-*"))
    assert lab.counts("symbol") == expected
    lab.everprof("check")
    lab.everprof("reset", "--yes")
    assert not list(lab.db.glob("summaries/*"))
