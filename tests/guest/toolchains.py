"""Compilers and C libraries of other systems, which build Everprof to run on this machine."""

import os
import shutil
from pathlib import Path
from typing import Sequence

from .debian import Archive, call

TOP = Path(__file__).resolve().parents[2]
HOME = TOP / "build/systems"
TRIPLET = "x86_64-linux-gnu"
CONDA_TRIPLET = "x86_64-conda-linux-gnu"
LIBRARIES = """
    binutils-dev libcurl4-openssl-dev libdebuginfod-dev libiberty-dev liblzma-dev libmicrohttpd-dev
    libdw-dev libelf-dev libncurses-dev libpfm4-dev libpopt-dev libseccomp-dev libzstd-dev
    nettle-dev zlib1g-dev
""".split()
BPF = ["libbpf-dev", "libbpf1"]
# Old compilers have false warnings, so only these count.
ERRORS = "-Werror=implicit-function-declaration -Werror=int-conversion -Werror=format"
LIBC = {"libc6", "libc6-dev", "libc-dev-bin", "linux-libc-dev"}
# Fedora and RHEL have these linker scripts in place of binutils' shared libraries.
STATIC_BINUTILS = {
    "libbfd.so": "INPUT ( -l:libbfd.a -liberty -lz -ldl )\n",
    "libopcodes.so": "INPUT ( -l:libopcodes.a -lbfd )\n",
}


def conda(name: str, *packages: str) -> Path:
    """The prefix of an environment with these packages of conda-forge."""
    prefix = HOME / name / "conda"
    if not (prefix / "conda-meta").exists():
        assert shutil.which("micromamba"), "these tests need micromamba; see mamba.readthedocs.io"
        channel = ("--override-channels", "-c", "conda-forge")
        call("micromamba", "create", "-qy", "-r", HOME / "cache", "-p", prefix, *channel, *packages)
    return prefix


def debian_libraries(suite: str, *more: str) -> Path:
    """All that the build needs from that release, but for the C library."""
    archive = Archive(suite=suite)
    return archive.unpack(*sorted(set(archive.with_dependencies(*LIBRARIES, *more)) - LIBC))


class Toolchain:
    """A compiler, and links to the headers and libraries that it is to use."""

    def __init__(self, name: str, compiler: Path, options: Sequence[str]) -> None:
        self.dir = HOME / name
        self.include, self.lib = self.dir / "include", self.dir / "lib"
        self.compiler, self.options = compiler, list(options)
        self.cppflags = ["-isystem", str(self.include)]
        self.ldflags = [f"-L{self.lib}", "-Wl,--disable-new-dtags"]
        self.ldflags += [f"-Wl,-rpath,{self.lib}", f"-Wl,-rpath-link,{self.lib}"]
        for directory in (self.include, self.lib):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)

    @staticmethod
    def link(directory: Path, paths: Sequence[Path]) -> None:
        """The first file of each name stays."""
        for path in paths:
            if not os.path.lexists(directory / path.name):
                # An absolute link would lead to this machine's library.
                target = Path(path.readlink().name) if path.is_symlink() else path
                (directory / path.name).symlink_to(target)

    def take(self, tree: Path) -> None:
        """Adds the headers and libraries of unpacked Debian packages."""
        for include in (tree / "usr/include" / TRIPLET, tree / "usr/include"):
            self.link(self.include, list(include.glob("*")))
        for top in ("usr/lib", "lib"):
            self.link(self.lib, list((tree / top / TRIPLET).glob("lib*")))

    def install(self, destination: Path) -> Path:
        """Builds what has changed since the last time, and gives the prefix below `destination`."""
        directory = self.dir / "build"
        directory.mkdir(exist_ok=True)
        settings = [
            *self.options,
            f"CC=ccache {self.compiler}",
            f"CFLAGS=-O0 {ERRORS}",
            f"CPPFLAGS={' '.join(self.cppflags)}",
            f"LDFLAGS={' '.join(self.ldflags)}",
        ]
        call(TOP / "configure", "-q", *settings, cwd=directory)
        jobs = f"-j{os.cpu_count()}"
        call("make", "-sk", jobs, "install", f"DESTDIR={destination}", cwd=directory)
        return destination / "usr/local"


def enterprise(name: str, gcc: str, glibc: str, *more: str) -> Toolchain:
    """conda-forge's sysroots are AlmaLinux's own C library and kernel headers."""
    prefix = conda(name, f"gcc_impl_linux-64={gcc}", f"sysroot_linux-64={glibc}", *more)
    sysroot = prefix / CONDA_TRIPLET / "sysroot"
    tools = Toolchain(name, prefix / f"bin/{CONDA_TRIPLET}-gcc", [])
    tools.cppflags += ["-isystem", f"{sysroot}/usr/include"]  # for clang
    tools.ldflags += [
        f"-Wl,--dynamic-linker={sysroot}/lib64/ld-linux-x86-64.so.2",
        f"-Wl,-rpath,{sysroot}/lib64",
    ]
    for file, script in STATIC_BINUTILS.items():
        (tools.lib / file).write_text(script)
    for library in (package.partition("=")[0].removeprefix("lib") for package in more):
        tools.link(tools.include, [prefix / "include" / library])
        tools.link(tools.lib, list(prefix.glob(f"lib/lib{library}.so*")))
    tools.take(debian_libraries("bullseye"))
    return tools


def rhel8() -> Toolchain:
    return enterprise("rhel8", "8.5", "2.28", "nettle=3.4.1", "libcurl=7.61.1")


def rhel9() -> Toolchain:
    tools = enterprise("rhel9", "11", "2.34")
    tools.take(Archive().unpack(*BPF))
    tools.options.append("--with-bpf")
    return tools


def musl() -> Toolchain:
    """Debian has no libraries for musl, so those for glibc get what they lack from a small one."""
    tools = Toolchain("musl", Path("/usr/bin/musl-gcc"), ["--with-bpf"])
    tools.take(debian_libraries("", *BPF))
    tools.take(Archive().unpack("linux-libc-dev"))
    standins = TOP / "tests/guest/musl"
    tools.link(tools.include, [standins / "fts.h"])
    (tools.include / "bits").mkdir()
    (tools.include / "bits/wordsize.h").write_text("#define __WORDSIZE 64\n")  # for Debian's bfd.h
    # The libraries ask for glibc's loader by name, so it stands in for that.
    shared = tools.lib / "ld-linux-x86-64.so.2"
    call(tools.compiler, "-shared", "-fPIC", "-o", shared, standins / "glibc.c")
    call(tools.compiler, "-shared", "-fPIC", "-o", tools.lib / "libfts.so", standins / "fts.c")
    tools.ldflags += ["-Wl,--allow-shlib-undefined", "-Wl,--no-as-needed", f"-l:{shared.name}"]
    return tools
