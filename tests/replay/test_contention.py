"""c2c: on imports against perf's counts, and the estimate from sampled registers."""

import collections
import itertools
import random
import re
import shutil

import pytest

from support import PROGRAMS, line_of, shared
from support.perfdata import ADDR, CALLCHAIN, IN_KERNEL, IN_USER, KERNEL, SOURCE, USUAL, WEIGHT
from support.perfdata import Recording, map_program, perf
from support.stepper import trace

LOAD, STORE, LOCKED = 2, 4, 2 << 24
HIT, MISS, L1, L3, REMOTE_CACHE = (bit << 5 for bit in (2, 4, 8, 0x40, 0x400))
HITM = 0x10 << 19
TAKEN = LOAD | HIT | L3 | HITM
WRITTEN = STORE | HIT | L1
FIELDS = USUAL | ADDR | WEIGHT | SOURCE
ROUNDS = 128
TITLES = {
    "records": "Total records",
    "locked": "Locked Load/Store Operations",
    "loads": "Load Operations",
    "stores": "Store Operations",
    "uncacheable": "Loads - uncacheable",
    "from_devices": "Loads - IO",
    "misses": "Loads - Miss",
    "fill_buffer_hits": "Load Fill Buffer Hit",
    "l1_hits": "Load L1D hit",
    "l2_hits": "Load L2D hit",
    "llc_hits": "Load LLC hit",
    "local_hitm": "Load Local HITM",
    "remote_hitm": "Load Remote HITM",
    "remote_hits": "Load Remote HIT",
    "local_dram": "Load Local DRAM",
    "remote_dram": "Load Remote DRAM",
    "local_peer": "Load HIT Local Peer",
    "remote_peer": "Load HIT Remote Peer",
    "store_l1_hits": "Store L1D Hit",
    "store_l1_misses": "Store L1D Miss",
    "neither": "Unable to parse data source",
}


def assert_counts_equal(ours, text):
    theirs = {key: int(re.search(rf" {title} +: +(\d+)", text)[1]) for key, title in TITLES.items()}
    assert {key: ours["totals"][key] for key in TITLES} == theirs
    table = text.split("Shared Data Cache Line Table")[1].split("Pareto")[0]
    rows = re.findall(r"^ +\d+ +(0x\w+) .*?% +\d+ +(\d+) +(\d+) +\d+ +(\d+) +(\d+)", table, re.M)
    keys = ("address", "local_hitm", "remote_hitm", "loads", "stores")
    assert sorted(tuple(str(line[key]) for key in keys) for line in ours["lines"]) == sorted(rows)
    return len(rows)


def fits(text):
    return max(len(line) for line in text.splitlines()) <= 100


@pytest.mark.parametrize("name,lines", [("made_c2c", 6), ("mem_weight_struct", 0)])
def test_perfs_counts_on_the_public_files(lab, name, lines):
    lab.everprof("import", shared(f"perfdata/{name}.data"))
    ours = lab.json("c2c")
    assert assert_counts_equal(ours, shared(f"perfdata/{name}.c2c.txt").read_text()) == lines
    assert not ours["estimate"] and fits(lab.everprof("c2c").stdout)
    if lines:
        assert [line["address"] for line in ours["lines"][:2]] == ["0x502240", "0x509180"]
        site = ours["lines"][0]["offsets"][4]
        assert (site["offset"], site["loads"], site["nodes"]) == (16, 599, [1])
        assert [round(site[f"{k}_cycles"]) for k in ("remote", "local")] == [221, 211]


def test_perfs_counts_for_any_source(lab):
    chance = random.Random(3)
    made = Recording(FIELDS, events=[(4, 0x1CD)])
    made.on_one_node()
    made.comm(7, "program")
    made.mmap(7, 0x1000, 0x9000, 0, "/program")
    for time in range(1, 3000):
        level = chance.choice([HIT, HIT, MISS]) | chance.choice([8 << n for n in range(11)]) << 5
        source = chance.choice([LOAD, LOAD, STORE, 8]) | level | chance.choice([0, 0, LOCKED])
        source |= chance.choice([0, HITM, 4 << 19, 2 << 38]) | chance.choice([0, 0, 1 << 37])
        made.sample(time, 0x1100, data=0x2000 + chance.randrange(300), source=source)
    made.import_into(lab)
    theirs = perf(lab, "c2c", "report", "--stdio", "--no-source", "-d", "tot", "-i", "made.data")
    assert assert_counts_equal(lab.json("c2c"), theirs) == 5


def test_without_memory_samples_it_says_how_to_get_them(lab):
    lab.machine.record(lab.compile("watched", "watched.c"), "burn")
    assert re.search("no memory samples.*\n.*--memory", lab.everprof("c2c", status=1).stderr)
    lab.everprof("import", shared("perfdata/hybrid_zstd_inlining.data"))
    done = lab.everprof("c2c")
    assert re.search("no memory samples.*--memory", done.stderr) and not done.stdout
    assert lab.json("c2c")["lines"] == []


