"""everprof serve on a fleet."""

import re
import shutil
import socket
from urllib.parse import quote

import pytest

from support import wait_until
from support.fleets import GoBetween, add_run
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


@pytest.mark.parametrize("asker", ["serve", "report"])
def test_a_query_that_is_given_up_stops_in_clickhouse(lab, fleet, asker):
    """On its way, the query for the sums is exchanged for one that never ends."""
    add_run(lab)
    fleet.push()
    between = GoBetween(fleet)
    endless = f"SELECT count() AS {fleet.name} FROM system.numbers WHERE sleep(0.05) = 0"
    forward = between.forward

    def exchange(path, *rest):
        if "%20AS%20n%2C" in path:
            path = re.sub("query=[^&]*", f"query={quote(endless)}", path)
        return forward(path, *rest)

    def runs():
        return fleet.sql(f"SELECT count() FROM system.processes WHERE query LIKE '{endless}%'")

    between.forward = exchange
    if asker == "report":
        report = lab.spawn(lab.program, "report", "--db", between.url, preexec_fn=None)
        wait_until(lambda: runs() == "1", "the query")
        report.terminate()  # a shell's background job would ignore SIGINT
    else:
        server = serve(lab, "--db", between.url)
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            headers = f"Host: localhost\r\nAuthorization: Bearer {server.token}"
            client.sendall(f"GET /api/report HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            wait_until(lambda: runs() == "1", "the query")
    wait_until(lambda: runs() == "0", "its end")
