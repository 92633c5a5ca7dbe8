"""Seeded nights of a host with several services, in slices of 10 s, as the daemon stores them."""

import random

from support.scripts import ALL_SYMBOLS, ELF, KERNEL, Plot, image_id

SLICE = 10
MB = 1024 * SLICE  # the weight of a megabyte that is held for a slice
SECOND = 10**9
OWN = ["main", "serve", "parse", "render", "checksum", "backup", "reserve", "remember", "audit"]
LIBC = ["__memset_avx2", "pthread_mutex_lock", "fsync"]
KERNELS = ["schedule", "do_anonymous_page"]
# The cores of each stack.
USUAL = {"serve;parse": 0.2, "serve;render": 0.1, "serve;parse;checksum": 0.05}


def times(factor, stacks=USUAL):
    return {stack: cores * factor for stack, cores in stacks.items()}


class Night:
    """`services` says what each service does in the next slices. A key is a stack and its cores,
    a kind of wait with a stack and its threads, or an event of usage and its weight."""

    def __init__(self, lab, seed=1):
        self.plot, self.chance = Plot(lab), random.Random(seed)
        self.lab, self.now = lab, self.plot.second
        self.shared = self.frames(ELF, "/usr/lib/libc.so.6", LIBC)
        self.shared |= self.frames(KERNEL, "[kernel]", KERNELS)
        self.programs, self.places, self.services = {}, {}, {}
        for name in ("shop", "postgres"):
            self.deploy(name)
            self.services[name] = USUAL

    def frames(self, kind, path, names, version=0):
        symbols = [(0x100 * number, 0x100, name) for number, name in enumerate(names, 1)]
        image = self.plot.image(kind, ALL_SYMBOLS, image_id(f"{path}{version}"), path, symbols)
        return {name: f"{image:x} {start + 8:x}" for start, _, name in symbols}

    def deploy(self, name, app=None, place=None):
        path = f"/srv/{app or name}"
        self.programs[name] = self.shared | self.frames(ELF, path, OWN, len(self.plot.images))
        self.places[name] = f"{path} {place or f'/system.slice/{name}.service'}"
        return self

    def line(self, name, key, amount):
        *wait, stack = key.split()
        if ";" not in stack and stack not in OWN:
            return f"usage {key} {int(amount):x}"
        words = " ".join(self.programs[name][frame] for frame in ["main", *stack.split(";")])
        ms = round(amount * SLICE * 1000 * self.chance.gauss(1, 0.05))
        return f"wait {wait[0]} {ms:x} {words}" if wait else f"stack {max(ms, 1):x} {words}"

    def live(self, slices, **more):
        """`more` is what a service does as well, or instead. An amount may be a function of the
        slice's number. Gives the start and the end."""
        start = self.now
        for number in range(slices):
            for name in {**self.services, **more}:
                self.plot.slices.append(f"service {self.places[name]}")
                for key, amount in (self.services.get(name, {}) | more.get(name, {})).items():
                    value = amount(number) if callable(amount) else amount
                    self.plot.slices += [self.line(name, key, value)] if value else []
            self.plot.slices.append(f"slice {self.now:x} {SLICE:x}")
            self.now += SLICE
        return start, self.now

    def incidents(self, *options):
        if not self.lab.db.exists():
            self.plot.store("daemon")
        return self.lab.json("changes", *options)["incidents"]
