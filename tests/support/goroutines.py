"""Go's runtime at work for a goroutine, on its thread's own stack."""

import shutil

from support import PROGRAMS
from support.stacks import check, stacks

WORKER = r"runtime\.goexit[^;]*;main\.main\.func1;(main\.descend;)+"
SWITCH = r"runtime\.systemstack[^;]*;"


def check_goroutines(lab, go, has_cgo):
    """A stack is cut for the moment in which it is exchanged, which is far less than a tenth."""
    env = {"GOCACHE": f"{lab.dir}/cache", "GOPATH": f"{lab.dir}/go", "CGO_ENABLED": f"{has_cgo:d}"}
    names = ["main.go", "with_c.go" if has_cgo else "without_c.go"]
    for name in names:
        shutil.copy(PROGRAMS / "goroutines" / name, lab.dir)
    lab.call(go, "build", "-o", "goroutines", *names, env=env)
    lab.record(lab.dir / "goroutines")
    found = stacks(lab)
    check(found, r"runtime\.copystack", WORKER + r"runtime\.morestack[^;]*;runtime\.new", share=0.9)
    check(found, r"runtime\.Stack\.func1", rf".*;main\.describe;runtime\.Stack;{SWITCH}", share=0.9)
    if has_cgo:
        check(found, "burn", r".*;main\._Cfunc_burn[^;]*;runtime\.cgocall;runtime\.asmcgocall")
