"""everprof annotate"""

import os
import re
import shutil

import pytest

from support import NOBODY, PROGRAMS, contents, line_of, need_root
from support.naming import forget_copies, forget_sources
from support.stepper import replay


def record_lines(lab, *options, compiler="gcc", keeps_sources=False):
    """Builds from a copy of the sources that the test may move or change."""
    shutil.copytree(PROGRAMS, lab.dir / "src")
    lab.source = lab.dir / "src/lines.c"
    lab.binary = lab.compile("lines", lab.source, *options, compiler=compiler)
    replay(lab, lab.binary, options=["--stacks", "none"])
    if not keeps_sources:
        forget_sources(lab)
    lab.total = lab.rows("symbol", "--symbol", "crunch")[0]["samples"]


def crunch(lab, *options, **more):
    return lab.everprof("annotate", "--symbol", "crunch", *options, **more)


def column(text, title):
    """The numbers below a right-aligned title, with their lines."""
    lines = text.splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("samples "))
    place = slice(lines[start].index(title), lines[start].index(title) + len(title))
    cells = ((line[place].strip(), line) for line in lines[start:][1:])
    return [(int(cell.replace(",", "")), line) for cell, line in cells if cell[:1].isdigit()]


def test_source_shows_hot_regions_that_add_up(lab):
    record_lines(lab)
    text = crunch(lab).stdout
    assert f"crunch in {lab.binary}: {lab.total:,} samples, 100.00%" in text
    own = column(text, "samples")
    assert sum(count for count, _ in own) == lab.total
    assert "/* INNER */" in max(own)[1] and len(own) > 3
    count, line = max(column(text, "inlined"))
    assert "/* CALL */" in line and count > 0.9 * lab.total
    assert f" {line_of(lab.source, 'CALL')}  " in line
    assert "/* FIRST */" in text and "/* COLD */" not in text
    assert "return state;" in text and "return state;" not in crunch(lab, "--context", 0).stdout


def test_whole_files_have_function_totals(lab):
    record_lines(lab)
    text = crunch(lab, "--whole-files").stdout
    assert "/* COLD */" in text and "#include <stdlib.h>" in text
    assert f"crunch total: {lab.total:,} samples" in text


def test_instructions_add_up_and_name_their_targets(lab):
    record_lines(lab)
    text = crunch(lab, "--assembly", "--whole-files").stdout
    assert sum(count for count, _ in column(text, "samples")) == lab.total
    assert re.search(r"(call|jmp|b|bl) +0x[0-9a-f]+ <helper>", text)
    assert "instruction before" in text and "/* INNER */" not in text
    listed = lab.call("objdump", "--disassemble=crunch", "--no-show-raw-insn", lab.binary).stdout
    expected = re.findall(r"^ +([0-9a-f]+):\t(\S+)", listed, re.M)
    assert re.findall(r" 0x([0-9a-f]+)  (\S+)", text) == expected
    # Its entry runs once, its outer loop 8 times, and the inlined loop 20 times as often.
    assert {count for count, _ in column(text, "samples")} == {1, 8, 160}


@pytest.mark.parametrize("options,target", [([], "@plt>"), (["-fno-plt"], "@got>")])
def test_calls_into_libraries_are_named(lab, options, target):
    lab.machine.record(lab.compile("actor", "actor.c", *options))
    text = lab.everprof("annotate", "-a", "--whole-files", "--symbol", "own_work").stdout
    assert f"<clock_gettime{target}" in text


def test_source_and_instructions_interleave(lab):
    record_lines(lab)
    text = crunch(lab, "--source", "--assembly").stdout
    assert sum(count for count, _ in column(text, "samples")) == lab.total
    call = line_of(lab.source, "CALL")
    assert re.search(rf"/\* INNER \*/  \(inlined at lines.c:{call}\)\n.* 0x[0-9a-f]+  \w", text)


