"""bash's completion of commands, options and marks."""

import pytest

from support import contents


def completions(lab, line):
    script = r"""
        . /usr/share/bash-completion/bash_completion
        . "$1/share/bash-completion/completions/everprofd"
        PATH=$1/bin:$1/sbin:$PATH COMP_LINE=$2 COMP_POINT=${#2}
        read -ra COMP_WORDS <<<"${2//=/ = }"
        [[ $2 != *' ' ]] || COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _everprof
        printf '%s\n' "${COMPREPLY[@]}"
    """
    done = lab.call("bash", "-c", script, "bash", lab.prefix, line)
    return set(done.stdout.splitlines()) - {""}


@pytest.mark.parametrize(
    "line,offered",
    [
        ("everprof sto", {"stop"}),
        ("everprof --db x hist", {"history"}),
        ("everprof help anno", {"annotate"}),
        ("everprof start --keep", {"--keep", "--keep-detail"}),
        ("everprofd --conf", {"--config"}),
        ("everprof report --by sym", {"symbol"}),
        ("everprof report --by app,imag", {"app,image", "app,image_id"}),
        ("everprof report --no-pager --thr", {"--threshold"}),
        ("everprof report --frames ", {"all", "language", "native"}),
        ("everprof status --format ", {"text", "json", "prometheus"}),
        ("everprof status --format=p", {"prometheus"}),
        ("everprof start -e cpu-cl", {"cpu-clock"}),
        ("everprof start --slice ", set()),
        ("everprof reset --yes --ye", {"--yes"}),
    ],
)
def test_completion(lab, line, offered):
    assert completions(lab, line) == offered
    assert not contents(lab.dir)


def test_completion_of_marks(lab):
    lab.machine.start()
    for name in ("deploy 1", "deploy-2", "$(other)"):
        lab.everprof("mark", name)
    del lab.env["EVERPROF_DB"]
    assert completions(lab, "everprof report --db db --since dep") == {r"deploy\ 1", "deploy-2"}
    assert r"\$\(other\)" in completions(lab, "everprof annotate --db=db --until ")
