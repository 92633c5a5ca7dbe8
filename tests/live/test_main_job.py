"""What Everprof is for, at its defaults: start the daemon, run programs, and read the listings.

The programs work until they have enough samples. Chance has a say only in whether a line or a
function that does most of the work gets any sample at all. With a share as low as 30%, it gets none
of 60 less than once in a billion runs."""

import re

from support import TOP, become_nobody, count, may_sample_as_nobody
from support.stacks import ENTRY, stacks

DEMO = TOP / "utils/demo/demo.c"
ENOUGH = 60


def test_images_symbols_stacks_and_source_of_stock_programs(lab):
    demo = lab.compile("demo", DEMO)
    lab.everprof("start", "--cgroup", lab.cgroup.path)
    lab.adopt_daemon()
    workloads = [
        (["sh", "-c", f"while {demo}; do :; done"], ["--symbol", "count_primes"]),
        (["gzip"], ["--image", "gzip"]),
        (["python3", "-c", "while True: pass"], ["--symbol", "<module>"]),
    ]
    for command, selection in workloads:
        process = lab.spawn("sh", "-c", 'exec "$@" </dev/zero >/dev/null', "-", *command)
        lab.sample_until(ENOUGH, *selection)
        process.kill()
    lab.everprof("stop")

    report = lab.json("report", "--by", "image")
    by_symbol = lab.rows("image,symbol")
    assert count(report["rows"]) == count(by_symbol) == report["samples"]
    assert count(report["rows"], image="gzip") == count(by_symbol, image="gzip") >= ENOUGH
    assert count(by_symbol, image="[python]", symbol="<module>") >= ENOUGH
    natives = lab.rows("image,symbol", "--frames", "native")
    assert count(natives, image="python3.11", symbol="_PyEval_EvalFrameDefault") >= ENOUGH
    assert re.search(r"\d  gzip\n", lab.everprof("report").stdout)
    assert re.search(r"demo +count_primes\n", lab.everprof("report", "--by", "image,symbol").stdout)

    primes = count(by_symbol, image="demo", symbol="count_primes")
    (function,) = lab.json("annotate", "--symbol", "count_primes")["functions"]
    assert count(function["lines"]) == function["samples"] == primes
    listing = lab.everprof("annotate", "--symbol", "count_primes").stdout
    assert re.search(r"^ *\d+ +\d+\.\d\d .*number % divisor != 0", listing, re.M)
    found = stacks(lab, "--symbol", "count_primes")
    assert found.total() == primes and any(re.match(ENTRY + "count_primes", s) for s in found)


def test_the_default_event_and_rate(lab):
    lab.everprof("start", "--cgroup", lab.cgroup.path)
    status = lab.json("status")
    lab.everprof("stop")
    assert status["frequency"] == 99 and status["slice_seconds"] == 10
    assert status["events"] == ["cpu-clock"] and not status["fallback"]

    # An event that was asked for by name is never swapped.
    other = ["--db", "other", "-e", "cycles", "--cgroup", lab.cgroup.path]
    done = lab.everprof("start", *other, status=None)
    if done.returncode:
        assert "--event cpu-clock" in done.stderr and not (lab.dir / "other").exists()
    else:
        assert lab.json("status", "--db", "other")["events"] == ["cycles"]
        lab.everprof("stop", "--db", "other")


def test_a_command_is_recorded_at_the_defaults_without_root(lab):
    may_sample_as_nobody()
    as_user = {"preexec_fn": become_nobody, "env": {"EVERPROF_DB": ""}}
    lab.everprof("record", "--", lab.compile("actor", "actor.c"), "burn", 0.3, **as_user)
    report = lab.json("report", "--by", "symbol", **as_user)
    assert report["database"] == "./everprof.db" and report["events"][0]["frequency"] == 999
    assert count(report["rows"], symbol="own_work") > 0
    assert "BURNER(NAME)" in lab.everprof("annotate", **as_user).stdout
