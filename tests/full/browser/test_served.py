"""What only the page of everprof serve does, in Chromium."""

import gzip

from support import wait_until
from support.histories import build
from support.pages import counts, serve
from support.scripts import plant_shop


def test_another_event_a_thread_and_the_code_of_a_caller(served):
    served.find("#event [value=page-faults]").click()
    assert counts(served) == {"f7": 210} and served.rows()[0][2] == "7.00"
    assert served.text("#chart-title") == "page-faults a second"
    served.back()
    served.find("#tabs button", "thread").click()
    served.find("#table td button", "worker").click()
    assert counts(served) == {"f0": 900}
    served.find("#flame div div", "f4").click()
    (line,) = served.rows("#code .hottest")
    assert line[0] == "900" and "int f4" in line[-1]
    assert served.find("#with-callees").get_attribute("aria-pressed") == "true"


def test_what_is_shown_can_be_downloaded(served, shop):
    where = {"behavior": "allow", "downloadPath": str(shop.dir)}
    served.driver.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    served.find("#flame div div", "f4").click()
    served.find("#pprof").click()
    file = shop.dir / "everprof.pb.gz"
    wait_until(lambda: file.exists() and file.stat().st_size, "the download")
    shop.everprof("export", "-e", "cpu-clock", "--app", "server", "--focus", "f4", "-o", "f4.pb.gz")
    assert gzip.decompress(file.read_bytes()) == gzip.decompress(
        (shop.dir / "f4.pb.gz").read_bytes()
    )


def test_it_follows_a_daemon_from_its_first_sample(chromium, lab):
    process = lab.machine.start().launch(build(lab))
    chromium.open(serve(lab).address)
    assert "No samples yet" in chromium.text("#chart")
    for total in (200, 400):
        process.run("main;f0", 200)
        lab.machine.flush()
        wait_until(lambda: counts(chromium) == {"f0": total}, "the new samples")
    assert not chromium.complaints()


def test_a_fresh_page_takes_the_stacks_that_were_begun_for_it_if_they_fit(chromium, lab):
    server = serve(plant_shop(lab))
    asked = "return performance.getEntriesByType('resource').map(entry => entry.name).join()"
    for settings, route, other in (("", "opening", "stacks"), ("#app=*", "stacks", "opening")):
        chromium.open(server.address + settings)
        assert chromium.find("#flame div div", "weigh")
        addresses = chromium.driver.execute_script(asked)
        assert f"api/{route}" in addresses and f"api/{other}" not in addresses


def test_frames_are_a_switch(chromium, lab):
    chromium.open(serve(plant_shop(lab)).address)
    assert counts(chromium) == {
        "fault": 32,
        "weigh": 16,
        "sort": 8,
        "concat": 4,
        "render": 2,
        "main": 1,
    }
    chromium.find("#flame div div", "weigh").click()
    assert counts(chromium) == {"fault": 32, "weigh": 16} and "ord(letter)" in chromium.text(
        "#code .hottest"
    )
    for frames in ("language", "native"):
        chromium.find(f"#frames [value={frames}]").click()
        assert counts(chromium) == lab.counts("symbol", "--frames", frames)


def test_a_refusal_and_a_lost_server_are_said(chromium, lab):
    server = serve(plant_shop(lab))
    chromium.open(server.address + "#frames=some")
    assert "native" in chromium.text("#flame-pane .problem")
    chromium.find("#frames [value=all]").click()
    assert not chromium.text("#flame-pane .problem") and counts(chromium)
    server.process.terminate()
    server.process.wait()
    chromium.find("#tabs button", "app").click()
    assert "does not answer" in chromium.text("#table-pane .problem") and chromium.complaints()
