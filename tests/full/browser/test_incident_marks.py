"""Incidents in the page, over both of its sources."""

import pytest

from support import wait_until
from support.histories import build
from support.nights import USUAL, Night
from support.pages import counts, serve


@pytest.fixture(scope="module")
def troubled(module_lab):
    """Twenty minutes, in one of which a service takes a whole core in f3."""
    lab, machine = module_lab, module_lab.machine.start()
    web, batch = (
        machine.launch(build(lab, app), cgroup=f"/system.slice/{unit}.service")
        for app, unit in (("server", "web"), ("batch", "batch"))
    )
    for number in range(120):
        end = machine.time + 10
        web.run("main;f0+4", 100 + number % 7)
        batch.run("main;f5+4", 60 + number % 5)
        if 90 <= number < 96:
            web.run("main;f3+4", 9000)
        machine.idle(end - machine.time)
    machine.stop()
    lab.everprof("view", "-o", "troubled.html")
    (incident,) = lab.json("changes")["incidents"]
    file = (lab.dir / "troubled.html").as_uri()
    return incident, {"file": file, "served": serve(lab).address}


@pytest.mark.parametrize("source", ["file", "served"])
@pytest.mark.parametrize("clicked", ["#incidents button", "#chart .incident"])
def test_an_incident_leads_to_its_range_and_service(chromium, troubled, source, clicked):
    incident, addresses = troubled
    chromium.resize(1280, 800)
    chromium.open(addresses[source])
    wait_until(lambda: chromium.find(clicked), "the incident")
    assert incident["text"] in chromium.text("#incidents") and not chromium.text("#incident")
    chromium.find(clicked).click()
    assert chromium.state()["unit"] == "web.service" and chromium.text("#code-title") == "f3"
    times = list(map(float, chromium.state()["range"].split("-")))
    assert times == pytest.approx([incident["since"], incident["until"]], abs=0.001)
    assert counts(chromium).keys() == {"f0", "f3"} and counts(chromium)["f3"] == 54000
    assert chromium.text("#incident") == incident["text"]
    chromium.change({"unit": "batch.service", "app": ""})
    assert not chromium.find(clicked) and not chromium.complaints()


def test_a_wait_for_a_lock_leads_to_the_default_waiting(chromium, lab):
    night = Night(lab)
    night.live(15)
    night.services["shop"] = USUAL | {"idle serve;schedule": 40}
    night.live(6, shop={"lock serve;reserve;pthread_mutex_lock;schedule": 3})
    night.live(10)
    assert len(night.incidents()) == 1
    chromium.open(serve(lab).address)
    wait_until(lambda: chromium.find("#incidents button"), "the incident")
    chromium.find("#incidents button").click()
    assert chromium.state()["event"] == "off-cpu" and chromium.text("#code-title") == "reserve"
    assert counts(chromium) == {"schedule": 6}
    chromium.find("#wait [value='']").click()
    assert counts(chromium) == {"schedule": 12} and not chromium.complaints()
