"""Prints how long after its opening a page has drawn itself and answered a key.

usage: opening_time.py PAGE
"""

import sys

from browser import Timeline, opened

if __name__ == "__main__":
    with opened(sys.argv[1]) as page:
        timeline = Timeline(page)
        before = timeline.in_sight()
        timeline.canvas.press("+")
        assert timeline.in_sight() != before
        print(
            f"The page is drawn and zoomed {page.evaluate('performance.now()') / 1000:.2f} s after it is opened"
        )
