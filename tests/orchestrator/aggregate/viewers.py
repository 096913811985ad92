"""Opens a report as its readers do. Each skips the test where its program is absent."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest


def compile_latex(path):
    """Gives the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium")


@contextmanager
def open_page(folder):
    """Fails on a console error, a request for anything else, a broken image or link, or a failed part."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = find_chromium()
    address, complaints = (folder / "index.html").as_uri(), []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_page(offline=True)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url == address or complaints.append(request.url[:99]))
        page.goto(address)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for link in page.evaluate("[...document.links].map(link => link.getAttribute('href'))"):
            assert page.locator(f'[id="{link[1:]}"]').count() if link[0] == "#" else (folder / link).is_file()
        assert page.locator(".problem").all_text_contents() == []
        yield page
        browser.close()
    assert complaints == []
