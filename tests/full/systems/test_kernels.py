"""The kernels of Debian 11 and 13, in guests. The area `guests` runs that of Debian 12."""

import re

import pytest

from guest import Archive, Kernel
from support import wait_until
from support.guests import new_guest

WHOLE = r"^actor;_start;.*;outer;middle;own_work \d"


@pytest.mark.parametrize("suite", ["bullseye", "trixie"])
def test_the_daemon_finds_callers_and_names_the_kernel(lab, suite):
    guest = new_guest(lab)
    guest.kernel = Kernel(Archive(suite=suite))
    guest.add_program("/usr/lib/x86_64-linux-gnu/libbpf.so.1", "/usr/lib/libbpf.so.1")
    guest.add_program("/usr/bin/nice", "/usr/bin/nice")
    guest.add_program(lab.compile("actor", "actor.c"))
    guest.boot(cpus=1)
    # With a rate, there is no cap on CPU time, which an emulated daemon would exceed.
    guest.run("everprof start -F 99; nice -n 19 ./actor nest 900 & echo $! >job")

    def has_both():
        folded = guest.run("sleep 2; everprof flush; everprof export").stdout
        return re.search(WHOLE, folded, re.M) and "do_syscall_64" in folded

    wait_until(has_both, "a whole stack and a function of the kernel", 600)
    guest.run("kill $(cat job); everprof stop; everprof check")
