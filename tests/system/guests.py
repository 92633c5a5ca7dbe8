"""A guest for a lab."""

import sys

from support import TOP

sys.path.append(str(TOP / "tests"))

from guest import Guest  # noqa: E402


def new_guest(lab, installed=True):
    """Not booted yet. It has the lab's Everprof, and ends with the lab."""
    guest = Guest(lab.dir, lab.prefix if installed else None)
    lab.exits.callback(guest.cut_power)
    return guest
