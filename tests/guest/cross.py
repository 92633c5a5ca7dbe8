"""Everprof for arm64, built against Debian's libraries for it."""

import os
import re
from pathlib import Path

from .debian import ARM64, Archive, call

TOP = Path(__file__).resolve().parents[2]
TRIPLET = "aarch64-linux-gnu"
PACKAGES = """
    libc6 libc6-dev linux-libc-dev libgcc-s1 libpopt0 libpopt-dev zlib1g zlib1g-dev libnettle8
    nettle-dev libelf1 libelf-dev libdw1 libdw-dev liblzma5 liblzma-dev libbz2-1.0 libzstd1
    libzstd-dev libbinutils binutils-dev libiberty-dev libseccomp2 libseccomp-dev libpfm4
    libpfm4-dev libbpf1 libbpf-dev libmicrohttpd-dev
""".split()


class CrossBuild:
    def __init__(self) -> None:
        self.sysroot = Archive(ARM64).unpack(*PACKAGES)
        self.library_dirs = [self.sysroot / top / TRIPLET for top in ("lib", "usr/lib")]
        # With an absolute link, the linker would silently take the static library.
        for link in self.library_dirs[1].glob("*.so"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(self.sysroot / str(target)[1:], link.parent))

    def install(self, destination: Path) -> Path:
        """Gives the prefix below `destination`."""
        directory = TOP / f"build/arm64-{self.sysroot.name}"
        directory.mkdir(exist_ok=True)
        includes = self.sysroot / "usr/include"
        if not (directory / "Makefile").exists():
            call(
                *(TOP / "configure", "-q", f"--host={TRIPLET}", "--enable-werror", "CFLAGS=-O2"),
                f"CPPFLAGS=-idirafter {includes} -idirafter {includes / TRIPLET}",
                f"LDFLAGS=-L{directory}/libraries -Wl,-rpath-link,{directory}/libraries",
                cwd=self.gather(directory),
            )
        call(
            "make", "-s", f"-j{os.cpu_count()}", "install", f"DESTDIR={destination}", cwd=directory
        )
        return destination / "usr/local"

    def gather(self, directory: Path) -> Path:
        """Links all libraries but the C library's, which the compiler has, into one place."""
        (directory / "libraries").mkdir(exist_ok=True)
        own = {path.name for path in Path(f"/usr/{TRIPLET}/lib").iterdir()}
        for path in [path for found in self.library_dirs for path in found.glob("lib*")]:
            link = directory / "libraries" / path.name
            if path.name not in own and not link.is_symlink():
                link.symlink_to(path)
        return directory

    def libraries(self, *programs: Path) -> dict[str, Path]:
        """Those that the programs need, or load later, by their paths in a guest."""
        found: dict[str, Path] = {}
        wanted = ["libpfm.so.4", "libgcc_s.so.1", "libbpf.so.1"]
        wanted += [name for program in programs for name in self.needs(program)]
        for name in wanted:
            place = f"/lib/{name}" if name.startswith("ld-") else f"/lib/{TRIPLET}/{name}"
            if place not in found:
                found[place] = next(d / name for d in self.library_dirs if (d / name).exists())
                wanted += self.needs(found[place])
        return found

    @staticmethod
    def needs(program: Path) -> list[str]:
        return re.findall(r"NEEDED.*\[(.*)\]", call("readelf", "-d", program))
