"""The running kernel's instructions, in a guest."""

import re

from support.guests import new_guest


def test_kcore_gives_the_running_kernels_instructions(lab):
    guest = new_guest(lab)
    guest.boot(cpus=1)
    guest.run("everprof record -- dd if=/dev/zero of=/dev/null bs=64k count=20000")
    annotate = "everprof annotate -a --image '[kernel]'"
    functions = guest.json(f"{annotate} --format json")["functions"]
    texts = [i["text"] for function in functions for i in function["instructions"]]
    assert sum(bool(re.match(r"call +0x\w+ <\w+>", text)) for text in texts) > 10
    assert "(outside the image's code)" not in texts
    guest.run("echo 2 > /proc/sys/kernel/kptr_restrict")
    assert "shows no addresses" in guest.run(annotate, status=1).stderr
