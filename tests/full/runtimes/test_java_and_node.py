"""The frames of HotSpot and V8, in every version, tier and collector."""

from pathlib import Path

import pytest

from runtimes import runtime
from support.languages import JAVA, JAVASCRIPT, await_frames, check_shop
from support.stacks import stacks

ONLY_OURS = ["-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,shop.*::*"]
JAVA_MODES = {
    "default": [],
    "interpreter": ["-Xint", "-XX:+UseSerialGC"],
    # Each class that the program makes is compiled, and its code is freed when it is unloaded.
    "c1": [
        *ONLY_OURS,
        "-XX:TieredStopAtLevel=1",
        "-XX:ReservedCodeCacheSize=8m",
        "-XX:+UseParallelGC",
    ],
    "c2": [*ONLY_OURS, "-XX:-TieredCompilation", "-XX:ReservedCodeCacheSize=8m", "-XX:+UseG1GC"],
    "zgc": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-XX:+PreserveFramePointer"],
}
NODE_MODES = {
    "default": [],
    "ignition": ["--max-optimized-bytecode-size=0", "--no-sparkplug", "--no-opt"],
    "sparkplug": ["--always-sparkplug", "--no-opt"],
    "turbofan": ["--interrupt-budget=1000"],
}


@pytest.mark.parametrize(
    "version, mode",
    [
        (version, mode)
        for version in ("8", "11", "debian", "21", "25")
        for mode in JAVA_MODES
        if (version, mode) != ("8", "zgc")
    ],
)
def test_java(lab, version, mode):
    java = runtime("openjdk", version, "java")
    lacking = [] if version in ("21", "25") else ["virtual"]
    seen = check_shop(lab, JAVA, java, "-Xmx64m", *JAVA_MODES[mode], lacking=lacking)
    (found,) = [each["version"] for each in seen if each["name"] == "java"]
    assert found.split(".")[0] == version.replace("debian", "17")


@pytest.mark.parametrize("version", ["18", "20", "22", "24", "26"])
@pytest.mark.parametrize("mode", NODE_MODES)
def test_node(lab, version, mode):
    flags = NODE_MODES[mode]
    if int(version) >= 22:
        flags = {
            "ignition": ["--max-opt=0"],
            "sparkplug": ["--max-opt=1", "--always-sparkplug"],
            "turbofan": ["--no-maglev", "--invocation-count-for-turbofan=5"],
        }.get(mode, flags)
    if version == "24":  # its Maglev records no positions
        flags = [*flags, "--no-maglev"]
    seen = check_shop(lab, JAVASCRIPT, runtime("nodejs", version, "node"), *flags)
    (found,) = [each["version"] for each in seen if each["name"] == "javascript"]
    assert found.split(".")[0] == version


@pytest.mark.parametrize("version", ["24", "26"])
def test_maglev(lab, version):
    """In node 24, it records neither lines nor what it has inlined."""
    flags = ["--max-opt=2", "--invocation-count-for-maglev=2", "--no-concurrent-recompilation"]
    flags += ["--no-maglev-inlining"] * (version == "24")
    node = runtime("nodejs", version, "node")
    check_shop(lab, JAVASCRIPT, node, *flags, has_lines=version != "24")


@pytest.mark.parametrize("version", ["20", "22"])
def test_a_running_node_whose_library_is_mapped_twice(lab, version):
    """V8 maps its builtins again beside the compiled code. Objects of many shapes send each load
    there, so samples fall in that copy. The lines of baseline code need a table in the library."""
    code = """const all = Array.from({length: 50}, (_, n) => ({['p' + n]: 1, x: n}));
        function load() { let s = 0; for (let n = 0; n < 5000; n++) s += all[n % 50].x; return s }
        function caller(times) { while (times--) load() }
        caller(2000); require('fs').writeSync(1, 'ready\\n'); for (;;) caller(1000)"""
    node = runtime("nodejs", version, "node")
    process = lab.waiting(node, "--always-sparkplug", "--no-opt", "--no-maglev", "-e", code)
    mappings = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    assert len([line for line in mappings if "r-xp" in line and "libnode" in line]) == 2
    lab.start()
    lab.sample_until(500, "--image", JAVASCRIPT.image)
    rows = lab.rows("symbol,line", "--image", JAVASCRIPT.image)
    right = sum(row["samples"] for row in rows if (row["symbol"], row["line"]) == ("load", 2))
    assert right > 0.9 * sum(row["samples"] for row in rows), rows


def test_a_map_beside_the_walker_gives_no_name_twice(lab):
    check_shop(lab, JAVASCRIPT, "node", "--perf-basic-prof")
    for pid in lab.counts("pid"):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert not [stack for stack in stacks(lab) if stack.split(";").count("spin") > 1]
    assert [stack for stack in stacks(lab, "--frames", "native") if "spin" in stack]


