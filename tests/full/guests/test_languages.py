"""Language frames on Debian's own kernel, on x86-64 and on arm64."""

import re

import pytest

from support import PROGRAMS, wait_until
from support.guests import new_arm_guest, new_guest
from support.languages import LANGUAGES, way_of

PACKAGES = ["python3.11", "ruby3.1", "php8.2-cli", "perl", "libbpf1"]
COMMANDS = {"python": "python3.11", "ruby": "ruby3.1", "php": "php8.2", "perl": "perl"}


@pytest.fixture(scope="module", name="guest", params=["x86-64", "arm64"])
def boot(module_lab, request):
    guest = (new_guest if request.param == "x86-64" else new_arm_guest)(module_lab)
    for script in (PROGRAMS / "shop").iterdir():
        guest.add(script)
    guest.add_packages(*PACKAGES)
    guest.boot(cpus=1)
    yield guest
    guest.cut_power()
    module_lab.call("rm", "-r", guest.dir)


def stacks(guest, options):
    lines = guest.run(f"everprof export {options}").stdout.splitlines()
    return [line.rsplit(" ", 1)[0].split(";", 1)[1] for line in lines]


@pytest.mark.parametrize("name", LANGUAGES)
def test_the_daemon_names_and_places_frames(guest, name):
    language = LANGUAGES[name]
    ending = f";{language.spin}"
    pid = guest.run(f"everprof start --db {name}; {COMMANDS[name]} {language.script} >&2 & echo $!")

    def ways():
        guest.run(f"sleep 1; everprof flush --db {name}")
        found = stacks(guest, f"--db {name} --frames language")
        return {way_of(language, s.removesuffix(ending)) for s in found if s.endswith(ending)}

    wait_until(lambda: {"plain", "callback", "deep"} <= ways(), "three ways to spin()", 300)
    # On this arm64, a fork must touch each page again before the walker can read it.
    assert {way for way in ways() if not way.startswith("[truncated]")} <= set(language.ways)
    guest.run(f"kill {pid.stdout.split()[-1]}; everprof stop --db {name}")
    placed = [s for s in stacks(guest, f"--db {name}") if re.search(f";{language.render};", s)]
    assert [s for s in placed if s.startswith("_start;") and language.loop not in s], placed
    assert "/* HOT */" in guest.run(f"everprof annotate --db {name} --symbol '*spin'").stdout


def test_a_recording_of_whole_cpus_has_its_commands_frames_and_no_others(guest):
    guest.run(
        """python3.11 -c "
def stranger():
    while True: pass
stranger()" &
        everprof record -F 99 -- sh -c 'perl shop.pl 30; python3.11 shop.py 30'
        kill $!"""
    )
    leaves = {stack.split(";")[-1] for stack in stacks(guest, "--frames language")}
    assert {"spin", "main::spin"} <= leaves and "stranger" not in leaves
