"""What a person does with a page. `tests/report.rs` makes each scene's trace and first page.

usage: scenes.py SCENE
"""

import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import figures
import moving
from browser import (
    Timeline,
    ask,
    choose,
    click,
    is_in_sight,
    opened,
    press,
    rewrite,
    settle,
    shares,
    table,
    visit,
)
from moving import MS, US
from playwright.sync_api import Page, expect

HOSTILE = "</script><img src=x onerror=alert(1)><!-- `&amp;` @@data@@ \"'"


def every_choice(page: Page) -> None:
    """In a narrow window and the dark theme, no choice shows nonsense or makes the page wider."""
    page.set_viewport_size({"width": 400, "height": 800})
    page.emulate_media(color_scheme="dark")
    settle(page)
    texts = page.evaluate("""async () => {
        const texts = [];
        for (const input of [document.body, ...document.querySelectorAll(".choice input")]) {
            input.click();
            for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
            texts.push((input.closest("section") ?? input).innerText);
            if (document.documentElement.scrollWidth > 400) throw new Error(`too wide after ${input.value}`);
        }
        return texts.join(" ");
    }""")
    assert not any(word in texts for word in ["NaN", "undefined", "null", "Infinity", "[object"]), texts


def chain(page: Page) -> None:
    for play in [moving.zooming, moving.following_a_wait, moving.following_a_message, moving.links]:
        play(page)
    moving.history(page)
    moving.mistyped_addresses(page)


def filtered(page: Page) -> None:
    figures.all_sections(page)
    choose(page.locator("#matrix"), "Point-to-point")
    choose(page.locator("#matrix"), "Host")
    assert table(page.locator("#matrix")) == [
        {"From host": "a", "To host": "b", "Bytes": "20000", "Messages": "10"},
        {"From host": "a", "To host": "a", "Bytes": "10000", "Messages": "10"},
    ]
    for filters in [
        ["--ranks", "1-2"],
        ["--since", "12ms", "--until", "93ms"],
        ["--since", "90500us", "--until", "95ms"],
        ["--function", "MPI_Recv,MPI_Send"],
    ]:
        rewrite(page, "report", *filters)
        figures.all_sections(page, filters)


def callers(page: Page) -> None:
    """Two threads of rank 0 wait at once, and the range begins and ends within their calls."""
    figures.summary(page, [])
    figures.profile(page, [])
    visit(page, f"profile?narrow={30 * MS}_{60 * MS}")
    expect(page.locator("#profile")).to_contain_text("These calls take 66.7% of the range")
    figures.profile(page, ["--since", "30ms", "--until", "60ms"], True)


