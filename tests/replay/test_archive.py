"""`everprof archive`, and reading its file where nothing else is left."""

import os
import shutil
import struct
import zlib

import pytest

from support import NOBODY, PROGRAMS, elf, need_root, wait_until
from support.naming import split_off
from support.stepper import replay


def block(payload):
    sizes = struct.pack("<II", len(payload), len(payload))
    return sizes + struct.pack("<I", zlib.crc32(sizes + payload)) + payload


def build_from_copy(lab, name):
    shutil.copytree(PROGRAMS, lab.dir / "src", dirs_exist_ok=True)
    return lab.compile(name, lab.dir / "src/lines.c")


def test_an_archive_answers_alone(lab):
    program = build_from_copy(lab, "lines")
    symbols = elf.symbols(program)
    split_off(lab, program, lab.dir / "lines.debug")
    replay(lab, program, symbols=symbols, options=["--stacks", "fp"])
    questions = [
        ["report", "--by", "image,symbol,line,pid", "--image", "lines", "--format", "csv"],
        ["annotate", "--source", "--assembly", "--image", "lines"],
        ["export"],
    ]

    def answers(*db):
        return [lab.everprof(*words, *db).stdout.split("\n", 1)[1] for words in questions]

    before = answers()
    assert "lines.c" in before[0] and "/*" in before[1]
    lab.everprof("archive", "--sources", "-o", "all.everprof")
    lab.everprof("archive", "-o", "plain.everprof")
    for gone in ("lines", "lines.debug"):
        (lab.dir / gone).unlink()
    for gone in ("db", "src"):
        shutil.rmtree(lab.dir / gone)
    (lab.dir / "tmp").mkdir()
    lab.env["TMPDIR"] = str(lab.dir / "tmp")

    assert answers("--db", "all.everprof") == before
    assert lab.everprof(*questions[0], "--db", "plain.everprof").stdout.endswith(before[0])
    assert "/*" not in lab.everprof(*questions[1], "--db", "plain.everprof").stdout
    assert lab.json("history", "--db", "all.everprof")["database"] == "all.everprof"
    lab.everprof("check", "--db", "all.everprof")
    lab.everprof("archive", "--db", "all.everprof", "--sources", "-o", "again.everprof")
    assert answers("--db", "again.everprof") == before
    assert not os.listdir(lab.dir / "tmp")


def test_an_archive_holds_the_selection_and_nothing_else(lab):
    wanted, secret = (lab.compile(name, "actor.c") for name in ("wanted", "secret"))
    lab.machine.record(wanted, ms=100)
    process = lab.machine.start().launch(wanted).run("main;own_work", 100)
    lab.everprof("mark", "go")
    process.run("main;own_work", 200).run("main;vfs_read", 200)
    lab.machine.launch(secret).run("main;own_work", 200)
    lab.everprof("flush")
    selection = ["--since", "go", "--app", "wanted", "--symbol", "own_*"]
    lab.everprof("archive", *selection, "-o", "part")

    keys = "app,image,symbol,address"
    assert lab.rows(keys, "--db", "part") == lab.rows(keys, *selection)
    assert lab.counts("symbol", "--db", "part") == {"own_work": 200}
    assert not lab.rows("app", "--db", "part", "--app", "secret")
    assert not lab.rows("image", "--db", "part", "--image", "secret")
    lab.everprof("check", "--db", "part")
    said = lab.everprof("archive", "--app", "nothing", "-o", "part", status=1).stderr
    assert "no samples" in said and lab.rows("app", "--db", "part")
    assert not list(lab.dir.glob("part?*"))


def test_a_source_that_the_owner_cannot_read_stays_out(lab):
    need_root()
    program = build_from_copy(lab, "lines")
    os.chown(program, NOBODY, NOBODY)
    (lab.dir / "src/lines.c").chmod(0o600)
    lab.machine.record(program, "crunch")
    assert "lines.c is left out" in lab.everprof("archive", "--sources", "-o", "file").stderr
    shutil.rmtree(lab.dir / "src")
    assert "/* CALL */" not in lab.everprof("annotate", "--db", "file", "--whole-files").stdout