@pytest.mark.parametrize("is_flushed", [True, False])
def test_nodes_dump_names_only_the_samples_that_it_has_been_written_past(lab, is_flushed):
    """The regular expressions push the loop's code out of the buffer before it runs for long."""
    script = """function hot(n) { let sum = 0; while (n--) sum = (sum * 31 + n) | 0; return sum }
        for (let i = 0; i < 5000; i++) hot(1000);
        for (let i = 0; i < 100; i++) RegExp(`a+b{${i}}`).test('ab'.repeat(1000));
        for (const end = process.cpuUsage().user + 1e6; process.cpuUsage().user < end;) hot(1e8);
        """
    script += "" if is_flushed else "process.kill(process.pid, 'SIGKILL')"
    node = "node --perf-prof --no-concurrent-recompilation --no-use-osr"
    lab.record("sh", "-c", f'{node} -e "$0" || true', script, options=["--slice", "200ms"])
    walked = lab.rows("symbol", "--symbol", "hot")[0]["samples"]
    rows = lab.rows("symbol", "--frames", "native", "--image", "[jit]")
    named = sum(row["samples"] for row in rows if "hot" in str(row["symbol"]))
    assert named > 0.9 * walked if is_flushed else named < 0.1 * walked


def test_the_snapshot_of_a_walked_jvm_names_nothing(lab):
    JAVA.install(lab)
    lab.start()
    process = lab.spawn("java", "shop.Shop")
    await_frames(lab, JAVA.image, JAVA.spin)
    snapshot = Path(f"/tmp/perf-{process.pid}.map")
    lab.exits.callback(snapshot.unlink)
    snapshot.write_text("0 7fffffffffff stale\n")
    lab.everprof("reset", "--yes")
    lab.sample_until(500, "--symbol", JAVA.spin)
    assert not [stack for stack in stacks(lab, "--frames", "native") if "stale" in stack]


def test_a_method_matches_across_restarts_and_its_source_is_found_by_its_package(lab):
    source = lab.dir / JAVA.install(lab)
    (lab.dir / "src/shop").mkdir(parents=True)
    source.rename(lab.dir / "src/shop/Shop.java")
    lab.start()
    sides = []
    for _ in range(2):
        process = lab.spawn("java", "shop.Shop")
        lab.sample_until(300, "--pid", process.pid, "--symbol", JAVA.spin)
        process.kill()
        sides.append(f"--pid {process.pid}")
    rows = lab.json("diff", "--all", "--base", sides[0], "--new", sides[1])["rows"]
    (row,) = [row for row in rows if row["symbol"] == JAVA.spin]
    assert row["new"]["samples"] >= 300 and row["base"]["samples"] >= 300
    assert "/* HOT */" not in lab.everprof("annotate", "--symbol", JAVA.spin).stdout
    assert (
        "/* HOT */" in lab.everprof("annotate", "--symbol", JAVA.spin, "--source-dir", "src").stdout
    )


@pytest.mark.parametrize(
    "name, start",
    [
        ("with space.mjs", "\ufeff// größe\r\n"),
        ("wide.js", "\ufeff// 🛒 日本\r\n"),
    ],
)
def test_the_lines_of_scripts_as_people_save_them(lab, name, start):
    script = lab.dir / name
    code = "function work() {\r\n  for (let x = 0; ; x++)\r\n    global.y = x; // HOT\r\n}work()"
    script.write_bytes((start * 30 + code).encode())
    lab.start()
    lab.spawn("node", script)
    lab.sample_until(300, "--symbol", "work")
    rows = lab.rows("file,line", "--symbol", "work")
    assert {row["file"] for row in rows if row["line"]} == {str(script)}
    assert sum(row["percent"] for row in rows if row["line"] in (32, 33)) > 90
    assert "// HOT" in lab.everprof("annotate", "--symbol", "work").stdout


def test_a_builtin_without_a_frame_counts_for_the_function_that_called_it(lab):
    """Objects of many shapes send each load to such a builtin. caller() has next to no work."""
    code = """const all = Array.from({length: 50}, (_, n) => ({['p' + n]: 1, x: n}));
        function load() { let s = 0; for (let n = 0; n < 5000; n++) s += all[n % 50].x; return s }
        function caller() { for (;;) load() }
        caller()"""
    lab.start()
    lab.spawn("node", "--no-turbo-inlining", "-e", code)
    lab.sample_until(1000, "--symbol", "load")
    counts = lab.counts("symbol")
    assert counts.get("caller", 0) < 0.05 * counts["load"]
