"""CPU time to give 20,000 addresses their file, line and chain of inlined calls."""

import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterable, Optional, Sequence

from harness import Argument, cgroup, verdict

PROGRAM = Path("/usr/bin/python3.11d")
ADDRESSES = 20000
ROUNDS = 7
REPORT = ["report", "--by", "address,line", "--inline", "--format", "json"]

# The inlined functions, then FILE:LINE of the code and of each call; innermost first.
Chain = tuple[list[str], list[str]]


def output(*command: Argument, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def listed(addresses: Iterable[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def functions(program: Path) -> list[tuple[int, int, str]]:
    """The start, size and name of each."""
    rows = [line.split() for line in output("nm", "-nS", program).splitlines()]
    return [(int(r[0], 16), int(r[1], 16), r[3]) for r in rows if len(r) == 4 and r[2] in "tTW"]


def code_bytes(program: Path) -> list[int]:
    return sorted({a for start, size, _ in functions(program) for a in range(start, start + size)})


def chain_of_row(row: dict[str, Any]) -> Optional[Chain]:
    names = [row["symbol"], *row["inlined_into"]][:-1]
    return (names, [f"{row['file']}:{row['line']}", *row["inlined_at"]]) if row["line"] else None


def symbolize(program: Path, addresses: Iterable[int]) -> dict[int, Optional[Chain]]:
    """What llvm-symbolizer says. Its demangler spaces names otherwise, so c++filt does that."""
    options = ["--output-style=JSON", "--no-demangle", "--obj"]
    text = output("llvm-symbolizer", *options, program, stdin=listed(addresses))
    answers = [json.loads(line) for line in text.splitlines()]
    mangled = list({frame["FunctionName"] for answer in answers for frame in answer["Symbol"]})
    plain = output("c++filt", "--no-verbose", stdin="\n".join(mangled) + "\n").splitlines()
    demangled = dict(zip(mangled, plain))
    chains: dict[int, Optional[Chain]] = {}
    for answer in answers:
        frames = answer["Symbol"]
        names = [demangled[frame["FunctionName"]] for frame in frames[:-1]]
        lines = [f"{os.path.normpath(frame['FileName'])}:{frame['Line']}" for frame in frames]
        chains[int(answer["Address"], 16)] = (names, lines) if frames[0]["Line"] else None
    return chains


def cpu_seconds(command: Sequence[Argument], stdin: Path) -> float:
    with cgroup("lines") as group, stdin.open() as addresses:
        subprocess.run(
            command, stdin=addresses, stdout=subprocess.DEVNULL, preexec_fn=group.enter, check=True
        )
        return group.cpu_seconds()


def run(build: Path) -> bool:
    if not PROGRAM.exists() or not shutil.which("llvm-symbolizer"):
        raise SystemExit("this benchmark needs: apt-get install python3.11-dbg llvm")
    os.environ.pop("DEBUGINFOD_URLS", None)
    addresses = sorted(random.Random(1).sample(code_bytes(PROGRAM), ADDRESSES))
    with tempfile.TemporaryDirectory() as scratch:
        db, stdin = Path(scratch, "db"), Path(scratch, "addresses")
        stdin.write_text(listed(addresses))
        output(build / "plant-samples", db, PROGRAM, stdin=listed(addresses))
        commands: dict[str, list[Argument]] = {
            "everprof": [build / "everprof", *REPORT, "--db", db],
            "addr2line": ["addr2line", "-fie", PROGRAM],
            "llvm-symbolizer": ["llvm-symbolizer", "--obj", PROGRAM],
        }
        rows = json.loads(output(*commands["everprof"]))["rows"]
        rounds = [[cpu_seconds(c, stdin) for c in commands.values()] for _ in range(ROUNDS)]
    ours = {int(row["address"], 16): chain_of_row(row) for row in rows}
    theirs = symbolize(PROGRAM, addresses)
    same = sum(address in ours and ours[address] == theirs[address] for address in addresses)
    inlined = sum(bool(chain and chain[0]) for chain in theirs.values())
    medians = [statistics.median(times) for times in zip(*rounds)]
    for name, seconds in zip(commands, medians):
        print(f"{name}: {seconds:.3f} s of CPU")
    ratio = medians[0] / min(medians[1:])
    agreement = f"{same} of {ADDRESSES}, {inlined} of them inlined"
    agrees = verdict("agreement with llvm-symbolizer", agreement, same == ADDRESSES)
    return verdict("CPU against the faster peer", f"{ratio:.2f}, at most 1", ratio <= 1) and agrees
