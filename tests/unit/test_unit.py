"""Runs each cmocka test, without privileges, so that it counts in the total."""

import pytest

from support.units import run_unit, unit_names


@pytest.mark.parametrize("name", unit_names("TEST"))
def test_unit(lab, name):
    run_unit(lab, name)
