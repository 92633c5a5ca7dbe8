"""perf.data: public files and generated ones."""

import collections
import os
import random
import re
import shutil
import subprocess

import pytest

from support import PROGRAMS, contents, line_of, perfdata, shared
from support.perfdata import CALLCHAIN, IN_KERNEL, IN_USER, KERNEL, NOBODY, USUAL, Recording
from support.perfdata import build_id_of, counts, many_samples, map_program, samples, symbol_table

TARGETS = {
    "powerpc-linux-gnu": (">", 4, 0xC0000000, "stw"),
    "aarch64-linux-gnu": ("<", 8, 0xFFFF800008000000, "str"),
    "x86_64-linux-gnu": ("<", 8, 0xFFFFFFFF81000000, "mov"),
}


@pytest.mark.slow
def test_every_public_file_gives_its_counts_and_no_names(lab):
    files = [p for p in shared("perfdata").glob("*.data") if not p.name.startswith("made_")]
    assert len(files) >= 19
    for path in files:
        said = lab.everprof("import", path).stderr
        assert not re.search("unknown|malformed|cut short|damaged", said), said
        expected, found = collections.Counter(), collections.Counter()
        for line in path.with_suffix(".expected.tsv").read_text().splitlines()[1:]:
            event, image, count = line.split("\t")
            image = re.sub(r"\[JIT\].*", "[jit]", re.sub(r"\[kernel\..*", "[kernel]", image))
            expected[event, image] += int(count)
        for row in lab.rows("image,symbol,address"):
            assert not row["symbol"] and (row["address"] or row["image"] == "[unknown]")
            found[row["event"], os.path.basename(row["image"])] += row["samples"]
        assert found == expected, path
        times = [sample["time_ns"] for sample in samples(lab)]
        assert times == sorted(times) and len(times) == sum(expected.values())
        assert lab.rows("event", "--event", event)[0]["event"] == event
    lab.everprof("check")


