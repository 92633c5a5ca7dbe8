"""Past each limit the refusal is quick and clear, within a gigabyte and ten seconds of CPU.

These need the plain build, because sanitizers reserve terabytes of address space."""

import os
import resource
import struct
import subprocess
import zlib

import pytest

from support.histories import build
from support.perfdata import CALLCHAIN, IN_USER, USUAL, Recording, map_program


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 29, 1 << 29))


def confined(lab, *words, status=0):
    (lab.dir / "tmp").mkdir(exist_ok=True)
    done = lab.everprof(*words, status=status, preexec_fn=confine, env={"TMPDIR": f"{lab.dir}/tmp"})
    assert not os.listdir(lab.dir / "tmp")
    return done


def varint(value):
    return bytes([value & 127 | 128]) + varint(value >> 7) if value > 127 else bytes([value])


def block(payload, packed=None):
    sizes = struct.pack("II", len(packed or payload), len(payload))
    return sizes + struct.pack("I", zlib.crc32(sizes + (packed or payload))) + (packed or payload)


def deflated(payload):
    return block(payload, zlib.compress(payload, 6, -15))


def imported(lab, depth=2, samples=10):
    made = Recording(USUAL | CALLCHAIN)
    symbols = map_program(lab, made, build(lab))
    for number in range(samples):
        chain = [symbols[f"f{(number + level) % 12}"] + 4 for level in range(depth)]
        made.sample(10**9 + number, chain[0], chain=[IN_USER, *chain])
    made.import_into(lab)


@pytest.mark.parametrize("kind", ["bytes", "lies", "directories"])
def test_an_archive_cannot_fill_the_disk(lab, kind):
    if kind == "bytes":
        body = block(b"big\0" + varint(1 << 32) + b"\0") + deflated(bytes(1 << 20)) * 4096
    elif kind == "lies":
        body = b"".join(block(b"%d\0\1\0" % n) + deflated(bytes(1 << 20)) for n in range(4096))
    else:
        names = (f"{number}/{'d/' * 1500}f".encode() for number in range(2000))
        body = b"".join(deflated(name + b"\0\0\0") for name in names)
    (lab.dir / "bomb").write_bytes(b"EVERARCH" + struct.pack("I", 1) + body + block(b""))
    said = confined(lab, "report", "--db", "bomb", status=1).stderr
    reasons = {"bytes": "would unpack to more", "lies": "larger than it", "directories": "256 deep"}
    assert reasons[kind] in said


def test_an_archive_of_a_binary_full_of_zeroes_still_opens(lab):
    program = build(lab)
    os.truncate(program, 900 << 20)
    made = Recording()
    made.sample(10**9, map_program(lab, made, program)["f1"])
    made.import_into(lab)
    lab.everprof("archive", "-o", "zeroes")
    assert lab.json("report", "--db", "zeroes")["samples"] == 1


@pytest.mark.parametrize("kind", ["block", "rows", "depth"])
def test_a_database_cannot_fill_memory(lab, kind):
    imported(lab)
    (index,) = lab.db.glob("epochs/*/index")
    whole = index.read_bytes()
    start = next(
        at for at in range(32) if struct.unpack_from("I", whole, at)[0] == len(whole) - at - 12
    )
    empty = b"\0\0"
    if kind == "block":
        index.write_bytes(whole[:start] + deflated(bytes(500 << 20)))
    elif kind == "rows":  # five million slices, with one column
        tables = b"\0\0\0" + empty * 4 + b"\1" + varint(5_000_000) + bytes(7_000_000)
        index.write_bytes(whole[:start] + deflated(tables))
    else:
        count = 1_000_000
        payload = whole[start + 12:]
        if len(payload) != struct.unpack_from("I", whole, start + 4)[0]:
            payload = zlib.decompress(payload, -15)
        strings = payload[1:].split(b"\0", payload[0])
        head = payload[: len(payload) - len(strings[-1])]
        index.write_bytes(whole[:start] + block(head + b"\0" + varint(count) + strings[-1][2:]))
        chain = b"\3" + varint(count) + bytes(2 * count + 1) + b"\2" * (count - 1)
        index.with_name("stacks").write_bytes(deflated(chain))
    said = confined(lab, "report", "--callees").stderr
    words = {"block": "would inflate", "rows": "malformed index", "depth": "table of callers"}
    assert words[kind] in said and "everprof check" in said


@pytest.mark.parametrize("size", [0, 60000])
def test_a_compressed_recording_cannot_go_on_for_ever(lab, size):
    inner, made = Recording(), Recording()
    if size:
        inner.add(1000, bytes(size))
    else:
        inner.sample(10**9, 0x1000)
    piece = inner.records[0] * ((16 << 20) // len(inner.records[0]))
    packed = subprocess.run(["zstd", "-9"], input=piece, capture_output=True, check=True).stdout
    made.records = [struct.pack("IHH", 81, 0, 8 + len(packed)) + packed] * 20000
    (lab.dir / "bomb").write_bytes(made.as_file())
    assert "inflates far beyond" in confined(lab, "import", "bomb", status=1).stderr


def test_events_cannot_share_one_enormous_list_of_ids(lab):
    made = Recording()
    attrs = (made.attrs[0] + struct.pack("QQ", 0, 8 << 20)) * 60000
    header = b"PERFILE2" + struct.pack("8Q", 104, 144, 104, len(attrs), 104, 8, 0, 0)
    (lab.dir / "bomb").write_bytes(header.ljust(104, b"\0") + attrs)
    assert "more ids" in confined(lab, "import", "bomb", status=1).stderr


def test_the_deepest_stacks_serve_every_reader(lab):
    imported(lab, depth=8100, samples=24)
    for words in (
        "report --callers",
        "report --callees --format json",
        "report --total",
        "annotate",
        "view",
        "export -o a.svg",
        "export -o a.pb.gz",
        "export -o a.speedscope.json",
        "export -o a.callgrind",
    ):
        confined(lab, *words.split())
    assert {line.count(";") for line in confined(lab, "export").stdout.splitlines()} == {8101}


@pytest.mark.parametrize(
    "words, said",
    [
        (["report", "--cpu", ",".join(["0-65535"] * 15000)], "each CPU once"),
        (["report", "--cpu", "65536"], "65535"),
        (["report", "--since", "-" + "9" * 400 + "d"], "--since"),
        (["report", "--by", "time", "--step", "1ns"], "--step"),
        (["record", "-e", "x" * 100000, "true"], "longer than 240"),
        (
            ["record", "-e", ",".join(f"mem:{0x1000 + 8 * n:#x}:w" for n in range(5000)), "true"],
            "8",
        ),
        (["start", "--config", "big"], "big"),
        (["push", "--to", "clickhouse://127.0.0.1:1/db", "--credentials", "big"], "big"),
    ],
    ids=["cpus", "cpu", "time", "step", "event", "events", "configuration", "credentials"],
)
def test_what_is_typed(lab, words, said):
    imported(lab)
    with open(lab.dir / "big", "w") as big:
        big.truncate(10 << 30)
    if words[0] == "start":
        words = [*words, "--cgroup", lab.cgroup.path]
    done = subprocess.run(
        [lab.program, *words], cwd=lab.dir, env=lab.env, preexec_fn=confine, capture_output=True
    )
    assert done.returncode in (1, 2) and said.encode() in done.stderr
