"""Branch records without the hardware: stops a program again and again, steps it to see which
branches it takes, and writes those as `perf record -b` would. Only for x86-64."""

import ctypes
import itertools
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path
from typing import Sequence

from harness import Argument

TRACEME, PEEKUSER, CONTINUE, SINGLESTEP = 0, 3, 7, 9
IP_OFFSET = 16 * 8
DEPTH = 32
MOST_STEPS = 1000
PAUSE = 0.0003
Window = list[tuple[int, int]]

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


def successors(program: Path) -> set[tuple[int, int]]:
    """The pairs of instructions that can run one after the other without a taken branch."""
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", program], text=True)
    code = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.M)
    pairs = set()
    for (address, text), (following, _) in itertools.pairwise(code):
        if text.startswith("rep"):
            pairs.add((int(address, 16), int(address, 16)))
        if not re.match(r"(notrack |bnd )?(jmp|call|ret)", text):
            pairs.add((int(address, 16), int(following, 16)))
    return pairs


def watch(command: Sequence[Argument], in_order: set[tuple[int, int]]) -> list[Window]:
    """The program must have fixed addresses. Only its first thread is seen, and only its own code.
    Each window is in order of time."""
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=lambda: libc.ptrace(TRACEME, 0, 0, 0)
    )
    pid, end, windows = process.pid, max(in_order)[1], []
    status = os.waitpid(pid, 0)[1]
    while os.WIFSTOPPED(status):
        libc.ptrace(CONTINUE, pid, 0, 0)
        time.sleep(PAUSE)
        libc.syscall(234, pid, pid, signal.SIGTRAP)  # tgkill
        status = os.waitpid(pid, 0)[1]
        window: Window = []
        before = 0
        for _ in range(MOST_STEPS):
            ip = libc.ptrace(PEEKUSER, pid, IP_OFFSET, 0)
            if not os.WIFSTOPPED(status) or ip > end or len(window) == DEPTH:
                break
            if before and (before, ip) not in in_order:
                window.append((before, ip))
            before = ip
            libc.ptrace(SINGLESTEP, pid, 0, 0)
            status = os.waitpid(pid, 0)[1]
        windows += [window] if window else []
    process.returncode = 0
    return windows


def perf_data(program: Path, windows: list[Window]) -> bytes:
    """In perf's form for a pipe. Import it with --sysroot /."""

    def record(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return struct.pack("IHH", kind, 2, 8 + len(body)) + body

    fields, any_branch = 1 | 2 | 4 | 1 << 11, 1 << 3
    attr = struct.pack("IIQQQ40xQ", 1, 80, 0, 1000, fields, any_branch)
    mapping = struct.pack("IIQQQ", 7, 7, 0x400000, program.stat().st_size, 0)
    records = [record(64, attr), record(1, mapping + bytes(program) + b"\0")]
    for moment, window in enumerate(windows):
        branches = b"".join(struct.pack("QQ8x", *branch) for branch in reversed(window))
        start = struct.pack("QIIQQ", window[-1][1], 7, 7, moment + 1, len(window))
        records.append(record(9, start + branches))
    return struct.pack("QQ", 0x32454C4946524550, 16) + b"".join(records)
