"""Where names and lines come from."""

import re
import shutil

import pytest

from support import PROGRAMS, line_of, share


def split_off(lab, program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    lab.call("objcopy", "--only-keep-debug", program, debug)
    lab.call("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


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
    lab.record(program)
    rows = lab.rows("symbol,address,line", "--image", "lines")
    assert share(rows, symbol="crunch", file="inlined.h") > 90
    assert rows[0]["line"] == line_of(PROGRAMS / "inlined.h", "INNER")
    if "-flto" not in options:  # where addr2line 2.40 knows no file
        rows = [row for row in rows if row["line"]]
        answers = lab.call("addr2line", "-e", program, *[row["address"] for row in rows]).stdout
        expected = [int(line.split(":")[1].split()[0]) for line in answers.splitlines()]
        assert [row["line"] for row in rows] == expected


def test_a_stripped_image_has_its_dynamic_symbols_and_borrows_none(lab):
    library = lab.library("lib.so", "exported", "-s")
    program = lab.compile("actor", "actor.c", "-s", "-rdynamic", "-fvisibility=hidden")
    lab.record(program, "burn", 0.3, "load", library, "exported")
    rows = lab.rows("image,symbol")
    assert share(rows, image="lib.so", symbol="exported") > 40
    assert share(rows, image="actor", symbol=None) > 40
    done = lab.everprof("report", "--by", "symbol")
    assert "(no symbols)" in done.stdout and "actor has no symbols" in done.stderr


@pytest.mark.parametrize("place", ["actor.debug", ".debug/actor.debug"])
def test_a_debug_file_beside_the_binary(lab, place):
    program = lab.compile("actor", "actor.c")
    split_off(lab, program, lab.dir / place)
    lab.record(program, "burn", 0.2)
    assert share(lab.rows("symbol,file"), symbol="own_work", file="actor.c") > 90
    (lab.dir / place).unlink()
    program.unlink()
    assert share(lab.rows("symbol"), symbol="own_work") > 90


def test_a_debug_file_installed_later_improves_old_reports(lab):
    program = lab.compile("actor", "actor.c", "-Wl,--build-id=0xab0123")
    split_off(lab, program, lab.dir / "debug/.build-id/ab/0123.debug")
    lab.record(program, "burn", 0.2)
    program.unlink()
    assert share(lab.rows("symbol"), symbol=None) > 90
    rows = lab.rows("symbol,file", "--debug-dir", "debug")
    assert share(rows, symbol="own_work", file="actor.c") > 90


def test_the_debug_file_of_another_build_is_refused(lab):
    program = lab.compile("actor", "actor.c")
    split_off(lab, program, lab.dir / "actor.debug")
    shutil.copy(lab.compile("other", "actor.c", "-DNAME=wrong"), lab.dir / "actor.debug")
    lab.record(program, "burn", 0.2)
    done = lab.everprof("report", "--by", "symbol,line")
    assert "wrong" not in done.stdout and "actor.debug is not used" in done.stderr


def test_the_distributions_debug_package(lab):
    lab.record("sh", "-c", "seq 600000 | LC_ALL=C.UTF-8 sort -R > /dev/null")
    rows = lab.rows("symbol,file", "--image", "libc.so.6")
    assert share(rows, symbol=None) < 1 and share(rows, file=None) < 20


def test_cxx_names_are_demangled(lab):
    lab.record(lab.compile("sorter", "sorter.cpp", compiler="g++"))
    name = "double shop::total<double>(std::vector<double, std::allocator<double> > const&)"
    assert lab.rows("symbol")[0]["symbol"] == name
    assert [row["symbol"] for row in lab.rows("symbol", "--symbol", "shop::total")] == [name]


def test_rust_names_are_demangled(lab):
    (lab.dir / "spin.rs").write_text(
        "mod inner { #[inline(never)] pub fn spin(n: u64) -> u64 {"
        " (1..n).fold(7, |a, i| (a ^ i).wrapping_mul(i) % 1000003) } }"
        ' fn main() { println!("{}", inner::spin(50000000 + std::env::args().count() as u64)) }'
    )
    lab.call("rustc", "-O", "spin.rs")
    lab.record("./spin")
    assert lab.rows("symbol")[0]["symbol"] == "spin::inner::spin"


def test_a_binary_with_broken_sections_costs_only_its_names(lab):
    program = lab.compile("actor", "actor.c")
    library = lab.library("lib.so", "sound")
    data = bytearray(program.read_bytes())
    sections = int.from_bytes(data[0x28:0x30], "little")
    data[sections:] = b"\xff" * (len(data) - sections)
    program.write_bytes(data)
    lab.record(program, "burn", 0.3, "load", library, "sound")
    rows = lab.rows("image,symbol,line")
    assert share(rows, image="actor", symbol=None) > 40 and share(rows, symbol="sound") > 40


@pytest.mark.parametrize("options", ["-Wl,-z,lazy", "-Wl,-z,now", "-fuse-ld=lld"])
def test_stubs_have_the_names_that_objdump_gives_them(lab, options):
    program = lab.compile("actor", "actor.c", options)
    lab.record(program, "load", lab.library("lib.so", "f"), "f", "burn", 0.1)
    text = lab.everprof("annotate", "-a", "--whole-files", "--image", "actor").stdout
    ours = set(re.findall(r"0x([0-9a-f]+) <(\w+@plt)>", text))
    theirs = set(re.findall(r"([0-9a-f]+) <(\w+@plt)>", lab.call("objdump", "-d", program).stdout))
    assert ours and ours <= theirs
