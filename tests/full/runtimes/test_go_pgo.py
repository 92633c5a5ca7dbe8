"""go build -pgo takes the pprof export, and finds the hot call in it.

Nearly all of several hundred samples are in that call, so chance cannot make another hotter."""

import re

import pytest

from runtimes import runtime
from support import PROGRAMS, line_of

SOURCE = PROGRAMS / "optimised/shapes.go"


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_resolves_the_hot_call(lab, flags):
    env = {"GOCACHE": f"{lab.root}/go-cache", "GOPATH": f"{lab.dir}/go", "CGO_ENABLED": "0"}
    go = runtime("go-nocgo", "1.26", "go")
    lab.call(go, "build", f"-ldflags={flags}", "-o", "shapes", SOURCE, env=env)
    lab.record(lab.dir / "shapes")
    lab.everprof("export", "--app", "shapes", "-o", "default.pgo")
    said = lab.call(go, "build", "-pgo=default.pgo", "-gcflags=-m", SOURCE, env=env).stderr
    place = rf"shapes.go:{line_of(SOURCE, 'hot')}:\d+"
    assert re.search(rf"{place}: PGO devirtualizing .* to \(\*square\).area", said)
