"""Each export, read by the program that it is for."""

import csv
import json
import os
import re

import jsonschema
import pytest

from support import NOBODY, NPM, PROGRAMS, line_of
from support.histories import FUNCTIONS, History, build
from support.naming import build_nested
from support.perfdata import IN_USER, Recording, build_id_of
from support.stepper import replay


@pytest.fixture(scope="module")
def nested(module_lab):
    replay(module_lab, build_nested(module_lab))
    return module_lab


def pprof(lab, *words):
    return lab.call("go", "tool", "pprof", *words, "cpu.pb.gz", env={"HOME": str(lab.dir)}).stdout


def test_pprof(nested):
    lab = nested
    lab.everprof("export", "-o", "cpu.pb.gz")
    rows = lab.rows("symbol", "--inline")
    raw = pprof(lab, "-raw")
    assert "samples/count cpu-clock/nanoseconds" in raw
    assert re.search(rf"1: 0x0/\w+/0x0 \S+/nested {build_id_of(lab, lab.dir / 'nested')} ", raw)
    assert re.search(r"comm:\[nested\]", raw) and re.search(r"pid:\[\d+", raw)
    inner = line_of(PROGRAMS / "nested.h", "INNER CALL")
    outer = line_of(PROGRAMS / "nested.c", "OUTER CALL")
    assert re.search(rf"innermost .*\n +middle \S+nested.h:{inner} .*\n +work \S+.c:{outer} ", raw)
    top = pprof(lab, "-top", "-sample_index=samples", "-nodefraction=0")
    assert f"of {sum(row['samples'] for row in rows)} total" in top
    innermost = sum(row["samples"] for row in rows if row["symbol"] == "innermost")
    assert re.search(rf"^ *{innermost} .* innermost \(inline\)$", top, re.M)
    weight = sum(row["weight"] for row in rows)
    assert f"of {weight}ns total" in pprof(lab, "-top", "-unit=ns")
    assert "total += number" in pprof(lab, "-list", "innermost")


def test_pprof_focuses_on_and_hides_what_was_inlined(nested):
    lab = nested
    lab.everprof(
        "export", "--inline", "--focus", "innermost", "--hide", "middle", "-o", "cpu.pb.gz"
    )
    raw = pprof(lab, "-raw")
    assert " innermost " in raw and " middle " not in raw


def test_the_output_follows_only_ones_own_link(nested):
    lab = nested
    target, link = lab.dir / "target", lab.dir / "link"
    target.write_text("precious")
    link.symlink_to(target)
    lab.everprof("archive", "-o", link, "--app", "none", status=1)
    assert target.read_text() == "precious"
    if os.geteuid() == 0:
        os.lchown(link, NOBODY, NOBODY)
        for words in (["view", "-o", link], ["stat", "-o", link, "true"]):
            assert "another user's" in lab.everprof(*words, status=1).stderr
        assert target.read_text() == "precious"
        os.lchown(link, 0, 0)
    lab.everprof("export", "-o", link)
    assert link.is_symlink() and ";main;" in target.read_text()


def test_speedscope(nested):
    lab = nested
    lab.everprof("export", "-o", "cpu.speedscope.json")
    found = json.loads((lab.dir / "cpu.speedscope.json").read_text())
    schema = json.loads(
        next(NPM.glob("speedscope/dist/release/file-format-schema.json")).read_text()
    )
    jsonschema.validate(found, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**found, "profiles": [{"type": "sampled"}]}, schema)
    names = [frame["name"] for frame in found["shared"]["frames"]]
    profile = found["profiles"][0]
    stacks = [[names[frame] for frame in stack] for stack in profile["samples"]]
    in_work = [w for s, w in zip(stacks, profile["weights"]) if s[-1] == "work" and "main" in s]
    assert sum(in_work) == sum(r["weight"] for r in lab.rows("symbol", "--symbol", "work"))
    assert (profile["name"], profile["endValue"]) == ("nested", sum(profile["weights"]))


