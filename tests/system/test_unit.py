"""Runs each cmocka test, without privileges, so that it counts in the total."""

import re
import shutil

import pytest

from support import BUILD, TOP, become_nobody

NAMES = [
    name
    for path in sorted((TOP / "tests/unit").glob("*_test.c"))
    for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.M)
]


@pytest.fixture(scope="module")
def unit_tests(module_lab):
    return shutil.copy(BUILD / "unit-tests", module_lab.prefix / "libexec")


@pytest.mark.parametrize("name", NAMES)
def test_unit(lab, unit_tests, name):
    done = lab.call(unit_tests, name, preexec_fn=become_nobody, env={"TMPDIR": str(lab.dir)})
    assert f"[       OK ] {name}\n" in done.stdout
