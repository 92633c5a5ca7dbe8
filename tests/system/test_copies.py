"""Binaries are kept, within a budget, so that listings outlive them."""

import hashlib
import os
import random
import re
import shutil
import time

import pytest

from support import finish, share, wait_until

MB = 1 << 20
KERNEL = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]


def home_of(lab, program):
    return lab.db / "images" / hashlib.sha256(program.read_bytes()).hexdigest()[:32]


def is_kept(home):
    return any(home.glob("binary*"))


def padded(lab, name, size):
    """A program of about that size, which does not compress."""
    program = lab.compile(name, "actor.c", f"-DNAME=in_{name}")
    with open(program, "ab") as file:
        file.write(random.randbytes(int(size)))
    return program


def split_debug(lab, program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    lab.call("objcopy", "--only-keep-debug", program, debug)
    lab.call("objcopy", "-S", f"--add-gnu-debuglink={debug}", program)


def assert_annotates(lab, symbol):
    listing = lab.everprof("annotate", "--source", "--assembly", "--symbol", symbol).stdout
    assert "BURNER(NAME)" in listing and "cmp" in listing


@pytest.mark.parametrize("how", ["daemon", "record"])
@pytest.mark.parametrize("size", [0, 3 * MB + 17], ids=["small", "large"])
def test_a_listing_outlives_the_binary_and_its_debug_file(lab, how, size):
    program, debug = lab.compile("program", "actor.c"), lab.dir / "program.debug"
    split_debug(lab, program, debug)
    with open(program, "ab") as file:
        file.write(random.randbytes(size))
    home, before, content = home_of(lab, program), program.stat(), program.read_bytes()
    if how == "daemon":
        lab.start()
        lab.run(program, "burn", 0.3)
        lab.everprof("flush")
    else:
        lab.record(program, "burn", 0.3)
    shutil.copyfile(lab.compile("new", "actor.c", "-DNAME=wrong"), program)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    debug.unlink()
    assert_annotates(lab, "own_work")
    assert (home / "binary").read_bytes() == content
    assert (home / "binary").stat().st_mtime_ns == before.st_mtime_ns


def test_two_files_with_one_build_id_stay_two_images(lab):
    programs = [
        lab.compile(name, "actor.c", f"-DNAME=in_{name}", "-Wl,--build-id=0x1234abcd")
        for name in ("one", "two")
    ]
    lab.record("sh", "-c", "./one burn 0.2; ./two burn 0.2")
    for program in programs:
        program.unlink()
    rows = lab.rows("image_id,symbol", "--build-id", "1234abcd", "--symbol", "in_*")
    assert len({row["image_id"] for row in rows}) == 2
    for name in ("one", "two"):
        assert_annotates(lab, f"in_{name}")


def test_a_damaged_copy_is_refused_and_costs_no_samples(lab):
    program = lab.compile("program", "actor.c")
    program.chmod(0o700)
    lab.record(program, "burn", 0.2)
    copy = home_of(lab, program) / "binary"
    assert copy.stat().st_mode & 0o777 == 0o600, "the group must not read a private binary"
    program.unlink()
    copy.write_bytes(copy.read_bytes().replace(b"own_work", b"bad_work"))
    lab.everprof("check")
    assert share(lab.rows("symbol"), symbol="own_work") > 80
    assert lab.rows("line", "--symbol", "own_work")[0]["line"] is None


def test_the_hottest_are_kept_within_half_of_the_cap(lab):
    programs = {name: padded(lab, name, 9 * MB) for name in ("cold", "hot", "warm")}
    homes = {name: home_of(lab, program) for name, program in programs.items()}
    lab.start("--max-size", "32M")
    for name, seconds in (("cold", 0.05), ("hot", 0.6)):
        lab.run(programs[name], "burn", seconds)
        lab.everprof("flush")
        assert [other for other, home in homes.items() if is_kept(home)] == [name]
    lab.everprof("stop")
    lab.start()  # which must remember the heat
    lab.run(programs["warm"], "burn", 0.2)
    lab.everprof("stop")
    assert [name for name, home in homes.items() if is_kept(home)] == ["hot"]
    assert sum(path.stat().st_size for path in lab.db.glob("images/*/*")) <= 16 * MB
    assert {"in_cold", "in_hot", "in_warm"} <= {row["symbol"] for row in lab.rows("symbol")}


def test_copies_go_before_any_samples_do(lab):
    program = padded(lab, "big", 9 * MB)
    lab.start()
    lab.run(program, "burn", 0.2)
    lab.everprof("stop")
    samples = lab.json("report")["samples"]
    assert is_kept(home_of(lab, program))
    lab.start("--max-size", "8M")
    lab.everprof("flush")
    lab.everprof("stop")
    assert not is_kept(home_of(lab, program))
    assert lab.json("report")["samples"] == samples
    assert not any(entry.get("rolled_up") for entry in lab.json("history")["entries"])


def test_the_last_tenth_of_the_file_system_is_left_alone(lab):
    small, big = padded(lab, "small", 0), padded(lab, "big", 10 * MB)
    lab.db.mkdir()
    assert lab.cgroup
    script = f"mount -t tmpfs -o size=200m none {lab.db} && exec {small} wait"
    holder = lab.waiting("unshare", "-m", "sh", "-c", script, preexec_fn=None)
    lab.db = lab.dir / f"/proc/{holder.pid}/root{lab.db}/db"
    lab.call("fallocate", "-l", "170M", lab.db.with_name("filler"))
    lab.env["EVERPROF_DB"] = str(lab.db)
    lab.record("sh", "-c", "./small burn 0.1; ./big burn 0.1")
    assert is_kept(home_of(lab, small)) and not is_kept(home_of(lab, big))


def test_copies_are_compressed_at_roll_up_and_expire_with_their_samples(lab):
    program = lab.compile("program", "actor.c")
    home, built = home_of(lab, program), program.stat().st_mtime_ns
    lab.start("--slice", "100ms", "--keep-detail", "1s")
    lab.run(program, "burn", 0.2)
    wait_until(lambda: (home / "binary.gz").exists() and not (home / "binary").exists(), "gzip")
    lab.everprof("stop")
    assert (home / "binary.gz").stat().st_mtime_ns == built
    program.unlink()
    assert_annotates(lab, "own_work")
    lab.start("--slice", "100ms", "--keep", "1s")
    wait_until(lambda: not home.exists(), "the copy to expire")
    assert lab.rows("symbol") == []


@pytest.mark.plain
def test_process_churn_is_bounded(lab):
    program = lab.compile("actor", "actor.c")
    daemon = lab.start("--slice", "200ms", "--max-size", "8M")
    churn = "for i in $(seq 150); do cp actor w$i; echo $$ $i >>w$i; ./w$i burn 0.01; done; rm w*"

    def use():
        lab.run("sh", "-c", churn)
        lab.everprof("flush")
        return len(os.listdir(f"/proc/{daemon}/fd"))

    descriptors = use()
    assert use() <= descriptors + 8
    assert sum(path.stat().st_blocks * 512 for path in lab.db.rglob("*")) <= 8 * MB
    assert not [
        link
        for link in (os.path.realpath(f"/proc/{daemon}/fd/{fd}") for fd in range(100))
        if link.startswith(f"{program.parent}/w")
    ]
    assert lab.json("status")["lost_store"] == 0


def test_the_copy_of_a_private_binary_stays_private_in_a_shared_database(lab):
    program = lab.compile("program", "actor.c")
    program.chmod(0o700)
    for _ in range(2):
        lab.start("--group", "1")
        lab.run(program, "burn", 0.1)
        lab.everprof("stop")
        assert (home_of(lab, program) / "binary").stat().st_mode & 0o777 == 0o600


def test_a_file_that_changed_between_recordings_is_hashed_again(lab):
    program, new = (lab.compile(name, "actor.c", f"-DNAME=in_{name}") for name in ("old", "new"))
    before = program.stat()
    assert before.st_size == new.stat().st_size
    for name in ("in_old", "in_old", "in_new"):
        if name == "in_new":
            shutil.copyfile(new, program)
            os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
        wait_until(lambda: time.time() > program.stat().st_ctime + 2, "an id worth remembering")
        lab.record(program, "burn", 0.1)
        (row,) = lab.rows("image_id,symbol", "--symbol", "in_*")
        assert (row["image_id"], row["symbol"]) == (home_of(lab, program).name, name)
        if os.major(before.st_dev) and program.stat().st_ctime_ns % 10**9:
            assert row["image_id"].encode() in (lab.db / "ids").read_bytes()


def builds_of_an_image(lab):
    """Mounts two builds of a reproducible image in turn, with the same device, inodes, sizes and
    times. Gives a command in each, the name of its function and its id."""
    holder = lab.compile("holder", "actor.c")
    for directory in ("tree", "mount"):
        (lab.dir / directory).mkdir()
    program = lab.compile("tree/job", "actor.c", "-DNAME=in_old")
    image, job = lab.dir / "image", lab.dir / "mount/job"
    lab.run("/sbin/mke2fs", "-q", "-t", "ext4", "-I", 128, "-d", "tree", image, "4M")
    wait_until(lambda: time.time() > program.stat().st_ctime + 3, "an id worth remembering")
    for name in ("in_old", "in_new"):
        for path in (image, program):
            path.write_bytes(path.read_bytes().replace(b"in_old", name.encode()))
        script = f"mount -o loop,ro {image} {job.parent}; exec {holder} burn 0.01 wait"
        mounted = lab.waiting("unshare", "-m", "sh", "-ec", script)
        command = ["nsenter", "-m", "-t", mounted.pid, job, "burn", 0.3]
        yield command, name, home_of(lab, program).name
        finish(mounted)


def test_a_reproducible_image_is_hashed_once_for_each_mount(lab):
    for command, name, image_id in builds_of_an_image(lab):
        for _ in range(2):
            lab.record(*command)
            (row,) = lab.rows("image_id,symbol", "--symbol", "in_*")
            assert (row["image_id"], row["symbol"]) == (image_id, name)
            if KERNEL >= [6, 8]:
                assert image_id.encode() in (lab.db / "ids").read_bytes()


def test_a_reproducible_image_that_is_replaced_under_the_daemon(lab):
    lab.start()
    ran = set()
    for command, name, image_id in builds_of_an_image(lab):
        lab.run(*command)
        lab.everprof("flush")
        ran.add((image_id, name))
    rows = lab.rows("image_id,symbol", "--symbol", "in_*")
    assert {(row["image_id"], row["symbol"]) for row in rows} == ran
