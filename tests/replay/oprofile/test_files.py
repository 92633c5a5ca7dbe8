"""Sample files of every kind that OProfile writes."""

import os
import random
import shutil
import struct

import pytest

from support.naming import build_nested
from support.oprofile import LAYOUTS, addresses, offsets, op, put, sample_file, symbols
from support.oprofile import text_section
from support import PROGRAMS, line_of

FREESTANDING = ["-nostdlib", "-static", "-fno-pic", "-mcmodel=kernel", "-Wl,-e,main"]


@pytest.fixture
def session(lab):
    return lab.dir / "oprofile_data/samples/current"


@pytest.fixture
def program(lab):
    return lab.compile("watched", "watched.c", "-no-pie")


def plant(lab, session, program, **form):
    at = offsets(lab, program)
    form.setdefault("mtime", program.stat().st_mtime)
    counts = {at["writer"]: 30, at["reader"]: 10}
    arcs = {at["often"] + 8 << 32 | at["writer"]: 30}
    put(session, program, program, sample_file(arcs, **form), callee=program)
    return put(session, program, program, sample_file(counts, **form))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_every_version_width_and_byte_order(lab, session, program, layout, order):
    path = plant(lab, session, program, layout=layout, order=order, kernel=(0, 1))
    text = op(lab, "opreport", "-c", "-w").stdout
    assert text.startswith("CPU: Intel Haswell microarchitecture, speed 2000 MHz")
    where = addresses(lab, program)
    assert f"  {where['often']:08x} 30       100.000  often\n" in text
    assert f"\n{where['writer']:08x} 30       75.0000  writer\n" in text
    op(lab, "opimport", "-o", "converted", path)
    converted = (lab.dir / "converted").read_bytes()
    assert struct.unpack_from("4s2I", converted) == (b"DAE\n", 0x13, 67)
    for key, count in ((offsets(lab, program)["writer"], 30),):
        (node,) = struct.unpack_from("I", converted, 104 + 16 * 128 + 4 * ((key ^ key >> 8) % 128))
        assert struct.unpack_from("QI", converted, 104 + 16 * node) == (key, count)
    path.write_bytes(converted)
    assert symbols(lab) == {"writer": 30, "reader": 10}


def test_bad_files_are_named_and_the_rest_is_read(lab, session, program):
    good = plant(lab, session, program).read_bytes()
    bad = {"short": good[:-1], "empty": b"", "text": b"some notes\n" * 9, "old": b"DAE\n\x10\0\0\0"}
    for name, data in bad.items():
        put(session, program, f"/lib/{name}.so", data)
    (session / "README").write_text("hello")
    os.mkfifo(put(session, program, "/lib/x.so", good).with_name("EVENT.1.0.all.all.all"))
    for done in (op(lab, "opreport", "-l"), lab.everprof("import", "oprofile_data")):
        for name in [*(f"{name}.so/" for name in bad), "README", "EVENT.1"]:
            assert any(name in line and "left out" in line for line in done.stderr.splitlines())
    assert symbols(lab) == {"writer": 30, "reader": 10, "/lib/x.so": 40}
    assert lab.json("report")["samples"] == 80


def test_damage_anywhere_in_a_file_is_survived(lab, session, program):
    good = plant(lab, session, program).read_bytes()
    chance = random.Random(1)
    for number in range(200):
        data = bytearray(good)
        data[chance.randrange(160)] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        put(session, f"/bin/p{number}", f"/lib/l{number}", data)
    assert symbols(lab, "-i", "writer")["writer"] == 30
    op(lab, "opreport", "-d")
    lab.everprof("import", session)
    lab.everprof("check")


def test_a_rebuilt_binary_gets_no_names_and_a_moved_one_is_found(lab, session, program):
    plant(lab, session, program)
    (lab.dir / "old/deep").mkdir(parents=True)
    shutil.copy2(program, lab.dir / "old/deep")
    kept = lab.dir / f"root{program.parent}"
    kept.mkdir(parents=True)
    shutil.copy2(program, kept)
    lab.compile("watched", "watched.c", "-no-pie", "-Dwriter=wrong")
    os.utime(program, (1, 1))
    assert symbols(lab) == {str(program): 40}
    assert "modification time" in op(lab, "opreport", "-l").stderr
    assert symbols(lab, "-p", "nowhere,old") == symbols(lab, "-R", "root")
    assert "watched.c:" in op(lab, "opreport", "-l", "-g", "-p", "old").stdout


def test_offsets_from_the_start_of_the_mapping_as_older_operfs_wrote_them(lab, session, program):
    keys = {offsets(lab, program)["writer"] - 0x1000: 5}
    put(session, program, program, sample_file(keys, layout=(0x12, 64)))
    assert symbols(lab) == {"writer": 5}


