"""The system's Chromium, driven by Playwright."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.services.process import require


@contextlib.contextmanager
def chromium():
    path = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        with contextlib.closing(browser):
            yield browser
