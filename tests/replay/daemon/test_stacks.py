"""Unwinding, at every instruction of programs whose true callers the stepper has seen."""

import functools
import re
import shutil
from collections import Counter

import pytest

from support import PROGRAMS, arm_stepper, elf
from support.naming import home_of
from support.perfdata import REGISTERS, STACK, USUAL, Recording, map_program, samples
from support.stacks import ENTRY, build_stepped, check, stacks
from support.stepper import replay, trace

CASES = "last_call linkage vdso signalled realigned assembly vforks cloned thread sorts copies"
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
# The C runtime's own start and end have no unwind tables, and on i386 none are derived.
WITHOUT_TABLES = r"_init|_fini|frame_dummy|\w+_tm_clones|__do_global_dtors_aux|.*get_pc_thunk.*"
layout = functools.cache(elf.layout)


def link_address(step, address):
    """The image that has this address of the step's process, and the address in that image."""
    (mapping,) = [each for each in step.mappings if each.start <= address < each.end]
    offset = address - mapping.start + mapping.offset
    for segment in layout(mapping.path).segments if mapping.inode else []:
        if 0 <= offset - segment.offset < segment.size:
            return mapping.path, offset - segment.offset + segment.address
    return mapping.path, offset


def judge(lab, steps, outer=0, locate=link_address):
    """Fails if any caller is wrong. Gives the samples that lack some, by their symbol. `outer`
    frames were there before the first step."""
    cut_short = Counter()
    for step, sample in zip(steps, samples(lab, "--stacks"), strict=True):
        if step.ip < 2**32 and re.fullmatch(WITHOUT_TABLES, str(sample["symbol"])):
            continue
        frames = [frame for frame in [sample, *sample["callers"]] if frame["address"]]
        found = [(frame["image"], int(frame["address"], 16)) for frame in frames]
        truth = [locate(step, address) for address in (step.ip, *step.callers)]
        assert found[: len(truth)] == truth[: len(found)], sample
        if len(frames) <= len(sample["callers"]):
            cut_short[sample["symbol"]] += 1
        elif sample["symbol"] != "_start":  # which on i386 calls itself, to learn its address
            assert len(found) == len(truth) + outer, sample
    return cut_short


def unwind_everywhere(lab, program, *cases, keep=lambda step: True, outer=0, **how):
    how.setdefault("start", "main" if outer else "_start")
    steps = list(filter(keep, trace(lab, program, *cases, signal_in="interrupted", **how)))
    assert len(steps) > 100
    lab.machine.replay(steps, "--timeline")
    return judge(lab, steps, outer)


@pytest.mark.parametrize(
    "options",
    [
        "",
        pytest.param("-O0", marks=pytest.mark.slow),
        "-fno-omit-frame-pointer",
        pytest.param("-fuse-ld=lld", marks=pytest.mark.slow),
        pytest.param("-fuse-ld=mold", marks=pytest.mark.slow),
        pytest.param("-fcf-protection -Wl,-z,ibtplt", marks=pytest.mark.slow),
        " ".join(NO_TABLES),
    ],
)
def test_every_instruction_has_its_true_callers(lab, options):
    """The tables of the last are in .debug_frame."""
    assert unwind_everywhere(lab, build_stepped(lab, *options.split()), *CASES.split()) == {}


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
def test_code_without_tables_or_symbols_is_followed(lab, compiler, level):
    """No caller is wrong. Code that never returns, and that no call leads to, may get no rule."""
    program = build_stepped(lab, "-g0", level, *NO_TABLES, compiler=compiler)
    symbols = elf.symbols(program)
    lab.call("strip", program)
    cases = "last_call linkage vdso assembly vforks cloned thread sorts copies".split()
    cut_short = unwind_everywhere(lab, program, *cases, symbols=symbols)
    assert sum(cut_short.values()) < lab.json("report")["samples"] / 10


def test_the_stubs_of_a_retpoline(lab):
    program = build_stepped(lab, "-fuse-ld=lld", "-Wl,-z,retpolineplt,-z,now")
    replay(lab, program, "linkage")
    found = stacks(lab, "--comm", "linkage")
    check(found, "abs@plt", ENTRY + "linkage;abs@plt$", least=5)
    check(found, "retpoline@plt", ENTRY + r"(linkage;)?(\w+@plt;)*retpoline@plt$", least=5)
    assert None not in lab.counts("symbol", "--image", "stacks")


