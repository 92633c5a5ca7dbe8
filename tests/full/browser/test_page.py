"""What the page does over both of its sources, in Chromium."""

import calendar
import re
import shlex
import time

import pytest
from selenium.webdriver import ActionChains, Keys

from support.histories import History, build
from support.pages import serve, width

WHOLE = {"f0": 9900, "f1": 4200, "f5": 4000, "vfs_read": 3000, "[blob]": 1500}


def column(page, title, table="#table"):
    """The cells of one column, by the names of their rows."""
    (heads,) = page.rows(f"{table} thead tr")
    name = heads.index("symbol") if "symbol" in heads else -1
    return {row[name]: row[heads.index(title)] for row in page.rows(f"{table} tbody tr")}


def samples(page):
    return {name: int(n.replace(",", "")) for name, n in column(page, "samples").items()}


def texts(page, selector):
    page.settle()
    return [
        e.get_attribute("textContent") for e in page.driver.find_elements("css selector", selector)
    ]


def is_in_sight(page, selector):
    script = """const box = arguments[0].getBoundingClientRect();
        return arguments[0].contains(document.elementFromPoint(box.left + 9, box.top + 9))"""
    return page.driver.execute_script(script, page.find(selector))


def focused(page):
    page.settle()
    return page.driver.switch_to.active_element


def add_filter(page, key, value, button="#filter-add"):
    page.find(f"#filter-key [value={key}]").click()
    page.find("#filter-value").send_keys(value)
    page.find(button).click()


def test_it_shows_services_marks_and_gaps(either):
    assert samples(either) == WHOLE
    assert texts(either, "#legend button") == ["web.service", "batch.service", "blob"]
    assert re.search("mark deploy.*no sampling for 10", either.text("#happenings"))
    assert (
        0.23 < either.find("#chart .gap").size["width"] / either.find("#chart").size["width"] < 0.25
    )
    assert "0.75 cores" in either.text("#range")
    either.find("#layers [value=app]").click()
    assert texts(either, "#legend button") == ["server", "batch", "blob"]


def test_back_undoes_one_step(either):
    either.drag(0, 0.25)
    chosen = either.state()
    either.find("#search").send_keys("F1 ")
    assert samples(either) == {"f1": 2000}
    either.back()
    assert samples(either)["f0"] == 3300 and either.state() == chosen
    either.back()
    either.find("#search").send_keys("none")
    assert "matches “none”" in either.text("#table-empty") and is_in_sight(either, "#table-empty")
    either.back()
    assert samples(either) == WHOLE


def test_an_address_means_the_same_in_a_page_of_another_range(either, shop):
    either.drag(0, 0.25)
    either.find("#flame div div", "f1").click()
    settings = either.driver.current_url.partition("#")[2]
    assert "token" not in either.driver.current_url
    shop.everprof(
        "view", "--since", "deploy", "--until", f"@{shop.start_time + 20}", "-o", "b.html"
    )
    either.open(f"{(shop.dir / 'b.html').as_uri()}#{settings}")
    assert either.text("#code-title") == "f1" and "int f1" in either.text("#code .hottest")
    assert width(either, "f1") > 0.99 and "not in this page" in either.text("#range")


def test_a_mark_compares_its_sides_with_the_largest_changes_first(either):
    either.drag(0, 0.5)
    either.find("#narrow").click()
    ActionChains(either.driver).click(either.find("#chart .pin")).perform()
    assert list(column(either, "change").items())[:3] == [
        ("f5", "+0.40"),
        ("f1", "−0.18"),
        ("f0", ""),
    ]
    assert either.find("#flame div div", "batch +0.40")
    either.find("#table td button", "f1").click()
    assert either.rows("#code .hottest")[0][:3] == ["200", "100.00", "−0.18"]
    either.find("#legend button", "batch").click()
    assert column(either, "change") == {"f5": "+0.40"} and column(either, "points") == {
        "f5": "+100"
    }


def test_a_baseline_waits_for_a_range(either):
    either.drag(0, 0.25)
    before = either.rows()
    either.find("#compare").click()
    assert either.rows() == before and "Now choose" in either.text("#range")
    either.drag(0.25, 0.5)
    assert column(either, "change")["f1"] == "−0.18"


def test_two_services_can_be_compared(either):
    add_filter(either, "unit", "web")
    add_filter(either, "app", "b*", "#filter-base")
    add_filter(either, "unit", "batch", "#filter-base")
    assert column(either, "change")["f5"] == "−0.13"
    either.find("#swap").click()
    assert samples(either)["f5"] == 4000 and column(either, "change")["f0"] == "−0.33"


