"""Prints how long after its opening a page has drawn itself, and how long a frame takes in a zoom and a pan.

usage: opening_time.py PAGE
"""

import statistics
import sys

from browser import Timeline, opened

# Turns the wheel once in each frame, and gives the frames' times in milliseconds.
WHEEL = """async (canvas, [frames, turn]) => {
    const { x, y, width } = canvas.getBoundingClientRect();
    const times = [await new Promise(requestAnimationFrame)];
    for (let frame = 0; frame < frames; frame++) {
        canvas.dispatchEvent(new WheelEvent("wheel", { clientX: x + width / 2, clientY: y + 50, ...turn }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""

if __name__ == "__main__":
    with opened(sys.argv[1]) as page:
        timeline = Timeline(page)
        calls, messages = timeline.states("calls", "messages")
        seconds = page.evaluate("performance.now()") / 1000
        print(
            f"The page has {calls:.0f} single calls and {messages:.0f} messages, and is drawn after {seconds:.2f} s"
        )
        timeline.canvas.scroll_into_view_if_needed()
        zoom, pan = {"deltaY": -12, "ctrlKey": True}, {"deltaX": 30}
        for name, frames, turn in [
            ("zoom", 30, zoom),
            ("pan", 60, pan),
            ("zoom", 50, zoom),
            ("pan", 60, pan),
        ]:
            times = timeline.canvas.evaluate(WHEEL, [frames, turn])
            start, end = timeline.in_sight()
            print(
                f"A {name} to {(end - start) / 1e6:.3g} ms in sight: "
                f"a frame takes {statistics.median(times):.0f} ms in the median, and at most {max(times):.0f} ms"
            )
