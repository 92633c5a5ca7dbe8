"""Running the op* commands, and writing sample files as OProfile would."""

import re
import struct
from pathlib import Path

# By version and word size: the header's size, and the offsets of the speed and of the anonymous
# starts; and the size of the time.
LAYOUTS = {
    (0x13, 64): (72, 32, 56, 8),
    (0x13, 32): (64, 28, 48, 8),
    (0x12, 64): (88, 32, 64, 8),
    (0x12, 32): (80, 28, 60, 8),
    (0x11, 64): (88, 32, 64, 8),
    (0x11, 32): (76, 28, 56, 4),
    (0x11, "padded 32"): (88, 32, 64, 4),
}
EVENT = "CPU_CLK_UNHALTED.100000.0.all.all.all"


def op(lab, name, *words, **options):
    options["env"] = {"HOME": str(lab.dir), **options.get("env", {})}
    return lab.call(lab.prefix / "bin" / name, *words, **options)


def symbols(lab, *words):
    """Samples by symbol, from the first column of a listing."""
    lines = op(lab, "opreport", "-l", "-n", "-m", "lib", *words).stdout.splitlines()
    return {line.split()[-1]: int(line.split()[0]) for line in lines}


def sample_file(counts, mtime=0, layout=(0x13, 64), order="<", kernel=(0, 0), anon=(0, 0)):
    size, speed, starts, time_size = LAYOUTS[layout]
    header = bytearray(size)
    haswell = 67 if layout[0] == 0x13 else 79
    struct.pack_into(f"{order}4s6I", header, 0, b"DAE\n", layout[0], haswell, 60, 0, 1, kernel[0])
    time = "Q" if time_size == 8 else "I"
    struct.pack_into(f"{order}d{time}I", header, speed, 2000, int(mtime), kernel[1])
    struct.pack_into(f"{order}2Q", header, starts, *anon)
    capacity = max(128, 1 << len(counts).bit_length() + 1)
    nodes = b"".join(struct.pack(f"{order}QII", key, count, 0) for key, count in counts.items())
    table = struct.pack(f"{order}II24x16x", capacity, len(counts) + 1) + nodes
    return bytes(header) + table.ljust(32 + 20 * capacity, b"\0")


def part(image):
    return image if str(image).startswith("{") else f"{{root}}{image}"


def put(session, program, image, data, callee=None, name=EVENT):
    arcs = f"/{{cg}}/{part(callee)}" if callee else ""
    path = Path(f"{session}/{part(program)}/{{dep}}/{part(image)}{arcs}/{name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def addresses(lab, file):
    found = re.findall(r"^(\w+) [TtW] (\S+)", lab.call("nm", file).stdout, re.M)
    return {name: int(address, 16) for address, name in found}


def text_section(lab, file):
    """Its address, and its offset in the file."""
    found = re.search(r"\.text +PROGBITS +(\w+) (\w+)", lab.call("readelf", "-SW", file).stdout)
    return int(found[1], 16), int(found[2], 16)


def offsets(lab, file):
    address, offset = text_section(lab, file)
    return {name: at - address + offset for name, at in addresses(lab, file).items()}
