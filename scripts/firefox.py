"""The system's own Firefox. Playwright needs a patched one, so Mozilla's Marionette drives it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

NO_FIREFOX = "There is no Firefox: put it on the PATH, or set FIREFOX."
MAX_SECONDS = 120


class Firefox:
    """One tab. Each method takes a CSS selector, and waits until something matches it."""

    def __init__(self, driver: Marionette) -> None:
        self.driver = driver

    def goto(self, address: str) -> None:
        """Open a page."""
        self.driver.navigate(address)

    def evaluate(self, body: str, *arguments: Any) -> Any:
        """Run a function's body in the page, and wait for the promise that it may return."""
        return self.driver.execute_script(body, arguments, sandbox=None)

    def find(self, selector: str) -> Any:
        """The first match, scrolled clear of the site's header."""
        element = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.evaluate(
            "arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element
        )
        return element

    def text(self, selector: str, containing: str = "") -> str:
        """Its visible text, once there is some, and it has those words in it."""

        def shown(_driver: Marionette) -> str:
            text = self.evaluate("return document.querySelector(arguments[0])?.innerText", selector)
            return text if text and containing in text else ""

        wait = Wait(self.driver, MAX_SECONDS)
        return wait.until(shown, message=f"no {containing!r} in {selector}")

    def click(self, selector: str) -> None:
        """Click it."""
        self.find(selector).click()

    def press(self, *keys: str) -> None:
        """Press keys together. Each is a character, or a name in Marionette's `Keys`."""
        keyboard = self.driver.actions.sequence("key", "keyboard")
        codes = [key if len(key) == 1 else getattr(Keys, key) for key in keys]
        for code in codes:
            keyboard.key_down(code)
        for code in reversed(codes):
            keyboard.key_up(code)
        keyboard.perform()

    def type(self, text: str) -> None:
        """Type where the focus is. A new line is a press of Enter."""
        keyboard = self.driver.actions.sequence("key", "keyboard")
        keyboard.send_keys(text.replace("\n", Keys.RETURN)).perform()


def find_firefox() -> str | None:
    """The browser that FIREFOX names, or else the system's."""
    names = [os.environ.get("FIREFOX", "firefox-esr"), "firefox"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def firefox() -> Iterator[Firefox]:
    """That browser, running with a new profile."""
    if (path := find_firefox()) is None:
        raise SystemExit(NO_FIREFOX)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"headless": True, "workspace": folder, "gecko_log": folder}
        driver = Marionette(bin=path, app="fxdesktop", port=0, **options)
        try:
            driver.start_session()
            driver.timeout.implicit = driver.timeout.script = MAX_SECONDS
            yield Firefox(driver)
        finally:
            driver.cleanup()
            driver.instance = None  # or its profile is cleaned up again as Python exits, noisily
