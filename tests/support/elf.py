"""What the tests need to know of an ELF file in order to map it."""

import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

PT_LOAD, PF_X, ET_DYN = 1, 1, 3


class Segment(NamedTuple):
    offset: int
    address: int
    size: int
    is_code: bool


class Layout(NamedTuple):
    is_movable: bool
    entry: int
    segments: list


def layout(path):
    with open(path, "rb") as file:
        data = file.read(4096)
    if data[4] == 2:
        kind, entry, table, count = struct.unpack_from("<H6xQQ16xH", data, 16)
        headers = struct.iter_unpack("<IIQQ8xQ16x", data[table:table + 56 * count])
    else:
        kind, entry, table, count = struct.unpack_from("<H6xII12xH", data, 16)
        narrow = struct.iter_unpack("<III4xI4xI4x", data[table:table + 32 * count])
        headers = [(type, flags, *place) for type, *place, flags in narrow]
    loads = [Segment(*at, bool(flags & PF_X)) for type, flags, *at in headers if type == PT_LOAD]
    return Layout(kind == ET_DYN, entry, loads)


def symbols(path):
    """The start and the size of each symbol, by name."""
    listed = subprocess.run(["llvm-nm", "-S", Path(path)], capture_output=True, text=True).stdout
    rows = [line.split() for line in listed.splitlines()]
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}
