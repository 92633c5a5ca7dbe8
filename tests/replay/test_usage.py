"""Help, manual pages and bad input."""

import functools
import re

import pytest

from support import become_nobody, contents


def test_every_command_has_help_and_a_manual_page(lab):
    listed = lab.everprof("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = [["everprof", line.split()[0]] for line in listed.splitlines()] + [["everprofd"]]
    assert len(commands) >= 10

    @functools.cache
    def manual(name):
        done = lab.call("man", "--warnings", "-M", lab.prefix / "share/man", name)
        assert not done.stderr
        return done.stdout

    for name, *words in commands:
        program = next(lab.prefix.glob(f"*bin/{name}"))
        text = lab.call(program, *words, "--help").stdout
        assert re.search(rf"Examples:\n.*{' '.join([name, *words])}", text)
        assert max(len(line) for line in text.splitlines()) <= 90
        page = manual("-".join([name, *words]))
        assert "EXAMPLE" in page
        for option in re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.M):
            assert option in page + manual("everprof"), f"{option} of {words}"


@pytest.mark.parametrize(
    "arguments,status,words",
    [
        ("reprot", 2, "did you mean 'report'"),
        ("report --by smybol", 2, "did you mean 'symbol'"),
        ("report --treshold 1", 2, "did you mean '--threshold'"),
        ("report --threshold 200", 2, "0 to 100"),
        ("report --limit -1", 2, "whole number"),
        ("report --format yaml", 2, "text, csv, json"),
        ("report --cpu x", 2, "0,2-5"),
        ("report --event cylces", 2, "did you mean 'cycles'"),
        ("report --by", 2, "needs a value"),
        ("report stray", 2, "unexpected argument"),
        ("report", 1, "no database"),
        ("annotate", 1, "everprof record"),
        ("annotate --source-map x", 2, "OLD=NEW"),
        ("reset --yes", 1, "no database"),
        ("flush", 1, "no database"),
        ("start -e cpu-clok", 2, "did you mean 'cpu-clock'"),
        ("start -F 0", 2, "not a frequency"),
        ("start -F 99999999", 1, "kernel.perf_event_max_sample_rate"),
        ("start -F 99 -c 5", 2, "only one"),
        ("start --slice 5parsecs", 2, "10s"),
        ("start --stacks dwarf", 2, "fp"),
        ("start --separate thraed", 2, "did you mean 'thread'"),
        ("start --cgroup /tmp", 1, "not a cgroup"),
        ("start --cgroup /no/such", 1, "give --cgroup a directory"),
        ("record", 2, "nothing to profile"),
        ("record --pid 1 true", 2, "not both"),
        ("record --pid 2147483646", 1, "no process"),
    ],
)
def test_bad_input_gets_a_remedy_and_changes_nothing(lab, arguments, status, words):
    done = lab.everprof(*arguments.split(), status=status)
    assert words in done.stderr and "hint:" in done.stderr
    assert not done.stdout and not contents(lab.dir)


def test_a_lack_of_permission_names_the_sysctl_and_the_capability(lab):
    with open("/proc/sys/kernel/perf_event_paranoid") as level:
        if int(level.read()) <= 0:
            pytest.skip("anyone may sample whole CPUs here")
    said = lab.everprof("start", status=1, preexec_fn=become_nobody).stderr
    assert "kernel.perf_event_paranoid" in said and "CAP_" in said
    assert not lab.db.exists()


@pytest.mark.parametrize("key,option", [("tid", "thread"), ("cpu", "cpu")])
def test_a_key_that_was_not_recorded_names_the_option(lab, key, option):
    lab.machine.record(lab.compile("actor", "actor.c"))
    for arguments in (["--by", key], [f"--{key}", 1]):
        assert f"--separate {option}" in lab.everprof("report", *arguments, status=1).stderr


@pytest.mark.parametrize("command", [["report", "--db"], ["push", "--to"]])
def test_a_password_never_leaves_the_machine_in_the_clear(lab, command):
    """Nothing is sent, not even to the first node. The other's name can never resolve."""
    address = "clickhouse://127.0.0.1:1,fleet.invalid/profiles"
    done = lab.everprof(*command, address, env={"CLICKHOUSE_PASSWORD": "hush"}, status=2)
    assert "fleet.invalid:8123 in the clear" in done.stderr and "clickhouses://" in done.stderr
