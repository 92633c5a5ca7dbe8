"""A guest under QEMU's software emulation, without a network, that runs scripts on request."""

import json
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from .debian import AMD64, Architecture, Archive, Kernel, call

HERE = Path(__file__).parent
BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic", "ext4")
PATIENCE = 300


class Guest:
    """Add files, boot(), then run() scripts. Its ext4 disk outlives cut_power()."""

    def __init__(self, scratch: Path, prefix: Optional[Path], architecture: Architecture = AMD64):
        """`prefix` holds installed programs, which the guest gets as /usr/local."""
        self.archive = Archive(architecture)
        self.kernel = Kernel(self.archive)
        self.dir = scratch / "guest"
        self.tree = self.dir / "root"
        self.disk = self.dir / "disk"
        self.qemu: Optional[subprocess.Popen[bytes]] = None
        self.busybox = next(self.archive.unpack("busybox-static").glob("**/bin/busybox"))
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.tree / "usr" / name).mkdir(parents=True)
            (self.tree / name).symlink_to(f"usr/{name}")
        for name in ("dev", "home", "proc", "run", "sys", "tmp", "var/lib", "var/tmp", "data"):
            (self.tree / name).mkdir(parents=True)
        self.add(self.busybox, "/busybox/busybox")
        (self.tree / "bin/sh").symlink_to("/busybox/busybox")
        self.add(HERE / "agent.sh", "/agent")
        self.write("/etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
        self.write("/etc/group", "root:x:0:\nnogroup:x:65534:\n")
        for program in [*prefix.glob("*bin/*"), *prefix.glob("libexec/*")] if prefix else []:
            self.add_program(program, f"/usr/local/{program.parent.name}/{program.name}")

    def place(self, path: str) -> Path:
        assert not self.disk.exists(), "files are added before the first boot"
        target = self.tree / "data" / path if path[0] != "/" else self.tree / path[1:]
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # it may be a link that leads out of the tree
        return target

    def write(self, path: str, text: str) -> None:
        self.place(path).write_text(text)

    def add(self, source: Path, path: str = "") -> None:
        """Copies a file; into /data, where scripts run, unless `path` is absolute."""
        shutil.copy(source, self.place(path or source.name))

    def add_program(self, source: Path, path: str = "") -> None:
        """The same, with its shared libraries."""
        self.add(source, path)
        for word in subprocess.run(["ldd", source], capture_output=True, text=True).stdout.split():
            if word.startswith("/"):
                self.add(Path(word), word)

    def add_packages(self, *names: str) -> None:
        """Adds the files of Debian's packages and of all that they need, without their scripts."""
        tree = self.archive.unpack(*self.archive.with_dependencies(*names))
        options = ["-a", "--remove-destination", "-t", str(self.tree / "usr")]
        call("cp", *options, *(tree / "usr" / name for name in ("bin", "lib", "share")))
        call("cp", *options, tree / "lib")
        for settings in tree.glob("etc/java*"):
            call("cp", "-a", settings, self.tree / "etc")

    def add_modules(self, *names: str) -> None:
        """Has `modprobe` in the guest find these of the kernel's own modules."""
        index = self.kernel.modules_dir / "modules.dep"
        for file in [index, *self.kernel.module_files(*names)]:
            self.add(file, f"/{file.relative_to(self.kernel.base)}")

    def make_disks(self) -> None:
        early = self.dir / "initramfs"
        early.mkdir()
        shutil.copy(self.busybox, early)
        shutil.copy(HERE / "init.sh", early / "init")
        for number, file in enumerate(self.kernel.module_files(*BOOT_MODULES)):
            shutil.copy(file, early / f"{number:02}-{file.name}")
        names = "".join(f"{file.name}\n" for file in early.iterdir())
        call("cpio", "-o", "-H", "newc", "-O", self.dir / "initrd", cwd=early, stdin=names)
        call("/sbin/mke2fs", "-q", "-t", "ext4", "-d", self.tree, self.disk, "2G")

    def boot(
        self,
        cpus: int = 2,
        options: Sequence[str] = (),
        shares: Optional[Mapping[str, Path]] = None,
        emulation: Sequence[str] = (),
    ) -> None:
        """`options` are the kernel's. `shares` are read-only 9p directories, by their tags.
        `emulation` has more options for QEMU."""
        if not self.disk.exists():
            self.make_disks()
        architecture = self.archive.architecture
        quick = ["mitigations=off", "cryptomgr.notests", "no_timer_check", "nowatchdog"]
        line = [f"console={architecture.console}", "quiet", "panic=-1", *quick, *options]
        command = [
            *architecture.emulator,
            *emulation,
            # The CPUs take turns. Side by side, one may run code that another has just patched.
            *("-accel", "tcg,thread=single", "-smp", str(cpus), "-m", "1024", "-nic", "none"),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *("-serial", f"file:{self.dir}/console"),
            *("-kernel", str(self.kernel.image), "-initrd", f"{self.dir}/initrd"),
            *("-append", " ".join(line)),
            *("-drive", f"file={self.disk},format=raw,if=virtio,cache=unsafe"),
            *("-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent"),
        ]
        for tag, path in (shares or {}).items():
            share = f"local,path={path},mount_tag={tag},security_model=none"
            command += ["-virtfs", f"{share},readonly=on,multidevs=remap"]
        self.power_on(command)
        self.reply("the boot")

    def power_on(self, command: Sequence[str]) -> None:
        (self.dir / "console").write_text("")
        self.socket, theirs = socket.socketpair()
        with theirs:
            port = ("-chardev", f"socket,id=agent,fd={theirs.fileno()}")
            self.qemu = subprocess.Popen([*command, *port], pass_fds=[theirs.fileno()])
        self.socket.settimeout(PATIENCE)
        self.replies = self.socket.makefile("rb")

    def reply(self, what: str) -> bytes:
        try:
            line = self.replies.readline()
        except OSError:
            line = b""
        if not line:
            console = (self.dir / "console").read_text(errors="replace")
            raise RuntimeError(f"no answer from the guest to {what}\nIts console:\n{console}")
        return line

    def run(self, script: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Runs `sh -e` as root in /data. What it starts in the background goes on."""
        self.socket.sendall(b"%d\n%s" % (len(script.encode()), script.encode()))
        code, *sizes = map(int, self.reply(script).split())
        out, err = (self.replies.read(size).decode(errors="replace") for size in sizes)
        assert code == status, f"{script}\nexited with {code}:\n{out}{err}"
        return subprocess.CompletedProcess(script, code, out, err)

    def json(self, script: str, status: int = 0) -> Any:
        return json.loads(self.run(script, status).stdout)

    def cut_power(self) -> None:
        """The disk keeps only what the guest had written out. Does nothing if it is off."""
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.replies.close()
            self.socket.close()
            self.qemu = None
