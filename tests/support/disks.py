"""Disk space for a lab's database."""

import os
from pathlib import Path

from support import need_root


def small_disk(lab, size):
    """Moves the database to a file system of that size, and gives its top. It is mounted only in
    the namespace of a process that ends with the lab."""
    need_root()
    (lab.dir / "disk").mkdir()
    script = f"mount -t tmpfs -o size={size} none disk && echo ready && read line"
    holder = lab.waiting("unshare", "-m", "sh", "-c", script, preexec_fn=None)
    disk = Path(f"/proc/{holder.pid}/root{lab.dir}/disk")
    lab.db = disk / "db"
    lab.env["EVERPROF_DB"] = str(lab.db)
    return disk


def size_on_disk(path):
    total = 0
    for directory, _, names in os.walk(path):
        for name in [".", *names]:
            try:
                total += os.lstat(os.path.join(directory, name)).st_blocks * 512
            except FileNotFoundError:
                pass
    return total
