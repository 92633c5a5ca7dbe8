"""Arm SPE in perf.data: the listing's records, and generated ones."""

import re
import struct

import pytest

from support.perfdata import CPU, IDENTIFIER, NOBODY, TID, TIME, Recording, perf, samples
from support import shared

LOAD, STORE = 0, 1
PEER_CORE, REMOTE = 9, 13


def record(ticks, pc=0x1100, tid=None, events=2, extra=b"", access=None):
    packets = struct.pack("<BQ", 0xB0, pc | 1 << 63) + extra + struct.pack("<BH", 0x52, events)
    if tid is not None:
        packets += struct.pack("<BI", 0x64, tid)
    if access:
        kind, address, source = access
        packets += struct.pack("<BBBQBHBB", 0x49, kind, 0xB2, address, 0x98, 90, 0x43, source)
    return packets + (struct.pack("<BQ", 0x71, ticks) if ticks is not None else b"\x01")


class SpeRecording(Recording):
    """A tick lasts 10 ns."""

    def __init__(self, order="<", cycles=0, mask=0):
        super().__init__(TID | TIME | CPU | IDENTIFIER, order, events=[(8, 1), (1, 9)])
        self.features[6] = self.text("aarch64")
        self.features[9] = self.text("0x00000000410fd0c0")
        self.add(79, self.pack("5QBB", 4, 160, 0, cycles, mask, 1, mask != 0))
        self.add(70, self.pack("IIQQ", 4, 0, 8, 1))
        self.comm(7, "main")
        self.comm(7, "helper", tid=8)
        self.mmap(7, 0x1000, 0x1000, 0, "/program")
        self.offsets = {}

    def buffer(self, data, cpu=0, gap=0):
        offset = self.offsets.get(cpu, 0) + gap
        self.offsets[cpu] = offset + len(data)
        data += bytes(-len(data) % 8)
        self.add(71, self.pack("QQQIIII", len(data), offset, 0, cpu, NOBODY, cpu, 0), trailing=data)


def test_the_six_times_of_the_listing(lab):
    listing = shared("listings/spe.txt").read_text()
    table = re.findall(r"^\|(\w+)\|(\d+\.\d+)\|(\d+)\|$", listing, re.M)
    lab.everprof("import", shared("perfdata/made_spe.data"))
    expected = [(f"0x{ip}", int(time.replace(".", ""))) for ip, time, _ in table]
    assert [(s["ip"], s["time_ns"]) for s in samples(lab)] == expected and len(table) == 6
    raw = lab.everprof("samples", "--raw").stdout
    assert all(f"TS {ticks} ticks = {time} s\n" in raw for _, time, ticks in table)
    assert "EV RETIRED NOT-TAKEN MISPRED\n" in raw and "LAT 35 TOT\n" in raw
    theirs = shared("perfdata/made_spe.script.txt").read_text()
    assert lab.everprof("samples", "--event", "branch-miss").stdout.split() == theirs.split()
    for label, count in (("branch-miss", 6), ("not-taken", 3), ("l1d-miss", 0), ("arm_spe", 6)):
        assert lab.json("report", "--event", label)["samples"] == count
        assert len(samples(lab, "--event", label)) == count
    assert lab.json("report", "--by", "app", "--event", "not-taken,branch-miss")["samples"] == 6


@pytest.mark.parametrize("order", "<>")
def test_a_short_counter_wraps(lab, order):
    made = SpeRecording(order, cycles=2**33 - 100, mask=2**32 - 1)
    made.buffer(record(2**32 - 50, tid=7) + record(25, tid=8))
    made.import_into(lab)
    found = [(s["time_ns"], s["pid"], s["comm"], s["image"]) for s in samples(lab)]
    assert found == [
        ((2**33 - 50) * 10, 7, "main", "/program"),
        ((2**33 + 25) * 10, 7, "helper", "/program"),
    ]


def test_buffers_may_be_split_anywhere(lab):
    made = SpeRecording()
    size = len(record(0, tid=7))
    for cut in range(1, 2 * size):
        both = record(1000 * cut, tid=7) + record(1000 * cut + 1, tid=7)
        made.buffer(both[:cut])
        made.buffer(record(1000 * cut + 2, tid=8), cpu=1)
        made.buffer(both[cut:])
    assert "passed over" not in made.import_into(lab)
    expected = [(10000 * cut + 10 * n, n // 2) for cut in range(1, 2 * size) for n in range(3)]
    assert [(s["time_ns"], s["cpu"]) for s in samples(lab)] == expected


@pytest.mark.parametrize("gap", [0, 4096])
def test_a_truncated_buffer_costs_one_record(lab, gap):
    made = SpeRecording()
    size = len(record(0, tid=7))
    for cut in range(1, size - 8):
        made.buffer(record(cut, tid=7) + record(999, pc=0x1999, tid=7)[:cut], gap=gap)
    assert f"{size - 9} incomplete SPE records" in made.import_into(lab)
    assert [(s["time_ns"], s["ip"]) for s in samples(lab)] == [
        (10 * cut, "0x1100") for cut in range(1, size - 8)
    ]


def test_unknown_packets_and_threads_from_switches(lab):
    made = SpeRecording()
    unknown = b"\x07" + b"\xf4" + b"\x71" * 8 + b"\x2c\x5e\x01\x01"
    known = b"\x21\x98\x71\x71" + b"\x23\x00" + b"\xb7" + b"\x01" * 8
    made.buffer(record(10, extra=unknown + known, events=0x0E) + record(30, events=0x8002), cpu=2)
    made.side(15, made.pack("II", 0, 0), time=50, pid=7, cpu=2)
    made.side(15, made.pack("II", 7, 7), time=200, pid=7, tid=8, cpu=2)
    assert "3 unknown SPE packets" in made.import_into(lab)
    found = [(s["time_ns"], s["tid"], s["labels"]) for s in samples(lab)]
    assert found == [(100, 7, ["retired", "l1d-access", "l1d-miss"]), (300, 8, ["retired"])]
    assert lab.everprof("samples", "--raw").stdout.count("UNKNOWN") == 3


def test_records_without_times_still_count(lab):
    made = SpeRecording()
    made.buffer(record(None, tid=7) * 3)
    assert "ts_enable=1" in made.import_into(lab)
    assert [s["image"] for s in samples(lab)] == ["/program"] * 3


def test_lines_are_ranked_by_peer_hits(lab):
    made = SpeRecording()
    made.on_one_node()
    accesses = [(7, (LOAD, 0x9000, PEER_CORE))] * 3 + [(8, (LOAD, 0x9008, REMOTE))] * 2
    accesses += [(7, (STORE, 0x9000, 0)), (7, (LOAD, 0xA000, 0)), (7, (LOAD, 0xB000, PEER_CORE))]
    made.buffer(b"".join(record(n, tid=t, access=a) for n, (t, a) in enumerate(accesses, 1)))
    made.import_into(lab)
    first, second = lab.json("c2c")["lines"]
    keys = ("address", "local_peer", "remote_peer", "loads", "stores", "sharing")
    assert [first[key] for key in keys] == ["0x9000", 3, 2, 5, 1, "false"]
    assert second["address"] == "0xb000" and first["offsets"][0]["local_cycles"] == 90
    assert "local peer  remote peer" in lab.everprof("c2c").stdout
    theirs = perf(lab, "c2c", "report", "--stdio", "--no-source", "-i", "made.data")
    assert re.findall(r"Load HIT \w+ Peer +: +(\d+)", theirs) == ["4", "2"]
    assert re.search(r" 0x9000 .*% +5 +3 +2 +6 +5 +1 ", theirs)
