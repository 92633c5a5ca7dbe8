"""Versions of language runtimes: Debian's own, and others from conda-forge."""

import shutil
import subprocess
from pathlib import Path

from support import TOP

HOME = TOP / "build/runtimes"


def runtime(package, version, program):
    """The path of a program. It is installed below build/ when it is first needed."""
    if version == "debian":
        return Path("/usr/bin") / program
    prefix = HOME / f"{package}-{version}"
    if not (prefix / "bin" / program).exists():
        assert shutil.which("micromamba"), "these tests need micromamba; see mamba.readthedocs.io"
        create = ["micromamba", "create", "-qy", "-r", HOME / "cache", "-p", prefix]
        wanted = ["--override-channels", "-c", "conda-forge", f"{package}={version}"]
        subprocess.run([*create, *wanted], check=True)
    return prefix / "bin" / program
