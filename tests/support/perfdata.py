"""Writes perf.data files, and runs perf itself."""

import collections
import json
import struct

from support import elf

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD = (1 << bit for bit in range(9))
RAW, BRANCHES, WEIGHT, SOURCE, IDENTIFIER = (1 << bit for bit in (10, 11, 14, 15, 16))
REGISTERS, STACK = 1 << 12, 1 << 13  # written for arm64 only
ARM64_REGISTERS = 2**33 - 1
USUAL = IP | TID | TIME | CPU | PERIOD
ANY_BRANCH, CALL_STACK = 1 << 3, 1 << 11
KERNEL, USER = 1, 2
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
NOBODY = 2**32 - 1


class Recording:
    """Its events have the ids 1, 2 and so on. Records are added in the order of the calls."""

    branch_kinds = 0  # as in branch_sample_type

    def __init__(
        self, fields=USUAL, order="<", attr_size=128, word=8, events=((1, 0),), period=1000
    ):
        self.fields, self.order, self.word, self.period = fields, order, word, period
        self.attrs = [self.attr(kind, config, attr_size) for kind, config in events]
        self.records = []
        self.features = {3: self.text("elsewhere")}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def text(self, text):
        padded = text.encode().ljust(len(text) // 64 * 64 + 64, b"\0")
        return self.pack("I", len(padded)) + padded

    def attr(self, kind, config, size):
        ids_on_all = 1 << (18 if self.order == "<" else 63 - 18)
        start = self.pack("IIQQQQQ", kind, size, config, self.period, self.fields, 0, ids_on_all)
        if self.fields & BRANCHES:
            start = start.ljust(72, b"\0") + self.pack("Q", self.branch_kinds)
        if self.fields & REGISTERS:
            start = start.ljust(80, b"\0") + self.pack("QI", ARM64_REGISTERS, 32768)
        return start.ljust(size, b"\0")

    def add(self, kind, body, misc=0, trailing=b""):
        body += bytes(-len(body) % 8)
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body + trailing)

    def optional(self, *parts):
        return b"".join(self.pack(*part) for field, *part in parts if self.fields & field)

    def side(self, kind, body, misc=0, time=0, pid=0, tid=None, cpu=0):
        trailer = [(TID, "II", pid, tid or pid), (TIME, "Q", time), (ID, "Q", 1)]
        trailer += [(CPU, "II", cpu, 0), (IDENTIFIER, "Q", 1)]
        self.add(kind, body + bytes(-len(body) % 8) + self.optional(*trailer), misc)

    def comm(self, pid, name, tid=None, time=0):
        self.side(3, self.pack("II", pid, tid or pid) + name.encode() + b"\0", time=time)

    def mmap(self, pid, start, size, offset, path, misc=USER, time=0, inode=None, shared=False):
        body = self.pack("IIQQQ", pid, pid, start, size, offset)
        if inode:
            body += self.pack("IIQQII", 8, 1, inode, 0, 3, 1 if shared else 2)
        self.side(10 if inode else 1, body + str(path).encode() + b"\0", misc, time)

    def kernel(self, start, size, anchor="_text", at=None):
        self.mmap(NOBODY, start, size, at or start, f"[kernel.kallsyms]{anchor}", KERNEL)

    def sample(self, time, ip, pid=7, tid=None, cpu=0, mode=USER, event=1, chain=(), **memory):
        registers, stack = memory.get("registers", b""), memory.get("stack", b"")
        branches = memory.get("branches", [(0, 0)] * 2)
        body = self.optional(
            (IDENTIFIER, "Q", event),
            (IP, "Q", ip),
            (TID, "II", pid, tid or pid),
            (TIME, "Q", time),
            (ADDR, "Q", memory.get("data", 0)),
            (ID, "Q", event),
            (CPU, "II", cpu, 0),
            (PERIOD, "Q", self.period),
            (CALLCHAIN, f"{len(chain) + 1}Q", len(chain), *chain),
            (RAW, "I12x", 12),
            (BRANCHES, "Q" + "QQ8x" * len(branches), len(branches), *sum(branches, ())),
            (REGISTERS, f"Q{len(registers)}s", 2, registers),
            (STACK, f"Q{len(stack)}sQ", len(stack), stack, len(stack)),
            (WEIGHT, "Q", memory.get("latency", 0)),
            (SOURCE, "Q", memory.get("source", 0)),
        )
        self.add(9, body, mode)

    def build_id(self, path, build_id, mode=USER):
        name = self.text(str(path))[4:]
        entry = self.pack("IHHi", 0, mode, 36 + len(name), -1)
        entry += bytes.fromhex(build_id).ljust(24, b"\0") + name
        self.features[2] = self.features.get(2, b"") + entry

    def on_one_node(self):
        """perf c2c insists on knowing the nodes."""
        self.features[7] = self.pack("II", 2, 2)
        self.features[14] = self.pack("IIQQ", 1, 0, 0, 0) + self.text("0-1")
        self.features[22] = self.pack("7Q", 1, 1 << 27, 1, 0, 1, 64, 1)

    def as_file(self):
        ids = b"".join(self.pack("Q", number + 1) for number in range(len(self.attrs)))
        attrs = b"".join(a + self.pack("QQ", 104 + 8 * i, 8) for i, a in enumerate(self.attrs))
        data = b"".join(self.records)
        start = 104 + len(ids) + len(attrs)
        header = self.pack("QQQ", 0x32454C4946524550, 104, len(self.attrs[0]) + 16)
        header += self.pack("6Q", 104 + len(ids), len(attrs), start, len(data), 0, 0)
        bitmap = sum(1 << feature for feature in self.features)
        header += self.pack("Q" if self.word == 8 else "I", bitmap).ljust(32, b"\0")
        table, sections = b"", b""
        for _, section in sorted(self.features.items()):
            offset = start + len(data) + 16 * len(self.features) + len(sections)
            table += self.pack("QQ", offset, len(section))
            sections += section
        return header + ids + attrs + data + table + sections

    def as_pipe(self):
        records, self.records = self.records, []
        for number, attr in enumerate(self.attrs):
            self.add(64, attr + self.pack("Q", number + 1))
        self.records += records
        for feature, section in self.features.items():
            self.add(80, self.pack("Q", feature) + section)
        data, self.records = b"".join(self.records), records
        return self.pack("QQ", 0x32454C4946524550, 16) + data

    def import_into(self, lab, *options, **more):
        (lab.dir / "made.data").write_bytes(self.as_file())
        return lab.everprof("import", "made.data", *options, **more).stderr


