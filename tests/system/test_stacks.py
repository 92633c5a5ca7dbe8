"""Unwinding: the hard cases, other runtimes and machines, and what happens under strain."""

import os
import re
import resource
import signal
from collections import Counter

import pytest

from support import BUILD, PROGRAMS, WORKLOAD, become_nobody, wait_until

ENTRY = r"_start;__libc_start_main\w*;__libc_start_call_main;main;"
CASES = "last_call linkage vdso signalled alternate realigned assembly no_rules vforks cloned"
CASES += " thread coroutine deep wide"


def stacks(lab, *selection):
    """Samples by stack, without the thread's name."""
    found = Counter()
    for line in lab.everprof("export", *selection).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[stack.split(";", 1)[1]] += int(count)
    return found


def check(found, passing, pattern, least=20, share=1.0):
    """Those that pass through a function must match the pattern from their start."""
    chosen = {s: n for s, n in found.items() if re.search(f"(^|;)({passing})(;|$)", s)}
    wrong = {s: n for s, n in chosen.items() if not re.match(pattern, s)}
    count, mistakes = sum(chosen.values()), sum(wrong.values())
    assert count >= least, found.most_common(5)
    assert mistakes <= (1 - share) * count, Counter(wrong).most_common(5)


def build(lab, *options, name="stacks", **more):
    return lab.compile(name, "stacks.c", "-fno-builtin", *options, **more)


@pytest.fixture(scope="module")
def hard(module_lab):
    module_lab.record(build(module_lab), *CASES.split())
    return module_lab


@pytest.mark.parametrize(
    "case,passing,pattern",
    [
        ("last_call", "spin", ENTRY + "last_call;ends_in_a_call;spin_and_exit;spin"),
        ("linkage", "abs@plt", ENTRY + "linkage;abs@plt"),
        ("vdso", "clock_gettime", ENTRY + r"vdso;(now;)?clock_gettime"),
        ("signalled", "spin", ENTRY + "signalled;await_signal;interrupted;__restore_rt;handler"),
        ("alternate", "spin", r"\[truncated\];interrupted;__restore_rt;handler;spin"),
        ("realigned", "spin", ENTRY + "realigned;realign_and_grow;spin"),
        ("assembly", "by_hand", ENTRY + "assembly;by_hand"),
        ("no_rules", "lawless", r"\[truncated\];lawless"),
        ("vforks", r"\w*vfork", ENTRY + r"vforks;\w*vfork"),
        ("cloned", "spin", r"\w*clone;cloned_start;spin"),
        ("thread", "spin", r"\w*clone3?;start_thread;thread_main;spin"),
        ("coroutine", "spin", "__start_context;coroutine_main;spin"),
        ("deep", "spin", ENTRY + "deep;(recurse;){600}spin"),
        ("wide", "spin", r"\[truncated\];(recurse_widely;){5,20}spin"),
    ],
)
def test_hard_case(hard, case, passing, pattern):
    check(stacks(hard, "--comm", case), passing, pattern, least=5)


def test_the_vdso_has_a_table_of_its_own(hard):
    check(stacks(hard, "--image", "[vdso]", "--comm", "vdso"), "[^;]*", ENTRY + "vdso;", least=50)


def test_a_stack_that_is_cut_short_says_why(hard):
    for case, reason in (("wide", "beyond the stack copy"), ("no_rules", "no unwind table")):
        root = hard.rows("symbol", "--comm", case, "--callees")[0]
        assert root["symbol"] == f"[truncated: {reason}]" and root["total_percent"] > 90
    report = hard.json("report")
    assert sum(report["stacks"].values()) == report["samples"]
    assert re.search(r"stacks \d\d\.\d% whole .*no unwind table", hard.everprof("report").stdout)


def test_frame_pointers_carry_on_beyond_the_copy_only_as_far_as_they_are_kept(lab):
    lab.record(build(lab, "-fno-omit-frame-pointer"), "wide", "alternate")
    cut = r"\[truncated\];__libc_start_call_main;main;"
    check(stacks(lab, "--comm", "wide"), "spin", cut + "wide;(recurse_widely;){40}spin", share=0.98)


