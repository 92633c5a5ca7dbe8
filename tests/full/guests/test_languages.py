"""Language frames on Debian's own kernel, on x86-64 and on arm64."""

import re

import pytest

from support import wait_until
from support.guests import new_arm_guest, new_guest
from support.languages import LANGUAGES, way_of

PACKAGES = ["python3.11", "ruby3.1", "php8.2-cli", "perl", "openjdk-17-jre-headless", "nodejs"]
COMMANDS = {
    "python": "python3.11",
    "ruby": "ruby3.1",
    "php": "php8.2",
    "perl": "perl",
    "java": "/usr/lib/jvm/java-17-*/bin/java",
    "javascript": "node",
}


@pytest.fixture(scope="module", name="guest", params=["x86-64", "arm64"])
def boot(module_lab, request):
    guest = (new_guest if request.param == "x86-64" else new_arm_guest)(module_lab)
    for language in LANGUAGES.values():
        language.install(
            module_lab, "gcc" if request.param == "x86-64" else "aarch64-linux-gnu-gcc"
        )
    for file in [*module_lab.dir.glob("shop.*"), *module_lab.dir.glob("shop/*")]:
        guest.add(file, str(file.relative_to(module_lab.dir)))
    guest.add_packages("libbpf1", *PACKAGES)
    guest.boot(cpus=1)
    guest.run("mkdir /sys/fs/cgroup/shop")
    yield guest
    guest.cut_power()
    module_lab.call("rm", "-r", guest.dir)


def stacks(guest, options):
    lines = guest.run(f"everprof export {options}").stdout.splitlines()
    return [line.rsplit(" ", 1)[0].split(";", 1)[1] for line in lines]


def is_part_of_fork(language, way):
    frames = way.split(";")
    whole = language.ways.get("fork", "").replace("MAIN", language.main).split(";")
    agree = [f == language.image or re.fullmatch(w, f) for f, w in zip(frames, whole)]
    return frames[0] == "[truncated]" or (len(frames) == len(whole) and all(agree))


@pytest.mark.parametrize("name", LANGUAGES)
def test_the_daemon_names_and_places_frames(guest, name):
    language = LANGUAGES[name]
    ending = f";{language.spin}"
    command = " ".join([COMMANDS[name], *language.arguments(language.script)])
    # With a rate, there is no cap on CPU time, which an emulated daemon would exceed.
    guest.run(f"everprof start --db {name} -F 99 --cgroup /sys/fs/cgroup/shop")
    pid = guest.run(
        f"echo $$ >/sys/fs/cgroup/shop/cgroup.procs; {command} >/dev/null 2>&1 & echo $!"
    )

    def ways():
        guest.run(f"sleep 1; everprof flush --db {name}")
        found = stacks(guest, f"--db {name} --frames language")
        return {way_of(language, s.removesuffix(ending)) for s in found if s.endswith(ending)}

    try:
        wait_until(lambda: {"plain", "callback", "deep"} <= ways(), "three ways to spin()", 150)
        strange = ways() - set(language.ways)
    finally:
        guest.run(f"kill {pid.stdout.split()[-1]}; everprof stop --db {name}")
    # On this arm64, a fork must touch each page again before the walker can read it. Until then,
    # frames are missing or have no name, and the others must still be right.
    assert not [way for way in strange if not is_part_of_fork(language, way)]
    placed = [s for s in stacks(guest, f"--db {name}") if re.search(f";{language.render};", s)]
    assert [s for s in placed if "[truncated]" not in s and language.loop not in s], placed
    assert "/* HOT */" in guest.run(f"everprof annotate --db {name} --symbol '*spin'").stdout


def test_a_recording_of_whole_cpus_has_its_commands_frames_and_no_others(guest):
    guest.run("""python3.11 -c "
def stranger():
    while True: pass
stranger()" &
        everprof record -F 99 -- sh -c 'perl shop.pl 30; python3.11 shop.py 30'
        kill $!""")
    leaves = {stack.split(";")[-1] for stack in stacks(guest, "--frames language")}
    assert {"spin", "main::spin"} <= leaves and "stranger" not in leaves