def test_a_32_bit_program(lab):
    """Its C library has no tables for clone(), nor for the unnamed thunks that find their
    address."""
    program = build_stepped(lab, "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
    assert set(unwind_everywhere(lab, program, *CASES.split())) == {None, "clone"}
    entries = "_start;.*;main|[^;]+;[^;]+;thread_main|clone;cloned_start"
    check(stacks(lab), "spin", rf"({entries});(.*;)?spin\b")


def test_a_static_program(lab):
    program = build_stepped(lab, "-static")
    assert unwind_everywhere(lab, program, "signalled", "vdso", "sorts", "vforks", outer=3) == {}


def test_lazy_binding_and_the_start_of_the_dynamic_linker(lab):
    program = build_stepped(lab, "-Wl,-z,lazy")
    assert unwind_everywhere(lab, program, "linkage", outer=3, env={}) == {}
    check(stacks(lab), "_dl_fixup", ENTRY + r"(linkage;)?_dl_runtime_resolve\w+;_dl_fixup")
    shutil.rmtree(lab.db)
    assert unwind_everywhere(lab, program, start=None, most=5000) == {}
    check(stacks(lab), "_dl_start", "_start;_dl_start")


def test_deep_recursion(lab):
    def is_near_an_end(step):
        return not 10 < len(step.callers) < 595

    assert unwind_everywhere(lab, build_stepped(lab), "deep", keep=is_near_an_end, outer=3) == {}
    check(stacks(lab), "spin", ENTRY + "deep;(recurse;){600}spin", least=5)


@pytest.fixture(scope="module")
def named(module_lab):
    cases = "last_call linkage vdso signalled no_rules vforks cloned thread coroutine wide"
    replay(module_lab, build_stepped(module_lab), *cases.split(), signal_in="interrupted")
    return module_lab


@pytest.mark.parametrize(
    "case,passing,pattern",
    [
        ("last_call", "spin", ENTRY + "last_call;ends_in_a_call;spin_and_exit;spin"),
        ("linkage", "abs@plt", ENTRY + "linkage;abs@plt"),
        ("vdso", "clock_gettime", ENTRY + "vdso;clock_gettime"),
        ("signalled", "spin", ENTRY + "signalled;await_signal;interrupted;__restore_rt;handler"),
        ("no_rules", "lawless", r"\[truncated\];lawless"),
        ("vforks", r"\w*vfork", ENTRY + r"vforks;\w*vfork"),
        ("cloned", "spin", r"\w*clone;cloned_start;spin"),
        ("thread", "spin", r"\w*clone3?;start_thread;thread_main;spin"),
        ("coroutine", "spin", "__start_context;coroutine_main;spin"),
        ("wide", "spin", r"\[truncated\];(recurse_widely;){5,20}spin"),
    ],
)
def test_the_names_of_the_frames(named, case, passing, pattern):
    share = 0.3 if case == "no_rules" else 1  # its first instructions can be followed
    check(stacks(named, "--comm", case), passing, pattern, least=5, share=share)


def test_a_stack_that_is_cut_short_says_why(named):
    for function, reason in (("spin", "beyond the stack copy"), ("lawless", "no unwind table")):
        roots = named.rows("symbol", "--comm", "wide", "--comm", "no_rules", "--callees", "-t", 0)
        (root,) = [row for row in roots if row["symbol"] == f"[truncated: {reason}]"]
        assert f"'symbol': '{function}'" in str(root)
    report = named.json("report")
    assert sum(report["stacks"].values()) == report["samples"]
    assert re.search(r"stacks \d\d\.\d% whole .*no unwind table", named.everprof("report").stdout)


def test_a_handler_on_an_alternate_stack_has_no_wrong_caller(lab):
    cut_short = unwind_everywhere(lab, build_stepped(lab), "alternate", outer=3)
    assert set(cut_short) == {"handler", "spin", "__restore_rt"}
    check(stacks(lab), "spin", r"\[truncated\];interrupted;__restore_rt;handler;spin", least=5)


def test_frame_pointers_carry_on_beyond_the_copy_only_as_far_as_they_are_kept(lab):
    unwind_everywhere(lab, build_stepped(lab, "-fno-omit-frame-pointer"), "wide", outer=3)
    found = stacks(lab, "--symbol", "spin")
    cut = r"\[truncated\];__libc_start_call_main;main;"
    assert re.match(cut + "wide;(recurse_widely;){40}spin", found.most_common(1)[0][0])


def test_debug_frame_in_a_debug_file(lab):
    program = build_stepped(lab, *NO_TABLES)
    symbols = elf.symbols(program)
    lab.call("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "stacks.debug")
    lab.call("objcopy", "-S", "--add-gnu-debuglink=stacks.debug", program)
    steps = trace(lab, program, "realigned", symbols=symbols)
    debug = (lab.dir / "stacks.debug").rename(lab.dir / "elsewhere")
    lab.machine.replay(steps)
    assert lab.json("report")["stacks"]["whole"] < len(steps)  # no rules derive from its realigning
    shutil.rmtree(lab.db)
    debug.rename(lab.dir / "stacks.debug")
    lab.machine.replay(steps)
    assert lab.json("report")["stacks"]["whole"] == len(steps)


def test_frame_pointers_take_over_where_there_is_no_table(lab):
    """Not in a function's first and last instructions, where its frame is not set up."""
    program = build_stepped(lab, "-g0", "-O0", *NO_TABLES)

    def has_its_frame(step):
        return len(step.callers) == 602 and step.chain[1] == step.callers[0] + 1

    steps = list(filter(has_its_frame, trace(lab, program, "deep")))
    lab.machine.replay(steps, "--timeline")
    assert judge(lab, steps, outer=3) == {}
    check(stacks(lab), "spin", ENTRY + "deep;(recurse;){600}spin", least=5)


@pytest.mark.parametrize("options", [[], ["-static"]])
def test_musl_has_no_tables_and_yet_whole_stacks(lab, options):
    program = build_stepped(lab, *options, compiler="musl-gcc")
    cases = ["realigned", "thread", "signalled", "sorts", "copies", "vdso"]
    steps = replay(lab, program, *cases, signal_in="interrupted", options=["--timeline"])
    counts = lab.json("report")["stacks"]
    assert counts["whole"] > 0.99 * len(steps)
    for step, sample in zip(steps, samples(lab, "--stacks"), strict=True):
        found = [int(frame["address"], 16) for frame in sample["callers"] if frame["address"]]
        truth = [link_address(step, address)[1] for address in step.callers]
        assert found[: len(truth)] == truth[: len(found)], sample
    found = stacks(lab, "--symbol", "spin")
    start = r"(\[(libc.so|ld-musl[^]]*)\]|libc_start_main_stage2|start);"
    check(found, "realign_and_grow", start + "main;realigned;", least=5)
    check(found, "thread_main", start + "thread_main;spin", least=5)
    check(found, "handler", start + "main;signalled;await_signal;interrupted;[^;]+;handler")


def test_stripped_go(lab):
    env = {"GOCACHE": f"{lab.dir}/cache", "GOPATH": f"{lab.dir}/go"}
    lab.call("go", "build", "-o", "gopher", PROGRAMS / "gopher.go", env=env)
    program = lab.dir / "gopher"
    symbols = elf.symbols(program)
    lab.call("strip", program)
    how = {"start": "main.middle", "symbols": symbols, "env": {"GODEBUG": "asyncpreemptoff=1"}}
    steps = replay(lab, program, options=["--timeline"], **how)
    assert judge(lab, steps, outer=3) == {}
    start = r"runtime\.goexit[^;]*;runtime\.main;main\.main;"
    check(stacks(lab), r"main\.leaf", start + r"main\.middle;main\.leaf")


@pytest.mark.parametrize(
    "options",
    ["-mbranch-protection=standard", "-fomit-frame-pointer", " ".join(["-g0", *NO_TABLES])],
)
def test_arm64_link_register_and_signed_return_addresses(lab, options):
    """Without tables, no rules are derived for a frame whose size varies."""
    program = build_stepped(lab, "-static", *options.split(), compiler="aarch64-linux-gnu-gcc")
    steps = arm_stepper.trace(
        lab, program, *["realigned"] * ("-g0" not in options), "sorts", "copies"
    )
    made = Recording(USUAL | REGISTERS | STACK)
    made.features[6] = made.text("aarch64")
    map_program(lab, made, program)
    for time, step in enumerate(steps, 1):
        made.sample(time, step.ip, registers=step.registers, stack=step.stack)
    made.import_into(lab)
    assert judge(lab, steps, outer=3, locate=lambda _, address: (str(program), address)) == {}
    check(stacks(lab), "compare", ENTRY + r"sorts;qsort_r;(msort_with_tmp[^;]*;)+compare$")


def test_tables_are_compiled_once_and_again_if_damaged(lab):
    program = build_stepped(lab)
    steps = trace(lab, program, "plain")
    table = home_of(lab, program) / "unwind"
    lab.machine.replay(steps)
    first = table.stat().st_ino, table.stat().st_mtime_ns, table.read_bytes()
    lab.machine.replay(steps)
    assert (table.stat().st_ino, table.stat().st_mtime_ns, table.read_bytes()) == first
    table.write_bytes(first[2][:-20])
    lab.machine.replay(steps)
    assert table.read_bytes() == first[2]
    assert lab.json("report")["stacks"]["whole"] == 3 * len(steps)
