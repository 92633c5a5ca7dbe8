"""Samples of uneven weight, as a counter gives at a frequency. Every output goes by weight."""

import re

import pytest

from support.histories import build
from support.perfdata import Recording, map_program


def record(lab, weights):
    """Imports, for each function, samples of the given weights."""
    made = Recording(events=((0, 0),))
    symbols = map_program(lab, made, build(lab))
    for name, periods in weights.items():
        for made.period in periods:
            made.sample(len(made.records) * 1000, symbols[name] + 4)
    made.import_into(lab)


@pytest.fixture(scope="module")
def uneven(module_lab):
    record(module_lab, {"f1": [9400] * 400, "f2": [400] * 600})
    return module_lab


def test_folded_stacks(uneven):
    folded = uneven.everprof("export", "--format", "folded").stdout
    assert re.findall(r";(f\d) (\d+)", folded) == [("f1", "940"), ("f2", "60")]


def test_llvms_profile(uneven):
    profile = uneven.everprof("export", "--format", "llvm").stdout
    assert re.findall(r"^(f\d):(\d+)", profile, re.M) == [("f1", "940"), ("f2", "60")]


def test_callgrinds_order(uneven):
    uneven.everprof("export", "-o", "callgrind.out")
    listing = uneven.call("callgrind_annotate", "--auto=no", "callgrind.out").stdout
    assert re.findall(r"^ *[\d,]+ \( ?([\d.]+)%.*:(f\d)", listing, re.M)[0] == ("94.00", "f1")


def test_a_few_heavy_samples_prove_no_change(lab):
    """Their share goes from 23% to 38%, but that is from 3 samples to 6."""
    for heavy in (3, 6):
        record(lab, {"f1": [1000] * 2000, "f2": [200_000] * heavy})
    rows = lab.json("diff", "--base", "--run 1", "--new", "--run 2", "--all")["rows"]
    (row,) = [row for row in rows if row["symbol"] == "f2"]
    assert row["cost_change"]["low"] < 0 < row["cost_change"]["high"]
    assert not any(row["significant"] for row in rows)


@pytest.mark.parametrize("ms,is_advised", [(100, False), (200, True)])
def test_cycles_are_advised_where_time_piles_up_behind_disabled_interrupts(lab, ms, is_advised):
    task = lab.machine.start().launch(lab.compile("actor", "actor.c")).run("own_work", 1000)
    task.run("main;vfs_read;_raw_spin_unlock_irqrestore", ms)
    lab.machine.stop()
    assert ("-e cycles" in lab.everprof("report", "--by", "symbol").stderr) == is_advised
