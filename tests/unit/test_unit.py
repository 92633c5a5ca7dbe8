"""Runs each cmocka test, without privileges, so that it counts in the total."""

import pytest

from support.units import run_unit, unit_names

SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in unit_names("SLOW_TEST")]


@pytest.mark.parametrize("name", unit_names("TEST") + SLOW)
def test_unit(lab, name):
    run_unit(lab, name)