@pytest.mark.parametrize(
    "key, value, function, count",
    [
        ("image", "[kernel]", "vfs_read", 3000),
        ("app", "bat*", "f5", 4000),
        ("unit", "batch", "f5", 4000),
        ("cgroup", "/user.slice", "[blob]", 1500),
    ],
)
def test_every_pane_follows_a_filter(either, key, value, function, count):
    colours = {
        e.text: e.find_element("tag name", "i").get_attribute("style")
        for e in either.driver.find_elements("css selector", "#legend button")
    }
    add_filter(either, key, value)
    assert samples(either) == {function: count} and f"{count:,} samples" in either.text("#frame")
    (layer,) = texts(either, "#legend button")
    assert either.find("#legend i").get_attribute("style") == colours[layer]
    assert "f0" not in either.text("#code-title")
    either.find("#chips button").click()
    assert samples(either) == WHOLE


def test_every_pane_follows_a_zoom(either):
    either.find("#table td button", "f0").click()
    assert column(either, "%", "#callers") == {"main": "90.91", "f4": "9.09"}
    either.find("#callers button", "f4").click()
    assert column(either, "%", "#callees") == {"f0": "100.00"}
    either.find("#flame div div", "f4").click()
    assert samples(either) == {"f0": 900} and texts(either, "#legend button") == ["web.service"]
    assert texts(either, "#chart text[text-anchor=end]")[-1] == "0.03"
    either.find("#table td button", "f0").click()
    assert column(either, "%", "#callers") == {"f4": "100.00"}
    assert either.rows("#code .hottest")[0][0] == "900" and not either.text("#remarks")
    either.find("#invert").click()
    either.find("#flame div div", "vfs_read").click()
    assert samples(either) == {"vfs_read": 3000} and texts(either, "#legend button") == [
        "web.service"
    ]


@pytest.mark.parametrize("pixels", [1, 40, 52, 400])
def test_a_narrow_window(either, pixels):
    either.resize(pixels, 700)
    either.drag(0, 1, shift=True) if pixels == 400 else either.press("r", Keys.RIGHT, Keys.ESCAPE)
    assert 0 < len(texts(either, "#chart *")) < 50
    if pixels == 400:
        either.drag(0.25, 0.5)
        name = either.find("#table td button", "vfs_read")
        assert name.size["width"] > 150 and name.size["height"] < 25
        assert either.driver.execute_script("return document.documentElement.scrollWidth") <= 400


def test_a_few_keys_lead_from_the_flame_graph_to_code_and_the_table(either):
    either.press("f", *[Keys.DOWN] * 4, Keys.RIGHT, Keys.ENTER)
    assert either.text("#code-title") == "f1" and focused(either) == either.find("#flame")
    for _ in range(3):
        if focused(either) != either.find("#listing"):
            either.press(Keys.TAB)
    assert focused(either) == either.find("#listing")
    either.press(Keys.ESCAPE)
    either.press("l", Keys.DOWN, Keys.ENTER)
    assert either.text("#code-title") == focused(either).text == "f5"
    either.press(Keys.TAB)
    assert not focused(either).find_elements("xpath", "ancestor::table")


def test_a_clicked_function_has_its_code_in_sight_or_the_reason(either):
    either.find("#flame div div", "f1").click()
    assert "int f1" in either.text("#code .hottest") and is_in_sight(either, "#code .hottest")
    either.find("#unzoom").click()
    either.find("#flame div div", "[blob]").click()
    assert "has no symbols" in either.text("#remarks") and is_in_sight(either, "#remarks")


def test_matches_stand_out_in_both_themes(either):
    def channels(selector):
        colour = either.find(selector).value_of_css_property("background-color")
        return [int(number) for number in re.findall(r"\d+", colour)[:3]]

    either.find("#search").send_keys("f1")
    for _ in range(2):
        match, pane = channels("#flame .match"), channels("#flame-pane")
        assert max(match) - min(match) > 100 and abs(sum(match) - sum(pane)) > 300
        either.find("#theme").click()


def test_a_drag_from_tick_to_tick_is_that_range(either):
    start, end = (either.find("#chart .time", text) for text in ("22:13:25", "22:13:35"))
    ActionChains(either.driver, duration=0).click_and_hold(start).release(end).perform()
    assert "22:13:25 to 22:13:35 (10 s)" in either.text("#range")
    assert "steps of 1 s" in either.text("#step")


