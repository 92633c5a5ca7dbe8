"""Binaries are kept, within a budget, so that listings outlive them."""

import os
import random
import stat
from pathlib import Path

import pytest

from support import elf
from support.disks import small_disk
from support.naming import assert_annotates, home_of
from support.simulator import START

MB = 1 << 20


def is_kept(home):
    return any(home.glob("binary*"))


def padded(lab, name, size):
    """A program of about that size, which does not compress."""
    program = lab.compile(name, "actor.c", f"-DNAME=in_{name}")
    with open(program, "ab") as file:
        file.write(random.Random(size).randbytes(size))
    return program


def test_two_files_with_one_build_id_stay_two_images(lab):
    programs = [
        lab.compile(name, "actor.c", f"-DNAME=in_{name}", "-Wl,--build-id=0x1234abcd")
        for name in ("one", "two")
    ]
    lab.machine.start()
    for program in programs:
        lab.machine.launch(program).run(f"in_{program.name}")
    lab.machine.stop()
    for program in programs:
        program.unlink()
    rows = lab.rows("image_id,symbol", "--build-id", "1234abcd", "--symbol", "in_*")
    assert len({row["image_id"] for row in rows}) == 2
    for name in ("one", "two"):
        assert_annotates(lab, f"in_{name}")


def test_a_damaged_copy_is_refused_and_costs_no_samples(lab):
    program = lab.compile("program", "actor.c")
    program.chmod(0o700)
    lab.machine.record(program)
    copy = home_of(lab, program) / "binary"
    assert copy.stat().st_mode & 0o777 == 0o600, "the group must not read a private binary"
    program.unlink()
    copy.write_bytes(copy.read_bytes().replace(b"own_work", b"bad_work"))
    lab.everprof("check")
    assert lab.counts("symbol") == {"own_work": 200}
    assert lab.rows("line", "--symbol", "own_work")[0]["line"] is None


def test_the_hottest_are_kept_within_half_of_the_cap(lab):
    programs = {name: padded(lab, name, 9 * MB) for name in ("cold", "hot", "warm")}
    homes = {name: home_of(lab, program) for name, program in programs.items()}
    machine = lab.machine.start("--max-size", "32M")
    for name, ms in (("cold", 100), ("hot", 1200)):
        machine.launch(programs[name]).run(f"in_{name}", ms)
        machine.flush()
        assert [other for other, home in homes.items() if is_kept(home)] == [name]
    machine.stop()
    machine.record(programs["warm"], "in_warm", 400)  # this daemon must remember the heat
    assert [name for name, home in homes.items() if is_kept(home)] == ["hot"]
    assert sum(path.stat().st_size for path in lab.db.glob("images/*/*")) <= 16 * MB
    assert lab.counts("symbol") == {"in_cold": 100, "in_hot": 1200, "in_warm": 400}


def test_copies_go_before_any_samples_do(lab):
    program = padded(lab, "big", 9 * MB)
    lab.machine.record(program, "in_big")
    assert is_kept(home_of(lab, program))
    lab.machine.start("--max-size", "8M").flush()
    lab.machine.stop()
    assert not is_kept(home_of(lab, program))
    assert lab.counts("symbol") == {"in_big": 200}
    assert not any(entry.get("rolled_up") for entry in lab.json("history")["entries"])


def test_the_last_tenth_of_the_file_system_is_left_alone(lab):
    small, big = padded(lab, "small", 0), padded(lab, "big", 10 * MB)
    lab.call("fallocate", "-l", "170M", small_disk(lab, "200m") / "filler")
    lab.machine.record(small, "in_small")
    lab.machine.record(big, "in_big")
    assert is_kept(home_of(lab, small)) and not is_kept(home_of(lab, big))


def test_copies_are_compressed_at_roll_up_and_expire_with_their_samples(lab):
    program = lab.compile("program", "actor.c")
    home, built = home_of(lab, program), program.stat().st_mtime_ns
    machine = lab.machine.start("--keep-detail", "1h")
    machine.launch(program).run()
    machine.idle(3600)
    assert (home / "binary").exists() and not (home / "binary.gz").exists()
    machine.idle(7200)
    machine.stop()
    assert (home / "binary.gz").stat().st_mtime_ns == built and not (home / "binary").exists()
    program.unlink()
    assert_annotates(lab, "own_work")
    os.utime(home, (START, START))  # the file system goes by the real clock
    machine.start("--keep", "1h").idle(3600)
    assert not home.exists() and lab.rows("symbol") == []


@pytest.mark.slow
def test_process_churn_is_bounded(lab):
    program = lab.compile("actor", "actor.c")
    content, symbols = program.read_bytes(), elf.symbols(program)
    machine = lab.machine.start("--slice", "200ms", "--max-size", "4M")

    def churn(numbers):
        for number in numbers:
            copy = lab.dir / f"w{number}"
            copy.write_bytes(content + b"%d" % number)
            machine.launch(copy, symbols).run(ms=10).exit()
        machine.flush()
        return [os.path.realpath(link) for link in Path(f"/proc/{machine.daemon.pid}/fd").iterdir()]

    first, second = churn(range(150)), churn(range(150, 300))
    assert len(second) <= len(first) + 8
    assert not [path for path in second if path.startswith(f"{lab.dir}/w")]
    assert sum(path.stat().st_blocks * 512 for path in lab.db.rglob("*")) <= 4 * MB
    assert lab.counts("symbol") == {"own_work": 3000}


def test_the_copy_of_a_private_binary_stays_private_in_a_shared_database(lab):
    program = lab.compile("program", "actor.c")
    program.chmod(0o700)
    for _ in range(2):
        lab.machine.record(program, options=["--group", 1 if os.geteuid() == 0 else os.getgid()])
        assert (home_of(lab, program) / "binary").stat().st_mode & 0o777 == 0o600


def test_the_group_reads_only_copies_of_what_it_can_reach(lab):
    (lab.dir / "home").mkdir(0o700)
    program = lab.compile("home/program", "actor.c")
    copy = home_of(lab, program) / "binary"
    lab.machine.record(program)
    assert not copy.stat().st_mode & stat.S_IRGRP

    copy.chmod(0o640)  # as format 1 left it
    lab.machine.start().stop()
    assert not copy.stat().st_mode & stat.S_IRGRP

    for directory in (lab.dir, program.parent):
        directory.chmod(0o755)
    lab.machine.record(program)
    lab.machine.start().stop()
    assert copy.stat().st_mode & stat.S_IRGRP
