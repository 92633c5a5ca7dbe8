"""Debian's packages for a guest: fetched once, unpacked under build/, and never installed."""

import fcntl
import re
import shutil
import subprocess
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Union

CACHE = Path(__file__).resolve().parents[2] / "build/guest"


@dataclass(frozen=True)
class Architecture:
    name: str  # Debian's
    emulator: tuple[str, ...]
    console: str


AMD64 = Architecture("amd64", ("qemu-system-x86_64", "-cpu", "qemu64"), "ttyS0")
ARM64 = Architecture(
    "arm64", ("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57"), "ttyAMA0"
)


def call(*command: Union[str, Path], cwd: Union[str, Path, None] = None, stdin: str = "") -> str:
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


class Archive:
    """The machine's package sources, with lists of their own, so any architecture will do."""

    def __init__(self, architecture: Architecture = AMD64, suite: str = "") -> None:
        """With a `suite`, it is that suite of the machine's Debian mirror instead."""
        self.architecture = architecture
        self.dir = CACHE / (f"{architecture.name}-{suite}" if suite else architecture.name)
        (self.dir / "lists/partial").mkdir(parents=True, exist_ok=True)
        self.options = [
            f"-oAPT::Architecture={architecture.name}",
            f"-oAPT::Architectures={architecture.name}",
            f"-oDir::State::Lists={self.dir}/lists",
            f"-oDir::Cache={self.dir}",
            "-oDir::State::status=/dev/null",
        ]
        if suite:
            mirrors = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
            (self.dir / "sources.list").write_text(f"deb {mirrors.split()[0]} {suite} main\n")
            self.options += [
                f"-oDir::Etc::SourceList={self.dir}/sources.list",
                "-oDir::Etc::SourceParts=-",
            ]
        if not list(self.dir.glob("lists/*Packages*")):
            call("apt-get", *self.options, "-qq", "update")

    def dependencies(self, package: str) -> list[str]:
        listed = call("apt-cache", *self.options, "depends", package)
        return re.findall(r"Depends: ([^<\s]\S*)", listed)

    def with_dependencies(self, *packages: str) -> list[str]:
        options = [*self.options, "--no-install-recommends"]
        planned = call("apt-get", *options, "--simulate", "install", *packages)
        return re.findall(r"^Inst (\S+)", planned, re.M)

    def unpack(self, *packages: str) -> Path:
        """Gives a directory that has the files of all these packages."""
        name = "+".join(packages)
        tree = self.dir / (name if len(name) < 100 else f"{zlib.crc32(name.encode()):x}")
        with open(self.dir / "unpacking", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not tree.exists():
                self.fetch(packages, tree)
        return tree

    def fetch(self, packages: tuple[str, ...], tree: Path) -> None:
        with tempfile.TemporaryDirectory(dir=self.dir) as scratch:
            try:
                call("apt-get", *self.options, "-qq", "download", *packages, cwd=scratch)
            except RuntimeError as error:
                raise RuntimeError(f"{error}If its lists are stale, delete {self.dir}.") from None
            for file in list(Path(scratch).glob("*.deb")):
                call("dpkg-deb", "-x", file, "tree", cwd=scratch)
            shutil.move(Path(scratch, "tree"), tree)


class Kernel:
    """One of Debian's kernels, by default the current one."""

    def __init__(self, archive: Archive, package: str = "") -> None:
        package = package or archive.dependencies(f"linux-image-{archive.architecture.name}")[0]
        self.version = package.removeprefix("linux-image-")
        self.headers_package = f"linux-headers-{self.version}"
        self.tree = archive.unpack(package)
        self.image = self.tree / f"boot/vmlinuz-{self.version}"
        self.base = self.tree if (self.tree / "lib").exists() else self.tree / "usr"
        self.modules_dir = self.base / "lib/modules" / self.version
        if not (self.modules_dir / "modules.dep.bin").exists():
            call("/sbin/depmod", "-b", self.base, self.version)

    def module_files(self, *names: str) -> list[Path]:
        """With those that they need, in the order of loading."""
        where = ("-C", "/dev/null", "-d", str(self.base), "-S", self.version)
        listed = call("/sbin/modprobe", *where, "--show-depends", "-a", *names)
        return [Path(path) for path in dict.fromkeys(re.findall(r"^insmod (\S+)", listed, re.M))]