def test_callgrind(nested):
    lab = nested
    lab.everprof("export", "-o", "callgrind.out")

    def samples(pattern, *options):
        done = lab.call(
            "callgrind_annotate", "--threshold=100", "--show=Samples", *options, "callgrind.out"
        )
        assert not done.stderr
        return sum(
            int(n.replace(",", ""))
            for n in re.findall(rf"^ *([\d,]+) .*{pattern}", done.stdout, re.M)
        )

    assert samples("PROGRAM TOTALS") == lab.json("report")["samples"]
    assert samples(r":work\b", "--auto=no") == lab.json("report", "--symbol", "work")["samples"]
    (main,) = [row for row in lab.rows("symbol", "--total") if row["symbol"] == "main"]
    assert samples(r":main\b", "--auto=no", "--inclusive=yes") == main["total_samples"]
    hottest = lab.rows("line")[0]
    assert samples(r"total \+= number") == hottest["samples"]


def test_llvm(lab):
    options = [PROGRAMS / "nested_other.c", "-fdebug-info-for-profiling"]
    replay(lab, lab.compile("by-clang", "nested.c", *options, compiler="clang"))
    lab.everprof("export", "--format", "llvm", "-o", "text.prof")
    lab.call("llvm-profdata", "merge", "--sample", "text.prof", "-o", "binary.prof")
    shown = lab.call("llvm-profdata", "show", "--sample", "--all-functions", "binary.prof").stdout
    assert re.search(
        r"Function: work: [1-9].*2: inlined callee: middle.*callee: innermost", shown, re.S
    )
    use = ["-fprofile-sample-use=binary.prof", "-Rpass-analysis=sample-profile", *options[1:]]
    said = lab.call("clang", "-O2", "-g", *use, "-c", PROGRAMS / "nested.c").stderr
    assert re.search(r"nested.h:\d+:\d+: remark: Applied [1-9]\d+ samples", said)


def test_llvm_needs_one_build_with_lines(lab):
    for name, option in (("with", "-g"), ("without", "-g0")):
        lab.machine.record(lab.compile(name, "actor.c", option))
    words = ["export", "--format", "llvm"]
    assert "--image" in lab.everprof(*words, status=1).stderr
    assert "build with -g" in lab.everprof(*words, "--image", "without", status=1).stderr


def test_odd_names_stay_data(lab):
    names = ["=1+1", "+x", "-x", "@SUM(A1)", "\t=x", "(1) a\nfn=b", 'q"\\']
    made = Recording()
    for pid, name in enumerate(names, 1):
        made.comm(pid, name)
        made.mmap(pid, 0x1000, 0x1000, 0, f"/{name}")
        made.sample(pid, 0x1000, pid)
    made.import_into(lab)
    table = lab.everprof("report", "--by", "comm", "--format", "csv").stdout
    cells = [row["comm"] for row in csv.DictReader(table.splitlines())]
    assert len(cells) == len(names) and not [cell for cell in cells if cell[0] in "=+-@\t\r"]
    text = lab.everprof("export", "--format", "speedscope").stdout
    assert sorted(profile["name"] for profile in json.loads(text)["profiles"]) == sorted(names)
    lab.everprof("export", "--format", "callgrind", "-o", "odd.out")
    assert not lab.call("callgrind_annotate", "odd.out").stderr
    lab.everprof("export", "--comm", "+x", "-o", "cpu.pb.gz")
    assert (
        "[+x]" in pprof(lab, "-top")
        and "SUM" not in lab.call("zcat", "cpu.pb.gz", errors="ignore").stdout
    )


def test_a_flame_graph_of_many_deep_stacks_stays_small(lab):
    history = History(lab)
    history.start(build(lab))
    calls = [history.symbols[7][name] + 4 for name in FUNCTIONS]
    for time in range(1000):
        chain = history.chance.choices(calls, k=60)
        history.made.sample(time, chain[0], chain=[IN_USER, *chain])
    history.made.import_into(lab)
    graph = lab.everprof("export", "--format", "svg").stdout
    assert graph.count("<g ") == 20000 and "narrowest frames are left out" in graph
    assert "<title>all (1,000 samples" in graph and len(graph) < 5 << 20
