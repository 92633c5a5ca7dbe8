"""Fixtures and helpers for the page of `everprof view`, in Chromium."""

import pytest

from browsing import Browser
from support.histories import History, build, gaining


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture(scope="module")
def story(module_lab):
    """Ten usual seconds, a gap, and ten of a new build in which f3 has gained."""
    history = History(module_lab)
    history.start(build(module_lab))
    history.start(build(module_lab, version=2), 8)
    history.live(10).second += 5
    module_lab.start_time = history.live(10, gaining("f3", 20), pids=(8,)).store()
    module_lab.everprof("view", "-o", "story.html")
    return module_lab


@pytest.fixture
def page(chromium, story):
    chromium.open((story.dir / "story.html").as_uri())
    yield chromium
    assert not chromium.complaints()


def counts(page):
    return {row[-2]: int(row[0].replace(",", "")) for row in page.rows()}


def reported(lab, since, until):
    times = [
        "--since",
        f"@{lab.start_time + since + 0.01:.2f}",
        "--until",
        f"@{lab.start_time + until - 0.01:.2f}",
    ]
    return {row["symbol"]: row["samples"] for row in lab.rows("symbol", *times)}


def width(page, name):
    return page.find("#flame div div", name).size["width"] / page.find("#flame div").size["width"]
