"""Moving about in the page of the chain of `tests/report.rs`: rank 0 works, and its message goes on through rank 1."""

from browser import Timeline, choose, click, is_in_sight, press, settle, table, visit
from playwright.sync_api import Page, expect

US, MS = 1000, 1_000_000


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
    expect(timeline.selection).to_contain_text("on rank 1, which was held up itself")
    click(timeline.selection, "Go to the cause")
    expect(timeline.selection).to_contain_text("Cause: MPI_Send on rank 1")
    expect(timeline.selection).to_contain_text("Began16.2000 ms")
    click(timeline.selection, "Go to the work to blame")
    expect(timeline.selection).to_contain_text("To blame: rank 0 is busy for 6.00 ms")
    start, end = timeline.in_sight()
    assert start < 10 * MS and 16 * MS < end < 30 * MS, (start, end)

    for key, text in [
        ("Escape", ""),
        ("n", "Rank 2 waits 35.2 ms"),
        ("Enter", "Cause: MPI_Send on rank 1"),
        (".", "MPI_Allreduce"),
        (",", "MPI_Send"),
        ("Shift+ArrowDown", "MPI_Recv"),
        ("Enter", "Rank 2 waits 35.2 ms"),
        ("b", "To blame: rank 0 is busy for 36.0 ms"),
        ("w", "Rank 2 waits 35.2 ms"),
    ]:
        press(page, key)
        expect(timeline.selection).to_contain_text(text)


def following_a_message(page: Page) -> None:
    visit(page, f"timeline?time={15900 * US}_{16500 * US}")
    timeline = Timeline(page)
    page.mouse.click(*timeline.point(0.58, 16050 * US))
    expect(timeline.selection).to_contain_text("Message of 1.00 kB")
    click(timeline.selection, "Go to the sender")
    assert timeline.selected() == ("call", 0, 16 * MS)
    click(timeline.selection, "1.00 kB to rank 1")
    click(timeline.selection, "Go to the receiver")
    assert timeline.selected() == ("call", 1, 11 * MS)

    visit(page, f"timeline?time={15900 * US}_{16500 * US}")
    press(page, "m", "m")
    expect(timeline.selection).to_contain_text("Message of 2.00 kB")
    press(page, "r")
    assert timeline.selected() == ("call", 2, 11 * MS)


def links(page: Page) -> None:
    """Each leads to the longest of what it stands for, from the keyboard too."""
    timeline = Timeline(page)

    def arrives_at(*selected: str | int) -> None:
        settle(page)
        assert timeline.selected() == selected and is_in_sight(timeline.canvas), timeline.selected()
        expect(timeline.canvas).to_be_focused()

    page.locator("#profile").get_by_role("link", name="MPI_Recv").press("Enter")
    arrives_at("call", 2, 91 * MS)
    press(page, "p")
    arrives_at("call", 1, 91 * MS)
    assert timeline.colour(2.42, 100 * MS) == "#c4008f", "what is sought is underlined"

    page.locator("#waiting td a").first.click()
    arrives_at("wait", 2, 126_200 * US)
    page.locator("#iterations td a").first.click()
    arrives_at("step", 9)
    page.locator("#iterations .plot").first.focus()
    press(page, "Home", "ArrowRight", "ArrowRight", "Enter")
    arrives_at("step", 2)

    page.locator("#matrix canvas").focus()
    press(page, "ArrowDown", "ArrowLeft")
    expect(page.get_by_role("tooltip")).to_contain_text("From rank 1 to rank 2")
    expect(page.get_by_role("tooltip")).to_contain_text("20,000")
    press(page, "Enter")
    arrives_at("call", 1, 6200 * US)

    flame = page.locator("#flame")
    flame.locator(".flame button").first.focus()
    press(page, "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    expect(flame.get_by_role("button", name="MPI_Allreduce")).to_be_focused()
    expect(flame.get_by_role("button", name="MPI_Recv")).to_have_count(0)
    press(page, "Tab", "Enter")
    arrives_at("call", 1, 6400 * US)
    click(flame, "Callers and callees", "link")
    expect(page.locator("#callers select")).to_have_value("MPI_Allreduce")


def history(page: Page) -> None:
    """Back, forward and reload give each view again."""
    visit(page)
    timeline, profile = Timeline(page), page.locator("#profile")

    def view() -> tuple[object, ...]:
        sight, sorting = timeline.in_sight(), profile.locator("th[aria-sort]")
        order = sorting.text_content(), sorting.get_attribute("aria-sort")
        return (
            sight,
            timeline.selection.text_content(),
            order,
            table(profile),
            is_in_sight(profile.locator("h2")),
        )

    click(page.locator("nav"), "Timeline", "link")
    views = [view()]
    for step in [
        lambda: timeline.drag(-1, 20 * MS, 60 * MS),
        lambda: timeline.drag(1, 35 * MS, 25 * MS),
        lambda: page.mouse.click(*timeline.point(2, 43 * MS)),
        lambda: press(page, "f"),
        lambda: click(page.locator("nav"), "Profile", "link"),
        lambda: choose(profile, "Rank"),
        lambda: profile.get_by_role("button", name="Calls", exact=True).press("Enter"),
        lambda: press(page, "Enter"),
    ]:
        step()
        views.append(view())
        assert views[-1] != views[-2], len(views)
    calls = [int(row["Calls"]) for row in table(profile)]
    assert calls == sorted(calls) and len(set(calls)) > 1

    page.reload()
    assert view() == views[-1]
    for earlier in reversed(views[:-1]):
        page.go_back()
        assert view() == earlier
    for later in views[1:]:
        page.go_forward()
        assert view() == later


def mistyped_addresses(page: Page) -> None:
    """None of them makes the page fail, which `opened` would notice."""
    for view in [
        "nowhere?time=9_1&rows=-4_0&select=call_99_1&narrow=5_5&cell=40_-1&iterations=7_3&profile.sort=-x&frame=%0A",
        "timeline?time=x&select=constructor_0_0&profile.by=__proto__&function=&match=0",
        "timeline?select=sums_0_5_9&narrow=-9_999999999999",
        "timeline?find.size=x&find.toString=1&find.from=8&find.to=a&find.traffic=q",
        "timeline?select=message_0_1",
    ]:
        page.evaluate("view => { location.hash = view; }", view)
        start, end = Timeline(page).in_sight()
        assert 0 <= start < end
