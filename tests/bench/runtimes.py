"""Versions of language runtimes: Debian's own, and others from conda-forge."""

import shutil
import subprocess
from pathlib import Path

from harness import TOP, Argument

HOME = TOP / "build/runtimes"


def runtime(package: str, version: str, program: str) -> Path:
    """The path of a program. It is installed below build/ when it is first needed."""
    if version == "debian":
        return Path("/usr/bin") / program
    prefix = HOME / f"{package}-{version}"
    if not (prefix / "bin" / program).exists():
        assert shutil.which("micromamba"), "these tests need micromamba; see mamba.readthedocs.io"
        create: list[Argument] = ["micromamba", "create", "-qy", "-r", HOME / "cache", "-p", prefix]
        # A version that ends in "t" is a free-threaded Python.
        build = "=*t" if version.endswith("t") else ""
        wanted = [
            "--override-channels",
            "-c",
            "conda-forge",
            f"{package}={version.rstrip('t')}{build}",
        ]
        subprocess.run([*create, *wanted], check=True)
    return prefix / "bin" / program