@pytest.mark.parametrize(
    "compiler,options",
    [("gcc", "-gdwarf-2"), ("gcc", "-gsplit-dwarf"), ("clang", "-gdwarf-5"), ("gcc", "-g0")],
)
def test_variables_fields_and_verdicts(lab, compiler, options):
    program = lab.compile("sharing", "sharing.c", "-no-pie", options, compiler=compiler)
    made = Recording(FIELDS | CALLCHAIN)
    at = map_program(lab, made, program)
    accesses = [(7, at["together"] + 8), (8, at["together"] + 24), (8, at["together"] + 26)] * 3
    accesses += [(7, at["references"]), (8, at["references"])] * 2
    accesses += [(7, 0x7F0000), (8, 0x7F0000), (9, 0x7F0008)]
    for time, (tid, data) in enumerate(accesses, 1):
        for source in (TAKEN, WRITTEN):
            chain = [IN_USER, at["work"], at["main"] + 1]
            made.sample(time, at["work"], tid=tid, data=data, source=source, chain=chain)
    made.import_into(lab)
    lines = lab.json("c2c")["lines"]
    verdicts = [(line["symbol"], line["sharing"]) for line in lines]
    assert verdicts == [("together", "false"), ("references", "true"), (None, "both")]
    fields = [".queue.produced", ".queue.consumed[1]", ".queue.consumed[1]+0x2"]
    fields = ["+0x8", "+0x18", "+0x1a"] if options == "-g0" else fields
    assert [site["field"] for site in lines[0]["offsets"]] == [f"together{f}" for f in fields]
    text = lab.everprof("c2c", "--limit", 1).stdout
    assert "100% <- main" in text and "and 2 more" in text and fits(text)
    assert ("sharing.c:" in text) == (options != "-g0")


def test_a_fortran_array_gets_an_offset_rather_than_the_indices_of_c(lab):
    source = "module grid\ninteger(8) :: cells(4, 2)\nend module\nuse grid\ncells = 1\nend\n"
    (lab.dir / "grid.f90").write_text(source)
    lab.call("gfortran", "-g", "-no-pie", "grid.f90", "-o", "grid")
    made = Recording(FIELDS)
    at = map_program(lab, made, lab.dir / "grid")
    for time, (tid, offset) in enumerate([(7, 8), (8, 16)] * 2, 1):
        for kind in (TAKEN, WRITTEN):
            data = at["__grid_MOD_cells"] + offset
            made.sample(time, at["main"], tid=tid, data=data, source=kind)
    made.import_into(lab)
    (line,) = lab.json("c2c")["lines"]
    assert [site["field"].split("cells")[1] for site in line["offsets"]] == ["+0x8", "+0x10"]


def test_a_kernel_variable_and_shared_memory(lab):
    listed = (
        "{0}000 T _text\n{0}100 T free_uid\n{0}200 T _etext\n{0}600 D root_user\n{0}680 d next\n"
    )
    (lab.dir / "kallsyms").write_text(listed.format("ffffffff81000"))
    made = Recording(FIELDS | CALLCHAIN)
    base = 0xFFFFFFFFB6000000
    made.kernel(base, 0x200)
    for pid in (7, 8):
        made.mmap(pid, pid << 20, 4096, 0, "/dev/shm/x", 2 | 1 << 13, inode=5, shared=True)
        for source in (TAKEN, TAKEN, WRITTEN | LOCKED):
            access = {"data": base + 0x604, "source": source, "chain": [IN_KERNEL, base + 0x110]}
            made.sample(9, base + 0x110, pid, mode=KERNEL, **access)
        made.sample(9, 1, pid, data=pid << 20 | 8 * pid - 40, source=TAKEN)
    made.import_into(lab, "--kallsyms", "kallsyms")
    kernel, memory = lab.json("c2c")["lines"]
    assert [kernel[key] for key in ("symbol", "local_hitm", "sharing")] == ["root_user", 4, "true"]
    assert [kernel["offsets"][0][key] for key in ("field", "symbol")] == [
        "root_user+0x4",
        "free_uid",
    ]
    assert [memory[key] for key in ("local_hitm", "sharing", "pid")] == [2, "false", None]


def estimate(lab, program, mode):
    """The two threads take turns, one instruction at a time."""
    steps = [step for step in trace(lab, program, mode, 0) if step.tid != step.pid]
    # What runs once would hardly ever be sampled.
    runs = collections.Counter(step.ip for step in steps)
    steps = [step for step in steps if runs[step.ip] >= ROUNDS // 8]
    threads = [[s for s in steps if s.tid == tid] for tid in sorted({s.tid for s in steps})]
    shutil.rmtree(lab.db, ignore_errors=True)
    lab.machine.replay(itertools.chain(*zip(*threads)), "--memory", "-e", "cpu-clock")
    report = lab.json("c2c")
    assert report["estimate"]
    return report["lines"]


@pytest.mark.slow
@pytest.mark.parametrize("compiler,level", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2")])
def test_the_estimate(lab, compiler, level):
    program = lab.compile("sharing", "sharing.c", level, f"-DROUNDS={ROUNDS}", compiler=compiler)
    line = estimate(lab, program, "false")[0]
    assert (line["symbol"], line["sharing"]) == ("together", "false")
    fields = {site["field"] for site in line["offsets"]}
    assert fields == {"together.queue.produced", "together.queue.consumed[1]"}
    near = line_of(PROGRAMS / "sharing.c", "PRODUCE") - line["offsets"][0]["line"]
    text = lab.everprof("c2c").stdout
    assert near in (0, 1) and "An estimate" in text and "<- work" in text and fits(text)
    line = estimate(lab, program, "atomic")[0]
    assert (line["symbol"], line["sharing"]) == ("references", "true")
    assert estimate(lab, program, "padded") == []
    assert "No cache line is contended" in lab.everprof("c2c").stdout


def test_memory_that_is_only_read_is_not_contended(lab):
    assert estimate(lab, lab.compile("sharing", "sharing.c", f"-DROUNDS={ROUNDS}"), "reading") == []
    assert lab.json("c2c")["totals"]["loads"] > 500
