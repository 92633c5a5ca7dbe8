"""The program tests/programs/shop in each language, and the stacks that it must give.

While spin() runs, its callers stand still, so every one of its samples has one of a few exact
stacks. No bound below depends on chance."""

import itertools
import re
import shutil
from collections import Counter
from dataclasses import dataclass

from support import BUILD, PROGRAMS, line_of, wait_until
from support.stacks import stacks

ENTRIES = ("_start;", "clone3;")


@dataclass
class Language:
    name: str
    script: str
    spin: str
    render: str
    loop: str  # the native function that language frames replace
    main: str
    ways: dict  # patterns for the callers of spin(); MAIN stands for `main`

    @property
    def image(self):
        return f"[{self.name}]"

    def install(self, lab, compiler="gcc"):
        """Gives the path of the source, as the runtime knows it."""
        if self.name in ("java", "javascript"):
            lab.compile("shop.node", "shop/native.c", "-shared", "-fPIC", compiler=compiler)
        if self.name != "java":
            return shutil.copy(PROGRAMS / "shop" / self.script, lab.dir)
        (lab.dir / "shop").mkdir(exist_ok=True)
        source = shutil.copy(PROGRAMS / "shop" / self.script, lab.dir / "shop")
        lab.call("javac", "-J-XX:TieredStopAtLevel=1", "--release", "8", source)
        return f"shop/{self.script}"

    def arguments(self, script):
        return {"java": ["shop.Shop"], "javascript": ["--expose-gc", script]}.get(
            self.name, [script]
        )


# The classes are optional, because Python has qualified names only from 3.11.
PYTHON = Language(
    "python",
    "shop.py",
    "spin",
    r"(Invoice\.)?render",
    "_PyEval_EvalFrameDefault",
    "<module>;main",
    {
        "plain": r"MAIN;(Invoice\.)?render",
        "callback": "MAIN;callback;weigh",
        "generator": "MAIN;generator;produce",
        "asyncio": r"MAIN;\S*run_until_complete;\S*run_forever;\S*_run_once;\S*_run;handler;task",
        "deep": "MAIN(;deep){201}",
        "unicode": "MAIN;größe",
        "thread": r"(Thread\.)?_bootstrap;(Thread\.)?_bootstrap_inner;(Thread\.)?run;in_thread",
        "fork": "MAIN;in_child",
        "greenlet": "in_greenlet",
        "recycled": r"MAIN;recycle;(even;made_\d*[02468]|odd;made_\d*[13579])",
    },
)
RUBY = Language(
    "ruby",
    "shop.rb",
    "Object#spin",
    "Shop::Invoice#render",
    "vm_exec_core",
    "<main>;Object#main",
    {
        "plain": "MAIN;Shop::Invoice#render",
        "singleton": r"MAIN;Shop::Invoice\.build",
        "callback": "MAIN;Object#callback;block in Object#callback;Object#weigh",
        "fiber": "block in Object#main;Object#in_fiber",
        "deep": "MAIN(;Object#deep){201}",
        "unicode": "MAIN;Object#größe",
        "thread": "block in Object#main;Object#in_thread",
        "fork": "MAIN;Object#in_child",
        "recycled": r"MAIN;Object#recycle;"
        r"Object#(even;Object#made_\d*[02468]|odd;Object#made_\d*[13579])",
    },
)
PHP = Language(
    "php",
    "shop.php",
    r"Shop\spin",
    r"Shop\\Invoice::render",
    "execute_ex",
    r"\{main\};Shop\\main",
    {
        "plain": r"MAIN;Shop\\Invoice::render",
        "callback": r"MAIN;Shop\\callback;Shop\\weigh",
        "generator": r"MAIN;Shop\\generator;Shop\\produce",
        "fiber": r"MAIN;Shop\\in_fiber",
        "deep": r"MAIN(;Shop\\deep){201}",
        "unicode": r"MAIN;Shop\\größe",
        "fork": r"MAIN;Shop\\in_child",
        "recycled": r"MAIN;Shop\\recycle;Shop\\(even|odd);\{closure[^;]*\}",
    },
)
PERL = Language(
    "perl",
    "shop.pl",
    "main::spin",
    "Shop::Invoice::render",
    "Perl_runops_standard",
    r"\(main\);main::main",
    {
        "plain": "MAIN;Shop::Invoice::render",
        "callback": "MAIN;main::callback;main::weigh",
        "eval": "MAIN;main::guarded",
        "deep": "MAIN(;main::deep){201}",
        "thread": r"(\(main\);)?main::in_thread",
        "fork": "MAIN;main::in_child",
        "recycled": r"MAIN;main::recycle;"
        r"main::(even;main::made_\d*[02468]|odd;main::made_\d*[13579])",
    },
)
SHOP = r"shop\.Shop\."
JAVA = Language(
    "java",
    "Shop.java",
    "shop.Shop.spin",
    r"shop\.Shop\$Invoice\.render",
    "[jit]",
    SHOP + "main",
    {
        "plain": r"MAIN;shop\.Shop\$Invoice\.render",
        "callback": f"MAIN;{SHOP}callback;{SHOP}callNative;{SHOP}weigh",
        "deep": f"MAIN(;{SHOP}deep){{201}}",
        "unicode": f"MAIN;{SHOP}größe",
        "lambda": rf"MAIN;shop\.Shop\$\$Lambda\.run;{SHOP}lambda\$main\$0",
        "thread": rf"java\.lang\.Thread\.run;(\S+\.runWith;)?"
        rf"shop\.Shop\$\$Lambda\.run;{SHOP}inThread",
        "virtual": rf"(\S+ForkJoinWorkerThread\.run;\S+Lambda\.run|\[truncated\]);"
        f"{SHOP}inVirtualThread",
        "recycled": rf"MAIN;{SHOP}recycle;"
        rf"{SHOP}(even;\S+Made\d+[02468]|odd;\S+Made\d+[13579])\.run",
    },
)
JAVASCRIPT = Language(
    "javascript",
    "shop.js",
    "spin",
    "render",
    "[jit]",
    "processImmediate;round",
    {
        "plain": "MAIN;render",
        "callback": "MAIN;callback;weigh",
        "builtin": "MAIN;builtin;compare",
        "generator": "MAIN;generator;produce",
        "async": "(processImmediate;runNextTicks;|processTicksAndRejections;)*task",
        "deep": "MAIN(;deep){201}",
        "unicode": "MAIN;größe",
        "closure": "MAIN;fresh",
        "thread": "processImmediate;inThread",
        "recycled": r"MAIN;recycle;(even;made_\d*[02468]|odd;made_\d*[13579])",
    },
)
LANGUAGES = {each.name: each for each in (PYTHON, RUBY, PHP, PERL, JAVA, JAVASCRIPT)}
DEBIAN = {
    "python": "python3",
    "ruby": "ruby",
    "php": "php",
    "perl": "perl",
    "java": "java",
    "javascript": "node",
}


