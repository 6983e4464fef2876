"""The size of a report, and how smoothly it follows a drag, in headless Chromium.

python benchmarks/report_smoothness.py MODEL SPEC
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import netproof

MOVES = 120
_RECORD_FRAMES = """() => {
  window.frameTimes = [];
  const record = (time) => { frameTimes.push(time); requestAnimationFrame(record); };
  requestAnimationFrame(record);
}"""


def drag(page, box, wobble):
    """Returns the main thread's CPU milliseconds a frame, and the milliseconds between frames."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_seconds():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def move(share):
        height = 0.5 + wobble * np.sin(12 * share)
        page.mouse.move(box["x"] + share * box["width"], box["y"] + height * box["height"])

    page.wait_for_selector("#map[aria-busy=false]")
    move(0.2)
    page.mouse.down()
    page.evaluate("frameTimes.length = 0")
    started = busy_seconds()
    for share in np.linspace(0.2, 0.9, MOVES):
        move(share)
    busy, times = busy_seconds() - started, page.evaluate("frameTimes")
    page.mouse.up()
    return 1000 * busy / len(times), np.diff(times)


def measure(page):
    page.evaluate(_RECORD_FRAMES)
    page.wait_for_selector("#inputs input")
    targets = {"point": (page.locator("#map"), 0.3)}
    if page.locator("#across").count():
        drawn = {page.input_value("#across"), page.input_value("#up")}
        other = min({"0", "1", "2"} - drawn)
        targets["slice"] = (page.get_by_label(f"x{other} slider"), 0)
    for name, (target, wobble) in targets.items():
        cpu, gaps = drag(page, target.bounding_box(), wobble)
        median, slow = np.percentile(gaps, [50, 95])
        print(f"{name}: {cpu:.1f} CPU ms a frame; frames {median:.1f} ms apart, 95% in {slow:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("specification")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "report.html")
        verified = netproof.write_report(arguments.model, arguments.specification, path)
        print(f"{verified.verdict}, {verified.cells:,} cells, {path.stat().st_size / 1e6:.2f} MB")
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 2000})
        page.goto(path.as_uri())
        measure(page)


if __name__ == "__main__":
    main()
