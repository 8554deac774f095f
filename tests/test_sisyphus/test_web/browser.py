"""Debian's Chromium, on a view that a test has started."""

import contextlib
import shutil

from tests.support import missing
from tests.test_sisyphus.harness import TIMEOUT

_GO_TO = """fragment => new Promise(done => {
  if (location.hash.slice(1) === fragment) return done();
  addEventListener("hashchange", () => done(), { once: true });
  location.hash = fragment;
})"""
_SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@contextlib.contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        missing("needs the browser chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextlib.contextmanager
def page_of(browser, view):
    """Afterwards, checks that no script has failed, and that all requests went to the view."""
    with browser.new_context() as context:
        context.set_default_timeout(1000 * TIMEOUT)
        errors, addresses = [], []
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(view.url)
        yield page
        assert errors == [] and all(address.startswith(f"http://127.0.0.1:{view.port}/") for address in addresses)
        assert context.cookies() == []


def visit(page, fragment, selector):
    """Waits until the page before is gone, on which the selector may match too."""
    page.evaluate(_GO_TO, fragment)
    page.wait_for_selector(selector)


def set_hidden(page, hidden):
    """Without a screen, Chromium counts every tab as visible."""
    page.evaluate(_SET_HIDDEN, hidden)
