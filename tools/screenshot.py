"""Photograph a report in headless Chromium.

    python -m tools.screenshot RUN/report.html docs/report.png [--dark] [--case ID] [--section cases]

It needs the `dev` extra, and a Chromium on PATH or named by the variable CHROMIUM.
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright


def find_chromium() -> str | None:
    names = (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    if (program := find_chromium()) is None:
        raise SystemExit("No Chromium was found. Install one (apt-get install chromium), or set CHROMIUM.")
    with sync_playwright() as playwright:
        # Playwright switches background networking, updates and sync off. Chromium has no sandbox for root.
        arguments = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=arguments, chromium_sandbox=os.geteuid() != 0)


def open_report(page: Page, report: Path) -> None:
    page.goto(report.resolve().as_uri())
    page.wait_for_selector("html[data-ready]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--width", type=int, default=1280)
    parser.add_argument("--height", type=int, default=1000)
    parser.add_argument("--scale", type=float, default=1.5, help="pixels in the picture for each of the page's")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--whole", action="store_true", help="the whole page, however long")
    parser.add_argument("--section", help="scroll to this section, such as cases or latency")
    parser.add_argument("--case", metavar="ID", help="open this case's answers")
    options = parser.parse_args()
    with chromium() as browser:
        page = browser.new_page(
            viewport={"width": options.width, "height": options.height},
            device_scale_factor=options.scale,
            color_scheme="dark" if options.dark else "light",
        )
        open_report(page, options.report)
        if options.section:
            page.locator(f"#{options.section}-1").evaluate("section => section.scrollIntoView()")
        if options.case:
            page.get_by_role("searchbox").first.fill(options.case)
            page.locator("button.case", has=page.get_by_text(options.case, exact=True)).first.click()
        page.screenshot(path=options.picture, full_page=options.whole)


if __name__ == "__main__":
    main()