def test_the_commands_print_what_is_shown(either, shop):
    either.drag(0, 0.25, shift=True)
    either.drag(0.25, 0.5)
    add_filter(either, "app", "serve?")
    either.find("#show-commands").click()
    report, diff, export, annotate = (shlex.split(t)[1:] for t in texts(either, "#commands pre"))
    assert {row["symbol"]: row["samples"] for row in shop.json(*report)["rows"]} == samples(either)
    assert shop.json(*diff)["rows"][0]["symbol"] == "f1"
    assert "int f1" in shop.everprof(*annotate).stdout and not shop.everprof(*export).stdout


@pytest.mark.parametrize("source", ["file", "served"])
def test_local_time_across_a_change_of_the_clocks(chromium, lab, source):
    """Lord Howe Island goes back by half an hour, from UTC+11 to UTC+10:30."""
    lab.env["TZ"] = "LHST-10:30LHDT-11,M10.1.0,M4.1.0"
    change = calendar.timegm(time.strptime("2023-04-01 15:00", "%Y-%m-%d %H:%M"))
    history = History(lab)
    history.start(build(lab))
    history.live(2, samples=10).second += 2 * 3600
    history.live(2, samples=10).store(change - 3600)
    lab.everprof("view")
    chromium.resize(1280, 800)
    chromium.open(
        serve(lab).address if source == "served" else (lab.dir / "everprof.html").as_uri()
    )
    assert re.match("2023-04-02 01:00:0. to 02:30:0.", chromium.text("#range"))
    assert "UTC+10:30" in chromium.text("#step")
    ticks = texts(chromium, "#chart .time")
    assert ticks[4:8] == ["01:50", "01:30", "01:40", "01:50"], ticks


def test_narrow_frames_leave_no_blank(chromium, lab):
    source = lab.dir / "many.c"
    source.write_text(
        "".join(f"void f{n}(void) {{}}\n" for n in range(900)) + "int main(void) {}\n"
    )
    lab.call("gcc", "-no-pie", source, "-o", "many")
    history = History(lab)
    history.start(lab.dir / "many")
    history.live(3, {f"f{n}": 1 if n else 900 for n in range(900)}, samples=3000).store()
    lab.everprof("view")
    chromium.resize(1280, 800)
    chromium.open((lab.dir / "everprof.html").as_uri() + "#invert=1")
    second_row = chromium.driver.find_elements("css selector", "#flame [style*='top: 18px']")
    assert (
        sum(box.size["width"] for box in second_row)
        > 0.98 * chromium.find("#flame div").size["width"]
    )
    assert "narrower frames" in chromium.text("#flame .rest")


def test_the_heat_map_chooses_less_than_a_slice(either):
    either.drag(0, 0.25)
    either.press("z", "h")
    heat = either.find("#heat")
    x = round(44 + (heat.size["width"] - 52) * 0.35 - heat.size["width"] / 2)
    actions = ActionChains(either.driver, duration=0)
    actions.move_to_element_with_offset(heat, x, -13).click_and_hold()
    actions.move_to_element_with_offset(heat, x, -7).release().perform()
    assert "22:13:23.350 to 22:13:23.450 (100 ms)" in either.text("#range")
    assert samples(either) == {"f1": 100} and either.rows()[0][2] == "1.00"
    assert either.find("#flame div div", "main")
    if either.driver.current_url.startswith("http"):
        assert either.rows("#code .hottest")[0][0] == "100"
    else:
        assert "These counts are for 2023-11-14 22:13:23 to 22:13:24" in either.text("#remarks")
    title = "The strongest has {} samples"
    assert title.format(50) in heat.get_attribute("title")
    either.change({"thread": "worker"})
    assert title.format(30) in heat.get_attribute("title")


def test_every_pane_follows_a_thread_and_a_host(either, shop):
    either.find("#tabs button", "thread").click()
    either.find("#table td button", "worker").click()
    assert samples(either) == {"f0": 900} and either.rows("#code .hottest")[0][0] == "900"
    assert width(either, "f4") > 0.99 and texts(either, "#legend button") == ["web.service"]
    add_filter(either, "host", shop.json("report")["host"])
    assert samples(either) == {"f0": 900}
    add_filter(either, "host", "another")
    assert not samples(either)
