"""Databases with the frames of an interpreted language, written as the daemon stores them."""

import hashlib

from support import BUILD

ELF, KERNEL, CUT, LANGUAGE = 1, 2, 8, 9
ALL_SYMBOLS, HAS_LINES, LOOP, IS_SOURCE, SOURCE_IS_NEWER = 1, 4, 8, 16, 32
LINE_BITS = 20
NO_ADDRESS = 2**64 - 1
START = 1_700_000_000
INTERPRETER = "/usr/bin/interpreter"
NATIVE = ["main", "eval", "sort", "concat", "hash"]

SHOP = """\
def render(invoice):
    text = str(invoice)
    return sorted(text, key=weigh)

def weigh(letter):
    return ord(letter)

render(1)
"""


def image_id(text):
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Plot:
    """A frame is a pair of an image's number and an address. Stacks are outermost first."""

    def __init__(self, lab):
        self.lab, self.images, self.slices, self.copies = lab, [], [], {}
        self.second = START
        starts = {name: 0x1000 * number for number, name in enumerate(NATIVE, 1)}
        symbols = [(start, 0x100, name) for name, start in starts.items()]
        plain = self.image(ELF, ALL_SYMBOLS, image_id("native"), INTERPRETER, symbols)
        self.main, _, self.sort, self.concat, self.hash = ((plain, s + 8) for s in starts.values())
        loop = self.image(ELF, ALL_SYMBOLS | LOOP, image_id("native"), INTERPRETER)
        self.loop, self.in_loop = (loop, starts["eval"] + 8), (loop, starts["eval"] + 0x40)
        kernel = self.image(KERNEL, ALL_SYMBOLS, image_id("kernel"), "[kernel]", [(0, 9, "fault")])
        self.fault = (kernel, 4)
        self.pruned = (self.image(CUT, 0, "-", "[pruned]"), NO_ADDRESS)
        self.cut = (self.image(CUT, 0, "-", "[truncated: bad frame]"), NO_ADDRESS)

    def image(self, kind, flags, name, path, symbols=()):
        lines = [f"symbol {start:x} {size:x} {text}" for start, size, text in symbols]
        self.images.append([f"image {kind:x} {flags:x} {name} {path}", *lines])
        return len(self.images) - 1

    def script(self, path, text, functions, flags=IS_SOURCE, kept=True):
        """`functions` are the first lines by name. Gives a maker of frames from a name and line."""
        slots = {name: slot << LINE_BITS for slot, name in enumerate(functions, 1)}
        symbols = [
            (slots[name] + first, (1 << LINE_BITS) - first, f"{name}\x1e{path}")
            for name, first in functions.items()
        ]
        flags |= ALL_SYMBOLS | HAS_LINES
        number = self.image(LANGUAGE, flags, image_id(text), "[python]", symbols)
        if kept and flags & IS_SOURCE:
            self.copies[image_id(text)] = text
        return lambda name, line: (number, slots[name] + line if name else NO_ADDRESS)

    def shop(self, **how):
        functions = {"<module>": 0, "render": 1, "weigh": 5}
        return self.script(self.lab.dir / "shop.py", SHOP, functions, **how)

    def own(self, *frames):
        """The stack of a sample in the loop, while that ran the last of these frames."""
        return [*frames, self.in_loop, frames[-1]]

    def live(self, *stacks, seconds=1, waits=()):
        """Each stack comes with its count of samples in each second, and each wait with its kind
        and its milliseconds."""
        lines = [(f"stack {count:x}", frames) for count, frames in stacks]
        lines += [(f"wait {kind} {ms:x}", frames) for kind, ms, frames in waits]
        for _ in range(seconds):
            for head, frames in lines:
                words = " ".join(f"{image:x} {address:x}" for image, address in frames)
                self.slices.append(f"{head} {words}")
            self.slices.append(f"slice {self.second:x}")
            self.second += 1
        return self

    def store(self, how="seal"):
        text = "".join(line + "\n" for lines in [*self.images, self.slices] for line in lines)
        self.lab.call(BUILD / "plant-stacks", self.lab.db, how, stdin=None, input=text)
        for name, source in self.copies.items():
            (self.lab.db / "images" / name / "binary").write_text(source)
        return self.lab


def plant_shop(lab, how="seal", **source):
    """Each count is a power of two, so a sum says which stacks are in it."""
    plot = Plot(lab)
    at = plot.shop(**source)
    top = [plot.main, at("<module>", 8)]
    sorting = [*top, at("render", 3), plot.loop, plot.sort]
    return plot.live(
        (1, [plot.main]),
        (2, plot.own(*top, at("render", 2))),
        (4, [*top, at("render", 2), plot.loop, plot.concat]),
        (8, sorting),
        (16, plot.own(*sorting, at("weigh", 6))),
        (32, [*sorting, at("weigh", 6), plot.loop, plot.hash, plot.fault]),
    ).store(how)


def folded(lab, *options):
    lines = lab.everprof("export", *options).stdout.splitlines()
    return {line.rpartition(" ")[0][len("app;"):]: int(line.split()[-1]) for line in lines}