class BranchRecording(Recording):
    """As from `perf record -b`. Each sample has its `branches`, newest first."""

    def __init__(self, kinds=ANY_BRANCH, **layout):
        self.branch_kinds = kinds
        super().__init__(USUAL | BRANCHES, **layout)


def samples(lab, *options):
    lines = lab.everprof("samples", "--format", "json", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def perf(lab, *words, **options):
    env = {"HOME": str(lab.dir), "PERF_PAGER": "cat"}
    return lab.call("perf", *words, env=env, **options).stdout


def symbol_table(lab, path):
    return {name: start for name, (start, _) in elf.symbols(path).items()}


def build_id_of(lab, path):
    return lab.call("readelf", "-n", path).stdout.split("Build ID: ")[1].split()[0]


def map_program(lab, recording, path, pid=7, shown_as=None):
    """Maps the code of a program that is linked to fixed addresses, and gives its symbols."""
    for line in lab.call("readelf", "-lW", path).stdout.splitlines():
        if "LOAD" in line and " E " in line:
            offset, address, _, size = (int(word, 16) for word in line.split()[1:5])
            recording.mmap(pid, address, size, offset, shown_as or path)
    recording.comm(pid, path.name)
    recording.build_id(shown_as or path, build_id_of(lab, path))
    return symbol_table(lab, path)


def counts(lab, keys, *options):
    found = collections.Counter()
    for row in lab.rows(keys, *options):
        values = tuple(row[key] for key in keys.split(","))
        found[values if len(values) > 1 else values[0]] += row["samples"]
    return found


def many_samples(lab, count):
    made = Recording()
    made.mmap(7, 0x1000, 0x100000, 0, "/program")
    for number in range(count):
        # Each of four CPUs has its turn with a long stretch, as when rings are read.
        stretch, within = divmod(number, 5000)
        time = (stretch // 4 * 5000 + within) * 100000 + stretch % 4 + 1
        made.sample(time, 0x1000 + number % 3000, cpu=stretch % 4)
    (lab.dir / f"{count}.data").write_bytes(made.as_file())
    return f"{count}.data"
