"""Kernels that make it hard to tell which file a process has mapped."""

import pytest

from guest import Archive, Kernel
from support.guests import new_guest

START = "everprof start -e page-faults -c 1 --stacks fp"


def named(guest, keys):
    rows = guest.json(f"everprof report --by {keys} --symbol 'in_*' --format json")["rows"]
    return {tuple(row[key] for key in keys.split(",")): row["samples"] for row in rows}


def test_an_overlay_whose_records_give_the_file_beneath(lab):
    guest = new_guest(lab)
    backports = Archive(suite="bookworm-backports")
    guest.kernel = Kernel(backports, "linux-image-6.12.43+deb12-amd64")
    guest.add_modules("overlay")
    guest.add(lab.toucher("job", "-static", "-DNAME=in_container"), "lower/job")
    guest.add(guest.busybox, "lower/sh")
    guest.boot()
    guest.run(f"""
        modprobe overlay
        mkdir upper work merged
        mount -t overlay o -o lowerdir=lower,upperdir=upper,workdir=work merged
        {START}
        chroot merged /sh -c '/job touch 300; >/ran; until [ -e /read ]; do :; done' &
        until [ -e merged/ran ]; do sleep 1; done
        everprof flush
        touch merged/read
        wait $!
        everprof stop""")
    assert named(guest, "symbol") == {("in_container",): 300}


@pytest.mark.parametrize("through", ["mount", "overlay"])
def test_a_reproducible_image_that_is_rewritten_in_place(lab, through):
    """This kernel has no unique ids for mounts, and the disk keeps its sequence number."""
    guest = new_guest(lab)
    guest.add_modules("loop", "overlay")
    (lab.dir / "tree").mkdir()
    lab.toucher("tree/job", "-static", "-DNAME=in_old")
    old, new = lab.dir / "old", lab.dir / "new"
    lab.call("/sbin/mke2fs", "-q", "-t", "ext4", "-I", 128, "-d", "tree", old, "4M")
    new.write_bytes(old.read_bytes().replace(b"in_old", b"in_new"))
    guest.add(old)
    guest.add(new)
    guest.boot()
    guest.run(f"""
        modprobe -a loop overlay
        mkdir mount empty overlay
        cp old disk
        losetup /dev/loop0 disk
        {START}
        for build in old new; do
            dd if=$build of=/dev/loop0 bs=1M conv=fsync
            mount -t ext4 -o ro /dev/loop0 mount
            mount -t overlay o -o lowerdir=mount:empty overlay
            {through}/job touch 300
            everprof flush
            until umount overlay; do sleep 0.1; done
            until umount mount; do sleep 0.1; done
        done
        everprof stop""")
    assert named(guest, "symbol") == {("in_old",): 300, ("in_new",): 300}
