"""Where names and lines come from."""

import re
import shutil
import struct

import pytest

from support import PROGRAMS, elf, line_of, share
from support.naming import build_nested, chains, forget_copies, has_names, lines, plant, split_off
from support.stacks import build_stepped
from support.stepper import replay

FLAT = ["--stacks", "none"]


@pytest.mark.parametrize(
    "compiler,options",
    [
        ("gcc", "-no-pie"),
        ("gcc", "-static"),
        ("gcc", "-gdwarf-3"),
        ("gcc", "-gdwarf-4 -gz=zlib"),
        ("gcc", "-gdwarf64 -flto"),
        ("gcc", "-fuse-ld=gold"),
        ("clang", "-gdwarf-5 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
    ],
)
def test_lines_agree_with_addr2line(lab, compiler, options):
    program = lab.compile("lines", "lines.c", *options.split(), compiler=compiler)
    replay(lab, program, options=FLAT)
    rows = lab.rows("symbol,address,line", "--image", "lines")
    assert share(rows, symbol="crunch", file="inlined.h") > 90
    assert rows[0]["line"] == line_of(PROGRAMS / "inlined.h", "INNER")
    if "-flto" not in options:  # where addr2line 2.40 knows no file
        rows = [row for row in rows if row["line"]]
        answers = lab.call("addr2line", "-e", program, *[row["address"] for row in rows]).stdout
        expected = [int(line.split(":")[1].split()[0]) for line in answers.splitlines()]
        assert [row["line"] for row in rows] == expected


def test_a_stripped_image_has_its_dynamic_symbols_and_borrows_none(lab):
    library = lab.library("lib.so", "exported")
    program = lab.compile("actor", "actor.c", "-rdynamic", "-fvisibility=hidden")
    symbols = [elf.symbols(file) for file in (program, library)]
    lab.call("strip", program, library)
    process = lab.machine.start().launch(program, symbols[0]).run(ms=300)
    process.load(library, symbols[1]).run("exported", 200)
    lab.machine.stop()
    assert lab.counts("symbol") == {None: 300, "exported": 200}
    done = lab.everprof("report", "--by", "symbol")
    assert "(no symbols)" in done.stdout and "actor has no symbols" in done.stderr


@pytest.mark.parametrize("place", ["actor.debug", ".debug/actor.debug"])
def test_a_debug_file_beside_the_binary(lab, place):
    program = lab.compile("actor", "actor.c")
    record_stripped(lab, program, lab.dir / place)
    assert share(lab.rows("symbol,file"), symbol="own_work", file="actor.c") == 100
    (lab.dir / place).unlink()
    program.unlink()
    forget_copies(lab)
    assert lab.counts("symbol") == {"own_work": 200}


def test_a_debug_file_installed_later_improves_old_reports(lab):
    program = lab.compile("actor", "actor.c", "-Wl,--build-id=0xab0123")
    record_stripped(lab, program, lab.dir / "debug/.build-id/ab/0123.debug")
    program.unlink()
    forget_copies(lab)
    assert lab.counts("symbol") == {None: 200}
    rows = lab.rows("symbol,file", "--debug-dir", "debug")
    assert share(rows, symbol="own_work", file="actor.c") == 100


def test_the_debug_file_of_another_build_is_refused(lab):
    program = lab.compile("actor", "actor.c")
    symbols = elf.symbols(program)
    split_off(lab, program, lab.dir / "actor.debug")
    shutil.copy(lab.compile("other", "actor.c", "-DNAME=wrong"), lab.dir / "actor.debug")
    lab.machine.record(program, symbols=symbols)
    done = lab.everprof("report", "--by", "symbol,line")
    assert "wrong" not in done.stdout and "actor.debug is not used" in done.stderr


def test_the_distributions_debug_package(lab):
    """Only it has the names of the C library's static functions, such as the one that sorts."""
    replay(lab, build_stepped(lab), "sorts", options=FLAT)
    rows = lab.rows("symbol,file", "--image", "libc.so.6")
    assert share(rows, symbol=None) == 0 and share(rows, file=None) < 20
    assert [row for row in rows if "msort" in row["symbol"] and row["file"].endswith("msort.c")]


def test_cxx_names_are_demangled(lab):
    replay(lab, lab.compile("sorter", "sorter.cpp", compiler="g++"), options=FLAT)
    name = "double shop::total<double>(std::vector<double, std::allocator<double> > const&)"
    assert lab.rows("symbol")[0]["symbol"] == name
    assert [row["symbol"] for row in lab.rows("symbol", "--symbol", "shop::total")] == [name]


def test_rust_names_are_demangled(lab):
    (lab.dir / "spin.rs").write_text(
        "mod inner { #[inline(never)] pub fn spin(n: u64) -> u64 {"
        " (1..n).fold(7, |a, i| (a ^ i).wrapping_mul(i) % 1000003) } }"
        ' fn main() { println!("{}", inner::spin(std::env::args().count() as u64)) }'
    )
    lab.call("rustc", "-O", "spin.rs")
    (mangled,) = [name for name in elf.symbols(lab.dir / "spin") if "4spin5inner4spin" in name]
    lab.machine.record(lab.dir / "spin", mangled)
    assert lab.counts("symbol") == {"spin::inner::spin": 200}


def test_a_rust_name_beyond_ascii(lab):
    mangled = "_ZN8caf$ue9$22_$LT$gr$uf6$$udf$e$GT$3run17h0123456789abcdefE"
    program = lab.compile("actor", "actor.c", f"-DNAME={mangled}")
    lab.machine.record(program, mangled)
    assert lab.counts("symbol") == {"café::<größe>::run": 200}


def test_a_cxx_name_of_several_kilobytes(lab):
    kinds = [f"policy_number_{n}" for n in range(300)]
    mangled = "_Z8dispatchIJ" + "".join(f"{len(kind)}{kind}" for kind in kinds) + "EEvv"
    lab.machine.record(lab.compile("actor", "actor.c", f"-DNAME={mangled}"), mangled)
    assert lab.counts("symbol", "--symbol", "dispatch") == {
        f"void dispatch<{', '.join(kinds)}>()": 200
    }


@pytest.mark.parametrize("options", ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-m32"])
def test_a_program_without_section_headers_has_its_exported_names_and_code(lab, options):
    headers = ["-idirafter", "/usr/include/x86_64-linux-gnu"]
    library = lab.library("lib.so", "exported", options, *headers)
    symbols, data = elf.symbols(library), bytearray(library.read_bytes())
    offset, counts = (32, 48) if options == "-m32" else (40, 60)
    for place in offset, counts:
        struct.pack_into("<I", data, place, 0)
    library.write_bytes(data)
    lab.machine.record(library, "exported", symbols=symbols)
    assert lab.counts("symbol") == {"exported": 200}
    assert re.search(r"0x\w+  push ", lab.everprof("annotate", "--assembly").stdout)


def test_a_binary_with_broken_sections_costs_only_its_names(lab):
    program = lab.compile("actor", "actor.c")
    data, symbols = bytearray(program.read_bytes()), elf.symbols(program)
    sections = int.from_bytes(data[0x28:0x30], "little")
    data[sections:] = b"\xff" * (len(data) - sections)
    program.write_bytes(data)
    process = lab.machine.start().launch(program, symbols).run(ms=100)
    process.load(lab.library("lib.so", "sound")).run("sound", 100)
    lab.machine.stop()
    rows = lab.rows("image,symbol,line")
    assert share(rows, image="actor", symbol=None) == share(rows, symbol="sound") == 50


@pytest.mark.parametrize("options", ["-Wl,-z,lazy", "-Wl,-z,now", "-fuse-ld=lld"])
def test_stubs_have_the_names_that_objdump_gives_them(lab, options):
    program = lab.compile("actor", "actor.c", options)
    lab.machine.record(program, "act")
    text = lab.everprof("annotate", "-a", "--whole-files", "--image", "actor").stdout
    ours = set(re.findall(r"0x([0-9a-f]+) <(\w+@plt)>", text))
    theirs = set(re.findall(r"([0-9a-f]+) <(\w+@plt)>", lab.call("objdump", "-d", program).stdout))
    assert ours and ours <= theirs


@pytest.mark.parametrize(
    "options",
    ["", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-static-pie", "-no-pie", "-m32"],
)
def test_namesakes_stay_apart_in_every_layout(lab, options):
    program = build_nested(lab, *options.split())
    replay(lab, program, options=FLAT)
    program.unlink()
    forget_copies(lab)
    rows = lab.rows("symbol", "--symbol", "work")
    assert [row["defined_in"] for row in rows] == ["nested.c", "nested_other.c"]
    assert rows[0]["samples"] == 3 * rows[1]["samples"] and rows[0]["percent_of_total"] > 50
    assert "work (nested_other.c)" in lab.everprof("report", "--by", "symbol").stdout


def test_namesakes_without_files_differ_by_address(lab):
    program = build_nested(lab)
    lab.call("strip", "--strip-debug", program)
    starts = [start for start, _, name in lines.functions(program) if name == "work"]
    plant(lab, starts, program)
    assert {row["defined_in"] for row in lab.rows("symbol")} == {hex(start) for start in starts}


@pytest.mark.parametrize("linker", ["lld", "gold", "mold"])
def test_folded_code_is_one_row_with_all_its_names(lab, linker):
    options = ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    program = lab.compile("alike", "alike.c", *options, compiler="clang")
    replay(lab, program, "folded", options=FLAT)
    assert lab.json("annotate")["functions"][0]["aliases"] == ["running_twin"]
    program.unlink()
    forget_copies(lab)
    (row,) = lab.rows("symbol", "--symbol", "running_twin")
    assert (row["symbol"], row["aliases"]) == ("idle_twin", ["running_twin"])
    assert row["percent_of_total"] > 80
    assert "idle_twin (also running_twin)" in lab.everprof("report", "--by", "symbol").stdout


def test_a_symbol_without_a_size(lab):
    replay(lab, lab.compile("alike", "alike.c"), "bare", options=FLAT)
    assert lab.counts("symbol")["without_size"] == 202


def test_an_ifunc_shows_the_variant_that_ran(lab):
    replay(lab, lab.compile("alike", "alike.c", "-fno-builtin"), "stubs", options=FLAT)
    assert lab.rows("symbol", "--image", "libc.so.6")[0]["symbol"].startswith("__strlen_")
    assert share(lab.rows("symbol"), symbol="_init") == 0


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fuse-ld=gold",
        "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
        "-fuse-ld=mold",
        "-static",
        "-m32",
        "-m32 -no-pie -fno-pic",
        "-m32 -fcf-protection -Wl,-z,ibtplt",
        "-m32 -fuse-ld=lld",
        "-m32 -fuse-ld=mold",
    ],
)
def test_the_stub_that_a_call_goes_to_is_named(lab, options):
    (lab.dir / "call.c").write_text(
        "#include <string.h>\n" "int main(int c, char **v) { return (int)strlen(v[c - 1]) + 1; }\n"
    )
    program = lab.compile("call", lab.dir / "call.c", *options.split())
    listing = lab.call("objdump", "--disassemble=main", program).stdout
    plant(lab, [int(re.findall(r"call +([0-9a-f]+)", listing)[-1], 16)], program)
    assert [row["symbol"] for row in lab.rows("symbol")] == ["strlen@plt"]


def test_a_cold_part_goes_with_its_function(lab):
    program = build_nested(lab)
    plant(lab, lines.code_bytes(program), program)
    functions = lab.json("annotate", "-sa", "--symbol", "check")["functions"]
    assert {function["symbol"] for function in functions} == {"check", "check.cold"}
    assert all(function["lines"][0]["line"] for function in functions)


def test_minidebuginfo(lab):
    program = build_nested(lab)
    functions = lines.functions(program)
    lab.call("objcopy", "--only-keep-debug", program, "mini")
    lab.call("objcopy", "-g", "mini")
    lab.call("xz", "mini")
    lab.call("objcopy", "-S", "--add-section", ".gnu_debugdata=mini.xz", program)
    plant(lab, [start for start, _, _ in functions], program)
    program.unlink()
    forget_copies(lab)
    found = {(int(row["address"], 16), row["symbol"]) for row in lab.rows("address,symbol")}
    assert found == {(start, name) for start, _, name in functions}


@pytest.mark.parametrize("options", ["", "-m32"])
def test_unnamed_functions_get_rows_on_request(lab, options):
    program = build_nested(lab, *options.split())
    wanted = [function for function in lines.functions(program) if function[2] in ("work", "main")]
    lab.call("strip", program)
    plant(lab, [start + i for start, size, _ in wanted for i in range(size)], program)
    assert "--split-unnamed" in lab.everprof("report", "--by", "symbol").stderr
    rows = lab.rows("symbol", "--split-unnamed")
    expected = {f"nested+{start:#x}": size for start, size, _ in wanted}
    assert {row["symbol"]: row["samples"] for row in rows} == expected
    listing = lab.json("annotate", "-a", "--split-unnamed", "--symbol", rows[0]["symbol"])
    assert listing["functions"][0]["instructions"][0]["address"] == rows[0]["symbol"].split("+")[1]


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "-buildmode=pie -ldflags=-linkmode=external"])
def test_a_stripped_go_program_has_names_and_lines(module_lab, options):
    lab = module_lab
    (lab.dir / "spin.go").write_text("package main\nfunc main() { println(1) }\n")
    env = {"GOCACHE": f"{lab.dir}/cache", "GOPATH": f"{lab.dir}/go", "GOPROXY": "off"}
    lab.call("go", "build", *options.split(), "-o", "spin", "spin.go", env=env)
    program = lab.dir / "spin"
    functions = [f for f in lines.functions(program) if re.match(r"main\.|runtime\.gc", f[2])]
    middles = {start + size // 2: name.removesuffix(".abi0") for start, size, name in functions}
    expected = lines.symbolize(program, middles)
    lab.call("strip", program)
    plant(lab, middles, program)
    rows = lab.rows("address,symbol,line")
    assert len(rows) > 50 and share(rows, symbol="main.main", file="spin.go", line=2)
    for row in rows:
        assert row["symbol"] == middles[int(row["address"], 16)]
    assert has_names(expected) and chains(lab)[0] == expected


def test_cgroups_are_readable_in_text_and_exact_in_json(lab):
    name = "my\\x2dapp@" + "ab" * 32 + ".service"
    program = lab.compile("actor", "actor.c")
    lab.machine.start().launch(program, cgroup=f"/system.slice/{name}").run()
    lab.machine.stop()
    shown = "my-app@" + "ab" * 6 + ".service"
    assert f"/{shown}\n" in lab.everprof("report", "--by", "cgroup").stdout
    for option in ("--cgroup", "--unit"):
        assert lab.counts("cgroup", option, shown) == {f"/system.slice/{name}": 100}


def record_stripped(lab, program, debug):
    symbols = elf.symbols(program)
    split_off(lab, program, debug)
    lab.machine.record(program, symbols=symbols)


def test_odd_bytes_stay_data(lab):
    program = lab.compile("a b\nc,\x1b[1m", "actor.c")
    lab.machine.start().launch(program).rename(b'=x\n\t\xff;"').run()
    lab.machine.stop()
    assert share(lab.rows("image,comm"), image=str(program), comm='=x\n\t\\xff;"') == 100
    for form, heading in (("text", 6), ("csv", 1)):
        text = lab.everprof("report", "--by", "image,comm", "-n", 1, "--format", form).stdout
        assert "\x1b" not in text and "a b\\nc" in text and "=x\\n\\t\\xff" in text
        assert len(text.splitlines()) <= heading + 2
    assert "'=x" in text
