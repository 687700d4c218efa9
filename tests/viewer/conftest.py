import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from support.drills import TRIALYARD


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("TRIALYARD_TEST_REQUIRE_CLUSTER") else pytest.skip)("needs Chromium on the PATH")
    # Chromium calls home at start unless no name resolves.
    quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a blocked resource, a dialog, or a request to another host."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "file:", "data:")) or problems.append(r.url))
    yield page
    page.close()
    assert problems == []


@pytest.fixture(scope="session")
def serving():
    """Starts `trialyard view` on a store, and gives its address."""

    @contextmanager
    def serve(store, *options, **env):
        command = [*TRIALYARD, "view", "--port", "0", "--store", str(store), *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | env) as server:
            try:
                yield server.stdout.readline().split()[-1]
            finally:
                server.terminate()
        assert server.returncode == 0

    return serve
