"""Finds and runs the cmocka tests."""

import re

from support import TOP, become_nobody


def unit_names(macro):
    return [
        name
        for path in sorted((TOP / "tests/unit").rglob("*_test.c"))
        for name in re.findall(rf"^{macro}\((\w+)\)", path.read_text(), re.M)
    ]


def run_unit(lab, name):
    unit_tests = lab.prefix / "libexec/unit-tests"
    done = lab.call(unit_tests, name, preexec_fn=become_nobody, env={"TMPDIR": str(lab.dir)})
    assert f"[       OK ] {name}\n" in done.stdout
