"""Language frames in every version from conda-forge, with compilers on, and in real servers."""

import re

import pytest

import web
from runtimes import runtime
from support import line_of
from support.languages import LANGUAGES, PHP, RUBY, await_frames, check_shop
from support.stacks import stacks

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
    check_shop(
        lab,
        RUBY,
        runtime("ruby", version, "ruby"),
        "--yjit",
        "--yjit-call-threshold=1",
        is_compiled=True,
    )


@pytest.mark.parametrize("jit", ["off", "tracing", "function"])
def test_opcache(lab, jit):
    options = ["-d", f"opcache.jit={jit}", "-d", "opcache.jit_buffer_size=16M"]
    options += ["-d", "disable_functions=pcntl_fork"]  # the next test has the forks
    check_shop(lab, PHP, "php", *OPCACHE, *options, lacking=["fork"], is_compiled=jit != "off")


def test_a_fork_is_named_though_it_never_touches_the_names_in_opcache(lab):
    script = lab.dir / "worker.php"
    script.write_text("<?php function work() { pcntl_fork() ? sleep(999) : 0; for (;;); } work();")
    lab.start()
    lab.spawn(
        "php", *OPCACHE, "-d", "opcache.jit=function", "-d", "opcache.jit_buffer_size=16M", script
    )
    lab.sample_until(500, "--image", "[php]", "--symbol", "work")


@pytest.mark.parametrize(
    "server, image, script",
    [
        ("gunicorn", "[python]", "shop_site.py"),
        ("uwsgi", "[python]", "shop_site.py"),
        ("puma", "[ruby]", "config.ru"),
        ("fpm", "[php]", "index.php"),
    ],
)
def test_a_server_that_was_running_before_the_daemon(lab, server, image, script):
    for command in web.install(lab.dir)[server]:
        lab.spawn(*command)
    with web.visitor(lab.dir):
        lab.start("-F", 999)
        await_frames(lab, image, "*render_invoice")
        lab.everprof("reset", "--yes")
        lab.sample_until(3000)
    lab.everprof("stop")
    found = stacks(lab, "--frames", "language")
    in_page = sum(n for stack, n in found.items() if "render_invoice" in stack)
    unnamed = sum(n for stack, n in found.items() if image in stack.split(";"))
    assert in_page > 0.5 * found.total() and unnamed <= 0.01 * found.total()
    margin = lab.everprof("annotate", "--symbol", "*render_invoice").stdout
    assert re.search(rf"\d +{line_of(lab.dir / script, 'RENDER')} .*/\* RENDER", margin), margin
