"""Compares each section with the JSON of its command, to the nanosecond and byte.

In a narrowed page the browser adds up single calls, each of whose times is rounded to a nanosecond.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from browser import ask, choose, settle, shares, table
from playwright.sync_api import Page, expect

Filters = Sequence[str]
MOST_WAITING_ROWS = 200
PROFILE_KEYS = {"Function": "function", "Rank": "rank", "Communicator": "comm", "Call site": "site"}
TRAFFIC = {"Point-to-point": "p2p", "Collective": "collective", "One-sided": "rma", "All": "all"}
FACTORS = {
    "Parallel efficiency": "parallel",
    "Load balance": "load_balance",
    "Communication": "communication",
    "Serialisation": "serialisation",
    "Transfer": "transfer",
}


def slack_at_edges(answer: Any) -> int:
    """The command cuts a call at either edge of a range to whole ticks, of up to 50 ns."""
    return 100 * int(answer["ranks"])


def assert_rows(shown: list[dict[str, str]], answer: Any, key: str, title: str, is_narrowed: bool) -> None:
    """The rows of a profile, but for those of start-up and shut-down, and with the calls that have not returned."""
    field = "function" if key == "site" else key

    def name(row: Any) -> str:
        return str(row[field]) if row[field] is not None else "-1" if key == "size" else "(none)"

    run_times = {str(own["rank"]): own["callers_ns"] for own in answer["rank_times"]}
    expected, found = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for row in answer["rows"]:
        if row["startup_ns"] == 0 or row["time_ns"] > row["startup_ns"]:
            figures = [
                row["calls"],
                row["time_ns"] - row["startup_ns"],
                row["bytes_sent"],
                row["bytes_received"],
            ]
            expected.update(
                dict(zip([(name(row), each) for each in ["Calls", "Time", "Sent", "Received"]], figures))
            )
    for row in answer["unfinished"]:
        expected[name(row), "Not returned"] += row["time_ns"]
    for line in shown:
        for column in ["Calls", "Time", "Sent", "Received", "Not returned"]:
            found[line[title], column] += int(line.get(column, 0))
        whole = run_times[line[title]] if key == "rank" else sum(run_times.values())
        time = int(line["Time"]) + int(line.get("Not returned", 0))
        assert abs(float(line["Of run"]) * whole - time) <= 1 + time * 1e-6, (line, whole)
        assert float(line["Of run"]) <= 1 + 1e-6, line
    for cell in expected | found:
        is_rounded = is_narrowed and cell[1] in ["Time", "Not returned"]
        slack = expected[cell[0], "Calls"] + slack_at_edges(answer) if is_rounded else 0
        assert abs(found[cell] - expected[cell]) <= slack, (key, cell, found[cell], expected[cell])


def profile(page: Page, filters: Filters, is_narrowed: bool = False) -> None:
    section = page.locator("#profile")
    for label, key in PROFILE_KEYS.items():
        choose(section, label)
        title = "Function" if key == "site" else label
        assert_rows(table(section), ask("profile", "--by", key, *filters), key, title, is_narrowed)
    by_size = ask("profile", "--by", "size", *filters)
    if any(row["size"] is not None for row in by_size["rows"]):
        assert_rows(table(page.locator("#sizes")), by_size, "size", "Size", is_narrowed)


def call_tree(page: Page, filters: Filters, is_narrowed: bool = False) -> None:
    """The busiest function's callers, and its frame."""
    answer = ask("profile", "--by", "path", *filters)
    stacks = [(row["path"], row["exclusive_ns"]) for row in answer["rows"]]
    stacks += [(row["path"], row["time_ns"]) for row in answer["unfinished"]]
    slack = sum(row["calls"] for row in answer["rows"]) + slack_at_edges(answer) if is_narrowed else 0
    section = page.locator("#callers")
    name, callers = section.locator("select").input_value(), Counter[str]()
    for path, time in stacks:
        callers.update({path[-2]: time} if len(path) > 1 and path[-1] == name else {})
    shown = {row["Caller"]: int(row["Time"]) for row in table(section)}
    assert shown.keys() == (+callers).keys() and shown, (shown, callers)
    assert all(abs(shown[caller] - callers[caller]) <= slack for caller in shown), (shown, callers)

    frame = page.locator("#flame .flame button").nth(1)
    outermost = frame.get_attribute("data-key")
    frame.click()
    settle(page)
    drawn = int(page.locator("#flame .toolbar strong").get_attribute("title") or "")
    assert abs(drawn - sum(time for path, time in stacks if path[0] == outermost)) <= slack


