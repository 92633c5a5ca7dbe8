"""Everprof on another system: running its commands there, and the job that it must do."""

import re
import shlex

from guest.toolchains import HOME
from support.languages import PYTHON, check_shop
from support.lab import EVERY_FAULT
from support.stacks import stacks

CCACHE = HOME / "ccache"
# For builds in a root, whose directories have other names each time.
CACHED = {
    "PATH": "/usr/lib/ccache:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "CCACHE_DIR": "/ccache",
    "CCACHE_BASEDIR": "/tmp",
    "CCACHE_NOHASHDIR": "1",
    "CCACHE_MAXSIZE": "1G",
}
# The libraries try these in the worker, and do without.
HARMLESS_REFUSALS = {"open", "openat", "getrandom", "rt_sigprocmask"}


def use_command(lab, *words):
    """Has the lab run these words in place of its own `everprof`."""
    lab.program = lab.dir / "everprof"
    lab.program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    lab.program.chmod(0o755)


def enter_root(lab, root):
    """Gives the words that run a command in a copy of that root, which ends with the lab. Of this
    machine's files, it has only the lab's."""
    CCACHE.mkdir(exist_ok=True)
    script = """mkdir layers; mount -t tmpfs none layers; cd layers; mkdir upper work root
        mount -t overlay -o "lowerdir=$0,upperdir=upper,workdir=work" overlay root
        mkdir -p "root/$1" root/ccache; mount --bind "$1" "root/$1"; mount --bind "$2" root/ccache
        for each in /dev /proc /sys; do mount --rbind $each root/$each; done
        exec chroot root sh -c 'echo ready; read line'"""
    command = ["unshare", "--mount", "sh", "-ec", script, root, lab.dir, CCACHE]
    holder = lab.waiting(*command, preexec_fn=None)
    words = ["nsenter", f"--target={holder.pid}", "--mount", "--root", f"--wdns={lab.dir}", "env"]
    words += [f"{name}={value}" for name, value in CACHED.items()]
    use_command(lab, *words, "everprof")
    return words


def check_native_code(lab):
    """The daemon counts exactly and finds callers, and reports give lines and instructions."""
    actor = lab.toucher("actor", "-fomit-frame-pointer")
    lab.start(*EVERY_FAULT)
    lab.run(actor, "nest", 200)
    lab.everprof("stop")
    found = stacks(lab, "--symbol", "own_work")
    assert sum(found.values()) == 200
    assert all(re.fullmatch("_start;.*;main;.*outer;middle;own_work", stack) for stack in found)
    lab.everprof("check")

    trace = ["strace", "-f", "-Z", "-qq", "-o", "refused", lab.program]
    listing = lab.call(*trace, "annotate", "--symbol", "own_work", "--source", "--assembly").stdout
    assert re.search(r"200 +100\.00 .*\bmov", listing), listing
    refused = re.findall(r"^\d+ +(\w+)\(.* EPERM ", (lab.dir / "refused").read_text(), re.M)
    assert set(refused) <= HARMLESS_REFUSALS
    assert "actor.c" in {row["file"].rpartition("/")[2] for row in lab.rows("line") if row["file"]}
    said = lab.everprof("import", lab.dir / "absent", status=1).stderr
    assert "No such file or directory" in said
    lab.everprof("reset", "--yes")


def check_the_timer(lab, has_bpf):
    """With BPF, that includes the frames of a language."""
    if has_bpf:
        check_shop(lab, PYTHON, "/usr/bin/python3")
        return
    lab.start()
    lab.spawn(lab.compile("burner", "actor.c"), "burn", 900)
    lab.sample_until(100, "--app", "burner")
    assert "own_work" in lab.counts("symbol")


def check_main_job(lab, has_bpf=True):
    check_native_code(lab)
    check_the_timer(lab, has_bpf)
