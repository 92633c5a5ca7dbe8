"""The README's first command, in a copy of the checkout."""

import os
import re

import pytest

from support import TOP, become_nobody, need_root


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_the_quickstart(lab, user):
    need_root()
    lab.call(
        "sh", "-c", f"mkdir checkout && cd {TOP} && cp -r $(ls | grep -vx build) $OLDPWD/checkout"
    )
    how = {"preexec_fn": become_nobody} if user == "nobody" else {}
    env = {"EVERPROF_DB": "", "TMPDIR": str(lab.dir), "CFLAGS": "-O0"}
    done = lab.call("checkout/utils/quickstart", env=env, **how)
    assert ("everprofd: sampling" in done.stderr) == (user == "root")
    by_image, by_symbol, source = done.stdout.split("\n$ everprof ")[1:]
    assert re.search(r"\d  demo\n", by_image)
    assert re.search(r"demo +count_primes\n", by_symbol)
    assert re.search(r"\d+\.\d\d .*while .* number % divisor != 0", source)
    assert not [name for name in os.listdir(lab.dir) if name.startswith("tmp")]
