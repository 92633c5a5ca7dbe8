"""Every form of debug information gives each byte of code the file, line and inlined calls that
llvm-symbolizer gives it, and a file of another build gives none."""

import os
import shutil
import socket
import subprocess

import pytest

from support import PROGRAMS, line_of, need_root, wait_until
from support.naming import build_id, build_nested, chains, expect, has_names, keep, plant, split_off
from support.stepper import replay


@pytest.mark.parametrize(
    "compiler,options",
    [
        ("gcc", "-gdwarf-2"),
        ("gcc", "-gdwarf-3 -m32"),
        ("gcc", "-gdwarf-4 -gz=zlib -no-pie"),
        ("gcc", "-gdwarf-5 -fuse-ld=mold"),
        ("gcc", "-gdwarf64"),
        ("gcc", "-flto"),
        ("gcc", "-gdwarf-4 -gsplit-dwarf"),
        ("gcc", "-gdwarf-5 -gsplit-dwarf"),
        ("clang", "-gdwarf-4 -fuse-ld=gold"),
        ("clang", "-gdwarf-5 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
        ("clang", "-gdwarf-5 -gsplit-dwarf -ffunction-sections"),
    ],
)
def test_compilers_and_linkers(lab, compiler, options):
    program = build_nested(lab, *options.split(), compiler=compiler)
    # This llvm-symbolizer misreads the range lists of gcc's split units; the code is the same.
    whole = options.replace("-gsplit-dwarf", "").split()
    expected = expect(build_nested(lab, *whole, name="whole", compiler=compiler))
    plant(lab, expected, program)
    assert chains(lab)[0] == expected


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_inlined_cxx_functions_have_their_full_names(lab, compiler):
    program = lab.compile("sorter", "sorter.cpp", compiler=compiler)
    plant(lab, expected := expect(program), program)
    assert chains(lab)[0] == expected
    assert any(chain and "std::" in str(chain[0]) for chain in expected.values())


@pytest.mark.parametrize(
    "command",
    [
        "objcopy --compress-debug-sections=zstd nested",
        "objcopy --compress-debug-sections=zlib-gnu nested",
        "objcopy --remove-section=.debug_aranges nested",
        "dwz nested",
        "cp nested twin && dwz -m $PWD/common nested twin",
        "cp nested twin && dwz --dwarf-5 -m $PWD/common nested twin",
        "cp nested twin && mkdir sub && dwz -r -m sub/common nested twin",
    ],
)
def test_tools_that_rewrite_dwarf(lab, command):
    program = build_nested(lab)
    expected, before = expect(program), program.read_bytes()
    lab.call("sh", "-c", command)
    assert program.read_bytes() != before
    plant(lab, expected, program)
    assert chains(lab)[0] == expected


def shrink(lab, name, *options):
    program = build_nested(lab, *options, name=name)
    expected = expect(program)
    shutil.copy(program, lab.dir / "twin")
    lab.call("dwz", "-m", lab.dir / "common", program, "twin")
    return program, expected


def test_the_file_of_dwz_is_verified_and_found_elsewhere(lab):
    program, expected = shrink(lab, "nested")
    plant(lab, expected, program)
    (lab.dir / "debug").mkdir()
    shutil.move(lab.dir / "common", lab.dir / "debug")
    shrink(lab, "other", "-Dinnermost=wrong")
    found, warnings = chains(lab)
    assert not has_names(found) and "common is not used" in warnings
    assert chains(lab, "--debug-dir", "debug")[0] == expected
    keep(lab, lab.dir / "debug/common", "dwz")
    assert chains(lab)[0] == expected


@pytest.mark.parametrize(
    "compiler,version,packer",
    [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")],
)
def test_packages_of_split_dwarf(lab, compiler, version, packer):
    options = [f"-gdwarf-{version}", "-ffunction-sections"]
    expected = expect(build_nested(lab, *options, compiler=compiler))
    program = build_nested(lab, *options, "-gsplit-dwarf", compiler=compiler)
    pieces = list(lab.dir.glob("*.dwo"))
    lab.call(packer, "-o", "nested.dwp", *pieces)
    for piece in pieces:
        piece.unlink()
    plant(lab, expected, program)
    assert chains(lab)[0] == expected


@pytest.mark.parametrize("kind", ["dwz", "dwo", "dwp"])
def test_the_daemon_keeps_the_parts_of_dwarf(lab, kind):
    if kind == "dwz":
        program, _ = shrink(lab, "nested")
    else:
        program = build_nested(lab, "-gdwarf-4", "-gsplit-dwarf")
    if kind == "dwp":
        lab.call("dwp", "-o", "nested.dwp", *lab.dir.glob("*.dwo"))
    replay(lab, program, options=["--stacks", "none"])
    before = chains(lab, "--image", "nested")
    assert has_names(before[0])
    for file in [program, *lab.dir.glob("*.dw[op]"), *lab.dir.glob("common")]:
        file.unlink()
    assert chains(lab, "--image", "nested") == before


def test_a_debug_file_without_lines_hides_no_later_one(lab):
    program = build_nested(lab, "-Wl,--build-id=0xab0123")
    expected = expect(program)
    for place in "poor", "full", "last":
        (lab.dir / place / ".build-id/ab").mkdir(parents=True)
        option = "--only-keep-debug" if place == "full" else "--strip-debug"
        lab.call("objcopy", option, program, f"{place}/.build-id/ab/0123.debug")
    lab.call("strip", program)
    plant(lab, expected, program)
    places = ["--debug-dir", "poor", "--debug-dir", "full", "--debug-dir", "last"]
    assert chains(lab, *places)[0] == expected


def test_a_stale_dwo_is_refused_and_lines_remain(lab):
    expected = expect(build_nested(lab))
    program = build_nested(lab, "-gsplit-dwarf")
    plant(lab, expected, program)
    sampled = program.read_bytes()
    build_nested(lab, "-gsplit-dwarf", "-Dinnermost=wrong")
    program.write_bytes(sampled)
    found, warnings = chains(lab)
    assert ".dwo is not used" in warnings and "--debug-dir" in warnings
    assert found == {at: chain and ([], chain[1][:1]) for at, chain in expected.items()}


def test_kept_copies_serve_and_are_verified(lab):
    program = build_nested(lab)
    expected = expect(program)
    split_off(lab, program, lab.dir / "nested.debug")
    plant(lab, expected, program)
    keep(lab, lab.dir / "nested.debug", "debug")
    keep(lab, program, "binary")
    assert chains(lab)[0] == expected
    assert "imul" in lab.everprof("annotate", "-sa", "--symbol", "work").stdout
    keep(lab, build_nested(lab, "-O1", name="other"), "debug")
    found, warnings = chains(lab)
    assert not any(found.values()) and "kept debug file" in warnings


def test_inline_in_every_format(lab):
    replay(lab, build_nested(lab))
    options = ["--inline", "--image", "nested", "--symbol", "innermost"]
    row = lab.json("report", *options)["rows"][0]
    assert (row["symbol"], row["inlined_into"]) == ("innermost", ["middle", "work"])
    assert row["defined_in"] == "nested.c"
    text = lab.everprof("report", *options, "--details").stdout
    assert "innermost (inlined into middle, into work (nested.c))" in text
    inner = line_of(PROGRAMS / "nested.h", "INNER CALL")
    outer = line_of(PROGRAMS / "nested.c", "OUTER CALL")
    assert f"(inlined at nested.h:{inner}, at nested.c:{outer})" in text
    assert '"middle;work"' in lab.everprof("report", *options, "--format", "csv").stdout
    whole = lab.json("report", "--symbol", "work")["samples"]
    assert lab.json("report", "--inline", "--symbol", "work")["samples"] == whole > 0


def serve(lab, directory, wanted):
    """Starts debuginfod, which cannot be told an address, in a network of its own that has only
    loopback. Gives the command that runs another there."""
    script = f"ip link set lo up && exec debuginfod -d :memory: -p 8002 -F {directory}"
    server = lab.spawn("unshare", "-n", "sh", "-c", script, stderr=subprocess.DEVNULL)
    inside = ["nsenter", "-n", "-t", str(server.pid)]
    env = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "DEBUGINFOD_CACHE_PATH": f"{lab.dir}/probe"}

    def has(*what):
        if os.readlink(f"/proc/{server.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
            return False
        shutil.rmtree(lab.dir / "probe", ignore_errors=True)
        command = [*inside, "debuginfod-find", *what]
        return not subprocess.run(command, env={**lab.env, **env}, capture_output=True).returncode

    wait_until(lambda: all(has(*what) for what in wanted), "debuginfod to read its files")
    return inside, {**env, "DEBUGINFOD_CACHE_PATH": f"{lab.dir}/cache"}


def test_debuginfod_gives_debug_files_binaries_and_sources(lab):
    need_root()  # for a network of its own
    sources, served = lab.dir / "src", lab.dir / "served"
    sources.mkdir()
    for name in ("nested.c", "nested_other.c", "nested.h"):
        shutil.copy(PROGRAMS / name, sources)
    lab.call("gcc", "-O2", "-g", "-o", "nested", *sorted(sources.glob("*.c")))
    program = lab.dir / "nested"
    expected, id = expect(program), build_id(lab, program)
    shutil.copy(program, lab.dir / "twin")
    lab.call("dwz", "-m", "common", "-M", "/nowhere/common", program, "twin")
    split_off(lab, program, served / "nested.debug")
    plant(lab, expected, program)
    shutil.move(program, served)
    shutil.move(lab.dir / "common", served)
    wanted = [
        ("debuginfo", build_id(lab, served / "common")),
        ("executable", id),
        ("source", id, sources / "nested.h"),
    ]
    inside, env = serve(lab, served, wanted)

    def everprof(*arguments, env=env):
        # The sources are hidden from it, but not from the server.
        hide = ["unshare", "-m", "sh", "-c", f'mount -t tmpfs none {sources} && exec "$@"', "-"]
        return lab.call(*inside, *hide, lab.program, *arguments, env=env)

    done = everprof("report", "--by", "symbol", env={"DEBUGINFOD_CACHE_PATH": f"{lab.dir}/cache"})
    assert "set DEBUGINFOD_URLS" in done.stderr and not (lab.dir / "cache").exists()
    done = everprof("report", "--inline")
    assert "innermost (inlined into middle, into check.cold)" in done.stdout
    assert "downloading debug information for nested from http://127.0.0.1" in done.stderr
    done = everprof("annotate", "-sa", "--symbol", "work")
    assert "imul" in done.stdout and "total += number" in done.stdout
    assert "newer" not in done.stderr
    done = everprof("report", "--inline")
    assert "innermost" in done.stdout and "downloading" not in done.stderr


def test_a_debuginfod_that_is_down_is_asked_once(lab):
    program = build_nested(lab)
    expected = expect(program)
    lab.call("strip", program)
    plant(lab, expected, program)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": f"{lab.dir}/cache"}
        assert chains(lab, env=env)[1].count("check DEBUGINFOD_URLS") == 1
