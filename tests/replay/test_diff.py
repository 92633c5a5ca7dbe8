"""everprof diff, on seeded data."""

import random
import re

import pytest

from support.histories import History, build
from support.perfdata import Recording, map_program

SIDES = ["--base", "--run 1", "--new", "--run 2"]


def test_a_daemons_ranges_are_compared_as_rates(lab):
    process = lab.machine.start().launch(lab.compile("watched", "watched.c")).run("burn", 400)
    lab.everprof("mark", "deploy")
    process.run("reader", 400)
    lab.machine.idle(1.2)
    lab.machine.stop()
    sides = ["--base", "--until deploy", "--new", "--since deploy", "--app", "watched"]
    rows = {row["symbol"]: row for row in lab.json("diff", *sides)["rows"]}
    assert rows["burn"]["cost_change"]["high"] < 0 < rows["reader"]["cost_change"]["low"]
    assert rows["burn"]["unit"] == "cores" and rows["burn"]["new"]["samples"] == 0
    changes = [rows[name]["cost_change"]["value"] for name in ("burn", "reader")]
    assert changes == pytest.approx([-1, 0.25], abs=0.001)


def test_the_caller_that_grew(lab):
    process = lab.machine.start().launch(build(lab))
    for ms in 300, 900:
        process.run("main;f1;f3;f3;f5", ms).run("main;f2;f5", 300).run("main;f4", 200)
        lab.machine.idle(1.1 - ms / 1000)
        lab.everprof("mark", f"at {ms}")
    lab.machine.stop()
    sides = ["diff", "--base", "--until 'at 300'", "--new", "--since 'at 300' --until 'at 900'"]
    cut = "[truncated: frame pointers]"

    def grown(rows):
        return [
            (row["symbol"], row["new"]["samples"], *grown(row.get("callers", [])))
            for row in rows
            if row["cost_change"]["low"] > 0
        ]

    assert grown(lab.json(*sides)["rows"]) == [("f5", 1200)]
    totals = {("main", 1400), ("f5", 1200), ("f1", 900), ("f3", 900)}
    totals.add((cut, 1400))
    assert set(grown(lab.json(*sides, "--total")["rows"])) == totals
    callers = ("f3", 900, ("f1", 900, ("main", 900, (cut, 900))))
    assert grown(lab.json(*sides, "--callers")["rows"]) == [("f5", 1200, callers)]
    assert grown(lab.json(*sides, "--callers", "--symbol", "f3")["rows"]) == [callers]
    assert grown(lab.json(*sides, "--focus", "f1")["rows"]) == [("f5", 900)]
    assert re.search(r"<- f3\n.* <- f1\n", lab.everprof(*sides, "--callers").stdout)
    assert "give one" in lab.everprof(*sides, "--callers", "--total", status=2).stderr


def test_a_sides_own_option_replaces_the_shared_one(lab):
    history = History(lab)
    history.start(build(lab))
    history.live(2).store()
    found = lab.json("diff", "--symbol", "f*", "--base", "", "--new", "--symbol f1", "--all")
    assert [row["symbol"] for row in found["rows"] if row["new"]["samples"]] == ["f1"]
    assert len([row for row in found["rows"] if row["base"]["samples"]]) == 12


def test_the_key_unit_and_the_costs_unit_have_a_field_each(lab):
    program = lab.compile("watched", "watched.c")
    lab.machine.start().launch(program, cgroup="/web.service").run("burn", 400)
    lab.machine.stop()
    (row,) = lab.json("diff", "--base", "", "--new", "", "--all", "--by", "unit")["rows"]
    assert (row["cgroup_unit"], row["unit"]) == ("web.service", "cores")


def simulate(lab, chance, gain=0):
    """Imports 2,000 samples of 50 images. The fourth gains that many points."""
    made = Recording()
    shares = [1 / rank for rank in range(1, 51)]
    shares[3] += sum(shares) * gain / 100
    for image in range(50):
        made.mmap(7, 0x1000 * (image + 1), 0x1000, 0, f"/lib/{image}.so")
    for time, image in enumerate(chance.choices(range(50), shares, k=2000), 1):
        made.sample(time, 0x1000 * (image + 1))
    made.import_into(lab)


@pytest.mark.slow
def test_noise_is_hidden_and_a_change_is_not(lab):
    chance = random.Random(9)
    alarms = 0
    for pair in range(20):
        simulate(lab, chance)
        simulate(lab, chance)
        sides = ["--base", f"--run {2 * pair + 1}", "--new", f"--run {2 * pair + 2}"]
        alarms += bool(lab.json("diff", *sides)["rows"])
    assert alarms <= 2
    assert len(lab.json("diff", *SIDES, "--all")["rows"]) == 50
    assert "No change: 50 rows" in lab.everprof("diff", *SIDES, "--fail-above", 0).stdout
    simulate(lab, chance, gain=8)
    (row,) = lab.json("diff", "--base", "--run 1", "--new", "", "--limit", 1)["rows"]
    assert row["image"] == "/lib/3.so"
    assert row["share_change"]["low"] < 7 < row["share_change"]["high"]


@pytest.mark.parametrize(
    "words,status,said",
    [
        (SIDES[:2], 2, "both sides"),
        ([*SIDES, "--by", "time"], 2, "no time in common"),
        (["--base", "--comm x\\", "--new", ""], 2, "--base: it ends"),
        (["--base", "", "--new", "--sinse 3"], 2, "did you mean '--since'"),
        (["--base", "", "--new", "--comm none"], 1, "--new: it selects no samples"),
        (SIDES, 1, "no event in common"),
    ],
)
def test_refusals(lab, words, status, said):
    for config in (0, 2):
        made = Recording(events=[(1, config)])
        made.sample(1 + config, 1)
        made.import_into(lab)
    done = lab.everprof("diff", *words, status=status)
    assert said in done.stderr and not done.stdout


def test_two_builds_in_two_databases(lab):
    for name, level, samples in (("old", "-O1", 600), ("new", "-O2", 1200)):
        made = Recording(period=500_000)
        symbols = map_program(lab, made, lab.compile(f"app-{name}", "watched.c", level, "-no-pie"))
        for time in range(samples):
            made.sample(10**9 + time, symbols["burn"])
        made.import_into(lab, "--db", f"{name} db")
    sides = ["--base", "--db 'old db'", "--new", '--db "new db"']
    (row,) = lab.json("diff", *sides)["rows"]
    assert (row["symbol"], row["unit"]) == ("burn", "cpu_seconds")
    assert row["image"].endswith("app-new") and row["base"]["samples"] == 600
    assert 0 < row["cost_change"]["low"] < 0.3 < row["cost_change"]["high"]
    done = lab.everprof("diff", *sides, "--fail-above", 20, status=1)
    assert "grew by at least" in done.stderr
    assert re.search(r"\+0\.300 \+-0\.\d+ .* app-new +burn\n", done.stdout)
    lab.everprof("diff", "--base", sides[3], "--new", sides[1], "--fail-above", 5)
