"""Pages in a real headless browser."""

import os
import shutil
from contextlib import contextmanager

import pytest

BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}


@contextmanager
def chromium():
    program = os.environ.get("POSEARENA_BROWSER") or next(
        filter(None, map(shutil.which, BROWSERS)), None
    )
    if program is None:
        pytest.skip("no Chromium on PATH, and POSEARENA_BROWSER names none")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def visiting(browser, path, viewport=DESKTOP, place=""):
    """Fails on any message in the console, any alert, and any request but for the file itself."""
    trouble, address = [], path.resolve().as_uri()
    with browser.new_context(viewport=viewport, offline=True) as context:
        page = context.new_page()
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: trouble.append(request.url))
        page.goto(address + place)
        yield page
    assert [each for each in trouble if not str(each).startswith((address, "data:"))] == []


def column(table, heading):
    """The text of the cells below it."""
    place = table.locator("th").all_text_contents().index(heading)
    return table.locator(f"td:nth-child({place + 1})").all_text_contents()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
