"""What a person does with a report. `tests/report.rs` makes each scene's trace and page.

usage: scenes.py SCENE
"""

import re
import sys
from collections import Counter
from pathlib import Path

from browser import Timeline, ask, choose, opened, settle, table
from playwright.sync_api import Page, expect

MS = 1_000_000
HOSTILE = "</script><img src=x onerror=alert(1)><!-- `&amp;` @@data@@ \"'"


def assert_near(found: tuple[float, float], expected: tuple[float, float]) -> None:
    slack = (expected[1] - expected[0]) / 50
    assert all(abs(a - b) <= slack for a, b in zip(found, expected, strict=True)), (found, expected)


def zooming(page: Page) -> None:
    timeline = Timeline(page)
    whole = timeline.in_sight()
    assert timeline.state("arrows") == 20
    timeline.drag(-1, 20 * MS, 40 * MS)
    assert_near(timeline.in_sight(), (20 * MS, 40 * MS))
    assert timeline.state("arrows") == 4
    timeline.drag(1, 35 * MS, 25 * MS)
    assert_near(timeline.in_sight(), (30 * MS, 50 * MS))
    for key, expected in [("+", (35, 45)), ("ArrowLeft", (33, 43)), ("-", (28, 48))]:
        page.keyboard.press(key)
        assert_near(timeline.in_sight(), (expected[0] * MS, expected[1] * MS))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -60)
    page.keyboard.up("Control")
    expect(timeline.section.locator(".status")).to_contain_text("12.1 ms in sight")
    page.keyboard.press("0")
    assert timeline.in_sight() == whole

    details = timeline.hover(2, 13 * MS)
    for part in ["MPI_Recv", "rank 2 (b)", "receives 2.00 kB, from rank 1, tag 7", "app.c:30", "Late sender"]:
        assert part in details, details
    assert "Between calls" in timeline.hover(0, 13 * MS)
    assert timeline.colour(0, 13 * MS) == "#e9ecf0"
    assert timeline.colour(2.3, 13 * MS) in ["#e69f00", "#b36200"], "waiting has orange stripes"
    page.get_by_role("button", name="Light / dark").click()
    assert timeline.colour(0, 13 * MS) == "#2c313a"


def following_a_wait(page: Page) -> None:
    timeline = Timeline(page)
    page.mouse.click(*timeline.point(2, 13 * MS))
    expect(timeline.selection).to_contain_text("Rank 2 waits 5.20 ms in MPI_Recv")
    expect(timeline.selection).to_contain_text("rank 1, which was held up itself")
    timeline.selection.get_by_role("button", name="Go to the cause").click()
    expect(timeline.selection).to_contain_text("Cause: rank 0")
    start, end = timeline.in_sight()
    assert start < 11 * MS and 16 * MS < end < 30 * MS, (start, end)

    for key, text in [
        ("Escape", ""),
        ("n", "Rank 2 waits 35.2 ms"),
        ("Enter", "Cause: rank 0"),
        (".", "MPI_Allreduce"),
        (",", "MPI_Recv"),
    ]:
        page.keyboard.press(key)
        expect(timeline.selection).to_contain_text(text)


def same_numbers(page: Page) -> None:
    """The page's figures are the command line's, to the nanosecond and byte."""
    waits, advice, summary = ask("waits"), ask("advise"), page.locator("#summary")
    expect(summary.locator(".tile").first).to_contain_text(f"{advice['efficiency']['parallel']:.1%}")
    for item in advice["advice"]:
        expect(summary).to_contain_text(item["message"])

    profile = page.locator("#profile")
    for label, key in [("Rank", "rank"), ("Function", "function")]:
        choose(profile, label)
        if (more := profile.get_by_role("button", name="Show all")).is_visible():
            more.click()
        shown = {
            row[label]: [int(row[title]) for title in ["Calls", "Time", "Sent"]] for row in table(profile)
        }
        rows = ask("profile", "--by", key)["rows"]
        assert shown == {str(row[key]): [row["calls"], row["time_ns"], row["bytes_sent"]] for row in rows}
    for descending in [True, False]:
        profile.get_by_role("button", name="Calls", exact=True).press("Enter")
        calls = [int(row["Calls"]) for row in table(profile)]
        assert calls == sorted(calls, reverse=descending) and len(set(calls)) > 1

    waiting = page.locator("#waiting")
    if (more := waiting.get_by_role("button", name="Show all")).is_visible():
        more.click()
    assert sum(int(row["Waiting"]) for row in table(waiting)) == sum(waits["waiting_ns"]) > 0

    matrix = page.locator("#matrix")
    for label, traffic in [("Collective", "collective"), ("Point-to-point", "p2p")]:
        choose(matrix, label)
        cells = {
            (str(cell["from"]), str(cell["to"])): cell
            for cell in ask("matrix", "--traffic", traffic)["cells"]
        }
        for row in table(matrix):
            cell = cells[row["From rank"], row["To rank"]]
            assert [int(row["Bytes"]), int(row["Messages"])] == [cell["bytes"], cell["messages"]]
    matrix.locator("canvas").scroll_into_view_if_needed()
    settle(page)
    matrix.locator("canvas").press("ArrowRight")
    expect(page.get_by_role("tooltip")).to_contain_text("From rank 0 to rank 1")
    expect(page.get_by_role("tooltip")).to_contain_text(f"{cells['0', '1']['bytes']:,}")


