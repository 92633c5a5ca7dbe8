"""hanging_fs.py DIRECTORY PROGRAM REQUEST: mounts a FUSE file system on which every name is a copy
of the program. Everprof's requests of that kind get no answer, and are counted on stdout."""

import ctypes
import os
import struct
import sys
import zlib
from pathlib import Path

LOOKUP, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 3, 14, 15, 17, 18, 25, 26
UNANSWERED = (2, 36, 42)  # FORGET, INTERRUPT and BATCH_FORGET
HANGS = {"lookup": (LOOKUP, GETATTR, OPEN), "read": (READ,), "close": (FLUSH,)}
HEADER = struct.Struct("<IIQQIII4x")
ROOT, ENOSYS, PARALLEL_LOOKUPS = 1, 38, 1 << 18


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<QQ8xQQQ12xII12xI4x", node, size, 10**9, 10**9, 10**9, mode, 1, 4096)


def answer(kind, node, argument, content):
    """Gives None for a request that it does not know."""
    if kind == INIT:
        return struct.pack("<II4xI4xI40x", 7, 31, PARALLEL_LOOKUPS, 1 << 16)
    if kind == LOOKUP:
        found = ROOT + 1 + zlib.crc32(argument)
        return struct.pack("<Q32x", found) + attributes(found, len(content))
    if kind == GETATTR:
        return bytes(16) + attributes(node, len(content))
    if kind == READ:
        offset, size = struct.unpack_from("<QI", argument, 8)
        return content[offset:offset + size]
    return {OPEN: bytes(16), STATFS: bytes(80), RELEASE: b"", FLUSH: b""}.get(kind)


def is_everprof(tid):
    try:
        return Path(f"/proc/{tid}/comm").read_text().startswith("everprof")
    except OSError:
        return False


def main(directory, program, hangs):
    content = Path(program).read_bytes()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    assert ctypes.CDLL(None).mount(b"test", directory.encode(), b"fuse", 0, options.encode()) == 0
    print("ready", flush=True)
    while True:
        try:
            request = os.read(device, 1 << 20)
            _, kind, unique, node, _, _, tid = HEADER.unpack_from(request)
            if kind in HANGS[hangs] and is_everprof(tid):
                print("hung", flush=True)
            elif kind not in UNANSWERED:
                reply = answer(kind, node, request[HEADER.size:], content)
                error, reply = (-ENOSYS, b"") if reply is None else (0, reply)
                os.write(device, struct.pack("<IiQ", 16 + len(reply), error, unique) + reply)
        except FileNotFoundError:  # the request was withdrawn
            pass


main(*sys.argv[1:])