@pytest.mark.parametrize("fault", ["cut", "flipped", "newer", "escaping"])
def test_a_bad_archive_is_refused(lab, fault):
    lab.machine.record(lab.compile("actor", "actor.c"))
    lab.everprof("archive", "--no-binaries", "-o", "file")
    good = (lab.dir / "file").read_bytes()
    bad, words = {
        "cut": (good[:-5], "cut short"),
        "flipped": (good[:99] + bytes([good[99] ^ 1]) + good[100:], "damaged"),
        "newer": (good[:8] + b"\2" + good[9:], "format 2"),
        "escaping": (good[:12] + block(b"../escaped\0\0\0") + good[12:], "outside itself"),
    }[fault]
    (lab.dir / "file").write_bytes(bad)
    lab.env["TMPDIR"] = str(lab.dir)
    done = lab.everprof("report", "--db", "file", status=1)
    assert words in done.stderr and "hint:" in done.stderr
    assert not list(lab.dir.glob("everprof-*")) and not (lab.dir / "escaped").exists()


def test_a_killed_reader_leaves_nothing_unpacked(lab):
    lab.machine.record(lab.compile("actor", "actor.c"))
    lab.everprof("archive", "-o", "file")
    os.mkfifo(lab.dir / "unread")
    lab.env["TMPDIR"] = str(lab.dir)
    reader = lab.spawn(lab.program, "export", "--db", "file", "-o", "unread")
    wait_until(lambda: list(lab.dir.glob("everprof-*/MANIFEST")), "the unpacking")
    reader.kill()
    wait_until(lambda: not list(lab.dir.glob("everprof-*")), "the clearing up")


def test_a_database_directory_cannot_supply_sources(lab):
    program = build_from_copy(lab, "lines")
    lab.machine.record(program, "crunch")
    (image,) = lab.rows("image_id", "--image", "lines")
    link = lab.db / f"sources/{image['image_id']}{lab.dir}/src/lines.c"
    link.parent.mkdir(parents=True)
    (lab.dir / "secret").write_text("not a source\n" * 200)
    link.symlink_to(lab.dir / "secret")
    lab.everprof("archive", "--sources", "-o", "file")
    shutil.rmtree(lab.dir / "src")
    listing = lab.everprof("annotate", "--db", "file", "--whole-files").stdout
    assert "/* CALL */" in listing and "not a source" not in listing


@pytest.mark.parametrize("private", ["lines.debug", "src/lines.c"])
def test_a_debug_file_leads_to_nothing_that_the_binary_s_owner_cannot_read(lab, private):
    need_root()
    program = build_from_copy(lab, "lines")
    symbols = elf.symbols(program)
    split_off(lab, program, lab.dir / "lines.debug")
    os.chown(program, NOBODY, NOBODY)
    (lab.dir / private).chmod(0o600)
    lab.machine.record(program, "crunch", symbols=symbols)
    assert f"{private} is left out" in lab.everprof("archive", "--sources", "-o", "file").stderr


def test_a_debug_file_in_a_private_directory_is_private(lab):
    need_root()
    program = build_from_copy(lab, "lines")
    symbols = elf.symbols(program)
    debug = lab.dir / ".debug/lines.debug"
    split_off(lab, program, debug)
    os.chown(program, NOBODY, NOBODY)
    debug.chmod(0o644)
    debug.parent.chmod(0o700)
    lab.machine.record(program, "crunch", symbols=symbols)
    assert "lines.debug is left out" in lab.everprof("archive", "-o", "file").stderr
    assert not list(lab.db.glob("images/*/debug*"))
    debug.unlink()
    assert not any(row["line"] for row in lab.rows("line", "--db", "file"))
