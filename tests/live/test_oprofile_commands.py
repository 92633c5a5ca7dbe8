"""OProfile's way to record and report, briefly. tests/full/kernel has the rest."""

from support.lab import await_file_times
from support.oprofile import op, symbols


def test_operf_and_opcontrol_feed_opreport(lab):
    program, where = lab.toucher(), f"--cgroup={lab.cgroup.path}"
    await_file_times()
    op(lab, "operf", where, "-e", "page-faults:1", program, "touch", 100)
    assert symbols(lab)["own_work"] == 100
    op(lab, "opcontrol", f"--session-dir={lab.db}", where, "-e", "page-faults:1", "--start")
    try:
        lab.run(program, "touch", 200)
    finally:
        op(lab, "opcontrol", "--shutdown")
    assert symbols(lab, f"--session-dir={lab.db}")["own_work"] == 200
