"""Builds with the compilers, C libraries and headers of other systems, run on this kernel."""

import pytest

from guest import toolchains
from support.systems import check_main_job


@pytest.mark.parametrize(
    "name, loader, has_bpf",
    [("rhel8", "/rhel8/", False), ("rhel9", "/rhel9/", True), ("musl", "/ld-musl-", True)],
)
def test_it_builds_and_does_its_job(lab, name, loader, has_bpf):
    lab.program = getattr(toolchains, name)().install(lab.dir) / "bin/everprof"
    assert loader in lab.call("readelf", "--string-dump=.interp", lab.program).stdout
    check_main_job(lab, has_bpf)