def build_for(lab, target, name, *options):
    flags = [f"--target={target}", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--build-id=sha1"]
    flags += ["-fno-pic", "-mcmodel=kernel"] if "x86" in target else []
    if "vmlinux" in name:
        flags += [f"-Wl,-Ttext={TARGETS[target][2]:#x},--defsym=_text=mod_timer,-e,schedule"]
    (lab.dir / name).parent.mkdir(parents=True, exist_ok=True)
    return lab.compile(name, "board.c", "-w", *flags, *options, compiler="clang")


@pytest.mark.parametrize("target", TARGETS)
def test_a_relocated_kernel_and_a_program_of_another_machine(lab, target):
    order, word, _, mnemonic = TARGETS[target]
    vmlinux = build_for(lab, target, "vmlinux")
    program = build_for(lab, target, "root/bin/true", "-Wl,-e,schedule")
    made = Recording(USUAL | CALLCHAIN, order, word=word)
    slide = 0x2000000
    made.kernel(symbol_table(lab, vmlinux)["_text"] + slide, 0x10000)
    made.build_id("[kernel.kallsyms]", build_id_of(lab, vmlinux), KERNEL)
    user, kernel = map_program(lab, made, program, shown_as="/bin/true"), symbol_table(lab, vmlinux)
    chain = [IN_KERNEL, kernel["mod_timer"] + slide, kernel["schedule"] + slide + 4]
    for time in range(1, 6):
        made.sample(time, chain[1], mode=KERNEL, chain=[*chain, IN_USER, user["schedule"]])
        made.sample(time, user["mod_timer"], chain=[IN_USER, user["mod_timer"]])
    assert re.search(r"no names for .*true", made.import_into(lab))
    assert counts(lab, "image,symbol") == {("[kernel]", None): 5, ("/bin/true", None): 5}
    assert counts(lab, "symbol", "--vmlinux", vmlinux) == {"mod_timer": 5, None: 5}
    wrong = build_for(lab, target, "vmlinux.other", "-O0")
    assert "its build id is not" in made.import_into(lab, "--vmlinux", wrong)
    assert counts(lab, "symbol") == {None: 10}
    made.import_into(lab, "--vmlinux", vmlinux, "--sysroot", "root")
    shutil.rmtree(lab.dir / "root")
    vmlinux.unlink()
    assert "true;[truncated];schedule;schedule;mod_timer 5\n" in lab.everprof("export").stdout
    assert counts(lab, "address", "--image", "[kernel]") == {hex(kernel["mod_timer"]): 5}
    assert counts(lab, "symbol", "--run", "all") == {"mod_timer": 10}
    for image, symbols in (("[kernel]", kernel), ("true", user)):
        text = lab.everprof("annotate", "-a", "-s", "--whole-files", "--image", image).stdout
        assert re.search(rf"^ +5 .*{symbols['mod_timer']:x}", text, re.M), text
        assert mnemonic in text and "/* TICK */" in text


def test_thumb_functions_own_their_first_instruction(lab):
    program = build_for(lab, "armv7a-linux-gnueabi", "thumb", "-mthumb", "-Wl,-e,schedule")
    made = Recording(word=4)
    at = map_program(lab, made, program)
    for time, name in enumerate(("mod_timer", "schedule"), 1):
        made.sample(time, at[name] & ~1)
    made.import_into(lab)
    assert counts(lab, "symbol") == {"mod_timer": 1, "schedule": 1}


def test_kallsyms_of_another_boot_and_modules(lab):
    module = lab.dir / "root/lib/my-mod.ko"
    module.parent.mkdir(parents=True)
    lab.call("gcc", "-c", "-g", "-O1", PROGRAMS / "board.c", "-o", "m.o")
    lab.call("ld", "-r", "--build-id", "m.o", "-o", module)
    listed = "{0}000 T _text\n{0}100 T _stext\n{0}200 T early\n{0}300 t late\n{0}400 T _etext\n"
    listed += "ffffffffc0010000 t in_list\t[other]\n"
    made = Recording()
    made.kernel(0xFFFFFFFF90000100, 0x300, "_stext")
    made.mmap(NOBODY, 0xFFFFFFFFC0000000, 0x1000, 0, "/lib/my-mod.ko", KERNEL)
    made.mmap(NOBODY, 0xFFFFFFFFC0010000, 0x1000, 0, "[other]", KERNEL)
    made.build_id("/lib/my-mod.ko", build_id_of(lab, module), KERNEL)
    ips = [0x90000310, 0xC0000000 + symbol_table(lab, module)["mod_timer"], 0xC0010008, 0xD0000000]
    for time, ip in enumerate(ips, 1):
        made.sample(time, 0xFFFFFFFF00000000 + ip, mode=KERNEL)
    for start, in_other in (("ffffffff90000", "in_list"), ("ffffffff88000", None)):
        (lab.dir / "kallsyms").write_text(listed.format(start))
        made.import_into(lab, "--kallsyms", "kallsyms", "--sysroot", "root")
        assert [(s["image"], s["symbol"]) for s in samples(lab)] == [
            ("[kernel]", "late"),
            ("[my_mod]", "mod_timer"),
            ("[other]", in_other),
            ("[unknown]", None),
        ]
    lines = counts(lab, "line", "--image", "[my_mod]")
    assert abs(next(iter(lines)) - line_of(PROGRAMS / "board.c", "TICK")) <= 3
    assert "is not used" in made.import_into(lab, "--kallsyms", "/proc/kallsyms")
    assert counts(lab, "symbol") == {None: 4}


def test_a_short_kallsyms_for_a_recording_that_does_not_map_its_kernel(lab):
    (lab.dir / "kallsyms").write_bytes(b"C0000000 T _stext\r\nC0000100 T only\r\n")
    made = Recording(word=4)
    for time, ip in enumerate((0xC0000180, 0xC0001000), 1):
        made.sample(time, ip, mode=KERNEL)
    made.import_into(lab, "--kallsyms", "kallsyms")
    assert counts(lab, "image,symbol") == {("[kernel]", "only"): 1, ("[kernel]", None): 1}
    (lab.dir / "kallsyms").write_text("00000000 T _stext\n00000000 T only\n")
    made.kernel(0xC0000000, 0x2000, "_stext")
    assert "kptr_restrict" in made.import_into(lab, "--kallsyms", "kallsyms")
    assert counts(lab, "image,symbol") == {("[kernel]", None): 2}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("size", [64, 72, 112, 136, 200])
@pytest.mark.parametrize("ids", [perfdata.ID, perfdata.IDENTIFIER])
def test_any_layout(lab, order, size, ids):
    fields = USUAL | ids | perfdata.RAW | perfdata.BRANCHES | perfdata.ADDR | perfdata.WEIGHT
    made = Recording(fields, order, size, events=[(0, 1), (1, 2), *((4, n) for n in range(40))])
    made.sample(30, 0x1010, tid=8, cpu=3, event=2, data=0xABC, latency=9)
    made.mmap(7, 0x1000, 0x1000, 0x5000, "/first", time=10)
    made.mmap(7, 0x1000, 0x1000, 0, "/second", time=25)
    made.sample(20, 0x1020)
    made.comm(7, "name", tid=8)
    for event in range(3, 43):
        made.sample(40, 0, pid=0, event=event)
    for number, data in enumerate((made.as_file(), made.as_pipe())):
        (lab.dir / f"{number}.data").write_bytes(data)
        lab.everprof("import", f"{number}.data")
        first, second, *idle = samples(lab)
        keys = ("event", "image", "address", "tid", "cpu")
        assert [first[key] for key in keys] == ["instructions:HG", "/first", "0x5020", 7, 0]
        assert [second[key] for key in keys] == ["page-faults:HG", "/second", "0x10", 8, 3]
        assert (second["comm"], second["data_address"], second["latency"]) == ("name", "0xabc", 9)
        assert len({sample["event"] for sample in idle}) == 40
        assert lab.json("report")["host"] == "elsewhere"


def test_what_is_passed_over_is_counted_aloud(lab):
    made = Recording()
    for time in range(1, 11):
        made.sample(time, 1)
        made.add(55, b"x")
    made.add(999, b"")
    made.add(9, b"short")
    made.side(2, made.pack("QQ", 1, 17), time=5)
    said = made.import_into(lab)
    assert "10 unknown records of type 55" in said and "1 unknown record of type 999" in said
    assert "1 malformed record of type 9" in said
    report = lab.json("report")
    assert (report["samples"], report["lost"]) == (10, 17)
    (lab.dir / "cut.data").write_bytes(made.as_file().split(made.records[12])[0] + b"\x09\0\0")
    assert "cut short" in lab.everprof("import", "cut.data").stderr
    assert lab.json("report")["samples"] == 6


@pytest.mark.parametrize(
    "data,words",
    [
        (b"", "it is empty"),
        (b"\x1f\x8b" + bytes(99), "not a perf.data"),
        (Recording().as_file()[:50], "cut short"),
        (Recording().as_file()[:120], "list of events"),
        (Recording().as_file(), "holds no samples"),
    ],
    ids=range(5),
)
def test_a_useless_file_makes_no_database(lab, data, words):
    (lab.dir / "x").write_bytes(data)
    assert words in lab.everprof("import", "x", status=1).stderr
    assert not lab.db.exists()


@pytest.mark.slow
def test_damage_anywhere_is_survived(lab):
    chance = random.Random(8)
    names = ["made_spe", "arm64_simpleperf", "pipe_features_6.12", "pipe_zstd_arm64_6.5"]
    for name in [*names, "segment_layout_5.6", "group_lost_4.4"]:
        whole = shared(f"perfdata/{name}.data").read_bytes()
        for _ in range(25):
            data = bytearray(whole)
            for _ in range(chance.choice([1, 4, 30])):
                data[chance.randrange(16, len(data))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
            (lab.dir / "x").write_bytes(data)
            done = subprocess.run([lab.program, "import", "x"], cwd=lab.dir, env=lab.env)
            assert done.returncode in (0, 1)
    lab.everprof("check")
    for command in (["samples", "--raw", "-g"], ["c2c"], ["report", "--by", "symbol"], ["history"]):
        lab.everprof(*command, "--run", "all")


@pytest.mark.slow
def test_order_across_slices_and_an_import_that_fails(lab):
    name = many_samples(lab, 100000)
    lab.machine.start("--max-size", "1M").stop()
    lab.everprof("import", name)
    times = [
        int(t.replace(".", "")) for t in re.findall(r"\d+\.\d{9}", lab.everprof("samples").stdout)
    ]
    assert times == sorted(set(times)) and len(times) == 100000
    assert len(lab.rows("time", "--step", "1s")) >= 3
    before = contents(lab.db / "timeline")
    assert "another directory" in lab.everprof("import", many_samples(lab, 300000), status=1).stderr
    assert lab.json("report")["samples"] == 100000 and contents(lab.db / "timeline") == before
    lab.everprof("check")


def test_a_huge_list_of_symbols_is_refused(lab):
    with open(lab.dir / "kallsyms", "w") as huge:
        huge.truncate(100 << 30)
    made = Recording()
    made.sample(1, 0x1000)
    assert "limit of 256" in made.import_into(lab, "--kallsyms", "kallsyms", status=1)
