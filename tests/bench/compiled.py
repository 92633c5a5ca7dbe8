"""The frames of Java and JavaScript: how many are whole and named, whether they agree with those
runtimes' own profilers, and what they cost."""

import contextlib
import json
import re
import shutil
import subprocess
import time
import zipfile
from collections import Counter
from pathlib import Path
from typing import Iterator, Sequence

from harness import TOP, Argument, Cgroup, verdict
from history import Database
from languages import folded, watched

SECONDS = 30
PACKAGES = TOP / "build/npm/node_modules"
NETTY = (
    ":".join(
        f"/usr/share/java/netty-{name}.jar"
        for name in ("buffer", "codec", "codec-http", "common", "resolver", "transport")
    )
    + ":/usr/share/java/jctools-core.jar"
)
OWN_THREADS = re.compile(r"C[12] Compiler|GC Thread|G1 |VM |Sweeper")
MISNAMED = re.compile(r"even;[^;]*[mM]ade_?\d*[13579]\b|odd;[^;]*[mM]ade_?\d*[02468]\b")
CLOSURES = """for (let n = 0, end = Date.now() + 8000; Date.now() < end; n++) {
  const kept = new Array(200).fill(n), fresh = () => kept.map(x => x * x).reduce((a, b) => a + b);
  for (let i = 0; i < 5; i++) fresh();
}"""
COMPILING = """const ts = require(process.argv[1] + '/typescript');
const entry = process.argv[1] + '/express/index.js';
for (const end = Date.now() + 30000; Date.now() < end;)
  ts.getPreEmitDiagnostics(ts.createProgram([entry], {allowJs: true}));
"""


def node_packages() -> None:
    if not (PACKAGES / "express").exists():
        options = ["--silent", "--ignore-scripts", "--prefix", str(PACKAGES.parent)]
        subprocess.run(
            ["npm", "install", *options, "typescript@5.6.3", "express@4.21.2"], check=True
        )


def async_profiler() -> Path:
    home = TOP / "build/async-profiler"
    if not home.exists():
        wanted = ["-Dartifact=tools.profiler:async-profiler:4.1", f"-DoutputDirectory={home}"]
        subprocess.run(["mvn", "-q", "-B", "dependency:copy", *wanted], check=True)
        zipfile.ZipFile(next(home.glob("*.jar"))).extractall(home)
    return home / "linux-x64/libasyncProfiler.so"


def netty(place: Path, *flags: str) -> list[Argument]:
    source = TOP / "tests/programs/web/NettySite.java"
    subprocess.run(["javac", "-cp", NETTY, "-d", str(place), str(source)], check=True)
    return ["java", "-XX:+UseG1GC", *flags, "-cp", f"{NETTY}:.", "NettySite"]


def express(place: Path, *flags: str) -> list[Argument]:
    node_packages()
    (place / "node_modules").symlink_to(PACKAGES)
    return ["node", *flags, shutil.copy(TOP / "tests/programs/web/express_site.js", place)]


@contextlib.contextmanager
def under_load(load: Cgroup, command: Sequence[Argument], place: Path) -> Iterator[None]:
    server = subprocess.Popen(command, cwd=place, preexec_fn=load.enter, stdout=subprocess.PIPE)
    assert server.stdout
    port = next(int(line) for line in server.stdout if line.strip().isdigit())
    client = ["taskset", "-c", "0", "wrk", "-t1", "-c8", "-d1h", f"http://127.0.0.1:{port}/"]
    with server, subprocess.Popen(client, stdout=subprocess.DEVNULL) as visitor:
        try:
            yield
        finally:
            visitor.kill()
            server.terminate()


def stacks(db: Database, frames: str = "all") -> Counter[str]:
    db.run("flush")
    return folded(db.run("export", "--frames", frames))


def share(found: Counter[str], pattern: str) -> float:
    return 100 * sum(n for s, n in found.items() if re.search(pattern, s)) / found.total()


def judge_java(db: Database, label: str) -> bool:
    """The JVM's own threads would only raise the figure."""
    found = Counter({s: n for s, n in stacks(db).items() if not OWN_THREADS.match(s)})
    whole = 100 - share(found, r";\[truncated\]|;\[jit\]|call_helper.*;\[java\]")
    return verdict(f"Whole stacks, {label}", f"{whole:.2f}%, at least 97", whole >= 97)