def await_frames(lab, image, symbol="*"):
    def has_frames():
        lab.everprof("flush")
        return lab.json("report", "--frames", "language", "--image", image, "--symbol", symbol)[
            "samples"
        ]

    wait_until(has_frames, f"frames of {symbol} in {image}")


def callers_of_spin(lab, language, stretch):
    ending = f";{language.spin}"
    found = stacks(lab, *stretch, "--frames", "language")
    return Counter({s.removesuffix(ending): n for s, n in found.items() if s.endswith(ending)})


def way_of(language, callers):
    for way, pattern in language.ways.items():
        if re.fullmatch(pattern.replace("MAIN", language.main), callers):
            return way
    return callers


def await_every_way(lab, language, process, wanted):
    """Gives the options for a stretch that has samples of each way, and in which the daemon gave up
    no stack. Stacks are given up while a large runtime's table is made, or in a stall."""
    names, marks, ways = (f"mark{number}" for number in itertools.count()), [], Counter()

    def stretch():
        return "--since", marks[0], "--until", marks[-1]

    def has_gone_every_way():
        marks.append(next(names))
        lab.everprof("mark", marks[-1])
        assert process.poll() is None
        ways.clear()
        if len(marks) == 1 or lab.json("report", *stretch())["stacks"]["cut_overload"]:
            del marks[:-1]
            return False
        for callers, samples in callers_of_spin(lab, language, stretch()).items():
            ways[way_of(language, callers)] += samples
        assert not (wrong := {way: ways[way] for way in set(ways) - set(language.ways)}), wrong
        return all(ways[way] >= 20 for way in wanted)

    wait_until(has_gone_every_way, ways)
    return stretch()


def check_shop(lab, language, *command, lacking=(), is_compiled=False, has_lines=True):
    """Runs the program under a daemon, and checks its names, their order and its lines. Returns the
    runtimes that the daemon saw."""
    script = language.install(lab)
    # A sanitizer's own memory would take the daemon to its cap, where it sheds stacks.
    lab.start(*["--max-memory", "2G"] * (BUILD.name != "plain"))
    process = lab.spawn(*command, *language.arguments(script))
    await_frames(lab, language.image, "*spin")
    stretch = await_every_way(lab, language, process, set(language.ways) - set(lacking))
    runtimes = lab.json("status")["runtimes"]
    lab.everprof("stop")
    if has_lines:
        check_lines(lab, language, script, stretch, is_compiled)
    if not is_compiled:
        check_places(lab, language, stretch)
    return runtimes


def check_lines(lab, language, script, stretch, is_compiled):
    rows = lab.rows("symbol,line", *stretch, "--frames", "language", "--image", language.image)
    in_spin = [row for row in rows if row["symbol"] == language.spin]
    assert {row["defined_in"] for row in in_spin} == {script}
    loop = {line_of(lab.dir / script, mark) for mark in ("LOOP", "HOT")}
    # Compiled code has no lines. The other lines of spin() run once for thousands of these.
    right = sum(row["samples"] for row in in_spin if row["line"] in loop or is_compiled)
    assert right >= 0.9 * sum(row["samples"] for row in in_spin), [
        (row["line"], row["samples"]) for row in in_spin
    ]
    margin = lab.everprof("annotate", *stretch, "--symbol", "*render").stdout
    assert re.search(
        rf"\d +[\d.]+ +{line_of(lab.dir / script, 'CALL')} .*/\* CALL \*/", margin
    ), margin


def check_places(lab, language, stretch):
    """The loop is gone, and the native function that calls back stands between two runs."""
    found = stacks(lab, *stretch)
    plain = [s for s in found if re.search(f";{language.render};", s) and language.spin in s]
    called_back = [s for s in found if "weigh;" in s and language.spin in s]
    assert plain and called_back
    for stack in plain + called_back:
        assert stack.startswith(ENTRIES) and language.loop not in stack, stack
    native = r"[^;]+(;[^;]+)*"
    for stack in called_back:
        assert re.search(
            rf"call(back|Native);{native};[^;]*(weigh|block in Object#callback);", stack
        ), stack
    native_stacks = stacks(lab, *stretch, "--frames", "native")
    assert not [stack for stack in native_stacks if language.spin in stack.split(";")]
    assert native_stacks.total() == found.total()
