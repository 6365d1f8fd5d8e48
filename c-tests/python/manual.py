"""Runs the examples of the manual's page on Python, and the cells of its notebook, on `traces`."""

import json
import logging
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
logging.getLogger("mpitrace").disabled = True

blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
cells = json.loads((DOCS / "examples/tour.ipynb").read_text())["cells"]
code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
for pieces in (blocks, code):
    assert pieces
    exec("\n".join(pieces), {})
