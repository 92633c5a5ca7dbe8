"""Go, and the maps and jitdumps of node and Java, in each of their supported versions.

A hot function has more than nine tenths of about 1,000 samples or more. A bound of 80% is then ten
standard deviations away, so chance raises no false alarm."""

from pathlib import Path

import pytest

from runtimes import runtime
from support import PROGRAMS, line_of, share
from support.goroutines import check_goroutines
from support.stacks import check, stacks

NODE = ["debian", "20", "22", "24", "26"]
JAVA = ["debian", "21", "25"]
BY_MAPS = ["--runtimes", "none"]
GO = ["debian", "1.22", "1.26"]


def assert_is_named(lab, name):
    rows = lab.rows("symbol", "--image", "[jit]")
    assert sum(row["percent"] for row in rows if name in str(row["symbol"])) > 80
    assert share(rows, symbol=None) < 2


def forget_maps(lab):
    for pid in lab.counts("pid"):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("version", NODE)
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(lab, flag, version):
    """If V8 optimised the script's own loop, it could inline hotLoop, which a map cannot show."""
    source = PROGRAMS / "busy.js"
    node = runtime("nodejs", version, "node")
    lab.record(node, flag, "--no-use-osr", source, options=[*BY_MAPS, "--slice", "500ms"])
    forget_maps(lab)
    for dump in lab.dir.glob("jit-*.dump"):
        dump.unlink()
    assert_is_named(lab, "hotLoop")
    if flag == "--perf-prof":
        rows = lab.rows("line", "--symbol", "*hotLoop*")
        assert share(rows, file=str(source), line=line_of(source, "HOT")) > 80
        assert "sum * 31" in lab.everprof("annotate", "--source", "--assembly").stdout


@pytest.mark.parametrize("version", NODE)
def test_frame_pointers_carry_on_through_jit_code_and_back_into_c(lab, version):
    script = """function inner(n) { let x = 0; while (n--) x += Math.sqrt(n); return x }
        function outer() { for (const end = Date.now() + 2000; Date.now() < end;) inner(1e5) }
        outer()"""
    flags = ["--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack"]
    lab.record(
        runtime("nodejs", version, "node"), *flags, "-e", script, options=[*BY_MAPS, "-F", 999]
    )
    forget_maps(lab)
    callers = r"_start;.*node::Start.*outer [^;]*;[^;]*inner "
    check(stacks(lab), r"[^;]*\binner [^;]*", callers, share=0.9)


@pytest.mark.parametrize("version", JAVA)
def test_java(lab, version):
    lab.call("javac", "-d", ".", PROGRAMS / "Busy.java")
    java = runtime("openjdk", version, "java")
    lab.start("--slice", "500ms", "--stacks", "fp")
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    flags.append("-XX:CompileCommand=dontinline,Busy::hotLoop")
    # In a container, into whose /tmp the runtime is mounted: it may lie below the machine's.
    home = java.resolve().parents[1]
    script = f"""mkdir jdk; mount --rbind {home} jdk; mount -t tmpfs none /tmp; cp *.class /tmp
        mkdir /tmp/jdk; mount --no-canonicalize --rbind jdk /tmp/jdk; cd /tmp
        exec jdk/bin/java {' '.join(flags)} Busy"""
    lab.run("unshare", "-pfm", "--kill-child", "--mount-proc", "sh", "-ec", script)
    lab.everprof("stop")
    assert_is_named(lab, "Busy.hotLoop")


@pytest.mark.parametrize("version", GO)
def test_stripped_go(lab, version):
    env = {"GOCACHE": f"{lab.dir}/cache", "GOPATH": f"{lab.dir}/go", "CGO_ENABLED": "0"}
    go = runtime("go-nocgo", version, "go")
    lab.call(go, "build", "-ldflags=-s -w", "-o", "gopher", PROGRAMS / "gopher.go", env=env)
    lab.record(lab.dir / "gopher", "spin")
    start = r"runtime\.goexit[^;]*;runtime\.main;main\.main;"
    check(stacks(lab), r"main\.leaf", start + r"main\.middle;main\.leaf", share=0.97)
    assert share(lab.rows("file", "--symbol", "main.leaf"), file="gopher.go") == pytest.approx(100)


@pytest.mark.parametrize("version", GO)
def test_go_keeps_its_callers_on_the_threads_own_stack(lab, version):
    check_goroutines(lab, runtime("go-nocgo", version, "go"), has_cgo=False)


@pytest.mark.parametrize(
    "version,option", [("3.12", "perf"), ("3.13", "perf_jit"), ("3.14", "perf")]
)
def test_the_trampolines_of_python_cut_no_stack(lab, version, option):
    script = "def inner():\n for _ in range(3 * 10**7): pass\ndef outer(): inner()\nouter()"
    lab.record(runtime("python", version, "python"), "-X", option, "-c", script, options=BY_MAPS)
    for pid in lab.counts("pid"):
        Path(f"/tmp/jit-{pid}.dump").unlink(missing_ok=True)
    forget_maps(lab)
    check(stacks(lab), "py::inner[^;]*", "_start;.*;py::outer.*;py::inner", least=100)
