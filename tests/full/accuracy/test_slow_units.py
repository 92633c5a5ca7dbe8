"""The cmocka tests that take too long for the gate."""

import pytest

from support.units import run_unit, unit_names


@pytest.mark.parametrize("name", unit_names("SLOW_TEST"))
def test_unit(lab, name):
    run_unit(lab, name)
