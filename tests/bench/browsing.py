"""The page of `everprof view` or `everprof serve` in Chromium."""

import os
import shutil
import time
from typing import Any, Optional
from urllib.parse import parse_qsl, urlsplit

import selenium.webdriver

from harness import wait_until
from serving import cpu_seconds_of

webdriver: Any = selenium.webdriver  # which has hardly any annotations
Keys = webdriver.Keys
QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking"
QUIET += " disable-component-update disable-sync no-proxy-server window-size=1400,1100"
MATCHES = "[...document.querySelectorAll(arguments[0])]"
# Polling would take CPU time from the page and its server.
AWAIT = """const done = arguments[0], { body } = document, observer = new MutationObserver(check);
    function check() {
      if (!(%s)) return;
      observer.disconnect();
      done(window.settled = performance.now());
    }
    setTimeout(() => {
      observer.observe(body, { attributes: true });
      observer.observe(document.getElementById("header"), { childList: true });
      check();
    })"""
SETTLE = AWAIT % "!body.dataset.busy"
OPEN = AWAIT % "body.dataset.ready || /could not/.test(body.querySelector('#header').textContent)"


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in QUIET.split() + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver = webdriver.Chrome(
            service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options
        )
        self.driver.set_script_timeout(120)

    def await_quiet(self) -> None:
        """Chromium goes on starting for about a second of CPU time after it first answers."""

        def is_quiet() -> bool:
            before = cpu_seconds_of(self.driver.service.process.pid)
            time.sleep(0.25)
            return cpu_seconds_of(self.driver.service.process.pid) - before < 0.02

        wait_until(is_quiet, "the browser to finish starting")

    def open(self, address: str) -> float:
        """Gives the seconds until it was drawn."""
        self.driver.get("about:blank")
        self.driver.get(address)
        ready = "return document.body.dataset.ready"
        self.driver.execute_async_script(OPEN)
        assert self.driver.execute_script(ready), self.text("#header")
        return float(self.driver.execute_script(ready)) / 1000

    def settle(self) -> None:
        """Waits until every pane shows what the address says."""
        self.driver.execute_async_script(SETTLE)

    def change(self, settings: dict[str, str]) -> float:
        """Changes the page's settings, and gives the seconds until all panes were drawn."""
        self.driver.execute_script(
            "window.started = performance.now(); change(arguments[0])", settings
        )
        self.settle()
        return float(self.driver.execute_script("return window.settled - window.started")) / 1000

    def back(self) -> None:
        """The browser tells the page of the new address only later."""
        self.driver.execute_async_script(
            "addEventListener('hashchange', () => arguments[0](), { once: true }); history.back()"
        )

    def find(self, selector: str, text: Optional[str] = None) -> Any:
        self.settle()
        script = f"return {MATCHES}.find(e => e.textContent.startsWith(arguments[1]))"
        return self.driver.execute_script(script, selector, text or "")

    def text(self, selector: str) -> Any:
        return self.find(selector).get_attribute("textContent")

    def rows(self, selector: str = "#table tbody tr") -> Any:
        self.settle()
        script = f"return {MATCHES}.map(r => [...r.cells].map(c => c.textContent))"
        return self.driver.execute_script(script, selector)

    def drag(self, start: float, end: float, shift: bool = False) -> None:
        """Both are parts of the plot's width."""
        chart = self.find("#chart")
        width = chart.size["width"]
        x = [round(44 + part * (width - 52) - width / 2) for part in (start, end)]
        actions = webdriver.ActionChains(self.driver, duration=0)
        if shift:
            actions.key_down(Keys.SHIFT)
        actions.move_to_element_with_offset(chart, x[0], 0).click_and_hold()
        actions.move_to_element_with_offset(chart, x[1], 0).release().key_up(Keys.SHIFT).perform()

    def press(self, *keys: str) -> None:
        self.settle()
        self.driver.switch_to.active_element.send_keys(*keys)

    def resize(self, width: int, height: int) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def state(self) -> dict[str, str]:
        """The settings in the address."""
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    def complaints(self) -> list[str]:
        return [entry["message"] for entry in self.driver.get_log("browser")]
