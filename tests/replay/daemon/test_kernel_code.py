"""Lines and instructions of the kernel and its modules, from files that stand in for theirs."""

import re
import shutil

import pytest

from support import PROGRAMS
from support.naming import build_id, build_nested, chains, expect, lines, plant

NO_LIBC = "-Wl,--defsym=strtoul=main"


def build_kernel(lab, name, *options):
    layout = ["-Wl,-Ttext=0xffffffff81000000", "-Wl,--defsym=_text=0xffffffff81000000"]
    bare = ["-nostdlib", "-static", "-fno-pic", "-mcmodel=kernel", NO_LIBC]
    return build_nested(lab, *bare, *layout, "-Wl,-e,main,--build-id", *options, name=name)


@pytest.mark.parametrize("with_symbols", [True, False])
def test_vmlinux_must_be_that_of_the_sampled_kernel(lab, with_symbols):
    vmlinux, text = build_kernel(lab, "image"), 0xFFFFFFFF81000000
    expected = {address - text: chain for address, chain in expect(vmlinux).items()}
    symbols = [(start - text, size, name) for start, size, name in lines.functions(vmlinux)]
    plant(lab, expected, "[kernel]", build_id(lab, vmlinux), symbols=symbols * with_symbols)
    found, warnings = chains(lab)
    assert not any(found.values())
    assert ("--vmlinux" if with_symbols else "kptr_restrict") in warnings
    assert chains(lab, "--vmlinux", vmlinux)[0] == expected
    listing = lab.everprof("annotate", "-sa", "--vmlinux", vmlinux, "--symbol", "elsewhere").stdout
    assert "<work>" in listing and "total++" in listing
    found, warnings = chains(lab, "--vmlinux", build_kernel(lab, "other", "-O1"))
    assert not any(found.values()) and "other is not used for [kernel]" in warnings
    assert "--vmlinux" in lab.everprof("annotate", "-a", status=1).stderr
    (lab.dir / "debug/boot").mkdir(parents=True)
    shutil.move(vmlinux, lab.dir / "debug/boot/vmlinux-6.1.0")
    assert chains(lab, "--debug-dir", "debug")[0] == expected


@pytest.fixture(scope="module", params=["-m64", "-m32"])
def module(module_lab, request):
    """A relocatable object; and the same linked, whose sections lie where a kernel might put them:
    the cold one before .text, and the second `work` in one of its own."""
    lab, bits = module_lab, request.param
    options = [bits, "-O2", "-g", "-fno-pic", "-c"]
    lab.call("gcc", *options, PROGRAMS / "nested.c")
    lab.call("gcc", *options, "-ffunction-sections", PROGRAMS / "nested_other.c")
    link = ["gcc", bits, "-nostdlib", "-no-pie"]
    lab.call(*link, "-r", "-Wl,--build-id", "-o", "my-module.ko", "nested.o", "nested_other.o")
    lab.call(*link, "-Wl,-e,main", NO_LIBC, "-o", "loaded", "my-module.ko")
    functions = lines.functions(lab.dir / "loaded")
    text = next(start for start, _, name in functions if name == "work")
    lab.symbols = [((start - text) % 2**64, size, name) for start, size, name in functions]
    lab.symbols = [symbol for symbol in lab.symbols if symbol[2] != "strtoul"]
    lab.expected = {
        (at - text) % 2**64: chain for at, chain in expect(lab.dir / "loaded").items()
    }
    lab.expected.pop(2**64 - 1, None)  # the byte before .text, which a database spells "no address"
    lab.id = build_id(lab, "my-module.ko")
    return lab


@pytest.mark.parametrize(
    "install",
    [
        "cp $ko .",
        "gzip < $ko > my-module.ko.gz",
        "xz < $ko > my-module.ko.xz",
        "zstd < $ko > my-module.ko.zst",
        "objcopy -g $ko my_module.ko; objcopy --only-keep-debug $ko my_module.ko.debug",
    ],
)
def test_a_module_has_lines_and_instructions(lab, module, install):
    plant(lab, module.expected, "[my_module]", module.id, symbols=module.symbols)
    script = f"ko={module.dir}/my-module.ko; mkdir -p debug/extra; cd debug/extra; {install}"
    lab.call("sh", "-ec", script)
    assert chains(lab, "--debug-dir", "debug")[0] == module.expected
    listing = lab.everprof("annotate", "-sa", "--debug-dir", "debug", "--symbol", "main").stdout
    for callee in ("strtoul", "elsewhere"):
        assert re.search(rf"call +<{callee}>", listing)


def test_a_module_of_another_build_is_refused(lab, module):
    plant(lab, module.expected, "[my_module]", "ab" * 20, symbols=module.symbols)
    found, warnings = chains(lab, "--debug-dir", module.dir)
    assert not any(found.values()) and "my-module.ko is not used" in warnings


def test_a_module_that_left_no_symbols_is_named_by_its_file(lab, module):
    plant(lab, [1], "[my_module]", module.id)
    assert "--debug-dir" in lab.everprof("report", "--by", "symbol").stderr
    (row,) = lab.rows("symbol", "--debug-dir", module.dir)
    assert (row["symbol"], row["defined_in"]) == ("work", "nested.c")
