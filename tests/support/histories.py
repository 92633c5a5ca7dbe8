"""Seeded histories of a real binary, imported in slices of one second."""

import os
import random

from support.perfdata import CALLCHAIN, IN_USER, USUAL, Recording, build_id_of, map_program

FUNCTIONS = [f"f{number}" for number in range(12)]
MARKUP = "</script><img src=x onerror=alert(1)>"
USUAL_WEIGHTS = {name: 1 / rank for rank, name in enumerate(FUNCTIONS, 1)}


def build(lab, name="server", version=1):
    """Function N is on line N + 1, and main calls them all."""
    lines = [f"int {f}(int x) {{ return x * {version + 2}; }} // {MARKUP}" for f in FUNCTIONS]
    lines.append(f"int main(int x) {{ return {' + '.join(f + '(x)' for f in FUNCTIONS)}; }}")
    directory = lab.dir / f"{name}-{version}"
    directory.mkdir(exist_ok=True)
    (directory / "server.c").write_text("\n".join(lines) + "\n")
    lab.call("gcc", "-g", "-no-pie", directory / "server.c", "-o", directory / name)
    return directory / name


def gaining(name, points):
    total = sum(USUAL_WEIGHTS.values())
    share = USUAL_WEIGHTS[name] / total + points / 100
    return {**USUAL_WEIGHTS, name: share * (total - USUAL_WEIGHTS[name]) / (1 - share)}


class History:
    def __init__(self, lab, seed=1):
        self.lab, self.chance = lab, random.Random(seed)
        self.made = Recording(USUAL | CALLCHAIN)
        self.symbols = {}
        self.second = self.last = 0

    def start(self, program, pid=7):
        self.symbols[pid] = map_program(self.lab, self.made, program, pid)
        return build_id_of(self.lab, program)

    def load(self, library, address, pid=7):
        self.made.mmap(pid, address, 0x1000, 0x1000, library, time=self.last)
        self.made.build_id(library, build_id_of(self.lab, library))
        return self

    def live(self, seconds, weights=USUAL_WEIGHTS, pids=(7,), samples=1000, also=()):
        """`also` are further addresses that are sampled each second."""
        for _ in range(seconds):
            names = self.chance.choices(list(weights), list(weights.values()), k=samples)
            for number, name in enumerate(names):
                pid = pids[number % len(pids)]
                at, caller = self.symbols[pid][name] + 4, self.symbols[pid]["main"] + 9
                self.last = (self.second + 1) * 10**9 + number * (10**9 // samples)
                self.made.sample(self.last, at, pid, chain=[IN_USER, at, caller])
            for address in also:
                self.made.sample(self.last, address + 0x110, pids[0])
            self.second += 1
        return self

    def store(self, start=1_700_000_000):
        """Gives its start. The file's time makes its seconds those of the wall clock."""
        path = self.lab.dir / "made.data"
        path.write_bytes(self.made.as_file())
        os.utime(path, ns=(0, start * 10**9 + self.last))
        self.lab.everprof("import", path.name)
        return self.lab.json("report")["since"]
