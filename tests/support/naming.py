"""Asking for the names of chosen addresses, and building the files that hold them."""

import hashlib
import json
import re
import shutil

import lines
from support import BUILD, PROGRAMS


def build_nested(lab, *options, name="nested", compiler="gcc"):
    return lab.compile(name, "nested.c", PROGRAMS / "nested_other.c", *options, compiler=compiler)


def build_id(lab, program):
    return re.search(r"Build ID: (\w+)", lab.call("readelf", "-n", program).stdout)[1]


def split_off(lab, program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    lab.call("objcopy", "--only-keep-debug", program, debug)
    lab.call("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


def plant(lab, addresses, *image, symbols=()):
    """Replaces the lab's database by one with a sample at each address."""
    shutil.rmtree(lab.db, ignore_errors=True)
    known = "".join(f"{start:x} {size:x} {name}\n" for start, size, name in sorted(symbols))
    text = known + lines.listed(addresses)
    lab.call(BUILD / "plant-samples", lab.db, *image, stdin=None, input=text)


def expect(program):
    """What llvm-symbolizer says of every byte of code."""
    chains = lines.symbolize(program, lines.code_bytes(program))
    assert any(chain and len(chain[0]) >= 2 for chain in chains.values())
    return chains


def chains(lab, *options, **more):
    """The same of the samples in the database, and the warnings."""
    done = lab.everprof(*lines.REPORT, *options, **more)
    rows = json.loads(done.stdout)["rows"]
    return {int(row["address"], 16): lines.chain_of_row(row) for row in rows}, done.stderr


def has_names(chains):
    return any(chain and chain[0] for chain in chains.values())


def keep(lab, file, name):
    """Makes a file the database's kept copy for its one image."""
    (directory,) = (lab.db / "images").iterdir()
    shutil.move(file, directory / name)


def forget_copies(lab):
    """Deletes the binaries and debug files that the database has kept."""
    for copy in [*lab.db.glob("images/*/binary*"), *lab.db.glob("images/*/debug*")]:
        copy.unlink()


def forget_sources(lab):
    for copy in lab.db.glob("images/*/src-*"):
        copy.unlink()


def home_of(lab, *files):
    """The directory in which the database keeps what it knows of a binary; or of one with a debug
    file that is not the system's."""
    hashes = [hashlib.sha256(file.read_bytes()).hexdigest()[:32] for file in files]
    return lab.db / "images" / "-".join(hashes)


def assert_annotates(lab, symbol):
    """That function of the actor still has its source and its instructions."""
    listing = lab.everprof("annotate", "--source", "--assembly", "--symbol", symbol).stdout
    assert re.search(r"(BURNER|TOUCHER)\(NAME\)", listing) and re.search(r"0x\w+  \w+ ", listing)
