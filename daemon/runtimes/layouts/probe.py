"""Evaluates C expressions against an interpreter's headers, without running anything."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

COMPILERS = {"EM_X86_64": "x86_64-linux-gnu-gcc", "EM_AARCH64": "aarch64-linux-gnu-gcc"}

# A member's C expression; None where the version lacks it; a list for a path.
Expression = str | None | list[str]


class Failure(Exception):
    """Something that the person who runs the script must put right."""


@dataclass
class Headers:
    """The start of a C file, and the options that compile it."""

    text: str
    directories: Sequence[Path]
    options: Sequence[str] = ()

    def compile(self, machine: str, body: str, *options: str) -> str:
        command = [COMPILERS[machine], "-w", "-O2", *options, *self.options]
        command += [f"-I{directory}" for directory in self.directories]
        result = subprocess.run([*command, "-o", "-", "-x", "c", "-"], text=True,
                                input=f"{self.text}\n#include <stddef.h>\n{body}",
                                capture_output=True, check=False)
        if result.returncode:
            raise Failure(f"a probe for {machine} did not compile:\n{result.stderr}")
        return result.stdout

    def evaluate(self, machine: str, expressions: Sequence[str]) -> dict[str, int]:
        """Each expression must fold to a constant, which is then read from the assembly."""
        lines = [f'__asm__ volatile("@value {index} %c0" : : "i"((long)({expression})));'
                 for index, expression in enumerate(expressions)]
        assembly = self.compile(machine, "void probe(void) {\n" + "\n".join(lines) + "\n}\n", "-S")
        return {expressions[int(index)]: int(value)
                for index, value in re.findall(r"@value (\d+) (-?\d+)", assembly)}


@dataclass
class Probe:
    """How to compute one struct known_layout."""

    version: tuple[int, int]
    headers: Headers
    members: Mapping[str, Expression]
    threaded: bool = False
    published: Mapping[str, str] = field(default_factory=dict)  # each member's word


def offset(struct: str, member: str) -> str:
    return f"offsetof({struct}, {member})"


def bit(mask: str) -> str:
    return f"__builtin_ctzl({mask})"


def find(root: Path, pattern: str) -> Path:
    """The one file under root whose path ends with the pattern."""
    found = sorted({path.resolve() for path in root.rglob(pattern)})
    if len(found) != 1:
        raise Failure(f"{root} has {len(found)} files that match {pattern}, and must have one")
    return found[0]


def defined_version(header: Path, major: str, minor: str) -> tuple[int, int]:
    """The values of two macros."""
    numbers = dict(re.findall(r"^#\s*define\s+(\w+)\s+(\d+)\b", header.read_text(), re.M))
    if major not in numbers or minor not in numbers:
        raise Failure(f"{header} does not define {major} and {minor}")
    return int(numbers[major]), int(numbers[minor])
