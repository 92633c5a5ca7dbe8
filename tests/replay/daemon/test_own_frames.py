"""Call chains without the profiler's own frames."""

from support import BUILD, shared


def test_the_chain_of_the_listing_keeps_only_the_programs_frame(lab):
    lines = shared("listings/callchain.txt").read_text().splitlines()
    *own, program = [line.split()[-1] for line in lines[2:]]
    assert len(own) > 10
    places = {
        name: 0xFFFFFFFF81000000 + 0x100 * i for i, name in enumerate([*own, "do_unmap", "z"])
    }
    (lab.dir / "kallsyms").write_text("".join(f"{at:x} T {name}\n" for name, at in places.items()))
    chain = [f"{places[name] + 8:x}" for name in own]
    inside, outside = f"{places['do_unmap'] + 8:x}", "401008"

    def strip(kind, ip, *frames):
        return lab.call(BUILD / "strip-chain", "kallsyms", kind, ip, *frames).stdout.split()

    assert program == "munmap"
    assert strip("breakpoint", chain[0], *chain, outside) == ["user", outside, outside]
    assert strip("breakpoint", outside, *chain, outside) == ["user", outside, outside]
    for kind in ("breakpoint", "timer"):
        kept = strip(kind, chain[0], *chain, inside, outside)
        assert kept == ["kernel", inside, inside, outside]
    innocent = [chain[0], inside, outside]
    assert strip("breakpoint", chain[0], *innocent) == ["kernel", chain[0], *innocent]
