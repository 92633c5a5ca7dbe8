"""Every test is in exactly one area of tests/areas, and so in exactly one tier."""

import re

from support import TOP
from support.tiers import areas_of, read_areas

TESTS = TOP / "tests"


def files_with(pattern, glob):
    return {path for path in TESTS.rglob(glob) if re.search(pattern, path.read_text(), re.M)}


def test_each_file_of_tests_is_in_one_area_under_a_name_that_pytest_collects():
    files = files_with(r"^ *def test", "*.py")
    assert len(files) > 50
    for path in files:
        assert path.name.startswith("test_") and len(areas_of(path)) == 1, path


def test_each_area_has_tests_and_a_tier():
    for area in read_areas():
        assert area.tier in ("gate", "full")
        assert area.build == "sanitize" or not area.is_in_gate
        for path in area.directories:
            assert path.is_file() or list(path.glob("test_*.py")), path


def test_each_unit_test_is_where_the_gate_looks_for_it():
    assert files_with(r"^\s*(SLOW_)?TEST\(", "*.c") == set(TESTS.glob("unit/**/*_test.c"))
