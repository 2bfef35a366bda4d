import pytest

from fleet.report.html import write_report


@pytest.fixture(scope="module")
def browser():
    screenshot = pytest.importorskip("tools.screenshot", reason="needs Playwright: pip install -e '.[dev]'")
    if screenshot.find_chromium() is None:
        pytest.skip("needs Chromium on PATH: apt-get install chromium")
    with screenshot.chromium() as browser:
        yield browser


@pytest.fixture
def view(browser, tmp_path):
    """Opens the report of some runs. Afterwards, any console message or request fails the test."""
    from tools.screenshot import open_report

    page = browser.new_page()
    page.set_default_timeout(120_000)
    report = tmp_path / "report.html"
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda r: r.url.startswith(("data:", report.as_uri())) or trouble.append(r.url))

    def view(*runs):
        write_report(runs, report)
        open_report(page, report)
        return page

    view.trouble = trouble
    yield view
    page.close()
    assert trouble == []