def test_json_has_every_function_and_they_add_up(lab):
    record_lines(lab)
    answer = lab.json("annotate", "--source", "--assembly", "--image", "lines", "--image", "lib*")
    assert sum(function["samples"] for function in answer["functions"]) == answer["samples"] > 0
    for function in answer["functions"]:
        for part in ("lines", "instructions"):
            assert sum(item["samples"] for item in function[part]) == function["samples"]


def test_cxx_does_not_vanish_into_headers(lab):
    replay(lab, lab.compile("sorter", "sorter.cpp", compiler="g++"))
    text = lab.everprof("annotate", "--symbol", "shop::total").stdout
    total = sum(count for count, _ in column(text, "samples"))
    at_call = [n for n, line in column(text, "inlined") if "/* CALL */" in line]
    assert at_call[0] > 0.9 * total
    assert text.index("sorter.cpp") < text.index("stl_numeric.h")


def test_an_annotated_tree(lab):
    record_lines(lab)
    for _ in range(2):
        lab.everprof("annotate", "--image", "lines", "--output-dir", "out/tree")
    copy = (lab.dir / f"out/tree{lab.dir}/src/inlined.h").read_text()
    assert "/* INNER */" in max(column(copy, "samples"))[1]
    copy = (lab.dir / f"out/tree{lab.source}").read_text()
    assert all(line.strip() in copy for line in lab.source.read_text().splitlines())

    before = contents(lab.dir / "src")
    done = lab.everprof("annotate", "--image", "lines", "--output-dir", "/", status=1)
    assert "did not write" in done.stderr and contents(lab.dir / "src") == before


def test_a_tree_stays_inside_its_directory(lab):
    record_lines(lab, f"-fdebug-prefix-map={lab.dir}=../../../..", "-fdebug-prefix-map=/=/")
    crunch(lab, "--source-dir", lab.dir, "--output-dir", "a/b")
    written = [path for path in (lab.dir / "a").rglob("*") if path.is_file()]
    assert written and all(lab.dir / "a/b" in path.parents for path in written)


@pytest.mark.parametrize("compiler,version", [("gcc", 4), ("clang", 5)])
def test_the_sources_that_ran_outlive_an_upgrade(lab, compiler, version):
    record_lines(lab, f"-gdwarf-{version}", compiler=compiler, keeps_sources=True)
    before = crunch(lab).stdout
    assert "/* CALL */" in before and "/* INNER */" in before
    rewrite(lab.source, b"/* new */\n" + lab.source.read_bytes())
    assert crunch(lab).stdout == before
    shutil.rmtree(lab.dir / "src")
    lab.binary.unlink()
    done = crunch(lab)
    assert done.stdout == before and not done.stderr


@pytest.mark.parametrize("compiler,version", [("gcc", 4), ("clang", 5)])
def test_a_source_of_another_build_is_not_kept(lab, compiler, version):
    source = shutil.copytree(PROGRAMS, lab.dir / "src") / "lines.c"
    program = lab.compile("lines", source, f"-gdwarf-{version}", compiler=compiler)
    source.write_text("/* new */\n" + source.read_text())
    os.utime(source, (program.stat().st_mtime + 1,) * 2)
    replay(lab, program, options=["--stacks", "none"])
    kept = b"".join(copy.read_bytes() for copy in lab.db.glob("images/*/src-*"))
    assert b"/* INNER */" in kept and b"/* new */" not in kept


def test_a_source_is_kept_only_if_the_binarys_owner_can_read_it(lab):
    need_root()
    sources = shutil.copytree(PROGRAMS, lab.dir / "src")
    program = lab.compile("lines", sources / "lines.c")
    os.chown(program, NOBODY, NOBODY)
    (sources / "lines.c").chmod(0o600)
    replay(lab, program, options=["--stacks", "none"])
    kept = b"".join(copy.read_bytes() for copy in lab.db.glob("images/*/src-*"))
    assert b"/* INNER */" in kept and b"/* CALL */" not in kept