def matrix(page: Page, filters: Filters) -> None:
    section = page.locator("#matrix")
    for label in section.get_by_role("radiogroup", name="Traffic").locator("label").all_text_contents():
        choose(section, label)
        cells = ask("matrix", "--traffic", TRAFFIC[label], *filters)["cells"]
        expected = {(str(cell["from"]), str(cell["to"])): (cell["bytes"], cell["messages"]) for cell in cells}
        shown = {
            (row["From rank"], row["To rank"]): (int(row["Bytes"]), int(row["Messages"]))
            for row in table(section)
        }
        assert shown.items() <= expected.items() and len(shown) == min(len(expected), 10), (shown, expected)
        expect(section).to_contain_text(f"in {sum(cell['messages'] for cell in cells):,} message")


def waiting(page: Page, filters: Filters, is_narrowed: bool = False) -> None:
    section, answer = page.locator("#waiting"), ask("waits", *filters)
    tables = [("Who waits", "Waiting", "waiting_ns"), ("Causes", "Waiting caused", "caused_ns")]
    tables += [] if is_narrowed else [("Critical path", "On the path", "critical_path_ns")]
    for label, column, field in tables if any(answer["waiting_ns"]) else []:
        choose(section, label)
        times = [int(row[column]) for row in table(section)]
        is_cut = len(times) == MOST_WAITING_ROWS and sum(times) < sum(answer[field])
        slack = slack_at_edges(answer) if is_narrowed else 0
        assert is_cut or abs(sum(times) - sum(answer[field])) <= slack, (label, times, answer[field])


def summary(page: Page, filters: Filters) -> None:
    """The tiles agree with the commands, and so with the sections that they lead to."""
    section, by_function = page.locator("#summary"), ask("profile", *filters)
    [efficiency] = ask("efficiency", *filters)["runs"]
    shown = shares(page.locator("#efficiency"))
    assert {name: shown[name] for name in FACTORS} == {
        name: efficiency[field] for name, field in FACTORS.items()
    }
    assert shown.get("In plain files, at most", 0) == efficiency["plain_files"]
    texts, waits = section.locator(".tile strong").all_text_contents(), ask("waits", *filters)
    tiles = [float(text.strip("<%")) / 100 for text in texts if text.endswith("%")]
    expected = [efficiency[field] for field in ["parallel", "load_balance", "communication"]]
    expected.append(by_function["mpi_ns"] / sum(own["callers_ns"] for own in by_function["rank_times"]))
    expected.append(sum(waits["waiting_ns"]) / (waits["wall_ns"] * waits["ranks"]))
    assert max(tiles) <= 1, tiles
    assert all(abs(a - b) <= 0.005 for a, b in zip(tiles, expected, strict=True)), (tiles, expected)
    if not ask("check")["hangs"]:
        for item in ask("advise", *filters)["advice"]:
            expect(section).to_contain_text(item["message"])


def iterations(page: Page, filters: Filters) -> None:
    steps = {str(step["index"]): step for step in ask("iterations", *filters)["iterations"]}
    rows = table(page.locator("#iterations"))
    assert bool(rows) == bool(steps)
    for row in rows:
        expected = [
            steps[row["Iteration"]][field] for field in ["time_ns", "mpi_ns", "waiting_ns", "bytes_sent"]
        ]
        assert [int(row[title]) for title in ["Time", "MPI", "Waiting", "Sent"]] == expected


def memory(page: Page, filters: Filters) -> None:
    rows = ask("profile", "--by", "rank", *filters)["rows"]
    expected = {
        str(row["rank"]): [row["peak_memory_bytes"], row["page_faults"]]
        for row in rows
        if row["peak_memory_bytes"]
    }
    shown = table(page.locator("#memory"))
    assert {row["Rank"]: [int(row["Peak memory"]), int(row["Page faults"])] for row in shown} == expected


def all_sections(page: Page, filters: Filters = ()) -> None:
    for compare in [summary, matrix, iterations, memory]:
        compare(page, filters)
    for compare_times in [profile, call_tree, waiting]:
        compare_times(page, filters)


def narrowed_sections(page: Page, start: int, end: int) -> None:
    window = ["--since", f"{start}ns", "--until", f"{end}ns"]
    for compare in [profile, call_tree, waiting]:
        compare(page, window, True)
    matrix(page, window)
