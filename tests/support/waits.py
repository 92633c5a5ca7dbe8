"""Threads that wait in known ways, and what the daemon's polls make of them."""

from support import matching, wait_until

ON = ("--waiting", "on", "-F", 99)


def block(lab, how, seconds=600, threads=1, before=(), **options):
    """Starts tests/programs/waits/blocked.c, in a program that is called as it waits."""
    program = lab.compile(how, "waits/blocked.c")
    return lab.waiting(*before, program, how, seconds, threads, **options)


def waited(process):
    """The seconds that its threads were off their CPUs, by their own clocks."""
    return float(process.communicate()[0])


def rows(lab, *options, keys="wait,symbol"):
    return lab.json("report", "--total", "--by", keys, *options)["rows"]


def seconds(found, **keys):
    return sum(row["total_cpu_seconds"] for row in matching(found, keys))


def await_waits(lab, kinds, *options):
    """`kinds` has the kind of wait for each function."""

    def has_all():
        lab.everprof("flush")
        found = rows(lab, *options)
        return all(seconds(found, wait=kind, symbol=name) for name, kind in kinds.items())

    wait_until(has_all, f"the waits {kinds}")
