"""Headers and warnings leave room for the answer, and still say what was lost."""

import pytest

from support import elf


@pytest.fixture(scope="module")
def stripped(module_lab):
    """Six programs without symbols, and one with, which is the hottest."""
    lab = module_lab
    named = lab.compile("named", "actor.c")
    shares = {"large": 300, "second": 200, "third": 50, "fourth": 40, "fifth": 30, "tiny": 2}
    for name in shares:
        lab.call("strip", "-o", name, named)
        with open(lab.dir / name, "a") as file:
            file.write(name)
    machine = lab.machine.start()
    machine.launch(named).run(ms=400)
    for name, ms in shares.items():
        machine.launch(lab.dir / name, symbols=elf.symbols(named)).run(ms=ms)
    machine.stop()
    return lab


def warnings(lab, *options):
    return lab.everprof("report", "--by", "image,symbol", *options).stderr.splitlines()


def test_images_with_a_small_share_are_folded_into_one_warning(stripped):
    large, second, rest = warnings(stripped)
    assert "large has no symbols" in large and "second has no symbols" in second
    assert "3 more images lack symbols for 12% of the samples (third, fourth, fifth)" in rest
    (alone,) = warnings(stripped, "--image", "fifth")[:-1]  # the last is on so few samples
    assert "fifth has no symbols: install its debug package" in alone


def test_only_the_rows_that_are_shown_get_warnings(stripped):
    assert not warnings(stripped, "--limit", 1)
    (only,) = warnings(stripped, "--threshold", 25)
    assert "large has no symbols" in only
    (only,) = warnings(stripped, "--limit", 2, "--format", "json")
    assert "large has no symbols" in only


def test_a_header_has_two_lines_whatever_there_is_to_say(lab):
    program = lab.compile("actor", "actor.c")
    for _ in range(2):
        lab.machine.record(program, ms=2000)
        lab.machine.idle(600)
    source, counts = lab.everprof("report").stdout.split("\n\n")[0].splitlines()
    assert "cpu-clock at 1,000 Hz" in source
    assert counts.startswith("4,000 samples, 0 lost") and "sampling was on for" in counts
    sides = lab.everprof("diff", "--base", "--app actor", "--new", "--app actor").stdout
    base, new = sides.split("\n\n")[0].splitlines()
    assert base.startswith("Base: ") and new.startswith("New: ") and counts in new
