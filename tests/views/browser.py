"""Driving Chromium and Firefox as a reader would, with a mouse, a finger and keys."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--disable-sync"),
    *("--no-first-run", "--disable-background-networking", "--disable-component-update"),
)
# Charts are drawn once the browser has laid them out, which takes it until the next frame.
SETTLE = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
# How many pixels of a chart have the colour that a CSS variable names.
INK = """((canvas, name) => {
    const hex = getComputedStyle(canvas).getPropertyValue(name).match(/\\w\\w/g);
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const matches = (at) => hex.every((part, n) => Math.abs(data[at + n] - parseInt(part, 16)) < 9);
    return data.filter((alpha, at) => at % 4 == 3 && alpha > 99 && matches(at - 3)).length;
})(...arguments)"""
PHONE = 390
ZOOM = ".zoom .chip"

# For what does not depend on the browser.
in_one_browser = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    return pytest.skip(f"{names[0]} is not on PATH")


def launch(name):
    """Selenium is given every path, so that it downloads nothing."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "chromium-browser")
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in (*CHROMIUM_FLAGS, *["--no-sandbox"] * is_root):
            options.add_argument(flag)
        start, service = webdriver.Chrome, webdriver.ChromeService(program("chromedriver"))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr", "firefox")
        options.add_argument("--headless")
        # Firefox has the dark theme and Chromium the light one, so that both are run.
        options.set_preference("ui.systemUsesDarkTheme", 1)
        start, service = webdriver.Firefox, webdriver.FirefoxService(program("geckodriver"))
    options.enable_bidi = True
    return start(options=options, service=service)


class Page:
    """Elements are given as CSS selectors, with the text that one holds if there are several."""

    def __init__(self, driver):
        self.driver = driver
        #: Whatever the page threw or wrote to the console.
        self.trouble = []
        driver.script.add_javascript_error_handler(lambda entry: self.trouble.append(entry.text))
        driver.script.add_console_message_handler(lambda entry: self.trouble.append(entry.text))

    def open(self, path, fragment="", width=1280):
        self.driver.get("about:blank")
        size = {"width": width, "height": 800}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport=size)
        self.driver.get(path.as_uri() + (fragment and f"#{fragment}"))
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def back(self):
        self.driver.back()
        self.settle()

    def paste(self, fragment):
        """Change the address of the open page, which does not load it again."""
        self.evaluate("location.hash = arguments[0]", fragment)
        self.settle()

    def settle(self):
        self.driver.execute_async_script(SETTLE)

    def wait_for(self, condition):
        WebDriverWait(self.driver, 20, poll_frequency=0.02).until(lambda _: condition())

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    @property
    def fragment(self):
        return self.evaluate("location.hash.slice(1)")

    @property
    def focused(self):
        return self.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")

    @property
    def zoomed_steps(self):
        return [int(step) for text in self.texts(ZOOM) for step in re.findall(r"\d+", text)]

    def ink(self, selector, colour):
        return self.evaluate(INK, self.find(f"{selector} canvas"), colour)

    def texts(self, selector):
        """Of the elements that can be seen."""
        found = self.evaluate(
            "[...document.querySelectorAll(arguments[0])]"
            ".filter((element) => element.checkVisibility()).map((element) => element.innerText)",
            selector,
        )
        return [" ".join(text.split()) for text in found]

    def find(self, selector, text=""):
        """The first that can be seen, scrolled into view."""
        element = self.driver.execute_script(
            """
            const found = [...document.querySelectorAll(arguments[0])].find(
                (element) => element.checkVisibility() && element.innerText.includes(arguments[1]));
            found?.scrollIntoView({block: "center"});
            return found;
            """,
            selector,
            text,
        )
        assert element, f"no {selector} holds '{text}'"
        return element

    def focus(self, selector, text=""):
        self.evaluate("arguments[0].focus()", self.find(selector, text))

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)
        self.settle()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def click(self, selector, text="", *, pointer="mouse", share=0.5):
        """`share` is how far across the element, from 0 to 1."""
        self.drag(selector, share, text=text, pointer=pointer)

    def press_in_place(self, selector, text="", *, times, pointer="mouse"):
        """The pointer stays where it is, whatever moves under it."""
        box = self.evaluate("arguments[0].getClientRects()[0].toJSON()", self.find(selector, text))
        actions = ActionBuilder(self.driver, mouse=PointerInput(pointer, pointer), duration=0)
        for _ in range(times):
            actions.pointer_action.move_to_location(
                round(box["left"] + box["width"] / 2), round(box["top"] + box["height"] / 2)
            )
            actions.pointer_action.pointer_down().pointer_up()
        actions.perform()
        self.settle()

    def drag(self, selector, *shares, text="", pointer="mouse"):
        box = self.evaluate("arguments[0].getClientRects()[0].toJSON()", self.find(selector, text))
        y = round(box["top"] + box["height"] / 2)
        first, *others = (round(box["left"] + share * box["width"]) for share in shares)
        actions = ActionBuilder(self.driver, mouse=PointerInput(pointer, pointer), duration=0)
        actions.pointer_action.move_to_location(first, y).pointer_down()
        for x in others:
            actions.pointer_action.move_to_location(x, y)
        actions.pointer_action.pointer_up()
        actions.perform()
        self.settle()
