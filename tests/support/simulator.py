"""A machine that does exactly what a test says, with the real daemon on it. tests/simulator has its
kernel. Time passes only within these calls, and costs nothing, so every count is exact."""

import contextlib
import itertools
import os
import socket
import struct
import subprocess
from typing import NamedTuple

from support import elf
from support.perfdata import IN_KERNEL, IN_USER, KERNEL, USER

COUNT, FREEZE, REPORT, IDLE, STEP_CLOCK, CHARGE_DAEMON, STALL, ANSWER = range(8)  # as in script.c
COMM, EXIT, FORK, MMAP2, CGROUP = 3, 4, 7, 10, 19
COMM_EXEC = 1 << 13
EVENTS = {"cpu-clock": (1, 0), "page-faults": (1, 2), "syscalls:sys_enter_getppid": (2, 77)}
SECOND, MILLISECOND, PAGE = 10**9, 10**6, 4096
START = 1_700_000_000  # 2023-11-14 22:13:20 UTC
FIRST_PID = 5_000_000  # no real process has such a pid
KERNEL_TEXT = 0xFFFFFFFF9A000000
KERNEL_FUNCTIONS = """_stext entry_SYSCALL_64 vfs_read read_zero clear_user schedule
    _raw_spin_unlock_irqrestore do_idle default_idle handle_softirqs net_rx_action _etext""".split()
KERNEL_SYMBOLS = {name: KERNEL_TEXT + 0x1000 * n for n, name in enumerate(KERNEL_FUNCTIONS)}


class Mapping(NamedTuple):
    """Of code, as /proc/PID/maps lists it."""

    start: int
    end: int
    offset: int
    device: int
    inode: int
    path: str


def words(*values):
    return struct.pack(f"{len(values)}Q", *values)


def padded(text):
    data = os.fsencode(text)
    return data + bytes(8 - len(data) % 8)