def test_moved_sources(lab):
    record_lines(lab)
    (lab.dir / "src").rename(lab.dir / "moved")
    done = crunch(lab)
    assert "source not found" in done.stdout and "--source-map" in done.stderr
    assert sum(count for count, _ in column(done.stdout, "samples")) == lab.total
    for option in (["--source-map", f"{lab.dir}/src/={lab.dir}/moved"], ["--source-dir", "moved"]):
        done = crunch(lab, *option)
        assert "/* INNER */" in done.stdout and not done.stderr
    assert "/* INNER */" not in crunch(lab, "--source-map", f"{lab.dir}/s={lab.dir}/moved").stdout


def test_a_checksum_decides_where_there_is_one(lab):
    record_lines(lab, "-gdwarf-5", compiler="clang")
    os.utime(lab.source, (2**32, 2**32))
    assert not crunch(lab).stderr
    original = shutil.copytree(lab.dir / "src", lab.dir / "original")
    lab.source.write_text("/* new */\n" + lab.source.read_text())
    os.utime(lab.source, (0, 0))
    done = crunch(lab)
    assert "checksum" in done.stderr and "/* CALL */" not in done.stdout
    assert "/* CALL */" in crunch(lab, "--source-dir", original).stdout


def test_otherwise_a_newer_source_is_shown_only_on_request(lab):
    record_lines(lab, "-gdwarf-4")
    assert not crunch(lab).stderr
    original = shutil.copytree(lab.dir / "src", lab.dir / "original")
    lab.source.write_text("/* new */\n" + lab.source.read_text())
    done = crunch(lab)
    assert "lines.c is newer than the binary" in done.stderr and "/* CALL */" not in done.stdout
    done = crunch(lab, "--source-dir", original)
    assert "/* CALL */" in done.stdout and not done.stderr
    done = crunch(lab, "--source-dir", "src")
    assert "lines.c is newer than the binary" in done.stderr and "/* CALL */" in done.stdout


def rewrite(source, content):
    times = source.stat()
    source.write_bytes(content)
    os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))


def test_every_kind_of_line_end_gives_the_same_listing(lab):
    record_lines(lab, "-gdwarf-4")
    clean, text = crunch(lab).stdout, lab.source.read_bytes()
    for end in (b"\r\n", b"\r"):
        rewrite(lab.source, text.replace(b"\n", end))
        assert crunch(lab).stdout == clean


def test_a_source_past_a_limit_is_left_out_with_the_reason(lab):
    record_lines(lab, "-gdwarf-4")
    rewrite(lab.source, b"\n" * 10_000_001)
    assert "larger than the limit" in crunch(lab).stderr
    os.truncate(lab.source, 300 << 20)
    assert "larger than the limit" in crunch(lab, "--source-dir", "src").stderr


def test_a_replaced_binary_is_never_used(lab):
    record_lines(lab)
    forget_copies(lab)
    (lab.dir / "kept").mkdir()
    shutil.copy2(lab.binary, lab.dir / "kept")
    lab.compile("lines", lab.source, "-O0")
    for form in ("--source", "--assembly"):
        done = crunch(lab, form, status=1)
        assert "has changed" in done.stderr and "samples      %" not in done.stdout
    assert "/* INNER */" in crunch(lab, "--debug-dir", "kept").stdout


def test_two_builds_are_never_merged(lab):
    record_lines(lab)
    (lab.dir / "kept").mkdir()
    shutil.copy2(lab.binary, lab.dir / "kept")
    replay(lab, lab.compile("lines", lab.source, "-O1"))
    text = crunch(lab, "--run", "all", "--debug-dir", "kept").stdout
    assert len(set(re.findall(r"^crunch in \S+ \(image id (\w+)\)", text, re.M))) == 2


def test_without_debug_information_there_are_still_instructions(lab):
    replay(lab, lab.compile("lines", "lines.c", "-s"), start="_start")
    done = lab.everprof("annotate", "--image", "lines", status=1)
    assert "-g" in done.stderr and "--assembly" in done.stderr
    text = lab.everprof("annotate", "--image", "lines", "--assembly", "--limit", 1).stdout
    total = lab.rows("symbol", "--image", "lines")[0]["samples"]
    assert sum(count for count, _ in column(text, "samples")) == total
