"""What everprof stat refuses. tests/live has its counts."""

import pytest


@pytest.mark.parametrize(
    "words,status,said",
    [
        ("", 2, "nothing to count"),
        ("--pid 1 true", 2, "only one of them"),
        ("--cpu 9999 true", 1, "not online"),
        ("--separate cpu true", 2, "counted by CPU"),
        ("-e off-cpu true", 2, "only be sampled"),
        ("-e nonsense true", 2, "everprof events"),
        ("no-such-program", 127, "PATH"),
    ],
)
def test_refusals(lab, words, status, said):
    assert said in lab.everprof("stat", *words.split(), status=status).stderr
