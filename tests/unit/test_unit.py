"""Runs each cmocka test, without privileges, so that it counts in the total."""

import re

import pytest

from support import TOP, become_nobody

NAMES = [
    name
    for path in sorted((TOP / "tests/unit").rglob("*_test.c"))
    for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.M)
]


@pytest.mark.parametrize("name", NAMES)
def test_unit(lab, name):
    unit_tests = lab.prefix / "libexec/unit-tests"
    done = lab.call(unit_tests, name, preexec_fn=become_nobody, env={"TMPDIR": str(lab.dir)})
    assert f"[       OK ] {name}\n" in done.stdout
