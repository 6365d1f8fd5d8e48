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


def tool(*words: str) -> str:
    """What the command line prints. Unless it is told otherwise, it reads the trace in `traces`."""
    command = [os.environ["TRACE_TOOLS"], *words]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def ask(*words: str) -> Any:
    return json.loads(tool(*words, "--format", "json"))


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
        page.on(
            "request",
            lambda request: None if request.url.split("#")[0] == address else trouble.append(request.url),
        )
        page.goto(address)
        settle(page)
        assert not trouble, trouble
        yield page
        settle(page)
        assert not trouble, trouble


def settle(page: Page) -> None:
    """Waits for the unpacking and drawing that is due. A new element is measured in one frame and drawn in the next."""
    page.evaluate("""async () => {
        for (let calm = 0; calm < 3; calm = document.body.hasAttribute("data-busy") ? 0 : calm + 1)
            await new Promise(requestAnimationFrame);
    }""")


def visit(page: Page, view: str = "") -> None:
    """Loads the page afresh at a view, as if its address had been passed on."""
    address = page.url.split("#")[0]
    page.goto("about:blank")
    page.goto(f"{address}#{view}")
    settle(page)


def rewrite(page: Page, *words: str) -> None:
    """Has a command write the page again, and opens that."""
    assert subprocess.run([os.environ["TRACE_TOOLS"], *words], stdout=subprocess.DEVNULL).returncode == 0
    visit(page)


def press(page: Page, *keys: str) -> None:
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def click(where: Locator, name: str, role: Any = "button") -> None:
    where.get_by_role(role, name=name, exact=True).first.click()
    settle(where.page)


def is_in_sight(node: Locator) -> bool:
    """Whether all of it is in the window, and nothing lies over its middle."""
    return bool(
        node.evaluate("""node => {
            const { top, bottom, x, width } = node.getBoundingClientRect();
            const above = document.elementFromPoint(x + width / 2, (top + bottom) / 2);
            return top >= 0 && bottom <= innerHeight && node.contains(above);
        }""")
    )


def choose(section: Locator, label: str) -> None:
    section.locator(".choice label").get_by_text(label, exact=True).click()
    settle(section.page)


def table(section: Locator) -> list[dict[str, str]]:
    """All the rows of a section's table. A number is exact, as on hover, and a place is without its path."""
    read = """section => {
        [...section.querySelectorAll("button")].find(button => /^Show all \\d/.test(button.textContent))?.click();
        const text = cell => cell.title || (cell.querySelector("summary") ?? cell).textContent;
        const rows = [...(section.querySelector(".table table")?.rows ?? [])];
        return rows.map(row => [...row.cells].map(text));
    }"""
    titles, *rows = section.evaluate(read) or [[]]
    return [dict(zip(titles, row, strict=True)) for row in rows]


def shares(section: Locator) -> dict[str, float]:
    """The exact values beside a section's bars."""
    read = "rows => rows.map(row => [row.cells[0].textContent, Number(row.cells[1].title)])"
    return dict(section.locator(".shares tr").evaluate_all(read))


class Timeline:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.section = page.locator("#timeline")
        self.canvas = self.section.locator("canvas")
        self.selection = self.section.locator(".selection")

    def state(self, name: str) -> float:
        return self.states(name)[0]

    def states(self, *names: str) -> list[float]:
        settle(self.page)
        known = self.section.locator(".status").evaluate("status => ({ ...status.dataset })")
        return [float(known[name]) for name in names]

    def selected(self) -> tuple[Any, ...]:
        """The kind of what is selected, and the row and time that name it."""
        kind, *numbers = (self.selection.get_attribute("data-key") or "").split("_")
        return kind, *map(int, numbers)

    def in_sight(self) -> tuple[float, float]:
        start, end = self.states("from", "to")
        return start, end

    def point(self, row: float, time: float) -> tuple[float, float]:
        """Where the middle of a row is at a time, while the first row is in sight. Row -1 is the axis."""
        self.canvas.scroll_into_view_if_needed()
        start, end, left, rows = self.states("from", "to", "left", "rows")
        box = self.canvas.bounding_box()
        assert box
        x = left + (time - start) / (end - start) * (box["width"] - left)
        y = AXIS_HEIGHT + (row + 0.5) * (box["height"] - AXIS_HEIGHT) / rows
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
