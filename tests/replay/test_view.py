"""everprof view, briefly. tests/full/browser has the rest."""

import re

from support.histories import History, build
from support.pages import counts, reported, width


def test_it_is_one_file_that_agrees_with_report(page, story):
    assert not re.search(r"https?:|\bsrc=|@import", (story.dir / "story.html").read_text())
    assert not page.driver.execute_script("return performance.getEntriesByType('resource')")
    assert counts(page) == reported(story, 0, 25)
    assert "server was replaced" in page.text("#happenings")
    assert "No stack or function was pruned" in page.text("#notes")


def test_dragging_updates_the_rest_and_the_address_holds_it(page, story):
    page.drag(0.6, 1)
    expected = reported(story, 15, 25)
    for _ in range(2):
        assert counts(page) == expected
        assert abs(width(page, "f3") - expected["f3"] / 10000) < 0.002
        page.find("#table button", "f3").click()
        (line,) = page.rows("#code .hottest")
        assert line[0] == f"{expected['f3']:,}" and line[2] == "4" and "x * 4" in line[3]
        page.open(page.driver.current_url)
    page.find("#show-assembly").click()
    assert re.match(r"0x\w+ mov", " ".join(page.rows("#code .hottest")[0][2:]))
    page.back()
    assert "return x" in page.text("#code .hottest")


def test_nothing_to_show_is_an_error_that_keeps_the_old_page(story):
    before = (story.dir / "story.html").read_bytes()
    for selection in (["--app", "none"], ["--until", "@9"]):
        assert "holds" in story.everprof("view", "-o", "story.html", *selection, status=1).stderr
    assert (story.dir / "story.html").read_bytes() == before
    assert "cannot write" in story.everprof("view", "-o", "no/such.html", status=1).stderr


def test_two_programs_of_one_name_stay_apart(chromium, lab):
    history = History(lab)
    for pid in (1, 2):
        history.start(build(lab, version=pid), pid)
    history.live(2, {"f1": 1}, pids=(1, 2, 2, 2)).store()
    lab.everprof("view")
    chromium.open((lab.dir / "everprof.html").as_uri() + "#table=image")
    assert [(row[0], row[-1]) for row in chromium.rows()] == [
        ("1,500", f"{lab.dir}/server-2/server"),
        ("500", f"{lab.dir}/server-1/server"),
    ]
