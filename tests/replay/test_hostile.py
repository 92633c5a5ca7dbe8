"""Files that were made to do harm cost at most their own names."""

import os
import random
import struct
import subprocess
import zlib

import pytest

from support.naming import build_nested, chains, has_names, lines, plant


def section(program, name):
    """Where its header is, where its bytes are, and their number."""
    data = program.read_bytes()
    table, count, names = struct.unpack_from("Q12xHH", data, 0x28)
    headers = [struct.unpack_from("I20xQQ", data, table + 64 * i) for i in range(count)]
    for index, (title, offset, size) in enumerate(headers):
        if data.startswith(name.encode() + b"\0", headers[names][1] + title):
            return table + 64 * index, offset, size
    raise KeyError(name)


@pytest.mark.parametrize("honest", [True, False])
def test_a_compressed_section_cannot_fill_memory(lab, honest):
    program = build_nested(lab, "-gz=zlib")
    addresses = lines.code_bytes(program)
    header, _, _ = section(program, ".debug_info")
    size = 1 << 30
    zeroes = f"head -c {size} /dev/zero | zstd -1"
    packed = subprocess.run(zeroes, shell=True, check=True, capture_output=True).stdout
    bomb = struct.pack("IIQQ", 2, 0, size if honest else 1000, 1) + packed
    data = bytearray(program.read_bytes())
    struct.pack_into("QQ", data, header + 24, len(data), len(bomb))
    program.write_bytes(data + bomb)
    plant(lab, addresses, program)
    done = lab.everprof("report", "--by", "symbol,line")
    assert "work" in done.stdout
    assert ("would inflate to more than" if honest else "data is damaged") in done.stderr


def test_a_compressed_file_cannot_either(lab):
    packer = zlib.compressobj(wbits=31)
    bomb = b"".join(packer.compress(bytes(1 << 20)) for _ in range(100)) + packer.flush()
    (lab.dir / "bomb.ko.gz").write_bytes(bomb)
    plant(lab, [0], "[bomb]", "ab" * 20)
    assert "would inflate to more than" in chains(lab, "--debug-dir", ".")[1]


@pytest.mark.slow
def test_damaged_dwarf_never_stops_the_worker(lab):
    program = build_nested(lab)
    addresses, sound = lines.code_bytes(program), program.read_bytes()
    names = [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".eh_frame"]
    extents = [section(program, name)[1:] for name in names]
    dice = random.Random(1)
    for offset, size in extents * 4:
        data = bytearray(sound)
        for _ in range(size // 40):
            data[offset + dice.randrange(size)] = dice.choice([0, 0xFF, dice.randrange(256)])
        program.write_bytes(data)
        plant(lab, [*addresses, 1], program)
        done = lab.everprof("report", "--inline", "--split-unnamed", "--details")
        assert "main" in done.stdout and "worker" not in done.stderr


def test_a_truncated_or_enormous_debug_file_is_only_a_warning(lab):
    program = build_nested(lab)
    addresses, whole = lines.code_bytes(program), program.read_bytes()
    lab.call("objcopy", "-g", program)
    plant(lab, addresses, program)
    (lab.dir / "debug").mkdir()
    debug = lab.dir / "debug/nested.debug"
    for size in (0, 40, len(whole) // 2, len(whole) - 100):
        debug.write_bytes(whole[:size])
        found, warnings = chains(lab, "--debug-dir", "debug")
        assert not any(found.values()) and "nested.debug is not used" in warnings
    debug.write_bytes(whole)
    os.truncate(debug, 1 << 40)
    assert has_names(chains(lab, "--debug-dir", "debug")[0])


@pytest.mark.parametrize("target", ["fifo", "/dev/zero", "/proc/self/status"])
def test_a_path_in_dwarf_reaches_only_ordinary_files(lab, target):
    os.mkfifo(lab.dir / "fifo")
    (lab.dir / "a.c").write_text('#line 1 "source"\nint main(void) { return 0; }\n')
    lab.call("gcc", "-g", "-gsplit-dwarf", "-o", "a", "a.c")
    (lab.dir / "a.dwo").unlink()
    for name in ("source", "a.dwo", "a.dwp"):
        (lab.dir / name).symlink_to(target)
    plant(lab, lines.code_bytes(lab.dir / "a"), lab.dir / "a")
    done = lab.everprof("annotate")
    assert "source not found" in done.stdout and "unknown without a.dwo" in done.stderr
    assert "is not used" not in done.stderr  # as it would be, had the worker seen it
