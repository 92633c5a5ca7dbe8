"""A page of more stacks than it can hold."""

import random

from browsing import Browser, Keys
from support import BUILD
from support.fleets import GoBetween
from support.histories import FUNCTIONS, build
from support.pages import counts, serve
from support.perfdata import CALLCHAIN, IN_USER, USUAL, Recording, map_program


def test_a_page_of_millions_of_stacks_is_pruned_and_keeps_its_totals(lab, fleet):
    made, chance = Recording(USUAL | CALLCHAIN), random.Random(1)
    symbols = map_program(lab, made, build(lab))
    for number in range(60000):
        below = chance.choices(FUNCTIONS, k=4) if number % 5 else ["f0"]
        chain = [symbols[name] + 4 for name in (*below, "main")]
        made.sample(10**9 + number, chain[0], chain=[IN_USER, *chain])
    (lab.dir / "made.data").write_bytes(made.as_file())
    lab.everprof("import", "made.data", "--db", "seed")
    lab.call(BUILD / "simulate", "seed", lab.db, 1, 20, "2G", 1)
    fleet.push()
    between = GoBetween(fleet)
    browser = Browser()
    lab.exits.callback(browser.driver.quit)
    expected = {row["symbol"]: row["samples"] for row in lab.rows("symbol")}
    for database in (lab.db, between.url):
        lab.everprof("view", "--db", database, "--app", "*", "-o", "big.html")
        assert (lab.dir / "big.html").stat().st_size < 10**7
        browser.open((lab.dir / "big.html").as_uri())
        assert "In the flame graph, a stack with fewer than" in browser.text("#notes")
        assert {r[-2]: int(r[0].replace(",", "")) for r in browser.rows()} == expected
        browser.find("#flame div div", "server").click()
        assert f"{sum(expected.values()):,} samples" in browser.text("#frame")
    assert any(" AS rare " in query for query, _ in between.bodies)

    browser.open((lab.dir / "big.html").as_uri())
    browser.press("r", Keys.HOME)
    assert "(10 s)" in browser.text("#range") and "(5 min)" in browser.text("#remarks")

    browser.open(serve(lab).address)
    assert counts(browser) == expected
    browser.change({"zoom": "f0", "invert": "1"})
    assert counts(browser) == {"f0": expected["f0"]} and "5 min" in browser.text("#step")
    small = serve(lab, "--max-memory", "16M")
    assert small.get("/api/report?by=time,symbol&step=10s&total").status == 413
    assert small.get("/api/report").json()["samples"] == sum(expected.values())