def test_symbols_run_to_the_next_and_global_aliases_win(lab, session):
    (lab.dir / "a.s").write_text(
        ".text\n.globl _start, __global, weakling\n.weak weakling\n"
        + "".join(f".type {name}, @function\n" for name in ("_start", "plain", "__global", "z"))
        + "_start: nop\n.size _start, 1\nnop\nplain: __global: nop\nz: nop\n"
    )
    lab.call("gcc", "-nostdlib", "-static", "a.s", "-o", "a")
    start = offsets(lab, "a")["_start"]
    put(session, lab.dir / "a", lab.dir / "a", sample_file({start + 1: 3, start + 2: 2}))
    assert symbols(lab) == {"_start": 3, "__global": 2}


def test_the_kernel_its_modules_and_anonymous_code(lab, program):
    archive = lab.dir / "archive"
    session = archive / "var/lib/oprofile/samples/current"
    for directory in ("boot", "proc", "lib/modules/1/kernel"):
        (archive / directory).mkdir(parents=True)
    layout = ["-Wl,-Ttext=0xffffffff81000000", "-Wl,--defsym=strtoul=main,--defsym=clock=main"]
    vmlinux = build_nested(lab, *FREESTANDING, *layout, name="archive/boot/vmlinux")
    module = lab.dir / "archive/lib/modules/1/kernel/my-mod.ko"
    lab.call("gcc", "-c", "-g", "-O1", PROGRAMS / "watched.c", "-o", "w.o")
    lab.call("ld", "-r", "--build-id", "w.o", "-o", module)
    (archive / "proc/kallsyms").write_text(
        "ffffffff90000000 T _text\nffffffff90000100 T early\nffffffff90000200 t late\n"
        "ffffffff90000300 T _etext\n"
    )
    check = addresses(lab, vmlinux)["check"]
    files = {
        "/boot/vmlinux": {check - text_section(lab, vmlinux)[0]: 9},
        "{kern}/my_mod": {addresses(lab, module)["writer"]: 8},
        "/proc/kallsyms": {0x210: 7},
        "{kern}/no-vmlinux": {0xFFFFFFFF81234567: 6},
        "{kern}/absent": {16: 5},
    }
    for image, counts in files.items():
        put(session, program, image, sample_file(counts, kernel=(1, 0)))
    put(session, program, "{anon:anon}/7.0x7000.0x8000", sample_file({16: 4}, anon=(0x7000, 0)))
    jit = put(
        session, program, "{anon:anon}/8.0x9000.0xa000", sample_file({1: 3}, anon=(0x9000, 0))
    )
    (lab.dir / "j.s").write_text(".text\n.type hot, @function\nhot: nop\nnop\n.size hot, 2\n")
    lab.call("gcc", "-c", "j.s")
    lab.call("objcopy", "--change-section-address", ".text=0x9000", "j.o", jit.with_name("8.jo"))
    expected = {"check": 9, "writer": 8, "late": 7, "/no-vmlinux": 6, "/absent": 5, "hot": 3}
    expected["range:0x7000-0x8000)"] = 4
    assert symbols(lab, "archive:archive") == expected
    text = op(lab, "opreport", "-l", "-w", "-g", "archive:archive").stdout
    assert f"\n{check:x} 9 " in text and "\nffffffff90000200 7 " in text and "nested.c:" in text
    assert f"watched.c:{line_of(PROGRAMS / 'watched.c', 'WRITE')} " in text and " my_mod " in text
    op(lab, "oparchive", "-o", "again", "archive:archive")
    assert symbols(lab, "archive:again") == expected
    lab.everprof("import", archive)
    rows = {(row["image"], row["symbol"]): row["samples"] for row in lab.rows("image,symbol")}
    assert rows["[kernel]", "late"] == 7 and rows["[my_mod]", "writer"] == 8
    assert rows["[kernel]", "check"] == 9 and rows["[jit]", "hot"] == 3


def test_columns_by_process_and_by_unit_mask(lab, session, program):
    key = offsets(lab, program)["writer"]
    for name, count in (("E.9.0.5.5.all", 1), ("E.9.0.40.40.all", 2), ("E.9.65.5.5.all", 4)):
        put(session, program, program, sample_file({key: count}), name=name)
    assert "unit-mask" in op(lab, "opreport", status=1).stderr
    assert "tgid:5|          tgid:40|" in op(lab, "opreport", "-m", "unitmask").stdout
    assert "unitmask:0|      unitmask:65|" in op(lab, "opreport", "tgid:5").stdout
    assert symbols(lab, "unit-mask:0x41", "count:9", "event:E") == {"writer": 4}
    assert symbols(lab, "-m", "all") == {"writer": 7}


def test_gprof_gets_counts_beyond_16_bits_for_a_32_bit_program(lab, session):
    options = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    program = lab.compile("watched", "watched.c", *options)
    put(session, program, program, sample_file({offsets(lab, program)["writer"] + 2: 200000}))
    op(lab, "opgprof", program)
    assert " 200000.00 " in lab.call("gprof", "-b", "-p", program, "gmon.out").stdout
