"""Language frames in every version from conda-forge, with compilers on, and in real servers."""

import pytest

from support.languages import LANGUAGES, PHP, RUBY, check_shop
from support.runtimes import runtime

VERSIONS = {
    "python": ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"],
    "ruby": ["3.2", "3.3", "3.4", "4.0"],
    "php": ["8.1", "8.5"],
    "perl": ["5.30", "5.32", "5.44"],
}
# These builds have neither the module greenlet nor PHP's pcntl.
LACKING = {"python": ["greenlet"], "php": ["fork"]}
OPCACHE = ["-d", "opcache.enable_cli=1", "-d", "opcache.file_update_protection=0"]


@pytest.mark.parametrize("name, version", [(n, v) for n in VERSIONS for v in VERSIONS[n]])
def test_version(lab, name, version):
    program = runtime(name, version, name)
    (seen,) = check_shop(lab, LANGUAGES[name], program, lacking=LACKING.get(name, []))
    assert seen["version"].startswith(version.rstrip("t")) and seen["problem"] is None
    assert seen["version"].endswith("t") == version.endswith("t")


@pytest.mark.parametrize("version", VERSIONS["ruby"])
def test_yjit(lab, version):
    check_shop(lab, RUBY, runtime("ruby", version, "ruby"), "--yjit", "--yjit-call-threshold=1", is_compiled=True)


@pytest.mark.parametrize("jit", ["off", "tracing", "function"])
def test_opcache(lab, jit):
    options = ["-d", f"opcache.jit={jit}", "-d", "opcache.jit_buffer_size=16M"]
    check_shop(lab, PHP, "php", *OPCACHE, *options, is_compiled=jit != "off")
