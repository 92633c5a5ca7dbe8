"""Nothing proves a debug file true, so it names only the programs of whoever supplied it."""

import hashlib
import os
import shutil

import pytest

from support import elf, need_root
from support.naming import home_of

NOBODY = 65534


@pytest.fixture
def builds(lab):
    """A stripped program, its symbols, and the bytes of its debug file."""
    program = lab.compile("program", "actor.c", "-DNAME=supplied", "-Wl,--build-id=0xabcdef01")
    symbols = elf.symbols(program)
    lab.call("objcopy", "--only-keep-debug", program, "program.debug")
    lab.call("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
    debug = (lab.dir / "program.debug").read_bytes()
    (lab.dir / "program.debug").unlink()
    return program, symbols, debug


def install(lab, program, home, debug=None):
    (lab.dir / home).mkdir()
    if debug:
        (lab.dir / home / "program.debug").write_bytes(debug)
    return lab.dir.joinpath(shutil.copy(program, lab.dir / home))


def names(lab):
    rows = lab.rows("image,symbol")
    return {row["image"].split("/")[-2]: row["symbol"] for row in rows}


@pytest.mark.parametrize("order", [("supplier", "other"), ("other", "supplier")])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_debug_file_names_only_the_copy_beside_it(lab, builds, order, restarts):
    program, symbols, debug = builds
    lab.machine.start()
    for home in order:
        copy = install(lab, program, home, debug if home == "supplier" else None)
        lab.machine.launch(copy, symbols).run("supplied")
        lab.machine.flush()
        if restarts:
            lab.machine.stop()
            lab.machine.start()
    lab.machine.stop()
    shutil.rmtree(lab.dir / "supplier")
    assert names(lab) == {"supplier": "supplied", "other": None}
    lines = {row["image"].split("/")[-2]: bool(row["line"]) for row in lab.rows("image,line")}
    assert lines == {"supplier": True, "other": False}
    assert lab.counts("image_id") == {hashlib.sha256(program.read_bytes()).hexdigest()[:32]: 200}
    assert not (home_of(lab, program) / "debug").exists()


def test_a_strangers_file_beside_a_program_is_not_used(lab, builds):
    need_root()
    program, symbols, debug = builds
    copy = install(lab, program, "open", debug)
    os.chown(copy.with_name("program.debug"), NOBODY, NOBODY)
    lab.machine.record(copy, "supplied", symbols=symbols)
    assert names(lab) == {"open": None}
    said = lab.everprof("report", "--by", "symbol").stderr
    assert "does not belong to the binary's owner" in said
    assert lab.counts("symbol", "--debug-dir", copy.parent) == {"supplied": 200}
    assert lab.counts("symbol", "--debug-dir", f"{copy.parent}/") == {"supplied": 200}
    (lab.dir / "op").mkdir()  # its name is only the start of "open"
    assert lab.counts("symbol", "--debug-dir", lab.dir / "op") == {None: 200}
    os.chown(copy, NOBODY, NOBODY)
    assert names(lab) == {"open": "supplied"}