def judge_node(db: Database, label: str, target: int) -> bool:
    """Of the samples inside JavaScript, those whose innermost function has a name."""
    missed = sum(n for s, n in stacks(db, "language").items() if re.search(r"Builtins_|\[jit\]", s))
    rows = db.json("report", "--frames", "language", "--image", "[javascript]", "--by", "symbol")[
        "rows"
    ]
    named = (
        100
        * sum(r["samples"] for r in rows if r["symbol"])
        / (missed + sum(r["samples"] for r in rows))
    )
    return verdict(f"Named samples, {label}", f"{named:.2f}%, at least {target}", named >= target)


def count_wrong_names(build: Path, name: str) -> bool:
    with watched(build, "-F", "999") as (db, load, place):
        shop = TOP / "tests/programs/shop"
        load.run(["gcc", "-shared", "-fPIC", "-o", "shop.node", shop / "native.c"], place)
        load.run(["javac", "-d", ".", shop / "Shop.java"], place)
        java = (
            "java -Xmx64m -XX:ReservedCodeCacheSize=8m -XX:CompileThresholdScaling=0.001 shop.Shop"
        )
        command = (
            java if name == "Java" else f"node --expose-gc {shutil.copy(shop / 'shop.js', place)}"
        )
        load.run(["sh", "-c", f"timeout 10 {command}; [ $? = 124 ]"], place)
        found = stacks(db, "language")
        made = sum(n for s, n in found.items() if re.search(r"(even|odd);[^;]*[mM]ade", s))
        wrong = sum(n for s, n in found.items() if MISNAMED.search(s))
        figure = f"{wrong} of {made} in code that is made and dropped, at most 0"
        return verdict(f"Wrong names, {name}", figure, made > 0 and not wrong)


def naming(build: Path) -> bool:
    met = [count_wrong_names(build, name) for name in ("Java", "JavaScript")]
    node_packages()
    with watched(build, "-F", "499") as (db, load, place):
        with zipfile.ZipFile(Path("/usr/bin/javac").resolve().parents[1] / "lib/src.zip") as jdk:
            names = [n for n in jdk.namelist() if re.match(r"jdk.compiler/com/.*\.java", n)]
            jdk.extractall(place, names)
        load.run(
            ["javac", "-d", "out", "--patch-module", "jdk.compiler=jdk.compiler", *names], place
        )
        met.append(judge_java(db, "javac"))
        db.run("reset", "--yes")
        options = "--allowJs --target es2020 --outDir out".split()  # it checks its libraries too
        sources = Path(shutil.copytree(PACKAGES / "express/lib", place / "lib")).rglob("*.js")
        command: list[Argument] = ["node", PACKAGES / "typescript/lib/tsc.js", *options, *sources]
        for _ in range(4):
            load.run(command, place)
        met.append(judge_node(db, "the TypeScript compiler", 97))
        db.run("reset", "--yes")
        load.run(["node", "-e", CLOSURES], place)
        met.append(judge_node(db, "fresh closures", 95))
    return all(met)


def services(build: Path) -> bool:
    """At the defaults, after a warm-up."""
    met = []
    for label, command in ("Netty", netty), ("Express", express):
        with watched(build) as (db, load, place), under_load(load, command(place), place):
            time.sleep(SECONDS)
            before = db.tool.cpu_seconds(), load.cpu_seconds()
            time.sleep(SECONDS)
            cost = 100 * (db.tool.cpu_seconds() - before[0]) / (load.cpu_seconds() - before[1])
            met.append(
                verdict(f"The daemon's CPU, {label}", f"{cost:.2f}%, at most 0.4", cost <= 0.4)
            )
            met.append(judge_java(db, label) if command is netty else judge_node(db, label, 97))
    return all(met)


def innermost(found: Counter[str], names: set[str]) -> Counter[str]:
    leaves: Counter[str] = Counter()
    for stack, samples in found.items():
        for name in [name for name in stack.split(";") if name in names][-1:]:
            leaves[name] += samples
    return leaves


def in_common(ours: Counter[str], theirs: Counter[str]) -> float:
    return 100 * sum(min(n / ours.total(), theirs[f] / theirs.total()) for f, n in ours.items())


