"""everprof view, in Chromium."""

import os
import re

from selenium.webdriver import Keys

from support import NOBODY, need_root, wait_until
from support.histories import MARKUP, History, build
from support.pages import counts, reported, width


def test_two_ranges_give_a_difference(page):
    page.drag(0, 0.4, shift=True)
    page.drag(0.6, 1)
    assert page.rows()[0][-2] == "f3" and 18 < float(page.rows()[0][5]) < 22

    def is_orange(name):
        colour = page.find("#flame div div", name).value_of_css_property("background-color")
        red, _, blue = map(int, re.findall(r"\d+", colour)[:3])
        return red > blue

    assert is_orange("f3 +") and not is_orange("f0 −")
    page.find("#swap").click()
    assert not is_orange("f3 −")
    page.find("#clear").click()
    page.find("#happenings li:last-child button").click()
    assert page.rows()[0][-2] == "f3" and "baseline" in page.text("#range")


def test_zoom_search_invert_and_sort(page):
    page.find("#flame div div", "f2").click()
    assert width(page, "f2") > 0.99 and page.text("#code-title") == "f2"
    page.find("#invert").click()
    tops = [page.find("#flame div div", name).location["y"] for name in ("f0", "main")]
    assert tops[0] < tops[1]
    share = sum(count for name, count in counts(page).items() if "f1" in name) / 200
    page.find("#search").send_keys("F1")
    assert abs(float(page.text("#matched").split("%")[0]) - share) < 0.01
    page.find("#table th button", "symbol").click()
    assert list(counts(page)) == ["f1", "f10", "f11"]
    page.find("#table th button", "symbol").click()
    assert list(counts(page)) == ["f11", "f10", "f1"]
    for tab, rows in (("image", 1), ("cgroup", 1)):
        page.find("#tabs button", tab).click()
        assert len(page.rows()) == rows


def test_the_keyboard_is_enough(page, story):
    page.press("r")
    page.press(Keys.RIGHT, Keys.SHIFT + Keys.RIGHT + Keys.RIGHT)
    assert counts(page) == reported(story, 0, 3)
    page.press("b", Keys.END)
    assert "baseline" in page.text("#range")
    page.find("#flame").send_keys(*[Keys.DOWN] * 4, Keys.RIGHT, Keys.ENTER)
    assert re.fullmatch(r"server\n.*main\nf\d+", page.state()["zoom"], re.S)
    colours = set()
    for _ in range(2):
        colours.add(page.find("body").value_of_css_property("background-color"))
        page.press("t")
    assert len(colours) == 2
    page.press(*[Keys.ESCAPE] * 3)
    assert counts(page) == reported(story, 0, 25)


def test_markup_stays_text(chromium, lab):
    name = "<img src=x onerror=alert(2)>"
    program = build(lab, name)
    history = History(lab)
    lab.call("objcopy", "--redefine-sym", "f0=<b>'\"&amp;", program)
    history.start(program)
    history.symbols[7]["f0"] = history.symbols[7]["<b>'\"&amp;"]
    history.live(2).store()
    lab.everprof("view")
    chromium.open((lab.dir / "everprof.html").as_uri() + "#search=<i>&function=x&zoom=9.x&range=z")
    assert "zoomed frame has no samples" in chromium.text("#flame")
    chromium.find("#search").send_keys(Keys.ESCAPE)
    chromium.press(Keys.ESCAPE)
    chromium.find("#table td button").click()
    assert chromium.rows()[0][-2:] == ["<b>'\"&amp;", name]
    assert MARKUP in chromium.text("#code") and name in chromium.text("#legend")
    assert not chromium.find("img, b") and not chromium.complaints()


def test_marks_and_gaps_of_a_daemon_and_a_private_source(chromium, lab):
    (lab.dir / "secret.c").write_text(
        "int main(void) { for (volatile long i = 0; i < 1e8; i++); }\n"
    )
    lab.call("gcc", "-g", "secret.c", "-o", "theirs")
    (lab.dir / "secret.c").chmod(0o600)
    need_root()
    os.chown(lab.dir / "theirs", NOBODY, NOBODY)
    for name in ("first", "<second>"):
        lab.machine.start().launch(lab.dir / "theirs").run("main", 500)
        lab.everprof("mark", name)
        lab.machine.stop()
        lab.machine.idle(2)
    lab.everprof("view")
    chromium.open((lab.dir / "everprof.html").as_uri())
    assert re.search("mark first.*no sampling for.*mark <second>", chromium.text("#happenings"))
    assert chromium.find("#chart .gap").size["width"] > 10
    assert "may not read it" in chromium.text("#code") and "volatile" not in chromium.text("#code")


def test_a_long_listing_is_filled_as_it_is_scrolled(chromium, lab):
    body = "".join(f"    sink += {n};\n" for n in range(600))
    (lab.dir / "long.c").write_text(f"volatile int sink;\nint main(void) {{\n{body}}}\n")
    lab.call("gcc", "-g", "-no-pie", lab.dir / "long.c", "-o", lab.dir / "long")
    process = lab.machine.start().launch(lab.dir / "long")
    for offset in range(4, 580 * 15, 30):
        process.run(f"main+{offset}", 1)
    lab.machine.stop()
    lab.everprof("view")
    chromium.open((lab.dir / "everprof.html").as_uri())
    assert "sink += 0;" in chromium.text("#listing") and "+= 450;" not in chromium.text("#listing")
    pane = chromium.find("#listing")
    height = pane.get_property("scrollHeight")
    chromium.driver.execute_script("arguments[0].scrollTop = 450 * 17", pane)
    wait_until(lambda: "sink += 450;" in chromium.text("#listing"), "the later lines")
    assert pane.get_property("scrollHeight") == height
