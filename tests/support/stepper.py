"""Runs a program one instruction at a time, and notes at each what a sample would hold there.

It also knows each step's true callers without any unwinding: it saw their calls, and not yet their
returns. Machine.replay() makes every step a sample."""

import ctypes
import os
import platform
import signal
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from support import elf
from support.simulator import Mapping

TRACEME, CONTINUE, SINGLESTEP, GETREGS, SETREGS = 0, 7, 9, 12, 13
SETOPTIONS, GETEVENTMSG = 0x4200, 0x4201
FOLLOW_AND_KILL = 0x2 | 0x4 | 0x8 | 0x100000  # forks, vforks and clones; and die with the tracer
ANY_CHILD = 0x40000000
AT_ENTRY = 9
# Places in the kernel's user_regs_struct. A sample has these registers in this order.
BP, SYSTEM_CALL, IP, CS, SP = 4, 15, 16, 17, 19
SAMPLED = (10, 5, 11, 12, 13, 14, BP, SP, IP, 9, 8, 7, 6, 3, 2, 1, 0)
CS_32, NO_SYSTEM_CALL = 0x23, 2**64 - 1
LONGEST_INSTRUCTION, LONGEST_CHAIN, COPY_SIZE = 15, 127, 32768
MOST_STEPS = 50_000

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


class Step(NamedTuple):
    pid: int
    tid: int
    comm: str
    mappings: tuple
    vdso: bytes
    ip: int
    abi: int
    registers: bytes
    stack: bytes
    chain: list  # what the kernel would find by frame pointers
    callers: tuple  # the truth, innermost first: within each call, or where a signal came
    kernel: tuple = ()  # a test may put these functions of the simulated kernel on top


class Calls:
    """The calls of one thread that have not returned."""

    def __init__(self, frames=()):
        self.frames = list(frames)

    def enter(self, return_address, sp, is_call=True):
        self.frames.append((return_address, sp, return_address - is_call))

    def arrive(self, ip, sp):
        if self.frames and ip == self.frames[-1][0] and sp >= self.frames[-1][1]:
            self.frames.pop()

    def addresses(self):
        return tuple(frame[2] for frame in reversed(self.frames))


def ptrace(request, tid, data=None):
    if libc.ptrace(request, tid, None, data) != 0:
        raise OSError(ctypes.get_errno(), f"ptrace request {request}")


