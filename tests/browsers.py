"""Chromium fixtures and page checks. A test module imports the fixtures that it uses."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

MARKUP_TEXT = (
    "I typed </textarea><script>document.title='x'</script> and <img src=x onerror=alert(1)> for $x$ '\""
)
"""A text that changes the page unless it is escaped."""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("Put Chromium on PATH to test the pages.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A page that fails its test if it logs an error or requests any resource but itself."""
    page, errors = browser.new_page(), []

    def record_message(message):
        if "422" not in message.text:  # The server's status for a rejected text.
            errors.append(message.text)

    def record_request(request):
        if request.url != page.url and not request.is_navigation_request():
            errors.append(request.url)

    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", record_message)
    page.on("request", record_request)
    yield page
    page.close()
    assert not errors


def count_decoded_images(page):
    """Decode every image, including those in closed sections, and return their count."""
    return len(page.eval_on_selector_all("img", "images => Promise.all(images.map(image => image.decode()))"))


def find_overflowing_elements(page):
    """Open every section, and return the elements that exceed the viewport or scroll horizontally."""
    page.eval_on_selector_all("details", "sections => sections.forEach(section => section.open = true)")
    script = """elements => elements
      .filter(element => element.getBoundingClientRect().right > innerWidth
        || element.scrollWidth > element.clientWidth + 1 && element.clientWidth)
      .map(element => element.outerHTML.slice(0, 80))"""
    return page.eval_on_selector_all("body *", script)
