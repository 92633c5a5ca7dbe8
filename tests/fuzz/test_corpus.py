"""Replays the fuzzers' corpus, which includes every input that once failed."""

import pytest

from support import BUILD, TOP

CORPUS = TOP / "tests/fuzz/corpus"


@pytest.mark.parametrize("target", sorted(path.name for path in CORPUS.iterdir()))
def test_the_corpus(lab, target):
    files = sorted((CORPUS / target).iterdir())
    env = {"EVERPROF_FUZZ": target, "TMPDIR": str(lab.dir)}
    if target == "elf":  # the worker never frees an image
        env["ASAN_OPTIONS"] = lab.env["ASAN_OPTIONS"] + ":detect_leaks=0"
    done = lab.call(BUILD / "fuzz-replay", *files, env=env)
    assert files and done.stdout.endswith(f"{len(files)} replayed\n")