def every_choice(page: Page) -> None:
    for label in page.locator(".choice label").all():
        label.click()
        settle(page)
    text = page.locator("body").inner_text()
    assert not any(word in text for word in ["NaN", "undefined", "null", "Infinity", "[object"]), text


def chain(page: Page) -> None:
    zooming(page)
    following_a_wait(page)
    same_numbers(page)
    choose(page.locator("#matrix"), "Host")
    assert table(page.locator("#matrix")) == [
        {"From host": "a", "To host": "b", "Bytes": "20000", "Messages": "10"},
        {"From host": "a", "To host": "a", "Bytes": "10000", "Messages": "10"},
    ]
    flame = page.locator("#flame")
    flame.get_by_role("button", name="MPI_Recv").click()
    expect(flame.get_by_role("button", name="MPI_Send")).to_have_count(0)
    expect(page.locator("#iterations")).to_contain_text("10 iterations")
    expect(page.locator("#iterations canvas")).to_have_count(3)
    expect(page.locator("#sizes canvas")).to_have_count(2)


def lammps(page: Page) -> None:
    same_numbers(page)
    expect(page.locator("#run")).to_contain_text("lmp -in")
    expect(page.locator("#run")).to_contain_text("Open MPI")
    expect(page.locator("#flame")).to_contain_text("CommBrick::")


def findings(page: Page) -> None:
    """Each finding of `check` is there, with its calls and the lines between them."""
    found = ask("check")["findings"]
    assert found
    for index, finding in enumerate(found):
        card = page.locator(f"#finding-{index}")
        expect(card).to_contain_text(finding["message"])
        calls = [call["function"] for call in finding["calls"] + finding["near_misses"]]
        assert sorted(card.locator(".call > strong").all_text_contents()) == sorted(calls)
        lines = card.locator("[data-link]").evaluate_all("lines => lines.map(line => line.dataset.link)")
        assert Counter(lines) == Counter(link["kind"] for link in finding["links"])


def deadlock(page: Page) -> None:
    findings(page)
    expect(page.locator("#summary .card").first).to_contain_text("Error: Deadlock")
    expect(page.locator("#summary")).to_contain_text("needs a run that does not hang")
    expect(page.locator("#summary .card.advice")).to_have_count(0)
    expect(page.locator("[data-link=waits_for]")).to_have_count(2)
    expect(page.locator(".call").first).to_contain_text("This call on ranks 0-1")
    page.get_by_role("button", name="Show in timeline").first.click()
    expect(Timeline(page).selection).to_contain_text("Still in it after")


def race(page: Page) -> None:
    findings(page)
    assert page.locator("[data-link=matched]").count() > 0
    assert page.locator("[data-link=possible_match]").count() > 0


def wide(page: Page) -> None:
    timeline = Timeline(page)
    assert timeline.state("rows") == 250
    assert "ranks 400–403" in timeline.hover(100, 5 * MS)
    timeline.drag(-1, 2 * MS, 4 * MS)
    expect(timeline.section.locator(".status code")).to_have_text(
        re.compile(r"--since [\d.]+ms --until [\d.]+ms --ranks 0-999")
    )
    expect(page.locator("#run")).to_contain_text("rows of 4 ranks")
    timeline.canvas.press("n")
    expect(timeline.selection).to_contain_text("Causerank 77")


def part(page: Page) -> None:
    timeline = Timeline(page)
    assert timeline.state("rows") == 4
    assert timeline.in_sight() == (2 * MS, 4 * MS)
    assert "MPI_Barrier" in timeline.hover(0, 2.05 * MS)
    expect(page.locator("#summary")).to_contain_text("--ranks 76-79")


def names(page: Page) -> None:
    for label in ["Communicator", "Region"]:
        choose(page.locator("#profile"), label)
        assert HOSTILE in [row[label] for row in table(page.locator("#profile"))]
    for section in ["#run", "#findings"]:
        expect(page.locator(section)).to_contain_text(HOSTILE)
    for place in ["h1", "#flame"]:
        expect(page.locator(place)).to_contain_text(Path(HOSTILE).name)
    assert HOSTILE in Timeline(page).hover(0, 15_000)
    expect(page.locator("img")).to_have_count(0)


def empty(page: Page) -> None:
    for section in ["#waiting", "#matrix", "#sizes", "#iterations", "#findings"]:
        expect(page.locator(f"{section} .absent")).to_be_visible()
    page.set_viewport_size({"width": 400, "height": 800})
    settle(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def totals(page: Page) -> None:
    for section in ["#timeline", "#waiting"]:
        expect(page.locator(f"{section} .absent")).to_contain_text("MPITRACE_MODE=trace")
    assert [row["Bytes"] for row in table(page.locator("#matrix"))] == ["960", "960"]


def threads(page: Page) -> None:
    timeline = Timeline(page)
    expect(timeline.section.locator(".legend")).to_contain_text("Idle threads")
    assert re.search(r"Idle threads\s+50", timeline.hover(0, 20 * MS))
    assert timeline.colour(-0.15, 20 * MS) == "#c9b8e8"
    assert timeline.colour(0.3, 20 * MS) == timeline.colour(-0.15, 70 * MS) == "#e9ecf0"


SCENES = [threads, chain, lammps, deadlock, race, wide, part, names, empty, totals]

if __name__ == "__main__":
    [scene] = [scene for scene in SCENES if scene.__name__ == sys.argv[1]]
    with opened() as report:
        scene(report)
        every_choice(report)
