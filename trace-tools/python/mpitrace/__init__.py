"""Reads mpitrace's traces as Arrow tables, and marks regions in a traced program.

run = mpitrace.open("traces")
run.profile(by="function").to_pandas()

with mpitrace.region("solve"):
    ...
"""

from importlib import import_module
from typing import Any

from .regions import begin, end, region

# Without `open`, which would hide Python's own.
__all__ = ["begin", "end", "region"]


def _public() -> dict[str, object]:
    """All that is about reading. It is loaded on first use, so that a traced job never pays for it."""
    return import_module("._reading", __name__).PUBLIC


def __getattr__(name: str) -> Any:
    # Tools such as `inspect` try private names on every module that is loaded.
    if (name.startswith("_") and name != "__version__") or name not in _public():
        raise AttributeError(f"module 'mpitrace' has no attribute {name!r}")
    return _public()[name]


def __dir__() -> list[str]:
    return [*__all__, *_public()]
