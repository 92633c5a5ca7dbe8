"""A page of `everprof view` in Chromium."""

import os
import shutil
from typing import Any, Optional

import selenium.webdriver

from harness import wait_until

webdriver: Any = selenium.webdriver  # which has hardly any annotations
Keys = webdriver.Keys
QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking"
QUIET += " disable-component-update disable-sync no-proxy-server window-size=1400,1100"
MATCHES = "[...document.querySelectorAll(arguments[0])]"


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

    def open(self, address: str) -> float:
        """Gives the seconds until it was drawn."""
        self.driver.get("about:blank")
        self.driver.get(address)
        ready = "return document.body.dataset.ready"
        wait_until(
            lambda: self.driver.execute_script(ready) or "could not" in self.text("#header"),
            "the page",
        )
        assert self.driver.execute_script(ready), self.text("#header")
        return float(self.driver.execute_script(ready)) / 1000

    def find(self, selector: str, text: Optional[str] = None) -> Any:
        script = f"return {MATCHES}.find(e => e.textContent.startsWith(arguments[1]))"
        return self.driver.execute_script(script, selector, text or "")

    def text(self, selector: str) -> Any:
        return self.find(selector).get_attribute("textContent")

    def rows(self, selector: str = "#table tbody tr") -> Any:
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
        self.driver.switch_to.active_element.send_keys(*keys)

    def complaints(self) -> list[str]:
        return [entry["message"] for entry in self.driver.get_log("browser")]