class Thread:
    def __init__(self, tid):
        self.tid, self.calls = tid, Calls()
        self.memory = os.open(f"/proc/{tid}/mem", os.O_RDWR)
        self.pid = int(Path(f"/proc/{tid}/status").read_text().split("Tgid:")[1].split()[0])
        self.registers = (ctypes.c_uint64 * 27)()
        self.ip = self.sp = None  # at its last step
        self.is_signalled, self.signalled_at = False, None
        ptrace(GETREGS, tid, self.registers)
        self.word = 4 if self.registers[CS] == CS_32 else 8
        self.look_around()

    def look_around(self):
        self.comm = Path(f"/proc/{self.tid}/comm").read_text()[:-1]
        self.mappings, self.vdso = (), b""
        for line in Path(f"/proc/{self.tid}/maps").read_text().splitlines():
            span, access, offset, device, inode, *path = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in span.split("-"))
            device = os.makedev(*(int(number, 16) for number in device.split(":")))
            if "x" in access and path != ["[vsyscall]"]:
                name = path[0] if path else "//anon"
                self.mappings += (Mapping(start, end, int(offset, 16), device, int(inode), name),)
            if path == ["[vdso]"]:
                self.vdso = self.read(start, end - start)

    def read(self, address, size):
        try:
            return os.pread(self.memory, size, address)
        except (OSError, OverflowError):
            return b""

    def follow_frame_pointers(self, ip, frame):
        chain, size = [ip], 2 * self.word
        while len(chain) < LONGEST_CHAIN and len(pair := self.read(frame, size)) == size:
            frame, caller = struct.unpack("2Q" if self.word == 8 else "2I", pair)
            chain.append(caller)
        return chain

    def observe(self):
        ptrace(GETREGS, self.tid, self.registers)
        values = self.registers[:]
        ip, sp = values[IP], values[SP]
        stack = self.read(sp, COPY_SIZE)
        top = int.from_bytes(stack[: self.word], "little")
        if self.is_signalled:  # this is the handler, which returns to a trampoline
            self.calls.enter(self.ip, self.sp, is_call=False)
            self.calls.enter(top, sp + self.word, is_call=False)
        elif self.sp == sp + self.word and 0 < top - self.ip <= LONGEST_INSTRUCTION and top != ip:
            self.calls.enter(top, self.sp)
        else:
            self.calls.arrive(ip, sp)
        if values[SYSTEM_CALL] != NO_SYSTEM_CALL:
            self.look_around()
        self.ip, self.sp, self.is_signalled = ip, sp, False
        registers = struct.pack("17Q", *(values[place] for place in SAMPLED))
        sample = (ip, self.word // 4, registers, stack, self.follow_frame_pointers(ip, values[BP]))
        who = (self.pid, self.tid, self.comm, self.mappings, self.vdso)
        return Step(*who, *sample, self.calls.addresses())

    def run_to(self, address):
        original = self.read(address, 1)
        os.pwrite(self.memory, b"\xcc", address)
        number = 0
        while number != signal.SIGTRAP:
            ptrace(CONTINUE, self.tid, number)
            status = os.waitpid(self.tid, ANY_CHILD)[1]
            assert os.WIFSTOPPED(status), "the program ended before the stepping began"
            number = os.WSTOPSIG(status)
        os.pwrite(self.memory, original, address)
        ptrace(GETREGS, self.tid, self.registers)
        self.registers[IP] = address
        ptrace(SETREGS, self.tid, self.registers)
        self.look_around()

    def entry(self):
        auxv = Path(f"/proc/{self.tid}/auxv").read_bytes()
        return dict(struct.iter_unpack("2Q" if self.word == 8 else "2I", auxv))[AT_ENTRY]


class Stepper:
    def __init__(self, leader, signal_at):
        self.leader, self.signal_at = leader, signal_at
        self.threads, self.unannounced, self.steps = {leader.tid: leader}, set(), []

    def step(self, thread):
        self.steps.append(thread.observe())
        if len(self.steps) > MOST_STEPS:
            pytest.fail("the program is too long to be stepped")
        if thread.ip in self.signal_at:  # unless the handler has just returned here
            thread.is_signalled = thread.ip != thread.signalled_at
            thread.signalled_at = thread.ip
        ptrace(SINGLESTEP, thread.tid, signal.SIGVTALRM * thread.is_signalled)

    def adopt_child(self, parent):
        tid = ctypes.c_ulong()
        ptrace(GETEVENTMSG, parent.tid, ctypes.byref(tid))
        if tid.value not in self.unannounced:
            os.waitpid(tid.value, ANY_CHILD)
        child = self.threads[tid.value] = Thread(tid.value)
        if child.registers[SP] == parent.sp:  # else it has a new stack, and no callers
            child.calls = Calls(parent.calls.frames)
        self.step(child)

    def run(self, return_address, most):
        """To the program's end, until its first thread gets to that address, or for so many
        steps."""
        ptrace(SETOPTIONS, self.leader.tid, FOLLOW_AND_KILL)
        self.step(self.leader)
        while self.threads and self.leader.ip != return_address and len(self.steps) != most:
            tid, status = os.waitpid(-self.leader.tid, ANY_CHILD)
            thread = self.threads.get(tid)
            if not thread:
                self.unannounced.add(tid)
            elif not os.WIFSTOPPED(status):
                assert status == 0, f"the program ended with the status {status:#x}"
                os.close(self.threads.pop(tid).memory)
            elif status >> 8 == signal.SIGTRAP:
                self.step(thread)
            else:  # a new task, or a SIGCHLD that nobody needs
                if status >> 16:
                    self.adopt_child(thread)
                assert os.WSTOPSIG(status) in (signal.SIGTRAP, signal.SIGCHLD), hex(status)
                ptrace(SINGLESTEP, tid)
        return self.steps[:-1] if self.threads else self.steps


def trace(
    lab, program, *arguments, start="main", most=None, signal_in=None, symbols=None, env=None
):
    """Gives the steps from the function `start` until it returns. With "_start" that is the whole
    program, and with None the dynamic linker too. `signal_in` names a function that gets a
    SIGVTALRM at each of its instructions."""
    if platform.machine() != "x86_64":
        pytest.skip("the stepper needs x86-64 hardware")
    process = subprocess.Popen(
        [str(word) for word in (program, *arguments)],
        cwd=lab.dir,
        env={"LD_BIND_NOW": "1"} if env is None else env,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: ptrace(TRACEME, 0),
    )
    os.waitpid(process.pid, 0)
    leader = Thread(process.pid)
    base = leader.entry() - elf.layout(program).entry
    is_whole = start in ("_start", None)
    symbols = symbols or (elf.symbols(program) if signal_in or not is_whole else {})
    first, size = symbols[signal_in] if signal_in else (0, 0)
    stepper = Stepper(leader, range(base + first, base + first + size))
    try:
        if start:
            leader.run_to(leader.entry() if is_whole else base + symbols[start][0])
        end = int.from_bytes(leader.read(leader.registers[SP], leader.word), "little")
        return stepper.run(None if is_whole else end, most)
    finally:
        for thread in reversed(stepper.threads.values()):
            os.kill(thread.tid, signal.SIGKILL)
            os.waitpid(thread.tid, ANY_CHILD)
            os.close(thread.memory)
        process.returncode = 0


def replay(lab, program, *arguments, options=(), **how):
    """Adds a sample of each of the program's instructions to the lab's database."""
    steps = trace(lab, program, *arguments, **how)
    lab.machine.replay(steps, *options)
    return steps
