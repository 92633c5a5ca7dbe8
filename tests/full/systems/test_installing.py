"""The packages that the scripts ask dnf and apk for. Scripts stand in for those two."""

import shutil

import pytest

from support import TOP, become_nobody

TOOLS = "awk cat cut id sh xargs echo".split()
# Everything but two packages is installed.
STANDINS = {
    "dnf": {
        "rpm": 'case $* in *" nettle-devel" | *" libbpf-devel") exit 1 ;; esac',
        "dnf": """case $* in
            *repolist*) printf '%s\\n' 'repo id  repo name' 'crb  CRB' 'crb-source  Sources' ;;
            *) echo "dnf $*" ;; esac""",
    },
    "apk": {
        "apk": """case $* in
            *"-e nettle-dev" | *"-e musl-fts-dev") exit 1 ;;
            add*) echo "apk $*" ;; esac""",
    },
}


@pytest.mark.parametrize(
    "manager, command, packages",
    [
        ("dnf", "dnf --enablerepo=crb install", "libbpf-devel nettle-devel"),
        ("apk", "apk add", "musl-fts-dev nettle-dev"),
    ],
)
def test_only_what_is_missing_is_installed(lab, manager, command, packages):
    for tool in TOOLS:
        (lab.dir / tool).symlink_to(shutil.which(tool, path=lab.env["PATH"]))
    for name, script in STANDINS[manager].items():
        (lab.dir / name).write_text(f"#!/bin/sh\n{script}\n")
        (lab.dir / name).chmod(0o755)
    for file in ("utils/packages.sh", "packaging/dependencies.sh"):
        lab.call("install", "-D", TOP / file, file)
    install = ["/bin/sh", "-euc", "top=.; . utils/packages.sh; install_packages tar"]
    alone = {"env": {"PATH": str(lab.dir)}}
    ran = lab.call(*install, **alone).stdout.splitlines()[-1]
    assert ran.startswith(command) and ran.endswith(f" {packages}")
    said = lab.call(*install, status=1, preexec_fn=become_nobody, **alone).stderr
    assert f"As root, run: {command} {packages}\n" in said
