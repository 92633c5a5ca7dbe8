"""Modules, BPF programs and hidden addresses, in a guest."""

import re
import shutil

import pytest

from support.guests import new_guest
from support import PROGRAMS, line_of, share

SOURCE = PROGRAMS / "module/spin.c"


def build_modules(lab, guest, *names):
    package = guest.kernel.headers_package
    needed = guest.archive.dependencies(package)
    parts = [name for name in needed if re.search("common|kbuild", name)]
    tree = guest.archive.unpack(package, *parts)
    headers = tree / "usr/src" / package
    (common,) = tree.glob("usr/src/*-common")
    for name in names:
        shutil.copy(SOURCE, lab.dir / f"{name}.c")
    rules = [f"obj-m += {name}.o\nCFLAGS_{name}.o = -g -DNAME=in_{name}\n" for name in names]
    (lab.dir / "Kbuild").write_text("".join(rules))
    lab.call("make", "-s", "-j2", "-C", common, f"O={headers}", f"M={lab.dir}", "modules")


@pytest.fixture(scope="module", name="guest")
def boot(module_lab):
    lab = module_lab
    guest = new_guest(lab)
    build_modules(lab, guest, "one", "two")
    lab.call("xz", "--check=crc32", "two.ko")
    for name in ("one.ko", "two.ko.xz"):
        guest.add(lab.dir / name)
    for name in ("actor", "filter"):
        guest.add_program(lab.compile(name, f"{name}.c"))
    guest.boot()
    return guest


def rows(guest, keys, options=""):
    return guest.json(f"everprof report --by {keys} {options} --format json")["rows"]


def spin(name, milliseconds):
    return f"echo {milliseconds} >/sys/module/{name}/parameters/spin"


@pytest.fixture(scope="module", name="addresses")
def record_modules(guest):
    """`one` is there before the start, `two` takes its place, and then `one` comes back."""
    where = "cut -d' ' -f6 /proc/modules | head -1"
    done = guest.run(f"""
        home=/lib/modules/$(uname -r); mkdir -p $home; cp one.ko two.ko.xz $home
        printf 'one.ko:\\ntwo.ko.xz: one.ko\\n' >>$home/modules.dep
        insmod one.ko; {where}
        everprof start -F 500 --waiting off
        {spin("one", 1000)}; everprof flush; rmmod one; sleep 0.6
        insmod two.ko.xz; {where}; {spin("two", 1000)}; everprof flush; rmmod two; sleep 0.6
        everprof mark again >/dev/null
        insmod one.ko hold=1 &
        until [ -e /sys/module/one/notes ]; do sleep 0.1; done
        sleep 0.5; everprof flush; echo 0 >/sys/module/one/parameters/hold; wait $!
        {spin("one", 500)}; everprof flush; rmmod one
        everprof stop; rm $home/one.ko $home/two.ko.xz""")
    return re.findall(r"0x\w+", done.stdout)


def test_each_module_is_an_image_of_its_own(guest, addresses):
    assert len(addresses) == 2 and len(set(addresses)) == 1, "they should have had one address"
    for name in ("one", "two"):
        found = rows(guest, "image,symbol", f"--image '[{name}]' --until again")
        assert sum(row["samples"] for row in found) > 40
        assert share(found, image=f"[{name}]", symbol=f"in_{name}") > 95
    everything = rows(guest, "image,address")
    unplaced = share(everything, image="[kernel]", address=None)
    assert unplaced < (share(everything, image="[one]") + share(everything, image="[two]")) / 20
    found = rows(guest, "symbol", "--image '[one]' --since again")
    assert share(found, symbol="in_one") > 1
    assert share(found, symbol="spin_start") + share(found, symbol="init_module") > 40
    assert share(found, symbol=None) == 0


@pytest.mark.parametrize("name", ["one", "two"])
@pytest.mark.parametrize("where", ["--debug-dir /data", ""], ids=["named", "kept"])
def test_a_module_down_to_address_file_and_line(module_lab, guest, addresses, name, where):
    hottest = rows(guest, "build_id,address,line", f"--symbol in_{name} {where}")[0]
    listed = module_lab.call("nm", "-S", f"{name}.o").stdout
    start, size = re.search(rf"(\w+) (\w+) T in_{name}", listed).groups()
    assert 0 <= int(hottest["address"], 16) - int(start, 16) < int(size, 16)
    assert hottest["file"].endswith(f"/{name}.c") and hottest["line"] == line_of(SOURCE, "HOT")
    assert len(hottest["build_id"]) == 40


def test_no_kernel_address_is_stored(guest, addresses):
    found = rows(guest, "image,address")
    assert 1 << 20 < max(int(row["address"] or "0", 16) for row in found) < 1 << 31


def test_bpf_programs_from_before_and_after_the_start(guest):
    guest.run("""
        mkfifo go; ./filter early <go >said & exec 3>go
        until [ -s said ]; do sleep 0.1; done
        everprof start -F 500 --waiting off --db bpf 3>&-
        echo >&3; wait $!; ./filter late </dev/null
        everprof stop --db bpf""")
    found = rows(guest, "symbol", "--db bpf --image '[bpf]'")
    assert {re.sub("_[0-9a-f]{16}_", "_", row["symbol"]) for row in found} == {
        "bpf_prog_early",
        "bpf_prog_late",
    }
    assert min(row["samples"] for row in found) > 20


def test_hidden_addresses_leave_one_kernel_row(guest):
    guest.run(f"""
        insmod one.ko; echo 2 >/proc/sys/kernel/kptr_restrict
        trap 'echo 0 >/proc/sys/kernel/kptr_restrict; rmmod one' EXIT
        everprof record --db hidden -F 500 -- sh -c '{spin("one", 500)}; ./actor kernel 0.5'""")
    found = rows(guest, "image,address,symbol", "--db hidden")
    assert (found[0]["image"], found[0]["address"], found[0]["symbol"]) == ("[kernel]", None, None)
    assert found[0]["percent"] > 70 and not share(found, image="[one]")
    assert "kptr_restrict" in guest.run("everprof report --db hidden --by symbol").stderr


def test_cgroup_v1(guest):
    guest.run("""
        mkdir v1; mount -t cgroup -o perf_event none v1; mkdir v1/box v1/box/old
        everprof start -F 500 --waiting off --db first --cgroup /box; mkdir v1/box/new
        for group in box/old box/new .; do
            sh -c "echo 0 >v1/$group/cgroup.procs; exec ./actor burn 0.4"
        done
        everprof stop --db first""")
    found = rows(guest, "cgroup", "--db first --symbol own_work")
    assert {row["cgroup"] for row in found} == {"/box/old", "/box/new"}


def test_names_hold_after_a_reboot_to_other_addresses(guest, addresses):
    def work():
        guest.run("everprof record --db boots -F 500 -- ./actor kernel 1; sync")
        return guest.run("grep -m1 ' _stext' /proc/kallsyms").stdout

    first = work()
    guest.cut_power()
    guest.boot(options=["nokaslr"])
    assert work() != first
    hottest = [rows(guest, "image_id,symbol", f"--db boots --run {run}")[0] for run in (1, 2)]
    assert len({(row["image_id"], row["symbol"]) for row in hottest}) == 1
    assert "clear_user" in hottest[0]["symbol"]