def judge_overlap(db: Database, image: str, theirs: Counter[str], peer: str) -> bool:
    """Each sample counts for the innermost function of the language. node's profiler gives the
    collector's samples no stack."""
    collecting = Counter({s: n for s, n in stacks(db).items() if "Heap::CollectGarbage" in s})
    ours: Counter[str] = Counter()
    for row in db.json("report", "--frames", "language", "--image", image, "--by", "symbol")[
        "rows"
    ]:
        ours[row["symbol"]] += row["samples"]
    ours -= innermost(collecting, set(ours))
    overlap = in_common(ours, theirs)
    return verdict(
        f"Self time in common with {peer}", f"{overlap:.1f}%, at least 90", overlap >= 90
    )


def self_time_in_cpu_profile(path: Path) -> Counter[str]:
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    callers = {child: node["id"] for node in nodes.values() for child in node.get("children", [])}
    leaves: Counter[str] = Counter()
    for at in profile["samples"]:
        while at in callers and not nodes[at]["callFrame"]["url"]:
            at = callers[at]
        if at in callers:
            leaves[nodes[at]["callFrame"]["functionName"] or "(anonymous)"] += 1
    return leaves


def as_node_counts(db: Database) -> Counter[str]:
    """node's profiler skips the innermost frame if a builtin without one of its own is running."""
    listings = [
        db.run("samples", "--stacks", "--frames", frames, "--format", "json").splitlines()
        for frames in ("all", "native")
    ]
    leaves: Counter[str] = Counter()
    for merged, native in (map(json.loads, pair) for pair in zip(*listings, strict=True)):
        frames = [merged, *merged["callers"]]
        first = next((n for n, f in enumerate(frames) if f["image"] == "[javascript]"), None)
        if first is None or any("Heap::CollectGarbage" in str(f["symbol"]) for f in frames):
            continue
        running = str([native, *native["callers"]][first]["symbol"])
        skips = bool(re.fullmatch(r"Builtins_(?!Interpreter).*(?<!Handler)", running))
        functions = [f["symbol"] for f in frames if f["image"] == "[javascript]"]
        leaves[functions[min(skips, len(functions) - 1)]] += 1
    return leaves


def on_nodes_terms(build: Path, flags: list[str]) -> None:
    """Shows how much of the difference is node's. It also gives a sample in inlined code to the
    function that the code was compiled into, so nothing is inlined here."""
    with watched(build, "-F", "2999", "--timeline") as (db, load, place):
        load.run(["node", *flags, "--no-turbo-inlining", "-e", COMPILING, PACKAGES], place)
        db.run("flush")
        overlap = in_common(as_node_counts(db), self_time_in_cpu_profile(place / "peer"))
        print(f"TypeScript without inlining, and counted as node counts: {overlap:.1f}% in common")


def against_peers(build: Path) -> bool:
    with watched(build, "-F", "997") as (db, load, place):
        options = "start,event=cpu,interval=1ms,collapsed,ann,dot,file=peer"
        agent = f"-agentpath:{async_profiler()}={options}"
        with under_load(load, netty(place, agent), place):
            time.sleep(SECONDS)
        text = re.sub(r"\$\$Lambda[^;]*\.(\w+_\[)", r"$$Lambda.\1", (place / "peer").read_text())
        methods = set(re.findall(r"([^;\n]+)_\[[ji01]\]", text))
        theirs = innermost(folded(re.sub(r"_\[[ji01]\]", "", text)), methods)
        met = [judge_overlap(db, "[java]", theirs, "async-profiler, Netty")]
    flags = ["--cpu-prof", "--cpu-prof-name=peer", "--cpu-prof-interval=300"]
    for label in "Express", "TypeScript":
        with watched(build, "-F", "2999") as (db, load, place):
            if label == "Express":
                with under_load(load, express(place, *flags), place):
                    time.sleep(SECONDS)
            else:
                load.run(["node", *flags, "-e", COMPILING, PACKAGES], place)
            theirs = self_time_in_cpu_profile(place / "peer")
            met.append(judge_overlap(db, "[javascript]", theirs, f"node --cpu-prof, {label}"))
    on_nodes_terms(build, flags)
    return all(met)
