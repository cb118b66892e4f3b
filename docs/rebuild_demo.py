"""Rebuild reports/demo and the README's screenshot of it. Requires the dev extra, and Chromium on the PATH."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import invsim

ROOT = Path(__file__).resolve().parent.parent
VIEWPORT_WIDTH = 1160


def take_screenshot(html_path: Path, image_path: Path, chromium_path: str) -> None:
    """Capture `html_path` from its top to the bottom of the comparison table and its chart."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        page = browser.new_page(viewport={"width": VIEWPORT_WIDTH, "height": 1400})
        page.goto(html_path.as_uri())
        bottom = page.evaluate("document.querySelector('.two-columns').getBoundingClientRect().bottom")
        page.screenshot(path=image_path, clip={"x": 0, "y": 0, "width": VIEWPORT_WIDTH, "height": bottom + 8})


if __name__ == "__main__":
    chromium_path = shutil.which("chromium") or sys.exit("chromium is not on the PATH; install it for the screenshot.")
    output_directory = invsim.run().save(ROOT / "reports" / "demo")
    take_screenshot(output_directory / "report.html", ROOT / "docs" / "report.png", chromium_path)
