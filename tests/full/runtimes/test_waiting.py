"""What polls can show of Go, whose goroutines wait without a thread."""

from runtimes import runtime
from support.waits import ON, await_waits

GO = """
package main
import "syscall"
func rest() { syscall.Nanosleep(&syscall.Timespec{Sec: 600}, nil) }
func main() { go rest(); <-make(chan int) }
"""


def test_go_shows_system_calls_and_says_what_it_cannot_show(lab):
    (lab.dir / "main.go").write_text(GO)
    go = runtime("go-nocgo", "debian", "go")
    lab.call(go, "build", "-o", "shop", "main.go", env={"GOCACHE": f"{lab.dir}/cache"})
    lab.start(*ON)
    lab.spawn(lab.dir / "shop")
    await_waits(lab, {"main.rest": "idle", "runtime.notesleep": "go"})
    assert "goroutine" in lab.everprof("report", "--by", "wait").stderr