@pytest.mark.parametrize(
    "options",
    [
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fno-asynchronous-unwind-tables -fno-unwind-tables",
        "-m32 -idirafter /usr/include/x86_64-linux-gnu",
    ],
)
def test_other_builds(lab, options):
    # Few interrupts land on a stub's one jump, and in some processes none; so there are several.
    script = 'for i in 1 2 3 4 5; do "$0" linkage; done; "$0" deep signalled'
    lab.record("sh", "-c", script, build(lab, *options.split()))
    found = stacks(lab)
    whole = r"_start;__libc_start_main\w*;[^;]+;main;"
    check(found, r"abs@plt|abs\$plt", whole + "linkage;abs", least=5)
    check(found, "recurse", whole + "deep;recurse")
    check(found, "handler", whole + "signalled;await_signal;interrupted;[^;]+;handler")


def test_debug_frame_in_a_debug_file(lab):
    program = build(lab, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    lab.call("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "stacks.debug")
    lab.call("objcopy", "-S", "--add-gnu-debuglink=stacks.debug", program)
    debug = (lab.dir / "stacks.debug").rename(lab.dir / "elsewhere")
    lab.record(program, "plain")
    assert lab.json("report")["stacks"]["cut_no_table"] > 50
    debug.rename(lab.dir / "stacks.debug")
    lab.record(program, "realigned")
    check(stacks(lab), "spin", ENTRY + "realigned;realign_and_grow;spin")


def test_frame_pointers_take_over_where_there_is_no_table(lab):
    options = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer"
    lab.record(build(lab, *options.split()), "deep")
    check(stacks(lab), "spin", ENTRY + "deep;(recurse;){600}spin", share=0.97)


def test_the_dynamic_linker_and_its_resolver(lab):
    lab.record("env", "LD_BIND_NOT=1", build(lab, "-Wl,-z,lazy"), "linkage")
    found = stacks(lab, "--comm", "linkage")
    check(found, "_dl_fixup", ENTRY + r"(linkage;(now;)?)?_dl_runtime_resolve\w+;_dl_fixup")


def test_musl_knows_where_its_stacks_end(lab):
    lab.record(build(lab, compiler="musl-gcc"), "realigned", "thread", "signalled")
    found = stacks(lab)
    start = r"\[(libc.so|ld-musl[^]]*)\];"
    check(found, "realign_and_grow", start + "main;realigned;")
    check(found, "thread_main", start + "thread_main;spin")
    check(found, "handler", start + "main;signalled;await_signal;interrupted;[^;]+;handler")


def test_openssl_assembly(lab):
    for what in (["-evp", "chacha20"], ["rsa2048"]):
        lab.record("openssl", "speed", "-seconds", 1, "-bytes", 16384, *what)
        counts = lab.json("report")["stacks"]
        assert counts["whole"] > 0.98 * (sum(counts.values()) - counts["kernel_only"]) > 300


@pytest.mark.plain
def test_a_table_of_three_million_rows(lab):
    pairs = "push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8"
    (lab.dir / "huge.s").write_text(
        f".globl huge\n.type huge, @function\nhuge: .cfi_startproc\n.rept 1500000\n{pairs}\n.endr\n"
        'ret\n.cfi_endproc\n.size huge, . - huge\n.section .note.GNU-stack, ""\n'
    )
    (lab.dir / "main.c").write_text("void huge(); int main() { for (int i = 999; i--;) huge(); }")
    lab.record(lab.compile("huge", lab.dir / "main.c", "huge.s", "-g0"))
    check(stacks(lab), "huge", ENTRY + "huge", least=200)


def test_stripped_go(lab):
    lab.env.update(GOCACHE=str(lab.dir / "cache"), GOPATH=str(lab.dir / "go"))
    lab.call("go", "build", "-ldflags=-s -w", "-o", "gopher", PROGRAMS / "gopher.go")
    lab.record(lab.dir / "gopher")
    found = stacks(lab)
    start = r"runtime\.goexit[^;]*;runtime\.main;main\.main;"
    check(found, r"main\.leaf", start + r"main\.middle;main\.leaf", share=0.97)


def test_frame_pointers_carry_on_through_jit_code_and_back_into_c(lab):
    lab.env["PATH"] = os.environ["PATH"]
    script = """function inner(n) { let x = 0; while (n--) x += Math.sqrt(n); return x }
        function outer() { for (const end = Date.now() + 700; Date.now() < end;) inner(1e5) }
        outer(); console.log(process.pid)"""
    flags = ["--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack"]
    pid = lab.record("node", *flags, "-e", script).stdout
    os.unlink(f"/tmp/perf-{int(pid)}.map")
    callers = r"_start;.*node::Start.*outer [^;]*;[^;]*inner "
    check(stacks(lab), r"[^;]*\binner [^;]*", callers, share=0.9)


@pytest.mark.parametrize("options", ["-mbranch-protection=standard", "-fomit-frame-pointer"])
def test_arm64_link_register_and_signed_return_addresses(lab, options):
    program = lab.compile("arm", "snapshot.c", "-static", options, compiler="aarch64-linux-gnu-gcc")
    lab.call("sh", "-c", f"qemu-aarch64 -cpu max,pauth-impdef=on {program} > snapshots")
    found = Counter(lab.call(BUILD / "replay", program, "snapshots").stdout.split())
    assert all(stack.startswith("_start;") for stack in found)
    check(found, "leaf", ENTRY + r"sorter;qsort_r;(msort_with_tmp[^;]*;)+leaf$")


def test_short_processes_get_stacks_and_exec_is_not_cut_short(lab):
    lab.start()
    lab.run("sh", "-c", "for i in $(seq 1500); do /bin/true; done")
    lab.everprof("flush")
    status = lab.json("status")
    lab.everprof("stop")
    counts = lab.json("report")["stacks"]
    tried = sum(counts.values()) - counts["kernel_only"]
    assert counts["whole"] > 0.97 * tried > 200 and counts["kernel_only"] > 20
    assert status["stacks"] == "unwind" and status["stacks_whole"] > 0.97 * status["stacks_tried"]
    check(stacks(lab, "--app", "true"), "_dl_start", "_start;_dl_start")


def test_tables_are_compiled_once_and_again_if_damaged(lab):
    program = build(lab)
    lab.record(program, "plain")
    image = lab.rows("image_id", "--image", "stacks")[0]["image_id"]
    table = lab.db / "images" / image / "unwind"
    first = table.stat().st_ino, table.read_bytes()
    lab.record(program, "plain")
    assert (table.stat().st_ino, table.read_bytes()) == first
    table.write_bytes(first[1][:-20])
    lab.record(program, "plain")
    assert table.read_bytes() == first[1]
    check(stacks(lab), "spin", ENTRY + "plain;spin")


def test_overload_costs_stacks_before_samples_and_passes(lab):
    program = build(lab)
    pid = lab.start("--slice", "100ms")
    lab.run(program, "plain")

    def stalled(*cases):
        os.kill(pid, signal.SIGSTOP)
        lab.run(program, *cases)
        os.kill(pid, signal.SIGCONT)
        lab.everprof("flush")
        return lab.json("report")

    first = stalled(*["plain"] * 15)  # overflows the ring of stacks
    second = stalled(*["plain"] * 5)
    assert first["lost"] > 0 and second["lost"] == first["lost"]
    assert second["stacks"]["cut_overload"] > 700
    assert "overload" in lab.everprof("status").stdout

    def recovered():
        lab.run(program, "plain")
        lab.everprof("flush")
        return lab.json("report")["stacks"]["whole"] > second["stacks"]["whole"] + 100

    wait_until(recovered, "stacks to come back")


def test_little_locked_memory_shrinks_the_copy_and_says_so(lab):
    def confine():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
        become_nobody()

    done = lab.everprof("record", "--", build(lab), "plain", preexec_fn=confine)
    assert "of each stack is copied" in done.stderr and "perf_event_mlock_kb" in done.stderr
    check(stacks(lab), "spin", ENTRY + "plain;spin")


def test_the_mixed_workload_has_whole_stacks(lab):
    lab.start("-F", 999)
    lab.run(WORKLOAD, 6)
    lab.everprof("stop")
    counts = lab.json("report")["stacks"]
    assert counts["whole"] > 0.98 * (sum(counts.values()) - counts["kernel_only"]) > 1000
