"""everprof serve on a fleet."""

import shutil

from support.histories import History, build, gaining
from support.pages import counts, serve


def test_one_host_is_compared_with_another_down_to_a_line(chromium, lab, fleet):
    program = build(lab)
    for host, points in (("web1", 0), ("web2", 20)):
        shutil.rmtree(lab.db, ignore_errors=True)
        history = History(lab)
        history.start(program)
        history.live(5, gaining("f3", points)).store()
        fleet.push("--host", host)
    server = serve(lab, "--db", fleet.url)
    assert server.get("/api/report?by=host").json() == fleet.json("report", "--by", "host")
    fleet.everprof("view")
    for address in server.address, (lab.dir / "everprof.html").as_uri():
        chromium.open(address + "#table=host&base_host=web1")
        chromium.find("#table td button", "web2").click()
        assert sum(counts(chromium).values()) == 5000 and chromium.rows()[0][-2] == "f3"
        assert "int f3" in chromium.text("#code .hottest") and not chromium.complaints()