def narrowing(page: Page) -> None:
    """The middle steps of a real run."""
    steps = ask("iterations")["iterations"]
    start, end = (steps[len(steps) * quarter // 4]["start_ns"] for quarter in [1, 3])
    visit(page, f"timeline?time={start}_{end}")
    press(page, "f")
    figures.narrowed_sections(page, start, end)
    click(page.locator("#profile"), "Whole run")
    expect(page.locator(".narrowed")).to_have_count(0)


def causes(page: Page, waits: int) -> None:
    """Each of the longest waits leads to the call that it names, and that call begins as the wait ends."""
    visit(page, "timeline")
    timeline = Timeline(page)
    for _ in range(waits):
        press(page, "n")
        _, _, end = timeline.selected()
        details = timeline.selection.text_content() or ""
        ended_by = re.search(r"Ended by(MPI_\w+).*?, on rank (\d+)", details)
        press(page, "Enter")
        assert ended_by and f"Cause: {ended_by[1]} on rank {ended_by[2]}" in timeline.selection.inner_text()
        window = ["--ranks", ended_by[2], "--since", f"{end}ns", "--until", f"{end + 1}ns"]
        beginning = [row["function"] for row in ask("profile", *window)["rows"] if row["calls"]]
        # A transfer that stands still may also go on without the other rank.
        assert ended_by[1] in beginning or "No progress" in details, (details, end)


def lammps(page: Page) -> None:
    figures.all_sections(page)
    assert len(table(page.locator("#memory"))) == 4
    assert Timeline(page).state("messages") == sum(
        cell["messages"] for cell in ask("matrix", "--traffic", "p2p")["cells"]
    )
    expect(page.locator("#run")).to_contain_text("lmp -in")
    expect(page.locator("#run")).to_contain_text("Open MPI")
    expect(page.locator("#flame")).to_contain_text("CommBrick::")
    narrowing(page)
    rewrite(page, "report", "--max-calls", "2000")
    causes(page, 2)


def hpcc(page: Page) -> None:
    figures.profile(page, [])
    findings(page)
    start, end = Timeline(page).in_sight()
    visit(page, f"matrix?narrow={start:.0f}_{end:.0f}")
    figures.matrix(page, ["--since", f"{start:.0f}ns", "--until", f"{end:.0f}ns"])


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


def stacks(page: Page) -> None:
    """Each branch of `check`'s tree is there, in its order and with its frames."""

    def outline(branches: Any) -> list[Any]:
        return [
            [[frame["caller"] for frame in each["frames"]], outline(each["branches"])] for each in branches
        ]

    read = """function read(list) {
        return [...(list?.children ?? [])].map(item => [
            [...item.querySelectorAll(":scope > .frame")].map(frame => frame.title),
            read(item.querySelector(":scope > ul")),
        ]);
    }"""
    assert page.locator("#stacks > ul").evaluate(read) == outline(ask("check")["stacks"]) != []


def deadlock(page: Page) -> None:
    findings(page)
    stacks(page)
    expect(page.locator("#summary .card").first).to_contain_text("Error: Deadlock")
    expect(page.locator("#summary")).to_contain_text("needs a run that does not hang")
    expect(page.locator("#summary .card.advice")).to_have_count(0)
    expect(page.locator("[data-link=waits_for]")).to_have_count(2)
    expect(page.locator(".call").first).to_contain_text("This call on ranks 0-1")
    for section in ["#findings", "#stacks"]:
        visit(page)
        click(page.locator(section), "Show in timeline", "link")
        expect(Timeline(page).selection).to_contain_text("Still in it after")

    [hanging] = ask("profile")["unfinished"]
    assert {row["Function"]: int(row["Not returned"]) for row in table(page.locator("#profile"))}[
        hanging["function"]
    ] > 0
    expect(page.locator("#flame").get_by_role("button", name=hanging["function"])).to_be_visible()
    figures.profile(page, [])
    figures.call_tree(page, [])

    source = Path(__file__).with_name("deadlock.c").read_text().splitlines()
    line = source[ask("check")["findings"][0]["calls"][0]["line"] - 1]
    assert line.strip() not in Path("report.html").read_text(), "a page holds source only on request"
    rewrite(page, "report", "--source")
    assert page.locator("#callers .source mark").text_content() == line
    page.locator("#findings .call summary").first.click()
    expect(page.locator("#findings .source mark").first).to_be_visible()


def crash(page: Page) -> None:
    stacks(page)
    crashed = page.locator("#stacks li.error", has_text="main crash.c:13")
    expect(crashed.locator("strong")).to_have_text("Rank 1")
    click(page.locator("#timeline"), "End of the job")
    start, end = Timeline(page).in_sight()
    assert Timeline(page).state("calls") < 1000 and start < end
    click(crashed, "Show in timeline", "link")
    expect(Timeline(page).selection).to_contain_text("After the last call")


def race(page: Page) -> None:
    findings(page)
    assert page.locator("#findings [data-link=matched]").count() > 0
    assert page.locator("#findings [data-link=possible_match]").count() > 0

    # Rank 0's second match follows its first, and rank 3's has to do with neither.
    section = page.locator("#schedule")
    for number, (orders, choices) in enumerate(
        [
            (["shown", "free", "after"], "rank 2"),
            (["free", "shown", "free"], "None"),
            (["before", "free", "shown"], "None"),
        ],
        1,
    ):
        expect(section).to_contain_text(f"Match {number} of 3")
        assert (
            section.locator("li[data-order]").evaluate_all("all => all.map(it => it.dataset.order)") == orders
        )
        expect(section.locator(".match")).to_contain_text(f"Other choices{choices}")
        section.get_by_role("button", name="Next match").press("Enter")
    page.go_back()
    expect(section).to_contain_text("Match 2 of 3")


def explored(page: Page) -> None:
    """The page of a failure has the matches of its schedule."""
    [schedule] = Path("explored").glob("*/*/schedule.txt")
    rewrite(page, "report", str(schedule.with_name("traces")))
    section, shown = page.locator("#schedule"), []
    expect(section.locator(".match")).to_contain_text("Matchesrank 2Other choicesrank 1")
    for _ in section.locator(".matches li").all():
        values = section.locator(".match dd").all_text_contents()
        shown.append(f"{values[3]} from {values[0].removeprefix('rank ')}")
        expect(section.locator("[data-link=matched]")).to_have_count(1)
        click(section, "Next match")
    assert shown == [line for line in schedule.read_text().splitlines() if line.startswith("rank ")]


def whole(page: Page) -> None:
    """32 ranks with 60,000 calls and 30,000 messages."""
    timeline = Timeline(page)
    assert timeline.states("calls", "messages", "rows") == [60_032, 30_016, 32]
    causes(page, 2)

    page.set_viewport_size({"width": 1000, "height": 600})
    visit(page, f"timeline?time={50 * MS}_{50_200 * US}")
    assert 32 <= timeline.state("arrows") <= 128
    page.mouse.click(*timeline.point(31, 50_100 * US))
    settle(page)
    assert is_in_sight(timeline.selection) and is_in_sight(timeline.selection.locator("strong"))
    canvas, details = timeline.canvas.bounding_box(), timeline.selection.bounding_box()
    assert canvas and details and canvas["y"] + canvas["height"] <= details["y"], "the last row is not hidden"


def larger(page: Page) -> None:
    """The same run, of which step 700 is slow, with room for a tenth of its calls."""
    timeline = Timeline(page)
    assert timeline.state("calls") <= 6000
    expect(timeline.section.locator(".legend")).to_contain_text("where there are single calls")
    expect(timeline.section.get_by_role("button", name="Narrow the other")).to_be_disabled()
    expect(timeline.section.locator(".status code")).to_contain_text("--ranks 0-31")
    assert timeline.colour(-0.8, 70_500 * US) == "#0063a6", "the axis shows where the detail is"
    for name in ["Slowest step", "Typical step"]:
        click(timeline.section, name)
        assert timeline.state("arrows") >= 32
        assert (timeline.selected() == ("step", 700)) == (name == "Slowest step")
    click(timeline.selection, "Narrow the other sections to it")
    [(start, end)] = re.findall(r"narrow=(\d+)_(\d+)", page.evaluate("location.hash"))
    figures.matrix(page, ["--since", f"{start}ns", "--until", f"{end}ns"])
    causes(page, 2)

    # The last of the longest waits lies where there are only sums.
    visit(page, "waiting?waiting.table=longest&waiting.sort=Waits")
    page.locator("#waiting td a").first.click()
    press(page, "Enter")
    expect(timeline.selection).to_contain_text("Cause: MPI_Send on rank")


def wide(page: Page) -> None:
    timeline = Timeline(page)
    assert 256 <= timeline.state("rows") <= 400
    assert re.search(r"ranks \d+–\d+", timeline.hover(200, 150 * US))
    expect(page.locator("#run")).to_contain_text("rows of neighbouring ranks")
    timeline.canvas.focus()
    press(page, "n", "Enter")
    expect(timeline.selection).to_contain_text("Cause: MPI_Barrier on rank 3077")
    expect(timeline.selection).to_contain_text("Took10.0 µs")

    rewrite(page, "report", "--ranks", "3076-3079", "--since", "100us", "--until", "300us")
    assert timeline.states("rows", "from", "to") == [4, 100 * US, 300 * US]
    assert "MPI_Barrier" in timeline.hover(0, 150 * US)
    expect(page.locator("#summary")).to_contain_text("--ranks 3076-3079")


def names(page: Page) -> None:
    for label in ["Communicator", "Region"]:
        choose(page.locator("#profile"), label)
        assert HOSTILE in [row[label] for row in table(page.locator("#profile"))]
    for section in ["#run", "#findings"]:
        expect(page.locator(section)).to_contain_text(HOSTILE)
    for place in ["h1", "#flame"]:
        expect(page.locator(place)).to_contain_text(Path(HOSTILE).name)
    assert HOSTILE in Timeline(page).hover(0, 15_000)
    choose(page.locator("#profile"), "Communicator")
    click(page.locator("#profile"), HOSTILE, "link")
    page.reload()
    expect(Timeline(page).selection).to_contain_text(f"Underlined: calls on {HOSTILE}")
    expect(page.locator("img")).to_have_count(0)
    rewrite(page, "diff", "traces", "traces", "--page", "report.html")
    expect(page.locator("#summary")).to_contain_text(Path(HOSTILE).name)
    expect(page.locator("img")).to_have_count(0)


def empty(page: Page) -> None:
    for section in ["#waiting", "#matrix", "#sizes", "#iterations", "#files", "#findings"]:
        expect(page.locator(f"{section} .absent")).to_be_visible()


def totals(page: Page) -> None:
    for section in ["#timeline", "#waiting"]:
        expect(page.locator(f"{section} .absent")).to_contain_text("MPITRACE_MODE=trace")
    assert [row["Bytes"] for row in table(page.locator("#matrix"))] == ["960", "960"]
    figures.profile(page, [])


def threads(page: Page) -> None:
    timeline = Timeline(page)
    expect(timeline.section.locator(".legend")).to_contain_text("Idle threads")
    assert re.search(r"Idle threads\s+50", timeline.hover(0, 20 * MS))
    assert timeline.colour(-0.15, 20 * MS) == "#c9b8e8"
    assert timeline.colour(0.3, 20 * MS) == timeline.colour(-0.15, 70 * MS) == "#e9ecf0"
    [answer], section = ask("efficiency")["runs"], page.locator("#threads")
    assert sorted(shares(section).values()) == sorted(answer["thread_time"].values())
    assert shares(page.locator("#efficiency"))["OpenMP"] == answer["openmp"] == 0.75
    assert [int(row["Time"]) for row in table(section)] == [answer["parallel_regions"][0]["time_ns"]]


def resources(page: Page) -> None:
    figures.summary(page, [])
    assert shares(page.locator("#efficiency"))["In plain files, at most"] > 0
    expect(page.locator("#files td a")).to_have_count(0)
    figures.memory(page, [])
    assert table(page.locator("#memory"))
    page.locator("#memory .plot").focus()
    press(page, "Home")
    expect(page.locator("#memory .u-legend")).to_contain_text(re.compile(r"Most[\d.]+ MB"))
    expected = {row["data_file"]: row["bytes_written"] for row in ask("profile", "--by", "data_file")["rows"]}
    assert {row["File"]: int(row["Written"]) for row in table(page.locator("#files"))} == expected != {}


def comparisons(page: Page) -> None:
    """Runs on 1 to 16 ranks in `p1` and so on, and a slower repeat in `slow`."""
    folders = ["p1", "p2", "p4", "slow", "p8", "p16"]
    rewrite(page, "scale", *folders, "--page", "report.html")
    answer = ask("scale", *folders)
    expect(page.locator("#summary")).to_contain_text(answer["formula"])
    points = [[run["ranks"], run["min_ns"], run["time_ns"], run["max_ns"]] for run in answer["runs"]]
    points += [
        [each["ranks"], each["low_ns"], each["time_ns"], each["high_ns"]] for each in answer["predictions"]
    ]
    read = "all => all.map(point => `${point.dataset.ranks} ${point.dataset.values}`.split(' ').map(Number))"
    assert page.locator(".curves").first.locator("[data-ranks]").evaluate_all(read) == points
    assert [
        [int(row[title]) for title in ["Ranks", "From", "Time", "To"]] for row in table(page.locator("#runs"))
    ] == points
    expect(page.locator(".curves .band")).to_have_count(3)
    every_choice(page)

    rewrite(page, "diff", "p4", "slow", "--page", "report.html")
    answer = ask("diff", "p4", "slow")
    assert shares(page.locator("#summary")) == {
        "Old": answer["old"]["wall_ns"],
        "New": answer["new"]["wall_ns"],
    }
    changes = {row["function"]: row["change_ns"] for row in answer["functions"]}
    assert {row["Function"]: int(row["Change"]) for row in table(page.locator("#changes"))} == changes
    for name, change, tone in [("MPI_Allreduce", "+2.00 ms", "slower"), ("MPI_Barrier", "−500 µs", "faster")]:
        frame = page.locator("#flame").get_by_role("button", name=f"{name}, {change}")
        assert f"--{tone}" in (frame.get_attribute("style") or "")


SCENES = [chain, filtered, callers, lammps, hpcc, deadlock, crash, race, explored, whole, larger, wide]
SCENES += [names, empty, totals, threads, resources, comparisons]

if __name__ == "__main__":
    [scene] = [scene for scene in SCENES if scene.__name__ == sys.argv[1]]
    with opened() as report:
        scene(report)
        every_choice(report)
