"""Fixtures and helpers for the page of `everprof view` and `everprof serve`, in Chromium."""

import pytest

from browsing import Browser
from serving import Server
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


def serve(lab, *options, trust=None, **how):
    """Starts a server that ends with the lab, in good order so that leaks are found."""
    command = [lab.program, "serve", "--listen", "127.0.0.1:0", *options]
    process = lab.spawn(*command, **{"preexec_fn": None, **how})

    def stop():
        process.terminate()
        assert process.wait(60) == 0

    lab.exits.callback(stop)
    return Server(process, trust)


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
