"""What earlier versions stored opens, whole. A fixture is never changed once it is released."""

import json
import shutil

import pytest

from support import TOP
from support.perfdata import Recording

FIXTURES = sorted((TOP / "tests/fixtures").glob("format-*"))


def holds(old, new):
    """Later versions may add members."""
    if isinstance(old, dict):
        return all(key in new and holds(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(holds, old, new))
    return old == new


def check_answers(lab, fixture, database):
    answers = json.loads((fixture / "answers.json").read_text())
    assert len(answers) >= 5
    for question, answer in answers.items():
        assert holds(answer, lab.json(*question.split(), "--db", database)), question
    lab.everprof("check", "--db", database)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_database_gives_its_answers_and_takes_more(lab, fixture):
    shutil.copytree(fixture / "db", lab.db)
    check_answers(lab, fixture, lab.db)
    made = Recording()
    made.sample(1, 0x1000)
    made.import_into(lab)  # which seals the old log
    before = json.loads((fixture / "answers.json").read_text())["report --by symbol --run daemon"]
    assert holds(before, lab.json("report", "--by", "symbol", "--run", "daemon"))
    lab.everprof("check")


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_archive_gives_its_answers(lab, fixture):
    check_answers(lab, fixture, fixture / "archive")
    assert "/* HOT */" in lab.everprof("annotate", "--db", fixture / "archive").stdout
