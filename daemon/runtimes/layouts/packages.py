"""Unpacks packages from Debian or conda-forge. Nothing is installed on the system."""

import subprocess
from pathlib import Path

from probe import Failure

DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def run(*command: str | Path, directory: Path | None = None) -> str:
    result = subprocess.run(command, cwd=directory, text=True, capture_output=True, check=False)
    if result.returncode:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def debian_mirror() -> str:
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise Failure("apt knows no mirror of Debian; run apt-get update")
    return mirrors[0]


def apt(suite: str, scratch: Path) -> list[str]:
    """An apt-get command that sees only this suite, and keeps its lists under scratch."""
    state = scratch / f"apt-{suite}"
    command = ["apt-get", "-q"]
    for option in (f"Dir::Etc::SourceList={state}/sources.list", "Dir::Etc::SourceParts=-",
                   f"Dir::State::Lists={state}/lists", f"Dir::Cache={state}",
                   "Dir::State::status=/dev/null", "Acquire::Languages=none"):
        command += ["-o", option]
    if not state.exists():
        (state / "lists/partial").mkdir(parents=True)
        line = f"[signed-by={DEBIAN_KEYS}] {debian_mirror()} {suite} main\n"
        (state / "sources.list").write_text(f"deb {line}deb-src {line}")
        run(*command, "update", "--error-on=any")
    return command


def unpack_debian(suite: str, package: str, into: Path, scratch: Path) -> None:
    if package.startswith("src:"):
        run(*apt(suite, scratch), "source", "--download-only", "--only-source",
            package.removeprefix("src:"), directory=into)
        for archive in into.glob("*.orig.tar.?z"):
            run("tar", "-xf", archive, directory=into)
    else:
        run(*apt(suite, scratch), "download", package, directory=into)
        for archive in into.glob("*.deb"):
            run("dpkg-deb", "-x", archive, into)
            archive.unlink()


def unpack(source: str, into: Path, scratch: Path) -> Path:
    """The directory that holds the source's files: `into`, unless the source is a directory."""
    kind, _, name = source.partition(":")
    if kind == "conda":
        run("micromamba", "create", "--yes", "--no-deps", "--override-channels",
            "--channel", "conda-forge", "--prefix", into, name)
    elif kind == "debian" and "/" in name:
        suite, _, names = name.partition("/")
        into.mkdir()
        for package in names.split(","):
            unpack_debian(suite, package, into, scratch)
    elif Path(source).is_dir():
        return Path(source).resolve()
    else:
        raise Failure(f"{source} is neither a directory nor a package; see --help")
    return into
