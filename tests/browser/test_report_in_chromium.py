import json
import os
import shutil

import pytest
from selenium import webdriver

import rbridge as rb
from tests.reported import results

_QUIET = ("disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync")


@pytest.fixture
def browser():
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ("headless", "disable-gpu", "disable-dev-shm-usage", *_QUIET, *as_root):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.mark.filterwarnings("ignore::rbridge.RBridgeWarning")
def test_the_report_loads_with_no_error_and_no_request(browser, tmp_path):
    found = results()
    address = rb.write_report(tmp_path / "report.html", found.data, found.study, found.hits).as_uri()
    browser.set_window_size(500, 800)
    browser.get(address)
    assert browser.find_element("tag name", "h1").text == "The microbiome predicts status beyond age."
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in asked if not url.startswith("data:")} == {address}
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 8
    assert all(widths)
    assert browser.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")