class Machine:
    """It has two CPUs. Its wall clock must stay in the past: the daemon then takes the times of the
    test's files for those of another clock, and does not set them against its samples."""

    def __init__(self, lab):
        self.lab, self.daemon = lab, None
        self.piece_cost = 0  # the nanoseconds of CPU that each piece of housekeeping takes
        self.helpers = 0  # the threads that share the unwinding
        self.uptime = 1000 * SECOND
        self.boot_time = START * SECOND - self.uptime
        self.pids, self.cgroups = itertools.count(FIRST_PID), {}
        self.root = lab.dir / "machine"
        self.write("/sys/devices/system/cpu/online", "0-1\n")
        self.write("/sys/kernel/tracing/events/syscalls/sys_enter_getppid/id", "77\n")
        self.write("/proc/kallsyms", "".join(f"{a:x} T {n}\n" for n, a in KERNEL_SYMBOLS.items()))
        self.write("/proc/sys/kernel/perf_event_max_sample_rate", "100000\n")
        for name in ("modules", "pressure/cpu", "thread-self/mountinfo", "1/mountinfo"):
            self.write(f"/proc/{name}", "")
        self.use_memory(10 << 20)

    def write(self, path, text):
        """Gives the machine a file in /proc or /sys."""
        file = self.root / path[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    @property
    def time(self):
        """The seconds on its wall clock."""
        return (self.boot_time + self.uptime) / SECOND

    # The daemon

    def start(self, *options, **how):
        """Unless the options say otherwise, a millisecond is a sample, with frame pointers."""
        rate = [] if {"-F", "-c"} & set(options) else ["-F", 1000]
        stacks = [] if "--stacks" in options else ["--stacks", "fp"]
        return self.start_as_configured(*rate, *stacks, *options, **how)

    def start_as_configured(self, *options, before=(), **how):
        """`before` is a command that runs the daemon."""
        self.socket, theirs = socket.socketpair()
        self.lab.exits.callback(self.socket.close)
        env = {
            "SIMULATOR_SOCKET": str(theirs.fileno()),
            "SIMULATOR_ROOT": str(self.root),
            "SIMULATOR_UPTIME": str(self.uptime),
            "SIMULATOR_BOOT_TIME": str(self.boot_time),
            "SIMULATOR_PIECE_COST": str(self.piece_cost),
            "SIMULATOR_HELPERS": str(self.helpers),
        }
        command = [*before, self.lab.prefix / "libexec/everprofd-simulated", *options]
        with theirs, open(self.root / "log", "w") as log:
            self.daemon = self.lab.spawn(
                *command, env=env, pass_fds=[theirs.fileno()], stderr=log, preexec_fn=None, **how
            )
        self.lab.exits.callback(self.end, self.daemon)
        self.cgroups.clear()
        self.settle()
        return self

    @property
    def said(self):
        return (self.root / "log").read_text()

    def end(self, daemon):
        """In good order, so that leaks are found."""
        daemon.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            daemon.wait(60)

    def stop(self):
        self.settle()
        self.lab.everprof("stop")
        assert self.daemon.wait() == 0, self.said
        self.uptime += MILLISECOND

    def kill(self, number):
        self.daemon.send_signal(number)
        self.uptime += MILLISECOND
        return self.daemon.wait()

    def flush(self):
        """Also waits for the sealing and the roll-up that follow."""
        self.settle()
        self.lab.everprof("flush")
        self.settle()

    def use_memory(self, size):
        self.write("/proc/self/statm", f"0 {size // PAGE}\n")

    def use_cpu(self, seconds):
        self.send(CHARGE_DAEMON, round(seconds * SECOND))

    @contextlib.contextmanager
    def stalled(self):
        """Meanwhile the daemon does not run, and its rings fill."""
        self.send(STALL, 1)
        yield
        self.send(STALL, 0)
        self.settle()

    # The script

    def send(self, operation, amount=0, operands=(0, 0), rest=b""):
        header = struct.pack("QQq2Q", 32 + len(rest), operation, amount, *operands)
        self.socket.sendall(header + rest)

    def settle(self):
        """Returns once the daemon has done all that was due by now."""
        answer = b""
        with contextlib.suppress(ConnectionError):
            self.send(ANSWER)
            answer = self.socket.recv(8)
        assert answer, f"the daemon has ended:\n{self.said}"
        (self.uptime,) = struct.unpack("q", answer)

    def idle(self, seconds):
        if self.daemon and self.daemon.poll() is None:
            self.send(IDLE, round(seconds * SECOND))
            self.settle()
        else:
            self.uptime += round(seconds * SECOND)

    def step_clock(self, seconds):
        self.boot_time += round(seconds * SECOND)
        if self.daemon and self.daemon.poll() is None:
            self.send(STEP_CLOCK, round(seconds * SECOND))

    # Processes

    def launch(self, program, symbols=None, **where):
        """Starts a program, whose `symbols` are needed only if it has been stripped."""
        process = Task(self, **where)
        process.exec(program.name)
        return process.load(program, symbols)

    def idle_task(self):
        task = Task(self)
        task.pid = task.tid = 0
        return task

    def record(self, program, stack="own_work", ms=200, options=(), symbols=None):
        """A whole life of the daemon, in which one program runs."""
        self.start(*options).launch(program, symbols).run(stack, ms)
        self.stop()

    def play(self, steps):
        """Has each of the stepper's steps take a millisecond."""
        tasks = {}
        for step in steps:
            if step.pid not in tasks:
                tasks[step.pid] = Task(self)
                tasks[step.pid].exec(step.comm)
            process = tasks[step.pid]
            if step.tid not in tasks:
                tasks[step.tid] = process.thread(cpu=len(tasks) % 2)
            task = tasks[step.tid]
            if task.comm != step.comm:
                task.rename(step.comm)
            for mapping in [m for m in step.mappings if m not in process.mappings]:
                if mapping.path == "[vdso]":
                    self.lend_vdso(task, mapping, step.vdso)
                task.map(mapping)
            state = task.sampled([*map(task.address, step.kernel), *step.chain], step=step)
            self.send(COUNT, MILLISECOND, EVENTS["cpu-clock"], state)
        self.settle()

    def lend_vdso(self, task, mapping, content):
        """The daemon reads that of a 32-bit program from the program's memory."""
        if mapping.end < 2**32:
            with open(self.write(f"/proc/{task.tid}/mem", ""), "r+b") as memory:
                memory.seek(mapping.start)
                memory.write(content)

    def replay(self, steps, *options):
        """A whole life of the daemon, in which each step is one sample."""
        self.start(*options, *([] if "--stacks" in options else ["--stacks", "unwind"]))
        self.play(steps)
        self.stop()


class Task:
    """A thread of a simulated process."""

    def __init__(self, machine, cpu=0, cgroup="/", parent=None, is_thread=False):
        self.machine, self.cpu = machine, cpu
        self.tid = next(machine.pids)
        self.pid = parent.pid if is_thread else self.tid
        self.symbols = parent.symbols if parent else dict(KERNEL_SYMBOLS)
        self.mappings = parent.mappings if is_thread else list(parent.mappings if parent else [])
        self.comm = parent.comm if parent else None
        self.cgroup_path, self.cgroup = cgroup, machine.cgroups.get(cgroup, 0)
        if not self.cgroup:
            self.cgroup = machine.cgroups[cgroup] = self.tid
            self.report(CGROUP, words(self.cgroup) + padded(cgroup))
        parent_pid, parent_tid = (parent.pid, parent.tid) if parent else (1, 1)
        self.report(FORK, struct.pack("4I8x", self.pid, parent_pid, self.tid, parent_tid))

    def activity(self, mode=USER, ip=0, chain=(), data_address=0, step=None):
        abi, registers, stack = (step.abi, step.registers, step.stack) if step else (0, b"", b"")
        fixed = words(self.cpu, self.pid, self.tid, self.cgroup, mode, ip, data_address, abi)
        parts = (words(*chain), registers, stack)
        return fixed + b"".join(words(len(part)) + part for part in parts)

    def sampled(self, frames, data_address=0, step=None):
        """The activity of this thread at these addresses, innermost first."""
        kernel = list(itertools.takewhile(lambda address: address >= KERNEL_TEXT, frames))
        user = frames[len(kernel):]
        chain = [IN_KERNEL, *kernel] * bool(kernel) + [IN_USER, *user] * bool(user)
        return self.activity(KERNEL if kernel else USER, frames[0], chain, data_address, step)

    def report(self, kind, body, misc=USER):
        self.machine.send(REPORT, 0, (kind, misc), self.activity() + body)

    def rename(self, comm, misc=USER):
        self.comm = comm
        name = padded(os.fsencode(comm)[:15])
        self.report(COMM, struct.pack("II", self.pid, self.tid) + name, misc)
        return self

    def exec(self, comm):
        self.mappings.clear()
        self.rename(comm, USER | COMM_EXEC)

    def exit(self):
        self.report(EXIT, struct.pack("4I8x", self.pid, 1, self.tid, 1))

    def thread(self, cpu=0):
        return Task(self.machine, cpu, self.cgroup_path, self, is_thread=True)

    def fork(self):
        return Task(self.machine, self.cpu, self.cgroup_path, self)

    def map(self, mapping):
        start, end, offset, device, inode, path = mapping
        place = struct.pack("II3Q", self.pid, self.tid, start, end - start, offset)
        file = struct.pack("IIQ8xII", os.major(device), os.minor(device), inode, 5, 2)
        self.report(MMAP2, place + file + padded(path))
        self.mappings.append(mapping)

    def load(self, path, symbols=None):
        """Maps a file's code, and makes its functions known to run()."""
        layout, status = elf.layout(path), path.stat()
        base = layout.is_movable * (0x7F0000000000 + (len(self.mappings) << 32))
        for offset, address, size, _ in [segment for segment in layout.segments if segment.is_code]:
            start, end = base + address, base + address + size
            place = (start - start % PAGE, end + -end % PAGE, offset - offset % PAGE)
            self.map(Mapping(*place, status.st_dev, status.st_ino, str(path)))
        for name, (start, _) in (symbols or elf.symbols(path)).items():
            self.symbols[name] = base + start
        return self

    def address(self, frame):
        name, _, offset = frame.partition("+")
        return self.symbols[name] + int(offset or "0", 0)

    def cause(self, event, amount, stack, data_address=0, is_awaited=True, how=COUNT):
        """`stack` is folded, with the outermost frame first: "main;work+4;vfs_read"."""
        leaf, *callers = [self.address(frame) for frame in reversed(stack.split(";"))]
        state = self.sampled([leaf, *(address + 1 for address in callers)], data_address)
        self.machine.send(how, amount, EVENTS[event], state)
        if is_awaited:
            self.machine.settle()
        return self

    def run(self, stack="own_work", ms=100):
        return self.cause("cpu-clock", round(ms * MILLISECOND), stack)

    def freeze(self, stack, ms):
        """Runs where no timer can interrupt."""
        return self.cause("cpu-clock", round(ms * MILLISECOND), stack, how=FREEZE)
