"""Opens a report in the system's headless Chromium, and reads it as a person would."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, expect, sync_playwright

PATIENCE_MS = 120_000
AXIS_HEIGHT = 26
expect.set_options(timeout=PATIENCE_MS)


def ask(*words: str) -> Any:
    """The command line's answer about the trace in `traces`."""
    command = [os.environ["TRACE_TOOLS"], *words, "--format", "json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


@contextmanager
def opened(path: str = "report.html", **options: Any) -> Iterator[Page]:
    """Fails if the page logs anything, throws, opens a dialogue or asks for anything but itself."""
    address = Path(path).resolve().as_uri()
    trouble: list[str] = []
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is missing. scripts/test installs it"
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(**{"viewport": {"width": 1400, "height": 1000}, **options})
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error.stack)))
        page.on("dialog", lambda dialog: trouble.append(dialog.message))
        page.on("request", lambda request: None if request.url == address else trouble.append(request.url))
        page.goto(address)
        settle(page)
        assert not trouble, trouble
        yield page
        settle(page)
        assert not trouble, trouble


def settle(page: Page) -> None:
    """Waits for the drawing that is due. A new element is measured in one frame and drawn in the next."""
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")


def choose(section: Locator, label: str) -> None:
    section.locator(".choice label").get_by_text(label, exact=True).click()
    settle(section.page)


def table(section: Locator) -> list[dict[str, str]]:
    """The rows of a section's table. A number is exact, as it is shown on hover."""
    titles = section.locator(".table th").all_text_contents()
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.title || cell.textContent))"
    return [
        dict(zip(titles, row, strict=True)) for row in section.locator(".table tbody tr").evaluate_all(cells)
    ]


class Timeline:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.section = page.locator("#timeline")
        self.canvas = self.section.locator("canvas")
        self.selection = self.section.locator(".selection")

    def state(self, name: str) -> float:
        settle(self.page)
        return float(self.section.locator(".status").get_attribute(f"data-{name}") or "nan")

    def in_sight(self) -> tuple[float, float]:
        return self.state("from"), self.state("to")

    def point(self, row: float, time: float) -> tuple[float, float]:
        """Where the middle of a row is at a time, while the first row is in sight. Row -1 is the axis."""
        self.canvas.scroll_into_view_if_needed()
        (start, end), left = self.in_sight(), self.state("left")
        box = self.canvas.bounding_box()
        assert box
        x = left + (time - start) / (end - start) * (box["width"] - left)
        y = AXIS_HEIGHT + (row + 0.5) * (box["height"] - AXIS_HEIGHT) / self.state("rows")
        return box["x"] + x, box["y"] + max(y, AXIS_HEIGHT / 2)

    def hover(self, row: float, time: float) -> str:
        self.page.mouse.move(*self.point(row, time))
        return self.page.get_by_role("tooltip").inner_text()

    def drag(self, row: float, start: float, end: float) -> None:
        first, last = self.point(row, start), self.point(row, end)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        self.page.mouse.move(*last, steps=3)
        self.page.mouse.up()

    def colour(self, row: float, time: float) -> str:
        read = """(canvas, [x, y]) => {
            const box = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, Math.round(box.x - x), Math.round(box.y - y));
            return [...copy.getImageData(0, 0, 1, 1).data];
        }"""
        return "#" + bytes(self.canvas.evaluate(read, self.point(row, time))[:3]).hex()
