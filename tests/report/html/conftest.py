import shutil

import pytest
from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip(f"No Chromium on PATH (looked for {', '.join(NAMES)}).")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page from a file. The test fails on any console message, script error, dialog or request."""
    trouble, contexts = [], []

    def open_page(html, **options):
        file = tmp_path / f"page-{len(contexts)}.html"
        file.write_bytes(html.encode())
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        own = (file.as_uri(), "data:", "blob:")
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(file.as_uri())
        return page

    open_page.trouble = trouble
    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
