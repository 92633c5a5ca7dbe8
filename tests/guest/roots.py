"""Whole releases of Debian, each installed once into a directory under build/."""

import re
from pathlib import Path

from .debian import call
from .toolchains import HOME, TOP


def build_dependencies() -> list[str]:
    listed = call("sh", "-c", '. "$0" && build_dependencies', TOP / "packaging/dependencies.sh")
    return [line.split()[0] for line in listed.splitlines()]


def debian_root(name: str, suite: str, *packages: str) -> Path:
    """The smallest system that has apt and these packages. Delete it to get a newer one."""
    root, unfinished = HOME / name, HOME / f"{name}.new"
    if not root.exists():
        HOME.mkdir(parents=True, exist_ok=True)
        call("rm", "-rf", "--one-file-system", unfinished)
        mirror = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
        # It reaches the mirror as this machine does.
        settings = re.findall(r"^Acquire::(?:Check-|https?::).*", call("apt-config", "dump"), re.M)
        options = [
            *(f"--aptopt={line}" for line in settings),
            *(f"--include={package}" for package in packages),
            *("--variant=apt", "--dpkgopt=force-unsafe-io"),
        ]
        call("mmdebstrap", *options, suite, unfinished, f"deb {mirror.split()[0]} {suite} main")
        unfinished.rename(root)
    return root


def builder_root(suite: str, *more: str) -> Path:
    """One that has what Everprof's scripts would install, so that no run waits for that."""
    return debian_root(suite, suite, *build_dependencies(), "ccache", *more)
